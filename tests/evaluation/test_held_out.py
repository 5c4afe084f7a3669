"""`netmox evaluate --held-out`: agreement with scikit-learn, null studies, and the checks of the split."""

import anndata
import null_studies
import numpy as np
import pandas as pd
import pytest
import typer
from scipy.sparse import csr_matrix
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from typer.testing import CliRunner

import netmox
from netmox import InputError
from netmox.cli.evaluate import evaluate
from netmox.core.expression import Expression
from netmox.evaluation.held_out import PREDICTOR_COUNTS, assign_folds, select_predictors
from netmox.evaluation.ranking import Ranking
from netmox.evaluation.shared_cells import count_shared_cells
from netmox.io.symbols import GeneSymbolResolver
from netmox.settings.base import Options
from netmox.workflow.steps.evaluate_held_out import open_sample_group
from support import read_table

GENES = [f"G{index:03}" for index in range(120)]
TFS = GENES[:12]
PLANTED = pd.DataFrame({"source": TFS * 9, "target": GENES[12:], "weight": np.arange(1.0, 109)})


def simulate_cells(seed, cell_count=400):
    """Return counts of two donors with varying depth, in which gene i follows the program of TF i modulo 12."""
    rng = np.random.default_rng(seed)
    donors = rng.integers(2, size=cell_count)
    log_rates = np.tile(rng.normal(0, 0.8, (cell_count, 12)), 10) + rng.normal(0, 0.3, (2, 120))[donors]
    counts = rng.poisson(2 * np.exp(log_rates + rng.normal(0, 0.3, (cell_count, 1))))
    obs = pd.DataFrame({"donor": [f"donor{seed}_{donor}" for donor in donors]}).rename(index=str)
    return anndata.AnnData(csr_matrix(counts, dtype=np.float32), obs, pd.DataFrame(index=GENES))


def open_expression(cells, tfs):
    return Expression(open_sample_group(cells, "cells", GeneSymbolResolver(tfs), Options({}, ())))


def test_r2_matches_scikit_learn():
    cells, scores = simulate_cells(0), np.random.default_rng(0).random((12, 120))
    cells.X = csr_matrix(cells.X.toarray() * ((np.arange(400) % 5 > 0)[:, None] | (np.arange(120) != 3)))
    edges = pd.DataFrame({"source": np.repeat(TFS, 120), "target": GENES * 12, "weight": scores.ravel()})
    training = simulate_cells(1)[:, :16].copy()  # Only the genes of both matrices are scored.
    table = netmox.evaluate(edges, held_out=cells, matrix=training, sample_key="donor")

    residuals, folds = null_studies.log_normalise(cells).X.toarray().astype(float), assign_folds(400)
    for rows in cells.obs.groupby(["donor", folds]).indices.values():
        design = np.c_[np.ones(len(rows)), np.log(cells.X[rows].sum(axis=1).A1)]
        residuals[rows] -= design @ np.linalg.lstsq(design, residuals[rows])[0]
    residuals /= residuals.std(axis=0)
    np.fill_diagonal(scores, -1)
    for k, actual in zip(PREDICTOR_COUNTS, table["r2"], strict=True):
        expected = []
        for target, tfs in zip(residuals.T[:16], np.argsort(-scores, axis=0)[:k, :16].T, strict=True):
            predicted = cross_val_predict(Ridge(), residuals[:, tfs], target, cv=PredefinedSplit(folds))
            expected.append(max(r2_score(target, predicted), 0))
        assert actual == pytest.approx(np.mean(expected), abs=1e-5)


def test_planted_edges_match_correlation_and_beat_random_tfs():
    table = netmox.evaluate(PLANTED, held_out=simulate_cells(1), matrix=simulate_cells(0))
    row = table.iloc[0]
    assert row["r2"] > 4 * row["r2_random"]
    assert row["r2"] == pytest.approx(row["r2_pearson"], rel=0.05)
    assert row[["edges", "genes_with_edges", "genes", "tfs", "cells"]].tolist() == [108, 108, 120, 12, 400]
    assert table["r2_prior_only"].notna().all()


def test_depth_and_donors_give_no_r2(real_data):
    means = null_studies.get_gene_means(anndata.read_h5ad(real_data / "expression" / "kang_ifnb" / "kang_ifnb.h5ad"))
    means, rng = means[50:3050:5], np.random.default_rng(0)
    donors = {
        f"donor{index}": null_studies.simulate_depth_only(means * rng.lognormal(0, 0.4, len(means)), rng, 400, 0.6)
        for index in range(8)
    }
    cells = anndata.concat(donors, label="donor", index_unique="-")
    training, held_out = cells[:1600].copy(), cells[1600:].copy()
    edges = netmox.infer(training, method="pearson", tfs=list(means.index[::15]), plain_correlation=True)
    table = netmox.evaluate(edges, held_out=held_out, matrix=training, sample_key="donor")
    assert table[["r2", "r2_random", "r2_pearson"]].max(axis=None) < 0.001
    assert netmox.evaluate(edges, held_out=held_out, sample_key="none")["r2"].iloc[-1] > 0.02


