"""Evaluation and analysis of one group's networks against ground truth and gene sets."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from netmox.analysis.gene_sets import GeneSetLibrary
from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.evaluation.controls import CONTROL_PRIORS
from netmox.evaluation.ground_truth import GroundTruthCollection
from netmox.evaluation.scoring import MetricsRow
from netmox.io.files import write_json
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.evidence import read_evidence_edges
from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.fusion import EvidenceSettings
from netmox.workflow.group_batches import map_groups_concurrently
from netmox.workflow.steps.analyse import GroupAnalysis, analyse_group, load_gene_sets
from netmox.workflow.steps.evaluate import build_group_universe, evaluate_group, exclude_evidence, load_truths
from netmox.workflow.steps.infer import open_group
from netmox.workflow.task_io import load_networks, load_priors, save_priors

TRUTHS_FILE, GENE_SETS_FILE = "truths.npz", "knowledge.npz"


class GroupAssessment(GroupAnalysis):
    metrics: list[MetricsRow]


@dataclass(frozen=True)
class EvaluationReferences:
    """Ground truth, gene sets and the priors of the controls. No step that ranks edges receives them."""

    truths: GroundTruthCollection
    gene_sets: GeneSetLibrary
    priors: Priors

    @classmethod
    def from_reference_directory(
        cls, references: Path, options: Options, threads: int, loaded_priors: Priors | None = None
    ) -> Self:
        """Load the evaluation's inputs from `references`, reusing `loaded_priors` that match it and `options`."""
        reused_priors = {name: prior for name in CONTROL_PRIORS if (prior := getattr(loaded_priors or Priors(), name))}
        directory, truths, settings = ReferenceDirectory(references), load_truths(references), options[EvidenceSettings]
        other_priors = directory.load_priors(set(CONTROL_PRIORS) - reused_priors.keys(), options, threads)
        # Excluded for every method, so that one method's metrics do not depend on which others run.
        if truths and settings.evidence:
            evidence = read_evidence_edges(settings.evidence, settings.evidence_column)
            truths = exclude_evidence(truths, evidence, directory.vocabulary.aliases)
        if truths and settings.has_peaks and loaded_priors and loaded_priors.peak_links:
            reused_priors["peak_links"] = loaded_priors.peak_links
        elif truths and settings.has_peaks:
            from netmox.priors.peaks.links import read_linked_peaks

            with suppress(InputError):  # A run that reads the peaks reports the error.
                reused_priors["peak_links"] = read_linked_peaks(
                    settings, directory, directory.vocabulary, threads
                ).links
        return cls(truths, load_gene_sets(references), replace(other_priors, **reused_priors))

    def save(self, directory: Path) -> None:
        """Write the truth sets, gene sets and priors to `directory`."""
        save_priors(self.priors, directory / "priors")
        self.truths.save_npz(directory / TRUTHS_FILE)
        self.gene_sets.save(directory / GENE_SETS_FILE)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the truth sets, gene sets and priors from `directory`."""
        truths = GroundTruthCollection.load_npz(directory / TRUTHS_FILE)
        return cls(truths, GeneSetLibrary.load(directory / GENE_SETS_FILE), load_priors(directory / "priors"))


def assess_group(
    dataset: str,
    group: str,
    expression: Expression,
    networks: Mapping[str, Network],
    references: EvaluationReferences,
    options: Options,
    results: Path,
) -> GroupAssessment:
    """Write the group's analyses under `results`, and compute the metrics of its `networks`, keyed by method."""
    truths, priors = references.truths, references.priors
    arguments = dataset, group, expression, build_group_universe(expression, options), networks
    analysis = analyse_group(*arguments, references.gene_sets, truths, options, results, priors)
    return GroupAssessment(**analysis, metrics=evaluate_group(*arguments, priors, truths, options))


def assess_task_groups(dataset: str, groups: list[Path], options: Options, threads: int) -> None:
    """Assess the networks in a pipeline task's `scores/<group>/`, and write `assessed/<group>.json`."""
    references = EvaluationReferences.load(Path())

    def write_assessment(group: Path, group_threads: int) -> None:
        expression = open_group(group, options, group_threads, "cpu")
        networks = load_networks(Path("scores", group.name))
        assessment = assess_group(dataset, group.name, expression, networks, references, options, Path())
        write_json(assessment, Path("assessed", f"{group.name}.json"))

    list(map_groups_concurrently(write_assessment, groups, threads))
