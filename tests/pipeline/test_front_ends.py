"""The pipeline and `netmox run` write the same tables."""

import json
import os
import re
import subprocess

import anndata
import numpy as np
import pytest

import netmox
from engine import format_arguments, run_nextflow
from netmox.io.output_directory import list_relative_files
from netmox.workflow.steps.simulate import SAMPLESHEET_FILE, SOURCE_FILES
from priors.mirror_server import MirrorServer
from support import VENV_BIN, read_table, read_table_bytes, run_cli

ALL_TABLES = ("networks", "qc", "evaluation", "analysis")
TRRUST = "trrust_rawdata.human.tsv"


@pytest.fixture(scope="module")
def simulated_run(tmp_path_factory):
    return run_nextflow(tmp_path_factory.mktemp("test_profile"), "-profile", "test")


def test_test_profile_matches_the_demo(simulated_run, tmp_path):
    run, demo = simulated_run, run_cli("demo", "--outdir", tmp_path / "demo", check=True)
    assert "SIMULATED" in run.log
    assert re.search(r"(?s)simulate +: small.*profile +: test.*Submitted process > .*PREPROCESS_CELLS", run.log)
    assert "SIMULATED" in demo.stderr
    tables = read_table_bytes(run.results, ALL_TABLES)
    assert tables == read_table_bytes(tmp_path / "demo", ALL_TABLES)
    assert {"networks/simulated/D10/aenetmox.tsv", "networks/simulated/D0/fusion.tsv", "evaluation/metrics.tsv"} < set(
        tables
    )
    manifest = json.loads((run.results / "pipeline_info/run.json").read_text())
    result_files = [name for name in list_relative_files(run.results) if name.startswith((*ALL_TABLES, "report.html"))]
    assert (manifest["format_version"], manifest["files"]) == (1, result_files)
    assert {"report.html", "analysis/simulated/activity.h5ad", "analysis/simulated/contrasts.tsv"} < set(result_files)
    assert result_files == json.loads((tmp_path / "demo/pipeline_info/run.json").read_text())["files"]
    assert "INFER_NETWORK (simulated/D0..D6/aenetmox)" in run.tasks, "the groups did not share a task"
    assert "numba" in (run.results / "pipeline_info/versions.yml").read_text()


@pytest.mark.slow
def test_task_gives_the_same_files_when_rerun_in_its_directory(simulated_run):
    """After a kill, Nextflow reruns a task among the files that it left."""
    run = simulated_run
    task_hashes = {name.partition(" ")[0]: run.tasks[name]["hash"] for name in sorted(run.executed)}
    environment = os.environ | {"PATH": f"{VENV_BIN}:{os.environ['PATH']}"}
    for process, task_hash in task_hashes.items():
        (directory,) = run.results.with_name("work").glob(f"{task_hash}*")
        contents = {path: path.read_bytes() for path in [*directory.glob("groups/*/*"), *directory.rglob("*.tsv")]}
        subprocess.run(["bash", "-eu", ".command.sh"], cwd=directory, env=environment, check=True)
        assert {path: path.read_bytes() for path in contents} == contents, process


@pytest.mark.slow
def test_three_real_datasets(real_data, human_references, tmp_path):
    keys = {"pbmc3k": "", "kang_ifnb": "condition", "ipsc_cardiomyocyte": "timepoint"}
    rows = [f"{name},{real_data}/expression/{name}/{name}.h5ad,{key}\n" for name, key in keys.items()]
    (tmp_path / "sheet.csv").write_text("dataset,path,timepoint_key\n" + "".join(rows))
    options = "--input", tmp_path / "sheet.csv", "--references", human_references, "--methods", "aenetmox", "--seeds", 2
    run = run_nextflow(tmp_path, *options, "--networks_only", "--min_cells", 50)
    command = run_cli("run", *options, "--networks-only", "--min-cells", 50, "--outdir", tmp_path / "cli", check=True)

    groups = [
        "pbmc3k/all",
        "kang_ifnb/CTRL",
        "kang_ifnb/STIM",
        *(f"ipsc_cardiomyocyte/D{day}" for day in (0, 6, 10, 60)),
    ]
    assert set(read_table_bytes(run.results, ["networks"])) == {f"networks/{group}/aenetmox.tsv" for group in groups}
    edges = read_table(run.results / "networks/kang_ifnb/STIM/aenetmox.tsv")
    assert len(edges) > 100
    top_edges = edges.head(50)
    assert {"IRF7", "STAT1", "PLSCR1"} & set(top_edges.source[top_edges.target == "ISG15"])
    for log in (run.log, command.stderr):
        assert "Skipped ipsc_cardiomyocyte/D30: 41 cells" in log
    assert read_table_bytes(run.results) == read_table_bytes(tmp_path / "cli")


