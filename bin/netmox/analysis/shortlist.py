"""The regulon edges that are worth an experiment. The databases mark them, and have no part in their selection."""

import numpy as np
import pandas as pd

from netmox.analysis.edge_status import EdgeStatusIndex
from netmox.evaluation.ground_truth import GroundTruthCollection
from netmox.evaluation.universe import EdgeUniverse

MIN_STABILITY = 0.5
MAX_PROMOTER_RANK = 0.05
MAX_FDR = 0.05  # Of a correlation within a cell type.
EDGE_KEY = ["source", "target"]
IS_KNOWN_BY_STATUS = {"curated": True, "novel": True, "bound": True, "unlisted": False}
COLUMNS = [
    *("rank", "source", "target", "score", "stability", "promoter_rank", "r", "within", "r_within", "types_seen"),
    *("types_tested", "known", "status", "validation", "chip"),
]


def annotate_regulon_edges(regulons: pd.DataFrame, genes: pd.DataFrame, truths: GroundTruthCollection) -> pd.DataFrame:
    """Return the rows of regulon_status.tsv. `genes` has the `gene` and `symbol` of every target of `regulons`."""
    unmeasured_tfs = sorted(set(regulons["source"]) - set(genes["gene"]))  # Only a user's regulons have these.
    names, symbols = pd.Index([*genes["gene"], *unmeasured_tfs]), [*genes["symbol"], *unmeasured_tfs]
    sources, rows = np.unique(names.get_indexer(regulons["source"]), return_inverse=True)
    universe = EdgeUniverse(symbols, sources, np.zeros(len(symbols), np.int64))
    pairs = rows * len(symbols) + names.get_indexer(regulons["target"])
    return regulons[EDGE_KEY].join(EdgeStatusIndex(truths, universe).annotate_edges(pairs))


def merge_regulon_tables(regulons: pd.DataFrame, *tables: pd.DataFrame) -> pd.DataFrame:
    """Add to `regulons` the columns of each of `tables` that has rows, matched by source and target."""
    for table in (table for table in tables if len(table)):
        regulons = regulons.merge(table[[*EDGE_KEY, *table.columns.difference(regulons.columns, sort=False)]], "left")
    return regulons


def evaluate_criteria(edges: pd.DataFrame) -> pd.DataFrame:
    """Return whether each of `edges` is `stable`, has a `site` and holds `within` a cell type.

    `edges` has the columns of regulons.tsv and regulon_evidence.tsv. `site` requires motifs, and `within` cell types.
    """
    criteria = {"stable": edges["stability"] >= MIN_STABILITY}
    if "promoter_rank" in edges:
        criteria["site"] = _get_site_ranks(edges) <= MAX_PROMOTER_RANK
    if edges["types_tested"].any():
        criteria["within"] = edges["r_within"] > 0
    return pd.DataFrame(criteria)


def build_shortlist(edges: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of shortlist.tsv: those of `edges` that meet every criterion, best first."""
    edges = edges[evaluate_criteria(edges).all(axis=1)]
    site_strengths = -np.log10(_get_site_ranks(edges)) if "promoter_rank" in edges else 1
    edges = edges.assign(score=(edges["stability"] * edges["r_within"].fillna(edges["r"]) * site_strengths).round(4))
    edges = edges.sort_values(["score", *EDGE_KEY], ascending=[False, True, True], ignore_index=True)
    if "status" in edges:
        edges["known"] = edges["status"].map(IS_KNOWN_BY_STATUS).astype("boolean")
    edges = edges.assign(rank=edges.index + 1).filter([*COLUMNS, *edges.filter(regex="^site_")])
    return edges.astype({name: "Int64" for name in ("site_start", "site_end", "site_distance") if name in edges})


def _get_site_ranks(edges: pd.DataFrame) -> pd.Series:
    """Return the `promoter_rank` of `edges`, or the `site_rank` of their best site in a peak if that is better."""
    return (
        np.fmin(edges["promoter_rank"], edges["site_rank"].astype(float))
        if "site_rank" in edges
        else edges["promoter_rank"]
    )
