"""A group: the normalised cells from which one network is inferred. Between steps it is stored as a directory."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from netmox.io.files import read_json, write_json
from netmox.io.matrix.blocks import RowReader
from netmox.io.matrix.packed_rows import PackedMatrix


@dataclass(frozen=True)
class GeneSet:
    """The working genes, sorted by name, so that the order of indices is the order of names."""

    names: list[str]  # As the input spells them.
    symbols: list[str]  # As the references spell them.
    is_regulator: list[bool]
    is_measured: list[bool]  # False if a sample of the group lacks the gene, whose zeros would only mark that sample.


@dataclass(frozen=True)
class Group:
    matrix: RowReader
    genes: GeneSet
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)  # The cells' rows of `Design.covariates`.


def write_group_labels(directory: Path, genes: GeneSet, cells: pd.DataFrame | None = None) -> None:
    """Start a group in `directory`, with its `genes` and `cells`. `PackedRows.append_to` then adds its matrix."""
    shutil.rmtree(directory, ignore_errors=True)  # After a kill, Nextflow reruns a task in the same directory.
    write_json(vars(genes), directory / "genes.json")
    if cells is not None and len(cells.columns):
        cells.to_parquet(directory / "cells.parquet", index=False)


def load_group(directory: Path) -> Group:
    genes = GeneSet(**read_json(directory / "genes.json"))
    cells = pd.read_parquet(path) if (path := directory / "cells.parquet").exists() else pd.DataFrame()
    return Group(PackedMatrix.open(directory, len(genes.names)), genes, cells)


def join_genes(first: Group, second: Group) -> Group:
    """Return the group with the genes of both `first` and `second`, from `load_group`, which have the same cells."""
    fields = {name: values + vars(second.genes)[name] for name, values in vars(first.genes).items()}
    order = sorted(range(len(fields["names"])), key=fields["names"].__getitem__)
    genes = GeneSet(**{name: [values[index] for index in order] for name, values in fields.items()})
    matrices = cast(list[PackedMatrix], [first.matrix, second.matrix])
    return Group(PackedMatrix.join_columns(matrices, np.argsort(order)), genes, first.cells)
