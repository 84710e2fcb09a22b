import re
from contextlib import closing
from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.service import open_context
from emigauge.cli import options
from emigauge.cli.arguments import pairs, settings_from
from emigauge.cli.output import aligned, print_json
from emigauge.options import SampleOptions
from emigauge.progress import Bars

if TYPE_CHECKING:
    from ml.family import Files


def link(
    samples: SampleOptions,
    dataset: Annotated[
        str, typer.Argument(help="A link campaign: a zip, a folder, or the id of a stored dataset.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("link-report"),
    seed: options.Seed = 0,
    settings: options.Settings = None,
    columns: options.Columns = None,
    data_dir: options.DataDir = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare the link paper's twelve models and fusion.

    On two cores and 1,440 captures this takes about half an hour. For a quick look, add
    --set epochs=5 --set image_size=36.
    """
    path = Path(dataset).absolute()  # so that "." has a name
    is_stored = not path.exists()
    if is_stored and not re.fullmatch("[0-9a-f]{32}", dataset):
        raise typer.BadParameter(f"{dataset!r} is no file, no folder, and no id of a dataset.")
    if is_stored and (columns or samples):
        raise typer.BadParameter("A stored dataset is read with the options it was imported with.")

    from ml.family import ReadOptions
    from ml.link.reproduce import plan, read_dataset, reproduce
    from ml.link.reproduce_report import table, write_report

    variants = plan(settings_from(settings))
    samples["filename"] = path.name
    reading = ReadOptions(columns=pairs(columns), **samples)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(ignore_cleanup_errors=True) as name, closing(Bars()) as bars:
        scratch = Path(name)
        if is_stored:
            files = _stored_files(dataset, data_dir)
        else:
            upload = make_archive(f"{scratch}/campaign", "zip", path) if path.is_dir() else path
            files = read_dataset(Path(upload), reading, scratch, bars.update)
        reproduce(files, variants, seed, scratch, bars.update)
    results = write_report(variants, path.name, seed, out)
    if as_json:
        print_json(results, indent=2)
    else:
        print(f"{aligned(table(variants))}\n\nThe report is {out / 'report.html'}")


def _stored_files(dataset_id: str, data_dir: Path | None) -> "Files":
    ctx = open_context(data_dir, prepared=False)
    from app.core.db.schema import require_current
    from app.datasets.service import files_of

    require_current(ctx.db)
    return files_of(ctx, dataset_id, "link")
