"""The arguments that several commands of `netmox pyscenic` share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from netmox.runtime.paths import expand_user_path
from netmox.runtime.threads import resolve_thread_count

if TYPE_CHECKING:
    from netmox.io.matrix.cell_matrix import CellMatrix

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]

EXPRESSION_HELP = "The matrix: loom, h5ad, or CSV or TSV with a row per cell. Its values are used unchanged."
IGNORED_HELP = "Accepted for compatibility with pySCENIC. It has no effect."


def create_number_parser[T: (int, float)](
    number_type: type[T], minimum: float = -math.inf, maximum: float = math.inf
) -> Callable[[str], T]:
    """Return an argparse type that converts to `number_type`, and accepts the range from `minimum` to `maximum`."""

    def parse_number(text: str) -> T:
        if not minimum <= (number := number_type(text)) <= maximum:
            raise argparse.ArgumentTypeError(f"expected a value from {minimum:g} to {maximum:g}, got {text}")
        return number

    parse_number.__name__ = number_type.__name__  # argparse names the type in its message for a ValueError.
    return parse_number


def _parse_output_path(text: str) -> Path | None:
    return None if text in ("-", "/dev/stdout") else expand_user_path(text)


def add_output_argument(parser: argparse.ArgumentParser, description: str) -> None:
    """Add --output, which is parsed as a Path, or as None for standard output."""
    help_text = f"{description} Default: CSV on standard output."
    parser.add_argument("-o", "--output", type=_parse_output_path, metavar="FILE", help=help_text)


def add_matrix_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_expression` reads, other than `expression_mtx_fname`."""
    group = parser.add_argument_group("reading the matrix")
    group.add_argument("-t", "--transpose", action="store_true", help="The CSV or TSV matrix has a row per gene.")
    for flag, description in (
        ("--cell_id_attribute", "The loom's column attribute with the cell names. Default: CellID."),
        ("--gene_attribute", "The loom's row attribute with the gene names. Default: Gene."),
    ):
        group.add_argument(flag, default="", metavar="NAME", help=description)
    group.add_argument("--sparse", action="store_true", help=IGNORED_HELP)


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `get_thread_count` reads."""
    group = parser.add_argument_group("computation")
    group.add_argument(
        "--num_workers", type=create_number_parser(int, 1), metavar="N", help="Threads to use. Default: all cores."
    )
    group.add_argument("--client_or_address", metavar="ADDRESS", help=IGNORED_HELP)


def get_thread_count(arguments: argparse.Namespace) -> int:
    """Return --num_workers, but at most the number of cores: a script may count the workers of a whole cluster."""
    core_count = resolve_thread_count(None)
    return min(arguments.num_workers or core_count, core_count)


def open_expression(arguments: argparse.Namespace) -> "CellMatrix":
    """Open the matrix `arguments.expression_mtx_fname` with the options of `add_matrix_arguments`."""
    from netmox.workflow.pyscenic.expression import open_pyscenic_matrix

    return open_pyscenic_matrix(
        arguments.expression_mtx_fname,
        transpose=arguments.transpose,
        cell_id_attribute=arguments.cell_id_attribute,
        gene_attribute=arguments.gene_attribute,
    )
