"""The local executor: the pipeline's steps in a loop on one machine, with checkpoints."""

import logging
import shutil
import time
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from netmox.chromatin.accessibility import apply_measurements
from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.io.files import sanitise_file_name
from netmox.io.output_directory import stage_output_directory
from netmox.io.results.layout import MANIFEST_PATH, REPORT_PATH, RESULT_DIRECTORIES
from netmox.io.samplesheet import AnnDataSample, Sample
from netmox.preprocessing.summary import DatasetSummary
from netmox.priors.derived import Priors
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import limit_blas_threads
from netmox.runtime.warning_summary import merge_logged_warnings
from netmox.settings.base import Options
from netmox.settings.run import RunSettings, get_explicit_methods
from netmox.workflow.checkpoints import Checkpoints, compute_run_key
from netmox.workflow.context import RunContext
from netmox.workflow.group_batches import map_groups_concurrently
from netmox.workflow.plan import needs_dataset_statistics, require_within_limits
from netmox.workflow.steps.aggregate import aggregate_group
from netmox.workflow.steps.check import open_dataset_for_methods
from netmox.workflow.steps.infer import (
    NetworkSummary,
    create_method_runner,
    open_group,
    publish_network,
    requires_serial_execution,
)
from netmox.workflow.steps.preprocess import preprocess_dataset
from netmox.workflow.steps.summarise import StepSummaries, merge_summaries, summarise_run
from netmox.workflow.task_io import load_network, load_priors, save_network
from netmox.workflow.versions import write_versions

