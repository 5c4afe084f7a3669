"""The fold change of a TF between a label and all other cells, and its test against cell and sample variation."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr, rel_entr

from netmox.core.sample_programs import SAMPLE_LOG_SD
from netmox.core.strata import encode_strata
from netmox.regulons.label_sums import LabelSums

MAX_MIXED_TYPE_SHARE = 0.9  # A label with a larger share of one cell type is treated as that type.
# Of the cell-type shares of a label and of the other cells. Below it, cell types define the label, as for a lineage.
MIN_TYPE_OVERLAP = 2 * (1 - MAX_MIXED_TYPE_SHARE)


def compare_labels(
    sums: LabelSums, tfs: np.ndarray, covariates: pd.DataFrame, type_sums: LabelSums | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return labels x `tfs`: the log2 fold change against the other cells, and the one-sided p-value of an increase.

    The increase that a label's mix of the cell types in `type_sums` predicts is subtracted from both.
    """
    inside, squares = sums.linear_sums[:, tfs] / sums.size_factors, sums.linear_squares[:, tfs] / sums.size_factors**2
    totals, shares = np.maximum(inside.sum(axis=0), 1e-30), sums.cell_counts / len(sums.codes)
    outside = np.maximum(totals - inside, 0)
    # One cell's value is added to the dataset and spread evenly, which bounds the ratio of a TF that is absent outside.
    pseudocounts = totals / np.maximum(sums.detected_counts[:, tfs].sum(axis=0), 1)
    log_ratios = np.log((inside / shares + pseudocounts) / (outside / (1 - shares) + pseudocounts))

    # The quasi-Poisson deviance stays calibrated for a few detected cells, where a Wald test does not.
    dispersions = np.maximum(squares / np.maximum(inside, 1e-30), squares.sum(axis=0) / totals)
    deviances = 2 * (rel_entr(inside, totals * shares) + rel_entr(outside, totals * (1 - shares)))
    variances = log_ratios**2 * dispersions / np.maximum(deviances, 1e-30)
    variances += SAMPLE_LOG_SD**2 * _compute_sample_imbalance(sums, covariates)
    if type_sums:
        log_ratios -= _predict_composition_ratios(sums, type_sums, tfs).clip(0, np.maximum(log_ratios, 0))
    return log_ratios / np.log(2), ndtr(-log_ratios / np.sqrt(np.maximum(variances, 1e-30)))


def _compute_shares(sums: LabelSums, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return labels x values of `codes`: each value's share of the label's cells, and of all other cells."""
    counts = csr_array((np.ones(len(codes)), (sums.codes, codes))).toarray()
    return counts / sums.cell_counts, (counts.sum(axis=0) - counts) / (len(codes) - sums.cell_counts)


def _compute_sample_imbalance(sums: LabelSums, covariates: pd.DataFrame) -> np.ndarray:
    """Return a column with each label's variance, against the other cells, under sample effects of variance 1.

    It is 0 if both have the same samples in equal proportions. If `covariates` names no samples, each label is one.
    """
    roles = [encode_strata(covariates, role) for role in ("sample", "origin") if role in covariates] or [sums.codes]
    roles += [encode_strata(covariates, "batch")] if "batch" in covariates else []
    differences = (np.subtract(*_compute_shares(sums, codes)) for codes in roles)
    return np.max([np.square(difference).sum(axis=1, keepdims=True) for difference in differences], axis=0)


def _predict_composition_ratios(sums: LabelSums, type_sums: LabelSums, tfs: np.ndarray) -> np.ndarray:
    """Return labels x `tfs`: the log ratios that the cell types' proportions predict, or 0 if they define a label."""
    type_means = type_sums.linear_sums[:, tfs] / type_sums.cell_counts
    shares = _compute_shares(sums, type_sums.codes)
    inside, outside = (np.maximum(csr_array(side) @ type_means, 1e-30) for side in shares)
    log_ratios = np.log(inside / outside)
    log_ratios -= np.log(np.divide(*(csr_array(side) @ type_sums.size_factors for side in shares)))
    is_mixed = shares[0].max(axis=1) <= MAX_MIXED_TYPE_SHARE
    return log_ratios * (is_mixed & (np.minimum(*shares).sum(axis=1) >= MIN_TYPE_OVERLAP))[:, None]
