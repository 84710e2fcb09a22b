from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.arguments import given, read_json
from emigauge.cli.assess import describe_fully
from emigauge.cli.groups import add, delete, listing, root, show
from emigauge.cli.session import Session, remote

if TYPE_CHECKING:
    from emigauge.schemas.live_links import LinkState

_TOLD = {"threat", "cause", "fade_margin_db", "trend", "time_to_loss_s", "interference"}


@add.command("link")
@remote
def add_link(
    session: Session,
    name: str,
    radio: options.Radio = None,
    model: Annotated[str | None, typer.Option(help="A model trained on this link.")] = None,
    stale_after_s: options.StaleAfter = 5,
    lock_loss_snr_db: options.LockLossSnr = None,
    baseline_agc: options.Baseline = None,
    baseline_snr_db: options.Baseline = None,
    baseline_ber: options.Baseline = None,
    replace: Annotated[bool, typer.Option("--replace", help="Where the link exists.")] = False,
) -> None:
    """Register a live link, or replace its settings."""
    settings = given(locals(), but=("name", "replace"))
    links = session.client.links
    link = (links.register if replace else links.create)(name, **settings)
    session.show(link, f"Link {link.name} is registered.")


@root.command()
@remote
def post(
    session: Session,
    link: str,
    source: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="A .json of samples, or a capture."),
    ],
    datatype: options.Datatype = None,
    sample_rate_hz: options.SampleRate = None,
    swap_iq: options.SwapIq = False,
    trust_datatype: options.TrustDatatype = False,
    variable: options.Variable = None,
    channel: options.Channel = None,
) -> None:
    """Post telemetry samples or a capture to a live link."""
    reading = given(locals(), but=("link", "source"))
    if source.suffix.lower() == ".json":
        posted = session.client.links.post(link, read_json(source))
        counts = f"{posted.accepted} accepted, {posted.late} late, {posted.repeated} repeated"
        session.show(posted, "\n".join([counts, _describe(posted.state), *posted.notes]))
    else:
        answer = session.client.links.post_capture(link, source, **reading)
        session.show(answer, describe_fully(answer))


@root.command()
@remote
def follow(
    session: Session,
    link: str,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many lines.")] = None,
) -> None:
    """Print a live link's state as it changes, until stopped."""
    for state in islice(session.client.links.follow(link), count):
        session.show_line(state, _describe(state))


def _describe(state: "LinkState") -> str:
    known = state.model_dump(include=_TOLD, exclude_none=True)
    return " ".join(f"{name}={value}" for name, value in known.items())


@show.command("state")
@remote
def show_state(session: Session, link: str) -> None:
    """Show a live link's threat, cause and margin now."""
    state = session.client.links.state(link)
    session.show(state, _describe(state))


@listing.command("samples")
@remote
def list_samples(session: Session, link: str, limit: options.Limit = 50) -> None:
    """List a live link's samples."""
    found = session.client.links.samples(link, limit=limit)
    session.table(reversed(found), ("time_s", "threat", "fade_margin_db"))


@listing.command("events")
@remote
def list_events(session: Session, link: str, limit: options.Limit = 50) -> None:
    """List a live link's changes of threat and cause."""
    found = session.client.links.events(link, limit=limit)
    session.table(reversed(found), ("number", "time_s", "kind", "threat", "cause"))


@listing.command("links")
@remote
def list_links(session: Session, limit: options.Limit = 50) -> None:
    """List live links with their states."""
    columns = (
        "name",
        "radio",
        "state.threat",
        "state.cause",
        "state.fade_margin_db",
        "sample_count",
    )
    session.table(session.client.links.list(), columns, limit)


@show.command("link")
@remote
def show_link(session: Session, name: str) -> None:
    """Show a live link's settings and state."""
    session.show(session.client.links.get(name))


@delete.command("link")
@remote
def delete_link(session: Session, name: str) -> None:
    """Delete a live link with its samples and events."""
    session.client.links.delete(name)
