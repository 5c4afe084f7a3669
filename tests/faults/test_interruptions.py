"""An interrupted run leaves the earlier results complete, and the next run resumes it."""

import errno
import logging
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import netmox
from netmox.workflow import local_executor
from support import VENV_BIN, read_table_bytes, simulate_small_counts

OPTIONS = {"methods": "pearson,clr", "no_cell_qc": True, "timepoint_key": "day", "threads": 1}
PARTS = ("networks", "qc", "analysis")


@pytest.fixture
def run_cells(tmp_path, small_references):
    cells = simulate_small_counts(n_cells=300)
    cells.obs["day"] = np.arange(300) % 2
    cells.write_h5ad(tmp_path / "cells.h5ad")

    def run_into(outdir="out", **options):
        directories = {"references": small_references, "outdir": tmp_path / outdir}
        return netmox.run(tmp_path / "cells.h5ad", **directories, **OPTIONS | options)

    return run_into


def fail_on_call(monkeypatch, owner, name, number, error):
    """Make call `number` of `owner.name` raise `error`. Return the list that records each call's arguments."""
    original, calls = getattr(owner, name), []

    def call_or_fail(*arguments, **keyarguments):
        calls.append(arguments)
        if len(calls) == number:
            raise error
        return original(*arguments, **keyarguments)

    monkeypatch.setattr(owner, name, call_or_fail)
    return calls


@pytest.mark.parametrize("error", [KeyboardInterrupt(), MemoryError(), OSError(errno.ENOSPC, "No space left")])
def test_finished_steps_are_not_repeated(run_cells, tmp_path, monkeypatch, error):
    expected, earlier = (
        read_table_bytes(run_cells("complete"), PARTS),
        read_table_bytes(run_cells(max_edges=5, networks_only=True), PARTS),
    )
    published = fail_on_call(monkeypatch, local_executor, "publish_network", 4, error)
    with pytest.raises(type(error)):
        run_cells()
    assert read_table_bytes(tmp_path / "out", PARTS) == earlier
    monkeypatch.setattr(local_executor, "preprocess_dataset", None)
    assert read_table_bytes(run_cells(), PARTS) == expected
    assert [call[1:3] for call in published[3:]] == [("1", "clr")] * 2
    assert not (tmp_path / "out/.netmox/partial").exists()


def test_a_failure_at_any_write_resumes_to_the_same_tables(run_cells, tmp_path, monkeypatch):
    writes = fail_on_call(monkeypatch, Path, "replace", 0, None)
    expected = read_table_bytes(run_cells("complete", networks_only=True))
    monkeypatch.undo()
    assert len(writes) > 15
    for number in range(1, len(writes) + 1):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
            fail_on_call(patch, Path, "replace", number, OSError(errno.ENOSPC, "No space left"))
            run_cells(f"out{number}", networks_only=True)
        out = tmp_path / f"out{number}"
        assert read_table_bytes(out) == expected or not (out / "pipeline_info/run.json").exists()
        assert read_table_bytes(run_cells(f"out{number}", networks_only=True)) == expected


@pytest.mark.parametrize("change", ["option", "input"])
def test_changed_run_does_not_resume(run_cells, tmp_path, monkeypatch, caplog, change):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        fail_on_call(patch, local_executor, "publish_network", 3, KeyboardInterrupt())
        run_cells(networks_only=True)
    if change == "input":
        cells = simulate_small_counts(n_cells=300, seed=1)
        cells.obs["day"] = np.arange(300) % 2
        cells.write_h5ad(tmp_path / "cells.h5ad")
    options = {"networks_only": True} | ({"max_edges": 7} if change == "option" else {})
    with caplog.at_level(logging.INFO, "netmox"):
        assert read_table_bytes(run_cells(**options)) == read_table_bytes(run_cells("fresh", **options))
    assert "Resuming" not in caplog.text


def build_arguments(tmp_path, references):
    arguments = (
        "--methods",
        "pearson,clr",
        "--no-cell-qc",
        "--timepoint-key",
        "day",
        "--networks-only",
        "--threads",
        "1",
    )
    return [
        "run",
        "--input",
        tmp_path / "cells.h5ad",
        "--references",
        references,
        "--outdir",
        tmp_path / "out",
        *arguments,
    ]


@pytest.mark.slow
def test_a_killed_process_leaves_no_result_and_no_lock(run_cells, tmp_path, small_references):
    script = (
        "import os; from netmox.workflow import local_executor; from netmox.cli.main import main;"
        "local_executor.summarise_run = lambda *_: os.kill(os.getpid(), 9); main()"
    )
    arguments = build_arguments(tmp_path, small_references)
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == -signal.SIGKILL
    assert os.listdir(tmp_path / "out") == [".netmox"]  # noqa: PTH208
    resumed = subprocess.run([VENV_BIN / "netmox", *arguments], capture_output=True, text=True, check=True)
    assert "Resuming" in resumed.stderr
    assert "gave" not in resumed.stderr
    assert read_table_bytes(tmp_path / "out") == read_table_bytes(run_cells("complete", networks_only=True))


@pytest.mark.slow
def test_file_size_limit_gives_no_traceback_and_no_result(run_cells, tmp_path, small_references):
    expected = read_table_bytes(run_cells("complete", networks_only=True))
    command = [VENV_BIN / "netmox", *build_arguments(tmp_path, small_references)]
    process = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert (process.returncode, "Traceback" in process.stderr, read_table_bytes(tmp_path / "out")) == (1, False, {})
    subprocess.run(command, check=True)
    assert read_table_bytes(tmp_path / "out") == expected


@pytest.mark.slow
def test_memory_limit_gives_no_traceback_and_no_result(run_cells, tmp_path, small_references):
    cells = simulate_small_counts(n_cells=200_000)
    cells.obs["day"] = np.arange(cells.n_obs) % 2
    cells.write_h5ad(tmp_path / "cells.h5ad")
    expected = read_table_bytes(run_cells("complete", networks_only=True))
    script = (
        "import resource, psutil; from netmox.workflow import local_executor; from netmox.cli.main import main;"
        "limit = lambda: resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms] * 2);"
        "step = local_executor.open_group;"
        "local_executor.open_group = lambda *given: (step(*given), limit())[0]; main()"
    )
    arguments = build_arguments(tmp_path, small_references)
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert process.returncode in (137, -signal.SIGABRT), (
        process.stderr
    )  # A library in C++ aborts where Python would raise.
    assert ("Traceback" in process.stderr, read_table_bytes(tmp_path / "out")) == (False, {})
    subprocess.run([VENV_BIN / "netmox", *arguments], check=True)
    assert read_table_bytes(tmp_path / "out") == expected
