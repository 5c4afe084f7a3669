"""The edges that the page holds: every published one if they fit, and each gene's exact counts in any case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from netmox.io.results.layout import get_network_path, get_study_directory
from netmox.reporting.run.regulators import select_leaders
from netmox.reporting.run.view import DatasetView
from netmox.reporting.table_store import TableStore

# The columns that every edge on the page has. The others are stored only for a network's first `edge_limit` edges.
EDGE_COLUMNS = [
    *("weight", "r", "fdr", "n_cells_both", "r_within_type", "separates_types", "samples_seen", "samples_tested"),
    *("support", "from_motif", "motif_score", "site_distance"),
]
# Compressed sizes in base64: of those columns, of a top edge's other columns, and of a gene's counts in one network.
BYTES_PER_EDGE, BYTES_PER_TOP_EDGE, BYTES_PER_GENE = 16, 16, 2
DATASET_WEIGHT, FIRST_METHOD_WEIGHT = 8, 4  # Shares of the page's edges, relative to another method's network.


@dataclass(frozen=True)
class _NetworkFile:
    """A published network. `group` is None for that of all the dataset's cells."""

    path: str
    edge_count: int
    weight: int
    group: str | None = None
    method: str = ""


def store_networks(
    store: TableStore, dataset: DatasetView, named_tfs: Sequence[str], byte_count: int
) -> list[dict[str, Any]]:
    """Add the networks of `dataset` to `store` in about `byte_count` bytes, and return their descriptions.

    The table `degrees` counts each gene's published targets and regulators in each network.
    """
    run, dataset_path = dataset.run, f"{get_study_directory(dataset.name)}/network.tsv"
    dataset_edges = run.results.read_edge_columns(dataset_path, EDGE_COLUMNS)
    files = [_NetworkFile(dataset_path, len(dataset_edges), DATASET_WEIGHT)] * bool(len(dataset_edges))
    for (group, method), network in dataset.networks.items():
        weight = FIRST_METHOD_WEIGHT if method == run.methods[0] else 1
        path = get_network_path(dataset.name, group, method)
        files.append(_NetworkFile(path, network.published_count, weight, group, method))
    overhead = BYTES_PER_TOP_EDGE * run.edge_limit + BYTES_PER_GENE * dataset.read_qc("genes")["working_genes"].sum()
    edge_budgets = _allocate_edges(files, max(byte_count - overhead * len(files), 0) // BYTES_PER_EDGE)

    ranking, hubs = dataset.read_analysis("regulators"), dataset.read_analysis("hubs")
    leaders = select_leaders(ranking[ranking["partition"] == "group"]).groupby("label")["regulator"].agg(list)
    hubs_by_network = hubs.groupby(["group", "method"])["tf"].agg(list).to_dict()
    descriptions, degrees, statuses = [], {}, dict(_iter_statuses(dataset))
    for index, (file, budget) in enumerate(zip(files, edge_budgets, strict=True)):
        name, labels, details = f"network {index}", {}, pd.DataFrame()
        description: dict[str, Any] = {"table": name, "path": file.path, "edgeCount": file.edge_count}
        if file.group is None:
            edges, budget = dataset_edges, max(budget, int(dataset_edges["source"].isin(named_tfs).sum()))
        else:
            network = dataset.networks[file.group, file.method]
            edges, details = run.results.read_edge_columns(file.path, EDGE_COLUMNS), network.top_edges
            if file.group in statuses and len(details):
                details = details.join(statuses[file.group], on=["source", "target"])
            labels = {"group": dataset.labels[file.group], "method": file.method}
            description |= labels | {"note": network.note, "hubs": hubs_by_network.get((file.group, file.method), [])}
        degrees[f"{name} targets"] = edges["source"].value_counts()
        degrees[f"{name} regulators"] = edges["target"].value_counts()
        edges = select_page_edges(edges, [*leaders.get(file.group, ()), *named_tfs], len(details), budget)
        store.add_table(name, edges, details.drop(columns=edges.columns, errors="ignore"), properties=labels)
        descriptions.append(description)
    if degrees:
        store.add_table("degrees", pd.concat(degrees, axis=1, sort=True).fillna(0).rename_axis("gene").reset_index())
    return descriptions


def select_page_edges(edges: pd.DataFrame, first_tfs: Sequence[str], top_count: int, limit: int) -> pd.DataFrame:
    """Return up to `limit` of `edges` in their order, with their `rank`. A TF keeps its best edges.

    The first `top_count` are always kept. All edges of each of `first_tfs` follow, and then the other TFs' in turn.
    """
    edges = edges.assign(rank=np.arange(1, len(edges) + 1))
    if len(edges) <= limit:
        return edges
    tf_indices = pd.Index(list(dict.fromkeys(first_tfs)), dtype=object).get_indexer(edges["source"])
    priorities = np.where(tf_indices >= 0, tf_indices, len(first_tfs) + edges.groupby("source", sort=False).cumcount())
    priorities[:top_count] = -1
    return edges.iloc[np.sort(np.argsort(priorities, kind="stable")[: max(limit, top_count)])]


def _allocate_edges(files: Sequence[_NetworkFile], edge_count: int) -> list[int]:
    """Divide `edge_count` among `files` by their weights. What a small network does not need goes to the others."""
    budgets, remaining_weight = [0] * len(files), sum(file.weight for file in files)
    for index, file in sorted(enumerate(files), key=lambda entry: entry[1].edge_count / entry[1].weight):
        budgets[index] = int(min(file.edge_count, edge_count * file.weight // remaining_weight))
        edge_count, remaining_weight = edge_count - budgets[index], remaining_weight - file.weight
    return budgets


def _iter_statuses(dataset: DatasetView) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each displayed group of `dataset` with the database status of its top edges, by source and target."""
    for group in () if dataset.run.metrics.empty else dataset.displayed_groups:
        if len(edges := dataset.run.results.read_analysis("top_edges", dataset.name, group)):
            edges = edges.drop_duplicates(["source", "target"]).set_index(["source", "target"])
            yield group, edges[["status", "validation", "chip"]]
