"""A group's TF x gene products, computed once and stored with it. Those of a dataset are the sum of its groups'."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from netmox.core.cpu_products import compute_cpu_products, create_gene_selector
from netmox.core.expression import MAX_PAIRS
from netmox.core.gene_statistics import compute_gene_statistics
from netmox.core.selected_rows import SelectedRows
from netmox.io.matrix.blocks import RowReader
from netmox.io.matrix.packed_rows import count_packed_entries
from netmox.preprocessing.group import load_group
from netmox.preprocessing.study import Study
from netmox.priors.derived import ArrayBundle

PRODUCTS_FILE = "products.npz"

type ProductLoader = Callable[[], np.ndarray]


@dataclass(frozen=True)
class CentredProducts(ArrayBundle):
    """The sums of (TF - mean) (gene - mean) over some cells, for all columns of their matrix."""

    cell_count: np.ndarray
    mean: np.ndarray
    products: np.ndarray  # Regulators x genes.


def store_group_products(directory: Path, threads: int) -> None:
    """Write the TF x gene products of the group in `directory` there, unless they outnumber its non-zero values."""
    group = load_group(directory)
    tfs = np.flatnonzero(group.genes.is_regulator)
    if 0 < len(tfs) * group.matrix.shape[1] <= min(count_packed_entries(directory), MAX_PAIRS):
        _compute_products(group.matrix, tfs, threads).save(directory / PRODUCTS_FILE)


def find_group_products(directory: Path) -> ProductLoader | None:
    """Return a function that loads the products of the group in `directory`, or None if none are stored."""
    path = directory / PRODUCTS_FILE
    return (lambda: CentredProducts.load(path).products) if path.exists() else None


def find_pooled_products(study: Study, groups_directory: Path, threads: int) -> ProductLoader | None:
    """Return a function that computes the products of all cells of `study` from its groups', or None if it cannot."""
    paths = {index: groups_directory / study.group_names[index] / PRODUCTS_FILE for index in study.matrices}
    paths = {index: path for index, path in paths.items() if path.exists()}
    # With `target_sum`, the stored groups are not normalised as `study` is.
    return partial(_pool_products, study, paths, threads) if paths and not study.target_sum else None


def _pool_products(study: Study, paths: Mapping[int, Path], threads: int) -> np.ndarray:
    """Return the centred TF x gene products over all cells of `study`.

    `paths` has the stored products by group index. The products of the other cells are computed.
    """
    tfs = np.flatnonzero(study.genes.is_regulator)
    loaders = [partial(CentredProducts.load, path) for path in paths.values()]
    if len(other_rows := np.flatnonzero(~study.kept_cells["group"].isin(paths))):
        loaders.append(partial(_compute_products, SelectedRows(study, other_rows), tfs, threads))
    total, mean, cell_count = np.zeros((len(tfs), study.shape[1])), np.zeros(study.shape[1]), 0
    for part in (load() for load in loaders):  # The update of Chan, Golub and LeVeque (1979).
        difference, share = part.mean - mean, part.cell_count / (cell_count + part.cell_count)
        total += part.products
        total += np.outer(difference[tfs] * cell_count * share, difference)
        mean += share * difference
        cell_count += int(part.cell_count)
    return total.astype(np.float32)


def _compute_products(matrix: RowReader, tfs: np.ndarray, threads: int) -> CentredProducts:
    """Sum (TF - mean) (gene - mean) over the cells of `matrix`, for the columns `tfs` and every column."""
    statistics, columns = compute_gene_statistics(matrix, threads), np.arange(matrix.shape[1])
    products = compute_cpu_products(matrix, columns, create_gene_selector(tfs, len(columns)), statistics, threads)
    return CentredProducts(np.array(matrix.shape[0]), statistics.mean, products)
