"""BEELINE's protocol: its scores, its gene selection, and runs from the command line and Nextflow."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from engine import run_nextflow
from netmox.evaluation.beeline import compute_beeline_scores
from netmox.evaluation.ground_truth import GroundTruthSet
from netmox.evaluation.ranking import Ranking
from netmox.io.edges.ground_truth import read_ground_truth
from netmox.priors.tfs import read_tfs
from netmox.protocols.beeline.datasets import find_datasets, read_gene_ordering, select_genes
from netmox.protocols.beeline.run import run_beeline
from netmox.protocols.beeline.scoring import count_new_true_edges, index_ground_truth, is_string_network
from netmox.runtime.errors import InputError
from support import SMALL_TFS, read_table, read_table_bytes, run_cli, simulate_small_counts

SCORES_PATH = "evaluation/beeline.tsv"


def build_ground_truth(pairs, genes):
    return index_ground_truth(
        GroundTruthSet.from_edges(pd.DataFrame(map(tuple, pairs), columns=["source", "target"]), {}), genes
    )


def write_dataset(directory, seed=0):
    """Write a small dataset in BEELINE's layout, with a constant gene and a ground truth that names an absent gene."""
    directory.mkdir(parents=True)
    cells = simulate_small_counts(seed=seed).to_df().assign(FLAT=0)
    np.log1p(cells).T.to_csv(directory / "ExpressionData.csv")
    pd.DataFrame({"Time": np.linspace(0, 1, len(cells))}, index=cells.index).to_csv(directory / "PseudoTime.csv")
    truth = [(f"TF{i % 5}", f"G{i}") for i in range(5, 40)] + [("TF0", "FLAT"), ("TF0", "ABSENT"), ("TF1", "TF1")]
    pd.DataFrame(truth, columns=["Gene1", "Gene2"]).to_csv(directory / "refNetwork.csv", index=False)
    ordering = {"VGAMpValue": np.where(cells.columns == "TF4", 0.001, 1e-9), "Variance": np.arange(41.0)[::-1]}
    pd.DataFrame(ordering, index=cells.columns).to_csv(directory / "GeneOrdering.csv")
    return directory


def test_scores_of_stored_edges_match_beeline(real_data, tmp_path):
    directory = real_data / "expression/beeline_boolode"
    scores = read_table(run_beeline(directory, outdir=tmp_path, methods="pearson", threads=1) / SCORES_PATH, ())
    scores = scores.query("kind == 'stored' and pairs == 'all'")
    scores = scores.set_index(["dataset", scores.method.str.removeprefix("stored_")])
    assert scores.index.get_level_values(0).nunique() == 22
    for name, column, min_count in (("AUPRC", "auprc", 260), ("AUROC", "auroc", 260), ("EPr", "early_precision", 188)):
        stored = pd.concat(pd.read_csv(path, index_col=0).T.stack() for path in directory.glob(f"*/*-{name}.csv"))
        errors = (scores[column] - stored.reindex(scores.index)).dropna().abs()
        assert len(errors) >= min_count
        assert errors.index[errors > 1e-9].tolist() == [("GSD_2000_0", "GENIE3")] * (name == "EPr")

    # BEELINE rounded to six decimals then, which ties two of these edges at the cutoff.
    edges = pd.read_csv(directory / "GSD/GSD_2000_0/outputs/GENIE3/rankedEdges.csv", sep="\t").round(6)
    genes = pd.Index(np.unique(edges.Gene1))
    ground_truth = index_ground_truth(
        GroundTruthSet.from_edges(read_ground_truth(directory / "GSD/GSD_2000_0/refNetwork.csv"), {}), genes.tolist()
    )
    pairs = genes.get_indexer(edges.Gene1) * len(genes) + genes.get_indexer(edges.Gene2)
    rounded = compute_beeline_scores(Ranking.from_unsorted(pairs, edges.EdgeWeight.to_numpy()), ground_truth, "all")
    assert rounded["early_precision"] == pytest.approx(stored["GSD_2000_0", "GENIE3"])


