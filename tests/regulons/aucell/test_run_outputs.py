"""What a run publishes about AUCell, scoring with no network, and the exports."""

import base64
import json
import zlib

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from designed_studies import TFS, compute_study_tables, simulate_donor_study
from scipy.spatial.distance import jensenshannon
from typer.testing import CliRunner

import netmox
from netmox.cli.main import app
from netmox.io.matrix.embeddings import Embedding
from netmox.io.results.reader import Results
from netmox.io.score_table import read_thresholds
from netmox.regulons.aucell.bins import bin_embedding, bin_pseudotime
from support import read_table

REGULONS = pd.DataFrame(
    [(tf, f"G{index + 30 * rank}", float(rank)) for index, tf in enumerate(TFS[:4]) for rank in range(1, 16)],
    columns=["source", "target", "weight"],
)


@pytest.fixture(scope="module")
def cells():
    """Cells whose first embedding axis and pseudotime follow the targets of TF0. The fourth has no counts."""
    cells = simulate_donor_study(0, cell_count=80)
    counts = cells.X.toarray()
    counts[3] = 0
    shares = counts[:, 30:480:30].sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    cells.X, cells.obs["pseudotime"] = counts, np.where(cells.obs["cell_type"] == "A", shares, np.nan)
    cells.obsm["X_pca"] = np.zeros((cells.n_obs, 3))
    cells.obsm["X_umap"] = np.column_stack([shares, np.random.default_rng(0).normal(size=cells.n_obs)])
    return cells


@pytest.fixture(scope="module")
def directory(cells, donor_references, tmp_path_factory):
    """A directory with cells.h5ad, regulons.tsv, and in out/ the results of scoring them with no network."""
    directory = tmp_path_factory.mktemp("aucell")
    cells.write_h5ad(directory / "cells.h5ad")
    REGULONS.to_csv(directory / "regulons.tsv", sep="\t", index=False)
    options = {"regulons": directory / "regulons.tsv", "contrast": "condition:control", "methods": "none"}
    netmox.run(directory / "cells.h5ad", references=donor_references, outdir=directory / "out", **options)
    return directory


@pytest.fixture(scope="module")
def scores(directory):
    return anndata.read_h5ad(directory / "out/analysis/cells/aucell.h5ad")


def test_no_network_is_inferred(directory):
    names = {path.name for path in (directory / "out").rglob("*")}
    assert names.isdisjoint({"networks", "network.tsv", "networks.tsv", "evaluation"})
    assert {"report.html", "contrasts.tsv", "regulators.tsv"} < names
    with pytest.raises(netmox.InputError, match="networks_only needs a method"):
        netmox.run(directory / "cells.h5ad", outdir=directory / "other", methods="none", networks_only=True)


def test_the_run_the_command_and_the_functions_agree(cells, directory, scores):
    assert scores.obs_names.tolist() == cells.obs_names.drop("c3").tolist()
    np.testing.assert_allclose(scores.obsm["X_umap"], cells[scores.obs_names].obsm["X_umap"], rtol=1e-6)
    adata = cells[scores.obs_names].copy()
    netmox.score_regulons(adata, REGULONS)
    netmox.binarize_activity(adata)
    np.testing.assert_array_equal(scores.X, adata.obsm["score_aucell"])
    np.testing.assert_array_equal(scores.layers["binary"], adata.obsm["binary_aucell"])

    (directory / "thresholds.csv").write_text("regulon,threshold\nTF1,0.01\n")
    arguments = f"score {directory}/cells.h5ad --regulons {directory}/regulons.tsv --output {directory}/scores.h5ad"
    CliRunner().invoke(app, f"{arguments} --thresholds {directory}/thresholds.csv --threads 1", catch_exceptions=False)
    scored = anndata.read_h5ad(directory / "scores.h5ad")
    np.testing.assert_array_equal(scored.X, scores.X)
    np.testing.assert_array_equal(scored.layers["binary"][:, 1], scores.X[:, 1] > 0.01)

    cells.to_df().T.to_csv(directory / "genes_in_rows.csv")
    path = netmox.score(directory / "genes_in_rows.csv", regulons=REGULONS, output=directory / "scores.tsv")
    np.testing.assert_array_equal(read_table(path).set_index("cell").astype(np.float32), scores.X)


