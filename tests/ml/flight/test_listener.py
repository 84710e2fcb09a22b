from itertools import groupby

import numpy as np
import pytest

from ml.capture import IqCapture
from ml.flight.band_noise import band_level_db, beside_own_noise
from ml.flight.listener import Heard, Listener
from ml.flight.types import Finding
from tests.support.receiver import idle_band

CLEAN = {"interference": "none"}


def shown(blocks):
    """Runs of (interference, threat, blocks) for blocks of 0.125 s."""
    listener, found = Listener(), []
    for n, block in enumerate(blocks):
        fields = {"threat": "unknown", **block}
        level_db = fields.pop("level_db", -60)
        finding = listener.hear(Heard(Finding(n / 8, **fields), 1 / 8, level_db))
        found.append((finding.interference, finding.threat))
    return [(*gist, len(list(run))) for gist, run in groupby(found)]


def named(*names):
    return [{"interference": name} for name in names]


def test_bursts_are_one_change_that_ends_two_seconds_after_the_last():
    blocks = [CLEAN, *named("fsk", "none", "none", "none") * 5, *[CLEAN] * 20]
    assert shown(blocks) == [("none", "unknown", 1), ("fsk", "unknown", 32), ("none", "unknown", 8)]


def test_another_name_counts_once_it_recurs():
    blocks = named("cw", "fsk", "cw", "fsk", "bpsk", "cw", "sweep", "sweep", "sweep")
    assert shown(blocks) == [("cw", "unknown", 8), ("sweep", "unknown", 1)]


def test_a_worse_threat_counts_at_once_and_a_better_one_once_it_lasts():
    minor, risky = ({"interference": "cw", "threat": threat} for threat in ("minor", "risky"))
    runs = shown([minor, risky, *[minor] * 17])
    assert runs == [("cw", "minor", 1), ("cw", "risky", 16), ("cw", "minor", 2)]


def test_samples_alone_give_no_all_clear():
    assert shown([{"interference": "cw", "threat": "stable"}]) == [("cw", "unknown", 1)]


@pytest.mark.parametrize(("hides_link", "name"), [(True, "wgn"), (False, "none")])
def test_a_risen_level_is_noise_for_as_long_as_it_hides_the_link(hides_link, name):
    loud = CLEAN | {"level_db": -50, "may_break_link": hides_link}
    assert shown([CLEAN] * 8 + [loud] * 1000)[-1][0] == name


def test_a_dropout_is_not_taken_for_the_quiet_level():
    idle = CLEAN | {"may_break_link": True}
    dropouts = [idle | {"level_db": level_db} for level_db in (None, -120)]
    assert shown([dropouts[1], *[idle] * 8, *dropouts, *[idle] * 8]) == [("none", "unknown", 19)]


def test_the_share_counts_what_was_dropped_but_not_what_was_overtaken():
    def share(starts):
        listener = Listener()
        for start in starts:
            listener.hear(Heard(Finding(start / 10, "unknown", "none"), 0.1, None))
        return listener.judged_pct

    assert share(range(0, 400, 4)) == pytest.approx(25, abs=0.5)
    assert share(n ^ 1 for n in range(400)) == 100


def test_a_receivers_own_noise_is_no_interferer_and_hides_no_burst():
    samples = idle_band(240_000)
    assert beside_own_noise(IqCapture(samples, 2.4e6), 1.9e6) == "none"
    samples[50_000:70_000] += 0.3 * np.exp(1j * np.arange(20_000))
    assert beside_own_noise(IqCapture(samples, 2.4e6), 1.9e6) == "cw"


def test_the_level_follows_the_noise_and_not_a_tone():
    noise, tone = idle_band(40_000), np.exp(1j * np.arange(40_000)).astype(np.complex64)
    quiet, toned, loud = (
        band_level_db(IqCapture(x, 1e6)) for x in (noise, noise + tone, 10 * noise)
    )
    assert (toned - quiet, loud - quiet) == pytest.approx((0, 20), abs=0.3)
    assert band_level_db(IqCapture(np.zeros(40_000, np.complex64), 1e6)) is None
