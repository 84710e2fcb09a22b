"""The errors that each route can answer with."""

from http import HTTPStatus

from app.core.http.problems import MEDIA_TYPE
from app.core.types import Json
from emigauge.schemas.common import Problem

# What each status means, and an example's `code` and `detail`.
_ERRORS = {
    400: ("The body is malformed.", "cut_short", "The upload was cut short. Send it again."),
    401: (
        "The key is missing or wrong.",
        "unauthenticated",
        "The request has no key. Send `Authorization: Bearer KEY`.",
    ),
    403: (
        "The key lacks the scope.",
        "forbidden",
        "The key 'viewer' lacks the scope 'train'. Ask an admin for one.",
    ),
    404: (
        "Something that the request names does not exist.",
        "not_found",
        "There is no model 'bench'.",
    ),
    409: (
        "The request conflicts with what is stored.",
        "in_use",
        "The job has not ended. Cancel it first.",
    ),
    413: (
        "The input is over a limit.",
        "limit_exceeded",
        "The body is over this route's limit of 32 MB. Send less.",
    ),
    422: (
        "The input cannot be used.",
        "invalid_input",
        "`snr` is not known here: check its spelling against /docs.",
    ),
    429: (
        "Too many jobs are waiting.",
        "too_many",
        "10000 jobs are waiting. Try again later, or start more workers.",
    ),
    503: (
        "The service is overloaded, or a part of it is down.",
        "busy",
        "The service is overloaded. Try again soon.",
    ),
    507: (
        "The service's disk is nearly full.",
        "disk_full",
        "The service's disk is full. Free some space or delete old data.",
    ),
}


def shared_responses() -> Json:
    return {f"Problem{status}": _response(status, *about) for status, about in _ERRORS.items()}


def responses_of(method: str, operation: Json) -> Json:
    return {
        str(status): {"$ref": f"#/components/responses/Problem{status}"}
        for status in _statuses(method, operation)
    }


def _response(status: int, meaning: str, code: str, detail: str) -> Json:
    example = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)
    content = {
        "schema": {"$ref": "#/components/schemas/Problem"},
        "example": example.model_dump(exclude_none=True),
    }
    return {"description": meaning, "content": {MEDIA_TYPE: content}}


def _statuses(method: str, operation: Json) -> list[int]:
    if method in ("post", "put"):
        return [status for status in _ERRORS if status != 429 or "202" in operation["responses"]]
    if not operation["security"]:
        return []
    parameters = operation.get("parameters", ())
    names_something = any(found["required"] or found["name"] == "model" for found in parameters)
    return [401, 403, *((404, 409) if names_something else ()), 422, 503]
