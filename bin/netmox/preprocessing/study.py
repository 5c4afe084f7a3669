"""All groups of a dataset with its design. Between steps it is stored in a directory beside those of the groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.files import read_json, write_json
from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.io.matrix.row_selection import gather_rows, merge_blocks
from netmox.preprocessing import qc
from netmox.preprocessing.dataset import Dataset
from netmox.preprocessing.export import build_cell_names
from netmox.preprocessing.group import GeneSet, Group, join_genes, load_group
from netmox.preprocessing.normalise import DROPPED, NormalisedRows, Normaliser
from netmox.preprocessing.selection import Selection
from netmox.settings.cells import NormalisationSettings

SKIPPED_DIRECTORY = "skipped"  # The groups that get no network. Their cells are still scored.
OTHER_GENES_DIRECTORY = "other_genes"  # All groups with the kept genes that are not working genes.
ALIASES_FILE = "aliases.json"


@dataclass(frozen=True)
class Study:
    group_names: list[str]
    group_labels: list[dict[str, str]]
    contrast: list[str] | None  # A grouping column and its reference value.
    detected_columns: dict[str, str]
    target_sum: float | None  # Set if the groups are stored without normalisation.
    matrices: dict[int, RowReader]  # Log values of the groups that have cells.
    genes: GeneSet
    cells: pd.DataFrame  # Every input cell in order: `file`, `barcode`, `fate`, `group` (an index) and covariates.
    stored_groups: dict[int, Group]  # The source of `matrices`, before the restriction to shared genes.

    @cached_property
    def is_kept(self) -> np.ndarray:
        """A mask of the `cells` that passed quality control."""
        return np.asarray(self.cells["fate"] == qc.FATES[qc.KEPT])

    @cached_property
    def kept_cells(self) -> pd.DataFrame:
        return self.cells[self.is_kept]

    @cached_property
    def group_rows(self) -> dict[int, np.ndarray]:
        """Each group's row indices in `kept_cells`."""
        return dict(self.kept_cells.groupby("group").indices)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.kept_cells), len(self.genes.names)

    @cached_property
    def _row_locations(self) -> tuple[np.ndarray, np.ndarray]:
        """The group of each row of `kept_cells`, and its row in that group's matrix."""
        groups = self.kept_cells["group"]
        return groups.to_numpy(), groups.groupby(groups.to_numpy()).cumcount().to_numpy()

    def read(self, start: int, stop: int) -> CsrBlock:
        return self.read_rows(np.arange(start, stop))

    def read_rows(self, rows: np.ndarray) -> CsrBlock:
        """Read the ascending `rows` of `kept_cells` from their groups' matrices."""
        groups, group_rows = (locations[rows] for locations in self._row_locations)
        positions = {group: np.flatnonzero(groups == group) for group in np.unique(groups).tolist()}
        blocks = [gather_rows(self.matrices[group], group_rows[indices]) for group, indices in positions.items()]
        return merge_blocks(blocks, [*positions.values()])


def write_study(dataset: Dataset, selection: Selection, settings: NormalisationSettings, directory: Path) -> None:
    """Write the design and the cell table that `load_study` reads from `directory`."""
    design = dataset.design
    fields = {name: getattr(design, name) for name in ("group_names", "group_labels", "contrast", "detected_columns")}
    fields["target_sum"] = settings.target_sum if settings.no_normalise and dataset.kind != "log" else None
    write_json(fields, directory / "design.json")
    build_study_cells(dataset, selection).to_parquet(directory / "cells.parquet")


def build_study_cells(dataset: Dataset, selection: Selection) -> pd.DataFrame:
    """Return `Study.cells`: a row for each input cell of `dataset`."""
    design, sample_names = dataset.design, [sample.sample for sample in dataset.samples]
    cells = design.covariates.filter(["sample", "origin", "batch", "cell_type"]).assign(
        file=pd.Categorical(np.repeat(sample_names, [len(table) for table in design.cell_tables])),
        barcode=np.concatenate([table.index for table in design.cell_tables]),
        fate=pd.Categorical.from_codes(selection.fates, qc.FATES),
        group=np.concatenate(design.group_of_cell),
    )
    if "batch" in cells:
        cells["batch_family"] = design.batch_families[cells["batch"].cat.codes.to_numpy(np.int64) + 1]
    cells.index = build_cell_names(cells["file"], cells["barcode"], len(sample_names))
    return cells


def load_study(directory: Path, groups_directory: Path) -> Study:
    fields, cells = read_json(directory / "design.json"), pd.read_parquet(directory / "cells.parquet")
    analysed, skipped = (
        {i: load_group(parent / name) for i, name in enumerate(fields["group_names"]) if (parent / name).exists()}
        for parent in (groups_directory, directory / SKIPPED_DIRECTORY)
    )
    groups = analysed | skipped
    genes, matrices = _restrict_to_shared_genes(groups, fields["target_sum"])
    return Study(**fields, matrices=matrices, genes=genes, cells=cells, stored_groups=groups)


def load_all_genes(study: Study, directory: Path) -> Study:
    """Return `study` with the other kept genes from `directory`, or itself if all kept genes are working genes."""
    if not (parent := directory / OTHER_GENES_DIRECTORY).exists():
        return study
    groups = {
        i: join_genes(group, load_group(parent / study.group_names[i])) for i, group in study.stored_groups.items()
    }
    genes, matrices = _restrict_to_shared_genes(groups, study.target_sum)
    return replace(study, genes=genes, matrices=matrices, stored_groups=groups)


def _restrict_to_shared_genes(
    groups: dict[int, Group], target_sum: float | None
) -> tuple[GeneSet, dict[int, RowReader]]:
    """Return the genes and matrices of `groups`, with zeros for each gene that any group does not measure."""
    is_shared = np.all([group.genes.is_measured for group in groups.values()], axis=0)
    genes = replace(next(iter(groups.values())).genes, is_measured=is_shared.tolist())
    if is_shared.all() and not target_sum:
        return genes, {index: group.matrix for index, group in groups.items()}
    # A gene that only some samples list would appear to differ between groups.
    normaliser = Normaliser(np.where(is_shared, np.arange(len(is_shared)), DROPPED).astype(np.int32), target_sum)
    return genes, {index: NormalisedRows(group.matrix, normaliser) for index, group in groups.items()}
