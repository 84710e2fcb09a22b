from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from emigauge import options
from emigauge.client.http import Calls, fit_request, path
from emigauge.client.sources import Source
from emigauge.files import Target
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
        self, name: str, dataset_id: str, **given: Unpack[options.TrainingOptions]
    ) -> NewVersion:
        wanted = fit_request(dataset_id, given)
        return self._http.call(NewVersion, "POST", path("models", name, "versions"), json=wanted)

    def tune(self, name: str, dataset_id: str, **given: Unpack[options.SearchOptions]) -> Tuned:
        """Search MIMT-CNN's hyperparameters, and train a version of `name` with the best."""
        wanted = fit_request(dataset_id, given)
        return self._http.call(Tuned, "POST", path("models", name, "searches"), json=wanted)

    def list(self, **filters: Unpack[options.KindFilters]) -> Iterator[Model]:
        return self._http.pages(Model, path("models"), filters)

    def get(self, name: str) -> Model:
        return self._http.call(Model, "GET", path("models", name))

    def versions(
        self, name: str, **filters: Unpack[options.VersionFilters]
    ) -> Iterator[ModelVersion]:
        return self._http.pages(ModelVersion, path("models", name, "versions"), filters)

    def version(self, reference: str) -> ModelVersion:
        return self._http.call(ModelVersion, "GET", version_path(reference))

    def download(self, reference: str, file: str, target: Target) -> Path:
        return self._http.download(version_path(reference, "files", file), target)

    def evaluate(self, dataset_id: str, *references: str) -> Evaluation:
        """Score one version on a dataset, or several side by side."""
        wanted = {"dataset_id": dataset_id, "models": references}
        return self._http.call(Evaluation, "POST", path("evaluations"), json=wanted)

    def promote(
        self, name: str, version: int, **given: Unpack[options.PromotionOptions]
    ) -> Promotion:
        """A refusal is a `JobError`."""
        route = path("models", name, "promotions")
        return self._http.call(Promotion, "POST", route, json={"version": version, **given})

    def roll_back(self, name: str, **given: Unpack[options.RollbackOptions]) -> Promotion:
        """`from_version` and `to_version` allow only that move."""
        return self._http.call(Promotion, "POST", path("models", name, "rollback"), params=given)

    def promotions(self, name: str, **filters: Unpack[options.Period]) -> Iterator[Promotion]:
        return self._http.pages(Promotion, path("models", name, "promotions"), filters)

    def export(self, reference: str, target: Target) -> Path:
        return self._http.download(version_path(reference, "export"), target)

    def import_version(self, name: str, source: Source) -> NewVersion:
        return self._http.call(NewVersion, "POST", path("models", name, "imports"), upload=source)

    def delete(self, reference: str) -> None:
        """A bare name deletes the model with all its versions."""
        route = version_path(reference) if "@" in reference else path("models", reference)
        self._http.request("DELETE", route)
