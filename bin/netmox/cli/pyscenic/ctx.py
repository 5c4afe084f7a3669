"""The arguments of `netmox pyscenic ctx`."""

import argparse
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

from netmox.cli.output import require_writable_output
from netmox.cli.pyscenic import arguments as shared
from netmox.runtime.paths import expand_user_path

if TYPE_CHECKING:
    from netmox.workflow.pyscenic.ctx import CtxOptions

_parse_count, _parse_fraction = shared.create_number_parser(int, 0), shared.create_number_parser(float, 0, 1)


def add_parser(subparsers: shared.Subparsers) -> None:
    summary = "Find the motifs that are enriched in co-expression modules, and prune the modules to regulons."
    parser = subparsers.add_parser("ctx", help=summary, description=summary)
    parser.add_argument(
        "module_fname", type=expand_user_path, help="Adjacencies (.csv, .tsv), or modules (.gmt, .json, .yaml, .dat)."
    )
    parser.add_argument("database_fname", type=expand_user_path, nargs="+", help="cisTarget rankings, as Feather.")
    parser.add_argument(
        "--annotations_fname", type=expand_user_path, required=True, metavar="FILE", help="The motif-to-TF table."
    )
    shared.add_output_argument(parser, "The motif table (.csv, .tsv), or regulons (.gmt, .json, .yaml, .dat).")
    for *flags, description in (
        ("-n", "--no_pruning", "Report every enriched motif, also if it is not annotated for the module's TF."),
        ("-a", "--all_modules", "Also build modules of negatively correlated targets."),
        ("--realign_motifs", "Give each motif its own target genes. pySCENIC 0.12.1 often takes another motif's."),
    ):
        parser.add_argument(*flags, action="store_true", help=description)

    group = parser.add_argument_group("motif enrichment")
    for flag, parse_value, default, description in (
        ("--rank_threshold", _parse_count, 5000, "Maximum rank of a target in a motif's gene ranking."),
        ("--auc_threshold", _parse_fraction, 0.05, "Fraction of a ranking in which enrichment is measured."),
        ("--nes_threshold", shared.create_number_parser(float), 3.0, "Minimum normalised enrichment score (NES)."),
        ("--min_orthologous_identity", _parse_fraction, 0.0, "Minimum identity of an annotation's orthologue."),
        ("--max_similarity_fdr", _parse_fraction, 0.001, "Maximum q-value of an annotation's motif similarity."),
    ):
        group.add_argument(
            flag, type=parse_value, default=default, metavar="X", help=f"{description} Default: {default}."
        )
    add_module_arguments(parser)
    shared.add_worker_arguments(parser)
    modes = ("custom_multiprocessing", "dask_multiprocessing", "dask_cluster")
    parser.add_argument("--mode", choices=modes, metavar="MODE", help=shared.IGNORED_HELP)
    parser.add_argument("--chunk_size", type=int, metavar="N", help=shared.IGNORED_HELP)
    shared.add_matrix_arguments(parser)
    parser.set_defaults(run_command=run_command)


def add_module_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that turn adjacencies into modules."""
    group = parser.add_argument_group("modules from adjacencies")
    for flag, parse_value, default, description in (
        ("--thresholds", _parse_fraction, [0.75, 0.9], "Build modules of the edges above these importance quantiles."),
        ("--top_n_targets", _parse_count, [50], "Build modules of each TF's top X targets."),
        ("--top_n_regulators", _parse_count, [5, 10, 50], "Build modules from each target's top X regulators."),
    ):
        help_text = f"{description} Default: {' '.join(map(str, default))}."
        group.add_argument(flag, type=parse_value, nargs="+", default=default, metavar="X", help=help_text)
    group.add_argument(
        "--min_genes", type=_parse_count, default=20, metavar="N", help="Minimum size of a module. Default: 20."
    )
    group.add_argument("--expression_mtx_fname", metavar="FILE", help=shared.EXPRESSION_HELP)
    group.add_argument(
        "--mask_dropouts", action="store_true", help="Correlate a TF and a target only where both are non-zero."
    )


def read_options(arguments: argparse.Namespace) -> "CtxOptions":
    from netmox.workflow.pyscenic.ctx import CtxOptions

    return CtxOptions(**{field.name: getattr(arguments, field.name) for field in fields(CtxOptions)})


def run_command(arguments: argparse.Namespace) -> None:
    """Test the modules in `arguments` for enriched motifs, and write the motifs or regulons to --output."""
    from netmox.workflow.pyscenic.ctx import run_ctx

    modules, databases, annotations = arguments.module_fname, arguments.database_fname, arguments.annotations_fname
    require_writable_output(arguments.output, modules, *databases, annotations, arguments.expression_mtx_fname)
    open_cells = partial(shared.open_expression, arguments) if arguments.expression_mtx_fname else None
    options = read_options(arguments)
    run_ctx(modules, databases, annotations, open_cells, arguments.output, options, shared.get_thread_count(arguments))
