"""The grid, on the command line and through Nextflow."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import netmox
from engine import read_task_wrappers, run_nextflow
from netmox import InputError
from netmox.io.files import write_json
from netmox.io.output_directory import stage_output_directory
from netmox.io.results.layout import MANIFEST_PATH
from netmox.protocols.structinfer import summary
from netmox.protocols.structinfer.grid import plan_grid
from netmox.protocols.structinfer.runner import GridPointRunner
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS
from netmox.settings.base import Options
from netmox.structure.graphs import generate_graph
from support import read_table, read_table_bytes

SMALL_SPLITS = {"train_trajectories": 8, "valid_trajectories": 4, "test_trajectories": 8}


def test_benchmark_writes_scores_networks_and_report(tmp_path):
    grid = {"grid_families": "bn,GRN", "grid_nodes": "6,10", "grid_replicates": 2, "grid_dynamics": "netsims"}
    grid |= {"grid_noise": "0,3", "grid_fractions": [0.5, 1], "grid_lengths": "5,49", "grid_methods": "linear,clr"}
    scores = netmox.dynamics.benchmark(tmp_path, **grid, **SMALL_SPLITS, grid_seeds=2)
    assert len(scores) == len(read_table(tmp_path / "evaluation/structinfer.tsv")) == 2**7
    assert set(scores["trajectories"]) == {4, 8}

    row = scores.query("family == 'GRN' and noise == 3 and method == 'clr'").iloc[-1]
    edges, matrix = pd.read_csv(tmp_path / row["network"], sep="\t"), np.zeros((10, 10))
    matrix[edges["source"], edges["target"]] = edges["weight"]
    pairs = ~np.eye(10, dtype=bool)
    assert row["auroc"] == pytest.approx(roc_auc_score(generate_graph("GRN", 10, 2)[pairs], matrix[pairs]))

    by_noise = summary.compute_trend(scores, "noise")
    assert (
        by_noise.loc["linear", 0] == summary.compute_accuracy(scores).loc["linear"].mean() > by_noise.loc["linear", 3]
    )
    page = (tmp_path / "report.html").read_text()
    for text in ("Highest mean AUROC", "CPU seconds by nodes", "AUROC by noise level", "Over 8 graphs", "--test-traj"):
        assert text in page
    assert "not varied" not in page
    files = json.loads((tmp_path / "pipeline_info/run.json").read_text())["files"]
    assert len(files) == 2**7 + 2
    assert all((tmp_path / name).is_file() for name in files)


def test_trend_excludes_graph_without_score_at_some_level():
    rows = [("easy", 15, 0.9), ("easy", 50, 0.8), ("hard", 15, 0.5), ("hard", 50, np.nan)]
    constants = {"dynamics": "netsims", "method": "clr", "replicate": 1, "noise": 0, "fraction": 1, "length": 49}
    scores = pd.DataFrame(rows, columns=["family", "nodes", "auroc"]).assign(
        **constants, **dict.fromkeys(["cpu_seconds", *summary.GRAPH_PROPERTIES], 1.0)
    )
    assert summary.compute_trend(scores, "nodes").loc["clr"].tolist() == [0.9, 0.8]


def test_only_stochastic_methods_get_several_seeds():
    options = {"grid_methods": "ppcor,nri", "grid_seeds": 3, "seed": 7, "grid_lengths": "49,60", "grid_noise": "1,1.0"}
    points = plan_grid(Options(options, BENCHMARK_SECTIONS))
    assert [(point.method, point.seed) for point in points[:4]] == [("ppcor", 7), ("nri", 7), ("nri", 8), ("nri", 9)]
    assert len({point.name for point in points}) == len(points) == 3 * 3 * 2 * 4


def test_failed_grid_point_is_noted_and_others_run(tmp_path):
    grid = {
        "grid_nodes": 200,
        "grid_replicates": 1,
        "grid_dynamics": "netsims",
        "grid_methods": "ppcor",
        **SMALL_SPLITS,
    }
    scores = netmox.dynamics.benchmark(tmp_path, grid_families="BN,FW", **grid)
    assert scores["auroc"].notna().tolist() == [True, False]
    assert "FW_netsims200r1: no score for ppcor. NetSims overflows" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="No grid point could be scored"):
        netmox.dynamics.benchmark(tmp_path, grid_families="FW", **grid)
    assert len(read_table(tmp_path / "evaluation/structinfer.tsv")) == 2


@pytest.mark.parametrize(("seed", "n_run"), [(0, 1), (1, 2)])
def test_interrupted_benchmark_resumes_unless_an_option_changes(tmp_path, monkeypatch, seed, n_run):
    grid = {
        "grid_families": "BN",
        "grid_replicates": 2,
        "grid_dynamics": "netsims",
        "grid_methods": "ppcor",
        **SMALL_SPLITS,
    }
    started, run = [], GridPointRunner.run_point

    def interrupt_second_point(runner, point, context):
        started.append(point)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run(runner, point, context)

    monkeypatch.setattr(GridPointRunner, "run_point", interrupt_second_point)
    with pytest.raises(KeyboardInterrupt):
        netmox.dynamics.benchmark(tmp_path, seed=0, **grid)
    assert [path.name for path in tmp_path.iterdir()] == [".netmox"]
    scores = netmox.dynamics.benchmark(tmp_path, seed=seed, **grid)
    assert len(started) == 2 + n_run
    assert [(tmp_path / name).is_file() for name in scores["network"]] == [True, True]


def test_benchmark_refuses_to_replace_results_of_another_mode(tmp_path):
    with stage_output_directory(tmp_path, manifest=MANIFEST_PATH, managed_paths=()) as staging:
        write_json({"format_version": 1}, staging / MANIFEST_PATH)
    with pytest.raises(InputError, match="results of"):
        netmox.dynamics.benchmark(tmp_path, grid_methods="ppcor", **SMALL_SPLITS)


def test_stored_dataset_scores_match_its_simulation(tmp_path):
    netmox.dynamics.simulate(tmp_path / "data/GRN/directed", family="GRN", noise=1, **SMALL_SPLITS)
    from_files = netmox.dynamics.benchmark(tmp_path / "a", grid_data=tmp_path / "data", grid_methods="linear")
    grid = {"grid_families": "GRN", "grid_replicates": 1, "grid_dynamics": "springs", "grid_noise": 1, **SMALL_SPLITS}
    simulated = netmox.dynamics.benchmark(tmp_path / "b", grid_methods="linear", **grid)
    pd.testing.assert_frame_equal(
        *(scores.drop(columns=["seconds", "cpu_seconds"]) for scores in (from_files, simulated))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid_families": "BN,XX"}, "^grid_families XX"),
        ({"grid_nodes": 251}, "^grid_nodes 251"),
        ({"grid_fractions": 0}, "^grid_fractions 0"),
        ({"grid_noise": ""}, "^grid_noise"),
        ({"grid_methods": "all", "grid_seeds": 100, "grid_lengths": range(3, 49)}, "at most 100,000"),
        ({"grid_data": ".", "grid_noise": 1}, "^grid_noise applies to simulations"),
    ],
)
def test_benchmark_rejects_invalid_grid(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        netmox.dynamics.benchmark(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_nextflow_and_python_write_identical_networks(tmp_path):
    grid = {"grid_families": "BN", "grid_nodes": 5, "grid_replicates": 1, "grid_dynamics": "netsims", **SMALL_SPLITS}
    grid |= {"grid_methods": "linear,nri", "neural_steps": 4, "neural_pass_steps": 2, "neural_width": 4, "seed": 3}
    arguments = [argument for name, value in grid.items() for argument in (f"--{name}", value)]
    run = run_nextflow(tmp_path, "--mode", "structinfer", *arguments)
    assert {f"RUN_STRUCTINFER_CELL (BN_netsims5r1/f1.0_t49_s3/{name})" for name in ("linear", "nri")} < run.executed
    netmox.dynamics.benchmark(tmp_path / "local", **grid)
    networks = read_table_bytes(run.results, ["networks"])
    assert len(networks) == 2
    assert networks == read_table_bytes(tmp_path / "local", ["networks"])
    assert "Highest mean AUROC" in (run.results / "report.html").read_text()
    assert "torch" in (run.results / "pipeline_info/versions.yml").read_text()


@pytest.mark.slow
def test_only_neural_grid_points_run_on_gpu(tmp_path):
    run_nextflow(tmp_path, "--mode", "structinfer", "-profile", "gpu", "-stub")
    tasks = {name for name in read_task_wrappers(tmp_path) if name.startswith("RUN_")}
    assert tasks == {"RUN_STRUCTINFER_CELL (stub/stub/linear)", "RUN_STRUCTINFER_CELL_GPU (stub/stub/nri)"}


def test_stored_datasets_default_to_full_length(real_data):
    points = plan_grid(Options({"grid_data": real_data / "structural", "grid_methods": "linear"}, BENCHMARK_SECTIONS))
    assert {point.dataset.name: point.length for point in points} == {
        "EMT36": 22,
        "sim1": 200,
        "sim2": 200,
        "sim3": 200,
    }
