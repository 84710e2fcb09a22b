from collections.abc import Iterable, Iterator
from typing import Unpack

from emigauge.client.http import Calls, path
from emigauge.options import Period
from emigauge.schemas.keys import ApiKey, CreatedApiKey


class KeyCalls(Calls):
    def create(self, name: str, scopes: Iterable[str]) -> CreatedApiKey:
        wanted = {"name": name, "scopes": [*scopes]}
        return self._http.call(CreatedApiKey, "POST", path("keys"), json=wanted)

    def list(self, **filters: Unpack[Period]) -> Iterator[ApiKey]:
        return self._http.pages(ApiKey, path("keys"), filters)

    def revoke(self, key_id: str) -> None:
        self._http.request("DELETE", path("keys", key_id))
