"""pySCENIC's adjacencies: the table of TF, target and importance, and the correlations that sign its edges."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from netmox.io.edges.text import read_edge_text
from netmox.io.output_stream import open_output_stream
from netmox.io.signatures.signature import get_format_suffix
from netmox.io.tables import read_rows, unescape_formula, write_rows
from netmox.methods.scenic.modules import classify_correlations
from netmox.runtime.errors import InputError, format_names

if TYPE_CHECKING:
    from netmox.io.matrix.cell_matrix import CellMatrix

log = logging.getLogger(__name__)

MIN_CORRELATION = 0.03
TRANSPOSE_HINT = "A CSV or TSV matrix with a row per gene needs --transpose, and any other must not have it."


def read_adjacency_table(path: Path) -> pd.DataFrame:
    """Read TF, target, importance and, if `add_cor` wrote it, regulation. TF and target share sorted categories.

    The importance of a signed weight is its magnitude. A repeated edge keeps its highest importance.
    """
    edges = read_edge_text(path, None)
    if edges.shape[1] < 3:
        raise InputError(f"{path} has no score column, expected the columns TF, target and importance.")
    endpoints = [edges.iloc[:, column].cat for column in (0, 1)]
    names = [[unescape_formula(name.strip()) for name in column.categories] for column in endpoints]
    genes = pd.Index(sorted({*names[0], *names[1]}), object)
    tfs, targets = (genes.get_indexer(labels)[column.codes] for labels, column in zip(names, endpoints, strict=True))
    importances = np.abs(edges.iloc[:, 2].to_numpy(float))
    if len(invalid := np.flatnonzero(~np.isfinite(importances))):
        edge = f"{genes[tfs[invalid[0]]]} to {genes[targets[invalid[0]]]}"
        raise InputError(f"{path}: the edge from {edge} has a missing or infinite importance.")
    table = pd.DataFrame(
        {
            "TF": pd.Categorical.from_codes(tfs, genes),
            "target": pd.Categorical.from_codes(targets, genes),
            "importance": importances,
        }
    )
    if {"regulation", "rho"} <= set(next(read_rows(path))[1]):
        table["regulation"] = classify_correlations(read_edge_text(path, "regulation").iloc[:, 2].to_numpy(float), 0)
    if repeat_count := np.count_nonzero(np.diff(np.sort(tfs * len(genes) + targets)) == 0):
        log.warning("%s: dropped %s duplicate edges, keeping the highest importance", path, f"{repeat_count:,}")
        table = table.sort_values("importance", ascending=False, kind="stable").drop_duplicates(["TF", "target"])
    return table


def add_correlations(table: pd.DataFrame, cells: "CellMatrix", *, mask_dropouts: bool, threads: int) -> pd.DataFrame:
    """Return `table`, from `read_adjacency_table`, with each edge's correlation `rho` and its sign `regulation`."""
    from netmox.core.edge_correlation import compute_edge_correlations

    genes = table["TF"].cat.categories
    columns = pd.Index(cells.genes).get_indexer(genes)
    if len(missing := genes[columns < 0]):
        raise InputError(
            f"{cells.label} lacks {len(missing):,} of the {len(genes):,} genes of the adjacencies: "
            f"{format_names(missing, 5)}. Pass the matrix from which they were inferred. {TRANSPOSE_HINT}"
        )
    tfs, targets = (columns[table[name].cat.codes] for name in ("TF", "target"))
    rho = compute_edge_correlations(cells, tfs, targets, masks_zeros=mask_dropouts, threads=threads)
    return table.assign(regulation=classify_correlations(rho, MIN_CORRELATION), rho=rho)


def select_delimiter(output: Path | None) -> str:
    """Return a comma for a .csv file and for standard output (None), and a tab for any other `output`."""
    return "," if output is None or get_format_suffix(output) == ".csv" else "\t"


def write_adjacency_table(table: pd.DataFrame, output: Path | None) -> None:
    with open_output_stream(output) as stream:
        write_rows(table, stream, delimiter=select_delimiter(output))
