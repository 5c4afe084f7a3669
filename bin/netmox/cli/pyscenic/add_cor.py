"""The arguments of `netmox pyscenic add_cor`."""

import argparse

from netmox.cli.output import require_writable_output
from netmox.cli.pyscenic import arguments as shared
from netmox.cli.pyscenic.ctx import add_module_arguments
from netmox.runtime.paths import expand_user_path


def add_parser(subparsers: shared.Subparsers) -> None:
    summary = "Add each edge's correlation to the adjacencies. ctx otherwise computes it."
    description = f"{summary} Of the options for modules, only --mask_dropouts has an effect."
    parser = subparsers.add_parser("add_cor", help=summary, description=description)
    parser.add_argument("adjacencies", type=expand_user_path, help="The output of grn.")
    parser.add_argument("expression_mtx_fname", help=shared.EXPRESSION_HELP)
    shared.add_output_argument(parser, "The adjacencies, with the columns regulation and rho: .csv or .tsv.")
    add_module_arguments(parser)
    shared.add_worker_arguments(parser)
    shared.add_matrix_arguments(parser)
    parser.set_defaults(run_command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Write the adjacencies in `arguments` to --output, with each edge's correlation and sign."""
    from netmox.workflow.pyscenic.adjacencies import add_correlations, read_adjacency_table, write_adjacency_table

    require_writable_output(arguments.output, arguments.adjacencies, arguments.expression_mtx_fname)
    table, cells = read_adjacency_table(arguments.adjacencies), shared.open_expression(arguments)
    threads = shared.get_thread_count(arguments)
    table = add_correlations(table, cells, mask_dropouts=arguments.mask_dropouts, threads=threads)
    write_adjacency_table(table, arguments.output)