@given(st.integers(0, 10_000), st.sampled_from(["all", "tf"]))
def test_scores_match_sklearn(seed, pairs):
    rng, genes = np.random.default_rng(seed), list("ABCDEFGH")
    is_pair = ~np.eye(8, dtype=bool)
    truth = (rng.random((8, 8)) < 0.2) & is_pair & (np.arange(8) < 3)[:, None] & (np.arange(8) < 7)
    truth[0, 1], truth[0, 2], truth[1, 2] = True, False, True
    weights = rng.integers(0, 5, (8, 8)) * is_pair
    is_named = truth.any(axis=0) | truth.any(axis=1)
    is_evaluated = np.outer(is_named if pairs == "all" else truth.any(axis=1), is_named) & is_pair
    ground_truth = build_ground_truth(np.array(genes)[np.argwhere(truth)], genes)
    scores = compute_beeline_scores(Ranking(np.flatnonzero(weights), weights[weights > 0]), ground_truth, pairs)

    labels, values = truth[is_evaluated], weights[is_evaluated]
    assert scores["auprc_ratio"] == pytest.approx(metrics.average_precision_score(labels, values) / labels.mean())
    assert scores["auprc"] == pytest.approx(metrics.auc(*metrics.precision_recall_curve(labels, values)[1::-1]))
    assert scores["auroc"] == pytest.approx(metrics.roc_auc_score(labels, values))
    ranked_weights = weights * (is_evaluated if pairs == "tf" else 1)
    is_top = ranked_weights >= max(np.sort(ranked_weights, axis=None)[-truth.sum()], 1)
    assert scores["epr"] == pytest.approx(truth[is_top].sum() / max(is_top.sum(), 1) / labels.mean())


def test_new_true_edges_exclude_edges_of_any_layer():
    ground_truth = build_ground_truth(["AB", "AC", "BC", "CA"], list("ABC"))  # Pairs 1, 2, 5 and 6.
    actual = count_new_true_edges(np.array([1, 3, 6, 7]), [np.array([1, 2, 3]), np.array([5])], ground_truth)
    assert actual == {"new_true_edges": 1, "new_true_share": 0.5}


@pytest.mark.parametrize(("cells", "species"), [("hHep", "human"), ("mESC", "mouse"), ("mHSC-L", "mouse")])
def test_select_genes_matches_published_gene_sets(real_data, cells, species):
    directory = real_data / "expression/beeline"
    ordering, tfs = (
        read_gene_ordering(directory / cells / "GeneOrdering.csv.gz"),
        read_tfs(directory / f"{species}-tfs.csv"),
    )
    for matrix in (directory / cells).glob("TFs+*/ExpressionData.csv.gz"):
        selected = select_genes(ordering.index.tolist(), ordering, tfs, int(matrix.parent.name.removeprefix("TFs+")))
        published = pd.read_csv(matrix, usecols=[0], index_col=0).index
        assert sorted(ordering.index[selected].str.upper()) == sorted(published.str.upper())


@pytest.mark.parametrize("text", [",p,v\nA,0.1,2\nB,NA,3\n", "p;v\n;A;0.1;2\n;B;;3\n"])
def test_read_gene_ordering_accepts_r_and_spreadsheet_formats(tmp_path, text):
    (path := tmp_path / "GeneOrdering.csv").write_text(text)
    assert read_gene_ordering(path).fillna(-1).T.to_dict("list") == {"A": [0.1, 2], "B": [-1, 3]}


@pytest.mark.parametrize("text", ["", ",p\nA,0.1\n", ",v,p\nA,2,0.1\n", ";p;v\nA;0.1;2\nB;0,1;3\n"])
def test_read_gene_ordering_rejects_malformed_table(tmp_path, text):
    (path := tmp_path / "GeneOrdering.csv").write_text(text)
    with pytest.raises(InputError, match="p-value"):
        read_gene_ordering(path)


def test_real_datasets_are_discovered_and_string_is_detected_by_reciprocity(real_data):
    datasets = find_datasets(real_data / "expression/beeline")
    assert [dataset.name for dataset in datasets][:3] == ["hHep_TFs+1000", "hHep_TFs+500", "mESC_TFs+500"]
    for dataset in datasets:
        assert dataset.pseudotime.parent == dataset.ordering.parent == dataset.matrix.parents[1]
        for path in dataset.truths:
            truth = GroundTruthSet.from_edges(read_ground_truth(path), {})
            assert is_string_network("refNetwork", index_ground_truth(truth, truth.genes.tolist())) == (
                "STRING" in path.name
            )


def test_methods_that_read_string_are_not_scored_against_it(study, study_references, tmp_path):
    import anndata

    (directory := tmp_path / "in").mkdir()
    anndata.read_h5ad(study / "simulated.h5ad")[:200, :120].to_df().T.to_csv(directory / "ExpressionData.csv")
    for name in ("STRING-network.csv", "refNetwork.csv"):
        read_table(study / "planted_network.tsv")[["source", "target"]].to_csv(directory / name, index=False)
    options = {"methods": "fusion,fusion_local,pearson", "aggregate": "zmean", "references": study_references}
    scores = read_table(run_beeline(directory, outdir=tmp_path / "out", **options) / SCORES_PATH, ())
    assert scores.groupby("truth").method.agg(set).to_dict() == {
        "STRING": {"fusion_local", "pearson"},
        "refNetwork": {"fusion", "fusion_local", "pearson", "zmean"},
    }


