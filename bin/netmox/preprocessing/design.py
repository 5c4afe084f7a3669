"""Assignment of cells to groups, and the covariates of each cell."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from netmox.io.decisions import record_decision
from netmox.io.files import sanitise_file_name
from netmox.io.matrix.cell_matrix import CellMatrix
from netmox.io.samplesheet import Sample
from netmox.io.tables import normalise_column_name
from netmox.preprocessing.annotations import annotate_cells
from netmox.preprocessing.design_columns import MAX_VALUE_COUNTS, find_origins, merge_lanes, select_design_columns
from netmox.preprocessing.labels import CellTables, match_label, sort_timepoints
from netmox.preprocessing.pseudotime import extract_pseudotime_columns
from netmox.preprocessing.subset import evaluate_subset
from netmox.runtime.errors import InputError, format_names, format_suggestion
from netmox.settings.base import Options, format_flag
from netmox.settings.cells import GroupSettings
from netmox.settings.pseudotime import PseudotimeSettings
from netmox.settings.study import DesignSettings, parse_contrast

OUTSIDE_SUBSET, NOT_LISTED, UNLABELLED = -3, -2, -1
MAX_GROUP_COUNT = 2000
MAX_STRATUM_COUNT = 20_000
BATCH_LINK_CELL_COUNT = 20  # This many cells of a batch in a group always link the two.


@dataclass(frozen=True)
class Design:
    group_names: list[str]  # Also the names of the groups' directories.
    group_labels: list[dict[str, str]]  # Each group's value in each grouping column, as the user wrote it.
    cell_tables: list[pd.DataFrame]  # Per sample.
    group_of_cell: list[np.ndarray]  # Per sample: a group index, OUTSIDE_SUBSET, NOT_LISTED or UNLABELLED.
    covariates: pd.DataFrame  # A row per cell. Where known: `sample` or `origin`, `batch`, `cell_type`, pseudotime.
    detected_columns: dict[str, str]  # The cell column of `sample` or `cell_type`, where no option names it.
    contrast: tuple[str, str] | None  # A grouping column and its reference value.

    @cached_property
    def batch_families(self) -> np.ndarray:
        """The family of the cells with no batch, then of each batch. Batches that share a group are in one family.

        Between families, a batch effect is confounded with the groups, so it is not removed. Families depend on the
        contrast's labels, so a batch of one sample, which a test compares with others, is a separate family.
        """
        from scipy.sparse.csgraph import connected_components

        batches, groups = self.covariates["batch"].cat, np.concatenate(self.group_of_cell)
        counts = np.zeros((len(batches.categories) + 1, len(self.group_names) + 1), np.float32)
        np.add.at(counts, (batches.codes.to_numpy(np.int64)[groups >= 0] + 1, groups[groups >= 0]), 1)
        max_counts = counts.max(axis=1, keepdims=True)
        # The threshold keeps a few mislabelled cells from linking two families.
        links = (counts >= np.clip(np.minimum(max_counts / 10, BATCH_LINK_CELL_COUNT), 3, None)).astype(np.float32)
        links[np.arange(len(counts)), counts.argmax(axis=1)] = max_counts[:, 0] > 0
        family_count, families = connected_components(links @ links.T)
        if "sample" in self.covariates and len(np.unique(families[max_counts[:, 0] > 0])) > 1:
            sample_counts = self.covariates[groups >= 0].groupby("batch", observed=False)["sample"].nunique()
            single_sample_batches = np.flatnonzero(sample_counts.to_numpy() == 1) + 1
            families[single_sample_batches] = family_count + single_sample_batches
        return np.unique(families, return_inverse=True)[1]


def build_design(samples: list[Sample], matrices: list[CellMatrix], options: Options) -> Design:
    """Group the cells by timepoint, each --group-by column and the --contrast column, and collect their covariates."""
    settings, dataset_name = options[DesignSettings], samples[0].dataset
    tables, is_listed = annotate_cells(samples, matrices)
    cells = CellTables(tables, [matrix.label for matrix in matrices])
    contrast_key, reference = parse_contrast(settings.contrast)
    columns, contrast_column = _read_grouping_columns(samples, cells, options[GroupSettings], contrast_key)

    groups = np.select([~is_listed, ~evaluate_subset(settings.subset, cells)], [NOT_LISTED, OUTSIDE_SUBSET])
    codes = np.array([column.codes for column in columns.values()], np.int64).reshape(len(columns), len(groups)).T
    groups[(groups == 0) & (codes < 0).any(axis=1)] = UNLABELLED
    is_grouped = groups == 0
    combinations, groups[is_grouped] = np.unique(codes[is_grouped], axis=0, return_inverse=True)
    if (count := len(combinations)) > MAX_GROUP_COUNT:
        raise InputError(
            f"Grouping by {format_names(columns)} gives {count:,} groups, expected at most {MAX_GROUP_COUNT:,}. "
            "Group by fewer columns, or select cells with --subset."
        )
    labels = [{name: columns[name].categories[row[i]] for i, name in enumerate(columns)} for row in combinations]
    contrast = None
    if contrast_column:
        values = list(dict.fromkeys(label[contrast_column] for label in labels))
        if not (value := match_label(reference, values)):
            problem = f"no selected cell of {dataset_name} has {contrast_column} '{reference}'"
            raise InputError(f"--contrast: {problem}. {format_suggestion(reference, values)}")
        contrast = contrast_column, value
    covariates, detected_columns = _collect_covariates(samples, cells, is_grouped, contrast_column, options)
    group_of_cell = np.split(groups, np.cumsum([len(table) for table in tables])[:-1])
    return Design(_build_group_names(labels), labels, tables, group_of_cell, covariates, detected_columns, contrast)


def _read_grouping_columns(
    samples: list[Sample], cells: CellTables, settings: GroupSettings, contrast_key: str
) -> tuple[dict[str, pd.Categorical], str | None]:
    """Return each grouping column's cell labels by output name, and the output name of `contrast_key` or None."""
    keys = ["timepoint" if sample.timepoint else sample.timepoint_key or settings.timepoint_key for sample in samples]
    columns, output_names = {}, {}
    if any(keys):
        if not all(keys):
            raise InputError(f"{cells.file_labels[keys.index('')]} has no timepoint, unlike its dataset's other files.")
        timepoints = cells.get_labels(keys)
        order = sort_timepoints(list(timepoints.categories), [sample.timepoint for sample in samples])
        columns["timepoint"] = timepoints.reorder_categories(pd.Index(order, dtype=object))
        output_names = dict.fromkeys(map(normalise_column_name, ["timepoint", *keys]), "timepoint")
    for name in filter(None, [*settings.group_by, contrast_key]):
        if normalise_column_name(name) not in output_names:
            columns[name], output_names[normalise_column_name(name)] = cells.get_labels(name), name
    return columns, output_names.get(normalise_column_name(contrast_key))


