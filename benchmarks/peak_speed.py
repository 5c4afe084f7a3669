"""Time the scan of 150,000 peaks beside MOODS and lightmotif, and a run of 10,000 paired cells to its report."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from five_sets import DATA_DIRECTORY
from measurement import measure_command
from peak_accuracy import JASPAR, build_simulated_references

from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.motifs import Motif, read_motifs
from netmox.priors.peaks.links import read_linked_peaks
from netmox.priors.peaks.sequences import extract_peak_sequences
from netmox.priors.peaks.sites import find_sites
from netmox.runtime.cache import get_cache_directory
from netmox.settings.fusion import EvidenceSettings
from netmox.simulation.multiome import MultiomeSize, simulate_multiome

ROOT, THREAD_COUNT = Path(__file__).resolve().parents[1], 2
# A genome of 2.7 Gb, with about 2,000 genes and 7,500 peaks detected per cell, as in 10x's PBMC data.
SIZE = MultiomeSize(
    tf_count=1000,
    program_count=40,
    promoter_program_count=10,
    targets_per_tf=50,
    gene_count=18_000,
    peak_count=150_000,
    cell_count=10_000,
    gene_spacing=150_000,
)


def compare_scans(directory: Path, motifs: list[Motif], peer_peak_count: int) -> None:
    """Print the time of each scanner on all peaks in `directory`. The peers scan `peer_peak_count`, and are scaled."""
    paths = {"open_chromatin": str(directory / "peaks.bed"), "start_sites": str(directory / "start_sites.bed")}
    linked = read_linked_peaks(EvidenceSettings.model_validate(paths), None, GeneSymbolResolver(), THREAD_COUNT)
    matrices = [motif.counts / motif.counts.sum(axis=1, keepdims=True) for motif in motifs]
    find_sites(matrices[:1], ["ACGT" * 10], 1e-6, 1)  # Compiles the kernels.
    start_time = time.perf_counter()
    sequences = extract_peak_sequences(directory / "genome.fa", linked)[0]
    scan_time = time.perf_counter()
    find_sites(matrices, sequences, 1e-6, THREAD_COUNT)
    seconds = time.perf_counter() - scan_time
    print(f"{len(sequences):,} peaks, {sum(map(len, sequences)) / 1e6:.0f} Mb, {len(matrices):,} motifs")
    print(f"netmox: {seconds:.1f} s, after {scan_time - start_time:.1f} s to read the genome", flush=True)
    with tempfile.NamedTemporaryFile("w") as file:
        sample = sequences[:: max(len(sequences) // peer_peak_count, 1)]
        json.dump([[matrix.tolist() for matrix in matrices], sample], file)
        file.flush()
        for peer in ("MOODS", "lightmotif"):
            command = [ROOT / ".cache/motif_peers/bin/python", ROOT / "benchmarks/peak_peers.py", peer, file.name]
            peer_seconds, site_count = json.loads(subprocess.check_output([*map(str, command), str(THREAD_COUNT)]))
            peer_seconds *= len(sequences) / len(sample)
            scale = f"scaled from {len(sample):,} peaks with {site_count:,} sites"
            print(f"{peer}: {peer_seconds:.1f} s, {peer_seconds / seconds:.1f}x netmox's time ({scale})", flush=True)


def time_run(directory: Path) -> None:
    """Print the time and memory of `netmox run` on the study in `directory`, with a group per cell type."""
    with tempfile.TemporaryDirectory() as cache:  # It has the compiled kernels, but no scan.
        Path(cache, "kernels").symlink_to(get_cache_directory() / "kernels")
        command = [Path(sys.executable).with_name("netmox"), "run", "--threads", THREAD_COUNT, "--input", "rna.h5ad"]
        command += ["--references", "references", "--open-chromatin", "atac.h5ad", "--genome", "genome.fa"]
        command += ["--group-by", "cell_type", "--outdir", "results"]
        usage = measure_command(command, directory, {"NETMOX_CACHE_DIR": cache})
    print(f"Files to report: {usage.seconds:.0f} s, {usage.cpu_seconds:.0f} CPU s, {usage.gigabytes:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=["scan", "run"], help="scan, run, or none to only simulate")
    parser.add_argument("--directory", type=Path, default=ROOT / ".cache/multiome")
    parser.add_argument("--peer-peaks", type=int, default=10_000)
    arguments = parser.parse_args()
    motifs, directory = read_motifs(DATA_DIRECTORY / JASPAR)[: SIZE.tf_count], arguments.directory.resolve()
    if not (directory / "references/manifest.json").exists():
        directory.mkdir(parents=True, exist_ok=True)
        simulate_multiome(directory, SIZE, motifs=motifs)
        pairs = np.random.default_rng(0).integers(1, SIZE.tf_count + 1, (4000, 2))  # AENetMoX needs interactions.
        (directory / "ppi.tsv").write_text(
            "gene1\tgene2\tcombined_score\n" + "".join(f"SIMTF{a}\tSIMTF{b}\t900\n" for a, b in pairs)
        )
        planted = pd.read_csv(directory / "planted_sites.tsv", sep="\t")
        planted[["source", "target"]].to_csv(directory / "validation.tsv", sep="\t", index=False)
        build_simulated_references(directory, ppi=directory / "ppi.tsv", validation=directory / "validation.tsv")
    if "scan" in arguments.steps:
        compare_scans(directory, motifs, arguments.peer_peaks)
    if "run" in arguments.steps:
        time_run(directory)


if __name__ == "__main__":
    main()
