"""AENetMoX. Its ablations are the same method with fewer priors."""

import numpy as np

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.methods.aenetmox.candidates import MotifEvidence, apply_adaptive_filter, select_correlated_pairs
from netmox.methods.aenetmox.ppi_features import DEGREE_COLUMN, compute_ppi_features
from netmox.numerics.ranks import compute_ranks
from netmox.priors.derived import Priors
from netmox.settings.aenetmox import AenetmoxSettings

MIN_AGREEMENT_RANK = 100  # A seed agrees on an edge of the top 100 if it ranks that edge anywhere in its top 100.


def infer_network(expression: Expression, priors: Priors, settings: AenetmoxSettings) -> Network:
    """Rank candidate edges by the norm of their latent vector in an autoencoder, averaging ranks over the seeds.

    An edge's features are |r|, six statistics of its TF and, given `priors`, its motif score and 18 PPI features.
    weight = sign(r) x mean rank / candidates, where the best edge has the highest rank.
    """
    motifs = MotifEvidence.from_scores(expression, priors.motifs) if priors.motifs else None
    pairs, note = select_correlated_pairs(expression, settings), ""
    if not len(pairs):
        note = f"no TF-gene pair has |r| >= {settings.min_correlation:g} at FDR <= {settings.max_fdr:g}"
        if settings.when_no_candidates == "all-pairs":
            pairs, note = np.flatnonzero(expression.r), note + ", so all pairs were candidates"
    pairs = apply_adaptive_filter(pairs, expression, motifs, settings)

    tfs, r = expression.split_pairs(pairs)[0], expression.r.take(pairs)
    evidence = motifs.get_columns(pairs) if motifs else {}
    tf_statistics = expression.statistics.to_feature_matrix()[expression.tfs[tfs]]
    features = [np.abs(r), *([evidence["motif_score"]] if motifs else []), tf_statistics]
    if priors.ppi:
        features.append(compute_ppi_features(expression, priors.ppi)[tfs])
        evidence["ppi_degree"] = features[-1][:, DEGREE_COLUMN].astype(np.int32)

    if len(pairs) > 1:
        from netmox.methods.aenetmox.training import compute_latent_norms

        standardised = _standardise_columns(np.column_stack(features))
        norms = compute_latent_norms(standardised, settings, expression.device, expression.threads)
    else:
        norms = np.ones((settings.seeds, len(pairs)))
    scores, evidence["seed_agreement"] = combine_seeds(norms)
    return Network(pairs, np.sign(r) * scores, evidence, note)


def _standardise_columns(features: np.ndarray) -> np.ndarray:
    """Scale each column of `features` to mean 0 and SD 1. A constant column becomes exactly 0."""
    is_variable = np.ptp(features, axis=0) > 0
    return (features - features.mean(axis=0)) * is_variable / np.where(is_variable, features.std(axis=0), 1)


def combine_seeds(norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From seeds x edges `norms`, return each edge's mean rank in (0, 1] and the share of seeds ranking it as high."""
    ranks = np.array([compute_ranks(row, row) for row in norms])
    scores = 1 - (ranks.mean(axis=0) - 1) / max(norms.shape[1], 1)
    agrees = ranks <= np.maximum(compute_ranks(scores, scores), MIN_AGREEMENT_RANK)
    return scores, agrees.mean(axis=0).astype(np.float32)