def _collect_covariates(
    samples: list[Sample], cells: CellTables, is_grouped: np.ndarray, contrast_column: str | None, options: Options
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return each cell's sample, batch, cell type and pseudotime, and the auto-detected column names by role."""
    settings, compared_columns = options[DesignSettings], [contrast_column, options[GroupSettings].timepoint_key]
    columns, detected_columns = select_design_columns(samples, cells, settings, compared_columns)
    pseudotime_tables = [
        extract_pseudotime_columns(table, options[PseudotimeSettings], file_label).reset_index(drop=True)
        for table, file_label in zip(cells.tables, cells.file_labels, strict=True)
    ]
    covariates = pd.concat(pseudotime_tables, ignore_index=True)
    for role, name in columns.items():
        is_detected, labels = role in detected_columns, cells.get_labels(name)
        labels = merge_lanes(labels) if role == "sample" and is_detected else labels
        labels = labels.set_categories(labels[is_grouped].remove_unused_categories().categories)
        if is_detected and not len(labels.categories):
            continue
        if is_grouped.any():
            require_value_count(role, name, labels, samples[0].dataset)
        covariates[role] = labels
    if "sample" not in covariates and not settings.sample_key and (origins := find_origins(cells)) is not None:
        covariates["origin"] = origins
    for role in ("sample", "origin", "cell_type"):
        if role in covariates and "batch" in covariates:
            if (count := len(covariates[[role, "batch"]].drop_duplicates())) <= MAX_STRATUM_COUNT:
                continue
            names = f"{columns.get(role, 'The donors or files')} and --batch-key {columns['batch']}"
            problem = f"{names} have {count:,} combinations, more than the limit of {MAX_STRATUM_COUNT:,}"
            if role != "cell_type" or role not in detected_columns:
                raise InputError(f"{problem}.")
            record_decision("design", f"{problem}, so {detected_columns.pop(role)} is not used", is_warning=True)
            del covariates[role]
    return covariates, detected_columns


def require_value_count(role: str, column: str, labels: pd.Categorical, dataset: str) -> None:
    """Raise InputError unless `labels`, read from `column`, has a permitted number of categories for `role`."""
    if not 0 < len(labels.categories) <= MAX_VALUE_COUNTS[role]:
        raise InputError(
            f"{format_flag(role + '_key')} {column} has {len(labels.categories):,} values in {dataset}, "
            f"expected 1 to {MAX_VALUE_COUNTS[role]:,}."
        )


def _build_group_names(labels: list[dict[str, str]]) -> list[str]:
    """Return a directory name for each group's `labels`. Names that collide, ignoring case, get a digest suffix."""
    names = [sanitise_file_name("_".join(label.values())) or "all" for label in labels]
    counts = Counter(name.lower() for name in names)
    digests = [hashlib.sha256(repr(list(label.values())).encode()).hexdigest()[:6] for label in labels]
    return [name if counts[name.lower()] == 1 else f"{name}-{digests[index]}" for index, name in enumerate(names)]
