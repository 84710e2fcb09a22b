"""Turns an expected failure into its cause on standard error, and an exit code."""

import sys
from typing import NoReturn

from emigauge import full_package
from emigauge.cli.output import warn

_WHERE_KEYS_COME_FROM = "This command takes its key from EMIGAUGE_API_KEY, or from --data-dir."


def fail(error: Exception | KeyboardInterrupt) -> NoReturn:
    code = 130
    if isinstance(error, Exception):
        message, code = _explain(error)
        warn(f"Error: {message}")
    for note in getattr(error, "__notes__", ()):
        warn(note)
    sys.exit(code)


def _explain(error: Exception) -> tuple[str, int]:
    from pydantic import ValidationError

    from emigauge.client.errors import ApiError, JobError, UnreachableError, UsageError

    match error:
        case ApiError(status=401 | 403):
            return f"{error}\n{_WHERE_KEYS_COME_FROM}", 4
        case UnreachableError() | ApiError(is_outage=True):
            return str(error), 3
        case ApiError() | JobError() | full_package.ClientOnlyError() | OSError():
            return str(error), 1
        case UsageError() | UnicodeEncodeError():
            return str(error), 2
        case ValidationError():
            mistakes = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            return f"{error.title}: {'; '.join(mistakes)}", 2
    if full_package.is_installed() and isinstance(error, full_package.load().EXPECTED_ERRORS):
        return str(error), 1
    raise error
