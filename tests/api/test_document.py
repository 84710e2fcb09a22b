"""What holds for every route of the OpenAPI document."""

import re
from pathlib import Path

import pytest

from app.main import create_app
from tests.support.stock import body_example, operations, validate

# A longer ending comes before one that it ends in.
UNITS = {
    "_db_per_s": "dB per second",
    "_per_s": "counts per second",
    "_v_per_m": "V/m",
    "_rate_hz": "samples per second",
    "_hz": "Hz",
    "_ghz": "GHz",
    "_db": "dB",
    "_dbm": "dBm",
    "_dbc": "dB",
    "_dbfs": "dBFS",
    "_deg": "degrees",
    "_pct": "percent",
    "_bytes": "bytes",
    "_s": "seconds",
    "_m": "metres",
}


def unit_of(name: str) -> str | None:
    return next((unit for ending, unit in UNITS.items() if name.endswith(ending)), None)


@pytest.fixture(scope="module")
def document():
    return create_app().openapi()


def test_operation_ids_stay_as_generated_clients_know_them(document):
    routes = (f"{name} {o['method']} {o['path']}" for name, o in operations(document).items())
    assert sorted(routes) == Path(__file__).with_name("operations.txt").read_text().splitlines()
    assert len(operations(document)) == sum(map(len, document["paths"].values()))


def test_every_operation_has_a_summary_a_described_tag_and_typed_responses(document):
    tags = {tag["name"] for tag in document["tags"] if tag["description"]}
    assert tags == {tag for found in operations(document).values() for tag in found["tags"]}
    for name, operation in operations(document).items():
        assert re.fullmatch(r"[A-Z][^\n]{7,99}", operation["summary"]), name
        for status, response in operation["responses"].items():
            assert response["description"] != "Successful Response", name
            if status != "204":
                assert all(media["schema"] for media in response["content"].values()), name
        if operation["security"]:
            assert {"401", "403", "422"} <= set(operation["responses"]), name


def test_every_field_and_parameter_is_described_with_its_unit(document):
    described = [
        (owner, name, about)
        for owner, schema in document["components"]["schemas"].items()
        for name, about in schema.get("properties", {}).items()
    ] + [
        (owner, parameter["name"], parameter)
        for owner, operation in operations(document).items()
        for parameter in operation.get("parameters", ())
    ]
    lacking = [
        f"{owner}.{name}"
        for owner, name, about in described
        if not about["description"] or (unit_of(name) or "") not in about["description"]
    ]
    assert lacking == []


def test_only_what_is_required_is_filled_in(document):
    for name, operation in operations(document).items():
        for parameter in operation.get("parameters", ()):
            assert not {"example", "examples"} & set(parameter["schema"]), name
            assert "anyOf" not in parameter["schema"], name
            assert (parameter.get("example") is not None) == parameter.get("required", False), name
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            validate(document, body["schema"], body_example(document, operation))


def test_example_answers_fit_their_schemas(document):
    schemas = document["components"]["schemas"]
    assert schemas["Assessment"]["examples"]
    for schema in schemas.values():
        for example in schema.get("examples", ()):
            validate(document, schema, example)
