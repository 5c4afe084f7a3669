"""`fusion` on the five sets: precision beside the controls, what each term adds, and other data. Prints Markdown.

    python benchmarks/fusion.py --work fusion_work [--peers aenetmox,grnboost2,scenic]

The references, the groups and the peers' networks stay in the work directory, and later calls reuse them.
"""

import argparse
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import five_sets
import numpy as np
import pandas as pd
from five_sets import format_table

import netmox
from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.evaluation.controls import build_control_rankings
from netmox.evaluation.ground_truth import GroundTruthSet
from netmox.evaluation.metrics import compute_top_k_metrics
from netmox.evaluation.random_targets import compute_random_control
from netmox.evaluation.ranking import Ranking
from netmox.evaluation.universe import EdgeUniverse, GroundTruthEdges, bin_by_expression
from netmox.io.samplesheet import read_datasets
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.dataset import open_dataset
from netmox.priors.derived import Priors
from netmox.priors.tfs import read_tfs
from netmox.settings.base import Options
from netmox.settings.evaluation import EvaluationSettings
from netmox.simulation.network import STUDY_SIZES
from netmox.workflow.context import load_run_context
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.infer import open_group, run_method
from netmox.workflow.steps.preprocess import preprocess_dataset
from netmox.workflow.steps.simulate import SAMPLESHEET_FILE, SOURCE_FILES, simulate_study
from netmox.workflow.task_io import load_network, save_network

TUNING, CONFIRMATION = ("pbmc3k", "hsmm", "hHep"), ("kang_ifnb", "ipsc_cardiomyocyte")
TERMS = ("correlation", "abundance", "motif", "enrichment", "crowding", "partners", "tf_degree", "target_degree")
FUSION_METHODS, CONTROLS = ("fusion", "fusion_local"), ("prior_only", "pearson", "degree")
MOUSE_DIRECTORY, BEELINE_DIRECTORY = (
    five_sets.DATA_DIRECTORY / "references" / "mouse",
    five_sets.EXPRESSION_DIRECTORY / "beeline",
)
DEFAULTS, EVALUATION = Options({}, RUN_SECTIONS), EvaluationSettings(control_draws=100)


@dataclass(frozen=True)
class GroupCase:
    """One group of cells, the priors that a method may read, and the ground truths that it may not."""

    expression: Expression
    priors: Priors
    truths: dict[str, GroundTruthEdges]

    def rank_edges(self, method: str, **options: Any) -> Ranking:
        if method in ("degree", "prior_only"):
            return build_control_rankings(self.expression, self.priors, Options(options, RUN_SECTIONS))[method]
        return convert_to_ranking(run_method(method, self.expression, self.priors, Options(options, RUN_SECTIONS)))

    def compute_metrics(self, ranking: Ranking, k: int = 100) -> np.ndarray:
        """Return each truth's precision and matched control in % for the top `k` of `ranking`, then its TF count."""
        top, values = ranking.select_top_k(k), []
        for truth in self.truths.values():
            metrics = compute_top_k_metrics(top, truth)
            values += [metrics["precision"], compute_random_control(top, truth, 0, EVALUATION)["precision_random"]]
        return np.append(100 * np.array(values), metrics["tfs"])


def convert_to_ranking(network: Network) -> Ranking:
    return Ranking(network.pairs, np.abs(network.weights).astype(np.float32))


def build_truth_sets(truths: Mapping[str, five_sets.Edges]) -> dict[str, GroundTruthSet]:
    tables = {name: pd.DataFrame(sorted(edges), columns=["source", "target"]) for name, edges in truths.items()}
    return {name: GroundTruthSet.from_edges(table, {}) for name, table in tables.items()}


def read_pairs(path: Path, separator: str = ",") -> five_sets.Edges:
    table = pd.read_csv(path, sep=separator, keep_default_na=False)
    return set(zip(table.iloc[:, 0], table.iloc[:, 1], strict=True))


