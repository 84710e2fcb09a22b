import contextlib
import gzip
import hashlib
import io
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.capture import CaptureOptions
from ml.errors import InputError, LimitError, RefusalError
from ml.readers.iq import container, open_recording
from tests.ml.readers import writers as write
from tests.ml.readers.writers import FORMATS, RATE_HZ, noise_counts, pairs, raw

X = noise_counts()
CI16 = raw(X, "<i2")
RATE = {"sample_rate_hz": RATE_HZ}


def opened(source, **options):
    return open_recording(source, CaptureOptions(**options))


def read(source, **options):
    return opened(source, **options).whole().samples


def shape_of(samples):
    """What is left without scale and offset."""
    centred = samples.astype(complex) - samples.astype(complex).mean()
    return centred / np.abs(centred).max()


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(count=st.integers(70, 700), seed=st.integers(0, 99), start=st.integers(0, 720))
def test_every_format_gives_the_same_samples_whole_or_in_part(name, count, seed, start):
    writer, options = FORMATS[name]
    samples = noise_counts(count, seed)
    recording = opened(writer(samples), **options)
    whole = recording.whole().samples

    assert (recording.sample_count, recording.sample_rate_hz) == (count, RATE_HZ)
    assert whole.dtype == np.complex64
    np.testing.assert_allclose(shape_of(whole), shape_of(samples), atol=1e-6)
    np.testing.assert_array_equal(recording.read(start, 50), whole[start : start + 50])


@pytest.mark.parametrize("name", [name for name in FORMATS if name[0] != "c" or name == "csv"])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name):
    writer, options = FORMATS[name]
    data, rng = writer(X[:80]), np.random.default_rng(0)
    filled = np.flatnonzero(np.frombuffer(data, np.uint8))
    refused = 0
    for trial in range(5 if "7.3" in name else 60):  # each refusal of HDF5 starts a process
        damaged = bytearray(data[: rng.integers(len(data))] if trial % 4 == 0 else data)
        for at in filled[: 400 if trial % 2 else None][rng.integers(min(len(filled), 400), size=2)]:
            damaged[at : at + 1] = rng.bytes(1)
        try:
            assert np.isfinite(opened(bytes(damaged), **options).read(0, 1000)).all()
        except RefusalError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("ending", "number", "full_scale"),
    [
        (".cs8", "i1", 128),
        (".complex16s", "i1", 128),
        (".CS16", "<i2", 32768),
        (".complex32s", "<i2", 32768),
        (".cf32", "<f4", 1),
        (".cfile", "<f4", 1),
        (".complex", "<f4", 1),
    ],
)
def test_an_unambiguous_ending_needs_no_datatype(ending, number, full_scale):
    samples = read(raw(X, number), filename=f"a{ending}", **RATE)
    np.testing.assert_array_equal(samples * full_scale, X)


def test_unsigned_bytes_are_centred_between_127_and_128():
    samples = read(bytes([127, 128, 0, 255]), filename="a.cu8", **RATE)
    np.testing.assert_array_equal(samples * 128, [-0.5 + 0.5j, -127.5 + 127.5j])


@pytest.mark.parametrize("values", [range(125, 131), range(128, 140), range(48, 58), [0]])
def test_quiet_bytes_are_not_taken_for_text(values):
    data = bytes(np.random.default_rng(0).choice(values, 2000).tolist())
    assert opened(data, datatype="cu8", **RATE).sample_count == 1000


def test_the_request_overrides_the_rate_and_the_answer_says_so():
    own, asked = (opened(write.wav(pairs(X)), sample_rate_hz=rate) for rate in (None, 1.05e6))
    assert (own.sample_rate_hz, own.sample_rate_source, own.notes) == (RATE_HZ, "file", ())
    assert (asked.sample_rate_hz, asked.sample_rate_source) == (1.05e6, "request")
    assert "1,050,000 Hz was used, not the file's 20,000,000 Hz" in asked.notes[0]


def test_swap_iq():
    samples = read(raw(X, "<f4"), datatype="cf32_le", swap_iq=True, **RATE)
    np.testing.assert_array_equal(samples, X.imag + 1j * X.real)


def with_nan():
    samples = X.copy()
    samples[123:200] = np.nan
    return raw(samples, "<f4")


