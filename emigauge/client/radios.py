from collections.abc import Mapping
from typing import Any

from emigauge.client.http import Calls, path

Profile = dict[str, Any]


class RadioCalls(Calls):
    def list(self) -> dict[str, Profile]:
        return self._http.call(dict[str, Profile], "GET", path("radios"))

    def get(self, name: str) -> Profile:
        return self._http.call(Profile, "GET", path("radios", name))

    def put(self, name: str, profile: Mapping[str, Any]) -> Profile:
        return self._http.call(Profile, "PUT", path("radios", name), json=profile)

    def delete(self, name: str) -> None:
        self._http.request("DELETE", path("radios", name))
