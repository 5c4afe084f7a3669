"""The method `scenic`: a GRNBoost2 network, pruned to the regulons that a motif supports."""

from importlib import import_module

import numpy as np
import pandas as pd

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.io.symbols import find_symbol_indices
from netmox.methods.registry import METHODS
from netmox.methods.scenic.cistarget import MotifTester
from netmox.methods.scenic.databases import RankThresholds, index_stored_databases, list_stored_limits
from netmox.methods.scenic.modules import Adjacencies, ModuleRules, build_modules, classify_correlations
from netmox.methods.scenic.network import build_regulon_network
from netmox.methods.scenic.regulons import unite_regulons
from netmox.priors.derived import Cistarget, Priors
from netmox.runtime.errors import InputError
from netmox.settings.scenic import ScenicSettings


def infer_network(
    expression: Expression, priors: Priors, settings: ScenicSettings, base: Network | None = None
) -> Network:
    """Prune `base`, by default the network of `settings.scenic_adjacencies`, to regulons. Edges keep their weights."""
    check_settings(priors, settings)
    cistarget, base = require_cistarget(priors), base or infer_base_network(expression, settings)
    rules = ModuleRules(
        settings.scenic_quantiles,
        settings.scenic_top_targets,
        settings.scenic_top_regulators,
        settings.scenic_min_genes,
        settings.scenic_repressors,
    )
    modules = build_modules(convert_to_adjacencies(base, expression, settings), rules)
    tester = MotifTester(
        tabulate_annotations(cistarget, expression),
        expression.names,
        min_nes=settings.scenic_nes_threshold,
        realigns_motifs=settings.scenic_realign_motifs,
    )
    databases = index_stored_databases(cistarget, expression.symbols, _get_rank_thresholds(settings))
    motifs, counts = tester.find_enriched_motifs(modules, databases, expression.threads)
    return build_regulon_network(unite_regulons(motifs, expression.names), counts, base, expression, settings)


def check_settings(priors: Priors, settings: ScenicSettings) -> None:
    """Raise InputError for the thresholds in `settings` that would otherwise fail only after GRNBoost2 has run."""
    list_stored_limits(require_cistarget(priors), _get_rank_thresholds(settings))


def require_cistarget(priors: Priors) -> Cistarget:
    if priors.cistarget is None:
        raise InputError("The method scenic needs references built with --motifs and --promoters, or with --cistarget.")
    return priors.cistarget


def infer_base_network(expression: Expression, settings: ScenicSettings) -> Network:
    return import_module(METHODS[settings.scenic_adjacencies].module).infer_network(expression, Priors(), settings)


def convert_to_adjacencies(base: Network, expression: Expression, settings: ScenicSettings) -> Adjacencies:
    """Return the edges of `base` between the usable genes of `expression`, signed by their correlation."""
    tfs, targets = expression.split_pairs(base.pairs)
    r = expression.r if expression.nuisance_roles else expression.plain_r  # SCENIC does not correct for depth.
    signs = classify_correlations(r.take(base.pairs).astype(float), settings.scenic_min_correlation)
    return Adjacencies(expression.tfs[tfs], targets, np.abs(base.weights).astype(np.float32).astype(float), signs)


def tabulate_annotations(cistarget: Cistarget, expression: Expression) -> pd.DataFrame:
    """Return the annotations of `cistarget` for the usable TFs of `expression`, under the names that it gives them."""
    symbols, symbol_of_row = np.unique(cistarget.annotated_tfs, return_inverse=True)
    tfs = find_symbol_indices(symbols.tolist(), [expression.symbols[tf] for tf in expression.tfs])[symbol_of_row]
    rows = np.flatnonzero(tfs >= 0)
    return pd.DataFrame(
        {
            "motif": cistarget.motifs[cistarget.annotated_motifs[rows]],
            "tf": pd.Categorical.from_codes(expression.tfs[tfs[rows]], expression.names),
            "qvalue": cistarget.qvalues[rows],
            "identity": cistarget.identities[rows],
            "description": "",
        }
    )


def _get_rank_thresholds(settings: ScenicSettings) -> RankThresholds:
    flags = "--scenic-motif-auc-threshold", "--scenic-rank-threshold"
    return RankThresholds(settings.scenic_motif_auc_threshold, settings.scenic_rank_threshold, *flags)
