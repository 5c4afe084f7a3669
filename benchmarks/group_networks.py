"""Measure the size, precision and overlap of the groups' networks on real datasets, and their edges in null studies."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import anndata
import null_studies
import numpy as np
from calibration import INTERFERON_TFS, Calibration
from five_sets import EXPRESSION_DIRECTORY, REFERENCE_SOURCES, Edges, format_table, load_ground_truths, require_data

import netmox
from netmox.core.expression import Expression
from netmox.methods.fusion.prior_only import score_all_pairs
from netmox.preprocessing.dataset import open_dataset
from netmox.settings.base import Options
from netmox.settings.fusion import FusionSettings
from netmox.workflow.preflight import run_preflight
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.dataset_network import infer_dataset_network
from netmox.workflow.steps.infer import open_group, run_method
from netmox.workflow.steps.preprocess import preprocess_dataset
from netmox.workflow.task_io import load_priors, save_priors

TOP_EDGE_COUNT = 100
DESIGNS: dict[str, dict[str, Any]] = {
    "kang_ifnb": {"group_by": "cell_type", "contrast": "condition:CTRL"},
    "ipsc_cardiomyocyte": {"timepoint_key": "day"},
    "hsmm": {"timepoint_key": "hours"},
    "onek1k_donors": {"group_by": "cell_type"},
    "kang_8_donors": {"contrast": "condition:CTRL"},
}
type TopEdges = dict[str, list[tuple[str, str]]]


def rank_group_edges(path: Path, references: Path, **option_values: Any) -> dict[str, TopEdges]:
    """Return the top edges of each group of the matrix `path`, by ranker."""
    options = Options({"methods": "fusion", "networks_only": True} | option_values, RUN_SECTIONS)
    preflight, rankings = run_preflight(path, references, options, 1), defaultdict[str, TopEdges](dict)
    resolver, priors = preflight.context.vocabulary, preflight.context.priors
    with tempfile.TemporaryDirectory() as name:
        groups, study, statistics = (Path(name, part) for part in ("groups", "study", "statistics"))
        common: dict[str, Any] = {"output_directory": Path(name), "threads": 1}
        dataset = open_dataset(preflight.datasets[path.stem], resolver, options)
        preprocess_dataset(dataset, resolver, options, groups_directory=groups, study_directory=study, **common)
        infer_dataset_network(path.stem, study, groups, priors, options, statistics_directory=statistics, **common)
        save_priors(priors, statistics)
        dataset_priors = load_priors(statistics)
        for group in sorted(groups.iterdir()):
            expression = open_group(group, options, 1, "cpu")
            for label, method, method_priors in (
                ("fusion", "fusion", dataset_priors),
                ("fusion_local", "fusion_local", dataset_priors),
                ("fusion --independent-groups", "fusion", priors),
            ):
                network = run_method(method, expression, method_priors, options)
                rankings[label][group.name] = select_top_edges(expression, network.pairs, np.abs(network.weights))
            control = score_all_pairs(expression, priors, options[FusionSettings])
            rankings["prior_only"][group.name] = select_top_edges(expression, *control)
    return rankings


def select_top_edges(expression: Expression, pairs: np.ndarray, scores: np.ndarray) -> list[tuple[str, str]]:
    columns = expression.get_pair_columns(pairs[np.argsort(-scores, kind="stable")[:TOP_EDGE_COUNT]])
    symbols = expression.group.genes.symbols
    return [(symbols[source], symbols[target]) for source, target in zip(*columns, strict=True)]


def summarise_groups(groups: TopEdges, truths: dict[str, Edges]) -> list[str]:
    """Format a row of the table. A network with fewer than TOP_EDGE_COUNT edges has misses for the rest."""
    edge_sets = [set(edges) for edges in groups.values()]
    precisions = [np.mean([len(edges & truth) for edges in edge_sets]) / TOP_EDGE_COUNT for truth in truths.values()]
    overlaps = [len(a & b) / max(len(a | b), 1) for a, b in combinations(edge_sets, 2)]
    leaders = {name: Counter(tf for tf, _ in edges).most_common(1)[0][0] for name, edges in groups.items() if edges}
    conditions = Counter(name.rpartition("_")[2] for name, tf in leaders.items() if tf in INTERFERON_TFS)
    return [
        f"{sum(len(edges) == TOP_EDGE_COUNT for edges in edge_sets)} of {len(groups)}",
        *(f"{precision:.1%}" for precision in precisions),
        f"{np.median(overlaps):.2f}",
        f"{conditions['STIM']}, {conditions['CTRL']}",
    ]


def simulate_null_studies(calibration: Calibration) -> Iterator[tuple[str, anndata.AnnData]]:
    """Yield studies of independent genes, each with a label and the column `group`."""
    for rng in calibration.create_generators():
        cells = null_studies.simulate_depth_only(calibration.means[:5000], rng, 2000, 0.8)
        yield (
            "random groups",
            anndata.AnnData(cells.X, cells.obs.assign(group=rng.choice(list("ABCD"), 2000)), cells.var),
        )
        cells.obs["group"] = np.asarray(cells.X.sum(axis=1)).ravel().argsort().argsort() // 500
        yield "groups by depth", cells
        cells = null_studies.simulate_donor_effects(calibration.means[:3000], rng, 8, 250, 0.25)
        cells.obs["group"] = cells.obs["condition"]
        yield "groups of four donors", cells
        for donor_count in (2, 3, 8):
            cells = null_studies.simulate_donor_effects(calibration.means[:3000], rng, donor_count, 250, 0.25)
            cells.obs["group"] = cells.obs["donor"]
            yield f"{donor_count} groups of one donor", cells


def count_null_edges(calibration: Calibration, directory: Path) -> dict[str, list[int]]:
    """Return, by kind of null study, the number of distinct top edges of fusion in each run."""
    counts = defaultdict(list)
    for label, cells in simulate_null_studies(calibration):
        cells.write_h5ad(directory / "null.h5ad")
        groups = rank_group_edges(directory / "null.h5ad", calibration.references, group_by="group")["fusion"]
        counts[label].append(len(set().union(*groups.values())))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--references", type=Path, help="A human reference directory. If unset, one is built.")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    require_data()
    with tempfile.TemporaryDirectory() as directory:
        references = arguments.references or netmox.references(
            Path(directory, "human"), no_download=True, **REFERENCE_SOURCES
        )
        truths = load_ground_truths()
        header = ["Ranker", "Groups with 100 edges", *truths, "Median Jaccard", "Led by interferon TFs (STIM, CTRL)"]
        for name, design in DESIGNS.items():
            rankings = rank_group_edges(EXPRESSION_DIRECTORY / name / f"{name}.h5ad", references, **design)
            rows = ([f"`{ranker}`", *summarise_groups(groups, truths)] for ranker, groups in rankings.items())
            print(format_table(name, header, rows), flush=True)
        counts = count_null_edges(Calibration(references, range(arguments.seeds)), Path(directory))
        print(format_table("Null studies", ["Study", "Edges per run"], ([k, str(v)] for k, v in counts.items())))


if __name__ == "__main__":
    main()
