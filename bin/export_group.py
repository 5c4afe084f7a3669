#!/usr/bin/env python3
"""Write the inputs of run_scenic.py for one group."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, parse_options, run_script
from netmox.methods.registry import METHODS
from netmox.settings.run import NetworkSettings
from netmox.workflow.network_tasks import export_pyscenic_job


def main(group: Path, method: RequiredOption, settings: SettingsJson = "{}", threads: int = 1) -> None:
    """Write the pySCENIC job of `method` to exported/, from the preprocessed directory `group`."""
    options = parse_options(settings, NetworkSettings, METHODS[method].settings)
    export_pyscenic_job(group, method, options, threads)


if __name__ == "__main__":
    run_script(main)
