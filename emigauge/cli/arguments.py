"""Reads and checks what was typed, where an option's type cannot."""

import json
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import typer


def pairs(options: Iterable[str] | None) -> dict[str, str]:
    """From repeated NAME=VALUE options."""
    if wrong := [option for option in options or () if "=" not in option]:
        raise typer.BadParameter(f"{wrong[0]!r} must have the form NAME=VALUE.")
    return dict(option.split("=", 1) for option in options or ())


def settings_from(options: Iterable[str] | None) -> dict[str, Any]:
    """From repeated NAME=VALUE options, where a value is JSON or else plain text."""

    def parse(text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {name: parse(text) for name, text in pairs(options).items()}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise typer.BadParameter(f"{path} is not JSON: {error}") from None


def require_apart(outs: Iterable[Path | None] | None, *sources: Path | None) -> None:
    """Inside a folder, a result could replace its label table, or be taken for one later."""
    for out, source in product(outs or (), sources):
        places = (out.resolve(), *out.resolve().parents) if out else ()
        if source and any(place.exists() and place.samefile(source) for place in places):
            raise typer.BadParameter(
                f"{out} would replace the input, or lie inside it. Give another with --out."
            )


def results_file(out: Path | None, source: Path | None) -> Path:
    """Only a file that the user has named is replaced."""
    target = out or Path("results.csv")
    require_apart([target], source)
    if not out and target.exists():
        raise typer.BadParameter(f"{target} exists. Name it, or another file, with --out.")
    return target
