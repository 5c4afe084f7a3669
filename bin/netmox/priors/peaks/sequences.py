"""The sequences of peaks, from one pass over a genome that is checked against the peaks and the start sites."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.priors.annotation import normalise_chromosome_name
from netmox.priors.assemblies import ASSEMBLY_BY_CHR1_LENGTH
from netmox.priors.builder.genome import read_fasta_fragments
from netmox.priors.peaks.links import LinkedPeaks
from netmox.priors.peaks.start_sites import require_within_chromosomes
from netmox.runtime.errors import InputError, format_names

log = logging.getLogger(__name__)

MAX_SCANNED_WIDTH = 10_000  # Of a wider peak, the centre is scanned.
CHECKED_PROMOTER_COUNT, PROBE_LENGTH = 200, 40
# Soft-masked bases are scanned, and every other byte is an N.
BASE_TABLE = bytes(letter if letter in b"ACGT" else ord("N") for letter in bytes(range(256)).upper())
COMPLEMENT_TABLE = bytes.maketrans(b"ACGT", b"TGCA")


def extract_peak_sequences(genome: Path, linked: LinkedPeaks) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the sequence and first position of each linked peak, and the chromosomes as `genome` spells them.

    A peak on a chromosome that `genome` lacks has an empty sequence.
    """
    codes, starts, ends = linked.links.peaks.T
    starts = starts + np.maximum(ends - starts - MAX_SCANNED_WIDTH, 0) // 2
    ends, names = np.minimum(ends, starts + MAX_SCANNED_WIDTH), linked.links.chromosomes.tolist()
    code_of_chromosome = {normalise_chromosome_name(name): code for code, name in enumerate(names)}
    sites, sequences, lengths = linked.sites.table, [""] * len(codes), {}
    matches: list[bool] = []
    probes = sites.iloc[:: len(sites) // CHECKED_PROMOTER_COUNT + 1] if "promoter" in sites else sites.iloc[:0]
    for name, bases in _iterate_chromosomes(genome):
        if (chromosome := normalise_chromosome_name(name)) in lengths:
            raise InputError(f"{genome} has two sequences named '{name}', expected unique names.")
        lengths[chromosome] = len(bases)
        if (code := code_of_chromosome.pop(chromosome, None)) is not None:
            names[code] = name
            for row in np.flatnonzero(codes == code).tolist():
                sequences[row] = bases[starts[row] : ends[row]].translate(BASE_TABLE).decode()
            matches += _match_promoters(probes[probes["chromosome"] == chromosome], bases)
    if len(code_of_chromosome) == len(names):
        raise InputError(
            f"{genome} has none of the chromosomes of {linked.label}: it has {format_names(lengths, 3)}, expected "
            f"{format_names(names, 3)}."
        )
    _require_same_genome(genome, lengths, matches, linked)
    if code_of_chromosome:
        log.warning(
            "Not scanning the peaks on sequences that %s lacks: %s", genome, format_names(code_of_chromosome, 5)
        )
    return sequences, starts, np.array(names, dtype=str)


def _iterate_chromosomes(path: Path) -> Iterator[tuple[str, bytearray]]:
    """Yield the name and the letters of each sequence in the FASTA file `path`."""
    name, bases = None, bytearray()
    for header, lines in read_fasta_fragments(path):
        if header is not None:
            if name is not None:
                yield name, bases
            name, bases = "".join(header.decode(errors="replace").split()[:1]), bytearray()
        if name is None and lines.strip():
            raise InputError(f"{path} is not a FASTA file: it does not start with '>'.")
        lines = lines.replace(b"\n", b"")  # Several times faster than `translate`, which few files need.
        bases += lines.translate(None, b"\r\t ") if any(byte in lines for byte in b"\r\t ") else lines
    if name is None:
        raise InputError(f"{path} contains no FASTA sequence.")
    yield name, bases


def _match_promoters(sites: pd.DataFrame, bases: bytearray) -> Iterator[bool]:
    """Yield whether the middle of each site's stored `promoter` is near its TSS in the chromosome `bases`."""
    for site in sites.itertuples():
        length = len(site.promoter)
        probe = site.promoter[length // 2 :][:PROBE_LENGTH].encode()
        window = bases[max(site.start - length, 0) : site.start + length].translate(BASE_TABLE)
        if b"N" not in window:  # A hard-masked genome lacks the repeats.
            yield (probe if site.strand > 0 else probe.translate(COMPLEMENT_TABLE)[::-1]) in window


def _require_same_genome(genome: Path, lengths: dict[str, int], matches: list[bool], linked: LinkedPeaks) -> None:
    """Raise InputError if the chromosome `lengths` or promoter `matches` of `genome` contradict `linked`."""
    assembly, sites = ASSEMBLY_BY_CHR1_LENGTH.get(lengths.get("1", 0)), linked.sites
    if assembly and linked.assembly and assembly != linked.assembly:
        raise InputError(f"{linked.label} is on the assembly {linked.assembly}, but {genome} is on {assembly}.")
    require_within_chromosomes(
        linked.all_peaks, linked.label, lengths, f"{genome} ({assembly})" if assembly else str(genome)
    )
    if len(outside := sites.table[sites.table["end"] > sites.table["chromosome"].map(lengths)]):
        gene, chromosome, position = outside.iloc[0][["gene", "chromosome_name", "end"]]
        raise InputError(
            f"The start site of {gene} in {sites.label} is at {chromosome}:{position:,}, past the end of that "
            f"chromosome in {genome}. The genome is truncated or of another assembly."
        )
    if 2 * sum(matches) < len(matches):
        raise InputError(
            f"{genome} is not the assembly of the references: it has {sum(matches)} of {len(matches)} checked "
            "promoters at their start sites. Give --start-sites on its assembly, or the references' --genome."
        )
