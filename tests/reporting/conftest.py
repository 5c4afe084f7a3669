import shutil

import pytest

import netmox
from reporting.synthetic_study import write_browser_study, write_study

RUN_OPTIONS = {"timepoint_key": "day", "cell_type_key": "type", "sample_key": "donor", "min_genes": 50}
RUN_OPTIONS |= {"methods": "fusion,pearson", "max_edges": 400, "analysis_edges": 120, "threads": 1}


@pytest.fixture(scope="session")
def run_synthetic_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synthetic_study")
    sheet, sources = write_study(directory)
    references = netmox.references(directory / "references", species="simulated", no_download=True, **sources)

    def run_study(**options):
        outdir = tmp_path_factory.mktemp("synthetic_study") / "results"
        return netmox.run(sheet, outdir=outdir, **({"references": references} | RUN_OPTIONS | options))

    return run_study


@pytest.fixture(scope="session")
def synthetic_results(run_synthetic_study):
    """Shared by all tests. A test that modifies results uses `results_copy`."""
    return run_synthetic_study()


@pytest.fixture
def results_copy(synthetic_results, tmp_path):
    return shutil.copytree(synthetic_results, tmp_path / "results")


@pytest.fixture(scope="session")
def browser_results(tmp_path_factory):
    """The results whose report the browser tests open. Its page holds most edges beyond the analysed ones."""
    directory = tmp_path_factory.mktemp("browser_study")
    sheet, sources = write_browser_study(directory)
    references = netmox.references(directory / "references", species="simulated", no_download=True, **sources)
    options = RUN_OPTIONS | {"analysis_edges": 30, "min_cells": 50, "fusion_max_fdr": 0.001}
    return netmox.run(sheet, outdir=directory / "results", references=references, **options)
