"""The analyses of each group's networks, and the analysis tables that span a dataset's groups."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from netmox.analysis.edge_status import EdgeStatusIndex
from netmox.analysis.enrichment import Enrichment
from netmox.analysis.exports import write_gmt, write_graphml
from netmox.analysis.gene_sets import GeneSetLibrary, is_go_process
from netmox.analysis.genes import TableRow, build_gene_table, compute_reference_coverage
from netmox.analysis.recurrence import collect_novel_edges, compute_edge_persistence
from netmox.analysis.shortlist import annotate_regulon_edges, build_shortlist, merge_regulon_tables
from netmox.analysis.topology import compute_component_sizes, find_hubs
from netmox.core.expression import Expression
from netmox.core.network import Network, build_edge_table
from netmox.evaluation.ground_truth import GroundTruthCollection
from netmox.evaluation.universe import EdgeUniverse
from netmox.io.results.reader import Results, get_analysis_directory
from netmox.io.tables import write_table
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.settings.aenetmox import CandidateSettings
from netmox.settings.analysis import AnalysisSettings
from netmox.settings.base import Options

DATASET_TABLE_COLUMNS = {
    "summary": None,
    "hubs": ["group", "method", "tf", "targets"],
    "coverage": ["group", "reference", "of", "covered", "total"],
}


class GroupAnalysis(TypedDict):
    """A group's rows of its dataset's analysis tables, and the files that were written, relative to the results."""

    dataset: str
    group: str
    summary: list[TableRow]
    hubs: list[TableRow]
    coverage: list[TableRow]
    files: list[str]


def load_gene_sets(references: Path) -> GeneSetLibrary:
    """Load the gene sets of the reference directory `references`. The library may be empty."""
    directory = ReferenceDirectory(references)
    return GeneSetLibrary.from_gene_sets(directory.load_gene_sets(), directory.vocabulary.aliases)


def analyse_group(
    dataset: str,
    group_name: str,
    expression: Expression,
    universe: EdgeUniverse,
    networks: Mapping[str, Network],
    gene_sets: GeneSetLibrary,
    truths: GroundTruthCollection,
    options: Options,
    results: Path,
    priors: Priors,
) -> GroupAnalysis:
    """Analyse the top edges of each of `networks`, and write the group's directory under `results`/analysis.

    `priors` are read only for which genes they cover.
    """
    settings, directory = options[AnalysisSettings], get_analysis_directory(dataset, group_name)
    statuses = EdgeStatusIndex(truths, universe)
    enrichment = Enrichment(gene_sets, expression.names, expression.symbols, settings)
    analysis = GroupAnalysis(dataset=dataset, group=group_name, summary=[], hubs=[], coverage=[], files=[])

    top_edges, enriched = {}, {}
    for method in sorted(networks):
        edges, pairs = _select_top_edges(networks[method], expression, settings.analysis_edges)
        top_edges[method] = edges = edges.join(statuses.annotate_edges(pairs))
        targets = _group_targets_by_tf(edges["source"], expression.split_pairs(pairs)[1])
        enriched[method], hubs = enrichment.find_enriched_sets(targets), find_hubs(edges["source"], settings)
        tested_count = sum(map(enrichment.can_test, targets.values()))
        analysis["hubs"] += [{"method": method, "tf": tf, "targets": int(count)} for tf, count in hubs.items()]
        analysis["summary"].append(
            {"method": method, "edges": len(edges), "tfs": len(targets), "hubs": len(hubs)}
            | _measure_connectivity(edges)
            | _measure_coherence(enriched[method], tested_count, enrichment.libraries)
            | {"curated": int((edges["status"] == "curated").sum()) if "validation" in truths.kinds else None}
            | {"novel": int((edges["status"] == "novel").sum()) if statuses.novel else None}
            | {"novel_random": statuses.compute_expected_novel_count(pairs)}
        )
        analysis["files"] += _export_edges(edges, hubs.index, f"{directory}/{method}", results)

    tables = {"genes": build_gene_table(expression, networks, priors, options[CandidateSettings])}
    tables["top_edges"] = _stack_tables(top_edges, "method")
    if enrichment.libraries:
        tables["enrichment"] = _stack_tables(enriched, "method")
    in_gene_set = enrichment.is_annotated if len(gene_sets.libraries) else None
    analysis["coverage"] += compute_reference_coverage(expression, priors, statuses, in_gene_set)
    analysis["files"] += _write_tables(tables, directory, results)
    return analysis


def write_analysis(
    groups: Sequence[GroupAnalysis],
    results: Path,
    gene_sets: GeneSetLibrary | None = None,
    options: Options | None = None,
    truths: GroundTruthCollection | None = None,
) -> list[str]:
    """Write each dataset's analysis tables, whatever the order of `groups`. Return their paths relative to `results`.

    It reads qc/groups.tsv, the groups' directories under analysis/, and the regulons' tables if there are any.
    """
    stored, files = Results(results), []
    settings = options[AnalysisSettings] if options else AnalysisSettings()
    analyses: dict[tuple[str, str], Mapping] = {(group["dataset"], group["group"]): group for group in groups}
    for dataset, rows in stored.groups[stored.groups["skipped"] == ""].groupby("dataset"):
        directory = get_analysis_directory(dataset)
        tables = _build_network_tables(stored, dataset, rows, analyses) if analyses else {}
        if len(regulons := stored.read_analysis("regulons", dataset)):
            hub_tfs = find_hubs(regulons["source"], settings).index
            files += _export_edges(regulons, hub_tfs, f"{directory}/regulons", results, activation_suffix="")
            genes = stored.read_gene_fates(dataset)
            genes = genes[genes["fate"].isin(["working", "not_variable"])]
            if gene_sets and len(gene_sets.libraries):
                tables["regulon_enrichment"] = _compute_regulon_enrichment(regulons, genes, gene_sets, settings)
            if truths:
                tables["regulon_status"] = annotate_regulon_edges(regulons, genes, truths)
                regulons = merge_regulon_tables(regulons, tables["regulon_status"])
            if len(evidence := stored.read_analysis("regulon_evidence", dataset)):
                tables["shortlist"] = build_shortlist(merge_regulon_tables(regulons, evidence))
        files += _write_tables(tables, directory, results)
    return sorted(files)


def _build_network_tables(
    stored: Results, dataset: str, rows: pd.DataFrame, analyses: Mapping[tuple[str, str], Mapping]
) -> dict[str, pd.DataFrame]:
    """Return the tables that span the networks of the groups `rows` of `dataset`, by name."""
    names = rows["group"].tolist()
    tables = {
        table: pd.DataFrame(
            [{"group": name} | row for name in names for row in analyses[dataset, name][table]], columns=columns
        ).convert_dtypes()
        for table, columns in DATASET_TABLE_COLUMNS.items()
    }
    if tables["summary"]["novel"].notna().any():
        top_edges = ((name, stored.read_analysis("top_edges", dataset, name)) for name in names)
        novel_edges = {name: table[table["status"] == "novel"] for name, table in top_edges}
        tables["novel_edges"] = collect_novel_edges(novel_edges)
    if series := dict(_iter_persistence_tables(stored, dataset, rows)):
        tables["persistence"] = _stack_tables(series, "within")
    return tables


def _select_top_edges(network: Network, expression: Expression, count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the top `count` edges with the columns that all methods share, and their flat TF x gene indices."""
    edges = build_edge_table(Network(network.pairs, network.weights), expression, count)
    sources, targets = (edges[column].cat.codes.to_numpy(np.int64) for column in ("source", "target"))
    edges = edges.astype({"source": object, "target": object})
    edges.insert(2, "rank", np.arange(1, len(edges) + 1))
    return edges, np.searchsorted(expression.tfs, sources) * len(expression.columns) + targets


