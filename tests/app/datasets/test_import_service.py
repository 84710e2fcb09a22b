import json

import numpy as np
import pytest
import xlsxwriter

from emigauge.client import ApiError, JobError

HEADER = ["File", "Störer", "Offset", "Injected power (dBm)", "Lock-loss power (dBm)", "J/S (dB)"]
OPTIONS = ["--column", "interference=Störer", "--column", "offset_hz=Offset (MHz)"]


def lab_folder(folder, *more_rows):
    rows = [
        [rf"D:\lab\iq\{offset}{power}.cf32", "Tone", offset, power, offset**2, power + 10]
        for offset in (0, 1, 2)
        for power in (-6, -3)
    ]
    (folder / "iq").mkdir(parents=True)
    for seed, (_, _, offset, power, *_) in enumerate(rows):
        noise = np.random.default_rng(seed).normal(size=512).astype("<f4")
        noise.tofile(folder / "iq" / f"{offset}{power}.cf32")
    with xlsxwriter.Workbook(folder / "labels.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["EMS test"], HEADER, *rows, *more_rows]):
            sheet.write_row(number, 0, row)
    return folder


def test_from_a_folder_to_the_figure(service, tmp_path):
    folder = lab_folder(tmp_path / "lab")
    imported = service.cli("import", folder, *OPTIONS, "--sample-rate-hz", "2e6", "--json")
    dataset_id = json.loads(imported.stdout)["dataset_id"]

    (curve,) = service.client.datasets.susceptibility(dataset_id).against_offset
    assert (curve.frequency_hz, curve.lock_loss_level) == ([0, 1e6, 2e6], [10, 11, 14])
    printed = service.cli("susceptibility", dataset_id, "--out", tmp_path / "figure.png")
    assert "2.000 14.0 1" in " ".join(printed.stdout.split())
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_a_bad_row_is_shown_and_leaves_no_dataset(service, tmp_path):
    folder = lab_folder(tmp_path / "faulty", ["gone.cf32", "CW", 1, "loud", 0, 0])
    printed = service.cli(
        "import", folder, *OPTIONS, "--sample-rate-hz", "2e6", "--dry-run", code=1
    )
    assert "row 9: Injected power (dBm): 'loud' is not a number; 'gone.cf32'" in printed.stdout
    assert "offset_hz, converted from MHz" in printed.stdout

    columns = {"interference": "Störer", "offset_hz": "Offset (MHz)"}
    with pytest.raises(JobError, match="Row 9"):
        service.client.datasets.create(folder, columns=columns, sample_rate_hz=2e6)
    assert not list(service.client.datasets.list(name="faulty.zip"))


def test_the_figure_says_what_it_lacks(service, tmp_path):
    imported = service.client.datasets.create(b"type,margin,snr\ncw,3,5")
    found = service.client.datasets.susceptibility(imported.dataset_id)
    assert not found.sweeps and "offset_hz" in found.notes[0]
    with pytest.raises(ApiError, match="offset_hz"):
        service.client.datasets.susceptibility(imported.dataset_id, save_to=tmp_path / "figure.png")
