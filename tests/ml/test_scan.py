"""The detector, with a stand-in for the model whose answers and slips are known."""

import json
from functools import cache

import numpy as np
import pytest
import sigmf

from ml.capture import CaptureOptions, IqCapture, Recording
from ml.errors import InputError
from ml.family import family, files_in
from ml.link import STARTER_FOLDER
from ml.link.types import Calibration, Evidence, InterfererEstimate, Margin, Telemetry
from ml.plots.scan import overview_figure
from ml.plots.style import to_png
from ml.readers.iq import open_recording
from ml.readers.iq.export import sigmf_dataset, sigmf_metadata
from ml.scan import continuous, scan
from ml.scan.export import annotation, describe
from ml.simulate.link import clean_samples, interferer_samples
from ml.spectrum import as_recording
from tests.ml.readers import writers as write
from tests.support.packets import packet_campaign, packet_dataset, trained

RATE_HZ = 20e6
LINK = clean_samples(2**21)
OFFSET_HZ = 6e6


class SideBandModel:
    """Looks beside the link, around 6 MHz. The margin is 10 dB less the JSR."""

    window_samples, sample_rate_hz, calibration = 4096, None, Calibration()

    def __init__(self, slips=0.0):
        self.slips, self.window_count, self.rng = slips, 0, np.random.default_rng(0)

    def examine(self, windows, sample_rate_hz, telemetry):
        self.window_count += len(windows)
        return [self.assess(power) for power in np.abs(np.fft.fft(windows)) ** 2]

    def assess(self, power):
        side = power[850:1600]
        jsr_db = float(10 * np.log10(side.sum() / (power.sum() - side.sum())))
        if (jsr_db > -12) == (self.rng.random() < self.slips):
            return Evidence("none", {"none": 1.0})
        kind = "cw" if side.max() > 0.1 * side.sum() else "wgn"
        found = InterfererEstimate(OFFSET_HZ, 1e6, jsr_db, 1.0)
        return Evidence(kind, {kind: 1.0}, Margin(*[10 - jsr_db] * 3), found)


def with_bursts(*bursts, base=LINK):
    samples = base.copy()
    for kind, start, count, jsr_db in bursts:
        samples[start : start + count] += interferer_samples(
            kind, count, jsr_db, offset_hz=OFFSET_HZ, bandwidth_hz=2e6
        )
    return samples


def recorded(samples):
    return Recording(len(samples), RATE_HZ, lambda at, count: samples[at : at + count], "raw")


def events(samples, model=None, **options):
    return scan(recorded(samples), model or SideBandModel(), Telemetry(), **options).events


@cache
def starter():
    return family("link").load(files_in(STARTER_FOLDER))


def spans(found):
    return [(event.start_sample, event.end_sample) for event in found]


def near(*wanted, samples=300):
    return [pytest.approx(span, abs=samples) for span in wanted]


@pytest.mark.parametrize("scale", [1e-6, 1350])
def test_bursts_are_timed_named_placed_and_scored_at_any_scale(scale):
    samples = with_bursts(("cw", 300_123, 20_000, 3), ("wgn", 1_000_000, 200_000, 7))
    tone, noise = events(samples * np.float32(scale))

    assert spans([tone, noise]) == near((300_123, 320_123), (1_000_000, 1_200_000))
    assert (tone.interference, tone.threat) == ("cw", "stable")
    assert (noise.interference, noise.threat) == ("wgn", "minor")
    assert [tone.worst_margin_db, noise.worst_margin_db] == pytest.approx([7, 3], abs=0.7)
    assert (tone.low_offset_hz, tone.high_offset_hz) == pytest.approx((6e6, 6e6), abs=2e5)
    assert (noise.low_offset_hz, noise.high_offset_hz) == pytest.approx((5e6, 7e6), abs=3e5)
    powers_db = np.array([tone.power_db, noise.power_db]) - 20 * np.log10(scale)
    assert powers_db == pytest.approx([3, 7], abs=0.5)


@pytest.mark.parametrize("start", [500_000, 4096 * 100 - 700])
def test_a_burst_shorter_than_a_frame(start):
    assert spans(events(with_bursts(("wgn", start, 1500, 3)))) == near((start, start + 1500))


