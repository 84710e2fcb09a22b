"""Capture files, written by each format's own library wherever there is one."""

import gzip
import io
import json
import struct
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import sigmf
import soundfile

RATE_HZ = 20e6


def pairs(samples):
    return np.column_stack((samples.real, samples.imag))


def noise_counts(count=600, seed=0, rms=25):
    """Whole numbers that fit in 8 bits, so that every format holds them exactly."""
    values = np.random.default_rng(seed).normal(0, rms, (count, 2)).round().clip(-127, 127)
    return values @ [1, 1j]


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(files, **options):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", **options) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def raw(samples, number):
    number = np.dtype(number)
    values = pairs(samples)
    if number.kind == "u":
        values = values + 2 ** (8 * number.itemsize - 1)
    return values.astype(number).tobytes()


def sigmf_meta(datatype="ci16_le", captures=({"core:sample_start": 0},), **fields):
    header = {"datatype": datatype, "sample_rate": RATE_HZ, "version": "1.2.0", **fields}
    core = {f"core:{key}": value for key, value in header.items()}
    return json.dumps({"global": core, "captures": captures, "annotations": []}).encode()


def sigmf_zip(data, *arguments, **fields):
    return zipped({"a.sigmf-meta": sigmf_meta(*arguments, **fields), "a.sigmf-data": data})


def sigmf_archive(samples):
    recording = sigmf.fromarray(samples.astype(np.complex64))
    recording.set_global_field("core:sample_rate", RATE_HZ)
    with tempfile.TemporaryDirectory() as folder:
        return Path(recording.archive(Path(folder, "a.sigmf"))).read_bytes()


def wav(values, subtype="PCM_16", format="WAV"):
    out = io.BytesIO()
    values = values.astype(np.float32 if subtype in ("FLOAT", "DOUBLE") else np.int16)
    soundfile.write(out, values, int(RATE_HZ), subtype, format=format)
    return out.getvalue()


def riff(*chunks):
    """16-bit stereo, with these (name, content) chunks."""
    header = (b"fmt ", struct.pack("<HHIIHH", 1, 2, int(RATE_HZ), int(RATE_HZ) * 4, 4, 16))
    body = b"".join(
        name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)
        for name, data in (header, *chunks)
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def iqtar(values, form="complex", number="float32", scale=1, name="File", count=None, **options):
    data_name = f"{name}.{form}.1ch.{number}"
    xml = f"""<?xml version="1.0" encoding="UTF-8"?>
    <RS_IQ_TAR_FileFormat fileFormatVersion="1">
      <Samples>{count or len(values)}</Samples><Clock unit="Hz">2e+007</Clock>
      <Format>{form}</Format><DataType>{number}</DataType>
      <ScalingFactor unit="V">{scale}</ScalingFactor><DataFilename>{data_name}</DataFilename>
    </RS_IQ_TAR_FileFormat>"""
    files = {f"{name}.xml": xml.encode(), data_name: values.astype(number).tobytes()}
    return tarred(files, **options)


def mat5(compress=True, **variables):
    out = io.BytesIO()
    scipy.io.savemat(out, variables, do_compression=compress)
    return out.getvalue()


def mat73(**variables):
    """As MATLAB writes it: transposed, and complex numbers as a compound."""
    h5py = pytest.importorskip("h5py")
    out = io.BytesIO()
    with h5py.File(out, "w", userblock_size=512) as file:
        for name, value in variables.items():
            value = np.ascontiguousarray(np.atleast_2d(value).T)
            if value.dtype.kind == "c":
                value = value.view([("real", value.real.dtype), ("imag", value.real.dtype)])
            dataset = file.create_dataset(name, data=value, compression="gzip")
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    return (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM") + out.getvalue()[128:]


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def text(samples, header="I,Q\n", line="{:g},{:g}\n"):
    return (header + "".join(line.format(*pair) for pair in pairs(samples))).encode()


def _raw_format(datatype, number):
    return lambda x: raw(x, number), {"datatype": datatype, "sample_rate_hz": RATE_HZ}


_RATE = {"sample_rate_hz": RATE_HZ}

# name: (writer of 8-bit whole numbers, the options that its reader needs)
FORMATS = {
    "ci8": _raw_format("ci8", "i1"),
    "cu8": _raw_format("cu8", "u1"),
    **{
        f"c{kind}{bits}_{ending}": _raw_format(
            f"c{kind}{bits}_{ending}", f"{order}{kind}{bits // 8}"
        )
        for kind, bits in [("i", 16), ("u", 16), ("i", 32), ("u", 32), ("f", 32), ("f", 64)]
        for ending, order in [("le", "<"), ("be", ">")]
    },
    "tiny floats": (lambda x: raw(x * 1e-9, "<f4"), {"filename": "a.cfile", **_RATE}),
    "gzip": (lambda x: gzip.compress(raw(x, "i1")), {"filename": "a.cs8.gz", **_RATE}),
    "sigmf archive": (sigmf_archive, {}),
    "sigmf zip": (lambda x: sigmf_zip(raw(x, "<i2")), {}),
    "stored zip": (lambda x: zipped({"é/a.wav": wav(pairs(x))}, zipfile.ZIP_STORED), {}),
    "wav 8": (lambda x: wav(pairs(x) * 256, "PCM_U8"), {}),
    "wav 16": (lambda x: wav(pairs(x)), {}),
    "wav 24": (lambda x: wav(pairs(x), "PCM_24", "WAVEX"), {}),
    "wav 32": (lambda x: wav(pairs(x), "PCM_32"), {}),
    "wav float": (lambda x: wav(pairs(x), "FLOAT"), {}),
    "wav double": (lambda x: wav(pairs(x), "DOUBLE"), {}),
    "rf64": (lambda x: wav(pairs(x), format="RF64"), {}),
    "iq.tar": (lambda x: iqtar(pairs(x), scale=3.5), {}),
    "iq.tar int16": (lambda x: iqtar(pairs(x), number="int16", scale=1e-5), {}),
    "mat 5": (lambda x: mat5(False, iq=x, fs=RATE_HZ), {}),
    "mat 7": (lambda x: mat5(Y=x.astype(np.complex64)[:, None], XDelta=1 / RATE_HZ), {}),
    "mat I and Q": (lambda x: mat5(Q=x.imag, I=x.real, sample_rate_mhz=20), {}),
    "mat struct": (lambda x: mat5(rx={"note": "roof", "iq": x, "Fs": RATE_HZ}), {}),
    "mat 7.3": (lambda x: mat73(iq=x, fs=RATE_HZ), {}),
    "mat 7.3 columns": (lambda x: mat73(Ch1_Data=pairs(x), Ch1_Clock_Hz=RATE_HZ), {}),
    "npy": (npy, _RATE),
    "npy columns": (lambda x: npy(pairs(x).astype(">i2")), _RATE),
    "npy rows": (lambda x: npy(np.array([x.real, x.imag])), _RATE),
    "npy fortran": (lambda x: npy(np.asfortranarray(pairs(x))), _RATE),
    "npy fields": (lambda x: npy(pairs(x).view([("i", "f8"), ("q", "f8")])), _RATE),
    "csv": (text, _RATE),
}
