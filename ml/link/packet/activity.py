"""Finds when the link is on in each of its channels, and how strong its far end is there."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from ml.capture import Reals, Samples
from ml.dsp.compiled import compiled, inner
from ml.dsp.runs import runs, runs_by_row
from ml.link.packet.channels import SLOT, Channeliser, Mask, slot_powers
from ml.link.packet.profile import Floats, LinkProfile
from ml.spectrum.emitters import NEAR_END
from ml.spectrum.waveforms import classify, family

Indices = NDArray[np.intp]

_CHANNEL_SPREAD = 5.0  # the most by which one channel's link power differs from the others'
_NARROW = 0.8  # the correlation of neighbouring samples, above which a signal is not OFDM
_NOTCH_BINS, _LINE = 512, 8.0
_SIGMAS = 4.0
_LONGEST_WINDOWS = 3
_NAMED_SLOTS = 256
_LEAST_LIFT = 0.5  # of a channel's idle level
_PAUSE_STEPS = 11  # of a quarter window each: the search shortens a packet by half one at each end
_BEYOND = 1.25  # times the longest that the clean captures showed
_MOSTLY_NEAR = 0.6  # of the packets: the far end's then leave no telling gaps


class Activity(NamedTuple):
    """(channels, slots), unless stated."""

    sending: Mask  # surely
    occupied: Mask  # perhaps, so these say nothing of the interference
    silent: Mask  # not even a neighbouring channel is occupied
    near: Mask  # (slots,): the near end sends, so the receiver hears nothing
    powers: Floats  # (channels,): of the packets; NaN where none can be seen
    is_near: bool  # they are the near end's, and the far end does not show
    lacks_packets: bool  # of the link's usual traffic, though the channels could show them
    is_sparse: bool  # most of that traffic is missing, for whatever reason
    colliding: float  # the share of the packets' time that one link cannot account for


class _Packets(NamedTuple):
    """One sender's, or those of several of like power."""

    sending: Mask
    rises: Reals  # (channels, slots): over each channel's idle level
    idle: Reals  # (channels,)
    rise: float  # the packets' mean
    windows: list[int]  # for each channel, the slots that a packet takes to show
    spans: Indices  # (packets, 2): the slots in which any channel is sending


