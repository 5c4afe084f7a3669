"""One input of each kind, in one run of the pipeline, gives the tables of `netmox run`."""

import json

import pandas as pd
import pytest

import netmox
from engine import run_nextflow
from input_cases import CASES, TFS, save_h5ad, save_lines, simulate_counts
from support import read_table, read_table_bytes

# Each task has a start-up cost, so one dataset pools a sample of each kind that must give the clean counts.
POOLED_CASES = {
    "matrix": "indexed_layers",
    "cells": "raw_droplets",
    "features": "rhapsody_abseq",
    "names": "r_syntactic_names",
    "annotations": "featurecounts_table",
    "matrix_market": "parse_directory",
    "containers": "zarr_store",
}


def write_case(kind, name, directory):
    (directory / name).mkdir()
    return CASES[kind][name](simulate_counts().copy(), directory / name).input


@pytest.mark.slow
def test_pipeline_reads_each_kind(tmp_path):
    paths = [write_case(kind, name, tmp_path) for kind, name in POOLED_CASES.items()]
    paths += [write_case("containers", "h5mu", tmp_path)]
    paths += sorted(write_case("matrix_market", "geo_triplets", tmp_path).parent.glob("GSE1_RAW/*.mtx"))
    rows = [f"pooled,{path},{'7.0' if index % 2 else '7'}" for index, path in enumerate(paths)]
    rows.append(f"corrected,{write_case('values', 'scaled_counts', tmp_path)},7")
    sheet = save_lines(tmp_path / "sheet.csv", ["dataset,path,timepoint", *rows])
    references = netmox.references(tmp_path / "refs", tfs=save_lines(tmp_path / "tfs.txt", TFS), no_download=True)
    options = {"references": references, "methods": "pearson", "networks_only": True}
    run = run_nextflow(
        tmp_path, "--input", sheet, "--references", references, "--methods", "pearson", "--networks_only"
    )

    assert read_table_bytes(run.results) == read_table_bytes(netmox.run(sheet, outdir=tmp_path / "python", **options))
    clean = netmox.run(save_h5ad(simulate_counts(), tmp_path), outdir=tmp_path / "clean", **options)
    columns = ["cells_kept", "high_mito", "median_genes", "median_total"]
    cells = read_table(run.results / "qc/cells.tsv").set_index("dataset")
    expected = read_table(clean / "qc/cells.tsv")[columns].iloc[0]
    for _, sample in cells.loc["pooled", columns].iloc[:-2].iterrows():
        pd.testing.assert_series_equal(sample, expected, check_names=False, check_dtype=False)
    assert cells.loc["pooled", "cells"].iloc[-2:].tolist() == [80, 80]
    assert cells.loc["corrected", "values"] == "linear"
    assert read_table(run.results / "qc/genes.tsv")["genes"].tolist() == [simulate_counts().n_vars] * 2
    assert read_table(run.results / "qc/groups.tsv")["group"].tolist() == [7, 7]
    assert "empty droplets" in " ".join(json.loads((run.results / "pipeline_info/run.json").read_text())["warnings"])
    report = (run.results / "pipeline_info/inputs.txt").read_text()
    for decision in ("30 antibodies", "HLA.DRA as HLA-DRA", "7.0 and 7", "empty droplets", "modality rna"):
        assert decision in report
