"""Link campaigns and their models, behind the interface that services and workers know."""

from pathlib import Path

from ml.family import Family, Files, Json, Progress, ReadOptions, ReadReport, Train
from ml.link.architecture import load_model, parse_settings
from ml.link.campaign import load_campaign
from ml.link.evaluation import evaluate
from ml.link.split import split_campaign
from ml.link.types import CLEAN, LinkModel


class LinkFamily(Family[LinkModel]):
    load = staticmethod(load_model)

    def read(
        self, upload: Path, options: ReadOptions, into: Path, progress: Progress
    ) -> ReadReport:
        from ml.readers.campaign import read_campaign

        return read_campaign(upload, options, into, progress)

    def check(self, architecture: str | None, settings: Json) -> None:
        parse_settings(architecture, settings)

    def check_dataset(self, dataset: Files) -> None:
        labels = load_campaign(dataset).labels
        if (labels.interference != CLEAN).any():
            split_campaign(labels, seed=0)

    @property
    def train(self) -> Train:
        from ml.link.training import train

        return train

    def evaluate(self, model: LinkModel, dataset: Files, progress: Progress) -> Json:
        return evaluate(model, load_campaign(dataset), progress=progress)


LINK = LinkFamily()
