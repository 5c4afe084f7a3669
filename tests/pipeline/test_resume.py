"""-resume reruns only what a change affects. Each change builds on the previous run, so they are one test."""

import json
import shutil

import pandas as pd
import pytest
import scipy.io

import netmox
from engine import copy_pipeline, run_nextflow
from support import read_table_bytes, simulate_small_counts

SPECIAL_NAME = 'it\'s "$(touch injected)" é'
SPECIAL_ID = "it_s_touch_injected_u00e9"
SUMMARY_TASK = "SUMMARISE_RUN (run)"


def write_10x(directory, seed):
    adata = simulate_small_counts(seed=seed)
    directory.mkdir(exist_ok=True)
    scipy.io.mmwrite(directory / "matrix.mtx", adata.X.T)
    (directory / "genes.tsv").write_text("".join(f"{name}\t{name}\n" for name in adata.var_names))
    (directory / "barcodes.tsv").write_text("\n".join(adata.obs_names))


def append_text(path, text):
    path.write_text(path.read_text() + text)


def list_inference_tasks(*methods):
    groups = ("tenx/all", f"{SPECIAL_ID}/Day_30_A")
    return {f"INFER_NETWORK ({group}/{method})" for group in groups for method in methods}


@pytest.mark.slow
def test_resume_reruns_only_the_affected_tasks(tmp_path, small_references):
    pipeline, inputs = copy_pipeline(tmp_path / "pipeline"), tmp_path / "my inputs"
    sheet, references = inputs / "sheet.csv", shutil.copytree(small_references, inputs / "references")
    write_10x(inputs / "tenx", seed=0)
    simulate_small_counts(seed=1).write_h5ad(inputs / "a b.h5ad")
    rows = {"dataset": ["tenx", SPECIAL_NAME], "path": ["tenx", "a b.h5ad"], "timepoint": ["", "Day 30/A"]}
    pd.DataFrame(rows).to_csv(sheet, index=False)

    def resume_run(*extra_arguments, methods="pearson,clr"):
        arguments = ["--input", "my inputs/sheet.csv", "--references", references, "--methods", methods]
        arguments += ["--no_cell_qc", "--networks_only", *extra_arguments]
        return run_nextflow(tmp_path, "-resume", *arguments, pipeline=pipeline, outdir="my results")

    def read_kernel_times():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "work/netmox/kernels").rglob("*.nb?")}

    results = resume_run().results
    tables, kernel_times = read_table_bytes(results), read_kernel_times()
    options = {"references": references, "methods": "pearson,clr", "no_cell_qc": True, "networks_only": True}
    assert tables == read_table_bytes(netmox.run(sheet, outdir=tmp_path / "python", **options))
    assert not list(tmp_path.rglob("injected"))
    assert kernel_times

    # No selected method reads --epochs.
    assert resume_run("--epochs", 3, "--clr_bins", 7).executed == list_inference_tasks("clr") | {SUMMARY_TASK}
    assert read_kernel_times() == kernel_times, "a later task compiled a kernel again"
    assert resume_run().executed == set()
    assert read_table_bytes(results) == tables, "the cached tables were not published again"

    write_10x(inputs / "tenx", seed=2)
    run = resume_run(methods="pearson")
    dataset_tasks = {"CHECK_INPUT (tenx)", "PREPROCESS_CELLS (tenx)", "INFER_NETWORK (tenx/all/pearson)"}
    assert run.executed == dataset_tasks | {"DERIVE_PRIORS (priors)", SUMMARY_TASK}
    manifest = json.loads((results / "pipeline_info/run.json").read_text())
    listed_tables = [name for name in manifest["files"] if name.endswith(".tsv")]
    assert sorted(read_table_bytes(results)) == listed_tables, "the earlier run's clr tables were not removed"

    shutil.copy(references / "tfs.txt", inputs)
    append_text(inputs / "tfs.txt", "G9\n")
    netmox.references(references, no_download=True, tfs=inputs / "tfs.txt")
    assert list_inference_tasks("pearson") < resume_run(methods="pearson").executed
    assert b"\nG9\t" in read_table_bytes(results)["networks/tenx/all/pearson.tsv"]


@pytest.mark.slow
def test_code_edit_reruns_every_task(tmp_path):
    pipeline = copy_pipeline(tmp_path / "pipeline")
    arguments = "-stub", "-resume", "-profile", "test", "--methods", "pearson"
    first_tasks = run_nextflow(tmp_path, *arguments, pipeline=pipeline).executed
    append_text(pipeline / "bin/netmox/io/tables.py", "# An edit.\n")
    assert run_nextflow(tmp_path, *arguments, pipeline=pipeline).executed == first_tasks
