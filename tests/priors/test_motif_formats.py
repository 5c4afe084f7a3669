"""Motif collections in each supported format, and the tables that name their TFs."""

import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmox import InputError
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.download.catalog import SourceSelection
from netmox.priors.motif_collections import read_motif_collection
from netmox.priors.motifs import match_motifs_to_tfs, read_motifs, write_motifs
from netmox.priors.tfs import read_tfs
from netmox.settings.base import Options
from netmox.settings.priors import MotifSettings
from netmox.settings.sources import SourceSettings
from netmox.workflow.sections import REFERENCE_SECTIONS
from netmox.workflow.steps.references import build_references


def format_rows(matrix, *, is_numbered=False):
    rows = ([number] * is_numbered + list(row) for number, row in enumerate(matrix, 1))
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def format_motif(format_name, motif_id, name, counts):
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    jaspar_rows = (f"{base} [ {' '.join(map(str, row))} ]\n" for base, row in zip("ACGT", counts.T, strict=True))
    return {
        "jaspar": f">{motif_id}\t{name}\n{''.join(jaspar_rows)}",
        "meme": f"MOTIF {motif_id} {name}\nletter-probability matrix: w= {len(counts)}\n{format_rows(probabilities)}\n",
        "homer": f">ACGT\t{name}(bZIP)/{motif_id}/Homer\t6.0\t-1e3\t0\n{format_rows(probabilities)}",
        "transfac": f"AC  {motif_id}\nXX\nID  {name}\nXX\nPO\ta\tc\tg\tt\n"
        f"{format_rows(counts, is_numbered=True)}XX\n//\n",
        "cisbp": f"TF\tT1\nTF Name\t{name}\nGene\tENSG1\nMotif\t{motif_id}\nFamily\tC2H2 ZF\nPos\tA\tC\tG\tT\n"
        f"{format_rows(probabilities, is_numbered=True)}\n\n",
    }[format_name]


MATRICES = st.lists(st.lists(st.integers(0, 500), min_size=4, max_size=4).filter(any), min_size=1, max_size=7)
COUNTS = np.array([[9, 0, 0, 1], [0, 9, 1, 0], [1, 0, 9, 0]])


@pytest.mark.parametrize("format_name", ["jaspar", "meme", "homer", "transfac", "cisbp"])
@given(st.lists(MATRICES.map(np.array), min_size=1, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_each_format_gives_the_same_names_and_probabilities(tmp_path, format_name, matrices, newline):
    text = "".join(format_motif(format_name, f"M{i}", f"NKX2-{i}", counts) for i, counts in enumerate(matrices))
    (tmp_path / "motifs").write_text(text, newline=newline)
    motifs = read_motifs(tmp_path / "motifs")
    assert [motif.name for motif in motifs] == [f"NKX2-{i}" for i in range(len(matrices))]
    for motif, counts in zip(motifs, matrices, strict=True):
        assert motif.counts / motif.counts.sum(axis=1)[:, None] == pytest.approx(counts / counts.sum(axis=1)[:, None])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_motif("meme", "M1", "A", COUNTS).rsplit("\n", 3)[0], "M1 has 2 rows, expected w= 3"),
        ("MEME version 4\nALPHABET= ACGU\n" + format_motif("meme", "M1", "A", COUNTS), "alphabet is ACGU"),
        (format_motif("transfac", "M1", "A", COUNTS).removesuffix("//\n"), "0 of them closed"),
        (format_motif("homer", "M1", "A", COUNTS)[:-9], "truncated or not in"),
        (format_motif("cisbp", "M1", "A", COUNTS)[:-10], "rows of 5 numbers"),
        ("gene,score\nA,1\n", "expected JASPAR, MEME, TRANSFAC, HOMER or CIS-BP"),
    ],
)
def test_damaged_files_are_rejected_with_cause(tmp_path, text, message):
    (tmp_path / "motifs").write_text(text)
    with pytest.raises(InputError, match=message):
        read_motifs(tmp_path / "motifs")


@pytest.mark.parametrize(
    "table",
    [
        "M1\tA\nM1\tB\nM2\tC::D\n",
        '\ufeffMotif ID;TF\r\nM1;"A, B"\r\nM2;C::D\r\nM3;NA\r\n',
        "tf_name\tquality\tmotif\nA|B\t1\tM1\nC::D\t2\tM2\n",
        "motif\thuman_symbol\tmouse_symbol\nM1\tX\tA;B\nM2\tY\tC::D\nM3\tZ\t\n",
    ],
)
def test_table_names_the_tfs_through_the_stored_file(tmp_path, table):
    (tmp_path / "motifs").write_text("".join(format_motif("meme", f"M{i}", "E", COUNTS) for i in (1, 2, 3)))
    (tmp_path / "table").write_text(table)
    write_motifs(read_motif_collection(tmp_path / "motifs", tmp_path / "table", "mouse"), tmp_path / "stored")
    motifs, resolver = read_motifs(tmp_path / "stored"), GeneSymbolResolver(list("ABCDE"))
    assert match_motifs_to_tfs(motifs, resolver, MotifSettings()) == {"A": [0], "B": [0], "C": [1], "D": [1], "E": [2]}
    assert list(match_motifs_to_tfs(motifs, resolver, MotifSettings(motif_names="exact"))) == ["A", "B", "E"]


