import html
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from netmox.plotting.labels import truncate_label
from netmox.plotting.palette import build_color_scale
from netmox.reporting.page import Figure, PlotlyMarkup

PlotlySpec = dict[str, Any]


def build_axis(title: str, **properties: Any) -> PlotlySpec:
    return {"title": {"text": title}, **properties}


def build_category_axis(names: Iterable[str], top_down: bool = False, width: int = 28, **properties: Any) -> PlotlySpec:
    """Build an axis with all `names` in order, truncated to `width` characters. A name such as 10 stays a category."""
    names = list(names)
    axis = {"type": "category", "categoryarray": names, "showgrid": False, "ticklabelstandoff": 3}
    axis |= {"tickvals": names, "ticktext": [truncate_label(name, width) for name in names]}
    return axis | ({"range": [len(names) - 0.5, -0.5]} if top_down else {}) | properties


def build_colorbar(title: str, length: int) -> PlotlySpec:
    colorbar = {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0}
    return colorbar | {"len": length, "lenmode": "pixels", "y": 1, "yanchor": "top"}


def format_hover_text(*lines: str) -> PlotlyMarkup:
    return PlotlyMarkup("<br>".join(html.escape(line, quote=False) for line in lines if line))


def build_heatmap(
    values: pd.DataFrame,
    colors: tuple[str, ...],
    limits: tuple[float, float],
    colorbar_title: str,
    caption: str,
    number_format: str,
    *,
    title: str,
    show_values: bool = False,
    has_regulator_rows: bool = True,
) -> Figure:
    """Plot `values` on a scale of `colors` between `limits`. `number_format` is a d3 format, such as ".1f".

    With `has_regulator_rows`, a click on a row opens that TF's view.
    """
    rows, columns, placeholder = values.index.tolist(), values.columns.tolist(), "%{z:" + number_format + "}"
    trace = {"type": "heatmap", "z": values.to_numpy(float), "x": columns, "y": rows, "xgap": 1, "ygap": 1}
    trace |= {"zmin": limits[0], "zmax": limits[1], "colorscale": build_color_scale(colors), "hoverongaps": False}
    trace["colorbar"] = build_colorbar(colorbar_title, 150) | {"ypad": 0, "tickformat": number_format}
    trace["hovertemplate"] = "%{y}, %{x}: " + placeholder + "<extra></extra>"
    trace["texttemplate"], row_height, column_width = (placeholder, 32, 38) if show_values else ("", 16, 15)
    label_length = min(max(map(len, columns)), 28)
    angle = 0 if label_length * len(columns) <= 28 else -45 if len(columns) <= 6 else -90
    layout = {"xaxis": build_category_axis(columns, side="top", ticks="", tickangle=angle)}
    layout |= {"yaxis": build_category_axis(rows, top_down=True, ticks=""), "margin": {"t": 10}}
    height = max(row_height * len(rows), 150) + 40 + 6 * label_length * bool(angle)
    min_width, max_width = 160 + column_width * len(columns), 260 + 90 * len(columns)
    return Figure(
        {"data": [trace], "layout": layout},
        caption,
        height,
        min_width,
        max_width,
        title,
        "y" if has_regulator_rows else None,
    )


def build_stacked_bars(
    fractions: pd.DataFrame, colors: Mapping[str, str], title: str, caption: str, min_limit: float = 1
) -> Figure:
    """Build a bar per row of `fractions`, with a segment per column. The axis extends to at least `min_limit`."""
    rows = fractions.index.tolist()
    traces = [
        {"type": "bar", "orientation": "h", "name": truncate_label(name), "y": rows, "x": column, "hoverinfo": "text"}
        | {"marker": {"color": colors[name], "line": {"color": "white", "width": 0.5}}}
        | {"hovertext": [format_hover_text(row, f"{name}: {value:.1%}") for row, value in column.items()]}
        for name, column in fractions.items()
    ]
    layout = {"barmode": "stack", "showlegend": True, "legend": {"traceorder": "normal", "maxheight": 0.7}}
    layout["xaxis"] = build_axis(title, tickformat="~%", range=[0, max(min_limit, fractions.sum(axis=1).max())])
    layout["yaxis"] = build_category_axis(rows, top_down=True)
    return Figure(
        {"data": traces, "layout": layout}, caption, 110 + 24 * len(rows) + 9 * fractions.shape[1], title=title
    )
