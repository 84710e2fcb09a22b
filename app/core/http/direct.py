"""For the busiest routes, where FastAPI's way of reading arguments costs a tenth or more."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Request, Response
from pydantic import ValidationError

from app.core.http.guard import GuardedRoute, Handler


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
