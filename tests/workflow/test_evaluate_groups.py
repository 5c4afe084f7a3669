"""A run's evaluation: a group's rows, and the tables across groups."""

import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu, wilcoxon
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests

import netmox
from netmox.core.expression import Expression
from netmox.core.network import Network, build_edge_table
from netmox.evaluation.aggregation import compare_methods
from netmox.evaluation.controls import CONTROL_PRIORS
from netmox.evaluation.ground_truth import GroundTruthCollection, GroundTruthSet
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.single_group import build_single_group
from netmox.priors.derived import CENTRALITIES, PpiGraph, Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.settings.base import Options
from netmox.settings.cells import ReadSettings
from netmox.settings.evaluation import EvaluationSettings
from netmox.workflow.steps.evaluate import (
    build_group_universe,
    build_metrics_table,
    evaluate_group,
    load_truths,
    write_evaluation,
)
from netmox.workflow.steps.evaluate_edges import evaluate_edges
from support import read_table, read_table_bytes

TFS = [f"T{tf}" for tf in range(6)]
GENES = [f"G{gene:03d}" for gene in range(180)]
PLANTED = pd.DataFrame({"source": TFS * 30, "target": GENES})
TRUTHS = GroundTruthCollection(
    {
        "validation": {
            "a": GroundTruthSet.from_edges(PLANTED[:100], {}),
            "b": GroundTruthSet.from_edges(PLANTED[80:], {}),
        },
        "chip": {"c": GroundTruthSet.from_edges(PLANTED[PLANTED["source"] == "T1"], {})},
    }
)
DEGREES = np.tile([[3.0], [9], [1]], len(CENTRALITIES))
PRIORS = Priors(ppi=PpiGraph(np.array(TFS[:3]), np.array([[0, 1], [1, 2]]), DEGREES))


def build_options(**option_values):
    return Options({"control_draws": 100} | option_values, [EvaluationSettings])


def build_expression(cells, vocabulary, target_sum=0, min_detected=0):
    group = build_single_group(open_cell_matrix(cells, vocabulary, ReadSettings()), vocabulary, target_sum)
    return Expression(group, min_detected=min_detected)


def simulate_expression(seed, regulators=TFS):
    rng = np.random.default_rng(seed)
    tfs = rng.random((200, len(TFS)))
    values = np.hstack([tfs, np.tile(tfs, 30) * 0.3 + rng.random((200, len(GENES)))])
    return build_expression(pd.DataFrame(values, columns=TFS + GENES), GeneSymbolResolver(regulators))


def compute_rows(group, expression, networks, priors, truths):
    universe = build_group_universe(expression, build_options())
    return evaluate_group("d", group, expression, universe, networks, priors, truths, build_options())


def simulate_networks(expression, seed):
    pairs, rng = np.flatnonzero(expression.r), np.random.default_rng(seed)
    r, noise = expression.r.take(pairs), rng.random(len(pairs))
    return {"pearson": Network(pairs, r), "blurred": Network(pairs, r + noise), "noise": Network(pairs, noise)}


@pytest.fixture(scope="module")
def rows():
    groups = {f"D{2 * seed}": (simulate_expression(seed), seed) for seed in range(6)}
    return [
        row
        for name, (expression, seed) in groups.items()
        for row in compute_rows(name, expression, simulate_networks(expression, seed), PRIORS, TRUTHS)
    ]


