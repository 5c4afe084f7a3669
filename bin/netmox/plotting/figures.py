"""Matplotlib figures for a manuscript, and their rendering as SVG with editable text."""

import warnings
from collections.abc import Iterable, Mapping
from io import StringIO
from itertools import product
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from netmox.analysis.exports import INVALID_XML_CHARACTER
from netmox.plotting import palette
from netmox.plotting.labels import TRUTH_LABELS, truncate_label
from netmox.plotting.palette import CONTROL_COLOR, DIVERGING_COLORS, DOWN_COLOR, TEXT_COLOR, get_method_color

RC_PARAMS = {"svg.fonttype": "none", "svg.hashsalt": "netmox", "text.parse_math": False, "font.size": 8}
RC_PARAMS |= {"axes.titlesize": 9, "axes.titley": 1.0, "axes.spines.top": False, "axes.spines.right": False}
RC_PARAMS |= {"legend.frameon": False}
MATPLOTLIB_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "triangle-up": "^", "triangle-down": "v"}
MATPLOTLIB_MARKERS |= {"cross": "P", "x": "X", "star": "*"}


def render_svgs(figures: Iterable[tuple[str, Figure | None]]) -> dict[str, str]:
    """Render the named `figures` as SVG text, skipping None. Pass a generator, so that they get `RC_PARAMS`."""
    svgs = {}
    # The user's matplotlibrc is ignored, so that the same results give the same bytes.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | RC_PARAMS), warnings.catch_warnings():
        # The viewer's fonts render the text, so glyphs that matplotlib lacks do not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for name, figure in figures:
            if figure:
                figure.savefig(buffer := StringIO(), format="svg", metadata={"Date": None, "Creator": "netmox"})
                svgs[name] = buffer.getvalue()
    return svgs


def compute_color_limit(z_scores: pd.DataFrame) -> float:
    """Compute the limit of a color scale for `z_scores`, clipped so that neither noise nor an outlier dominates it."""
    return float(np.clip(z_scores.abs().max(axis=None), 0.5, 3))


def format_label(text: str) -> str:
    return truncate_label(INVALID_XML_CHARACTER.sub(" ", text))


def _format_percent(fraction: float, _tick_index: float) -> str:
    return f"{round(100 * fraction, 6):g}%"


def estimate_label_inches(labels: list[str]) -> float:
    return 0.2 + 0.075 * max(len(format_label(label)) for label in labels)


def _get_line_style(method: str) -> dict[str, Any]:
    return {"color": get_method_color(method), "marker": MATPLOTLIB_MARKERS[palette.get_method_marker(method)]}


def _create_grid(
    shape: tuple[int, int], panel: tuple[float, float], margins: tuple[float, ...], gaps: tuple[float, float] = (0, 0)
) -> tuple[Figure, list[Axes]]:
    """Create `shape` axes of size `panel`, with `margins` (left, bottom, right, top) and `gaps`, all in inches."""
    # A layout engine would take longer than the drawing.
    (row_count, column_count), (left, bottom, right, top) = shape, margins
    width = left + right + column_count * panel[0] + (column_count - 1) * gaps[0]
    height = bottom + top + row_count * panel[1] + (row_count - 1) * gaps[1]
    figure = Figure((width, height))
    bounds = {"left": left / width, "bottom": bottom / height, "right": 1 - right / width, "top": 1 - top / height}
    spacing = {"wspace": gaps[0] / panel[0], "hspace": gaps[1] / panel[1]}
    return figure, list(figure.subplots(*shape, squeeze=False, gridspec_kw=bounds | spacing).flat)


