"""What can go wrong in the service itself. `app.core.http.problems` maps these to HTTP."""

from ml.errors import RefusalError


class ServiceError(Exception):
    """The message names the cause and the cure. `code` is stable, for programs to branch on."""

    code = "internal"
    field: str | None = None  # only a refused input has one

    def __init__(self, detail: str, *, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail, self.code = detail, code or self.code


# Their messages are written for users. Any other exception is a crash.
EXPECTED_ERRORS = (ServiceError, RefusalError)


class NotFoundError(ServiceError):
    code = "not_found"


class ConflictError(ServiceError):
    code = "conflict"


class UnauthenticatedError(ServiceError):
    code = "unauthenticated"


class ForbiddenError(ServiceError):
    code = "forbidden"


class StalledError(ServiceError):
    code = "stalled"


class TooManyError(ServiceError):
    code = "too_many"


class UnavailableError(ServiceError):
    """Worth trying again later. A job that raises it is retried, with backoff."""

    code = "unavailable"


class DiskFullError(UnavailableError):
    code = "disk_full"


class DamagedFileError(ServiceError):
    code = "damaged_file"


class SetupError(ServiceError):
    """The service cannot start."""

    code = "setup"
