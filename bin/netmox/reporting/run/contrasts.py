import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from netmox.io.results.reader import COMPARISON_KEYS
from netmox.plotting.palette import DOWN_COLOR, UP_COLOR
from netmox.reporting.page import Block, Collapsible, Dropdown, Figure, Link, Row, Section, Table, TableFormats, Text
from netmox.reporting.run.charts import build_axis, build_category_axis, format_hover_text
from netmox.reporting.run.formatting import (
    NO_ANALYSES,
    format_count,
    join_names,
    join_parts,
    link_regulator,
    strip_term_id,
)
from netmox.reporting.run.view import DatasetView, RunView

CONTRAST_KEYS = ["contrast", "level", "reference"]
STRATIFIED_KEYS = [*CONTRAST_KEYS, "within"]
MAX_NAMED_UP, MAX_NAMED_DOWN = 5, 3
MAX_NAMED_CONTRASTS = 4
MAX_COMPARISONS = 120  # Over all datasets.
SHARED_TERM_FDR = 0.001
STATE_KEY = "changes.comparison"
# Patterns in the `note` column of comparisons.tsv. Each must match the wording of every release.
CONFOUNDED_NOTE = "batches coincide"
UNEQUAL_DEPTH_NOTE = "equalise depth"
EDGES_SKIPPED_NOTE = "edges are not compared"
COMPOSITION_NOTE = "one of composition"
NO_TEST_PREFIX = "^No test is possible: "


