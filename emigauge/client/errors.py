from emigauge.schemas.jobs import Job


class ApiError(Exception):
    """The service refused a request. The message names the cause and the cure.

    `field` is the option or the part of the body that is at fault, where one is.
    """

    def __init__(self, status: int, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail, self.field = status, code, detail, field

    @property
    def is_outage(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.status in (502, 503, 504) and self.code != "damaged_file"


class UsageError(ValueError):
    """The URL, the key or an id cannot be sent."""


class UnreachableError(ConnectionError):
    """The service did not answer, even when asked again."""

    is_outage = True


class JobError(Exception):
    """A job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error or f"Job {job.id} was {job.state}.")
        self.job = job
