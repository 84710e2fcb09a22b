"""Importing datasets, which never change afterwards."""

from dataclasses import asdict, replace

from sqlalchemy import Connection, select

from app.core.context import Context
from app.core.db import rows
from app.core.files import store as files
from app.core.files.upload import Upload
from app.core.ids import new_id
from app.core.types import Json
from app.datasets.tables import datasets
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from emigauge.schemas.common import Page, TableOptions
from emigauge.schemas.datasets import Dataset, DatasetFilter, DatasetImport
from emigauge.schemas.jobs import Job
from ml.csv_export import write_csv
from ml.errors import InputError
from ml.family import Files, Kind, ReadOptions, ReadReport, family, files_in

_ROWS_NAMED = 10
ROWS_LISTED = 1000


def start_import(ctx: Context, wanted: DatasetImport, upload: Upload) -> Job:
    if wanted.kind == "table" and not wanted.label_column:
        raise InputError("A table needs `label_column`: the header of the column to predict.")
    params = wanted.model_copy(update={"filename": upload.filename})
    return jobs.submit(ctx, import_dataset, params, upload=upload)


def read_options(options: TableOptions, label_column: str | None = None) -> ReadOptions:
    return ReadOptions(
        filename=options.filename,
        label_column=label_column,
        columns=dict(pair.split("=", 1) for pair in options.column),
        datatype=options.datatype,
        sample_rate_hz=options.sample_rate_hz,
        swap_iq=options.swap_iq,
        trust_datatype=options.trust_datatype,
    )


@job_kind("dataset.import", DatasetImport, queue="inference")
def import_dataset(work: Work, wanted: DatasetImport) -> Json | Finish:
    options = read_options(wanted, wanted.label_column)
    try:
        findings = family(wanted.kind).read(work.upload, options, work.scratch, work.progress)
    except InputError as error:
        if error.code != "missing_column" or wanted.kind == "table":
            raise
        other_cure = f"If this is not {wanted.kind} data, choose another `kind`."
        raise InputError(f"{error.detail} {other_cure}", code=error.code) from error
    why_not = {} if findings.bad_rows else _training_refusal(wanted.kind, files_in(work.scratch))
    found = {"row_count": findings.row_count, "findings": _abridged(findings) | why_not}
    if len(findings.bad_rows) > ROWS_LISTED:
        every = ((bad.row, bad.cause) for bad in findings.bad_rows)
        write_csv(work.outputs / "bad-rows.csv", ("row", "cause"), every)
    if wanted.dry_run:
        return {"dataset_id": None, **found}
    if findings.bad_rows:
        raise InputError(_describe_bad_rows(findings), code="bad_rows")
    stored = work.ctx.files.put_folder(work.scratch)

    def finish(connection: Connection) -> Json:
        dataset_id, name = new_id(), wanted.name or wanted.filename or wanted.kind
        connection.execute(
            datasets.insert().values(id=dataset_id, kind=wanted.kind, name=name, **found)
        )
        files.attach(connection, {dataset_id: stored})
        return {"dataset_id": dataset_id, **found}

    return finish


def _training_refusal(kind: Kind, dataset: Files) -> Json:
    """Such a dataset is still imported, since models can be scored on it."""
    try:
        family(kind).check_dataset(dataset)
    except InputError as refusal:
        return {"training_refusal": refusal.detail}
    return {}


def _abridged(findings: ReadReport) -> Json:
    notes = list(findings.notes)
    if (count := len(findings.bad_rows)) > ROWS_LISTED:
        notes.append(f"{count:,} rows are bad. The job's file bad-rows.csv lists them all.")
    if (count := len(findings.duplicate_rows)) > ROWS_LISTED:
        notes.append(f"{count:,} rows are duplicates. The first {ROWS_LISTED:,} are listed.")
    bad_rows, duplicates = findings.bad_rows[:ROWS_LISTED], findings.duplicate_rows[:ROWS_LISTED]
    return asdict(replace(findings, bad_rows=bad_rows, duplicate_rows=duplicates, notes=notes))


def _describe_bad_rows(findings: ReadReport) -> str:
    bad = findings.bad_rows
    named = " ".join(f"Row {row.row}: {row.cause.rstrip('.')}." for row in bad[:_ROWS_NAMED])
    more = " A dry run lists them all." if len(bad) > _ROWS_NAMED else ""
    count = "1 row" if len(bad) == 1 else f"{len(bad)} rows"
    return f"Nothing was imported, because {count} cannot be read. {named}{more}"


def get(ctx: Context, dataset_id: str, kind: Kind | None = None) -> Dataset:
    with ctx.db.read() as connection:
        dataset = Dataset.model_validate(rows.fetch(connection, datasets, dataset_id))
    if kind not in (None, dataset.kind):
        raise InputError(
            f"That dataset holds {dataset.kind} data, and this needs {kind} data.",
            code="wrong_kind",
        )
    return dataset


def files_of(ctx: Context, dataset_id: str, kind: Kind | None = None) -> Files:
    return ctx.files.paths(get(ctx, dataset_id, kind).id)


def find(ctx: Context, wanted: DatasetFilter) -> Page[Dataset]:
    query = select(datasets).where(*rows.matching(datasets, kind=wanted.kind, name=wanted.name))
    with ctx.db.read() as connection:
        return rows.page(connection, query, wanted, Dataset.model_validate)


def delete(ctx: Context, dataset_id: str) -> None:
    with ctx.db.write() as connection:
        jobs.require_unused(connection, dataset_id)
        in_use = "A model version was trained on this dataset. Delete that version first."
        rows.delete(connection, datasets, dataset_id, in_use=in_use)
