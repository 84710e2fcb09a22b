"""Reads a chamber's log and its recordings, and measures every step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ml.errors import InputError, LimitError
from ml.family import Progress, ReadReport
from ml.readers.campaign.folder import Folder
from ml.readers.lidar import Frame, Playback, read_frames
from ml.readers.lidar.frames import SILENCE_S
from ml.readers.table import Records
from ml.records.lidar.campaign import LidarCampaign
from ml.records.lidar.chamber_log import LidarRecording, find_recordings
from ml.records.lidar.dwell import Dwell, measure
from ml.records.lidar.effects import EFFECTS, FREQUENCY, SEVERE, VERDICTS
from ml.records.lidar.immunity import SCENE_FILE, TEST_FILE, ImmunityTest, Step
from ml.records.lidar.reference import Reference, scene_of
from ml.records.lidar.tested_range import measure_coverage
from ml.records.types import Floats

_QUIET_RETURNS = 600_000  # in one reference, which bounds its memory
_MOST_REFERENCES = 8
_RECORDS_A_STEP = 200
_NOTES_SHOWN = 20
_SHORT = 0.6


class _Player:
    """Plays the rows' recordings. One that cannot be read becomes a bad row."""

    def __init__(self, log: Records, recordings: Sequence[LidarRecording]) -> None:
        self.log, self.recordings = log, recordings
        self.formats: set[str] = set()
        self.notes: set[str] = set()

    def play(self, wanted: set[int]) -> Iterator[tuple[int, Iterator[Frame], float]]:
        """Each wanted row, its frames and its duration. A long recording is read once, in order."""
        for recording in self.recordings:
            if windows := [window for window in recording.windows if window.row in wanted]:
                playback = Playback(recording.cuts_s, recording.topic, self.formats, self.notes)
                frames = self._guarded(read_frames(recording.files, playback), recording)
                ahead = list(islice(frames, 1))
                for row, start_s, end_s in windows:
                    within = _between(frames, ahead, start_s, end_s)
                    yield row, within, np.nan_to_num(end_s - start_s, posinf=0)

    def _guarded(self, frames: Iterator[Frame], recording: LidarRecording) -> Iterator[Frame]:
        start_s, end_s = recording.windows[0].start_s, recording.windows[-1].end_s
        try:
            time_s = np.nan
            for place, frame in enumerate(frames):
                if np.isfinite(start_s) and np.isnan(time_s := frame.time_s):
                    raise InputError("It holds no times. Name a file for each step instead.")
                if not place and time_s > end_s:
                    raise InputError("It begins after the last step. Give seconds from its start.")
                yield frame
            if time_s < start_s:
                raise InputError("It ends before the first step. Give seconds from its start.")
        except (InputError, LimitError) as error:
            self.log.causes[recording.windows[0].row] = [f"{recording.name}: {error.detail}"]


def _between(
    frames: Iterator[Frame], ahead: list[Frame], start_s: float, end_s: float
) -> Iterator[Frame]:
    """`ahead` holds the next frame, which may belong to a later window."""
    while ahead and not ahead[0].time_s >= end_s:
        frame, ahead[:] = ahead[0], islice(frames, 1)
        if not frame.time_s < start_s:
            yield frame


def _head(frames: Iterator[Frame], returns: int) -> list[Frame]:
    kept: list[Frame] = []
    for frame in frames:
        kept.append(frame)
        if (returns := returns - len(frame)) <= 0 and frame.is_whole:
            break
    return kept


