"""Puts any failure into words that a user can act on, for requests and jobs alike."""

import errno

from sqlalchemy import exc

from app.core.errors import ConflictError, DiskFullError, ServiceError, UnavailableError
from ml.errors import InputError, RefusalError

_DISK_FULL = "The service's disk is full. Free some space or delete old data, then try again."


def explain(error: BaseException) -> ServiceError | RefusalError:
    match error:
        case ServiceError() | RefusalError():
            return error
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return DiskFullError(_DISK_FULL)
        case exc.OperationalError() if _is_disk_full(error.orig):
            return DiskFullError(_DISK_FULL)
        case (
            exc.OperationalError()
            | exc.TimeoutError()
            | exc.DBAPIError(connection_invalidated=True)
        ):
            return UnavailableError("The database is down or busy. Try again soon.")
        case exc.DataError():
            return InputError(
                "The database cannot hold one of the values, such as a NUL character."
            )
        case exc.IntegrityError():
            return ConflictError("Something that this refers to was changed meanwhile. Try again.")
    return ServiceError(
        f"An internal error ({type(error).__name__}) stopped this. The service's log has details."
    )


def _is_disk_full(error: object) -> bool:
    return (
        getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(error, "sqlstate", None) == "53100"
    )