if TYPE_CHECKING:
    from netmox.workflow.steps.assess import EvaluationReferences, GroupAssessment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocalExecutor:
    references: Path
    context: RunContext
    options: Options
    threads: int
    device: str

    @limit_blas_threads()
    def run(self, datasets: dict[str, list[Sample]], outdir: Path) -> None:
        """Process `datasets` into `outdir`, resuming an interrupted run that had the same inputs and options."""
        samples = [sample for dataset_samples in datasets.values() for sample in dataset_samples]
        inputs = [path for sample in samples for path in (sample.path, sample.cells) if path] + self.options.input_files
        parameters = datasets, self.options.effective_values, self.context.plan, self.device
        # An object has no mtime.
        is_resumable = not (self.options.objects or any(isinstance(sample, AnnDataSample) for sample in samples))
        with (
            merge_logged_warnings(),
            stage_output_directory(
                outdir,
                manifest=MANIFEST_PATH,
                managed_paths=RESULT_DIRECTORIES if self._networks_only else (*RESULT_DIRECTORIES, REPORT_PATH),
                inputs=inputs,
                mode="networks",
                resume_key=compute_run_key([*inputs, *self._reference_files], *parameters) if is_resumable else None,
            ) as results,
        ):
            checkpoints, summaries = Checkpoints(results.parent / "done"), []
            for dataset, dataset_samples in datasets.items():
                work_directory = results.parent / "datasets" / sanitise_file_name(dataset)
                step = partial(self._process_dataset, dataset, dataset_samples, results, work_directory)
                summaries.append(checkpoints.load_or_compute(work_directory.name, step))
                shutil.rmtree(work_directory, ignore_errors=True)
            write_versions("netmox run", results / "pipeline_info" / "versions.yml")
            references = self._evaluation_references
            gene_sets, truths = (references.gene_sets, references.truths) if references else (None, None)
            summarise_run(merge_summaries(summaries), self.context.plan, gene_sets, truths, self.options, results)
        log.info("Results are in %s%s", outdir, "" if self._networks_only else f". Start with {outdir / REPORT_PATH}")

    @property
    def _networks_only(self) -> bool:
        return self.options[RunSettings].networks_only

    @property
    def _reference_files(self) -> list[Path]:
        """The source files in the reference directory, which may also contain the results."""
        roles = tuple({key.partition("/")[0] for key in self.context.plan["references"]["sources"]})
        return sorted(path for path in self.references.iterdir() if path.name.startswith(roles))

    @cached_property
    def _evaluation_references(self) -> "EvaluationReferences | None":
        if self._networks_only:
            return None
        from netmox.workflow.steps.assess import EvaluationReferences

        arguments = self.references, self.options, self.threads, self.context.priors
        return EvaluationReferences.from_reference_directory(*arguments)

    def _process_dataset(
        self, dataset: str, samples: list[Sample], results: Path, work_directory: Path
    ) -> StepSummaries:
        """Preprocess one dataset in `work_directory`, infer its network and regulons, and process its groups."""
        checkpoints, groups, vocabulary = (
            Checkpoints(work_directory),
            work_directory / "groups",
            self.context.vocabulary,
        )
        is_pooled = not self._networks_only or needs_dataset_statistics(self.context.plan["methods"], self.options)
        study, statistics = work_directory / "study" if is_pooled else None, work_directory / "statistics"

        def preprocess_samples() -> DatasetSummary:
            shutil.rmtree(work_directory, ignore_errors=True)
            cells = open_dataset_for_methods(get_explicit_methods(self.options), samples, vocabulary, self.options)
            return preprocess_dataset(
                cells,
                vocabulary,
                self.options,
                groups_directory=groups,
                study_directory=study,
                output_directory=results,
                threads=self.threads,
                stores_products=is_pooled and self.device == "cpu",
            )

        summary = checkpoints.load_or_compute("preprocessed", preprocess_samples)
        summaries = StepSummaries(datasets=[summary], networks=[], groups=[], studies=[])
        directories = [groups / row["group"] for row in summary["groups"] if not row["skipped"]]
        if study and directories and (self.context.plan["methods"] or self.context.priors.peak_links):
            from netmox.workflow.steps.dataset_network import infer_dataset_network

            infer_network = partial(infer_dataset_network, dataset, study, groups, self.context.priors, self.options)
            infer_network = partial(infer_network, statistics_directory=statistics, output_directory=results)
            summaries["studies"].append(
                checkpoints.load_or_compute("pooled", partial(infer_network, threads=self.threads))
            )
        measured = load_priors(statistics)
        priors = replace(self.context.priors, peak_measurements=measured.peak_measurements)
        if study and directories and not self._networks_only:
            from netmox.workflow.steps.study import analyse_study

            arguments = dataset, study, groups, priors, self.options, results, self.threads
            summaries["studies"].append(checkpoints.load_or_compute("analysed", partial(analyse_study, *arguments)))
        if not self.context.plan["methods"]:
            return summaries
        priors = replace(priors, dataset=measured.dataset)
        step = partial(self._process_group, dataset, results, priors, self._evaluation_references)
        is_serial = requires_serial_execution(self.device, self.context.plan["methods"])
        group_summaries = map_groups_concurrently(step, directories, self.threads, is_serial=is_serial)
        return merge_summaries([summaries, *track_progress(group_summaries, len(directories), f"{dataset}: groups")])

    def _process_group(
        self,
        dataset: str,
        results: Path,
        priors: Priors,
        references: "EvaluationReferences | None",
        group: Path,
        threads: int,
    ) -> StepSummaries:
        """Publish one group's networks and, if there are `references`, evaluate and analyse them."""
        methods, checkpoints = self.context.plan["methods"], Checkpoints(group / "done")
        aggregators = {name: aggregator for aggregator, name in self.context.plan["aggregators"].items()}
        network_names = [*methods, *aggregators]
        priors = apply_measurements(priors, "group", group.name)
        # Lazy, so that a group whose checkpoints all exist is not opened.
        get_runner = cache(lambda: create_method_runner(methods, get_expression(), priors, self.options))

        @cache
        def get_expression() -> Expression:
            expression = open_group(group, self.options, threads, self.device)
            require_within_limits(get_explicit_methods(self.options), expression)
            return expression

        def load_saved_networks(names: list[str]) -> dict[str, Network]:
            return {name: load_network(group / f"{name}.npz") for name in names}

        def infer_and_publish(name: str) -> NetworkSummary:
            start_time, expression = time.perf_counter(), get_expression()
            if name in aggregators:
                network = aggregate_group(aggregators[name], load_saved_networks(methods), expression, self.options)
            else:
                network = get_runner()(name)
            if references or aggregators:
                save_network(network, group / f"{name}.npz")
            summary = publish_network(dataset, group.name, name, network, expression, self.options, results)
            seconds = time.perf_counter() - start_time
            log.info("%s/%s: %s gave %d edges (%.1f s)", dataset, group.name, name, summary["edges"], seconds)
            return summary

        def assess_networks(references: "EvaluationReferences") -> "GroupAssessment":
            from netmox.workflow.steps.assess import assess_group

            networks = load_saved_networks(network_names)
            return assess_group(dataset, group.name, get_expression(), networks, references, self.options, results)

        networks = [checkpoints.load_or_compute(name, partial(infer_and_publish, name)) for name in network_names]
        summaries = StepSummaries(datasets=[], networks=networks, groups=[], studies=[])
        if references:
            summaries["groups"].append(checkpoints.load_or_compute("assessed", partial(assess_networks, references)))
            for name in network_names:
                (group / f"{name}.npz").unlink(missing_ok=True)
        return summaries
