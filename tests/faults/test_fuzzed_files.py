"""A damaged file is read or raises InputError, and no other error. NETMOX_FUZZ_EXAMPLES sets the example count."""

import contextlib
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netmox import InputError
from netmox.io.edges.edge_list import read_edges, read_user_regulons
from netmox.io.edges.ground_truth import read_ground_truth
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.samplesheet import read_cell_table, read_datasets
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.annotation import read_gtf, read_start_sites
from netmox.priors.builder.aliases import read_aliases
from netmox.priors.motifs import read_motifs
from netmox.priors.peaks.intervals import read_peaks
from netmox.priors.ppi import read_ppi_links
from netmox.priors.promoters import read_promoters
from netmox.priors.tfs import read_tfs
from netmox.settings.cells import ReadSettings

RESOLVER = GeneSymbolResolver(["SOX2", "PAX6"])


def read_matrix(path):
    cells = open_cell_matrix(path, RESOLVER, ReadSettings())
    return cells.read(0, cells.shape[0])


def read_10x_directory(path):
    (path.parent / "genes.tsv").write_text("a\tSOX2\nb\tNES\nc\tPAX6\n")
    (path.parent / "barcodes.tsv").write_text("c1\nc2\n")
    return read_matrix(path.parent)


EDGES = "source,target,weight\nSOX2,NES,0.5\nSOX2,PAX6,-1e-3\nPAX6,NES,2\n"
GTF = "".join(
    f'chr1\tX\tgene\t{start}\t{start + 900}\t.\t{strand}\t.\tgene_id "G{start}.1"; gene_name "{name}"; '
    'gene_type "protein_coding";\n'
    for start, strand, name in ((1000, "+", "SOX2"), (5000, "-", "NES"))
)
CTX_TABLE = ",,Enrichment,Enrichment\n,,Context,TargetGenes\nTF,MotifID,,\nSOX2,m1,activating,\"[('NES', 1.5)]\"\n"
SEED_FILES = {
    "sheet.csv": (read_datasets, "dataset,path,timepoint,donor\na,sheet.csv,D0,x\nb,.,D6,y\n"),
    "cells.csv": (read_cell_table, "barcode,sample,type\nc1,s,T\nc2,s,B\n"),
    "matrix.csv": (read_matrix, ",c1,c2,c3\nSOX2,1,0,3\nNES,0,2,1\nPAX6,4,0,0\n"),
    "matrix.mtx": (
        read_10x_directory,
        "%%MatrixMarket matrix coordinate integer general\n3 2 3\n1 1 4\n2 2 1\n3 1 2\n",
    ),
    "edges.csv": (read_edges, EDGES),
    "edges.tsv": (read_edges, "SOX2\tNES\t0,5\nPAX6\tNES\t1\n"),
    "regulons.gmt": (read_user_regulons, "SOX2(+)\tnone\tNES\tPAX6\nPAX6(-)\t\tNES\n"),
    "regulons.json": (read_user_regulons, '{"SOX2(+)": ["NES", "PAX6"], "PAX6(+)": ["NES"]}'),
    "ctx.csv": (read_user_regulons, CTX_TABLE),
    "truth.csv": (read_ground_truth, EDGES),
    "truth.sif": (read_ground_truth, "SOX2\t->\tNES\nPAX6\t-|\tNES\n"),
    "truth.gmt": (read_ground_truth, "SOX2_KD_HUMAN\tna\tNES\tPAX6\n"),
    "knock.tsv": (
        read_ground_truth,
        "Sample_ID\tTF\tGene\tLog2FC\tup_down\ns\tSOX2\tNES\t2\t1\ns\tSOX2\tPAX6\t-3\t2\n",
    ),
    "tfs.csv": (read_tfs, "Symbol,Is TF?\nSOX2,Yes\nNES,No\n"),
    "aliases.tsv": (read_aliases, "alias\tsymbol\nOCT4\tPOU5F1\nAN2\tPAX6\n"),
    "ppi.tsv": (lambda path: read_ppi_links(path, None, RESOLVER), "gene1\tgene2\tcombined_score\nSOX2\tPAX6\t900\n"),
    "motifs.jaspar": (read_motifs, ">MA1.1\tSOX2\nA [ 1 9 0 ]\nC [ 9 0 1 ]\nG [ 0 1 0 ]\nT [ 0 0 9 ]\n"),
    "promoters.fa": (read_promoters, ">FP1 SOX2_1 :+U EU:NC; range -5 to 4.\nACGTNACGTA\n>FP2 NES_1\nacgtacgtac\n"),
    "genes.gtf": (lambda path: read_gtf(path, 1), GTF),
    "sites.bed": (
        read_start_sites,
        "chr1\t100\t160\tSOX2_1\t900\t+\t149\t160\nchr1\t500\t560\tNES_1\t900\t-\t500\t511\n",
    ),
    "peaks.bed": (read_peaks, "track name=x\nchr1\t100\t200\nchr2\t5\t50\n"),
}
FRAGMENTS = [
    *b"\n\r\t ,;\"'#>-+.~/[]{}()0\x00\xff",
    b"",
    b"\n\n",
    b"NA",
    b"nan",
    b"inf",
    b"1e999",
    b"9" * 25,
    b"\xef\xbb\xbf",
]
FRAGMENTS = [bytes([fragment]) if isinstance(fragment, int) else fragment for fragment in FRAGMENTS]
EDITS = st.tuples(st.floats(0, 1), st.sampled_from([0, 0, 1, 1, 3, 12, 1000]), st.sampled_from(FRAGMENTS))


@pytest.mark.parametrize("name", SEED_FILES)
def test_undamaged_file_is_read(name, tmp_path):
    read_file, text = SEED_FILES[name]
    (tmp_path / name).write_text(text)
    assert read_file(tmp_path / name) is not None


@pytest.mark.parametrize(("last_field", "value"), [("2", 2), ("2 ", 2), ("2\r", 2), ("2.5", 2.5)])
def test_matrix_market_file_without_final_newline_is_read(tmp_path, last_field, value):
    (tmp_path / "matrix.mtx").write_bytes((SEED_FILES["matrix.mtx"][1][:-2] + last_field).encode())
    assert sorted(read_10x_directory(tmp_path / "matrix.mtx").values) == [1, value, 4]


@pytest.mark.parametrize("name", SEED_FILES)
@settings(max_examples=int(os.environ.get("NETMOX_FUZZ_EXAMPLES", 100)), report_multiple_bugs=True)
@given(edits=st.lists(EDITS, min_size=1, max_size=4))
def test_damaged_file_is_read_or_raises_input_error(name, tmp_path, edits):
    read_file, text = SEED_FILES[name]
    content = text.encode()
    for position, length, fragment in edits:
        start = int(position * len(content))
        content = content[:start] + fragment + content[start + length :]
    (tmp_path / name).write_bytes(content)
    with contextlib.suppress(InputError):
        read_file(tmp_path / name)
