from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.arguments import read_json
from emigauge.cli.assess import describe_fully
from emigauge.cli.session import Session
from emigauge.options import LinkOptions, RecordingOptions

if TYPE_CHECKING:
    from emigauge.schemas.live_links import LinkState

_SHOWN = {"threat", "cause", "fade_margin_db", "trend", "time_to_loss_s", "interference"}


def add_link(
    session: Session,
    name: str,
    settings: LinkOptions,
    replace: Annotated[bool, typer.Option("--replace", help="Where the link exists.")] = False,
) -> None:
    """Register a live link, or replace its settings."""
    links = session.client.links
    link = (links.register if replace else links.create)(name, **settings)
    session.show(link, f"Link {link.name} is registered.")


def post(
    session: Session,
    link: str,
    source: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A .json of samples, or a capture.")
    ],
    reading: RecordingOptions,
) -> None:
    """Post telemetry samples or a capture to a live link."""
    if source.suffix.lower() == ".json":
        posted = session.client.links.post(link, read_json(source))
        counts = f"{posted.accepted} accepted, {posted.late} late, {posted.repeated} repeated"
        session.show(posted, "\n".join([counts, _describe(posted.state), *posted.notes]))
    else:
        answer = session.client.links.post_capture(link, source, **reading)
        session.show(answer, describe_fully(answer))


def follow(
    session: Session,
    link: Annotated[str | None, typer.Argument(help="By default, every link.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many lines.")] = None,
) -> None:
    """Print a live link's state as it changes, until stopped."""
    links = session.client.links
    if link is None:
        for name, state in islice(links.follow_all(), count):
            text = f"{name}: {_describe(state)}"
            session.show({"link": name, **dict(state)}, text, one_line=True)
    else:
        for state in islice(links.follow(link), count):
            session.show(state, _describe(state), one_line=True)


def _describe(state: "LinkState") -> str:
    known = state.model_dump(include=_SHOWN, exclude_none=True)
    return " ".join(f"{name}={value}" for name, value in known.items())


def show_state(session: Session, link: str) -> None:
    """Show a live link's threat, cause and margin now."""
    state = session.client.links.state(link)
    session.show(state, _describe(state))


def list_samples(session: Session, link: str, limit: options.Limit = 50) -> None:
    """List a live link's samples."""
    found = session.client.links.samples(link, limit=limit)
    session.table(reversed(found), ("time_s", "threat", "fade_margin_db"))


def list_events(session: Session, link: str, limit: options.Limit = 50) -> None:
    """List a live link's changes of threat and cause."""
    found = session.client.links.events(link, limit=limit)
    session.table(reversed(found), ("number", "time_s", "kind", "threat", "cause"))


def list_links(session: Session, limit: options.Limit = 50) -> None:
    """List live links with their states."""
    states = ("state.threat", "state.cause", "state.fade_margin_db")
    session.table(session.client.links.list(), ("name", "radio", *states, "sample_count"), limit)


def add_radio(session: Session, name: str, profile: options.ExistingFile) -> None:
    """Add or replace a radio profile.

    Start from `emigauge show radio sik > mine.json`.
    """
    session.show(session.client.radios.put(name, read_json(profile)), f"Radio {name} is saved.")


def list_radios(session: Session) -> None:
    """List radio profiles."""
    radios = session.client.radios.list()
    session.show(radios, "\n".join(f"{n:12}{radio['description']}" for n, radio in radios.items()))