def test_interference_at_either_end_and_throughout():
    count = 2**20 + 777
    ends = with_bursts(("cw", 0, 50_000, 3), ("cw", count - 30_000, 30_000, 3), base=LINK[:count])
    assert spans(events(ends)) == near((0, 50_000), (count - 30_000, count))

    (event,) = events(with_bursts(("wgn", 0, count, 3), base=LINK[:count]), SideBandModel(0.1))
    assert spans([event]) == [(0, count)]
    assert (event.low_offset_hz, event.high_offset_hz) == pytest.approx((5e6, 7e6), abs=3e5)


def test_one_interferer_after_another_makes_two_events():
    found = events(with_bursts(("cw", 409_600, 204_800, 3), ("wgn", 614_400, 204_800, 3)))
    assert [event.interference for event in found] == ["cw", "wgn"]
    assert spans(found) == near((409_600, 614_400), (614_400, 819_200))


def test_interferers_that_are_on_together_are_each_an_event():
    samples = LINK[: 2**20].copy()
    samples[100_000:700_000] += interferer_samples("cw", 600_000, 3, offset_hz=-6e6)
    samples[400_000:900_000] += interferer_samples(
        "ofdm", 500_000, -3, offset_hz=6e6, bandwidth_hz=4e6
    )
    timeline = scan(recorded(samples), starter(), Telemetry())
    tone, other = timeline.events
    assert spans(timeline.events) == near((100_000, 700_000), (400_000, 900_000), samples=600)
    assert (tone.interference, other.interference) == ("cw", "ofdm")
    assert [tone.power_db, other.power_db] == pytest.approx([3, -3], abs=0.5)
    link = timeline.link[["low_hz", "high_hz"]].tolist()
    assert link == [pytest.approx((-3.2e6, 3.2e6), abs=3e5)]


@pytest.mark.parametrize("kind", ["cw", "wgn", "sweep"])
@pytest.mark.parametrize("span", [(0, len(LINK)), (150_000, 1_900_000)])
def test_a_lasting_interferer_within_the_links_band(kind, span):
    samples = LINK.copy()
    samples[slice(*span)] += interferer_samples(
        kind, np.ptp(span), -3, offset_hz=4e5, bandwidth_hz=4e6
    )
    (event,) = events(samples, starter())
    assert (event.interference, spans([event])) == (kind, near(span, samples=2500))
    assert event.power_db == pytest.approx(-3, abs=1.5)


@pytest.mark.parametrize("kind", ["bpsk", "ofdm", "fsk"])
@pytest.mark.parametrize("jsr_db", [15, 30])
def test_a_far_stronger_signal_that_covers_the_link_is_no_good_news(kind, jsr_db):
    samples = LINK[: 2**20].copy()
    samples[400_000:600_000] += interferer_samples(
        kind, 200_000, jsr_db, offset_hz=2e5, bandwidth_hz=8e6
    )
    (event,) = scan(recorded(samples), starter(), Telemetry(lock_loss_snr_db=3)).events
    assert spans([event]) == near((400_000, 600_000))
    assert event.threat not in ("stable", "minor")
    assert event.power_db == pytest.approx(jsr_db, abs=1)


def test_the_worst_margin_is_that_of_a_short_peak():
    (event,) = events(with_bursts(("wgn", 100_000, 2**20, -3), ("wgn", 777_000, 20_000, 9.5)))
    assert event.worst_margin_db == pytest.approx(0.3, abs=0.8)


def test_a_receiver_that_holds_its_level_hides_nothing():
    samples = with_bursts(("wgn", 400_000, 20_000, 3))
    samples[400_000:420_000] /= np.sqrt(3)
    assert spans(events(samples)) == near((400_000, 420_000))


def test_a_model_that_slips_makes_no_event_and_sees_few_windows():
    model = SideBandModel(slips=0.1)
    assert events(np.tile(LINK, 4), model) == []
    assert model.window_count < 200  # of 2,048


def test_fades_gain_steps_and_gaps_are_no_events():
    samples = LINK * np.float32(10) ** (0.4 * np.sin(np.arange(len(LINK), dtype="f4") / 70_000))
    samples[900_000:] *= 4
    samples[1_200_000:1_300_000] = 0
    assert events(samples, SideBandModel(slips=0.03)) == []


