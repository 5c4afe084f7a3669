"""arboreto and SCENIC through Nextflow: in their own container, and on a Python that the user names."""

import json

import anndata
import numpy as np

import netmox
from engine import run_nextflow
from methods.scenic_study import FAST_OPTIONS, require_scenic_python, simulate_cells, write_sources
from support import ROOT, read_table, read_table_bytes

PAPERS_METHODS = ["aenetmox", "aemox", "aex", "clr", "grnboost2", "scenic"]
TFS = ["CEBPB", "ETS1", "IRF1", "IRF7", "IRF8", "REL", "SPI1", "STAT1"]


def write_few_genes(real_data, path):
    """arboreto takes many minutes on all of kang_ifnb. This keeps a few TFs and what interferon raises most."""
    data = anndata.read_h5ad(real_data / "expression" / "kang_ifnb" / "kang_ifnb.h5ad")
    is_treated = (data.obs["condition"] == "STIM").to_numpy()
    treated, control = (np.asarray((data.X[rows] > 0).mean(axis=0)).ravel() for rows in (is_treated, ~is_treated))
    raised = data.var_names[np.argsort(control - treated, kind="stable")[:70]]
    common = data.var_names[np.argsort(-control, kind="stable")[:30]]  # So that no cell is left without counts.
    data[::8, sorted({*TFS, *raised, *common})].copy().write_h5ad(path)


def test_the_image_runs_the_script_as_any_user_without_a_network(podman, scenic_image):
    isolation = ["--network=none", "--user=4321:4321", "--passwd=false", "--read-only", f"--volume={ROOT}/bin:/code:ro"]
    versions = json.loads(podman("run", "--rm", *isolation, scenic_image, "/code/run_scenic.py"))
    assert (versions["pyscenic"], versions["scikit-learn"]) == ("0.12.1", "1.2.2")


def test_the_paper_profile_runs_six_methods_and_finds_an_interferon_regulon(
    podman_runtime, scenic_image, real_data, human_references, tmp_path
):
    write_few_genes(real_data, tmp_path / "kang_ifnb.h5ad")
    arguments = ["-profile", "podman,paper", "-c", podman_runtime.config, "--min_cells", 50, "--min_genes", 5]
    arguments += ["--input", "kang_ifnb.h5ad", "--references", human_references, "--target_parts", 2]
    log = run_nextflow(tmp_path, *arguments, env=podman_runtime.env).log
    assert log.count("RUN_ARBORETO") == 2

    networks = tmp_path / "results" / "networks" / "kang_ifnb" / "all"
    assert {path.stem for path in networks.iterdir()} == {*PAPERS_METHODS, "scenic_regulons", "scenic_aucell"}
    assert all(len(read_table(path)) for path in networks.iterdir())
    assert "IRF7(+)" in set(read_table(networks / "scenic_regulons.tsv")["regulon"])
    assert 'pyscenic: "0.12.1"' in (tmp_path / "results" / "pipeline_info" / "versions.yml").read_text()
    assert sum(scenic_image in path.read_text() for path in tmp_path.glob("work/*/*/.command.run")) == 3


def test_without_containers_the_pipeline_gives_the_tables_of_netmox_run(tmp_path):
    references = netmox.references(tmp_path / "references", species="tiny", no_download=True, **write_sources(tmp_path))
    simulate_cells(50).to_csv(tmp_path / "cells.csv")
    inputs = ["--input", "cells.csv", "--references", references]
    refusal = run_nextflow(tmp_path, *inputs, "--methods", "pearson,arboreto", check=False).log
    assert "arboreto needs --scenic_python" in refusal
    assert refusal.count("Submitted") == 1

    options = {"methods": "arboreto,scenic", "scenic_python": require_scenic_python(), "min_genes": 0, **FAST_OPTIONS}
    arguments = [*inputs, "--target_parts", 2, *(word for name in options for word in (f"--{name}", options[name]))]
    run_nextflow(tmp_path, *arguments)
    netmox.run(tmp_path / "cells.csv", references=references, outdir=tmp_path / "local", **options)
    tables = read_table_bytes(tmp_path / "results")
    assert tables == read_table_bytes(tmp_path / "local")
    assert b"REG1(+)" in tables["networks/cells/all/scenic_regulons.tsv"]
    assert "networks/cells/all/grnboost2.tsv" not in tables

    log = run_nextflow(tmp_path, *arguments, "--scenic_nes_threshold", 3.5, "-resume").log
    submitted = [line for line in log.splitlines() if "Submitted" in line]
    assert any("COLLECT_NETWORK" in line for line in submitted)
    assert not [line for line in submitted if "ARBORETO" in line or "INFER_PART" in line]
