"""Makes a request with an `Idempotency-Key` take effect once, however often it is sent."""

import hashlib
from contextvars import ContextVar
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Column, Connection, String, Table, select

from app.core.db import driver
from app.core.db.columns import metadata
from ml.errors import InputError

# What a request with an Idempotency-Key made, written in the same transaction as that thing.
receipts = Table(
    "receipts",
    metadata,
    Column("key", String, primary_key=True),
    Column("fingerprint", String, nullable=False),
    Column("resource_id", String, nullable=False, index=True),
)

# Set by the API for the request in hand, and already qualified by its caller.
request_key: ContextVar[str | None] = ContextVar("request_key", default=None)


def earlier(
    connection: Connection, new_id: str, request: Any, key: str | None = None
) -> str | None:
    """The id that this request made before. If there is none, `new_id` now counts as made by it.

    Call it in the transaction that writes `new_id`, with all that defines the request.
    """
    key = key or request_key.get()
    if key is None:
        return None
    fingerprint = hashlib.sha256(to_json(request)).hexdigest()
    receipt = {"key": key, "fingerprint": fingerprint, "resource_id": new_id}
    if driver.insert(connection, receipts, [receipt], if_new=True):
        return None
    first = connection.execute(select(receipts).where(receipts.c.key == key)).one()
    if first.fingerprint != fingerprint:
        raise InputError(
            "This Idempotency-Key was used for a different request. Send a new key with each one.",
            code="idempotency_key_reused",
        )
    return first.resource_id
