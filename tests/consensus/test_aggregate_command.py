"""`netmox aggregate`, and `consensus` from cells."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import netmox
from netmox.methods.coexpression.consensus import LAYERS
from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.consensus import AGGREGATE_SECTIONS
from netmox.workflow.plan import check_aggregators, plan_aggregators
from netmox.workflow.steps.aggregate import aggregate_edges
from support import SMALL_TFS, read_table, run_cli, simulate_small_counts


def build_edges(*rows, score="weight"):
    return pd.DataFrame([(*row[0], row[1]) for row in rows], columns=["source", "target", score])


SIGNED_EDGES, UNSIGNED_EDGES = (
    build_edges(("AB", 3), ("AC", -2), ("BC", 1)),
    build_edges(("AB", 0.9), ("CD", 0.5), ("AC", 0.7)),
)


def test_command_combines_beeline_edge_lists(real_data, tmp_path):
    run = real_data / "expression/beeline_boolode/HSC/HSC_2000_0"
    paths = sorted(run.glob("outputs/*/rankedEdges.csv"))
    process = run_cli("aggregate", *paths, "--output", tmp_path / "edges.tsv")
    assert process.returncode == 0, process.stderr
    table = read_table(tmp_path / "edges.tsv")
    assert list(table) == ["source", "target", "weight", "n_layers"]
    keys = list(zip(-table.weight.abs(), table.source, table.target, strict=True))
    assert keys == sorted(keys)

    def compute_auprc(edges):
        return netmox.evaluate(edges, run / "refNetwork.csv", beeline=True)["beeline_auprc"].iloc[0]

    assert compute_auprc(table) > np.median([compute_auprc(path) for path in paths])
    from_python = aggregate_edges(paths)
    assert (from_python.source.tolist(), from_python.target.tolist()) == (table.source.tolist(), table.target.tolist())


def test_command_refuses_to_overwrite_or_repeat_an_input(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for table, path in zip((SIGNED_EDGES, UNSIGNED_EDGES), paths, strict=True):
        table.to_csv(path, index=False)
    process = run_cli("aggregate", *paths, "--output", paths[0])
    assert (process.returncode, "is an input" in process.stderr) == (2, True)
    with pytest.raises(InputError, match="given twice"):
        aggregate_edges([*paths, paths[0]])


def test_signs_ranks_and_p_values_are_interpreted():
    table = aggregate_edges([SIGNED_EDGES, UNSIGNED_EDGES], method="coffee")
    assert (table.source.astype(str) + table.target.astype(str)).tolist() == ["AB", "AC", "BC", "CD"]
    assert (np.sign(table.weight).tolist(), table.n_layers.tolist()) == ([1, -1, 1, 1], [2, 2, 1, 1])
    for score in ("rank", "pvalue"):
        same_order = build_edges(("AB", 0.01), ("CD", 0.9), ("AC", 0.2), score=score)
        pd.testing.assert_frame_equal(aggregate_edges([SIGNED_EDGES, same_order], method="coffee"), table)
    lowest = aggregate_edges(
        [SIGNED_EDGES, UNSIGNED_EDGES.assign(weight=1 - UNSIGNED_EDGES.weight)], method="coffee", rank_by="auto,lowest"
    )
    pd.testing.assert_frame_equal(lowest, table)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([SIGNED_EDGES], {}, "at least 2 edge tables, got 1"),
        (SIGNED_EDGES, {}, "must be a list"),
        ([SIGNED_EDGES, UNSIGNED_EDGES], {"method": "cofee"}, "Did you mean 'coffee'"),
        ([SIGNED_EDGES, UNSIGNED_EDGES], {"method": "all"}, "takes one of"),
        ([SIGNED_EDGES, UNSIGNED_EDGES], {"rank_by": "row,row,row"}, "one for each of the 2"),
        ([SIGNED_EDGES, UNSIGNED_EDGES], {"muxgrn_density": 0}, "--muxgrn-density"),
        ([SIGNED_EDGES, build_edges(("XY", 1))], {}, "shares no gene"),
        ([SIGNED_EDGES, build_edges(("ab", 1), ("ac", 2))], {}, "in another letter case"),
        ([SIGNED_EDGES, build_edges(("AA", 1))], {}, "at least 2 non-empty edge tables, got 1"),
        ([SIGNED_EDGES, build_edges(*(((f"G{i}", "A"), 1) for i in range(10_001)))], {}, "exceed the limit"),
    ],
)
def test_aggregate_rejects_invalid_input(tables, options, message):
    with pytest.raises(InputError, match=message):
        aggregate_edges(tables, **options)


def test_plan_requires_two_layers_and_renames_consensus_aggregate():
    options = Options({"aggregate": "consensus,Zmean"}, AGGREGATE_SECTIONS)
    assert plan_aggregators(["clr", "pidc"], options) == {"consensus": "consensus", "zmean": "zmean"}
    assert plan_aggregators(["clr", "pidc", "consensus"], options)["consensus"] == "consensus_aggregate"
    with pytest.raises(InputError, match="two methods"):
        check_aggregators(["clr", "consensus"], options)


def test_consensus_method_matches_aggregator_over_its_layers():
    cells = simulate_small_counts()
    actual = netmox.infer(cells, method="consensus", tfs=SMALL_TFS)
    expected = aggregate_edges([netmox.infer(cells, method=name, tfs=SMALL_TFS) for name in LAYERS])
    assert (actual.source.tolist(), actual.target.tolist()) == (expected.source.tolist(), expected.target.tolist())
    assert actual.weight.abs().tolist() == expected.weight.abs().tolist()


def test_ridge_matches_penalised_partial_rank_correlation():
    cells = simulate_small_counts()
    table = netmox.infer(cells, method="ridge", no_normalise=True)
    inverse = np.linalg.inv(cells.to_df().corr("spearman") + np.eye(40) * 40 / 80)
    expected = -inverse / np.sqrt(np.outer(*[np.diag(inverse)] * 2))
    indices = [cells.var_names.get_indexer(table[end]) for end in ("source", "target")]
    assert len(table) == 40 * 39
    assert table.weight.to_numpy() == pytest.approx(expected[*indices], abs=1e-6)


def test_consensus_outperforms_its_layers_on_real_cells(real_data):
    directory = real_data / "expression/beeline/hHep/TFs+500"
    cells = pd.read_csv(directory / "ExpressionData.csv.gz", index_col=0).iloc[::2].T
    layers = [netmox.infer(cells, method=name, genes_in="columns") for name in ("clr", "pidc", "ridge")]
    truth = pd.read_csv(directory / "STRING-network.csv").query("Gene1 in @cells.columns and Gene2 in @cells.columns")
    pairs = pd.MultiIndex.from_product([truth.Gene1.unique(), np.unique(truth)])
    pairs = pairs[pairs.get_level_values(0) != pairs.get_level_values(1)]

    def compute_precision(table):
        scores = table.set_index(["source", "target"]).weight.abs().reindex(pairs, fill_value=0)
        return average_precision_score(pairs.isin(pd.MultiIndex.from_frame(truth)), scores)

    assert compute_precision(aggregate_edges(layers)) > 1.1 * max(map(compute_precision, layers))


@pytest.mark.parametrize("method", ["consensus", "zmean", "muxgrn"])
def test_result_is_independent_of_file_order(real_data, method):
    paths = sorted(real_data.glob("expression/beeline_boolode/GSD/GSD_2000_0/outputs/G*/rankedEdges.csv"))
    forward, backward = (aggregate_edges(order, method=method, muxgrn_epochs=3) for order in (paths, paths[::-1]))
    pd.testing.assert_frame_equal(forward, backward, check_exact=True)


def test_per_table_options_accept_a_list():
    named = {"z": SIGNED_EDGES, "a": UNSIGNED_EDGES.assign(weight=1 - UNSIGNED_EDGES.weight)}
    actual = aggregate_edges(named, method="coffee", rank_by=["auto", "lowest"], score_column=None)
    pd.testing.assert_frame_equal(actual, aggregate_edges([SIGNED_EDGES, UNSIGNED_EDGES], method="coffee"))
