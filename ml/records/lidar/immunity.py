"""The measured verdict of a radiated immunity test. No model takes part."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from ml.family import Files, Json
from ml.records.lidar.campaign import LidarCampaign, load_campaign
from ml.records.lidar.effects import EFFECTS, FIELD, FREQUENCY, PAPER_EDGES_M, SEVERE

MAX_STEPS = 20_000
TEST_FILE = "test.json"
SCENE_FILE = "scene.npz"
TAIL = 0.95  # the quantile of the errors that shows an effect on a few of the returns
_GLITCHES = 2
_ROUNDING = 1e-9


class Limits(BaseModel):
    """An effect is slight from its limit, moderate from twice that, and severe from three times."""

    max_error_m: float = PAPER_EDGES_M[0]
    max_lost_pct: float = 5.0
    max_ghost_pct: float = 1.0


LIMITS = Limits()


class StepMeasurement(BaseModel):
    """What one step did to the LiDAR. None is what the data cannot show."""

    error_m: float | None = None
    bias_m: float | None = None
    peak_error_m: float | None = None
    lost_pct: float | None = None
    peak_lost_pct: float | None = None
    ghost_pct: float | None = None
    peak_ghost_pct: float | None = None
    blind_deg: float | None = None
    frame_count: int | None = None
    unscored: bool = False  # so it cannot pass, though what was measured can still fail it
    note: str = ""

    def ratios(self, limits: Limits) -> dict[str, float]:
        lost_pct = 100 if self.blind_deg else self.peak_lost_pct or self.lost_pct or 0
        ratios = {
            "range_error": (self.peak_error_m or 0) / limits.max_error_m,
            "lost_returns": lost_pct / limits.max_lost_pct,
            "ghosts": (self.peak_ghost_pct or self.ghost_pct or 0) / limits.max_ghost_pct,
        }
        return {name: round(ratio, 9) for name, ratio in ratios.items()}

    def equivalent_m(self) -> float:
        """The range error that is as bad as the worst of the three effects."""
        return round(max(self.ratios(LIMITS).values()) * LIMITS.max_error_m, 9)

    def effect(self, limits: Limits = LIMITS) -> str:
        level = min(int(max(self.ratios(limits).values())), SEVERE)
        return "unknown" if self.unscored and not level else EFFECTS[level]

    def judged(self, limits: Limits) -> Json:
        over_limit = [name for name, ratio in self.ratios(limits).items() if ratio >= 1]
        verdict = {"effect": self.effect(limits), "over_limit": over_limit}
        return self.model_dump(exclude={"unscored"}) | verdict


class Step(StepMeasurement):
    frequency_ghz: float
    field_v_per_m: float
    polarisation: str | None = None
    modulation: str | None = None
    row: int | None = None
    file: str | None = None


class ImmunityTest(BaseModel):
    steps: list[Step]
    conditions: dict[str, str] = {}
    notes: list[str] = []
    pictured_row: int | None = None  # the step whose cloud SCENE_FILE holds


def steps_of_records(campaign: LidarCampaign, fewest_rows: int = 1) -> list[Step]:
    """An exposure's peak is its 95th percentile, or lower where two glitches could set that."""
    size_m, counts = np.abs(campaign.error_m), np.bincount(campaign.exposure)
    order, counts = np.lexsort((size_m, campaign.exposure)), counts[counts > 0]
    middle = (counts - 1) // 2
    peak = np.minimum((counts - 1) * TAIL, counts - 1 - _GLITCHES).astype(int).clip(middle)
    middle, peak = order[counts.cumsum() - counts + [middle, peak]]
    columns = *campaign.inputs[peak][:, [FREQUENCY, FIELD]].T, size_m[middle], size_m[peak]
    return [
        Step(frequency_ghz=frequency, field_v_per_m=field, error_m=error_m, peak_error_m=peak_m)
        for frequency, field, error_m, peak_m in np.column_stack(columns)[
            counts >= fewest_rows
        ].tolist()
        if field > 0
    ]


def load_test(dataset: Files) -> ImmunityTest:
    if TEST_FILE in dataset:
        return ImmunityTest.model_validate_json(dataset[TEST_FILE].read_bytes())
    if (campaign := load_campaign(dataset)).exposure.max() >= MAX_STEPS:
        note = f"The table has over {MAX_STEPS:,} exposures, which are too many to judge as steps."
        return ImmunityTest(steps=[], notes=[note])
    note = "A table of records shows range errors only, and neither lost returns nor ghosts."
    return ImmunityTest(steps=steps_of_records(campaign), notes=[note])


def _threshold(steps: Sequence[Json], required: float | None) -> Json:
    """Of one sweep of the field, at one frequency, polarisation and modulation."""

    def fields(*effects: str) -> list[float]:
        return [step["field_v_per_m"] for step in steps if step["effect"] in effects]

    passed, failed, unscored = fields(EFFECTS[0]), fields(*EFFECTS[1:]), fields("unknown")
    ceiling, verdict = min(failed + unscored, default=np.inf), None
    if required is not None:
        under, over = required * (1 - _ROUNDING), required * (1 + _ROUNDING)
        is_shown = ceiling > over and max(passed, default=0) >= under
        verdict = (
            "fail" if min(failed, default=np.inf) <= over else "pass" if is_shown else "incomplete"
        )
    return {key: steps[0][key] for key in ("frequency_ghz", "polarisation", "modulation")} | {
        "threshold_v_per_m": min(failed, default=None),
        "immune_v_per_m": max((field for field in passed if field < ceiling), default=None),
        "verdict": verdict,
    }


def judge(test: ImmunityTest, limits: Limits, required_v_per_m: float | None) -> Json:
    sweeps = defaultdict(list)
    for step in (steps := [step.judged(limits) for step in test.steps]):
        sweeps[step["frequency_ghz"], step["polarisation"] or "", step["modulation"] or ""].append(
            step
        )
    thresholds = [_threshold(sweeps[key], required_v_per_m) for key in sorted(sweeps)]
    verdicts = {threshold["verdict"] for threshold in thresholds} or {"incomplete"}
    verdict = min(verdicts, key=["fail", "incomplete", "pass", None].index)
    return test.model_dump(exclude={"steps"}) | {
        "verdict": None if required_v_per_m is None else verdict,
        "required_v_per_m": required_v_per_m,
        "limits": limits.model_dump(),
        "steps": steps,
        "thresholds": thresholds,
    }
