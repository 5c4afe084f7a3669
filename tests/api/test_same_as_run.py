"""The functions on AnnData give the tables of a run on the same cells."""

import pandas as pd
import pytest

import netmox
from netmox.io.tables import write_table
from support import read_table_bytes

DESIGN = {"contrast": "condition:control", "sample_key": "donor"}


@pytest.fixture(scope="module")
def outdir(donor_cells, donor_references, tmp_path_factory):
    options = {"methods": "fusion", "n_hvg": 300, **DESIGN}
    return netmox.run(donor_cells, outdir=tmp_path_factory.mktemp("run"), references=donor_references, **options)


@pytest.fixture(scope="module")
def run_regulons(donor_cells, donor_references):
    return netmox.infer_regulons(donor_cells, references=donor_references, **DESIGN)


def assert_written_by_run(table, name, outdir, tmp_path):
    write_table(table, tmp_path / name)
    assert len(table) >= 30
    assert (tmp_path / name).read_text() == (outdir / "analysis" / "adata" / name).read_text()


def test_regulons_equal_those_of_a_run(run_regulons, outdir, tmp_path):
    assert_written_by_run(run_regulons, "regulons.tsv", outdir, tmp_path)


def test_regulators_equal_those_of_a_run(donor_cells, run_regulons, outdir, tmp_path):
    tables = [
        netmox.rank_regulators(donor_cells, run_regulons, groupby=column, sample_key="donor")
        for column in ("cell_type", "condition")
    ]
    assert_written_by_run(pd.concat(tables), "regulators.tsv", outdir, tmp_path)


def test_contrasts_equal_those_of_a_run(donor_cells, run_regulons, outdir, tmp_path):
    assert_written_by_run(
        netmox.compare_activity(donor_cells, run_regulons, **DESIGN), "contrasts.tsv", outdir, tmp_path
    )


def test_scores_equal_those_of_a_run(adata, run_regulons, outdir):
    annotated = adata[::-1].copy()
    netmox.load_results(outdir).annotate_cells(annotated)
    netmox.score_regulons(adata, run_regulons)
    netmox.score_regulons(adata, run_regulons, method="ulm")
    netmox.binarize_activity(adata)
    assert set(annotated.obsm) == set(adata.obsm)
    for key, scores in adata.obsm.items():
        pd.testing.assert_frame_equal(annotated.obsm[key][::-1], scores, check_exact=True, check_column_type=False)


def test_anndata_runs_like_its_file_without_cell_qc(adata, donor_references, tmp_path):
    adata.write_h5ad(tmp_path / "adata.h5ad")
    options = {"references": donor_references, "methods": "pearson", "networks_only": True}
    from_file = netmox.run(tmp_path / "adata.h5ad", outdir=tmp_path / "file", no_cell_qc=True, **options)
    from_memory = netmox.run(adata, outdir=tmp_path / "memory", **options)
    assert read_table_bytes(from_memory) == read_table_bytes(from_file) != {}


def test_explicit_qc_option_filters_an_anndata(adata, donor_references, tmp_path):
    options = {"references": donor_references, "methods": "pearson", "networks_only": True}
    cells = pd.read_csv(netmox.run(adata, outdir=tmp_path, min_genes=400, **options) / "qc" / "cells.tsv", sep="\t")
    assert cells["too_few_genes"].item() == (adata.X.getnnz(axis=1) < 400).sum() > 1


def test_load_results_reads_each_table(outdir, run_regulons):
    results = netmox.load_results(outdir)
    assert results.regulons["target"].tolist() == run_regulons["target"].tolist()
    assert set(results.regulators["label"]) == {"A", "B", "case", "control"}
    assert set(results.contrasts["changed"]) == {"up", "down", ""}
    assert results.networks["group"].tolist() == ["case", "control"]
    assert len(results.network) > 0 < len(results.read_network("case"))
    assert results.metrics.empty
    assert results.report_path.is_file()
    assert "regulators" in repr(results)
    with pytest.raises(netmox.InputError, match="Did you mean 'control'"):
        results.read_network("contrl")
    with pytest.raises(netmox.InputError, match=r"no dataset 'data'\. Did you mean 'adata'"):
        netmox.load_results(outdir, dataset="data")


def test_annotate_cells_refuses_cells_without_scores(adata, outdir):
    adata.obs_names = ["other", *adata.obs_names[1:]]
    with pytest.raises(netmox.InputError, match="no scores for 1 of the 640 cells, such as other"):
        netmox.load_results(outdir).annotate_cells(adata)
    assert not adata.obsm
