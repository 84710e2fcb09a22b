"""Measures a capture: the link's power, and what else is there while the link is silent."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import fft, ndimage

from ml.capture import Reals, Samples
from ml.dsp.runs import runs
from ml.errors import InputError
from ml.link.packet.activity import Activity, LinkFinder
from ml.link.packet.channels import SLOT, Channeliser, Mask, channel_filter
from ml.link.packet.detectors import SoftDecoder, detector_of
from ml.link.packet.profile import FAINT, Floats, LinkProfile
from ml.link.packet.signals import Rest, Signal, SignalFinder
from ml.spectrum.emitters import NEAR_END
from ml.spectrum.levels import normalised, quantisation_noise, stft_power

QUANTILES = np.linspace(0.05, 0.95, 10)  # over stretches as long as a packet
FILTER_ORDERS = np.array([3, 6, 12, 24])
DRIVES_DB = np.array([-10, -3, 4, 14])  # of a signal while it is on, over the limiter's knee

_STRETCHES, _LONGEST_STRETCH = 20, 16_384
_LIMITED_FRAMES = 32
_COMPRESSING = 3.0  # of the link's power: a weaker signal breaks it in other ways, or not at all
_STRONGER = 2 * NEAR_END  # than the link ever was in the clean captures
_BUSIER, _LEAST_PAUSE_SLOTS = 8, 4
_BRIEF_PAUSES = 0.9  # as a duty cycle
_COLLIDING = 0.2  # of the time in which packets are on

# Why a capture supports no margin: the link is too weak for the recorder's converter, no pause
# shows what else is there, packets are missing, or those that show are not all the link's.
Flaw = Literal["coarse", "unbroken", "sparse", "shared"]


class Measurement(NamedTuple):
    """Powers are relative to the link's in a typical channel, and within its bandwidth."""

    signals: list[Signal]
    shows_link: bool
    is_idle: bool  # the near end alone shows, over its usual noise
    flaw: Flaw | None
    centres: Floats  # of the channels in use
    link: Floats  # (channels,)
    floor: float
    mean: Floats  # (channels,): the power there while the link is silent
    # (SENSITIVITIES, channels, QUANTILES): the white noise that would harm the detector as much
    interference: Floats
    skirts: Floats  # (FILTER_ORDERS, channels): what a Butterworth filter lets in besides
    regrowth_db: Floats  # (channels, DRIVES_DB): a limiter's products there, against its output


