"""Surveys of simulated bands and sweeps, and of real ones."""

import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.capture import CaptureOptions, IqCapture
from ml.errors import InputError, RefusalError
from ml.family import no_progress
from ml.readers.iq import open_band, open_recording
from ml.readers.span import in_memory, on_disk
from ml.readers.sweeps import holds_sweeps, read_sweeps
from ml.spectrum import as_recording
from ml.survey import plans, recordings, sweeps
from ml.survey.change import compare, spacing
from ml.survey.channels import rank_channels
from tests.support.bands import draw_band, sweep_csv, with_payload
from tests.support.signals import noise, shifted, waveform

COUNT, RATE_HZ = 1 << 17, 10e6
BEACONS = [(0.2, 20), (-0.1, 5)]
WIFI = plans.named("wifi-2.4")


def surveyed(samples, centre_hz=868e6, rate_hz=RATE_HZ):
    return recordings.measure(
        as_recording(IqCapture(samples.astype("c8"), rate_hz)), centre_hz, True, no_progress
    )


def swept(power, tool="hackrf_sweep"):
    return sweeps.measure(read_sweeps(in_memory(sweep_csv(power, 2390e6, 1e6, tool=tool))))


def change(on, off, gain_db=None):
    return compare(on.trace, off.trace, np.array([866e6, 870e6]), 2e6, gain_db)


@pytest.mark.parametrize("seed", range(4))
def test_noise_with_a_dc_spike_and_roll_off_is_free_everywhere(seed):
    site = surveyed(draw_band(np.random.default_rng(seed), COUNT, 0)[0])
    assert site.emitters == []
    assert site.noise_density * RATE_HZ == pytest.approx(1, rel=0.07)
    assert all(c.is_usable for c in rank_channels(site, plans.tiling(863e6, 873e6, 1e6)))


def test_channels_that_the_receiver_hears_badly_are_not_the_best():
    site = surveyed(noise(np.random.default_rng(0), COUNT))
    ranks = [channel.rank for channel in rank_channels(site, plans.tiling(863e6, 873e6, 1e6))]
    assert {ranks[0], ranks[-1]} == {9, 10}


@pytest.mark.parametrize("kind", ["bpsk", "ofdm"])
@pytest.mark.parametrize("jsr_db", [-10, 3, 10])
def test_a_link_and_a_tone_in_it_are_both_listed(kind, jsr_db):
    rng = np.random.default_rng(0)
    link = waveform(rng, kind, 0.3, COUNT)
    tone = shifted(np.full(COUNT, link.std() * 10 ** (jsr_db / 20)), 0.05)
    site = surveyed(link + tone + 0.1 * link.std() * noise(rng, COUNT))
    steady = [(e.centre_hz, e.bandwidth_hz) for e in site.emitters if e.on_s > 0.9 * site.span]
    assert pytest.approx((868e6, 3e6), abs=3e5) in steady
    assert pytest.approx((868.5e6, 0), abs=1.2e5) in steady
    assert rank_channels(site, plans.tiling(863e6, 873e6, 1e6))[4].busy_share > 0.9


def test_a_spur_makes_a_channel_busy_only_where_it_adds_to_the_noise():
    rng, count = np.random.default_rng(0), 1 << 21
    site = surveyed(noise(rng, count) + shifted(np.full(count, 0.002**0.5), 0.213))
    assert [e.kind for e in site.emitters] == ["cw"]
    for width_hz, busy_share in (5e6, 0), (5e5, 1):
        channels = rank_channels(site, plans.tiling(863e6, 873e6, width_hz))
        assert max(channel.busy_share for channel in channels) == busy_share


def test_a_burst_s_sidebands_are_no_steady_spurs():
    rng = np.random.default_rng(0)
    packets = waveform(rng, "fsk", 0.04, COUNT) * 10 + shifted(np.full(COUNT, 0.1), 0.3)
    site = surveyed(noise(rng, COUNT) + packets * (np.arange(COUNT) % 50_000 < 12_000))
    assert not len(site.trace.spurs)


def test_a_change_of_gain_is_told_from_a_rise_of_the_floor():
    rng = np.random.default_rng(0)
    off = surveyed(with_payload(rng, COUNT, 0, (), BEACONS))
    on = surveyed(2 * with_payload(rng, COUNT, 3, (), BEACONS))
    found = change(on, off)
    assert (found.gain_db, found.noise_rise_db) == pytest.approx((6, 3), abs=0.4)
    assert "gain" in found.notes[0] and not len(found.new_spurs)
    assert change(on, off, gain_db=0).noise_rise_db == pytest.approx(9, abs=0.4)


def test_a_comb_of_spurs_is_no_signal_that_fills_the_band():
    spurs = [(-0.33 + 0.05 * n, 0.2) for n in range(9)]
    for seed in range(4):
        site = surveyed(with_payload(np.random.default_rng(seed), COUNT, 6, spurs, BEACONS[:1]))
        assert (len(site.trace.spurs), site.noise_density * RATE_HZ) == (
            9,
            pytest.approx(4, rel=0.1),
        )


def test_surveys_at_different_tunings_are_compared_where_they_meet():
    rng = np.random.default_rng(1)
    off = surveyed(with_payload(rng, COUNT, 0, [(0.31, 0.1)]))
    on = surveyed(with_payload(rng, COUNT, 4, [(0.11, 0.1), (-0.13, 0.1)]), 870e6)
    found = change(on, off)
    assert found.noise_rise_db == pytest.approx(4, abs=0.4)
    assert found.new_spurs[:, 0] == pytest.approx([868.7e6], abs=2e3)
    assert "tuning" in found.notes[0]
    with pytest.raises(InputError, match="share no band"):
        change(surveyed(with_payload(rng, COUNT, 0), 915e6), off)


