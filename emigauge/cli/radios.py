from emigauge.cli import options
from emigauge.cli.arguments import read_json
from emigauge.cli.groups import add, delete, listing, show
from emigauge.cli.session import Session, remote


@add.command("radio")
@remote
def add_radio(session: Session, name: str, profile: options.ExistingFile) -> None:
    """Add or replace a radio profile.

    Start from `emigauge show radio sik > mine.json`.
    """
    session.show(session.client.radios.put(name, read_json(profile)), f"Radio {name} is saved.")


@listing.command("radios")
@remote
def list_radios(session: Session) -> None:
    """List radio profiles."""
    radios = session.client.radios.list()
    session.show(radios, "\n".join(f"{n:12}{radio['description']}" for n, radio in radios.items()))


@show.command("radio")
@remote
def show_radio(session: Session, name: str) -> None:
    """Show a radio profile."""
    session.show(session.client.radios.get(name))


@delete.command("radio")
@remote
def delete_radio(session: Session, name: str) -> None:
    """Delete a radio profile of your own."""
    session.client.radios.delete(name)
