"""Serves the dashboard and signs browsers in. Its pages get all their data from /v1."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from app.core.errors import ForbiddenError, UnauthenticatedError
from app.core.http.guard import SAME_SITE_HEADER, admit, session_cookie
from app.core.http.routing import Ctx, WhoCalls, needs, new_router
from app.core.keys import service as keys
from app.web.terms import TERMS

router = new_router("", "Dashboard")
router.include_in_schema = False

_FILES = StaticFiles(directory=Path(__file__).with_name("static"))
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("/static/terms.json", openapi_extra=needs(None))
async def get_terms() -> Response:
    return JSONResponse(TERMS, headers=_HEADERS)


@router.get("/static/{path:path}", openapi_extra=needs(None))
async def get_static_file(request: Request, path: str) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/", openapi_extra=needs(None))
async def show_dashboard(ctx: Ctx, request: Request) -> Response:
    try:
        await admit(ctx, request, "read")
    except (UnauthenticatedError, ForbiddenError):
        return RedirectResponse("/sign-in", 303)
    return await get_static_file(request, "index.html")


@router.get("/sign-in", openapi_extra=needs(None))
async def show_sign_in(request: Request) -> Response:
    return await get_static_file(request, "sign-in.html")


@router.post("/sign-in", status_code=204, openapi_extra=needs(None))
def sign_in(
    ctx: Ctx, request: Request, response: Response, key: Annotated[str, Body(embed=True)]
) -> None:
    if SAME_SITE_HEADER not in request.headers:
        raise ForbiddenError("Signing in needs `X-Requested-With`. Use the sign-in page.")
    caller, token = keys.sign_in(ctx, key)
    if not caller.may("read"):
        keys.sign_out(ctx, token)
        raise ForbiddenError(
            f"The key {caller.name!r} may not read, so it cannot open the dashboard. "
            "Ask an admin for one with the scope 'read'."
        )
    response.set_cookie(value=token, max_age=keys.SESSION_S, **_cookie(request))


@router.get("/session", openapi_extra=needs("read"))
async def get_session(caller: WhoCalls) -> dict[str, str]:
    return {"name": caller.name}


@router.delete("/session", status_code=204, openapi_extra=needs("read"))
def sign_out(ctx: Ctx, request: Request, response: Response) -> None:
    keys.sign_out(ctx, request.cookies.get(session_cookie(request), ""))
    response.delete_cookie(**_cookie(request))


def _cookie(request: Request) -> dict[str, Any]:
    # Behind a proxy that ends TLS, only the browser's own Origin tells that it used HTTPS.
    is_https = request.url.scheme == "https" or request.headers.get("origin", "")[:6] == "https:"
    name = session_cookie(request)
    return {"key": name, "httponly": True, "samesite": "strict", "secure": is_https}