FLOATS = np.random.default_rng(1).normal(size=(600, 2)) @ [1, 1j]
WAV = write.wav(pairs(X))
REFUSALS = [
    *[
        (CI16, {"filename": f"a.{e}", **RATE}, "give `datatype`")
        for e in ("bin", "raw", "dat", "iq")
    ],
    (CI16, {"datatype": "ci16_le"}, "no default"),
    (CI16, {"datatype": "ci16_le", "sample_rate_hz": float("nan")}, "not a possible sample rate"),
    (CI16, {"datatype": "ci16", **RATE}, "_le or _be"),
    (CI16 + b"\n", {"datatype": "ci16_le", **RATE}, "1 trailing byte"),
    (CI16, {"datatype": "cf32_le", **RATE}, "datatype"),
    (CI16, {"filename": "a.sigmf-data"}, "metadata file is missing"),
    (CI16, {"filename": "a.wav"}, "does not begin like one"),
    (b"", {"datatype": "ci8", **RATE}, "empty"),
    (with_nan(), {"datatype": "cf32_le", **RATE}, "NaN or infinite values, first at sample 123"),
    (raw(FLOATS, "<f8"), {"datatype": "cf32_le", **RATE}, "look like cf64_le"),
    (raw(FLOATS[:40], ">f4"), {"datatype": "cf32_le", **RATE}, "datatype or its byte order"),
    (write.sigmf_zip(raw(FLOATS, "<f4"), "cf64_le"), {}, "look like cf32_le"),
    (write.sigmf_zip(raw(X, "<f4"), "cf64_le"), {}, "look like cf32_le"),
    (b"\n<!DOCTYPE html><p>404 </p> ", {"filename": "a.cs8", **RATE}, "HTML"),
    (b"version https://git-lfs.github.com/spec/v1\n", {"filename": "a.cfile"}, "Git LFS"),
    (b"404: Not Found\n\n", {"datatype": "ci8", **RATE}, "text"),
    (write.sigmf_meta(), {}, "the data file is missing"),
    (write.sigmf_zip(CI16, sha512="0" * 128), {}, "checksum"),
    (write.sigmf_zip(CI16, num_channels="two"), {}, "core:num_channels"),
    (write.sigmf_zip(CI16)[:-30], {}, "damaged"),
    (write.zipped({"a.wav": WAV, "b.wav": WAV}), {}, "2 captures"),
    (gzip.compress(gzip.compress(gzip.compress(gzip.compress(WAV)))), {}, "nested"),
    (WAV, {"channel": 1}, "no channel 1"),
    (WAV[:-100], {}, "100 bytes of samples are missing"),
    (WAV + CI16 * 3, {}, "follow the samples"),
    (write.wav(pairs(X), "ULAW"), {}, "companded"),
    (write.iqtar(pairs(X), count=700), {}, "states 700 samples and holds 600"),
    (write.mat5(rx=X, tx=X), RATE, "rx, tx"),
    (write.mat5(rx=X), {"variable": "tx", **RATE}, "no numeric variable 'tx'"),
    (write.mat5(rx=X, fs=1e6, sample_rate=2e6), {}, "sample_rate_hz"),
    (write.npy(np.array([{"a": 1}], object)), RATE, "not samples"),
    (write.npy(X.real), RATE, "rf64_le.*cf64_le"),
    (write.npy(np.zeros((100, 100), complex)), RATE, "not one capture"),
    (write.npy(X)[:-16], RATE, "cut short"),
    (write.text(X, "Time (s),CH1 (V)\n"), RATE, "not I and Q"),
    (write.text(np.arange(50) + 1j * X.imag[:50], ""), RATE, "not I and Q"),
    (b"I,Q\n1,2\n3,\n5,6\n", RATE, "Line 3"),
    (b"1,x\n3,4\n5,6\n", RATE, "Line 1"),
    (b"I,Q\nabout 1,2\n3,4\n5,6\n", RATE, "Line 2"),
    (b"1,2,3\n4,5,6\n", RATE, "3 columns"),
    (b"I,Q\n1,2\n#DIV/0!,4\n5,6\n", RATE, "Line 3"),
    (b"I;Q\n#NV;#NV\n3;4\n5;6\n", RATE, "Line 2"),
    (b't,I,Q\n0.001,"1,234",12\n0.002,-7,"2,047"\n', RATE, "1,234 could have decimals"),
    (write.zipped({"a.wav": WAV}, zipfile.ZIP_BZIP2), {}, "other than Deflate"),
    (write.iqtar(pairs(X))[:4000], {}, "cut short"),
    (b"1,234;12\n-7;2,047\n", RATE, "decimals or thousands"),
]


