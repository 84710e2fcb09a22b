"""Every error leaves as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.core import errors
from app.core.faults import explain
from emigauge.schemas.common import Problem
from ml.errors import InputError, LimitError

MEDIA_TYPE = "application/problem+json"

_RETRY = {"Retry-After": "1"}
_HTTP: dict[type, tuple[int, Mapping[str, str]]] = {
    errors.UnauthenticatedError: (401, {"WWW-Authenticate": "Bearer"}),
    errors.ForbiddenError: (403, {}),
    errors.NotFoundError: (404, {}),
    errors.StalledError: (408, {"Connection": "close"}),
    errors.ConflictError: (409, {}),
    LimitError: (413, {}),
    InputError: (422, {}),
    errors.TooManyError: (429, {"Retry-After": "5"}),
    errors.DamagedFileError: (503, {}),
    errors.UnavailableError: (503, _RETRY),
    errors.DiskFullError: (507, {}),
    Exception: (500, {}),
}
_CURES = {404: "No route has this path.", 405: "This route does not take that method."}
_MISTAKES_NAMED = 5
# For the OpenAPI document: what each status means, and one of its codes.
_MEANINGS = {
    400: ("The body is malformed.", "cut_short"),
    401: ("The key is missing or wrong.", "unauthenticated"),
    403: ("The key lacks the scope.", "forbidden"),
    404: ("Something that the request names does not exist.", "not_found"),
    408: ("The body stopped arriving.", "stalled"),
    409: ("The request conflicts with what is stored.", "in_use"),
    413: ("The input is over a limit.", "limit_exceeded"),
    422: ("The input cannot be used.", "invalid_input"),
    429: ("Too many jobs are waiting.", "too_many"),
    503: ("The service is overloaded, or a part of it is down.", "busy"),
    507: ("The service's disk is nearly full.", "disk_full"),
}

log = structlog.get_logger()


async def problem_for(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = f"{_CURES.get(error.status_code, error.detail)} See /docs."
        code = HTTPStatus(error.status_code).name.lower()
        return _problem(request, error.status_code, detail, code, error.headers)
    if isinstance(error, ClientDisconnect):
        return _problem(request, 400, "The upload was cut short. Send it again.", "cut_short")
    fault = _invalid(error) if isinstance(error, RequestValidationError) else explain(error)
    status, headers = next(_HTTP[kind] for kind in type(fault).__mro__ if kind in _HTTP)
    if status == 500:
        log.error("request crashed", request_id=request.scope.get("request_id"), exc_info=error)
    # Only a browser that opens the address as a page sends this header.
    if status == 401 and request.method == "GET" and "upgrade-insecure-requests" in request.headers:
        wanted = f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")
        return RedirectResponse(f"/sign-in#{wanted}", 303)
    return _problem(request, status, fault.detail, fault.code, headers, fault.field)


def problem_response(status: int) -> dict[str, Any]:
    """An entry of a route's `responses`. With `model`, FastAPI would misstate the media type."""
    meaning, code = _MEANINGS[status]
    shown = {"title": HTTPStatus(status).phrase, "status": status, "detail": meaning, "code": code}
    content = {"schema": {"$ref": "#/components/schemas/Problem"}, "example": shown}
    return {"description": meaning, "content": {MEDIA_TYPE: content}}


def invalid_part(part: str, error: ValidationError) -> RequestValidationError:
    """What FastAPI would raise, for a query or a body that was validated without it."""
    return RequestValidationError([each | {"loc": (part, *each["loc"])} for each in error.errors()])


def _invalid(error: RequestValidationError) -> InputError:
    def describe(mistake: Mapping[str, Any]) -> str:
        where = ".".join(map(str, mistake["loc"][1:] or mistake["loc"]))
        if mistake["type"] == "json_invalid":
            return f"The body is not valid JSON at character {where}."
        if mistake["type"] == "extra_forbidden":
            return f"`{where}` is not known here: check its spelling against /docs."
        if where == "body" and isinstance(mistake.get("input"), bytes):
            return "The body must be JSON, sent with `Content-Type: application/json`."
        return f"`{where}`: {mistake['msg']}."

    named = error.errors()[:_MISTAKES_NAMED]
    path = () if named[0]["type"] == "json_invalid" else named[0]["loc"][1:]
    field = ".".join(map(str, path)).encode(errors="replace").decode()
    return InputError(" ".join(map(describe, named)), field=field or None)


def _problem(
    request: Request,
    status: int,
    detail: str,
    code: str,
    headers: Mapping[str, str] | None = None,
    field: str | None = None,
) -> Response:
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail.encode(errors="replace").decode(),
        code=code,
        field=field,
        request_id=request.scope.get("request_id"),
    )
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)
