"""Predictions for LiDAR records and table rows."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from emigauge.schemas.common import (
    ColumnPair,
    FileQuery,
    Id,
    Input,
    ModelReference,
    Schema,
    example,
)

MAX_RECORDS = 50_000

Effect = Literal["negligible", "slight", "moderate", "severe", "unknown"]


class ModelQuery(Input):
    model: ModelReference


class Exposure(Input):
    frequency_ghz: float = Field(ge=1e-6, le=1e3, examples=[1.8])
    """Of the interfering field. In GHz."""
    field_v_per_m: float = Field(ge=0, le=1e7, examples=[120])
    """Its strength at the LiDAR. In V/m."""


class LidarRecord(Exposure):
    """Other keys, such as an id or a measured error, are passed over."""

    model_config = ConfigDict(extra="ignore")

    distance_m: float = Field(ge=0, le=1e5, examples=[40])
    """To the target. In metres."""
    angle_deg: float = Field(ge=-1e6, le=1e6, examples=[90])
    """Of the beam. It wraps at 360. In degrees."""


class LidarRecords(Input):
    model_config = example(
        records=[{"distance_m": 40, "angle_deg": 90, "frequency_ghz": 1.8, "field_v_per_m": 120}]
    )

    records: list[LidarRecord] = Field(min_length=1, max_length=MAX_RECORDS, fail_fast=True)
    """The measurements to predict for."""


class TableRecords(Input):
    model_config = example(records=[{"current_a": 1.5, "temperature_c": 40}])

    records: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_RECORDS, fail_fast=True)
    """A number under the header of each feature. Other keys are passed over."""


class _Classified(Schema):
    in_tested_range: bool
    """False where the model has seen no such record, and so has no basis for its answer."""
    outside_tested_range: list[str]
    """The inputs that lie outside."""


class LidarPrediction(_Classified):
    model_config = example(
        effect="slight",
        probabilities={"negligible": 0.06, "slight": 0.91, "moderate": 0.03, "severe": 0},
        in_tested_range=True,
        outside_tested_range=[],
        error_m=0.07,
        error_interval_m=[0.04, 0.11],
    )

    effect: Effect
    """Never milder than that of a weaker field. Outside the tested range it is `unknown`, or
    `severe` where a weaker field already was."""
    probabilities: dict[str, float] | None
    """Of each class, at this very field. Null outside the tested range."""
    error_m: float | None
    """The median absolute range error. Null from `stacking`, and outside the tested range.
    In metres."""
    error_interval_m: tuple[float, float] | None
    """Holds the absolute range error 9 times in 10. In metres."""


class TablePrediction(_Classified):
    label: str
    """The most probable class, or `unknown` far outside the range of the model's dataset."""
    probabilities: dict[str, float]
    """Of each class. Beside `unknown`, they are only those at the edge of the dataset."""


class Stored(Schema):
    id: str
    """Of the stored prediction."""
    model: str
    version: int


class LidarPredictions(Stored):
    predictions: list[LidarPrediction]
    """In the order of the records."""


class TablePredictions(Stored):
    predictions: list[TablePrediction]
    """In the order of the records."""


class BulkQuery(ModelQuery, FileQuery):
    column: list[ColumnPair] = Field([], max_length=64)
    """`meaning=Header`, such as `frequency_ghz=Carrier (MHz)`, for a column not recognised."""


class BulkResult(Stored):
    """The result of a bulk job. Its file `results.csv` has a row for each of the upload's."""

    row_count: int
    error_count: int
    """Rows that could not be read. Each has its cause in the file, and no class."""
    outside_count: int
    """Rows outside the tested range."""
    class_counts: dict[str, int]
    columns: dict[str, str]
    """How each header was read."""
    notes: list[str]


class ComparisonRequest(Input):
    model_config = example(dataset_id="DATASET_ID")

    dataset_id: Id
    split: Literal["random", "exposure"] = "random"
    """Hold out random rows, or whole exposures of a LiDAR campaign."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the split."""
    settings: dict[str, Any] = {}
    """As for training."""


class LearnerScore(Schema):
    learner: str
    """Its name."""
    accuracy: float
    """On the test rows, from 0 to 1."""
    accuracy_interval: tuple[float, float]
    """95%."""
    kappa: float | None
    """Cohen's kappa."""
    hamming_loss: float
    """The share of test rows that it got wrong."""
    recall: dict[str, float | None]
    """Null for a class with no test row."""
    fit_cpu_s: float
    """The CPU time of training. In seconds."""
    predict_cpu_s: float
    """For all test rows. In seconds."""
    note: str
    """Says so where the learner was given a subsample."""


class LearnerComparison(Schema):
    """The result of a comparison job, whose files hold it as a table and as figures."""

    job_id: str
    split: str
    """How the test rows were chosen."""
    train_row_count: int
    """Rows to learn from."""
    test_row_count: int
    """Rows that were held out."""
    best_single_learner: str
    """The best that is no ensemble of the others."""
    learners: list[LearnerScore]
    """The scores of each."""
    preprocessing: dict[str, Any]
    """Outliers removed from each class, and the class balance before and after SMOTE."""
