"""The options of the client's calls, named as the API names them.

One that has a help text is also an option of the commands. A test holds each class to its schema.
Nothing heavy is imported here, since `emigauge --help` reads these.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypedDict

RADIO_HELP = "A profile of `emigauge list radios`, if not the recognised one."

_Baseline = Annotated[float | None, "That reading when the link is quiet."]
_LockLossSnr = Annotated[float | None, "The SNR at which the link loses lock."]


class FileOptions(TypedDict, total=False):
    filename: str | None


class SampleOptions(FileOptions, total=False):
    datatype: Annotated[str | None, "Of raw samples, such as ci16_le."]
    sample_rate_hz: Annotated[float | None, "Overrides the file's sample rate."]
    swap_iq: Annotated[bool, "The file holds Q before I."]
    trust_datatype: Annotated[bool, "Even if the samples look like another datatype."]


class RecordingOptions(SampleOptions, total=False):
    variable: Annotated[str | None, "Of a MATLAB file with several."]
    channel: Annotated[int | None, "Of a file with several, from 0."]


class ModelChoice(TypedDict, total=False):
    model: Annotated[str | None, "NAME, NAME@3 or NAME@ALIAS. By default, starter."]


class Baselines(TypedDict, total=False):
    baseline_agc: _Baseline
    baseline_snr_db: _Baseline
    baseline_ber: _Baseline
    baseline_quality_pct: _Baseline
    baseline_rssi_dbm: _Baseline
    baseline_noise_dbm: _Baseline
    lock_loss_snr_db: _LockLossSnr


class AssessmentOptions(ModelChoice, RecordingOptions, Baselines, total=False):
    capture_id: Annotated[str | None, "Assess a stored capture."]
    agc: Annotated[float | None, "The receiver's AGC reading."]
    snr_db: Annotated[float | None, "The demodulator's signal-to-noise ratio."]
    ber: Annotated[float | None, "The bit error ratio, from 0 to 1."]
    quality_pct: Annotated[float | None, "The share of packets received, in percent."]
    rssi_dbm: Annotated[float | None, "The strength of the packets received."]
    noise_dbm: Annotated[float | None, "The noise that the radio hears between packets."]


class BatchOptions(ModelChoice, SampleOptions, total=False):
    dataset_id: Annotated[str | None, "Assess a stored dataset."]


class ScanOptions(ModelChoice, total=False):
    lock_loss_snr_db: _LockLossSnr
    baseline_snr_db: _Baseline
    merge_gap_s: Annotated[float | None, "Join bursts this close. 0.001 by default."]


class SurveyOptions(RecordingOptions, total=False):
    capture_id: Annotated[str | None, "Survey a stored capture."]
    centre_frequency_hz: Annotated[float | None, "Where I/Q samples were tuned."]
    plan: Annotated[str | None, "A plan of `emigauge list plans`, such as wifi-2.4."]
    channel_width_hz: Annotated[float | None, "In place of a plan: equal channels this wide."]
    reference_id: Annotated[str | None, "An earlier survey to compare with."]
    dbm_offset_db: Annotated[float | None, "What to add to a level to get dBm."]
    gain_db: Annotated[float | None, "The receiver's gain, if it differs between surveys."]


class PictureOptions(TypedDict, total=False):
    start_s: Annotated[float | None, "By default, the worst window."]
    sample_count: Annotated[int | None, "4,096 by default."]


class ImportOptions(SampleOptions, total=False):
    name: Annotated[str | None, "By default, the source's name."]
    label_column: Annotated[str | None, "Of a table: what to predict."]
    dry_run: Annotated[bool, "Check, and store nothing."]


class RadioOptions(TypedDict, total=False):
    radio: Annotated[str | None, RADIO_HELP]
    stale_after_s: Annotated[float, "The longest normal gap between samples. 5 by default."]


class ReviewAgainOptions(RadioOptions, total=False):
    tx_power_dbm: Annotated[float | None, "For the free-space line, if not the radio's usual."]
    frequency_hz: Annotated[float | None, "For the free-space line, if not the radio's usual."]
    local_end: Annotated[Literal["aircraft", "ground"] | None, "The end that wrote the log."]


class TagOptions(TypedDict, total=False):
    site: Annotated[str | None, "Where it was flown, in your own words."]
    airframe: Annotated[str | None, "Which aircraft flew, in your own words."]


class FlightOptions(ReviewAgainOptions, TagOptions, FileOptions):
    pass


class LinkOptions(RadioOptions, Baselines, total=False):
    model: Annotated[str | None, "A model trained on this link."]


class SafeFieldOptions(TypedDict, total=False):
    below: Annotated[
        Literal["slight", "moderate", "severe"] | None,
        "The class to stay under. By default, slight.",
    ]
    confidence: Annotated[float | None, "The least probability of that. 0.95 by default."]
    distance_m: Annotated[float | None, "By default, the worst tested distance."]


class ImmunityOptions(TypedDict, total=False):
    required_v_per_m: Annotated[float | None, "LiDAR: the field to withstand, for a verdict."]
    max_error_m: Annotated[float | None, "LiDAR: the limit of the range error. 0.03 by default."]
    max_lost_pct: Annotated[float | None, "LiDAR: the limit of the returns lost. 5 by default."]
    max_ghost_pct: Annotated[float | None, "LiDAR: the limit of the ghosts. 1 by default."]


class ExposureOptions(TypedDict):
    frequency_ghz: float
    field_v_per_m: float
    align: NotRequired[bool]


class FitOptions(TypedDict, total=False):
    seed: Annotated[int, "Decides every random choice. 0 by default."]
    settings: Mapping[str, Any] | None


class TrainingOptions(FitOptions, total=False):
    architecture: Annotated[
        str | None, "fusion, mimt-cnn or packet; for LiDAR, smooth or stacking."
    ]


class SearchOptions(FitOptions, total=False):
    trials: Annotated[int, "How many settings to try at most. 20 by default."]
    minutes: Annotated[float | None, "How long to search at most."]


class ComparisonOptions(FitOptions, total=False):
    split: Annotated[Literal["random", "exposure"], "Hold out rows (the default), or exposures."]


class MoveOptions(TypedDict, total=False):
    alias: Annotated[str, "The alias to move. By default, production."]
    from_version: Annotated[int | None, "Refuse unless the alias is still on this version."]


class PromotionOptions(MoveOptions, total=False):
    dataset_id: Annotated[str | None, "What to compare on."]
    force: Annotated[bool, "Do not compare."]


class RollbackOptions(MoveOptions, total=False):
    to_version: int | None


class Listing(TypedDict, total=False):
    limit: int
    cursor: str | None


class Period(Listing, total=False):
    since: Annotated[str | datetime | None, "From this ISO date or time, UTC by default."]
    until: Annotated[str | datetime | None, "Before this date or time."]


class FlightFilters(TagOptions, Period):
    pass


class SurveyFilters(Period, total=False):
    capture_id: str | None


class KindFilters(Listing, total=False):
    kind: Annotated[Literal["link", "lidar", "table"] | None, "Only of this kind of data."]


class DatasetFilters(KindFilters, Period, total=False):
    name: str | None


class VersionFilters(Period, total=False):
    architecture: str | None
    dataset_id: str | None


class JobFilters(Period, total=False):
    kind: Annotated[str | None, "Such as model.train."]
    state: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None,
        "Only in this state.",
    ]


class PredictionFilters(KindFilters, Period, total=False):
    model: Annotated[str | None, "NAME, NAME@3 or NAME@ALIAS."]
    label: Annotated[str | None, "The interference or effect."]
    threat: Annotated[
        Literal["stable", "minor", "risky", "losing_lock", "unknown"] | None, "Only this threat."
    ]
