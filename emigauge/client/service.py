from emigauge.client.http import Calls
from emigauge.schemas.health import Health, Readiness, Storage


class ServiceCalls(Calls):
    def health(self) -> Health:
        return self._http.call(Health, "GET", "/healthz")

    def readiness(self) -> Readiness:
        """A part that is down is an answer here, and no error."""
        return self._http.call(Readiness, "GET", "/readyz", accept=503)

    def storage(self) -> Storage:
        return self._http.call(Storage, "GET", "/v1/storage")

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._http.request("GET", "/metrics").text
