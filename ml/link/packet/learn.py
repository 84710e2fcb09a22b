"""Learns a packet link's profile from the emitters in its clean captures."""

from collections.abc import Iterable
from math import log10
from statistics import median_low, mode
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ml.capture import IqCapture
from ml.dsp.runs import runs, runs_by_row
from ml.link.packet import symbols
from ml.link.packet.activity import LinkFinder
from ml.link.packet.channels import Channeliser, slot_powers
from ml.link.packet.profile import PACKET_KINDS, Floats, LinkProfile
from ml.spectrum import Emitter, as_recording, detect_blocks, group_emitters
from ml.spectrum.bursts import BINS
from ml.spectrum.emitters import NEAR_END
from ml.spectrum.levels import normalised, stft_power
from ml.spectrum.waveforms import family

_TAILS = np.array([0.005, 0.995])  # the occupied bandwidth lies between these shares of the power
_UNRESOLVED_DUTY = 0.9  # above this, gaps may be shorter than a frame of the spectrogram
LEAST_PACKETS = 4
_LEAST_FAR_PACKETS = 2  # one may be a stray
_LEAST_FAR_SHARE = 0.2  # of the captures: in fewer, the link may only have faded
_APART = 1.5 * NEAR_END  # two ends differ so much that a search for one could miss the other
_SURE_VISITS = 3  # where each channel was seen this often, there are probably no others
_MOST_SNR_DB = 40.0  # gaps are never quieter than this, since the link's own edges leak into them


class _Sighting(NamedTuple):
    capture: IqCapture
    emitters: list[Emitter]  # the link's likeliest first
    floor: float  # in one bin
    floor_shape: Floats


def learn_profile(captures: Iterable[IqCapture]) -> LinkProfile | None:
    """None unless most of the captures, which share one sample rate, show packets."""
    everything = [_sight(capture) for capture in captures]
    leading = [sighting.emitters[0] for sighting in everything if sighting.emitters]
    if not leading or (kind := mode(family(e.kind) for e in leading)) in ("cw", "pulse"):
        return None
    rate_hz = everything[0].capture.sample_rate_hz
    leading = [emitter for emitter in leading if family(emitter.kind) == kind]
    rough_hz = float(np.median([emitter.bandwidth_hz for emitter in leading]))
    owned = [_of_width(sighting, rough_hz) for sighting in everything]
    if kind == "sweep":  # as a preamble looks, whether of chirps or of FSK
        slopes = [symbols.rough_chirp_slope(s.capture, s.emitters[0]) for s in owned if s.emitters]
        rough_slope = median_low(slopes or [0.0])
        kind = "chirp" if rough_slope else "fsk"
    timed = [(sighting, find_packets(*sighting[:2])) for sighting in owned if sighting.emitters]
    timed = [(sighting, packets) for sighting, packets in timed if len(packets) >= LEAST_PACKETS]
    if 2 * len(timed) <= len(everything):
        return None
    sightings = [sighting for sighting, _ in timed]
    lengths = np.concatenate([np.diff(packets)[1:-1, 0] for _, packets in timed])
    gaps = np.concatenate([packets[1:, 0] - packets[:-1, 1] for _, packets in timed]).clip(1)

    centres_hz, visits, width_hz, rms_width_hz = _channels(sightings, rough_hz)
    densities = np.array(
        [s.emitters[0].far_end.power / (s.floor * BINS / rate_hz) for s in sightings]
    )
    clearest = sightings[int(densities.argmax())]
    symbol_s, prefix_share, slope, has_training_prefix = None, 0.0, None, True
    if kind == "fsk":
        # Receivers follow Carson's rule, which adds to the 99% band where the deviation is small.
        width_hz = min(width_hz + 0.45 * max(width_hz - 2.4 * rms_width_hz, 0), rate_hz)
    elif kind == "chirp":
        slope = symbols.chirp_slope(clearest.capture, clearest.emitters[0], rough_slope)
        # A short chirp's skirts widen its 99% band, but hardly the RMS width of its flat spectrum.
        chips = 2 ** round(np.log2(min(width_hz**2, 12 * rms_width_hz**2) / abs(slope)))
        symbol_s, width_hz = (chips / abs(slope)) ** 0.5, (chips * abs(slope)) ** 0.5
    elif kind == "ofdm":
        rough = float(np.median([emitter.waveform.period_s or 0 for emitter in leading]))
        symbol_s, prefix_share = symbols.ofdm_timing(clearest.capture, rough)
        has_training_prefix = symbols.has_training_prefix(clearest.capture, symbol_s, prefix_share)
        if len(centres_hz) == 1:
            quiet = [sighting.capture for sighting in sightings]
            centres_hz[0] = symbols.null_subcarrier(quiet, centres_hz[0], width_hz, symbol_s)
    snrs_db = np.minimum(10 * np.log10(densities / width_hz), _MOST_SNR_DB)
    reach_hz = (rate_hz - width_hz) / 2
    profile = LinkProfile(
        sample_rate_hz=rate_hz,
        waveform=kind,
        bandwidth_hz=round(width_hz),
        channels_hz=centres_hz.round().tolist(),
        unseen_channels_hz=[] if visits >= _SURE_VISITS else _rest_of_grid(centres_hz, reach_hz),
        packet_s=float(np.median(lengths)) / rate_hz,
        short_packet_s=float(np.quantile(lengths, 0.15, method="lower")) / rate_hz,
        gap_s=float(np.median(gaps)) / rate_hz,
        duty_cycle=lengths.mean() / (lengths.mean() + gaps.mean()),
        symbol_s=symbol_s,
        prefix_share=prefix_share,
        has_training_prefix=has_training_prefix,
        slope_hz_per_s=slope,
        quiet_snr_db=(round(snrs_db.min(), 1), round(snrs_db.max(), 1)),
        floor_shape=np.median([s.floor_shape for s in sightings], 0).round(3).clip(1e-3).tolist(),
    )
    return _with_traffic(profile, sightings)


