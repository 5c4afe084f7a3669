"""False discovery rates of correlations between sparse, skewed genes."""

import numpy as np
from scipy.special import gammaincc, ndtr, ndtri

from netmox.runtime.threads import run_in_threads

PAIRS_PER_JOB = 1 << 15
NEGLIGIBLE_SKEW = 1e-3


def compute_p_values(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Return two-sided p-values for statistics `z` whose null distribution has mean 0, variance 1 and `skew`.

    The long tail is that of the Pearson type III distribution with these moments, and never less than the normal one.
    The short tail is the normal one, since type III's is bounded. A t-test ignores the skew and is anticonservative.
    """
    magnitude = np.abs(z, dtype=np.float64)
    skew = np.sign(z) * skew.astype(np.float64)  # Positive if z is in the long tail.
    tail = ndtr(-magnitude)
    is_long = skew > NEGLIGIBLE_SKEW
    shape = 4 / skew[is_long] ** 2
    tail[is_long] = np.maximum(tail[is_long], gammaincc(shape, shape + magnitude[is_long] * np.sqrt(shape)))
    return np.minimum(2 * tail, 1)


class FalseDiscoveryRates:
    """Exact Benjamini-Hochberg rates over all pairs, from only the p-values that can affect the requested ones.

    `z` and `skew` are TFs x genes, and a pair is a flat index into them.
    """

    def __init__(self, z: np.ndarray, skew: np.ndarray, threads: int) -> None:
        self._z, self._skew, self._threads = z, skew, threads
        self._test_count = max(z.size - len(z), 1)  # A TF is not tested against itself.
        self._p, self._has_p = np.empty(z.size), np.zeros(z.size, bool)
        self._sorted_p, self._rates = np.empty(0), np.empty(0)
        self._max_exact_rate = -1.0

    def __call__(self, pairs: np.ndarray) -> np.ndarray:
        """Return the false discovery rate of each of `pairs`, which must be distinct."""
        if not len(pairs):
            return np.empty(0)
        p = self._compute_p_values(pairs)
        self._cache_rates(p.max())
        # No requested rate can exceed that of the largest p-value, and a p-value above it cannot lower one.
        self._cache_rates(self._rates[self._sorted_p.searchsorted(p.max())])
        order, rates = np.argsort(p), np.empty(len(p))
        rates[order] = self._rates[self._sorted_p.searchsorted(p[order])]  # Sorted keys are found several times faster.
        return rates

    @property
    def z_scores(self) -> np.ndarray:
        """Each correlation in standard deviations of its null distribution, as TFs x genes."""
        return self._z

    def find_discoveries(self, max_fdr: float) -> np.ndarray:
        """Return the TF-gene pairs with an FDR of at most `max_fdr`. Most are decided by |z|, without a p-value."""
        magnitudes = np.abs(self._z).ravel()
        pairs = np.flatnonzero(magnitudes > _compute_min_z(max_fdr))
        for _ in range(3):  # With at most k discoveries, each has p <= max_fdr k / tests.
            pairs = pairs[magnitudes[pairs] > _compute_min_z(max_fdr * len(pairs) / self._test_count)]
        is_discovery = self._find_certain_discoveries(pairs, max_fdr)
        p = self._compute_p_values(pairs[~is_discovery])
        sorted_p, ranks = np.sort(p), np.count_nonzero(is_discovery) + np.arange(1, len(p) + 1)
        is_discovery[~is_discovery] = p <= sorted_p[sorted_p * self._test_count / ranks <= max_fdr].max(initial=-1)
        return pairs[is_discovery]

    def _find_certain_discoveries(self, pairs: np.ndarray, max_fdr: float) -> np.ndarray:
        """Return a mask of k of `pairs` whose p-values are all at most `max_fdr` k / tests, by Bernstein's bound."""
        z = self._z.take(pairs)
        exponents = z * z / (2 + np.maximum(z * self._skew.take(pairs), 0))  # p <= 2 exp(-exponent)
        count = len(pairs)
        while count:
            is_certain = exponents >= np.log(2 * self._test_count / (max_fdr * count))
            if np.count_nonzero(is_certain) >= count:
                return is_certain
            count = int(np.count_nonzero(is_certain)) // 2
        return np.zeros(len(pairs), bool)

    def _cache_rates(self, max_p: float) -> None:
        """Compute and store the adjusted p-value of every pair whose p-value can be at most `max_p`."""
        if max_p <= self._max_exact_rate:
            return
        self._max_exact_rate = max(max_p, 1e-300)
        pairs = np.flatnonzero(np.abs(self._z) >= _compute_min_z(self._max_exact_rate))
        if len(pairs) > len(self._sorted_p):
            self._sorted_p = np.sort(self._compute_p_values(pairs))
            # With max_p = 1, the pairs of a TF with itself rank last, and must not count as tests.
            rates = self._sorted_p * self._test_count / np.arange(1, len(pairs) + 1).clip(max=self._test_count)
            self._rates = np.minimum(np.minimum.accumulate(rates[::-1])[::-1], 1)

    def _compute_p_values(self, pairs: np.ndarray) -> np.ndarray:
        """Return the p-value of each of `pairs`. Each is computed once."""

        def fill_p_values(job: np.ndarray) -> None:
            self._p[job] = compute_p_values(self._z.take(job), self._skew.take(job))
            self._has_p[job] = True

        missing = pairs[~self._has_p[pairs]]
        jobs = np.split(missing, range(PAIRS_PER_JOB, len(missing), PAIRS_PER_JOB))
        run_in_threads(fill_p_values, jobs, self._threads)
        return self._p[pairs]


def _compute_min_z(max_p: float) -> float:
    """Return a lower bound on |z| for a two-sided p-value of at most `max_p`, with a margin for rounding."""
    return float(-ndtri(max_p / 2) * 0.999)
