#!/usr/bin/env python3
"""Extract the truth sets, the gene sets and the degree control's priors from a reference directory."""

from pathlib import Path

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.workflow.sections import PRIOR_SECTIONS
from netmox.workflow.steps.assess import EvaluationReferences


def main(references: Path, settings: SettingsJson = "{}", threads: int = 1) -> None:
    """Write the evaluation inputs of the reference directory `references` to the working directory."""
    EvaluationReferences.from_reference_directory(references, parse_options(settings, *PRIOR_SECTIONS), threads).save(
        Path()
    )


if __name__ == "__main__":
    run_script(main)
