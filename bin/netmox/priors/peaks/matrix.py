"""The peak counts in a multiome or ATAC matrix: a 10x h5, h5mu or h5ad file, an AnnData or a MuData."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.io.matrix.cell_matrix import prefix_input_errors
from netmox.io.matrix.feature_types import classify_features
from netmox.io.matrix.formats import HDF5_SUFFIXES, read_stored_matrix
from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import normalise_column_name
from netmox.priors.annotation import UCSC_ASSEMBLY_NAMES
from netmox.priors.assemblies import CHROMOSOME_LENGTHS
from netmox.priors.peaks.intervals import find_coordinate_columns, parse_peak, tabulate_peaks
from netmox.runtime.errors import InputError, format_names
from netmox.settings.cells import ReadSettings

PEAK_TYPES = ("peaks", "peak", "atac", "scatac", "chromatin", "chromatin_accessibility", "accessibility")


@dataclass(frozen=True)
class PeakMatrix:
    """A row reader of cells x features, some of which are peaks."""

    label: str
    feature_matrix: RowReader
    cell_table: pd.DataFrame
    peaks: pd.DataFrame  # Indexed by the feature's column.
    assembly: str | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.feature_matrix.shape

    def read(self, start: int, stop: int) -> CsrBlock:
        """Return the cells `start:stop`. Raise InputError if a value is negative, since 0 must mean no fragment."""
        with prefix_input_errors(self.label):
            block = self.feature_matrix.read(start, stop)
            if block.indices.max(initial=0) >= self.shape[1]:
                raise ValueError(f"a feature index is {block.indices.max()}, expected < {self.shape[1]}")
            if not (minimum := block.values.min(initial=0)) >= 0:
                raise InputError(f"The peak matrix has the value {minimum:g}, expected counts or other values >= 0.")
        return block


def is_peak_matrix(source: Any) -> bool:
    """Distinguish a matrix from a text file of coordinates. `source` is a Path or an object in memory."""
    return not isinstance(source, Path) or source.name.lower().endswith(HDF5_SUFFIXES) or h5py.is_hdf5(source)


def open_peak_matrix(source: Any) -> PeakMatrix:
    """Open `source`, a Path, an AnnData or a MuData, and read the coordinates of its peaks."""
    label = str(source) if isinstance(source, Path) else type(source).__name__
    with prefix_input_errors(label):
        settings = ReadSettings(modality=_select_peak_modality(_list_modalities(source)))
        matrix, features, cell_table, *_ = read_stored_matrix(source, GeneSymbolResolver(), settings, ())
        if tuple(matrix.shape) != (len(cell_table), len(features)) or 0 in matrix.shape:
            raise ValueError(f"its shape is {matrix.shape}, with {len(cell_table)} cells and {len(features)} features")
        peaks = _locate_features(features)
    genomes = features["genome"].iloc[peaks.index].astype(str).unique() if "genome" in features else []
    assembly = UCSC_ASSEMBLY_NAMES.get(genomes[0], genomes[0]) if len(genomes) == 1 else None
    return PeakMatrix(label, matrix, cell_table, peaks, assembly if assembly in CHROMOSOME_LENGTHS else None)


def _list_modalities(source: Any) -> list[str]:
    if not isinstance(source, Path):
        return list(getattr(source, "mod", ()))
    with h5py.File(source, "r") as file:
        return list(file.get("mod", ()))


def _select_peak_modality(names: Collection[str]) -> str:
    """Return the one of a MuData's modality `names` that denotes peaks, or '' if there are fewer than two names."""
    if len(names) < 2:
        return ""
    if len(candidates := [name for name in names if normalise_column_name(name) in PEAK_TYPES]) != 1:
        raise InputError(f"Expected one modality named atac or peaks, found: {format_names(names)}.")
    return candidates[0]


def _locate_features(features: pd.DataFrame) -> pd.DataFrame:
    """Return the coordinates of those `features` that are peaks, from their names or else from three columns."""
    names = features.index.astype(str).tolist()
    peaks = [parse_peak([name]) for name in names]
    # The gene IGHV3-30-3 is named like a region.
    if sum(peak[1] <= peak[2] for peak in peaks if peak) < 0.9 * len(names):
        types = classify_features(features, names)
        peaks = [
            peak if normalise_column_name(kind) in PEAK_TYPES else None for peak, kind in zip(peaks, types, strict=True)
        ]
    columns = find_coordinate_columns(list(map(str, features)))
    if not any(peaks) and None not in columns:
        peaks = [parse_peak(list(map(str, row))) for row in features.iloc[:, columns].to_numpy(object)]
        widths = [peak[2] - peak[1] for peak in peaks if peak]
        peaks = peaks if widths and np.median(widths) <= 3000 else []  # A table of genes has these columns too.
    if not (rows := {index: peak for index, peak in enumerate(peaks) if peak}):
        raise InputError(
            f"None of the {len(names):,} features ({format_names(names, 3)}) is a peak. --open-chromatin expects "
            "names such as chr1:100-600, or the columns chrom, start and end."
        )
    if inverted := [names[index] for index, (_, start, end) in rows.items() if end < start]:
        raise InputError(f"The peak {inverted[0]} ends before its start.")
    return tabulate_peaks(list(rows.values())).set_axis(list(rows))
