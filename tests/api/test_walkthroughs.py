"""Runs the shell and Python blocks of each page's walk-through, in order, as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import Service
from tests.support.servers import program

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("walkthroughs"), api_key=None) as running:
        yield running


@pytest.mark.parametrize(
    ("page", "words", "files"),
    [
        ("lab", "dB (", ["susceptibility.png", "lab.html", "next-day.csv"]),
        ("live", "losing_lock, cause interference", ["jammed.tlog"]),
        ("flights", "noise_with_height", ["flight.png", "events.geojson"]),
        ("lidar", "Verdict at 10 V/m: pass", ["steps.csv", "immunity.html", "safe-fields.csv"]),
        ("models", "field-copy@1 production", ["downlink-2/model.json", "test.csv"]),
    ],
)
def test_a_walkthrough_runs_as_written(fresh, tmp_path, page, words, files):
    program("curl")
    section = (DOCS / f"{page}.md").read_text().split("\n## Walk-through\n")[1].split("\n## ")[0]
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", section, re.S | re.M)
    wrap = {"sh": "{}", "python": "python <<'END'\n{}END\n"}
    script = "".join(wrap[language].format(code) for language, code in blocks)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euxc", script],
        cwd=tmp_path,
        env=fresh.env | {"PATH": path, "EMIGAUGE_URL": fresh.url},
        capture_output=True,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert words in done.stdout
    assert all((tmp_path / name).stat().st_size for name in files)
