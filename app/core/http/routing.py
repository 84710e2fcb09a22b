"""The pieces that every route module is built from."""

import mimetypes
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import FileResponse

from app.core.context import Context
from app.core.http.guard import GuardedRoute
from app.core.http.guard import needs as needs
from app.core.keys.service import Caller
from emigauge.schemas.jobs import Job

Responses = dict[int | str, dict[str, Any]]

# For a route that answers at once where it can, and with a job otherwise.
OR_JOB: Responses = {202: {"model": Job, "description": "A worker will do it."}}


def new_router(prefix: str, tag: str) -> APIRouter:
    """A function's name is its operation id, and its docstring's first line is its summary."""
    return APIRouter(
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
    """Declare the route with `status_code=202, response_model=Job`, or `responses=OR_JOB`."""
    headers = {"Location": f"/v1/jobs/{job.id}"}
    return Response(job.model_dump_json(), 202, headers, "application/json")


def media(*media_types: str) -> Responses:
    """Declare the route with `response_class=Response, responses=media("image/png")`."""
    binary = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": dict.fromkeys(media_types, binary)}}


def download(path: Path, name: str) -> FileResponse:
    """Only a picture is shown in place: a stored file never becomes a page of this site."""
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    place = "inline" if media_type == "image/png" else "attachment"
    return FileResponse(path, media_type=media_type, filename=name, content_disposition_type=place)
