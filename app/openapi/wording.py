"""Descriptions for the names that mean the same everywhere, and the unit of every quantity."""

import re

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

_MEANINGS = {
    "alias": "A name that moves between a model's versions, such as `production`.",
    "aliases": "The names, such as `production`, that lead to a version.",
    "architecture": "`fusion`, `mimt-cnn`, `smooth` or `stacking`.",
    "capture_id": "A stored capture's id.",
    "cause": "What lies behind the threat: a fading signal, or interference.",
    "class_counts": "How many rows there are of each class.",
    "created_at": "When it was made.",
    "dataset_id": "A dataset's id.",
    "field_v_per_m": "The strength of the interfering field at the LiDAR.",
    "file": "One of the version's `files`.",
    "findings": "How the upload was read, and what is wrong with it.",
    "flight_id": "A reviewed flight's id.",
    "format": "The file format.",
    "frequency_ghz": "The frequency of the interfering field.",
    "id": "Names it in other requests.",
    "interference": "The kind of interferer.",
    "job_id": "A job's id.",
    "key_id": "A key's id, which is not the key itself.",
    "kind": "The kind of data.",
    "model": "The model's name.",
    "name": "Its name.",
    "notes": "What was assumed, and what was left out.",
    "prediction_id": "The `id` of an assessment or of another prediction.",
    "row_count": "How many rows there are.",
    "sample_count": "How many samples there are.",
    "seed": "Decides the split and the initial weights.",
    "settings": "What it was set up with.",
    "state": "How it stands now.",
    "threat": "How near the link is to losing lock.",
    "type": "What kind of object this is.",
    "version": "The model's version number, from 1.",
    "view": "What to draw.",
    "webhook_id": "A webhook's id.",
}


def unit_of(name: str) -> str | None:
    return next((unit for ending, unit in UNITS.items() if name.endswith(ending)), None)


def describe(name: str, own: str | None) -> str:
    text = " ".join((own or _MEANINGS.get(name, "")).split())
    if text and (unit := unit_of(name)) and not re.search(rf"\b{unit}\b", text):
        return f"{text} In {unit}."
    return text
