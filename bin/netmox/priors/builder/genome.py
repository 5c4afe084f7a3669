"""Extraction of promoter sequences from a genome FASTA file."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyfaidx

from netmox.priors.annotation import GeneAnnotation, normalise_chromosome_name, require_same_assembly
from netmox.priors.assemblies import ASSEMBLY_BY_CHR1_LENGTH
from netmox.priors.promoters import Promoter
from netmox.priors.text_files import read_line_blocks
from netmox.runtime.errors import InputError, format_names

log = logging.getLogger(__name__)


def extract_promoters(
    path: Path, annotation: GeneAnnotation, upstream: int, downstream: int, *, temporary_root: Path
) -> list[Promoter]:
    """Extract `upstream` bases before to `downstream` after each TSS from the genome `path`, on the gene's strand."""
    sites = annotation.start_sites[["gene", "chromosome", "tss", "strand"]]
    chromosomes = {normalise_chromosome_name(name) for name in sites["chromosome"].unique()}
    promoters, absent_chromosomes = [], []
    with _open_genome(path, chromosomes, temporary_root) as (genome, sequence_names):
        records = {normalise_chromosome_name(name): genome[name] for name in genome.keys()}  # noqa: SIM118
        require_same_assembly(annotation, path, ASSEMBLY_BY_CHR1_LENGTH.get(len(records.get("1", ""))))
        for gene, chromosome, tss, strand in sites.itertuples(index=False):
            if (record := records.get(normalise_chromosome_name(chromosome))) is None:
                absent_chromosomes.append(chromosome)
                continue
            if not 0 <= tss < len(record):
                raise InputError(
                    f"{annotation.path} has the TSS of {gene} at {chromosome}:{tss + 1:,}, but that chromosome has "
                    f"{len(record):,} bases in {path}. The genome is truncated or of another assembly."
                )
            before, after = (upstream, downstream) if strand == "+" else (downstream, upstream)
            bases = _read_padded_bases(record, tss - before, tss + after + 1)
            if re.search(r"[^ACGTNRYKMSWBDHV]", bases):
                raise InputError(f"{path} is not DNA near {chromosome}:{tss + 1:,}. Its .fai index may be out of date.")
            bases = bases if strand == "+" else pyfaidx.complement(bases)[::-1]
            promoters.append(Promoter(gene, bases, f"{chromosome}:{tss + 1}:{strand}"))
    absent_names = format_names(dict.fromkeys(absent_chromosomes), 5)
    if not promoters:
        raise InputError(
            f"{path} has none of the chromosomes of {annotation.path}: it has {format_names(sequence_names, 3)}, "
            f"expected {absent_names}."
        )
    if absent_chromosomes:
        log.warning("Skipped %d TSSs on sequences that %s lacks: %s", len(absent_chromosomes), path.name, absent_names)
    return promoters


def _read_padded_bases(record: pyfaidx.FastaRecord, start: int, end: int) -> str:
    """Read the 0-based interval [`start`, `end`) of `record` in upper case, with N for positions outside it."""
    bases = record[max(start, 0) : min(end, len(record))].upper().replace("X", "N")
    return ("N" * -start + bases).ljust(end - start, "N")


@contextmanager
def _open_genome(path: Path, chromosomes: set[str], temporary_root: Path) -> Iterator[tuple[pyfaidx.Fasta, list[str]]]:
    """Yield the indexed genome and all sequence names. Write nothing beside `path`, which may be read-only."""
    with TemporaryDirectory(dir=temporary_root) as directory:
        index = path.resolve().with_name(path.resolve().name + ".fai")
        is_indexed = path.suffix != ".gz" and index.is_file() and index.stat().st_mtime >= path.stat().st_mtime
        indexed_path = path.resolve() if is_indexed else Path(directory) / "genome.fa"
        names = None if is_indexed else _write_indexed_copy(path, indexed_path, chromosomes)
        try:
            with pyfaidx.Fasta(str(indexed_path), as_raw=True, build_index=False, rebuild=False) as genome:
                yield genome, names or list(genome.keys())
        except InputError:
            raise
        except (ValueError, pyfaidx.FastaIndexingError, pyfaidx.FetchError) as error:
            raise InputError(f"{path} or its .fai index is damaged ({error}).") from None


def _write_indexed_copy(path: Path, output_path: Path, chromosomes: set[str]) -> list[str]:
    """Copy `chromosomes` from the FASTA file `path`, one line each, write a .fai index, and return all sequence names.

    pyfaidx cannot read plain gzip or lines of uneven length, and takes minutes to index 60 million lines.
    """
    names: dict[str, None] = {}
    extents: dict[str, list[int]] = {}  # The byte offset and the length of each copied sequence.
    name = None
    with output_path.open("wb") as output:
        for header, lines in read_fasta_fragments(path):
            if header is not None:
                name = "".join(header.decode(errors="replace").split()[:1])
                if name in names:
                    raise InputError(f"{path} has two sequences named '{name}', expected unique names.")
                names[name] = None
                if normalise_chromosome_name(name) in chromosomes:
                    output.write(f"\n>{name}\n".encode()[not extents :])
                    extents[name] = [output.tell(), 0]
            if name is None and lines.strip():
                raise InputError(f"{path} is not a FASTA file: it does not start with '>'.")
            if name in extents:
                extents[name][1] += output.write(lines.translate(None, b"\r\n\t "))
    if not names:
        raise InputError(f"{path} contains no FASTA sequence.")
    rows = (f"{name}\t{size}\t{offset}\t{size}\t{size + 1}\n" for name, (offset, size) in extents.items() if size)
    output_path.with_name(output_path.name + ".fai").write_text("".join(rows), encoding="utf-8")
    return list(names)


def read_fasta_fragments(path: Path) -> Iterator[tuple[bytes | None, bytes]]:
    """Yield (header, sequence lines) from `path`. The header is None if the lines continue the previous record."""
    for block in read_line_blocks(path):
        continuation, *records = block.removeprefix(b"\xef\xbb\xbf").split(b">") if b">" in block else [block]
        yield None, continuation
        header = b""
        for record in records:
            header_part, newline, lines = record.partition(b"\n")
            header += header_part
            if newline:
                yield header, lines
            header = b"" if newline else header + b">"  # A header's description may contain ">".
