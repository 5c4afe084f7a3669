"""Ranked edges or regulons from any tool, converted to a deduplicated `EdgeList`."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.edges.columns import P_VALUE_HEADER, RANK_HEADER, select_edge_columns
from netmox.io.edges.ground_truth import warn_about_date_names
from netmox.io.edges.keys import group_equal_keys
from netmox.io.edges.regulon_files import is_repressing_regulon, parse_regulon_tf, read_regulon_file
from netmox.io.edges.text import read_edge_text
from netmox.io.files import open_text, require_existing_path
from netmox.io.signatures.reader import PICKLE_SUFFIXES, YAML_SUFFIXES, read_signatures
from netmox.io.signatures.signature import get_format_suffix
from netmox.io.tables import normalise_column_name, unescape_formula
from netmox.runtime.errors import InputError, format_names, format_suggestion

log = logging.getLogger(__name__)

MAX_REGULONS = 5000
RANK_BY_CHOICES = ("auto", "magnitude", "highest", "lowest", "row")
UNSUPPORTED = (".loom", ".h5ad", ".rds", ".xlsx", ".xls", ".parquet")

type EdgeInput = str | Path | pd.DataFrame
type RegulonInput = EdgeInput | Mapping[str, Iterable[str]]  # Also targets by source.


@dataclass(frozen=True)
class EdgeList:
    """Distinct edges without self-loops, sorted by source and then by target."""

    label: str
    genes: list[str]  # Sorted. `sources` and `targets` are indices into it.
    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray  # Higher is better.
    is_negative: np.ndarray | None = None  # True for a negative weight ranked by magnitude, or a repressing regulon.

    @property
    def source_names(self) -> list[str]:
        return [self.genes[index] for index in np.unique(self.sources)]

    @property
    def is_ranked(self) -> bool:
        return bool(len(self.scores) < 2 or self.scores.min() < self.scores.max())


def read_edges(edges: RegulonInput, *, score_column: str | None = None, rank_by: str = "auto") -> EdgeList:
    """Read `edges`, keeping the best score of a duplicate and dropping missing scores and zero magnitudes."""
    if rank_by not in RANK_BY_CHOICES:
        raise InputError(f"Unknown --rank-by value '{rank_by}'. {format_suggestion(rank_by, RANK_BY_CHOICES)}")
    label, table = _read_edge_table(edges, "none" if rank_by == "row" else score_column)
    genes, sources, targets = _encode_endpoints(table, label)
    scores, is_negative = _compute_scores(table, rank_by, label)
    regulons = pd.Categorical(table.iloc[:, 0])
    is_negative |= np.array([is_repressing_regulon(str(name)) for name in regulons.categories], bool)[regulons.codes]

    is_loop, is_unscored = sources == targets, np.isnan(scores)
    rows = np.flatnonzero(~is_loop & ~is_unscored)
    order, starts = group_equal_keys(sources[rows] * len(genes) + targets[rows])
    rows = rows[order]
    sources, targets = sources[rows[starts]], targets[rows[starts]]
    scores, is_negative = np.maximum.reduceat(scores[rows], starts), np.logical_and.reduceat(is_negative[rows], starts)
    dropped_counts = {"self-loops": is_loop.sum(), "duplicates": len(rows) - len(starts)}
    dropped_counts["with a zero or missing score"] = (is_unscored & ~is_loop).sum()
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in dropped_counts.items() if count)
    log.info("%s: read %s edges%s", label, f"{len(starts):,}", f" (dropped: {dropped})" if dropped else "")

    is_used = np.bincount(sources, minlength=len(genes)) + np.bincount(targets, minlength=len(genes)) > 0
    new_index, signs = np.cumsum(is_used) - 1, is_negative if is_negative.any() else None
    return EdgeList(label, genes[is_used].tolist(), new_index[sources], new_index[targets], scores, signs)


def read_user_regulons(regulons: RegulonInput) -> EdgeList:
    """Read `regulons`, and check their number and that their weights are finite."""
    edges = read_edges(regulons)
    if not 0 < (regulon_count := len(edges.source_names)) <= MAX_REGULONS:
        raise InputError(f"{edges.label} contains {regulon_count:,} regulons, expected 1 to {MAX_REGULONS:,}.")
    if not np.isfinite(edges.scores).all():
        raise InputError(f"{edges.label} contains an infinite weight. Regulon weights must be finite.")
    return edges


def has_column(edges: RegulonInput, name: str) -> bool:
    """Return whether `edges` is a table with `name`, one of the columns that netmox writes."""
    if not isinstance(edges, str | Path):
        return isinstance(edges, pd.DataFrame) and name in edges.columns
    with suppress(InputError), open_text(require_existing_path(edges)) as text:  # netmox's tables are UTF-8 text.
        return name in re.findall(r"\w+", text.readline(10_000))
    return False


def _read_edge_table(edges: RegulonInput, score_column: str | None) -> tuple[str, pd.DataFrame]:
    """Return a label for messages, and the source, the target and any score column of `edges`."""
    if isinstance(edges, Mapping | pd.Series):
        return "The dictionary", _tabulate_targets(edges.items())
    if isinstance(edges, pd.DataFrame):
        label, is_numeric = "The table", [pd.api.types.is_numeric_dtype(dtype) for dtype in edges.dtypes]
        return label, edges.iloc[:, select_edge_columns(label, list(map(str, edges.columns)), is_numeric, score_column)]
    if not isinstance(edges, str | Path):
        raise InputError(f"Expected edges as a DataFrame or a path, got an object of type {type(edges).__name__}.")
    if (path := require_existing_path(edges)).is_dir():
        raise InputError(f"{path} is a directory, expected an edge file such as networks/DATASET/GROUP/METHOD.tsv.")
    if path.suffix.lower() in UNSUPPORTED:
        raise InputError(f"{path} has an unsupported format. Save the edges as CSV or TSV, or the regulons as GMT.")
    if get_format_suffix(path) in (*PICKLE_SUFFIXES, *YAML_SUFFIXES):
        return str(path), _tabulate_targets((signature.name, signature.weights) for signature in read_signatures(path))
    regulons = read_regulon_file(path)
    return str(path), read_edge_text(path, score_column) if regulons is None else regulons


def _tabulate_targets(targets_by_source: Iterable[tuple[object, object]]) -> pd.DataFrame:
    """Return the source, target and weight of each edge. A source's targets are gene names, or weights by gene name."""
    edges: list[tuple] = []
    for source, targets in targets_by_source:
        if isinstance(targets, str | pd.DataFrame) or not isinstance(targets, Iterable):
            raise InputError(f"The targets of {source} must be a list of genes, got a {type(targets).__name__}.")
        if isinstance(targets, pd.Series) and pd.api.types.is_numeric_dtype(targets):
            targets = targets.to_dict()
        weights = targets if isinstance(targets, Mapping) else dict.fromkeys(targets, 1)
        edges += [(source, target, weight) for target, weight in weights.items()]
    return pd.DataFrame(edges, columns=["source", "target", "weight"])