def load_group_cases(
    path: Path,
    directory: Path,
    vocabulary: GeneSymbolResolver,
    priors: Priors,
    truths: Mapping[str, GroundTruthSet],
    **options: Any,
) -> dict[str, GroupCase]:
    """Preprocess the dataset at `path` into `directory`, unless it is cached, and return its groups by name."""
    settings, cases = Options(options, RUN_SECTIONS), {}
    if not (directory / "done").exists():
        directory.mkdir(parents=True)
        dataset = open_dataset(next(iter(read_datasets(path).values())), vocabulary, settings)
        preprocess_dataset(
            dataset, vocabulary, settings, groups_directory=directory, output_directory=directory, threads=1
        )
        (directory / "done").touch()
    for genes in sorted(directory.glob("*/genes.json")):
        expression = open_group(genes.parent, settings, 1, "cpu")
        bins = bin_by_expression(expression.statistics.mean, EVALUATION.control_bins)
        universe = EdgeUniverse(expression.symbols, expression.tfs, bins)
        cases[genes.parent.name] = GroupCase(
            expression, priors, {k: GroundTruthEdges.from_truth_set(v, universe) for k, v in truths.items()}
        )
    return cases


def load_references(directory: Path, methods: Sequence[str], **sources: Any) -> tuple[GeneSymbolResolver, Priors]:
    """Build references from `sources` unless `directory` exists. Return its resolver and the priors of `methods`."""
    if not directory.exists():
        netmox.references(directory, no_download=True, threads=1, **sources)
    context = load_run_context(directory, methods, DEFAULTS, 1)
    return context.vocabulary, context.priors


def format_mean_metrics(metrics: Iterable[np.ndarray]) -> list[str]:
    """Average the `compute_metrics` results `metrics`, and format `precision (control)` per truth and the TF count."""
    *values, tfs = np.mean(list(metrics), axis=0)
    return [*(f"{precision:.1f} ({control:.1f})" for precision, control in np.reshape(values, (-1, 2))), f"{tfs:.1f}"]


def load_peer_ranking(method: str, case: GroupCase, directory: Path) -> Ranking:
    """Return the ranking of `case` by `method`, running it only if `directory` has no cached network."""
    if not (path := directory / f"{method}.npz").exists():
        print(f"Running {method} on {directory.name}", file=sys.stderr)
        options, base_argument = {}, {}
        if method == "scenic":
            options["scenic_realign_motifs"] = False  # As pySCENIC chooses the targets.
            load_peer_ranking("grnboost2", case, directory)
            base_argument["base"] = load_network(directory / "grnboost2.npz")
        save_network(
            run_method(method, case.expression, case.priors, Options(options, RUN_SECTIONS), **base_argument), path
        )
    return convert_to_ranking(load_network(path))


HEADER = ("Curated", "Perturbation", "ChIP", "TFs")


def format_comparison(
    main_cases: Mapping[str, GroupCase], rankings: Mapping[str, Mapping[str, Ranking]]
) -> Iterator[str]:
    """Yield Markdown tables of the precision of `rankings`, by method and dataset, on `main_cases`."""
    for k in (100, 500):
        yield format_table(
            f"Precision in the top {k}, %: mean of the five sets (matched control)",
            ["Ranking", *HEADER],
            (
                [
                    f"`{name}`",
                    *format_mean_metrics(
                        main_cases[dataset].compute_metrics(by_dataset[dataset], k) for dataset in main_cases
                    ),
                ]
                for name, by_dataset in rankings.items()
            ),
        )
    yield format_table(
        "Each set, top 100",
        ["Set", "Role", "Ranking", *HEADER],
        (
            [
                f"`{dataset}`",
                "tuning" if dataset in TUNING else "confirmation",
                f"`{name}`",
                *format_mean_metrics([main_cases[dataset].compute_metrics(rankings[name][dataset])]),
            ]
            for dataset in (*TUNING, *CONFIRMATION)
            for name in (*FUSION_METHODS, "prior_only")
        ),
    )