@dataclass(frozen=True)
class ContrastView:
    """One level against its reference, in one comparison or in several, such as one per cell type."""

    comparisons: pd.DataFrame
    """Its rows of comparisons.tsv."""
    results: pd.DataFrame
    """Its rows of contrasts.tsv: one per comparison and regulon."""

    @property
    def title(self) -> str:
        """The contrast as "LEVEL against REFERENCE", with its stratum if it has only one comparison."""
        column, level, reference, within = self.comparisons.iloc[0][STRATIFIED_KEYS]
        level = f"{column} {level}" if re.fullmatch(r"[\d.-]+|true|false", level, re.IGNORECASE) else level
        return f"{level} against {reference}" + (f" in {within}" if within and len(self.comparisons) == 1 else "")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Regulons by descending mean effect. `changed` is its direction if at least half the comparisons agree."""
        rows = self.results.assign(up=self.results["changed"] == "up", down=self.results["changed"] == "down")
        table = rows.groupby("regulon", sort=False).agg(
            effect=("effect_size", "mean"), up=("up", "mean"), down=("down", "mean"), fdr=("fdr", "max")
        )
        directions = [(table["up"] >= 0.5) & (table["effect"] > 0), (table["down"] >= 0.5) & (table["effect"] < 0)]
        table["changed"] = np.select(directions, ["up", "down"], "")
        return table.sort_values("effect", ascending=False, kind="stable")

    def list_changed(self, direction: str) -> list[str]:
        """List the regulons that changed in `direction` ("up" or "down"), the largest change first."""
        names = self.effects.index[self.effects["changed"] == direction].tolist()
        return names if direction == "up" else names[::-1]

    def describe_finding(self, enrichment: pd.DataFrame, link: str | None = None) -> Text:
        """Name the regulons that change most, and the gene sets in `enrichment` that the increased ones share."""
        up, down = self.list_changed("up")[:MAX_NAMED_UP], self.list_changed("down")[:MAX_NAMED_DOWN]
        parts, count = list[str | Link](), len(self.comparisons)
        if up:
            parts += [*join_parts(map(link_regulator, up)), f" gain{'s' * (len(up) == 1)} the most activity. "]
            parts += _describe_shared_terms(up, enrichment)
        if down:
            verb = f" lose{'s' * (len(down) == 1)} the most{'' if up else ' activity'}. "
            parts += [*join_parts(map(link_regulator, down)), verb]
        scope = f" in half or more of the {count} comparisons" if count > 1 else ""
        if not parts:
            parts.append(f"no regulon clearly changes{scope}. A small change may be undetected.")
        elif scope:
            parts.append(f"Each does so{scope}.")
        return Text(parts, "finding", f"{self.title}:", link, {STATE_KEY: self.title})

    def plot_effects(self, max_up: int, max_down: int) -> Figure:
        """Plot the `max_up` largest positive and `max_down` largest negative effects, preferring clear changes."""
        effects, count = self.effects, len(self.comparisons)
        is_up = effects["effect"].iloc[np.lexsort((-effects["effect"].abs(), effects["changed"] == ""))] > 0
        effects = effects[effects.index.isin([*is_up.index[is_up][:max_up], *is_up.index[~is_up][:max_down]])]
        colors, is_clear = np.where(effects["effect"] > 0, UP_COLOR, DOWN_COLOR), effects["changed"] != ""
        texts = [
            format_hover_text(name, f"{effect:+.2f} SDs", f"FDR {fdr:.2g}" if count == 1 and pd.notna(fdr) else "")
            for name, effect, fdr in effects[["effect", "fdr"]].itertuples()
        ]
        bars = {"type": "bar", "orientation": "h", "y": effects.index, "x": effects["effect"], "hovertext": texts}
        marker = {"color": np.where(is_clear, colors, "white"), "line": {"color": colors, "width": 1}}
        traces = [bars | {"hoverinfo": "text", "marker": marker}]
        caption = f"The regulons that differ most, {self.title}, in standard deviations among comparable cells."
        if count > 1:
            rows = self.results[self.results["regulon"].isin(effects.index)]
            rows = rows[rows["within"].isin(self.comparisons["within"].head(40))]
            points = {"type": "scatter", "mode": "markers", "y": rows["regulon"], "x": rows["effect_size"]}
            marker = {"color": "rgba(28,36,48,0.6)", "size": 4}
            traces.append(points | {"marker": marker, "hovertext": rows["within"], "hoverinfo": "text+x"})
            caption += f" Bars are means, and dots are {'40 of ' * (count > 40)}the {count} comparisons."
        caption += "" if is_clear.all() else " A hollow bar means no clear change."
        layout = {"showlegend": False, "margin": {"t": 4}, "yaxis": build_category_axis(effects.index, top_down=True)}
        layout["xaxis"] = build_axis("Difference in activity (SDs)", autorangeoptions={"include": [-0.5, 0.5]})
        chart, title = {"data": traces, "layout": layout}, f"Regulon activity, {self.title}"
        return Figure(chart, caption, 56 + 19 * len(effects), title=title, regulator_axis="y")


def list_contrasts(dataset: DatasetView, limit: int) -> list[ContrastView]:
    """Group the comparisons of `dataset` that have results by contrast, and return the first `limit` groups."""
    results = dataset.read_analysis("contrasts")
    comparisons = dataset.read_analysis("comparisons").merge(results[STRATIFIED_KEYS].drop_duplicates())
    results_by_key, groups = results.groupby(CONTRAST_KEYS), list(comparisons.groupby(CONTRAST_KEYS, sort=False))
    return [ContrastView(rows, results_by_key.get_group(key)) for key, rows in groups[:limit]]


def list_comparison_options(dataset: DatasetView) -> dict[str, ContrastView]:
    """Return the entries of the menu by title: the contrasts that the findings name, then the single comparisons.

    A comparison that could not be made has no `results`.
    """
    results, limit = dataset.read_analysis("contrasts"), MAX_COMPARISONS // len(dataset.run.datasets)
    result_rows, views = results.groupby(STRATIFIED_KEYS).indices, list_contrasts(dataset, MAX_NAMED_CONTRASTS)
    for key, rows in dataset.read_analysis("comparisons").head(limit).groupby(STRATIFIED_KEYS, sort=False):
        views.append(ContrastView(rows, results.iloc[result_rows.get(key, [])]))
    return {view.title: view for view in views}


def build_comparison_state(dataset: DatasetView, is_selected: pd.Series) -> dict[str, str]:
    """Return the page state that opens the first comparison in the mask `is_selected`, or {} if no menu lists it."""
    title = ContrastView(dataset.read_analysis("comparisons")[is_selected].head(1), pd.DataFrame()).title
    return {STATE_KEY: title} if title in list_comparison_options(dataset) else {}


def _describe_shared_terms(regulons: list[str], enrichment: pd.DataFrame) -> list[str]:
    """Name the two best gene sets enriched in a majority of `regulons`, if any. A single or weak hit would mislead."""
    rows = enrichment[enrichment["regulon"].isin(regulons) & (enrichment["fdr"] <= SHARED_TERM_FDR)]
    rows = rows.assign(name=rows["term"].map(strip_term_id)).sort_values("fdr").drop_duplicates(["regulon", "name"])
    log_fdrs = np.log10(rows["fdr"].clip(lower=1e-300)).groupby(rows["name"]).agg(["sum", "size"])
    terms = log_fdrs[2 * log_fdrs["size"] > len(regulons)].nsmallest(2, "sum")
    subject = "Their targets" if len(regulons) > 1 else "Its targets"
    subject = subject if (terms["size"] == len(regulons)).all() else "The targets of most"
    return [f"{subject} are enriched for {join_names(f'“{name}”' for name in terms.index)}. "] if len(terms) else []


def build_section(run: RunView) -> Section:
    """Build the report's section on the regulons that differ between groups."""
    return Section("Regulators that change", [run.build_dataset_dropdown(_build_blocks)], "Changes")


