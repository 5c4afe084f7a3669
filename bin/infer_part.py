#!/usr/bin/env python3
"""Infer the edges into one partition of a group's targets."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, parse_options, run_script
from netmox.methods.registry import METHODS
from netmox.settings.run import NetworkSettings
from netmox.workflow.network_tasks import infer_partition


def main(
    group: Path,
    method: RequiredOption,
    part: int = 0,
    parts: int = 1,
    settings: SettingsJson = "{}",
    threads: int = 1,
    named: bool = False,
) -> None:
    """Write the edges of `method` into the target partition `part` of `parts`, for the directory `group`.

    `named` means that the user selected `method` explicitly, so a group above its size limit is an error.
    """
    options = parse_options(settings, NetworkSettings, METHODS[method].settings)
    infer_partition(group, method, part, parts, options, threads, is_explicit=named)


if __name__ == "__main__":
    run_script(main)
