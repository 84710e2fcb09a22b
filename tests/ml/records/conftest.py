from dataclasses import dataclass

import pytest

from ml.csv_export import write_csv
from ml.family import ReadOptions, Trained, family, files_in, no_progress
from ml.simulate.lidar import HEADER, simulate_records

QUICK = {"networks": 1, "steps": 500, "score_unseen_exposures": False}


@dataclass
class Version:
    trained: Trained
    files: dict
    model: object


class Lab:
    """Uploads and trains through a family, as the service does."""

    def __init__(self, folders):
        self.folder = lambda: folders.mktemp("lab")

    def csv(self, header, rows):
        path = self.folder() / "table.csv"
        write_csv(path, header, rows)
        return path

    def read(self, kind, upload, **options):
        into = self.folder()
        findings = family(kind).read(upload, ReadOptions(**options), into, no_progress)
        return findings, files_in(into)

    def campaign(self, records):
        return self.read("lidar", self.csv(HEADER, records.tolist()))[1]

    def train(self, kind, dataset, architecture=None, **settings):
        into = self.folder()
        settings = QUICK | settings if kind == "lidar" else settings
        trained = family(kind).train(dataset, architecture, settings, 0, into, no_progress)
        files = files_in(into)
        return Version(trained, files, family(kind).load(files))


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory)


@pytest.fixture(scope="session")
def lidar_dataset(lab):
    return lab.campaign(simulate_records(4000))


@pytest.fixture(scope="session")
def default_lidar(lab, lidar_dataset):
    return lab.train("lidar", lidar_dataset)
