"""The packet receivers against theory, and the campaigns made with them."""

import csv
import io
import zipfile
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from ml.errors import InputError
from ml.simulate import waveforms as wave
from ml.simulate.coding import CODES, crc_passes, random_frames
from ml.simulate.link import Plan, simulate_rows, write_campaign
from ml.simulate.packet_modems import Chirp, Gfsk, Ofdm
from ml.simulate.packet_radios import RADIOS, PacketRadio

SIK = RADIOS["sik"]
PLAIN_FSK = Gfsk(64e3, index=2, gaussian_bt=None)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def bit_error_rate(modem, noise_power, rng, code="none", shape=(100, 1040)):
    bits = rng.integers(2, size=shape, dtype=np.uint8)
    coded = CODES[code].encode(bits)
    sent = modem.modulate(coded) * wave.phasor(rng.random((len(bits), 1)))
    heard = sent + noise_power**0.5 * wave.noise(sent.size, rng).reshape(sent.shape)
    decoded = CODES[code].decode(modem.demodulate(heard)[:, : coded.shape[1]])
    return np.mean(decoded[:, : shape[1]] != bits)


def test_fsk_errs_as_noncoherent_detection_does(rng):
    eb_n0 = 6.0
    ber = bit_error_rate(PLAIN_FSK, PLAIN_FSK.clock_hz / PLAIN_FSK.bit_rate_hz / eb_n0, rng)
    assert ber == pytest.approx(np.exp(-eb_n0 / 2) / 2, rel=0.06)


@pytest.mark.parametrize("spreading_factor", [5, 8])
def test_chirps_err_as_orthogonal_signals_do(spreading_factor, rng):
    size, es_n0 = 2**spreading_factor, 7.0
    right, _ = integrate.quad(
        lambda r: stats.rice.pdf(r, (2 * es_n0) ** 0.5) * stats.rayleigh.cdf(r) ** (size - 1), 0, 15
    )
    ber = bit_error_rate(Chirp(spreading_factor=spreading_factor), size / es_n0, rng)
    assert ber == pytest.approx((1 - right) * size / 2 / (size - 1), rel=0.08)


@pytest.mark.parametrize(("modulation", "bits"), [("bpsk", 1), ("qpsk", 2)])
def test_ofdm_errs_as_coherent_psk_does_once_it_knows_the_channel(modulation, bits, rng):
    modem, eb_n0 = Ofdm(modulation=modulation, training_symbols=200), 2.0
    ber = bit_error_rate(modem, 64 / 52 / bits / eb_n0, rng)
    assert ber == pytest.approx(special.erfc(eb_n0**0.5) / 2, rel=0.08)


@pytest.mark.parametrize(("modulation", "bits"), [("bpsk", 1), ("qpsk", 2)])
def test_coded_ofdm_lies_just_under_the_union_bound(modulation, bits, rng):
    modem, eb_n0 = Ofdm(modulation=modulation, training_symbols=400), 10**0.28
    distances = np.arange(10, 26, 2)
    weights = [36, 211, 1404, 11633, 77433, 502690, 3322763, 21292910]
    bound = weights @ special.erfc(np.sqrt(distances * eb_n0 / 2)) / 2
    ber = bit_error_rate(modem, 64 / 52 / (bits / 2) / eb_n0, rng, "convolutional", (50, 10_000))
    assert bound / 3 < ber < bound


@pytest.mark.parametrize(
    ("code", "length", "data", "corrects"), [("hamming", 7, 4, 1), ("golay", 23, 12, 3)]
)
def test_a_block_code_mends_exactly_what_its_distance_allows(code, length, data, corrects, rng):
    bits = rng.integers(2, size=(5000, data), dtype=np.uint8)
    flips = rng.random((5000, length)) < 0.15
    decoded = CODES[code].decode((CODES[code].encode(bits) ^ flips) - 0.5)
    assert np.array_equal((decoded == bits).all(axis=1), flips.sum(axis=1) <= corrects)


def test_the_crc_catches_any_single_error(rng):
    frames = random_frames(80, 8, rng)
    assert crc_passes(frames).all()
    assert not crc_passes(frames ^ np.eye(80, dtype=np.uint8)).any()


def test_lock_is_lost_where_theory_loses_half_the_packets():
    radio = replace(SIK, modem=Gfsk(16e3, index=4, gaussian_bt=None), period_s=0.03)
    eb_n0 = optimize.brentq(lambda x: (1 - np.exp(-x / 2) / 2) ** (8 * 34) - 0.5, 1, 100)
    assert radio.lock_loss_snr_db == pytest.approx(10 * np.log10(eb_n0 / 5), abs=0.3)


