#!/usr/bin/env python3
"""Filter, normalise and split one dataset."""

import json
from pathlib import Path

from netmox.cli.script import SamplesJson, SettingsJson, parse_options, run_script
from netmox.io.files import read_json, write_json
from netmox.io.samplesheet import Sample
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.dataset import open_dataset
from netmox.settings.cells import PREPROCESS_SECTIONS
from netmox.settings.run import RunSettings
from netmox.settings.study import RegulonSettings
from netmox.workflow.group_batches import index_groups
from netmox.workflow.steps.preprocess import preprocess_dataset


def main(
    vocabulary: Path, samples: SamplesJson, settings: SettingsJson = "{}", threads: int = 1, store_products: bool = True
) -> None:
    """Write groups/, study/, dataset.json and groups.json for the samplesheet rows `samples`.

    `vocabulary` is a JSON file of TFs and aliases. With `store_products`, large groups store their TF x gene products.
    """
    options = parse_options(settings, *PREPROCESS_SECTIONS, RegulonSettings, RunSettings)
    resolver = GeneSymbolResolver(**read_json(vocabulary))
    dataset = open_dataset([Sample(**row) for row in json.loads(samples)], resolver, options)
    directories = {"groups_directory": Path("groups"), "study_directory": Path("study"), "output_directory": Path()}
    summary = preprocess_dataset(
        dataset, resolver, options, threads=threads, stores_products=store_products, **directories
    )
    write_json(summary, Path("dataset.json"))
    write_json(index_groups(Path("groups"), threads), Path("groups.json"))


if __name__ == "__main__":
    run_script(main)
