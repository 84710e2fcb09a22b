import csv
import io
import zipfile

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.errors import InputError, LimitError, RefusalError
from ml.readers.table import Column, grid, read_table
from tests.ml.readers.writers import zipped

COLUMNS = [
    Column("name", text=True),
    Column("frequency_ghz", ("freq",), "GHz", needs_unit=True),
    Column("field_v_per_m", ("E",), "V/m", low=0),
    Column("error_m", (), "m"),
]
PLAIN = "name,frequency_ghz,field_v_per_m,error_m\nä µ,1.8,25,-0.03\nb,2.45,1200.5,0.06\n"
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
HEADER, FIRST, SECOND = PLAIN.splitlines()
EXPECTED = {
    "name": ["ä µ", "b"],
    "frequency_ghz": [1.8, 2.45],
    "field_v_per_m": [25, 1200.5],
    "error_m": [-0.03, 0.06],
}


@pytest.fixture
def read(tmp_path):
    def read(content, columns=COLUMNS, mapping=None, **more):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, columns, mapping, **more)

    return read


def values(records):
    assert records.bad_rows == []
    return {meaning: array.tolist() for meaning, array in records.values.items()}


def workbook(*sheets):
    """Each sheet is a function that fills it."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "strings_to_numbers": False}) as book:
        for fill in sheets:
            fill(book.add_worksheet(), book)
    return file.getvalue()


def rows_at(top, left, rows):
    def fill(sheet, book):
        for number, row in enumerate(rows):
            sheet.write_row(top + number, left, row)

    return fill


TYPED = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]
SAVED = {
    "plain": PLAIN,
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "windows-1252": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "separate accents": PLAIN.replace("ä", "a\u0308"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u00a0200"),
    "thousands commas": PLAIN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": '"'
    + SEMICOLONS.strip().replace(";", '","').replace("\n", '"\n"')
    + '"',
    "spaces": PLAIN.replace(",", " , "),
    "minus sign": PLAIN.replace("-", "\u2212"),
    "brackets": PLAIN.replace("-0.03", "(0.03)"),
    "powers of ten": PLAIN.replace("0.06", "6\u00d710\u207b\u00b2").replace("1.8", "18E-1"),
    "titles": "Immunity test, 3 May\nName,Bench 2\n\n# note\n" + PLAIN,
    "gaps": f"{HEADER}\n\n{FIRST}\n,,,\n  \n# retuned\n{SECOND}\nTotal,4.25,1225.5,0.03\n",
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "inch mark": f'{HEADER},note\n{FIRST},5" dish\n{SECOND}, "a, b\nc"\n',
    "units in headers": "NAME;Freq (MHz);E [kV/m];Error/mm\nä µ;1800;0,025;-30\nb;2450;1,2005;60",
    "units as words": "Name,FreqMHz,Field V Per M,error in cm\nä µ,1800,25,-3\nb,2450,1200.5,6",
    "units row": "name,freq,E,error_mm\n,[MHz],V/m,mm\nä µ,1800,25,-30\nb,2450,1200.5,60",
    "units in cells": "name,freq,E,error\nä µ,1800 MHz,25V/m,-30 mm\nb,2.45GHz,1200.5,6 cm",
    "repeat": f"{HEADER}\n{FIRST}\nname,error_m,frequency_ghz,field_v_per_m\nb,.06,2.45,1200.5",
    "workbook": workbook(rows_at(0, 0, [["Read me"]]), rows_at(3, 2, TYPED)),
    "zip": zipped({"lab/t.CSV": PLAIN, "__MACOSX/lab/._t.CSV": "\0", "lab/readme.txt": "notes"}),
    "zipped workbook": zipped({"t.xlsx": workbook(rows_at(0, 0, TYPED)), "~$t.xlsx": "lock"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_values(read, way):
    assert values(read(SAVED[way])) == EXPECTED


def test_says_how_each_column_was_read(read):
    assert read("Name,Freq (MHz),E,error_m,who\na,1,2,3,me").columns == {
        "Name": "name",
        "Freq (MHz)": "frequency_ghz, converted from MHz",
        "E": "field_v_per_m, taken to be in V/m",
        "error_m": "error_m",
        "who": "not used",
    }


def test_decibel_units(read):
    columns = [Column("power_dbm", (), "dBm"), COLUMNS[2]]
    assert values(read("Power (W),E (dBµV/m)\n0.1,160", columns)) == {
        "power_dbm": [20],
        "field_v_per_m": [100],
    }
    assert "is not a finite" in read("Power (W),E\n0,1", columns).bad_rows[0].cause


def test_bad_rows_carry_the_number_that_a_spreadsheet_shows(read):
    rows = ['"two\nlines",1,1,1', "", "a,about 2,1,1", "a,1,,inf", "a,1,-5,1", "a,1,5,1,5", "a,1"]
    records = read("\n".join(["sep=,", "Title", HEADER, *rows, "a,1,1,3 V", "a,1,>1,1"]))
    assert [(bad.row, bad.cause) for bad in records.bad_rows] == [
        (5, "frequency_ghz: 'about 2' is not a number"),
        (6, "field_v_per_m is empty; error_m: 'inf' is not a number"),
        (7, "field_v_per_m: '-5' is below 0 V/m"),
        (8, "the row has 5 cells and the header 4: a cell may hold an unquoted separator"),
        (9, "the row has 2 cells and the header 4: it may be cut short"),
        (10, "error_m: '3 V' is not in m"),
        (11, "field_v_per_m: '>1' is a bound, where a value is needed"),
    ]
    assert records.good.tolist() == [True] + [False] * 7


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ("1,234", "0,5", 1.234),
        ("1,234", "0.5", 1234),
        ("1.234", "0,5", 1234),
        ("1.234", "1.000.000", 1234),
        ("1.234", "7", 1.234),
        ("1,234", "7", None),
    ],
)
def test_a_separator_is_read_as_the_table_proves_or_not_at_all(read, x, y, expected):
    records = read(f"x;y\n{x};{y}", [Column("x"), Column("y")])
    if expected:
        assert values(records)["x"] == [expected]
    else:
        assert "decimals or thousands" in records.bad_rows[0].cause


def test_superscripts_are_exponents(read):
    records = read("x,y\n10\u207b³,1\n10²,1\n2.5\u00d710³,1\n10^-4,1\n5²,1", [Column("x")])
    assert records["x"][:4].tolist() == [1e-3, 100, 2500, 1e-4]
    assert [bad.row for bad in records.bad_rows] == [6]


def test_a_stray_separator_is_seen_before_an_empty_last_column(read):
    records = read("x,y,remark\n1,2,\n1,5,2,\n1,2,", [Column("x"), Column("y")])
    assert [bad.row for bad in records.bad_rows] == [3]


def test_values_that_look_like_headers_or_totals_are_kept(read):
    records = read("grade,x\ngrade,1\n" + "average,2\n" * 4, [Column("grade", text=True)])
    assert len(records) == 5


def test_cells_of_a_free_unit_must_agree(read):
    records = read("x,y\n1.3 V,1\n1.4 V,1\n1300 mV,1", [Column("x")])
    assert [bad.row for bad in records.bad_rows] == [4]


@pytest.mark.parametrize(
    ("header", "code", "mapping"),
    [
        ("name,freq,E,error", "unknown_unit", {"frequency_ghz": "freq (MHz)"}),
        ("name,freq,E,error", "unknown_unit", {"frequency_mhz": "freq"}),
        ("name,freq (furlong),E,error", "unknown_unit", {"frequency": "column B (MHz)"}),
        ("name,Träger/MHz,E,error", "missing_column", {"frequency_ghz": "träger/mhz"}),
        ("name,freq_mhz,E,error,Frequency (Hz)", "ambiguous_column", {"freq": "freq_mhz"}),
        ("name,freq_mhz,E,error,freq_mhz", "ambiguous_column", {"freq": "column B"}),
    ],
)
def test_a_mapping_settles_what_is_refused(read, header, code, mapping):
    table = f"{header}\na,1800,2,3" + ",9" * (header.count(",") - 3)
    with pytest.raises(InputError, match="frequency_ghz=") as refusal:
        read(table)
    assert refusal.value.code == code
    assert values(read(table, mapping=mapping))["frequency_ghz"] == [1.8]


def test_other_columns_keep_their_own_names(read):
    table = "id;Power (dB);$x;Label\nt1;-9,5;;0\nt2;n/a;1;1\nt3;2;oops;None\nt4;3;2;1"
    records = read(table, [Column("label", text=True)], others=True)
    assert records["label"].tolist() == ["0", "1", "None", "1"]
    assert records.others["id"].tolist() == ["t1", "t2", "t3", "t4"]
    np.testing.assert_equal(records.others["Power (dB)"], [-9.5, np.nan, 2, 3])
    assert [(bad.row, bad.cause) for bad in records.bad_rows] == [(4, "$x: 'oops' is not a number")]


def test_a_workbook_is_read_as_it_shows(read):
    def fill(sheet, book):
        sheet.write_row("B2", ["Run", "BER (%)", "x"])
        sheet.merge_range("B3:B5", "first", book.add_format())
        sheet.write_number("C3", 0.001, book.add_format({"num_format": "0.0%"}))
        sheet.write_column("C4", [1.25e-10, "0,5"])
        sheet.write_column("D3", [1.234, "1,5"])
        sheet.write_formula("D5", "=1/0", None, "#DIV/0!")

    columns = [Column("run", text=True), Column("ber", (), "ratio"), Column("x", blank_ok=True)]
    records = read(workbook(fill), columns)
    assert records["run"].tolist() == ["first"] * 3
    assert records["ber"].tolist() == [0.001, 1.25e-12, 0.005]
    assert records["x"][:2].tolist() == [1.234, 1.5]
    assert [(bad.row, bad.cause) for bad in records.bad_rows] == [
        (5, "x: '#DIV/0!' is not a number")
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (HEADER, "no rows"),
        (f'{HEADER}\n{FIRST}\n"{SECOND}\n{SECOND}', "Row 3 has a quotation mark"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
        (bytes(range(256)), "not text"),
        (zipped({"a.csv": PLAIN, "b.csv": PLAIN}), "a.csv, b.csv"),
        (workbook(rows_at(0, 0, TYPED))[:900], "cut short"),
        (zipped({"t.xlsx": zipped({"xl/workbook.xml": "<a/>"}, zipfile.ZIP_BZIP2)}), "Deflate"),
        (workbook(rows_at(0, 0, TYPED), rows_at(0, 0, TYPED)), "'Sheet1' and 'Sheet2'"),
    ],
    ids=range(10),
)
def test_refusals_name_their_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_limits(read, monkeypatch):
    with pytest.raises(LimitError, match="columns"):
        read(PLAIN + "," * 3000)
    with pytest.raises(LimitError, match="cells"):
        read(PLAIN + "\n" * 100_000 + "," * 1000)
    with pytest.raises(LimitError, match="cells"):
        read(workbook(lambda sheet, _: [sheet.write(at, 1) for at in ("A1", "ZZ1000000")]))
    with pytest.raises(LimitError, match="MiB"):
        read(workbook(lambda sheet, _: sheet.write_column(0, 0, ["x" * 32_000] * 17_000)))
    monkeypatch.setattr(grid, "MAX_ROWS", 1000)
    assert len(read(HEADER + f"\n{FIRST}" * 1000)) == 1000
    with pytest.raises(LimitError, match="1,000 rows"):
        read(HEADER + f"\n{FIRST}" * 1001)


@settings(max_examples=100)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab,;"\t|é', max_size=6).map("x{}y".format),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_a_csv_writer_wrote_is_read_back(
    tmp_path_factory, rows, separator, comma, quoting, encoding
):
    path = tmp_path_factory.getbasetemp() / "written"
    rows = [*rows, ("last", 0.5)]
    with path.open("w", encoding=encoding, newline="") as file:
        spelled = [(text, repr(x).replace(".", "," if comma else ".")) for text, x in rows]
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([("name", "x"), *spelled])
    assert values(read_table(path, [COLUMNS[0], Column("x")])) == {
        "name": [" ".join(text.split()) for text, _ in rows],
        "x": [x for _, x in rows],
    }


@settings(max_examples=15)
@given(
    rows=st.lists(
        st.tuples(st.text('ab<>&"é', max_size=6).map("x{}y".format), st.floats(-1e9, 1e9)),
        min_size=1,
        max_size=8,
    ),
    top=st.integers(0, 30),
    left=st.integers(0, 30),
)
def test_what_a_workbook_writer_wrote_is_read_back(tmp_path_factory, rows, top, left):
    path = tmp_path_factory.getbasetemp() / "written"
    path.write_bytes(workbook(rows_at(top, left, [("name", "x"), *rows])))
    records = read_table(path, [COLUMNS[0], Column("x")])
    assert records.rows[0] == top + 2
    assert values(records) == {
        "name": [text for text, _ in rows],
        "x": pytest.approx([x for _, x in rows], rel=1e-14, abs=1e-300),
    }


def test_text_in_an_unknown_code_page_keeps_its_numbers(read):
    records = read(PLAIN.replace("ä µ", "「試験」、妨害。").encode("shift_jis"))
    assert values(records)["error_m"] == EXPECTED["error_m"]
    assert "save it as CSV UTF-8" in records.notes[0]


@settings(max_examples=300)
@given(
    way=st.sampled_from(sorted(SAVED)),
    at=st.floats(0, 1),
    cut=st.integers(0, 40),
    junk=st.binary(max_size=3) | st.text('"\n,;.()#-1e', max_size=5).map(str.encode),
)
def test_damage_never_crashes(tmp_path_factory, way, at, cut, junk):
    data = SAVED[way].encode() if isinstance(SAVED[way], str) else SAVED[way]
    start = int(at * len(data))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[:start] + junk + data[start + cut :])
    try:
        records = read_table(path, COLUMNS, others=True)
    except RefusalError as error:
        assert error.detail
    else:
        assert np.isfinite(records["error_m"][records.good]).all()
