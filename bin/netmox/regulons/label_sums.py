"""One pass over the cells: each gene's sums by label, and the regulon activity of a bounded sample of cells."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from netmox.core.depth import MIN_GENES_FOR_TOTALS, PROBE_CELL_COUNT, invert_stored_logs, recover_counts
from netmox.core.strata import split_rows_by_code
from netmox.io.matrix.blocks import CsrBlock, RowReader, map_blocks
from netmox.regulons.scoring import RegulonScorer
from netmox.runtime.jit import kernel
from netmox.runtime.threads import run_in_threads

SAMPLED_CELL_COUNT = 30_000
SAMPLED_CELLS_PER_LABEL = (15, 200)  # The bounds on a label's share of `SAMPLED_CELL_COUNT`.
SIZE_FACTOR_GENE_COUNT = 1000
MOMENT_COUNT = 5


@dataclass(frozen=True)
class LabelSums:
    """Sums over the cells of each label, as labels x genes. Unlabelled cells are a last row with no name."""

    names: pd.Index
    codes: np.ndarray  # Each cell's row.
    detected_counts: np.ndarray
    log_sums: np.ndarray
    log_squares: np.ndarray
    linear_sums: np.ndarray  # Of the values before the logarithm, whose means do not depend on sequencing depth.
    linear_squares: np.ndarray

    @cached_property
    def cell_counts(self) -> np.ndarray:
        """The number of cells of each label, as a column."""
        return np.bincount(self.codes)[:, None]

    @cached_property
    def z_scores(self) -> np.ndarray:
        """Each label's mean log value minus the mean of all cells, in SDs of cells."""
        means, mean_squares = (sums.sum(axis=0) / len(self.codes) for sums in (self.log_sums, self.log_squares))
        return (self.log_sums / self.cell_counts - means) / np.sqrt(np.maximum(mean_squares - means**2, 1e-12))

    @cached_property
    def size_factors(self) -> np.ndarray:
        """Each label's mean level of the most detected genes relative to all cells, as a column."""
        totals = self.detected_counts.sum(axis=0)
        genes = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), SIZE_FACTOR_GENE_COUNT)]
        if len(genes) < MIN_GENES_FOR_TOTALS:
            return np.ones(self.cell_counts.shape)
        shares = (self.linear_sums[:, genes] / self.linear_sums[:, genes].sum(axis=0)).mean(axis=1, keepdims=True)
        return np.where(shares > 0, shares * len(self.codes) / self.cell_counts, 1)


@dataclass(frozen=True)
class ActivitySample:
    """The regulon scores of all cells, or of a random sample if there are over `SAMPLED_CELL_COUNT`."""

    rows: np.ndarray
    weights: np.ndarray  # The inverse of each sampled cell's probability of inclusion.
    scores: np.ndarray  # Sampled cells x regulons.


def sample_cells_by_label(labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and weights of all cells or of a sample, which has many cells of each label in `labels`."""
    probabilities = np.full(len(labels), SAMPLED_CELL_COUNT / len(labels))
    for _, column in labels.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        quota = np.clip(SAMPLED_CELL_COUNT / len(counts), *SAMPLED_CELLS_PER_LABEL)
        probabilities = np.maximum(probabilities, quota / counts[codes])
    rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < probabilities)
    return rows, 1 / np.minimum(probabilities[rows], 1)


def sum_by_label(
    matrix: RowReader, labels: pd.DataFrame, scorer: RegulonScorer | None, threads: int
) -> tuple[dict[str, LabelSums], ActivitySample]:
    """Sum the log values in `matrix` by each column of `labels`, and score a sample of its cells with `scorer`."""
    (cell_count, gene_count), partitions, moments = matrix.shape, {}, {}
    for name in labels:
        categorical = pd.Categorical(labels[name]).remove_unused_categories()
        codes = np.where(categorical.codes < 0, len(categorical.categories), categorical.codes.astype(np.int64))
        counts = np.bincount(codes)
        moments[name] = np.zeros((len(counts), gene_count, MOMENT_COUNT))
        partitions[name] = LabelSums(categorical.categories, codes, *np.moveaxis(moments[name], -1, 0))
    recovered = recover_counts(matrix.read(0, min(cell_count, PROBE_CELL_COUNT)))
    log_base = recovered.log_base if recovered else 1

    sampled_rows, weights = sample_cells_by_label(labels)
    scores = np.empty((len(sampled_rows), len(scorer.names) if scorer else 0), np.float32)

    def score_block(block: CsrBlock, _: np.ndarray, rows: np.ndarray) -> tuple[CsrBlock, np.ndarray, np.ndarray]:
        """Fill in the scores of the sampled cells of `block`. Return it with its linear values and its `rows`."""
        if scorer:
            span = slice(*sampled_rows.searchsorted([rows[0], rows[-1] + 1]))
            scores[span] = scorer.score_cells(block.to_csr(gene_count)[sampled_rows[span] - rows[0]])
        return block, invert_stored_logs(block.values, log_base), rows

    for block, linear, rows in map_blocks(matrix, score_block, threads=threads, description="Ranking regulators"):
        for name, sums in partitions.items():
            add_rows = partial(_add_moments, block, linear, sums.codes[rows], moments[name])
            run_in_threads(add_rows, split_rows_by_code(sums.codes[rows], threads), threads)
    return partitions, ActivitySample(sampled_rows, weights, scores)


@kernel
def _add_moments(block: CsrBlock, linear: np.ndarray, codes: np.ndarray, moments: np.ndarray, rows: np.ndarray) -> None:
    """Add the `rows` of `block` to `moments[code]`, genes x the sums of `LabelSums`."""
    indptr, genes, logs = block
    for cell in rows:
        sums = moments[codes[cell]]
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, log, value = genes[entry], np.float64(logs[entry]), max(linear[entry], 0.0)
            sums[gene, 0] += value > 0
            sums[gene, 1] += log
            sums[gene, 2] += log * log
            sums[gene, 3] += value
            sums[gene, 4] += value * value
