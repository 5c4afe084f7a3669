"""The commands that Nextflow generates for GPUs and Slurm. Fake engines let stub tasks run here."""

import os
import re

import pytest

import netmox
from engine import FAKE_ENGINE, UNCACHED_TASKS, read_task_wrappers, run_nextflow

FAKE_PROGRAMS = {
    "docker": FAKE_ENGINE,
    "singularity": FAKE_ENGINE,
    "sbatch": '#!/bin/bash\nbash "${@: -1}" >.command.log 2>&1\necho "Submitted batch job $$"\n',
    "squeue": "#!/bin/bash\n",
    "scancel": "#!/bin/bash\n",
}
TAG = netmox.__version__.rpartition(".")[0] + ".0"
GPU_TASK = "INFER_NETWORK_GPU (simulated/all/aenetmox)"


@pytest.fixture
def generate_wrappers(tmp_path):
    programs = tmp_path / "programs"
    programs.mkdir()
    for name, text in FAKE_PROGRAMS.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    (tmp_path / "quick.config").write_text("executor.pollInterval = '200ms'\n")

    def run_stubs(*arguments):
        """Return the wrapper of the GPU task, and those of the other tasks by name."""
        env = {"PATH": f"{programs}:{os.environ['PATH']}"}
        run_nextflow(tmp_path, "-stub", "-c", "quick.config", "--methods", "aenetmox,pearson", *arguments, env=env)
        wrappers = read_task_wrappers(tmp_path)
        return wrappers.pop(GPU_TASK), wrappers

    return run_stubs


@pytest.mark.slow
def test_docker_gives_only_the_gpu_task_a_device(generate_wrappers):
    gpu_wrapper, cpu_wrappers = generate_wrappers("-profile", "docker,gpu,test")
    assert re.search(rf"docker run .*--gpus all .*localhost/netmox-cuda:{TAG} ", gpu_wrapper)
    assert len(cpu_wrappers) >= 8
    assert {name for name, wrapper in cpu_wrappers.items() if ":/netmox_outdir" in wrapper} == UNCACHED_TASKS
    for wrapper in cpu_wrappers.values():
        assert f" localhost/netmox-cpu:{TAG} " in wrapper
        assert "--gpus" not in wrapper
    for wrapper in (gpu_wrapper, *cpu_wrappers.values()):
        for flag in ("--network none", "--pull never", "--user $(id -u):$(id -g)", "--read-only", "/netmox/kernels"):
            assert flag in wrapper


@pytest.mark.slow
def test_slurm_sends_only_the_gpu_task_to_the_gpu_queue(generate_wrappers, tmp_path):
    images = {kind: tmp_path / f"netmox-{kind}-{TAG}.sif" for kind in ("cpu", "cuda")}
    for path in images.values():
        path.touch()
    queues = ["--slurm_queue", "short", "--slurm_gpu_queue", "cards"]
    queues += ["--slurm_account", "lab", "--slurm_gpu_gres", "gpu:a100:1"]
    gpu_wrapper, cpu_wrappers = generate_wrappers(
        "-profile", "singularity,slurm,gpu,test", "--sif_dir", tmp_path, *queues
    )
    assert re.search(rf"singularity exec .*--nv .*{images['cuda']} ", gpu_wrapper)
    assert "#SBATCH -p cards\n" in gpu_wrapper
    assert re.search(r"#SBATCH .*--gres=gpu:a100:1", gpu_wrapper)
    assert "CUDA_VISIBLE_DEVICES" in gpu_wrapper
    for wrapper in cpu_wrappers.values():
        assert f" {images['cpu']} " in wrapper
        assert "#SBATCH -p short\n" in wrapper
        assert "--nv" not in wrapper
        assert "--gres" not in wrapper
    for wrapper in (gpu_wrapper, *cpu_wrappers.values()):
        assert "#SBATCH --account=lab" in wrapper
        assert "--net --network none" in wrapper


@pytest.mark.slow
def test_container_registry_prefixes_images_and_allows_pulls(generate_wrappers):
    gpu_wrapper, cpu_wrappers = generate_wrappers(
        "-profile", "test,gpu,docker", "--container_registry", "registry.example.org/lab/"
    )
    assert f" registry.example.org/lab/netmox-cuda:{TAG} " in gpu_wrapper
    assert not any("--pull never" in wrapper for wrapper in cpu_wrappers.values())


@pytest.mark.slow
def test_a_killed_task_is_retried_with_more_memory_within_the_limits(tmp_path):
    (tmp_path / "kill.config").write_text(
        "process.resourceLimits = [cpus: 1, memory: '7 GB']\n"
        "process { withName: PREPROCESS_CELLS { beforeScript = { task.attempt < 3 ? 'exit 137' : 'true' } } }\n"
        "trace.fields = 'name,status,attempt,memory,cpus'\n"
    )
    run = run_nextflow(tmp_path, "-stub", "-profile", "test", "-c", "kill.config", "--methods", "pearson")
    rows = [line.split("\t") for line in (run.results / "pipeline_info/execution_trace.txt").read_text().splitlines()]
    attempts = [row[1:] for row in rows if "PREPROCESS_CELLS" in row[0]]
    assert attempts == [["FAILED", "1", "2 GB", "1"], ["FAILED", "2", "7 GB", "1"], ["COMPLETED", "3", "7 GB", "1"]]
