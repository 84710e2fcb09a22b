from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.groups import listing, root
from emigauge.cli.models import headline, verdict
from emigauge.cli.session import Session, remote
from emigauge.schemas.names import PRODUCTION

if TYPE_CHECKING:
    from emigauge.schemas.lifecycle import Promotion

_FromVersion = Annotated[
    int | None, typer.Option(help="Refuse unless the alias is still on this version.")
]


@root.command()
@remote
def evaluate(
    session: Session,
    dataset_id: str,
    models: Annotated[list[str], typer.Argument(help="One version, or several to compare.")],
) -> None:
    """Score model versions on a dataset."""
    evaluation = session.client.models.evaluate(dataset_id, *models)
    lines = (
        f"{score.model}@{score.version}: {headline(score.metrics)}"
        + (" (it was trained on this dataset)" if score.trained_on_it else "")
        for score in evaluation.scores
    )
    session.show(evaluation, "\n".join(lines))


@root.command()
@remote
def promote(
    session: Session,
    name: str,
    version: int,
    alias: options.Alias = PRODUCTION,
    dataset_id: Annotated[str | None, typer.Option(help="What to compare on.")] = None,
    from_version: _FromVersion = None,
    force: Annotated[bool, typer.Option("--force", help="Do not compare.")] = False,
) -> None:
    """Move an alias to a version that holds up.

    It is refused where the version misses more lock losses, or severe effects, than the one that
    has the alias now, or where it loses to a constant guess.
    """
    move = session.client.models.promote(
        name, version, alias=alias, from_version=from_version, dataset_id=dataset_id, force=force
    )
    _show(session, move)


@root.command()
@remote
def rollback(
    session: Session,
    name: str,
    alias: options.Alias = PRODUCTION,
    from_version: _FromVersion = None,
) -> None:
    """Move an alias back to the version that it had before."""
    _show(session, session.client.models.roll_back(name, alias=alias, from_version=from_version))


def _show(session: Session, move: "Promotion") -> None:
    session.show(move, f"{move.model}@{move.alias} is now version {move.to_version}.")


@listing.command("promotions")
@remote
def list_promotions(session: Session, name: str, limit: options.Limit = 50) -> None:
    """List the moves of a model's aliases."""
    columns = ("created_at", "alias", "action", "from_version", "to_version", "actor")
    session.table(session.client.models.promotions(name), columns, limit)


@root.command("export-model")
@remote
def export_model(session: Session, reference: options.Reference, out: options.OutFile) -> None:
    """Save a version as one file."""
    session.saved(session.client.models.export(reference, out))


@root.command("import-model")
@remote
def import_model(session: Session, name: str, source: options.ExistingPath) -> None:
    """Add an exported version to the model NAME."""
    made = session.client.models.import_version(name, source)
    session.show(made, f"{made.model}@{made.version} {' '.join(made.aliases)}\n{verdict(made)}")
