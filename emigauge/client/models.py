from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

from emigauge.client.http import Calls, path
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import KindFilters, Period, PromotionOptions, RollbackOptions, VersionFilters
from emigauge.schemas.common import parse_reference
from emigauge.schemas.lifecycle import Evaluation, Promotion
from emigauge.schemas.models import Model, ModelVersion, NewVersion
from emigauge.schemas.tuning import Tuned


def version_path(reference: str, *rest: str) -> str:
    name, version_or_alias = parse_reference(reference)
    return path("models", name, "versions", version_or_alias, *rest)


class ModelCalls(Calls):
    """A `reference` is `name`, `name@3` or `name@alias`."""

    def train(
        self,
        name: str,
        dataset_id: str,
        *,
        architecture: str | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> NewVersion:
        wanted = {"dataset_id": dataset_id, "architecture": architecture, "seed": seed}
        route = path("models", name, "versions")
        return self._http.finish(
            NewVersion, "POST", route, json={**wanted, "settings": settings or {}}
        )

    def tune(
        self,
        name: str,
        dataset_id: str,
        *,
        trials: int = 20,
        minutes: float | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> Tuned:
        """Search MIMT-CNN's hyperparameters, and train a version of `name` with the best."""
        wanted = {"dataset_id": dataset_id, "trials": trials, "minutes": minutes, "seed": seed}
        route = path("models", name, "searches")
        return self._http.finish(Tuned, "POST", route, json={**wanted, "settings": settings or {}})

    def list(self, **filters: Unpack[KindFilters]) -> Iterator[Model]:
        return self._http.pages(Model, path("models"), filters)

    def get(self, name: str) -> Model:
        return self._http.call(Model, "GET", path("models", name))

    def versions(self, name: str, **filters: Unpack[VersionFilters]) -> Iterator[ModelVersion]:
        return self._http.pages(ModelVersion, path("models", name, "versions"), filters)

    def version(self, reference: str) -> ModelVersion:
        return self._http.call(ModelVersion, "GET", version_path(reference))

    def download(self, reference: str, file: str, target: Target) -> Path:
        return self._http.download(version_path(reference, "files", file), target)

    def evaluate(self, dataset_id: str, *references: str) -> Evaluation:
        """Score one version on a dataset, or several side by side."""
        wanted = {"dataset_id": dataset_id, "models": references}
        return self._http.finish(Evaluation, "POST", path("evaluations"), json=wanted)

    def promote(self, name: str, version: int, **options: Unpack[PromotionOptions]) -> Promotion:
        """A refusal is a `JobError`."""
        route = path("models", name, "promotions")
        return self._http.finish(Promotion, "POST", route, json={"version": version, **options})

    def roll_back(self, name: str, **options: Unpack[RollbackOptions]) -> Promotion:
        """`from_version` and `to_version` allow only that move."""
        return self._http.call(Promotion, "POST", path("models", name, "rollback"), params=options)

    def promotions(self, name: str, **filters: Unpack[Period]) -> Iterator[Promotion]:
        return self._http.pages(Promotion, path("models", name, "promotions"), filters)

    def export(self, reference: str, target: Target) -> Path:
        return self._http.download(version_path(reference, "export"), target)

    def import_version(self, name: str, source: Source) -> NewVersion:
        return self._http.finish(NewVersion, "POST", path("models", name, "imports"), upload=source)

    def delete(self, reference: str) -> None:
        """A bare name deletes the model with all its versions."""
        route = version_path(reference) if "@" in reference else path("models", reference)
        self._http.request("DELETE", route)
