"""Agreement of the regulons of random halves of a dataset, their precision, and the calibration of `stability`.

    python benchmarks/regulon_stability.py --references DIRECTORY [--datasets pbmc3k,kang_ifnb] [--seeds 2,3,4]

Each half is preprocessed on its own. The baseline is `fusion_local` on the working genes, with 5 TFs per target.
"""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path

import anndata
import five_sets
import numpy as np
import pandas as pd
from five_sets import format_table

from netmox.core.expression import Expression
from netmox.evaluation.universe import bin_by_expression
from netmox.io.samplesheet import read_datasets
from netmox.methods.fusion import fusion_local
from netmox.preprocessing.dataset import open_dataset
from netmox.preprocessing.study import load_all_genes, load_study
from netmox.regulons.inference import infer_regulons, pool_groups
from netmox.regulons.selection import select_edges
from netmox.settings.base import Options
from netmox.settings.evaluation import EvaluationSettings
from netmox.settings.fusion import FusionSettings
from netmox.settings.run import CorrelationSettings
from netmox.settings.study import RegulonSettings
from netmox.workflow.context import RunContext, load_run_context
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.preprocess import preprocess_dataset

DEFAULTS = Options({}, RUN_SECTIONS)
STABILITY_BOUNDS = (0, 0.4, 0.6, 0.8, 0.95, 1)


def infer_both(cells: anndata.AnnData, context: RunContext) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """Return the regulons of `cells` and the mean of each possible target, for the baseline and for netmox."""
    with tempfile.TemporaryDirectory() as name:
        directory, resolver = Path(name), context.vocabulary
        cells.write_h5ad(path := directory / "cells.h5ad")
        dataset = open_dataset(read_datasets(path)["cells"], resolver, DEFAULTS)
        paths = directory / "study", directory / "groups"
        preprocess_dataset(
            dataset,
            resolver,
            DEFAULTS,
            study_directory=paths[0],
            groups_directory=paths[1],
            output_directory=directory,
            threads=1,
        )
        study = load_study(*paths)
        all_genes_study = load_all_genes(study, paths[0])
        working, all_genes = (
            Expression(pool_groups(part), **DEFAULTS[CorrelationSettings].model_dump(), is_pooled=True)
            for part in (study, all_genes_study)
        )
        network = fusion_local.infer_network(working, context.priors, FusionSettings())
        regulons = infer_regulons(all_genes_study, context.priors, DEFAULTS, 1)
    is_activating, names = network.weights > 0, np.array(working.names)
    tfs, targets = working.split_pairs(network.pairs[is_activating])
    size_limits, settings = np.full(len(working.tfs), len(names)), RegulonSettings(regulon_tfs_per_target=5)
    kept = select_edges(tfs, targets, network.weights[is_activating], size_limits, settings)
    baseline = pd.DataFrame({"source": names[working.tfs[tfs[kept]]], "target": names[targets[kept]]})
    return {
        "`fusion_local`": (baseline, pd.Series(working.statistics.mean, working.names)),
        "netmox": (regulons, pd.Series(all_genes.statistics.mean, all_genes.names)),
    }


def find_shared_edges(edges: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """Return a mask of the rows of `edges` that `other` also has."""
    first, second = (pd.MultiIndex.from_frame(table[["source", "target"]]) for table in (edges, other))
    return first.isin(second)


def compare_halves(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float, float, float]:
    """Return shared edges over the mean size, the Jaccard index, the former with permuted TFs, and the mean size."""
    shared_count, mean_size = find_shared_edges(first, second).sum(), (len(first) + len(second)) / 2
    sources, rng = second["source"].unique(), np.random.default_rng(0)
    permutations = (dict(zip(sources, rng.permutation(sources), strict=True)) for _ in range(10))
    permuted = [find_shared_edges(first, second.assign(source=second["source"].map(m))).sum() for m in permutations]
    jaccard = shared_count / (2 * mean_size - shared_count)
    return 100 * shared_count / mean_size, 100 * jaccard, 100 * np.mean(permuted) / mean_size, mean_size


def format_precision(regulons: pd.DataFrame, means: pd.Series, truth: Mapping[str, set[str]]) -> str:
    """Format the precision of the regulons whose TF is in `truth`, and that of random targets of equal `means`."""
    bins, rates = bin_by_expression(means.to_numpy(), EvaluationSettings().control_bins), []
    for tf, targets in regulons[regulons["source"].isin(truth)].groupby("source")["target"]:
        is_true, indices = means.index.isin(truth[tf]), means.index.get_indexer(targets)
        bin_rates = np.bincount(bins, is_true) / np.maximum(np.bincount(bins), 1)
        rates.append([is_true[indices], bin_rates[bins[indices]]])
    return "{:.1f} ({:.1f})".format(*100 * np.hstack(rates).mean(axis=1)) if rates else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--references", type=Path, required=True, help="built from five_sets.REFERENCE_SOURCES")
    parser.add_argument("--datasets", default="pbmc3k,kang_ifnb", help="test datasets, separated by commas")
    parser.add_argument("--seeds", default="2,3,4", help="one per split; the constants were chosen on 0 and 1")
    arguments = parser.parse_args()
    five_sets.require_data()
    context = load_run_context(arguments.references, ["fusion_local"], DEFAULTS, 1)
    truths = [
        pd.DataFrame(list(edges)).groupby(0)[1].agg(set).to_dict() for edges in five_sets.load_ground_truths().values()
    ]
    rows, calibration_rows = [], []
    for name in arguments.datasets.split(","):
        cells, splits = anndata.read_h5ad(five_sets.EXPRESSION_DIRECTORY / name / f"{name}.h5ad"), []
        for seed in map(int, arguments.seeds.split(",")):
            order = np.random.default_rng(seed).permutation(cells.n_obs)
            splits.append([infer_both(cells[np.sort(order[half::2])].copy(), context) for half in (0, 1)])
        for method, (regulons, means) in infer_both(cells, context).items():
            agreement = np.mean([compare_halves(first[method][0], second[method][0]) for first, second in splits], 0)
            counts = regulons["source"].nunique(), len(regulons), regulons["target"].nunique()
            precisions = [format_precision(regulons, means, truth) for truth in truths]
            rows.append([f"`{name}`", method, *(f"{value:.0f}" for value in (*agreement, *counts)), *precisions])
        pairs = [[half["netmox"][0] for half in split[::step]] for split in splits for step in (1, -1)]
        edges = pd.concat(first.assign(is_shared=find_shared_edges(first, second)) for first, second in pairs)
        shares = edges.groupby(pd.cut(edges["stability"], STABILITY_BOUNDS, include_lowest=True), observed=False)
        means = shares[["is_shared", "stability"]].mean().to_numpy()
        calibration_rows.append([f"`{name}`", *(f"{actual:.2f} ({predicted:.2f})" for actual, predicted in means)])
    header = ["Set", "Regulons of", "Shared, %", "Jaccard, %", "Shared, TFs permuted", "Edges in a half", "Regulons"]
    header += ["Edges", "Targets", "Curated", "Perturbation", "ChIP"]
    print(format_table("Halves, then all cells, with precision in % (matched control)", header, rows))
    header = ["Set", *(f"To {bound}" for bound in STABILITY_BOUNDS[1:])]
    print(format_table("Share of edges that the other half has (mean `stability`)", header, calibration_rows))


if __name__ == "__main__":
    main()
