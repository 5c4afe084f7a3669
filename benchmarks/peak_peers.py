"""Time MOODS or lightmotif on sequences and log-odds matrices. Runs in the peers' environment, without netmox."""

import json
import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

P_VALUE = 1e-4  # The usual threshold. The peers report the sites above it, which lets them skip most windows.


def prepare_moods(matrices: list[list[list[float]]]) -> Callable[[str], int]:
    """Return a function that counts the sites of `matrices`, base probabilities by position, on both strands."""
    from MOODS import scan, tools  # type: ignore[import-not-found]

    background = [0.25] * 4
    strands = [[[math.log((row[base] + 1e-6) / 0.25) for row in matrix] for base in range(4)] for matrix in matrices]
    thresholds = [tools.threshold_from_p(strand, background, P_VALUE) for strand in strands]
    scanner = scan.Scanner(7)
    scanner.set_motifs(strands + list(map(tools.reverse_complement, strands)), background, thresholds * 2)
    return lambda sequence: sum(map(len, scanner.scan(sequence)))


def prepare_lightmotif(matrices: list[list[list[float]]]) -> Callable[[str], int]:
    """Return the same function as `prepare_moods`."""
    import lightmotif  # type: ignore[import-not-found]

    scanners = []
    for matrix in matrices:
        weights = {base: [math.log2((row[index] + 1e-6) / 0.25) for row in matrix] for index, base in enumerate("ACGT")}
        strand = lightmotif.ScoringMatrix(weights)
        threshold = strand.score(P_VALUE)
        scanners += [(strand, threshold), (strand.reverse_complement(), threshold)]

    def count_sites(sequence: str) -> int:
        striped = lightmotif.stripe(sequence)
        return sum(1 for strand, threshold in scanners for _ in lightmotif.scan(strand, striped, threshold=threshold))

    return count_sites


def time_scan(peer: str, matrices: list[list[list[float]]], sequences: list[str]) -> tuple[float, int]:
    """Return the seconds that `peer` scans `sequences` for, without its set-up, and the number of sites."""
    count_sites = {"MOODS": prepare_moods, "lightmotif": prepare_lightmotif}[peer](matrices)
    start_time = time.perf_counter()
    # Both are much faster on joined peaks than on one at a time.
    site_count = sum(count_sites("N".join(sequences[start : start + 1000])) for start in range(0, len(sequences), 1000))
    return time.perf_counter() - start_time, site_count


def main() -> None:
    peer, path, process_count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    matrices, sequences = json.loads(path.read_text())
    with ProcessPoolExecutor(process_count) as pool:
        jobs = [pool.submit(time_scan, peer, matrices, sequences[i::process_count]) for i in range(process_count)]
        seconds, site_counts = zip(*(job.result() for job in jobs), strict=True)
    print(json.dumps([max(seconds), sum(site_counts)]))


if __name__ == "__main__":
    main()
