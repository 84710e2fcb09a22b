"""One JSON object a line on standard error, from our code and from libraries alike."""

import logging
import sys
from contextlib import suppress
from typing import Any, TextIO, cast

import structlog
from pydantic_core import to_json


def _serialise(event: Any, **_: Any) -> str:
    return to_json(event, fallback=repr).decode()


class _Stderr:
    """A log on a full disk, or a closed pipe, must not end the request or the thread that logs."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line)
            sys.stderr.flush()

    def flush(self) -> None:
        pass


def configure_logs(level: str) -> None:
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    render = structlog.processors.JSONRenderer(_serialise)
    structlog.configure(
        processors=[*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(cast(TextIO, _Stderr())),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=shared)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
