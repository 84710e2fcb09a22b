import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.groups import root
from emigauge.cli.output import printable

if TYPE_CHECKING:
    from emigauge.bridge.sources import Address, Source

_NO_MAVLINK = (
    "--warn and --system-id do nothing: THE GROUND STATION WILL SHOW NO WARNINGS, since sending "
    "them could take its commands away from the aircraft. Watch this terminal, or the dashboard's "
    "Live page, which also speaks."
)


@root.command()
def bridge(
    source: Annotated[
        str,
        typer.Argument(
            help="udp:HOST:PORT to listen on, tcp:HOST:PORT to connect to, or a tlog to replay."
        ),
    ] = "udp:127.0.0.1:14445",
    link: Annotated[str, typer.Option(help="The link's name. It is registered if new.")] = "uav",
    radio: options.Radio = None,
    warn: Annotated[str | None, typer.Option(hidden=True)] = None,
    system_id: Annotated[int | None, typer.Option(hidden=True)] = None,
    speed: Annotated[float, typer.Option(min=0.01, help="Of a replay.")] = 1.0,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Feed a live link from forwarded MAVLink, and warn in this terminal.

    No MAVLink is ever sent, to the source or anywhere else.
    """
    from emigauge.bridge.alarm import log, terminal
    from emigauge.bridge.relay import Relay
    from emigauge.bridge.sources import TcpSource, UdpSource
    from emigauge.client import Client

    client = Client(url, data_dir=data_dir, timeout_s=3, retries=0)
    origin: Source
    if Path(source).is_file():
        origin = _replay(Path(source), speed)
    elif source.startswith(("udp:", "udpin:", "tcp:")):
        origin = (TcpSource if source.startswith("tcp") else UdpSource)(_address(source))
    else:
        raise typer.BadParameter(f"{source!r} is no file, udp:HOST:PORT or tcp:HOST:PORT.")
    with terminal(printable):
        log.info("Reading %s for the link %s.", source, link)
        if warn or system_id:  # to refuse them would leave a start-up script's flight unwatched
            log.error(_NO_MAVLINK)
        Relay(client, link, origin, radio).run()


def _address(text: str) -> "Address":
    found = re.fullmatch(r"(?:(?:udp\w*|tcp):(?://)?)?(?:\[?([\w.:-]*?)\]?:)?(\d{1,5})", text)
    if not found or not 0 < int(found[2]) < 65536:
        raise typer.BadParameter(f"{text!r} must end in HOST:PORT, such as 127.0.0.1:14445.")
    return found[1] or "127.0.0.1", int(found[2])


def _replay(path: Path, speed: float) -> "Source":
    from emigauge.bridge.sources import Replay, Report
    from ml.readers.flights import read_raw_log

    log = read_raw_log(path)
    if not log.statuses:
        raise typer.BadParameter("Only a log of RADIO_STATUS replays. Use `emigauge flight` on it.")
    reports = [
        Report(time_s, status._asdict() | {"system_id": log.system_id})
        for time_s, status in zip(log.times_s, log.statuses, strict=True)
    ]
    return Replay(reports, speed)
