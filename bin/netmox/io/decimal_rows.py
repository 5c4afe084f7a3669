"""Tab-separated text for a wide matrix of rounded numbers, such as the scores of cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from netmox.io.tables import write_rows
from netmox.runtime.jit import kernel

MAX_SCALED_VALUE = 1e18  # Within int64.
MAX_FIELD_SIZE = 22  # A tab, a sign, 19 digits and a point.
TAB, NEWLINE, QUOTE, MINUS, POINT, ZERO = b'\t\n"-.0'


def write_decimal_rows(
    keys: pd.DataFrame, values: np.ndarray, names: Sequence[str], decimals: int, stream: pa.NativeFile, *, header: bool
) -> None:
    """Append a row to `stream` for each row of `keys`, followed by its `values`, whose columns are `names`.

    A value is rounded to `decimals` places and has no trailing zero. NaN is an empty field.
    """
    if header:
        write_rows(pd.DataFrame(np.empty((0, keys.shape[1] + len(names))), columns=[*keys, *names]), stream)
    write_rows(keys, key_stream := pa.BufferOutputStream(), header=False)
    key_text = np.frombuffer(key_stream.getvalue(), np.uint8)
    text = np.empty(len(key_text) + MAX_FIELD_SIZE * values.size, np.uint8)
    stream.write(text[: _format_rows(key_text, np.ascontiguousarray(values, np.float32), decimals, text)].data)


@kernel
def _format_rows(key_text: np.ndarray, values: np.ndarray, decimals: int, text: np.ndarray) -> int:
    """Copy the lines of `key_text` to `text`, each followed by its row of `values`. Return the number of bytes."""
    one, ten, point_index = np.uint64(1), np.uint64(10), np.uint64(decimals)
    scale, end, row, is_quoted = np.float32(10.0**decimals), np.uint64(0), 0, False
    for character in key_text:
        is_quoted ^= character == QUOTE
        if character == NEWLINE and not is_quoted:
            for value in values[row]:
                text[end] = TAB
                end += one
                if np.isnan(value):
                    continue
                scaled = np.rint(value * scale)
                text[end] = MINUS
                end += np.uint64(scaled < 0)
                number = np.uint64(np.int64(min(abs(scaled), MAX_SCALED_VALUE)))
                point, power = end + one, np.uint64(np.int64(scale)) * ten
                while number >= power:
                    point, power = point + one, power * ten
                text[point], kept_size = POINT, np.uint64(0)
                position = point + point_index
                while position > point:
                    digit, number = number % ten, number // ten
                    text[position] = ZERO + digit
                    kept_size = max(kept_size, (position - point + one) * np.uint64(digit > 0))
                    position -= one
                while position > end:
                    position -= one
                    text[position], number = ZERO + number % ten, number // ten
                end = point + kept_size
            row += 1
        text[end] = character
        end += one
    return int(np.int64(end))
