#!/usr/bin/env python3
"""Combine each staged group's networks with one aggregator."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, list_staged_groups, parse_options, run_script
from netmox.runtime.device import choose_device
from netmox.settings.consensus import AGGREGATOR_SECTIONS
from netmox.settings.run import NetworkSettings
from netmox.workflow.network_tasks import aggregate_groups


def main(
    dataset: RequiredOption,
    aggregator: RequiredOption,
    names: Path | None = None,
    settings: SettingsJson = "{}",
    threads: int = 1,
    gpu: bool = False,
) -> None:
    """Write the network by `aggregator` of each group in groups/. The file `names` lists the staged files' paths."""
    options = parse_options(settings, NetworkSettings, *AGGREGATOR_SECTIONS)
    aggregate_groups(dataset, list_staged_groups(names), aggregator, options, threads, choose_device(gpu))


if __name__ == "__main__":
    run_script(main)
