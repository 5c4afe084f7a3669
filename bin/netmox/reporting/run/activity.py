import numpy as np
import pandas as pd

from netmox.plotting.figures import compute_color_limit
from netmox.plotting.palette import CATEGORY_COLORS, CONTROL_COLOR, DIVERGING_COLORS
from netmox.reporting.page import Block, Dropdown, Figure, Row, Section, Text
from netmox.reporting.run.charts import build_heatmap, build_stacked_bars
from netmox.reporting.run.formatting import NO_ANALYSES, join_names
from netmox.reporting.run.view import MAX_GROUPS, MIN_LABEL_CELLS, DatasetView, RunView

# The minimum excess of a top regulon over the dataset's mean: in SDs of cells, and in standard errors.
MIN_Z, MIN_STANDARD_ERRORS = 0.25, 3
TOP_REGULON_COUNT = 3


def get_activity_tables(dataset: DatasetView) -> dict[str, pd.DataFrame]:
    """Return the mean activities by group and by cell type, each with a `label` column, if it has several labels."""
    groups, types = dataset.read_analysis("activity_by_group"), dataset.read_analysis("activity_by_cell_type")
    tables = {dataset.group_noun: groups.assign(label=groups["group"].map(dataset.labels))}
    tables["cell type"] = types.assign(label=types["cell_type"])
    tables = {noun: table[table["cells"] >= MIN_LABEL_CELLS] for noun, table in tables.items()}
    return {noun: table for noun, table in tables.items() if table["label"].nunique() > 1}


def select_top_regulons(activities: pd.DataFrame) -> dict[str, list[str]]:
    """List, per label of `activities`, the top-ranked regulons that are clearly above the dataset's mean."""
    is_elevated = activities["z"] >= np.maximum(MIN_Z, MIN_STANDARD_ERRORS / np.sqrt(activities["cells"]))
    rows = activities[is_elevated & (activities["rank"] <= TOP_REGULON_COUNT)]
    regulons = rows.groupby("label", sort=False)["regulon"].agg(list)
    return {label: regulons.get(label, []) for label in activities["label"].unique()}


def pivot_top_activities(activities: pd.DataFrame, max_regulons: int) -> pd.DataFrame:
    """Return the activity z-scores (regulons x groups) of the top `max_regulons`, sorted by their highest group."""
    cell_counts = activities.groupby("label", sort=False)["cells"].first()
    labels = cell_counts.index[cell_counts.rank(method="first", ascending=False) <= MAX_GROUPS]
    rows = activities[activities["label"].isin(labels)]
    regulons = rows.sort_values(["rank", "z"], ascending=[True, False])["regulon"].unique()[:max_regulons]
    z_scores = rows[rows["regulon"].isin(regulons)].pivot(index="regulon", columns="label", values="z")[labels]
    return z_scores.iloc[np.lexsort((-z_scores.max(axis=1), z_scores.to_numpy().argmax(axis=1)))]


def build_activity_heatmap(activities: pd.DataFrame, label_noun: str, max_regulons: int) -> Figure:
    z_scores, label_count = pivot_top_activities(activities, max_regulons), activities["label"].nunique()
    caption = f"The most active regulons in each {label_noun}. Red is above the mean of all cells, in SDs of cells."
    caption += f" The largest {z_scores.shape[1]} of {label_count:,} are shown." * (z_scores.shape[1] < label_count)
    limit = compute_color_limit(z_scores)
    caption += f" The scale ends at {limit:g}." * bool(z_scores.abs().max(axis=None) > limit)
    return build_heatmap(
        z_scores,
        DIVERGING_COLORS,
        (-limit, limit),
        "Mean activity (z)",
        caption,
        ".1f",
        title=f"Regulon activity by {label_noun}",
    )


def explain_missing_activity(dataset: DatasetView) -> str:
    if dataset.read_analysis("composition").empty:
        return NO_ANALYSES
    if dataset.read_analysis("regulons").empty:
        return "No TF has enough supported targets for a regulon, so there is no activity to show."
    return "Activity is not compared: there is only one group, and no cell types are given (--cell-type-key)."


