"""Listing stored predictions, as fast among a million as among a thousand."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, Connection, FromClause, Select, Text, case, cast, func, select

from app.core.context import Context
from app.core.db import rows
from app.history.tables import prediction_groups as groups
from app.history.tables import predictions
from app.registry import models
from app.registry.tables import versions
from emigauge.schemas.common import Page, parse_reference
from emigauge.schemas.predictions import PredictionFilter, PredictionSummary
from ml.csv_export import csv_chunks

_EXPORT_PAGE = 1000
_BUSY_GROUPS = 4


def _names(document: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """Whether it is worth parsing. PostgreSQL cannot parse a document that holds a NUL."""
    text = cast(document, Text)
    return text.contains(f'"{name}"') & ~text.contains("u0000")


_INPUTS, _OUTPUT, _BOUND = predictions.c.inputs, predictions.c.output, "margin_is_lower_bound"
_COLUMNS: dict[str, ColumnElement[Any]] = {
    **versions.c,
    **predictions.c,
    _BOUND: case((_names(_OUTPUT, _BOUND), _OUTPUT[_BOUND].as_boolean()), else_=False),
    "filename": case((_names(_INPUTS, "filename"), _INPUTS["filename"].as_string())),
}
_SUMMARIES = select(
    *(_COLUMNS[name].label(name) for name in PredictionSummary.model_fields)
).join_from(predictions, versions)


def find(ctx: Context, wanted: PredictionFilter) -> Page[PredictionSummary]:
    with ctx.db.read() as connection:
        query = _candidates(connection, wanted)
        return rows.page(connection, query, wanted, PredictionSummary.model_validate)


def export_csv(ctx: Context, wanted: PredictionFilter) -> Iterator[bytes]:
    """Every prediction that matches, whatever the filter's `limit`."""
    pages = _every_page(ctx, wanted.model_copy(update={"limit": _EXPORT_PAGE}))
    first = next(pages)  # a bad filter must fail before the response begins
    return csv_chunks(
        list(PredictionSummary.model_fields), chain(first, chain.from_iterable(pages))
    )


def _every_page(ctx: Context, wanted: PredictionFilter) -> Iterator[list[list[object]]]:
    """The values as JSON has them. No connection is held while a slow reader takes a page."""
    while True:
        with ctx.db.read() as connection:
            query = rows.newest_first(_candidates(connection, wanted), wanted)
            found = connection.execute(query).all()
        yield to_jsonable_python(list(map(tuple, found)))
        if len(found) <= wanted.limit:
            return
        wanted = wanted.model_copy(update={"cursor": found[-1].id})


def _candidates(connection: Connection, wanted: PredictionFilter) -> rows.Query:
    if filters := _filters(connection, wanted):
        return _SUMMARIES.where(predictions.c.id.in_(_newest_ids(connection, filters, wanted)))
    return _SUMMARIES


def _filters(connection: Connection, wanted: PredictionFilter) -> list[ColumnElement[bool]]:
    filters = rows.matching(groups, label=wanted.label, threat=wanted.threat)
    if wanted.model and "@" in wanted.model:
        version = models.locate(connection, *parse_reference(wanted.model))
        return [*filters, *rows.matching(versions, id=version["id"], kind=wanted.kind)]
    return filters + rows.matching(versions, model=wanted.model, kind=wanted.kind)


def _newest_ids(
    connection: Connection, filters: list[ColumnElement[bool]], wanted: PredictionFilter
) -> list[str]:
    """Reads at most a page of index entries for each group of predictions that matches."""
    matching: Select[Any] = select(groups).join(versions).where(*filters)
    span = rows.within(predictions.c.id, wanted)
    # Nothing older than a full page of any one group can be on the page. Those that had a
    # prediction last are the likeliest to be busy, and so to rule out the most.
    latest = _newest_in(groups, span).limit(1).scalar_subquery()
    busy = matching.order_by(latest.desc().nulls_last()).limit(_BUSY_GROUPS).subquery()
    page_end = _newest_in(busy, span).offset(wanted.limit).limit(1).scalar_subquery()
    if floor := connection.scalar(select(func.max(page_end)).select_from(busy)):
        # In place of `since`: of two lower bounds, SQLite seeks by whichever comes first.
        before = rows.within(predictions.c.id, wanted.model_copy(update={"since": None}))
        span = [*before, predictions.c.id >= floor]
    # One lookup per group, since a planner would rather walk all predictions than merge groups.
    ids = _newest_in(groups, span).limit(wanted.limit + 1).subquery()
    joined = select(func.aggregate_strings(ids.c.id, " ")).scalar_subquery()
    found = " ".join(filter(None, connection.scalars(matching.with_only_columns(joined))))
    return sorted(found.split(), reverse=True)[: wanted.limit + 1]


def _newest_in(group: FromClause, span: list[ColumnElement[bool]]) -> Select[str]:
    own = [predictions.c[column.name] == column for column in group.c]
    newest_first = predictions.c.id.desc().nulls_last()  # as in the index
    return select(predictions.c.id).where(*own, *span).order_by(newest_first).correlate(group)
