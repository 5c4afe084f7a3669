#!/usr/bin/env python3
"""Describe one dataset's files, and fail if a run could not use them."""

import json
from pathlib import Path

from netmox.cli.script import SamplesJson, SettingsJson, parse_options, run_script
from netmox.io.files import read_json
from netmox.io.samplesheet import Sample, get_sample_key
from netmox.io.symbols import GeneSymbolResolver
from netmox.runtime.errors import InputError
from netmox.settings.cells import CHECK_SECTIONS
from netmox.workflow.steps.check import check_dataset, describe_dataset, open_dataset_for_methods


def main(
    vocabulary: Path, coverage: Path, samples: SamplesJson, settings: SettingsJson = "{}", named: str = ""
) -> None:
    """Write inputs.txt, which describes the samplesheet rows `samples`.

    `vocabulary` is a JSON file of TFs and aliases, and `coverage` one of the genes that the references cover.
    `named` lists the explicitly selected methods, separated by commas.
    """
    options = parse_options(settings, *CHECK_SECTIONS)
    resolver = GeneSymbolResolver(**read_json(vocabulary), reference_genes=read_json(coverage))
    rows = [Sample(**row) for row in json.loads(samples)]
    if len(set(map(get_sample_key, rows))) < len(rows):  # In a container, PLAN_RUN cannot follow the sheet's links.
        raise InputError(f"Two samplesheet rows of the dataset '{rows[0].dataset}' link to the same files. Remove one.")
    dataset = open_dataset_for_methods(named.replace(",", " ").split(), rows, resolver, options)
    Path("inputs.txt").write_text(describe_dataset(check_dataset(dataset, resolver, options)), encoding="utf-8")


if __name__ == "__main__":
    run_script(main)
