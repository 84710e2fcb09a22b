import io
import json
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ml.errors import InputError, LimitError
from ml.family import ReadOptions, files_in
from ml.link.campaign import load_campaign
from ml.link.susceptibility import susceptibility
from ml.link.types import Telemetry
from ml.plots.style import to_png
from ml.plots.susceptibility import susceptibility_figure
from ml.readers.batch import read_batch
from ml.readers.campaign import captures, read_campaign

NAN = np.nan


def samples(name, count=64):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return rng.normal(size=2 * count).astype(np.float32).view(np.complex64)


def sigmf(*names, annotations=(), **fields):
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 20e6, **fields},
        "captures": [{"core:sample_start": 0, "core:frequency": 1430e6}],
        "annotations": annotations,
    }
    return {f"{name}.sigmf-meta": json.dumps(meta) for name in names} | {
        f"{name}.sigmf-data": samples(name).tobytes() for name in names
    }


def lines(*rows):
    return "\n".join(rows)


@pytest.fixture
def upload(tmp_path):
    """A table on its own, or a zip of named files."""

    def upload(content):
        path = tmp_path / "upload"
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            with zipfile.ZipFile(path, "w") as file:
                for name, data in content.items():
                    file.writestr(name, data)
        return path

    return upload


@pytest.fixture
def read(upload, tmp_path):
    def read(content, **options):
        into = Path(tempfile.mkdtemp(dir=tmp_path))
        try:
            findings = read_campaign(upload(content), ReadOptions(**options), into)
        except Exception:
            assert not list(into.iterdir())
            raise
        read.files = files_in(into)
        assert bool(read.files) != bool(findings.bad_rows)
        return findings, load_campaign(read.files) if read.files else None

    return read


def with_snr(header, *rows):
    return lines(f"{header},snr", *(f"{row},{number}" for number, row in enumerate(rows)))


def test_a_lab_folder(read):
    table = lines(
        "EMS test, May",
        "",
        "Capture file;Sweep;Jammer type;Injected power (dBm);Lock-loss power [dBm];Offset (MHz);"
        "BW/kHz;AGC (mV);SNR;BER;Baseline SNR (dB)",
        r"C:\Users\lab\May\Captures\a.sigmf-data;1;Tone;-16,5;-10,5;1,5;0;1350;6,5;0,1%;20",
        r".\captures\B.sigmf-meta;1;CW;-10,5;-10,5;1,5;0;1400;1;8e-2;20",
        "c;2;AWGN;-3;0;-2;500;1500;3;<1e-6;21",
        "captures/d.sigmf-meta;;clean;off;;;;1200;21;0;21",
    )
    names = [f"May/captures/{name}" for name in "abcde"]
    findings, campaign = read(
        {"May/labels.csv": table, "May/README.txt": "type, run", "__MACOSX/May/._labels.csv": ""}
        | {"May/equipment.csv": "file,power\ngenerator.pdf,3"}
        | sigmf(*names)
    )
    labels = campaign.labels
    assert labels.interference.tolist() == ["cw", "cw", "wgn", "none"]
    np.testing.assert_equal(labels.margin_db, [6, 0, 3, NAN])
    np.testing.assert_equal(labels.offset_hz, [1.5e6, 1.5e6, -2e6, NAN])
    np.testing.assert_equal(labels.bandwidth_hz, [0, 0, 500e3, NAN])
    assert campaign.telemetry(0) == Telemetry(1.35, 6.5, 0.001, baseline_snr_db=20)
    assert labels.run[0] == labels.run[1] != labels.run[2] != labels.run[3]
    for row in range(4):
        np.testing.assert_equal(campaign.capture(row).samples, samples(names[row]))
    assert findings.class_counts == {"cw": 2, "none": 1, "wgn": 1}
    assert findings.level_counts == {"6 dB": 1, "3 dB": 1, "0 dB": 1}
    assert findings.columns["Offset (MHz)"] == "offset_hz, converted from MHz"
    assert "'Sweep'" in findings.split_basis
    assert any("May/captures/e.sigmf-meta" in note for note in findings.notes)


