from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emigauge.cli import options
from emigauge.cli.arguments import settings_from
from emigauge.cli.session import Session
from emigauge.options import (
    KindFilters,
    PromotionOptions,
    RollbackOptions,
    SearchOptions,
    TrainingOptions,
)

if TYPE_CHECKING:
    from emigauge.schemas.lifecycle import Promotion
    from emigauge.schemas.models import NewVersion


def train(
    session: Session,
    name: str,
    dataset_id: str,
    fit: TrainingOptions,
    settings: options.Settings = None,
) -> None:
    """Train a new version of the model NAME on a dataset."""
    fit["settings"] = settings_from(settings)
    made = session.client.models.train(name, dataset_id, **fit)
    aliases = "".join(f", {alias}" for alias in made.aliases)
    title = f"{made.model}@{made.version} ({made.architecture}{aliases})"
    session.show(made, f"{title}\n{verdict(made)}")


def tune(
    session: Session,
    name: str,
    dataset_id: str,
    fit: SearchOptions,
    settings: options.Settings = None,
) -> None:
    """Search MIMT-CNN's settings, and train NAME with the best."""
    fit["settings"] = settings_from(settings)
    made = session.client.models.tune(name, dataset_id, **fit)
    best = ", ".join(f"{key}={made.settings[key]}" for key in made.trials[0].settings)
    title = f"{made.model}@{made.version}, the best of {len(made.trials)} trials: {best}"
    session.show(made, f"{title}\n{verdict(made)}")


def verdict(made: "NewVersion") -> str:
    scores = f"On held-out data: {headline(made.metrics)}"
    return f"{scores}\nNot fit for production. {made.shortfall}" if made.shortfall else scores


def headline(metrics: dict[str, Any]) -> str:
    answered = metrics.get("margin_answered_share")
    on_some = "" if answered in (None, 1) else f" on the {answered:.1%} of rows that got one"
    formats = {
        "accuracy": "accuracy {:.2%}",
        "rmse_db": "margin RMSE {:.2f} dB" + on_some,
        "kappa": "kappa {:.3f}",
        "critical_missed": "{} critical cases missed",
    }
    if not metrics.get("critical_count"):  # "0 missed" would promise too much
        del formats["critical_missed"]
    parts = [
        text.format(metrics[name])
        for name, text in formats.items()
        if metrics.get(name) is not None
    ]
    if "rmse_db" in metrics and not answered:
        parts.insert(1, "no margin given" if answered == 0 else "no margin tested")
    return ", ".join(parts)


def list_models(session: Session, filters: KindFilters, limit: options.Limit = 50) -> None:
    """List models, by name."""
    found = session.client.models.list(**filters)
    session.table(found, ("name", "kind", "versions", "aliases"), limit)


def list_versions(session: Session, name: str, limit: options.Limit = 50) -> None:
    """List a model's versions."""
    found = session.client.models.versions(name)
    session.table(found, ("version", "created_at", "architecture", "aliases", "dataset_id"), limit)


def show_model(
    session: Session, reference: options.Reference, out: options.OutFolder = None
) -> None:
    """Show a version's settings, split and scores."""
    models = session.client.models
    version = models.version(reference)
    if out:
        for name in version.files:
            models.download(f"{version.model}@{version.version}", name, out / Path(name).name)
    session.show(version)


def show_aliases(session: Session, name: str) -> None:
    """Show which version each of a model's aliases leads to."""
    model = session.client.models.get(name)
    lines = (f"{name}@{alias} is version {version}." for alias, version in model.aliases.items())
    session.show(model, "\n".join(lines) or "There are none.")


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


def promote(session: Session, name: str, version: int, move: PromotionOptions) -> None:
    """Move an alias to a version that holds up.

    It is refused where the version misses more lock losses, or severe effects, than the one that
    has the alias now, or where it loses to a constant guess.
    """
    _show(session, session.client.models.promote(name, version, **move))


def rollback(session: Session, name: str, move: RollbackOptions) -> None:
    """Move an alias back to the version that it had before."""
    _show(session, session.client.models.roll_back(name, **move))


def _show(session: Session, move: "Promotion") -> None:
    session.show(move, f"{move.model}@{move.alias} is now version {move.to_version}.")


def list_promotions(session: Session, name: str, limit: options.Limit = 50) -> None:
    """List the moves of a model's aliases."""
    columns = ("created_at", "alias", "action", "from_version", "to_version", "actor")
    session.table(session.client.models.promotions(name), columns, limit)


def import_model(session: Session, name: str, source: options.ExistingPath) -> None:
    """Add an exported version to the model NAME."""
    made = session.client.models.import_version(name, source)
    session.show(made, f"{made.model}@{made.version} {' '.join(made.aliases)}\n{verdict(made)}")