@pytest.mark.parametrize(("table", "message"), [("X\tA\n", "lists none of the motifs"), ("a\tb\tc\n", "two columns")])
def test_unusable_table_is_rejected(tmp_path, table, message):
    (tmp_path / "motifs").write_text(format_motif("meme", "M1", "", COUNTS))
    (tmp_path / "table").write_text(table)
    with pytest.raises(InputError, match=message):
        read_motif_collection(tmp_path / "motifs", tmp_path / "table", "human")


def test_variant_of_an_earlier_jaspar_release_belongs_to_its_tfs(tmp_path):
    (tmp_path / "motifs").write_text(format_motif("jaspar", "MA1126.1", "FOS::JUN(var.2)", COUNTS))
    motifs, resolver = read_motifs(tmp_path / "motifs"), GeneSymbolResolver(["FOS", "JUN"])
    assert match_motifs_to_tfs(motifs, resolver, MotifSettings()) == {"FOS": [0], "JUN": [0]}


def test_cisbp_archive_names_its_motifs(tmp_path):
    with zipfile.ZipFile(tmp_path / "cisbp.zip", "w") as archive:
        archive.writestr("pwms_all_motifs/M1_2.00.txt", "Pos\tA\tC\tG\tT\n" + format_rows(COUNTS, is_numbered=True))
        archive.writestr("pwms_all_motifs/M2_2.00.txt", "Pos\tA\tC\tG\tT\n")
        archive.writestr("TF_Information.txt", "TF_ID\tMotif_ID\tTF_Name\nT1\tM1_2.00\tA\nT2\tM1_2.00\tB\nT3\t.\tC\n")
    (motif,) = read_motif_collection(tmp_path / "cisbp.zip", None, "human")
    assert (motif.id, motif.name, motif.counts.tolist()) == ("M1_2.00", "A;B", COUNTS.tolist())


@pytest.mark.parametrize(
    ("options", "versions"),
    [
        ({}, ["2026"]),
        ({"preset": "paper"}, ["2024"]),
        ({"preset": "paper", "databases": "jaspar"}, ["2026"]),
        ({"preset": "paper", "skip_databases": "jaspar"}, []),
        ({"databases": "jaspar_2024"}, ["2024"]),
    ],
)
def test_only_the_paper_preset_keeps_jaspar_2024(options, versions):
    selection = SourceSelection(Options(options, REFERENCE_SECTIONS)[SourceSettings])
    assert [source.version for source in selection.select_sources("motifs")] == versions


def test_jaspar_2026_covers_873_of_lamberts_tfs(real_data):
    directory = real_data / "references"
    motifs = read_motifs(directory / "motifs/JASPAR2026_CORE_vertebrates_non-redundant_pfms_jaspar.txt.gz")
    resolver = GeneSymbolResolver(read_tfs(directory / "human/Lambert2018_TFs.txt.gz"))
    assert (len(motifs), len(match_motifs_to_tfs(motifs, resolver, MotifSettings()))) == (1019, 873)


def test_hocomoco_in_meme_format_scores_as_in_jaspar_format(real_data, human_sources, tmp_path):
    meme_path = real_data / "references/motifs/HOCOMOCO_v13_CORE.meme.gz"
    records = []
    for block in gzip.decompress(meme_path.read_bytes()).decode().split("MOTIF ")[1:]:
        motif_id, header, *rows = (line for line in block.splitlines() if line and not line.startswith("URL"))
        counts = np.loadtxt(rows) * float(header.rpartition("nsites=")[2])
        records.append(format_motif("jaspar", motif_id, motif_id, counts))
    (tmp_path / "hocomoco.jaspar").write_text("".join(records))
    promoters = gzip.decompress(human_sources["promoters"].read_bytes()).decode().split(">")[:101]
    (tmp_path / "promoters.fa").write_text(">".join(promoters))
    sources = {"tfs": real_data / "references/human/Lambert2018_TFs.txt.gz", "promoters": tmp_path / "promoters.fa"}
    sources |= {"motif_tfs": meme_path.with_name("HOCOMOCO_v13_CORE.motif2tf.tsv.gz"), "no_download": True}
    scores = []
    for name, path in (("meme", meme_path), ("jaspar", tmp_path / "hocomoco.jaspar")):
        build_references(tmp_path / name, Options(sources | {"motifs": path}, REFERENCE_SECTIONS), 1)
        scores.append(ReferenceDirectory(tmp_path / name).load_motif_scores(MotifSettings(), 1))
    assert (len(records), len(scores[0].tfs)) == (1611, 1098)
    assert scores[0].tfs.tolist() == scores[1].tfs.tolist()
    assert np.array_equal(scores[0].scores, scores[1].scores)
