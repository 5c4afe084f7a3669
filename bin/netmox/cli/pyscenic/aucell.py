"""The arguments of `netmox pyscenic aucell`."""

import argparse

from netmox.cli.output import require_writable_output
from netmox.cli.pyscenic import arguments as shared
from netmox.runtime.paths import expand_user_path


def add_parser(subparsers: shared.Subparsers) -> None:
    summary = "Score the activity of regulons or other gene signatures in each cell."
    parser = subparsers.add_parser("aucell", help=summary, description=summary)
    parser.add_argument("expression_mtx_fname", help=shared.EXPRESSION_HELP)
    parser.add_argument(
        "signatures_fname", type=expand_user_path, help="The table of ctx, or a .gmt, .json, .yaml or .dat file."
    )
    shared.add_output_argument(parser, "The scores: .csv, .tsv, or a copy of the .loom or .h5ad input that has them.")
    parser.add_argument("-w", "--weights", action="store_true", help="Weight each gene as the signature does.")
    parser.add_argument(
        "--seed", type=shared.create_number_parser(int, 0, 2**32 - 1), default=0, help="Orders tied genes. Default: 0."
    )
    parser.add_argument(
        "--auc_threshold",
        type=shared.create_number_parser(float, 0, 1),
        default=0.05,
        metavar="X",
        help="The fraction of each cell's top genes that count. Default: 0.05.",
    )
    parser.add_argument("--rank_threshold", type=int, metavar="N", help=shared.IGNORED_HELP)
    parser.add_argument("--nes_threshold", type=float, metavar="X", help=shared.IGNORED_HELP)
    shared.add_worker_arguments(parser)
    shared.add_matrix_arguments(parser)
    parser.set_defaults(run_command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Score the cells of the matrix in `arguments` with its signatures, and write --output."""
    from netmox.workflow.pyscenic.aucell import score_signatures

    require_writable_output(arguments.output, arguments.expression_mtx_fname, arguments.signatures_fname)
    score_signatures(
        shared.open_expression(arguments),
        arguments.signatures_fname,
        arguments.output,
        auc_threshold=arguments.auc_threshold,
        weighted=arguments.weights,
        seed=arguments.seed,
        transpose=arguments.transpose,
        threads=shared.get_thread_count(arguments),
    )
