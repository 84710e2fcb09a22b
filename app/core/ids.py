"""Ids that sort by time, so that the primary key also serves paging and time filters."""

import os
import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def new_id() -> str:
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def id_at(moment: datetime) -> str:
    """Sorts after every id made before `moment`, and before every other. A naive time is UTC."""
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return f"{min(max(since_epoch // timedelta(microseconds=1), 0), 16**14 - 1):014x}{'0' * 18}"


def time_of(id: str) -> datetime:
    return _EPOCH + timedelta(microseconds=int(id[:14], 16))


def now(plus_s: float = 0) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=plus_s)
