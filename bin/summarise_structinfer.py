#!/usr/bin/env python3
"""Write the benchmark's table, report and manifest, from a JSON Lines file with a row per grid point."""

import json
from pathlib import Path

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.protocols.structinfer.run import summarise_grid
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS


def main(rows: Path, settings: SettingsJson = "{}") -> None:
    """Write the benchmark's results from `rows`, a JSON Lines file with the scores of each grid point."""
    score_rows = [json.loads(line) for line in rows.read_text(encoding="utf-8").splitlines()]
    summarise_grid(score_rows, parse_options(settings, *BENCHMARK_SECTIONS), Path())


if __name__ == "__main__":
    run_script(main)
