"""An expression matrix of any format, with distinct gene symbols and validated values."""

import csv
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal.igzip_lib import IsalError

from netmox.io.decisions import Decision, collect_decisions
from netmox.io.files import require_existing_path
from netmox.io.matrix import value_scale
from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.io.matrix.features import map_features, require_regulators
from netmox.io.matrix.formats import read_stored_matrix
from netmox.io.matrix.storage import StoredMatrix
from netmox.io.matrix.value_scale import VALUE_KIND_DESCRIPTIONS, ProbedCell, ValueKind, ValueScale
from netmox.io.symbols import GeneSymbolResolver
from netmox.runtime.errors import InputError
from netmox.runtime.jit import kernel
from netmox.settings.cells import ReadSettings

MAX_VALUE = 1e15  # Products of two values are summed in float32.
MAX_EMPTY_DROPLET_GENES = 200
MIN_TRANSCRIPTOME_GENES = 5000
READER_ERRORS: tuple[Any, ...] = (
    *(OSError, EOFError, LookupError, TypeError, ValueError, OverflowError, RuntimeError),
    *(csv.Error, IsalError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True)
class CellMatrix:
    """A row reader of cells x distinct genes, whose blocks contain no zero, duplicate gene or invalid value."""

    label: str
    feature_matrix: RowReader
    cell_table: pd.DataFrame
    format: str
    location: str
    genes: list[str]
    symbols: list[str]  # Equal to `genes`, unless those keep the spelling of the TF list.
    gene_of_feature: np.ndarray  # Each feature's index in `genes`, or -1.
    gene_name_source: str
    scale: ValueScale
    is_scale_inferred: bool  # If so, each read checks that log values are plausible.
    probed_gene_counts: np.ndarray  # The number of detected genes in each probed cell.
    decisions: list[Decision]
    open_cell_arrays: Callable[[], Mapping[str, Any]] = dict

    @property
    def kind(self) -> ValueKind:
        return self.scale.kind

    @property
    def can_be_unfiltered(self) -> bool:
        """Whether the matrix could be a counting tool's raw output, unlike a gene panel or log values."""
        return len(self.genes) >= MIN_TRANSCRIPTOME_GENES and self.kind in ("counts", "linear")

    @property
    def looks_unfiltered(self) -> bool:
        """Whether most probed barcodes have too few genes to be cells."""
        is_empty = self.probed_gene_counts < MAX_EMPTY_DROPLET_GENES
        return self.can_be_unfiltered and 2 * int(is_empty.sum()) > len(is_empty)

    @property
    def shape(self) -> tuple[int, int]:
        return self.feature_matrix.shape[0], len(self.genes)

    def format_summary(self) -> str:
        size = f"{self.shape[0]:,} cells and {self.shape[1]:,} genes ({self.gene_name_source})"
        return f"{self.label}: {size}; {self.location} contains {VALUE_KIND_DESCRIPTIONS[self.kind]}"

    def read(self, start: int, stop: int) -> CsrBlock:
        """Return the cells `start:stop`. Raise InputError for a value that is not finite or contradicts `scale`."""
        is_inferred_log = self.kind == "log" and self.is_scale_inferred
        min_value = -MAX_VALUE if self.kind == "scaled" else 0.0
        max_value = float(value_scale.MAX_LOG_VALUE) if is_inferred_log else MAX_VALUE
        with prefix_input_errors(self.label):
            block, is_counts = self.feature_matrix.read(start, stop), self.kind == "counts"
            row, entry = _merge_features(*block, self.gene_of_feature, len(self.genes), min_value, max_value, is_counts)
            if row >= 0:
                raise InputError(self._describe_invalid_entry(start + row, block.indices[entry], block.values[entry]))
            if is_inferred_log and (count_row := value_scale.find_count_row(block)) is not None:
                barcode, advice = self.cell_table.index[start + count_row], value_scale.MIXTURE_ADVICE
                raise InputError(f"The matrix mixes counts (cell {barcode}) with log values. {advice}")
        return CsrBlock(block.indptr, block.indices[:entry], block.values[:entry])

    def _describe_invalid_entry(self, row: int, feature: int, value: float) -> str:
        barcode, feature_count = self.cell_table.index[row], len(self.gene_of_feature)
        if feature >= feature_count:
            return f"The matrix is damaged: cell {barcode} has feature index {feature}, expected < {feature_count}."
        entry = f"Cell {barcode} has the value {value:g} for {self.genes[self.gene_of_feature[feature]]}"
        if not abs(value) <= MAX_VALUE:
            return f"{entry}. Values must be finite, with a magnitude of at most {MAX_VALUE:g}."
        advice = " If it mixes counts with log values, provide counts for all cells."
        advice += " If all values are fractional counts or TPM, pass --values linear."
        return f"{entry}, but the matrix is read as {VALUE_KIND_DESCRIPTIONS[self.kind]}.{advice if value > 0 else ''}"


@kernel
def _merge_features(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    gene_of_feature: np.ndarray,
    gene_count: int,
    min_value: float,
    max_value: float,
    requires_integers: bool,
) -> tuple[int, int]:
    """Map the CSR arrays from features to genes in place, summing duplicates and dropping zeros and non-genes.

    Return -1 and the number of remaining entries, or else the row and the entry index of the first invalid entry.
    """
    entry_of_gene = np.zeros(gene_count, np.uint32)  # 1 + the index of the gene's latest output entry
    start, output_count = np.uint64(0), np.uint64(0)
    for row in range(len(indptr) - 1):
        stop, output_start = np.uint64(indptr[row + 1]), output_count
        for entry in range(start, stop):
            feature, value = indices[entry], values[entry]
            if feature >= len(gene_of_feature):
                return row, int(np.int64(entry))
            if gene_of_feature[feature] < 0 or value == 0:
                continue
            if not min_value <= value <= max_value or (requires_integers and value != np.floor(value)):
                return row, int(np.int64(entry))
            gene = np.uint32(gene_of_feature[feature])
            if entry_of_gene[gene] > output_start:
                values[entry_of_gene[gene] - 1] += value
            else:
                indices[output_count], values[output_count] = gene, value
                output_count += np.uint64(1)
                entry_of_gene[gene] = output_count
        indptr[row + 1], start = output_count, stop
    return -1, int(np.int64(output_count))


def open_cell_matrix(
    source: Any,
    resolver: GeneSymbolResolver,
    settings: ReadSettings,
    *,
    barcodes: Collection[str] = (),
    keep_names: bool = False,
) -> CellMatrix:
    """Open `source`: a path, an AnnData, a MuData or a DataFrame. Known `barcodes` help to detect its orientation.

    `keep_names` disables the restoration of gene symbols, for a benchmark whose other files use the stored names.
    """
    source = require_existing_path(source) if isinstance(source, str | Path) else source
    label = str(source) if isinstance(source, Path) else type(source).__name__
    with prefix_input_errors(label), collect_decisions() as decisions:
        stored = read_stored_matrix(source, resolver, settings, barcodes)
        require_valid_shape(stored)
        matrix, features, cell_table, format_name, location, open_cell_arrays = stored
        mapping = map_features(features, resolver, settings, keep_names=keep_names)
        require_regulators(mapping.genes, resolver)
        probed_cells = _probe_gene_values(matrix, mapping.gene_of_feature >= 0)
        scale = _select_scale(probed_cells, cell_table.index, settings)
    gene_counts, is_inferred = np.array([len(cell.values) for cell in probed_cells]), settings.values == "auto"
    storage = label, matrix, cell_table, format_name, location
    return CellMatrix(*storage, *mapping, scale, is_inferred, gene_counts, decisions, open_cell_arrays)


def require_valid_shape(stored: StoredMatrix) -> None:
    """Raise InputError if the matrix of `stored` is empty, or lacks a name for a cell or a feature."""
    shape, cell_count, feature_count = tuple(stored.matrix.shape), len(stored.cell_table), len(stored.features)
    matrix_shape = f"The matrix has {shape[0]:,} cells and {shape[1]:,} features"
    if shape != (cell_count, feature_count):
        raise InputError(f"{matrix_shape}, but {cell_count:,} cell names and {feature_count:,} feature names.")
    if 0 in shape:
        raise InputError(f"{matrix_shape}, expected at least one of each.")


def _probe_gene_values(matrix: RowReader, is_gene: np.ndarray) -> list[ProbedCell]:
    """Read a sample of the cells of `matrix`, or none of a large CSC matrix of counts, to avoid its transposition."""
    if hasattr(matrix, "gene_reader"):
        genes = value_scale.probe_cells(matrix.gene_reader)
        if all(value_scale.are_integers(gene.values) and (gene.values > 0).all() for gene in genes):
            return []
    return value_scale.probe_cells(matrix, is_gene)


def _select_scale(probed_cells: list[ProbedCell], barcodes: pd.Index, settings: ReadSettings) -> ValueScale:
    """Return the scale that --values sets, or else the one inferred from `probed_cells`."""
    if settings.values == "auto":
        return value_scale.classify_values(probed_cells, barcodes)
    with suppress(InputError):  # --values also overrides the error for a mixture of scales.
        if (inferred := value_scale.classify_values(probed_cells, barcodes)).kind == settings.values:
            return ValueScale(settings.values, "set by --values", inferred.log_base)
    return ValueScale(settings.values, "set by --values")


@contextmanager
def prefix_input_errors(label: str) -> Iterator[None]:
    """Prefix each InputError with `label`, and convert the errors that a damaged file causes in a library to one."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if label in str(error) else f"{label}: {error}") from None
    except READER_ERRORS as error:
        raise InputError(f"{label} cannot be read. It may be damaged or truncated ({error}).") from error
