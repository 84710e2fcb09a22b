from typing import Annotated

from fastapi import Query

from app.core.http.routing import Ctx, needs, new_router
from app.webhooks import service as webhooks
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.webhooks import CreatedWebhook, Delivery, NewWebhook, Webhook

router = new_router("/v1/webhooks", "Webhooks")


@router.post("", status_code=201, openapi_extra=needs("admin"))
def create_webhook(ctx: Ctx, wanted: NewWebhook) -> CreatedWebhook:
    """Have a URL called when a link's threat changes or a job ends.

    Calls are signed as Standard Webhooks lays out, and tried 12 times over about an hour. The body
    holds `type`, `timestamp` and `data`, which is the `LinkEvent` or the job.
    """
    return webhooks.create(ctx, wanted)


@router.get("", openapi_extra=needs("admin"))
def list_webhooks(ctx: Ctx, paging: Annotated[Paging, Query()]) -> Page[Webhook]:
    """List webhooks, newest first."""
    return webhooks.find(ctx, paging)


@router.get("/{webhook_id}/deliveries", openapi_extra=needs("admin"))
def list_webhook_deliveries(
    ctx: Ctx, webhook_id: str, paging: Annotated[Paging, Query()]
) -> Page[Delivery]:
    """List a webhook's calls of the last week, newest first."""
    return webhooks.find_deliveries(ctx, webhook_id, paging)


@router.delete("/{webhook_id}", status_code=204, openapi_extra=needs("admin"))
def delete_webhook(ctx: Ctx, webhook_id: str) -> None:
    """Delete a webhook, with the calls that it has not had yet."""
    webhooks.delete(ctx, webhook_id)
