"""`netmox pyscenic ctx`: from adjacencies or modules to enriched motifs or regulons."""

import csv
import io
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netmox.io.files import require_existing_path
from netmox.io.output_stream import open_output_stream
from netmox.io.signatures.reader import SIGNATURE_SUFFIXES, read_signatures
from netmox.io.signatures.signature import get_format_suffix
from netmox.io.signatures.writer import FORMATTERS, write_regulons
from netmox.io.tables import escape_formula
from netmox.methods.scenic.cistarget import EnrichedMotif, MotifTester
from netmox.methods.scenic.databases import RankThresholds, index_feather_database
from netmox.methods.scenic.modules import Adjacencies, Module, ModuleRules, build_modules
from netmox.methods.scenic.regulons import unite_regulons
from netmox.priors.builder.cistarget_files import describe_mismatch, read_annotations, read_rankings_header
from netmox.runtime.errors import InputError, format_names
from netmox.workflow.pyscenic.adjacencies import add_correlations, read_adjacency_table, select_delimiter

if TYPE_CHECKING:
    from netmox.io.matrix.cell_matrix import CellMatrix

log = logging.getLogger(__name__)

OUTPUT_SUFFIXES = (".csv", ".tsv", *FORMATTERS)
MOTIF_COLUMNS = (
    *("AUC", "NES", "MotifSimilarityQvalue", "OrthologousIdentity", "Annotation"),
    *("Context", "TargetGenes", "RankAtMax"),
)
LOGO_URL = "http://motifcollections.aertslab.org/v9/logos/"  # The prefix of pySCENIC's column MotifURL.
ROWS_PER_WRITE = 1024


@dataclass(frozen=True)
class CtxOptions:
    """The options of `pyscenic ctx`, under its names."""

    thresholds: Sequence[float]
    top_n_targets: Sequence[int]
    top_n_regulators: Sequence[int]
    min_genes: int
    all_modules: bool
    mask_dropouts: bool
    rank_threshold: int
    auc_threshold: float
    nes_threshold: float
    min_orthologous_identity: float
    max_similarity_fdr: float
    no_pruning: bool
    realign_motifs: bool


def run_ctx(
    module_path: Path,
    database_paths: Sequence[Path],
    annotation_path: Path,
    open_cells: "Callable[[], CellMatrix] | None",
    output: Path | None,
    options: CtxOptions,
    threads: int,
) -> None:
    """Test the modules of `module_path`, and write `output`. `open_cells` opens the matrix that signs adjacencies."""
    if output and get_format_suffix(output) not in OUTPUT_SUFFIXES:
        raise InputError(f"--output {output} must end in one of {format_names(OUTPUT_SUFFIXES)}, and optionally .gz.")
    headers = [read_rankings_header(require_existing_path(path)) for path in database_paths]
    thresholds = RankThresholds(options.auc_threshold, options.rank_threshold, "--auc_threshold", "--rank_threshold")
    annotations = read_annotations(annotation_path)
    for header in headers:
        thresholds.resolve_limits(header.name, len(header.motifs), len(header.genes))
        if mismatch := describe_mismatch(header, annotations, annotation_path):
            log.warning("%s", mismatch)
    is_similar = annotations["qvalue"] <= options.max_similarity_fdr
    annotations = annotations[is_similar & (annotations["identity"] >= options.min_orthologous_identity)]

    genes, modules = load_modules(require_existing_path(module_path), open_cells, options, threads)
    tester = MotifTester(
        annotations,
        genes,
        min_nes=options.nes_threshold,
        realigns_motifs=options.realign_motifs,
        keeps_unannotated=options.no_pruning,
    )
    is_needed = np.zeros(len(genes), bool)
    for module in tester.select_testable_modules(modules):
        is_needed[module.genes] = True
    databases = (index_feather_database(header, genes, is_needed, thresholds, threads) for header in headers)
    motifs, counts = tester.find_enriched_motifs(modules, databases, threads)

    if note := counts.describe_losses(bool(motifs), "--min_genes"):
        log.warning("%s", note)
    if misaligned_count := sum(motif.is_misaligned for motif in motifs):
        log.warning(
            "As in pySCENIC 0.12.1, %s list the target genes of another motif that is enriched in the same module. "
            "--realign_motifs gives each motif its own target genes",
            f"{misaligned_count:,} of the {len(motifs):,} enriched motifs",
        )
    if output and get_format_suffix(output) in FORMATTERS:
        write_regulons(unite_regulons(motifs, genes), output)
    else:
        _write_motif_table(motifs, genes, output, has_urls=options.no_pruning)
    tf_count = len({motif.module.tf for motif in motifs})
    log.info("%s", f"Tested {counts.tested:,} modules, and found {len(motifs):,} enriched motifs for {tf_count:,} TFs")


