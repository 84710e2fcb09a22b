from typing import Annotated

from fastapi import Query

from app.core.http.routing import Ctx, needs, new_router
from app.core.keys import service as keys
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.keys import ApiKey, CreatedApiKey, NewApiKey

router = new_router("/v1/keys", "Keys")


@router.post("", status_code=201, openapi_extra=needs("admin"))
def create_key(ctx: Ctx, wanted: NewApiKey) -> CreatedApiKey:
    """Make a named key.

    Only this answer shows the key itself, so a repeat of this request is refused.
    """
    return keys.create_key(ctx, wanted)


@router.get("", openapi_extra=needs("admin"))
def list_keys(ctx: Ctx, paging: Annotated[Paging, Query()]) -> Page[ApiKey]:
    """List named keys, newest first."""
    return keys.find_keys(ctx, paging)


@router.delete("/{key_id}", status_code=204, openapi_extra=needs("admin"))
def revoke_key(ctx: Ctx, key_id: str) -> None:
    """Revoke a key, and the browser sessions that were opened with it."""
    keys.revoke_key(ctx, key_id)
