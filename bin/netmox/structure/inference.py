from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.dynamics import ClassicalSettings
from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.recipe import RECIPES
from netmox.structure.registry import DYNAMICS_METHODS, DynamicsMethod
from netmox.structure.trajectories import ExecutionContext, Trajectories

MAX_MAGNITUDE = 1e300  # Sums and differences of larger values overflow.


def load_method(name: str, options: Options, context: ExecutionContext) -> Callable[[Trajectories], np.ndarray]:
    """Import the method `name`, and return a function from trajectories to [source, target] scores.

    Self-pairs and the pairs of constant nodes score 0.
    """
    method = DYNAMICS_METHODS[name]
    infer_scores = partial(resolve_name(method.function), context=context)
    if method.is_neural:
        infer_scores = partial(infer_scores, RECIPES[name], settings=options[NeuralSettings])
    else:
        infer_scores = partial(infer_scores, settings=options[ClassicalSettings])

    def score_trajectories(trajectories: Trajectories) -> np.ndarray:
        """Return the method's finite [source, target] edge scores, with 0 for self-pairs and constant nodes."""
        is_varying = _find_varying_nodes(trajectories.observed, method)
        if method.is_neural or is_varying.all():
            scores = np.where(np.outer(is_varying, is_varying), infer_scores(trajectories), np.float64(0))
        else:
            scores = np.zeros((len(is_varying), len(is_varying)))
            scores[np.ix_(is_varying, is_varying)] = infer_scores(Trajectories(trajectories.observed[..., is_varying]))
        if not np.isfinite(scores).all():
            raise InputError(f"{method.label} returned non-finite scores. Check the trajectories for unbounded growth.")
        np.fill_diagonal(scores, 0)
        return scores

    return score_trajectories


def _find_varying_nodes(values: np.ndarray, method: DynamicsMethod) -> np.ndarray:
    """Return a mask of the non-constant nodes of the trajectories `values`. Reject data that `method` cannot use."""
    minima, maxima = values.min(axis=(0, 1)), values.max(axis=(0, 1))
    if (magnitude := max(maxima.max(), -minima.min())) > MAX_MAGNITUDE:
        raise InputError(
            f"The trajectories have an absolute value of {magnitude:g}, "
            f"expected at most {MAX_MAGNITUDE:g}. Rescale them."
        )
    is_varying = (minima < maxima).any(axis=0)
    if (count := is_varying.sum()) < (min_count := 3 if method.compares_sources else 2):
        raise InputError(f"{method.label} requires at least {min_count} non-constant nodes, found {count}.")
    if method.is_directed and all((trajectory == trajectory[0]).all() for trajectory in values):
        raise InputError(f"Every trajectory is constant over time, so {method.label} cannot infer edge directions.")
    return is_varying


def build_edge_table(scores: np.ndarray) -> pd.DataFrame:
    """List the nonzero [source, target] `scores` by descending magnitude. A node's name is its index."""
    sources, targets = np.nonzero(scores)
    weights = scores[sources, targets]
    order = np.argsort(-np.abs(weights), kind="stable")
    return pd.DataFrame(
        {"source": sources[order].astype(str), "target": targets[order].astype(str), "weight": weights[order]}
    )
