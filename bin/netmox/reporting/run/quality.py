import numpy as np
import pandas as pd

from netmox.plotting.palette import CATEGORY_COLORS, DOWN_COLOR, UP_COLOR
from netmox.reporting.page import Block, Collapsible, Dropdown, Figure, Heading, Row, Section, Table, Text
from netmox.reporting.run.charts import build_axis, build_stacked_bars
from netmox.reporting.run.formatting import format_count
from netmox.reporting.run.view import MAX_GROUPS, MIN_LABEL_CELLS, DatasetView, RunView

QC_FAILURES = {"too_few_genes": "too few genes", "high_mito": "high mitochondrial share"}
QC_FAILURES |= {"too_many_genes": "too many genes"}
OTHER_EXCLUSIONS = {"not_listed": "not in the cells table", "no_group": "no group label"}
OTHER_EXCLUSIONS |= {"outside_subset": "outside --subset", "subsampled_out": "subsampled out"}
OTHER_EXCLUSIONS |= {"empty_droplets": "empty droplets"}
AXIS_TITLES = {"genes": "Genes detected", "total": "Total value per cell", "mito_percent": "Mitochondrial share (%)"}
COVERAGE_LABELS = {
    "motifs": "TFs with a motif",
    "promoters": "genes with a promoter",
    "ppi": "TFs with a known interaction",
    "validation": "TFs in the validation sets",
    "chip": "TFs in the ChIP sets",
    "gene_sets": "genes in a gene set",
}
MAX_SAMPLES = 8


def count_qc_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Count the cells that quality control `removed` and `tested`, per row of qc/cells.tsv or qc/cell_types.tsv."""
    removed = cells[list(QC_FAILURES)].sum(axis=1)
    return pd.DataFrame({"removed": removed, "tested": removed + cells["cells_kept"] + cells.get("subsampled_out", 0)})


def has_mitochondrial_metric(genes: pd.DataFrame, cells: pd.DataFrame) -> bool:
    """Return whether the QC tables record a mitochondrial share. netmox 0.2 recorded none for log-scaled input."""
    is_measured = cells["high_mito"].any() or (cells["median_mito_percent"] > 0).any()
    return bool(is_measured or (genes["mitochondrial"].any() and (cells["values"] != "log").any()))


def compute_mean_coverage(dataset: DatasetView) -> pd.DataFrame:
    """Average over the groups, per reference, the `covered` and the `total` number of usable TFs or genes."""
    return dataset.read_analysis("coverage").groupby("reference", sort=False)[["covered", "total"]].mean()


def build_section(run: RunView) -> Section:
    """Build the report's quality control section."""
    return Section("Quality control", [run.build_dataset_dropdown(_build_blocks)], "Quality")


def _build_blocks(dataset: DatasetView) -> list[Block]:
    """Build the tables and charts of the cells and genes that quality control kept in `dataset`."""
    cells, genes, groups = dataset.read_qc("cells"), dataset.read_qc("genes").iloc[0], dataset.read_qc("groups")
    names = {"sample": "sample", "values": "values", "cells": "cells", "cells_kept": "kept"}
    names |= {key: text for key, text in (QC_FAILURES | OTHER_EXCLUSIONS).items() if key in cells and cells[key].any()}
    names |= {"median_genes": "median genes", "median_total": "median total"}
    caption = "A removed cell counts under the first rule that it fails. Medians are of the kept cells."
    formats = {"median genes": ",.0f", "median total": ",.0f"}
    if (is_small := cells["cells_kept"] < MIN_LABEL_CELLS).any():
        cells = cells.assign(**{name: cells[name].mask(is_small) for name in cells.filter(regex="^median_")})
        caption += f" They are omitted for a sample with under {MIN_LABEL_CELLS}."
    groups = groups.assign(group=groups["group"].map(dataset.labels))[["group", "cells", "cells_kept", "skipped"]]
    groups = groups.loc[:, (groups != "").any()].rename(columns={"cells_kept": "kept"})
    return [
        Table(cells.filter(list(names)).rename(columns=names), caption, formats, limit=100),
        Collapsible(f"Cells in {format_count(len(groups), dataset.group_noun)}", [Table(groups, limit=200)]),
        *_plot_distributions(dataset.read_qc("distributions")),
        *_plot_losses_by_type(dataset.read_qc("cell_types")),
        Heading("Genes and references"),
        Text(
            f"Of {genes['genes']:,} genes, {genes['working_genes']:,} were analysed: the {genes['highly_variable']:,} "
            f"most variable, and all {genes['tfs']:,} TFs that were detected often enough. "
            "The command “netmox explain” reports which filter removed any other gene."
        ),
        _tabulate_coverage(compute_mean_coverage(dataset)),
    ]