@pytest.mark.slow
def test_batched_groups_with_an_aggregator_and_regulons_match_python(study, study_references, tmp_path):
    validation = study / SOURCE_FILES["validation"]
    options = {"input": study / SAMPLESHEET_FILE, "references": study_references, "methods": "pearson,clr,scenic"}
    options |= {"grnboost2_max_trees": 30, "scenic_min_genes": 5, "scenic_nes_threshold": 2}
    options |= {"aggregate": "zmean", "regulons": validation, "evidence": validation}
    netmox.run(outdir=tmp_path / "python", **options)
    run = run_nextflow(tmp_path, *format_arguments(options), "--groups_per_task", 2)
    assert read_table_bytes(run.results, ALL_TABLES) == read_table_bytes(tmp_path / "python", ALL_TABLES)
    for process, suffix in (("INFER_NETWORK", "/pearson"), ("AGGREGATE_NETWORK", "/zmean"), ("EVALUATE_NETWORKS", "")):
        assert {f"{process} (simulated/{batch}{suffix})" for batch in ("D0..D10", "D6")} <= run.tasks.keys()
    assert {"INFER_NETWORK (simulated/D10/clr)", "COLLECT_NETWORK (simulated/D10/scenic)"} <= run.tasks.keys()
    assert len(read_table(run.results / "networks/simulated/D10/scenic_aucell.tsv")) > 0


@pytest.mark.slow
def test_regulons_are_scored_with_no_network_as_in_python(study, study_references, tmp_path):
    cells = anndata.read_h5ad(study / "simulated.h5ad")
    cells.obsm["X_other"] = np.random.default_rng(0).normal(size=(cells.n_obs, 2))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    options = {"input": tmp_path / "cells.h5ad", "references": study_references, "methods": "none"}
    options |= {"regulons": study / SOURCE_FILES["validation"], "embedding_key": "X_other", "auc_threshold": 0.1}
    tables = read_table_bytes(netmox.run(outdir=tmp_path / "python", **options), ALL_TABLES)
    run = run_nextflow(tmp_path, *format_arguments(options))
    assert "analysis/cells/aucell_by_embedding.tsv" in tables
    assert read_table_bytes(run.results, ALL_TABLES) == tables
    assert not [name for name in run.tasks if name.startswith(("INFER", "EVALUATE"))]


@pytest.mark.slow
def test_dataset_support_matches_python_with_networks_only(study, study_references, tmp_path):
    options = {"input": study / SAMPLESHEET_FILE, "references": study_references, "methods": "fusion"}
    tables = read_table_bytes(netmox.run(outdir=tmp_path / "python", networks_only=True, **options))
    assert b"\tdataset\t" in tables["networks/simulated/D0/fusion.tsv"]
    assert read_table_bytes(run_nextflow(tmp_path, *format_arguments(options), "--networks_only").results) == tables


@pytest.mark.slow
def test_run_without_references_warns_of_a_failed_download_and_shares_its_cache(study, tmp_path):
    with MirrorServer.from_study(study) as server:
        options = {"methods": "fusion", "mirror": server.url}
        server.inject_fault(TRRUST, "html")
        arguments = "--input", study / "simulated.h5ad", "--cache_dir", tmp_path / "cache", *format_arguments(options)
        run = run_nextflow(tmp_path, *arguments)
        assert re.search("(?i)WARN: .*trrust.*HTML", run.log)
        server.clear_faults()
        server.requests.clear()
        environment = os.environ | {"NETMOX_CACHE_DIR": str(tmp_path / "cache")}
        cli_arguments = "--input", study / "simulated.h5ad", "--outdir", tmp_path / "cli", *format_arguments(options)
        run_cli("run", *cli_arguments, env=environment, check=True)
        assert server.count_requests(TRRUST) == len(server.requests) == 1
    assert read_table_bytes(run.results, ["networks"]) == read_table_bytes(tmp_path / "cli", ["networks"])
    assert set(read_table(run.results / "networks/simulated/all/fusion.tsv").motif_status) >= {"scored"}


@pytest.mark.slow
def test_paired_peaks_match_the_cli(multiome, tmp_path):
    options = {"input": multiome / "rna.h5ad", "references": multiome / "references", "methods": "fusion"}
    options |= {"open_chromatin": multiome / "atac.h5ad", "genome": multiome / "genome.fa", "group_by": "cell_type"}
    cli_arguments = format_arguments({name.replace("_", "-"): value for name, value in options.items()})
    run_cli("run", *cli_arguments, "--outdir", tmp_path / "cli", check=True)
    run = run_nextflow(tmp_path, *format_arguments(options), "--cache_dir", tmp_path / "cache")
    assert read_table_bytes(run.results, ALL_TABLES) == read_table_bytes(tmp_path / "cli", ALL_TABLES)
    for name in ("networks/rna/A/fusion_sites.bed", "analysis/rna/regulons_sites.bed"):
        assert (run.results / name).read_bytes() == (tmp_path / "cli" / name).read_bytes() != b""
    assert len(list(tmp_path.glob("cache/peak_sites/*.npz"))) == 1
