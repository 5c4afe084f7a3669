"""Publishing under the real engine. tests/workflow/test_publish.py has the rules."""

import pytest

from engine import format_arguments, run_nextflow, run_rejected
from netmox.io.output_directory import list_relative_files, stage_output_directory


def read_reference_files(directory):
    names = [name for name in list_relative_files(directory) if not name.startswith((".", "pipeline_info/"))]
    return {name: (directory / name).read_bytes() for name in names}


@pytest.mark.slow
def test_directory_that_netmox_run_holds_is_rejected(tmp_path):
    with stage_output_directory(tmp_path / "results", manifest="done", managed_paths=[]) as staging_directory:
        assert "Another netmox run is writing to" in run_rejected(tmp_path, "-profile", "test").log
        (staging_directory / "done").touch()


@pytest.mark.slow
def test_references_replace_only_earlier_references(tmp_path, study_sources, study_references):
    directory = tmp_path / "results"
    with stage_output_directory(directory, manifest="manifest.json", managed_paths=[]) as staging_directory:
        (staging_directory / "derived").mkdir()
        for name in ("derived/stale.npz", "ppi.tsv.gz", "manifest.json"):
            (staging_directory / name).write_text("{}")
    (directory / "notes.txt").write_text("user")
    arguments = "--mode", "references", "--species", "simulated", "--no_download", *format_arguments(study_sources)
    run_nextflow(tmp_path, *arguments)
    assert read_reference_files(directory) == read_reference_files(study_references) | {"notes.txt": b"user"}