def test_empty_network_equals_random_control(tmp_path):
    (tfs := tmp_path / "tfs.txt").write_text("\n".join(TFS))
    table = netmox.evaluate(PLANTED[:0], held_out=simulate_cells(1), tfs=tfs)
    assert table["r2"].tolist() == table["r2_random"].tolist()


def test_predictors_are_distinct_and_exclude_the_target():
    expression = open_expression(simulate_cells(0), TFS[:4])
    predictors = select_predictors(Ranking(np.array([50, 120 + 50]), np.array([-2.0, -1.0])), expression, 10, 0)
    assert predictors[50, :2].tolist() == [1, 0]
    assert (np.sort(predictors[4:]) == np.arange(4)).all()
    assert sorted(predictors[2, :3]) == [0, 1, 3]
    assert predictors[2, 3] == -1


def test_single_tf_does_not_predict_itself():
    cells = simulate_cells(1)[:, [0, *range(13, 24)]].copy()
    assert netmox.evaluate(pd.DataFrame({"source": ["G000"], "target": ["G013"]}), held_out=cells)["r2"].max() < 0.05


def test_r2_is_independent_of_threads_and_edge_order(monkeypatch):
    monkeypatch.setattr("netmox.evaluation.held_out.MIN_RUNS_PER_FOLD", 5)  # Long runs, as in a large file.
    cells = simulate_cells(1, 2500)[:, :40].copy()
    edges = PLANTED[:28].assign(weight=1)
    first = netmox.evaluate(edges, held_out=cells, threads=1)
    pd.testing.assert_frame_equal(first, netmox.evaluate(edges[::-1], held_out=cells, threads=2), check_exact=True)


def test_shared_cells_are_detected_after_renaming_and_normalisation():
    cells = simulate_cells(0)
    held_out = null_studies.log_normalise(cells[180:].copy())[::-1, :9:-1].copy()
    held_out.obs_names = "renamed" + held_out.obs_names
    with pytest.raises(InputError, match="20 of the 220 cells"):
        netmox.evaluate(PLANTED, held_out=held_out, matrix=cells[:200].copy())


def test_colliding_fingerprints_do_not_count_as_shared_cells():
    assert count_shared_cells(np.arange(100) % 7, np.arange(100) % 5) is None
    assert count_shared_cells(np.arange(100), np.arange(100, 200)) == 0


def test_unchecked_split_and_shared_samples_warn(caplog):
    cells = simulate_cells(0)
    netmox.evaluate(PLANTED, held_out=cells, matrix=simulate_cells(1))
    assert "share" not in caplog.text
    netmox.evaluate(PLANTED, held_out=cells)
    assert "shared cells are not detected" in caplog.text
    netmox.evaluate(PLANTED, held_out=cells[:200].copy(), matrix=cells[200:].copy())
    assert "share the samples donor0_0" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"truth": PLANTED}, "cannot be combined with .*truth"),
        ({"top_k": 5}, "cannot be combined with .*top.k"),
        ({"held_out": simulate_cells(0, 49)}, "at least 50 cells, got 49"),
        ({"held_out": None, "truth": PLANTED, "sample_key": "donor"}, "sample.key.* requires"),
        ({"edges": PLANTED.assign(target="ABSENT")}, "No edge of"),
        ({"sample_key": "absent"}, "absent"),
    ],
)
def test_invalid_input_is_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        netmox.evaluate(**{"edges": PLANTED, "held_out": simulate_cells(0)} | arguments)


def test_command_writes_the_table_of_the_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PLANTED.to_csv("edges.csv", index=False)
    simulate_cells(0).write_h5ad("training.h5ad")
    simulate_cells(1).write_h5ad("held_out.h5ad")
    app = typer.Typer()
    app.command()(evaluate)
    result = CliRunner().invoke(app, "edges.csv --matrix training.h5ad --held-out held_out.h5ad --output r2.tsv")
    assert result.exit_code == 0, result.output
    assert "r2_pearson" in result.output
    expected = netmox.evaluate(PLANTED, held_out=simulate_cells(1), matrix=simulate_cells(0))
    assert read_table(tmp_path / "r2.tsv")["r2"].tolist() == pytest.approx(expected["r2"].tolist(), rel=1e-3)
