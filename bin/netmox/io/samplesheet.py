"""The samplesheet, and the tables that annotate cells."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, Field

from netmox.io.files import require_existing_path, sanitise_file_name
from netmox.io.tables import has_row_names, normalise_column_name, read_rows
from netmox.runtime.errors import InputError
from netmox.runtime.paths import expand_user_path

REQUIRED_COLUMNS = ("dataset", "path")
COLUMNS = (*REQUIRED_COLUMNS, "sample", "timepoint", "timepoint_key", "cells")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
MATRIX_SUFFIXES = (".h5ad", ".h5mu", ".h5", ".hdf5", ".loom", ".zarr", ".mtx", *TEXT_SUFFIXES)
MISSING_VALUES = r"NA|<NA>|#N/A|NaN|nan"  # As R, pandas and spreadsheets write them.
BARCODE_COLUMNS = ("barcode", "barcodes", "cell", "cell_id", "cell_barcode")

type NumberedRows = Iterator[tuple[int, list[str]]]
type PathResolver = Callable[[str, str], Path]
"""Maps a `path` or `cells` value, and its row's label for messages, to a path."""


class Sample(BaseModel, frozen=True):
    """One row of the samplesheet."""

    dataset: str
    path: Path
    sample: str = ""
    timepoint: str = ""
    timepoint_key: str = ""
    cells: Path | None = None
    annotations: dict[str, str] = {}

    @property
    def source(self) -> Any:
        """What `open_cell_matrix` opens."""
        return self.path


class AnnDataSample(Sample, frozen=True):
    """A sample whose matrix is the AnnData or MuData `data`. `path` exists only if that is backed."""

    data: Any = Field(repr=False)

    @classmethod
    def from_anndata(cls, data: Any, name: str) -> Self:
        """Return `data` as the only sample of the dataset `name`."""
        return cls(dataset=name, path=Path(data.filename or name), data=data)

    @property
    def source(self) -> Any:
        return self.data


def read_datasets(path: str | Path | AnnDataSample) -> dict[str, list[Sample]]:
    """Read the samples of each dataset from `path`, a samplesheet or a single matrix."""
    if isinstance(path, AnnDataSample):
        return {path.dataset: [path]}
    input_path = require_existing_path(path)

    def resolve_path(value: str, row_label: str) -> Path:
        if not (resolved_path := input_path.parent / expand_user_path(value)).exists():
            raise InputError(f"{row_label}: {resolved_path} does not exist.")
        return resolved_path

    if rows := read_samplesheet_rows(input_path):
        return parse_samplesheet(rows, str(input_path), resolve_path)
    return create_single_dataset(input_path)


def create_single_dataset(matrix_path: Path) -> dict[str, list[Sample]]:
    """Return one dataset of one sample, named after the file `matrix_path`."""
    name = _get_matrix_file_stem(matrix_path)
    return {name: [Sample(dataset=name, path=matrix_path)]}


def read_samplesheet_rows(path: Path) -> NumberedRows | None:
    """Return the line number and fields of each row from the header down, or None if `path` is not a samplesheet."""
    if path.is_file() and path.name.lower().endswith(TEXT_SUFFIXES):
        rows = read_rows(path)
        first_rows = list(islice(rows, 10))
        for index, (_, fields) in enumerate(first_rows):
            if len(fields) > 1 and set(REQUIRED_COLUMNS) & set(map(normalise_column_name, fields)):
                return chain(first_rows[index:], rows)
    return None


def parse_samplesheet(rows: NumberedRows, sheet_name: str, resolve_path: PathResolver) -> dict[str, list[Sample]]:
    """Validate `rows`, of which the first is the header, and group their samples by dataset."""
    row_number, header = next(rows)
    header = _parse_header(header, f"{sheet_name}, row {row_number}")
    datasets: dict[str, list[Sample]] = {}
    first_row_numbers: dict[tuple[str, Path, Path | None], int] = {}
    dataset_by_directory: dict[str, str] = {}
    for row_number, fields in rows:
        if fields[0].startswith("#") and not any(fields[1:]):
            continue
        row_label = f"{sheet_name}, row {row_number}"
        sample = _parse_sample(header, fields, row_label, resolve_path)
        if (first_number := first_row_numbers.setdefault(get_sample_key(sample), row_number)) != row_number:
            raise InputError(f"{row_label}: duplicates row {first_number}, so its cells would be counted twice.")
        other_dataset = dataset_by_directory.setdefault(sanitise_file_name(sample.dataset).lower(), sample.dataset)
        if other_dataset != sample.dataset:
            raise InputError(
                f"{row_label}: the datasets '{other_dataset}' and '{sample.dataset}' would share an output directory."
            )
        datasets.setdefault(sample.dataset, []).append(sample)
    if not datasets:
        raise InputError(f"The samplesheet {sheet_name} has no rows below its header.")
    return datasets


def get_sample_key(sample: Sample) -> tuple[str, Path, Path | None]:
    """Return the dataset and the resolved files of `sample`. Samples with equal keys are duplicates."""
    return sample.dataset, sample.path.resolve(), sample.cells and sample.cells.resolve()


