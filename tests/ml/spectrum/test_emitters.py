"""The emitter finder, on signals of known kind, band and power, and on real recordings."""

import numpy as np
import pytest
from scipy import fft

from ml.capture import IqCapture
from ml.spectrum import as_recording, detect_blocks, find_emitters, group_emitters, join_bursts
from tests.support.signals import noise, shifted, turning, waveform

RATE_HZ = 1e6
COUNT = 1 << 17


def capture_of(samples, rate_hz=RATE_HZ):
    return IqCapture(samples.astype(np.complex64), rate_hz)


def decibels(ratio):
    return 10 * np.log10(ratio)


@pytest.mark.parametrize("kind", ["cw", "wgn", "pulse", "bpsk", "fsk", "sweep", "chirp", "ofdm"])
def test_an_emitter_has_its_kind_band_and_power(kind):
    rng = np.random.default_rng(1)
    samples = noise(rng, COUNT) + 3 * shifted(waveform(rng, kind, 0.15, COUNT), 0.2)
    found = find_emitters(capture_of(samples))[0]
    assert found.kind == kind
    assert found.centre_hz == pytest.approx(0.2 * RATE_HZ, abs=0.01 * RATE_HZ)
    assert found.bandwidth_hz == pytest.approx(0 if kind == "cw" else 1.5e5, abs=0.03 * RATE_HZ)
    assert decibels(found.power * found.on_s * RATE_HZ / COUNT / 9) == pytest.approx(0, abs=1)


@pytest.mark.parametrize("edge", [0.3, 0.375, 0.43])
@pytest.mark.parametrize("count", [0, 100, 256, 4096, COUNT])
def test_noise_with_a_dc_spike_and_roll_off_holds_nothing(count, edge):
    samples = noise(np.random.default_rng(count), COUNT)
    samples = fft.ifft(fft.fft(samples) / np.sqrt(1 + (fft.fftfreq(COUNT) / edge) ** 20)) + 2
    assert find_emitters(capture_of(samples[:count])) == []
    assert find_emitters(capture_of(np.zeros(count))) == []


@pytest.mark.parametrize("tone_db", [3, 20])
@pytest.mark.parametrize("on", [(0.3, 0.6), (0.1, 0.9), (0, 1)])
def test_a_wide_signal_keeps_its_name_and_power_under_a_tone(on, tone_db):
    rng, time = np.random.default_rng(4), np.arange(COUNT) / COUNT
    tone = shifted(10 ** (tone_db / 20) * ((on[0] <= time) & (time < on[1])), 0.07)
    found = find_emitters(
        capture_of(0.1 * noise(rng, COUNT) + waveform(rng, "bpsk", 0.3, COUNT) + tone)
    )
    assert {emitter.kind: decibels(emitter.power) for emitter in found} == pytest.approx(
        {"bpsk": 0, "cw": tone_db}, abs=1
    )


def test_a_hopper_is_one_emitter_beside_a_tone_and_over_noise():
    rng = np.random.default_rng(2)
    samples = noise(rng, COUNT) + shifted(np.ones(COUNT), 0.41)
    samples += 2 * shifted(waveform(rng, "wgn", 0.2, COUNT), -0.25)
    channels = np.array([-0.25, -0.05, 0.1, 0.25])
    for hop in range(12):
        packet = shifted(waveform(rng, "fsk", 0.05, 7000), channels[hop % 4])
        samples[10_000 * hop + 1000 :][:7000] += 8 * packet
    hopper, *rest = find_emitters(capture_of(samples))
    assert (hopper.kind, len(hopper.bursts)) == ("fsk", 12)
    assert hopper.channels_hz == pytest.approx(channels * RATE_HZ, abs=5e3)
    assert hopper.bursts["start_s"] == pytest.approx(0.01 * np.arange(12) + 1e-3, abs=3e-4)
    assert [emitter.kind for emitter in rest] == ["wgn", "cw"]


