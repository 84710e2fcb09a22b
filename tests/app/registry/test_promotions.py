import contextvars
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import pytest

from app.core.db import receipts
from app.core.errors import ConflictError, NotFoundError
from app.jobs import service as jobs
from app.live_links import service as links
from app.registry import models, promotions
from emigauge.schemas.lifecycle import NewPromotion, Rollback
from emigauge.schemas.live_links import LinkSettings
from ml.family import Trained
from tests.app.core.test_files import put
from workers.runner import Runner


def add_version(ctx, **metrics):
    """To the model `m`. It cannot be loaded."""
    trained = Trained("fusion", {}, {}, {}, metrics, beats_constant=True)
    stored = {"weights": put(ctx, b"weights")}
    with ctx.db.write() as connection:
        return models.add_version(connection, "m", "link", trained, stored, dataset_id=None, seed=0)


def promote(ctx, version, force=True, **options):
    job = promotions.start(ctx, "m", NewPromotion(version=version, force=force, **options), "me")
    Runner(ctx).run(job.id)
    return jobs.get(ctx, job.id)


@pytest.fixture
def three(ctx):
    """The service's parts, once `m` has three versions."""
    for _ in range(3):
        add_version(ctx)
    return ctx


def test_not_even_force_switches_to_a_damaged_model(three):
    three.files.path(models.get_version(three, "m", "2").id, "weights").write_bytes(b"rot")
    assert promote(three, 2).error_code == "damaged_file"
    assert models.get(three, "m").aliases == {"production": 1}


def test_stored_receipts_of_a_promotion_and_a_rollback_still_match(three):
    def repeat(first_id, stored_request, request):
        receipts.request_key.set(first_id)
        with three.db.write() as connection:
            receipts.earlier(connection, first_id, stored_request)
        assert request().id == first_id

    job, run = promote(three, 2), contextvars.copy_context().run
    wanted = {"alias": "production", "version": 2, "dataset_id": None, "force": True}
    params = {"model": "m", "version_id": "m", "actor": "me", "wanted": wanted}
    run(repeat, job.id, ["model.promote", params, None], lambda: promote(three, 2))
    roll_back = partial(promotions.roll_back, three, "m", Rollback(), "me")
    run(repeat, roll_back().id, ["roll back", "m", "production"], roll_back)


def test_a_rollback_to_a_deleted_version_says_so(three):
    assert promote(three, 2).state == "succeeded"
    models.delete_version(three, "m", "1")
    with pytest.raises(ConflictError, match="has been deleted"):
        promotions.roll_back(three, "m", Rollback(), "me")


def test_only_the_move_that_was_confirmed_is_made(three):
    promote(three, 2, from_version=1)
    confirmed = Rollback(from_version=2, to_version=models.get(three, "m").rollbacks["production"])
    promote(three, 3)
    for seen in (0, 2):
        assert promote(three, 1, from_version=seen).error_code == "alias_moved"
    with pytest.raises(ConflictError, match="is version 3 now"):
        promotions.roll_back(three, "m", confirmed, "me")
    promote(three, 2)
    with pytest.raises(ConflictError, match="would go back to version 3"):
        promotions.roll_back(three, "m", confirmed, "me")
    moves = [
        promotions.roll_back(three, "m", one, "me") for one in (Rollback(),) * 2 + (confirmed,)
    ]
    assert [move.to_version for move in moves] == [3, 2, 1]
    assert models.get(three, "m").rollbacks == {}
    assert promote(three, 3, alias="new", from_version=0).state == "succeeded"


def test_a_version_without_margins_gets_no_alias_whatever_its_record_claims(ctx):
    made = add_version(ctx, margin_count=20, margin_answered_share=0.0, rmse_db=None)
    assert made["aliases"] == []
    assert "0% of the 20 rows" in made["shortfall"]
    assert promote(ctx, 1, force=False).error_code == "promotion_refused"


@pytest.fixture
def register(ctx, monkeypatch):
    """As if the model had loaded, just before whatever the test does."""
    monkeypatch.setattr("app.registry.serving.resolve", lambda *_: None)
    return lambda model: links.register(ctx, "survey", LinkSettings(model=model), replace=True)


@pytest.mark.parametrize("reference", ["m", "m@production", "m@1"])
def test_a_model_that_a_link_uses_cannot_be_deleted(ctx, register, reference):
    add_version(ctx)
    register(reference)
    with pytest.raises(ConflictError, match="link 'survey' uses m@1"):
        models.delete_version(ctx, "m", "1")
    add_version(ctx)
    with pytest.raises(ConflictError, match="link 'survey' uses m@1"):
        models.delete(ctx, "m")
    models.delete_version(ctx, "m", "2")
    register(None)
    models.delete(ctx, "m")
    with pytest.raises(NotFoundError, match="no model 'm'"):
        register(reference)


def test_a_deletion_waits_for_a_link_that_is_being_registered(three, register, monkeypatch):
    hold, deletions = models.hold, []

    def hold_while_deleting(*arguments):
        hold(*arguments)
        deletions.append(pool.submit(models.delete_version, three, "m", "2"))
        wait(deletions, 0.5)

    monkeypatch.setattr(models, "hold", hold_while_deleting)
    with ThreadPoolExecutor(1) as pool:
        register("m@2")
    assert "link 'survey'" in str(deletions[0].exception())
