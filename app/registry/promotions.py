"""Moving an alias: only to a version that is no less safe, and in a way that can be undone."""

from pydantic import field_serializer
from sqlalchemy import Connection, select

from app.core.context import Context
from app.core.db import receipts, rows
from app.core.db.database import lock
from app.core.errors import ConflictError
from app.core.ids import new_id
from app.core.ttl_cache import settle
from app.core.types import Json
from app.datasets import service as datasets
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import evaluations, models
from app.registry.tables import promotions
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.jobs import Job
from emigauge.schemas.lifecycle import Evaluation, NewPromotion, Promotion, Rollback
from emigauge.schemas.models import ModelVersion
from ml.errors import InputError
from ml.metrics import lost_to_constant
from ml.progress import steps

_CRITICAL = {"link": "lock losses", "lidar": "severe effects", "table": "critical rows"}


class PromotionParams(models.NamedModel):
    version_id: str
    actor: str
    wanted: NewPromotion

    @field_serializer("wanted")
    def _as_given(self, wanted: NewPromotion) -> Json:
        """Unless it is set, `from_version` stays out of what identifies a repeated request."""
        return wanted.model_dump(exclude={"from_version"} if wanted.from_version is None else None)


def start(ctx: Context, name: str, wanted: NewPromotion, actor: str) -> Job:
    candidate = models.get_version(ctx, name, str(wanted.version))
    if wanted.dataset_id:
        datasets.get(ctx, wanted.dataset_id, candidate.kind)
    params = PromotionParams(model=name, version_id=candidate.id, actor=actor, wanted=wanted)
    uses = candidate.id, wanted.dataset_id
    return jobs.submit(ctx, promote_version, params, uses=uses, model_name=name)


@job_kind("model.promote", PromotionParams, queue="inference", outdates_cache=True)
def promote_version(work: Work, params: PromotionParams) -> Finish:
    name, wanted = params.model, params.wanted
    with work.ctx.db.read() as connection:
        candidate = models.read(connection, name, str(wanted.version))
        number = models.aliased(connection, name, wanted.alias)
        current = None if number is None else models.read(connection, name, str(number))
    _require_as_seen(f"{name}@{wanted.alias}", number, wanted.from_version)
    if number == wanted.version:
        raise ConflictError(f"{name}@{wanted.alias} is version {number} already.")
    work.ctx.files.paths(candidate.id, verify=True)  # not even `force` switches to a damaged model
    compared = [] if wanted.force else _vet(work, current, candidate, wanted.dataset_id)

    def finish(connection: Connection) -> Json:
        lock(connection, f"model {name}")
        if models.aliased(connection, name, wanted.alias) != number:
            raise _moved("The alias was moved during the comparison.")
        action = "forced" if wanted.force else "promoted"
        comparisons = [evaluation.model_dump(mode="json") for evaluation in compared]
        entry = models.point(connection, candidate, wanted.alias, action, params.actor, comparisons)
        return Promotion.model_validate(entry).model_dump(mode="json")

    return finish


def _vet(
    work: Work, current: ModelVersion | None, candidate: ModelVersion, dataset_id: str | None
) -> list[Evaluation]:
    if candidate.shortfall:
        raise _refusal(f"Version {candidate.version} falls short. {candidate.shortfall}")
    if current is None:
        return []
    learned_from = {version.dataset_id for version in (current, candidate) if version.dataset_id}
    ids = [dataset_id] if dataset_id else sorted(learned_from)
    if not ids:
        raise InputError("Both versions were trained elsewhere. Name a `dataset_id` to compare on.")
    compared = []
    for id, step in steps(work.progress, ids):
        evaluation = evaluations.evaluate(work.ctx, id, [current.id, candidate.id], step)
        before, after = (score.metrics for score in evaluation.scores)
        if after["critical_missed"] > before["critical_missed"]:
            raise _refusal(
                f"Of {after['critical_count']} {_CRITICAL[candidate.kind]} in dataset "
                f"{evaluation.dataset_id}, version {candidate.version} misses "
                f"{after['critical_missed']}, and version {current.version} misses "
                f"{before['critical_missed']}."
            )
        if why := lost_to_constant(after, before):
            raise _refusal(f"Version {candidate.version} falls short on dataset {id}. {why}")
        compared.append(evaluation)
    return compared


def _refusal(why: str) -> ConflictError:
    return ConflictError(f"{why} To promote it anyway, use `force`.", code="promotion_refused")


def _require_as_seen(reference: str, now: int | None, seen: int | None) -> None:
    if seen not in (None, now or 0):
        raise _moved(f"{reference} is {f'version {now}' if now else 'not set'} now.")


def _moved(how: str) -> ConflictError:
    return ConflictError(
        f"{how} Nothing was changed. Look at the model again, then repeat this if you mean it.",
        code="alias_moved",
    )


def roll_back(ctx: Context, name: str, wanted: Rollback, actor: str) -> Promotion:
    """Undo the latest move that has not been undone."""
    expected = wanted.model_dump(exclude={"alias"}, exclude_none=True)
    move_id, request = new_id(), ["roll back", name, wanted.alias, *expected.items()]
    with ctx.db.write() as connection:
        lock(connection, f"model {name}")
        if earlier_id := receipts.earlier(connection, move_id, request):
            entry = rows.fetch(connection, promotions, earlier_id)
        else:
            target = models.read(connection, name, str(_version_before(connection, name, wanted)))
            entry = models.point(
                connection, target, wanted.alias, "rolled_back", actor, move_id=move_id
            )
    settle()
    return Promotion.model_validate(entry)


def _version_before(connection: Connection, name: str, wanted: Rollback) -> int:
    reference, model = f"{name}@{wanted.alias}", models.read_model(connection, name)
    now = models.locate(connection, name, wanted.alias)["version"]
    _require_as_seen(reference, now, wanted.from_version)
    if (before := model.rollbacks.get(wanted.alias)) is None:
        raise ConflictError(f"{reference} has no earlier version to go back to.")
    if wanted.to_version not in (None, before):
        raise _moved(f"{reference} would go back to version {before}.")
    if before not in model.versions:
        raise ConflictError(
            f"{reference} was version {before} before, which has been deleted. "
            "Promote another version instead."
        )
    return before


def find(ctx: Context, name: str, paging: Paging) -> Page[Promotion]:
    query = select(promotions).filter_by(model=models.get(ctx, name).name)
    with ctx.db.read() as connection:
        return rows.page(connection, query, paging, Promotion.model_validate)
