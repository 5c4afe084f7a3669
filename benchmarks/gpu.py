"""Time the inference step for 23,000 simulated cells and 8 seeds on the GPU and the CPU, excluding imports."""

import tempfile
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import typer

import netmox
from netmox.io.samplesheet import read_datasets
from netmox.preprocessing.dataset import open_dataset
from netmox.runtime.device import choose_device
from netmox.runtime.threads import resolve_thread_count
from netmox.settings.base import Options
from netmox.simulation.network import STUDY_SIZES
from netmox.workflow.context import load_run_context
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.infer import open_group, publish_network, run_method
from netmox.workflow.steps.preprocess import preprocess_dataset
from netmox.workflow.steps.simulate import SAMPLESHEET_FILE, SOURCE_FILES, simulate_study

TARGET_SECONDS = 3


def main(cells: int = 23_700, gpu: bool = True) -> None:
    """Time AENetMoX on --cells simulated cells, of which QC removes about 3%. --no-gpu times the CPU alone."""
    devices, threads = ["cuda"] * gpu + ["cpu"], min(resolve_thread_count(None), 4)
    options, exceeds_target = Options({}, RUN_SECTIONS), False
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        simulate_study(
            directory / "study", replace(STUDY_SIZES["full"], datasets={"simulated": (cells, ("T",))}), threads
        )
        sources: dict[str, Any] = {role: directory / "study" / file for role, file in SOURCE_FILES.items()}
        references = netmox.references(directory / "references", species="simulated", no_download=True, **sources)
        context = load_run_context(references, ["aenetmox"], options, threads)
        dataset = open_dataset(
            read_datasets(directory / "study" / SAMPLESHEET_FILE)["simulated"], context.vocabulary, options
        )
        preprocess_dataset(
            dataset,
            context.vocabulary,
            options,
            groups_directory=directory,
            output_directory=directory,
            threads=threads,
        )
        for module in ("methods.aenetmox.aenetmox", "methods.aenetmox.device_training", "core.device_products"):
            import_module(f"netmox.{module}")
        netmox.infer(directory / "study" / "simulated.h5ad", method="pearson", tfs=["SIMTF1"])  # Compiles the kernels.

        print("| Device | Time | Device memory |\n|---|---|---|")
        for device in devices:
            start_time = time.perf_counter()
            expression = open_group(directory / "T", options, threads, choose_device(device == "cuda"))
            network = run_method("aenetmox", expression, context.priors, options)
            publish_network("simulated", "T", "aenetmox", network, expression, options, directory)
            seconds = time.perf_counter() - start_time
            if device == "cpu":
                print(f"| CPU, {threads} threads | {seconds:.1f} s | |")
            else:
                gpu_name, gigabytes = torch.cuda.get_device_name(), torch.cuda.max_memory_reserved() / 1e9
                print(
                    f"| {gpu_name} | {seconds:.1f} s (the goal on an H100 is {TARGET_SECONDS} s) | {gigabytes:.2f} GB |"
                )
                exceeds_target = "H100" in gpu_name and seconds > TARGET_SECONDS
    if exceeds_target:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
