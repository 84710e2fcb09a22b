import csv
import io
import zipfile

import numpy as np
import pytest
from scipy.special import ndtr

from ml.errors import InputError
from ml.simulate.interferers import KINDS, OTHER_KINDS, SimulatedEmitter
from ml.simulate.link import Plan, interferer_samples, simulate_rows, write_campaign
from ml.simulate.modems import MODULATIONS
from ml.simulate.receiver import Link, Reception
from ml.simulate.waveforms import power

THEORY = {
    "bpsk": lambda snr: ndtr(-np.sqrt(2 * snr)),
    "qpsk": lambda snr: ndtr(-np.sqrt(snr)),
    "16qam": lambda snr: 0.75 * ndtr(-np.sqrt(snr / 5)),
}


@pytest.mark.parametrize(
    ("modulation", "snr_db", "symbol_rate_hz"),
    [("bpsk", 0, 5e6), ("bpsk", 4, 5e6), ("bpsk", 3, 3.3e6), ("qpsk", 6, 7e6), ("16qam", 13, 5e6)],
)
def test_ber_in_noise_matches_theory(modulation, snr_db, symbol_rate_hz):
    link = Link(modulation=modulation, snr_db=snr_db, symbol_rate_hz=symbol_rate_hz)
    reception = Reception(link, 2**19, np.random.default_rng(0))
    reading = reception.demodulate(reception.samples())
    assert reading.ber == pytest.approx(THEORY[modulation](10 ** (snr_db / 10)), rel=0.07)
    assert reading.snr_db == pytest.approx(snr_db, abs=0.1)


@pytest.mark.parametrize("modulation", MODULATIONS)
def test_every_modulation_gets_through_a_quiet_fading_channel(modulation):
    link = Link(modulation=modulation, snr_db=30, carrier_offset_hz=9e3, rician_k_db=15)
    reception = Reception(link, 2**14, np.random.default_rng(1))
    reading = reception.demodulate(reception.samples())
    assert reading.ber == 0
    assert reading.snr_db > 20


def test_the_search_finds_the_threshold_that_theory_gives_for_wide_noise():
    rng, link = np.random.default_rng(2), Link(snr_db=40)
    jammer = SimulatedEmitter("wgn", offset=0, bandwidth=0.75, period=1, style=4).samples(
        2**17, rng
    )
    # A BER of 0.08 takes an Es/N0 of -0.06 dB, and a third of this noise reaches the detector.
    expected_db = 0.06 + 10 * np.log10(3)
    found_db = Reception(link, 2**17, rng, jammer).lock_loss_jsr_db()
    assert found_db == pytest.approx(expected_db, abs=0.25)


@pytest.mark.parametrize("kind", [*KINDS, *OTHER_KINDS])
def test_an_interferer_has_the_power_and_the_place_that_were_asked_for(kind):
    samples = interferer_samples(kind, 2**16, 3, offset_hz=-4e6, bandwidth_hz=2e6, seed=3)
    spectrum = np.abs(np.fft.fft(samples)) ** 2
    inside = np.abs(np.fft.fftfreq(2**16, 1 / 20e6) + 4e6) < 1.3e6
    assert samples.dtype == np.complex64
    assert power(samples) == pytest.approx(2, rel=0.01)
    assert spectrum[inside].sum() > 0.85 * spectrum.sum()


def test_rows_at_no_margin_sit_at_the_lock_loss_ber():
    rows = list(simulate_rows(Plan(runs=9, clean_runs=1)))
    at_zero = [row.telemetry.ber for row in rows if row.margin_db == 0]
    assert np.median(at_zero) == pytest.approx(0.08, abs=0.01)
    assert max(row.telemetry.ber for row in rows if row.margin_db == 6) < 0.01
    assert [row.margin_db for row in rows if row.interference == "none"] == [None] * 4


def test_a_seed_gives_the_same_campaign_file(tmp_path):
    plan = Plan(
        runs=2, clean_runs=1, continuous=True, flaws=True, bursts=1, second_interferer=1, seed=5
    )
    assert write_campaign(tmp_path / "a.zip", plan) == 12
    write_campaign(tmp_path / "b.zip", plan)
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        rows = list(csv.DictReader(io.StringIO(archive.read("labels.csv").decode())))
        assert len(archive.read(rows[0]["file"].replace("meta", "data"))) == 4096 * 4
    assert len({row["margin_db"] for row in rows}) == 9


def test_a_link_that_never_locks_is_refused():
    with pytest.raises(InputError, match="Raise the link's SNR"):
        list(simulate_rows(Plan(runs=1, link=Link(snr_db=-10))))
