from typing import Annotated

from fastapi import Body, Path

from app.core.http.routing import Ctx, needs, new_router
from app.radios import service as radios
from emigauge.schemas.common import NAME_PATTERN
from ml.flight.radios import Radio

router = new_router("/v1/radios", "Live links")

_EXAMPLE = {"description": "Our modem", "sensitivity_dbm": -105, "lock_loss_snr_db": 3}
Profile = Annotated[Radio, Body(examples=[_EXAMPLE])]
NewName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["our-modem"])]


@router.get("", openapi_extra=needs("read"))
def list_radios(ctx: Ctx) -> dict[str, Radio]:
    """List radio profiles by name."""
    return radios.find(ctx)


@router.get("/{name}", openapi_extra=needs("read"))
def get_radio(ctx: Ctx, name: Annotated[str, Path(examples=["sik"])]) -> Radio:
    """Fetch a radio profile, to read or to edit into your own."""
    return radios.get(ctx, name)


@router.put("/{name}", openapi_extra=needs("train"))
def put_radio(ctx: Ctx, name: NewName, radio: Profile) -> Radio:
    """Add or replace a radio profile of your own. Links that use it follow at once."""
    radios.put(ctx, name, radio)
    return radio


@router.delete("/{name}", status_code=204, openapi_extra=needs("train"))
def delete_radio(ctx: Ctx, name: Annotated[str, Path(examples=["our-modem"])]) -> None:
    """Delete a radio profile that no link uses."""
    radios.delete(ctx, name)
