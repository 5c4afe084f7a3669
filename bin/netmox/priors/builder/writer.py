"""Normalisation of the resolved sources into the files of a reference directory."""

import gzip
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pandas as pd

from netmox.io.edges.ground_truth import read_ground_truth, save_ground_truth, warn_about_date_names
from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import read_gmt, write_table
from netmox.priors.annotation import GeneAnnotation, read_gtf, read_start_sites, require_same_assembly
from netmox.priors.builder.aliases import extract_gene_id_aliases, read_aliases
from netmox.priors.builder.chip_peaks import map_peaks_to_genes
from netmox.priors.builder.cistarget_files import read_cistarget
from netmox.priors.builder.genome import extract_promoters
from netmox.priors.download.catalog import Source
from netmox.priors.download.genomes import record_genome_location
from netmox.priors.download.resolution import NO_GTF_REASON, ResolvedSources
from netmox.priors.download.store import compute_cached_checksum, evict_cached_download
from netmox.priors.manifest import EVALUATION_SUFFIXES, PRIOR_FILES, SourceRecord
from netmox.priors.motif_collections import read_motif_collection
from netmox.priors.motifs import write_motifs
from netmox.priors.ppi import read_ppi_links
from netmox.priors.promoters import read_promoters, write_promoters
from netmox.priors.text_files import is_bed_file
from netmox.priors.tfs import read_tfs, write_tfs
from netmox.runtime.errors import InputError
from netmox.settings.sources import SourceSettings

log = logging.getLogger(__name__)


