"""Readers of cisTarget's files: gene rankings in Feather format, and the motif-to-TF annotation table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pyarrow import ipc

from netmox.io.symbols import SPECIES_MARKERS, GeneSymbolResolver, infer_species
from netmox.io.tables import read_numbered_lines
from netmox.priors.derived import Cistarget
from netmox.priors.text_files import GZIP_MAGIC
from netmox.runtime.errors import InputError, format_names
from netmox.runtime.progress import track_progress
from netmox.settings.scenic import MAX_STORED_RANK

ANNOTATION_COLUMNS = {
    "#motif_id": "motif",
    "gene_name": "tf",
    "motif_similarity_qvalue": "qvalue",
    "orthologous_identity": "identity",
}
MAX_QVALUE = 0.001  # pySCENIC's filter.
GENES_PER_READ = 1024  # A complete rankings file takes over 1 GB of memory.
CLUSTER_PREFIX = "metacluster_"  # Motif IDs with this prefix exist from the collection v10nr_clust on.
FORMAT_HINT = "Use a *.genes_vs_motifs.rankings.feather file."


class RankingsHeader(NamedTuple):
    path: Path
    genes: list[str]
    motifs: list[str]
    gene_fields: np.ndarray  # Each gene's index in the file's schema.

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".feather")


def read_cistarget(
    ranking_paths: Sequence[Path], annotation_path: Path, resolver: GeneSymbolResolver, species: str
) -> Cistarget:
    """Read the motif annotations and each motif's top-ranked genes, which are all that SCENIC uses of a ranking."""
    table = read_annotations(annotation_path)
    headers = [read_rankings_header(path) for path in ranking_paths]
    for header in headers:
        if mismatch := describe_mismatch(header, table, annotation_path, species):
            raise InputError(mismatch)
    genes = pd.Index(list(dict.fromkeys(gene for header in headers for gene in header.genes)))
    motifs = [motif for header in headers for motif in header.motifs]
    database_of_motif = np.repeat(np.arange(len(headers)), [len(header.motifs) for header in headers])
    top_genes = np.zeros((len(motifs), min(len(genes), MAX_STORED_RANK)), np.min_scalar_type(len(genes)))
    for header, rows in zip(headers, np.split(top_genes, np.flatnonzero(np.diff(database_of_motif)) + 1), strict=True):
        _read_top_genes(header, genes.get_indexer(header.genes), rows[:, : len(header.genes)])
    motif_rows = {motif: row for row, motif in enumerate(motifs)}
    table = table[table["motif"].isin(motif_rows) & (table["qvalue"] <= MAX_QVALUE)]
    return Cistarget(
        databases=np.array([header.name for header in headers]),
        genes=np.array(resolver.resolve_symbols(genes), dtype=str),
        is_ranked=np.array([genes.isin(header.genes) for header in headers]),
        motifs=np.array(motifs, dtype=str),
        database_of_motif=database_of_motif,
        best_genes=top_genes,
        annotated_tfs=np.array(resolver.resolve_symbols(table["tf"]), dtype=str),
        annotated_motifs=np.array([motif_rows[motif] for motif in table["motif"]], np.int64),
        qvalues=table["qvalue"].to_numpy(float),
        identities=table["identity"].to_numpy(float),
    )


def read_annotations(path: Path) -> pd.DataFrame:
    """Read a motif annotation table as motif, tf, qvalue, identity and description, which is optional in the file."""
    lines = ((number, line.rstrip("\n").split("\t")) for number, line in read_numbered_lines(path) if line.strip())
    header_line, header = next(lines, (0, []))
    if missing := [name for name in ANNOTATION_COLUMNS if name not in header]:
        raise InputError(f"{path} is not a cisTarget annotation table: it lacks the columns {format_names(missing)}.")
    if next(lines, None) is None:
        raise InputError(f"{path} annotates no motif: it has only a header.")
    category = pa.dictionary(pa.int32(), pa.string())
    types = (category, category, pa.float64(), pa.float64(), pa.string())
    type_by_column = dict(zip([*ANNOTATION_COLUMNS, "description"], types, strict=True))
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24, skip_rows=header_line, column_names=header),
            # The descriptions contain unbalanced quotes.
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=_skip_blank_row),
            pyarrow.csv.ConvertOptions(
                column_types=type_by_column,
                include_columns=list(type_by_column),
                include_missing_columns=True,
                null_values=[],
            ),
        )
    except pa.ArrowInvalid as error:
        line = f", line {match[1]}" if (match := re.search(r"Row #(\d+)", str(error))) else ""
        raise InputError(f"{path}{line} is truncated or has a non-numeric q-value or identity.") from None
    return table.to_pandas(use_threads=False).rename(columns=ANNOTATION_COLUMNS).fillna({"description": ""})


def _skip_blank_row(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip() else "skip"


@contextmanager
def _convert_arrow_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path} is truncated or is not a Feather file ({error}). Download it again.") from None


