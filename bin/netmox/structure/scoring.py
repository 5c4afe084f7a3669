import numpy as np

from netmox.evaluation.curves import RankingCurve


def build_curve(scores: np.ndarray, graph: np.ndarray) -> RankingCurve:
    """Rank the off-diagonal pairs by |`scores`| against the true `graph`. Both matrices are [source, target]."""
    is_pair = ~np.eye(len(graph), dtype=bool)
    magnitudes, is_edge = np.abs(scores[is_pair]), graph[is_pair] > 0
    return RankingCurve.from_scores(magnitudes, magnitudes[is_edge], len(magnitudes), int(is_edge.sum()))


def compute_auroc(scores: np.ndarray, graph: np.ndarray) -> float:
    return build_curve(scores, graph).compute_auroc()
