from collections.abc import Iterator, Sequence

from emigauge.client.http import Calls, path
from emigauge.schemas.webhooks import CreatedWebhook, Delivery, Webhook


class WebhookCalls(Calls):
    def create(self, url: str, events: Sequence[str] | None = None) -> CreatedWebhook:
        """`events` are `link.threat_changed` and `job.finished`, and both by default."""
        wanted = {"url": url, **({"events": events} if events else {})}
        return self._http.call(CreatedWebhook, "POST", path("webhooks"), json=wanted)

    def deliveries(self, webhook_id: str) -> Iterator[Delivery]:
        return self._http.pages(Delivery, path("webhooks", webhook_id, "deliveries"), {})

    def list(self) -> Iterator[Webhook]:
        return self._http.pages(Webhook, path("webhooks"), {})

    def delete(self, webhook_id: str) -> None:
        self._http.request("DELETE", path("webhooks", webhook_id))