def _group_targets_by_tf(sources: pd.Series, targets: np.ndarray) -> dict[str, np.ndarray]:
    return {tf: targets[rows] for tf, rows in sorted(sources.groupby(sources).indices.items())}


def _measure_connectivity(edges: pd.DataFrame) -> TableRow:
    """Count the genes and connected components of `edges`, and the largest component's share of the genes."""
    if edges.empty:
        return {"genes": 0, "components": 0, "largest_component": None}
    sizes = compute_component_sizes(edges["source"].to_numpy(), edges["target"].to_numpy())
    return {"genes": int(sizes.sum()), "components": len(sizes), "largest_component": float(sizes[0] / sizes.sum())}


def _measure_coherence(enriched: pd.DataFrame, tested_count: int, libraries: list[str]) -> TableRow:
    """Compute the share of `tested_count` TFs with an `enriched` GO process, and with any other gene set."""
    row: TableRow = {"tfs_tested": tested_count}
    for column, is_go in (("go_coherence", True), ("pathway_enrichment", False)):
        names = [library for library in libraries if is_go_process(library) == is_go]
        enriched_count = enriched["source"][enriched["library"].isin(names)].nunique()
        row[column] = enriched_count / tested_count if names and tested_count else None
    return row


def _iter_persistence_tables(stored: Results, dataset: str, groups: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the label and edge persistence of each time series: the `groups` that differ only in their timepoint."""
    if "timepoint" not in stored.label_columns:
        return
    other_columns = [name for name in stored.label_columns if name != "timepoint"]
    groups = groups[groups["timepoint"] != ""]
    series_labels = [", ".join(filter(None, values)) for values in groups[other_columns].to_numpy().tolist()]
    for label, series in groups.groupby(np.array(series_labels, dtype=object), sort=False):
        if len(series) > 1:
            edges, usable_genes = {}, {}
            for timepoint, group in zip(series["timepoint"], series["group"], strict=True):
                genes = stored.read_analysis("genes", dataset, group)
                usable_genes[timepoint] = set(genes["gene"][genes["status"] == "usable"])
                edges[timepoint] = stored.read_analysis("top_edges", dataset, group)
            yield label, compute_edge_persistence(edges, usable_genes)


def _compute_regulon_enrichment(
    regulons: pd.DataFrame, genes: pd.DataFrame, gene_sets: GeneSetLibrary, settings: AnalysisSettings
) -> pd.DataFrame:
    """Test each regulon's activated targets against the `genes` detected at least as often as the rarest target."""
    detection_counts = genes["cells_detected"]
    genes = genes[detection_counts >= detection_counts[genes["gene"].isin(regulons["target"])].min()]
    activated = regulons[(regulons["weight"] > 0) & regulons["target"].isin(genes["gene"])]
    targets = _group_targets_by_tf(activated["source"], pd.Index(genes["gene"]).get_indexer(activated["target"]))
    enrichment = Enrichment(gene_sets, genes["gene"].tolist(), genes["symbol"].tolist(), settings)
    return enrichment.find_enriched_sets(targets).rename(columns={"source": "regulon"})


def _stack_tables(tables: Mapping[str, pd.DataFrame], key_column: str) -> pd.DataFrame:
    """Concatenate `tables`, with their keys in a first column named `key_column`."""
    nonempty_tables = {name: table for name, table in tables.items() if len(table)} or dict(tables)
    return pd.concat(nonempty_tables, names=[key_column]).reset_index(key_column).reset_index(drop=True)


def _export_edges(
    edges: pd.DataFrame, hub_tfs: pd.Index, stem: str, results: Path, activation_suffix: str = "(+)"
) -> list[str]:
    """Write `edges` as `<stem>.gmt` and `<stem>.graphml` under `results`, and return those relative paths."""
    write_gmt(edges, results / f"{stem}.gmt", activation_suffix)
    write_graphml(edges, hub_tfs, results / f"{stem}.graphml")
    return [f"{stem}.gmt", f"{stem}.graphml"]


def _write_tables(tables: Mapping[str, pd.DataFrame], directory: str, results: Path) -> list[str]:
    """Write each table as `<directory>/<name>.tsv` under `results`, and return those relative paths."""
    for name, table in tables.items():
        write_table(table, results / directory / f"{name}.tsv")
    return [f"{directory}/{name}.tsv" for name in tables]
