"""Validate a launch request, and assemble its plan."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from netmox.consensus.registry import resolve_aggregators
from netmox.io.results.layout import MANIFEST_PATH, REPORT_PATH, RESULT_DIRECTORIES
from netmox.methods.registry import METHODS, depends_on_pyscenic, resolve_method_names
from netmox.priors.manifest import EVALUATION_SUFFIXES, MANIFEST_FILE, PRIOR_FILES
from netmox.runtime.errors import InputError
from netmox.settings.base import Options, Sections
from netmox.settings.consensus import AggregateSettings
from netmox.settings.run import RunSettings
from netmox.workflow.launch.models import DatasetPlan, InputFile, LaunchPlan, LaunchRequest
from netmox.workflow.launch.parameter_summary import format_parameter_summary
from netmox.workflow.launch.planner import Planner
from netmox.workflow.pipeline_parameters import (
    PIPELINE_ONLY_SECTIONS,
    ExecutionParameters,
    InputOutputParameters,
    validate_parameters,
)
from netmox.workflow.plan import check_aggregators
from netmox.workflow.preflight import list_source_options, reject_source_options
from netmox.workflow.publish import OutputPlan, check_output_directory
from netmox.workflow.sections import REFERENCE_SECTIONS, RUN_SECTIONS

TRAINED_AGGREGATORS = ["muxgrn"]


def plan_launch(
    request: LaunchRequest, sheet: Path | None, protocol_steps: Mapping[str, Sections], source_digest: str
) -> LaunchPlan:
    """Validate `request`, and plan its run.

    `sheet` is the staged --input, if it is a small file. `protocol_steps` has the sections that each step of the modes
    beeline and structinfer reads.
    """
    sections = dict.fromkeys([*RUN_SECTIONS, *(section for step in protocol_steps.values() for section in step)])
    options = validate_parameters(request.parameters, tuple(sections))
    _check_parameter_combinations(options)
    parameters, execution = options[InputOutputParameters], options[ExecutionParameters]
    planner = Planner(request, options, source_digest)
    settings = options[RunSettings]
    methods = resolve_method_names(settings.network_methods if parameters.mode == "networks" else settings.methods)
    datasets: list[DatasetPlan] = []
    match parameters.mode:
        case "references":
            steps = {"references": planner.plan_step(REFERENCE_SECTIONS)}
        case "beeline":
            steps = planner.plan_beeline_steps(protocol_steps)
        case "structinfer":
            steps = planner.plan_structinfer_steps(protocol_steps)
        case "networks":
            check_aggregators(methods, options)
            steps, datasets = planner.plan_network_steps(methods), planner.plan_datasets(sheet)
    input_location = parameters.input and planner.register_input(parameters.input, "--input")
    references = parameters.references and planner.register_input(parameters.references, "--references")
    return LaunchPlan(
        steps=steps,
        methods={name: planner.plan_method(name) for name in METHODS},
        selected_methods=methods,
        trained_aggregators=TRAINED_AGGREGATORS,
        datasets=datasets,
        input=input_location,
        references=references,
        preset=options.preset,
        input_files=[InputFile(location=location, origin=origin) for location, origin in planner.origins.items()],
        images=_list_images(options, methods),
        uses_gpu=execution.gpu,
        groups_per_task=execution.groups_per_task,
        output=check_output_directory(
            _plan_output(request.output_directory, options), map(Path, planner.origins), is_stub=request.is_stub
        ),
        parameter_summary=format_parameter_summary(options, (*PIPELINE_ONLY_SECTIONS, *sections)),
    )


def _check_parameter_combinations(options: Options) -> None:
    """Raise InputError if the parameters conflict with each other or with --mode."""
    parameters, cache_directory = options[InputOutputParameters], options[ExecutionParameters].cache_dir
    if parameters.references:
        reject_source_options(options)
    if parameters.references and re.match("(?i)(https?|ftp)://", parameters.references):
        raise InputError("--references is an HTTP or FTP URL, expected a directory that can be listed. Download it.")
    if cache_directory and re.match(r"(?!file:)\w+://", cache_directory):
        raise InputError(f"--cache-dir is '{cache_directory}', expected a directory on a local or shared file system.")
    if parameters.simulate and (parameters.input or parameters.references or list_source_options(options)):
        raise InputError(
            "The test profiles simulate their data, so they take no --input, --references or sources such as --tfs."
        )
    if parameters.simulate and parameters.mode == "references":
        raise InputError("--mode references builds real references, so it takes no test profile.")
    if parameters.mode == "networks" and not (parameters.input or parameters.simulate):
        raise InputError("Set --input to a samplesheet or a matrix, or use `-profile test` for simulated data.")
    if parameters.mode == "beeline" and not parameters.input:
        raise InputError("--mode beeline needs --input, a directory in BEELINE's layout.")
    if parameters.mode == "structinfer" and (parameters.input or "methods" in options.explicit_values):
        raise InputError("--mode structinfer takes --grid-methods and --grid-data, not --methods or --input.")


def _list_images(options: Options, methods: Sequence[str]) -> list[str]:
    """List the container images that the run needs besides the CPU image."""
    mode = options[InputOutputParameters].mode
    selected = [METHODS[name] for name in methods if mode == "networks"]
    aggregators = resolve_aggregators(options[AggregateSettings].aggregate)
    supports_gpu = (
        mode in ("beeline", "structinfer")
        or any(method.gains_from_gpu for method in selected)
        or any(name in TRAINED_AGGREGATORS for name in aggregators)
    )
    images = ["cuda"] if supports_gpu and options[ExecutionParameters].gpu else []
    needs_pyscenic = mode == "networks" and any(depends_on_pyscenic(name, options) for name in methods)
    return [*images, "scenic"] if needs_pyscenic else images


def _plan_output(directory: Path, options: Options) -> OutputPlan:
    """Return the manifest and the top-level paths that the run's --mode writes to `directory`."""
    mode = options[InputOutputParameters].mode
    if mode == "references":
        manifest, managed_paths = MANIFEST_FILE, [MANIFEST_FILE, *PRIOR_FILES.values(), *EVALUATION_SUFFIXES]
    else:
        manifest = MANIFEST_PATH
        managed_paths = [*RESULT_DIRECTORIES] + ([] if options[RunSettings].networks_only else [REPORT_PATH])
    return OutputPlan(
        directory=directory,
        manifest=manifest,
        managed_paths=managed_paths,
        mode=None if mode == "references" else mode,
        publish_mode=options[ExecutionParameters].publish_dir_mode,
    )
