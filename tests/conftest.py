"""Fixtures for all tests. Those that need real data find it through NETMOX_TEST_DATA, and skip without it."""

import gc
import itertools
import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import netmox
from support import ROOT, SMALL_TFS, simulate_small_counts

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Each InputError of a public function collects garbage, which takes most of a second on a whole suite's heap."""
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    directory = Path(os.environ.get("NETMOX_TEST_DATA") or ROOT.parent / "shared" / "data")
    if not (directory / "expression").is_dir():
        pytest.skip(f"no real data at {directory}: set NETMOX_TEST_DATA")
    return directory.resolve()


@pytest.fixture(scope="session")
def human_sources(real_data):
    directory = real_data / "references" / "human"
    return {
        "tfs": directory / "AnimalTFDB3_Homo_sapiens_TF.txt.gz",
        "motifs": directory / "JASPAR2024_CORE_vertebrates_non-redundant_pfms_jaspar.txt.gz",
        "promoters": directory / "Hs_EPDnew_006_hg38_-249_50.fa.gz",
        "ppi": directory / "STRING_v11.5_ge700_edges_scored.tsv.gz",
    }


@pytest.fixture(scope="session")
def human_references(human_sources, tmp_path_factory):
    """References built from `human_sources`, once for all workers. NETMOX_TEST_REFERENCES keeps them between runs."""
    shared_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared_directory = shared_directory.parent
    directory = Path(os.environ.get("NETMOX_TEST_REFERENCES") or shared_directory / "human_references")
    with FileLock(f"{directory}.lock"):
        if not (directory / "manifest.json").exists():
            netmox.references(directory, no_download=True, **human_sources)
    return directory


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The directory of the small simulated study."""
    from netmox.simulation.network import STUDY_SIZES
    from netmox.workflow.steps.simulate import simulate_study

    directory = tmp_path_factory.mktemp("study")
    simulate_study(directory, STUDY_SIZES["small"], threads=1)
    return directory


@pytest.fixture(scope="session")
def study_sources(study):
    from netmox.workflow.steps.simulate import SOURCE_FILES

    return {role: study / name for role, name in SOURCE_FILES.items()}


@pytest.fixture(scope="session")
def study_references(study_sources, tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulated") / "references"
    return netmox.references(directory, species="simulated", no_download=True, **study_sources)


@pytest.fixture(scope="session")
def small_references(tmp_path_factory):
    """A reference directory with only the TFs of `simulate_small_counts`, and aliases for two genes."""
    directory = tmp_path_factory.mktemp("small")
    (directory / "tfs.txt").write_text("\n".join(SMALL_TFS))
    ids = "".join(f"ENSG{i:011}\t{name}\n" for i, name in enumerate(simulate_small_counts().var_names))
    (directory / "aliases.tsv").write_text(f"alias\tsymbol\nOLDTF0\tTF0\nOLDG7\tG7\n{ids}")
    sources = {"tfs": directory / "tfs.txt", "aliases": directory / "aliases.tsv"}
    return netmox.references(directory / "references", no_download=True, **sources)


@pytest.fixture
def run_small(small_references, tmp_path):
    """Run Pearson on an AnnData, a matrix file or a samplesheet that is as small as `simulate_small_counts`."""
    run_numbers = itertools.count()

    def run_pipeline(data, **options):
        directory = tmp_path / f"run{next(run_numbers)}"
        directory.mkdir()
        if not isinstance(data, Path):
            data.write_h5ad(directory / "cells.h5ad")
            data = directory / "cells.h5ad"
        options = {"methods": "pearson", "no_cell_qc": True, "min_cells": 20, "networks_only": True} | options
        return netmox.run(data, references=small_references, outdir=directory / "out", **options)

    return run_pipeline


def pytest_make_parametrize_id(val, argname):
    """Gzipped bytes hold the time, and workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def multiome(tmp_path_factory):
    """The directory of a simulated multiome study, with its `references`."""
    from peak_accuracy import build_simulated_references

    from netmox.simulation.multiome import MultiomeSize, simulate_multiome

    directory = tmp_path_factory.mktemp("multiome")
    simulate_multiome(directory, MultiomeSize(), seed=1)
    build_simulated_references(directory)
    return directory
