"""--outdir under Nextflow: checked by the first task, and filled by the last."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from netmox.io.files import read_json
from netmox.io.output_directory import lock_output_directory, require_replaceable, stage_output_directory
from netmox.runtime.errors import InputError
from netmox.runtime.warning_summary import summarise_warnings
from netmox.workflow.pipeline_parameters import PublishMode

CONTAINER_MOUNT = Path("/netmox_outdir")  # Where getContainerOptions mounts --outdir.
LINKABLE_DIRECTORIES = ("networks/", "analysis/", "qc/", "processed/")


class OutputPlan(BaseModel, frozen=True):
    """Where and how results are published. `directory` is the resolved path of --outdir on the host."""

    directory: Path
    manifest: str
    managed_paths: list[str]
    mode: str | None
    publish_mode: PublishMode
    manifest_version: str | None = None
    """The modification time of the manifest when the run started, if there was one."""


class PublishRequest(BaseModel, frozen=True):
    """The input of the last task."""

    output: OutputPlan
    files: dict[str, Path]
    """Each result's path in the work directory, by its path in --outdir."""
    input_files: list[Path]


def check_output_directory(output: OutputPlan, input_files: Iterable[Path], *, is_stub: bool) -> OutputPlan:
    """Raise InputError if the run could not publish its results. Return `output` with its `manifest_version`."""
    with _open_output_directory(output) as directory, lock_output_directory(directory):
        inputs = _map_to_mount(input_files, output.directory, directory)
        require_replaceable(
            directory, manifest=output.manifest, managed_paths=output.managed_paths, inputs=inputs, mode=output.mode
        )
        manifest_path = directory / output.manifest
        if is_stub and manifest_path.exists() and not read_json(manifest_path).get("stub"):
            raise InputError(f"--outdir {directory} contains real results, which a -stub run would replace.")
        return output.model_copy(update={"manifest_version": _get_file_version(manifest_path)})


def publish_results(request: PublishRequest, work_directory: Path) -> list[str]:
    """Replace the previous results in --outdir by `request.files`, and return one run warning of each kind."""
    output = request.output
    if output.manifest not in request.files:
        raise InputError(f"No results were published, because the task that writes {output.manifest} did not finish.")
    with (
        _open_output_directory(output) as directory,
        stage_output_directory(
            directory,
            manifest=output.manifest,
            managed_paths=output.managed_paths,
            inputs=_map_to_mount(request.input_files, output.directory, directory),
            mode=output.mode,
        ) as staging_directory,
    ):
        # No lock is held between the first task and this one.
        if _get_file_version(directory / output.manifest) not in (None, output.manifest_version):
            raise InputError(
                f"Another netmox run wrote to {directory} after this one started. "
                "Rerun with -resume, and with another --outdir to keep both results."
            )
        for name, path in request.files.items():
            publish_mode = output.publish_mode if name.startswith(LINKABLE_DIRECTORIES) else "copy"
            source = (work_directory / path).resolve()
            _publish_file(source, staging_directory / name, output.directory / name, publish_mode)
        manifest = read_json(staging_directory / output.manifest)
    return summarise_warnings(manifest.get("warnings", [])) if output.mode else []


@contextmanager
def _open_output_directory(output: OutputPlan) -> Iterator[Path]:
    """Yield the path of --outdir in this task, and restore the host's path in the message of an InputError."""
    directory = CONTAINER_MOUNT if CONTAINER_MOUNT.is_dir() else output.directory
    if not directory.is_dir():
        raise InputError(f"--outdir {directory} is not visible to the tasks, expected a shared file system.")
    try:
        yield directory
    except InputError as error:
        raise InputError(str(error).replace(str(directory), str(output.directory))) from None


def _map_to_mount(paths: Iterable[Path], host_directory: Path, mount: Path) -> list[Path]:
    """Resolve `paths`, and translate those inside `host_directory` to the same files inside `mount`."""
    return [
        mount / path.relative_to(host_directory) if path.is_relative_to(host_directory) else path
        for path in map(Path.resolve, paths)
    ]


def _get_file_version(path: Path) -> str | None:
    return str(path.stat().st_mtime_ns) if path.exists() else None


def _publish_file(source: Path, staged_path: Path, final_path: Path, mode: PublishMode) -> None:
    """Copy or link `source` to `staged_path`. A relative link is valid once it has been moved to `final_path`."""
    staged_path.parent.mkdir(parents=True, exist_ok=True)
    if mode in ("symlink", "rellink"):
        staged_path.symlink_to(source if mode == "symlink" else os.path.relpath(source, final_path.parent))
        return
    if mode == "link":
        with suppress(OSError):  # A hard link cannot cross file systems or container mounts.
            staged_path.hardlink_to(source)
            return
    shutil.copyfile(source, staged_path)
