"""Selection of each regulon's edges, and its stability under simulated resampling of the cells."""

import numpy as np

from netmox.methods.fusion.expression_terms import CandidateEdges
from netmox.numerics.ranks import find_top_entries
from netmox.regulons.programs import MIN_TF_Z, Programs
from netmox.runtime.threads import map_in_order
from netmox.settings.study import RegulonSettings

FULL_WEIGHT_TF_COUNT = 3
SPECIFICITY_SCALE = 2  # The score difference that lowers an edge's weight by a factor of e.
DRAW_COUNT = 50
# In standard errors. Two independent estimates differ by sqrt(2); the rest, which was calibrated on halves of real
# datasets, allows for the variation of a program's genes and of the motif's enrichment.
NOISE_FACTOR = 2
CANDIDATE_FACTOR = 2  # A draw reranks the edges within this multiple of --regulon-tfs-per-target.
QUANTILE_COUNT = 200
TABLE_SIZE = 1 << 14  # Over r from 0 to 1, so a step is far below any standard error.


def select_edges(
    tfs: np.ndarray, targets: np.ndarray, scores: np.ndarray, size_limits: np.ndarray, settings: RegulonSettings
) -> np.ndarray:
    """Return the indices of the selected edges, by TF and descending `scores`. `size_limits` has an entry per TF.

    Without the limit per target, all TFs of a large program would have the same regulon.
    """
    kept = _find_selected_edges(tfs, targets, scores, size_limits, settings)
    return kept[np.lexsort((-scores[kept], tfs[kept]))]


def _find_selected_edges(
    tfs: np.ndarray, targets: np.ndarray, scores: np.ndarray, size_limits: np.ndarray, settings: RegulonSettings
) -> np.ndarray:
    """Return the ascending indices of the best edges by `scores`, limited per target and then per TF.

    `size_limits` is each TF's maximum target count. A TF left with under --regulon-min-targets edges keeps none.
    """
    kept = np.flatnonzero(find_top_entries(targets, scores, settings.regulon_tfs_per_target))
    kept = kept[find_top_entries(tfs[kept], scores[kept], np.minimum(size_limits, settings.regulon_max_targets))]
    return kept[np.bincount(tfs[kept])[tfs[kept]] >= settings.regulon_min_targets]


def compute_specificity(targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return per edge a factor that is 1 for its target's FULL_WEIGHT_TF_COUNT best `scores`, and decays below.

    Without it, a TF that a program merely activates is as active as the TF whose motif the program's genes have.
    """
    best, counts = np.flatnonzero(find_top_entries(targets, scores, FULL_WEIGHT_TF_COUNT)), np.bincount(targets)
    thresholds = np.where(counts < FULL_WEIGHT_TF_COUNT, -np.inf, np.inf)
    np.minimum.at(thresholds, targets[best], scores[best])
    return np.exp(np.minimum(scores - thresholds[targets], 0) / SPECIFICITY_SCALE).astype(np.float32)


def estimate_stability(
    programs: Programs, edges: CandidateEdges, scores: np.ndarray, settings: RegulonSettings, correlation_weight: float
) -> np.ndarray:
    """Return the fraction of draws that select each of `edges`: its chance of selection from as many other cells.

    A draw adds sampling noise to the statistics in `programs`, and reads no cell. `correlation_weight` is the weight
    of the correlation's rank surprisal in `scores`.
    """
    stability = np.zeros(len(scores), np.float32)
    if not len(scores):
        return stability
    candidate_count = CANDIDATE_FACTOR * settings.regulon_tfs_per_target
    indices = np.flatnonzero(find_top_entries(edges.targets, scores, candidate_count))
    indices = indices[np.argsort(edges.targets[indices], kind="stable")]  # A target's edges then share cache lines.
    tfs, targets, r = edges.tfs[indices], edges.targets[indices], edges.r[indices]
    z, standard_errors = programs.z.take(edges.pairs[indices]), programs.standard_errors.astype(np.float32)[tfs]
    sorted_r = np.sort(edges.expression.r, axis=None)
    ranks = np.unique(np.geomspace(1, len(sorted_r), QUANTILE_COUNT).astype(np.int64))[::-1]
    quantiles, surprisals = sorted_r[-ranks], -correlation_weight * np.log(ranks - 0.5)
    surprisal_table = np.interp(np.linspace(0, 1, TABLE_SIZE), quantiles, surprisals)

    def look_up_surprisals(correlations: np.ndarray) -> np.ndarray:
        return surprisal_table[(correlations.clip(0, 1) * (TABLE_SIZE - 1)).astype(np.int64)]

    prior_scores, noise_sds = scores[indices] - look_up_surprisals(r), NOISE_FACTOR * standard_errors
    sorted_z = -np.sort(-programs.z, axis=1)
    critical_z = np.take_along_axis(sorted_z, programs.significant_counts[:, None] - 1, axis=1)
    top_z = sorted_z[:, : settings.regulon_max_targets]

    def select_noisy_edges(seed: int) -> np.ndarray:
        """Return the indices of the candidate edges that are selected after adding sampling noise from `seed`."""
        rng = np.random.default_rng(seed)
        # The error of a TF's correlation with its program scales all its correlations.
        factors = 1 + NOISE_FACTOR * rng.standard_normal(len(top_z)) / np.maximum(programs.program_z, 1)
        size_limits = (factors[:, None] * top_z >= critical_z).sum(axis=1)
        edge_factors = factors.astype(np.float32)[tfs]
        r_noise, z_noise = rng.standard_normal((2, len(r)), np.float32)
        rows = np.flatnonzero(edge_factors * z + z_noise > MIN_TF_Z)
        noisy_scores = prior_scores + look_up_surprisals(edge_factors * r + noise_sds * r_noise)
        return rows[_find_selected_edges(tfs[rows], targets[rows], noisy_scores[rows], size_limits, settings)]

    for rows in map_in_order(select_noisy_edges, range(DRAW_COUNT), edges.expression.threads):
        stability[indices[rows]] += 1
    return stability / DRAW_COUNT