class SourceWriter:
    """A writer of normalised sources to `directory`. An unreadable optional source moves to `resolved.missing`."""

    def __init__(self, resolved: ResolvedSources, settings: SourceSettings, directory: Path, threads: int) -> None:
        self.resolved, self.sources = resolved, resolved.sources
        self.settings, self.directory, self.threads = settings, directory, threads
        self.output_paths = {role: directory / name for role, name in PRIOR_FILES.items()}

    def write_sources(self) -> dict[str, SourceRecord]:
        """Write every source, and return the `sources` section of the manifest."""
        with self._handle_read_errors(self.sources["tfs"]) as path:
            tfs = read_tfs(path)
        warn_about_date_names(tfs, path)
        write_tfs(tfs, self.output_paths["tfs"])
        resolver = GeneSymbolResolver(tfs, self._write_aliases())
        if "motifs" in self.sources:
            tf_table = self.sources["motif_tfs"].local_path if "motif_tfs" in self.sources else None
            with self._handle_read_errors(self.sources["motifs"]) as path:
                write_motifs(read_motif_collection(path, tf_table, self.settings.species), self.output_paths["motifs"])
        if "ppi" in self.sources:
            info_path = self.sources["ppi_info"].local_path if "ppi_info" in self.sources else None
            with self._handle_read_errors(self.sources["ppi"]) as path:
                write_table(read_ppi_links(path, info_path, resolver), self.output_paths["ppi"])
        if rankings := [source.local_path for source in self.resolved.list_sources("cistarget")]:
            annotations = self.sources["motif_annotations"].local_path
            read_cistarget(rankings, annotations, resolver, self.settings.species).save(self.output_paths["cistarget"])
        for source in self.resolved.list_sources(*EVALUATION_SUFFIXES):
            with self._handle_read_errors(source, optional=True):
                self._write_evaluation_file(source, resolver)
        if "motifs" in self.sources:
            self._write_promoters()
        return {key: _build_source_record(source) for key, source in sorted(self.sources.items())}

    @contextmanager
    def _handle_read_errors(self, source: Source, *, optional: bool = False) -> Iterator[Path]:
        """Yield the path of `source`. An InputError stops the build, unless `source` is an `optional` download."""
        try:
            yield source.local_path
        except InputError as error:
            if not source.urls and not source.title:  # The user can correct a local file.
                raise
            reason = str(error).replace(str(source.local_path), source.file)
            if not optional:
                evict_cached_download(source)
                raise InputError(f"{source.label} cannot be used: {reason} {source.local_copy_hint}") from None
            self.resolved.mark_source_missing(source, reason)

    @cached_property
    def _gtf_annotation(self) -> GeneAnnotation | None:
        with self._handle_read_errors(self.sources["gtf"], optional=not self.resolved.promoters_from_gtf) as path:
            return read_gtf(path, self.threads)
        return None

    def _write_aliases(self) -> dict[str, str]:
        """Write and return the symbol of each alias, from --aliases or else from the gene IDs of the GTF."""
        aliases: dict[str, str] = {}
        if "aliases" in self.sources:
            with self._handle_read_errors(self.sources["aliases"], optional=True) as path:
                aliases = read_aliases(path)
        elif "gtf" in self.sources and (annotation := self._gtf_annotation):
            aliases = extract_gene_id_aliases(annotation.start_sites)
        if aliases:
            self.sources["aliases"] = self.sources.get("aliases") or self.sources["gtf"]
            write_table(pd.DataFrame(list(aliases.items()), columns=["alias", "symbol"]), self.output_paths["aliases"])
        return aliases

    def _write_promoters(self) -> None:
        """Copy the promoters from a FASTA source, or extract them from the genome at the TSSs of a GTF or BED file."""
        if self.resolved.promoters_from_gtf and self._gtf_annotation:
            self.sources["promoters"], annotation = self.sources["gtf"], self._gtf_annotation
        else:
            with self._handle_read_errors(self.sources["promoters"]) as path:
                if not is_bed_file(path):
                    return write_promoters(read_promoters(path), self.output_paths["promoters"])
                annotation = GeneAnnotation(path, read_start_sites(path), self.sources["promoters"].assembly)
        window = self.settings.promoter_upstream, self.settings.promoter_downstream
        with self._handle_read_errors(self.sources["genome"]) as path:
            promoters = extract_promoters(path, annotation, *window, temporary_root=self.directory.parent)
        record_genome_location(path)
        log.info("Extracted %d promoters, -%d to +%d of each TSS in %s", len(promoters), *window, annotation.path.name)
        return write_promoters(promoters, self.output_paths["promoters"])

    def _write_evaluation_file(self, source: Source, resolver: GeneSymbolResolver) -> None:
        """Write a --gene-sets source as GMT, and a --validation or --chip source as a table of TF-target pairs."""
        path, output_path = source.local_path, self.directory / (source.key + EVALUATION_SUFFIXES[source.role])
        output_path.parent.mkdir(exist_ok=True)
        if source.role == "gene_sets":
            _write_gene_sets(path, output_path)
            return
        if source.role == "chip" and is_bed_file(path):
            if not (annotation := self._gtf_annotation):
                raise InputError(f"{source.file}: {NO_GTF_REASON}.")
            require_same_assembly(annotation, path, source.assembly)
            pairs = map_peaks_to_genes(path, annotation, resolver, self.settings.peak_distance, self.threads)
        else:
            pairs = read_ground_truth(path, self.settings)
        save_ground_truth(pairs, output_path)
        log.info(
            "%s: read %s regulator-target pairs of %d regulators",
            source.label,
            f"{len(pairs):,}",
            pairs["source"].nunique(),
        )


def _write_gene_sets(path: Path, output_path: Path) -> None:
    """Copy the GMT file `path` to `output_path`, gzipped and sorted, merging the sets that have the same name."""
    gene_sets: dict[str, set[str]] = {}
    for term, genes in read_gmt(path):
        gene_sets.setdefault(term, set()).update(genes)
    lines = ["\t".join([term, "", *sorted(genes)]) + "\n" for term, genes in sorted(gene_sets.items()) if genes]
    if not lines:
        raise InputError(f"{path} contains no gene set, expected GMT lines with a name, a description and genes.")
    output_path.write_bytes(gzip.compress("".join(lines).encode(), compresslevel=6, mtime=0))


def _build_source_record(source: Source) -> SourceRecord:
    path = source.local_path
    record = SourceRecord(name=source.file, bytes=path.stat().st_size, sha256=compute_cached_checksum(path))
    if source.title and source.version and source.licence:
        record.update({"database": source.title, "version": source.version, "licence": source.licence})
    return record
