"""The score above which a regulon counts as active in a cell."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from netmox.regulons.aucell.bimodality import fit_gaussian_means, is_multimodal
from netmox.runtime.errors import InputError, format_suggestion
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order

MAX_FITTED_CELLS = 20_000
HISTOGRAM_BIN_COUNT = 512
MIN_DISTINCT_SCORES = 5
BIMODAL_RULE, UNIMODAL_RULE, USER_RULE = "density_minimum", "mean_plus_2_sd", "user"


def select_fitted_cells(cell_count: int) -> np.ndarray:
    """Return the sorted indices of the cells that thresholds are fitted to: all, or a sample of MAX_FITTED_CELLS."""
    return np.sort(np.random.default_rng(0).permutation(cell_count)[:MAX_FITTED_CELLS])


def fit_thresholds(
    scores: np.ndarray, names: Sequence[str], overrides: Mapping[str, float] | None = None, threads: int = 1
) -> pd.DataFrame:
    """Return `threshold` and `rule` for each column of `scores`, indexed by `names`. NaN scores are ignored."""
    overrides = dict({} if overrides is None else overrides)
    for name, value in overrides.items():
        if name not in names:
            raise InputError(
                f"--thresholds names '{name}', which is not a regulon. {format_suggestion(str(name), names)}"
            )
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise InputError(f"--thresholds must be finite numbers, got {value!r} for {name}.")
    if len(scores) > MAX_FITTED_CELLS:
        scored_rows = np.flatnonzero(~np.isnan(scores[:, :1]).all(axis=1))
        scores = scores[scored_rows[select_fitted_cells(len(scored_rows))]]

    def fit_column(index: int) -> tuple[float, str]:
        name = names[index]
        return (float(overrides[name]), USER_RULE) if name in overrides else _fit_threshold(scores[:, index])

    rows = track_progress(map_in_order(fit_column, range(len(names)), threads), len(names), "Thresholds")
    return pd.DataFrame(list(rows), pd.Index(names, object, name="regulon"), ["threshold", "rule"])


def binarise_scores(scores: np.ndarray, thresholds: pd.DataFrame) -> np.ndarray:
    """Return whether each of `scores` exceeds its column's entry in `thresholds`, a result of `fit_thresholds`."""
    return scores > thresholds["threshold"].to_numpy(np.float64)


def _fit_threshold(scores: np.ndarray) -> tuple[float, str]:
    """Return the threshold of one regulon's `scores`, and the name of the rule that gave it."""
    distinct = np.unique(scores[np.isfinite(scores)], return_counts=True)
    values, counts = (array.astype(np.float64) for array in distinct)
    if len(values) < 2:
        return float(values.sum()), UNIMODAL_RULE
    cell_count = int(counts.sum())
    mean = (counts * values).sum() / cell_count
    sd = np.sqrt((counts * (values - mean) ** 2).sum() / cell_count)
    unimodal_threshold = float(mean + 2 * sd)
    # With too few distinct scores for the test, that threshold is kept unless it would leave no cell active.
    if not (is_multimodal(values, counts) if len(values) >= MIN_DISTINCT_SCORES else unimodal_threshold >= values[-1]):
        return unimodal_threshold, UNIMODAL_RULE
    bins = ((values - values[0]) * (HISTOGRAM_BIN_COUNT / (values[-1] - values[0]))).astype(np.int64)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    bin_counts = np.add.reduceat(counts, starts)
    bin_means = np.add.reduceat(counts * values, starts) / bin_counts
    bandwidth = sd * np.sqrt(cell_count / (cell_count - 1)) * cell_count**-0.2  # Scott's rule.

    def estimate_density(score: float) -> float:
        return (bin_counts * np.exp(-0.5 * ((bin_means - score) / bandwidth) ** 2)).sum()

    minimum = minimize_scalar(estimate_density, bounds=fit_gaussian_means(bin_means, bin_counts), method="bounded")
    return float(minimum.x), BIMODAL_RULE
