import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.groups import root

if TYPE_CHECKING:
    from emigauge.bridge.sources import Address, Source
    from emigauge.client import Client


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
    warn: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The ground station's UDP input, for warnings."),
    ] = None,
    system_id: Annotated[
        int | None, typer.Option(min=1, max=255, help="To warn as, if not the vehicle's.")
    ] = None,
    speed: Annotated[float, typer.Option(min=0.01, help="Of a replay.")] = 1.0,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Feed a live link from forwarded MAVLink.

    Nothing is ever sent to the source.
    """
    import logging

    from emigauge.bridge.relay import Relay
    from emigauge.bridge.sources import TcpSource, UdpSource
    from emigauge.bridge.warner import Warner
    from emigauge.client import Client

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    log = logging.getLogger("emigauge.bridge")
    log.setLevel(logging.INFO)
    client = Client(url, data_dir=data_dir, timeout_s=3, retries=0)
    origin: Source
    if Path(source).is_file():
        origin = _replay(Path(source), speed, client, link)
    elif source.startswith(("udp:", "udpin:", "tcp:")):
        origin = (TcpSource if source.startswith("tcp") else UdpSource)(_address(source))
    else:
        raise typer.BadParameter(f"{source!r} is no file, udp:HOST:PORT or tcp:HOST:PORT.")
    warner = Warner(_address(warn), origin, system_id) if warn else None
    log.info("Reading %s for the link %s.", source, link)
    Relay(client, link, origin, radio, warner).run()


def _address(text: str) -> "Address":
    found = re.fullmatch(r"(?:(?:udp\w*|tcp):(?://)?)?(?:\[?([\w.:-]*?)\]?:)?(\d{1,5})", text)
    if not found or not 0 < int(found[2]) < 65536:
        raise typer.BadParameter(f"{text!r} must end in HOST:PORT, such as 127.0.0.1:14445.")
    return found[1] or "127.0.0.1", int(found[2])


def _replay(path: Path, speed: float, client: "Client", link: str) -> "Source":
    import time
    from contextlib import suppress

    from emigauge.bridge.sources import Replay, Report
    from emigauge.client import ApiError, UnreachableError
    from ml.readers.flights import read_raw_log

    log = read_raw_log(path)
    if not log.statuses:
        raise typer.BadParameter("Only a log of RADIO_STATUS replays. Use `emigauge flight` on it.")
    start_s = time.time()
    with suppress(ApiError, UnreachableError):  # an earlier fast replay ran ahead of the clock
        start_s = max([start_s, *(s.time_s + 1 for s in client.links.samples(link, limit=1))])
    reports = [
        Report(time_s, status._asdict() | {"system_id": log.system_id})
        for time_s, status in zip(log.times_s, log.statuses, strict=True)
    ]
    return Replay(reports, start_s, speed)
