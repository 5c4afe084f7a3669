#!/usr/bin/env python3
"""Write the tables that span the groups, the run's manifest and its report."""

from pathlib import Path
from typing import cast

from netmox.analysis.gene_sets import GeneSetLibrary
from netmox.cli.script import SettingsJson, link_staged_files, parse_options, run_script
from netmox.evaluation.ground_truth import GroundTruthCollection
from netmox.io.files import read_json
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.summarise import StepSummaries, summarise_run


def main(
    plan: Path, names: Path, knowledge: Path | None = None, truths: Path | None = None, settings: SettingsJson = "{}"
) -> None:
    """Write the run's tables, manifest and report. The file `names` lists each staged file's path in the results.

    `plan` is the run's plan.json, `knowledge` the stored gene set library, and `truths` the stored truth sets.
    """
    summaries = StepSummaries(datasets=[], networks=[], groups=[], studies=[])
    for step, records in cast(dict[str, list], summaries).items():
        records += map(read_json, Path("steps", step).glob("*.json"))
    links = link_staged_files(names)
    gene_sets = GeneSetLibrary.load(knowledge) if knowledge else None
    truth_sets = GroundTruthCollection.load_npz(truths) if truths else None
    summarise_run(summaries, read_json(plan), gene_sets, truth_sets, parse_options(settings, *RUN_SECTIONS), Path())
    for link in links:
        link.unlink()


if __name__ == "__main__":
    run_script(main)
