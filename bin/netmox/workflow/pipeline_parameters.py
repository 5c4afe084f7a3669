"""The parameters that only the Nextflow pipeline takes, and the validation of all its parameters."""

import re
from typing import Any, Literal

from pydantic import Field

from netmox.runtime.errors import InputError
from netmox.settings.base import Options, Section, Sections, format_flag

SITE_PARAMETER = re.compile(
    r"(config_profile|custom_config|igenomes)_.*|max_(cpus|memory|time)|hostnames|project|clusterOptions"
)
"""Parameters that nf-core's institutional configs set, and that netmox ignores."""
SLURM_NAME = r"^[A-Za-z0-9_.,:+-]+$"
DIRECTORY = {"format": "directory-path"}

type Mode = Literal["networks", "references", "beeline", "structinfer"]
type PublishMode = Literal["copy", "link", "symlink", "rellink"]
type ParameterValues = dict[str, str | list[str]]


def _define_parameter(
    default: Any, description: str, help_text: str, schema: dict[str, Any] | None = None, **limits: Any
) -> Any:
    """Return a field. `help_text` and the keywords in `schema` are copied to nextflow_schema.json."""
    return Field(
        default, description=description, json_schema_extra={"help_text": help_text} | (schema or {}), **limits
    )


class InputOutputParameters(Section):
    title = "Input and output"
    input: str | None = _define_parameter(
        None,
        "A samplesheet, or one matrix.",
        "The sheet needs the columns dataset and path. It may have sample, timepoint, timepoint_key and cells; "
        "any other column annotates the file's cells.",
        {"format": "path", "exists": True, "mimetype": "text/csv", "fa_icon": "fas fa-file-csv"},
    )
    outdir: str = _define_parameter(
        "results",
        "The output directory.",
        "An earlier run's results there are replaced. Default: results.",
        DIRECTORY | {"fa_icon": "fas fa-folder-open"},
    )
    references: str | None = _define_parameter(
        None,
        "A reference directory.",
        "From `netmox references` or `--mode references`. If unset, the run builds what its methods need.",
        DIRECTORY,
    )
    mode: Mode = _define_parameter(
        "networks",
        "The workflow to run.",
        "networks, the default, infers networks. references builds a reference directory in --outdir. beeline runs "
        "BEELINE's protocol on the directory in --input. structinfer runs the trajectory benchmark.",
    )
    preset: Literal["default", "paper", "pyscenic"] = _define_parameter(
        "default", "A set of defaults.", "The profiles paper and pyscenic set it. An explicit parameter overrides it."
    )
    simulate: Literal["small", "full"] | None = _define_parameter(
        None, "Run on a simulated study instead of --input.", "The profiles test and test_full set it."
    )


class ExecutionParameters(Section):
    title = "Execution"
    cache_dir: str | None = _define_parameter(
        None,
        "The download cache, shared by all runs.",
        "Default: NETMOX_CACHE_DIR, or else ~/.cache/netmox.",
        DIRECTORY,
    )
    target_parts: int = _define_parameter(
        0,
        "Split each group's targets over this many tasks, for grnboost2, genie3 and arboreto.",
        "The result is the same for any number. Default: 0, which scales with the group's size.",
        ge=0,
        le=1000,
    )
    groups_per_task: int = _define_parameter(
        32,
        "Maximum number of groups per task, for the quick methods and the evaluation.",
        "The result is the same for any number. Groups that share a task hold at most 2 GB of cells. Default: 32.",
        ge=1,
        le=1000,
    )
    gpu: bool = _define_parameter(
        False,
        "Run the methods that support it on an NVIDIA GPU.",
        "The profile gpu sets it. A GPU task that finds no GPU fails.",
    )
    gpu_tasks: int = _define_parameter(
        2, "Maximum concurrent GPU tasks.", "Default: 2, which fit a 6 GB card; with the profile slurm, 100.", ge=1
    )
    container_registry: str | None = _define_parameter(
        None,
        "The registry prefix of your site's images, such as registry.example.org/netmox.",
        "If unset, only images built by `make images` are used, and nothing is pulled.",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:/-]*$",
    )
    sif_dir: str | None = _define_parameter(
        None,
        "The directory of the SIF files, for Singularity and Apptainer.",
        "Default: containers/sif in the pipeline's directory, where `make sifs` writes them.",
        DIRECTORY,
    )
    publish_dir_mode: PublishMode = _define_parameter(
        "copy",
        "How networks, analyses and processed cells are published to --outdir.",
        "link copies a file that cannot be hard-linked, as in a container. Default: copy.",
    )


class SlurmParameters(Section):
    title = "Slurm"
    slurm_queue: str | None = _define_parameter(None, "The partition.", "Default: the cluster's.", pattern=SLURM_NAME)
    slurm_account: str | None = _define_parameter(
        None, "The account to charge.", "Default: the user's default account.", pattern=SLURM_NAME
    )
    slurm_gpu_queue: str | None = _define_parameter(
        None, "The partition for GPU tasks.", "Default: --slurm_queue.", pattern=SLURM_NAME
    )
    slurm_gpu_gres: str = _define_parameter(
        "gpu:1", "The generic resource that a GPU task requests.", "Default: gpu:1.", pattern=SLURM_NAME
    )


class GenericParameters(Section):
    title = "Generic"
    help: bool = _define_parameter(False, "List the parameters.", "No task is run.")
    version: bool = _define_parameter(False, "Print the version.", "No task is run.")


PIPELINE_ONLY_SECTIONS: Sections = (InputOutputParameters, ExecutionParameters, SlurmParameters, GenericParameters)


def validate_parameters(parameters: ParameterValues, step_sections: Sections) -> Options:
    """Validate Nextflow's `parameters` against the pipeline's sections and `step_sections`, reporting every error."""
    sections = (*PIPELINE_ONLY_SECTIONS, *step_sections)
    fields = {name: field for section in sections for name, field in section.model_fields.items()}
    file_options = {name for section in sections for name in section.get_file_options()}
    values = {
        name: ",".join(value) if isinstance(value, list) and name not in file_options else value
        for name, value in parameters.items()
        if not SITE_PARAMETER.fullmatch(name)
    }
    # Nextflow sets a parameter that has no value to true.
    empty_names = [
        name
        for name in values
        if values[name] in ("", "true") and name in fields and fields[name].annotation is not bool
    ]
    errors = [f"{format_flag(name)} needs a value." for name in empty_names]
    values = {name: value for name, value in values.items() if name not in empty_names}
    try:
        options = Options(values, sections)
    except InputError as first_error:
        errors.append(str(first_error))
        for name, value in values.items():
            try:
                Options({name: value}, sections)
            except InputError as error:
                errors.append(str(error))
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    return options