def _get_matrix_file_stem(path: Path) -> str:
    name = Path(path.absolute().name.removesuffix(".gz"))
    return name.stem if name.suffix.lower() in MATRIX_SUFFIXES else name.name


def _parse_header(names: list[str], row_label: str) -> list[str]:
    """Validate the column `names`, and normalise those that are in `COLUMNS`."""
    header = [normalise_column_name(name) if normalise_column_name(name) in COLUMNS else name for name in names]
    for name in filter(None, header):
        if header.count(name) > 1:
            raise InputError(f"{row_label}: the column '{name}' appears twice.")
        # Any other column is an annotation, so a typo would otherwise go unnoticed.
        for absent_name in set(COLUMNS) - set(header):
            if name not in COLUMNS and _is_within_one_edit(normalise_column_name(name), absent_name):
                raise InputError(f"{row_label}: the column '{name}' looks like a misspelling of '{absent_name}'.")
    for name in REQUIRED_COLUMNS:
        if name not in header:
            raise InputError(f"{row_label}: the required column '{name}' is missing.")
    return header


def _is_within_one_edit(first: str, second: str) -> bool:
    """Return whether deleting at most one letter from each word makes them equal."""
    variants = [{word, *(word[:i] + word[i + 1 :] for i in range(len(word)))} for word in (first, second)]
    return not variants[0].isdisjoint(variants[1])


def _parse_sample(header: list[str], fields: list[str], row_label: str, resolve_path: PathResolver) -> Sample:
    """Validate the samplesheet row `fields` and return its sample. `row_label` names the row in errors."""
    if fields[0].startswith("#"):
        raise InputError(f"{row_label}: '{fields[0]}' starts with #. Delete the row, or remove the #.")
    if any(fields[len(header) :]):
        raise InputError(f"{row_label}: has {len(fields)} values, but the header has {len(header)} columns.")
    row = {name: value for name, value in zip(header, fields + [""] * len(header), strict=False) if name}
    for name in REQUIRED_COLUMNS:
        if not row[name]:
            raise InputError(f"{row_label}: the required column '{name}' is empty.")
    if row.get("timepoint") and row.get("timepoint_key"):
        raise InputError(f"{row_label}: set the column 'timepoint' or 'timepoint_key', not both.")
    values = {name: value for name, value in row.items() if name in COLUMNS and value}
    paths = {name: resolve_path(values[name], row_label) for name in ("path", "cells") if name in values}
    annotations = {name: value for name, value in row.items() if name not in COLUMNS}
    return Sample.model_validate({**values, **paths, "annotations": annotations})


def assign_sample_names(samples: list[Sample]) -> list[Sample]:
    """Name each of one dataset's unnamed `samples` after its file, with a number if that name is not unique.

    An explicit name is kept, and also becomes the annotation `sample`.
    """
    name_counts = Counter(sample.sample or _get_matrix_file_stem(sample.path) for sample in samples)
    assigned_counts = Counter[str]()
    named_samples = []
    for sample in samples:
        if sample.sample:
            named_samples.append(
                sample.model_copy(update={"annotations": sample.annotations | {"sample": sample.sample}})
            )
            continue
        name = _get_matrix_file_stem(sample.path)
        assigned_counts[name] += 1
        unique_name = name if name_counts[name] == 1 else f"{name}_{assigned_counts[name]}"
        named_samples.append(sample.model_copy(update={"sample": unique_name}))
    return named_samples


def _find_barcode_columns(header: list[str]) -> list[int]:
    return [index for index, name in enumerate(header) if normalise_column_name(name) in BARCODE_COLUMNS]


def read_cell_table(path: Path) -> pd.DataFrame:
    """Read a table as text, indexed by its barcode column, or else by its first column. An unquoted NA is empty."""
    rows = [fields for _, fields in read_rows(path, missing_pattern=MISSING_VALUES)]
    if len(rows) < 2:
        raise InputError(f"The cell table {path} lists no cells.")
    if max(map(len, rows)) == 1:  # A list of barcodes. A header, if there is one, matches no cell.
        return pd.DataFrame(index=pd.unique(pd.Series([fields[0] for fields in rows])))
    # A title line has one field. So has R's header over one column, but then every row below it has two.
    is_table_row = (sum(map(bool, fields)) > 1 or len(fields) == len(rows[-1]) == 2 for fields in rows)
    start = next((index for index, is_match in enumerate(is_table_row) if is_match), 0)
    if start > 0 and has_row_names(rows[start - 1], rows[start:]) and not _find_barcode_columns(rows[start]):
        start -= 1
    data_rows = rows[start + 1 :]
    header = [""] * has_row_names(rows[start], data_rows) + rows[start]
    if not data_rows:
        raise InputError(f"The cell table {path} lists no cells.")
    table = pd.DataFrame([(fields + [""] * len(header))[: len(header)] for fields in data_rows], dtype=object)
    barcode_columns = _find_barcode_columns(header)
    key_column = barcode_columns[0] if barcode_columns and header[0] else 0
    header = ["sample" if normalise_column_name(name) == "sample" else name for name in header]
    table = table.set_axis(header, axis="columns").set_axis(table[key_column].to_numpy(), axis="index")
    return table.loc[:, (table.columns != "") & ~table.columns.duplicated()]
