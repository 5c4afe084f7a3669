"""The effect of batches, cell types, samples and subsets on each group's network."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy
import scipy.sparse
import scipy.stats
from designed_studies import TFS, add_batch_effect, simulate_donor_study

import netmox
from support import read_table


def infer_networks(cells, references, directory, **options):
    directory.mkdir(exist_ok=True)
    cells.write_h5ad(directory / "cells.h5ad")
    options = {"methods": "pearson", "networks_only": True} | options
    output_directory = netmox.run(directory / "cells.h5ad", references=references, outdir=directory / "out", **options)
    return {path.stem: read_table(path) for path in output_directory.glob("networks/cells/all/*.tsv")}


def test_planted_batch_effect_adds_no_edge(kang, human_references, tmp_path):
    cells = kang[kang.obs.condition == "CTRL"].copy()
    rare = cells.var_names[np.diff(cells.X.tocsc().indptr) < 10]
    tfs = rare[rare.isin((human_references / "tfs.txt").read_text().split())][:15]
    affected_genes = [*tfs, *rare.difference(tfs)[::40]]
    cells = add_batch_effect(cells, affected_genes, cell_fraction=0.5, mean_count=3)
    options = {"methods": "pearson,aenetmox,fusion,fusion_local", "seeds": 1}
    unadjusted = infer_networks(cells, human_references, tmp_path, **options)
    adjusted = infer_networks(cells, human_references, tmp_path, batch_key="batch", **options)
    top_counts = [
        {
            name: (edges[:100].source.isin(affected_genes) & edges[:100].target.isin(affected_genes)).sum()
            for name, edges in run.items()
        }
        for run in (unadjusted, adjusted)
    ]
    assert top_counts[0]["pearson"] > 50
    assert top_counts[1] == dict.fromkeys(adjusted, 0)


def test_batch_edges_are_removed_from_grnboost2(donor_references, tmp_path):
    affected_genes = ["TF0", "TF1", *(f"G{i}" for i in range(700, 720))]
    cells = add_batch_effect(
        simulate_donor_study(0, donor_count=1, cell_count=150), affected_genes, cell_fraction=0.5, mean_count=15
    )
    runs = [
        infer_networks(cells, donor_references, tmp_path, methods="grnboost2", batch_key=key) for key in ("", "batch")
    ]
    unadjusted, adjusted = (top["grnboost2"][:100].target.isin(affected_genes).sum() for top in runs)
    assert (unadjusted > 15, adjusted) == (True, 0)


def test_edge_evidence_matches_correlations_of_centred_values(donor_references, tmp_path):
    cells = simulate_donor_study(0, donor_count=2, cell_count=100)
    cells.obs["run"] = pd.Categorical(np.resize(["x", "y", None], cells.n_obs))
    design = {"batch_key": "run", "cell_type_key": "cell_type", "sample_key": "donor", "plain_correlation": True}
    edges = infer_networks(cells, donor_references, tmp_path, save_processed=True, max_edges=600, **design)["pearson"]
    processed = anndata.read_h5ad(tmp_path / "out/processed/cells.h5ad")
    values, labels = processed.to_df().astype(float), processed.obs.astype(str)

    def centre_values(*columns):
        return values - values.groupby([labels[column].fillna("nan") for column in columns]).transform("mean")

    def correlate_edges(table):
        return scipy.stats.pearsonr(table[edges.source].to_numpy(), table[edges.target].to_numpy(), axis=0)

    assert edges.r.to_numpy() == pytest.approx(correlate_edges(centre_values("run")).statistic, abs=1e-5)
    assert edges.r_within_type.to_numpy() == pytest.approx(
        correlate_edges(centre_values("run", "cell_type")).statistic, abs=1e-5
    )
    by_donor = [correlate_edges(table) for _, table in centre_values("run", "donor").groupby(labels.donor)]
    expected_counts = sum((result.pvalue <= 0.05) & (result.statistic * edges.r > 0) for result in by_donor)
    # netmox's p-values account for skew, so slightly fewer edges pass.
    assert (edges.samples_seen == expected_counts).mean() > 0.85
    assert (edges.samples_seen <= expected_counts).all()
    assert (edges.samples_tested == 4).all()


def test_cell_type_marker_edges_are_labelled_and_kept(kang, human_references, tmp_path):
    without_types = infer_networks(kang, human_references, tmp_path, cell_type_key="none", max_genes_mads=0)["pearson"]
    with_types = infer_networks(kang, human_references, tmp_path, cell_type_key="cell_type", max_genes_mads=0)[
        "pearson"
    ]
    pd.testing.assert_frame_equal(with_types[without_types.columns], without_types)
    label = with_types.set_index(["source", "target"]).separates_types
    assert not label["IRF7", "ISG15"]
    assert label["SPI1", "TYROBP"]


def test_genes_of_one_batch_give_no_discoveries(donor_references, tmp_path):
    """Each gene is expressed in one small batch only, at random, so only that batch's cells inform a pair."""
    rng, batch = np.random.default_rng(0), np.arange(1000) % 10
    counts = rng.poisson(5, (1000, 400)) * (batch == 0)[:, None]
    counts = np.hstack([counts, rng.poisson(30, (1000, 300))])
    cells = anndata.AnnData(scipy.sparse.csr_matrix(counts, dtype=np.float32))
    cells.var_names, cells.obs["run"] = [*TFS, *(f"G{i}" for i in range(670))], batch
    edges = infer_networks(cells, donor_references, tmp_path, batch_key="run", no_cell_qc=True)["pearson"]
    assert (edges.fdr < 0.05).sum() <= 1


