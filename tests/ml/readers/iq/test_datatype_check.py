"""Samples that plainly fit another datatype are refused, and rightly described ones never."""

import zipfile

import numpy as np
import pytest

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq import open_recording
from ml.readers.iq.plausibility import likelier_datatype
from ml.readers.iq.stream import parse_datatype
from ml.readers.span import Span, in_memory
from tests.ml.readers import writers as write
from tests.ml.readers.writers import RATE_HZ, noise_counts, pairs, raw

DATATYPES = ["ci8", "cu8", "ci16_le", "ci16_be", "cu16_le", "ci32_le"]
DATATYPES += ["cf32_le", "cf32_be", "cf64_le"]
TIME = np.arange(4096)
NOISE = np.random.default_rng(1).normal(size=(len(TIME), 2)) @ [1, 1j]
SIGNS = np.sign(NOISE.real) + 1j * np.sign(NOISE.imag)
ORDINARY = {
    "noise": NOISE,
    "tone in noise": 4 * np.exp(0.7j * TIME) + NOISE,
    "sweep": 4 * np.exp(1j * (TIME % 900) ** 2 / 500) + NOISE,
    "leading silence": NOISE * (TIME > 3000),
    "dc offset": NOISE + 1 - 0.5j,
}
AWKWARD = {
    "pure tone": np.exp(0.7j * TIME),
    "tone of ten samples": np.exp(0.2j * np.pi * TIME),
    "tone at half the rate": (-1) ** TIME + 0.01 * NOISE,
    "fast chirp": np.exp(1j * TIME**2 / 70),
    "real signal": NOISE.real + 0j,
    "bpsk on I": SIGNS.real + 0.02 * NOISE[::-1],
    "rectangular qpsk": SIGNS + 0.02 * NOISE[::-1],
    "impulses": NOISE * (np.abs(NOISE[::-1]) > 2.2),
    "uniform noise": np.random.default_rng(0).uniform(-1, 1, (len(TIME), 2)) @ [1, 1j],
    "nearly all dc": 30 + 20j + NOISE,
}
REAL_FILES = {
    "iq/swept-jammer.bin": "ci8",
    "iq/tone.bin": "ci16_le",
    "iq/wifi.dat": "ci16_le",
    "iq/light.complex16s": "ci8",
    "iq/busy-2g4.cf32": "cf32_le",
    "iq/fsk-packets.complex16s": "ci8",
    "iq/ook-bursts.complex": "cf32_le",
    "iq/fpv-video.cf32": "cf32_le",
    "faults/big-endian-cw.iq": "ci16_be",
}


def stored(samples, datatype, peak, bits=None):
    """As a converter of `bits` gives them, left-aligned. A `peak` over 1 clips."""
    number = parse_datatype(datatype).number
    full_scale = 1 if number.kind == "f" else 2 ** (8 * number.itemsize - 1)
    top = 2 ** (min(bits or 32, 8 * number.itemsize) - 1)
    values = pairs(samples) * peak * top / np.abs(pairs(samples)).max()
    return raw(values.round().clip(-top, top - 1) @ [1, 1j] * (full_scale / top), number)


def named(data, datatype):
    found = likelier_datatype(in_memory(data), parse_datatype(datatype))
    return found and found.name


def opened(data, **options):
    return open_recording(data, CaptureOptions(sample_rate_hz=RATE_HZ, **options))


@pytest.mark.parametrize("signal", ORDINARY)
def test_every_wrong_datatype_is_refused_and_the_right_one_named(signal):
    for datatype in DATATYPES:
        data = stored(ORDINARY[signal], datatype, 0.25)
        found = {stated: named(data, stated) for stated in DATATYPES}
        assert found == dict.fromkeys(DATATYPES, datatype) | {datatype: None}


@pytest.mark.parametrize("signal", ORDINARY | AWKWARD)
def test_rightly_described_samples_pass_at_any_level(signal):
    levels = [(0.03, 8), (0.7, 8), (0.05, 16), (0.7, 12), (1, None), (3, None), (30, None)]
    for datatype in DATATYPES:
        for level in levels:
            data = stored((ORDINARY | AWKWARD)[signal], datatype, *level)
            assert named(data, datatype) is None, (datatype, level)


def test_clipped_symbols_are_not_taken_for_noise_of_the_other_sign():
    assert named(stored(SIGNS + 0.1 * NOISE[::-1], "ci16_le", 1.3, 12), "ci16_le") is None


