"""Reader of a results directory. A table that the run did not write reads as empty."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from netmox.io.files import open_text, read_json, require_existing_path
from netmox.io.results import layout
from netmox.io.results.layout import FORMAT_VERSION, MANIFEST_PATH
from netmox.io.tables import unescape_formula
from netmox.runtime.errors import InputError, format_names
from netmox.settings.run import NO_METHODS

COMPARISON_KEYS = "contrast within level reference"
CELL_COUNTS = "cells cells_kept too_few_genes high_mito too_many_genes"
# Per table: its required text columns, and its required numeric columns.
REQUIRED_COLUMNS = {
    "network": ("source target", "weight r fdr n_cells_both"),
    "qc/cells": ("dataset sample matrix values", f"{CELL_COUNTS} median_mito_percent"),
    "qc/genes": ("dataset hvg_method", "genes mitochondrial highly_variable tfs working_genes"),
    "qc/groups": ("dataset group skipped", "cells cells_kept"),
    "qc/networks": ("dataset group method note", "usable_tfs usable_genes edges_scored edges"),
    "qc/cell_types": ("dataset cell_type", CELL_COUNTS),
    "qc/distributions": ("dataset sample metric", "low high kept removed"),
    "gene_fates": ("gene symbol fate", "cells_detected"),
    "evaluation/metrics": (
        "dataset group truth method",
        "k precision precision_random precision_pearson precision_degree p_random edges edges_covered precision_both "
        "precision_both_random f1 auprc_at_k",
    ),
    "evaluation/rankings": ("dataset group truth method", "true_edges"),
    "regulons": ("source target", "weight"),
    "motifs": ("tf motif", "position A C G T"),
    "aucell_by_label": ("partition label regulon", "cells mean active_fraction rss rank"),
    "embedding_bins": ("embedding cell_type group", "bin column row x y cells"),
    "aucell_by_embedding": ("regulon", ""),
    "aucell_by_pseudotime": ("branch regulon", "bin pseudotime cells mean active_fraction"),
    "regulon_evidence": ("source target within", "r_within types_seen types_tested"),
    "regulon_status": ("source target status validation chip", ""),
    "shortlist": ("source target within", "rank score stability r_within"),
    "regulator_expression": ("partition label group regulator", "cells detection_fraction mean"),
    "regulon_enrichment": ("regulon library term genes", "targets overlap term_genes fold p fdr"),
    "activity_by_group": ("group regulon", "targets cells mean z rank"),
    "activity_by_cell_type": ("cell_type regulon", "targets cells mean z rank"),
    "activity_by_sample": ("group sample regulon", "targets cells mean z rank"),
    "regulators": (
        "partition label regulator",
        "rank score detection_fraction log_fold_change activity_z motif_enrichment regulon_cluster fdr confident",
    ),
    "composition": ("group cell_type sample", "cells"),
    "comparisons": (f"{COMPARISON_KEYS} test note", "cells_level cells_reference samples_level samples_reference"),
    "contrasts": (f"{COMPARISON_KEYS} regulon changed", "targets difference effect_size p fdr"),
    "edge_changes": (f"{COMPARISON_KEYS} source target change", "r_reference r_level difference fdr"),
    "summary": (
        "group method",
        "edges tfs hubs largest_component tfs_tested go_coherence pathway_enrichment novel novel_random",
    ),
    "hubs": ("group method tf", "targets"),
    "coverage": ("group reference of", "covered total"),
    "novel_edges": ("method source target chip seen_in", "groups best_rank"),
    "persistence": ("within method source target seen_in status", "timepoints testable of longest_run best_rank"),
    "top_edges": ("method source target status validation chip", "rank weight r"),
    "enrichment": ("method source library term genes", "targets overlap term_genes fold p fdr"),
    "genes": ("gene symbol status", "cells_detected"),
}
SITE_TEXT_COLUMNS = ("site_chromosome", "site_motif")  # Optional, and text even if they look like numbers.
MANIFEST_TYPES = {"settings": dict, "references": dict, "warnings": list, "files": list, "netmox": str}


def get_analysis_directory(dataset: str, group: str | None = None) -> str:
    return layout.get_study_directory(dataset) + (f"/groups/{group}" if group else "")


class Results:
    """A results directory, possibly incomplete: only `manifest`, `settings` and `sources` need a finished run."""

    def __init__(self, path: str | Path) -> None:
        self.path = require_existing_path(path)

    @classmethod
    def open_finished(cls, path: str | Path) -> Self:
        """Open the directory `path`, and raise InputError unless it contains a finished run on cells."""
        results = cls(path)
        if not (results.path / MANIFEST_PATH).is_file():
            raise InputError(f"{path} contains no finished run: {MANIFEST_PATH} is missing. Pass a run's `outdir`.")
        manifest = results.manifest
        version = manifest.get("format_version") if isinstance(manifest, dict) else None
        if version != FORMAT_VERSION:
            raise InputError(
                f"The results in {path} have format version {version}, expected {FORMAT_VERSION}. "
                "Open them with the netmox release that wrote them."
            )
        if "mode" in manifest:
            raise InputError(
                f"{path} contains a benchmark ({manifest['mode']}), expected a run on cells. Open its report.html."
            )
        if invalid := [key for key, kind in MANIFEST_TYPES.items() if not isinstance(manifest.get(key), kind)]:
            raise InputError(f"{results.path / MANIFEST_PATH} is damaged: missing or invalid {format_names(invalid)}.")
        has_networks = [name.lower() for name in results.settings.get("methods", ())] != [NO_METHODS]
        for name in ("qc/groups", *["qc/networks"] * has_networks, "qc/cells", "qc/genes"):
            if results.read_table(name).empty:
                raise InputError(f"The results in {path} are incomplete: {name}.tsv is missing or has no rows.")
        return results

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_json(self.path / MANIFEST_PATH)

    @property
    def settings(self) -> dict[str, Any]:
        """The stored option values. Their keys depend on the release that wrote them."""
        return self.manifest["settings"]

    @property
    def sources(self) -> dict[str, dict[str, Any]]:
        """The reference files, by role or by role/name."""
        return self.manifest["references"].get("sources", {})

    @cached_property
    def groups(self) -> pd.DataFrame:
        """All groups in order, including the skipped ones."""
        return self.read_table("qc/groups")

    @cached_property
    def label_columns(self) -> list[str]:
        """The columns of `groups` by which cells were split."""
        names = list(self._read_tsv("qc/groups.tsv", "qc/groups", max_rows=0))
        return names[2 : names.index("cells")]

    @cached_property
    def networks(self) -> pd.DataFrame:
        return self.read_table("qc/networks")

    def read_table(self, name: str) -> pd.DataFrame:
        """Read the table `name` that spans all datasets, such as qc/cells."""
        return self._read_tsv(f"{name}.tsv", name, extra_columns=self.label_columns if name == "qc/groups" else ())

    def read_analysis(self, name: str, dataset: str, group: str | None = None) -> pd.DataFrame:
        return self._read_tsv(f"{get_analysis_directory(dataset, group)}/{name}.tsv", name)

    def read_network(self, dataset: str, group: str, method: str, max_rows: int | None = None) -> pd.DataFrame:
        relative_path = layout.get_network_path(dataset, group, method)
        require_existing_path(self.path / relative_path)
        return self._read_tsv(relative_path, "network", max_rows)

    def read_edge_columns(self, relative_path: str, names: Iterable[str]) -> pd.DataFrame:
        """Read all rows of the edge table at `relative_path`, with its source, its target and those of `names` it has.

        For a large table, this is several times faster than `read_network`.
        """
        header, endpoints = self._read_tsv(relative_path, "network", max_rows=0), ["source", "target"]
        columns = [*endpoints, *(name for name in names if name in header)]
        if not (path := self.path / relative_path).exists():
            return header[columns]
        conversion = pyarrow.csv.ConvertOptions(
            include_columns=columns, column_types=dict.fromkeys(endpoints, pa.dictionary(pa.int32(), pa.string()))
        )
        parsing = pyarrow.csv.ParseOptions(delimiter="\t", newlines_in_values=True)
        try:
            table = pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False), parsing, conversion)
        except pa.ArrowInvalid as error:
            raise InputError(f"{path} is damaged: {str(error).strip().rstrip('.')}.") from None
        edges = table.to_pandas(use_threads=False)
        return edges.assign(**{name: _parse_text_column(edges[name]) for name in endpoints})

    def read_gene_fates(self, dataset: str) -> pd.DataFrame:
        """Read the filtering outcome of each gene of `dataset`. `aliases` is empty for results of 0.2.0."""
        relative_path = layout.get_gene_fates_path(dataset)
        has_aliases = "aliases" in self._read_tsv(relative_path, "gene_fates", max_rows=0)
        fates = self._read_tsv(relative_path, "gene_fates", extra_columns=["aliases"] * has_aliases)
        return fates if has_aliases else fates.assign(aliases="")

    def _read_tsv(
        self, relative_path: str, kind: str, max_rows: int | None = None, extra_columns: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Read a table that must have `REQUIRED_COLUMNS[kind]` and the text columns `extra_columns`."""
        text_columns, numeric_columns = (names.split() for names in REQUIRED_COLUMNS[kind])
        if not (path := self.path / relative_path).exists():
            dtypes = dict.fromkeys(text_columns, object) | dict.fromkeys(numeric_columns, float)
            return pd.DataFrame(columns=list(dtypes)).astype(dtypes)
        text_columns += extra_columns
        try:
            with open_text(path) as file:
                options = {"keep_default_na": False, "na_values": [""], "low_memory": False, "nrows": max_rows}
                table = pd.read_csv(
                    file, sep="\t", dtype=dict.fromkeys([*text_columns, *SITE_TEXT_COLUMNS], object), **options
                )
            if missing := [name for name in text_columns + numeric_columns if name not in table]:
                raise ValueError(f"it has no column {format_names(missing, 3)}")
            for name in numeric_columns:
                table[name] = pd.to_numeric(table[name])
        except ValueError as error:
            raise InputError(f"{path} is damaged: {str(error).strip().rstrip('.')}.") from None
        for name in text_columns:
            table[name] = _parse_text_column(table[name])
        return table


def _parse_text_column(column: pd.Series) -> pd.Series:
    """Remove the quotes that `escape_formula` prepends in `column`. NaN, from an empty field, gives an empty string."""
    codes, texts = pd.factorize(column)
    return pd.Series(np.array([*map(unescape_formula, texts), ""], dtype=object)[codes], column.index, dtype=object)
