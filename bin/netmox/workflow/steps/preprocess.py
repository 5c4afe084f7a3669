"""The step that filters, normalises and splits one dataset."""

import logging
import time
from pathlib import Path

from netmox.core.stored_products import store_group_products
from netmox.io.files import write_json
from netmox.io.results.layout import get_gene_fates_path, get_processed_path
from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import write_table
from netmox.preprocessing import qc_tables
from netmox.preprocessing.dataset import Dataset
from netmox.preprocessing.export import write_processed
from netmox.preprocessing.selection import select_cells_and_genes
from netmox.preprocessing.splitting import write_groups
from netmox.preprocessing.study import ALIASES_FILE, OTHER_GENES_DIRECTORY, SKIPPED_DIRECTORY, write_study
from netmox.preprocessing.summary import DatasetSummary
from netmox.regulons.aucell.coordinates import collect_coordinates, write_coordinates
from netmox.settings.base import Options
from netmox.settings.cells import EmbeddingSettings, GroupSettings, NormalisationSettings, PreprocessSettings
from netmox.settings.run import RunSettings
from netmox.settings.study import RegulonSettings
from netmox.workflow.group_batches import map_groups_concurrently

log = logging.getLogger(__name__)


def preprocess_dataset(
    dataset: Dataset,
    resolver: GeneSymbolResolver,
    options: Options,
    *,
    groups_directory: Path,
    study_directory: Path | None = None,
    output_directory: Path,
    threads: int,
    stores_products: bool = False,
) -> DatasetSummary:
    """Write each group of `dataset` that gets a network under `groups_directory`, and return the QC tables' rows.

    `study_directory`, if given, receives the other inputs of `infer_dataset_network` and `analyse_study`. With
    `stores_products`, a large group's products are computed here, once for all later steps.
    """
    start_time, target_sum = time.perf_counter(), options[NormalisationSettings].effective_target_sum
    coordinates = collect_coordinates(dataset, options[EmbeddingSettings].embedding_key)
    selection = select_cells_and_genes(dataset, resolver, options, threads)
    groups = qc_tables.summarise_groups(dataset, selection, options[GroupSettings].min_cells)

    directories = {i: groups_directory / group["group"] for i, group in enumerate(groups) if not group["skipped"]}
    other_outputs = []
    if study_directory and directories:
        write_study(dataset, selection, options[NormalisationSettings], study_directory)
        write_coordinates(coordinates, study_directory)
        names = {index: group["group"] for index, group in enumerate(groups) if group["cells_kept"]}
        directories = {i: study_directory / SKIPPED_DIRECTORY / name for i, name in names.items()} | directories
        if options[RegulonSettings].regulons:
            write_json(dict(resolver.aliases), study_directory / ALIASES_FILE)
        if (is_other := selection.is_kept & ~selection.is_working).any() and not options[RunSettings].networks_only:
            parent = study_directory / OTHER_GENES_DIRECTORY
            other_outputs.append((is_other, {index: parent / name for index, name in names.items()}))
    outputs = [(selection.is_working, directories), *other_outputs]
    write_groups(dataset, selection, resolver, outputs, target_sum, threads)
    if stores_products:
        inferred = [groups_directory / group["group"] for group in groups if not group["skipped"]]
        list(map_groups_concurrently(store_group_products, inferred, threads))
    files = [get_gene_fates_path(dataset.name)]
    write_table(qc_tables.tabulate_gene_fates(dataset, selection, resolver), output_directory / files[0])
    if options[PreprocessSettings].save_processed and directories:
        files.append(get_processed_path(dataset.name))
        write_processed(dataset, selection, output_directory / files[-1], target_sum, threads)

    genes, seconds = qc_tables.summarise_genes(dataset, selection), time.perf_counter() - start_time
    counts = selection.cell_counts.sum(), len(selection.fates), genes["working_genes"], genes["tfs"]
    log.info("%s: kept %d of %d cells and %d genes, %d of them TFs (%.1f s)", dataset.name, *counts, seconds)
    return DatasetSummary(
        dataset=dataset.name,
        cells=qc_tables.summarise_samples(dataset, selection),
        genes=[genes],
        groups=groups,
        files=files,
        cell_types=qc_tables.summarise_cell_types(dataset, selection),
        warnings=qc_tables.list_warnings(dataset, selection),
        distributions=qc_tables.summarise_distributions(dataset, selection),
    )
