"""Selection of the cell columns that hold the replicates, batches and cell types."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from netmox.io.decisions import record_decision
from netmox.io.samplesheet import Sample
from netmox.io.tables import normalise_column_name
from netmox.preprocessing.labels import CellTables
from netmox.settings.base import format_flag
from netmox.settings.study import DesignSettings

MAX_VALUE_COUNTS = {"sample": 5000, "batch": 2000, "cell_type": 1000}
# Both are in order of preference. Cell type names are compared without separators or case.
DONOR_COLUMNS = ("donor", "donor_id", "patient", "patient_id", "subject", "subject_id", "individual", "animal")
CELL_TYPE_COLUMNS = ("celltype", "celltypes", "cellontologyclass", "cellannotation", "seuratannotations", "annotation")
LANE_SUFFIX = re.compile(r"[ ._-]+(L\d{3}|(lane|tech(nical)?[ ._-]?rep(licate)?)[ ._-]?\d+)$", re.IGNORECASE)


def select_design_columns(
    samples: list[Sample], cells: CellTables, settings: DesignSettings, compared_columns: list[str | None]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return two maps from role (sample, batch, cell_type) to cell column: all known, and the auto-detected ones."""
    keys = {"sample": settings.sample_key, "batch": settings.batch_key, "cell_type": settings.cell_type_key}
    names = {role: None if key.lower() == "none" else key for role, key in keys.items()}
    # Unnamed rows may be lanes or cell types of one donor, so they are not replicates.
    if not settings.sample_key and len(samples) > 1 and all(sample.annotations.get("sample") for sample in samples):
        names["sample"] = _find_donor_column(cells) or "sample"
    # Two groups that are defined by their cell types have none in common.
    is_compared = find_cell_type_column([*compared_columns, *(sample.timepoint_key for sample in samples)])
    name = find_cell_type_column(cells.tables[0].columns)
    if name and not (settings.cell_type_key or is_compared):
        names["cell_type"] = name if 0 < cells.count_values(name) <= MAX_VALUE_COUNTS["cell_type"] else None
    columns = {role: name for role, name in names.items() if name}
    detected_columns = {role: name for role, name in columns.items() if not keys[role]}
    for role, name in detected_columns.items():
        record_decision("design", f"{format_flag(f'{role}_key')} is not set, so the cell column '{name}' is used")
    return columns, detected_columns


def find_annotated_cells(sample: Sample, table: pd.DataFrame, cell_type_key: str) -> np.ndarray:
    """Return whether each cell of `table` has a cell type, even in a column that the design cannot use."""
    name = cell_type_key or find_cell_type_column(table.columns)
    # A samplesheet's cell type labels every barcode, so it does not show that anyone has inspected the cells.
    sheet_columns = {normalise_column_name(column) for column, value in sample.annotations.items() if value}
    if not name or name.lower() == "none" or normalise_column_name(name) in sheet_columns:
        return np.zeros(len(table), dtype=bool)
    return np.asarray(CellTables([table], [f"The sample {sample.sample}"]).get_labels(name).codes >= 0)


def find_cell_type_column(columns: Iterable[object]) -> str | None:
    column_by_key = {re.sub(r"[\W_]", "", str(column).lower()): str(column) for column in reversed(list(columns))}
    return next((column_by_key[name] for name in CELL_TYPE_COLUMNS if name in column_by_key), None)


def _find_donor_column(cells: CellTables) -> str | None:
    return next((name for name in DONOR_COLUMNS if 1 < cells.count_values(name) <= MAX_VALUE_COUNTS["sample"]), None)


def find_origins(cells: CellTables) -> pd.Categorical | None:
    """Return each cell's value of a donor column, or else the index of its file, or None if there is only one.

    Nothing declares these to be replicates, so no test runs over them. Correlations are still centred within them.
    """
    column = _find_donor_column(cells)
    if not column and len(cells.tables) < 2:
        return None
    origins = f"values of the cell column '{column}'" if column else "rows of the samplesheet"
    text = f"--sample-key is not set, so the {origins} are not replicates"
    record_decision("design", f"{text}. If their expression differs, correlations are centred within each")
    file_indices = np.arange(len(cells.tables)).repeat([len(table) for table in cells.tables])
    return cells.get_labels(column) if column else pd.Categorical(file_indices)


def merge_lanes(names: pd.Categorical) -> pd.Categorical:
    """Give one value to the sample `names` that differ only in a lane suffix, such as A_L001 and A_L002."""
    stems = pd.Index([LANE_SUFFIX.sub("", name) for name in names.categories], dtype=object)
    codes, merged_names = stems.where(stems.duplicated(keep=False), names.categories).factorize()
    if len(merged_names) < len(stems):
        record_decision("design", f"{len(stems):,} sample names are lanes of {len(merged_names):,} replicates")
    return pd.Categorical.from_codes(np.append(codes, -1)[names.codes], merged_names)
