#!/usr/bin/env python3
"""Write the score tables, the report and the manifest of a BEELINE run."""

from pathlib import Path

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.io.files import read_json
from netmox.protocols.beeline.results import write_results
from netmox.protocols.beeline.settings import BEELINE_STEPS


def main(plan: Path, scored: list[Path], settings: SettingsJson = "{}") -> None:
    """Write the results, from the `plan` of prepare_beeline.py and the `scored` files of score_beeline.py."""
    options = parse_options(settings, *BEELINE_STEPS["beeline_rankers"])
    write_results([read_json(path) for path in scored], read_json(plan), options, Path())


if __name__ == "__main__":
    run_script(main)
