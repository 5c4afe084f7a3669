"""An expression matrix as pySCENIC reads it: X unchanged, with every feature under its stored name."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.decisions import collect_decisions, log_decisions
from netmox.io.files import require_existing_path
from netmox.io.matrix.cell_matrix import CellMatrix, prefix_input_errors, require_valid_shape
from netmox.io.matrix.formats import read_stored_matrix
from netmox.io.matrix.value_scale import ValueScale
from netmox.io.symbols import GeneSymbolResolver
from netmox.runtime.errors import InputError, format_names, format_suggestion
from netmox.settings.cells import ReadSettings

log = logging.getLogger(__name__)


def open_pyscenic_matrix(
    path: str | Path, *, transpose: bool = False, cell_id_attribute: str = "", gene_attribute: str = ""
) -> CellMatrix:
    """Open `path` for streaming, with its cells and genes in stored order. Of a repeated gene, the first is read.

    `transpose` applies only to text. `cell_id_attribute` and `gene_attribute` apply only to a loom.
    """
    path = require_existing_path(path)
    settings = ReadSettings(layer="X", genes_in="rows" if transpose else "columns", gene_column=gene_attribute)
    with prefix_input_errors(str(path)), collect_decisions() as decisions:
        stored = read_stored_matrix(path, GeneSymbolResolver(), settings, ())
        require_valid_shape(stored)
        features, cell_table = stored.features, stored.cell_table
        if stored.format == "loom":
            features = _index_by_attribute(features, gene_attribute, "--gene_attribute")
            cell_table = _index_by_attribute(cell_table, cell_id_attribute, "--cell_id_attribute")
    log_decisions(str(path), decisions)
    names = pd.Index([str(name) for name in features.index.tolist()], object)
    if (is_repeat := names.duplicated()).any():
        log.warning("%s: only the first of each repeated gene is read: %s", path, format_names(names[is_repeat]))
    genes = names[~is_repeat].tolist()
    return CellMatrix(
        label=str(path),
        feature_matrix=stored.matrix,
        cell_table=cell_table,
        format=stored.format,
        location=stored.location,
        genes=genes,
        symbols=genes,
        gene_of_feature=np.where(is_repeat, -1, np.cumsum(~is_repeat) - 1).astype(np.int32),
        gene_name_source="stored names",
        scale=ValueScale("scaled", "pySCENIC accepts any finite value"),
        is_scale_inferred=False,
        probed_gene_counts=np.zeros(0, np.int64),
        decisions=decisions,
    )


def _index_by_attribute(table: pd.DataFrame, attribute: str, flag: str) -> pd.DataFrame:
    """Index the loom attributes `table` by `attribute`, the value of the option `flag`, if it is set."""
    if attribute and attribute not in table:
        raise InputError(f"{flag} '{attribute}' is not in the loom file. {format_suggestion(attribute, table)}")
    return table.set_axis(table[attribute].to_numpy()) if attribute else table