def plot_precision(metrics: pd.DataFrame, truths: list[str], methods: list[str]) -> Figure:
    """Plot the rows of metrics.tsv against K for `methods` and their controls, with a row of panels per truth."""
    measures = {"precision": "Precision", "precision_both": "Precision, both ends known"}
    measures |= {"auprc_at_k": "AUPRC up to K", "f1": "F1"}
    height = max(1.9, 0.17 * (len(methods) + 4) / len(truths))
    figure, panels = _create_grid((len(truths), len(measures)), (1.9, height), (0.75, 0.5, 2.0, 0.35), (0.8, 0.8))
    controls = {"pearson_control": ("control: correlation", "--"), "degree_control": ("control: PPI degree", "-.")}
    controls["prior_only_control"] = ("control: priors alone", "-")
    for (truth, measure), axes in zip(product(truths, measures), panels, strict=True):
        rows, random_column = metrics[metrics["truth"] == truth], f"{measure}_random"
        means = rows.groupby(["method", "k"])[rows.columns.intersection([measure, random_column])].mean()
        for method in means.index.unique("method").intersection(methods):
            axes.plot(means.loc[method][measure], markersize=4, clip_on=False, **_get_line_style(method))
            if random_column in means:
                axes.plot(means.loc[method][random_column], ":", color=get_method_color(method), linewidth=1)
        for name, (_, linestyle) in controls.items():
            if name in means.index:
                axes.plot(means.loc[name][measure], linestyle, color=TEXT_COLOR, linewidth=0.9)
        k_values, title = sorted(set(rows["k"])), TRUTH_LABELS.get(truth, truth)
        axes.set(xscale="log", xlabel="K", ylabel=measures[measure], title=title, ylim=(0, None))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(k_values, list(map(str, k_values)))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
        if measure.startswith("precision"):
            axes.set_ylim(0, max(axes.get_ylim()[1], 0.05))
            axes.yaxis.set_major_formatter(_format_percent)
    handles = [Line2D([], [], label=method, **_get_line_style(method)) for method in methods]
    handles.append(Line2D([], [], color=CONTROL_COLOR, linestyle=":", label="same TFs, random targets"))
    for name, (label, linestyle) in controls.items():
        if name in set(metrics["method"]):
            handles.append(Line2D([], [], color=TEXT_COLOR, linewidth=0.9, linestyle=linestyle, label=label))
    figure.legend(handles=handles, loc="upper right")
    return figure


def plot_structure(summary: pd.DataFrame, methods: list[str], group_noun: str) -> Figure | None:
    """Plot the network statistics in `summary` (summary.tsv) as a bar per method. None if it has no values."""
    edge_counts = summary["edges"].where(summary["edges"] > 0)
    summary = summary.assign(novel=summary["novel"] / edge_counts, novel_random=summary["novel_random"] / edge_counts)
    titles = {"go_coherence": "TFs with an enriched GO process", "pathway_enrichment": "TFs with an enriched pathway"}
    titles |= {"largest_component": "Genes in the largest component", "novel": "ChIP-only edges (line: by chance)"}
    if not (columns := [name for name in titles if summary[name].notna().any()]):
        return None
    margins = (estimate_label_inches(methods), 0.5, 0.3, 0.35)
    figure, panels = _create_grid((1, len(columns)), (1.9, 0.3 + 0.25 * len(methods)), margins, (0.4, 0))
    means, positions = summary.groupby("method").mean(numeric_only=True).reindex(methods), np.arange(len(methods))
    points = summary.groupby("method").head(200)
    for name, axes in zip(columns, panels, strict=True):
        axes.barh(positions, means[name].fillna(0), 0.65, color=list(map(get_method_color, methods)))
        axes.plot(points[name], points["method"].map(methods.index), "o", color="white", mec=TEXT_COLOR, markersize=3)
        if name == "novel":
            axes.vlines(means["novel_random"], positions - 0.42, positions + 0.42, color=TEXT_COLOR)
        axes.set(xlabel=titles[name], xlim=(0, None if name == "novel" else 1.03), ylim=(len(methods) - 0.4, -0.6))
        axes.set_yticks(*((positions, methods) if name == columns[0] else ([],)))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
        axes.xaxis.set_major_formatter(_format_percent)
    figure.suptitle(f"Bars are means, and dots are {group_noun}s", fontsize=8)
    return figure


