"""cisTarget files, the database built from promoters, and errors for a missing pySCENIC. No test needs pySCENIC."""

import gzip
import json
import sys

import numpy as np
import pytest

import netmox
from methods.scenic_study import (
    GENES,
    RANKINGS_FILE,
    build_annotations,
    build_rankings,
    write_annotations,
    write_sources,
)
from netmox.io.symbols import GeneSymbolResolver
from netmox.methods.scenic import scenic
from netmox.priors.builder import cistarget_files
from netmox.priors.builder.cistarget_files import read_cistarget
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.motif_scores import rank_promoters
from netmox.priors.motifs import Motif
from netmox.priors.promoters import Promoter
from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.priors import MotifSettings
from netmox.settings.scenic import ScenicSettings
from netmox.workflow.plan import select_runnable_methods


def read_rankings(directory, *tables, rows=None, species="tiny"):
    """Write the ranking `tables` and annotation `rows` to `directory`, and parse them with `read_cistarget`."""
    paths = [directory / f"{number}.feather" for number in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.to_feather(path)
    return read_cistarget(
        paths, write_annotations(rows or build_annotations(), directory / "motifs.tbl"), GeneSymbolResolver(), species
    )


def test_each_database_keeps_its_genes_and_order(tmp_path, monkeypatch):
    monkeypatch.setattr(cistarget_files, "MAX_STORED_RANK", 500)
    tables = build_rankings(), build_rankings(GENES[:400][::-1], seed=1)
    cistarget = read_rankings(tmp_path, *tables)
    assert cistarget.gene_counts.tolist() == [2000, 400]
    for database, table in enumerate(tables):
        ranks = table.set_index("motifs")
        expected = ranks.columns.to_numpy(str)[np.argsort(ranks.to_numpy(), axis=1)[:, :500]]
        rows = cistarget.database_of_motif == database
        assert cistarget.motifs[rows].tolist() == ranks.index.tolist()
        np.testing.assert_array_equal(cistarget.genes[cistarget.best_genes[rows, : expected.shape[1]]], expected)
    assert (
        list(zip(cistarget.motifs[cistarget.annotated_motifs], cistarget.annotated_tfs, strict=True))
        == build_annotations()
    )


@pytest.mark.parametrize(
    ("modify_table", "message"),
    [
        (lambda table: table.assign(REG1=table["REG2"]), "not a complete ranking"),
        (lambda table: table.astype({"REG1": np.float32}), "does not rank genes for motifs"),
        (lambda table: table.rename(columns={"motifs": "features"}), "does not rank genes for motifs"),
        (lambda table: table.set_axis([*(f"chr1:{n}-{n + 9}" for n in range(2000)), "motifs"], axis=1), "regions"),
        (lambda table: table.assign(motifs="same"), "a motif twice"),
        (lambda table: table.assign(motifs="new" + table["motifs"]), "different motif collections"),
        (lambda table: table.rename(columns=lambda name: name.replace("OTHER", "Other")), "different species"),
    ],
)
def test_invalid_rankings_are_rejected(tmp_path, modify_table, message):
    with pytest.raises(InputError, match=message):
        read_rankings(tmp_path, modify_table(build_rankings()))


@pytest.mark.parametrize(
    ("role", "corrupt_bytes", "message"),
    [
        ("cistarget", lambda data: data[:-100], "is truncated"),
        ("cistarget", lambda data: b"", "is truncated"),
        ("cistarget", lambda data: b"FEA1" + data, "format version 1"),
        ("cistarget", gzip.compress, "gzipped"),
        ("motif_annotations", lambda data: data[:-40], "line 125"),
        ("motif_annotations", lambda data: data.replace(b"gene_name", b"TF", 1), "lacks the columns gene_name"),
        ("motif_annotations", lambda data: data.partition(b"\n")[0], "annotates no motif"),
    ],
)
def test_corrupt_files_are_rejected(tmp_path, role, corrupt_bytes, message):
    sources = write_sources(tmp_path)
    sources[role].write_bytes(corrupt_bytes(sources[role].read_bytes()))
    with pytest.raises(InputError, match=message):
        netmox.references(tmp_path / "references", species="tiny", no_download=True, **sources)


@pytest.mark.parametrize("missing", ["cistarget", "motif_annotations"])
def test_rankings_and_annotations_require_each_other(tmp_path, missing):
    sources = {role: path for role, path in write_sources(tmp_path).items() if role != missing}
    with pytest.raises(InputError, match=missing):
        netmox.references(tmp_path / "references", species="tiny", no_download=True, **sources)


def test_real_mc9nr_rankings_accept_v9_annotations_and_reject_v10(real_data, tmp_path):
    directory, path = real_data / "references" / "human", tmp_path / RANKINGS_FILE
    path.write_bytes(gzip.decompress(next(directory.glob("hg19*.feather.gz")).read_bytes()))

    def write_table(version):
        with gzip.open(directory / f"RcisTarget_motifAnnotations_hgnc_{version}.tsv.gz", "rt") as lines:
            return write_annotations([line.split("\t", 2)[:2] for line in lines][1:], tmp_path / f"{version}.tbl")

    v9 = write_table("v9")
    cistarget = read_cistarget([path], v9, GeneSymbolResolver(), "human")
    assert (cistarget.best_genes.shape, cistarget.gene_counts.tolist()) == ((5, 5000), [22_284])
    assert "JUN" in cistarget.annotated_tfs
    with pytest.raises(InputError, match="mc9nr rankings belong with motifs-v9"):
        read_cistarget([path], write_table("v10"), GeneSymbolResolver(), "human")
    with pytest.raises(InputError, match="ranks human genes"):
        read_cistarget([path], v9, GeneSymbolResolver(), "mouse")


def test_promoters_are_ranked_by_their_best_site_and_ties_differ_by_motif():
    motifs = [Motif("M", name, 9 * np.eye(4)[[0, 0, 1, 2, 2, 1]]) for name in ("REG1::REG2", "UNBOUND")]
    promoters = [Promoter(f"G{number}", "TTTTTTTTTT") for number in range(50)]
    promoters += [Promoter("G7", "TTGCCGTTAA"), Promoter("NEAR", "TAACGGATTT"), Promoter("BLANK", "NNNNNNNNNN")]
    cistarget = rank_promoters(motifs, promoters, GeneSymbolResolver(["REG1", "REG2"]), MotifSettings(), 1)
    first, second = cistarget.genes[cistarget.best_genes].tolist()
    assert (first[:2], first[-1]) == (second[:2], second[-1]) == (["G7", "NEAR"], "BLANK")
    assert first != second
    assert cistarget.motifs.tolist() == ["M#1", "M#2"]
    assert (cistarget.annotated_tfs.tolist(), cistarget.annotated_motifs.tolist()) == (["REG1", "REG2"], [0, 0])


def test_reference_directory_contains_promoter_rankings(study_references):
    assert ReferenceDirectory(study_references).get_derived_path("cistarget", MotifSettings()).is_file()


@pytest.mark.parametrize("options", [{"scenic_rank_threshold": 50}, {"scenic_motif_auc_threshold": 0.0001}])
def test_check_settings_rejects_thresholds_that_pyscenic_rejects(tmp_path, options):
    with pytest.raises(InputError, match="of the 2,000 genes"):
        scenic.check_settings(Priors(cistarget=read_rankings(tmp_path, build_rankings())), ScenicSettings(**options))


def test_the_paper_preset_prunes_arboretos_network():
    options = Options({"preset": "paper", "scenic_quantiles": "0.5, 0.8", "scenic_top_targets": 9}, [ScenicSettings])
    settings = options[ScenicSettings]
    assert (settings.scenic_adjacencies, ScenicSettings().scenic_adjacencies) == ("arboreto", "grnboost2")
    assert (settings.scenic_quantiles, settings.scenic_top_targets) == ((0.5, 0.8), (9,))


@pytest.mark.parametrize(
    ("python", "message"),
    [(None, "needs scenic_python"), ("/no/python", "cannot be started"), (sys.executable, "No module named")],
)
def test_explicit_method_without_interpreter_fails_before_any_output(study, tmp_path, python, message):
    options = {"scenic_python": python, "references": tmp_path / "nonexistent"}
    with pytest.raises(InputError, match=message):
        netmox.run(study / "samplesheet.tsv", outdir=tmp_path / "out", methods="scenic", preset="paper", **options)
    with pytest.raises(InputError, match=message):
        netmox.infer(tmp_path / "no.h5ad", method="arboreto", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("values", "is_runnable"),
    [
        ({}, True),
        ({"preset": "pyscenic"}, True),
        ({"scenic_adjacencies": "arboreto"}, False),
        ({"preset": "paper", "scenic_adjacencies": "grnboost2"}, False),
        ({"preset": "paper", "scenic_adjacencies": "grnboost2", "scenic_implementation": "netmox"}, True),
    ],
)
def test_scenic_needs_an_interpreter_only_for_the_real_packages(values, is_runnable):
    assert select_runnable_methods(["scenic"], [], Options(values, [ScenicSettings]), "")[0] == ["scenic"] * is_runnable


def test_pyscenic_cannot_realign_motifs():
    with pytest.raises(InputError, match="--scenic-realign-motifs must be off"):
        Options({"scenic_implementation": "pyscenic"}, [ScenicSettings])


def test_all_and_presets_skip_pyscenic_methods_with_warning(study, study_references, tmp_path, monkeypatch):
    methods, warnings = select_runnable_methods(["all"], ["all"], Options({"preset": "paper"}, ()), "")
    assert "grnboost2" in methods
    assert not {"arboreto", "scenic"} & set(methods)
    assert [warning.split()[0] for warning in warnings] == ["arboreto", "scenic"]

    runs = []
    monkeypatch.setattr(
        "netmox.workflow.local_executor.LocalExecutor.run", lambda run, *_: runs.append(run.context.plan)
    )
    netmox.run(study / "samplesheet.tsv", references=study_references, outdir=tmp_path, preset="paper")
    assert runs[0]["methods"] == ["aenetmox", "aemox", "aex", "clr", "grnboost2"]
    assert "scenic needs --scenic-python" in json.dumps(runs[0]["warnings"])
