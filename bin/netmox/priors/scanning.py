"""The maximum window score of every motif in every sequence.

A window's score is a sum over its positions. Lookup tables hold that sum for each 4-mer, with one motif strand per
SIMD lane, so a motif of 12 positions costs three vector additions per window.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from netmox.priors.window_scores import KMER_LENGTH, LANE_COUNT, scan_windows
from netmox.runtime.jit import allocate_aligned_zeros
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order

N_CODE = 4  # The code of every letter but A, C, G and T.
N_PENALTY = -1e9  # The score of an N in a window, far below any valid window score.
MIN_INTEGER_WEIGHT = -320  # Also the score of an N. A window of 100 positions stays within int16.


def compute_best_scores(weights: Sequence[np.ndarray], sequences: Sequence[str], threads: int) -> np.ndarray:
    """Compute the best window scores (`weights` x `sequences`) over both strands. NaN if every window has an N."""
    batches, (kmers, starts) = _batch_by_length(weights), _encode_kmers(sequences, weights)

    def scan_batch(motif_indices: np.ndarray) -> np.ndarray:
        """Return the best window score on either strand, as `motif_indices` x sequences."""
        tables = _build_kmer_tables([weights[index] for index in motif_indices], N_PENALTY, np.float32)
        maxima, lane_count = np.full((len(sequences), LANE_COUNT), N_PENALTY, np.float32), 2 * len(motif_indices)
        scan_windows(kmers, starts, tables, maxima, np.empty(maxima.shape, np.int16))
        return np.maximum(maxima[:, 0:lane_count:2], maxima[:, 1:lane_count:2]).T

    scores = np.empty((len(weights), len(sequences)), np.float32)
    results = track_progress(map_in_order(scan_batch, batches, threads), len(batches), "Scanning promoters")
    for batch, batch_scores in zip(batches, results, strict=True):
        scores[batch] = np.where(batch_scores > N_PENALTY / 2, batch_scores, np.nan)
    return scores


def map_best_sites[R](
    function: Callable[[int, np.ndarray, np.ndarray], R],
    weights: Sequence[np.ndarray],
    sequences: Sequence[str],
    threads: int,
) -> Iterator[tuple[int, R]]:
    """Yield the index of each of `weights`, in order of length, with `function(index, scores, locations)`.

    `weights` are integers from MIN_INTEGER_WEIGHT to 0, and `sequences` have fewer than 2 ** 14 bases. Per sequence,
    `scores` has the best window's score, and `locations` twice its offset, plus 1 on the minus strand.
    """
    batches, (kmers, starts) = _batch_by_length(weights), _encode_kmers(sequences, weights)

    def scan_batch(motif_indices: np.ndarray) -> list[tuple[int, R]]:
        tables = _build_kmer_tables([weights[index] for index in motif_indices], MIN_INTEGER_WEIGHT, np.int16)
        maxima = np.full((len(sequences), LANE_COUNT), np.iinfo(np.int16).min, np.int16)
        offsets = np.empty_like(maxima)
        scan_windows(kmers, starts, tables, maxima, offsets)
        is_minus = maxima[:, 1::2] > maxima[:, ::2]
        scores = np.maximum(maxima[:, 1::2], maxima[:, ::2]).T.copy()
        locations = (2 * np.where(is_minus, offsets[:, 1::2], offsets[:, ::2]) + is_minus).T.copy()
        return [(index, function(index, scores[row], locations[row])) for row, index in enumerate(motif_indices)]

    for results in track_progress(map_in_order(scan_batch, batches, threads), len(batches), "Scanning peaks"):
        yield from results


def _batch_by_length(weights: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Split the indices of `weights` into batches of similar length, whose two strands fill the lanes."""
    order = np.argsort([len(matrix) for matrix in weights], kind="stable")
    return [order[start : start + LANE_COUNT // 2] for start in range(0, len(order), LANE_COUNT // 2)]


def _encode_kmers(sequences: Sequence[str], weights: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Join `sequences` with N. Return the base-5 code of the k-mer at each position, and each sequence's offset."""
    letter_codes = np.full(256, N_CODE, np.uint8)
    letter_codes[list(b"ACGT")] = range(4)
    padding = "N" * (max(map(len, weights), default=0) + 2 * KMER_LENGTH)
    codes = np.frombuffer("N".join([*sequences, padding]).encode("ascii").translate(letter_codes.tobytes()), np.uint8)
    kmers = np.zeros(len(codes) - KMER_LENGTH + 1, np.uint16)
    for offset in range(KMER_LENGTH):
        kmers *= N_CODE + 1
        kmers += codes[offset : offset + len(kmers)]
    return kmers, np.cumsum([0, *(len(sequence) + 1 for sequence in sequences)])


def _build_kmer_tables(matrices: list[np.ndarray], n_weight: float, dtype: type[np.number]) -> np.ndarray:
    """Score each k-mer on each segment of both strands of the weight `matrices`, as segments x k-mers x lanes."""
    segment_count = -(-max(map(len, matrices)) // KMER_LENGTH)
    weights = np.zeros((segment_count * KMER_LENGTH, N_CODE + 1, LANE_COUNT))  # Positions past a motif's end add 0.
    for lane, strand in enumerate(strand for matrix in matrices for strand in (matrix, matrix[::-1, ::-1])):
        weights[: len(strand), :N_CODE, lane] = strand
        weights[: len(strand), N_CODE, lane] = n_weight
    letters = np.indices((N_CODE + 1,) * KMER_LENGTH).reshape(KMER_LENGTH, -1)
    float32_count = LANE_COUNT * np.dtype(dtype).itemsize // 4
    tables = allocate_aligned_zeros(segment_count, letters.shape[1], float32_count).view(dtype)
    tables[:] = sum(weights[offset::KMER_LENGTH, letters[offset]] for offset in range(KMER_LENGTH))
    return tables
