"""The section and the findings on the ranked regulators of each cell type and group."""

from collections.abc import Callable

import pandas as pd

from netmox.plotting.figures import compute_color_limit
from netmox.plotting.palette import DIVERGING_COLORS
from netmox.reporting.page import Block, Dropdown, Figure, Link, Section, Table, Text
from netmox.reporting.run.charts import build_heatmap
from netmox.reporting.run.formatting import NO_ANALYSES, join_names, join_parts, link_regulator
from netmox.reporting.run.view import MAX_GROUPS, DatasetView, RunView

TABLE_ROW_COUNT, LEADER_COUNT, MAX_NAMED_LABELS, MAX_HEATMAP_LABELS = 10, 3, 60, 30
MAX_TABLES = 240  # Over all datasets, per partition.
# Per column of regulators.tsv: its heading and its format.
TABLE_COLUMNS: dict[str, tuple[str, str | Callable[[str], Link]]] = {
    "regulator": ("TF", link_regulator),
    "rank": ("rank", ""),
    "confident": ("confident", ""),
    "score": ("score", ".2f"),
    "detection_fraction": ("detected in", ".0%"),
    "log_fold_change": ("log2 fold change", "+.1f"),
    "activity_z": ("regulon activity (z)", "+.1f"),
    "motif_enrichment": ("motif in markers (z)", "+.1f"),
    "regulon_enrichment": ("motif in regulon", "+.1f"),
    "regulon_cluster": ("regulon cluster", ".0f"),
}


def get_rankings(dataset: DatasetView) -> dict[str, pd.DataFrame]:
    """Return the rows of regulators.tsv by the noun of their partition, with the groups labelled as in the input."""
    table = dataset.read_analysis("regulators")
    types, groups = (table[table["partition"] == partition] for partition in ("cell_type", "group"))
    groups = groups.assign(label=groups["label"].map(dataset.labels))
    rankings = {"cell type": types}
    if set(groups["label"]) != set(types["label"]):
        rankings[dataset.group_noun] = groups
    return {noun: ranking for noun, ranking in rankings.items() if len(ranking)}


def select_leaders(ranking: pd.DataFrame) -> pd.DataFrame:
    """Select each label's leaders: its first LEADER_COUNT confident TFs in the top TABLE_ROW_COUNT of `ranking`."""
    return ranking[ranking["confident"] & (ranking["rank"] <= TABLE_ROW_COUNT)].groupby("label").head(LEADER_COUNT)


def describe_leaders(ranking: pd.DataFrame, label_noun: str) -> Text:
    """Name the top confident TFs of each label of `ranking`, and the labels that have none."""
    leaders = select_leaders(ranking).groupby("label", sort=False)["regulator"].agg(list)
    entries = [format_entry(label, names) for label, names in leaders.head(MAX_NAMED_LABELS).items()]
    sentences = [f"And {len(leaders) - MAX_NAMED_LABELS:,} more."] * (len(leaders) > MAX_NAMED_LABELS)
    if others := [label for label in ranking["label"].unique() if label not in leaders]:
        sentences.append(f"No TF clearly leads in {join_names(others, 4) if entries else 'any'}.")
    lead, state = f"Leading regulators of each {label_noun}.", {"regulators.by": label_noun}
    return Text(" ".join(sentences), "finding", lead, "regulators", state, entries)


def format_entry(label: str, tfs: list[str], placeholder: str = "") -> list[str | Link]:
    """Format "label: A, B, C." with a link for each of `tfs`, or with `placeholder` if there is none."""
    return [f"{label}: ", *(join_parts(map(link_regulator, tfs), last_separator=", ") or [placeholder]), "."]


def plot_leaders(ranking: pd.DataFrame, label_noun: str, max_regulators: int) -> Figure | None:
    """Plot the fold changes of up to `max_regulators` top confident TFs of `ranking`. Return None if it has none."""
    leaders = select_leaders(ranking)
    if not len(labels := leaders["label"].unique()[:MAX_HEATMAP_LABELS]):
        return None
    leaders = leaders[leaders["label"].isin(labels)]
    order = leaders.groupby("label").cumcount().sort_values(kind="stable").index
    shown = leaders.loc[order].drop_duplicates("regulator").head(max_regulators).sort_index()["regulator"]
    if (label_count := ranking["label"].nunique()) <= MAX_HEATMAP_LABELS:
        labels = ranking["label"].unique()
    rows = ranking[ranking["regulator"].isin(shown)]
    values = rows.pivot(index="regulator", columns="label", values="log_fold_change").reindex(shown, columns=labels)
    caption = f"The expression of the leading TFs in each {label_noun}, against all other cells. Blank: not expressed."
    caption += f" {len(labels)} of {label_count:,} are shown." * (len(labels) < label_count)
    limit = compute_color_limit(values.fillna(0))
    caption += f" The scale ends at {limit:g}." * bool(values.abs().max(axis=None) > limit)
    return build_heatmap(
        values,
        DIVERGING_COLORS,
        (-limit, limit),
        "log2 fold change",
        caption,
        ".1f",
        title=f"Leading regulators by {label_noun}",
    )


def build_section(run: RunView) -> Section:
    return Section("Ranked regulators", [run.build_dataset_dropdown(_build_blocks)], "Regulators")


def _build_blocks(dataset: DatasetView) -> list[Block]:
    """Build the explanation of the regulator score, and a menu of the rankings of `dataset` by partition."""
    if not (rankings := get_rankings(dataset)):
        return [Text(_explain_missing_ranking(dataset), "absent")]
    text = (
        "A TF scores high if the cells express it more than the other cells do, its regulon is active in them, and its "
        "motif is enriched in the promoters of their marker genes and of its regulon. It is confident if its "
        "expression is at least doubled, beyond the variation of cells and samples. TFs of one regulon cluster have "
        "nearly the same activity, so any of them may be the cause. Click a TF anywhere on this page for its targets."
    )
    limit = min(MAX_TABLES // len(dataset.run.datasets), MAX_GROUPS)
    options = {noun: _build_partition_blocks(ranking, noun, limit) for noun, ranking in rankings.items()}
    return [Text(text), Dropdown("By", options)]


def _build_partition_blocks(ranking: pd.DataFrame, label_noun: str, max_labels: int) -> list[Block]:
    """Build a menu with the tables of the first `max_labels` labels of `ranking`, and a figure of the leaders."""
    top = ranking[ranking["rank"] <= TABLE_ROW_COUNT]
    top = top.assign(confident=top["confident"].map({True: "yes", False: "no"}))
    headings = {
        name: heading for name, (heading, _) in TABLE_COLUMNS.items() if name in top and top[name].notna().any()
    }
    tables = {
        str(label): [Table(rows[[*headings]].rename(columns=headings), formats=dict(TABLE_COLUMNS.values()))]
        for label, rows in list(top.groupby("label", sort=False))[:max_labels]
    }
    blocks: list[Block] = [Dropdown(label_noun.capitalize(), tables)]
    if len(tables) < top["label"].nunique():
        blocks.append(Text(f"The menu lists the first {max_labels}. regulators.tsv contains all.", "note"))
    return [*blocks, *filter(None, [plot_leaders(ranking, label_noun, 40)])]


def _explain_missing_ranking(dataset: DatasetView) -> str:
    if dataset.read_analysis("composition").empty:
        return NO_ANALYSES
    if not any(path.endswith("/regulators.tsv") for path in dataset.run.results.manifest["files"]):
        return "The netmox version that wrote these results did not rank regulators."
    return "No regulators are ranked: that requires an expressed TF, and two groups or cell types (--cell-type-key)."
