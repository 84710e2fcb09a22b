"""The pieces that every route module is built from."""

import inspect
import mimetypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field, create_model

from app.core.context import Context
from app.core.http.admission import scheduled
from app.core.http.guard import GuardedRoute
from app.core.http.guard import needs as needs
from app.core.http.problems import problem_response
from app.core.keys.service import Caller
from emigauge.schemas.common import Schema
from emigauge.schemas.jobs import Job

Responses = dict[int | str, dict[str, Any]]

_BINARY = {"schema": {"type": "string", "format": "binary"}}
# Generators of clients skip a wildcard, so a type stands beside it.
_ANY_TYPE = {"application/octet-stream": _BINARY, "*/*": {"schema": {"description": "Any file."}}}
ANY_FILE: Responses = {200: {"content": _ANY_TYPE}}

_SUCCESSES = {None: "The answer.", 201: "It is stored.", 204: "It is gone."}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string"},
    "description": "Any unique text. For a day, sending the request again with it has no effect "
    "and returns the first result.",
}


class _Router(APIRouter):
    """Gives each route the summary, the errors and the header that follow from its declaration."""

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        docstring = inspect.getdoc(endpoint) or ""
        summary, _, description = docstring.replace(". ", ".\n", 1).partition("\n")
        extra, responses = options.get("openapi_extra") or {}, options.get("responses") or {}
        statuses: set[int] = set()
        if security := extra.get("security"):
            description += f"\n\nNeeds the scope `{security[0]['key'][0]}`."
            statuses |= {401, 403, 404, 409, 422, 503}
            if {"POST", "PUT"} & set(options["methods"]):
                statuses |= {400, 408, 413, 507} | ({429} if 202 in responses else set())
            # A new key's answer cannot be repeated, as only its hash is kept.
            if "POST" in options["methods"] and endpoint.__name__ != "create_key":
                options["openapi_extra"] = extra | {"parameters": [_IDEMPOTENCY_KEY]}
        options |= {
            "summary": summary.rstrip(".").replace("`", ""),
            "description": description.strip(),
            "response_description": _SUCCESSES.get(options.get("status_code"), ""),
            "responses": {s: problem_response(s) for s in sorted(statuses)} | responses,
        }
        if not inspect.iscoroutinefunction(endpoint):
            endpoint = scheduled(endpoint)
        super().add_api_route(path, endpoint, **options)


def new_router(prefix: str, tag: str) -> APIRouter:
    """A function's name is its operation id, and its docstring's first sentence is its summary."""
    return _Router(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        generate_unique_id_function=lambda route: route.name,
    )


async def _context(request: Request) -> Context:
    return request.app.state.ctx


async def _caller(request: Request) -> Caller:
    return request.scope["caller"]


async def _prefers_job(
    prefer: Annotated[str, Header(description="`respond-async` asks for a job.")] = "",
) -> bool:
    return prefers_job(prefer)


def prefers_job(prefer: str) -> bool:
    return "respond-async" in prefer.lower()


Ctx = Annotated[Context, Depends(_context)]
WhoCalls = Annotated[Caller, Depends(_caller)]
PrefersJob = Annotated[bool, Depends(_prefers_job)]


def accepted(job: Job) -> Response:
    """Declare the route with `responses=job_of(Result)`, and `status_code=202` if it always is."""
    headers = {"Location": f"/v1/jobs/{job.id}"}
    return Response(job.model_dump_json(), 202, headers, "application/json")


@cache
def job_of(result: type[Schema]) -> Responses:
    """The answer 202, with a job whose `result` is typed. Its schema is named like `ScanJob`."""
    typed: Any = (result | None, Field(description="Set once it has succeeded."))
    response = {
        "model": create_model(f"{result.__name__}Job", __base__=Job, result=typed),
        "description": f"A job. Its `result` will have the schema `{result.__name__}`.",
        "headers": {"Location": {"description": "Where to poll.", "schema": {"type": "string"}}},
        "links": {
            "poll": {"operationId": "get_job", "parameters": {"job_id": "$response.body#/id"}}
        },
    }
    return {202: response}


def media(*media_types: str) -> Responses:
    """Declare the route with `response_class=Response, responses=media("image/png")`."""
    return {200: {"content": dict.fromkeys(media_types, _BINARY)}}


def download(path: Path, name: str) -> FileResponse:
    """Only a picture is shown in place: a stored file never becomes a page of this site."""
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    place = "inline" if media_type == "image/png" else "attachment"
    return FileResponse(path, media_type=media_type, filename=name, content_disposition_type=place)
