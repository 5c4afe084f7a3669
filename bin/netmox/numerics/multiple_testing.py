"""The Benjamini-Hochberg correction. SciPy's needs every p-value, and `scipy.stats` takes long to import."""

import numpy as np


def adjust_p_values(p: np.ndarray, test_count: int | None = None) -> np.ndarray:
    """Return the false discovery rate of each of `p`, out of `test_count` tests whose other p-values are 1."""
    order, fdr = np.argsort(p, kind="stable"), np.empty(len(p))
    rates = p[order] * (len(p) if test_count is None else test_count) / np.arange(1, len(p) + 1)
    fdr[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return np.minimum(fdr, 1)
