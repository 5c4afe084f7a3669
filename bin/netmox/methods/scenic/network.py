"""The result of the method `scenic`: its regulons as a network, and their AUCell scores in a group's cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from netmox.core.aucell import AucellScorer
from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.core.selected_columns import SelectedColumns
from netmox.io.signatures.signature import Signature
from netmox.methods.common import encode_pairs
from netmox.methods.scenic.cistarget import ModuleCounts
from netmox.settings.scenic import ScenicSettings

QUANTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


def build_regulon_network(
    regulons: list[Signature], counts: ModuleCounts, base: Network, expression: Expression, settings: ScenicSettings
) -> Network:
    """Return the edges of `base` that are in `regulons`, with their regulon's motif and NES, and the tables."""
    # A TF is added to its modules unconditionally, so that membership is not an edge.
    rows = [
        (regulon.name, regulon.tf, target, regulon.motif, regulon.nes)
        for regulon in regulons
        for target in sorted(regulon.weights.keys() - {regulon.tf})
    ]
    edges = pd.DataFrame(rows, columns=["regulon", "source", "target", "motif", "nes"]).astype({"nes": np.float32})
    genes = pd.Index(expression.names)
    pairs = encode_pairs(expression, genes.get_indexer(edges["source"]), genes.get_indexer(edges["target"]))
    weights = base.weights[np.searchsorted(base.pairs, pairs)].astype(np.float32)
    edges.insert(3, "weight", weights)
    order = np.argsort(pairs)
    return Network(
        pairs[order],
        weights[order],
        evidence={"nes": edges["nes"].to_numpy()[order], "motif": pd.Categorical(edges["motif"])[order]},
        note=counts.describe_losses(bool(regulons), "--scenic-min-genes"),
        tables={
            "regulons": edges.iloc[np.lexsort((-np.abs(weights), pd.factorize(edges["regulon"])[0]))],
            "aucell": _summarise_aucell(regulons, expression, settings.scenic_aucell_threshold, settings.seed),
        },
    )


def _summarise_aucell(
    regulons: Sequence[Signature], expression: Expression, auc_threshold: float, seed: int
) -> pd.DataFrame:
    """Return a row per regulon, with the mean, SD and quantiles of its weighted AUCell score among the usable genes."""
    rows = [
        (regulon.name, regulon.tf, len(regulon.weights.keys() - {regulon.tf}), regulon.motif, regulon.nes)
        for regulon in regulons
    ]
    table = pd.DataFrame(rows, columns=["regulon", "source", "n_targets", "motif", "nes"]).astype({"nes": np.float32})
    scores = np.zeros((expression.n_cells, 0))
    if regulons:
        members = [(regulon.name, *member) for regulon in regulons for member in regulon.weights.items()]
        gene_count = len(expression.columns)
        scorer = AucellScorer(
            pd.DataFrame(members, columns=["source", "target", "weight"]),
            expression.names,
            auc_threshold=max(auc_threshold, 2 / gene_count),  # With one gene, every score would be 0.
            seed=seed,
        )
        scores = scorer.score_matrix(SelectedColumns(expression.group.matrix, expression.columns), expression.threads)
        scores = scores[:, pd.Index(scorer.names).get_indexer(table["regulon"])]
    statistics = {"mean": scores.mean(axis=0, dtype=float), "sd": scores.std(axis=0, dtype=float)}
    statistics |= dict(zip(QUANTILES, np.quantile(scores, list(QUANTILES.values()), axis=0), strict=True))
    return table.assign(**{f"auc_{name}": values.astype(np.float32) for name, values in statistics.items()})
