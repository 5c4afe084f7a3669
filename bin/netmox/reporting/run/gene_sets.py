import numpy as np
import pandas as pd

from netmox.plotting.palette import SEQUENTIAL_COLORS, build_color_scale
from netmox.reporting.page import Block, Dropdown, Figure, Heading, Section, Table, TableFormats, Text
from netmox.reporting.run.activity import get_activity_tables, select_top_regulons
from netmox.reporting.run.charts import build_category_axis, build_colorbar, format_hover_text
from netmox.reporting.run.contrasts import list_contrasts
from netmox.reporting.run.formatting import NO_ANALYSES, join_parts, link_regulator, strip_term_id
from netmox.reporting.run.view import DatasetView, RunView

MAX_ROWS = 4000  # Over the tables of all networks.
MAX_REGULONS = 16


def build_section(run: RunView) -> Section:
    """Build the report's section on gene set enrichment."""
    return Section("Enrichment of gene sets", [run.build_dataset_dropdown(_build_blocks)], "Enrichment")


def _build_blocks(dataset: DatasetView) -> list[Block]:
    """Build the enrichment results for the regulons and networks of `dataset`."""
    if dataset.read_analysis("summary").empty:
        is_enriched = len(dataset.read_analysis("regulon_enrichment"))
        reason = NO_ANALYSES if dataset.run.methods else "No regulon was found to be enriched for a gene set."
        return [_plot_regulon_enrichment(dataset) if is_enriched else Text(reason, "absent")]
    if "gene_sets" not in set(dataset.read_analysis("coverage")["reference"]):
        return [Text("The references have no gene sets (--gene-sets), so nothing was tested.", "absent")]
    text = (
        "Each TF's targets are tested against the analysed genes, not the genome (hypergeometric test, FDR ≤ "
        f"{dataset.run.settings.get('enrichment_fdr', 0.05):g} within each TF and library). Co-expressed genes share "
        "functions whatever regulates them, so enrichment identifies a process but does not show that the TF drives it."
    )
    blocks: list[Block] = [Text(text)]
    if len(dataset.read_analysis("regulons")):
        blocks += [Heading("Regulons"), _plot_regulon_enrichment(dataset)]
    tables: dict[str, list[Block]] = {
        dataset.labels[row.group]: [
            Text(f"No network: {row.skipped}.", "absent") if row.skipped else _tabulate_best_terms(dataset, row.group)
        ]
        for row in dataset.listed_groups.itertuples()
    }
    return [*blocks, Heading("Each network's best edges"), Dropdown(dataset.group_noun.capitalize(), tables)]


def _select_regulons(dataset: DatasetView, enrichment: pd.DataFrame) -> list[str]:
    """Select enriched regulons round-robin from those that change, else the most active, else the most enriched."""
    contrasts, enriched = list_contrasts(dataset, MAX_REGULONS), set(enrichment["regulon"])
    rankings = [contrast.list_changed(direction) for contrast in contrasts for direction in ("up", "down")]
    if not rankings:
        tables = get_activity_tables(dataset).values()
        rankings = [names for table in tables for names in select_top_regulons(table).values()]
    ranked = [entry for names in rankings for entry in enumerate(name for name in names if name in enriched)]
    selected = list(dict.fromkeys(name for _, name in sorted(ranked, key=lambda entry: entry[0])))[:MAX_REGULONS]
    regulons = [name for _, name in ranked if name in selected]
    return list(dict.fromkeys(regulons or enrichment.sort_values("fdr", kind="stable")["regulon"]))[:MAX_REGULONS]


def _plot_regulon_enrichment(dataset: DatasetView) -> Block:
    """Build a dot plot of the selected regulons of `dataset` against the two best gene sets of each."""
    if (enrichment := dataset.read_analysis("regulon_enrichment")).empty:
        return Text("No regulon is enriched for any gene set.", "absent")
    regulons = _select_regulons(dataset, enrichment)
    rows = enrichment[enrichment["regulon"].isin(regulons)].sort_values("fdr", kind="stable")
    rows = rows.assign(name=rows["term"].map(strip_term_id)).drop_duplicates(["regulon", "name"])
    best_terms = rows.groupby("regulon").head(2).groupby("regulon")["name"].agg(list)
    terms = list(dict.fromkeys(name for regulon in regulons for name in best_terms[regulon]))
    rows = rows[rows["name"].isin(terms)]
    marker = {"size": 5 + 13 * np.sqrt(rows["overlap"] / rows["targets"]), "cmin": 0, "opacity": 1}
    marker |= {"color": -np.log10(rows["fdr"].clip(1e-300)), "colorscale": build_color_scale(SEQUENTIAL_COLORS[1:])}
    marker |= {"colorbar": build_colorbar("-log10 FDR", 140), "line": {"width": 0.5, "color": SEQUENTIAL_COLORS[-1]}}
    texts = [
        format_hover_text(f"{r.regulon}: {r.term}", r.library, f"{r.overlap} of {r.targets} targets, FDR {r.fdr:.2g}")
        for r in rows.itertuples()
    ]
    points = {"type": "scatter", "mode": "markers", "x": rows["regulon"], "y": rows["name"], "marker": marker}
    x_axis = build_category_axis(regulons, side="top", tickangle=-90, showgrid=True, range=[-0.7, len(regulons) - 0.3])
    layout = {"xaxis": x_axis, "yaxis": build_category_axis(terms, top_down=True, width=36, showgrid=True)}
    caption = (
        f"The two best gene sets of {len(regulons)} regulons: those that change most or are most active, if any. Dot "
        "size increases with the fraction of the regulon's targets that are in the set."
    )
    chart = {"data": [points | {"hovertext": texts, "hoverinfo": "text"}], "layout": layout}
    sizes = max(90 + 22 * len(terms), 230), 310 + 18 * len(regulons), 420 + 34 * len(regulons)
    return Figure(chart, caption, *sizes, title="Gene sets of the regulons", regulator_axis="x")


def _tabulate_best_terms(dataset: DatasetView, group: str) -> Dropdown:
    """Build a table per method of each TF's most enriched gene set in `group`."""
    rows = dataset.run.results.read_analysis("enrichment", dataset.name, group)
    rows = rows.sort_values("fdr", kind="stable").drop_duplicates(["method", "source"])
    table = pd.DataFrame({"TF": rows["source"], "gene set": rows["term"], "FDR": rows["fdr"]})
    table["targets in it"] = [f"{row.overlap} of {row.targets}" for row in rows.itertuples()]
    table["genes"] = rows["genes"]
    formats: TableFormats = {
        "TF": link_regulator,
        "FDR": ".1e",
        "genes": lambda genes: join_parts(map(dataset.link_gene, genes.split(" ")), 6),
    }
    limit, options = int(np.clip(MAX_ROWS // dataset.run.network_count, 5, 25)), dict[str, list[Block]]()
    for method in dataset.run.methods:
        options[method] = [Text("No TF has enough targets to test, or none is enriched for any set.", "absent")]
        if len(terms := table[rows["method"] == method]):
            options[method] = [Table(terms, "The best gene set of each TF that has one.", formats, limit)]
    return Dropdown("Method", options)