class LinkFinder:
    """The link is what lifts one channel at a time, by one power, for as long as a packet."""

    def __init__(self, profile: LinkProfile, bank: Channeliser) -> None:
        self._profile, self._bank = profile, bank
        self._neighbours = np.abs(bank.centres[:, None] - bank.centres) < 1.3 * bank.width
        self._is_ofdm, self._hops = profile.waveform == "ofdm", len(bank.centres) > 1
        # The weakest packet that counts, against a typical one. OFDM fills the band, so that any
        # pulse resembles it, and a hopper's skirts reach its other channels.
        self._weakest = 1 / (8 if self._is_ofdm else 40 if self._hops else 300)
        self._packet, self._short, self._gap = map(
            bank.slots, (profile.packet_s, profile.short_packet_s, profile.gap_s)
        )
        window = self._short / 2 if self._hops else min(self._short / 2, 0.8 * self._gap)
        self._window = max(int(window), 2)
        self._shortest = min(self._short / 6, 2 * self._window)
        self._longest_packet = bank.slots(profile.longest_packet_s or np.inf) + self._window / 2
        self._longest_pause = max(
            _BEYOND * bank.slots(profile.longest_gap_s or np.inf), 2 * self._gap + self._short
        )

    def find(self, channels: Samples) -> Activity:
        if self._is_ofdm:
            channels = np.array([_without_tones(channel) for channel in channels])
        power = slot_powers(channels)
        power += np.float32(1e-7 * power.mean() + 1e-30)
        found, near, is_sparse = self._far_end(channels, power)
        share, spans = self._profile.near_share, found.spans
        is_near = not near.any() and share > (0 if is_sparse else _MOSTLY_NEAR)
        # Pulses and sweeps may pass for the shortest packets, but the link sends longer ones too.
        is_link = near.any() or np.diff(spans).max(initial=0) > self._packet / 4
        is_clear = found.idle < found.rise  # each channel, so that it would show its packets
        lacks_packets = (is_sparse and bool(is_clear.mean() > 0.5)) or (
            not near.any() and bool(is_clear.all()) and self._has_hole(found, power)
        )

        occupied = np.tile(near, (len(power), 1))
        ends = self._window + int(self._shortest)  # where a packet may be too short to be found
        occupied[:, :ends] = occupied[:, -ends:] = True
        packets = runs_by_row(found.sending)
        for c, start, stop in packets.tolist():
            reach = (found.windows[c] + 1) // 2 + (self._window > 4)
            occupied[c, max(start - reach, 0) : stop + reach] = True
        silent = self._neighbours.astype(np.float32) @ occupied == 0
        powers = _link_powers(power, found.rises, packets if is_link else packets[:0], silent)
        return Activity(
            sending=found.sending,
            occupied=occupied,
            silent=silent,
            near=near,
            powers=powers,
            is_near=is_near,
            lacks_packets=lacks_packets,
            is_sparse=is_sparse,
            colliding=self._collisions(found),
        )

    def _has_hole(self, found: _Packets, power: Reals) -> bool:
        """Whether a pause is longer than any of the link's, and too quiet to hide its packets."""
        pauses = found.spans.ravel()[1:-1].reshape(-1, 2)
        return any(
            (power[:, start:stop].mean(1) - found.idle).max() < found.rise / 3
            for start, stop in pauses[np.diff(pauses)[:, 0] > self._longest_pause].tolist()
        )

    def _collisions(self, found: _Packets) -> float:
        """The share of the packets' time that one link cannot account for.

        A hopper is never on two channels at once. On a single channel, a packet may be longer than
        any that was taught, but then its power holds steady.
        """
        total = int(np.count_nonzero(found.sending)) or 1
        if self._hops:
            return 2 * int(np.count_nonzero(found.sending.sum(0, dtype=np.int16) > 1)) / total
        uneven = 0
        for start, stop in found.spans[np.diff(found.spans)[:, 0] > self._longest_packet].tolist():
            inside = found.rises[0, start:stop][self._window // 2 : -self._window // 2]
            low, high = np.quantile(inside, (0.1, 0.9)) if len(inside) else (0, 0)
            uneven += (stop - start) * bool(high > (1.1 + _scatter(self._window)) * low)
        return uneven / total

    def _far_end(self, channels: Samples, power: Reals) -> tuple[_Packets, Mask, bool]:
        """The packets, the slots of a far stronger near end, and whether an end seems missing.

        The near end would pass for the link, and its skirts for interference. So where there is
        a sign of two ends, the strongest packets are blanked and the search is made again.
        """
        duty, near_share = self._profile.duty_cycle, self._profile.near_share
        levels = _quiet_levels(power, self._window)
        idle, typical, peak = self._typical_rise(levels, duty)
        found = self._search(channels, power, levels, idle, typical)
        spans = found.spans
        gaps = np.sort(spans[1:, 0] - spans[:-1, 1])
        lacks_an_end = not len(gaps) or gaps[len(gaps) // 4] > self._gap + self._short
        has_outliers = peak > NEAR_END * typical
        weak = self._weaker_rise(levels, idle, typical)
        if near_share or lacks_an_end or has_outliers or weak:
            cut = max(peak / 8, (typical * weak) ** 0.5)
            near = self._strongest_packets(channels, levels - idle[:, None], cut)
            if near.any() and not near.all():
                rest = np.where(near, idle[:, None], power)
                levels = _quiet_levels(rest, self._window)
                idle, typical, _ = self._typical_rise(levels, max(duty - near.mean(), duty / 16))
                far = self._search(channels, rest, levels, idle, typical)
                # Packets too short for the window may be strong, though its level hardly rises.
                own = (power - idle[:, None])[far.sending]
                rise = max(typical, float(np.median(own))) if len(own) else np.inf
                if NEAR_END * rise < peak and self._are_packets(far.spans):
                    return far, near, bool(3 * far.sending.any(0).mean() < duty - near.mean())
        return found, np.zeros(power.shape[1], bool), bool(lacks_an_end)

    def _weaker_rise(self, levels: Reals, idle: Reals, typical: float) -> float:
        """Of what lifts a channel in a pause between its far stronger packets, or else 0.

        A channel that holds no such packets has only faded.
        """
        rises = levels[:, :: 1 + self._window // 4] - idle[:, None]
        tops, channels = rises.max(0), rises.argmax(0)
        is_strong = tops > typical / NEAR_END
        is_weak = ~ndimage.maximum_filter1d(is_strong, _PAUSE_STEPS, mode="constant", cval=1)
        is_weak &= tops > max(2 * _scatter(self._window), _LEAST_LIFT) * idle[channels]
        is_weak &= np.bincount(channels, tops > typical / 2, len(idle))[channels] > 0
        return float(tops[is_weak].max()) if np.count_nonzero(is_weak) > 1 else 0.0

    def _are_packets(self, spans: Indices) -> bool:
        """A packet is found shorter than it is, by up to a window."""
        lengths = np.diff(spans).ravel()
        fit = (lengths > self._short - 1.3 * self._window) & (lengths < 1.5 * self._packet)
        return bool(2 * lengths[fit].sum() > lengths.sum())

    def _strongest_packets(self, channels: Samples, rises: Reals, cut: float) -> Mask:
        """Their slots, unless they are of another waveform or length than the link's."""
        spans = runs(rises.max(0) > cut)
        loud, parts = np.zeros(rises.shape[1], bool), []
        reach = 5 * self._window // 8 + 2
        for start, stop in spans[np.diff(spans)[:, 0] < 4 * self._packet].tolist():
            heard = rises[:, (start + stop) // 2]
            c = int(heard.argmax())
            if not (heard[~self._neighbours[c]] > heard[c] / 10).any():
                loud[max(start - reach, 0) : stop + reach] = True
                parts.append(channels[c, start:stop][:_NAMED_SLOTS].ravel())
        if not parts:
            return loud
        parts = sorted(parts, key=len)[-4:]
        bank = self._bank
        kind = classify(parts, bank.rate_hz, 1.0, bank.width * bank.decimation).kind
        return loud & (family(kind) == family(self._profile.waveform))

    def _typical_rise(self, levels: Reals, duty: float) -> tuple[Reals, float, float]:
        """Each channel's idle level, the rise where packets are clearest, and the clearest's."""
        step = 1 + self._window // 4
        levels = levels[:, ::step]
        count, length = levels.shape
        idle = np.sort(levels)[:, int(0.4 * (1 - duty / count) * length)]
        ratios = levels / idle[:, None]
        clearest = np.argsort(-ratios.max(0))[: 1 + int(0.4 * duty * length)]
        channels = ratios[:, clearest].argmax(0)
        rises = levels[channels, clearest] - idle[channels]
        typical, peak = (np.sort(part)[len(part) // 2] for part in (rises, rises[:3]))
        return idle, max(float(typical), 1e-30), float(peak)

    def _search(
        self, channels: Samples, power: Reals, levels: Reals, idle: Reals, typical: float
    ) -> _Packets:
        # The deeper the link lies in a channel's noise, the longer it takes to show.
        longest = self._window * (_LONGEST_WINDOWS if self._hops else 1)
        needed = (2 * _SIGMAS * idle.astype(float) / typical) ** 2 / SLOT
        windows = np.clip(needed, self._window, longest).astype(int).tolist()
        rises = np.empty_like(power)
        for c, own in enumerate(windows):
            level = levels[c] if own == self._window else _quiet_levels(power[c : c + 1], own)[0]
            coarse = np.sort(level[:: 1 + own // 4])
            cut = _threshold(coarse, float(idle[c]), typical, own, self._weakest)
            rises[c] = (level - idle[c]) * (level > cut)
        sending = self._peaks(channels, power, rises)
        # The link is in one place at a time, and the quieter channel is surer. A jammed one whose
        # level wanders may have taken packets from its neighbours, which then get them back.
        taken, is_true = np.zeros(power.shape[1], bool), np.ones(len(power), bool)
        packets = runs_by_row(sending).tolist()
        for c in np.argsort(idle).tolist():
            is_true[c] = np.count_nonzero(sending[c] & taken) <= np.count_nonzero(sending[c]) / 4
            for _, start, stop in (packet for packet in packets if packet[0] == c and is_true[c]):
                taken[max(start - self._window // 4, 0) : stop + self._window // 4] = True
        if not is_true.all():
            sending = self._peaks(channels, power, rises * is_true[:, None])
        rise = float(rises[sending].mean()) if sending.any() else 0.0
        return _Packets(sending, rises, idle, rise, windows, runs(sending.max(0)))

    def _peaks(self, channels: Samples, power: Reals, rises: Reals) -> Mask:
        """Where a channel rises for long enough, and more than the neighbours that hear it too."""
        heard = np.array([rises[near].max(0) for near in self._neighbours])
        sending = (rises > 0) & (rises >= heard)
        for c, start, stop in runs_by_row(sending).tolist():
            if stop - start < self._shortest:
                sending[c, start:stop] = False
        if self._is_ofdm:
            for c in np.flatnonzero(sending.any(1) & ~sending.all(1)).tolist():
                _drop_narrow(sending[c], channels[c], power[c], self._window)
        return sending & (sending.sum(0, dtype=np.int16) < 3)  # more at once is a wide interferer


@compiled
def _quiet_levels(power: Reals, window: int) -> Reals:
    """Each row's running harmonic mean. It follows the quietest slots, so pulses hardly move it."""
    levels, slots = np.empty_like(power), power.shape[1]
    totals = np.zeros(slots + 1)
    for c in range(len(power)):
        for slot in range(slots):
            totals[slot + 1] = totals[slot] + np.float32(1) / power[c, slot]
        for slot in range(slots):
            start, stop = max(slot - window // 2, 0), min(slot + (window + 1) // 2, slots)
            levels[c, slot] = (stop - start) / (totals[stop] - totals[start])
    return levels


@compiled
def _threshold(levels: Reals, off: float, typical: float, window: int, weakest: float) -> float:
    """Between a channel's two levels, if they differ by about the link's power, or else infinite.

    `levels` are sorted.
    """
    rise = seen = cut = typical
    for _ in range(3):
        cut = max((off * (off + rise)) ** 0.5, off + rise * weakest)
        low = 0
        while low < len(levels) and levels[low] <= cut:
            low += 1
        if low in (0, len(levels)):
            return np.inf
        off = levels[low // 2]
        seen = levels[low + (len(levels) - low) * 3 // 4] - off
        rise = min(max(seen, typical / _CHANNEL_SPREAD), typical * _CHANNEL_SPREAD)
    is_sure = _scatter(window) * off < min(seen, 2 * typical)
    return cut if is_sure and rise / 2 < seen < 2 * rise else np.inf


@inner
def _scatter(window: int) -> float:
    """The share by which a level of noise may stray."""
    return _SIGMAS / (0.8 * SLOT * window) ** 0.5


def _without_tones(channel: Samples) -> Samples:
    """A tone would fill the gaps between packets. OFDM is flat, so any line is another signal's."""
    size = fft.next_fast_len(channel.size + _NOTCH_BINS)
    spectrum = fft.fft(channel.ravel(), size)
    step = size // _NOTCH_BINS
    levels = np.add.reduceat(np.abs(spectrum) ** 2, np.arange(0, size, step))
    around = ndimage.median_filter(levels, _NOTCH_BINS // 16 + 1, mode="wrap")
    lines = (levels > _LINE * around) & (levels > levels.mean())
    if not lines.any():
        return channel
    spectrum[np.repeat(ndimage.maximum_filter1d(lines, 3), step)[:size]] = 0
    return fft.ifft(spectrum, overwrite_x=True)[: channel.size].reshape(channel.shape)


def _drop_narrow(sending: Mask, channel: Samples, power: Reals, ends: int) -> None:
    """Clears the runs that are too narrow in frequency to be packets."""
    alike = np.vecdot(channel[:, :-1], channel[:, 1:]) / (SLOT - 1)
    is_idle = ~sending & (slot_powers(channel[None])[0] < 2 * power)  # and not blanked
    is_idle[:ends] = is_idle[-ends:] = False  # where a piece of a packet may lie
    if not is_idle.any():
        return
    idle_alike, idle_power = alike[is_idle].mean(), power[is_idle].mean()
    for start, stop in runs(sending).tolist():
        added = power[start:stop].mean() - idle_power
        sending[start:stop] = abs(alike[start:stop].mean() - idle_alike) < _NARROW * added


def _link_powers(power: Reals, rises: Reals, packets: Indices, silent: Mask) -> Floats:
    """From each channel's weaker packets, which are the ones that fail first."""
    powers = np.full(len(power), np.nan)
    peaks = rises[packets[:, 0], packets[:, 1:].sum(1) // 2].tolist()
    for c, group in groupby(zip(packets.tolist(), peaks, strict=True), lambda row: row[0][0]):
        own = sorted(group, key=itemgetter(1))
        most = 2 * own[len(own) // 4][1]
        on = np.concatenate([power[c, a:b] for (_, a, b), peak in own if peak <= most])
        if len(off := power[c][silent[c]]):
            powers[c] = _added_power(on, off, 4 * np.partition(on, len(on) // 4)[len(on) // 4])
    # A lone packet that is far stronger than most channels' is probably the near end's.
    is_lone = np.bincount(packets[:, 0], minlength=len(power)) == 1
    seen = np.sort(powers[~np.isnan(powers)])
    usual = seen[(len(seen) - 1) // 2] if len(seen) else np.nan
    return np.where(is_lone & (powers > 2 * usual), usual, powers)


@compiled
def _added_power(on: Reals, off: Reals, knee: np.float32) -> float:
    """The difference of the means, taken through a soft limiter that tames pulses and sweeps."""
    high, low = knee / (knee + on), knee / (knee + off)
    added = knee * (low.mean() - high.mean()) / np.sqrt(np.mean(high * high) * np.mean(low * low))
    return added if added > 0 else np.nan
