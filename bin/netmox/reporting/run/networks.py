"""The sections on the networks: the interactive browser, their structure and persistence, and their overlap."""

from itertools import combinations

import numpy as np
import pandas as pd

from netmox.evaluation.control_warnings import HEADLINE_K
from netmox.methods.registry import METHODS
from netmox.plotting.palette import SEQUENTIAL_COLORS, get_method_color
from netmox.reporting.page import (
    Block,
    Collapsible,
    Dropdown,
    Figure,
    Heading,
    RichText,
    Section,
    Table,
    TableFormats,
    Text,
    Widget,
)
from netmox.reporting.run.charts import build_axis, build_heatmap
from netmox.reporting.run.formatting import NO_ANALYSES, STATUS_LABELS, format_count, join_parts, link_regulator
from netmox.reporting.run.view import DatasetView, RunView

# The heading and number format of each column of summary.tsv.
STRUCTURE_COLUMNS = {
    "edges": ("edges", ",.0f"),
    "tfs": ("TFs", ",.0f"),
    "hubs": ("hubs", ".0f"),
    "largest_component": ("largest component", ".0%"),
    "tfs_tested": ("TFs tested", ".1f"),
    "go_coherence": ("GO coherence", ".0%"),
    "pathway_enrichment": ("pathway enrichment", ".0%"),
    "novel": ("ChIP-only edges", ".1f"),
    "novel_random": ("ChIP-only by chance", ".1f"),
}


def build_browser_section(run: RunView) -> Section:
    text = Text(
        "An edge is a hypothesis: correlation has no direction, and a motif does not prove binding. Each network is "
        "inferred from one group's cells, so a TF that is active in all of them can be missing from it. To compare "
        "groups, use regulon activity."
        + (
            " The exceptions are fusion and fusion_local, which also rank the edges that are significant over all of "
            "the dataset's cells, if the group expresses both genes. Where support is “dataset”, the group's own cells "
            "do not show the correlation; r and fdr are always the group's."
        )
        * run.has_dataset_support
    )
    browsers = run.build_dataset_dropdown(lambda dataset: [Widget("networks", dataset.index)])
    return Section("Networks and their edges", [text, browsers, *run.describe_omissions()], "Networks")


def build_structure_section(run: RunView) -> Section:
    return Section(
        "Hubs, ChIP-only edges and persistence", [run.build_dataset_dropdown(_describe_structure)], "Structure"
    )