def test_run_selects_genes_and_warns_about_skipped_methods(tmp_path):
    directory = write_dataset(tmp_path / "in" / "<b>one")
    (directory / "PseudoTime.csv").unlink()
    (tmp_path / "tfs.txt").write_text("\n".join(SMALL_TFS))
    options = {"methods": "pearson,clr,leap", "aggregate": "coffee", "beeline_tfs": tmp_path / "tfs.txt"}
    outdir = run_beeline(tmp_path / "in", outdir=tmp_path / "out", beeline_genes="10,500", **options)
    manifest, scores = json.loads((outdir / "pipeline_info/run.json").read_text()), read_table(outdir / SCORES_PATH, ())
    assert [(dataset["dataset"], dataset["genes"]) for dataset in manifest["datasets"]] == [
        ("_b_one_TFs+10", 14),
        ("_b_one_TFs+500", 40),
    ]
    assert all((outdir / name).exists() for name in manifest["files"])
    assert any("leap needs pseudotime" in warning for warning in manifest["warnings"])
    assert set(scores.method) == {"pearson", "clr", "coffee"}
    # The constant gene's edge counts, and is missed.
    assert scores.groupby("dataset").true_edges.max().tolist() == [8, 29]
    assert (scores.query("pairs == 'tf'").auprc_ratio > 3).all()
    assert "The best aggregator is coffee" in (outdir / "report.html").read_text()


@pytest.mark.parametrize(
    ("deleted_file", "options", "message"),
    [
        ("ExpressionData.csv", {}, "contains no ExpressionData.csv"),
        ("refNetwork.csv", {}, "set --beeline-truth"),
        ("GeneOrdering.csv", {"beeline_genes": 5, "beeline_tfs": "tfs.txt"}, "needs a GeneOrdering.csv"),
        ("refNetwork.csv", {"beeline_truth": "other.csv"}, "No edge of the ground truth other connects two genes"),
        ("", {"beeline_genes": 5}, "together"),
        ("", {"methods": "scenic"}, "does not run --methods scenic"),
        ("", {"aggregate": "zmean"}, "at least two methods"),
        ("PseudoTime.csv", {"methods": "leap"}, "No network has edges to score.*needs pseudotime"),
    ],
)
def test_invalid_input_is_rejected_without_writing_outdir(tmp_path, monkeypatch, deleted_file, options, message):
    directory = write_dataset(tmp_path / "in")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tfs.txt").write_text("TF0\n")
    (tmp_path / "other.csv").write_text("Gene1,Gene2\nX,Y\n")
    (directory / (deleted_file or "nothing")).unlink(missing_ok=True)
    with pytest.raises(InputError, match=message):
        run_beeline(directory, outdir=tmp_path / "out", **{"methods": "pearson"} | options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_nextflow_matches_command_line(tmp_path):
    directory = write_dataset(tmp_path / "in put" / "one").parent
    truth = shutil.copy(directory / "one/refNetwork.csv", tmp_path / "extra.csv")
    options = ["--input", directory, "--methods", "pearson,leap", "--aggregate", "consensus"]
    run = run_nextflow(tmp_path / "pipeline", "--mode", "beeline", *options, "--beeline_truth", truth)
    process = run_cli("beeline", *options, "--beeline-truth", truth, "--outdir", tmp_path / "out")
    assert process.returncode == 0, process.stderr
    tables = read_table_bytes(run.results, ("networks", "evaluation"))
    assert len(tables) == 5
    assert tables == read_table_bytes(tmp_path / "out", ("networks", "evaluation"))
    for name in ("report.html", "pipeline_info/run.json"):
        assert (run.results / name).read_text() == (tmp_path / "out" / name).read_text()


@pytest.mark.slow
def test_stub_run_passes_strict_parser(tmp_path):
    run = run_nextflow(
        tmp_path, "--mode", "beeline", "--input", write_dataset(tmp_path / "in"), "-stub", program="nextflow-strict"
    )
    assert "AGGREGATE_BEELINE (stub/consensus)" in run.tasks
    assert (run.results / "report.html").exists()


def test_input_truth_inside_outdir_is_not_replaced(tmp_path):
    directory = write_dataset(tmp_path / "in")
    truth = (
        run_beeline(directory, outdir=tmp_path / "out", methods="pearson", max_edges=20) / "networks/in/all/pearson.tsv"
    )
    with pytest.raises(InputError, match="is an input"):
        run_beeline(directory, outdir=tmp_path / "out", methods="ridge", beeline_truth=str(truth))
    assert truth.exists()


def test_results_of_another_mode_are_not_replaced(run_small, tmp_path):
    outdir = run_small(simulate_small_counts(), methods="pearson", networks_only=True)
    with pytest.raises(InputError, match="expected 'beeline'"):
        run_beeline(write_dataset(tmp_path / "in"), outdir=outdir, methods="pearson")
