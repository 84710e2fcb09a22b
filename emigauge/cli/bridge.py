import re
from pathlib import Path
from typing import Annotated

import typer

from emigauge import full_package
from emigauge.cli import options
from emigauge.cli.output import printable
from emigauge.options import RADIO_HELP

_NO_MAVLINK = (
    "--warn and --system-id do nothing: THE GROUND STATION WILL SHOW NO WARNINGS, since sending "
    "them could take its commands away from the aircraft. Watch this terminal, or the dashboard's "
    "Live page, which also speaks."
)


def bridge(
    source: Annotated[
        str,
        typer.Argument(
            help="udp:HOST:PORT to listen on, tcp:HOST:PORT to connect to, or a tlog to replay."
        ),
    ] = "udp:127.0.0.1:14445",
    link: Annotated[str, typer.Option(help="The link's name. It is registered if new.")] = "uav",
    radio: Annotated[str | None, typer.Option(help=RADIO_HELP)] = None,
    warn: Annotated[str | None, typer.Option(hidden=True)] = None,
    system_id: Annotated[int | None, typer.Option(hidden=True)] = None,
    speed: Annotated[float, typer.Option(min=0.01, help="Of a replay.")] = 1.0,
    url: Annotated[str | None, typer.Option(help=options.URL_HELP)] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Feed a live link from forwarded MAVLink, and warn here.

    No MAVLink is ever sent, to the source or anywhere else. ExpressLRS cannot be watched through
    ArduPilot, which does not forward its reports: review the handset's log instead.
    """
    from emigauge.bridge.alarm import log, terminal
    from emigauge.bridge.relay import Relay
    from emigauge.bridge.sources import connect, listen
    from emigauge.client import Client

    client = Client(url, data_dir=data_dir, timeout_s=3, retries=0)
    if is_replay := Path(source).is_file():
        reports = full_package.load("Replaying a log").replay(Path(source), speed)
    elif source.startswith(("udp:", "udpin:", "tcp:")):
        reports = (connect if source.startswith("tcp") else listen)(_address(source))
    else:
        raise typer.BadParameter(f"{source!r} is no file, udp:HOST:PORT or tcp:HOST:PORT.")
    with terminal(printable):
        log.info("Reading %s for the link %s.", source, link)
        if warn or system_id:  # to refuse them would leave a start-up script's flight unwatched
            log.error(_NO_MAVLINK)
        Relay(client, link, radio).run(reports, is_replay=is_replay)


def _address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:udp\w*|tcp):(?://)?)?(?:\[?([\w.:-]*?)\]?:)?(\d{1,5})", text)
    if not found or not 0 < int(found[2]) < 65536:
        raise typer.BadParameter(f"{text!r} must end in HOST:PORT, such as 127.0.0.1:14445.")
    return found[1] or "127.0.0.1", int(found[2])