def test_users_own_classes_are_kept_in_one_spelling(read):
    kinds = ["LTE 1.4", "lte_1.4", "LTE 1.4", "LTE 14", "A+", "A-", "No interference", "cw."]
    _, campaign = read(with_snr("type,margin", *(f"{kind},3" for kind in kinds)))
    assert campaign.labels.interference.tolist() == [
        *["LTE 1.4"] * 3,
        "LTE 14",
        "A+",
        "A-",
        "none",
        "cw",
    ]
    assert campaign.capture(0) is None


@pytest.mark.parametrize(
    ("header", "cells", "margins_db", "bound"),
    [
        ("lock loss power", ["-4", "-4", "-4"], [6, 3, 0], False),
        ("lock loss power", ["", "", "-3"], [7, 4, 1], False),
        ("Lock lost at (mW)", ["1", "1", "1"], [10, 7, 4], False),
        ("lock loss power", ["", "", ""], [6, 3, 0], True),
        ("lock loss power", ["never", "n/a", "Not reached"], [6, 3, 0], True),
        ("lock loss power", [">10", "> 10", "\u226510 dBm"], [20, 17, 14], True),
        ("lock loss power", ["", ">10", ""], [20, 17, 14], True),
        ("lock loss power,max power", [",5", ",5", ",5"], [15, 12, 9], True),
        ("Lock lost?", ["no", "YES", "yes"], [3, 0, -3], False),
        ("Lock lost?", ["no", "no", "FALSE"], [6, 3, 0], True),
        ("lock loss power,lost lock", ["0,no"] * 3, [10, 7, 4], True),
        ("margin", [">9", ">6", ">3"], [9, 6, 3], True),
        ("margin", ["never"] * 3, [6, 3, 0], True),
        ("margin,lock loss power", ["9,never", "6,never", "3,never"], [9, 6, 3], True),
        ("margin,margin_is_lower_bound", ["9,true", "6,1", "3,yes"], [9, 6, 3], True),
    ],
)
def test_margins_and_bounds(read, header, cells, margins_db, bound):
    rows = [f"a,cw,{power},{cell}" for power, cell in zip((-10, -7, -4), cells, strict=True)]
    _, campaign = read(with_snr(f"run,type,power (dBm),{header}", *rows))
    assert campaign.labels.margin_db.tolist() == margins_db
    assert campaign.labels.margin_is_lower_bound.tolist() == [bound] * 3


def test_powers_need_a_common_scale(read):
    _, campaign = read(with_snr("type,power (dBµV),lock loss power (dBuV)", "cw,80,86"))
    assert campaign.labels.margin_db.tolist() == [6]
    for header in ("power,lock loss power", "power (dBµV),lock loss power (dBm)"):
        with pytest.raises(InputError, match="common unit"):
            read(with_snr(f"type,{header}", "cw,1,4"))


def test_vague_headers_count_only_with_a_fitting_unit(read):
    header = "type,margin,Level,Loss (dB),Frequency,Threshold (%)"
    findings, _ = read(with_snr(header, "cw,6,stable,2,L band,8"))
    assert list(findings.columns.values()).count("not used") == 4
    assert read(with_snr("type,Level/dBm,Threshold (dBm)", "cw,1,4"))[0].level_counts == {"3 dB": 1}


def test_a_repeat_that_held_lock_does_not_borrow_from_one_that_lost_it(read):
    rows = ["cw,1,3,9", "cw,1,9,9", "cw,1,0,", "cw,1,2,"]
    _, campaign = read(with_snr("type,offset_mhz,jsr,lock_loss_jsr", *rows))
    assert campaign.labels.margin_db.tolist() == [6, 0, 2, 0]
    assert campaign.labels.margin_is_lower_bound.tolist() == [False, False, True, True]


def test_margins_that_cannot_be_right(read):
    findings, _ = read(with_snr("type,margin,power,lock loss power", "cw,6,-6,0", "cw,6,-3,0"))
    assert [bad.row for bad in findings.bad_rows] == [3]
    with pytest.raises(InputError, match="not -6"):
        read(with_snr("type,margin", "cw,-6", "cw,0"))
    with pytest.raises(InputError, match="'Reserve'"):
        read(with_snr("type,Reserve", "cw,6"))
    assert read(with_snr("type,Reserve", "cw,6"), columns={"margin_db": "Reserve"})[
        0
    ].level_counts == {"6 dB": 1}
    assert read(with_snr("type", "cw"), columns={"margin_db": ""})[0].level_counts == {
        "no margin": 1
    }


