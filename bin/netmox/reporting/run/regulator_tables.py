"""The tables from which the page draws a regulator's view. Each has the regulator's name in its column `tf`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from netmox.reporting.run.contrasts import list_comparison_options
from netmox.reporting.run.formatting import strip_term_id
from netmox.reporting.run.regulators import get_rankings
from netmox.reporting.run.view import MAX_GROUPS, MIN_LABEL_CELLS, DatasetView
from netmox.reporting.table_store import TableStore

# Over all datasets.
MAX_ROWS = {
    "regulons": 60_000,
    "expression": 250_000,
    "activity": 200_000,
    "contrasts": 100_000,
    "embedding": 800_000,
    "pseudotime": 60_000,
    "motifs": 40_000,
    "rankings": 40_000,
    "enrichment": 10_000,
    "clusters": 40_000,
}
MAX_SHORTLIST_ROWS = 12_000
MAX_SAMPLES, MAX_MOTIFS_PER_TF, MAX_TERMS_PER_TF = 200, 2, 3
REGULON_COLUMNS = [
    *("target", "status", "weight", "r", "stability", "promoter_rank", "within", "r_within"),
    *("site_rank", "site_distance"),
]
SHORTLIST_COLUMNS = [
    *("source", "target", "rank", "status", "stability", "promoter_rank", "site_rank", "site_distance", "r"),
    *("within", "r_within", "types_seen", "types_tested"),
]


def store_regulator_tables(store: TableStore, dataset: DatasetView, named_tfs: Sequence[str]) -> list[dict[str, str]]:
    """Add the regulators' tables of `dataset` to `store`, and return a description of each partition of its cells.

    A table that exceeds its limit keeps the rows of `named_tfs`, then those of the best-ranked other TFs.
    """
    ranking, dataset_count = dataset.read_analysis("regulators"), len(dataset.run.datasets)
    tf_order = pd.Index(
        list(dict.fromkeys([*named_tfs, *ranking.sort_values("rank", kind="stable")["regulator"]])), object
    )
    expression, activity, partitions = _tabulate_profiles(dataset)
    tables = {
        "regulons": _drop_untested(dataset.regulon_edges)
        .rename(columns={"source": "tf"})
        .filter(["tf", *REGULON_COLUMNS]),
        "expression": expression,
        "activity": activity,
        "contrasts": _tabulate_contrasts(dataset),
        "embedding": _tabulate_embedding(dataset),
        "pseudotime": _select_columns(dataset, "aucell_by_pseudotime", "regulon", "branch", "pseudotime", "mean"),
        "motifs": _tabulate_motifs(dataset),
        "rankings": _tabulate_rankings(dataset),
        "enrichment": _tabulate_terms(dataset),
        "clusters": ranking[["regulator", "regulon_cluster"]]
        .dropna()
        .drop_duplicates()
        .set_axis(["tf", "cluster"], axis=1),
    }
    for name, table in tables.items():
        counts = table["tf"].value_counts(sort=False)
        counts = counts.iloc[np.argsort(tf_order.get_indexer(counts.index) % (len(tf_order) + 1), kind="stable")]
        omitted = counts.index[(counts.cumsum() > MAX_ROWS[name] // dataset_count).to_numpy()]
        omitted = omitted[~omitted.isin(named_tfs)] if name == "regulons" else omitted
        digits = 2 if name in ("embedding", "motifs") else 3
        store.add_table(name, table[~table["tf"].isin(omitted)], digits=digits, properties={"omitted": list(omitted)})

    bins = dataset.read_analysis("embedding_bins")
    labels = bins["cell_type"] if (bins["cell_type"] != "").any() else bins["group"].map(dataset.labels)
    labels = labels if labels.nunique() > 1 else ""
    store.add_table("bins", bins[["embedding", "column", "row", "cells"]].assign(label=labels))
    fates = dataset.gene_fates
    store.add_table(
        "genes", fates.loc[fates["is_tf"] | (fates["fate"] == "working"), ["gene", "fate", "cells_detected"]]
    )
    shortlist = dataset.read_analysis("shortlist")
    rows = _drop_untested(shortlist).head(MAX_SHORTLIST_ROWS // dataset_count).filter(SHORTLIST_COLUMNS)
    store.add_table("shortlist", rows, properties={"publishedCount": len(shortlist)})
    store.add_table("shortlist counts", shortlist["source"].value_counts().rename_axis("tf").reset_index())
    return partitions


def _drop_untested(edges: pd.DataFrame) -> pd.DataFrame:
    """Drop the within-cell-type columns of `edges`, if no edge was tested within a cell type."""
    is_untested = "types_tested" in edges and not edges["types_tested"].any()
    return edges.drop(columns=["within", "r_within", "types_seen", "types_tested"] * is_untested)


def _select_columns(dataset: DatasetView, table_name: str, tf_column: str, *columns: str) -> pd.DataFrame:
    """Read `columns` of the analysis `table_name`, after its `tf_column` under the name `tf`."""
    return dataset.read_analysis(table_name)[[tf_column, *columns]].rename(columns={tf_column: "tf"})


def _tabulate_profiles(dataset: DatasetView) -> tuple[pd.DataFrame, pd.DataFrame, list[dict[str, str]]]:
    """Return the expression and the activity of each TF in the largest labels, and the partitions that have them."""
    keys, expression = ["label", "group", "cells"], dataset.read_analysis("regulator_expression")
    expression_parts: list[pd.DataFrame] = []
    activity_parts: list[pd.DataFrame] = []
    partitions = []
    for partition, noun in {"cell_type": "cell type", "group": dataset.group_noun, "sample": "sample"}.items():
        activity = dataset.read_analysis(f"activity_by_{partition}").rename(
            columns={partition: "label", "regulon": "tf"}
        )
        tables = [
            expression[expression["partition"] == partition].rename(columns={"regulator": "tf"}),
            activity.assign(partition=partition, group=activity["group"] if partition == "sample" else ""),
        ]
        all_labels = max((table[keys].drop_duplicates() for table in tables), key=len)
        labels = all_labels[(all_labels["cells"] >= MIN_LABEL_CELLS) & (all_labels["label"].nunique() > 1)]
        largest_groups = labels.groupby("group")["cells"].sum().nlargest(MAX_GROUPS).index
        limit = MAX_SAMPLES if len(largest_groups) > 1 else MAX_GROUPS
        labels = labels[labels["group"].isin(largest_groups)].nlargest(limit, "cells")
        note = f"The largest {len(labels)} of {len(all_labels):,} are shown." * (len(labels) < len(all_labels))
        partitions.append({"name": partition, "noun": noun, "note": note})
        for parts, table in zip((expression_parts, activity_parts), tables, strict=True):
            table = table.merge(labels[["label", "group"]])
            label_column = "label" if partition == "group" else "group"
            parts.append(table.assign(**{label_column: table[label_column].map(dataset.labels)}))
    columns = ["tf", "partition", *keys]
    return (
        pd.concat(expression_parts)[[*columns, "detection_fraction", "mean"]],
        pd.concat(activity_parts)[[*columns, "z"]],
        partitions,
    )


def _tabulate_contrasts(dataset: DatasetView) -> pd.DataFrame:
    """Tabulate each regulon's result in the single comparisons that the page's menu lists, under their titles."""
    views = {title: view for title, view in list_comparison_options(dataset).items() if len(view.comparisons) == 1}
    tables = [view.results.assign(comparison=title) for title, view in views.items()]
    table = pd.concat(tables or [dataset.read_analysis("contrasts").assign(comparison="")])
    return table.rename(columns={"regulon": "tf"})[["tf", "comparison", "effect_size", "fdr", "changed"]]


def _tabulate_embedding(dataset: DatasetView) -> pd.DataFrame:
    """Tabulate each regulon's mean score in each bin of the embedding, in the order of embedding_bins.tsv."""
    scores = dataset.read_analysis("aucell_by_embedding").set_index("regulon")
    return pd.DataFrame(
        {"tf": pd.Categorical(scores.index).repeat(scores.shape[1]), "mean": scores.to_numpy(float).ravel()}
    )


