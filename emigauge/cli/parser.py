"""Turns a table of plain functions into Typer's commands, and lays out their help."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from importlib.metadata import version
from inspect import Parameter, Signature, signature
from itertools import chain
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints, is_typeddict

import typer
from typer.core import TyperGroup

from emigauge import full_package
from emigauge.cli.exits import fail
from emigauge.cli.output import options_in_use

Command = Callable[..., None]
Commands = Mapping[str, Command | tuple[str, Mapping[str, Command]]]
"""By name: a command, or a group's help and commands."""

SECTIONS = {
    "Start here": "demo serve status simulate",
    "Diagnose": "assess batch store scan survey picture flight review lidar table",
    "Watch a live link": "bridge listen post follow",
    "Datasets and models": "import susceptibility train tune evaluate promote rollback "
    "export-model import-model",
    "What the service holds": "list show add tag delete cancel report",
    "Operate": "worker backup restore",
    "Research": "reproduce build-starter",
}


class _SectionedGroup(TyperGroup):
    """Lists commands by section, each with the whole first line of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = {"Commands": " ".join(sorted(self.commands))} if ctx.parent else SECTIONS
        width = max(map(len, self.commands))
        for title, names in sections.items():
            helps = [(n, self.commands[n].help or "") for n in names.split() if n in self.commands]
            if helps:
                with formatter.section(title):
                    formatter.write_dl([(n.ljust(width), h.partition("\n")[0]) for n, h in helps])


def parser_of(commands: Commands) -> typer.Typer:
    return _group(
        "What electromagnetic interference is doing to a UAV's data link and LiDAR.",
        commands,
        callback=_print_version,
        invoke_without_command=True,
        epilog="Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 service unreachable or "
        "down, 4 key missing or not allowed, 130 interrupted.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _group(help: str, commands: Commands, **settings: Any) -> typer.Typer:
    group = typer.Typer(
        cls=_SectionedGroup, help=help, rich_markup_mode=None, no_args_is_help=True, **settings
    )
    for name, command in commands.items():
        if isinstance(command, tuple):
            group.add_typer(_group(*command), name=name)
        else:
            group.command(name, help=command.__doc__)(_unpacked(command))
    return group


def _unpacked(command: Command) -> Command:
    """An argument that is a TypedDict or a dataclass stands for its fields, as options.

    It arrives holding those that were given.
    """
    own, bundles = [], {}
    for parameter in signature(command).parameters.values():
        if is_typeddict(parameter.annotation) or is_dataclass(parameter.annotation):
            bundles[parameter] = list(_options_of(parameter.annotation))
        else:
            own.append(parameter)

    def run(**arguments: Any) -> None:
        for bundle, options in bundles.items():
            values = {option.name: arguments.pop(option.name) for option in options}
            options_in_use.update(values)
            given = {name: value for name, value in values.items() if value is not None}
            arguments[bundle.name] = bundle.annotation(**given)
        try:
            command(**arguments)
        except KeyboardInterrupt as interrupt:  # Typer would drop the notes about a running job
            fail(interrupt)

    parameters = [*own, *chain(*reversed(bundles.values()))]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _options_of(bundle: type) -> Iterator[Parameter]:
    """The fields that have a help text. Of several types, the first is the one to type."""
    for name, hint in get_type_hints(bundle, include_extras=True).items():
        if get_origin(hint) is Annotated:
            kind, help = get_args(hint)
            kind = get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind
            option = typer.Option(f"--{name.replace('_', '-')}", help=help)
            annotation: Any = Annotated[kind | None, option]
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _print_version(
    is_wanted: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.")
    ] = False,
) -> None:
    if is_wanted:
        name = "emigauge" if full_package.is_installed() else "emigauge-client"
        print(name, version(name))
        raise typer.Exit
