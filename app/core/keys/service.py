"""Who is calling: API keys, and the browser sessions that stand for them."""

import hashlib
import secrets
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Connection, select

from app.core.context import Context
from app.core.db import rows
from app.core.db.database import lock
from app.core.errors import ConflictError, UnauthenticatedError
from app.core.ids import new_id, now
from app.core.keys.tables import api_keys, sessions
from app.core.ttl_cache import TtlCache, settle
from emigauge.home import KEY_FILE
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.keys import SCOPES, ApiKey, CreatedApiKey, NewApiKey, Scope

SESSION_S = 12 * 3600
_TICKET_S = 3600


@dataclass(frozen=True)
class Caller:
    name: str
    scopes: frozenset[Scope]
    key_digest: str

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes


def _digest(secret: str) -> str:
    # Keys are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _new_secret() -> str:
    return f"emi_{secrets.token_urlsafe(32)}"


@cache
def admin_key(ctx: Context) -> str:
    """The key in the settings, or else one made at the first start and kept in the data folder."""
    if ctx.settings.api_key:
        return ctx.settings.api_key.get_secret_value().strip()
    path = ctx.settings.data_dir / KEY_FILE
    with ctx.db.write() as connection:
        lock(connection, KEY_FILE)
        if not path.exists() or not path.read_text().strip():
            path.touch(mode=0o600)
            path.write_text(_new_secret() + "\n")
    return path.read_text().strip()


def _holder(ctx: Context, connection: Connection, key_digest: str | None) -> Caller:
    if key_digest == _digest(admin_key(ctx)):
        return Caller("admin", frozenset(SCOPES), key_digest)
    valid = (api_keys.c.digest == key_digest) & api_keys.c.revoked_at.is_(None)
    if row := connection.execute(select(api_keys).where(valid)).first():
        return Caller(row.name, frozenset(row.scopes), row.digest)
    raise UnauthenticatedError(
        "The key or sign-in is wrong, revoked or expired. Send a valid key as "
        "`Authorization: Bearer KEY`."
    )


@TtlCache
def by_key(ctx: Context, key: str) -> Caller:
    with ctx.db.read() as connection:
        return _holder(ctx, connection, _digest(key))


@TtlCache
def by_session(ctx: Context, token: str) -> Caller:
    live = (sessions.c.digest == _digest(token)) & (sessions.c.expires_at > now())
    with ctx.db.read() as connection:
        query = select(sessions.c.key_digest).where(live, ~sessions.c.is_ticket)
        return _holder(ctx, connection, connection.scalar(query))


def _open(connection: Connection, caller: Caller, *, is_ticket: bool) -> str:
    token = _new_secret()
    connection.execute(
        sessions.insert().values(
            digest=_digest(token),
            key_digest=caller.key_digest,
            is_ticket=is_ticket,
            expires_at=now(_TICKET_S if is_ticket else SESSION_S),
        )
    )
    return token


def issue_ticket(ctx: Context, caller: Caller) -> str:
    """Good for one sign-in, soon. Unlike a key, it can go in a link."""
    with ctx.db.write() as connection:
        return _open(connection, caller, is_ticket=True)


def sign_in(ctx: Context, key_or_ticket: str) -> tuple[Caller, str]:
    """Returns the token of a new session."""
    digest = _digest(key_or_ticket.strip())
    ticket = (sessions.c.digest == digest) & sessions.c.is_ticket & (sessions.c.expires_at > now())
    with ctx.db.write() as connection:
        spent = sessions.delete().where(ticket).returning(sessions.c.key_digest)
        caller = _holder(ctx, connection, connection.scalar(spent) or digest)
        return caller, _open(connection, caller, is_ticket=False)


def sign_out(ctx: Context, token: str) -> None:
    with ctx.db.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.digest == _digest(token)))
    settle()


def create_key(ctx: Context, wanted: NewApiKey) -> CreatedApiKey:
    key_id, secret = new_id(), _new_secret()
    namesake = (api_keys.c.name == wanted.name) & api_keys.c.revoked_at.is_(None)
    with ctx.db.write() as connection:
        lock(connection, "api_keys")
        if wanted.name == "admin" or connection.scalar(select(api_keys.c.id).where(namesake)):
            raise ConflictError(f"The name {wanted.name!r} is taken. Revoke that key, or rename.")
        connection.execute(
            api_keys.insert().values(id=key_id, digest=_digest(secret), **wanted.model_dump())
        )
        return CreatedApiKey(**rows.fetch(connection, api_keys, key_id), key=secret)


def find_keys(ctx: Context, paging: Paging) -> Page[ApiKey]:
    with ctx.db.read() as connection:
        return rows.page(connection, select(api_keys), paging, ApiKey.model_validate)


def revoke_key(ctx: Context, key_id: str) -> None:
    with ctx.db.write() as connection:
        if rows.fetch(connection, api_keys, key_id)["revoked_at"] is None:
            connection.execute(api_keys.update().filter_by(id=key_id).values(revoked_at=now()))
    settle()
