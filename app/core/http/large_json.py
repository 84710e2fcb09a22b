"""Reads a large JSON body without holding up the other requests of its process."""

import inspect
import json
from collections.abc import Callable
from typing import Any, get_origin

from pydantic import BaseModel, ValidationError

from app.core.http.problems import invalid_part
from app.core.priority import slices
from ml.errors import LimitError

MAX_LIST_ITEMS = 200_000


class ItemCount:
    """Refuses JSON with too many list items as it arrives, before any of it is parsed."""

    count, _is_in_text, _escape = 0, False, b""

    def add(self, chunk: bytes) -> None:
        plain = (self._escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        parts = plain.split(b'"')
        marks = b"".join(parts[self._is_in_text :: 2])
        self._is_in_text ^= len(parts) % 2 == 0
        self._escape = b"\\" if plain.endswith(b"\\") else b""
        # An object has a colon for each of its commas, and one for its brace.
        self.count += marks.count(b",") + marks.count(b"{") - marks.count(b":")
        if self.count > MAX_LIST_ITEMS:
            raise LimitError(
                f"The body's lists hold over {MAX_LIST_ITEMS:,} items. Send it in parts."
            )


def read_large_json(body: bytes, endpoint: Callable[..., Any]) -> Any:
    """Also validates it, which FastAPI would do on the event loop. FastAPI takes a model as it is.

    The parser and pydantic let other threads run only while they call back, hence the hook and
    the generators.
    """
    give_way = slices()

    def after_a_pause(item: Any) -> Any:
        give_way()
        return item

    parsed = json.loads(body, object_hook=after_a_pause)
    schema = _body_schema(endpoint)
    if not (schema and isinstance(parsed, dict)):
        return parsed
    for name, field in schema.model_fields.items():
        if get_origin(field.annotation) is list and isinstance(parsed.get(name), list):
            parsed[name] = (after_a_pause(item) for item in parsed[name])
    try:
        return schema.model_validate(parsed, from_attributes=True)
    except ValidationError as error:
        raise invalid_part("body", error) from None


def _body_schema(endpoint: Callable[..., Any]) -> type[BaseModel] | None:
    kinds = (each.annotation for each in inspect.signature(endpoint).parameters.values())
    return next((k for k in kinds if inspect.isclass(k) and issubclass(k, BaseModel)), None)
