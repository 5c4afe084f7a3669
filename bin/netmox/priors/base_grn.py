"""CellOracle's base GRN: a row per peak and gene, and a 0/1 column per TF."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched, islice
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.tables import normalise_column_name, read_delimited_lines
from netmox.runtime.errors import InputError, format_names

GENE_COLUMN, PEAK_COLUMN = "gene_short_name", "peak_id"
ROWS_PER_BLOCK, MAX_TITLE_ROWS = 8192, 10


def is_base_grn(source: Path | pd.DataFrame) -> bool:
    """Check whether the table `source` has CellOracle's two key columns. A Parquet file can be nothing else."""
    if isinstance(source, pd.DataFrame):
        return {GENE_COLUMN, PEAK_COLUMN} <= set(source.columns)
    if source.suffix.lower() == ".parquet":
        return True
    with suppress(InputError, OSError, csv.Error):  # The reader of edges reports an unreadable file.
        return bool(_read_header(*read_delimited_lines(source)))
    return False


def _read_header(delimiter: str, lines: Iterator[tuple[int, str]]) -> list[str]:
    """Consume `lines` up to the one that names the two key columns. Return its column names, or [] if there is none."""
    for _, line in islice(lines, MAX_TITLE_ROWS + 1):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        keys = {cell: key for cell in cells if (key := normalise_column_name(cell)) in (GENE_COLUMN, PEAK_COLUMN)}
        if len(set(keys.values())) == 2:
            return [keys.get(cell, cell.strip()) or f"Unnamed: {index}" for index, cell in enumerate(cells)]
    return []


def read_base_grn(source: Path | pd.DataFrame) -> pd.DataFrame:
    """Return the unscored source and target of each TF-gene pair with a 1 in any of the gene's peaks."""
    label = "The base GRN" if isinstance(source, pd.DataFrame) else str(source)
    tfs: list[str] = []
    is_bound: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(tfs), bool))
    try:
        for block in _iterate_blocks(source):
            if GENE_COLUMN not in block:
                raise ValueError(f"it has no column {GENE_COLUMN}, only {format_names(block.columns, 5)}")
            key_columns = (GENE_COLUMN, PEAK_COLUMN, "Unnamed: ", "__index_level_")
            tfs = [name for name in block.columns if not name.startswith(key_columns)]
            values = block[tfs].to_numpy(np.float32)
            if (is_invalid := (values != 0) & (values != 1)).any():
                row, column = np.argwhere(is_invalid)[0]
                raise ValueError(f"the column {tfs[column]} has the value {values[row, column]:g}, expected 0 or 1")
            for gene, row_values in zip(block[GENE_COLUMN], values > 0, strict=True):
                if isinstance(gene, str) and gene:
                    is_bound[gene] |= row_values
    except (ValueError, OSError) as error:
        raise InputError(f"{label} cannot be read as CellOracle's base GRN: {str(error).strip()}.") from None
    targets, sources = np.nonzero(np.array(list(is_bound.values())).reshape(len(is_bound), len(tfs)))
    columns = {"source": (sources, tfs), "target": (targets, list(is_bound))}
    return pd.DataFrame({name: pd.Categorical.from_codes(*column) for name, column in columns.items()})


def _iterate_blocks(source: Path | pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the rows of `source` in blocks: a whole table of 200,000 peaks takes 2 GB."""
    if isinstance(source, pd.DataFrame):
        yield source
    elif source.suffix.lower() == ".parquet":
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(source) as table:
            yield from (batch.to_pandas(use_threads=False) for batch in table.iter_batches(ROWS_PER_BLOCK))
    else:
        delimiter, lines = read_delimited_lines(source)
        header = _read_header(delimiter, lines)
        options = {"converters": {GENE_COLUMN: str.strip}, "keep_default_na": False, "skipinitialspace": True}
        rows = (line for _, line in lines if line.strip(f"{delimiter} \n"))
        for block in batched(rows, ROWS_PER_BLOCK):
            yield pd.read_csv(io.StringIO("".join(block)), sep=delimiter, names=header, low_memory=False, **options)