@pytest.mark.parametrize(("data", "options", "cause"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_refusal_names_the_cause(data, options, cause):
    with pytest.raises(InputError, match=cause):
        read(data, **options)


@pytest.mark.parametrize("samples", [FLOATS, FLOATS.astype("c8"), X, X * 2**20 + 1, 0 * X + 0.1])
def test_true_doubles_are_not_taken_for_singles(samples):
    np.testing.assert_allclose(read(raw(samples, "<f8"), datatype="cf64_le", **RATE), samples, 1e-6)


def test_the_request_corrects_a_wrong_sigmf_datatype():
    data = write.sigmf_zip(raw(X, "<f4"), "cf64_le")
    np.testing.assert_array_equal(read(data, datatype="cf32_le"), X)


@pytest.mark.parametrize("offset", [0, 5000])
def test_sigmf_headers_trailer_segments_and_checksum(offset):
    data = b"abc" + CI16[:400] + b"defgh" + CI16[400:] + b"z"
    captures = [
        {"core:sample_start": offset, "core:header_bytes": 3, "core:frequency": 433e6},
        {"core:sample_start": offset + 100, "core:header_bytes": 5, "core:frequency": 868e6},
    ]
    checksum = hashlib.sha512(data).hexdigest().upper()
    fields = {"trailing_bytes": 1, "sha512": checksum, "offset": offset}
    recording = opened(write.sigmf_zip(data, "ci16_le", captures, **fields))

    np.testing.assert_array_equal(recording.whole().samples * 32768, X)
    assert (recording.centre_frequency_hz, recording.retunes) == (433e6, ((100, 868e6),))


@given(
    segments=st.lists(st.tuples(st.binary(max_size=9), st.integers(1, 100)), min_size=1, max_size=6)
)
def test_sigmf_segments_are_read_without_their_headers(segments):
    data, captures, start = b"", [], 0
    for header, count in segments:
        data += header + raw(X[start : start + count], "<i2")
        captures.append({"core:sample_start": start, "core:header_bytes": len(header)})
        start += count
    samples = read(write.sigmf_zip(data, "ci16_le", captures))
    np.testing.assert_array_equal(samples * 32768, X[:start])


def test_sigmf_without_sample_start_as_sdrangel_writes_it():
    captures = [{"core:length": 200, "core:frequency": 1e9}, {"core:frequency": 2e9}]
    recording = opened(write.sigmf_zip(raw(X, "<i4"), "ci32_le", captures))
    assert (recording.sample_count, recording.retunes) == (600, ((200, 2e9),))


def test_sigmf_channels():
    data = write.sigmf_zip(raw(X, "<f4"), "cf32_le", num_channels=2)
    assert "Channel 0 of 2" in opened(data).notes[0]
    np.testing.assert_array_equal(read(data), X[0::2])
    np.testing.assert_array_equal(read(data, channel=1), X[1::2])


def test_sigmf_pairs_in_a_folder(tmp_path):
    files = {
        "a.b.sigmf-meta": write.sigmf_meta(),
        "a.b.sigmf-data": CI16,
        "c.sigmf-meta": write.sigmf_meta(dataset="c.dat"),
        "c.dat": CI16,
        "d.wav": WAV,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    assert [opened(tmp_path / name).format for name in files] == ["sigmf"] * 4 + ["wav"]
    for name in files:
        np.testing.assert_array_equal(read(tmp_path / name) * 32768, X)


def test_sigmf_metadata_cannot_name_a_file_outside_the_upload(tmp_path):
    (tmp_path / "other").write_bytes(CI16)
    (tmp_path / "stored").write_bytes(write.sigmf_meta(dataset="other"))
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.sigmf-meta").write_bytes(write.sigmf_meta(dataset="../other"))
    for name in ("stored", "in/a.sigmf-meta"):
        with pytest.raises(InputError, match="data file is missing"):
            opened(tmp_path / name, filename="a.sigmf-meta")


def test_a_recording_is_chosen_from_an_archive_by_name():
    data = write.zipped({"x/a.wav": WAV, "x/b.wav": write.wav(pairs(X[:9])), "__MACOSX/._a": b""})
    assert opened(data, variable="b").sample_count == 9
    data = write.zipped({"a.mat": write.mat5(iq=X), "b.mat": write.mat5(iq=X[:20])})
    assert opened(data, variable="b.mat", **RATE).sample_count == 20


def test_archives_are_limited(monkeypatch):
    monkeypatch.setattr(container, "ALWAYS_UNPACKED_BYTES", 1000)
    bomb = bytes(4 << 20)
    for data in (gzip.compress(bomb), write.zipped({"a.cs8": bomb}), write.mat5(x=np.zeros(2**19))):
        with pytest.raises(LimitError, match="unpacks to over"):
            opened(data, datatype="ci8", **RATE)
    with pytest.raises(LimitError, match="over 1,000 files"):
        opened(write.zipped({str(n): b"" for n in range(1001)}))


def test_every_data_chunk_of_a_wav_is_read():
    chunks = [(b"JUNK", b"odd"), (b"auxi", bytes(32) + struct.pack("<I", 77500) + bytes(32))]
    for at in range(0, len(CI16), 400):
        chunks += [(b"kiwi", bytes(10)), (b"data", CI16[at : at + 400])]
    recording = opened(write.riff(*chunks, (b"LIST", b"INFO")))

    assert recording.centre_frequency_hz == 77500
    np.testing.assert_array_equal(recording.whole().samples * 32768, X)
    np.testing.assert_array_equal(recording.read(95, 210) * 32768, X[95:305])


@given(cuts=st.sets(st.integers(1, 599), max_size=5), other=st.binary(max_size=9))
def test_a_wav_is_read_whole_however_it_is_cut_into_chunks(cuts, other):
    chunks = []
    for part in np.split(X, sorted(cuts)):
        chunks += [(b"data", raw(part, "<i2")), (b"note", other)]
    np.testing.assert_array_equal(read(write.riff(*chunks)) * 32768, X)


@pytest.mark.parametrize("size", [0, 0xFFFF_FFFF])
def test_a_wav_that_was_never_closed_is_read_to_its_end(size):
    data = write.riff((b"data", b""))[:-4] + struct.pack("<I", size) + CI16
    np.testing.assert_array_equal(read(data) * 32768, X)


def test_a_real_signal_becomes_its_analytic_signal():
    phase = 2 * np.pi * 0.2 * np.arange(20_000)
    real = np.cos(phase) + 0.5 * np.cos(phase / 8)
    recording = opened(write.wav(real, "FLOAT"))
    whole = recording.whole().samples

    assert "analytic signal" in recording.notes[0]
    np.testing.assert_allclose(whole[300:-300], scipy.signal.hilbert(real)[300:-300], atol=1e-3)
    np.testing.assert_allclose(recording.read(9000, 77), whole[9000:9077], atol=1e-5)


def test_iqtar_is_in_volts():
    polar = np.column_stack((np.abs(X), np.angle(X)))
    for data in (
        write.iqtar(pairs(X), scale=0.25, name="Größe", encoding="cp1252", format=0),
        write.iqtar(pairs(X), number="int16", scale=0.25),
        write.iqtar(polar, "polar", scale=0.25),
    ):
        np.testing.assert_allclose(read(data), X / 4, atol=1e-4)


def test_mat_goes_by_content_and_by_variable():
    data = write.mat5(rx=X, tx=2 * X, label="roof", fc=2.44e9)
    recording = opened(data, filename="saved_v73.mat", variable="tx", **RATE)
    np.testing.assert_array_equal(recording.whole().samples, 2 * X)
    assert recording.centre_frequency_hz == 2.44e9


@given(
    name=st.from_regex(r"x[a-z0-9_]{0,20}", fullmatch=True),
    number=st.sampled_from(["i1", "u1", "i2", "u2", "i4", "f4", "f8"]),
    count=st.integers(16, 99),
    as_rows=st.booleans(),
    compress=st.booleans(),
)
def test_what_scipy_saved_as_mat_is_read_back(name, number, count, as_rows, compress):
    values = np.abs(pairs(X[:count])).astype(number)
    variables = {"note": "roof", name: values.T if as_rows else values, "cells": np.array([{}])}
    samples = read(write.mat5(compress, **variables), **RATE)
    np.testing.assert_allclose(shape_of(samples), shape_of(values @ [1, 1j]), atol=1e-4)


def test_mat_doubles_that_are_stored_as_bytes_keep_their_values():
    values = np.arange(200, dtype=np.uint8).reshape(100, 2)
    data = bytearray(write.mat5(False, x=values))
    data[144] = 6  # the class becomes double, as MATLAB saves small whole numbers
    np.testing.assert_array_equal(read(bytes(data), **RATE), values @ [1, 1j])


def test_mat73_cannot_read_other_files(tmp_path):
    (tmp_path / "other").write_bytes(raw(X, "<f8"))
    out = io.BytesIO(write.mat73(fs=1.0))
    with pytest.importorskip("h5py").File(out, "r+") as file:
        file.create_dataset("x", (600, 2), "f8", external=[(tmp_path / "other", 0, 9600)])
    with pytest.raises(InputError, match="no array of samples"):
        opened(out.getvalue())


def test_a_flat_array_is_interleaved_on_request():
    np.testing.assert_array_equal(read(write.npy(pairs(X).ravel()), datatype="cf64_le", **RATE), X)


@pytest.mark.parametrize(
    "data",
    [
        write.text(X / 8, ""),
        b"\xef\xbb\xbf" + write.text(X / 8, "", "{},{}\r\n") + b",\r\n\r\n",
        write.text(X / 8, "Bench 3\n\nReal (V);Imag (V)\n", "{:.4f};{:.4f};\n").replace(b".", b","),
        write.text(X / 8, "Q\tI\n", "{1}\t{0}\n").decode().encode("utf-16"),
        write.text(X / 8, "# µV\n", "  {:.7e}   {:.7e}\n"),
        write.text(X / 8, ",I,Q\n", '7,"{}","{}"\n'),
        write.text(X / 8, "I,Q,Remark\n", "{},{},ok\n"),
    ],
    ids=["bare", "excel", "european", "utf-16, Q first", "spaces", "indexed and quoted", "remarks"],
)
def test_csv_as_people_save_it(data):
    np.testing.assert_array_equal(read(data, filename="a.csv", **RATE), X / 8)


@given(
    separator=st.sampled_from(",;\t "),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.text("µé ", max_size=4),
)
def test_a_long_csv_is_read_in_any_unicode_encoding(separator, encoding, title):
    samples = np.tile(X, 4)  # longer than the start that tells the encoding
    text = write.text(samples, f"# {title}\n", separator.join(["{:g}", "{:g}\n"])).decode()
    data = text.replace("-", "\u2212").encode(encoding)
    np.testing.assert_array_equal(read(data, filename="a.csv", **RATE), samples)


@pytest.mark.parametrize("line", ["# Sample rate: 20 MHz", "XDelta,5E-08", "fs_hz,2e7"])
def test_csv_states_its_rate_above_the_samples(line):
    assert opened(write.text(X, f"{line}\nI,Q\n")).sample_rate_hz == RATE_HZ


@pytest.mark.parametrize(
    "name", ["ci16_le", "sigmf archive", "rf64", "iq.tar", "mat 5", "npy rows"]
)
def test_a_part_costs_memory_for_that_part_only(name, tmp_path):
    writer, options = FORMATS[name]
    (tmp_path / "small").write_bytes(writer(X))
    (tmp_path / "large").write_bytes(writer(np.tile(X, 5000)))
    opened(tmp_path / "small", **options)
    with contextlib.ExitStack() as stack:
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        part = opened(tmp_path / "large", **options).read(600 * 4000, 600)
        assert tracemalloc.get_traced_memory()[1] < 9 << 20
    np.testing.assert_allclose(shape_of(part), shape_of(X), atol=1e-6)


def test_raw_samples_load_no_heavy_library():
    code = (
        "import sys, ml.readers.iq;"
        "assert not {'scipy', 'h5py', 'sigmf', 'polars', 'soundfile'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
