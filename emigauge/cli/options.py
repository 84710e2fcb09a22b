"""Options that mean the same in every command that has them."""

from pathlib import Path
from typing import Annotated, Literal

import typer

ExistingPath = Annotated[Path, typer.Argument(exists=True)]
ExistingFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Model = Annotated[str, typer.Option(help="NAME, NAME@3 or NAME@ALIAS.")]
Reference = Annotated[str, typer.Argument(help="NAME, NAME@3 or NAME@ALIAS.")]
Datatype = Annotated[str | None, typer.Option(help="Of raw samples, such as ci16_le.")]
SampleRate = Annotated[float | None, typer.Option(help="Overrides the file's sample rate.")]
SwapIq = Annotated[bool, typer.Option("--swap-iq", help="The file holds Q before I.")]
TrustDatatype = Annotated[
    bool, typer.Option("--trust-datatype", help="Even if the samples look like another datatype.")
]
Variable = Annotated[str | None, typer.Option(help="Of a MATLAB file with several.")]
Channel = Annotated[int | None, typer.Option(help="Of a file with several, from 0.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="MEANING=HEADER", help="How to read a column. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the architecture. Repeatable."),
]
Since = Annotated[str | None, typer.Option(help="From this ISO date or time, UTC by default.")]
Until = Annotated[str | None, typer.Option(help="Before this date or time.")]
Kind = Annotated[
    Literal["link", "lidar", "table"] | None, typer.Option(help="Only of this kind of data.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides every random choice.")]
Alias = Annotated[str, typer.Option(help="The alias to move.")]
OnlyId = Annotated[bool, typer.Option("--id", help="Print only the id, for scripts.")]
OutFile = Annotated[Path, typer.Option(dir_okay=False, help="The file to write.")]
OutFolder = Annotated[
    Path | None, typer.Option(file_okay=False, help="A folder to save its files in.")
]
Agc = Annotated[float | None, typer.Option(help="The receiver's AGC reading.")]
Snr = Annotated[float | None, typer.Option(help="The demodulator's signal-to-noise ratio.")]
Ber = Annotated[float | None, typer.Option(help="The bit error ratio, from 0 to 1.")]
Baseline = Annotated[float | None, typer.Option(help="That reading when the link is quiet.")]
LockLossSnr = Annotated[float | None, typer.Option(help="The SNR at which the link loses lock.")]
Radio = Annotated[
    str | None, typer.Option(help="A profile of `emigauge list radios`, if not the recognised one.")
]
StaleAfter = Annotated[float, typer.Option(help="The longest gap between samples that is normal.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to list at most.")]
Results = Annotated[
    Path | None,
    typer.Option(dir_okay=False, help="The CSV to write. By default a new results.csv."),
]
Url = Annotated[str | None, typer.Option(help="The service, if not the local one.")]
DataDir = Annotated[Path | None, typer.Option(help="The local service's data folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
