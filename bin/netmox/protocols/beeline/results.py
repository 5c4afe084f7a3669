"""Scoring each dataset's networks, and writing the tables, report and manifest of a BEELINE run."""

import logging
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.evaluation.ground_truth import GroundTruthCollection
from netmox.io.files import read_json, write_json
from netmox.io.results.layout import FORMAT_VERSION, MANIFEST_PATH, REPORT_PATH, get_network_path
from netmox.io.tables import write_table
from netmox.protocols.beeline.page import build_beeline_page
from netmox.protocols.beeline.prepare import STORED_PREFIX, TRUTHS_FILE, BeelinePlan
from netmox.protocols.beeline.scoring import (
    ScoreRow,
    average_scores,
    index_ground_truth,
    is_string_network,
    score_networks,
)
from netmox.protocols.beeline.settings import BEELINE_STEPS
from netmox.runtime.errors import InputError, format_names
from netmox.runtime.version import __version__
from netmox.runtime.warning_summary import summarise_warnings
from netmox.settings.base import Options
from netmox.settings.consensus import MuxgrnSettings
from netmox.workflow.steps.infer import open_group
from netmox.workflow.task_io import load_networks

log = logging.getLogger(__name__)

MODE = "beeline"


class DatasetScores(TypedDict):
    dataset: str
    rows: list[ScoreRow]
    warnings: list[str]


def score_staged_networks(dataset: str, directory: Path, plan_path: Path, options: Options) -> None:
    """Score the networks in ./scores for the `dataset` prepared in `directory`, and write ./scored.json."""
    expression, networks = open_group(directory, options, 1, "cpu"), load_networks(Path("scores"))
    scores = score_dataset(dataset, directory, expression, networks, read_json(plan_path), options)
    write_json(scores, Path("scored.json"))


def score_dataset(
    dataset: str, path: Path, expression: Expression, inferred: dict[str, Network], plan: BeelinePlan, options: Options
) -> DatasetScores:
    """Score the `inferred` networks, and those stored in the group directory `path`, against its ground truths."""
    genes, networks, warnings = expression.group.genes.names, {}, []
    for name, network in sorted(inferred.items()):
        warnings += [f"{dataset}, {name}: {network.note}"] if network.note else []
        if len(network.pairs):
            # Index by all genes: a constant gene is in no network, but its true edges still count.
            sources, targets = (expression.columns[end] for end in expression.split_pairs(network.pairs))
            networks[name] = Network(sources * len(genes) + targets, network.weights.astype(np.float32))
    networks |= load_networks(path, f"{STORED_PREFIX}*.npz")
    truth_sets = GroundTruthCollection.load_npz(path / TRUTHS_FILE).kinds["truth"]
    truths = {label: index_ground_truth(truth, genes) for label, truth in truth_sets.items()}
    excluded = [name for name in networks if name in plan["read_string"]]
    circular = [label for label, truth in truths.items() if excluded and is_string_network(label, truth)]
    warnings += [f"Not scored against {label}, as STRING was an input: {format_names(excluded)}" for label in circular]
    kinds = dict.fromkeys(plan["methods"], "method") | dict.fromkeys(plan["aggregators"].values(), "aggregator")
    density, aggregates = options[MuxgrnSettings].muxgrn_density, plan["aggregators"].values()
    rows = [
        row | {"dataset": dataset, "kind": kinds.get(str(row["method"]), "stored")}
        for row in score_networks(networks, truths, layers=plan["layers"], aggregates=aggregates, density=density)
        if not (row["method"] in excluded and row["truth"] in circular)
    ]
    return DatasetScores(dataset=dataset, rows=rows, warnings=warnings)


def write_results(results: list[DatasetScores], plan: BeelinePlan, options: Options, directory: Path) -> None:
    """Write evaluation/, the report and the manifest to `directory`. They do not depend on the order of `results`."""
    results = sorted(results, key=lambda result: result["dataset"])
    warnings = list(dict.fromkeys(text for source in (plan, *results) for text in source["warnings"]))
    if not (rows := [row for result in results for row in result["rows"]]):
        raise InputError(f"No network has edges to score. {'; '.join(warnings[:4])}.")
    for warning in summarise_warnings(warnings):
        log.warning("%s", warning)
    keys = ["dataset", "truth", "pairs", "kind", "method"]
    scores = pd.DataFrame(rows).astype({"new_true_edges": float}).sort_values(keys, ignore_index=True)
    scores = scores[[*keys, *scores.columns.drop(keys)]]
    tables = {"evaluation/beeline.tsv": scores, "evaluation/beeline_summary.tsv": average_scores(scores)}
    for name, table in tables.items():
        write_table(table, directory / name)
    build_beeline_page(scores, pd.DataFrame(plan["datasets"]), warnings).write_html(directory / REPORT_PATH)

    names = [*plan["methods"], *plan["aggregators"].values()]
    network_paths = [get_network_path(result["dataset"], "all", name) for result in results for name in names]
    files = sorted([*tables, REPORT_PATH, *network_paths])
    sections = (options[section].model_dump() for section in BEELINE_STEPS["beeline_rankers"])
    settings = {name: value for section in sections for name, value in section.items()}
    settings |= plan["settings"] | {"methods": plan["methods"], "aggregate": list(plan["aggregators"])}
    manifest = {"format_version": FORMAT_VERSION, "netmox": __version__, "mode": MODE, "warnings": warnings}
    manifest |= {"preset": options.preset, "settings": settings, "references": plan["references"]}
    write_json(manifest | {"datasets": plan["datasets"], "files": files}, directory / MANIFEST_PATH)