def test_label_table_summarises_the_cells(directory, scores):
    table = Results(directory / "out").read_analysis("aucell_by_label", "cells")
    assert len(table) == 4 * scores.n_vars
    for row in table.itertuples():
        has_label, column = scores.obs[row.partition] == row.label, scores[:, row.regulon]
        assert row.cells == has_label.sum()
        assert row.mean == pytest.approx(column.X[has_label].mean(), abs=1e-4)
        assert row.active_fraction == pytest.approx(column.layers["binary"][has_label].mean(), abs=1e-4)
        assert row.rss == pytest.approx(1 - jensenshannon(column.X[:, 0].astype(float), has_label), abs=1e-6)
    for _, rows in table.groupby("label"):
        assert (rows["rank"].tolist(), rows["rss"].is_monotonic_decreasing) == ([1, 2, 3, 4], True)


def test_only_the_planted_regulon_follows_the_embedding_and_pseudotime(directory):
    read_analysis = Results(directory / "out").read_analysis
    bins, means = read_analysis("embedding_bins", "cells"), read_analysis("aucell_by_embedding", "cells")
    assert (set(bins["embedding"]), set(bins["cell_type"]), bins["cells"].min()) == ({"X_umap"}, {"A", "B"}, 5)
    by_bin = means.set_index("regulon").T.rename(int).corrwith(bins["x"])
    curves = read_analysis("aucell_by_pseudotime", "cells").pivot(index="pseudotime", columns="regulon", values="mean")
    for correlations in (by_bin, curves.corrwith(curves.index.to_series())):
        assert correlations["TF0"] > 0.9
        assert correlations.drop("TF0").max() < 0.7


def test_a_root_gives_pseudotime_and_cell_columns_an_embedding(cells, donor_references, directory):
    adata = cells[4:200].copy()
    adata.obs[["tSNE_1", "tSNE_2"]] = adata.obsm["X_umap"]
    options = {"regulons": directory / "regulons.tsv", "pseudotime_root": "c9", "embedding_key": "tsne"}
    tables = compute_study_tables(adata, donor_references, **options)
    assert set(tables["embedding_bins"]["embedding"]) == {"tSNE"}
    assert set(tables["aucell_by_pseudotime"]["branch"]) == {"diffusion"}
    with pytest.raises(netmox.InputError, match=r"'X_umpa' names no embedding\. Did you mean 'X_umap'"):
        compute_study_tables(adata, donor_references, embedding_key="X_umpa")


def test_bins_hide_single_cells_and_keep_ties_together():
    points = np.array([[0, 0]] * 6 + [[9, 9]] * 4 + [[np.nan, np.nan]])
    codes, bins = bin_embedding(Embedding("UMAP", points), pd.DataFrame({"group": list("abbbaccccca")}))
    assert (codes.tolist(), bins[["cells", "group"]].to_numpy().tolist()) == ([0] * 6 + [-1] * 5, [[6, "b"]])
    codes, bins = bin_pseudotime(np.array([2.0] * 90 + [1] * 30 + [3] * 2 + [np.inf, np.nan]))
    assert (codes[-5:].tolist(), bins["pseudotime"].tolist()) == ([0, -1, -1, -1, -1], [1, 2])


def test_loom_holds_the_input_values_of_the_scored_cells(cells, directory, scores):
    path = netmox.export(directory / "out", format="loom", input=directory / "cells.h5ad", output=directory / "x.loom")
    with h5py.File(path) as loom:
        genes, names = loom["row_attrs/Gene"].asstr()[:], loom["col_attrs/CellID"].asstr()[:]
        assert names.tolist() == scores.obs_names.tolist()
        np.testing.assert_array_equal(loom["matrix"][:].T, cells[names, genes].X)
        np.testing.assert_array_equal(loom["col_attrs/nGene"], (cells[names].X > 0).sum(axis=1))
        np.testing.assert_array_equal(pd.DataFrame(loom["col_attrs/RegulonsAUC"][:])[scores.var_names], scores.X)
        np.testing.assert_array_equal(loom["col_attrs/Embeddings_Y"]["-1"], scores.obsm["X_umap"][:, 1])
        assert set(genes[loom["row_attrs/Regulons"]["TF0"] == 1]) == {"TF0", *REGULONS["target"][:15]}
        metadata, codes = json.loads(zlib.decompress(base64.b64decode(loom["attrs/MetaData"][()]))), loom["col_attrs"]
        clusters = [row["description"] for row in metadata["clusterings"][0]["clusters"]]
        assert np.array(clusters)[codes["Clusterings"]["0"]].tolist() == scores.obs["cell_type"].tolist()
    assert [row["defaultThresholdValue"] for row in metadata["regulonThresholds"]] == scores.var["threshold"].tolist()


