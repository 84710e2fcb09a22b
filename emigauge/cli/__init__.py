"""The `emigauge` command. Commands import what they need when they run, so that help is instant."""

import sys
from importlib import import_module
from pkgutil import iter_modules


def main(arguments: list[str] | None = None) -> None:
    # httpx does without its own `httpx` command, which takes as long to import as all the rest.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from emigauge.cli.exits import explained

    arguments = sys.argv[1:] if arguments is None else arguments
    with explained():
        from emigauge.cli.groups import narrowed, root

        for module in iter_modules(__path__):
            import_module(f"{__name__}.{module.name}")
        narrowed(root, arguments)(arguments, prog_name="emigauge")
