"""Our XLSX reader, against the libraries that could replace its survey of the XML.

    pip install openpyxl python-calamine
    python benchmarks/workbook.py

A cell that shows 0.1% holds 0.001, so a reader must see number formats. Times are CPU seconds.
"""

import io
import time

import numpy as np
import openpyxl
import xlsxwriter
from python_calamine import CalamineWorkbook

from ml.readers.table.workbook import read_sheets

ROWS, COLUMNS = 20_000, 6


def ours():
    return read_sheets(data)[0].cells.row(0)[:2]


def with_openpyxl():
    """Its read-only mode is faster, but leaves out merged cells."""
    sheet = openpyxl.load_workbook(io.BytesIO(data), data_only=True).active
    rows = [[(cell.value, cell.number_format) for cell in row] for row in sheet]
    return rows[0][:2]


def with_calamine():
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return book.get_sheet_by_index(0, load_merged_cells=True).to_python()[0][:2]


with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
    sheet = book.add_worksheet()
    sheet.write_number(0, 0, 0.001, book.add_format({"num_format": "0.0%"}))
    sheet.write_number(0, 1, 1e-12)
    for number, row in enumerate(np.random.default_rng(0).random((ROWS, COLUMNS)).round(4), 1):
        sheet.write_row(number, 0, row)
data, best_s, seen = file.getvalue(), {}, {}
for read in (ours, with_openpyxl, with_calamine) * 3:
    started = time.process_time()
    seen[read] = read()
    best_s[read] = min(time.process_time() - started, best_s.get(read, np.inf))
for read, cpu_s in best_s.items():
    print(f"{read.__name__}: {cpu_s:.2f} s ({cpu_s / best_s[ours]:.1f}x), reads {seen[read]}")
