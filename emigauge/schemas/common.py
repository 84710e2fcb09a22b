from datetime import datetime
from operator import not_
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from emigauge.schemas.names import PRODUCTION

Item = TypeVar("Item")

Kind = Literal["link", "lidar", "table"]
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
# No database holds a NUL character.
Text = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]*$")]
Id = Annotated[str, Field(max_length=64, pattern=r"^[^\x00]*$")]
ColumnPair = Annotated[str, Field(max_length=255, pattern=r"^[^=\x00]+=[^\x00]*$")]
ModelReference = Annotated[Text, Field(description="`name`, `name@3` or `name@alias`.")]


def example(**fields: Any) -> ConfigDict:
    """A schema's `model_config`. /docs sends such a body as it stands, and so do the tests."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Schema(BaseModel):
    """What the service sends. A client ignores the fields that a newer service adds."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Input(Schema):
    """What a caller sends. A misspelt name is refused, as ignoring it could change the answer."""

    # FastAPI logs a warning for a body whose building is deferred.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=False)


class Problem(Schema):
    """An error, as RFC 9457 lays it out."""

    type: str = "about:blank"
    """Always `about:blank`: `code` tells errors apart."""
    title: str
    """The HTTP status's name."""
    status: int
    """The HTTP status."""
    detail: str
    """The cause and the cure."""
    code: str
    """Stable, for programs to branch on."""
    field: str | None = None
    """The parameter to change, or the path to it in the body, where the error is about one."""
    request_id: str | None = None
    """Finds this request in the service's log."""


class Paging(Input):
    limit: int = Field(50, ge=1, le=1000)
    """How many items a page holds at most."""
    cursor: Text | None = None
    """The `next_cursor` of the page before."""
    since: datetime | None = None
    """Only what was made at or after this time. UTC where it names no zone."""
    until: datetime | None = None
    """Only what was made before this time."""


class Page(Schema, Generic[Item]):
    items: list[Item]
    """This page of the list."""
    next_cursor: str | None
    """Null on the last page."""

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}Page"


class FileQuery(Input):
    filename: Text | None = None
    """The upload's name, where its ending tells the format."""


class SamplesQuery(FileQuery):
    datatype: Text | None = None
    """The SigMF datatype of raw samples, such as `ci16_le`. It overrides the file."""
    sample_rate_hz: float | None = Field(None, gt=0, le=1e12)
    """In samples per second, such as `20e6`. It overrides the file, and has no default."""
    swap_iq: bool = False
    """Whether the file holds Q before I."""
    # Unless it is set, it stays out of what identifies a repeated request.
    trust_datatype: bool = Field(False, exclude_if=not_)
    """Read the samples as described, even where they plainly look like another datatype."""


class CaptureQuery(SamplesQuery):
    variable: Text | None = None
    """Which variable of a MATLAB file, or which capture of an archive, to read."""
    channel: int | None = Field(None, ge=0, le=65535)
    """Which channel to read, from 0, where the file has several."""


class TableOptions(SamplesQuery):
    column: list[ColumnPair] = Field([], max_length=64)
    """`meaning=Header`, such as `snr_db=Rx quality`, for a column that is not recognised.
    `meaning=` leaves that meaning out."""


def parse_reference(reference: str) -> tuple[str, str]:
    """A model's name, and a version number or alias. A bare name means `production`."""
    name, _, version_or_alias = reference.partition("@")
    return name, version_or_alias or PRODUCTION
