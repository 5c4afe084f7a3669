"""The benchmark's HTML report. `scores` is its table, with a row per grid point."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from netmox.plotting import palette
from netmox.protocols.structinfer import summary
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS
from netmox.reporting.page import Block, Collapsible, Figure, Heading, Page, Row, Section, Table, Text
from netmox.settings.base import Options, format_flag, format_option_value, get_preset_values
from netmox.structure.registry import DYNAMICS_METHODS, resolve_dynamics_methods

DYNAMICS_LABELS = {"springs": "Springs", "netsims": "NetSims", "unknown": "Other data"}
METHOD_LABELS = {name: method.label for name, method in DYNAMICS_METHODS.items()}
TITLES = {
    "auroc": "AUROC",
    "cpu_seconds": "CPU seconds",
    "nodes": "Nodes",
    "noise": "Noise level",
    "fraction": "Fraction of the trajectories",
    "length": "Time points per trajectory",
    "path_length": "Mean shortest path",
    "mean_degree": "Mean degree",
    "density": "Density",
    "clustering": "Clustering",
}
FLAGS = {"nodes": "--grid-nodes", "noise": "--grid-noise", "fraction": "--grid-fractions", "length": "--grid-lengths"}
# The methods that read the options with a prefix. Any other prefix is the name of its method.
METHODS_BY_OPTION_PREFIX = dict.fromkeys(["neural", "train", "valid"], resolve_dynamics_methods(["neural"])) | {
    "test": list(DYNAMICS_METHODS),
    "isidg": ["isidg", "rcsi"],
    "max": ["scribe", "dyngenie3", "xgbgrn"],
}


def build_structinfer_page(scores: pd.DataFrame, options: Options, warnings: list[str]) -> Page:
    def build_section(title: str, label: str, note: str, build: Callable[[pd.DataFrame], list[Block]]) -> Section:
        """Return a section with `note`, and for each dynamics the blocks that `build` makes of its scores."""
        blocks: list[Block] = [Text(note, "note")]
        for dynamics, rows in scores.groupby("dynamics"):
            blocks.append(Heading(DYNAMICS_LABELS[dynamics]))
            blocks += build(rows) if rows["auroc"].notna().any() else [Text("No grid point was scored.", "absent")]
        return Section(title, blocks, label)

    sections = [
        Section("What was run", _build_run_blocks(set(scores["method"]), options, warnings)),
        build_section(
            "Which method is most accurate?",
            "Accuracy",
            "AUROC over all ordered pairs of different nodes: 0.5 is chance. Means over graphs and seeds, with the "
            "least noise and the most data. An undirected method cannot reach 1 on a directed graph.",
            _build_accuracy_blocks,
        ),
        build_section(
            "How do the methods scale?",
            "Scaling",
            "Means over the families that have every size. CPU time excludes the simulation and GPU time. "
            "A method's first grid point on a machine includes a few seconds of compilation.",
            lambda rows: _build_trend_blocks(rows, [("nodes", "auroc"), ("nodes", "cpu_seconds")]),
        ),
        build_section(
            "How robust are they?",
            "Robustness",
            "Each figure varies one parameter, and keeps the other two at the least noise and the most data.",
            lambda rows: _build_trend_blocks(rows, [(axis, "auroc") for axis in summary.BEST_LEVELS]),
        ),
        build_section(
            "Which graphs are hard?",
            "Graph properties",
            "Spearman's correlation between AUROC and a property, over graphs. The properties correlate with each "
            "other and with size, so none is shown to be a cause. Paths are undirected. Blank: a constant value.",
            _build_sensitivity_blocks,
        ),
    ]
    n_datasets, n_methods = scores["dataset"].nunique(), scores["method"].nunique()
    subtitle = f"Grid points: {len(scores):,}. Datasets: {n_datasets:,}. Methods: {n_methods}."
    return Page("Structure from trajectories", sections, subtitle)


def _build_run_blocks(method_names: set[str], options: Options, warnings: list[str]) -> list[Block]:
    """Show `warnings`, the `options` of `method_names` that differ from the published values, and the methods."""
    published_values = {
        name: get_preset_values(section, "paper").get(name, field.default)
        for section in BENCHMARK_SECTIONS
        for name, field in section.get_declared_fields().items()
        if method_names.intersection(METHODS_BY_OPTION_PREFIX.get(prefix := name.partition("_")[0], [prefix]))
    }
    differences = [
        (format_flag(name), format_option_value(options.effective_values[name]), format_option_value(value))
        for name, value in published_values.items()
        if options.effective_values[name] != value
    ]
    blocks: list[Block] = [Text(warning, "warning") for warning in warnings]
    if differences:
        text = "Some sizes differ from the published ones, so these scores do not replicate StructInfer's experiment."
        table = Table(pd.DataFrame(differences, columns=["Option", "This run", "Published"]))
        blocks += [Text(text, "warning", lead="Not at the published size."), Collapsible("Changed options", [table])]
    methods = [method for name, method in DYNAMICS_METHODS.items() if name in method_names]
    rows = [(method.label, method.summary, method.is_directed) for method in methods]
    blocks.append(Table(pd.DataFrame(rows, columns=["Method", "Description", "Directed"])))
    return [*blocks, Text("evaluation/structinfer.tsv has a row for each grid point.", "note")]


def _build_accuracy_blocks(scores: pd.DataFrame) -> list[Block]:
    """Name the three methods with the highest mean AUROC in `scores`, and plot AUROC by method, family and size."""
    means = summary.compute_accuracy(scores).rename(index=METHOD_LABELS)
    means.columns = [f"{family} {nodes}" for family, nodes in means.columns]
    overall = means.dropna(axis=1).mean(axis=1).dropna().sort_values(ascending=False, kind="stable")
    top_methods = ", ".join(f"{label} {auroc:.3f}" for label, auroc in overall.head(3).items())
    finding = [Text(f"{top_methods}.", "finding", lead="Highest mean AUROC:")] if top_methods else []
    return [*finding, _plot_heatmap(means, palette.SEQUENTIAL_COLORS, 0.5, "Family and number of nodes")]


def _build_trend_blocks(scores: pd.DataFrame, plots: list[tuple[str, str]]) -> list[Block]:
    """Build a line chart and a table for each (grid axis, metric) of `plots`, or a notice if the axis is constant."""
    figures, tables, notices = [], [], {}
    for axis, metric in plots:
        means = summary.compute_trend(scores, axis, metric)
        if means.empty or means.shape[1] < 2:
            notices[axis] = Text(f"{TITLES[axis]}: not varied. Give several values in {FLAGS[axis]}.", "absent")
            continue
        traces = [_build_trace(method, means.columns, row, "lines+markers") for method, row in means.iterrows()]
        layout = _build_layout(axis, metric)
        layout["xaxis"]["tickvals"] = list(means.columns)
        figures.append(Figure({"data": traces, "layout": layout}, height=440))
        table = means.rename(index=METHOD_LABELS, columns=lambda level: f"{level:g}").reset_index(names="Method")
        tables.append(Collapsible(f"{TITLES[metric]} by {TITLES[axis].lower()}, as a table", [Table(table)]))
    return [Row(figures), *tables, *notices.values()]


def _build_sensitivity_blocks(scores: pd.DataFrame) -> list[Block]:
    """Plot how each method's AUROC in `scores` correlates with graph properties, or say why that is undefined."""
    graphs = summary.select_best_conditions(scores)
    n_graphs = len(graphs.drop_duplicates(summary.GRAPH_COLUMNS))
    if n_graphs < summary.MIN_GRAPHS:
        return [Text(f"Correlations require {summary.MIN_GRAPHS} graphs, and the grid has {n_graphs}.", "absent")]
    correlations = summary.compute_sensitivity(scores).rename(index=METHOD_LABELS, columns=TITLES)
    if correlations.isna().all(axis=None):
        return [Text(f"No method's AUROC varies over the {n_graphs} graphs.", "absent")]
    by_method = graphs.groupby("method")
    traces = [_build_trace(method, rows["path_length"], rows["auroc"], "markers") for method, rows in by_method]
    scatter = Figure({"data": traces, "layout": _build_layout("path_length", "auroc")}, "A point is a graph.", 440)
    return [Row([_plot_heatmap(correlations, palette.DIVERGING_COLORS, -1, f"Over {n_graphs} graphs"), scatter])]