def format_ablation(main_cases: Mapping[str, GroupCase]) -> str:
    """Return a Markdown table of fusion's precision on `main_cases` with each term or prior removed."""

    def format_row(label: str, cases: Mapping[str, GroupCase], method: str = "fusion", **options: Any) -> list[str]:
        metrics = {name: case.compute_metrics(case.rank_edges(method, **options)) for name, case in cases.items()}
        return [
            label,
            *format_mean_metrics(map(metrics.__getitem__, TUNING)),
            *format_mean_metrics(map(metrics.__getitem__, CONFIRMATION)),
        ]

    def replace_priors(**priors: None) -> dict[str, GroupCase]:
        return {name: replace(case, priors=replace(case.priors, **priors)) for name, case in main_cases.items()}

    rows = [
        format_row("`fusion`", main_cases),
        *(format_row(f"without `from_{term}`", main_cases, "fusion", **{f"fusion_{term}": 0}) for term in TERMS),
        format_row("no interactions (`fusion_local`)", replace_priors(ppi=None)),
        format_row("no motifs", replace_priors(motifs=None)),
        format_row("expression alone", replace_priors(motifs=None, ppi=None)),
        format_row("`prior_only`", main_cases, "prior_only"),
        format_row("`prior_only` without `from_crowding`", main_cases, "prior_only", fusion_crowding=0),
    ]
    header = [
        f"{part}: {HEADER[0].lower()}" if not i else name
        for part in ("Tuning", "Confirmation")
        for i, name in enumerate(HEADER)
    ]
    return format_table("What each term adds, top 100", ["Ranking", *header], rows)


def format_other_data(
    work_directory: Path,
    main_cases: Mapping[str, GroupCase],
    vocabulary: GeneSymbolResolver,
    truths: Mapping[str, GroundTruthSet],
) -> Iterator[str]:
    """Yield Markdown tables of precision on data outside `main_cases`: human subsets, mouse and simulated cells."""

    def format_cases(title: str, header: Sequence[str], parts: Mapping[str, Sequence[GroupCase]]) -> str:
        rows = (
            [label, f"`{name}`", *format_mean_metrics(case.compute_metrics(case.rank_edges(name)) for case in cases)]
            for label, cases in parts.items()
            for name in (*FUSION_METHODS, *CONTROLS)
        )
        return format_table(title, ["Data", "Ranking", *header], rows)

    def load_kang_groups(group_by: str) -> dict[str, GroupCase]:
        directory = work_directory / "groups" / f"kang_by_{group_by}"
        return load_group_cases(
            five_sets.DATASET_PATHS["kang_ifnb"], directory, vocabulary, priors, truths, group_by=group_by
        )

    priors = main_cases["kang_ifnb"].priors
    ppi = five_sets.HUMAN_DIRECTORY / "STRING_v12.0_ge700_edges_partly_scored.tsv.gz"
    ppi_v12 = load_references(
        work_directory / "references_v12", FUSION_METHODS, tfs=five_sets.REFERENCE_SOURCES["tfs"], ppi=ppi
    )[1].ppi
    types = load_kang_groups("cell_type")
    monocytes = [types.pop(name) for name in list(types) if name.startswith("CD14")]
    human = {
        "The five sets, STRING v12": [
            replace(case, priors=replace(priors, ppi=ppi_v12)) for case in main_cases.values()
        ],
        **{f"`kang_ifnb`, {name}": [case] for name, case in load_kang_groups("condition").items()},
        "`kang_ifnb`, CD14 monocytes": monocytes,
        f"`kang_ifnb`, {len(types)} other cell types": list(types.values()),
    }
    yield format_cases("Other human groups and references, top 100", HEADER, human)

    # The test data lack full mouse promoters and PPI links, so those of the same human symbols are used.
    mouse_tfs, mouse = GeneSymbolResolver(read_tfs(MOUSE_DIRECTORY / "AnimalTFDB3_Mus_musculus_TF.txt.gz")), {}
    curated = five_sets.load_curated_edges(
        MOUSE_DIRECTORY / "trrust_rawdata.mouse.tsv.gz", MOUSE_DIRECTORY / "dorothea_mm_A-E.tsv.gz"
    )
    for name, directory in {
        "mESC": BEELINE_DIRECTORY / "mESC" / "TFs+500",
        "mHSC-L": BEELINE_DIRECTORY / "mHSC-L" / "TFs+1000",
    }.items():
        chip = {kind: read_pairs(directory / f"{kind}-ChIP-network.csv") for kind in ("NonSpecific", "Specific")}
        mouse_truths = build_truth_sets({"curated": {(a.upper(), b.upper()) for a, b in curated}, **chip})
        groups = load_group_cases(
            directory / "ExpressionData.csv.gz", work_directory / "groups" / name, mouse_tfs, priors, mouse_truths
        )
        mouse[name] = list(groups.values())
    header = ["Curated", "Non-specific ChIP", "Cell-type ChIP", "TFs"]
    yield format_cases("Mouse cells with human promoters and links, top 100", header, mouse)

    if not (study := work_directory / "simulated").exists():
        simulate_study(study, STUDY_SIZES["small"], threads=1)
    sources = {role: study / SOURCE_FILES[role] for role in five_sets.REFERENCE_SOURCES}
    simulated_references = load_references(
        work_directory / "references_simulated", FUSION_METHODS, species="simulated", **sources
    )
    planted = build_truth_sets({"planted": read_pairs(study / "planted_network.tsv", "\t")})
    groups = load_group_cases(
        study / SAMPLESHEET_FILE, work_directory / "groups" / "simulated", *simulated_references, planted
    )
    yield format_cases(
        "The simulated study, top 100", ["Planted", "TFs"], {f"{len(groups)} timepoints": list(groups.values())}
    )


