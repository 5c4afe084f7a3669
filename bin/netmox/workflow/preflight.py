"""The validation that precedes a run's first full pass over the cells. `netmox check` reports it, and stops."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from netmox.io.samplesheet import AnnDataSample, Sample, read_datasets
from netmox.io.symbols import GeneSymbolResolver
from netmox.methods.registry import collect_input_priors
from netmox.preprocessing.dataset import Dataset
from netmox.priors.directory import ReferenceDirectory
from netmox.priors.tfs import read_tfs
from netmox.runtime.errors import InputError
from netmox.settings.base import Options, format_flag
from netmox.settings.fusion import EvidenceSettings
from netmox.settings.run import RunSettings, get_explicit_methods
from netmox.settings.scenic import ArboretoSettings
from netmox.settings.sources import SourceSettings
from netmox.workflow.context import RunContext, prepare_run
from netmox.workflow.plan import select_runnable_methods
from netmox.workflow.steps.check import DatasetReport, check_dataset, open_dataset_for_methods

OPTIONS_ALLOWED_WITH_REFERENCES = {
    *("species", "no_download", "mirror"),
    *("download_retries", "download_timeout", "download_time_limit"),
}

type RunInput = str | Path | AnnDataSample


@dataclass(frozen=True)
class PreflightResult:
    datasets: dict[str, list[Sample]]
    references: Path
    context: RunContext


class InputReport(TypedDict):
    """The result of `netmox.check`."""

    datasets: list[DatasetReport]
    methods: list[str]
    warnings: list[str]


def run_preflight(input: RunInput, references: str | Path | None, options: Options, threads: int) -> PreflightResult:
    """Resolve a run's inputs, and open each dataset, so that an error in the last one does not wait for the first."""
    result = _resolve_inputs(input, references, options, threads)
    if references or options[SourceSettings].no_download:  # Otherwise they were opened before the downloads.
        for samples in list(result.datasets.values())[1:]:
            _open_quietly(samples, result.context.vocabulary, options)
    return result


def check_input(input: RunInput, references: str | Path | None, options: Options, threads: int) -> InputReport:
    """Report on each dataset of `input`. Without `references`, genes are compared only with a local --tfs file."""
    if references:
        result = _resolve_inputs(input, references, options, threads)
        datasets, vocabulary = result.datasets, result.context.vocabulary
        methods, warnings = result.context.plan["methods"], result.context.plan["warnings"]
    else:
        (methods, warnings), datasets, tfs = _select_methods(options), read_datasets(input), options[SourceSettings].tfs
        vocabulary = GeneSymbolResolver(read_tfs(Path(tfs)) if tfs and "://" not in tfs else None)
    opened_datasets = (_open_quietly(samples, vocabulary, options) for samples in datasets.values())
    reports = [check_dataset(dataset, vocabulary, options, threads) for dataset in opened_datasets]
    return InputReport(datasets=reports, methods=methods, warnings=warnings)


def list_source_options(options: Options) -> list[str]:
    """List the explicitly set options that apply only to building references."""
    allowed_names = OPTIONS_ALLOWED_WITH_REFERENCES | ({"genome"} if options[EvidenceSettings].has_peaks else set())
    return sorted(options.explicit_values.keys() & SourceSettings.model_fields.keys() - allowed_names)


def reject_source_options(options: Options) -> None:
    """Raise an InputError if an option that builds references is set. Call it when --references is given."""
    if flags := ", ".join(map(format_flag, list_source_options(options))):
        hint = " To scan the peaks of a multiome file, also pass it to --open-chromatin." * (flags == "--genome")
        raise InputError(
            f"Give --references or {flags}, not both. `netmox references` builds a reference directory.{hint}"
        )


def _resolve_inputs(input: RunInput, references: str | Path | None, options: Options, threads: int) -> PreflightResult:
    """Read the samplesheet `input`, validate or build the references, and plan the methods."""
    (methods, warnings), datasets = _select_methods(options), read_datasets(input)
    if references:
        directory = _validate_references(references, options)
    else:
        directory = _build_references(datasets.values(), methods, options, threads)
    return PreflightResult(datasets, directory, prepare_run(directory, methods, warnings, options, threads))


def _open_quietly(samples: list[Sample], vocabulary: GeneSymbolResolver, options: Options) -> Dataset:
    """Open and validate the dataset of `samples` without logging the decisions about its files."""
    return open_dataset_for_methods(get_explicit_methods(options), samples, vocabulary, options, quiet=True)


def _select_methods(options: Options) -> tuple[list[str], list[str]]:
    """Return the methods of --methods whose software is installed, and a warning for each one that is dropped."""
    requested_methods, scenic_python = options[RunSettings].network_methods, options[ArboretoSettings].scenic_python
    return select_runnable_methods(requested_methods, get_explicit_methods(options), options, scenic_python)


def _validate_references(references: str | Path, options: Options) -> Path:
    """Return the path of the reference directory `references`, after checking that no option contradicts it."""
    reject_source_options(options)
    directory, species = ReferenceDirectory(references), options[SourceSettings].species
    if "species" in options.explicit_values and species != directory.manifest["species"]:
        raise InputError(f"--species is {species}, but {references} was built for {directory.manifest['species']}.")
    return directory.path


def _build_references(datasets: Iterable[list[Sample]], methods: list[str], options: Options, threads: int) -> Path:
    """Build, in the cache, the references that `methods` and the evaluation read. Return their directory."""
    from netmox.workflow.steps.references import build_cached_references

    if not options[SourceSettings].no_download:
        # The TF list is small, and reveals an error in the input before gigabytes are downloaded.
        tf_references = ReferenceDirectory(build_cached_references((), options, threads, include_truth_sets=False))
        for samples in datasets:
            _open_quietly(samples, tf_references.vocabulary, options)
    is_evaluated = not options[RunSettings].networks_only
    return build_cached_references(collect_input_priors(methods), options, threads, include_truth_sets=is_evaluated)