class PacketMeter:
    def __init__(self, profile: LinkProfile) -> None:
        self._profile, self.bank = profile, (bank := Channeliser(profile))
        rate_hz = profile.sample_rate_hz
        packets = 2 * (profile.packet_s + profile.gap_s) * rate_hz
        self.least_samples = max(bank.least_samples, int(packets))
        self._least_near_snr = 10 ** (profile.near_snr_db / 10) / 2
        self._link_finder, self._finder = LinkFinder(profile, bank), SignalFinder(profile, bank)
        self._passbands = channel_filter(self._finder.offsets)
        gains = 1 / (1 + np.abs(2 * self._finder.offsets) ** (2 * FILTER_ORDERS[:, None, None]))
        self._skirts = np.maximum(gains - self._passbands, 0) * (gains > 1e-9)
        self._skirts = self._skirts.reshape(-1, gains.shape[2]).astype(np.float32)

        self._detector = detector = detector_of(profile, bank.rate_hz)
        packet = min(profile.packet_s * bank.rate_hz, max(_LONGEST_STRETCH, 16 * detector.symbol))
        self._span = max(int(packet / detector.symbol), 1) * detector.symbol
        white = np.random.default_rng(0).standard_normal((2 * _STRETCHES * self._span, 2))
        gains = channel_filter(fft.fftfreq(len(white)) / bank.width / bank.decimation)
        white = fft.ifft(fft.fft(white.view(complex)[:, 0]) * np.sqrt(gains / gains.mean() / 2))
        self._white = white.astype(np.complex64).reshape(-1, self._span)
        self._white_harm = np.median(detector.harm(self._white, 0.0, None), axis=1)

    def measure(self, samples: Samples) -> Measurement:
        if len(samples) < self.least_samples:
            raise InputError(
                f"The capture is too short: it has {len(samples):,} samples, and needs "
                f"{self.least_samples:,} to hold a few of this link's packets.",
                code="capture_too_short",
            )
        samples = normalised(samples)
        rounding = quantisation_noise(samples)
        seen = self._measure(samples, rounding, may_zoom=True)
        if seen.flaw == "unbroken" and self._when_busier:
            return self._when_busier._measure(samples, rounding, may_zoom=True)
        return seen

    @cached_property
    def _when_busier(self) -> "PacketMeter | None":
        """For heavier traffic than was taught, unless its pauses would be too brief to find."""
        packet_s, gap_s = self._profile.packet_s, self._profile.gap_s / _BUSIER
        busier = {"gap_s": gap_s, "duty_cycle": packet_s / (packet_s + gap_s)}
        is_found = self.bank.slots(gap_s) >= _LEAST_PAUSE_SLOTS
        return PacketMeter(self._profile.model_copy(update=busier)) if is_found else None

    def _measure(self, samples: Samples, rounding: float, *, may_zoom: bool) -> Measurement:
        bank = self.bank
        channels = bank.split(samples)
        activity = self._link_finder.find(channels)
        seen = ~np.isnan(activity.powers) & (not activity.is_near)
        used = np.flatnonzero(seen | (np.arange(len(seen)) < len(self._profile.channels_hz)))
        link = float(np.median(activity.powers[seen])) if seen.any() else 0.0
        rest = self._finder.rest_of(samples, activity)
        signals, floor = self._finder.find(rest, link, rounding)
        spans = runs(activity.sending[0]) * bank.slot_samples + bank.delay
        if may_zoom and not signals and len(channels) == 1 and len(spans):
            # An interferer that is on for a part of the capture looks like one long packet.
            start, stop = spans[np.diff(spans).argmax()].astype(int)
            if stop - start >= self.least_samples:
                inner = self._measure(samples[start:stop], rounding, may_zoom=False)
                if inner.signals and not inner.signals[0].is_floor:
                    return inner
        scale = link or floor
        means, harms = [], []
        gains = self._subcarrier_gains(channels, activity)
        for c in used.tolist():
            stretches = self._stretches(channels[c], activity.silent[c])
            if gains is not None and [signal.waveform.kind for signal in signals] == ["cw"]:
                stretches = self._tone(signals[0], c, floor)
            means.append(np.vdot(stretches, stretches).real / stretches.size)
            harm = np.sort(self._detector.harm(stretches, bank.offsets[c], gains))
            harms.append(harm[:, (QUANTILES * harm.shape[1]).astype(int)])
        interference = np.stack(harms, 1) / self._white_harm[:, None, None] + 1e-30 * scale
        swing = float(np.median(interference[0, :, -1] - 2 * interference[0, :, 0]))
        near = np.nanmax(activity.powers, initial=0) * activity.is_near
        return Measurement(
            signals=[signal._replace(power=signal.power / scale) for signal in signals],
            shows_link=bool(seen.any()),
            is_idle=not signals and bool(near > floor * self._least_near_snr),
            flaw="coarse" if link < rounding else self._flaw(rest, signals, link, floor, swing),
            centres=bank.centres[used],
            link=np.where(seen, activity.powers / scale, 1.0)[used],
            floor=floor / scale,
            mean=np.array(means, float) / scale,
            interference=interference / scale,
            skirts=self._in_skirts(rest, floor)[:, used] / scale,
            regrowth_db=self._regrowth_db(rest, signals, floor, scale)[used],
        )

    def _flaw(
        self, rest: Rest, signals: list[Signal], link: float, floor: float, swing: float
    ) -> Flaw | None:
        """Where the traffic contradicts what the clean captures taught.

        `swing` is the power that comes and goes in a typical channel while the link is silent. If
        the packets are far stronger than the link ever was, that may be the link itself.
        """
        activity = rest.activity
        if not rest.counts.any():
            return "unbroken"
        is_stronger = link > _STRONGER * floor * 10 ** (self._profile.quiet_snr_db[1] / 10)
        if activity.lacks_packets or (is_stronger and activity.is_sparse):
            return "sparse"
        if is_stronger and swing > FAINT * link:
            return "shared"
        if activity.colliding <= _COLLIDING:
            return None
        if len(self.bank.centres) > 1 or not signals:
            return "shared"
        # An interferer joins packets by hiding the briefest pauses. Where all are that brief, only
        # those that it spared are left to measure it in.
        return "unbroken" if self._profile.duty_cycle > _BRIEF_PAUSES else None

    def _stretches(self, channel: Samples, silent: Mask) -> Samples:
        """(stretches, samples), each as long as a packet, from the slots without the link."""
        symbol = self._detector.symbol
        slots = np.flatnonzero(silent | (np.count_nonzero(silent) * SLOT < symbol))
        firsts = np.arange(_STRETCHES)[:, None] * len(slots) // _STRETCHES
        rows = slots.take(firsts + np.arange(-(-self._span // SLOT)), mode="wrap")
        return np.ascontiguousarray(channel.take(rows, 0).reshape(_STRETCHES, -1)[:, : self._span])

    def _tone(self, tone: Signal, c: int, floor: float) -> Samples:
        """Unbroken stretches of it. Its harm to OFDM rests on a phase that short gaps lose."""
        bank, offset = self.bank, tone.centre - self.bank.centres[c]
        amplitude = np.sqrt(tone.power * channel_filter(np.array(offset / bank.width)))
        turns = (offset * bank.decimation + bank.offsets[c]) * np.arange(self._span)
        return (amplitude * np.exp(2j * np.pi * turns) + floor**0.5 * self._white).astype("c8")

    def _in_skirts(self, rest: Rest, floor: float) -> Floats:
        """The RMS over time of the power that each filter passes beside the channel."""
        level = floor / self.bank.width / rest.power.shape[1]
        passed = rest.power @ self._skirts.T
        widths = self._skirts.sum(1) + 1e-9
        frames = np.maximum(self._skirts @ rest.counts / widths, len(passed) / 100)
        rms = np.sqrt(np.einsum("fk,fk->k", passed, passed) / frames)
        return np.maximum(rms - 2 * level * widths, 0).reshape(len(FILTER_ORDERS), -1)

    def _regrowth_db(self, rest: Rest, signals: list[Signal], floor: float, link: float) -> Floats:
        """Drives an excerpt of the interference into the soft limiter x / sqrt(1 + |x|^2)."""
        size, peak = len(rest.spectrum), sum(s.power / s.waveform.duty_cycle for s in signals)
        if peak < _COMPRESSING * link:
            return np.full((len(self._passbands), len(DRIVES_DB)), -100.0)
        # During a packet on the quietest channel, the link is nowhere in the interferer's band.
        sending, frames = rest.activity.sending, min(_LIMITED_FRAMES, len(rest.samples) // size)
        heard = np.where(sending.any(1), self._passbands @ rest.spectrum, np.inf)
        first = int(sending[heard.argmin()].argmax() * self.bank.slot_samples)
        excerpt = rest.samples[: first + frames * size][-frames * size :]
        is_strong = rest.spectrum > 4 * floor / self.bank.width / size
        x = fft.ifft(
            fft.fft(excerpt) * np.roll(is_strong.repeat(frames), -(size + 1) * frames // 2)
        )
        powers = x.real**2 + x.imag**2 + np.float32(1e-30)
        gains = 1 / np.sqrt(1 + (10 ** (DRIVES_DB[:, None] / 10) / peak).astype("f4") * powers)
        linear = gains @ powers / powers.sum()
        products = stft_power((x * (gains - linear[:, None])).reshape(-1, size))
        products = products.reshape(len(DRIVES_DB), frames, size).mean(1) @ self._passbands.T
        return 10 * np.log10(products.T / (linear**2 * powers.mean()) + 1e-10)

    def _subcarrier_gains(self, channels: Samples, activity: Activity) -> Reals | None:
        """The amplitude that echoes leave to each subcarrier of an OFDM link."""
        if not isinstance(detector := self._detector, SoftDecoder):
            return None
        c, length = int(activity.sending.sum(1).argmax()), detector.symbol // 2 * 2
        sent, rest = (
            channels[c][on].ravel() for on in (activity.sending[c], ~activity.occupied[c])
        )
        if len(sent) < 16 * length or len(rest) < length:
            return np.ones(len(detector.subcarriers), np.float32)
        on, off = (
            stft_power(z[: min(len(z) // length, 512) * length].reshape(-1, length)).mean(0)
            for z in (sent, rest)
        )
        reach = length // 24
        if len(rest) < 16 * length:  # too few to show a shape, so the median must drop a tone
            off, reach = np.median(off), max(reach, 6)
        places = np.arange(length) / length - 0.5 - self.bank.offsets[c]
        offsets = places / self.bank.width / self.bank.decimation
        inside = np.abs(offsets) < 0.46
        gains = (on - off)[inside] / channel_filter(offsets[inside])
        gains = ndimage.median_filter(gains, 2 * reach + 1, mode="nearest")
        gains = np.interp(detector.subcarriers, places[inside], gains)
        return np.sqrt(np.maximum(gains / max(gains.mean(), 1e-30), 0.01)).astype(np.float32)