def _plot_distributions(bins: pd.DataFrame) -> list[Block]:
    """Plot a histogram per sample and QC metric from `bins`, the rows of qc/distributions.tsv."""
    if bins.empty:
        return [Text("These results contain no distributions of the cells' metrics.", "absent")]
    cell_counts = (bins["kept"] + bins["removed"]).groupby([bins["sample"], bins["metric"]]).transform("sum")
    samples = dict(list(bins[cell_counts >= MIN_LABEL_CELLS].groupby("sample", sort=False))[:MAX_SAMPLES])
    sample_count = bins["sample"].nunique()
    options = {
        name: [Row([_plot_histogram(rows, str(metric)) for metric, rows in table.groupby("metric", sort=False)])]
        for name, table in (
            samples if len(samples) == sample_count == 1 else {"All samples together": bins} | samples
        ).items()
    }
    note = Text(f"The menu lists {len(samples)} of {sample_count:,} samples.", "note")
    return [Dropdown("Sample", options), *[note] * (sample_count > len(samples))]


def _plot_histogram(bins: pd.DataFrame, metric: str) -> Figure:
    """Plot the kept and removed cells by the QC `metric`, from its rows `bins` of qc/distributions.tsv."""
    bins = bins.groupby(["low", "high"], as_index=False)[["kept", "removed"]].sum()
    x = bins[["low", "low", "high", "high"]].to_numpy().ravel()  # A rectangle per bin, since empty bins are not stored.
    heights = {"removed": bins["kept"] + bins["removed"], "kept": bins["kept"]}
    traces = [
        {"type": "scatter", "mode": "none", "fill": "tozeroy", "fillcolor": color, "name": name, "hoverinfo": "skip"}
        | {"x": x, "y": np.outer(heights[name], [0, 1, 1, 0]).ravel()}
        for name, color in (("removed", UP_COLOR), ("kept", DOWN_COLOR))
    ]
    ticks = np.outer(10.0 ** np.arange(10), [1, 2, 3, 5, 7] if x.max() < 20 * x.min() else [1, 3]).ravel()
    scale = {} if metric == "mito_percent" else {"type": "log", "tickvals": ticks, "tickformat": "~s"}
    x_axis = build_axis(AXIS_TITLES.get(metric, metric), showgrid=False, ticks="outside", **scale)
    layout = {"xaxis": x_axis, "yaxis": build_axis("Cells", ticklabelstandoff=3)}
    return Figure({"data": traces, "layout": layout}, height=230, title=AXIS_TITLES.get(metric, metric))


def _plot_losses_by_type(types: pd.DataFrame) -> list[Block]:
    """Plot the fraction of each cell type that each QC rule removed, from `types`, the rows of qc/cell_types.tsv."""
    if types.empty:
        return [Text("No cell types are given (--cell-type-key), so losses cannot be shown by type.", "absent")]
    counts = count_qc_cells(types)
    if not (has_losses := counts["removed"] > 0).any():
        return [Text("Quality control removed no cell of any type.", "absent")]
    types, counts = types[has_losses], counts[has_losses]
    fractions = types[list(QC_FAILURES)].div(counts["tested"], axis=0).rename(columns=QC_FAILURES)
    fractions.index = [
        f"{name or 'no label'} ({row.removed:,} of {row.tested:,})"
        for name, row in zip(types["cell_type"], counts.itertuples(), strict=True)
    ]
    fractions = fractions.loc[fractions.sum(axis=1).nlargest(MAX_GROUPS).index, fractions.any()]
    caption = "" if has_losses.all() else f"{format_count((~has_losses).sum(), 'other type')} lost no cell. "
    caption += "If one type loses many cells, the rule may be mistaking that type for low-quality cells."
    colors = dict(zip(QC_FAILURES.values(), CATEGORY_COLORS[1:], strict=False))
    return [
        Heading("Cells removed, by type"),
        build_stacked_bars(fractions, colors, "Share removed, by cell type", caption, 0.25),
    ]


def _tabulate_coverage(counts: pd.DataFrame) -> Block:
    """Tabulate `counts`, each reference's mean `covered` and `total` TFs or genes, with the share covered."""
    if counts.empty:
        return Text("These results do not record how many genes the references cover.", "absent")
    table = counts.assign(share=counts["covered"] / counts["total"]).rename(index=COVERAGE_LABELS).reset_index()
    caption = "Of the TFs or genes that are usable in a group, as means over the groups."
    return Table(table, caption, {"covered": ",.0f", "total": ",.0f", "share": ".0%"})
