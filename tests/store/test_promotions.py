import pytest

from app.errors import ConflictError
from app.services import jobs
from app.services.registry import models, promotions
from emigauge.schemas.lifecycle import NewPromotion
from ml.family import Trained
from tests.store.test_files import put
from workers.runner import Runner


@pytest.fixture
def force_second(ctx):
    """Of a model `m` with two versions."""
    trained = Trained("fusion", {}, {}, {}, {}, beats_constant=True)
    for content in (b"first", b"second"):
        stored = {"weights": put(ctx, content)}
        with ctx.db.write() as connection:
            models.add_version(connection, "m", "link", trained, stored, dataset_id=None, seed=0)

    def force():
        job = promotions.start(ctx, "m", NewPromotion(version=2, force=True), "me")
        Runner(ctx).run(job.id)
        return jobs.get(ctx, job.id)

    return force


def test_not_even_force_switches_to_a_damaged_model(ctx, force_second):
    ctx.files.path(models.get_version(ctx, "m", "2").id, "weights").write_bytes(b"rot")
    assert force_second().error_code == "damaged_file"
    assert models.get(ctx, "m").aliases == {"production": 1}


def test_a_rollback_to_a_deleted_version_says_so(ctx, force_second):
    assert force_second().state == "succeeded"
    models.delete_version(ctx, "m", "1")
    with pytest.raises(ConflictError, match="has been deleted"):
        promotions.roll_back(ctx, "m", "production", "me")
