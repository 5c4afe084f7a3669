from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from netmox.evaluation.control_warnings import HEADLINE_K
from netmox.io.files import sanitise_file_name
from netmox.plotting.figures import plot_hubs, plot_mean_activity, plot_persistence, plot_precision, plot_structure
from netmox.reporting.page import Page
from netmox.reporting.run import (
    activity,
    contrasts,
    gene_sets,
    methods_text,
    networks,
    precision,
    quality,
    regulators,
    shortlist,
    summary,
)
from netmox.reporting.run.formatting import format_count, join_names
from netmox.reporting.run.page_data import build_page_data
from netmox.reporting.run.view import DatasetView, RunView

MAX_HUB_DIAGRAMS = 12
CELL_SECTIONS = (
    regulators.build_section,
    contrasts.build_section,
    shortlist.build_section,
    activity.build_activity_section,
    activity.build_composition_section,
    quality.build_section,
)
NETWORK_SECTIONS = (
    networks.build_browser_section,
    networks.build_structure_section,
    precision.build_section,
    networks.build_overlap_section,
)
SCRIPTS = [
    *("table_store.js", "data_table.js", "graph.js", "networks.js", "shortlist.js"),
    *("regulator_figures.js", "regulator.js"),
]


def build_report_page(run: RunView) -> Page:
    builders = (
        *CELL_SECTIONS,
        *(NETWORK_SECTIONS if run.methods else ()),
        gene_sets.build_section,
        methods_text.build_section,
    )
    findings = summary.build_section(run)
    data = build_page_data(run, summary.list_named_regulators(findings))
    title = f"Gene regulatory networks of {join_names(run.dataset_names, 3)}"
    return Page(title, [findings, *(build(run) for build in builders)], _describe_run(run), SCRIPTS, data)


def _describe_run(run: RunView) -> str:
    """Count the cells that passed quality control and their groups, and name the methods."""
    groups, analysed_count = run.results.groups, len(run.analysed_groups)
    text = format_count(groups["cells_kept"].sum(), "cell") + " after quality control"
    if columns := run.results.label_columns:
        text += f", in {format_count(len(groups), 'group')} by {join_names(columns)}"
    scope = f" of {format_count(analysed_count, 'group')}," * (analysed_count < len(groups))
    return f"{text}." + f" Networks{scope} by {join_names(run.methods)}." * bool(run.methods)


def iter_manuscript_figures(run: RunView) -> Iterator[tuple[str, Figure | None]]:
    """Yield each figure of `run` with its relative path, without an extension. A figure with no data is None."""
    if truths := run.metrics["truth"].unique().tolist():
        yield "precision", plot_precision(run.read_table("evaluation/metrics"), truths, run.methods)
    for dataset in run.datasets:
        prefix = sanitise_file_name(dataset.name)
        if run.methods:
            yield (
                f"{prefix}/structure",
                plot_structure(dataset.read_analysis("summary"), run.methods, dataset.group_noun),
            )
            yield f"{prefix}/hubs", plot_hubs(_select_hub_edges(dataset, run.methods[0]), run.methods[0])
            yield f"{prefix}/persistence", plot_persistence(dataset.read_analysis("persistence"), run.methods)
        if tables := list(activity.get_activity_tables(dataset).values()):
            yield f"{prefix}/activity", plot_mean_activity(activity.pivot_top_activities(tables[0], 30))


def _select_hub_edges(dataset: DatasetView, method: str) -> dict[str, pd.DataFrame]:
    """Select the top 8 edges of each hub TF of `method`, by the label of each group of `dataset` that has hubs."""
    hubs, edges_by_group = dataset.read_analysis("hubs"), {}
    for group in dataset.displayed_groups[:MAX_HUB_DIAGRAMS]:
        if len(tfs := hubs["tf"][(hubs["group"] == group) & (hubs["method"] == method)]):
            edges = dataset.networks[group, method].top_edges
            hub_edges = edges[edges["source"].isin(tfs)].groupby("source").head(8)
            edges_by_group[dataset.labels[group]] = hub_edges.head(HEADLINE_K)
    return edges_by_group
