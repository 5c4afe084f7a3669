"""Hartigan's dip test, and a mixture of two Gaussians, on sorted distinct values with their counts."""

import numpy as np

from netmox.runtime.jit import kernel

# scikit-learn's defaults, since the means depend on where the iterations stop.
MAX_ITERATIONS, LIKELIHOOD_TOLERANCE, ADDED_VARIANCE = 100, 1e-3, 1e-6


def is_multimodal(values: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the dip test rejects, at the 5% level, that the sample is from a continuous unimodal density.

    As in pySCENIC, the sample size is the number of distinct values, and a large tie, such as the cells that score 0,
    is a mode of its own: a continuous distribution function misses its jump by half.
    """
    critical_dip = compute_critical_dip(len(values))
    return bool(counts.max() / (2 * counts.sum()) >= critical_dip or compute_dip(values, counts) >= critical_dip)


def compute_critical_dip(sample_size: int) -> float:
    """Return the dip that 5% of uniform samples of `sample_size` exceed, from a curve fitted to simulations."""
    return 0.541 / sample_size**0.5 - 0.31 / sample_size


@kernel
def compute_dip(values: np.ndarray, counts: np.ndarray) -> float:
    """Return the distance from the empirical distribution to the nearest unimodal one, which may jump at its mode.

    This is the algorithm of Hartigan and Hartigan (1985), which narrows the modal interval `low` to `high`.
    """
    upper = np.cumsum(counts)
    lower = upper - counts
    minorant: np.ndarray = np.empty(len(values))
    majorant: np.ndarray = np.empty(len(values))
    low, high, distance = 0, len(values) - 1, 0.0
    while low < high:
        convex = _fit_hull(values, lower, low, high, 1.0, minorant)
        concave = _fit_hull(values, upper, low, high, -1.0, majorant)
        gap, next_low, next_high = 0.0, low, high
        for vertex in convex:
            if majorant[vertex] - minorant[vertex] > gap:
                gap, next_low, next_high = majorant[vertex] - minorant[vertex], vertex, high
                for other_vertex in concave:
                    next_high = min(next_high, other_vertex) if other_vertex >= vertex else next_high
        for vertex in concave:
            if majorant[vertex] - minorant[vertex] > gap:
                gap, next_low, next_high = majorant[vertex] - minorant[vertex], low, vertex
                for other_vertex in convex:
                    next_low = other_vertex if other_vertex <= vertex else next_low
        if gap <= distance:
            break
        for index in range(low, next_low):
            distance = max(distance, upper[index] - minorant[index])
        for index in range(next_high + 1, high + 1):
            distance = max(distance, majorant[index] - lower[index])
        low, high = next_low, next_high
    return distance / (2 * upper[-1])


@kernel
def _fit_hull(x: np.ndarray, y: np.ndarray, low: int, high: int, sign: float, hull: np.ndarray) -> np.ndarray:
    """Fill `hull` from `low` to `high` with the lower (`sign` 1) or upper (-1) convex hull, and return its vertices."""
    vertices, count = np.empty(high - low + 1, np.int64), 0
    for index in range(low, high + 1):
        while count > 1:
            first, second = vertices[count - 2], vertices[count - 1]
            turn = (x[second] - x[first]) * (y[index] - y[first]) - (y[second] - y[first]) * (x[index] - x[first])
            if sign * turn > 0:
                break
            count -= 1
        vertices[count], count = index, count + 1
    for segment in range(count - 1):
        first, second = vertices[segment], vertices[segment + 1]
        slope = (y[second] - y[first]) / (x[second] - x[first])
        for index in range(first, second):
            hull[index] = y[first] + slope * (x[index] - x[first])
    hull[high] = y[high]
    return vertices[:count]


@kernel
def fit_gaussian_means(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Return the ordered means of two Gaussians, by expectation-maximisation from the best split into two clusters."""
    sizes, sums = np.cumsum(counts), np.cumsum(counts * values)
    best_separation, split = -1.0, 0
    for index in range(len(values) - 1):
        separation = (sums[index] - sums[-1] * sizes[index] / sizes[-1]) ** 2
        separation /= sizes[index] * (sizes[-1] - sizes[index])
        if separation > best_separation:
            best_separation, split = separation, index
    upper_shares = np.zeros(len(values))
    upper_shares[split + 1 :] = 1
    means, variances, log_scales, likelihoods = np.zeros(2), np.zeros(2), np.zeros(2), np.full(2, -np.inf)
    for _ in range(MAX_ITERATIONS + 1):
        for component in range(2):
            size, total, squares = 1e-15, 0.0, 0.0
            for index in range(len(values)):
                weight = counts[index] * (upper_shares[index] if component else 1 - upper_shares[index])
                size, total = size + weight, total + weight * values[index]
                squares += weight * values[index] ** 2
            means[component] = total / size
            variances[component] = max(squares / size - means[component] ** 2, 0) + ADDED_VARIANCE
            log_scales[component] = np.log(size / np.sqrt(variances[component]))
        if abs(likelihoods[1] - likelihoods[0]) < LIKELIHOOD_TOLERANCE:
            break
        likelihoods[0], likelihoods[1] = likelihoods[1], 0
        for index in range(len(values)):
            first = log_scales[0] - (values[index] - means[0]) ** 2 / (2 * variances[0])
            second = log_scales[1] - (values[index] - means[1]) ** 2 / (2 * variances[1])
            ratio = np.exp(-abs(first - second))
            upper_shares[index] = (1 if second > first else ratio) / (1 + ratio)
            likelihoods[1] += (max(first, second) + np.log1p(ratio)) * counts[index] / sizes[-1]
    return min(means[0], means[1]), max(means[0], means[1])
