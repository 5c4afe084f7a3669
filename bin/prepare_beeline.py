#!/usr/bin/env python3
"""Read a directory in BEELINE's layout, and write groups/, priors/ and plan.json."""

from pathlib import Path

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.protocols.beeline.prepare import write_task_inputs
from netmox.protocols.beeline.settings import BEELINE_STEPS


def main(directory: Path, references: Path | None = None, settings: SettingsJson = "{}", threads: int = 1) -> None:
    """Write groups/, priors/ and plan.json for the BEELINE datasets in `directory`."""
    write_task_inputs(directory, references, parse_options(settings, *BEELINE_STEPS["beeline_prepare"]), threads)


if __name__ == "__main__":
    run_script(main)
