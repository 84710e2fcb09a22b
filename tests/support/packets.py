"""Simulated packet radios, small enough for tests."""

import zipfile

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


def own_dataset(folder, captures, rate_hz, **columns):
    folder.mkdir()
    table = [",".join(["file,interference,datatype,sample_rate_hz", *columns])]
    with zipfile.ZipFile(folder / "own.zip", "w") as archive:
        for i, samples in enumerate(captures):
            archive.writestr(f"{i}.cf32", samples.astype("<c8").tobytes())
            table.append(",".join(map(str, [f"{i}.cf32,none,cf32_le", rate_hz, *columns.values()])))
        archive.writestr("labels.csv", "\n".join(table))
    return read_dataset(folder / "own.zip", ReadOptions(), folder, no_progress)


def trained(dataset, folder, architecture=None):
    """The version's record, and the model."""
    folder.mkdir()
    version = LINK.train(dataset, architecture, {}, 0, folder, no_progress)
    return version, LINK.load(files_in(folder))
