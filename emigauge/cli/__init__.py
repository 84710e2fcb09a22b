"""The `emigauge` command. Commands import what they need when they run, so that help is instant."""

import sys
from importlib import import_module
from importlib.metadata import entry_points

_COMMANDS = (
    "assess",
    "bridge",
    "captures",
    "datasets",
    "flights",
    "jobs",
    "keys",
    "lidar",
    "lifecycle",
    "live_links",
    "models",
    "predictions",
    "radios",
    "records",
    "reports",
    "status",
    "webhooks",
)


def main(arguments: list[str] | None = None) -> None:
    # httpx does without its own `httpx` command, which takes as long to import as all the rest.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from emigauge.cli.exits import explained

    arguments = sys.argv[1:] if arguments is None else arguments
    with explained():
        from emigauge.cli.groups import narrowed, root

        for module in _COMMANDS:
            import_module(f"{__name__}.{module}")
        for entry_point in entry_points(group="emigauge.commands"):
            entry_point.load()
        narrowed(root, arguments)(arguments, prog_name="emigauge")
