"""The `emigauge` command. Commands import what they need when they run, so that help is instant."""

import sys

from emigauge import full_package
from emigauge.cli.commands import COMMANDS
from emigauge.cli.exits import fail
from emigauge.cli.parser import SECTIONS, Commands, parser_of


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    name = arguments[0] if arguments else ""
    try:
        if name in COMMANDS:  # building every command would take longer than running most
            commands: Commands = {name: COMMANDS[name]}
        elif full_package.is_installed() or name in " ".join(SECTIONS.values()).split():
            commands = {**COMMANDS, **full_package.load(f"`emigauge {name}`").COMMANDS}
        else:
            commands = COMMANDS
        parser_of(commands)(arguments, prog_name="emigauge")
    except (Exception, KeyboardInterrupt) as error:
        fail(error)
