"""Which versions may serve, from simulated campaigns whose labels are changed."""

import csv
import io
import random

import pytest

from emigauge import JobError
from ml.metrics import classification_report, lost_to_constant
from tests.app.registry.test_lifecycle import rewritten


def relabelled(campaign_zip, change):
    """`change` takes a row of the label table, and returns its new cells, or None to drop it."""

    def rewrite(labels):
        rows = list(csv.DictReader(io.StringIO(labels.decode("utf-8-sig"))))
        changed = [row | cells for row in rows if (cells := change(row)) is not None]
        lines = [changed[0], *(row.values() for row in changed)]
        return "\n".join(map(",".join, lines)).encode()

    return rewritten(campaign_zip, "labels.csv", rewrite)


def with_random_margins(campaign_zip):
    rng = random.Random(0)
    return relabelled(
        campaign_zip, lambda row: {"margin_db": row["margin_db"] and str(rng.randrange(12))}
    )


def test_a_version_that_gives_no_margin_says_so_and_does_not_serve(service, campaign_zip, tmp_path):
    client = service.client
    dataset_id = client.datasets.create(with_random_margins(campaign_zip)).dataset_id
    said = service.cli("train", "marginless", dataset_id).stdout
    assert "no margin given" in said
    assert "Not fit for production" in said
    version = client.models.version("marginless@1")
    assert version.metrics["accuracy"] > 0.9
    assert (version.aliases, version.beats_constant) == ([], False)
    report = client.reports.version("marginless@1", tmp_path / "report.html")
    assert "No margin given" in report.read_text()


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("types-only", lambda row: {"margin_db": ""}, "no margin tested"),
        ("tone-only", lambda row: {} if row["interference"] == "cw" else None, "margin RMSE"),
        (
            "clean-only",
            lambda row: {"lock_loss_snr_db": "1.5"} if row["interference"] == "none" else None,
            "no margin tested",
        ),
    ],
)
def test_a_campaign_without_margins_or_of_one_class_serves(
    service, campaign_zip, name, change, said
):
    dataset_id = service.client.datasets.create(relabelled(campaign_zip, change)).dataset_id
    assert said in service.cli("train", name, dataset_id).stdout
    assert service.client.models.get(name).aliases == {"production": 1}


def test_a_version_under_a_constant_guess_on_the_current_data_is_not_promoted(service):
    client = service.client
    for labels in ("ab", "ba"):
        rows = (f"{n % 2 * 10 + n * 7 % 5},{labels[n % 2]}" for n in range(120))
        table = "\n".join(["x,label", *rows]).encode()
        made = client.datasets.create(table, "table", label_column="label", filename="t.csv")
        assert not client.models.train("swapped", made.dataset_id, settings={"folds": 2}).shortfall
    with pytest.raises(JobError, match=r"accuracy is 0\.0%, and that of a constant guess is 50"):
        client.models.promote("swapped", 2)


def report(truth, named, rmse_db=None, answered=None, bias_db=0):
    margins = {"rmse_db": rmse_db, "constant_rmse_db": 2.0, "margin_answered_share": answered}
    levels = [{"count": 100, "bias_db": bias_db}] if answered else []
    margins |= {"margin_count": 100, "error_per_level": levels}
    return classification_report(list(truth), list(named)) | margins


TWO, ONE, UNNAMED = "ab" * 50, "a" * 100, "?" * 100


@pytest.mark.parametrize(
    ("candidate", "current", "is_lost"),
    [
        (report(TWO, ONE), report(TWO, TWO), True),
        (report(TWO, UNNAMED), report(TWO, UNNAMED), True),
        (report(TWO, UNNAMED, 0.5, 1), report(TWO, UNNAMED, 0.5, 1), False),
        (report(TWO, UNNAMED, 0.5, 1), report(TWO, TWO, 0.5, 1), True),
        (report(ONE, "b" + ONE[1:]), report(ONE, ONE), False),
        (report(ONE, TWO), report(ONE, ONE), True),
        (report(TWO, TWO, None, 0), report(TWO, TWO, 0.5, 1), True),
        (report(TWO, TWO, 0.1, 0.2), report(TWO, TWO, 0.5, 1), True),
        (report(TWO, TWO, 4.0, 1, bias_db=3.9), report(TWO, TWO, 0.5, 1), True),
        (report(TWO, TWO, 4.0, 1, bias_db=-3.0), report(TWO, TWO, 0.5, 1), True),
        (report(TWO, TWO, 4.0, 1, bias_db=-3.9), report(TWO, TWO, 0.5, 1), False),
        (report(TWO, TWO, None, 0), report(TWO, TWO, None, 0), False),
    ],
)
def test_what_counts_as_losing_to_a_constant(candidate, current, is_lost):
    assert bool(lost_to_constant(candidate, current)) == is_lost
