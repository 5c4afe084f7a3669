"""The best site of each motif in each peak, with its p-value against a background of the same GC content and width."""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from netmox.io.files import write_atomically
from netmox.priors.derived import MotifMatrices, PeakSites
from netmox.priors.download.store import compute_cache_key, compute_cached_checksum
from netmox.priors.peaks.links import LinkedPeaks
from netmox.priors.peaks.sequences import extract_peak_sequences
from netmox.priors.scanning import MIN_INTEGER_WEIGHT, map_best_sites
from netmox.runtime.cache import get_cache_directory
from netmox.runtime.errors import InputError
from netmox.runtime.jit import kernel
from netmox.runtime.source_digest import compute_package_digest

log = logging.getLogger(__name__)

STEPS_PER_BIT = 8
GC_LEVELS = np.linspace(0.2, 0.8, 25)
MAX_P_VALUE = 0.1
PEAKS_PER_BIN, MAX_BIN_COUNT, MIN_CALIBRATION_PEAK_COUNT = 500, 20, 100
MAX_CORRECTION = 10  # A motif that is more common still is bound, not an artefact of the peaks' composition.
MAX_CACHED_SCAN_COUNT = 8  # A scan of 150,000 peaks takes 150 MB.


def load_or_scan_peaks(
    linked: LinkedPeaks,
    genome: Path,
    matrices: MotifMatrices,
    pseudocount: float,
    promoter_window: tuple[int, int],
    threads: int,
) -> PeakSites:
    """Return the sites of `matrices` in the peaks of `linked`, from the cache if it has a scan of the same inputs."""
    path = (
        get_cache_directory()
        / "peak_sites"
        / f"{_hash_inputs(linked, genome, matrices, pseudocount, promoter_window)}.npz"
    )
    with suppress(OSError, InputError):  # An absent or damaged file is computed again.
        sites = PeakSites.load(path)
        log.info("Using the cached scan of the peaks, %s", path)
        return sites
    start_time, (sequences, starts, chromosomes) = time.perf_counter(), extract_peak_sequences(genome, linked)
    probabilities = np.split(matrices.probabilities, matrices.bounds[1:-1])
    peaks, surprisals, locations = zip(*find_sites(probabilities, sequences, pseudocount, threads), strict=True)
    sites = PeakSites(
        tfs=matrices.tfs,
        motifs=matrices.motifs,
        tf_motif_pairs=matrices.tf_motif_pairs,
        motif_lengths=np.diff(matrices.bounds),
        chromosomes=chromosomes,
        scan_starts=starts,
        promoter_window=np.array(promoter_window),
        bounds=np.cumsum([0, *map(len, peaks)]),
        peaks=np.concatenate(peaks),
        surprisals=np.concatenate(surprisals),
        locations=np.concatenate(locations),
    )
    log.info("Scanned %d peaks for %d motifs (%.1f s)", len(sequences), len(peaks), time.perf_counter() - start_time)
    with suppress(OSError, InputError):  # The cache may be read-only.
        with write_atomically(path) as partial:
            sites.save(partial)
        scans = sorted(path.parent.glob("[!.]*.npz"), key=lambda scan: scan.stat().st_mtime)
        for old_scan in scans[:-MAX_CACHED_SCAN_COUNT]:
            old_scan.unlink()
    return sites


def _hash_inputs(linked: LinkedPeaks, genome: Path, matrices: MotifMatrices, *settings: object) -> str:
    """Hash the inputs of a scan, with those against which the genome is checked."""
    arrays = [linked.links.chromosomes, linked.links.peaks, *vars(matrices).values()]
    arrays += [linked.all_peaks["end"].to_numpy(), linked.sites.table["start"].to_numpy()]
    digests = [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays]
    checks = linked.assembly, "promoter" in linked.sites.table
    return compute_cache_key(compute_package_digest(), compute_cached_checksum(genome), digests, checks, settings)


def find_sites(
    probabilities: list[np.ndarray], sequences: list[str], pseudocount: float, threads: int
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return, per motif, the `sequences` whose best site has p <= MAX_P_VALUE, with its -ln(p) and its location.

    p starts as the expected number of as good windows in random DNA of the sequence's GC content and width. Real DNA
    is not random, so p is then scaled until MAX_P_VALUE of the sequences of similar GC content pass.
    """
    weights = [convert_to_integer_weights(matrix, pseudocount) for matrix in probabilities]
    widths, gc_fractions = np.array([_measure_composition(sequence) for sequence in sequences]).T
    levels = np.interp(gc_fractions, GC_LEVELS, np.arange(len(GC_LEVELS))).round().astype(np.int64)
    order = np.flatnonzero(widths)[np.argsort(gc_fractions[widths > 0], kind="stable")]
    bins = np.array_split(order, min(max(len(order) // PEAKS_PER_BIN, 1), MAX_BIN_COUNT))

    def select_sites(
        motif: int, scores: np.ndarray, locations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tails = _compute_tail_probabilities(weights[motif], GC_LEVELS)
        window_counts = 2 * np.maximum(widths - len(weights[motif]) + 1, 1)
        p_values = tails[levels, -np.maximum(scores, MIN_INTEGER_WEIGHT)] * window_counts
        for rows in bins if len(order) >= MIN_CALIBRATION_PEAK_COUNT else ():
            values, rank = p_values[rows], int(MAX_P_VALUE * len(rows))
            correction = MAX_P_VALUE / np.partition(values, rank)[rank]
            p_values[rows] = values * min(max(correction, 1 / MAX_CORRECTION), MAX_CORRECTION)
        # The tolerance keeps all sequences that tie at the quantile.
        rows = np.flatnonzero((p_values <= MAX_P_VALUE * 1.000001) & (scores > MIN_INTEGER_WEIGHT))
        return rows.astype(np.int32), -np.log(p_values[rows]).astype(np.float32), locations[rows]

    sites = dict(map_best_sites(select_sites, weights, sequences, threads))
    return [sites[motif] for motif in range(len(weights))]


def convert_to_integer_weights(probabilities: np.ndarray, pseudocount: float) -> np.ndarray:
    """Return each base's log-probability relative to its position's best base, in steps of 1 / STEPS_PER_BIT bits."""
    bits = np.log2(probabilities + pseudocount)
    steps = (STEPS_PER_BIT * (bits - bits.max(axis=1, keepdims=True))).round()
    return np.maximum(steps, MIN_INTEGER_WEIGHT).astype(np.int64)


def _measure_composition(sequence: str) -> tuple[int, float]:
    """Return the number of bases other than N in `sequence`, and the fraction of them that are G or C."""
    width = len(sequence) - sequence.count("N")
    return width, (sequence.count("G") + sequence.count("C")) / max(width, 1)


@kernel
def _compute_tail_probabilities(weights: np.ndarray, gc_levels: np.ndarray) -> np.ndarray:
    """Return P(a random window scores at least -d) under integer `weights`, as `gc_levels` x d."""
    size = 1 - MIN_INTEGER_WEIGHT
    tails = np.empty((len(gc_levels), size))
    for level in range(len(gc_levels)):
        tail = np.ones(size)
        for position in range(len(weights)):
            extended = np.zeros(size)
            for base in range(4):
                frequency = (gc_levels[level] if base == 1 or base == 2 else 1 - gc_levels[level]) / 2
                shifted = extended[-weights[position, base] :]
                for deficit in range(len(shifted)):
                    shifted[deficit] += frequency * tail[deficit]
            tail = extended
        for deficit in range(size):
            tails[level, deficit] = tail[deficit]
    return tails
