"""AUCell: the area under the recovery curve of a regulon's genes among a cell's most expressed genes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.numerics.aucell import MAX_RANK_CUTOFF, Memberships, sum_recovery_curves
from netmox.runtime.errors import InputError
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order

AUC_THRESHOLD, MIN_MEASURED_FRACTION = 0.05, 0.8
CELLS_PER_BLOCK = 512
MAX_SEED = 2**32 - 1


class AucellScorer:
    """The regulons in `members` (source, target and optionally weight), for scoring matrices of cells by `genes`.

    Ties follow the gene order that pySCENIC draws from `seed`. The genes outside the mask `is_measured` must be 0 in
    every cell, and are not ranked. A regulon with under `min_measured_fraction` of its members measured scores 0.
    """

    def __init__(
        self,
        members: pd.DataFrame,
        genes: Sequence[str],
        *,
        auc_threshold: float = AUC_THRESHOLD,
        weighted: bool = True,
        seed: int = 0,
        min_measured_fraction: float = MIN_MEASURED_FRACTION,
        is_measured: Sequence[bool] | None = None,
    ) -> None:
        measured = np.arange(len(genes)) if is_measured is None else np.flatnonzero(is_measured)
        self._rank_cutoff = _compute_rank_cutoff(auc_threshold, len(measured))
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"--seed must be between 0 and {MAX_SEED}, got {seed}.")
        tie_order = measured[np.random.RandomState(seed).permutation(len(measured))]
        position_of_gene = np.argsort(np.append(tie_order, np.setdiff1d(np.arange(len(genes)), measured)))

        members = members.drop_duplicates(["source", "target"])
        codes, names = pd.factorize(members["source"].to_numpy(object), sort=True)
        weights = members["weight"].to_numpy(np.float64) if weighted and "weight" in members else np.ones(len(codes))
        if len(invalid := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
            source, target, weight = members.iloc[invalid[0]][["source", "target", "weight"]]
            raise InputError(f"AUCell needs finite, non-negative weights, but {target} has {weight} in {source}.")
        ranked_genes = pd.DataFrame({"target": np.array(genes, object)[tie_order], "position": range(len(tie_order))})
        # A join, since a matrix may list a gene more than once. The sort makes sums independent of the input's order.
        edges = pd.DataFrame({"target": members["target"].to_numpy(object), "code": codes, "weight": weights})
        edges = edges.merge(ranked_genes).sort_values(["code", "position"])
        positions, rows = np.unique(edges["position"], return_inverse=True)
        row_of_position = np.full(len(genes), len(positions), np.uint32)
        row_of_position[positions] = np.arange(len(positions))
        weights = (edges["weight"] / edges.groupby("code")["weight"].transform("max")).fillna(0).to_numpy(np.float32)

        self.names: list[str] = names.tolist()
        self.member_counts: np.ndarray = np.bincount(edges["code"], minlength=len(names))  # Of the measured ones.
        max_areas = (self._rank_cutoff + 1) * np.bincount(edges["code"], weights, len(names))
        is_scored = (self.member_counts / np.bincount(codes) >= min_measured_fraction) & (max_areas > 0)
        self.unscored_names: list[str] = names[~is_scored].tolist()
        self._memberships = Memberships(
            position_of_gene.astype(np.uint32),
            row_of_position,
            len(positions) + 1,
            np.append(0, np.cumsum(self.member_counts)),
            rows.astype(np.uint32),
            weights.copy(),  # pandas' arrays are read-only, for which numba would compile again.
            1 / np.where(is_scored, max_areas, np.inf),
        )

    def score_block(self, block: CsrBlock) -> np.ndarray:
        """Return the float32 scores of `block`, in which no cell lists a gene twice, as cells x regulons."""
        gene_count = len(self._memberships.position_of_gene)
        if (max_index := block.indices.max(initial=0)) >= gene_count:
            raise InputError(f"The matrix is damaged: it has the gene index {max_index}, expected < {gene_count}.")
        arrays = block.indptr, block.indices, block.values.view(np.int32)
        return sum_recovery_curves(*arrays, self._memberships, self._rank_cutoff)

    def iter_scores(self, matrix: RowReader, threads: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the rows and the scores of each block of `matrix`, in order."""
        starts = range(0, matrix.shape[0], CELLS_PER_BLOCK)

        def score_rows(start: int) -> tuple[slice, np.ndarray]:
            stop = min(start + CELLS_PER_BLOCK, matrix.shape[0])
            return slice(start, stop), self.score_block(matrix.read(start, stop))

        return track_progress(map_in_order(score_rows, starts, threads), len(starts), "AUCell")

    def score_matrix(self, matrix: RowReader, threads: int = 1) -> np.ndarray:
        """Return the float32 scores of all cells of `matrix`, as cells x regulons."""
        scores = np.empty((matrix.shape[0], len(self.names)), np.float32)
        for rows, block_scores in self.iter_scores(matrix, threads):
            scores[rows] = block_scores
        return scores


def _compute_rank_cutoff(auc_threshold: float, gene_count: int) -> int:
    """Return the first rank, counted from 0, that adds no area."""
    if not 0 < auc_threshold <= 1:
        raise InputError(f"--auc-threshold must be above 0 and at most 1, got {auc_threshold}.")
    if not 2 <= (top_gene_count := round(auc_threshold * gene_count)) <= MAX_RANK_CUTOFF:
        raise InputError(
            f"--auc-threshold {auc_threshold:g} selects {top_gene_count:,} of the {gene_count:,} genes, expected 2 to "
            f"{MAX_RANK_CUTOFF:,}."
        )
    return top_gene_count - 1
