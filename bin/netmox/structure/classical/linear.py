"""Robust linear regression: a control for the benchmark, both of whose dynamical systems are nearly linear."""

import logging

import numpy as np

from netmox.runtime.errors import InputError, format_names
from netmox.runtime.threads import map_in_order
from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.trajectories import ExecutionContext, Trajectories

log = logging.getLogger(__name__)

MAX_LEVERAGE = 100  # States are downweighted to at most this multiple of the 1st percentile of their magnitudes.
OUTLIER_FACTOR = 6  # As a multiple of the median residual: four standard deviations of a Gaussian.
GAUSSIAN_MAD = 0.6745
MAX_REFITS = 4
RIDGE = 1e-12  # Relative to a standardised state's sum of squares. It only makes duplicate nodes solvable.
MIN_RESIDUAL = 1e-7
MIN_EIGENVALUE = 10 * RIDGE  # Along a direction with less variance, the ridge and not the data would decide the fit.
MAX_NULL_PROJECTION = 1e-6  # The squared projection of an identifiable variable on those directions.


def infer_scores(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Regress each node's one-step change on the state of all nodes, and refit without outliers.

    The score is the coefficient over its standard error, which is independent of units. With several features, it is
    the norm of the two nodes' block of those ratios. An unidentifiable coefficient scores 0.
    """
    n_features, n_nodes = trajectories.n_features, trajectories.n_nodes
    n_steps, n_coefficients = len(trajectories.observed) * (trajectories.n_times - 1), n_features * n_nodes + 1
    if n_steps <= n_coefficients:
        raise InputError(
            f"The method linear requires more time steps than its {n_coefficients} coefficients, found {n_steps}. "
            "Provide more or longer trajectories."
        )
    states, changes = _build_regression_data(trajectories.observed)
    gram, moments = states.T @ states + RIDGE * len(states) * np.eye(states.shape[1]), states.T @ changes
    initial_coefficients, initial_variances = np.linalg.solve(gram, moments), np.diag(np.linalg.inv(gram))
    initial_residuals = changes - states @ initial_coefficients
    initial_unidentified = _find_unidentified(gram, initial_variances, n_steps)

    def fit_target(node: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each source's score for the target `node`, and a mask of the unidentifiable coefficients."""
        columns, excluded = slice(node * n_features, (node + 1) * n_features), np.empty(0, np.int64)
        coefficients, residuals = initial_coefficients[:, columns], initial_residuals[:, columns]
        # Counts may be constant in most steps. Relative to those steps' residuals, every change would be an outlier.
        has_changed = changes[:, columns].any(axis=1)
        if not has_changed.any():
            return np.zeros(n_nodes), initial_unidentified
        for _ in range(MAX_REFITS):
            norms = np.linalg.norm(residuals, axis=1)
            outliers = np.flatnonzero(norms > max(OUTLIER_FACTOR * np.median(norms[has_changed]), MIN_RESIDUAL))
            if np.array_equal(outliers, excluded):
                break
            excluded, rows = outliers, states[outliers]
            inlier_gram = gram - rows.T @ rows
            coefficients = np.linalg.solve(inlier_gram, moments[:, columns] - rows.T @ changes[outliers, columns])
            residuals = changes[:, columns] - states @ coefficients
        variances = np.diag(np.linalg.inv(inlier_gram)) if len(excluded) else initial_variances
        unidentified = _find_unidentified(inlier_gram, variances, n_steps) if len(excluded) else initial_unidentified
        coefficients = np.where(unidentified[:, None], 0, coefficients)
        residual_sd = np.maximum(np.median(np.abs(residuals[has_changed]), axis=0) / GAUSSIAN_MAD, MIN_RESIDUAL)
        blocks = (coefficients / residual_sd / np.sqrt(np.abs(variances))[:, None])[:-1].reshape(n_nodes, -1)
        return blocks[:, 0] if n_features == 1 else np.linalg.norm(blocks, axis=1), unidentified

    scores, masks = zip(*map_in_order(fit_target, range(n_nodes), context.threads), strict=True)
    is_omitted = (np.any(masks, axis=0) & (np.diag(gram) > MIN_EIGENVALUE * n_steps))[:-1]
    if is_omitted.any():
        log.warning(
            "The states are rank-deficient, so the method linear omits unidentifiable edges from the nodes %s. Provide "
            "more trajectories, from different initial states.",
            format_names(np.unique(np.flatnonzero(is_omitted) // n_features)),
        )
    return np.column_stack(scores)


def _find_unidentified(gram: np.ndarray, variances: np.ndarray, n_steps: int) -> np.ndarray:
    """Mask the variables with a component in the null space of `gram`. `variances` is the diagonal of its inverse."""
    if np.abs(variances).sum() * n_steps < 1 / MIN_EIGENVALUE:  # The trace bounds the smallest eigenvalue from below.
        return np.zeros(len(gram), bool)
    eigenvalues, eigenvectors = np.linalg.eigh(gram / n_steps)
    return np.square(eigenvectors[:, eigenvalues < MIN_EIGENVALUE]).sum(axis=1) > MAX_NULL_PROJECTION


def _build_regression_data(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted, standardised states (plus an intercept column) and changes of the trajectories `values`.

    Both have a row per time step. Columns are ordered by node, then by feature.
    """
    series = values.transpose(0, 1, 3, 2).reshape(*values.shape[:2], -1)
    states, changes = series[:, :-1].reshape(-1, series.shape[2]), np.diff(series, axis=1).reshape(-1, series.shape[2])
    # In a diverging system, late states would outweigh the early ones, which alone distinguish the nodes.
    magnitudes = np.abs(states).max(axis=1, keepdims=True)
    cap = MAX_LEVERAGE * np.quantile(magnitudes[magnitudes > 0], 0.01) if magnitudes.any() else 1
    row_scales = np.maximum(magnitudes, cap)  # After division by these, no square overflows or underflows.
    states, weights = states / row_scales, cap / row_scales
    column_maxima = np.abs(states).max(axis=0)
    states -= weights * (weights.T @ states) / (weights.T @ weights)
    column_scales = np.sqrt(np.einsum("ij,ij->j", states, states) / len(states))
    column_scales[column_scales <= MIN_RESIDUAL**2 * column_maxima] = np.inf
    return np.hstack([states / column_scales, weights]), changes / row_scales / column_scales