@pytest.mark.parametrize(("depth", "period"), [(0.05, 3e4), (0.4, 7e4), (0.8, 3e5)])
def test_a_wandering_gain_is_no_faint_event(depth, period):
    gain = np.float32(10) ** (depth * np.sin(np.arange(len(LINK), dtype="f4") / period))
    assert events(LINK * gain, starter()) == []


def test_a_drop_in_the_wanted_signal_is_no_event_whatever_the_model_says():
    hiss = np.random.default_rng(0).normal(0, 0.1, 2 * len(LINK)).astype("f4").view("c8")
    gate = np.ones(len(LINK), "f4")
    gate[800_000:900_000] = 0  # the model sees only noise here, and calls it wgn
    assert events(LINK * gate + hiss) == []


def test_noise_across_the_whole_band_is_an_event_though_no_window_shows_it():
    class SeesAWeakLink(SideBandModel):
        def assess(self, power):
            return Evidence("none", {"none": 1.0})

    hiss = np.random.default_rng(0).normal(0, 0.5**0.5, 2 * len(LINK)).astype("f4").view("c8")
    level = np.full(len(LINK), 0.15, "f4")
    level[:30_000] = level[500_000:520_000] = level[900_000:902_400] = 1.4
    found = events(LINK + level * hiss, SeesAWeakLink())
    assert spans(found) == near((0, 30_000), (500_000, 520_000), (900_000, 902_400))
    assert {(event.interference, event.threat) for event in found} == {("wgn", "unknown")}

    ramp = np.logspace(-1, 0.5, len(LINK), dtype="f4")
    last = events(LINK + ramp * hiss, SeesAWeakLink())[-1]
    assert (last.interference, last.end_sample) == ("wgn", len(LINK))
    assert ramp[last.start_sample] < 0.8

    gate = np.ones(len(LINK), "f4")
    gate[300_000:400_000], gate[800_000:900_000] = 0.2, 0
    faded = LINK * gate + 0.15 * hiss
    under_agc = faded / np.hypot(gate, np.float32(0.15))
    assert events(faded, SeesAWeakLink()) == events(under_agc, SeesAWeakLink()) == []


@pytest.mark.parametrize(
    ("kind", "count", "jsr_db"), [("cw", 400_000, -12), ("wgn", 20_000, -9), ("wgn", 400_000, -12)]
)
def test_a_burst_too_faint_for_one_frame_that_threatens_the_link(kind, count, jsr_db):
    samples = LINK.copy()
    samples[500_000 : 500_000 + count] += interferer_samples(
        kind, count, jsr_db, offset_hz=0.5e6, bandwidth_hz=5e6
    )
    found = scan(recorded(samples), starter(), Telemetry(lock_loss_snr_db=10)).events
    assert {event.interference for event in found} == {kind}
    assert {event.threat for event in found} <= {"risky", "losing_lock"}
    whole = found[0].start_sample, found[-1].end_sample
    assert [whole] == near((500_000, 500_000 + count), samples=count / 8 + 8192)


def test_silence_is_no_event_and_bursts_in_it_are_found():
    silence = np.zeros(500_000, np.complex64)
    assert events(silence) == []
    found = events(with_bursts(("cw", 100_000, 9000, 0), ("cw", 300_000, 3000, 0), base=silence))
    assert spans(found) == near((100_000, 109_000), (300_000, 303_000))


def test_pauses_join_bursts_up_to_the_gap_and_the_count_is_bounded(monkeypatch):
    samples = with_bursts(*[("cw", 100_000 * n, 20_000, 3) for n in (1, 2, 3, 9, 10)])
    assert len(events(samples)) == 5
    assert spans(events(samples, merge_gap_s=5e-3)) == near(
        (100_000, 320_000), (900_000, 1_020_000)
    )

    monkeypatch.setattr(continuous, "MOST_TRAINS", 2)
    timeline = scan(recorded(samples), SideBandModel(), Telemetry())
    assert len(timeline.events) == 2
    assert "were joined" in timeline.notes[0]


def test_a_recording_shorter_than_a_window_is_refused():
    with pytest.raises(InputError, match="too short"):
        events(LINK[:1000])


