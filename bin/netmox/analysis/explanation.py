"""Explanations of why a gene or an edge is in a group's stored networks, or at which step it was dropped."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from netmox.analysis.glossary import STATUS_DESCRIPTIONS
from netmox.analysis.sites import SITE_COLUMNS, describe_site
from netmox.io.results.reader import Results
from netmox.io.symbols import ENSEMBL_ID
from netmox.methods.registry import METHODS
from netmox.runtime.errors import format_names

MAX_LISTED_GENES = 8
SHARED_COLUMNS = ("r", "fdr", "n_cells_both", "r_within_type", "separates_types", "samples_seen", "samples_tested")
EdgeRow = Mapping[str, Any]


def find_gene(name: str, genes: pd.DataFrame) -> pd.Series | None:
    """Find the row of `genes` for `name`: by gene or symbol, then ignoring case, then by alias or Ensembl ID."""
    for normalise in (str, str.upper):
        for column in ("gene", "symbol"):
            if len(rows := genes[genes[column].map(normalise) == normalise(name)]):
                return rows.iloc[0]
    alias = (match[1] if (match := ENSEMBL_ID.fullmatch(name.upper())) else name).upper()
    rows = genes[[alias in aliases.split("|") for aliases in genes["aliases"]]]
    return rows.iloc[0] if len(rows) else None


def compute_detection_threshold(min_detected: int, cell_count: int) -> int:
    """Return how many of `cell_count` cells must detect a usable gene: `min_detected`, capped at a quarter."""
    return max(-(-min(4 * min_detected, cell_count) // 4), 1)


def describe_gene_filtering(gene: pd.Series, settings: Mapping[str, Any]) -> str:
    """Say whether `gene`, a row of qc/gene_fates, is a TF, and which filter of the run's `settings` dropped it."""
    family_template = "was dropped with the {} genes, which --keep-mito-ribo keeps"
    fates = {
        "too_few_cells": f"was dropped by the gene filter (--min-cells-per-gene {settings['min_cells_per_gene']})",
        "mitochondrial": family_template.format("mitochondrial"),
        "ribosomal": family_template.format("ribosomal protein"),
        "not_variable": f"was dropped by the selection of variable genes (--n-hvg {settings['n_hvg']})",
        "working": "was among the analysed genes",
    }
    role = "is a TF" if gene["is_tf"] else "is not in the references' TF list (--tfs), so it can only be a target"
    fate = fates.get(gene["fate"], f"was dropped ({gene['fate']})")
    return f"{gene['gene']} {role}. It is detected in {gene['cells_detected']:,} of the kept cells, and {fate}."


