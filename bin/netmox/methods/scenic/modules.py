"""Co-expression modules: candidate regulons, cut from a network by several rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from netmox.core.strata import enumerate_within_codes
from netmox.io.signatures.signature import ACTIVATING, REPRESSING

TF_WEIGHT = 1.0  # Of a TF in its own module.


class Adjacencies(NamedTuple):
    """Distinct edges. TFs and targets are indices into one list of genes."""

    tfs: np.ndarray
    targets: np.ndarray
    importances: np.ndarray  # float64
    signs: np.ndarray  # 1 for activation, -1 for repression, and 0 for neither.


class ModuleRules(NamedTuple):
    quantiles: Sequence[float]
    top_targets: Sequence[int]
    top_regulators: Sequence[int]
    min_genes: int
    includes_repressors: bool


class Module(NamedTuple):
    tf: int
    genes: np.ndarray  # Distinct.
    weights: np.ndarray
    context: tuple[str, ...]  # Its sign and its rule, as pySCENIC labels them.


def classify_correlations(correlations: np.ndarray, min_correlation: float) -> np.ndarray:
    """Return the sign of each of `correlations` whose magnitude exceeds `min_correlation`, and 0 for the others."""
    return (correlations > min_correlation).astype(np.int8) - (correlations < -min_correlation)


def build_modules(adjacencies: Adjacencies, rules: ModuleRules) -> list[Module]:
    """Build a module for each sign, rule and TF that has enough genes. Tied edges rank in the order of their rows."""
    if not len(adjacencies.importances):
        return []
    thresholds = np.quantile(adjacencies.importances, rules.quantiles)  # Of all edges, whatever their sign.
    order = np.argsort(-adjacencies.importances, kind="stable")
    modules: list[Module] = []
    for sign, sign_label in ((1, ACTIVATING), (-1, REPRESSING))[: 1 + rules.includes_repressors]:
        rows = order[adjacencies.signs[order] == sign]
        by_tf = np.argsort(adjacencies.tfs[rows], kind="stable")
        regulator_ranks, rows = enumerate_within_codes(adjacencies.targets[rows])[by_tf], rows[by_tf]
        edges = Adjacencies(*(values[rows] for values in adjacencies))
        target_ranks = np.arange(len(rows)) - np.searchsorted(edges.tfs, edges.tfs)
        selections = [
            *((f"weight>{q * 100}%", edges.importances > x) for q, x in zip(rules.quantiles, thresholds, strict=True)),
            *((f"top{count}", target_ranks < count) for count in rules.top_targets),
            *((f"top{count}perTarget", regulator_ranks < count) for count in rules.top_regulators),
        ]
        for rule_label, is_selected in selections:
            modules += _split_by_tf(edges, is_selected, (sign_label, rule_label), rules.min_genes)
    return modules


def _split_by_tf(
    edges: Adjacencies, is_selected: np.ndarray, context: tuple[str, ...], min_genes: int
) -> Iterator[Module]:
    """Yield each TF's selected `edges`, which are sorted by TF, as a module that also has the TF itself."""
    rows = np.flatnonzero(is_selected & (edges.tfs != edges.targets))
    tfs = edges.tfs[rows]
    starts = np.flatnonzero(np.diff(tfs, prepend=-1))
    genes = np.insert(edges.targets[rows], starts, tfs[starts])
    weights = np.insert(edges.importances[rows], starts, TF_WEIGHT)
    bounds = [*(starts + np.arange(len(starts))).tolist(), len(genes)]
    for tf, start, stop in zip(tfs[starts].tolist(), bounds, bounds[1:], strict=False):
        if stop - start >= min_genes:
            yield Module(tf, genes[start:stop], weights[start:stop], context)
