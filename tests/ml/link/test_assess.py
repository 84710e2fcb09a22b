import tracemalloc

import numpy as np
import pytest

from ml.capture import IqCapture
from ml.errors import InputError
from ml.link.assess import assess, assess_each, assess_many
from ml.link.policy import decide
from ml.link.types import Calibration, Evidence, InterfererEstimate, Margin, Telemetry

NOTHING = Telemetry()


class PowerMeter:
    """A model whose margin is how far a window's power lies below 10 dB."""

    window_samples = 1000
    sample_rate_hz = 1e6
    calibration = Calibration()

    def __init__(self):
        self.calls = 0

    def examine(self, windows, sample_rate_hz, telemetry):
        self.calls += 1
        if windows is None:
            raise InputError("No capture.", code="missing_input")
        assert windows.shape == (len(telemetry), 1000) and sample_rate_hz == 1e6
        margins_db = 10 - 10 * np.log10(np.mean(np.abs(windows) ** 2, 1))
        return [Evidence("cw", {"cw": 1.0}, Margin(m, m, m)) for m in margins_db.tolist()]


def tone(count, rate_hz=1e6, offset_hz=1e5):
    samples = np.exp(2j * np.pi * offset_hz / rate_hz * np.arange(count))
    return IqCapture(samples.astype(np.complex64), rate_hz)


@pytest.mark.parametrize(("burst_at", "start_s"), [(0, 0), (40_000, 0.04), (50_200, 0.0495)])
def test_the_worst_window_leads_even_in_the_tail(burst_at, start_s):
    capture = tone(50_500)
    capture.samples[burst_at : burst_at + 300] *= 10
    answer = assess(PowerMeter(), capture, NOTHING)
    assert (answer.threat, answer.window_count) == ("losing_lock", 51)
    assert answer.window_start_s == pytest.approx(start_s)


class Script(PowerMeter):
    def __init__(self, answers):
        self.answers = iter(answers)

    def examine(self, windows, sample_rate_hz, telemetry):
        return [next(self.answers) for _ in telemetry]


def seen(doubt):
    shares, interferer = {"none": doubt, "cw": 1 - doubt}, InterfererEstimate(1e5, 1e3, 0, 1)
    return Evidence("cw", shares, interferer=interferer)


@pytest.mark.parametrize(
    ("doubt", "count", "named"), [(0.01, 5, "none"), (0.001, 1, "cw"), (0.1, 80, "cw")]
)
def test_the_rarer_a_finding_the_surer_it_must_be(doubt, count, named):
    answers = [Evidence("none", {"none": 1})] * (200 - count) + [seen(doubt)] * count
    assert assess(Script(answers), tone(200_000), NOTHING).interference == named


def test_a_burst_that_was_seen_leads_over_windows_that_guess_from_telemetry():
    answers = [Evidence("bpsk", {"none": 0, "bpsk": 1})] * 9 + [seen(0)]
    assert assess(Script(answers), tone(10_000), NOTHING).interference == "cw"


def test_a_long_capture_is_never_copied_whole():
    capture = tone(2_000_000, 2e6)
    tracemalloc.start()
    assess(PowerMeter(), capture, NOTHING)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < capture.samples.nbytes / 4


@pytest.mark.parametrize("rate_hz", [0.85e6, 1.536e6, 4e6])
def test_another_rate_is_resampled_and_the_answer_says_so(rate_hz):
    answer = assess(PowerMeter(), tone(round(rate_hz / 500), rate_hz), NOTHING)
    assert answer.margin_db == pytest.approx(10, abs=0.01)
    assert answer.window_count == 2 and "Resampled" in answer.notes[0]


@pytest.mark.parametrize(
    ("capture", "code"),
    [
        (tone(999), "capture_too_short"),
        (tone(1999, 2e6), "capture_too_short"),
        (tone(5000, 0.5e6), "sample_rate_too_low"),
        (tone(8000, 4e6, offset_hz=1.2e6), "signal_outside_band"),
        (None, "missing_input"),
    ],
)
def test_what_cannot_be_judged_is_refused_and_spoils_no_batch(capture, code):
    with pytest.raises(InputError) as refusal:
        assess(PowerMeter(), capture, NOTHING)
    assert refusal.value.code == code

    rows = [tone(1000), capture, tone(1000)], [NOTHING] * 3
    assert assess_each(PowerMeter(), *rows)[1].code == code
    first, refused, last = assess_many(PowerMeter(), *rows)
    assert first == last == assess(PowerMeter(), tone(1000), NOTHING)
    assert (refused.threat, refused.margin_db) == ("unknown", None)
    assert refused.notes == (refusal.value.detail,)


def test_a_batch_gives_the_same_answers_in_few_calls():
    rng = np.random.default_rng(0)
    captures = [
        IqCapture(tone(count).samples * rng.uniform(0.5, 4), 1e6)
        for count in [*rng.integers(1000, 3000, 60), 90_000, 1000]
    ]
    captures[3] = IqCapture(np.zeros(1000, np.complex64), 1e6)
    model = PowerMeter()
    answers = assess_many(model, captures, [NOTHING] * len(captures))
    assert model.calls <= 12
    assert answers == [assess(model, capture, NOTHING) for capture in captures]


@pytest.mark.parametrize("level", [0, 0.004 + 0.004j])
def test_silence_is_no_threat_and_hides_no_burst(level):
    capture = IqCapture(np.full(9000, level, np.complex64), 1e6)
    capture.samples[1000::97] -= 1 / 128  # a converter that flickers
    answer = assess(PowerMeter(), capture, NOTHING)
    assert (answer.interference, answer.threat, answer.margin_db) == ("none", "unknown", None)
    assert assess(PowerMeter(), capture, Telemetry(ber=0.2)).threat == "losing_lock"
    capture.samples[4200:4300] = 30
    assert assess(PowerMeter(), capture, NOTHING).window_start_s == 0.004


@pytest.mark.parametrize(
    ("telemetry", "threat"),
    [
        (Telemetry(), "unknown"),
        (Telemetry(agc=1.2), "unknown"),
        (Telemetry(snr_db=22, ber=0), "stable"),
        (Telemetry(snr_db=8), "unknown"),
        (Telemetry(snr_db=8, ber=0, baseline_snr_db=22), "unknown"),
        (Telemetry(snr_db=22, ber=0.02), "risky"),
        (Telemetry(snr_db=12, ber=3e-4, baseline_snr_db=12), "stable"),
        (Telemetry(snr_db=12, ber=2e-3, baseline_snr_db=16), "minor"),
        (Telemetry(snr_db=8, ber=0, lock_loss_snr_db=5), "minor"),
    ],
)
def test_a_clean_link_is_stable_only_on_evidence(telemetry, threat):
    assert decide(Evidence("none", {}), telemetry, Calibration()).threat == threat
