#!/usr/bin/env python3
"""Find one dataset's regulons, score its cells with them, and compare its groups."""

from pathlib import Path

from netmox.cli.script import RequiredOption, SettingsJson, parse_options, run_script
from netmox.io.files import write_json
from netmox.settings.fusion import FusionSettings
from netmox.settings.run import NetworkSettings
from netmox.settings.study import AucellSettings, RegulonSettings
from netmox.workflow.steps.study import analyse_study
from netmox.workflow.task_io import load_priors


def main(study: Path, groups: Path, dataset: RequiredOption, settings: SettingsJson = "{}", threads: int = 1) -> None:
    """Write analysis/<dataset>/ and study.json, from the preprocessed directories `study` and `groups`."""
    options = parse_options(settings, NetworkSettings, FusionSettings, RegulonSettings, AucellSettings)
    summary = analyse_study(dataset, study, groups, load_priors(Path("priors")), options, Path(), threads)
    write_json(summary, Path("study.json"))


if __name__ == "__main__":
    run_script(main)