@dataclass
class GroupExplainer:
    """Sentences about a gene or an edge in one group, from the stored results alone."""

    results: Results
    dataset: str
    group: str
    cell_count: int
    methods: list[str]
    """The methods to report on. The group's other networks still supply correlations."""

    @cached_property
    def genes(self) -> pd.DataFrame:
        return self.results.read_analysis("genes", self.dataset, self.group).set_index("gene")

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """The group's rows of qc/networks.tsv, indexed by method."""
        rows = self.results.networks
        return rows[(rows["dataset"] == self.dataset) & (rows["group"] == self.group)].set_index("method")

    @cached_property
    def networks(self) -> dict[str, pd.DataFrame]:
        tables = {method: self.results.read_network(self.dataset, self.group, method) for method in self.sizes.index}
        return {method: table.assign(rank=table.index + 1) for method, table in tables.items()}

    def select_edges(self, gene: str, target: str | None) -> dict[str, pd.DataFrame]:
        """Select each method's row of the edge `gene` -> `target` or, if `target` is None, all edges of `gene`."""
        return {
            method: table[
                (table["source"] == gene) | (table["target"] == gene)
                if target is None
                else (table["source"] == gene) & (table["target"] == target)
            ]
            for method, table in self.networks.items()
        }

    def describe_exclusion(self, gene: str) -> str:
        """Say why no method could use `gene` in this group. Return '' if it is usable or has no record."""
        if gene not in self.genes.index:
            return ""
        record, min_detected = self.genes.loc[gene], self.results.settings["min_detected"]
        threshold = compute_detection_threshold(min_detected, self.cell_count)
        return {
            "too_few_cells": f"{gene} was dropped by the detection threshold: {record['cells_detected']:,} of these "
            f"cells detect it, and it needs {threshold:,} (--min-detected {min_detected}).",
            "constant": f"{gene} was dropped, as it has the same value in all these cells.",
            "not_in_every_sample": f"{gene} was dropped, as one of this group's samples does not list it.",
        }.get(record["status"], "")

    def explain_gene(self, gene: str) -> Iterator[str]:
        """Yield lines on the detection of `gene`, and on its targets and regulators under each method."""
        if reason := self.describe_exclusion(gene):
            yield reason
            return
        record, edges = self.genes.loc[gene] if gene in self.genes.index else None, self.select_edges(gene, None)
        is_tf = record is not None and record["is_tf"]
        if record is not None:
            strongest = f" Its strongest correlation is r = {record['best_r']:.3f} (FDR {record['best_fdr']:.2g})."
            motif = " The references have no motif for it." if record.get("has_motif") == 0 else ""
            yield f"{record['cells_detected']:,} of these cells detect it.{strongest + motif if is_tf else ''}"
        for method in self.methods:
            outgoing, incoming = (edges[method][edges[method][column] == gene] for column in ("source", "target"))
            parts = [_summarise_neighbours(outgoing, "target", "target")] if len(outgoing) else []
            parts += [f"no target, as {self._explain_no_target(record, method)}"] if is_tf and outgoing.empty else []
            parts += [_summarise_neighbours(incoming, "source", "regulator")] if len(incoming) else []
            yield f"{method}: {'; '.join(parts) or 'in none of its published edges'}."

    def explain_edge(self, source: str, target: str) -> Iterator[str]:
        """Yield lines on the evidence for the edge, its status in the truth sets, and its rank under each method."""
        if reasons := [reason for gene in (source, target) if (reason := self.describe_exclusion(gene))]:
            yield from reasons
            return
        edges = self.select_edges(source, target)
        rows = {method: table.to_dict("records")[0] for method, table in edges.items() if len(table)}
        any_row = next(iter(rows.values()), None)
        shared_columns = [name for name in any_row or () if name in SHARED_COLUMNS]
        yield from _format_evidence(any_row or {}, shared_columns)
        top_edges = self.results.read_analysis("top_edges", self.dataset, self.group)
        top_edges = top_edges[(top_edges["source"] == source) & (top_edges["target"] == target)]
        has_truth = any(key.startswith(("validation/", "chip/")) for key in self.results.sources)
        if has_truth and any_row and len(self.genes) and top_edges.empty:
            edge_count = self.results.settings["analysis_edges"]
            yield f"Databases: not looked up, as it is in no network's best {edge_count:,} (--analysis-edges)."
        elif has_truth and len(top_edges):
            status, *set_names = top_edges.iloc[0][["status", "validation", "chip"]]
            suffix = f" ({', '.join(filter(None, set_names))})" if any(set_names) else ""
            yield f"Databases: {STATUS_DESCRIPTIONS.get(status, status)}{suffix}."
        for method in self.methods:
            if row := rows.get(method):
                yield f"{method}: rank {row['rank']:,} of {self.sizes['edges_scored'][method]:,}."
                if row.get("support") == "dataset":
                    yield "  Only the dataset supports it: the correlation is not significant in this group's cells."
                columns = [name for name in row if name not in ("source", "target", "rank", *shared_columns)]
                columns = [name for name in columns if name not in SITE_COLUMNS]
                yield from (f"  {line}" for line in _format_evidence(row, columns))
                if site := describe_site(row):
                    yield f"  {site}"
            else:
                yield f"{method}: absent, as {self._explain_absent_edge(any_row, method)}."

    def _is_truncated(self, method: str) -> bool:
        """Return whether `method` scored more edges than --max-edges let it publish."""
        return bool(self.sizes["edges_scored"][method] > self.sizes["edges"][method])

    def _format_fusion_rule(self, method: str) -> str:
        """Name the threshold of the fusion `method`, and the dataset's part in it if the network has one."""
        rule = f"--fusion-max-fdr {self.results.settings['fusion_max_fdr']:g}"
        suffix = " in this group, nor in the dataset with both genes expressed and no opposite trend here"
        return rule + suffix * self._has_dataset_support(method)

    def _has_dataset_support(self, method: str) -> bool:
        """Return whether the network of `method` may hold edges that only the dataset supports."""
        return "support" in self.networks[method]

    def _explain_no_target(self, record: Any, method: str) -> str:
        """Say why the TF of `record`, a row of the group's gene table, has no published target under `method`."""
        settings = self.results.settings
        if (edge_count := record.get(f"edges_{method}", 0)) > 0:
            return f"all its {edge_count:,.0f} edges rank below the {settings['max_edges']:,} published (--max-edges)"
        if _is_aenetmox(method) and record["candidates"]:
            return f"its {record['candidates']:,.0f} candidates were cut with the filter (--max-candidates)"
        if _is_aenetmox(method):
            return f"none of its correlations is a candidate ({_format_candidate_rule(settings)})"
        if _is_fusion(method):
            return f"none of its correlations passes {self._format_fusion_rule(method)}"
        if method == "scenic":
            return "SCENIC's pruning, which requires enough targets and an enriched motif, kept none of its modules"
        return "the method scored no edge for it"

    def _explain_absent_edge(self, row: EdgeRow | None, method: str) -> str:
        """Say why `method` did not publish an edge. `row` is that edge in another method's table, if one has it."""
        settings, is_truncated = self.results.settings, self._is_truncated(method)
        if _is_aenetmox(method) and row:
            if abs(row["r"]) < settings["min_correlation"] or row["fdr"] > settings["max_fdr"]:
                return f"its correlation is too weak for a candidate ({_format_candidate_rule(settings)})"
            if not is_truncated:
                return "this candidate was cut with the filter (--max-candidates, --max-targets)"
        fails_fdr = row["fdr"] > settings["fusion_max_fdr"] if row else not is_truncated
        if is_truncated and self._has_dataset_support(
            method
        ):  # The dataset may support an edge that was not published.
            fails_fdr = False
        if _is_fusion(method) and fails_fdr and (row or len(self.genes)):
            return f"its correlation does not pass {self._format_fusion_rule(method)}"
        if is_truncated:
            published, scored = self.sizes.loc[method, ["edges", "edges_scored"]]
            return f"it is not among the {published:,} published of {scored:,} scored edges (--max-edges)"
        if _is_aenetmox(method) and len(self.genes):
            rule = _format_candidate_rule(settings)
            return f"it is no candidate ({rule}), or was cut with the filter (--max-candidates)"
        return "the method did not score it"


