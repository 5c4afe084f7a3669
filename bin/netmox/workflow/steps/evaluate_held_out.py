"""Evaluation of any tool's edge list by the prediction of held-out cells, which needs no truth set."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from netmox.core.expression import Expression
from netmox.evaluation.controls import build_control_rankings
from netmox.evaluation.held_out import PREDICTOR_COUNTS, align_ranking, compute_held_out_r2, select_predictors
from netmox.evaluation.ranking import Ranking
from netmox.evaluation.scoring import RANKED_CONTROLS
from netmox.evaluation.shared_cells import compute_fingerprints, count_shared_cells
from netmox.io.edges.edge_list import EdgeList
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.symbols import GeneSymbolResolver, find_symbol_indices
from netmox.preprocessing.group import Group
from netmox.preprocessing.single_group import build_normalised_group
from netmox.priors.derived import Priors
from netmox.runtime.errors import InputError, format_names
from netmox.settings.base import Options
from netmox.settings.cells import NormalisationSettings, ReadSettings
from netmox.settings.evaluation import EvaluationSettings
from netmox.settings.study import SampleSettings
from netmox.workflow.steps.infer_matrix import get_sample_column

log = logging.getLogger(__name__)

MIN_HELD_OUT_CELLS = 50
UNCHECKED_WARNING = "R^2 is too high if the edges were inferred from any cell of --held-out"


def evaluate_held_out(
    edges: EdgeList,
    held_out: Any,
    matrix: Any,
    vocabulary: GeneSymbolResolver,
    priors: Priors,
    options: Options,
    *,
    min_detected: int,
    threads: int,
) -> pd.DataFrame:
    """Return a row per predictor count: the mean R^2 of `edges` in `held_out`, beside that of each control.

    `matrix` holds the training cells, or is None. `vocabulary` must have a TF list.
    """
    group, training = open_sample_group(held_out, "--held-out", vocabulary, options), None
    if (cell_count := group.matrix.shape[0]) < MIN_HELD_OUT_CELLS:
        raise InputError(f"--held-out requires at least {MIN_HELD_OUT_CELLS} cells, got {cell_count}.")
    if matrix is None:
        log.warning(
            "Without --matrix, shared cells are not detected and only random TFs are a control. %s", UNCHECKED_WARNING
        )
    else:
        training_group = open_sample_group(matrix, "--matrix", vocabulary, options)
        training_columns = find_symbol_indices(group.genes.symbols, training_group.genes.symbols)
        _require_disjoint_cells(training_group, group, training_columns, threads)
        group = replace(group, genes=replace(group.genes, is_measured=(training_columns >= 0).tolist()))
        training = Expression(training_group, min_detected=min_detected, threads=threads)
    expression = Expression(group, min_detected=min_detected, threads=threads)
    if not len(expression.tfs):
        raise InputError(f"No TF varies and passes --min-detected {min_detected} in the cells of --held-out.")

    ranking = _align_edges(edges, expression, vocabulary)
    rankings = {"r2": ranking, "r2_random": Ranking(ranking.pairs[:0], ranking.scores[:0])}
    if training is not None:
        for name, control in build_control_rankings(training, priors, options).items():
            tfs, targets = training.split_pairs(control.pairs)
            rankings[f"r2_{name}"] = align_ranking(
                training.symbols, training.tfs[tfs], targets, control.scores, expression
            )
    seed, gene_count = options[EvaluationSettings].control_seed, len(expression.columns)
    predictors = {
        name: select_predictors(item, expression, max(PREDICTOR_COUNTS), seed) for name, item in rankings.items()
    }
    means = {name: r2.mean(axis=1) for name, r2 in compute_held_out_r2(expression, predictors).items()}
    edge_counts = np.bincount(expression.split_pairs(ranking.pairs)[1], minlength=gene_count)
    table = pd.DataFrame({"tfs_per_gene": PREDICTOR_COUNTS, **means})
    return table.reindex(
        columns=["tfs_per_gene", "r2", *(f"r2_{name}" for name in ("random", *RANKED_CONTROLS))]
    ).assign(
        edges=[np.minimum(edge_counts, k).sum() for k in PREDICTOR_COUNTS],
        genes_with_edges=np.count_nonzero(edge_counts),
        genes=gene_count,
        tfs=len(expression.tfs),
        cells=cell_count,
    )


def open_sample_group(matrix: Any, option: str, vocabulary: GeneSymbolResolver, options: Options) -> Group:
    """Open `matrix`, the value of `option`, as one normalised group with its cells' samples."""
    cells = open_cell_matrix(matrix, vocabulary, options[ReadSettings])
    if cells.kind == "scaled":
        raise InputError(f"{option} {cells.label} has only scaled values, expected counts or log values.")
    group = build_normalised_group(cells, vocabulary, options[NormalisationSettings].effective_target_sum)
    return replace(group, cells=pd.DataFrame(get_sample_column(cells, options[SampleSettings].sample_key)))


def _require_disjoint_cells(training: Group, held_out: Group, training_columns: np.ndarray, threads: int) -> None:
    """Raise an InputError if the two groups share cells, and warn if they share samples.

    `training_columns` is the column in `training` of each gene of `held_out`, or -1.
    """
    if not len(columns := np.flatnonzero(training_columns >= 0)):
        raise InputError(f"--held-out shares no gene with --matrix: {format_names(held_out.genes.names, 4)}.")
    shared_count = count_shared_cells(
        compute_fingerprints(training.matrix, training_columns[columns], threads),
        compute_fingerprints(held_out.matrix, columns, threads),
    )
    if shared_count:
        raise InputError(
            f"{shared_count:,} of the {held_out.matrix.shape[0]:,} cells of --held-out are also in --matrix. "
            "Split the cells, by sample if there are several, and infer the edges from the --matrix part only."
        )
    if shared_count is None:
        log.warning(
            "Cannot check whether a cell is in both --matrix and --held-out: their %d shared genes are too few to "
            "identify it. %s",
            len(columns),
            UNCHECKED_WARNING,
        )
    training_samples, samples = (set(group.cells.stack().dropna().astype(str)) for group in (training, held_out))
    if shared_samples := sorted(training_samples & samples):
        log.warning(
            "--matrix and --held-out share the samples %s. To measure prediction in new samples, split by sample",
            format_names(shared_samples, 4),
        )


def _align_edges(edges: EdgeList, expression: Expression, vocabulary: GeneSymbolResolver) -> Ranking:
    """Rank the `edges` that are pairs of `expression`, and log the number of the others."""
    ranking = align_ranking(
        vocabulary.resolve_symbols(edges.genes), edges.sources, edges.targets, edges.scores, expression
    )
    if len(edges.scores) and not len(ranking.pairs):
        raise InputError(f"No edge of {edges.label} links a usable TF to a usable gene of --held-out.")
    if dropped_count := len(edges.scores) - len(ranking.pairs):
        log.log(
            logging.WARNING if dropped_count > len(ranking.pairs) else logging.INFO,
            "Ignoring %d of %d edges: the source is not in the TF list, or a gene is absent or fails --min-detected",
            dropped_count,
            len(edges.scores),
        )
    return ranking