def plot_hubs(edges_by_group: Mapping[str, pd.DataFrame], method: str) -> Figure | None:
    """Draw a diagram per entry of `edges_by_group`: the edges from the hub TFs of `method`. None if it is empty."""
    if not edges_by_group:
        return None
    column_count = min(len(edges_by_group), 3)
    shape = (-(-len(edges_by_group) // column_count), column_count)
    figure, panels = _create_grid(shape, (4.4, 4.4), (0.1, 0.35, 0.1, 0.3), (0.1, 0.3))
    for axes in panels:
        axes.set(xlim=(-1.4, 1.4), ylim=(-1.4, 1.4))
        axes.set_axis_off()
    for axes, (label, edges) in zip(panels, edges_by_group.items(), strict=False):
        axes.set_title(format_label(label))
        draw_hub_diagram(axes, edges, get_method_color(method))
    figure.supxlabel(f"The hubs of {method}, each with up to 8 best targets. Dashed: negative correlation.", fontsize=8)
    return figure


def draw_hub_diagram(axes: Axes, edges: pd.DataFrame, hub_color: str) -> None:
    """Draw the sources of `edges` on an inner ring, and each target on an outer ring beside its first source."""
    hubs = edges["source"].unique().tolist()
    first_edges = edges[~edges["target"].isin(hubs)].drop_duplicates("target")
    sectors = {hub: first_edges["target"][first_edges["source"] == hub].tolist() for hub in hubs}
    slot_angle = 2 * np.pi / sum(max(len(targets), 5) + 1 for targets in sectors.values())
    bbox = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": hub_color, "linewidth": 1.3}
    positions, slot = {}, 0  # Positions are complex numbers.
    for hub, targets in sectors.items():
        slot_count = max(len(targets), 5) + 1
        hub_angle, slot = (slot + slot_count / 2) * slot_angle, slot + slot_count
        positions[hub] = point = 0.62 * np.exp(1j * hub_angle) * (len(hubs) > 1)
        axes.text(point.real, point.imag, format_label(hub), ha="center", va="center", size=6.5, bbox=bbox)
        for index, target in enumerate(targets):
            positions[target] = point = np.exp(1j * (hub_angle + (index - (len(targets) - 1) / 2) * slot_angle))
            direction, align = (point, "left") if point.real >= 0 else (-point, "right")
            x, y, angle = 1.03 * point.real, 1.03 * point.imag, np.angle(direction, deg=True)
            axes.text(x, y, format_label(target), rotation=angle, rotation_mode="anchor", ha=align, va="center", size=6)
    line_break = complex(np.nan, np.nan)
    for is_negative, rows in edges.groupby(edges["weight"] < 0):
        path = np.ravel([(positions[row.source], positions[row.target], line_break) for row in rows.itertuples()])
        linestyle, color = ("--", DOWN_COLOR) if is_negative else ("-", CONTROL_COLOR)
        axes.plot(path.real, path.imag, linestyle, color=color, linewidth=0.6, marker="o", markersize=2)


def plot_persistence(edges: pd.DataFrame, methods: list[str]) -> Figure | None:
    """Plot each method's fraction of `edges` (persistence.tsv) that recur at n or more timepoints. None if empty."""
    if edges.empty:
        return None
    methods = [name for name in methods if name in set(edges["method"])]
    margins = (0.7, 0.5, 0.5 + estimate_label_inches(methods), 0.2)
    figure, (axes,) = _create_grid((1, 1), (3.2, max(2.2, 0.17 * len(methods))), margins)
    thresholds = np.arange(1, edges["of"].max() + 1)
    for method in methods:
        fractions = (edges["timepoints"][edges["method"] == method].to_numpy()[:, None] >= thresholds).mean(axis=0)
        axes.plot(thresholds, fractions, label=method, clip_on=False, **_get_line_style(method))
    axes.set(xlabel="Among the best at this many timepoints or more", ylabel="Share of the distinct edges", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(_format_percent)
    figure.legend(loc="upper right")
    return figure


def plot_mean_activity(z_scores: pd.DataFrame) -> Figure:
    """Plot `z_scores`, the mean activities as regulons x groups, as a heatmap."""
    regulons, groups = z_scores.index.tolist(), z_scores.columns.tolist()
    width, height = max(0.22 * len(groups), 1), max(0.15 * len(regulons), 1.6)
    margins = (estimate_label_inches(regulons), estimate_label_inches(groups), 0.95, 0.15)
    figure, (axes,) = _create_grid((1, 1), (width, height), margins)
    limit, colormap = compute_color_limit(z_scores), LinearSegmentedColormap.from_list("", DIVERGING_COLORS, 41)
    mesh = axes.pcolormesh(z_scores.to_numpy(), cmap=colormap, vmin=-limit, vmax=limit)
    axes.set_xticks(np.arange(len(groups)) + 0.5, list(map(format_label, groups)), rotation=90)
    axes.set_yticks(np.arange(len(regulons)) + 0.5, list(map(format_label, regulons)))
    axes.invert_yaxis()
    colorbar_axes = axes.inset_axes((1 + 0.12 / width, 1 - 1.5 / height, 0.1 / width, 1.5 / height))
    figure.colorbar(mesh, colorbar_axes, label="Mean activity (z)")
    return figure
