"""What peaks add: to TF-gene edges in simulation, and to peak-gene links on real data."""

import argparse
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from five_sets import DATA_DIRECTORY
from scipy.stats import norm
from sklearn.metrics import average_precision_score

import netmox
from netmox.chromatin.accessibility import MIN_CORRELATION_Z
from netmox.chromatin.measurement import measure_peaks
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.single_group import build_normalised_group
from netmox.priors.motifs import Motif, read_motifs
from netmox.priors.peaks.intervals import find_nearby_pairs, normalise_chromosome_names
from netmox.priors.peaks.links import link_by_distance, read_linked_peaks
from netmox.priors.peaks.matrix import open_peak_matrix
from netmox.priors.peaks.start_sites import load_start_sites
from netmox.settings.cells import ReadSettings
from netmox.settings.fusion import EvidenceSettings
from netmox.simulation.multiome import MultiomeSize, simulate_multiome

GENE_BOUNDS = "references/enhancers/gene_bounds.hg38.bed.gz"
JASPAR = "references/motifs/JASPAR2026_CORE_vertebrates_non-redundant_pfms_jaspar.txt.gz"
MIN_DISTAL_DISTANCE = 2000


def build_simulated_references(directory: Path, **other_sources: Path) -> Path:
    """Build references in `directory`, from the files that `simulate_multiome` wrote there and `other_sources`."""
    files = {"tfs": "tfs.txt", "motifs": "motifs.jaspar", "promoters": "start_sites.bed", "genome": "genome.fa"}
    sources: dict[str, Any] = {role: directory / name for role, name in files.items()} | other_sources
    return netmox.references(directory / "references", species="simulated", no_download=True, **sources)


def shuffle_peaks(directory: Path, *, keep_promoters: bool) -> Path:
    """Move each simulated peak in `directory`, or each but the promoters', to a random position on its chromosome."""
    columns, rng = ["chromosome", "start", "end"], np.random.default_rng(0)
    peaks, sites = (
        pd.read_csv(directory / name, sep="\t", names=columns, usecols=[0, 1, 2])
        for name in ("peaks.bed", "start_sites.bed")
    )
    shifts = rng.integers(peaks.groupby("chromosome")["start"].transform("max") - 1000) - peaks["start"]
    if keep_promoters:
        shifts[find_nearby_pairs(peaks, sites, 0)["first"]] = 0
    path = directory / f"shuffled_{'distal' if keep_promoters else 'all'}.bed"
    peaks.assign(start=peaks["start"] + shifts, end=peaks["end"] + shifts).to_csv(
        path, sep="\t", header=False, index=False
    )
    return path


def score_edges(edges: pd.DataFrame, directory: Path) -> dict[str, float]:
    """Return the percentage of planted edges among as many best `edges`, and of distal targets whose TF is first.

    That TF is compared with the other TF of its program, and with all TFs.
    """
    planted = pd.read_csv(directory / "planted_sites.tsv", sep="\t")[["source", "target", "is_distal"]]
    first_edges, distal = edges.drop_duplicates("target"), planted[planted["is_distal"]]
    partners = [f"SIMTF{((int(name.removeprefix('SIMTF')) - 1) ^ 1) + 1}" for name in distal["source"]]
    weights = edges.set_index(["source", "target"])["weight"].abs()
    tf_weights, partner_weights = (
        weights.reindex(list(zip(tfs, distal["target"], strict=True)), fill_value=0).to_numpy()
        for tfs in (distal["source"], partners)
    )
    return {
        "first_of_pair": 100 * (tf_weights > partner_weights).mean(),
        "first_of_all": 100 * len(first_edges.merge(distal, on=["source", "target"])) / len(distal),
        "precision": 100 * len(edges.head(len(planted)).merge(planted, on=["source", "target"])) / len(planted),
    }


def compare_peak_inputs(directory: Path, seed: int, motifs: Sequence[Motif] = ()) -> pd.DataFrame:
    """Simulate a study in `directory`, and score fusion's edges with each kind of peak input."""
    simulate_multiome(directory, MultiomeSize(), seed, motifs)
    inputs = {
        "none": None,
        "BED": directory / "peaks.bed",
        "paired matrix": directory / "atac.h5ad",
        "all peaks shuffled": shuffle_peaks(directory, keep_promoters=False),
        "distal peaks shuffled": shuffle_peaks(directory, keep_promoters=True),
    }
    references = build_simulated_references(directory)
    networks = {
        name: netmox.infer(directory / "rna.h5ad", references=references, open_chromatin=peaks)
        for name, peaks in inputs.items()
    }
    return pd.DataFrame({name: score_edges(edges, directory) for name, edges in networks.items()}).T


