#!/usr/bin/env python3
"""Validate the pipeline's parameters and samplesheet, and write the plan of the run."""

import hashlib
from pathlib import Path

from netmox.cli.script import run_script
from netmox.protocols.sections import MODE_STEPS
from netmox.runtime.source_digest import compute_package_digest
from netmox.workflow.launch.launch_plan import plan_launch
from netmox.workflow.launch.models import LaunchRequest


def main(request: Path, sheet: Path | None = None) -> None:
    """Read a LaunchRequest from `request`, and write launch_plan.json. `sheet` is the staged --input."""
    scripts = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    source_digest = hashlib.sha256(compute_package_digest().encode() + scripts).hexdigest()
    plan = plan_launch(LaunchRequest.model_validate_json(request.read_bytes()), sheet, MODE_STEPS, source_digest)
    Path("launch_plan.json").write_text(plan.model_dump_json(indent=2), encoding="utf-8")


if __name__ == "__main__":
    run_script(main)
