"""What can go wrong in the service itself. `app.core.http.problems` maps these to HTTP."""

from ml.errors import DomainError


class NotFoundError(DomainError):
    code = "not_found"


class ConflictError(DomainError):
    code = "conflict"


class UnauthenticatedError(DomainError):
    code = "unauthenticated"


class ForbiddenError(DomainError):
    code = "forbidden"


class TooManyError(DomainError):
    code = "too_many"


class UnavailableError(DomainError):
    """Worth trying again later. A job that raises it is retried, with backoff."""

    code = "unavailable"


class DiskFullError(UnavailableError):
    code = "disk_full"


class DamagedFileError(DomainError):
    code = "damaged_file"


class SetupError(DomainError):
    """The service cannot start."""

    code = "setup"
