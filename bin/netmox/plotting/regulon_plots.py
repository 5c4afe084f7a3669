"""Single plots of regulons and their activity, on the caller's axes or on a new pyplot figure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2DBase, ScaledTranslation, Transform

from netmox.plotting.figures import (
    RC_PARAMS,
    compute_color_limit,
    draw_hub_diagram,
    estimate_label_inches,
    format_label,
)
from netmox.plotting.palette import (
    CATEGORY_COLORS,
    DIVERGING_COLORS,
    DOWN_COLOR,
    SEQUENTIAL_COLORS,
    TEXT_COLOR,
    UP_COLOR,
)
from netmox.runtime.errors import InputError

FONT_SIZE = RC_PARAMS["font.size"]
STYLE = RC_PARAMS | {"axes.grid": False, "axes.labelsize": FONT_SIZE, "legend.fontsize": 7, "legend.title_fontsize": 7}
DIVERGING_MAP = LinearSegmentedColormap.from_list("diverging", DIVERGING_COLORS)
SEQUENTIAL_MAP = LinearSegmentedColormap.from_list("sequential", SEQUENTIAL_COLORS)
INACTIVE_COLOR = "#d0d4da"
EFFECT_LABEL = "Effect size (SD of cells)"
DOTS_PER_INCH = 150
ROW_INCHES, COLUMN_INCHES, PANEL_INCHES = 0.155, 0.24, 2.8
MAX_PANEL_COLUMNS, MAX_LEGEND_ROWS = 3, 17
MAX_DOT_AREA = 110


def create_panels(count: int, width: float = PANEL_INCHES + 0.5, height: float = PANEL_INCHES) -> list[Axes]:
    """Create a pyplot figure with `count` axes, each `width` by `height` inches with its labels."""
    column_count = min(count, 2 if count == 4 else MAX_PANEL_COLUMNS)
    row_count = -(-count // column_count)
    with matplotlib.rc_context(STYLE):
        size = width * column_count, height * row_count
        figure = pyplot.figure(figsize=size, dpi=DOTS_PER_INCH, layout="constrained")
        return [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]


@contextmanager
def _open_axes(axes: Axes | None, width: float, height: float) -> Iterator[Axes]:
    """Yield `axes`, or new ones on a figure of `width` by `height` inches, with `STYLE` in effect."""
    if not isinstance(axes, Axes | None):
        raise InputError(f"`ax` must be one matplotlib Axes, got an object of type {type(axes).__name__}.")
    axes = axes or create_panels(1, width, height)[0]
    with matplotlib.rc_context(STYLE):
        axes.grid(False)
        axes.title.set_parse_math(False)
        axes.tick_params(labelsize=FONT_SIZE)
        yield axes


def _set_labels(axis: Axis, names: list[str], **style: Any) -> None:
    """Put `names` at 0, 1, ... on `axis`, as plain text even if they contain dollar signs."""
    axis.set_ticks(range(len(names)), list(map(format_label, names)), parse_math=False, **style)


@contextmanager
def _open_matrix_axes(axes: Axes | None, table: pd.DataFrame, extra_width: float = 0) -> Iterator[Axes]:
    """Yield axes with the labels of `table`, on which its entry in row y and column x is centred at (x, y)."""
    rows, columns = (list(map(str, names)) for names in table.axes)
    width = estimate_label_inches(rows) + max(COLUMN_INCHES * len(columns), 0.8) + 1 + extra_width
    height = 0.65 * estimate_label_inches(columns) + max(ROW_INCHES * len(rows), 1.2) + 0.3
    with _open_axes(axes, width, height) as axes:
        yield axes
        _set_labels(axes.xaxis, columns, rotation=45, ha="right", rotation_mode="anchor")
        _set_labels(axes.yaxis, rows)
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)


def _get_corner_transform(axes: Axes) -> Transform:
    """Return the transform of inches from the top right corner of `axes`."""
    return axes.figure.dpi_scale_trans + ScaledTranslation(1, 1, cast(Affine2DBase, axes.transAxes))


def _add_colorbar(axes: Axes, mappable: ScalarMappable, label: str) -> None:
    """Add a color bar of a fixed size beside the top of `axes`."""
    colorbar_axes = axes.inset_axes((0.12, -1, 0.09, 1), transform=_get_corner_transform(axes))
    colorbar = axes.figure.colorbar(mappable, colorbar_axes, label=label)
    colorbar.outline.set_visible(False)
    colorbar.ax.tick_params(labelsize=7, length=2)
    colorbar.ax.locator_params(nbins=4)


def _add_legend_below_colorbar(axes: Axes, handles: Sequence[Artist], title: str | None = None) -> None:
    position = {"loc": "upper left", "bbox_to_anchor": (0, -1.1), "bbox_transform": _get_corner_transform(axes)}
    axes.legend(handles=handles, title=title, handletextpad=0.2, **position)


def _draw_heatmap(axes: Axes, values: pd.DataFrame, label: str, low: float, high: float) -> None:
    """Draw `values` on a color scale from `low` to `high`, which diverges if `low` is negative."""
    edges, colormap = (
        (np.arange(size + 1) - 0.5 for size in values.shape[::-1]),
        DIVERGING_MAP if low else SEQUENTIAL_MAP,
    )
    mesh = axes.pcolormesh(*edges, values, cmap=colormap, vmin=low, vmax=high, edgecolor="white", linewidth=0.3)
    _add_colorbar(axes, mesh, label)


def draw_activity_heatmap(values: pd.DataFrame, axes: Axes | None, *, is_fraction: bool) -> Axes:
    """Draw regulons by labels: z-scores of the mean activity or, with `is_fraction`, fractions of active cells."""
    with _open_matrix_axes(axes, values) as axes:
        if is_fraction:
            _draw_heatmap(axes, values, "Fraction of active cells", 0, 1)
        else:
            _draw_heatmap(axes, values, "Mean activity (z)", -compute_color_limit(values), compute_color_limit(values))
    return axes


def draw_contrast_heatmap(effects: pd.DataFrame, is_changed: pd.DataFrame, title: str, axes: Axes | None) -> Axes:
    """Draw `effects`, regulons by comparisons, with a dot on each entry that `is_changed`."""
    limit = max(effects.abs().max(axis=None), 0.5)
    with _open_matrix_axes(axes, effects, extra_width=0.1) as axes:
        _draw_heatmap(axes, effects, EFFECT_LABEL, -limit, limit)
        rows, columns = np.nonzero(is_changed.to_numpy())
        dots = axes.scatter(columns, rows, 7, TEXT_COLOR, edgecolors="white", linewidths=0.3, label="Changed")
        _add_legend_below_colorbar(axes, [dots])
        axes.set_title(title)
    return axes


def draw_dot_plot(scores: pd.DataFrame, fractions: pd.DataFrame, axes: Axes | None) -> Axes:
    """Draw regulators by labels, with `scores` from 0 to 1 as colors and the detection `fractions` as areas."""
    rows, columns = np.nonzero(fractions.notna().to_numpy())
    areas, colors = MAX_DOT_AREA * fractions.to_numpy()[rows, columns], scores.to_numpy()[rows, columns]
    outline: dict[str, Any] = {"edgecolors": TEXT_COLOR, "linewidths": 0.3}
    with _open_matrix_axes(axes, scores, extra_width=0.1) as axes:
        dots = axes.scatter(columns, rows, areas, colors, cmap=SEQUENTIAL_MAP, vmin=0, vmax=1, clip_on=False, **outline)
        _add_colorbar(axes, dots, "Score / label's best")
        handles = [
            axes.scatter([], [], MAX_DOT_AREA * fraction, INACTIVE_COLOR, label=f"{fraction:.0%}", **outline)
            for fraction in (0.1, 0.5, 1)
        ]
        _add_legend_below_colorbar(axes, handles, "Detected in")
    return axes


def draw_bars(
    values: pd.Series, is_highlighted: pd.Series, legend_labels: tuple[str, str], title: str, axes: Axes | None
) -> Axes:
    """Draw a horizontal bar per entry of `values`, whose name labels the axis.

    A bar is grey unless `is_highlighted`. `legend_labels` describe the highlighted bars, then the grey ones.
    """
    names, colors = list(map(str, values.index)), np.where(values > 0, UP_COLOR, DOWN_COLOR)
    colors = np.where(is_highlighted, colors, INACTIVE_COLOR)
    with _open_axes(axes, estimate_label_inches(names) + 2.4, ROW_INCHES * len(names) + 1.05) as axes:
        axes.barh(range(len(names)), values, 0.72, color=colors)
        axes.axvline(0, color=TEXT_COLOR, linewidth=0.8)
        _set_labels(axes.yaxis, names)
        axes.set(xlabel=values.name, title=title, ylim=(len(names) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
        axes.spines[["left", "top", "right"]].set_visible(False)
        highlighted_label, other_label = legend_labels
        labels = {UP_COLOR: highlighted_label, DOWN_COLOR: highlighted_label, INACTIVE_COLOR: other_label}
        if (values < 0).any():
            labels |= {UP_COLOR: "Up", DOWN_COLOR: "Down"}
        handles = [Patch(color=color, label=label) for color, label in labels.items() if color in colors]
        axes.legend(handles=handles, loc="lower right", handlelength=0.9)
    return axes


def draw_embedding(coordinates: np.ndarray, basis: str, values: pd.Series, label: str, axes: Axes) -> None:
    """Draw the cells at `coordinates`, colored by `values`: scores that `label` names, booleans or categories."""
    # A random order, unlike sorting by value, does not exaggerate the share of active cells.
    order = np.random.default_rng(0).permutation(len(values))
    (x, y), values = coordinates[order, :2].T, values.iloc[order]
    style = {"s": np.clip(15_000 / len(values), 0.2, 12), "linewidths": 0, "rasterized": True}
    with _open_axes(axes, 0, 0) as axes:
        if values.dtype.kind in "iuf":
            low, high = values.quantile([0.005, 0.995]) if values.quantile(0.995) > values.min() else (None, None)
            _add_colorbar(axes, axes.scatter(x, y, c=values, cmap="viridis", vmin=low, vmax=high, **style), label)
        else:
            colors, codes = _assign_colors(values)
            axes.scatter(x, y, c=to_rgba_array([*colors.values(), INACTIVE_COLOR])[codes], **style)
            handles = [Line2D([], [], color=color, marker="o", markersize=4, ls="") for color in colors.values()]
            layout = {"ncols": -(-len(colors) // MAX_LEGEND_ROWS), "handletextpad": 0, "labelspacing": 0.3}
            axes.legend(handles, map(format_label, colors), loc="upper left", bbox_to_anchor=(0.96, 1.02), **layout)
        axes.set(xticks=[], yticks=[], xlabel=f"{basis} 1", ylabel=f"{basis} 2", title=format_label(str(values.name)))
        axes.set_aspect("equal", adjustable="datalim")


def _assign_colors(values: pd.Series) -> tuple[dict[str, Any], np.ndarray]:
    """Return a color by legend entry for boolean or categorical `values`, and each value's entry, or -1 if missing."""
    if values.dtype == bool:
        return {"Active": UP_COLOR, "Inactive": INACTIVE_COLOR}, np.where(values, 0, 1)
    names = values.cat.categories
    is_few = len(names) <= len(CATEGORY_COLORS)
    colors = CATEGORY_COLORS if is_few else matplotlib.colormaps["turbo"](np.linspace(0, 1, len(names)))
    return dict(zip(names, colors, strict=False)), values.cat.codes.to_numpy()


def draw_network(edges: pd.DataFrame, axes: Axes | None) -> Axes:
    """Draw the sources of `edges` on an inner ring and their targets on an outer one. Negative weights are dashed."""
    size = float(np.clip(edges["target"].nunique() / 16, 3.2, 12))
    with _open_axes(axes, size, size) as axes:
        draw_hub_diagram(axes, edges, UP_COLOR)
        axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
        axes.set_axis_off()
    return axes