@pytest.mark.slow
@pytest.mark.parametrize("logged", [False, True])
def test_variable_genes_are_selected_within_batches(kang, human_references, tmp_path, logged):
    cells = kang[kang.obs.condition == "CTRL"].copy()
    affected_genes = cells.var_names[np.diff(cells.X.tocsc().indptr) < 10][:50]
    cells = add_batch_effect(cells, list(affected_genes), cell_fraction=0.1, mean_count=5)
    if logged:
        scanpy.pp.normalize_total(cells, target_sum=1e4)
        scanpy.pp.log1p(cells)
    selected_counts = []
    for key in ("", "batch"):
        infer_networks(cells, human_references, tmp_path, batch_key=key, n_hvg=1000, save_processed=True)
        genes = anndata.read_h5ad(tmp_path / "out/processed/cells.h5ad").var
        selected_counts.append(genes.index[genes.highly_variable].isin(affected_genes).sum())
    assert selected_counts[0] > 20
    assert selected_counts[1] < selected_counts[0] / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contrast": "condition"}, "COLUMN:REFERENCE"),
        ({"contrast": "condition:ctrol"}, "no selected cell of cells has condition 'ctrol'.*control"),
        ({"contrast": "conditon:control"}, "no cell column 'conditon'.*condition"),
        ({"subset": "cell_type"}, "COLUMN=VALUE"),
        ({"subset": "cell_type=C"}, "no cell has cell_type 'C'"),
        ({"subset": "donor=d0;condition=case"}, "No cell meets"),
        ({"batch_key": "empty"}, "batch_key empty has 0 values"),
    ],
)
def test_invalid_design_options_are_rejected(donor_references, tmp_path, options, message):
    cells = simulate_donor_study(0, cell_count=20)
    cells.obs["empty"] = np.nan
    with pytest.raises(netmox.InputError, match=message):
        infer_networks(cells, donor_references, tmp_path, **options)


@pytest.mark.parametrize(
    ("subset", "donors"),
    [
        ("kind=T, naive", "01"),
        ("kind=T, naive|B", "0123"),
        ("Kind = b,nk", "234567"),
        ("kind!=NK; donor != d0", "123"),
        ("kind:B", "23"),
        ("dose=1", "0246"),
    ],
)
def test_subset_selects_matching_cells(donor_references, tmp_path, subset, donors):
    cells = simulate_donor_study(0, cell_count=40)
    cells.obs["kind"] = pd.Categorical(np.repeat(["T, naive", "B", "NK", "NK"], 80))
    cells.obs["dose"] = np.resize(np.repeat([1.0, 2.5], 40), cells.n_obs)
    infer_networks(cells, donor_references, tmp_path, subset=subset, save_processed=True, no_cell_qc=True)
    assert set(anndata.read_h5ad(tmp_path / "out/processed/cells.h5ad").obs.donor) == {f"d{i}" for i in donors}
    assert read_table(tmp_path / "out/qc/cells.tsv").outside_subset.item() == 40 * (8 - len(donors))
