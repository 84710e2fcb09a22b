"""Simulated packet radios, small enough for tests."""

from ml.family import ReadOptions, files_in, no_progress
from ml.link.campaign import load_campaign
from ml.link.family import LINK
from ml.link.reproduce import read_dataset
from ml.simulate.link import Plan, write_campaign
from ml.simulate.packet_radios import RADIOS

KINDS = ("cw", "wgn", "bpsk", "sweep", "pulse")


def packet_zip(folder, radio, runs=0, clean_runs=1, **plan):
    folder.mkdir(exist_ok=True)
    plan = {"kinds": KINDS, "levels_db": (8, 4, 0), **plan}
    write_campaign(folder / "packets.zip", Plan(runs, clean_runs, RADIOS[radio], **plan))
    return folder / "packets.zip"


def packet_dataset(folder, radio, **plan):
    return read_dataset(packet_zip(folder, radio, **plan), ReadOptions(), folder, no_progress)


def packet_campaign(folder, radio, **plan):
    return load_campaign(packet_dataset(folder, radio, **plan))


def trained(dataset, folder, architecture=None):
    """The version's record, and the model."""
    folder.mkdir()
    version = LINK.train(dataset, architecture, {}, 0, folder, no_progress)
    return version, LINK.load(files_in(folder))
