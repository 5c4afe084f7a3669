#!/usr/bin/env python3
"""Infer some groups' networks with one method, or merge the partitions that other tasks inferred for one group."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, list_staged_groups, parse_options, run_script
from netmox.methods.registry import METHODS
from netmox.runtime.device import choose_device
from netmox.settings.run import NetworkSettings
from netmox.workflow.network_tasks import infer_groups


def main(
    dataset: RequiredOption,
    method: RequiredOption,
    names: Path | None = None,
    settings: SettingsJson = "{}",
    threads: int = 1,
    named: bool = False,
    gpu: bool = False,
) -> None:
    """Write the network by `method` of each group in groups/. The file `names` lists the staged files' paths.

    `named` means that the user selected `method` explicitly, so a group above its size limit is an error.
    """
    options = parse_options(settings, NetworkSettings, METHODS[method].settings)
    infer_groups(dataset, list_staged_groups(names), method, options, threads, choose_device(gpu), is_explicit=named)


if __name__ == "__main__":
    run_script(main)
