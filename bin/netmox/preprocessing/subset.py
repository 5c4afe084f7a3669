import logging
from difflib import get_close_matches

import numpy as np

from netmox.preprocessing.labels import CellTables, match_label
from netmox.runtime.errors import InputError, format_suggestion
from netmox.settings.study import parse_subset

log = logging.getLogger(__name__)


def evaluate_subset(subset: str, cells: CellTables) -> np.ndarray:
    """Return a mask of the `cells` that meet every condition in `subset`."""
    is_selected = np.ones(sum(map(len, cells.tables)), dtype=bool)
    for column, is_negated, text in parse_subset(subset):
        labels = cells.get_labels(column)
        values = _parse_values(text, list(labels.categories), column, is_negated)
        is_selected &= labels.isin(values) != is_negated
    if subset.strip() and not is_selected.any():
        raise InputError(f"No cell meets all conditions of --subset '{subset}'.")
    return is_selected


def _parse_values(text: str, labels: list[str], column: str, is_negated: bool) -> list[str]:
    """Return the `labels` that `text` lists, separated by | or commas. A label may itself contain a comma."""
    parts, values = [text] if match_label(text, labels) else text.split("|" if "|" in text else ","), []
    for part in map(str.strip, parts):
        problem = f"--subset: no cell has {column} '{part}'. {format_suggestion(part, labels)}"
        if value := match_label(part, labels):
            values.append(value)
        elif is_negated and not get_close_matches(part, labels, cutoff=0.8):  # Absent here, and not misspelled.
            log.warning("%s", problem)
        else:
            raise InputError(problem)
    return values
