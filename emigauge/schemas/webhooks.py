from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from emigauge.schemas.common import Input, Schema, example

EventType = Literal["link.threat_changed", "job.finished"]


class NewWebhook(Input):
    model_config = example(url="https://ops.example/hook", events=["link.threat_changed"])

    url: str = Field(max_length=2000, pattern=r"^[!-~]+$")
    """Where to POST. Its host must be in the setting `EMIGAUGE_WEBHOOK_HOSTS`."""
    events: list[EventType] = Field(list(get_args(EventType)), min_length=1, max_length=8)
    """What to be told of."""


class Webhook(Schema):
    id: str
    url: str
    """Where it is called."""
    events: list[EventType]
    """What it is told of."""
    created_at: datetime


class CreatedWebhook(Webhook):
    secret: str
    """Verifies the Standard Webhooks signature. Shown only this once."""


class Delivery(Schema):
    id: str
    """Sent as `webhook-id`, the same in every attempt."""
    type: EventType
    state: Literal["pending", "delivered", "failed"]
    attempts: int
    """How often it has been tried."""
    error: str | None
    """Why the last attempt failed."""
    due_at: datetime | None
    """When it will be tried next."""
    created_at: datetime
