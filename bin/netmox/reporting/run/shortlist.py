"""The section and the finding on the edges that are worth an experiment."""

from collections.abc import Iterator

from netmox.analysis.shortlist import MAX_FDR, MAX_PROMOTER_RANK, MIN_STABILITY, evaluate_criteria
from netmox.reporting.page import Block, Link, Section, Text, Widget
from netmox.reporting.run.formatting import NO_ANALYSES, format_count, join_names, join_parts, link_regulator
from netmox.reporting.run.view import DatasetView, RunView

MAX_NAMED_EDGES = 3


def build_section(run: RunView) -> Section:
    return Section("Edges to test", [run.build_dataset_dropdown(_build_blocks)], "Shortlist")


def describe_finding(dataset: DatasetView) -> Iterator[Text]:
    """Count the shortlist of `dataset`, if it has edges, and name the best edge of each of its first TFs."""
    if len(edges := dataset.read_analysis("shortlist")):
        best_edges = edges.drop_duplicates("source").head(MAX_NAMED_EDGES).itertuples()
        names: list[list[str | Link]] = [
            [link_regulator(edge.source), "\u00a0→\u00a0", dataset.link_gene(edge.target)] for edge in best_edges
        ]
        text = [f"The shortlist has {format_count(len(edges), 'edge')}, such as ", *join_parts(names), "."]
        yield Text(text, "finding", "To test.", "shortlist")


def describe_criteria(dataset: DatasetView) -> dict[str, str]:
    """Describe each criterion that the shortlist of `dataset` applied, as a clause on edges."""
    has_peak_sites = "site_start" in dataset.regulon_edges
    clauses = {
        "stable": f"have a stability of at least {MIN_STABILITY:g}",
        "site": f"have a promoter among the best {MAX_PROMOTER_RANK:.0%} for the TF's motif"
        + " or as good a site in a linked peak" * has_peak_sites,
        "within": f"are positively correlated within a cell type (FDR {MAX_FDR:g})",
    }
    return {name: clauses[name] for name in evaluate_criteria(dataset.regulon_edges)}


def _build_blocks(dataset: DatasetView) -> list[Block]:
    """Build the number of edges of `dataset` that each criterion leaves, and the table of those that meet all."""
    if dataset.read_analysis("regulon_evidence").empty:
        return [Text(_explain_missing_shortlist(dataset), "absent")]
    clauses, counts = describe_criteria(dataset), evaluate_criteria(dataset.regulon_edges).cummin(axis=1).sum()
    steps = [f"{counts[name]:,}{' of those' * bool(index)} {clauses[name]}" for index, name in enumerate(clauses)]
    text = (
        f"Of the regulons' {format_count(len(dataset.regulon_edges), 'edge')}, {join_names(steps)}. These are "
        "hypotheses, ranked by the product of that evidence."
    )
    text += " The references have no motifs, so no site is required." * ("site" not in clauses)
    if "within" not in clauses:
        text += " No cell types could be tested (--cell-type-key), so an edge may only link two markers of one type."
    if "status" in dataset.regulon_edges:
        text += " The databases have no part in the ranking: a curated edge makes a positive control."
    if not counts.iloc[-1]:
        return [Text(text), Text("No edge meets every criterion.", "absent")]
    return [Text(text), Widget("shortlist", dataset.index)]


def _explain_missing_shortlist(dataset: DatasetView) -> str:
    if dataset.read_analysis("composition").empty:
        return NO_ANALYSES
    if dataset.run.settings.get("regulons"):
        return "There is no shortlist, because the regulons were given (--regulons) and so have no stability."
    if dataset.read_analysis("regulons").empty:
        return "There is no shortlist, because no TF has a regulon."
    return "The netmox version that wrote these results made no shortlist."