@pytest.mark.parametrize("run", ["", "run"])
def test_without_runs_rows_are_grouped_by_generator_settings(read, run):
    rows = ["cw,1,0,6", "wgn,1,0,6", "cw,2,0,6", "cw,1,0,3", "wgn,1,5,6", "none,,,", "none,,,"]
    numbered = [f"{number},{row}" for number, row in enumerate(rows)]
    findings, campaign = read(with_snr(f"{run},type,offset_mhz,bw_mhz,margin", *numbered))
    assert len(set(campaign.labels.run)) == 6
    assert campaign.labels.run[0] == campaign.labels.run[3]
    assert "generator settings" in findings.split_basis
    assert "offset_mhz, bw_mhz" in findings.split_basis


def test_a_split_on_single_rows_says_so(read):
    assert "single rows" in read(with_snr("type,margin", "cw,6", "cw,3"))[0].split_basis


def test_offsets_follow_from_the_generator_frequency(read):
    table = lines("file,type,margin,Frequency (GHz)", "a,cw,1,1.4315", "b,cw,1,1.429")
    _, campaign = read({"t.csv": table} | sigmf("a", "b"))
    assert campaign.labels.offset_hz.tolist() == [1.5e6, -1e6]


def test_copies_are_reported_and_share_a_side_of_the_split(read):
    files = sigmf("a", "b", "c", "d", "e")
    files["c.sigmf-data"] = files["a.sigmf-data"]
    rows = ["a,1,cw,6", "b,1,cw,3", "c,2,cw,6", "d,2,cw,3", "e,3,cw,3", "e,3,cw,3"]
    findings, campaign = read({"t.csv": lines("file,run,type,margin", *rows)} | files)
    assert findings.duplicate_rows == [4, 7]
    assert campaign.labels.run.tolist() == ["1", "1", "1", "1", "3", "3"]


def test_every_bad_row_is_listed_and_nothing_is_kept(read, tmp_path):
    (tmp_path / "private.cf32").write_bytes(samples("private").tobytes())
    causes = {
        "a,cw,6": None,
        "a,wgn,6": "row 2 gives the same capture another type",
        "missing,cw,6": "not in the upload",
        "../private.cf32,cw,6": "outside the upload",
        "../../../private.cf32,cw,6": "outside the upload",
        f"{tmp_path}/private.cf32,cw,6": "not in the upload",
        "b,cw,six": "not a number",
        "c,,6": "type is empty",
        "nan.cf32,cw,6": "nan.cf32: ",
        "raw.bin,cw,6": "datatype",
        "twin,cw,6": "fits 2 files",
        "day1/x.cf32,cw,6": None,
        "day2/x.cf32,cw,6": "not in the upload",
        ",cw,6": "file is empty",
    }
    files = sigmf("a", "b", "c", "one/twin", "two/twin") | {
        "t.csv": lines("file,type,margin", *causes),
        "nan.cf32": np.full(64, NAN, np.complex64).tobytes(),
        "raw.bin": samples("raw").tobytes(),
        "day1/x.cf32": samples("x").tobytes(),
    }
    findings, _ = read(files, sample_rate_hz=1e6)
    expected = {row: cause for row, cause in enumerate(causes.values(), 2) if cause}
    assert [bad.row for bad in findings.bad_rows] == list(expected)
    assert all(expected[bad.row] in bad.cause for bad in findings.bad_rows), findings.bad_rows


