"""Planning a BEELINE run, and writing each dataset's cells, ground truths and stored edges to a group directory."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from netmox.consensus.multiplex import compute_edge_magnitudes
from netmox.consensus.registry import AGGREGATORS
from netmox.core.expression import MAX_PAIRS
from netmox.core.network import Network
from netmox.evaluation.ground_truth import GroundTruthCollection, GroundTruthSet
from netmox.evaluation.ranking import Ranking
from netmox.io.edges.edge_list import read_edges
from netmox.io.edges.ground_truth import read_ground_truth
from netmox.io.files import require_existing_path, write_json
from netmox.io.matrix.blocks import CsrBlock, map_blocks
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.matrix.packed_rows import pack_rows
from netmox.io.samplesheet import read_cell_table
from netmox.io.symbols import GeneSymbolResolver, find_symbol_indices
from netmox.methods.registry import METHODS, resolve_method_names
from netmox.preprocessing.group import GeneSet, Group, write_group_labels
from netmox.preprocessing.pseudotime import align_pseudotime_table
from netmox.preprocessing.single_group import build_normalised_group
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.tfs import read_tfs
from netmox.protocols.beeline.datasets import (
    Dataset,
    derive_truth_name,
    find_datasets,
    read_gene_ordering,
    select_genes,
)
from netmox.protocols.beeline.settings import DEFAULT_BEELINE_METHODS, BeelineSettings
from netmox.runtime.errors import InputError, format_names
from netmox.settings.base import Options
from netmox.settings.cells import NormalisationSettings, ReadSettings
from netmox.settings.pseudotime import PseudotimeSettings
from netmox.settings.run import RunSettings
from netmox.workflow import plan as planning
from netmox.workflow.task_io import save_network, save_priors

TRUTHS_FILE, STORED_PREFIX = "truths.npz", "stored_"


class DatasetSummary(TypedDict):
    dataset: str
    cells: int
    genes: int
    branches: int


class BeelinePlan(TypedDict):
    """The contents of plan.json, which Nextflow also reads."""

    methods: list[str]
    priors: list[str]
    warnings: list[str]
    layers: list[str]  # The methods that the aggregators combine.
    aggregators: dict[str, str]  # The name under which each aggregator's network is published.
    read_string: list[str]  # The networks that depend on STRING, and so must not be scored against it.
    references: Mapping[str, object]
    datasets: list[DatasetSummary]
    settings: dict[str, object]


def write_task_inputs(root: Path, references: Path | None, options: Options, threads: int) -> None:
    """Prepare the datasets under `root`, and write groups/, priors/ and plan.json to the working directory."""
    plan, priors = prepare_datasets(root, references, options, Path("groups"), threads)
    save_priors(priors, Path("priors"))
    write_json(plan, Path("plan.json"))


def prepare_datasets(
    root: Path, reference_path: Path | None, options: Options, groups_directory: Path, threads: int
) -> tuple[BeelinePlan, Priors]:
    """Write each dataset under `root` to `groups_directory`/<name>. Return the plan and the priors that it needs."""
    settings, references = options[BeelineSettings], ReferenceDirectory(reference_path) if reference_path else None
    if bool(settings.beeline_genes) != bool(settings.beeline_tfs):
        raise InputError("--beeline-genes and --beeline-tfs must be set together, but only one of them is set.")
    plan, datasets = _create_plan(options, references), find_datasets(root)
    # Without the references' TF list, every gene is a regulator.
    resolver = GeneSymbolResolver(aliases=references.vocabulary.aliases if references else {})
    tfs = read_tfs(require_existing_path(settings.beeline_tfs)) if settings.beeline_tfs else []
    shared_truths = _read_truths([require_existing_path(path) for path in settings.beeline_truth], {})
    for dataset in datasets:
        if not (truths := _read_truths(dataset.truths, shared_truths)):
            raise InputError(f"{dataset.matrix.parent} has no ground truth. Add refNetwork.csv or set --beeline-truth.")
        group = _open_group(dataset, resolver, options)
        for name, genes in _iter_gene_selections(dataset, group.genes.names, tfs, settings.beeline_genes):
            if (directory := groups_directory / name).exists():
                raise InputError(f"Two datasets in {root} have the same name '{name}'. Rename one directory.")
            names = _write_selected_genes(dataset, group, genes, directory)
            plan["warnings"] += _write_truths(truths, names, directory) + _write_stored_edges(dataset, names, directory)
            n_cells, n_branches = group.matrix.shape[0], group.cells.shape[1]
            plan["datasets"].append(DatasetSummary(dataset=name, cells=n_cells, genes=len(genes), branches=n_branches))
    return plan, references.load_priors(plan["priors"], options, threads) if references else Priors()


def _create_plan(options: Options, references: ReferenceDirectory | None) -> BeelinePlan:
    """Choose the methods and aggregators that `options` and `references` allow. The plan has no datasets yet."""
    requested = options[RunSettings].methods if "methods" in options.explicit_values else DEFAULT_BEELINE_METHODS
    excluded = [name for name, method in METHODS.items() if not method.is_self_contained]
    if external := [name for name in requested if name.lower() in excluded]:
        hint = "Score its edges with `netmox evaluate --beeline`."
        raise InputError(f"The BEELINE protocol does not run --methods {external[0]}. {hint}")
    priors, settings = references.available_priors if references else (), options[BeelineSettings]
    native_methods = [name for name in resolve_method_names(requested) if name not in excluded]
    plan = planning.plan_methods(native_methods, priors)
    methods, layers = plan["methods"], planning.select_layer_methods(plan["methods"])
    planning.check_aggregators(methods, options)
    aggregators = planning.plan_aggregators(methods, options)
    if "aggregate" not in options.explicit_values and len(layers) > 1:
        aggregators = {name: planning.get_published_name(name, methods) for name in AGGREGATORS}
    ppi_methods = [name for name in methods if "ppi" in METHODS[name].input_priors and "ppi" in priors]
    return BeelinePlan(
        methods=methods,
        priors=plan["priors"],
        warnings=plan["warnings"],
        layers=layers,
        aggregators=aggregators,
        read_string=[*ppi_methods, *aggregators.values()] if ppi_methods else [],
        references=references.manifest if references else {},
        datasets=[],
        settings={"beeline_genes": settings.beeline_genes, "beeline_tfs": Path(settings.beeline_tfs).name},
    )


def _read_truths(paths: list[Path], shared_truths: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return `shared_truths` together with the ground truths in `paths`, keyed by name."""
    truths = dict(shared_truths)
    for path in paths:
        if (name := derive_truth_name(path)) in truths:
            raise InputError(f"Two ground truth files have the same name '{name}'. Rename {path}.")
        truths[name] = read_ground_truth(path)
    return truths


