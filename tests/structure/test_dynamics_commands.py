"""`netmox dynamics simulate` and `infer`, and the files that they read and write."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import netmox
from netmox import InputError
from netmox.structure.files import locate_dataset
from netmox.structure.graphs import generate_graph
from support import read_table, run_cli

SMALL_SPLITS = {"train_trajectories": 30, "valid_trajectories": 2, "test_trajectories": 20}
VALUES = np.random.default_rng(0).normal(size=(4, 9, 1, 3))


def get_edge_set(table):
    return set(zip(table["source"], table["target"], strict=True))


def test_infer_recovers_edges_of_simulated_dataset(tmp_path):
    dataset_path = netmox.dynamics.simulate(tmp_path, family="grn", replicate=2, **SMALL_SPLITS)
    assert dataset_path == tmp_path / "loc_train_springs15r2.npy"
    assert np.load(tmp_path / "vel_test_springs15r2.npy").shape == (20, 99, 2, 15)
    assert np.array_equal(np.load(tmp_path / "edges_valid_springs15r2.npy"), generate_graph("GRN", 15, 2).T)

    process = run_cli("dynamics", "infer", dataset_path, "--method", "linear", "--output", tmp_path / "edges.tsv")
    assert process.returncode == 0, process.stderr
    edges, truth = read_table(tmp_path / "edges.tsv"), read_table(tmp_path / "truth_springs15r2.tsv")
    assert list(edges) == ["source", "target", "weight"]
    assert edges["weight"].abs().is_monotonic_decreasing
    assert get_edge_set(edges.head(len(truth))) == get_edge_set(truth)
    assert get_edge_set(netmox.dynamics.infer(tmp_path).head(len(truth))) == get_edge_set(truth)

    process = run_cli("dynamics", "infer", dataset_path, "--output", tmp_path / "vel_test_springs15r2.npy")
    assert (process.returncode, "is an input" in process.stderr) == (2, True)


def test_command_line_errors_spell_options_as_flags(tmp_path):
    process = run_cli("dynamics", "benchmark", "--grid-nodes", "251", "--outdir", tmp_path)
    assert (process.returncode, "--grid-nodes 251" in process.stderr) == (2, True)


def test_simulate_reads_graph_file_with_target_rows(tmp_path):
    np.save(tmp_path / "graph.npy", np.eye(3, k=-1))
    dataset_path = netmox.dynamics.simulate(
        tmp_path / "out", graph=tmp_path / "graph.npy", dynamics="netsims", **SMALL_SPLITS
    )
    assert get_edge_set(netmox.dynamics.infer(dataset_path).head(2)) == {("0", "1"), ("1", "2")}
    noisy = netmox.dynamics.simulate(
        tmp_path / "out", graph=tmp_path / "graph.npy", dynamics="netsims", noise=2, **SMALL_SPLITS
    )
    assert noisy.name == "bold_train_netsims3r1_n2.npy"
    with pytest.raises(InputError, match=r"Expected one trajectory dataset.*netsims3r1\.npy.*netsims3r1_n2"):
        netmox.dynamics.infer(tmp_path / "out")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize("change", [{"family": "GRN"}, {"seed": 1}, {"test_trajectories": 5}], ids=str)
def test_simulate_refuses_to_replace_another_simulation(tmp_path, change):
    netmox.dynamics.simulate(tmp_path, **SMALL_SPLITS)
    expected = read_files(tmp_path)
    with pytest.raises(InputError, match=rf"another simulation \({next(iter(change))} .*another outdir"):
        netmox.dynamics.simulate(tmp_path, **SMALL_SPLITS | change)
    assert read_files(tmp_path) == expected
    netmox.dynamics.simulate(tmp_path, **SMALL_SPLITS)
    assert read_files(tmp_path) == expected
    for name in expected:
        (tmp_path / name).unlink()
    assert netmox.dynamics.simulate(tmp_path, **SMALL_SPLITS | change).exists()


def test_simulate_rejects_changed_graph_file_and_missing_manifest(tmp_path):
    arguments = {"outdir": tmp_path / "out", "graph": tmp_path / "graph.npy", **SMALL_SPLITS}
    np.save(tmp_path / "graph.npy", np.eye(3, k=-1))
    netmox.dynamics.simulate(**arguments)
    netmox.dynamics.simulate(**arguments)
    np.save(tmp_path / "graph.npy", np.eye(3, k=1))
    with pytest.raises(InputError, match="its graph differs"):
        netmox.dynamics.simulate(**arguments)
    (tmp_path / "out/simulation_springs3r1.json").unlink()
    with pytest.raises(InputError, match="missing or corrupt"):
        netmox.dynamics.simulate(**arguments)


def test_published_files_load_with_negative_diagonal_and_missing_splits(tmp_path):
    np.save(tmp_path / "bold_test_netsims3r1_n4.npy", VALUES)
    np.save(tmp_path / "edges_test_netsims3r1.npy", np.eye(3, k=-1) - np.eye(3))
    files = locate_dataset(tmp_path / "bold_test_netsims3r1_n4.npy")
    assert np.array_equal(files.load_graph(), np.eye(3, k=1))
    assert np.array_equal(files.load_trajectories().observed, VALUES)
    assert files.noise == 4
    np.save(tmp_path / "loc_test_springs3r1.npy", VALUES)
    with pytest.raises(InputError, match=r"vel_test_springs3r1\.npy does not exist"):
        netmox.dynamics.infer(tmp_path / "loc_test_springs3r1.npy")


@pytest.mark.parametrize(("name", "n_nodes", "n_edges"), [("sim1", 5, 5), ("sim2", 10, 11), ("sim3", 15, 18)])
def test_netsim_file_has_expected_shape_and_edges(real_data, name, n_nodes, n_edges):
    files = locate_dataset(real_data / "structural" / "netsim" / f"{name}.mat")
    assert files.load_trajectories().train.shape == (50, 200, 1, n_nodes)
    assert files.load_graph().sum() == np.triu(files.load_graph()).sum() == n_edges


def test_infer_returns_same_table_for_array_and_file(tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(VALUES.astype(">f4")))
    pd.testing.assert_frame_equal(netmox.dynamics.infer(tmp_path / "x.npy"), netmox.dynamics.infer(np.float32(VALUES)))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (VALUES[:, :, 0], {}, "add its axis"),
        (VALUES[:, :2], {}, "3 times"),
        (VALUES[:0], {}, "at least 1 trajectory"),
        (np.zeros((1, 3, 1, 1001)), {}, "at most 1,000 nodes"),
        (np.zeros((1, 3, 2001, 2)), {}, "at most 4,000 features"),
        (np.where(VALUES > 1, np.finfo(float).max, VALUES), {}, "expected at most 1e"),
        (VALUES[:, :1].repeat(9, axis=1), {}, "constant over time"),
        (np.where(VALUES > 1, np.nan, VALUES), {}, "missing or infinite"),
        (VALUES.astype(object), {}, "not a numeric .npy array"),
        (VALUES.astype(str), {}, "expected real numbers"),
        (VALUES, {"method": "rsci"}, "Did you mean 'rcsi'"),
        (VALUES, {"method": "all"}, "takes one method"),
        (VALUES, {"tigress_splits": 0}, "^tigress_splits 0"),
    ],
)
def test_infer_rejects_invalid_input(tmp_path, values, options, message):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(InputError, match=message):
        netmox.dynamics.infer(tmp_path / "x.npy", **options)


def test_infer_rejects_masked_values():
    with pytest.raises(InputError, match="missing or infinite"):
        netmox.dynamics.infer(np.ma.masked_greater(VALUES, 1))


def test_infer_rejects_shape_that_contradicts_file_name(tmp_path):
    np.save(tmp_path / "bold_test_netsims3r1.npy", VALUES.transpose(0, 3, 2, 1))
    with pytest.raises(InputError, match=r"\(4, 3, 1, 9\).*with 3 nodes"):
        netmox.dynamics.infer(tmp_path)


def test_locate_dataset_ignores_unrelated_matlab_files(tmp_path):
    np.save(tmp_path / "traj_x.npy", VALUES)
    (tmp_path / "notes.mat").touch()
    assert locate_dataset(tmp_path).first_path.name == "traj_x.npy"


def test_simulate_rejects_split_above_size_limit(tmp_path):
    with pytest.raises(InputError, match="The train split has 4,900,000,000 values"):
        netmox.dynamics.simulate(tmp_path / "out", nodes=250, train_trajectories=100_000)
    assert not (tmp_path / "out").exists()


def test_neural_method_omits_constant_node():
    values = np.concatenate([VALUES, np.ones((4, 9, 1, 1))], axis=3)
    edges = netmox.dynamics.infer(values, method="nri", neural_steps=1, neural_pass_steps=1, neural_width=2)
    assert {*edges["source"], *edges["target"]} == {"0", "1", "2"}


@given(size=st.integers(0, 900), suffix=st.sampled_from([".npy", ".mat"]))
def test_infer_rejects_truncated_file(tmp_path, size, suffix):
    from scipy.io import savemat

    buffer = io.BytesIO()
    if suffix == ".npy":
        np.save(buffer, VALUES)
    else:
        savemat(buffer, {"ts": VALUES.reshape(-1, 3), "net": np.ones((4, 3, 3))})
    (tmp_path / f"x{suffix}").write_bytes(buffer.getvalue()[:size])
    with pytest.raises(InputError, match=f"x{suffix} is (truncated or is )?not a"):
        netmox.dynamics.infer(tmp_path / f"x{suffix}")
