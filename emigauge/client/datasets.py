from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Unpack

from emigauge.client.http import Calls, column_pairs, path
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import DatasetFilters, ImmunityOptions, ImportOptions
from emigauge.schemas.common import Kind
from emigauge.schemas.datasets import Dataset, Imported
from emigauge.schemas.immunity import Immunity
from emigauge.schemas.susceptibility import Susceptibility


class DatasetCalls(Calls):
    def create(
        self,
        source: Source,
        kind: Kind = "link",
        *,
        columns: Mapping[str, str] | None = None,
        **options: Unpack[ImportOptions],
    ) -> Imported:
        """Import a zip, a folder or a table."""
        params = {"kind": kind, **column_pairs(columns), **options}
        return self._http.call(Imported, "POST", path("datasets"), params=params, upload=source)

    def list(self, **filters: Unpack[DatasetFilters]) -> Iterator[Dataset]:
        return self._http.pages(Dataset, path("datasets"), filters)

    def get(self, dataset_id: str) -> Dataset:
        return self._http.call(Dataset, "GET", path("datasets", dataset_id))

    def susceptibility(self, dataset_id: str, *, save_to: Target | None = None) -> Susceptibility:
        """A link campaign's lock-loss JSR against offset and bandwidth. `save_to` gets a PNG."""
        route = path("datasets", dataset_id, "susceptibility")
        if save_to:
            self._http.download(f"{route}.png", save_to)
        return self._http.call(Susceptibility, "GET", route)

    def immunity(
        self, dataset_id: str, *, save_to: Target | None = None, **query: Unpack[ImmunityOptions]
    ) -> Immunity:
        """A LiDAR campaign's steps, thresholds and verdict. `save_to` gets a PNG, or a .csv."""
        if save_to:
            name = "steps.csv" if str(save_to).lower().endswith(".csv") else "susceptibility.png"
            self._http.download(path("datasets", dataset_id, name), save_to, query)
        route = path("datasets", dataset_id, "susceptibility")
        return self._http.call(Immunity, "GET", route, params=query)

    def scene(self, dataset_id: str, target: Target) -> Path:
        """Save a PNG of the worst step of a campaign of scans, over its quiet reference."""
        return self._http.download(path("datasets", dataset_id, "scene.png"), target)

    def delete(self, dataset_id: str) -> None:
        self._http.request("DELETE", path("datasets", dataset_id))
