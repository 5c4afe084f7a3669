"""Evaluation of any tool's edge list against truth sets, with the controls that the other inputs allow."""

import logging
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from netmox.core.expression import Expression
from netmox.evaluation.beeline import compute_beeline_metrics
from netmox.evaluation.control_warnings import iter_control_warnings
from netmox.evaluation.controls import CONTROL_PRIORS, build_control_rankings
from netmox.evaluation.external_edges import align_to_matrix, align_to_truths, find_regulators, match_on_regulators
from netmox.evaluation.ground_truth import GroundTruthCollection, GroundTruthSet
from netmox.evaluation.ranking import Ranking
from netmox.evaluation.scoring import score_rankings
from netmox.evaluation.universe import iter_ground_truth_edges
from netmox.io.edges.edge_list import EdgeInput, EdgeList, has_column, read_edges
from netmox.io.edges.ground_truth import read_ground_truth
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.group import Group
from netmox.preprocessing.single_group import build_normalised_group
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.evidence import read_evidence_edges
from netmox.priors.tfs import read_tfs
from netmox.runtime.errors import InputError
from netmox.runtime.progress import show_progress
from netmox.runtime.threads import resolve_thread_count
from netmox.settings.base import Options, format_flag
from netmox.settings.cells import NormalisationSettings, ReadSettings
from netmox.settings.evaluation import EDGE_LIST_SECTIONS, EdgeListSettings, EvaluationSettings
from netmox.settings.run import CorrelationSettings
from netmox.settings.sources import SourceSettings
from netmox.workflow.steps.evaluate import build_metrics_table, exclude_evidence, load_truths
from netmox.workflow.steps.evaluate_held_out import evaluate_held_out

log = logging.getLogger(__name__)

NO_MATRIX_WARNING = (
    "Without --matrix there is no Pearson or prior_only control, and random targets are matched on their number of "
    "known regulators, not on expression. That control is often weaker"
)
EVIDENCE_COLUMN = "from_evidence"
TRUTH_OPTIONS = ("truth", "evidence", "evidence_column", "species", "top_k", "control_bins", "control_draws", "beeline")


@show_progress()
def evaluate_edges(
    edges: EdgeInput,
    truth: EdgeInput | Iterable[EdgeInput] = (),
    *,
    matrix: Any = None,
    held_out: Any = None,
    references: str | Path | None = None,
    tfs: str | Path | None = None,
    evidence: EdgeInput | None = None,
    species: str | None = None,
    min_detected: int | None = None,
    threads: int | None = None,
    **option_values: Any,
) -> pd.DataFrame:
    """Implement `netmox.evaluate`: return a row per truth set and K or, with `held_out`, per predictor count."""
    options, threads = Options(option_values, EDGE_LIST_SECTIONS), resolve_thread_count(threads)
    settings, bin_count = options[EdgeListSettings], options[EvaluationSettings].control_bins
    correlation = Options({"min_detected": min_detected, "preset": options.preset}, ())[CorrelationSettings]
    if tfs is not None and (references is not None or (matrix is None and held_out is None)):
        raise InputError(
            "--tfs names the regulators of the Pearson control. Give it with --matrix or --held-out, not --references."
        )
    directory = None if references is None else ReferenceDirectory(references)
    vocabulary = directory.vocabulary if directory else GeneSymbolResolver(None if tfs is None else read_tfs(Path(tfs)))
    name = "edges" if isinstance(edges, pd.DataFrame) else _get_file_stem(edges).removesuffix("_control")
    if held_out is not None:
        _reject_truth_options(
            {"truth": _list_sources(truth) or None, "evidence": evidence, "species": species, **option_values}
        )
        edge_list = _read_ranked_edges(edges, settings)
        priors = (
            directory.load_priors(CONTROL_PRIORS, options, threads) if directory and matrix is not None else Priors()
        )
        table = evaluate_held_out(
            edge_list,
            held_out,
            matrix,
            _set_default_tfs(vocabulary, edge_list),
            priors,
            options,
            min_detected=correlation.min_detected,
            threads=threads,
        )
        table.insert(0, "method", name)
        return table
    if "sample_key" in options.explicit_values:
        raise InputError("--sample-key requires --held-out.")
    truths = _read_truths(truth, directory, species or (directory.manifest["species"] if directory else None))
    edge_list = _read_ranked_edges(edges, settings)
    if evidence_edges := _read_evidence(edges, evidence, settings.evidence_column):
        truths = exclude_evidence(truths, evidence_edges, vocabulary.aliases)
    full_universe, full_ranking = align_to_truths(edge_list, truths, vocabulary)
    controls: dict[str, Ranking] = {}
    if matrix is None:
        log.warning(NO_MATRIX_WARNING)
        ranking, truth_edges = full_ranking, match_on_regulators(truths, full_universe, bin_count)
    else:
        priors = directory.load_priors(CONTROL_PRIORS, options, threads) if directory else Priors()
        group = _open_matrix(matrix, edge_list, vocabulary, options)
        expression = Expression(group, **correlation.model_dump(), threads=threads)
        controls = build_control_rankings(expression, priors, options)
        universe, ranking, controls = align_to_matrix(edge_list, controls, expression, vocabulary, bin_count)
        universe = universe.exclude_evidence(truths)
        controls = {name: universe.drop_excluded(control) for name, control in controls.items()}
        ranking, truth_edges = universe.drop_excluded(ranking), iter_ground_truth_edges(truths, universe)

    table = build_metrics_table(score_rankings({name: ranking}, controls, truth_edges, options[EvaluationSettings]))
    table.insert(3, "random_targets", "known_regulators" if matrix is None else "matched")
    if settings.beeline:
        full_truths = iter_ground_truth_edges(truths, full_universe)
        scores = {label: compute_beeline_metrics(full_ranking, true_edges) for label, true_edges in full_truths}
        table = table.join(pd.DataFrame.from_dict(scores, orient="index"), on="truth")
        table.loc[table["method"] != name, table.columns.str.startswith("beeline")] = np.nan
    control_label = ["random targets with as many known regulators"] if matrix is None else []
    for warning in iter_control_warnings(table, *control_label):
        log.warning("%s", warning)
    return table