@pytest.mark.parametrize("rms", [2, 10, 60, 400, 2000])
@pytest.mark.parametrize("stated", ["ci8", "cu8", "ci16_be", "cu16_le"])
def test_16_bits_are_recognised_at_any_level(rms, stated):
    values = np.random.default_rng(rms).normal(0, rms, 8192).round()
    assert named(values.astype("<i2").tobytes(), stated) == "ci16_le"


def test_a_long_file_is_judged_from_a_bounded_part_past_its_silence():
    sizes = []

    def fetch(offset, count):
        sizes.append(count)
        return bytes(count) if offset < 1 << 30 else raw(noise_counts(count // 4, offset), "<i2")

    assert likelier_datatype(Span(2 << 30, fetch), parse_datatype("ci8")).name == "ci16_le"
    assert sum(sizes) < 300_000


CI16 = raw(noise_counts(4096), "<i2")
TWO_CHANNELS = np.column_stack((pairs(noise_counts(4096)), np.zeros((4096, 2)))).astype("<i2")
SIGNED_WAV = write.wav(pairs(noise_counts(4096)) * 256 % 65536 - 32768, "PCM_U8")


@pytest.mark.parametrize(
    ("data", "options", "right"),
    [
        (CI16, {"datatype": "ci8"}, "ci16_le"),
        (CI16, {"filename": "a.cu8"}, "ci16_le"),
        (write.sigmf_zip(CI16, "ci16_be"), {}, "ci16_le"),
        (write.sigmf_zip(TWO_CHANNELS.tobytes(), "ci16_be", num_channels=2), {}, "ci16_le"),
        (SIGNED_WAV, {}, "ci8"),
    ],
    ids=["request", "ending", "sigmf", "channels", "wav"],
)
def test_a_refusal_can_be_cured_or_overruled(data, options, right):
    with pytest.raises(InputError, match=f"`datatype={right}`, or `trust_datatype`") as refusal:
        opened(data, **options)
    assert refusal.value.code == "wrong_datatype"
    assert f"look like {right}" in opened(data, **options, trust_datatype=True).notes[-1]

    samples = opened(data, **options | {"datatype": right}).whole().samples
    np.testing.assert_array_equal(samples * (128 if right == "ci8" else 32768), noise_counts(4096))


def test_a_sound_wav_keeps_its_own_datatype():
    data = write.wav(pairs(noise_counts(4096)) * 256, "PCM_U8")
    assert opened(data, datatype="ci8").datatype == "cu8"


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_recordings(reference_data, name):
    data, datatype = (reference_data / name).read_bytes(), REAL_FILES[name]
    for start in range(0, len(data), len(data) // 640 * 16):
        for size in (2048, 16384):
            assert named(data[start : start + size], datatype) is None, (start, size)
    # Mostly zeros, this one reads nearly as well in wider integers.
    tried = ["ci8", "cu8", "cf32_le"] if name == "iq/light.complex16s" else DATATYPES
    found = {stated: named(data, stated) for stated in tried}
    assert found == dict.fromkeys(tried, datatype) | {datatype: None}


def test_jammed_bench_captures(reference_data):
    with zipfile.ZipFile(reference_data / "bench/link-between.zip") as campaign:
        captures = [campaign.read(name) for name in campaign.namelist() if name.endswith("-data")]
    assert {named(data, "ci16_le") for data in captures} == {None}
    for stated in ("ci8", "ci16_be"):
        assert {named(data, stated) for data in captures[::4]} == {"ci16_le"}


@pytest.mark.parametrize("name", ["qirx.uff", "gnuradio-meta.cfile", "rec16.sdriq"])
def test_a_header_is_not_read_as_samples(reference_data, name):
    with pytest.raises(InputError, match="follow a header"):
        opened(reference_data / "faults" / name, datatype="ci16_le")


def test_small_values_in_wide_integers_are_no_real_signal():
    content = (300 * NOISE).view(float).astype("<i4").tobytes()
    assert likelier_datatype(in_memory(content), parse_datatype("ci16_le")) == parse_datatype(
        "ci32_le"
    )


def test_signed_zeros_are_silence():
    content = (0 * NOISE.view(float)).astype("<f4").tobytes()
    assert likelier_datatype(in_memory(content), parse_datatype("cf32_le")) is None
