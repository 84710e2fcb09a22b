"""The command line reaches the whole API through the client, and its commands look alike."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from unittest.mock import Mock

import httpx
import pytest
import typer.main

from app.cli import commands as service_commands
from emigauge import cli
from emigauge.cli.commands import COMMANDS
from emigauge.cli.parser import SECTIONS, parser_of
from tests.support.processes import KEY, free_port
from tests.support.stock import operation_of, operations

# A line that ends in `!` names a missing dataset, to spare a training that is tested elsewhere.
TOUR = """
status
status --metrics
assess {files}/capture.sigmf
batch --dataset-id {link}
scan {files}/capture.sigmf --out scan --with-samples
list captures
list scans {CAPTURE_ID}
show capture {CAPTURE_ID} --out as-sent.sigmf
show capture {CAPTURE_ID} --out pair.sigmf-meta
show capture {CAPTURE_ID} --out bare.png
survey {files}/capture.sigmf --channel-width-hz 2e6 --reference-id {SURVEY_ID} --out survey
list plans
list surveys
show survey {SURVEY_ID}
picture {PREDICTION_ID} --out new/folder/spectrogram.png
flight {files}/flight.tlog --out f.png --out f.geojson --out f.csv --out new/f.json
list flights
show flight {FLIGHT_ID} --track track.png --log kept.tlog
show flight {FLIGHT_ID} --track track.json
review {FLIGHT_ID} --tx-power-dbm 27
tag {FLIGHT_ID} --site field
show fleet
lidar predict --model unit-a --distance-m 40 --angle-deg 9 --frequency-ghz 2 --field-v-per-m 50
lidar batch {files}/lidar.csv --model unit-a --out results.csv
lidar map --model unit-a
lidar safe-fields --model unit-a
lidar route route.json --model unit-a
lidar scans {files}/reference.csv {files}/exposed.csv --frequency-ghz 2 --field-v-per-m 50
lidar compare missing !
table predict current_a=1 temperature_c=40 --model motors
table batch {files}/table.csv --model motors --out results.csv
table compare missing !
add radio ours radio.json
list radios
show radio ours
add link tour --radio ours
add link tour --radio sik --replace
post tour sample.json
post tour {files}/capture.sigmf
listen {files}/capture.cf32 --link tour --datatype cf32_le --sample-rate-hz 1e6
follow tour --count 1
follow --count 1
list links
list samples tour
list events tour
show link tour
show state tour
import {files}/lidar.csv --kind lidar --dry-run
list datasets
show dataset {link}
susceptibility {link} --out curves.png
susceptibility {scans} --required-v-per-m 10 --out steps.csv
lidar scene {scans} --out scene.png
train bench missing !
tune bench missing !
evaluate {link} bench@1 bench@2
promote bench 2
rollback bench
list promotions bench
list models
list versions bench
show model unit-a --out unit-a
show aliases bench
export-model bench --out bench.zip
import-model starter bench.zip !
report dataset {lidar} --out dataset.html
report model unit-a --out model.html
report flight {FLIGHT_ID} --out flight.html
report survey {SURVEY_ID} --out survey.html
list predictions
list predictions --out predictions.csv
show prediction {batch} --out batch
list jobs
show job {JOB_ID} --out job
cancel {JOB_ID} !
add key tour read
list keys
add webhook {hook}
list webhooks
show webhook missing !
delete webhook missing !
delete key {KEY_ID}
delete link tour
delete radio ours
delete flight {FLIGHT_ID}
delete survey {SURVEY_ID}
delete job {JOB_ID}
delete prediction {PREDICTION_ID}
delete capture {CAPTURE_ID}
delete model bench@2
delete model motors !
delete dataset {link} !
"""


@pytest.fixture
def run(stocked, monkeypatch, tmp_path, capsys):
    """Runs a command in this process, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EMIGAUGE_URL", stocked.url)
    monkeypatch.setenv("EMIGAUGE_API_KEY", KEY)

    def run(line, code=0):
        with pytest.raises(SystemExit) as ended:
            cli.main(shlex.split(line))
        printed = capsys.readouterr()
        assert ended.value.code == code, f"{line}: {printed.err}"
        return printed.out + printed.err

    return run


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("show job missing", 1, "There is no job"),
        ("import {files}/bench.zip", 1, "Error: "),
        ("batch {files}/table.csv --out {files}/table.csv", 2, "would replace the input"),
        ("batch {files} --out {files}/table.csv", 2, "lie inside it"),
        ("simulate lidar {files}/lidar.csv", 1, "exists"),
        ("simulate link {files}/bench.zip", 1, "exists"),
        ("simulate link {files}/new.zip --radio crsf", 2, "No radio"),
        ("simulate link {files}/new.zip --radio sik --rolloff 0.2", 2, "--rolloff is for"),
        ("simulate link {files}/new.zip --radio sik --sample-rate-hz 1e6", 1, "at least 1559000"),
        ("delete job ''", 2, "is empty"),
        ("reproduce link missing.zip", 2, "no id of a dataset"),
        ("assess missing.sigmf", 2, "does not exist"),
        ("list jobs --url localhost:8000", 2, "is no URL"),
        ("list jobs --url http://127.0.0.1:{closed}", 3, "emigauge serve"),
        ("status --url http://127.0.0.1:{closed}", 3, "No answer from"),
    ],
)
def test_a_failure_has_its_exit_code_and_a_cause(run, stock, monkeypatch, line, code, words):
    if code == 3:
        monkeypatch.setattr("time.sleep", lambda _: None)
    assert words in run(line.format(files=stock.folder, closed=free_port()), code)


