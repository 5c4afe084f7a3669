"""The section on the precision of each method's top edges, with its controls."""

import pandas as pd

from netmox.evaluation.aggregation import ALPHA
from netmox.evaluation.control_warnings import iter_control_warnings, select_headline_k
from netmox.plotting.labels import TRUTH_LABELS
from netmox.plotting.palette import TEXT_COLOR, get_method_color, get_method_marker
from netmox.reporting.page import Block, BulletList, Collapsible, Dropdown, Figure, Row, Section, Table, Text
from netmox.reporting.run.charts import PlotlySpec, build_axis, build_category_axis
from netmox.reporting.run.formatting import format_count, join_names
from netmox.reporting.run.view import MAX_GROUPS, RunView

CONTROL_STYLES = {
    "precision_pearson": ("correlation", "dash"),
    "precision_degree": ("PPI degree", "dashdot"),
    "precision_prior_only": ("priors alone", "longdash"),
}
PASSED, FAILED, UNASSESSED = "beats its controls", "does not beat its controls", "cannot be assessed"


def assess_methods(run: RunView) -> pd.DataFrame:
    """Tabulate the mean precisions per truth and method at the headline K, with the verdict of the run's warnings."""
    metrics, rows = run.metrics[run.metrics["k"] == select_headline_k(run.metrics)], []
    for truth, truth_rows in metrics.groupby("truth", sort=False):
        for method in run.methods:
            groups = truth_rows[truth_rows["method"] == method]
            is_assessed = groups["edges_covered"].any() and groups["true_edges"].any()
            verdict = (FAILED if any(iter_control_warnings(groups)) else PASSED) if is_assessed else UNASSESSED
            means = groups[["precision", "precision_random", *CONTROL_STYLES]].mean().to_dict()
            count = f"{(groups['p_random'] <= ALPHA).sum()} of {len(groups)}"
            rows.append({"truth": truth, "method": method, "verdict": verdict, **means, "groups above random": count})
    return pd.DataFrame(rows)


def explain_missing_evaluation(run: RunView) -> str:
    if run.settings.get("networks_only"):
        return "The networks were not checked against known edges, as the run had --networks-only."
    return "The networks were not checked against known edges, as the references have no validation or ChIP set."


def build_section(run: RunView) -> Section:
    """Build the report's section on each method's precision against each ground truth."""
    if run.metrics.empty:
        return Section("Precision against known edges", [Text(explain_missing_evaluation(run), "absent")], "Precision")
    assessment = assess_methods(run)
    options = {
        TRUTH_LABELS.get(truth, truth): _build_truth_blocks(run, metrics, assessment[assessment["truth"] == truth])
        for truth, metrics in run.metrics.groupby("truth", sort=False)
    }
    text = (
        "Precision is the share of a method's best K edges that a database lists. Databases are incomplete and mostly "
        "from other cell types, so it compares rankings: it is not the share of edges that is real. They also favour "
        "well-studied TFs and abundant genes, so interpret it only relative to the controls."
    )
    return Section("Precision against known edges", [Text(text), Dropdown("Known edges", options)], "Precision")


def _build_truth_blocks(run: RunView, metrics: pd.DataFrame, assessment: pd.DataFrame) -> list[Block]:
    """Build the figures and table for one truth, from its rows of `metrics` and of `assess_methods`."""
    k, group_count = select_headline_k(run.metrics), len(metrics[["dataset", "group"]].drop_duplicates())
    names = {"precision": f"precision at {k}", "precision_random": "random targets"}
    names |= {column: name for column, (name, _) in CONTROL_STYLES.items()}
    table = assessment.drop(columns="truth").dropna(axis=1, how="all").rename(columns=names)
    caption = (
        f"Means over {format_count(group_count, 'group')}. Random targets: the method's TFs, with random genes of "
        "similar expression. Correlation: all pairs by |r|. PPI degree: correlated pairs by their TF's number of "
        "protein interactions. Priors alone (prior_only): all pairs by fusion's score without its correlation terms. "
        "To beat its controls, a method must be above random targets (p ≤ 0.05) in most groups, "
        "and have a higher mean than each other control; that difference is not tested."
    )
    headline = metrics[metrics["k"] == k]
    blocks: list[Block] = [Row([_plot_curves(metrics, run.methods), _plot_bars(headline, assessment, k)])]
    blocks.append(Table(table, caption, dict.fromkeys(names.values(), ".1%")))
    if methods := join_names(headline["method"][headline["edges"] < k].unique()):
        note = f"In some groups, {methods} had fewer than {k} edges. The missing ones count as misses."
        blocks.append(Text(note, "note"))
    if warnings := list(iter_control_warnings(metrics)):
        blocks.append(Collapsible("Methods that do not beat their controls", [BulletList(warnings)]))
    return blocks


