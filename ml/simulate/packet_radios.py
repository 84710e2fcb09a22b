"""Packet radios: what they put on the air, what their receivers lose, and what they report."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from ml.capture import Samples
from ml.errors import InputError
from ml.simulate import waveforms as wave
from ml.simulate.coding import CODES, crc_passes, random_frames
from ml.simulate.interferers import SimulatedEmitter, draw_emitter
from ml.simulate.packet_modems import Chirp, Gfsk, Ofdm
from ml.simulate.receiver import Observer, Readings, bisect_jsr_db

NOISE_DBM_PER_HZ = -167.0  # thermal noise, and a noise figure of 7 dB
SEARCH_PACKETS = 400
TELEMETRY_PACKETS = 100
RECORD_PACKETS = 16  # an interferer's record is at least this many packets long
MAX_PACKET_SAMPLES = 2**20
VIDEO_LINE_HZ = 15_625


@dataclass(frozen=True)
class PacketRadio:
    """Levels in dB are relative to a packet from the far end, while it lasts."""

    modem: Gfsk | Chirp | Ofdm
    sample_rate_hz: float  # of the recorder
    payload_bytes: int
    period_s: float  # from one packet to the next
    code: str = "none"  # a key of CODES
    jitter: float = 0.0  # the share of the gap by which a packet may be late
    channels: int = 1
    spacing_hz: float = 0.0
    hop_sequence: tuple[int, ...] = ()  # by default a fixed shuffle of the channels
    packets_per_hop: int = 1
    reply_every: int | None = None  # one packet in so many is the near end's own
    reply_db: float = 6.0
    carrier_offset_hz: float = 0.0  # from the recorder's centre; the receiver follows it
    snr_db: float = 22.0  # in the modem's bandwidth, with no interference
    filter_order: float = 6.0  # of the channel filter
    blocking_db: float = 40.0  # a signal anywhere in the band adds noise this far below itself
    capture_samples: int = 2**18

    def __post_init__(self) -> None:
        if self.code not in CODES:
            raise InputError(f"No code {self.code!r}. Use {', '.join(CODES)}.")
        if self.channels < 1 or not set(self.hop_sequence) <= set(range(self.channels)):
            raise InputError("A radio needs a channel, and hops only between channels 0 to n - 1.")
        needed_hz = self.span_hz + 2 * abs(self.carrier_offset_hz)
        if not needed_hz <= self.sample_rate_hz:
            raise InputError(f"This radio needs a sample rate of at least {needed_hz:.0f} Hz.")
        if self.packet_s * self.sample_rate_hz > MAX_PACKET_SAMPLES:
            raise InputError(
                f"A packet may last {MAX_PACKET_SAMPLES:,} samples at most. Lower the sample rate."
            )
        if self.packet_s > self.period_s:
            raise InputError(
                f"A packet lasts {self.packet_s:.3g} s, but one starts every {self.period_s:g} s. "
                "Lengthen the period or shorten the payload."
            )

    @property
    def span_hz(self) -> float:
        return (self.channels - 1) * self.spacing_hz + self.modem.bandwidth_hz

    @property
    def centres_hz(self) -> NDArray[np.float64]:
        places = np.arange(self.channels) - (self.channels - 1) / 2
        return places * self.spacing_hz + self.carrier_offset_hz

    @property
    def hops(self) -> NDArray[np.int64]:
        return np.array(self.hop_sequence or np.random.default_rng(0).permutation(self.channels))

    @cached_property
    def packet_s(self) -> float:
        return self.packets(1, np.random.default_rng(0)).size / self.modem.clock_hz

    @property
    def lock_loss_snr_db(self) -> float:
        """The SNR in white noise, in the modem's bandwidth, at which half the packets fail."""
        return _lock_loss_snr_db(replace(self, snr_db=np.inf))

    def record_samples(self, capture_samples: int) -> int:
        shortest = ceil(RECORD_PACKETS * self.packet_s * self.sample_rate_hz)
        return fft.next_fast_len(max(capture_samples, shortest), real=True)

    def packets(self, count: int, rng: Generator) -> Samples:
        """One a row, at the modem's clock, each with its own data and phase."""
        coded = CODES[self.code].encode(random_frames(count, self.payload_bytes, rng))
        return self.modem.modulate(coded) * wave.phasor(rng.random((count, 1)))

    def arrive(self, packets: Samples) -> NDArray[np.bool_]:
        """Demodulate and decode each packet, and check its CRC."""
        code, size = CODES[self.code], 8 * (self.payload_bytes + 2)
        coded_size = code.encode(np.zeros((1, size), np.uint8)).size
        return crc_passes(code.decode(self.modem.demodulate(packets)[:, :coded_size])[:, :size])

    def channel_bins(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Each channel's bins in a record's FFT, and which of them lie in the recorded band."""
        size = round(count * self.modem.clock_hz / self.sample_rate_hz)
        centres = np.rint(self.centres_hz * count / self.sample_rate_hz).astype(int)
        bins = centres[:, None] + fft.ifftshift(np.arange(size) - size // 2)
        return bins % count, (-count <= 2 * bins) & (2 * bins < count)

    def samples(self, count: int, rng: Generator) -> Samples:
        """The band with both ends of the link and noise, from any moment of the hop sequence."""
        bins, inside = self.channel_bins(count)
        streams, hops = np.zeros(bins.shape, np.complex64), self.hops
        period, size = self.period_s * self.modem.clock_hz, bins.shape[1]
        first, phase = int(rng.integers(2**20)), rng.random()
        for turn, packet in enumerate(self.packets(ceil(size / period) + 1, rng)):
            slot, late = first + turn, self.jitter * rng.random() * (period - len(packet))
            # A reply keeps the channel of the packet before it, and does not count towards a hop.
            replies, since = divmod(slot + 1, self.reply_every) if self.reply_every else (0, 1)
            channel = hops[(slot - replies) // self.packets_per_hop % len(hops)]
            at = round((turn - phase) * period + late) + np.arange(len(packet))
            seen = (at >= 0) & (at < size)
            streams[channel, at[seen]] = packet[seen] * wave.amplitude(
                0 if since else self.reply_db
            )
        spectrum = np.zeros(count, np.complex64)
        np.add.at(spectrum, bins[inside], fft.fft(streams, norm="forward")[inside])
        hiss = wave.amplitude(-self.snr_db) * (self.sample_rate_hz / self.modem.bandwidth_hz) ** 0.5
        return fft.ifft(spectrum, norm="forward") + hiss * wave.noise(count, rng)

    def draw_interferer(self, kind: str, rng: Generator) -> SimulatedEmitter:
        """Anywhere in the link's band, from a fifth of a channel wide to the whole capture."""
        offset_hz = self.carrier_offset_hz + rng.uniform(-0.45, 0.45) * self.span_hz
        offset = offset_hz / self.sample_rate_hz
        widest = max(0.98 - 2 * abs(offset), 0.05)
        narrowest = min(0.2 * self.modem.bandwidth_hz / self.sample_rate_hz, widest)
        if kind == "fm":
            line = self.sample_rate_hz / VIDEO_LINE_HZ
            width = rng.uniform(0.4, 1) * widest
            return SimulatedEmitter("video", offset, width, line, style=int(rng.integers(2**31)))
        return draw_emitter(kind, offset, wave.log_uniform(narrowest, widest, rng), rng)

    def lock_loss_jsr_db(self, jammer: Samples, rng: Generator) -> float | None:
        """The JSR at which half the packets fail. None if that holds at every level, or at none."""
        wanted, hiss, jamming = self._heard(SEARCH_PACKETS, jammer, rng)
        quiet, spare = wanted + hiss, len(wanted) / 2

        def lost(jsr_db: float) -> bool:
            # A packet that arrives at a level would at any lower one, and the reverse, so each
            # step keeps only the packets whose fate is still open.
            nonlocal quiet, jamming, spare
            failed = ~self.arrive(quiet + wave.amplitude(jsr_db) * jamming)
            too_many = bool(failed.sum() >= spare)
            spare -= 0 if too_many else failed.sum()
            quiet, jamming = quiet[failed == too_many], jamming[failed == too_many]
            return too_many

        return bisect_jsr_db(lost)

    def observer(self, count: int, rng: Generator) -> Observer:
        def observe(jammer: Samples | None, jsr_db: float) -> tuple[Samples, Readings]:
            if jammer is None:
                return self.samples(count, rng), self.readings(None, rng)
            jammer = jammer * wave.amplitude(jsr_db)
            return self.samples(count, rng) + jammer, self.readings(jammer, rng)

        return observe

    def readings(self, jammer: Samples | None, rng: Generator) -> Readings:
        """In whole dB. The SNR and the RSSI cover only the packets that arrived."""
        wanted, hiss, jamming = self._heard(TELEMETRY_PACKETS, jammer, rng)
        noise = hiss + jamming
        arrived, noise_db = self.arrive(wanted + noise), _levels_db(noise)
        signal_dbm = NOISE_DBM_PER_HZ + 10 * np.log10(self.modem.bandwidth_hz) + self.snr_db
        snr_db, rssi_dbm = _levels_db(wanted) - noise_db, _levels_db(wanted + noise) + signal_dbm
        return {
            "snr_db": round(snr_db[arrived].mean()) if arrived.any() else None,
            "quality_pct": round(100 * arrived.mean()),
            "rssi_dbm": round(rssi_dbm[arrived].mean()) if arrived.any() else None,
            "noise_dbm": round(noise_db.mean() + signal_dbm),
        }

    def _heard(self, count: int, jammer: Samples | None, rng: Generator) -> Samples:
        """Packets, noise and interference behind the channel filter, over whole hop cycles."""
        channels = np.tile(self.hops, ceil(count / len(self.hops)))
        wanted = self.packets(len(channels), rng)
        length, share = wanted.shape[1], self.modem.bandwidth_hz / self.modem.clock_hz

        def noise(level_db: float) -> Samples:
            white = wave.noise(wanted.size, rng).reshape(wanted.shape)
            return white * (wave.amplitude(level_db) / share**0.5)

        jamming = np.zeros_like(wanted)
        if jammer is not None:
            bins, inside = self.channel_bins(len(jammer))
            streams = fft.ifft(fft.fft(jammer, norm="forward")[bins] * inside, norm="forward")
            size = bins.shape[1]
            at = rng.integers(size - length, size=(len(wanted), 1)) + np.arange(length)
            # Reciprocal mixing: the oscillator's phase noise carries any signal into the channel.
            envelope = np.abs(jammer[np.arange(size) * len(jammer) // size])
            jamming = streams[channels[:, None], at] + envelope[at] * noise(-self.blocking_db)
        # The padding keeps a packet's end from wrapping round to its start.
        padded = fft.next_fast_len(length + round(16 / share), real=True)
        response = wave.butterworth(wave.frequencies(padded), share, self.filter_order)
        parts = fft.fft([wanted, noise(-self.snr_db), jamming], padded)
        return fft.ifft(parts * response, overwrite_x=True)[..., :length]


def _levels_db(packets: Samples) -> NDArray[np.float64]:
    return 10 * np.log10([wave.power(packet) for packet in packets])


@lru_cache
def _lock_loss_snr_db(radio: PacketRadio) -> float:
    rng = np.random.default_rng(0)
    jsr_db = radio.lock_loss_jsr_db(wave.noise(radio.record_samples(2**18), rng), rng)
    if jsr_db is None:
        raise InputError("This radio loses half its packets without any noise. Change its modem.")
    return round(float(10 * np.log10(radio.sample_rate_hz / radio.modem.bandwidth_hz)) - jsr_db, 1)


_EXPRESSLRS = PacketRadio(
    Chirp(500e3, spreading_factor=6), sample_rate_hz=2.048e6, payload_bytes=6, period_s=5e-3,
    code="hamming", channels=3, spacing_hz=675e3, packets_per_hop=4, reply_every=64, snr_db=10,
    blocking_db=26,
)  # fmt: skip
RADIOS = {
    "sik": PacketRadio(
        Gfsk(64e3, index=2), sample_rate_hz=2.048e6, payload_bytes=32, period_s=7e-3,
        channels=10, spacing_hz=145e3, reply_every=2, carrier_offset_hz=-31e3,
        capture_samples=5 * 2**16,
    ),
    "expresslrs": _EXPRESSLRS,
    "expresslrs-868": replace(
        _EXPRESSLRS, sample_rate_hz=8e6, channels=13, spacing_hz=525e3, capture_samples=2**20
    ),
    "wifi": PacketRadio(
        Ofdm(subcarriers=56), sample_rate_hz=25e6, payload_bytes=200, period_s=300e-6,
        code="convolutional", jitter=0.8, carrier_offset_hz=40e3, filter_order=24,
        capture_samples=2**16,
    ),
}  # fmt: skip
