"""For the busiest routes, where FastAPI's routing and reading of arguments cost a tenth or more."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from app.core.http.guard import GuardedRoute, Handler
from app.core.http.observe import Observe


def direct_route(
    read_arguments: Callable[[Request], Awaitable[tuple[Any, ...]]],
) -> type[GuardedRoute]:
    """A route class that reads valid arguments itself, and leaves the others to FastAPI."""

    class DirectRoute(GuardedRoute):
        def unguarded_handler(self) -> Handler:
            by_fastapi = super().unguarded_handler()

            async def handle(request: Request) -> Response:
                try:
                    arguments = await read_arguments(request)
                except ValidationError:
                    return await by_fastapi(request)
                return await self.endpoint(request, *arguments)

            return handle

    return DirectRoute


def with_shortcut(app: FastAPI, route: APIRoute) -> ASGIApp:
    """Takes requests for one route to its guard at once, past FastAPI's middleware and routers.

    The route must have no path parameters, and must leave no request to FastAPI.
    """
    handle = route.get_route_handler()

    @Observe
    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        scope.update(app=app, route=route)
        response = await handle(Request(scope, receive))
        await response(scope, receive, send)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        is_wanted = scope.get("path") == route.path and scope.get("method") in (route.methods or ())
        await (shortcut if is_wanted else app)(scope, receive, send)

    return dispatch
