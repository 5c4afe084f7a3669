#!/usr/bin/env python3
"""Validate the benchmark's options, and write a task per grid point to cells.json."""

from pathlib import Path

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.protocols.structinfer.grid import write_grid_tasks
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS


def main(settings: SettingsJson = "{}") -> None:
    """Write cells.json, with a task for each grid point of the options in `settings`."""
    write_grid_tasks(parse_options(settings, *BENCHMARK_SECTIONS), Path("cells.json"))


if __name__ == "__main__":
    run_script(main)
