import sys
from io import FileIO
from pathlib import Path
from typing import Annotated

import typer

from emigauge.cli import options
from emigauge.cli.output import printable


def listen(
    source: Annotated[
        str,
        typer.Argument(
            help="- for a pipe, tcp://HOST:PORT of a ZeroMQ PUB Sink, or a raw file to replay."
        ),
    ],
    datatype: Annotated[
        str, typer.Option(help="cu8 from rtl_sdr, ci8 from HackRF, cf32_le from GNU Radio.")
    ],
    sample_rate_hz: Annotated[
        float, typer.Option(min=1e3, max=1e12, help="In samples per second, such as 2.4e6.")
    ],
    link: Annotated[str, typer.Option(help="The link's name. It is registered if new.")] = "uav",
    push: Annotated[bool, typer.Option("--push", help="The ZeroMQ sink is a PUSH Sink.")] = False,
    swap_iq: Annotated[bool, typer.Option("--swap-iq", help="Q comes before I.")] = False,
    trust_datatype: Annotated[
        bool, typer.Option("--trust-datatype", help="Even if the samples look like another.")
    ] = False,
    url: Annotated[str | None, typer.Option(help=options.URL_HELP)] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Feed a live link from an SDR's samples, and warn here.

    Example: rtl_sdr -f 868e6 -s 2.048e6 -g 30 - | emigauge listen - --datatype cu8
    --sample-rate-hz 2.048e6
    """
    from emigauge.bridge.alarm import log, terminal
    from emigauge.client import Client
    from emigauge.listen import sources
    from emigauge.listen.feed import Feed, sample_bytes

    size = sample_bytes(datatype)
    if source.startswith(("tcp://", "ipc://")):
        chunks = sources.zeromq(source, size, push=push)
    elif source == "-" and not sys.stdin.isatty():
        chunks = sources.pipe(FileIO(sys.stdin.fileno(), closefd=False))
    elif Path(source).is_file():
        chunks = sources.replay(FileIO(source), size * sample_rate_hz)
    else:
        raise typer.BadParameter(f"{source!r} is no file, tcp://HOST:PORT, or - after a pipe.")
    feed = Feed(
        lambda timeout_s: Client(url, data_dir=data_dir, timeout_s=timeout_s, retries=0),
        link,
        datatype=datatype,
        sample_rate_hz=sample_rate_hz,
        swap_iq=swap_iq,
        trust_datatype=trust_datatype,
    )
    try:
        with terminal(printable):
            log.info("Reading %s for the link %s.", "a pipe" if source == "-" else source, link)
            feed.run(chunks)
    finally:
        if feed.summary:
            print(feed.summary)
