"""A released model whose card was changed is refused in plain words, and never served."""

import hashlib
import io
import json
import random
import sqlite3
import zipfile
from contextlib import closing
from functools import reduce
from operator import getitem

import pytest

from ml.card import Card
from ml.errors import InputError
from ml.family import MODEL_FILE, family

MODELS = ["starter@1", "fusion@1", "fusion@2", "cnn@1", "lidar@1", "lidar@2", "motors@1"]
GONE = object()


@pytest.fixture(scope="module")
def stored(frozen):
    """The kind and the files of each released model."""
    query = """SELECT model || '@' || version, kind, name, digest
               FROM versions JOIN files ON owner_id = id"""
    found = {}
    with closing(sqlite3.connect(f"file:{frozen}/data/emigauge.db?immutable=1", uri=True)) as db:
        for model, kind, name, digest in db.execute(query):
            found.setdefault(model, (kind, {}))[1][name] = frozen / "data/files" / digest
    return found


def changed(text, path, value):
    card = json.loads(text)
    *parents, last = path
    holder = reduce(getitem, parents, card)
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return json.dumps(card)


@pytest.fixture
def refusal(stored, tmp_path):
    def refusal(model, path, value, **more_files):
        """With no path, `value` is the whole card."""
        kind, files = stored[model]
        text = changed(files[MODEL_FILE].read_bytes(), path, value) if path else value
        (tmp_path / MODEL_FILE).write_text(text)
        with pytest.raises(InputError) as refused:
            family(kind).load(files | more_files | {MODEL_FILE: tmp_path / MODEL_FILE})
        return refused.value

    return refusal


@pytest.mark.parametrize("model", MODELS)
def test_a_format_from_the_future_is_refused(refusal, model):
    error = refusal(model, ["format"], 99)
    assert error.code == "unsupported_model"
    assert "format 99" in error.detail and "Upgrade emigauge" in error.detail


def test_a_format_from_the_future_is_named_though_its_fields_differ(refusal):
    card = '{"architecture": "smooth", "format": 99, "edges_m": "new"}'
    assert refusal("lidar@1", [], card).code == "unsupported_model"


def test_a_card_without_a_format_is_refused_once_the_first_is_not_served(stored, monkeypatch):
    monkeypatch.setattr(Card, "FORMATS", (2,))
    with pytest.raises(InputError, match=r"format 1.*Train the model again"):
        family("link").load(stored["cnn@1"][1])


@pytest.mark.parametrize(
    ("model", "path"),
    [("starter@1", []), ("fusion@1", ["campaign"]), ("cnn@1", [])],
)
@pytest.mark.parametrize(("version", "cure"), [(0, "Train the"), (99, "Upgrade emigauge")])
def test_an_encoder_of_other_measurements_is_refused(refusal, stored, model, path, version, cure):
    encoder = {"encoder.onnx": stored["starter@1"][1]["encoder.onnx"]}
    error = refusal(model, [*path, "structure_version"], version, **encoder)
    assert error.code == "unsupported_model"
    assert f"structure_version {version}" in error.detail and cure in error.detail


@pytest.mark.parametrize(
    ("model", "path", "value", "cause"),
    [
        ("starter@1", ["structure_version"], GONE, "structure_version: Field required"),
        ("starter@1", ["architecture"], "transformer", "'transformer', not fusion or mimt-cnn"),
        ("fusion@1", ["campaign"], GONE, "campaign: Field required"),
        ("fusion@1", ["campaign", "classes"], ["cw", "none"], "first class must be none"),
        ("fusion@1", ["campaign", "window_samples"], 10**9, "campaign.window_samples"),
        ("fusion@2", ["campaign", "profile", "lock_loss_snr_db"], float("nan"), "NaN is not"),
        ("fusion@2", ["campaign", "margin_scales", "top_db"], "6", "margin_scales.top_db"),
        ("cnn@1", ["threat_cuts_db"], [0.5, 2, 4.5], "the cuts must fall"),
        ("cnn@1", ["painter", "inputs"], ["wavelet"], "painter.inputs.0"),
        ("lidar@1", ["edges_m"], [0.03], "edges_m"),
        ("lidar@2", ["coverage", "frequency_bands_ghz"], GONE, "coverage.frequency_bands_ghz"),
        ("motors@1", ["lowest"], [0], "one lowest and one highest"),
        ("motors@1", [], '{"format": 1', "JSON cannot be read"),
        ("motors@1", [], "[" * 100_000, "JSON cannot be read"),
        ("fusion@1", [], "[]", "the whole: Input should be an object"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str) else "",
)
def test_an_unsound_card_is_refused_with_its_fault(refusal, model, path, value, cause):
    error = refusal(model, path, value)
    assert error.code == "bad_model"
    assert cause in error.detail


def numbers_in(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(item, (*path, key))
    elif isinstance(value, float):
        yield path


@pytest.mark.parametrize("model", MODELS[1:])
def test_no_number_of_a_card_may_be_nan(refusal, stored, model):
    paths = list(numbers_in(json.loads(stored[model][1][MODEL_FILE].read_bytes())))
    for path in random.Random(0).choices(paths, k=10):
        assert refusal(model, path, float("nan")).code == "bad_model"


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        (["campaign", "structure_version"], 99, "unsupported_model"),
        (["architecture"], "mimt-cnn", "bad_model"),
    ],
)
def test_an_import_checks_the_card_and_stores_nothing(service, frozen, path, value, code):
    with zipfile.ZipFile(frozen / "inputs/fusion.emigauge") as export:
        members = {name: export.read(name) for name in export.namelist()}
    card = members[f"files/{MODEL_FILE}"] = changed(members[f"files/{MODEL_FILE}"], path, value)
    digest = hashlib.sha256(card.encode()).hexdigest()
    members["manifest.json"] = changed(members["manifest.json"], ["sha256", MODEL_FILE], digest)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as export:
        for name, content in members.items():
            export.writestr(name, content)

    sent = service.http.post("/v1/models/refused-card/imports", content=packed.getvalue())
    job = service.finished(sent)
    assert (job["state"], job["error_code"]) == ("failed", code)
    assert str(value) in job["error"]
    assert service.http.get("/v1/models/refused-card").status_code == 404