def _tabulate_motifs(dataset: DatasetView) -> pd.DataFrame:
    """Tabulate the base frequencies of each TF's first motifs. A motif of several TFs, such as a dimer's, is last."""
    positions = dataset.read_analysis("motifs")[["tf", "motif", *"ACGT"]]
    motifs = positions[["tf", "motif"]].drop_duplicates()
    sharing_counts = motifs.groupby("motif")["tf"].transform("size")
    return motifs.iloc[np.argsort(sharing_counts, kind="stable")].groupby("tf").head(MAX_MOTIFS_PER_TF).merge(positions)


def _tabulate_rankings(dataset: DatasetView) -> pd.DataFrame:
    """Tabulate each TF's rank in the labels of which it is a confident regulator."""
    ranking = pd.concat([*get_rankings(dataset).values()] or [dataset.read_analysis("regulators")])
    return ranking[ranking["confident"].astype(bool)].rename(columns={"regulator": "tf"})[["tf", "label", "rank"]]


def _tabulate_terms(dataset: DatasetView) -> pd.DataFrame:
    """Tabulate the most enriched gene sets of each regulon."""
    terms = _select_columns(dataset, "regulon_enrichment", "regulon", "term", "fdr").sort_values("fdr", kind="stable")
    terms = terms.assign(term=terms["term"].map(strip_term_id)).drop_duplicates(["tf", "term"])
    return terms.groupby("tf").head(MAX_TERMS_PER_TF)[["tf", "term"]]