def test_the_table_may_describe_raw_files_and_parts_of_them(read):
    header = "file,type,margin,datatype,Sample rate (MS/s),sample_start,sample_count"
    table = lines(header, "a.bin,cw,1,cf32_le,2,,", "a.bin,cw,1,cf32_le,2,8,16", "b.csv,cw,1,,4,,")
    text = lines("I,Q", *(f"{n},{-n}" for n in range(20)))
    _, campaign = read({"t.tsv": table, "a.bin": samples("a").tobytes(), "b.csv": text})
    assert campaign.sample_rates_hz.tolist() == [2e6, 2e6, 4e6]
    np.testing.assert_equal(campaign.capture(1).samples, samples("a")[8:24])
    assert campaign.capture(2).samples[3] == 3 - 3j


def test_naming_one_capture_again_and_again_is_limited(read, monkeypatch):
    monkeypatch.setattr(captures, "MAX_TOTAL_SAMPLES", 1000)
    with pytest.raises(LimitError, match="1,000 samples"):
        read({"t.csv": lines("file,type,margin", *["a,cw,1"] * 20)} | sigmf("a"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (sigmf("a"), "no labels"),
        (sigmf("a") | {"t.csv": "Datei,type,margin,snr\na,cw,1,1"}, "file=HEADER"),
        (sigmf("a") | {"t.csv": "file,Art,margin\na,cw,1"}, "t.csv: .*interference=HEADER"),
        (dict.fromkeys(["a.csv", "b.csv"], "type,margin,snr\ncw,1,1"), "a.csv, b.csv"),
        ("file,type,margin\na,cw,1", "neither captures nor telemetry"),
        ("type,margin,AGC (dB),baseline AGC (V)\ncw,1,1,1", "one unit"),
    ],
)
def test_refusals_name_their_cause(read, files, cause):
    with pytest.raises(InputError, match=cause):
        read(files)


def test_labels_in_sigmf_annotations(read):
    def part(start, label, **fields):
        ours = {f"emigauge:{name}": value for name, value in fields.items()}
        return {"core:sample_start": start, "core:sample_count": 16, "core:label": label, **ours}

    band = {"core:freq_lower_edge": 1431e6, "core:freq_upper_edge": 1433e6}
    annotations = [
        part(0, "AWGN", margin_db=6, snr_db=9) | band,
        {"core:sample_start": 8, "core:comment": "door opened"},
        part(32, "clean"),
    ]
    files = sigmf("a", annotations=annotations, **{"lab:baseline_snr_db": 20, "antenna:type": "x"})
    files |= sigmf("b", annotations=[{"core:sample_start": 0, "core:label": "tone"}])
    findings, campaign = read(files)
    assert campaign.labels.interference.tolist() == ["wgn", "none", "cw"]
    assert (campaign.labels.offset_hz[0], campaign.labels.bandwidth_hz[0]) == (2e6, 2e6)
    assert campaign.labels.margin_db[0] == 6
    assert campaign.telemetry(0) == Telemetry(snr_db=9, baseline_snr_db=20)
    np.testing.assert_equal(campaign.capture(1).samples, samples("a")[32:48])
    np.testing.assert_equal(campaign.capture(2).samples, samples("b"))
    assert any("no core:label" in note for note in findings.notes)

    files |= sigmf("c", annotations=[part(60, "cw"), part(0, "cw", ber=7)]) | {"d.sigmf-meta": "{"}
    bad = read(files)[0].bad_rows
    assert [(b.row, b.cause.split(":")[0]) for b in bad] == [
        (4, "c.sigmf-meta"),
        (5, "c.sigmf-meta"),
        (6, "d.sigmf-meta"),
    ]


def test_the_reference_campaign(reference_data, tmp_path):
    findings = read_campaign(reference_data / "bench/link-campaign.zip", ReadOptions(), tmp_path)
    assert findings.class_counts == {"bpsk": 440, "cw": 440, "none": 120, "wgn": 440}
    assert findings.level_counts == {"6 dB": 330, "3 dB": 330, "1 dB": 330, "0 dB": 330}
    assert len(susceptibility(files_in(tmp_path)).sweeps) == 330


