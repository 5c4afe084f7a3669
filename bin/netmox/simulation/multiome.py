"""Simulation of paired RNA and ATAC counts with their genome, in which only binding sites tell two TFs apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from netmox.io.tables import write_table
from netmox.priors.motifs import Motif, write_motifs
from netmox.priors.tfs import write_tfs

SLOT_WIDTH = 1000  # Each peak lies in its own slot of the genome, so that no two overlap.
CHROMOSOME_COUNT, LINE_WIDTH = 4, 50
ENHANCER_SLOT_RANGE = (5, 80)  # The distance of an enhancer from its gene.
CLOSED_PROMOTER_FRACTION = 0.15
CELL_TYPES, DONORS = ("A", "B", "C"), ("donor1", "donor2", "donor3", "donor4")
CELLS_PER_BLOCK = 250


@dataclass(frozen=True)
class MultiomeSize:
    """The first `2 * program_count` TFs form pairs. A pair follows one program, whose targets it divides."""

    tf_count: int = 30
    program_count: int = 6
    promoter_program_count: int = 2  # The last programs, whose sites are in promoters instead of enhancers.
    targets_per_tf: int = 25
    gene_count: int = 900
    peak_count: int = 6000
    cell_count: int = 1200
    gene_spacing: int = 100_000
    median_umi_count: int = 3000
    detection_rate: float = 0.05  # The fraction of peaks that a cell detects.
    effect_size: float = 0.6  # Of a program, in log rate per SD. With 0, only depth and donors correlate anything.


def simulate_multiome(directory: Path, size: MultiomeSize, seed: int = 0, motifs: Sequence[Motif] = ()) -> None:
    """Write rna.h5ad, atac.h5ad, peaks.bed, genome.fa, start_sites.bed, tfs.txt, motifs.jaspar and planted_sites.tsv.

    The TFs get the matrices of `motifs` in order or, by default, random ones of 10 to 15 positions.
    """
    rng = np.random.default_rng(seed)
    names = np.array([f"SIMTF{i + 1}" if i < size.tf_count else f"SIMG{i + 1}" for i in range(size.gene_count)], object)
    counts = [motif.counts for motif in motifs[: size.tf_count]]
    counts += [
        (100 * rng.dirichlet([0.1] * 4, rng.integers(10, 16))).round() for _ in range(size.tf_count - len(counts))
    ]
    genes, peaks, edges = _lay_out_genome(size, rng)
    edges = _write_genome(directory / "genome.fa", size, peaks, edges, counts, rng)
    write_tfs(list(names[: size.tf_count]), directory / "tfs.txt")
    write_motifs(
        [Motif(f"SIM{i + 1:04}.1", names[i], matrix) for i, matrix in enumerate(counts)], directory / "motifs.jaspar"
    )
    start_sites = genes.assign(end=genes["start"] + 1, name=names, score=0)
    bed_options = {"sep": "\t", "header": False, "index": False}
    start_sites[["chromosome", "start", "end", "name", "score", "strand"]].to_csv(
        directory / "start_sites.bed", **bed_options
    )
    open_peaks = peaks[peaks["is_open"]]
    open_peaks[["chromosome", "start", "end"]].to_csv(directory / "peaks.bed", **bed_options)
    table = edges.assign(source=names[edges["tf"]], target=names[edges["gene"]])
    write_table(table[["source", "target", "is_distal", "chromosome", "start", "end"]], directory / "planted_sites.tsv")
    _write_cells(directory, size, names, open_peaks, edges, rng)


def _lay_out_genome(size: MultiomeSize, rng: Generator) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the genes' start sites, the peaks indexed by slot, and each planted edge with the slot of its site."""
    spacing, slots_per_chromosome = size.gene_spacing // SLOT_WIDTH, _count_chromosome_slots(size)
    chromosomes, ranks = np.divmod(rng.permutation(size.gene_count), -(-size.gene_count // CHROMOSOME_COUNT))
    gene_slots = (
        chromosomes * slots_per_chromosome
        + ENHANCER_SLOT_RANGE[1]
        + ranks * spacing
        + rng.integers(spacing // 2, size=len(ranks))
    )
    tfs = np.arange(2 * size.program_count).repeat(size.targets_per_tf)
    edges = pd.DataFrame({"tf": tfs, "gene": size.tf_count + np.arange(len(tfs)), "program": tfs // 2})
    edges["is_distal"] = edges["program"] < size.program_count - size.promoter_program_count
    log_minimum, log_maximum = np.log(ENHANCER_SLOT_RANGE)
    offsets = np.exp(rng.uniform(log_minimum, log_maximum, len(edges))).astype(int)
    offsets *= rng.choice([-1, 1], len(edges))
    edges["slot"] = gene_slots[edges["gene"]] + offsets * edges["is_distal"]
    closed_slots = np.setdiff1d(gene_slots[rng.random(size.gene_count) < CLOSED_PROMOTER_FRACTION], edges["slot"])
    slots = np.union1d(gene_slots, edges["slot"])
    free_slots = np.setdiff1d(np.arange(CHROMOSOME_COUNT * slots_per_chromosome), slots)
    slots = np.union1d(slots, rng.choice(free_slots, size.peak_count + len(closed_slots) - len(slots), replace=False))
    half_widths, centres = (
        rng.integers(150, 351, len(slots)),
        slots % slots_per_chromosome * SLOT_WIDTH + SLOT_WIDTH // 2,
    )
    peaks = pd.DataFrame({"start": centres - half_widths, "end": centres + half_widths}, slots)
    peaks["chromosome"] = [f"chr{index + 1}" for index in slots // slots_per_chromosome]
    peaks["is_promoter"], peaks["is_open"] = np.isin(slots, gene_slots), ~np.isin(slots, closed_slots)
    signs = rng.choice([-1, 1], size.gene_count)
    genes = peaks.loc[gene_slots, ["chromosome"]].assign(strand=np.where(signs > 0, "+", "-"))
    genes["start"] = (peaks["start"] + peaks["end"])[gene_slots].to_numpy() // 2 + 100 * signs
    return genes, peaks, edges


def _count_chromosome_slots(size: MultiomeSize) -> int:
    return -(-size.gene_count // CHROMOSOME_COUNT) * (size.gene_spacing // SLOT_WIDTH) + 2 * ENHANCER_SLOT_RANGE[1]


def _write_genome(
    path: Path, size: MultiomeSize, peaks: pd.DataFrame, edges: pd.DataFrame, counts: list[np.ndarray], rng: Generator
) -> pd.DataFrame:
    """Write a genome with a site from its TF's `counts` for each of `edges`. Return them with its coordinates."""
    gc_fractions = rng.uniform(0.35, 0.6, len(peaks)) + 0.15 * peaks["is_promoter"].to_numpy()
    is_gc = rng.integers(256, size=(len(peaks), SLOT_WIDTH), dtype=np.uint8) < 256 * gc_fractions[:, None]
    is_g_or_t = rng.integers(2, size=is_gc.shape, dtype=np.uint8)
    bases, starts, ends = np.where(is_gc, 1 + is_g_or_t, 3 * is_g_or_t), [], []
    for tf, row in zip(edges["tf"], peaks.index.get_indexer(edges["slot"]), strict=True):
        site = rng.multinomial(1, counts[tf] / counts[tf].sum(axis=1, keepdims=True)).argmax(axis=1)
        offset = SLOT_WIDTH // 2 + rng.integers(-140, 140 - len(site))
        bases[row, offset : offset + len(site)] = site if rng.random() < 0.5 else 3 - site[::-1]
        starts.append(peaks["start"].iloc[row] // SLOT_WIDTH * SLOT_WIDTH + offset)
        ends.append(starts[-1] + len(site))
    letters, slot_count = np.frombuffer(b"ACGT", np.uint8), _count_chromosome_slots(size)
    background, index_rows = letters[rng.integers(4, size=(10_007, SLOT_WIDTH), dtype=np.uint8)], []
    with path.open("wb") as file:
        for index in range(CHROMOSOME_COUNT):
            slots = background[rng.integers(len(background), size=slot_count)]
            is_here = peaks.index // slot_count == index
            slots[peaks.index[is_here] % slot_count] = letters[bases[is_here]]
            file.write(f">chr{index + 1}\n".encode())
            index_rows.append(f"chr{index + 1}\t{slots.size}\t{file.tell()}\t{LINE_WIDTH}\t{LINE_WIDTH + 1}\n")
            file.write(np.pad(slots.reshape(-1, LINE_WIDTH), ((0, 0), (0, 1)), constant_values=ord("\n")).data)
    path.with_name(f"{path.name}.fai").write_text("".join(index_rows))
    return edges.assign(chromosome=peaks["chromosome"][edges["slot"]].to_numpy(), start=starts, end=ends)


def _write_cells(
    directory: Path, size: MultiomeSize, names: np.ndarray, peaks: pd.DataFrame, edges: pd.DataFrame, rng: Generator
) -> None:
    """Write both assays. A program drives its two TFs, their targets, and the peaks with their sites.

    The depths of a cell's assays are correlated, and each donor shifts every gene and peak.
    """
    types, donors = (rng.integers(len(values), size=size.cell_count) for values in (CELL_TYPES, DONORS))
    is_marked_type = types[:, None] == np.arange(size.program_count) % len(CELL_TYPES)
    activity = size.effect_size * (rng.normal(size=is_marked_type.shape) + 2 * is_marked_type - 1)
    activity = np.column_stack([activity, np.zeros(size.cell_count)]).astype(np.float32)  # The program -1 is none.
    log_depths = rng.normal(0, 0.35, (size.cell_count, 1)) + rng.normal(0, 0.25, (size.cell_count, 2))
    gene_programs, peak_programs = np.full(size.gene_count, -1), np.full(len(peaks), -1)
    gene_programs[: 2 * size.program_count] = np.arange(2 * size.program_count) // 2
    gene_programs[edges["gene"]] = edges["program"]
    peak_programs[peaks.index.get_indexer(edges["slot"])] = edges["program"]
    barcodes = ["".join(letters) + "-1" for letters in rng.choice(list("ACGT"), (size.cell_count, 16))]
    cells = pd.DataFrame(index=pd.Index(barcodes, dtype=object))
    for name, codes, values in (("cell_type", types, CELL_TYPES), ("donor", donors, DONORS)):
        cells[name] = pd.Categorical.from_codes(codes, pd.Index(values, dtype=object))

    def write_assay(
        file_name: str,
        features: Sequence[str],
        baseline: np.ndarray,
        programs: np.ndarray,
        totals: np.ndarray,
        draw_counts: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        donor_rates = np.exp(baseline + rng.normal(0, 0.2, (len(DONORS), len(baseline)))).astype(np.float32)
        regulated, blocks = np.flatnonzero(programs >= 0), []
        for start in range(0, size.cell_count, CELLS_PER_BLOCK):
            rows = slice(start, start + CELLS_PER_BLOCK)
            rates = donor_rates[donors[rows]]
            rates[:, regulated] *= np.exp(activity[rows][:, programs[regulated]])
            rates *= (totals[rows] / rates.sum(axis=1)).astype(np.float32)[:, None]
            values = draw_counts(rates).ravel()
            entries = np.flatnonzero(values)
            indptr = np.searchsorted(entries, np.arange(len(rates) + 1) * len(baseline))
            blocks.append(
                sparse.csr_matrix((values[entries].astype(np.float32), entries % len(baseline), indptr), rates.shape)
            )
        var = pd.DataFrame(index=pd.Index(features, dtype=object))
        anndata.AnnData(sparse.vstack(blocks, "csr"), cells, var, uns={"simulated": True}).write_h5ad(
            directory / file_name
        )

    gene_baseline = np.where(
        gene_programs >= 0, rng.normal(0.5, 0.5, size.gene_count), rng.normal(0, 1.2, size.gene_count)
    )
    write_assay(
        "rna.h5ad",
        list(names),
        gene_baseline,
        gene_programs,
        size.median_umi_count * np.exp(log_depths[:, 0]),
        rng.poisson,
    )
    write_assay(
        "atac.h5ad",
        [f"{peak.chromosome}:{peak.start}-{peak.end}" for peak in peaks.itertuples()],
        rng.normal(0, 0.6, len(peaks)) + 1.2 * peaks["is_promoter"].to_numpy(),
        peak_programs,
        size.detection_rate * len(peaks) * np.exp(log_depths[:, 1]),
        lambda rates: rng.random(rates.shape, np.float32) < rates,
    )
