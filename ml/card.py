"""A model's card: the JSON file that says which architecture opens it, and how it was made.

A model's numbers mean something only beside the features that it was trained on. A change to those,
or to what its files hold, therefore takes a new `format`, which the code computes beside the old.
`tests/release` fails where the numbers of an existing format move.
"""

import json
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from ml.errors import InputError
from ml.family import MODEL_FILE, Files

_FAULTS_NAMED = 5

_Schema = TypeVar("_Schema", bound="Card")


class Card(BaseModel):
    """Each architecture adds its own fields."""

    FORMATS: ClassVar[tuple[int, ...]] = (1,)  # those that this code serves; it trains the last

    architecture: str
    format: int = 1  # which a card without one has

    def write(self, into: Path) -> None:
        (into / MODEL_FILE).write_text(json.dumps(self.model_dump() | {"format": self.FORMATS[-1]}))


def read_card(model: Files, schema: type[_Schema]) -> _Schema:
    """The format comes first, since another one may have other fields."""
    require_version("format", _parse(model, Card).format, schema.FORMATS)
    return _parse(model, schema)


def architecture_of(model: Files, known: Collection[str]) -> str:
    name = _parse(model, Card).architecture
    if name not in known:
        raise _unsound(f"its architecture is {name[:40]!r}, not {' or '.join(known)}")
    return name


def require_version(field: str, stored: int, known: Collection[int]) -> int:
    if stored in known:
        return stored
    is_newer = stored > max(known)
    raise InputError(
        f"This model has {field} {stored}, and this emigauge computes the features of "
        f"{' and '.join(map(str, known))} only, so its answers would be wrong. "
        f"{'Upgrade emigauge, or train' if is_newer else 'Train'} the model again on its dataset.",
        code="unsupported_model",
    )


def _parse(model: Files, schema: type[_Schema]) -> _Schema:
    if MODEL_FILE not in model:
        raise _unsound("it is missing")
    text = model[MODEL_FILE].read_bytes()
    try:
        json.loads(text, parse_constant=_refuse_nan)
        return schema.model_validate_json(text, strict=True)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'the whole'}: {fault['msg']}"
            for fault in error.errors()[:_FAULTS_NAMED]
        )
        raise _unsound("; ".join(faults)) from None
    except (ValueError, RecursionError) as error:
        raise _unsound(f"its JSON cannot be read ({error})") from None


def _refuse_nan(constant: str) -> None:
    """Every comparison with NaN is false, so a limit of NaN would never warn."""
    if constant == "NaN":
        raise ValueError("NaN is not a number")


def _unsound(why: str) -> InputError:
    return InputError(
        f"This model's {MODEL_FILE} cannot be used: {why}. If a newer emigauge made the model, "
        "upgrade this one. Otherwise import a sound export of it, or train it again.",
        code="bad_model",
    )
