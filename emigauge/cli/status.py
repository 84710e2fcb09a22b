from typing import Annotated

import typer

from emigauge.cli.groups import root
from emigauge.cli.session import Session, remote


@root.command()
@remote
def status(
    session: Session,
    metrics: Annotated[bool, typer.Option("--metrics", help="Print its metrics instead.")] = False,
) -> None:
    """Tell whether the service and each of its parts is up."""
    service = session.client.service
    if metrics:
        text = service.metrics()
        session.show({"metrics": text}, text.rstrip())
        return
    health, readiness = service.health(), service.readiness()
    parts = ", ".join(f"{part} {state}" for part, state in readiness.parts.items())
    where = session.client.http.url
    session.show(dict(health) | dict(readiness), f"emigauge {health.version} at {where}: {parts}")
    if "down" in readiness.parts.values():
        raise typer.Exit(3)
