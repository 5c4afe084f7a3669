"""Options that change how the pipeline runs, and must not change its results."""

import json

import pytest

from engine import run_nextflow
from support import read_table, read_table_bytes, run_cli, simulate_small_counts


@pytest.fixture
def small_input(tmp_path, small_references):
    cells = simulate_small_counts()
    cells.obs["pseudotime"] = range(cells.n_obs)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    return "--input", tmp_path / "cells.h5ad", "--references", small_references


@pytest.mark.slow
def test_paper_profile_with_split_targets_matches_the_cli(tmp_path, small_input):
    shared_arguments = *small_input, "--methods", "aex,grnboost2,aenetmox,leap", "--epochs", 3, "--aggregate", "zmean"
    pipeline_arguments = (
        "-profile",
        "paper",
        "--min_cells",
        50,
        "--no_cell_qc",
        "--save_processed",
        "false",
        "--target_parts",
        3,
    )
    run = run_nextflow(tmp_path, *shared_arguments, *pipeline_arguments, program="nextflow-strict")
    cli_arguments = "--preset", "paper", "--min-cells", 50, "--no-cell-qc", "--outdir", tmp_path / "cli"
    run_cli("run", *shared_arguments, *cli_arguments, check=True)
    assert read_table_bytes(run.results) == read_table_bytes(tmp_path / "cli")
    assert sum(name.startswith("INFER_PART") for name in run.tasks) == 3
    assert len(read_table(run.results / "networks/cells/all/grnboost2.tsv")) > 100
    for name in ("leap", "zmean"):
        assert len(read_table(run.results / f"networks/cells/all/{name}.tsv")) > 100
    assert not (run.results / "processed").exists()
    assert "aenetmox needs references built with --motifs and --promoters and --ppi" in run.log
    settings = json.loads((run.results / "pipeline_info/run.json").read_text())["settings"]
    assert [settings[name] for name in ("seeds", "max_genes", "min_cells")] == [1, 5000, 50]


@pytest.mark.slow
def test_a_run_that_skips_every_group_fails(tmp_path, small_input):
    run = run_nextflow(tmp_path, *small_input, "--methods", "pearson", check=False)
    assert run.exit_code != 0
    assert "150 by --min_genes" in run.log
    assert not (run.results / "pipeline_info/run.json").exists()


@pytest.mark.slow
def test_missing_gpu_fails_the_run(tmp_path, small_input):
    options = "-profile", "gpu", "--methods", "aex", "--no_cell_qc"
    run = run_nextflow(tmp_path, *small_input, *options, env={"CUDA_VISIBLE_DEVICES": ""}, check=False)
    assert run.exit_code != 0
    assert "--gpu requires a CUDA" in run.log
    assert not (run.results / "networks").exists()
