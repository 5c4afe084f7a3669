"""Compressed tables for a page's scripts. data/table_store.js decodes them."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from isal import isal_zlib

EXPONENT_OFFSET = 340  # It makes every exponent positive, and gives those from -20 to 11 the same high bits.
MIN_MAGNITUDE = 1e-300


class TableStore:
    """Tables whose values are stored as integer codes, in which 0 stands for a missing value.

    A column's codes are split into byte planes, which compress better. All text is in one list of strings.
    """

    def __init__(self) -> None:
        self._tables: dict[str, dict[str, Any]] = {}
        self._string_codes: dict[str, int] = {"": 0}
        self._buffer = bytearray()

    def add_table(
        self, name: str, *frames: pd.DataFrame, digits: int = 3, properties: Mapping[str, Any] | None = None
    ) -> None:
        """Store the columns of `frames`, with up to 3 significant `digits`, and the JSON values `properties`.

        A frame that is shorter than the first has no values in the remaining rows.
        """
        columns = [self._add_column(str(key), column, digits) for frame in frames for key, column in frame.items()]
        self._tables[name] = {"rowCount": len(frames[0]), "columns": columns, "properties": properties or {}}

    def serialize(self) -> dict[str, Any]:
        """Return the tables as JSON: base64 of the compressed header and codes, and the header's length."""
        header = json.dumps({"tables": self._tables, "strings": list(self._string_codes)}, separators=(",", ":"))
        content = isal_zlib.compress(header.encode() + self._buffer, isal_zlib.ISAL_BEST_COMPRESSION)
        return {"headerLength": len(header), "content": base64.b64encode(content).decode()}

    def _add_column(self, name: str, column: pd.Series, digits: int) -> dict[str, Any]:
        """Append the codes of `column` to the buffer, and return the description that decodes them."""
        description: dict[str, Any] = {"name": name, "offset": len(self._buffer), "length": len(column)}
        if column.dtype.kind not in "iuf":
            description["kind"], codes = "text", self._encode_text(column)
        else:
            values = column.to_numpy(float, na_value=np.nan)
            finite_values = values[np.isfinite(values)]
            if (finite_values % 1 == 0).all() and np.abs(finite_values).max(initial=0) < 2**30:
                base = int(finite_values.min(initial=0)) - 1
                description |= {"kind": "integer", "base": base}
                codes = np.where(np.isfinite(values), values - base, 0)
            else:
                description["kind"], codes = "float", _encode_floats(values, digits)
        description["width"] = width = (int(codes.max(initial=0)).bit_length() + 7) // 8
        self._buffer += codes.astype("<u4").view(np.uint8).reshape(-1, 4).T[:width].tobytes()
        return description

    def _encode_text(self, column: pd.Series) -> np.ndarray:
        """Return the index of each value of `column` in the list of strings. A boolean becomes "yes" or "no"."""
        indices, levels = pd.factorize(column)
        texts = [("yes" if level else "no") if isinstance(level, bool) else str(level) for level in levels.tolist()]
        return np.array([*(self._string_codes.setdefault(text, len(self._string_codes)) for text in texts), 0])[indices]


def _encode_floats(values: np.ndarray, digits: int) -> np.ndarray:
    """Encode `values` as a decimal mantissa of `digits` digits in bits 0 to 9, a sign bit, and a decimal exponent."""
    is_finite = np.isfinite(values)
    magnitudes = np.where(is_finite & (np.abs(values) >= MIN_MAGNITUDE), np.abs(values), 0)
    exponents = np.floor(np.log10(np.where(magnitudes > 0, magnitudes, 1))) - (digits - 1)
    mantissas = np.rint(magnitudes / 10**exponents).astype(np.int64)
    is_negative = (values < 0) & (mantissas > 0)
    return is_finite * (
        mantissas | is_negative.astype(np.int64) << 10 | (exponents.astype(np.int64) + EXPONENT_OFFSET) << 11
    )