@pytest.fixture(scope="module")
def evaluation(rows, tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    return directory, *write_evaluation(rows, directory, unit="group", pool_k=True)


def test_rows_are_json_and_do_not_depend_on_the_other_methods(rows):
    expression = simulate_expression(0)
    isolated_rows = compute_rows("D0", expression, {"noise": simulate_networks(expression, 0)["noise"]}, PRIORS, TRUTHS)
    expected = [row for row in rows if row["group"] == "D0" and row["method"] not in ("pearson", "blurred")]
    assert json.loads(json.dumps(isolated_rows, allow_nan=False)) == expected


def test_controls_rank_by_correlation_and_degree(rows):
    table = pd.DataFrame(rows).query("truth == 'chip' and k == 10")
    pearson_rows = table[table["method"] == "pearson"]
    assert pearson_rows["precision"].tolist() == pearson_rows["precision_pearson"].tolist()
    assert table["precision_degree"].min() > 0.85  # T1 has the highest degree, and is the only TF of this truth.
    assert (table.loc[table["method"] == "degree_control", "tfs"] == 1).all()


def test_the_tables_do_not_depend_on_the_order_of_the_rows(rows, evaluation, tmp_path):
    directory, files, warnings = evaluation
    assert write_evaluation(random.Random(0).sample(rows, len(rows)), tmp_path, unit="group", pool_k=True) == (
        files,
        warnings,
    )
    assert read_table_bytes(tmp_path, ["evaluation"]) == read_table_bytes(directory, ["evaluation"])
    assert list(read_table_bytes(directory, ["evaluation"])) == files
    assert read_table(directory / "evaluation/metrics.tsv")["group"].unique().tolist()[-2:] == ["D8", "D10"]


@pytest.mark.parametrize("k", ["50", "pooled"])
@pytest.mark.parametrize("versus", ["noise", "pearson", "degree_control", "random_control"])
def test_comparisons_equal_scipy(evaluation, versus, k):
    metrics = read_table(evaluation[0] / "evaluation/metrics.tsv").query("truth == 'validation'")
    metrics = metrics if k == "pooled" else metrics[metrics["k"] == int(k)]
    method_values = metrics[metrics["method"] == "blurred"]
    versus_values = (
        method_values["precision_random"]
        if "random" in versus
        else metrics.loc[metrics["method"] == versus, "precision"]
    )
    method_values, versus_values = method_values["precision"].to_numpy(), versus_values.to_numpy()
    table = read_table(evaluation[0] / "evaluation/comparisons.tsv", text=["k"])
    row = table.set_index(["truth", "metric", "k", "method", "versus"]).to_dict("index")
    row = row["validation", "precision", k, "blurred", versus]
    assert (row["groups"], row["n"]) == (6, len(method_values))
    assert row["p"] == pytest.approx(wilcoxon((method_values - versus_values).round(9), alternative="greater").pvalue)
    u = mannwhitneyu(method_values, versus_values, method="asymptotic").statistic
    assert row["vargha_delaney_a"] == pytest.approx(u / len(method_values) ** 2)
    assert ("not independent" in str(row["note"])) == (k == "pooled")


def test_the_summary_has_means_and_sds(rows, evaluation):
    values = pd.DataFrame(rows).query("truth == 'chip' and k == 50 and method == 'blurred'")
    row = read_table(evaluation[0] / "evaluation/summary.tsv").query(
        "truth == 'chip' and k == 50 and method == 'blurred'"
    )
    expected = [values["f1"].mean(), values["f1"].std(), values["precision_random"].mean()]
    assert row[["f1", "f1_sd", "precision_random"]].iloc[0].tolist() == pytest.approx(expected)


def test_warnings_name_the_controls_that_a_method_does_not_beat(evaluation):
    warning_by_method = {text.split("'s ")[0]: text for text in evaluation[2] if "'validation'" in text}
    assert "random targets" in warning_by_method["noise"]
    assert "plain correlation" in warning_by_method["blurred"]
    assert "random targets" not in warning_by_method["blurred"]
    assert "pearson" not in warning_by_method


def test_pooled_k_skips_test_with_too_few_groups(rows, tmp_path):
    write_evaluation([row for row in rows if row["group"] in ("D0", "D2")], tmp_path, unit="group", pool_k=True)
    table = read_table(tmp_path / "evaluation/comparisons.tsv")
    assert table["p"].isna().all()
    assert table["note"].str.contains("too few groups").all()


def test_groups_of_one_dataset_are_not_replicates(rows):
    table = compare_methods(build_metrics_table(rows))
    assert (table["groups"].max(), table["replicates"].max()) == (6, 1)
    assert table[["p", "fdr"]].isna().all(axis=None)
    assert table["note"].str.contains("too few datasets").all()


def test_datasets_are_replicates_however_many_groups_they_have(rows):
    metrics = build_metrics_table(rows).assign(dataset=lambda table: table["group"])
    copies = [metrics[metrics["dataset"] == "D0"].assign(group=f"copy{index}") for index in range(10)]
    expected = compare_methods(metrics, unit="group")
    table = compare_methods(pd.concat([metrics, *copies], ignore_index=True))
    pd.testing.assert_frame_equal(table[["p", "fdr", "replicates"]], expected[["p", "fdr", "replicates"]])
    family = table.query("truth == 'validation' and metric == 'precision' and k == '50'")
    assert family["p"].min() == 2**-6
    assert family["fdr"].tolist() == pytest.approx(multipletests(family["p"], method="fdr_bh")[1])


def test_empty_networks_no_ppi_and_a_method_that_one_group_lacks(rows, tmp_path):
    empty = {"empty": Network(np.empty(0, np.int64), np.empty(0))}
    extra_rows = compute_rows("x", simulate_expression(0), empty, Priors(), TRUTHS)
    assert {(row["precision"], row["precision_degree"]) for row in extra_rows if row["method"] == "empty"} == {
        (0, None)
    }
    for selected_rows in (extra_rows, rows + extra_rows):
        assert write_evaluation(selected_rows, tmp_path)[0]
    assert write_evaluation([], tmp_path / "none") == ([], [])


def test_group_without_usable_tf_warns(tmp_path):
    group = simulate_expression(0).group
    expression = Expression(replace(group, genes=replace(group.genes, is_regulator=[False] * len(group.genes.names))))
    actual = compute_rows("x", expression, simulate_networks(expression, 0), PRIORS, TRUTHS)
    assert "no edge among the analysed" in write_evaluation(actual, tmp_path)[1][0]


def test_saved_truths_round_trip_byte_for_byte(tmp_path):
    TRUTHS.save_npz(tmp_path / "first")
    GroundTruthCollection.load_npz(tmp_path / "first").save_npz(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    GroundTruthCollection().save_npz(tmp_path / "none")
    assert not GroundTruthCollection.load_npz(tmp_path / "none")
    (tmp_path / "cut").write_bytes((tmp_path / "first").read_bytes()[:500])
    with pytest.raises(netmox.InputError, match="damaged"):
        GroundTruthCollection.load_npz(tmp_path / "cut")


def test_truths_load_from_reference_directory(tmp_path):
    (tmp_path / "tfs.txt").write_text("\n".join(TFS))
    PLANTED.to_csv(tmp_path / "known.csv", index=False)
    option_values = {"tfs": tmp_path / "tfs.txt", "species": "simulated", "no_download": True}
    assert not load_truths(netmox.references(tmp_path / "bare", **option_values))
    truths = load_truths(netmox.references(tmp_path / "full", validation=tmp_path / "known.csv", **option_values))
    assert len(truths.kinds["validation"]["known"].targets) == len(PLANTED)


def test_real_cells_equal_scikit_learn_and_the_command(real_data, human_sources, tmp_path):
    sources = {role: human_sources[role] for role in ("tfs", "ppi")}
    references = netmox.references(tmp_path / "references", no_download=True, threads=1, **sources)
    matrix = real_data / "expression" / "beeline" / "hHep" / "TFs+1000" / "ExpressionData.csv.gz"
    chip_edges = pd.read_csv(real_data / "references" / "human" / "ReMap_dorothea_tf_target.tsv.gz", sep="\t")
    chip_edges = chip_edges.iloc[:, :2].set_axis(["source", "target"], axis=1).apply(lambda end: end.str.upper())
    directory = ReferenceDirectory(references)
    expression = build_expression(matrix, directory.vocabulary, min_detected=30)
    network = simulate_networks(expression, 0)["blurred"]
    truths = GroundTruthCollection({"table_1": {"chip": GroundTruthSet.from_edges(chip_edges, {})}})
    priors = directory.load_priors(CONTROL_PRIORS, build_options(), 1)
    actual = pd.DataFrame(compute_rows("all", expression, {"edges": network}, priors, truths))

    edges = build_edge_table(network, expression)
    pairs = set(zip(chip_edges["source"], chip_edges["target"], strict=True))
    is_true = np.array([(s.upper(), t.upper()) in pairs for s, t in zip(edges["source"], edges["target"], strict=True)])
    covered, top = edges["source"].str.upper().isin(chip_edges["source"]).to_numpy(), edges.index < 500
    scores = edges["weight"].abs()[covered]
    expected = {
        "precision": sk.precision_score(is_true, top),
        "precision_covered": sk.precision_score(is_true[covered], top[covered]),
        "recall": sk.recall_score(is_true, top),
        "f1": sk.f1_score(is_true, top),
        "auprc": sk.average_precision_score(is_true[covered], scores),
        "auroc": sk.roc_auc_score(is_true[covered], scores),
    }
    assert expected["precision"] > 0
    assert actual.query("method == 'edges' and k == 500").iloc[0][list(expected)].to_dict() == pytest.approx(expected)

    command = evaluate_edges(edges, chip_edges, matrix=matrix, references=references, control_draws=100, threads=1)
    pd.testing.assert_frame_equal(command.drop(columns="random_targets"), actual.drop(columns=["dataset", "group"]))


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_pooled_test_appears_only_under_the_paper_preset(study, study_references, tmp_path, preset):
    option_values = {
        "references": study_references,
        "methods": "pearson",
        "no_cell_qc": True,
        "min_cells": 50,
        "preset": preset,
    }
    results = netmox.run(study / "samplesheet.tsv", outdir=tmp_path, **option_values)
    table = read_table(results / "evaluation/comparisons.tsv", text=["k"])
    assert table["replicates"].max() == (3 if preset == "paper" else 1)
    k_values = set(table["k"])
    assert "100" in k_values
    assert ("pooled" in k_values) == (preset == "paper")
