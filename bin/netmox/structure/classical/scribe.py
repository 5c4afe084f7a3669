"""Scribe (Qiu et al. 2020)."""

import numpy as np

from netmox.numerics.information.directed_information import estimate_conditional_information
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order
from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.classical.samples import normalise_series, sample_transitions, sum_node_scores
from netmox.structure.trajectories import ExecutionContext, Trajectories

N_NEIGHBOURS, BANDWIDTH = 2, 0.01


def infer_scores(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by the information I(source at t; target at t + 1 | target at t), with negative estimates as 0."""
    before, after = sample_transitions(normalise_series(trajectories), settings)
    variables, n_nodes = range(before.shape[1]), trajectories.n_nodes

    def estimate_information(source: int, target: int) -> float:
        """Estimate I(source at t; target at t + 1 | target at t), for two variable indices."""
        triple = before[:, source], after[:, target], before[:, target]
        return estimate_conditional_information(*triple, n_neighbours=N_NEIGHBOURS, bandwidth=BANDWIDTH)

    def score_source(source: int) -> list[float]:
        """Return the information from the variable `source` to each variable, with 0 for those of the same node."""
        return [estimate_information(source, target) if (source - target) % n_nodes else 0 for target in variables]

    rows = map_in_order(score_source, variables, context.threads)
    scores = np.array(list(track_progress(rows, len(variables), "Directed information")))
    return sum_node_scores(np.where(np.isfinite(scores) & (scores > 0), scores, 0), n_nodes)
