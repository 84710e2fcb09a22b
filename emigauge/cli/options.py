"""Options that mean the same in every command that has them."""

from pathlib import Path
from typing import Annotated

import typer

URL_HELP = "The service, if not the local one."
DATA_DIR_HELP = "The local service's data folder."

ExistingPath = Annotated[Path, typer.Argument(exists=True)]
ExistingFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Model = Annotated[str, typer.Option(help="NAME, NAME@3 or NAME@ALIAS.")]
Reference = Annotated[str, typer.Argument(help="NAME, NAME@3 or NAME@ALIAS.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="MEANING=HEADER", help="How to read a column. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the architecture. Repeatable."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides every random choice.")]
OnlyId = Annotated[bool, typer.Option("--id", help="Print only the id, for scripts.")]
OutFile = Annotated[Path, typer.Option(dir_okay=False, help="The file to write.")]
OutFolder = Annotated[
    Path | None, typer.Option(file_okay=False, help="A folder to save its files in.")
]
Limit = Annotated[int, typer.Option(min=1, help="How many to list at most.")]
Results = Annotated[
    Path | None,
    typer.Option(dir_okay=False, help="The CSV to write. By default a new results.csv."),
]
DataDir = Annotated[Path | None, typer.Option(help=DATA_DIR_HELP)]
