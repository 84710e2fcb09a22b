"""What every route checks before it reads a byte of the body: key, scope, load, disk and size."""

import hashlib
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from app.core.context import Context
from app.core.db import receipts
from app.core.errors import ForbiddenError, StalledError, UnauthenticatedError, UnavailableError
from app.core.http.admission import LIVE_PREFIX, Admission, AdmittedRequest
from app.core.http.problems import problem_for
from app.core.keys import service as keys
from app.core.keys.service import Caller
from emigauge.schemas.keys import Scope
from ml.errors import InputError, LimitError

# A page of another site cannot add a header without a preflight, which the service never grants.
SAME_SITE_HEADER = "x-requested-with"

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_BINARY = {"type": "string", "format": "binary"}
_UPLOAD = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
    "application/octet-stream": {"schema": _BINARY},
}
_OF_BODY = (LimitError, RequestValidationError, StalledError, UnavailableError)


def session_cookie(request: Request) -> str:
    """Browsers share cookies between ports, so two services on one host need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"emigauge_session_{port if port.isascii() and port.isdecimal() else ''}"


def needs(
    scope: Scope | None, *, upload: Literal["required", "optional"] | None = None
) -> dict[str, Any]:
    """A route's `openapi_extra`. The guard enforces what it documents. None makes a route open."""
    extra: dict[str, Any] = {"security": [{"key": [scope]}] if scope else []}
    if upload:
        extra["requestBody"] = {"required": upload == "required", "content": _UPLOAD}
    return extra


class GuardedRoute(APIRoute):
    def unguarded_handler(self) -> Handler:
        return super().get_route_handler()

    def get_route_handler(self) -> Handler:
        handle = self.unguarded_handler()
        if self.openapi_extra is None:
            raise TypeError(f"{self.path} must say who may call it: openapi_extra=needs(...)")
        scope = next((way["key"][0] for way in self.openapi_extra["security"]), None)
        takes_upload = "requestBody" in self.openapi_extra
        # Cancelling a job is one way to free a full disk.
        writes = not {"POST", "PUT", "PATCH"}.isdisjoint(self.methods or ())
        needs_space = writes and scope and not self.path.endswith("/cancel")
        # Live samples are judged even where they cannot be stored.
        if self.path.startswith(LIVE_PREFIX) and not takes_upload:
            needs_space = False

        async def guarded(request: Request) -> Response:
            ctx: Context = request.app.state.ctx
            admission = Admission(request, ctx.settings, is_open=not scope, is_upload=takes_upload)
            try:
                with admission:
                    if scope:
                        await admit(ctx, request, scope)
                    admission.take_place()
                    if needs_space:
                        ctx.require_space(admission.stated_bytes)
                    return await handle(AdmittedRequest(request.scope, admission.receive))
            except Exception as error:
                # FastAPI wraps whatever is raised while it reads a body.
                cause = error.__cause__
                problem = await problem_for(
                    request, cause if isinstance(cause, _OF_BODY) else error
                )
                # Or a refused upload would stay in memory until the garbage collector came by.
                traceback.clear_frames(error.__traceback__)
                return problem

        return guarded


async def admit(ctx: Context, request: Request, scope: Scope) -> None:
    caller = request.scope["caller"] = await _identify(ctx, request)
    if not caller.may(scope):
        raise ForbiddenError(
            f"The key {caller.name!r} lacks the scope {scope!r}. Ask an admin for one that has it."
        )
    if "\0" in request.scope["path"]:
        raise InputError("The path holds a NUL character. Remove it.")
    key = request.headers.get("idempotency-key")
    receipts.request_key.set(
        key and hashlib.sha256(f"{caller.key_digest} {key}".encode()).hexdigest()
    )


async def _identify(ctx: Context, request: Request) -> Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        look_up, secret = keys.by_key, secret.strip()
    elif secret := request.cookies.get(session_cookie(request), ""):
        look_up = keys.by_session
        if request.method not in ("GET", "HEAD") and SAME_SITE_HEADER not in request.headers:
            raise ForbiddenError(
                "The dashboard's session cannot make changes from here. In /docs, press Authorize "
                "and give a key. Elsewhere, send `Authorization: Bearer KEY`."
            )
    else:
        raise UnauthenticatedError(
            "The request has no key. Send `Authorization: Bearer KEY`. The first key is "
            "EMIGAUGE_API_KEY, or else the file `api-key` in the service's data folder."
        )
    return look_up.peek(ctx, secret) or await look_up.in_thread(ctx, secret)