def _read_fields(path: Path, fields: list[int]) -> pa.Table:
    """Map the Feather file `path`, and read the sorted `fields`. Each column is compressed separately, if at all."""
    options = ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    with _convert_arrow_errors(path), pa.memory_map(str(path)) as file:
        return ipc.open_file(file, options=options).read_all()


def read_rank_columns(header: RankingsHeader, gene_indices: np.ndarray) -> np.ndarray:
    """Return the ranks of the sorted `gene_indices` of `header.genes`, as genes x motifs."""
    (batch,) = _read_fields(header.path, header.gene_fields[gene_indices].tolist()).combine_chunks().to_batches()
    try:
        return batch.to_tensor(row_major=False).to_numpy().T
    except pa.ArrowTypeError:
        raise InputError(f"{header.path} is not a complete ranking: some ranks are missing.") from None


def read_rankings_header(path: Path) -> RankingsHeader:
    """Read the names of the genes and motifs of the Feather file `path`, and check that it ranks genes."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"FEA1":
        raise InputError(f"{path} has Feather format version 1, expected version 2. {FORMAT_HINT}")
    if magic.startswith(GZIP_MAGIC):
        raise InputError(f"{path} is gzipped, expected an uncompressed Feather file. Decompress it first.")
    with _convert_arrow_errors(path), pa.memory_map(str(path)) as file:
        schema = ipc.open_file(file).schema
    genes, types, motifs = schema.names, schema.types, []
    if (id_field := next((genes.index(name) for name in ("motifs", "tracks") if name in genes), None)) is not None:
        del genes[id_field], types[id_field]
        motifs = _read_fields(path, [id_field])[0].to_pylist()
    if not motifs or not genes or not all(map(pa.types.is_integer, types)):
        raise InputError(f"{path} does not rank genes for motifs. {FORMAT_HINT}")
    if all(re.fullmatch(r".+:\d+-\d+", gene) for gene in genes[:100]):
        raise InputError(f"{path} ranks genomic regions such as {genes[0]}, expected genes. {FORMAT_HINT}")
    if len(set(genes)) < len(genes) or len(set(motifs)) < len(motifs):
        raise InputError(f"{path} lists a gene or a motif twice, expected unique names.")
    return RankingsHeader(path, genes, motifs, np.delete(np.arange(len(schema)), id_field or 0))


def describe_mismatch(header: RankingsHeader, table: pd.DataFrame, table_path: Path, species: str = "") -> str | None:
    """Return a message if rankings and a `table` are of different collections or species, which loses motifs."""
    file_names, annotated_motifs = f"{header.path.name} and {table_path.name}", set(table["motif"].unique())
    fraction = len(annotated_motifs.intersection(header.motifs)) / len(header.motifs)
    # The two collections have so many motifs in common that the fraction alone does not distinguish them.
    has_clusters = {any(name.startswith(CLUSTER_PREFIX) for name in ids) for ids in (header.motifs, annotated_motifs)}
    if fraction < (0.9 if len(has_clusters) > 1 else 0.1):
        return (
            f"{file_names} are of different motif collections: the table annotates {fraction:.0%} of the motifs. "
            "mc9nr rankings belong with motifs-v9-nr, and v10_clust rankings with motifs-v10nr_clust-nr."
        )
    if species in SPECIES_MARKERS and (ranked_species := infer_species(header.genes)) not in (None, species):
        return f"{header.path.name} ranks {ranked_species} genes, but --species is {species}."
    tfs = set(table["tf"].unique())
    if len(tfs.intersection(header.genes)) < len(tfs) / 2:
        return (
            f"{file_names} are of different species: most of the table's TFs are not among the ranked genes. "
            "Human rankings need the hgnc table, and mouse rankings the mgi table."
        )
    return None


def _read_top_genes(header: RankingsHeader, gene_indices: np.ndarray, top_genes: np.ndarray) -> None:
    """Fill `top_genes` (motifs x ranks) from the rankings file, with `gene_indices[i]` for `header.genes[i]`."""
    is_filled, entry_count = np.zeros(top_genes.shape, bool), 0
    starts = range(0, len(header.genes), GENES_PER_READ)
    for start in track_progress(starts, len(starts), "Reading cisTarget rankings"):
        genes = np.arange(start, min(start + GENES_PER_READ, len(header.genes)))
        for gene, ranks in zip(genes, read_rank_columns(header, genes), strict=True):
            rows = np.flatnonzero((ranks >= 0) & (ranks < top_genes.shape[1]))
            top_genes[rows, ranks[rows]], is_filled[rows, ranks[rows]] = gene_indices[gene], True
            entry_count += len(rows)
    if entry_count != top_genes.size or not is_filled.all():
        raise InputError(f"{header.path} is not a complete ranking: each motif must use each 0-based rank once.")
