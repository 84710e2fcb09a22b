"""Why an input is refused. The message names the cause and the cure."""


class RefusalError(Exception):
    """`code` is stable, so that programs can branch on it. `field` is the option to change."""

    code = "error"

    def __init__(self, detail: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail, self.field = detail, field
        self.code = code or self.code


class InputError(RefusalError):
    code = "invalid_input"


class LimitError(RefusalError):
    code = "limit_exceeded"
