#!/usr/bin/env python3
"""Score some groups' networks and their controls against the truth sets, and analyse them."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, list_staged_groups, parse_options, run_script
from netmox.settings.aenetmox import CandidateSettings
from netmox.settings.analysis import AnalysisSettings
from netmox.settings.evaluation import EvaluationSettings
from netmox.settings.fusion import FusionSettings
from netmox.settings.run import NetworkSettings
from netmox.workflow.steps.assess import assess_task_groups


def main(dataset: RequiredOption, names: Path | None = None, settings: SettingsJson = "{}", threads: int = 1) -> None:
    """Write the metrics and analyses of each group in groups/. The file `names` lists the staged files' paths."""
    sections = NetworkSettings, EvaluationSettings, CandidateSettings, FusionSettings, AnalysisSettings
    options = parse_options(settings, *sections)
    assess_task_groups(dataset, list_staged_groups(names), options, threads)


if __name__ == "__main__":
    run_script(main)
