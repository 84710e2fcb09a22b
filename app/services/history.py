"""Listing stored predictions, as fast among a million as among a thousand."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Select, func, select

from app.services.context import Context
from app.services.registry import models
from app.store import rows
from app.store.tables.models import versions
from app.store.tables.predictions import prediction_groups as groups
from app.store.tables.predictions import predictions
from emigauge.schemas.common import Page, parse_reference
from emigauge.schemas.predictions import PredictionFilter, PredictionSummary
from ml.csv_export import csv_chunks

_EXPORT_PAGE = 1000
_BUSY_GROUPS = 4
_SUMMARIES = select(
    *predictions.c["id", "label", "threat", "margin_db", "capture_id", "job_id", "created_at"],
    *versions.c["model", "version", "kind"],
).join(versions)


def find(ctx: Context, wanted: PredictionFilter) -> Page[PredictionSummary]:
    with ctx.db.read() as connection:
        query = _SUMMARIES
        if filters := _filters(connection, wanted):
            query = query.where(predictions.c.id.in_(_newest_ids(connection, filters, wanted)))
        return rows.page(connection, query, wanted, PredictionSummary.model_validate)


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


def export_csv(ctx: Context, wanted: PredictionFilter) -> Iterator[bytes]:
    """Every prediction that matches, whatever the filter's `limit`."""
    wanted = wanted.model_copy(update={"limit": _EXPORT_PAGE})
    first = find(ctx, wanted)  # a bad filter must fail before the response begins

    def every_row() -> Iterator[list[object]]:
        page = first
        while True:
            yield from (list(item.model_dump(mode="json").values()) for item in page.items)
            if page.next_cursor is None:
                return
            page = find(ctx, wanted.model_copy(update={"cursor": page.next_cursor}))

    return csv_chunks(list(PredictionSummary.model_fields), every_row())