# The library warns of what it finds wrong. A ResourceWarning is about another test's socket.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("tuned", [True, False])
def test_the_sigmf_export_is_valid_and_fits_its_data(tuned, tmp_path):
    samples = with_bursts(("wgn", 100_000, 20_000, 3), base=LINK[:300_000])
    if tuned:
        captures = [{"core:sample_start": 0, "core:frequency": 1e9}]
        captures += [{"core:sample_start": 50_000, "core:frequency": 2.4e9}]
        upload = write.sigmf_zip(write.raw(samples * 1000, "<i2"), "ci16_le", captures)
    else:
        upload = write.mat5(False, iq=samples, fs=RATE_HZ)
    recording = open_recording(upload, CaptureOptions())
    timeline = scan(recording, SideBandModel(), Telemetry())
    meta = sigmf_metadata(recording, [annotation(e, recording, "test") for e in timeline.events])
    (tmp_path / "a.sigmf-meta").write_bytes(meta)
    (tmp_path / "a.sigmf-data").write_bytes(b"".join(sigmf_dataset(recording)))

    sigmf.validate.validate(json.loads(meta))
    exported = sigmf.fromfile(tmp_path / "a.sigmf-meta")
    np.testing.assert_array_equal(exported.read_samples(), recording.whole().samples)
    (marked,) = exported.get_annotations()
    assert marked["core:label"] == "wgn"
    assert marked["core:sample_start"] == pytest.approx(100_000, abs=300)
    assert marked["core:freq_lower_edge"] == pytest.approx(2.4e9 * tuned + 5e6, abs=4e5)
    assert describe(timeline.events[0], recording)["end_s"] == pytest.approx(6e-3, abs=2e-5)
    assert to_png(overview_figure(timeline, recording)).startswith(b"\x89PNG")


def test_a_tone_at_the_centre_is_an_event_and_the_receivers_dc_is_not():
    assert events(LINK + 2) == []
    samples = LINK + np.float32(0.1)
    samples[500_000:520_000] += 1.4j
    (event,) = events(samples)
    assert (event.interference, spans([event])) == ("cw", near((500_000, 520_000)))


def test_receiver_noise_that_the_model_names_is_no_event():
    class SeesNoLink(SideBandModel):
        def assess(self, power):
            answer = super().assess(power)
            return answer._replace(interferer=InterfererEstimate(OFFSET_HZ, 1e6, None, 1.0))

    hiss = interferer_samples("wgn", 2**19, -40, offset_hz=0, bandwidth_hz=17e6)
    samples = with_bursts(("cw", 200_000, 20_000, 0), base=hiss)
    assert spans(events(samples, SeesNoLink())) == near((200_000, 220_000))


def test_the_overview_of_a_short_recording_keeps_its_time_axis():
    samples = with_bursts(("cw", 9216, 1024, 0), base=np.zeros(10_240, np.complex64))
    overview = scan(recorded(samples), SideBandModel(), Telemetry()).overview
    assert (overview.sum(axis=1) > 0.5).tolist() == [False] * 36 + [True] * 4


def test_a_packet_link_is_told_from_what_interferes_with_it(tmp_path):
    _, model = trained(packet_dataset(tmp_path / "quiet", "sik"), tmp_path / "model")
    campaign = packet_campaign(tmp_path / "test", "sik", seed=1)
    quiet = [
        campaign.capture(row) for row in np.flatnonzero(campaign.labels.interference == "none")
    ]
    rate_hz, samples = quiet[0].sample_rate_hz, np.concatenate([c.samples for c in quiet[:3]])
    timeline = scan(as_recording(IqCapture(samples, rate_hz)), model, Telemetry())
    assert timeline.events == [] and len(timeline.link) > 10

    power = np.median(timeline.link["power"])
    samples[100_000:250_000] += np.sqrt(power) * np.exp(2.8j * np.arange(150_000))
    found = scan(as_recording(IqCapture(samples, rate_hz)), model, Telemetry()).events
    tone = max(found, key=lambda event: event.power_db)
    assert (tone.interference, spans([tone])) == ("cw", near((100_000, 250_000), samples=15_000))
    assert tone.power_db == pytest.approx(10 * np.log10(power), abs=1)
