"""Tables of thresholds, and of cells' scores with the shortest digits that give each float32 back."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from netmox.io.output_stream import open_output_stream
from netmox.io.signatures.signature import get_format_suffix
from netmox.io.tables import escape_formula, read_rows, unescape_formula
from netmox.runtime.errors import InputError
from netmox.runtime.threads import map_in_order

DELIMITERS = {".csv": ",", ".tsv": "\t"}


def get_delimiter(path: Path | None) -> str:
    """Return the delimiter that the suffix of `path` selects, or '' if it selects none. None is CSV."""
    return DELIMITERS.get(get_format_suffix(path), "") if path else ","


def read_thresholds(path: str | Path) -> dict[str, float]:
    """Read a table of two columns, a regulon's name and its threshold, with or without a header."""
    thresholds: dict[str, float] = {}
    for index, (line_number, fields) in enumerate(
        row for row in read_rows(Path(path)) if row[1][0][:1] not in ("#", "")
    ):
        name, text, *_ = *fields, ""
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            if index == 0 and len(fields) > 1 and not any(map(str.isdigit, text)):
                continue
            raise InputError(f"{path}, line {line_number}: expected a regulon and a number, got {fields}.") from None
        if (
            any(field.isdigit() for field in fields[2:3])
            or thresholds.setdefault(unescape_formula(name), value) != value
        ):
            raise InputError(f"{path}, line {line_number}: expected one finite threshold for {name}.")
    if not thresholds:
        raise InputError(f"{path} contains no threshold.")
    return thresholds


def write_score_table(
    blocks: Iterable[tuple[slice, np.ndarray]], rows: pd.Index, columns: Iterable[str], path: Path | None, threads: int
) -> None:
    """Write each block of scores, which has a slice of the names `rows`, to `path` or else to standard output."""
    delimiter = get_delimiter(path)
    row_names = _format_names(rows, delimiter)

    def format_block(block: tuple[slice, np.ndarray]) -> bytes:
        span, scores = block
        texts = pa.array(scores.ravel()).cast(pa.string())
        lines = pc.binary_join(pa.ListArray.from_arrays(np.arange(len(scores) + 1) * scores.shape[1], texts), delimiter)
        pairs = zip(row_names[span], lines.to_pylist(), strict=True)
        return "".join(f"{name}{delimiter}{line}\n" for name, line in pairs).encode()

    with open_output_stream(path) as stream:
        stream.write((delimiter.join(_format_names([rows.name, *columns], delimiter)) + "\n").encode())
        for text in map_in_order(format_block, blocks, threads):
            stream.write(text)


def write_transposed_score_table(
    scores: np.ndarray, cells: Iterable[str], regulons: Sequence[str], path: Path | None, threads: int
) -> None:
    """Write `scores` (cells x regulons) with a row per regulon."""
    blocks = ((slice(index, index + 1), scores[None, :, index]) for index in range(len(regulons)))
    write_score_table(blocks, pd.Index(regulons, name="Regulon"), cells, path, threads)


def _format_names(names: Iterable[object], delimiter: str) -> list[str]:
    """Return `names` as fields, with formulas escaped, and in quotes where they contain a special character."""
    special_characters, texts = set(f'{delimiter}"\r\n'), (escape_formula(str(name)) for name in names)
    return [text if special_characters.isdisjoint(text) else '"' + text.replace('"', '""') + '"' for text in texts]