@pytest.mark.parametrize("width", [0.2, 1.0])
def test_a_burst_that_spans_several_blocks_is_one(width):
    rng = np.random.default_rng(3)
    samples = noise(rng, COUNT)
    samples[20_000:110_000] += 4 * waveform(rng, "wgn", width, 90_000)
    recording = as_recording(capture_of(samples))
    blocks = list(detect_blocks(recording, COUNT // 4))
    (found,) = group_emitters(recording, [block.bursts for block in blocks])
    assert found.bursts[["start_s", "stop_s"]].tolist() == [pytest.approx((0.02, 0.11), abs=6e-4)]
    assert [256 * block.noise_floor for block in blocks] == pytest.approx([1] * 4, rel=0.2)


@pytest.mark.parametrize("is_triangle", [False, True])
@pytest.mark.parametrize("period", [1700, 6000, 25_000])
def test_a_sweep_of_any_speed_is_one_box(period, is_triangle):
    time, samples = np.arange(COUNT), noise(np.random.default_rng(5), COUNT)
    phase = time / period % 1
    sweep = turning(0.2 * (np.abs(2 * phase - 1) if is_triangle else phase))
    samples[20_000:90_000] += 3 * sweep[20_000:90_000]
    (found,) = find_emitters(capture_of(samples))
    assert found.kind in ("sweep", "chirp")
    assert found.bursts[["start_s", "stop_s"]].tolist() == [pytest.approx((0.02, 0.09), abs=2e-3)]
    assert (found.centre_hz, found.bandwidth_hz) == pytest.approx((1e5, 2e5), rel=0.3)


def test_a_sweep_that_hardly_moves_in_an_excerpt_keeps_its_name():
    time = np.arange(1 << 20)
    sweep = turning(0.7 * (time / 400_000 % 1 - 0.5)) * (time < 800_000)
    (found,) = find_emitters(capture_of(noise(np.random.default_rng(0), len(time)) + 5 * sweep))
    assert found.kind in ("sweep", "chirp")
    assert (len(found.bursts), found.bandwidth_hz) == (1, pytest.approx(7e5, rel=0.1))


def test_steady_sweeps_side_by_side_stay_apart():
    rng = np.random.default_rng(6)
    sweeps = [
        shifted(turning(0.1 * (np.arange(COUNT) / n % 1)), at)
        for n, at in ((300, 0.05), (370, 0.19))
    ]
    found = find_emitters(capture_of(noise(rng, COUNT) + sum(sweeps)))
    assert sorted(e.centre_hz for e in found) == pytest.approx([1e5, 2.4e5], abs=2e4)


@pytest.mark.parametrize("width", [0.055, 0.097])
def test_the_lines_of_fsk_are_no_tones(width):
    rng = np.random.default_rng(7)
    samples = noise(rng, COUNT) + 3 * shifted(waveform(rng, "fsk", width, COUNT), 0.2)
    assert [emitter.kind for emitter in find_emitters(capture_of(samples))] == ["fsk"]


def test_pulses_are_one_emitter_however_they_splatter():
    rng = np.random.default_rng(10)
    samples = noise(rng, COUNT) + 1.5 * shifted(waveform(rng, "pulse", 0.025, COUNT), 0.2)
    assert [emitter.kind for emitter in find_emitters(capture_of(samples))] == ["pulse"]


def test_a_burst_among_the_first_samples_does_not_make_the_floor_a_signal():
    rng = np.random.default_rng(9)
    samples = fft.ifft(fft.fft(noise(rng, COUNT)) / np.sqrt(1 + (fft.fftfreq(COUNT) / 0.42) ** 32))
    samples[13_000:70_000] += 1.2 * shifted(waveform(rng, "sweep", 0.2, 57_000), 0.2)
    assert [emitter.kind for emitter in find_emitters(capture_of(samples))] == ["sweep"]


def recorded(reference_data, name, dtype, rate_hz):
    parts = np.fromfile(reference_data / "iq" / name, dtype).astype(np.float32)
    return find_emitters(IqCapture(parts.view(np.complex64), rate_hz))


@pytest.mark.parametrize(
    ("name", "dtype", "rate_hz", "kind"),
    [
        ("fpv-video.cf32", "f4", 10e6, "fm"),
        ("fsk-packets.complex16s", "i1", 1e6, "fsk"),
        ("swept-jammer.bin", "i1", 10e6, "sweep"),
        ("tone.bin", "i2", 10e6, "cw"),
        ("wifi.dat", "i2", 20e6, "ofdm"),
    ],
)
def test_real_signals_are_named(reference_data, name, dtype, rate_hz, kind):
    assert recorded(reference_data, name, dtype, rate_hz)[0].kind == kind


def test_real_bursts_are_counted(reference_data):
    (remote,) = recorded(reference_data, "light.complex16s", "i1", 2e6)
    assert (remote.kind, len(join_bursts(remote.bursts, 1e-3))) == ("fsk", 5)
    assert len(recorded(reference_data, "ook-bursts.complex", "f4", 1e6)[0].bursts) == 3
    busy = recorded(reference_data, "busy-2g4.cf32", "f4", 50e6)
    assert [len(emitter.bursts) for emitter in busy if emitter.kind == "ofdm"] == [2, 2]
    assert [len(emitter.bursts) for emitter in busy if emitter.kind == "sweep"] == [1, 1]
    assert sum(len(emitter.bursts) for emitter in busy if 5e5 < emitter.bandwidth_hz < 2e6) == 4