def _encode_endpoints(table: pd.DataFrame, label: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sorted gene names of the edge `table`, and each row's source and target as indices into them."""
    sources, targets = pd.Categorical(table.iloc[:, 0]), pd.Categorical(table.iloc[:, 1])
    if len(incomplete_rows := np.flatnonzero((sources.codes < 0) | (targets.codes < 0))):
        raise InputError(
            f"{label} has a missing gene name in row {table.index[incomplete_rows[0]]}. If a gene is named NA or nan, "
            "read the file with keep_default_na=False, or pass its path."
        )
    regulons = (unescape_formula(str(name).strip()) for name in sources.categories)
    source_names = np.array([parse_regulon_tf(name) if name.endswith(")") else name for name in regulons], object)
    target_names = np.array([unescape_formula(str(name).strip()) for name in targets.categories], object)
    genes = np.array(sorted({*source_names, *target_names}), object)
    warn_about_date_names(genes, Path(label))
    counts = Counter(name.upper() for name in genes)
    # dl and Dl are different fly genes.
    if variants := sorted((name for name in genes if counts[name.upper()] > 1), key=str.upper):
        log.warning("%s: gene names that differ only in case are not merged: %s", label, format_names(variants, 6))
    return genes, genes.searchsorted(source_names)[sources.codes], genes.searchsorted(target_names)[targets.codes]


def _compute_scores(table: pd.DataFrame, rank_by: str, label: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each edge's score under `rank_by` (higher is better, NaN drops it), and whether its weight is negative."""
    is_negative = np.zeros(len(table), bool)
    if table.shape[1] < 3 or rank_by == "row":
        return -np.arange(len(table), dtype=np.float64) if rank_by == "row" else np.ones(len(table)), is_negative
    name = str(table.columns[2])
    try:
        values = table.iloc[:, 2].to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label}: the score column '{name}' must be numeric ({error}).") from None
    if len(values) and np.isnan(values).all():
        raise InputError(f"{label}: the score column '{name}' contains no number. Choose another with --score-column.")
    if missing_count := table.iloc[:, 2].isna().sum():
        log.warning("%s: dropped %s rows with no score", label, f"{missing_count:,}")
    if rank_by in ("highest", "lowest"):
        return values if rank_by == "highest" else -values, is_negative
    is_negative, is_p_value = values < 0, P_VALUE_HEADER.fullmatch(normalise_column_name(name))
    if rank_by == "auto" and is_p_value and (is_negative | (values > 1)).any():
        raise InputError(f"{label}: the column '{name}' is named like a p-value, but is not within 0 to 1. Rename it.")
    if rank_by == "auto" and (is_p_value or RANK_HEADER.fullmatch(normalise_column_name(name))):
        log.info("%s: ranking edges by the column '%s' in ascending order", label, name)
        return -values, is_negative
    if rank_by == "auto" and is_negative.any() and not (values > 0).any():
        log.warning("%s: no score is positive, so the most negative ranks first. To reverse: --rank-by highest", label)
    return np.where(values == 0, np.nan, np.abs(values)), is_negative
