#!/usr/bin/env python3
"""Simulate a study, for the test profiles."""

from pathlib import Path

from netmox.cli.script import run_script
from netmox.simulation.network import STUDY_SIZES
from netmox.workflow.steps.simulate import simulate_study


def main(outdir: Path, size: str = "small", threads: int = 1) -> None:
    """Write a simulated study to `outdir`. `size` is a key of STUDY_SIZES."""
    simulate_study(outdir, STUDY_SIZES[size], threads)


if __name__ == "__main__":
    run_script(main)
