"""The methods that ignore time, and so cannot infer the direction of an edge."""

import numpy as np

from netmox.numerics.information.unique_information import compute_pidc_scores
from netmox.numerics.partial_correlation import compute_partial_spearman, compute_rank_correlations
from netmox.numerics.stability_selection import compute_stability_scores
from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.classical.samples import assign_quantile_bins, pool_samples
from netmox.structure.trajectories import ExecutionContext, Trajectories

ARACNE_TOLERANCE = 0.1


def infer_ppcor(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by each pair's signed Spearman correlation, conditional on all other nodes (Kim 2015)."""
    return compute_partial_spearman(pool_samples(trajectories), context.threads)


def infer_tigress(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by how often a source enters the target's lasso path early, on random halves (Haury et al. 2012)."""
    samples = pool_samples(trajectories)
    return compute_stability_scores(
        np.sign(samples) * np.log1p(np.abs(samples)),
        n_splits=settings.tigress_splits,
        n_steps=5,
        min_weight=0.5,
        fit_intercept=True,
        seed=settings.seed,
        threads=context.threads,
    )


def infer_aracne(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by mutual information, or 0 for the clearly weakest edge of any triangle (Margolin et al. 2006)."""
    information = compute_gaussian_information(pool_samples(trajectories), context.threads)
    indirect_information = np.array([np.minimum(row, information).max(axis=1) for row in information])
    return np.where(indirect_information - information > ARACNE_TOLERANCE, 0, information)


def infer_clr(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score pairs by hypot(z_i, z_j), their mutual information's positive z-scores per node (Faith et al. 2007)."""
    information = compute_gaussian_information(pool_samples(trajectories), context.threads)
    sd = information.std(axis=0, ddof=1)
    z = np.maximum(information - information.mean(axis=0), 0) / np.where(sd > 0, sd, 1)
    return np.hypot(z, z.T)


def infer_pidc(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by proportional unique information (Chan et al. 2017), with sqrt(n_nodes) bins as in StructInfer."""
    bins = assign_quantile_bins(pool_samples(trajectories), round(trajectories.n_nodes**0.5))
    return compute_pidc_scores(bins, context.threads)


def compute_gaussian_information(samples: np.ndarray, threads: int = 1) -> np.ndarray:
    """Return -ln(1 - rho^2) / 2 for Spearman's rho of binned [samples, nodes] `samples`, with a zero diagonal."""
    rho = compute_rank_correlations(assign_quantile_bins(samples, max(int(np.sqrt(len(samples))), 2)), threads)[0]
    information = -np.log1p(-np.minimum(rho**2, 0.999999)) / 2
    np.fill_diagonal(information, 0)
    return information