def _build_blocks(dataset: DatasetView) -> list[Block]:
    """Build a dropdown of the comparisons of `dataset`, and a table of their designs."""
    if (comparisons := dataset.read_analysis("comparisons")).empty:
        return [Text(explain_missing_comparisons(dataset), "absent")]
    limit = MAX_COMPARISONS // len(dataset.run.datasets)
    text = (
        "A regulon is a TF (transcription factor) with its targets, and its activity is how highly a cell expresses "
        "those targets. Regulons that share targets have correlated activities, so expression alone cannot show which "
        "of their TFs is responsible."
    )
    text += "" if dataset.run.settings.get("regulons") else " The regulons were inferred from these same cells."
    options = {
        title: _build_comparison_blocks(view, dataset) for title, view in list_comparison_options(dataset).items()
    }
    blocks: list[Block] = [Text(text), Dropdown("Comparison", options)]
    if limit < len(comparisons):
        blocks.append(Text(f"The menu lists the first {limit} comparisons. contrasts.tsv contains all.", "note"))
    designs = comparisons.drop(columns="contrast").rename(columns=lambda name: name.replace("_", ": "))
    table = Table(designs.loc[:, (designs != "").any()], limit=200)
    return [*blocks, Collapsible(f"The design of {format_count(len(comparisons), 'comparison')}", [table])]


def explain_missing_comparisons(dataset: DatasetView) -> str:
    if dataset.read_analysis("composition").empty:
        return NO_ANALYSES
    return "Nothing is compared: a comparison requires two timepoints (--timepoint-key) or --contrast COLUMN:REFERENCE."


def _build_comparison_blocks(contrast: ContrastView, dataset: DatasetView) -> list[Block]:
    """Build the finding, design note, effect chart and table, and edge changes of `contrast`."""
    design, results = contrast.comparisons.iloc[0], contrast.results
    if results.empty:
        return [Text(design["note"] if not design["cells_level"] else "No regulons could be compared.", "absent")]
    finding = contrast.describe_finding(dataset.read_analysis("regulon_enrichment"))
    if len(contrast.comparisons) > 1:
        return [finding, contrast.plot_effects(14, 8)]
    description = f"{design['cells_level']:,} against {design['cells_reference']:,} cells"
    if design["test"] == "none":
        description += (
            f". {design['note']} Without a test, a change counts as clear if it is large, exceeds the sampling error "
            "of the cells, and exceeds the differences in other genes."
        )
    else:
        description += (
            f"; {design['test']} test over {design['samples_level']} against {design['samples_reference']} "
            f"samples. A clear change has an FDR of 5% or less. {design['note']}"
        )
    if "detection_fraction" in results:
        description = f"{description.rstrip()} The TF must also be expressed in the more active condition."
    table = results.loc[results["effect_size"].abs().nlargest(25).index]
    table = table.filter(["regulon", "targets", "detection_fraction", "effect_size", "fdr", "changed"])
    table = table.dropna(axis=1, how="all").rename(columns={"detection_fraction": "TF detected"})
    table = table.rename(columns={"effect_size": "effect (SDs)", "fdr": "FDR", "changed": "clear change"})
    formats: TableFormats = {"regulon": link_regulator, "TF detected": ".1%", "effect (SDs)": "+.2f", "FDR": ".2g"}
    caption = f"The {len(table)} largest of {len(results):,} differences." * (len(table) < len(results))
    return [
        finding,
        Text(description, "note"),
        Row(
            [
                contrast.plot_effects(14, 8),
                Table(table, caption, formats),
            ]
        ),
        _tabulate_edge_changes(design, dataset),
    ]


def _tabulate_edge_changes(design: pd.Series, dataset: DatasetView) -> Block:
    """Tabulate the edges whose correlation differs in `design`, a row of comparisons.tsv."""
    if re.search(EDGES_SKIPPED_NOTE, design["note"]):
        return Text("Single edges were not compared, because the two conditions differ in sequencing depth.", "note")
    key = tuple(design[COMPARISON_KEYS.split()])
    if (edges := dataset.read_analysis("edge_changes").iloc[dataset.edge_change_indices.get(key, [])]).empty:
        return Text("No single edge clearly differs. Detecting such a difference requires many cells.", "note")
    counts = join_names(f"{count:,} {change}" for change, count in edges["change"].value_counts().items())
    names = {"r_reference": f"r in {design['reference']}", "r_level": f"r in {design['level']}"}
    table = edges[["source", "target", "change", *names, "fdr"]].rename(columns=names | {"source": "TF", "fdr": "FDR"})
    caption = (
        "Correlations that differ by more than expected from permuting the cells. Saturated: both genes are higher in "
        "the condition where they correlate less, so the edge may be active in all its cells rather than lost."
    )
    formats: TableFormats = {
        **dict.fromkeys(names.values(), ".2f"),
        "FDR": ".2g",
        "TF": link_regulator,
        "target": dataset.link_gene,
    }
    return Collapsible(f"Single edges: {counts}", [Table(table, caption, formats, limit=25, pinned_count=2)])