def _build_precision_axis(title: str) -> PlotlySpec:
    """Build an axis that extends to at least 5%, so that a negligible precision does not fill the figure."""
    return build_axis(title, tickformat="~%", rangemode="tozero", autorangeoptions={"include": 0.05})


def _plot_curves(metrics: pd.DataFrame, methods: list[str]) -> Figure:
    """Plot the mean precision in `metrics` against K, for `methods` and the controls."""
    mode, traces = "lines" if metrics["k"].nunique() > 1 else "lines+markers", []

    def build_line(values: pd.Series, name: str, dash: str, color: str = TEXT_COLOR) -> PlotlySpec:
        line = {"color": color, "dash": dash, "width": 2.4 if dash == "solid" else 1.3}
        return {"type": "scatter", "x": values.index, "y": values, "name": name, "line": line, "mode": mode}

    for method in methods:
        means = metrics[metrics["method"] == method].groupby("k")[["precision", "precision_random"]].mean()
        color, marker = get_method_color(method), {"symbol": get_method_marker(method), "size": 8}
        observed = build_line(means["precision"], method, "solid", color) | {"mode": "lines+markers", "marker": marker}
        random = build_line(means["precision_random"], f"{method}, random targets", "dot", color)
        traces += [observed | {"legendgroup": method}, random | {"legendgroup": method, "showlegend": False}]
    controls = metrics.groupby("k")[list(CONTROL_STYLES)].mean().dropna(axis=1, how="all")
    traces += [build_line(controls[column], *CONTROL_STYLES[column]) for column in controls]
    layout = {"xaxis": build_axis("K, the number of best edges", type="log", tickvals=controls.index)}
    layout |= {"yaxis": _build_precision_axis("Precision"), "legend": {"tracegroupgap": 0}}
    caption = "Precision at each K. Dotted: the TFs of the method of that colour, with random targets. Black: controls."
    return Figure({"data": traces, "layout": layout}, caption, 340 + 8 * len(methods), title="Precision at each K")


def _plot_bars(metrics: pd.DataFrame, assessment: pd.DataFrame, k: int) -> Figure:
    """Plot each method's mean precision at `k` from `assessment` as a bar, and its groups in `metrics` as dots."""
    methods, groups = assessment["method"], metrics.groupby("method").head(MAX_GROUPS)
    tick = {"symbol": "line-ns", "size": 22, "line": {"color": TEXT_COLOR, "width": 2.5}}
    dot = {"color": "white", "size": 6, "line": {"color": TEXT_COLOR, "width": 1}}
    scatter, labels = {"type": "scatter", "mode": "markers"}, groups["dataset"] + ", " + groups["group"]
    traces = [
        {"type": "bar", "orientation": "h", "y": methods, "x": assessment["precision"], "name": "mean", "width": 0.6}
        | {"marker": {"color": methods.map(get_method_color)}, "showlegend": False},
        {**scatter, "y": groups["method"], "x": groups["precision"], "name": "one group", "marker": dot}
        | {"cliponaxis": False, "hovertext": labels, "hoverinfo": "text+x"},
        {**scatter, "y": methods, "x": assessment["precision_random"], "name": "random targets", "marker": tick},
    ]
    shapes = [
        {"type": "line", "x0": mean, "x1": mean, "yref": "paper", "y0": 0, "y1": 1, "name": name, "showlegend": True}
        | {"line": {"color": TEXT_COLOR, "dash": dash, "width": 1.3}}
        for column, (name, dash) in CONTROL_STYLES.items()
        if pd.notna(mean := assessment[column].mean())
    ]
    layout = {"xaxis": _build_precision_axis(f"Precision at K = {k}"), "shapes": shapes}
    layout |= {"yaxis": build_category_axis(methods, top_down=True, ticklabelstandoff=8)}
    caption = "A bar is a method's mean." + f" Dots are the first {MAX_GROUPS} groups." * (len(groups) < len(metrics))
    return Figure(
        {"data": traces, "layout": layout},
        caption,
        max(340 + 8 * len(methods), 100 + 26 * len(methods)),
        title=f"Precision at K = {k}",
    )
