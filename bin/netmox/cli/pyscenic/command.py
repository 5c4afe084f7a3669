"""The dispatch of `netmox pyscenic`.

It parses with argparse, as pySCENIC does: scripts rely on its abbreviations, multi-value options and @FILE arguments.
"""

import argparse
from collections.abc import Sequence
from types import ModuleType

import typer

from netmox.cli.pyscenic import add_cor, aucell, ctx, grn
from netmox.runtime.progress import show_progress

# Each module has `add_parser(subparsers)`, whose parser sets the default `run_command`.
SUBCOMMANDS: tuple[ModuleType, ...] = (grn, add_cor, ctx, aucell)

app = typer.Typer()


class _ArgumentParser(argparse.ArgumentParser):
    def convert_arg_line_to_args(self, arg_line: str) -> list[str]:
        """Return the argument in a line of an @FILE, without the padding or byte order mark that an editor adds."""
        return [argument] if (argument := arg_line.removeprefix("\ufeff").strip()) else []


def build_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser(
        prog="netmox pyscenic",
        description="Run pySCENIC's commands with netmox's kernels. They take its arguments and its files.",
        epilog="@FILE is replaced by the arguments in FILE, one per line.",
        fromfile_prefix_chars="@",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in SUBCOMMANDS:
        module.add_parser(subparsers)
    return parser


def run_subcommand(command_line: Sequence[str]) -> None:
    """Parse and run `command_line`, the arguments that follow `netmox pyscenic`."""
    arguments = build_parser().parse_args(command_line or ["--help"])
    with show_progress():
        arguments.run_command(arguments)


@app.command(add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def pyscenic(context: typer.Context) -> None:
    """Run pySCENIC's grn, ctx and aucell, with its arguments and its files."""
    run_subcommand(context.args)
