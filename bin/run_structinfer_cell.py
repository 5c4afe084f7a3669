#!/usr/bin/env python3
"""Infer and score the network of one grid point of the benchmark, and write its scores to cell.json."""

import shutil
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.io.files import write_json
from netmox.protocols.structinfer.grid import GridPoint
from netmox.protocols.structinfer.runner import GridPointRunner
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS
from netmox.runtime.device import choose_device
from netmox.structure.trajectories import ExecutionContext


def main(
    point: Annotated[str, typer.Option("--cell", help="The grid point, as JSON from plan_structinfer.py.")],
    checkpoints: Annotated[Path | None, typer.Option(help="Checkpoint directory, deleted on success.")] = None,
    settings: SettingsJson = "{}",
    threads: int = 1,
    gpu: bool = False,
) -> None:
    """Infer and score the grid point `point`, write cell.json, and delete the directory `checkpoints`."""
    runner = GridPointRunner(parse_options(settings, *BENCHMARK_SECTIONS), Path("data"), Path())
    context = ExecutionContext(threads, choose_device(gpu), checkpoints)
    write_json(runner.run_point(TypeAdapter(GridPoint).validate_json(point), context), Path("cell.json"))
    if checkpoints:
        shutil.rmtree(checkpoints, ignore_errors=True)


if __name__ == "__main__":
    run_script(main)
