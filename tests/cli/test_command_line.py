import json
import os
import pty
import subprocess
import sys

import pandas as pd
import pytest

import netmox
from netmox.settings.base import Options
from netmox.workflow.sections import RUN_SECTIONS
from support import ROOT, SMALL_TFS, VENV_BIN, read_table, run_cli, simulate_small_counts


@pytest.fixture
def input_directory(tmp_path):
    simulate_small_counts().write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "tfs.txt").write_text("\n".join(SMALL_TFS))
    return tmp_path


INFER_ARGUMENTS = "infer", "cells.h5ad", "--method", "pearson", "--tfs", "tfs.txt"


def test_infer_command_matches_python_function(input_directory):
    run_cli(*INFER_ARGUMENTS, "--output", "edges.tsv", cwd=input_directory, check=True)
    expected = netmox.infer(simulate_small_counts(), method="pearson", tfs=SMALL_TFS)
    pd.testing.assert_frame_equal(read_table(input_directory / "edges.tsv"), expected, check_dtype=False)
    run_cli(*INFER_ARGUMENTS, "--output", "adj.tsv.gz", "--columns", "pyscenic", cwd=input_directory, check=True)
    adjacencies = read_table(input_directory / "adj.tsv.gz")
    assert list(adjacencies) == ["TF", "target", "importance"]
    assert adjacencies.importance.tolist() == pytest.approx(expected.weight.abs().tolist())


def test_output_cannot_overwrite_input_given_with_tilde(input_directory):
    arguments = "infer", "~/cells.h5ad", "--method", "pearson", "--output", "cells.h5ad"
    assert (
        "is an input"
        in run_cli(*arguments, cwd=input_directory, env=os.environ | {"HOME": str(input_directory)}).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("infer", "absent.h5ad", "--method", "aex", "--output", "e.tsv"), "absent.h5ad does not exist"),
        (("infer", "cells.h5ad", "--method", "person", "--output", "e.tsv"), "Did you mean 'pearson'?"),
        (("infer", "cells.h5ad", "--method", "aenetmox", "--output", "e.tsv"), "aenetmox needs references"),
        (("infer", "tfs.txt", "--method", "aex", "--output", "e.tsv"), "not a matrix"),
        ((*INFER_ARGUMENTS, "--output", "cells.h5ad"), "is an input"),
        ((*INFER_ARGUMENTS, "--output", "."), "not a regular file"),
        (
            (*INFER_ARGUMENTS, "--output", "e.tsv", "--seeds", "0"),
            "--seeds 0: Input should be greater than or equal to 1",
        ),
        ((*INFER_ARGUMENTS, "--output", "e.tsv", "--gpu"), "--gpu requires a CUDA"),
        (("run", "--input", "cells.h5ad", "--references", ".", "--outdir", "out"), "not a reference directory"),
    ],
)
def test_errors_are_one_line(input_directory, arguments, message):
    original_files = {path: path.read_bytes() for path in input_directory.iterdir()}
    process = run_cli(*arguments, cwd=input_directory, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert process.returncode == 2
    assert process.stderr.startswith("Error: ")
    assert process.stderr.count("\n") == 1
    assert message in process.stderr
    assert {path: path.read_bytes() for path in input_directory.iterdir()} == original_files


def test_terminal_shows_progress(input_directory):
    controller, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [VENV_BIN / "netmox", *INFER_ARGUMENTS, "--output", "e.tsv"], cwd=input_directory, stderr=terminal, env=env
    ):
        os.close(terminal)
        output = b""
        while b"Wrote" not in output:
            output += os.read(controller, 1 << 16)
    os.close(controller)
    assert b"Correlations" in output


def test_check_reports_input_contents(real_data, human_references):
    path = real_data / "expression/ipsc_cardiomyocyte/ipsc_cardiomyocyte.h5ad"
    options = "--references", human_references, "--timepoint-key", "timepoint", "--min-cells", 50
    text = run_cli("check", path, *options, check=True).stdout
    for fact in ("h5ad, 315 cells", "X holds counts", "human", "of the 1,665 TFs", "genes with a promoter", "day (5)"):
        assert fact in text
    assert "D30, 41 cells before QC: too few" in text
    groups = netmox.check(path, timepoint_key="timepoint")["datasets"][0]["groups"]
    assert [group["group"] for group in groups] == ["D0", "D6", "D10", "D30", "D60"]


