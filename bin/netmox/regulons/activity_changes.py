"""Differences in regulon activity between the two groups of a comparison."""

import numpy as np
import pandas as pd

from netmox.core.strata import encode_strata
from netmox.numerics.multiple_testing import adjust_p_values
from netmox.preprocessing.group import GeneSet
from netmox.regulons.detection import is_expressed, locate_tfs
from netmox.regulons.matching import MatchedCells, centre_within
from netmox.regulons.replicates import MAX_FDR, Replicates
from netmox.regulons.scoring import RegulonScorer

# With no test, a regulon is marked if its effect reaches this size and this many standard errors of cell sampling,
MIN_EFFECT_SIZE, MIN_STANDARD_ERRORS = 0.5, 4
# and if its targets differ by more than a selection of the genes with the largest donor effects would.
MIN_MEAN_TARGET_Z = 2.5


def compare_regulon_activity(
    matched: MatchedCells, replicates: Replicates, scorer: RegulonScorer, genes: GeneSet
) -> pd.DataFrame:
    """Test each regulon's score between the two groups of `matched`, within strata. Effects are in residual SDs.

    A regulon is not marked as changed if its TF is among `genes`, but not expressed in the more active group.
    """
    scores = matched.remove_depth_trend(scorer.sum_targets(matched.matrix))
    indicator = centre_within(matched.strata, matched.is_level[:, None].astype(np.float64))
    centred, indicator_squares = centre_within(matched.strata, scores), (indicator**2).sum()
    difference = (indicator * centred).sum(axis=0) / indicator_squares
    residuals = centred - indicator * difference
    sd = np.sqrt(np.maximum((residuals**2).sum(axis=0) / max(len(scores) - matched.strata.max() - 2, 1), 1e-12))
    if replicates.test is None:
        p_values = fdr = np.full(len(sd), np.nan)
        is_changed = np.abs(difference) / sd >= max(MIN_EFFECT_SIZE, MIN_STANDARD_ERRORS / np.sqrt(indicator_squares))
        is_changed &= np.sign(difference) * scorer.average_targets(matched.gene_z) >= MIN_MEAN_TARGET_Z
    else:
        unit_means = replicates.average_units(_remove_covariate_effects(scores, matched))
        effect_sizes, p_values = replicates.compare_units(unit_means / sd, cell_variance=1)
        difference, fdr = effect_sizes * sd, adjust_p_values(p_values)
        is_changed = fdr <= MAX_FDR
    tfs, sides = locate_tfs(scorer.names, genes), (matched.is_level, ~matched.is_level)
    is_detected = matched.matrix[:, tfs] > 0
    detected_counts = np.where(difference > 0, *(side.astype(np.int64) @ is_detected for side in sides))
    cell_counts = np.where(difference > 0, *(side.sum() for side in sides))
    is_changed &= (tfs < 0) | is_expressed(detected_counts, cell_counts)
    table = pd.DataFrame({"regulon": scorer.names, "targets": scorer.target_counts}).assign(
        difference=difference.astype(np.float32),
        effect_size=(difference / sd).astype(np.float32),
        p=p_values,
        fdr=fdr,
        changed=np.where(is_changed, np.where(difference > 0, "up", "down"), ""),
        detection_fraction=np.where(tfs < 0, np.nan, detected_counts / cell_counts).round(4),
    )
    return table.sort_values("effect_size", ascending=False, kind="stable")


def _remove_covariate_effects(scores: np.ndarray, matched: MatchedCells) -> np.ndarray:
    """Subtract additive cell type and batch effects from `scores`. Interactions would absorb the samples' variance."""
    batches = encode_strata(matched.cells, *(() if matched.is_confounded else ("batch",)))
    cell_types = encode_strata(matched.cells, "cell_type")
    # The batches may be thousands, so they are removed by centring and stay out of the linear system.
    design = np.column_stack([cell_types[:, None] == np.arange(cell_types.max() + 1), matched.is_level]).astype(float)
    centred = centre_within(batches, design)
    effects = np.linalg.pinv(centred.T @ centred, 1e-10, hermitian=True) @ (centred.T @ scores)
    return centre_within(batches, scores) - centred @ effects + np.outer(matched.is_level, effects[-1])