@pytest.mark.parametrize(
    "radio",
    [
        *RADIOS.values(),
        PacketRadio(Gfsk(100e3, 0.5), 1e6, 20, 5e-3, "golay", channels=3, spacing_hz=250e3),
        PacketRadio(Chirp(125e3, 9), 200e3, 4, 0.1, "hamming"),
        PacketRadio(Ofdm(10e6, 256, 200, 32, "16qam"), 9e6, 300, 1e-3, "convolutional"),
    ],
)
def test_the_receiver_decodes_what_a_capture_holds(radio, rng):
    radio = replace(radio, snr_db=30, period_s=2 * radio.packet_s, reply_every=None)
    count = round(4 * radio.period_s * radio.sample_rate_hz)
    bins, inside = radio.channel_bins(count)
    streams = np.fft.ifft(np.fft.fft(radio.samples(count, rng))[bins] * inside).astype(np.complex64)
    length = round(radio.packet_s * radio.modem.clock_hz)
    energy = np.cumsum(np.abs(streams) ** 2, axis=1, dtype=float)
    energy = energy[:, length:] - energy[:, :-length]
    channel, start = np.unravel_index(energy.argmax(), energy.shape)
    windows = np.lib.stride_tricks.sliding_window_view(streams[channel], length)
    assert radio.arrive(windows[max(start - 20, 0) : start + 20].copy()).any()


def test_a_capture_follows_the_hop_sequence_with_both_ends_at_their_levels(rng):
    radio = replace(SIK, hop_sequence=(7, 0, 4), period_s=SIK.packet_s, snr_db=60, reply_db=-9)
    length = round(radio.packet_s * radio.sample_rate_hz)
    # Eight looks at each packet, so that most see one packet alone.
    looks = radio.samples(12 * length, rng).reshape(96, -1)
    turn_hz = np.angle((looks[:, 1:] * looks[:, :-1].conj()).sum(axis=1)) / 2 / np.pi * 2.048e6
    channels = np.abs(turn_hz[:, None] - radio.centres_hz).argmin(axis=1)
    visits = [channel for channel, stay in groupby(channels) if len(list(stay)) > 8]
    assert len(visits) >= 5
    assert "".join(map(str, visits)) in "704" * 3
    levels_db = 10 * np.log10(np.mean(np.abs(looks) ** 2, axis=1))
    assert np.percentile(levels_db, [25, 75]) == pytest.approx([-9, 0], abs=0.1)


def test_a_tone_on_one_channel_costs_its_packets_and_leaves_the_snr_healthy(rng):
    radio = replace(SIK, channels=5, spacing_hz=400e3, blocking_db=45)
    tone = wave.tone(2**18, (radio.centres_hz[1] + 64e3) / radio.sample_rate_hz, rng)
    quiet, jammed = radio.readings(None, rng), radio.readings(2 * tone, rng)
    assert quiet == {"snr_db": 22, "quality_pct": 100, "rssi_dbm": -92, "noise_dbm": -114}
    assert (jammed["quality_pct"], jammed["snr_db"], jammed["rssi_dbm"]) == (80, 22, -92)
    assert jammed["noise_dbm"] > -110
    # The other four channels fail together, when what leaks in is as strong as the noise allowed.
    assert radio.lock_loss_jsr_db(tone, rng) == pytest.approx(45 - radio.lock_loss_snr_db, abs=0.7)
    assert radio.readings(1e3 * tone, rng)["snr_db"] is None


@pytest.mark.parametrize("name", ["sik", "expresslrs", "wifi"])
def test_half_the_packets_fail_at_a_margin_of_zero(name):
    plan = Plan(2, 0, RADIOS[name], kinds=("cw", "fm"), levels_db=(20, 0), capture_samples=4096)
    rows = list(simulate_rows(plan))
    for far, lost in zip(rows[::2], rows[1::2], strict=True):
        assert far.readings["quality_pct"] > lost.readings["quality_pct"]
        assert lost.readings["quality_pct"] == pytest.approx(50, abs=30)
        assert far.jsr_db == pytest.approx(lost.jsr_db - 20)


def test_video_repeats_its_sync_pulse_at_the_line_rate(rng):
    samples = SIK.draw_interferer("fm", rng).samples(2**16, rng)
    frequency = np.angle(samples[1:] * samples[:-1].conj() * np.vdot(samples[1:], samples[:-1]))
    line = np.abs(np.fft.rfft(frequency, 2**16))[100:].argmax() + 100
    assert line / 2**16 * SIK.sample_rate_hz == pytest.approx(15_625, rel=0.01)
    assert np.abs(samples) == pytest.approx(1, abs=1e-3)


def test_a_clean_dataset_carries_the_radios_readings_and_its_limit(tmp_path):
    plan = Plan(0, 2, SIK, levels_db=(0,), capture_samples=4096, flaws=True)
    assert write_campaign(tmp_path / "a.zip", plan) == write_campaign(tmp_path / "b.zip", plan) == 2
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    table = zipfile.Path(tmp_path / "a.zip", "labels.csv").read_text()
    for row in csv.DictReader(io.StringIO(table)):
        assert (row["interference"], row["margin_db"], row["quality_pct"]) == ("none", "", "100")
        assert float(row["lock_loss_snr_db"]) == SIK.lock_loss_snr_db
        assert row["baseline_noise_dbm"] == row["noise_dbm"] == "-114"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_rate_hz": 1e6}, "at least 1559000 Hz"),
        ({"sample_rate_hz": 1e12}, "Lower the sample rate"),
        ({"payload_bytes": 200}, "Lengthen the period"),
        ({"hop_sequence": (0, 10)}, "hops only between"),
        ({"code": "turbo"}, "Use none, hamming"),
    ],
)
def test_a_radio_that_cannot_work_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(SIK, **change)