def _plot_heatmap(values: pd.DataFrame, colors: tuple[str, ...], min_value: float, caption: str) -> Figure:
    """Plot `values` with their numbers, on a scale of `colors` from `min_value` to 1."""
    trace = {"type": "heatmap", "x": list(values.columns), "y": list(values.index), "z": values.to_numpy()}
    trace |= {"text": values.map(lambda value: "" if pd.isna(value) else f"{value:.2f}").to_numpy()}
    trace |= {"texttemplate": "%{text}", "hovertemplate": "%{y}, %{x}: %{z:.3f}<extra></extra>", "showscale": False}
    trace |= {"zmin": min_value, "zmax": 1, "colorscale": palette.build_color_scale(colors), "xgap": 2, "ygap": 2}
    axis = {"type": "category", "showgrid": False, "showline": False}
    layout = {"xaxis": axis | {"side": "top"}, "yaxis": axis | {"autorange": "reversed"}}
    return Figure({"data": [trace], "layout": layout}, caption, 70 + 26 * len(values), 90 + 48 * values.shape[1])


def _build_trace(method: str, x: Any, y: Any, mode: str) -> dict[str, Any]:
    """Return a Plotly scatter trace in the colour and marker of `method`."""
    marker = {"color": palette.get_method_color(method), "symbol": palette.get_method_marker(method), "size": 7}
    return {"type": "scatter", "mode": mode, "name": METHOD_LABELS[method], "x": x, "y": y, "marker": marker}


def _build_layout(x_column: str, y_column: str) -> dict[str, Any]:
    """Return the Plotly layout for two columns of the scores. Node counts, fractions and times get log axes."""
    x_axis, y_axis = (
        {"title": {"text": TITLES[name]}, "type": "log" if name in ("nodes", "fraction", "cpu_seconds") else "linear"}
        for name in (x_column, y_column)
    )
    return {"xaxis": x_axis, "yaxis": y_axis, "showlegend": True}