def _is_aenetmox(method: str) -> bool:
    """Return whether `method` is AENetMoX or one of its ablations."""
    return method in METHODS and METHODS[method].module == METHODS["aenetmox"].module


def _is_fusion(method: str) -> bool:
    """Return whether `method` is fusion or a variant with its settings, such as fusion_local."""
    return method in METHODS and METHODS[method].settings is METHODS["fusion"].settings


def _format_candidate_rule(settings: Mapping[str, Any]) -> str:
    return f"--min-correlation {settings['min_correlation']:g}, --max-fdr {settings['max_fdr']:g}"


def _summarise_neighbours(edges: pd.DataFrame, column: str, noun: str) -> str:
    """Format the number of ranked `edges` with `noun`, followed by the first genes in their `column`."""
    count = f"{len(edges):,} {noun}{'s' * (len(edges) > 1)}"
    return f"{count}, the best at rank {edges['rank'].iloc[0]:,} ({format_names(edges[column], MAX_LISTED_GENES)})"


def _format_evidence(row: EdgeRow, columns: list[str]) -> list[str]:
    """Format the nonmissing `columns` of an edge's `row` as wrapped lines of name=value."""
    values = {name: ("yes" if row[name] else "no") if isinstance(row[name], bool) else row[name] for name in columns}
    texts = [f"{name}={value:{'.3g' * isinstance(value, float)}}" for name, value in values.items() if pd.notna(value)]
    return textwrap.wrap("  ".join(texts), 100, break_on_hyphens=False)