def _open_group(dataset: Dataset, resolver: GeneSymbolResolver, options: Options) -> Group:
    """Open the normalised matrix of `dataset`, with each column of its PseudoTime.csv as a branch."""
    settings = options[ReadSettings]
    settings = settings.model_copy(update={"genes_in": "rows"}) if settings.genes_in == "auto" else settings
    cells = open_cell_matrix(dataset.matrix, resolver, settings, keep_names=True)
    group = build_normalised_group(cells, resolver, options[NormalisationSettings].effective_target_sum)
    if not dataset.pseudotime:
        return group
    times, barcodes = read_cell_table(dataset.pseudotime), cells.cell_table.index
    all_columns = PseudotimeSettings(pseudotime_key=tuple(times))
    return replace(group, cells=align_pseudotime_table(times, str(dataset.pseudotime), barcodes, all_columns))


def _iter_gene_selections(
    dataset: Dataset, genes: list[str], tfs: list[str], counts: tuple[int, ...]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a dataset name and indices into `genes` for each of the --beeline-genes `counts`, or once for all genes."""
    if not counts:
        yield dataset.name, np.arange(len(genes))
        return
    if not dataset.ordering:
        raise InputError(f"--beeline-genes needs a GeneOrdering.csv in {dataset.matrix.parent} or a parent directory.")
    ordering = read_gene_ordering(dataset.ordering)
    for count in dict.fromkeys(counts):
        selected = select_genes(genes, ordering, tfs, count)
        if not (find_symbol_indices([genes[gene] for gene in selected], tfs) >= 0).any():
            raise InputError(f"No TF of --beeline-tfs is in {dataset.matrix} and significant in {dataset.ordering}.")
        yield f"{dataset.name}_TFs+{count}", selected


def _write_selected_genes(dataset: Dataset, group: Group, genes: np.ndarray, directory: Path) -> list[str]:
    """Write the columns `genes` of `group` to `directory`, and return their names."""
    if group.matrix.shape[0] < 3:
        raise InputError(f"{dataset.matrix} has {group.matrix.shape[0]} cells, fewer than the minimum of 3.")
    if len(genes) ** 2 > MAX_PAIRS:
        raise InputError(
            f"{dataset.matrix}: the pairs of {len(genes):,} genes exceed the limit of {MAX_PAIRS:,} pairs. "
            "Use --beeline-genes 500."
        )
    gene_set = GeneSet(*([values[gene] for gene in genes] for values in vars(group.genes).values()))
    write_group_labels(directory, gene_set, group.cells)
    for block in map_blocks(group.matrix, lambda block, _, cells: block, threads=1, description="Selecting genes"):
        selected = block.to_csr(group.matrix.shape[1])[:, genes]
        rows = CsrBlock.from_arrays(selected.indptr, selected.indices, selected.data)
        pack_rows(rows, 0, selected.shape[0], len(genes)).append_to(directory)
    return gene_set.names


def _write_truths(truths: Mapping[str, pd.DataFrame], genes: list[str], directory: Path) -> list[str]:
    """Save the edges of `truths` between two different `genes`. Return a warning for each truth without such edges."""
    usable, name = {}, directory.name
    for label, truth in sorted(truths.items()):
        indices = find_symbol_indices(truth["source"].cat.categories.tolist(), genes)
        ends = np.array([indices[truth[end].cat.codes] for end in ("source", "target")])
        sources, targets = np.array(genes, dtype=object)[ends[:, (ends >= 0).all(axis=0) & (ends[0] != ends[1])]]
        if len(sources):
            usable[label] = GroundTruthSet.from_edges(pd.DataFrame({"source": sources, "target": targets}), {})
    if not usable:
        labels, examples = format_names(truths), format_names(genes, 3)
        raise InputError(f"No edge of the ground truth {labels} connects two genes of dataset {name} ({examples}).")
    GroundTruthCollection({"truth": usable}).save_npz(directory / TRUTHS_FILE)
    return [f"{name}: ground truth {label} has no edge between its genes" for label in sorted({*truths} - {*usable})]


def _write_stored_edges(dataset: Dataset, genes: list[str], directory: Path) -> list[str]:
    """Save the stored edges of `dataset` between `genes` as networks. Return a warning for each unusable file."""
    warnings = []
    for method, path in dataset.stored_edges.items():
        try:
            edges = read_edges(path)
            sources, targets = find_symbol_indices(edges.genes, genes)[[edges.sources, edges.targets]]
            if not (is_kept := (sources >= 0) & (targets >= 0) & (sources != targets)).any():
                raise InputError(f"{path.name} has no weighted edge between two genes of the dataset.")
            pairs = sources[is_kept] * len(genes) + targets[is_kept]
            ranking = Ranking.from_unsorted(pairs, compute_edge_magnitudes(edges)[is_kept])
            save_network(Network(ranking.pairs, ranking.scores), directory / f"{STORED_PREFIX}{method}.npz")
        except InputError as error:
            warnings.append(f"{directory.name}: skipped the stored edges of {method}. {error}")
    return warnings