def build_activity_section(run: RunView) -> Section:
    def build_blocks(dataset: DatasetView) -> list[Block]:
        if not (tables := get_activity_tables(dataset)):
            return [Text(explain_missing_activity(dataset), "absent")]
        heatmaps = [build_activity_heatmap(table, noun, 40) for noun, table in tables.items()]
        text = Text(
            f"Every cell is scored with the same {dataset.read_analysis('regulons')['source'].nunique():,} regulons. "
            "The values are means, not tested and not adjusted for sequencing depth or cell-type composition."
            + _describe_small_labels(dataset)
        )
        return [text, Row(heatmaps)] if max(chart.min_width for chart in heatmaps) < 540 else [text, *heatmaps]

    return Section("Regulon activity", [run.build_dataset_dropdown(build_blocks)], "Activity")


def _describe_small_labels(dataset: DatasetView) -> str:
    """Name the groups and cell types of `dataset` that have too few cells to be shown, as a sentence or ""."""
    groups, types = dataset.read_qc("groups"), dataset.read_qc("cell_types")
    names = [dataset.labels[group] for group in groups["group"][groups["cells_kept"] < MIN_LABEL_CELLS]]
    names += filter(None, types["cell_type"][types["cells_kept"] < MIN_LABEL_CELLS])
    return f" Omitted, with under {MIN_LABEL_CELLS} cells: {join_names(names)}." * bool(names)


def count_cells(dataset: DatasetView, column: str) -> pd.DataFrame:
    """Count the cells of `dataset` as groups x values of `column`, which is cell_type or sample."""
    table = dataset.read_analysis("composition")
    counts = table.groupby(["group", table[column].replace("", "(no label)")])["cells"].sum().unstack(fill_value=0)
    counts = counts.reindex(list(dataset.labels), fill_value=0).rename(index=dataset.labels)
    return counts.loc[counts.any(axis=1), counts.any()]


def build_composition_section(run: RunView) -> Section:
    def build_blocks(dataset: DatasetView) -> list[Block]:
        if dataset.read_analysis("composition").empty:
            return [Text(NO_ANALYSES, "absent")]
        counts = {noun: count_cells(dataset, noun.replace(" ", "_")) for noun in ("cell type", "sample")}
        if charts := {noun: [_plot_composition(table, noun)] for noun, table in counts.items() if table.shape[1] > 1}:
            return [Dropdown("By", charts)]
        return [Text("No cell types (--cell-type-key) or samples (--sample-key) divide the groups.", "absent")]

    return Section("Composition of the groups", [run.build_dataset_dropdown(build_blocks)], "Composition")


def _plot_composition(counts: pd.DataFrame, category_noun: str) -> Block:
    """Plot the cell `counts` (groups x categories) as stacked bars. `category_noun` is "cell type" or "sample"."""
    if ((counts > 0).sum(axis=1) <= 1).all():
        return Text(f"Each group's cells are all of one {category_noun}.", "absent")
    caption = "A group that is dominated by one sample also shows effects specific to that sample."
    if category_noun == "cell type":
        caption = (
            "In a group of several cell types, the strongest correlations are often those that separate the types."
        )
    caption += f" The first {MAX_GROUPS} of {len(counts):,} groups are shown." * (len(counts) > MAX_GROUPS)
    order = counts.sum().sort_values(ascending=False, kind="stable").index
    largest, others = counts[order[: len(CATEGORY_COLORS)]], counts[order[len(CATEGORY_COLORS) :]]
    colors = dict(zip(largest, CATEGORY_COLORS, strict=False))
    if others.shape[1]:
        largest = largest.assign(**{f"{others.shape[1]} others": others.sum(axis=1)})
        colors[largest.columns[-1]] = CONTROL_COLOR
    fractions = largest.div(largest.sum(axis=1), axis=0).head(MAX_GROUPS)
    return build_stacked_bars(fractions, colors, f"Share of cells, by {category_noun}", caption)
