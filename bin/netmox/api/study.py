"""An AnnData as the `Study` that the pipeline's steps analyse, streamed from memory or from its backing file."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from anndata import AnnData

from netmox.core.selected_rows import SelectedRows
from netmox.io.decisions import log_decisions
from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.io.matrix.row_selection import gather_rows
from netmox.io.samplesheet import AnnDataSample, Sample
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.dataset import Dataset, open_dataset
from netmox.preprocessing.group import GeneSet, Group
from netmox.preprocessing.normalise import NormalisedRows
from netmox.preprocessing.selection import select_cells_and_genes
from netmox.preprocessing.splitting import create_normalisers
from netmox.preprocessing.study import Study, build_study_cells
from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.cells import PREPROCESS_SECTIONS, NormalisationSettings, PreprocessSettings

log = logging.getLogger(__name__)

PREPROCESS_OPTIONS = {"preset", *(name for section in PREPROCESS_SECTIONS for name in section.model_fields)}
# The cells of an AnnData are already filtered, and regulons use all kept genes, variable or not.
FIXED_OPTIONS = {"no_cell_qc": True, "subsample_above": 0, "n_hvg": 0}


@dataclass(frozen=True)
class StreamedStudy(Study):
    """A study whose groups are rows of one matrix, so that a range of cells takes one read for all groups."""

    kept_matrix: RowReader
    kept_rows: np.ndarray  # The index of each of `kept_cells` in the AnnData.

    def read_rows(self, rows: np.ndarray) -> CsrBlock:
        return gather_rows(self.kept_matrix, rows)


@dataclass(frozen=True)
class _KeptGenes(NormalisedRows):
    """Normalised rows with only the `gene_count` genes that the normaliser keeps."""

    gene_count: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.gene_count


def open_study(
    adata: AnnData | Sample, resolver: GeneSymbolResolver, values: Mapping[str, Any], threads: int
) -> StreamedStudy:
    """Return the cells of `adata` with the genes and log values that a run without cell QC analyses.

    `values` are option values by name. Cells with no counts, or with no label in a grouping column, are not kept.
    """
    read_values = {name: value for name, value in values.items() if name in PREPROCESS_OPTIONS}
    options = Options(read_values | FIXED_OPTIONS, PREPROCESS_SECTIONS)
    sample = adata if isinstance(adata, Sample) else AnnDataSample.from_anndata(adata, "adata")
    dataset = open_dataset([sample], resolver, options)
    _log_warnings(dataset)
    selection = select_cells_and_genes(dataset, resolver, options, threads)
    is_kept, rows = selection.is_kept, np.flatnonzero(selection.samples[0].is_kept)
    if not is_kept.any():
        raise InputError(
            f"No gene is detected in {options[PreprocessSettings].min_cells_per_gene} cells (--min-cells-per-gene), "
            f"among the {len(rows):,} cells that have counts and a value in every grouping column."
        )
    names = list(compress(dataset.genes, is_kept))
    symbols = list(compress(resolver.resolve_symbols(dataset.genes), is_kept))
    genes = GeneSet(names, symbols, selection.is_tf[is_kept].tolist(), [True] * len(names))
    [normaliser] = create_normalisers(dataset, selection, options[NormalisationSettings].target_sum, is_kept)
    matrix, design = _KeptGenes(dataset.matrices[0], normaliser, len(names)), dataset.design
    groups = {
        group: Group(_select_rows(matrix, rows[indices]), genes, design.covariates.iloc[rows[indices]])
        for group, indices in design.covariates.iloc[rows].groupby(design.group_of_cell[0][rows]).indices.items()
    }
    return StreamedStudy(
        group_names=design.group_names,
        group_labels=design.group_labels,
        contrast=list(design.contrast) if design.contrast else None,
        detected_columns=design.detected_columns,
        target_sum=None,
        matrices={index: group.matrix for index, group in groups.items()},
        genes=genes,
        cells=build_study_cells(dataset, selection),
        stored_groups=groups,
        kept_matrix=_select_rows(matrix, rows),
        kept_rows=rows,
    )


def _select_rows(matrix: RowReader, rows: np.ndarray) -> RowReader:
    return matrix if len(rows) == matrix.shape[0] else SelectedRows(matrix, rows)


def _log_warnings(dataset: Dataset) -> None:
    """Log the warnings from opening `dataset`, which a run leaves to its summary."""
    [matrix] = dataset.matrices
    log_decisions(dataset.name, [item for item in [*matrix.decisions, *dataset.decisions] if item.is_warning])
    if matrix.looks_unfiltered:
        log.warning("%s looks unfiltered, so empty droplets are used as cells. Filter the cells first", dataset.name)
