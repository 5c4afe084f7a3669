"""The priors as the arrays that inference methods read. Field names are the keys of the stored .npz files."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from netmox.runtime.errors import InputError

CENTRALITIES = (
    *("degree", "weighted_degree", "betweenness", "closeness"),
    *("eigenvector", "pagerank", "clustering", "neighbour_degree"),
)


class ArrayBundle:
    """The base of dataclasses of arrays that are stored as one .npz file. Equal arrays give equal bytes."""

    def save(self, path: Path) -> None:
        """Write the prior's arrays to the .npz file `path`."""
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return cls(**arrays)
        except (zipfile.BadZipFile, EOFError, ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it, and it will be derived again.") from None


@dataclass(frozen=True)
class MotifScores(ArrayBundle):
    tfs: np.ndarray
    genes: np.ndarray
    scores: np.ndarray  # TFs x genes, in log2 odds. NaN where no window could be scored.


@dataclass(frozen=True)
class MotifMatrices(ArrayBundle):
    """The motifs that match a TF."""

    tfs: np.ndarray
    motifs: np.ndarray  # IDs.
    tf_motif_pairs: np.ndarray  # Sorted pairs of indices into `tfs` and `motifs`.
    bounds: np.ndarray  # Motif i has the rows `bounds[i] : bounds[i + 1]` of `probabilities`.
    probabilities: np.ndarray  # Positions x (A, C, G, T).


@dataclass(frozen=True)
class PpiGraph(ArrayBundle):
    tfs: np.ndarray
    links: np.ndarray  # Unique pairs of indices into `tfs`.
    centralities: np.ndarray  # TFs x `CENTRALITIES`.


@dataclass(frozen=True)
class Evidence(ArrayBundle):
    """The contents of --evidence."""

    tfs: np.ndarray
    targets: np.ndarray
    links: np.ndarray  # The unique pairs, as indices into `tfs` and `targets`.
    strengths: np.ndarray  # One per link. Only their order matters.


@dataclass(frozen=True)
class PeakLinks(ArrayBundle):
    """The peaks of --open-chromatin or --peak-gene-links that are linked to a gene, and those links."""

    genes: np.ndarray  # The genes with a TSS on a chromosome that has peaks.
    shows_open_promoters: np.ndarray  # A scalar. If False, a promoter with no peak is not known to be closed.
    chromosomes: np.ndarray  # As the TSSs spell them.
    peaks: np.ndarray  # Sorted rows of an index into `chromosomes`, a 0-based start and an exclusive end.
    accessibility: np.ndarray  # Per peak, from 0 to 1. It is 1 unless it was measured in the cells.
    pairs: np.ndarray  # Sorted pairs of indices into `peaks` and `genes`. The other arrays have one element per pair.
    weights: np.ndarray
    proximities: np.ndarray  # 1 with the peak on a TSS of the gene, halving with each --open-distance.
    start_sites: np.ndarray  # The gene's TSS that is nearest to the peak, 0-based.
    strands: np.ndarray  # That TSS's strand, as 1 or -1.


@dataclass(frozen=True)
class PeakSites(ArrayBundle):
    """Each motif's best site in each peak of `PeakLinks`, unless a matched background often has as good a site."""

    tfs: np.ndarray
    motifs: np.ndarray
    tf_motif_pairs: np.ndarray  # This and the arrays above are those of `MotifMatrices`.
    motif_lengths: np.ndarray
    chromosomes: np.ndarray  # `PeakLinks.chromosomes`, as the genome spells them.
    scan_starts: np.ndarray  # Per peak, the first position that was scanned.
    promoter_window: np.ndarray  # The first and last base, relative to a TSS, that `MotifScores` covers.
    bounds: np.ndarray  # Motif i has the elements `bounds[i] : bounds[i + 1]` of the following arrays.
    peaks: np.ndarray
    surprisals: np.ndarray  # -ln(p) of the site.
    locations: np.ndarray  # Twice the site's offset from `scan_starts`, plus 1 on the minus strand.


@dataclass(frozen=True)
class PeakMeasurements(ArrayBundle):
    """What the cells of one dataset show about the peaks and links of `PeakLinks`."""

    partitions: np.ndarray  # This and `labels` name each row of `accessibility`. The first row is the dataset's.
    labels: np.ndarray
    accessibility: np.ndarray  # Rows x peaks, as uint8 from 0 (closed) to 255 (open).
    correlation_z: np.ndarray  # Per link, of the peak with the gene. NaN if the cells are not paired.


@dataclass(frozen=True)
class Cistarget(ArrayBundle):
    """Databases that rank all genes for each motif, and the motif-to-TF annotations."""

    databases: np.ndarray
    genes: np.ndarray
    is_ranked: np.ndarray  # Databases x genes.
    motifs: np.ndarray  # Concatenated in the order of `databases`.
    database_of_motif: np.ndarray
    best_genes: np.ndarray  # Motifs x top ranks, as indices into `genes`.
    annotated_tfs: np.ndarray  # This and the following arrays have one element per annotation.
    annotated_motifs: np.ndarray  # Indices into `motifs`.
    qvalues: np.ndarray  # Motif similarity q-values.
    identities: np.ndarray  # Orthologous identities.

    @property
    def gene_counts(self) -> np.ndarray:
        """The number of ranked genes in each database."""
        return self.is_ranked.sum(axis=1)


@dataclass(frozen=True)
class DatasetStatistics(ArrayBundle):
    """The statistics of all cells of a group's dataset. A column is an index into the dataset's working genes."""

    tf_columns: np.ndarray
    gene_columns: np.ndarray
    r: np.ndarray  # `tf_columns` x `gene_columns`.
    is_significant: np.ndarray  # Whether each entry of `r` passes --fusion-max-fdr.
    mean: np.ndarray  # This and the following arrays have one element per working gene.
    uncentred_mean: np.ndarray
    sd: np.ndarray  # 0 for a gene that some group does not measure.


@dataclass(frozen=True)
class Priors:
    """The inputs of a method other than expression. A method receives only the priors that it declares."""

    motifs: MotifScores | None = None
    ppi: PpiGraph | None = None
    evidence: Evidence | None = None
    matrices: MotifMatrices | None = None
    peak_links: PeakLinks | None = None
    peak_sites: PeakSites | None = None
    peak_measurements: PeakMeasurements | None = None
    cistarget: Cistarget | None = None
    dataset: DatasetStatistics | None = None

    def list_covered_symbols(self) -> dict[str, list[str]]:
        """List the symbols in each prior under a description, for `GeneSymbolResolver.reference_genes`."""
        names = {"TFs with a motif": self.motifs.tfs, "genes with a promoter": self.motifs.genes} if self.motifs else {}
        names |= {"TFs with interactions": self.ppi.tfs} if self.ppi else {}
        return {description: symbols.tolist() for description, symbols in names.items()}
