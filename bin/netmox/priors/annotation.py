"""Transcription start sites (TSSs), from a GTF or GFF3 file or from a BED file such as EPD's."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from netmox.io.tables import read_numbered_lines
from netmox.priors.promoters import strip_promoter_numbers
from netmox.priors.text_files import COMMENT_PREFIXES, parse_block, read_line_blocks
from netmox.runtime.errors import InputError
from netmox.runtime.threads import map_in_order

UCSC_ASSEMBLY_NAMES = {"GRCh37": "hg19", "GRCh38": "hg38", "GRCm38": "mm10", "GRCm39": "mm39"}
GTF_COLUMNS = {0: pa.string(), 2: pa.string(), 3: pa.int64(), 4: pa.int64(), 6: pa.string(), 8: pa.string()}
# The feature with the lowest rank gives a gene's TSS. A gene feature spans even the rarest transcripts.
CANONICAL_RANK, GENE_RANK, OTHER_RANK = range(3)
EPD_INTERVAL_LENGTH = 60


@dataclass(frozen=True)
class GeneAnnotation:
    path: Path
    start_sites: pd.DataFrame  # The columns gene, chromosome, tss (0-based) and strand; from a GTF, also id.
    assembly: str | None = None


def normalise_chromosome_name(name: str) -> str:
    """Convert a UCSC name (chr1, chrM) to the Ensembl name (1, MT), in upper case."""
    name = name.upper().removeprefix("CHR")
    return "MT" if name == "M" else name


def require_same_assembly(annotation: GeneAnnotation, path: Path, assembly: str | None) -> None:
    """Raise InputError if the genome `assembly` of the file `path` differs from that of `annotation`, if known."""
    if annotation.assembly and assembly and annotation.assembly != assembly:
        raise InputError(f"{annotation.path} is on assembly {annotation.assembly}, but {path} is on {assembly}.")


def read_gtf(path: Path, threads: int) -> GeneAnnotation:
    """Read each gene's TSS from a GTF or GFF3 file: that of its canonical transcript, or else its 5' end."""
    blocks = read_line_blocks(path)
    first_block = next(blocks, b"#\n")
    tables = map_in_order(partial(_parse_gtf_block, path), chain([first_block], blocks), threads)
    if (rows := pd.concat(tables, ignore_index=True)).empty:
        raise InputError(f"{path} is not a GTF: it has no gene, transcript or exon with a strand and a gene_id.")
    locus = ["id", "chromosome", "strand"]
    named_rows = rows[rows["gene"] != ""].sort_values("rank", kind="stable", ascending=False)
    symbols = dict(zip(named_rows["id"], named_rows["gene"], strict=True))
    best_rows = rows[rows["rank"] == rows.groupby(locus)["rank"].transform("min")]
    genes = best_rows.groupby(locus, as_index=False, sort=False).agg(start=("start", "min"), end=("end", "max"))
    genes["gene"] = [symbols.get(gene_id, gene_id) for gene_id in genes["id"]]
    genes["tss"] = np.where(genes["strand"] == "+", genes["start"], genes["end"]) - 1
    genes = genes.sort_values(["chromosome", "tss", "id"], ignore_index=True)
    # The last assembly in a header line counts: "(GRCh38), version 49, mapped to GRCh37".
    match = re.search(rb"^#.*(GRC[hm]\d\d)", first_block[:500], re.MULTILINE)
    assembly = UCSC_ASSEMBLY_NAMES.get(match[1].decode()) if match else None
    return GeneAnnotation(path, genes[["gene", "chromosome", "tss", "strand", "id"]], assembly)


def _parse_gtf_block(path: Path, block: bytes) -> pd.DataFrame:
    """Return the start and end of each gene in the GTF lines of `block`, with one row per feature rank."""
    columns = parse_block(block, 9, GTF_COLUMNS, f"{path} is truncated or is not a GTF")
    table = pa.table(columns, names=["chromosome", "feature", "start", "end", "strand", "attributes"])
    has_genes = pc.any(pc.equal(table["feature"], "gene")).as_py()
    # Exons are most of the file, and are needed only if there are no gene features.
    features = ["gene", "transcript"] if has_genes else ["transcript", "exon"]
    table = table.filter(pc.field("feature").isin(features) & pc.field("strand").isin(["+", "-"]))
    is_tagged = pc.match_substring_regex(table["attributes"], "Ensembl_canonical")
    is_canonical = pc.and_(pc.equal(table["feature"], "transcript"), is_tagged)
    ranks = pc.if_else(pc.equal(table["feature"], "gene"), GENE_RANK, OTHER_RANK)
    table = table.append_column("rank", pc.if_else(is_canonical, CANONICAL_RANK, ranks))
    # A gene's transcripts may be in the next block. `read_gtf` then keeps the rows of the lowest rank.
    table = table.filter(pc.field("rank") != OTHER_RANK) if has_genes else table
    rows = table.select(["chromosome", "strand", "start", "end", "rank"]).to_pandas(use_threads=False)
    # In GFF3, only the gene feature has the gene's ID.
    gff_ids = np.where(rows["rank"] == GENE_RANK, _extract_attribute(table["attributes"], "ID"), "")
    gtf_ids = _extract_attribute(table["attributes"], "gene_id")
    rows["id"] = np.where(gtf_ids != "", gtf_ids, gff_ids)
    rows["gene"] = _extract_attribute(table["attributes"], "gene_name", "gene", "Name")
    groups = rows[rows["id"] != ""].groupby(["id", "gene", "chromosome", "strand", "rank"], as_index=False, sort=False)
    return groups.agg(start=("start", "min"), end=("end", "max"))


def _extract_attribute(attributes: pa.ChunkedArray, *names: str) -> np.ndarray:
    """Extract from each GTF or GFF3 attribute string the value of the first of `names` that it has, or ""."""
    patterns = (rf'(?:^|;) *{name}[ =]"?(?P<value>[^";]+)' for name in names)
    values = (pc.struct_field(pc.extract_regex(attributes, pattern), "value") for pattern in patterns)
    return pc.coalesce(*values, "").to_numpy()


def read_start_sites(path: Path) -> pd.DataFrame:
    """Read the 5' end of each BED interval as a 0-based TSS. In EPD's 60-base intervals, use the thick part."""
    sites = []
    for number, line in read_numbered_lines(path):
        if not (cells := line.split()) or cells[0].startswith(COMMENT_PREFIXES):
            continue
        is_epd = len(cells) == 8 and "".join(cells[6:]).isdecimal()
        if len(cells) < 6 or cells[5] not in ("+", "-") or not "".join(cells[1:3]).isdecimal():
            raise InputError(f"{path}, line {number}: expected BED6 (chromosome, start, end, gene, score, strand).")
        start, end = int(cells[1]), int(cells[2])
        if is_epd and end - start == EPD_INTERVAL_LENGTH:
            start, end = int(cells[6]), int(cells[7])
        sites.append((cells[3], cells[0], start if cells[5] == "+" else end - 1, cells[5]))
    table = pd.DataFrame(sites, columns=["gene", "chromosome", "tss", "strand"])
    return table.assign(gene=strip_promoter_numbers(table["gene"]))