def format_timing(main_cases: Mapping[str, GroupCase]) -> str:
    """Return a Markdown table of the CPU seconds of fusion and AENetMoX on each of `main_cases`."""

    def measure_seconds(case: GroupCase, method: str) -> str:
        uncached_case = replace(case, expression=Expression(case.expression.group, min_detected=30))
        start_time = time.process_time()
        uncached_case.rank_edges(method, seeds=1)
        return f"{time.process_time() - start_time:.2f}"

    methods = (*FUSION_METHODS, "aenetmox")
    main_cases["hHep"].rank_edges("aenetmox", seeds=1, epochs=1)  # Excludes the import of torch from the timings.
    rows = ([f"`{name}`", *(measure_seconds(case, method) for method in methods)] for name, case in main_cases.items())
    return format_table(
        "CPU seconds, correlations included", ["Set", "`fusion`", "`fusion_local`", "`aenetmox`, one seed"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="cache directory for references and networks")
    parser.add_argument("--peers", default="aenetmox", help="methods to compare with, separated by commas")
    arguments = parser.parse_args()
    five_sets.require_data()
    work_directory, peers = arguments.work, [name for name in arguments.peers.split(",") if name]
    work_directory.mkdir(parents=True, exist_ok=True)

    vocabulary, priors = load_references(
        work_directory / "references", [*FUSION_METHODS, *peers], **five_sets.REFERENCE_SOURCES
    )
    truths = build_truth_sets(five_sets.load_ground_truths())
    directories = {name: work_directory / "groups" / name for name in five_sets.DATASET_PATHS}
    main_cases = {
        name: load_group_cases(path, directories[name], vocabulary, priors, truths)["all"]
        for name, path in five_sets.DATASET_PATHS.items()
    }
    rankings = {
        method: {name: main_cases[name].rank_edges(method) for name in main_cases}
        for method in (*FUSION_METHODS, *CONTROLS)
    }
    for method in peers:
        rankings[method] = {name: load_peer_ranking(method, main_cases[name], directories[name]) for name in main_cases}
    print(
        *format_comparison(main_cases, rankings),
        format_ablation(main_cases),
        *format_other_data(work_directory, main_cases, vocabulary, truths),
        format_timing(main_cases),
        sep="\n",
    )


if __name__ == "__main__":
    try:
        main()
    except netmox.InputError as error:
        sys.exit(f"Error: {error}")