def test_paper_preset_matches_paper_and_explicit_options_override_it():
    paper = {
        **{"min_cells_per_gene": 10, "min_genes": 200, "max_genes": 5000, "max_genes_mads": 0, "max_mito_percent": 15},
        **{"subsample_above": 150_000, "subsample_fraction": 0.3, "min_cells": 5000, "target_sum": 1e4, "n_hvg": 3000},
        **{
            "min_correlation": 0.2,
            "max_fdr": 1,
            "min_detected": 0,
            "motif_pseudocount": 1e-6,
            "motif_background": 0.25,
        },
        **{"motif_weight": 0.4, "cv_weight": 0.5, "max_candidates": 5000, "max_targets": 50, "min_candidates": 1000},
        **{"ppi_min_score": 700, "hidden_layers": (64, 32, 16), "bottleneck": 8, "dropout": 0.2, "epochs": 100},
        **{"learning_rate": 1e-3, "seeds": 1, "motif_names": "exact", "promoter_upstream": 499},
    }
    assert paper.items() <= Options({"preset": "paper"}, RUN_SECTIONS).effective_values.items()
    assert Options({"preset": "paper", "seeds": 8}, RUN_SECTIONS).effective_values["seeds"] == 8


def test_pyscenic_preset_keeps_values_and_genes(run_small):
    adata = simulate_small_counts()
    adata.var_names = [*adata.var_names[:-2], "MT-CO1", "RPL13"]
    results = run_small(adata, preset="pyscenic", n_hvg=None)
    edges = read_table(results / "networks/cells/all/pearson.tsv").set_index(["source", "target"])
    expected = adata.to_df().corr()["TF0"].drop("TF0")
    assert edges.r["TF0"][expected.index].tolist() == pytest.approx(expected.tolist(), abs=1e-6)
    assert json.loads((results / "pipeline_info/run.json").read_text())["preset"] == "pyscenic"


@pytest.mark.slow
def test_wheel_runs_demo_outside_checkout(tmp_path):
    if not (VENV_BIN / "uv").exists():
        pytest.skip("uv is not installed: run `make test`")
    subprocess.run([VENV_BIN / "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    install = "pip", "install", "--quiet", "--python", sys.executable, "--no-deps", "--target", tmp_path / "site"
    subprocess.run([VENV_BIN / "uv", *install, *tmp_path.glob("*.whl")], check=True)
    code = "import netmox; netmox.demo('out'); print(netmox.__file__)"
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    )
    assert process.stdout.startswith(str(tmp_path / "site"))
    assert len(read_table(tmp_path / "out/networks/simulated/D0/aenetmox.tsv")) > 1000
    assert list((tmp_path / "site").rglob("run_scenic.py"))


def test_source_options_are_rejected_with_references(input_directory, small_references):
    for options, message in (({"databases": "remap"}, "not both"), ({"species": "mouse"}, "was built for human")):
        with pytest.raises(netmox.InputError, match=message):
            netmox.check(input_directory / "cells.h5ad", references=small_references, **options)


def test_tilde_expands_to_home_directory(input_directory, monkeypatch):
    monkeypatch.setenv("HOME", str(input_directory))
    netmox.references("~/refs", tfs="~/tfs.txt", no_download=True)
    netmox.run("~/cells.h5ad", references="~/refs", outdir="~/refs", methods="pearson", no_cell_qc=True)
    assert (input_directory / "refs/networks/cells/all/pearson.tsv").exists()
    assert (input_directory / "refs/tfs.txt").exists()


def test_tilde_without_user_is_literal(input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    (input_directory / "~copy.h5ad").write_bytes((input_directory / "cells.h5ad").read_bytes())
    (input_directory / "~sheet.csv").write_text("dataset,path\ncopy,~copy.h5ad\n")
    netmox.references("~refs", tfs="tfs.txt", no_download=True)
    netmox.run("~sheet.csv", references="~refs", outdir="~out", methods="pearson", no_cell_qc=True, networks_only=True)
    assert (input_directory / "~out/networks/copy/all/pearson.tsv").exists()


def test_tf_table_filters_on_is_tf_column(input_directory):
    (input_directory / "table.csv").write_text("HGNC symbol,Is TF?\nTF0,Yes\nG7,No\n")
    assert set(netmox.infer(simulate_small_counts(), method="pearson", tfs=input_directory / "table.csv").source) == {
        "TF0"
    }
