"""A run's main figures as MultiQC custom content: JSON files whose names end in _mqc.json."""

import html
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from netmox.evaluation.control_warnings import select_headline_k
from netmox.io.files import write_json
from netmox.io.results.reader import Results

MULTIQC_DIRECTORY = "qc/multiqc"
MAX_LEADERS = 5
PARENT = {
    "parent_id": "netmox",
    "parent_name": "netmox",
    "parent_description": "Gene regulatory networks from single-cell RNA-seq. Its report.html has the details.",
}
CELL_FATES = {
    "cells_kept": "Kept",
    "empty_droplets": "Empty droplets",
    "too_few_genes": "Too few genes",
    "high_mito": "High mitochondrial share",
    "too_many_genes": "Too many genes",
    "not_listed": "Not in the cells table",
    "outside_subset": "Outside the subset",
    "no_group": "No group label",
    "subsampled_out": "Subsampled out",
}
INTEGER, PERCENT = {"format": "{:,.0f}"}, {"format": "{:.1f}", "suffix": "%"}

type Content = dict[str, Any]


def write_multiqc_content(results: Results) -> list[str]:
    """Write a file per section that has data under `results`, and return the relative paths."""
    paths = []
    for name, content in _iter_sections(results):
        paths.append(f"{MULTIQC_DIRECTORY}/netmox_{name}_mqc.json")
        write_json({"id": f"netmox_{name}"} | content, results.path / paths[-1])
    return paths


def _iter_sections(results: Results) -> Iterator[tuple[str, Content]]:
    """Yield the name and the content of each section that `results` have data for."""
    cells = results.read_table("qc/cells")
    sample_keys = ["sample"] if cells["sample"].is_unique else ["dataset", "sample"]
    headers = {
        "cells_kept": {"title": "Cells", "description": "Cells that passed quality control"} | INTEGER,
        "median_genes": {"title": "Median genes", "description": "Median genes detected per kept cell"} | INTEGER,
        "median_mito_percent": {"title": "Mitochondrial", "description": "Median share per kept cell"} | PERCENT,
    }
    data = _index_rows(cells, sample_keys, list(headers))
    yield "samples", {"plot_type": "generalstats", "namespace": "netmox", "headers": headers, "data": data}

    fates = {column: title for column, title in CELL_FATES.items() if column in cells and cells[column].any()}
    content = _describe_section("cells", "Cells", "Each cell counts under the first rule that it fails.", "bargraph")
    content["pconfig"]["ylab"] = "Cells"
    yield "cells", content | {"data": _index_rows(cells.rename(columns=fates), sample_keys, list(fates.values()))}

    networks = results.networks.merge(results.groups[["dataset", "group", "cells_kept"]])
    titles = {"cells_kept": "Cells", "usable_tfs": "TFs", "usable_genes": "Genes", "edges": "Edges"}
    headers = {column: {"title": title} | INTEGER for column, title in titles.items()}
    content = _describe_section("networks", "Networks", "The usable TFs and genes, and the published edges.", "table")
    if len(networks):
        yield "networks", _add_table(content, networks, ["dataset", "group", "method"], headers)

    if len(metrics := results.read_table("evaluation/metrics")):
        k = select_headline_k(metrics)
        metrics = metrics[(metrics["k"] == k) & metrics["method"].isin(networks["method"])]
        titles = {"precision": "Precision", "precision_random": "Random targets"}
        titles |= {"precision_pearson": "Correlation", "precision_prior_only": "Priors alone"}
        means = 100 * metrics[~metrics["truth"].str.contains("/")].groupby(["truth", "method"])[list(titles)].mean()
        description = f"The share of the best {k} edges that a database lists, and its controls, as means over groups."
        content = _describe_section("precision", "Precision", description, "table")
        headers = {column: {"title": title, "shared_key": "precision"} | PERCENT for column, title in titles.items()}
        yield "precision", _add_table(content, means.reset_index(), ["truth", "method"], headers)

    rankings = {name: results.read_analysis("regulators", name) for name in cells["dataset"].unique()}
    tables = [table[table["confident"]].assign(dataset=name) for name, table in rankings.items() if len(table)]
    if tables and len(confident := pd.concat(tables)):
        keys = ["dataset", "partition", "label"]
        leaders = confident.groupby(keys, sort=False)["regulator"].agg(lambda names: ", ".join(names[:MAX_LEADERS]))
        description = f"Up to {MAX_LEADERS} confident TFs of each cell type and group, best first."
        content = _describe_section("regulators", "Leading regulators", description, "table")
        yield "regulators", _add_table(content, leaders.reset_index(), keys, {"regulator": {"title": "Regulators"}})


def _describe_section(name: str, title: str, description: str, plot_type: str) -> Content:
    """Return the configuration of the section `name`, without its data."""
    content = {"section_id": f"netmox_{name}", "section_name": title, "description": description}
    plot = {"id": f"netmox_{name}_plot", "title": f"netmox: {title}"}
    return PARENT | content | {"plot_type": plot_type, "pconfig": plot}


def _add_table(content: Content, table: pd.DataFrame, keys: list[str], headers: Mapping[str, Content]) -> Content:
    """Return `content` with the columns `headers` of `table` as its data, in rows named by the columns `keys`."""
    plot = content["pconfig"] | {"col1_header": " | ".join(keys).capitalize().replace("_", " "), "sort_rows": False}
    return content | {"pconfig": plot, "headers": headers, "data": _index_rows(table, keys, list(headers))}


def _index_rows(table: pd.DataFrame, keys: list[str], columns: list[str]) -> dict[str, Content]:
    """Map the joined `keys` of each row of `table` to its `columns`. MultiQC renders text as HTML, so it is escaped."""
    # MultiQC takes a row's name for a path, and drops all before its last slash.
    names = [html.escape(" | ".join(row).replace("/", "_")) for row in table[keys].to_numpy().tolist()]
    return {
        name: {
            key: html.escape(value) if isinstance(value, str) else value
            for key, value in row.items()
            if pd.notna(value)
        }
        for name, row in zip(names, table[columns].to_dict("records"), strict=True)
    }
