"""The request that Groovy sends to the first task, and the plan that it gets back."""

from pathlib import Path

from pydantic import BaseModel

from netmox.workflow.pipeline_parameters import (
    ParameterValues,
)
from netmox.workflow.publish import OutputPlan


class LaunchRequest(BaseModel, frozen=True):
    """The parameters, and the facts about the host that a container cannot see."""

    parameters: ParameterValues
    launch_directory: Path
    home_directory: Path
    output_directory: Path
    uses_containers: bool = False
    is_stub: bool = False


class StepPlan(BaseModel, frozen=True):
    """The arguments of one process. All fields enter its cache key, so they hold only what the step reads."""

    settings: str
    """A JSON object, in which {"staged":N} stands for `files[N]`."""
    files: list[str]
    urls: list[str]
    """The `files` that the task downloads itself."""
    arguments: str
    source_digest: str
    uses_cache: bool = False
    """The task reads the download cache, and may write to it."""


class MethodPlan(BaseModel, frozen=True):
    """How the tasks of one method are laid out."""

    name: str
    step: StepPlan
    input_priors: tuple[str, ...]
    reads_dataset: bool
    base: str | None
    is_quick: bool
    needs_pyscenic: bool
    uses_gpu: bool
    part_gigabytes: float | None
    """For a method that splits by target, the size of a group per part, unless `part_count` is set."""
    part_count: int | None


class DatasetPlan(BaseModel, frozen=True):
    """One dataset. `samples` is a JSON list, in which {"staged":N} stands for `files[N]`."""

    id: str
    name: str
    samples: str
    files: list[str]
    matrix_indices: list[int]


class InputFile(BaseModel, frozen=True):
    """A location that Nextflow stages, and the parameter or samplesheet row that names it."""

    location: str
    origin: str


class LaunchPlan(BaseModel, frozen=True):
    """The output of the first task. Locations in a simulated study are relative to its directory."""

    steps: dict[str, StepPlan]
    methods: dict[str, MethodPlan]
    selected_methods: list[str]
    trained_aggregators: list[str]
    datasets: list[DatasetPlan]
    input: str | None
    references: str | None
    preset: str
    input_files: list[InputFile]
    images: list[str]
    uses_gpu: bool
    groups_per_task: int
    output: OutputPlan
    parameter_summary: str
