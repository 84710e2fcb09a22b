"""The command groups that several modules add to, and the layout of their help."""

from copy import copy
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command_name

_SECTIONS = {
    "Start here": "demo serve status simulate",
    "Diagnose": "assess batch store scan picture flight lidar table",
    "Watch a live link": "bridge post follow",
    "Datasets and models": "import susceptibility train tune evaluate promote rollback "
    "export-model import-model",
    "What the service holds": "list show add delete cancel report",
    "Operate": "worker backup restore",
    "Research": "reproduce build-starter",
}


class _Group(TyperGroup):
    """Lists commands by section, each with the whole first line of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = {} if ctx.parent else {title: n.split() for title, n in _SECTIONS.items()}
        placed = {name for names in sections.values() for name in names}
        sections["Commands"] = sorted(set(self.commands) - placed)
        width = max(map(len, self.commands))
        for title, names in sections.items():
            if names:
                helps = ((name, self.commands[name].help or "") for name in names)
                with formatter.section(title):
                    formatter.write_dl([(n.ljust(width), h.partition("\n")[0]) for n, h in helps])


root = typer.Typer(
    cls=_Group,
    help="What electromagnetic interference is doing to a UAV's data link and LiDAR.",
    epilog="Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 service unreachable or down, "
    "4 key missing or not allowed, 130 interrupted.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"emigauge {version('emigauge')}")
        raise typer.Exit


@root.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def group(name: str, help: str) -> typer.Typer:
    commands = typer.Typer(cls=_Group, help=help, rich_markup_mode=None, no_args_is_help=True)
    root.add_typer(commands, name=name)
    return commands


def narrowed(commands: typer.Typer, arguments: list[str]) -> typer.Typer:
    """Only the command that the arguments name. Building all takes longer than running one."""
    name, only = arguments[0] if arguments else None, copy(commands)
    only.registered_groups = [group for group in commands.registered_groups if group.name == name]
    only.registered_commands = [c for c in commands.registered_commands if _name_of(c) == name]
    return only if only.registered_commands or only.registered_groups else commands


def _name_of(command: Any) -> str:
    return command.name or get_command_name(command.callback.__name__)


simulate = group("simulate", "Write a simulated campaign or flight log.")
listing = group("list", "List what the service holds, newest first.")
show = group("show", "Show one stored thing in full.")
add = group("add", "Add a key, a live link, a radio profile or a webhook.")
delete = group("delete", "Delete a stored thing that nothing depends on.")