def _sight(capture: IqCapture) -> _Sighting:
    capture = IqCapture(normalised(capture.samples), capture.sample_rate_hz)
    recording = as_recording(capture)
    blocks = list(detect_blocks(recording))
    emitters = group_emitters(recording, [block.bursts for block in blocks])
    least = max((emitter.far_end.power for emitter in emitters), default=0) / 1000

    def sends_packets(emitter: Emitter) -> bool:
        return emitter.kind in PACKET_KINDS and len(emitter.bursts) > 1 and emitter.power > least

    emitters.sort(key=sends_packets, reverse=True)
    power, floor, shape = blocks[0].power, blocks[0].noise_floor, np.ones(BINS)
    totals = ndimage.maximum_filter1d(power.sum(1), 3)
    link = min(emitters[0].far_end.power, totals.mean()) if emitters else 0
    is_idle = totals < 2 * min(totals.min(), floor * BINS) + link / 100
    is_between = is_idle.copy()  # a chirp may lie too far under the noise to lift the total
    for start_s, stop_s, *_ in emitters[0].bursts.tolist() if emitters else ():
        first, stop = (round(t * capture.sample_rate_hz / BINS) for t in (start_s, stop_s))
        is_between[first:stop] = False
    between = power[is_between if is_between.sum() >= 16 else is_idle]
    if len(between) >= 16:
        spectrum = between.mean(0) + 1e-3 * floor
        shape, floor = spectrum / np.median(spectrum), max(float(np.median(spectrum)), floor / 2)
    return _Sighting(capture, emitters, floor, shape)


def _of_width(sighting: _Sighting, width_hz: float) -> _Sighting:
    """With the link's emitters alone. There are several where too few channels show a hopper."""
    slack_hz = 0.3 * width_hz + 2 * sighting.capture.sample_rate_hz / BINS
    own = [e for e in sighting.emitters if abs(e.bandwidth_hz - width_hz) < slack_hz]
    return sighting._replace(emitters=[e for e in own if e.power > own[0].far_end.power / 16])


def _with_traffic(profile: LinkProfile, sightings: list[_Sighting]) -> LinkProfile:
    """With what the model's own search finds: the longest packet and gap, and a weaker end.

    An end that seldom sends may be missing from most captures, so their packets are pooled.
    """
    bank = Channeliser(profile)
    finder, bins = LinkFinder(profile, bank), BINS * bank.width
    packets, gaps, far_snrs_db, near_snrs_db, near_shares, far_count = [], [], [], [], [], 0
    for capture, _, floor, _ in sightings:
        if len(capture.samples) < bank.least_samples:
            continue
        found = finder.find(channels := bank.split(capture.samples))
        spans, far = runs(found.sending.max(0)), found.powers[np.isfinite(found.powers)]
        packets += np.diff(runs_by_row(found.sending)[:, 1:]).ravel().tolist()
        if not found.near.any():
            gaps += (spans[1:, 0] - spans[:-1, 1]).tolist()
            continue
        near = slot_powers(channels)[:, found.near].max(0).mean()
        if len(far) and near > _APART * far.mean():
            far_count += len(spans)
            far_snrs_db.append(min(10 * log10(np.median(far) / floor / bins), _MOST_SNR_DB))
            near_snrs_db.append(10 * log10(near / floor / bins))
            near_shares.append(found.near.sum() / found.occupied.any(0).sum())
    learned: dict[str, object] = {
        "longest_packet_s": max(packets, default=0) / bank.slots(1) or None,
        "longest_gap_s": max(gaps, default=0) / bank.slots(1) or None,
    }
    if far_count >= _LEAST_FAR_PACKETS and len(near_shares) >= _LEAST_FAR_SHARE * len(sightings):
        learned["near_share"] = float(np.median(near_shares))
        learned["near_snr_db"] = round(min(near_snrs_db), 1)
        learned["quiet_snr_db"] = round(min(far_snrs_db), 1), round(max(far_snrs_db), 1)
    return profile.model_copy(update=learned)