def test_a_run_scores_a_repressing_regulon_by_ulm_only(directory, donor_references, tmp_path):
    weights = REGULONS["weight"].where(REGULONS["source"] != "TF1", -1)
    REGULONS.assign(weight=weights).to_csv(path := tmp_path / "signed.csv", index=False)
    matrix = directory / "cells.h5ad"
    results = netmox.run(matrix, references=donor_references, outdir=tmp_path / "out", regulons=path, methods="none")
    assert "TF1" in anndata.read_h5ad(results / "analysis/cells/activity.h5ad").var_names
    with h5py.File(netmox.export(results, format="loom", input=matrix, output=tmp_path / "x.loom")) as loom:
        members = pd.DataFrame(loom["row_attrs/Regulons"][:])
    assert members.sum().to_dict() == dict.fromkeys(["TF0", "TF2", "TF3"], 16)


def test_invalid_exports_are_rejected(cells, directory):
    cells[10:].copy().write_h5ad(directory / "fewer.h5ad")
    for options, message in [
        ({}, "Set input to the run's samplesheet"),
        ({"input": directory / "fewer.h5ad"}, "lacks c0, c1"),
        ({"dataset": "cell"}, "Did you mean 'cells'"),
        ({"format": "genernib"}, "no edge in network.tsv"),
        ({"output": directory / "out/analysis/cells/aucell.h5ad"}, "is an input"),
    ]:
        with pytest.raises(netmox.InputError, match=message):
            netmox.export(directory / "out", **{"format": "loom", "output": directory / "y.loom"} | options)


def test_a_run_of_two_files_has_one_name_per_regulon_in_every_export(cells, donor_references, tmp_path):
    for name, part in (("a", cells[:200, :-1]), ("b", cells[200:400])):
        part.copy().write_h5ad(tmp_path / f"{name}.h5ad")
    (sheet := tmp_path / "sheet.csv").write_text("dataset,path,sample\nblood,a.h5ad,a\nblood,b.h5ad,b\n")
    results = netmox.run(sheet, references=donor_references, outdir=tmp_path / "out", methods="pearson")
    directory = results / "analysis/blood"
    names = sorted(set(read_table(directory / "regulons.tsv")["source"]))
    assert [line.split()[0] for line in (directory / "regulons.gmt").read_text().splitlines()] == names
    assert not (directory / "embedding_bins.tsv").exists(), "each file's UMAP may have its own axes"
    with h5py.File(netmox.export(results, format="loom", input=sheet, output=tmp_path / "x.loom")) as loom:
        assert list(loom["col_attrs/RegulonsAUC"].dtype.names) == names
        assert loom["col_attrs/CellID"].asstr()[-1] == "b:c399"
        assert loom["matrix"][:, -1].sum() == cells.X[399].sum()
        assert loom["col_attrs/Embedding"]["_Y"].std() > 0

    with pytest.raises(netmox.InputError, match="is an input"):
        netmox.export(results, format="loom", input=sheet, output=tmp_path / "a.h5ad")

    submission = anndata.read_h5ad(netmox.export(results, format="genernib", output=tmp_path / "x.h5ad"))
    assert (submission.X, submission.uns["dataset_id"], submission.uns["method_id"]) == (None, "blood", "netmox")
    edges = read_table(directory / "network.tsv")[["source", "target", "weight"]]
    assert submission.uns["prediction"].astype({"weight": float}).to_numpy().tolist() == edges.to_numpy().tolist()


@pytest.mark.parametrize(
    "text", ["SPI1,0.25\n", "\ufeffregulon;threshold\r\n SPI1 ;0,25\r\n", "\t0\nSPI1\t.25\tuser\n"]
)
def test_thresholds_are_read_as_users_save_them(tmp_path, text):
    (tmp_path / "thresholds.csv").write_text(text)
    assert read_thresholds(tmp_path / "thresholds.csv") == {"SPI1": 0.25}


@pytest.mark.parametrize("text", ["", "SPI1\n", "SPI1,0.1x\n", "SPI1,0,25\n", "A,1\nB,high\n", "A,1\nA,2\n", "A,nan\n"])
def test_invalid_thresholds_are_rejected(tmp_path, text):
    (tmp_path / "thresholds.csv").write_text(text)
    with pytest.raises(netmox.InputError, match=r"thresholds\.csv"):
        read_thresholds(tmp_path / "thresholds.csv")
