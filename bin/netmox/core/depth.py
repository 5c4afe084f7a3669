"""Estimation of each cell's sequencing depth from its values, whether or not they are normalised."""

from typing import NamedTuple

import numpy as np

from netmox.io.matrix.blocks import CsrBlock, RowReader, map_blocks
from netmox.runtime.jit import kernel

LOG_BASES = (np.e, 2, 10)
MIN_COUNT_CELL_FRACTION = 0.8
MAX_CHECKED_COUNT = 20  # Above this count, the rounding error of a stored logarithm exceeds the tolerance.
MAX_MEAN_ROUNDING_ERROR = 0.1  # Continuous values have a mean rounding error of 0.25.
MAX_EXPONENT = 50.0
PROBE_CELL_COUNT = 256
CACHE_SIZE = 1024  # A cell has far fewer distinct values.
INFINITY_BITS = 0x7F800000
MIN_GENES_FOR_TOTALS = 100  # A sum over fewer genes measures their expression more than the cell's depth.


class RecoveredCounts(NamedTuple):
    """The stored values are log(1 + counts x the cell's unit) / `log_base`. An empty cell's unit is infinite."""

    counts: np.ndarray
    units: np.ndarray
    log_base: float

    @property
    def is_normalised(self) -> bool:
        """Whether `units` vary between cells. They are constant for logarithms of unscaled counts."""
        low, high = np.quantile(self.units[np.isfinite(self.units)], [0.1, 0.9])
        return bool(high > 1.001 * low)


def recover_counts(block: CsrBlock) -> RecoveredCounts | None:
    """Invert the log transform of `block`. Return None if its cells' values are not integer multiples of a unit."""
    if not len(block.values) or block.values.min() < 0:
        return None
    # With `uses_steps`, one count may be the gap between a cell's two lowest values, not its minimum. That is tried
    # last, since under the wrong base it can make the lowest values look like integers.
    for base, uses_steps in (*((base, False) for base in LOG_BASES), (np.e, True)):
        log_base = np.log(base)
        counts = invert_stored_logs(block.values, log_base)
        units = _estimate_units(block, log_base, uses_steps=uses_steps)
        checked_counts, errors = _sum_rounding_errors(block.indptr, counts, units)
        has_integers = errors < MAX_MEAN_ROUNDING_ERROR * checked_counts
        if has_integers.sum() > MIN_COUNT_CELL_FRACTION * np.count_nonzero(checked_counts):
            units = _estimate_units(block, log_base)
            counts /= units.repeat(np.diff(block.indptr))
            np.rint(counts.clip(max=1e15, out=counts), out=counts)
            return RecoveredCounts(counts.astype(np.int64), units, log_base)
    return None


def estimate_depths(matrix: RowReader, threads: int) -> np.ndarray:
    """Return a depth per cell of `matrix`, on a scale where gene means are nearly linear in it.

    That is the total for raw counts, the log total for logarithms of counts, and otherwise the log number of
    detected genes. The result is constant where the values do not determine the depth.
    """
    cell_count, gene_count = matrix.shape
    probe_block = matrix.read(0, min(cell_count, PROBE_CELL_COUNT))
    is_raw = bool((probe_block.values == np.abs(probe_block.values).round()).all())
    recovered = None if is_raw else recover_counts(probe_block)
    is_normalised = recovered is not None and recovered.is_normalised
    if gene_count < MIN_GENES_FOR_TOTALS and not is_normalised:
        return np.zeros(cell_count)

    def estimate_block_depths(block: CsrBlock, *_: np.ndarray) -> np.ndarray:
        """Return each cell's raw total, or its log total, or its log gene count if counts are unrecoverable."""
        if is_raw:
            return block.to_csr(gene_count) @ np.ones(gene_count)
        if recovered is None:
            return np.log1p(np.diff(block.indptr))
        if is_normalised:
            return -np.log(_estimate_units(block, recovered.log_base))
        linear = block._replace(values=invert_stored_logs(block.values, recovered.log_base))
        return np.log1p(linear.to_csr(gene_count) @ np.ones(gene_count))

    blocks = map_blocks(matrix, estimate_block_depths, threads=threads, description="Sequencing depth")
    depths = np.concatenate(list(blocks))
    is_known = np.isfinite(depths)
    return np.where(is_known, depths, depths[is_known].min())


def invert_stored_logs(values: np.ndarray, log_base: float) -> np.ndarray:
    """Invert log(1 + x) for the float32 `values` of a block. `log_base` is the natural logarithm of their base."""
    return _invert_repeated_logs(values, values.view(np.uint32), float(log_base))


def _estimate_units(block: CsrBlock, log_base: float, *, uses_steps: bool = True) -> np.ndarray:
    """Return each cell's value of one count: its minimum or, with `uses_steps`, a smaller gap to its next value."""
    minima = _find_two_minima(block.indptr, block.values.view(np.uint32)).view(np.float32)
    lowest, second = invert_stored_logs(minima.ravel(), log_base).reshape(2, -1)
    step = second - lowest
    is_step = uses_steps & (step < 0.6 * lowest) & (step > lowest / MAX_CHECKED_COUNT)
    return np.where(np.diff(block.indptr) > 0, np.where(is_step, step, lowest), np.inf)


@kernel
def _invert_repeated_logs(values: np.ndarray, bits: np.ndarray, log_base: float) -> np.ndarray:
    """Return expm1(`values` x `log_base`), with a cache of recent results that is indexed by their `bits`."""
    linear, cached_bits, cached_results = np.empty(len(values)), np.zeros(CACHE_SIZE, np.uint32), np.zeros(CACHE_SIZE)
    for entry in range(len(values)):
        slot = bits[entry] % np.uint32(CACHE_SIZE)
        if cached_bits[slot] != bits[entry]:
            cached_bits[slot], cached_results[slot] = bits[entry], np.expm1(min(values[entry] * log_base, MAX_EXPONENT))
        linear[entry] = cached_results[slot]
    return linear


@kernel
def _sum_rounding_errors(indptr: np.ndarray, linear: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return 2 x cells: the number of `linear` / `units` that are small counts above 1, and their rounding errors."""
    sums = np.empty((2, len(units)))
    for cell in range(len(units)):
        checked_count, error = 0, 0.0
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            count = linear[entry] / units[cell]
            is_checked = (count > 1.001) & (count < MAX_CHECKED_COUNT)
            checked_count += is_checked
            error += is_checked * abs(count - np.rint(count))
        sums[0, cell], sums[1, cell] = checked_count, error
    return sums


@kernel
def _find_two_minima(indptr: np.ndarray, value_bits: np.ndarray) -> np.ndarray:
    """Return the bits of the two smallest distinct positive values of each CSR row in `indptr`, as 2 x rows."""
    minima, infinity = np.empty((2, len(indptr) - 1), np.uint32), np.uint32(INFINITY_BITS)
    for cell in range(len(indptr) - 1):
        # Positive floats sort as their bits do, and integer minima vectorise.
        bits, bound = value_bits[indptr[cell] : indptr[cell + 1]], np.uint32(0)
        for rank in range(2):
            minimum = infinity
            for entry in range(len(bits)):
                minimum = min(minimum, bits[entry] if bits[entry] > bound else infinity)
            minima[rank, cell] = bound = minimum
    return minima
