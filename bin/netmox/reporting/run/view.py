"""The subset of a run's results that its report displays. The limits here bound the page size for any run."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from netmox.analysis.shortlist import merge_regulon_tables
from netmox.evaluation.control_warnings import HEADLINE_K
from netmox.io.results.reader import COMPARISON_KEYS, Results
from netmox.reporting.page import Block, Dropdown, Link, Text
from netmox.reporting.run.formatting import link_regulator

MAX_DATASETS, MAX_GROUPS, MAX_EDGES = 12, 60, 40_000
MIN_EDGES_PER_NETWORK, MAX_EDGES_PER_NETWORK = 100, 500
MIN_LABEL_CELLS = 3  # The mean of fewer cells would show a single cell's values.
METHOD_PRIORITY = ("fusion", "consensus", "fusion_local", "aenetmox")  # Fixed, so that no truth set selects a method.


class NetworkView(NamedTuple):
    top_edges: pd.DataFrame
    published_count: int
    scored_count: int
    note: str


class RunView:
    def __init__(self, results: Results) -> None:
        self.results, self.settings, self.read_table = results, results.settings, cache(results.read_table)
        names = results.networks["method"].unique()
        self.methods = [name for name in METHOD_PRIORITY if name in names] + sorted(set(names) - set(METHOD_PRIORITY))
        self.analysed_groups = results.groups[results.groups["skipped"] == ""]
        self.dataset_names = self.analysed_groups["dataset"].unique().tolist()

        # Groups are selected round-robin over the datasets, largest first, up to the limit.
        groups = self.analysed_groups[self.analysed_groups["dataset"].isin(self.dataset_names[:MAX_DATASETS])]
        size_ranks = groups.groupby("dataset")["cells_kept"].rank(method="first", ascending=False)
        group_limit = max(min(MAX_GROUPS, MAX_EDGES // (MIN_EDGES_PER_NETWORK * len(self.methods) or 1)), MAX_DATASETS)
        self.displayed_groups = groups.loc[size_ranks.sort_values(kind="stable").index[:group_limit].sort_values()]
        self.network_count = len(self.displayed_groups) * len(self.methods)
        self.edge_limit = min(MAX_EDGES // max(self.network_count, 1), MAX_EDGES_PER_NETWORK)
        if not self.settings.get("networks_only"):  # Database support is stored only for the analysed edges.
            self.edge_limit = min(self.edge_limit, self.settings.get("analysis_edges", self.edge_limit))
        self.headline_edge_count = min(HEADLINE_K, self.edge_limit)
        self.datasets = [DatasetView(self, index, name) for index, name in enumerate(self.dataset_names[:MAX_DATASETS])]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """The metrics of the methods, without the controls, against the union of each kind of truth."""
        metrics, keys = self.read_table("evaluation/metrics"), ["dataset", "group", "truth", "method"]
        metrics = metrics[metrics["method"].isin(self.methods) & ~metrics["truth"].str.contains("/")]
        if "precision_prior_only" not in metrics:  # Results of earlier releases lack this control.
            metrics = metrics.assign(precision_prior_only=float("nan"))
        return metrics.merge(self.read_table("evaluation/rankings")[[*keys, "true_edges"]], on=keys)

    def build_dataset_dropdown(self, build_blocks: Callable[["DatasetView"], Sequence[Block]]) -> Dropdown:
        return Dropdown("Dataset", {dataset.name: build_blocks(dataset) for dataset in self.datasets}, linked=True)

    @property
    def has_dataset_support(self) -> bool:
        """Whether a group's network may hold edges that only its dataset supports."""
        networks = (network for dataset in self.datasets for network in dataset.networks.values())
        return any("support" in network.top_edges for network in networks)

    def describe_omissions(self) -> list[Block]:
        """Return a note on the datasets and groups that the limits exclude from the page, if there are any."""
        clauses, displayed_count, group_count = [], len(self.displayed_groups), len(self.analysed_groups)
        if len(self.datasets) < len(self.dataset_names):
            clauses.append(f"the first {len(self.datasets)} of {len(self.dataset_names):,} datasets")
        if displayed_count < group_count:
            clauses.append(f"the networks of {displayed_count} of {group_count:,} groups, the largest of each dataset")
        text = f"To limit its size, this page shows {', and '.join(clauses)}. The result tables are complete."
        return [Text(text, "note")] if clauses else []


class DatasetView:
    def __init__(self, run: RunView, index: int, name: str) -> None:
        self.run, self.index, self.name = run, index, name
        self.read_analysis = cache(partial(run.results.read_analysis, dataset=name))
        self.groups = run.analysed_groups[run.analysed_groups["dataset"] == name]
        self.displayed_groups = run.displayed_groups["group"][run.displayed_groups["dataset"] == name].tolist()
        self.split_columns = [column for column in run.results.label_columns if (self.groups[column] != "").any()]
        self.group_noun = "timepoint" if self.split_columns == ["timepoint"] else "group"

    def read_qc(self, name: str) -> pd.DataFrame:
        table = self.run.read_table(f"qc/{name}")
        return table[table["dataset"] == self.name]

    @cached_property
    def listed_groups(self) -> pd.DataFrame:
        """The rows of qc/groups.tsv that menus list: the displayed groups, and the first skipped ones."""
        groups = self.read_qc("groups")
        is_skipped = groups["skipped"] != ""
        return groups[groups["group"].isin(self.displayed_groups) | (is_skipped & (is_skipped.cumsum() <= MAX_GROUPS))]

    @cached_property
    def gene_fates(self) -> pd.DataFrame:
        fates = self.run.results.read_gene_fates(self.name)
        return fates if len(fates) else fates.assign(is_tf=False)

    @cached_property
    def regulators(self) -> set[str]:
        """The TFs that have a view: the analysed ones, and any other that has a regulon or a top edge."""
        fates = self.gene_fates
        tables = [self.read_analysis("regulons"), *(network.top_edges for network in self.networks.values())]
        analysed_tfs = fates["gene"][fates["is_tf"] & (fates["fate"] == "working")]
        return set(analysed_tfs).union(*(table["source"].unique() for table in tables))

    def link_gene(self, name: str) -> str | Link:
        """Return a link to the view of the gene `name` if it is a regulator, and otherwise the name."""
        return link_regulator(name) if name in self.regulators else name

    @cached_property
    def regulon_edges(self) -> pd.DataFrame:
        """The rows of regulons.tsv, with their evidence and status if those are stored."""
        return merge_regulon_tables(*map(self.read_analysis, ("regulons", "regulon_evidence", "regulon_status")))

    @cached_property
    def edge_change_indices(self) -> dict[tuple[str, ...], np.ndarray]:
        """The row indices of each comparison in edge_changes.tsv."""
        return self.read_analysis("edge_changes").groupby(COMPARISON_KEYS.split()).indices

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each group's label in the input, by its directory name. Skipped groups are included."""
        groups = self.read_qc("groups")
        values = groups[self.run.results.label_columns].to_numpy().tolist()
        labels = [" / ".join(filter(None, row)) or "all cells" for row in values]
        return dict(zip(groups["group"], labels if len(set(labels)) == len(labels) else groups["group"], strict=True))

    @cached_property
    def networks(self) -> dict[tuple[str, str], NetworkView]:
        """The displayed networks, by group and method."""
        rows, networks = self.read_qc("networks"), {}
        for row in rows[rows["group"].isin(self.displayed_groups)].itertuples():
            edges = self.run.results.read_network(self.name, row.group, row.method, self.run.edge_limit)
            networks[row.group, row.method] = NetworkView(edges, row.edges, row.edges_scored, row.note)
        return networks
