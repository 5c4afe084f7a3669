"""The arguments of `netmox pyscenic grn`."""

import argparse
import logging
import secrets

from netmox.cli.output import require_writable_output
from netmox.cli.pyscenic import arguments as shared
from netmox.runtime.paths import expand_user_path

log = logging.getLogger(__name__)

SEED_COUNT = 2**32


def add_parser(subparsers: shared.Subparsers) -> None:
    summary = "Infer the adjacencies, a table of TF, target and importance, from an expression matrix."
    parser = subparsers.add_parser("grn", help=summary, description=summary)
    parser.add_argument("expression_mtx_fname", help=shared.EXPRESSION_HELP)
    parser.add_argument("tfs_fname", type=expand_user_path, help="The TFs, one per line.")
    shared.add_output_argument(parser, "The adjacencies: .csv or .tsv.")
    parser.add_argument(
        "-m", "--method", choices=("genie3", "grnboost2"), default="grnboost2", help="Default: grnboost2."
    )
    parser.add_argument(
        "--seed",
        type=shared.create_number_parser(int, 0, SEED_COUNT - 1),
        help="Default: a random one, which is logged.",
    )
    shared.add_worker_arguments(parser)
    shared.add_matrix_arguments(parser)
    parser.set_defaults(run_command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Infer the adjacencies of the matrix and TF list in `arguments`, and write them to --output."""
    from netmox.workflow.pyscenic.adjacencies import write_adjacency_table
    from netmox.workflow.pyscenic.grn import infer_adjacencies

    require_writable_output(arguments.output, arguments.expression_mtx_fname, arguments.tfs_fname)
    # Scripts repeat the command without a seed, to keep the regulons that recur. A fixed default would keep them all.
    seed = secrets.randbelow(SEED_COUNT) if arguments.seed is None else arguments.seed
    cells, threads = shared.open_expression(arguments), shared.get_thread_count(arguments)
    table = infer_adjacencies(cells, arguments.tfs_fname, method=arguments.method, seed=seed, threads=threads)
    write_adjacency_table(table, arguments.output)
    log.info("%s gave %s edges with --seed %d", arguments.method, f"{len(table):,}", seed)
