"""Keeps work that takes a good part of a second from crowding out live assessments."""

import asyncio

from fastapi import Request, Response

from app.core.errors import UnavailableError
from app.core.http.guard import GuardedRoute, Handler

_SMALL_BODY_BYTES = 32_000
_READ_WITHIN_S = 120

# A request that waits for the first has not been read, so it holds neither memory nor a thread.
_holding_a_body = asyncio.Semaphore(4)
_working = asyncio.Semaphore(1)


class HeavyRoute(GuardedRoute):
    """A process answers one request at a time over all such routes."""

    def is_heavy(self, request: Request) -> bool:
        return True

    def unguarded_handler(self) -> Handler:
        handle = super().unguarded_handler()

        async def in_turn(request: Request) -> Response:
            if not self.is_heavy(request):
                return await handle(request)
            async with _holding_a_body:
                try:
                    await asyncio.wait_for(request.body(), _READ_WITHIN_S)
                except TimeoutError:
                    raise UnavailableError(
                        f"The body did not arrive within {_READ_WITHIN_S} s. Send it again."
                    ) from None
                async with _working:
                    return await handle(request)

        return in_turn


class HeavyIfLargeRoute(HeavyRoute):
    """Small JSON bodies do not wait, and nor do uploads, which stream to disk."""

    def is_heavy(self, request: Request) -> bool:
        size = request.headers.get("content-length")
        is_upload = "requestBody" in (self.openapi_extra or {})
        return not is_upload and (size is None or int(size) > _SMALL_BODY_BYTES)