def _get_file_stem(path: str | Path) -> str:
    """Return the file name of `path` without `.gz` and without its extension."""
    return Path(Path(path).name.removesuffix(".gz")).stem


def _reject_truth_options(values: Mapping[str, Any]) -> None:
    """Raise an InputError if `values` sets an option that only applies to truth sets."""
    if flags := [format_flag(name) for name in TRUTH_OPTIONS if values.get(name) is not None]:
        raise InputError(f"--held-out uses no truth set, so it cannot be combined with {', '.join(flags)}.")


def _list_sources(truth: EdgeInput | Iterable[EdgeInput]) -> list[EdgeInput]:
    return [truth] if isinstance(truth, str | Path | pd.DataFrame) else list(truth or ())


def _read_truths(
    truth: EdgeInput | Iterable[EdgeInput], directory: ReferenceDirectory | None, species: str | None
) -> GroundTruthCollection:
    """Read the files or DataFrames in `truth` or, if there are none, the truth sets of the reference `directory`."""
    if not (sources := _list_sources(truth)):
        if directory and (stored_truths := load_truths(directory.path)):
            return stored_truths
        raise InputError(
            "No ground truth was given. Give --truth, or --references with validation or ChIP sets. "
            "--held-out needs neither."
        )
    aliases = directory.vocabulary.aliases if directory else {}
    settings = Options({"species": species or None}, [SourceSettings])[SourceSettings]
    truth_sets: dict[str, GroundTruthSet] = {}
    for number, source in enumerate(sources, 1):
        if isinstance(source, pd.DataFrame):
            name, table = f"table_{number}", _parse_truth_frame(source, settings)
        else:
            name, table = _get_file_stem(source), read_ground_truth(source, settings)
        truth_sets[f"{name}_{number}" if name in truth_sets else name] = GroundTruthSet.from_edges(table, aliases)
    return GroundTruthCollection({"united" if len(truth_sets) > 1 else next(iter(truth_sets)): truth_sets})


def _parse_truth_frame(truth: pd.DataFrame, settings: SourceSettings) -> pd.DataFrame:
    """Parse `truth` through a temporary file, so that labels, confidence levels and complexes count as in a file."""
    if truth.iloc[:, :2].isna().any(axis=None):
        raise InputError("--truth has a missing gene name. If a gene is called NA, read it with keep_default_na=False.")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "truth.tsv"
        truth.to_csv(path, sep="\t", index=False, header=all(isinstance(name, str) for name in truth.columns))
        return read_ground_truth(path, settings)


def _read_evidence(edges: EdgeInput, evidence: EdgeInput | None, column: str) -> EdgeList | None:
    """Read the pairs that the method received: from `evidence`, or from the `from_evidence` column of `edges`."""
    if evidence is not None:
        return read_evidence_edges(evidence, column)
    if column:
        raise InputError("--evidence-column requires --evidence.")
    if not has_column(edges, EVIDENCE_COLUMN):
        return None
    log.info(
        "Excluding edges with %s above 0. To exclude all of the method's evidence, give --evidence", EVIDENCE_COLUMN
    )
    return read_edges(edges, score_column=EVIDENCE_COLUMN, rank_by="magnitude")


def _read_ranked_edges(source: EdgeInput, settings: EdgeListSettings) -> EdgeList:
    """Read the edges of `source`, and warn if they have no order."""
    edges = read_edges(source, score_column=settings.score_column, rank_by=settings.rank_by)
    if not len(edges.scores):
        log.warning("%s has no edges, so every precision is 0 and every predictor is random", edges.label)
    elif not edges.is_ranked:
        log.warning(
            "%s has no distinct scores, so all edges tie. If sorted best first, pass --rank-by row", edges.label
        )
    return edges


def _set_default_tfs(vocabulary: GeneSymbolResolver, edges: EdgeList) -> GeneSymbolResolver:
    """Return `vocabulary`, with the sources of `edges` as its TFs if it has no TF list."""
    if vocabulary.tfs is not None:
        return vocabulary
    if not edges.genes:
        raise InputError(f"{edges.label} has no edges, so the controls have no TFs. Give --tfs or --references.")
    return replace(vocabulary, tfs=[edges.genes[gene] for gene in find_regulators(edges)])


def _open_matrix(matrix: Any, edges: EdgeList, vocabulary: GeneSymbolResolver, options: Options) -> Group:
    """Open `matrix` as one normalised group. If `vocabulary` has no TF list, its TFs are the sources of `edges`."""
    vocabulary = _set_default_tfs(vocabulary, edges)
    cells = open_cell_matrix(matrix, vocabulary, options[ReadSettings])
    if cells.kind == "scaled":
        raise InputError(
            f"--matrix {cells.label} has only scaled values, but the random control needs mean expression. "
            "Pass counts or log values."
        )
    return build_normalised_group(cells, vocabulary, options[NormalisationSettings].effective_target_sum)