def score_crispr_pairs(data: Path) -> pd.DataFrame:
    """Return the AUPRC of the link weight and of 1 / distance on the CRISPR-tested pairs, by chromosomes."""
    pairs = pd.read_csv(data / "references/enhancers/CRISPR_K562_training.hg38.tsv.gz", sep="\t")
    pairs = pairs.rename(columns={"chromStart": "start", "chromEnd": "end", "measuredGeneSymbol": "gene"})
    pairs["chromosome"] = normalise_chromosome_names(pairs["chrom"])
    # Both scores use the screen's own start site for a tested gene.
    tested = pairs[["gene", "chromosome"]].assign(start=pairs["startTSS"], end=pairs["startTSS"] + 1).drop_duplicates()
    sites = load_start_sites(data / GENE_BOUNDS, None, GeneSymbolResolver(), 1).table[tested.columns]
    sites = pd.concat([tested, sites[~sites["gene"].isin(tested["gene"])]], ignore_index=True)
    links = link_by_distance(pairs, sites, EvidenceSettings().link_distance)
    pairs = pairs.assign(peak=np.arange(len(pairs))).merge(links[["peak", "gene", "weight"]], how="left")
    distances = ((pairs["start"] + pairs["end"]) / 2 - pairs["startTSS"]).abs()
    scores = {"link weight": pairs["weight"].fillna(0), "1 / distance": 1 / (1 + distances)}
    is_odd = pairs["chromosome"].isin([str(number) for number in range(1, 23, 2)])
    subsets = {"odd chromosomes (tuning)": is_odd, "other chromosomes": ~is_odd, "all": is_odd | ~is_odd}
    return pd.DataFrame(
        {
            name: {
                subset: average_precision_score(pairs["Regulated"][rows], values[rows])
                for subset, rows in subsets.items()
            }
            for name, values in scores.items()
        }
    )


def score_fantom_links(data: Path) -> pd.DataFrame:
    """Compare the FANTOM5 links among the correlated distal links of `pbmc_multiome` with those of matched links."""
    directory, resolver = data / "expression/pbmc_multiome", GeneSymbolResolver()
    settings = EvidenceSettings(open_chromatin=str(directory / "atac.h5ad"), start_sites=str(data / GENE_BOUNDS))
    links, matrix = read_linked_peaks(settings, None, resolver, 1).links, open_peak_matrix(directory / "atac.h5ad")
    rna = open_cell_matrix(directory / "rna.h5ad", resolver, ReadSettings())
    group = build_normalised_group(rna, resolver, 1e4)
    z = measure_peaks(links, matrix, group, rna.cell_table[[]], {}, 1)[0].correlation_z
    codes, starts, ends = links.peaks[links.pairs[:, 0]].T
    table = pd.DataFrame({"chromosome": links.chromosomes[codes], "start": starts, "end": ends, "z": z})
    table["gene"], table["distance"] = (
        links.genes[links.pairs[:, 1]],
        np.maximum(starts - links.start_sites, links.start_sites - ends),
    )
    table["is_promoter"] = pd.Series(links.proximities).groupby(links.pairs[:, 0]).transform("max") >= 0.5
    fantom = pd.read_csv(data / "references/enhancers/FANTOM5.hg38.tsv.gz", sep="\t").rename(
        columns={"chrom": "chromosome"}
    )
    overlaps = find_nearby_pairs(table, fantom, 0)
    is_same_gene = table["gene"].to_numpy()[overlaps["first"]] == fantom["gene"].to_numpy()[overlaps["second"]]
    table["is_listed"] = table.index.isin(overlaps["first"][is_same_gene])
    table = table[(table["distance"] > MIN_DISTAL_DISTANCE) & table["z"].notna()]
    is_linked, deciles, rows = table["z"] > MIN_CORRELATION_Z, pd.qcut(table["distance"], 10, labels=False), {}
    for name, keys in {
        "distance": [deciles],
        "distance, and being a promoter": [deciles, table["is_promoter"]],
    }.items():
        chances = table["is_listed"].where(~is_linked).astype(float).groupby(keys).transform("mean")[is_linked]
        observed, expected = table["is_listed"][is_linked].sum(), chances.sum()
        p_value = norm.sf((observed - expected) / np.sqrt((chances * (1 - chances)).sum()))
        rows[name] = {
            "links": len(table),
            "correlated": is_linked.sum(),
            "in_fantom5": observed,
            "expected": expected,
            "p": p_value,
        }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[11, 12, 13, 14, 15])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    jaspar = read_motifs(DATA_DIRECTORY / JASPAR)
    for title in ("Simulated motifs", "JASPAR motifs") if arguments.seeds else ():
        tables = []
        for seed in arguments.seeds:
            sample = [jaspar[index] for index in np.random.default_rng(seed).permutation(len(jaspar))]
            with tempfile.TemporaryDirectory() as directory:
                tables.append(compare_peak_inputs(Path(directory), seed, sample if "JASPAR" in title else ()))
        print(title, pd.concat(tables).groupby(level=0, sort=False).agg(["mean", "min"]).round(1), sep="\n")
    print("CRISPR-tested pairs, AUPRC", score_crispr_pairs(DATA_DIRECTORY).round(3), sep="\n")
    print("pbmc_multiome, matched on", score_fantom_links(DATA_DIRECTORY).to_string(), sep="\n")


if __name__ == "__main__":
    main()