def test_advice_names_the_option_as_it_is_typed(run, tmp_path):
    (tmp_path / "bare.cf32").write_bytes(bytes(8 * 4096))
    assert "`--sample-rate-hz 20e6`" in run("assess bare.cf32", 1)


def test_a_wrong_or_weak_key_exits_with_4(run, monkeypatch):
    for key in (run("add key reader read").strip(), "wrong"):
        monkeypatch.setenv("EMIGAUGE_API_KEY", key)
        assert "key" in run("list keys", 4)


def test_results_replace_only_a_file_that_was_named(run, stock, tmp_path):
    (own := tmp_path / "results.csv").write_text("measured")
    assert "--out" in run(f"table batch {stock.folder}/table.csv --model motors", 2)
    assert own.read_text() == "measured"


def test_many_captures_get_a_line_each_and_a_bad_one_stops_none(run, stock, tmp_path):
    run(f"show capture {stock.ids['CAPTURE_ID']} --out pair.sigmf-meta")
    (tmp_path / "bad.wav").write_text("no samples")
    names = ["[red]a\u00a0b.sigmf", os.fsdecode(b"caf\xe9\x1b.sigmf")]
    for name in names:
        shutil.copy(stock.folder / "capture.sigmf", name)
    line = shlex.join(["assess", "bad.wav", "pair.sigmf-data", "pair.sigmf-meta", *names])
    *answers, error = run(f"{line} --json", 1).splitlines()
    shown = ["pair.sigmf-meta", names[0], "caf\ufffd\ufffd.sigmf"]
    assert [json.loads(answer)["file"] for answer in answers] == shown
    assert error.startswith("Error: bad.wav: ")
    assert [text.partition(": interference")[0] for text in run(line, 1).splitlines()[:3]] == shown


def test_an_interrupted_wait_tells_how_to_take_it_up(run, stock, monkeypatch):
    monkeypatch.setattr("emigauge.progress.Bars.update", Mock(side_effect=KeyboardInterrupt))
    job_id = re.search(r"show job (\w+) --wait", run(f"flight {stock.folder}/flight.tlog", 130))[1]
    monkeypatch.setattr("emigauge.progress.Bars.update", Mock())
    assert json.loads(run(f"show job {job_id} --wait"))["state"] == "succeeded"


def test_a_call_to_the_service_imports_only_what_it_needs(run, stock):
    _, modules = run_alone("assess", str(stock.folder / "capture.sigmf"))
    assert not {"app", "emigauge.schemas.datasets", "ml", "numpy"} & modules


def test_the_commands_reach_every_operation(run, stocked, stock, monkeypatch, tmp_path):
    document = stocked.http.get("/openapi.json").json()
    point = {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": [8.54, 47.37]},
        "properties": {"frequency_ghz": 2, "field_v_per_m": 50},
    }
    bodies = {
        "route": {"type": "FeatureCollection", "features": [point]},
        "radio": stocked.client.radios.get("sik"),
        "sample": {"rssi_dbm": -80, "noise_dbm": -105},
    }
    for file, body in bodies.items():
        (tmp_path / f"{file}.json").write_text(json.dumps(body))
    sent, send = set(), httpx.Client.send

    def record(self, request, **options):
        sent.add((request.method, request.url.path))
        return send(self, request, **options)

    monkeypatch.setattr(httpx.Client, "send", record)
    names = stock.ids | stock.datasets | {"files": stock.folder, "batch": stock.batch_id}
    for line in TOUR.format(**names, hook=f"http://127.0.0.1:{free_port()}/").strip().splitlines():
        printed = run(line.removesuffix("!"), code=int(line.endswith("!")))
        assert printed or line.startswith("delete"), line
    assert {operation_of(document, *request) for request in sent} == set(operations(document))
    assert (tmp_path / "as-sent.sigmf").read_bytes() == (
        stock.folder / "capture.sigmf"
    ).read_bytes()


def commands(group, prefix=()):
    for name, command in group.commands.items():
        yield (*prefix, name), command
        if hasattr(command, "commands"):
            yield from commands(command, (*prefix, name))


def test_commands_look_alike():
    parser = parser_of({**COMMANDS, **service_commands.COMMANDS})
    faults = []
    for names, command in commands(typer.main.get_command(parser)):
        summary = command.help.partition("\n")[0]
        if not summary.endswith(".") or len(summary) > 62:
            faults.append((names, summary))
        for option in command.params:
            if option.param_type_name != "option" or option.hidden:
                continue
            is_path = "Path" in str(option.type_descriptor.annotation)
            if not option.help or (
                is_path and option.opts[0] not in ("--out", "--data-dir", "--track", "--log")
            ):
                faults.append((names, option.opts))
    assert faults == []


def run_alone(*arguments):
    """What a command prints in a process of its own, and the modules that it imports."""
    script = (
        "import atexit, sys; from emigauge.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    text, modules = printed.strip().rsplit("\n", 1)
    return text, set(modules.split())


def test_help_is_in_sections_and_imports_nothing_heavy():
    text, modules = run_alone("--help")
    assert "Start here:" in text
    listed = set(" ".join(SECTIONS.values()).split())
    assert listed == {*COMMANDS, *service_commands.COMMANDS} - {"private-service"}
    assert not {"fastapi", "httpx", "numpy", "pydantic", "rich", "sqlalchemy"} & modules