def _describe_structure(dataset: DatasetView) -> list[Block]:
    summary, run = dataset.read_analysis("summary"), dataset.run
    if summary.empty:
        return [Text(NO_ANALYSES, "absent")]
    means = summary.groupby("method")[list(STRUCTURE_COLUMNS)].mean().reindex(run.methods).dropna(axis=1, how="all")
    means = means.rename(columns=lambda column: STRUCTURE_COLUMNS[column][0]).reset_index()
    caption = (
        f"Up to {run.settings.get('analysis_edges', 0):,} best edges of each network, as means over "
        f"{format_count(len(dataset.groups), dataset.group_noun)} with a network. Largest component: the share of the "
        "genes in the largest connected subnetwork. GO coherence and pathway enrichment: the share of the tested TFs "
        "whose targets are enriched for a GO process, or for a set of another library. These measure structure, not "
        "accuracy."
    )
    max_rows = int(np.clip(3000 // (len(run.datasets) * len(run.methods)), 10, 60))
    options = {
        method: [
            *(Heading("Hubs"), _tabulate_hubs(dataset, method, max_rows)),
            *(Heading("Edges bound in ChIP, and not curated"), *_describe_novel_edges(dataset, method, max_rows)),
            *(Heading("Persistence over timepoints"), *_describe_persistence(dataset, method, max_rows)),
        ]
        for method in run.methods
    }
    return [Table(means, caption, dict(STRUCTURE_COLUMNS.values())), Dropdown("Method", options)]


def _select_rows(dataset: DatasetView, table_name: str, method: str) -> pd.DataFrame:
    rows = dataset.read_analysis(table_name)
    return rows[rows["method"] == method]


def _tabulate_hubs(dataset: DatasetView, method: str, max_rows: int) -> Block:
    if (hubs := _select_rows(dataset, "hubs", method)).empty:
        return Text("No TF has enough targets to be a hub.", "absent")
    hubs_by_group = hubs.groupby("group", sort=False)

    def format_hubs(group: str) -> RichText:
        rows = hubs_by_group.get_group(group).itertuples()
        return join_parts(([link_regulator(row.tf), f"\u00a0({row.targets})"] for row in rows), 12)

    groups, heading = hubs["group"].drop_duplicates(), "hub TFs (targets)"
    caption = (
        f"The TFs with the most targets among each network's best {dataset.run.settings.get('analysis_edges', 0):,} "
        "edges, down to the largest drop in that number."
    )
    table = pd.DataFrame({dataset.group_noun: groups.map(dataset.labels), heading: groups})
    return Table(table, caption, {heading: format_hubs}, max_rows)


def _describe_novel_edges(dataset: DatasetView, method: str, max_rows: int) -> list[Block]:
    summary, edges = _select_rows(dataset, "summary", method), _select_rows(dataset, "novel_edges", method)
    if summary["novel"].isna().all():
        return [Text("Identifying these edges requires both a ChIP set and a validation set.", "absent")]
    text = Text(
        f"Summed over the groups, {summary['novel'].sum():,.0f} of {format_count(summary['edges'].sum(), 'edge')} are "
        "bound in a ChIP set and absent from the validation sets; random targets of similar expression would give "
        f"{summary['novel_random'].sum():,.0f}. The tables call them “novel”, which does not mean unpublished, nor "
        "confirmed in these cells."
    )
    names = {"source": "TF", "target": "target", "groups": f"{dataset.group_noun}s", "best_rank": "best rank"}
    names["r"] = "r at best rank"
    formats: TableFormats = {"TF": link_regulator, "target": dataset.link_gene, names["r"]: ".2f"}
    table = Table(edges[list(names)].rename(columns=names), "", formats, max_rows, pinned_count=2)
    return [text, Collapsible(format_count(len(edges), "distinct edge"), [table])] if len(edges) else [text]


def _describe_persistence(dataset: DatasetView, method: str, max_rows: int) -> list[Block]:
    if (edges := _select_rows(dataset, "persistence", method)).empty:
        reason = "This method has no edges" if len(dataset.read_analysis("persistence")) else "No time series has edges"
        reason = reason if "timepoint" in dataset.split_columns else "There are no timepoints (--timepoint-key)"
        return [Text(f"{reason}, so persistence is not measured.", "absent")]
    recurring = edges[edges["timepoints"] > 1].sort_values(["timepoints", "best_rank"], ascending=[False, True])
    if recurring.empty:
        return [Text(f"Each of the {format_count(len(edges), 'edge')} is among the best at one timepoint only.")]
    counts = edges["timepoints"].value_counts().reindex(range(1, edges["of"].max() + 1), fill_value=0)
    bars = {"type": "bar", "x": counts.index, "y": counts, "marker": {"color": get_method_color(method)}}
    bars |= {"hoverinfo": "x+y", "texttemplate": "%{y:,}", "textposition": "outside", "cliponaxis": False}
    x_axis = build_axis("Timepoints at which an edge is among the best", type="category")
    chart = {"data": [bars], "layout": {"xaxis": x_axis, "yaxis": build_axis("Edges")}}
    names = {"source": "TF", "target": "target", "within": "series", "timepoints": "timepoints", "seen_in": "seen at"}
    names |= {"testable": "testable at", "status": "databases"}
    rows = recurring[list(names)].rename(columns=names)
    caption = "An edge is testable at the timepoints where both of its genes are detected often enough."
    if dataset.run.has_dataset_support and method in METHODS and METHODS[method].reads_dataset:
        caption += " The timepoints share the dataset's edges, so recurrence is not independent confirmation."
    formats: TableFormats = {"TF": link_regulator, "target": dataset.link_gene, "databases": STATUS_LABELS.__getitem__}
    table = Table(rows.loc[:, (rows != "").any()], caption, formats, max_rows, pinned_count=2)
    title = f"{format_count(len(recurring), 'edge')} at two or more timepoints"
    caption = f"Over the {format_count(edges['of'].max(), 'timepoint')} with a network."
    return [Figure(chart, caption, 220, max_width=560, title="Persistence of edges"), Collapsible(title, [table])]


def build_overlap_section(run: RunView) -> Section:
    def build_blocks(dataset: DatasetView) -> list[Block]:
        if (overlap := _compute_overlap(dataset)).isna().all(axis=None):
            return [Text("Measuring overlap requires two methods with edges.", "absent")]
        caption = (
            f"The edges that two methods share among their best {run.headline_edge_count}, as a share of those in "
            f"either (Jaccard index), averaged over the {dataset.group_noun}s with edges. Methods that use the same "
            "evidence agree for that reason, so agreement is not independent confirmation."
        )
        if any(0 < network.published_count <= HEADLINE_K for network in dataset.networks.values()):
            caption += " Some networks have no further edges, so methods with the same candidates agree in any order."
        return [
            build_heatmap(
                overlap,
                SEQUENTIAL_COLORS,
                (0, 1),
                "Shared edges",
                caption,
                ".0%",
                title="Edges that two methods share",
                show_values=True,
                has_regulator_rows=False,
            )
        ]

    return Section("Agreement between methods", [run.build_dataset_dropdown(build_blocks)], "Overlap")


def _compute_overlap(dataset: DatasetView) -> pd.DataFrame:
    """Compute methods x methods Jaccard indices of the top edges, averaged over the groups where either has edges."""
    edge_sets = {
        key: set(zip(edges["source"][:HEADLINE_K], edges["target"][:HEADLINE_K], strict=True))
        for key, (edges, *_) in dataset.networks.items()
    }
    overlap = pd.DataFrame(np.nan, dataset.run.methods, dataset.run.methods)
    for first, second in combinations(dataset.run.methods, 2):
        pairs = [[edge_sets.get((group, m), set()) for m in (first, second)] for group in dataset.displayed_groups]
        if jaccard_indices := [len(a & b) / len(a | b) for a, b in pairs if a or b]:
            overlap.loc[first, second] = overlap.loc[second, first] = np.mean(jaccard_indices)
    return overlap