def _references(player: _Player, rows: list[int]) -> dict[int, Reference]:
    """By their first rows. Quiet recordings of one scene are pooled. A moved one starts anew."""
    log = player.log
    scenes: dict[int, tuple[Reference, list[Frame]]] = {}
    quiet = {
        row: _head(frames, _QUIET_RETURNS // len(rows)) for row, frames, _ in player.play(set(rows))
    }
    for row, frames in sorted(quiet.items()):
        # Before any field, a difference is flicker to learn. After one, it may be damage.
        tolerated = EFFECTS[: 1 if log["field_v_per_m"][:row].any() else SEVERE]
        for first, (reference, pooled) in reversed(scenes.items()):
            effect = measure(reference, frames).measured.effect()
            if effect in tolerated and sum(map(len, pooled)) < _QUIET_RETURNS:
                pooled += [replace(frame, time_s=np.nan) for frame in frames]
            elif effect in EFFECTS[len(tolerated) :]:
                log.notes.append(
                    f"Row {log.rows[row]} is quiet, yet shows a {effect} effect against row "
                    f"{log.rows[first]}, so it is no reference. The LiDAR may not have recovered."
                )
            if effect in EFFECTS:
                break
        else:
            if len(scenes) == _MOST_REFERENCES:
                raise LimitError(f"The quiet scene changes over {len(scenes)} times. Send parts.")
            try:
                scenes[row] = Reference(frames), frames
            except InputError as error:
                log.causes.setdefault(row, [error.detail])
    return {row: Reference(frames) for row, (_, frames) in scenes.items()}


def _measure(
    references: dict[int, Reference], row: int, frames: Iterator[Frame], duration_s: float
) -> tuple[Reference, Dwell]:
    """Against the last reference above the row, unless the step began in another's scene."""
    order = [references[at] for at in sorted(references, key=lambda at: (at > row, abs(at - row)))]
    opening = list(islice(frames, 2 * (len(order) > 1)))
    unmoved = (one for one in order if opening and not measure(one, opening).measured.unscored)
    reference = next(unmoved, order[0])
    return reference, measure(reference, chain(opening, frames), duration_s)


def _step(log: Records, row: int, dwell: Dwell) -> Step:
    words = {name: log.texts(name)[row] or None for name in ("polarisation", "modulation", "file")}
    setting = {name: log[name][row] for name in ("frequency_ghz", "field_v_per_m")}
    return Step.model_validate(dict(dwell.measured) | words | setting | {"row": int(log.rows[row])})


def _doubt_short(steps: Sequence[Step], lengths_s: Floats, dwells_s: Floats) -> None:
    """A LiDAR that stops ends its own file early, which only the other steps' files can show."""
    if (is_known := lengths_s > 0).any():
        dwells_s = np.ones(len(steps)) if not (dwells_s > 0).all() else dwells_s
        usual_s = dwells_s * np.quantile((lengths_s / dwells_s)[is_known], 0.75, method="higher")
        is_short = is_known & (lengths_s <= np.minimum(usual_s - SILENCE_S, _SHORT * usual_s))
        for at in np.flatnonzero(is_short).tolist():
            steps[at].unscored = True
            steps[at].note = steps[at].note or (
                f"The recording lasts {lengths_s[at]:.1f} s, where the others suggest "
                f"{usual_s[at]:.1f} s. The LiDAR may have stopped. If not, state each dwell_s."
            )


def _records(step: Step, reference: Reference, dwell: Dwell) -> Floats:
    """(n, 5) inputs and errors: directions of the scene, each with the effect on its sector."""
    nodes = reference.nodes
    some = nodes[np.random.default_rng(step.row).integers(len(nodes), size=_RECORDS_A_STEP)]
    columns = some.range_m, some.azimuth % 360, step.frequency_ghz, step.field_v_per_m
    error_m = dwell.sector_error_m[some.sectors]
    return np.column_stack(np.broadcast_arrays(*columns, error_m))


def _campaign_of(records: Sequence[tuple[Step, Floats]]) -> LidarCampaign:
    """A model knows neither polarisation nor modulation, so it learns each setting's worst step."""
    scored = (pair for pair in records if pair[0].effect() in EFFECTS)
    ranked = sorted(scored, key=lambda pair: pair[0].equivalent_m())
    worst = {(step.frequency_ghz, step.field_v_per_m): rows for step, rows in ranked}
    rows = np.concatenate([np.empty((0, 5)), *(worst[setting] for setting in sorted(worst))])
    return LidarCampaign(rows[:, :4], rows[:, 4], np.arange(len(rows)) // _RECORDS_A_STEP)


def _stray_notes(campaign: LidarCampaign) -> list[str]:
    if not len(campaign.inputs):
        return []
    is_stray = measure_coverage(campaign)[1][:, FREQUENCY:].any(1)
    return [
        f"Stray setting: {field:g} V/m at {frequency:g} GHz lies far from all the others. "
        "Correct it if it is mistyped, since the verdict takes it as it stands."
        for frequency, field in np.unique(campaign.inputs[is_stray, FREQUENCY:], axis=0)
    ]


def _conditions(log: Records, references: Sequence[Reference], formats: set[str]) -> dict[str, str]:
    """With every other column that holds one value, such as the operator or the temperature."""
    conditions = {
        "Recordings": ", ".join(sorted(formats)),
        "Quiet reference": "; ".join(
            f"{len(one.frames)} × {one.per_frame:,.0f} returns, with {1000 * one.noise_m:.0f} mm "  # noqa: RUF001
            f"of noise and {1 - one.expected.sum() / one.per_frame:.0%} that flicker"
            for one in references
        ),
    }
    for header, cells in log.others.items():
        values = {f"{cell:.12g}" if isinstance(cell, float) else cell for cell in cells}
        if len(values := values - {"", "nan"}) == 1:
            conditions[header] = values.pop()[:200]
    return conditions


def read_scan_campaign(log: Records, folder: Folder, into: Path, progress: Progress) -> ReadReport:
    player = _Player(log, find_recordings(log, folder))
    is_quiet = log["field_v_per_m"] == 0
    if log.good.all() and (is_quiet.all() or not is_quiet.any()):
        raise InputError(
            "The table needs a quiet reference, which is a row with a field of 0, and a row for "
            "each step under a field. Add what is missing."
        )
    references = _references(player, np.flatnonzero(is_quiet & log.good).tolist())
    rows = set(np.flatnonzero(~is_quiet & log.good).tolist()) if references else set()
    steps, records, pictured, lengths_s = [], [], None, {}
    for done, (row, frames, duration_s) in enumerate(player.play(rows)):
        progress(done / len(rows), "comparing the scans")
        reference, dwell = _measure(references, row, frames, duration_s)
        steps.append(step := _step(log, row, dwell))
        records.append((step, _records(step, reference, dwell)))
        lengths_s[row] = 0 if duration_s else (step.frame_count or 0) * reference.period_s
        if not pictured or step.equivalent_m() > pictured[0].equivalent_m():
            pictured = step, reference, dwell
    if log.causes or not pictured:
        return ReadReport(len(log), log.columns, {}, "", bad_rows=log.bad_rows, notes=log.notes)

    _doubt_short(steps, np.array([*lengths_s.values()]), log.numbers("dwell_s")[[*lengths_s]])
    steps.sort(key=lambda step: step.row or 0)
    campaign = _campaign_of(records)
    notes = [*log.notes, *sorted(player.notes), *_stray_notes(campaign)]
    notes += {note for reference in references.values() for note in reference.notes}
    if len(references) > 1:
        notes.append(f"The quiet recordings show {len(references)} scenes. Each step uses its own.")
    conditions = _conditions(log, list(references.values()), player.formats)
    step, reference, dwell = pictured
    test = ImmunityTest(steps=steps, conditions=conditions, notes=notes, pictured_row=step.row)
    (into / TEST_FILE).write_text(test.model_dump_json(), "utf-8")
    np.savez(into / SCENE_FILE, **scene_of(reference, dwell.worst))
    campaign.save(into)
    effects = Counter(step.effect() for step in steps)
    remarks = [f"Row {step.row}: {step.note}" for step in steps if step.note]
    return ReadReport(
        row_count=len(log),
        columns=log.columns,
        class_counts={name: effects[name] for name in VERDICTS if name in (*EFFECTS, *effects)},
        split_basis="random directions, and whole steps",
        notes=[*notes, *remarks[:_NOTES_SHOWN]],
    )
