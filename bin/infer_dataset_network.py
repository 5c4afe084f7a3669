#!/usr/bin/env python3
"""Infer the network of all of one dataset's cells, and write the statistics that its groups read to statistics/."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, parse_options, run_script
from netmox.io.files import write_json
from netmox.settings.fusion import EvidenceSettings, FusionSettings
from netmox.settings.run import NetworkSettings, RunSettings
from netmox.workflow.steps import dataset_network
from netmox.workflow.task_io import load_priors


def main(study: Path, groups: Path, dataset: RequiredOption, settings: SettingsJson = "{}", threads: int = 1) -> None:
    """Write network.tsv, statistics/ and dataset_network.json, from the preprocessed `study` and `groups`."""
    options = parse_options(settings, RunSettings, NetworkSettings, FusionSettings, EvidenceSettings)
    priors = load_priors(Path("priors"))
    directories = {"statistics_directory": Path("statistics"), "output_directory": Path()}
    summary = dataset_network.infer_dataset_network(
        dataset, study, groups, priors, options, threads=threads, **directories
    )
    write_json(summary, Path("dataset_network.json"))


if __name__ == "__main__":
    run_script(main)
