from datetime import datetime

from pydantic import Field

from emigauge.schemas.common import Kind, Paging, Schema, TableOptions, Text


class DatasetImport(TableOptions):
    kind: Kind = Field(examples=["link"])
    name: Text | None = None
    """The upload's file name by default."""
    label_column: Text | None = None
    """For a `table`: the header of the column to predict."""
    dry_run: bool = False
    """Report the findings, and store nothing."""


class BadRow(Schema):
    row: int
    """As a spreadsheet numbers it."""
    cause: str
    """What is wrong with it."""


class Findings(Schema):
    row_count: int
    columns: dict[str, str]
    """How each header was read."""
    class_counts: dict[str, int]
    level_counts: dict[str, int]
    """Rows at each margin level."""
    split_basis: str
    """What keeps related rows on one side of the split into training and test data."""
    duplicate_rows: list[int]
    """The numbers of rows that repeat an earlier one."""
    bad_rows: list[BadRow]
    """The rows that cannot be used."""
    notes: list[str]
    training_refusal: str | None = None
    """Why training would refuse it. Models can still be scored on it."""


class Imported(Schema):
    """The result of an import job."""

    dataset_id: str | None
    """Null after a dry run."""
    row_count: int
    findings: Findings


class Dataset(Schema):
    id: str
    kind: Kind
    name: str
    row_count: int
    findings: Findings
    created_at: datetime


class DatasetFilter(Paging):
    kind: Kind | None = None
    name: Text | None = None
