"""What `starter` can say of a long capture from its emitters, knowing nothing of the link."""

from math import log10

import numpy as np

from ml.capture import IqCapture
from ml.link.packet.learn import LEAST_PACKETS, find_packets
from ml.link.packet.profile import FAINT, PACKET_KINDS
from ml.link.types import CLEAN, Evidence, InterfererEstimate
from ml.spectrum import Emitter, find_emitters, join_bursts
from ml.spectrum.levels import normalised

_CONTINUOUS_KINDS = ("bpsk", "psk", "fsk", "ofdm")
_STEADY_SHARE = 0.95


def survey(capture: IqCapture) -> tuple[Evidence | None, bool]:
    """The evidence if the capture shows a packet link, and whether it shows analogue video."""
    capture = IqCapture(normalised(capture.samples), capture.sample_rate_hz)
    emitters = find_emitters(capture)
    evidence = _of_packets(capture, emitters)
    return evidence, any(emitter.kind == "fm" for emitter in emitters[:2])


def _of_packets(capture: IqCapture, emitters: list[Emitter]) -> Evidence | None:
    """None unless the capture shows packets, and no continuous link at its centre."""
    duration_s, packets = len(capture.samples) / capture.sample_rate_hz, []
    for e in emitters:
        if e.on_s < _STEADY_SHARE * duration_s:
            is_preamble = e.kind == "sweep" and e.is_hopping
            packets += [e] * ((e.kind in PACKET_KINDS or is_preamble) and len(e.bursts) > 1)
        elif e.kind in PACKET_KINDS and len(find_packets(capture, [e])) >= LEAST_PACKETS:
            packets.append(e)
        elif e.kind in _CONTINUOUS_KINDS and abs(e.centre_hz) < e.bandwidth_hz / 4:
            return None
    if not packets:
        return None
    link = packets[0]
    others = [
        InterfererEstimate(
            round(e.centre_hz),
            round(e.bandwidth_hz),
            round(10 * log10(e.power * e.on_s / duration_s / link.power), 1),
            round(min(e.on_s / duration_s, 1) * e.waveform.duty_cycle, 2),
            e.kind,
        )
        for e in emitters
        if e.power * e.on_s > FAINT * link.power * duration_s
        and e is not link
        and not _is_part_of(link, e)
    ]
    if not others:
        return Evidence(CLEAN, {CLEAN: 1.0}).noted(
            f"The {link.kind} packets were taken for your link."
        )
    kind = others[0].kind or CLEAN
    return (
        Evidence(kind, {kind: 1.0}, may_break_link=True)
        .with_interferers(others)
        .noted(
            f"The capture shows {link.kind} packets, and no continuous link. For a margin, train a "
            "model on clean captures of your link."
        )
    )


def _is_part_of(link: Emitter, other: Emitter) -> bool:
    """A channel that holds a packet or two is easily misnamed, but it takes turns with the rest."""
    both = join_bursts(np.concatenate([link.bursts, other.bursts]), 0)
    added_s = float((both["stop_s"] - both["start_s"]).sum()) - link.on_s
    is_alike = other.bandwidth_hz < 2 * link.bandwidth_hz and other.power < 16 * link.power
    is_brief = other.on_s < link.on_s / len(link.bursts) and other.power < link.power
    # A deep fade cuts an OFDM packet's band in two.
    gap_hz = abs(other.centre_hz - link.centre_hz) - (other.bandwidth_hz + link.bandwidth_hz) / 2
    is_cut_off = link.kind == "ofdm" and gap_hz < link.bandwidth_hz / 3 and other.power < link.power
    return (
        is_brief
        or (is_cut_off and added_s < 0.1 * other.on_s)
        or (is_alike and added_s > 0.8 * other.on_s)
    )