@pytest.mark.parametrize(
    ("spurs_khz", "step_khz"),
    [([100, 600, 1100, 2100], 500), ([10, 100, 400, 700, 1000], 300), ([100], None)],
)
def test_the_spacing_of_spurs_survives_a_gap_and_a_stranger(spurs_khz, step_khz):
    found = spacing(1e3 * np.array(spurs_khz, float), 1e3)
    assert found == (step_khz and pytest.approx(1e3 * step_khz))


@pytest.mark.parametrize(("tool", "degrees"), [("hackrf_sweep", 1), ("rtl_power", 200)])
def test_sweeps_give_busy_shares_and_a_rise_of_the_floor(tool, degrees):
    rng = np.random.default_rng(2)

    def cells(level):
        return rng.gamma(degrees, level / degrees, (100, 100))

    levels = np.full((100, 100), 1e-7)
    quiet = swept(cells(levels), tool)
    assert quiet.emitters == []
    assert change_of(swept(cells(4 * levels), tool), quiet) == pytest.approx(6, abs=0.5)
    levels[:30, 13:31] *= 100
    levels[:, 63:81] *= 30
    site = swept(cells(levels), tool)
    busy = {channel.number: channel.busy_share for channel in rank_channels(site, WIFI)}
    assert [busy[1], busy[6], busy[11]] == pytest.approx([0.3, 0, 1], abs=0.05)
    powers_db = sorted(10 * np.log10(emitter.power) for emitter in site.emitters)
    assert powers_db == pytest.approx(10 * np.log10([18 * 29e-7, 18 * 99e-7]), abs=1)


def change_of(on, off):
    return compare(on.trace, off.trace, np.array(WIFI.centres_hz), 20e6, None).noise_rise_db


LEVELS = np.random.default_rng(3).uniform(1e-8, 1e-6, (3, 20))
TEXT = sweep_csv(LEVELS, 100e6, 1e6).decode()


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("site/site.txt", data)
        archive.writestr("__MACOSX/site/._site.txt", b"")
    return file.getvalue()


def tarred(data):
    (member := tarfile.TarInfo("site.csv")).size = len(data)
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").rstrip().encode(),
        TEXT.replace(",", ";").replace(".", ",").encode(),
        f"date, time, hz_low, hz_high\n\n{TEXT}".encode(),
        (TEXT + TEXT[:70]).encode(),
        TEXT.replace("2024-05-01", "1-May-24").encode(),
        TEXT.replace("2024-05-01", "45413").encode(),
    ],
    ids=["mark", "utf-16", "windows", "semicolons", "heading", "cut", "month", "serial"],
)
@pytest.mark.parametrize("packed", [bytes, gzip.compress, zipped, tarred])
def test_sweeps_are_read_as_people_save_them(data, packed):
    read = read_sweeps(open_band(packed(data), CaptureOptions()))
    np.testing.assert_allclose(read.power, LEVELS, rtol=2e-3)
    assert (read.low_hz, read.bin_hz, read.duration_s) == (100e6, 1e6, 2)


@pytest.mark.parametrize("packed", [bytes, zipped])
def test_sweeps_are_named_where_samples_are_needed(packed):
    with pytest.raises(InputError, match="Survey it instead"):
        open_recording(packed(TEXT.encode()), CaptureOptions())


def test_samples_and_logs_with_times_are_no_sweeps():
    assert not holds_sweeps(in_memory(b"2024-05-01,10:00:00,12,-7\n" * 9))
    assert not holds_sweeps(in_memory(b"2024-05-01,10:00:00,40,55,1,100,-80\n" * 9))
    codes = np.random.default_rng(0).integers(43, 60, 100_000, np.uint8)  # digits and separators
    assert not holds_sweeps(in_memory(np.where(codes == 43, 10, codes).tobytes()))


def test_rows_that_lost_their_line_ends_are_not_read_as_one():
    with pytest.raises(InputError, match="line ends"):
        read_sweeps(in_memory(TEXT.replace("\n", ",").encode()))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(0, len(TEXT)), st.sampled_from(["", "nan", "inf", "-1.#J", "0", ",", "\n", "e9"])
)
def test_a_damaged_sweep_file_is_surveyed_or_refused(at, text):
    try:
        site = sweeps.measure(read_sweeps(in_memory((TEXT[:at] + text + TEXT[at + 3 :]).encode())))
    except RefusalError:
        return
    assert site.noise_density > 0


def test_real_files(reference_data):
    read = read_sweeps(on_disk(reference_data / "formats" / "hackrf_sweep.csv"))
    assert read.power.shape == (1, 6000)
    assert sorted(c.rank for c in rank_channels(sweeps.measure(read), WIFI)) == list(range(1, 14))

    busy = surveyed(np.fromfile(reference_data / "iq" / "busy-2g4.cf32", "c8"), 0, 50e6).emitters
    assert sum(len(e.bursts) for e in busy if e.kind == "ofdm") == 4
    assert [len(e.bursts) for e in busy if e.kind == "sweep"] == [1, 1]
    assert sum(len(e.bursts) for e in busy if 5e5 < e.bandwidth_hz < 2e6) == 4