def find_packets(capture: IqCapture, emitters: list[Emitter]) -> NDArray[np.intp]:
    """(packets, 2): the first sample of each, and the one after its last."""
    bursts = np.sort(np.concatenate([emitter.bursts for emitter in emitters]), order="start_s")
    spans = np.column_stack([bursts["start_s"], bursts["stop_s"]]) * capture.sample_rate_hz
    if np.diff(spans).sum() < _UNRESOLVED_DUTY * len(capture.samples) or emitters[0].is_hopping:
        return spans.astype(int)
    window = round(16 * capture.sample_rate_hz / emitters[0].bandwidth_hz)
    envelope = ndimage.uniform_filter1d(np.abs(capture.samples) ** 2, window)
    return runs(envelope > np.median(envelope) / 10)


def _channels(sightings: list[_Sighting], rough_hz: float) -> tuple[Floats, int, float, float]:
    """Their centres, the fewest captures that show one, and their occupied and RMS widths."""
    rate_hz = sightings[0].capture.sample_rate_hz
    size = max(BINS, 2 ** int(np.ceil(np.log2(32 * rate_hz / rough_hz))))
    seen_hz = np.sort([hz for s in sightings for e in s.emitters for hz in e.channels_hz])
    apart_hz = max(0.3 * rough_hz, rate_hz / BINS)
    clusters = np.split(seen_hz, np.flatnonzero(np.diff(seen_hz) > apart_hz) + 1)
    centres_hz = np.array([cluster.mean() for cluster in clusters])
    spectra = np.zeros((len(clusters), size))
    for capture, emitters, floor, _ in sightings:
        for burst in np.concatenate([emitter.bursts for emitter in emitters]):
            first, stop = (round(burst[edge] * rate_hz) for edge in ("start_s", "stop_s"))
            if count := max(stop - first - BINS, 0) // size:
                frames = capture.samples[first + BINS // 2 :][: count * size].reshape(-1, size)
                own = stft_power(frames).sum(0) - count * floor * BINS / size
                nearest = np.abs(centres_hz - (burst["low_hz"] + burst["high_hz"]) / 2).argmin()
                spectra[nearest] += own / emitters[0].power
    bin_hz = rate_hz / size
    bins_hz, widths_hz = np.arange(size) * bin_hz - rate_hz / 2, []
    for i, spectrum in enumerate(spectra):
        spectrum = spectrum * (np.abs(bins_hz - centres_hz[i]) < 0.8 * rough_hz + bin_hz)
        total = np.maximum.accumulate(np.cumsum(spectrum))
        if spectrum.sum() > 0:
            low_hz, high_hz = np.interp(_TAILS * spectrum.sum(), total, bins_hz + bin_hz / 2)
            centres_hz[i] = (low_hz + high_hz) / 2
            variance = np.average((bins_hz - centres_hz[i]) ** 2, weights=spectrum)
            widths_hz.append((high_hz - low_hz, max(variance, 0) ** 0.5))
    width_hz, rms_hz = np.median(widths_hz or [(rough_hz, rough_hz)], 0).tolist()
    return centres_hz, min(map(len, clusters)), width_hz, rms_hz


def _rest_of_grid(seen_hz: Floats, reach_hz: float) -> list[float]:
    """The other places within `reach_hz` of the centre, if the channels lie on an even grid."""
    if len(seen_hz) < 2:
        return []
    steps = np.diff(seen_hz) / np.diff(seen_hz).min()
    for divisor in 1, 2, 3:
        places = np.r_[0, np.cumsum(np.round(steps * divisor))]
        spacing_hz, first_hz = np.polyfit(places, seen_hz, 1)
        if np.abs(first_hz + spacing_hz * places - seen_hz).max() < 0.1 * spacing_hz:
            low, high = (np.array([-reach_hz, reach_hz]) - first_hz) / spacing_hz
            rest = np.setdiff1d(np.arange(np.ceil(low), high), places)
            return (first_hz + spacing_hz * rest).round().tolist()
    return []
