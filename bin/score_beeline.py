#!/usr/bin/env python3
"""Score the networks in scores/ against the ground truths of a prepared dataset, and write scored.json."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, parse_options, run_script
from netmox.protocols.beeline.results import score_staged_networks
from netmox.protocols.beeline.settings import BEELINE_STEPS


def main(group: Path, plan: Path, dataset: RequiredOption, settings: SettingsJson = "{}") -> None:
    """Write scored.json for `dataset`, from its directory `group` and the `plan` of prepare_beeline.py."""
    score_staged_networks(dataset, group, plan, parse_options(settings, *BEELINE_STEPS["aggregators"]))


if __name__ == "__main__":
    run_script(main)