def load_modules(
    path: Path, open_cells: "Callable[[], CellMatrix] | None", options: CtxOptions, threads: int
) -> tuple[list[str], list[Module]]:
    """Return gene names and modules of their indices: those in `path`, or those built from its adjacencies."""
    if get_format_suffix(path) in SIGNATURE_SUFFIXES:
        signatures, modules = read_signatures(path), []
        genes = sorted({gene for signature in signatures for gene in (signature.tf, *signature.weights)})
        index_of_gene = {gene: index for index, gene in enumerate(genes)}
        for signature in signatures:
            members = np.array([index_of_gene[gene] for gene in signature.weights], np.int64)
            weights = np.array(list(signature.weights.values()))
            modules.append(Module(index_of_gene[signature.tf], members, weights, signature.context))
        return genes, modules
    table = read_adjacency_table(path)
    if "regulation" not in table:
        if open_cells is None:
            raise InputError(f"--expression_mtx_fname is required, to sign the edges of {path} by their correlation.")
        table = add_correlations(table, open_cells(), mask_dropouts=options.mask_dropouts, threads=threads)
    columns = table["TF"].cat.codes, table["target"].cat.codes, table["importance"], table["regulation"]
    rules = ModuleRules(
        options.thresholds, options.top_n_targets, options.top_n_regulators, options.min_genes, options.all_modules
    )
    return table["TF"].cat.categories.tolist(), build_modules(Adjacencies(*map(np.asarray, columns)), rules)


def _write_motif_table(motifs: list[EnrichedMotif], genes: list[str], output: Path | None, *, has_urls: bool) -> None:
    """Write a row for each of `motifs`, under the three header rows of pySCENIC's table."""
    names = [*MOTIF_COLUMNS, *["MotifURL"] * has_urls]
    header: list[list[object]] = [
        ["", "", *["Enrichment"] * len(names)],
        ["", "", *names],
        ["TF", "MotifID", *[""] * len(names)],
    ]
    rows = (row[: 2 + len(names)] for row in _format_motif_rows(motifs, genes))
    with open_output_stream(output) as stream:
        for batch in batched(chain(header, rows), ROWS_PER_WRITE):
            csv.writer(text := io.StringIO(), delimiter=select_delimiter(output), lineterminator="\n").writerows(batch)
            stream.write(text.getvalue().encode())


def _format_motif_rows(motifs: list[EnrichedMotif], genes: list[str]) -> Iterator[list[object]]:
    """Yield the fields of each of `motifs`: its TF, its ID, `MOTIF_COLUMNS` and the URL of its logo."""
    for _, module_motifs in groupby(motifs, lambda motif: id(motif.module)):
        target_texts: dict[int, str] = {}  # Formatting a float is slow, and a module's motifs share most targets.
        for motif in module_motifs:
            module, positions, (qvalue, identity, description) = (
                motif.module,
                motif.leading_edge.tolist(),
                motif.annotation,
            )
            for position in set(positions).difference(target_texts):
                target_texts[position] = repr((genes[module.genes[position]], float(module.weights[position])))
            yield [
                *(escape_formula(genes[module.tf]), escape_formula(motif.motif), motif.auc, motif.nes),
                *("" if math.isnan(value) else value for value in (qvalue, identity)),
                escape_formula(description),
                f"frozenset({{{', '.join(map(repr, dict.fromkeys((*module.context, motif.database))))}}})",
                f"[{', '.join(map(target_texts.__getitem__, positions))}]",
                *(motif.rank_at_max, LOGO_URL + motif.motif),
            ]