def test_lock_loss_levels_recover_the_law_behind_a_campaign(read):
    def lock_loss_db(offset_mhz, bandwidth_mhz):
        return offset_mhz**2 + bandwidth_mhz / 2

    rows = [
        f"{kind},{offset},{bandwidth},{margin},{lock_loss_db(offset, bandwidth) - margin}"
        for kind, bandwidths in (("cw", [0]), ("_$wgn", [2, 4, 6]))
        for offset in (-1, 0, 2)
        for bandwidth in bandwidths
        for margin in (6, 0)
    ]
    read(with_snr("type,offset_mhz,bw_mhz,margin,jsr", *rows, "cw,5,0,>6,30", "none,,,,"))
    found = susceptibility(read.files)
    curves = {curve.interference: curve for curve in found.against_offset}
    assert (curves["cw"].frequency_hz, curves["cw"].lock_loss_level) == ([-1e6, 0, 2e6], [1, 0, 4])
    assert [(c.offset_range_hz[0], c.lock_loss_level) for c in found.against_bandwidth] == [
        (0, [1, 2, 3]),
        (1e6, [2, 3, 4]),
        (2e6, [5, 6, 7]),
    ]
    assert [(s.offset_hz, s.lock_loss_level) for s in found.sweeps if s.is_lower_bound] == [
        (5e6, 36)
    ]
    assert Image.open(io.BytesIO(to_png(susceptibility_figure(found)))).width > 1000


def test_lock_loss_levels_from_powers(read):
    header = "type,offset_mhz,power,lock loss power"
    read(with_snr(header, "cw,1,-16,-10"))
    found = susceptibility(read.files)
    assert (found.quantity, found.sweeps[0].lock_loss_level) == ("power_dbm", -10)
    assert to_png(susceptibility_figure(found)).startswith(b"\x89PNG")
    read(with_snr(f"{header},signal power (dBm)", "cw,1,-16,-10,-12"))
    found = susceptibility(read.files)
    assert (found.quantity, found.sweeps[0].lock_loss_level) == ("jsr_db", 2)
    read(with_snr("type,margin", "cw,1"))
    with pytest.raises(InputError, match="offset_hz"):
        susceptibility_figure(susceptibility(read.files))


def test_a_batch_reports_each_item_on_its_own(upload, tmp_path):
    table = lines("File,SNR (dB),BER", "b,5,1%", "a,x,", "gone,1,", ",7,")
    files = {"t.csv": table, "page.cf32": "<html>"} | sigmf("a", "b", "c")
    batch = read_batch(upload(files), ReadOptions(), tmp_path)
    assert len(batch) == 6
    b, a, gone, bare, c, page = batch
    assert (b.name, b.telemetry, b.error) == ("b", Telemetry(snr_db=5, ber=0.01), None)
    np.testing.assert_equal(b.capture.samples, samples("b"))
    assert "not a number" in a.error
    assert "not in the upload" in gone.error
    assert (bare.name, bare.capture, bare.telemetry.snr_db, bare.error) == ("row 5", None, 7, None)
    assert (c.name, c.telemetry, c.error) == ("c.sigmf-meta", Telemetry(), None)
    assert "HTML" in page.error


def test_either_file_of_a_pair_names_one_capture_whatever_the_data_is_called(upload, tmp_path):
    files = sigmf("a", **{"core:dataset": "a.dat"})
    files["a.dat"] = files.pop("a.sigmf-data")
    files |= {"t.csv": "file,snr_db\na.dat,5", "._b.wav": "litter", "notes.txt": "roof"}
    (item,) = read_batch(upload(files), ReadOptions(), tmp_path)
    np.testing.assert_equal(item.capture.samples, samples("a"))


def test_a_batch_of_captures_or_of_telemetry_alone(upload, tmp_path):
    batch = read_batch(upload(sigmf("x/b", "x/a")), ReadOptions(), tmp_path)
    assert [(item.name, len(item.capture.samples)) for item in batch] == [
        ("x/a.sigmf-meta", 64),
        ("x/b.sigmf-meta", 64),
    ]
    batch = read_batch(upload("agc;snr\n1,5;3\n1,6;2"), ReadOptions(), tmp_path)
    assert [item.telemetry for item in batch] == [Telemetry(1.5, 3), Telemetry(1.6, 2)]
    with pytest.raises(InputError, match="snr_db=HEADER"):
        read_batch(upload("a,b\n1,2"), ReadOptions(), tmp_path)
