"""Each block of the manual, unchanged, in a clone of HEAD that holds the files that it names.

A page has one clone, and its blocks run in their order: choose whole pages, as with `-k tutorial`. The clones take
their libraries from this environment, and download from a mirror in a local directory.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from manual import generated_inputs
from manual.pages import BLOCKS, DATA_LANGUAGES, parse_blocks
from methods.scenic_study import require_scenic_python
from support import ROOT, VENV_BIN

NOT_RUN = {
    r"^make (demo|test)\b": "installs 7 GB; CI runs `make test`, which holds the demo",
    r"^make images\b": "pulls the base image; tests/runtimes builds the images on a local one",
    r"^make benchmark": "a benchmark",
    r" -profile \S*gpu| --gpu\b": "needs a GPU",
    r"^rsync .* cluster:": "needs a second machine",
}
ENGINES = {"slurm": "slurm", "docker": "docker", "podman": "podman", "apptainer|singularity": "apptainer"}
R_BIN = ROOT / ".cache" / "r" / "bin"


def get_script(block):
    if not block.is_shell:
        return block.code
    return "\n".join(command for command in block.commands if not re.search("|".join(NOT_RUN), command))


def get_engine(block):
    return next(
        (name for pattern, name in ENGINES.items() if re.search(rf"-profile \S*({pattern})", get_script(block))), ""
    )


def clone_repository(directory):
    subprocess.run(["git", "clone", "--quiet", ROOT, directory], check=True)
    (directory / ".venv").symlink_to(VENV_BIN.parent)
    return directory


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The reader's shell, with the package of HEAD."""
    home = tmp_path_factory.mktemp("manual")
    settings = {
        "PATH": os.pathsep.join(map(str, [VENV_BIN, os.environ["PATH"], R_BIN])),
        "PYTHONPATH": clone_repository(home / "installed") / "bin",
        "NETMOX_MIRROR": generated_inputs.write_mirror(home / "mirror"),
        "NETMOX_CACHE_DIR": home / "cache",
        "NXF_HOME": home / "nextflow",
        "NXF_WORK": home / "work",  # Shared, so that kernels are compiled once.
        "NXF_OFFLINE": "true",
        "NXF_DISABLE_CHECK_LATEST": "true",
        "NXF_ANSI_LOG": "false",
    }
    (home / "cache").mkdir()
    (kernels := ROOT / ".cache" / "tests" / "kernels").mkdir(parents=True, exist_ok=True)
    (home / "cache" / "kernels").symlink_to(kernels)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, str(value))
        yield home


@pytest.fixture(scope="module")
def prepare_page(home):
    common = generated_inputs.write_common_inputs(home / "common", home / "mirror")

    @functools.cache
    def create_page_directory(page):
        directory = shutil.copytree(common, clone_repository(home / page / "netmox"), dirs_exist_ok=True)
        if any(
            command.startswith("netmox references --species")
            for block in parse_blocks(page)
            for command in block.commands
        ):
            shutil.rmtree(directory / "refs")
        generated_inputs.WRITERS_BY_PAGE.get(page, lambda _: None)(directory)
        for block in parse_blocks(page):
            if block.file:
                (directory / block.file).write_text(block.code)
        return directory

    return create_page_directory


def start_engine(request, block, directory):
    """Start the container engine of the block's profile. Return its environment variables and its config file."""
    runtime, script = request.getfixturevalue(f"{get_engine(block)}_runtime"), get_script(block)
    env = dict(runtime.env)
    if "PATH" in env:
        env["PATH"] += os.pathsep + os.environ["PATH"]
    if re.search("scenic|paper", script):
        request.getfixturevalue("scenic_image")
    if runtime.image.endswith(".sif") and not (sifs := directory / "containers" / "sif").exists():
        sifs.symlink_to(Path(runtime.image).parent)
    for queue in re.findall(r"--slurm_queue (\w+)", script):
        subprocess.run(["scontrol", "create", f"PartitionName={queue}", "Nodes=ALL"], env=os.environ | env)
    return env, runtime.config


def build_parameter(block):
    marks = [pytest.mark.containers] if get_engine(block) else []
    return pytest.param(block, id=f"{block.page}:{block.line}", marks=marks)


@pytest.mark.parametrize(
    "block", [build_parameter(block) for block in BLOCKS if block.language not in DATA_LANGUAGES and get_script(block)]
)
def test_block(block, prepare_page, request):
    script, env = get_script(block), {}
    if (block.language == "r" or block.page in ("inputs", "activity")) and not shutil.which("Rscript"):
        pytest.skip("no Rscript: micromamba create -p .cache/r -c conda-forge r-base r-seuratobject r-hdf5r")
    directory = prepare_page(block.page)
    if re.search("^pyscenic", script, re.M):
        env["PATH"] = f"{os.environ['PATH']}{os.pathsep}{require_scenic_python().parent}"
    if get_engine(block):
        env, machine_config = start_engine(request, block, directory)
        if "~/netmox" in script:  # On the cluster: from another directory, whose config states the node's size.
            env["HOME"] = str(directory.parent)
            inputs, directory = (
                [directory / "samplesheet.csv", directory / "cells.h5ad"],
                directory.with_name("project"),
            )
            directory.mkdir(exist_ok=True)
            shutil.copy(machine_config, directory / "nextflow.config")
            for path in inputs:
                shutil.copy(path, directory)
    outputs = [directory / name for name in re.findall(r"--output (\S+)", script)]
    for path in outputs:
        path.unlink(missing_ok=True)

    program = {"python": ["python", "-c"], "r": ["Rscript", "-e"]}.get(block.language, ["bash", "-euc"])
    command = ["timeout", "15m", *program, script]  # It ends the block's children too.
    process = subprocess.run(command, cwd=directory, env=os.environ | env, capture_output=True, text=True)
    print(script, process.stdout, process.stderr, sep="\n")
    assert process.returncode == 0
    assert "Traceback" not in process.stderr
    for path in outputs:
        assert len(path.read_bytes().splitlines()) > 1, f"{path.name} is empty"


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_each_exception_is_still_needed(pattern):
    assert any(re.search(pattern, command) for block in BLOCKS for command in block.commands)
