#!/usr/bin/env python3
"""Plan the methods, and write the priors that they read from a reference directory, one file each."""

from pathlib import Path

from netmox.cli.script import SettingsJson, parse_options, run_script
from netmox.io.files import write_json
from netmox.workflow.context import prepare_run
from netmox.workflow.plan import select_runnable_methods
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.task_io import save_priors


def main(
    references: Path, methods: str, settings: SettingsJson = "{}", scenic_python: str | None = None, threads: int = 1
) -> None:
    """Write the plan, priors and gene symbols for `methods`. `scenic_python` is None if pySCENIC has a container."""
    names, options = [name for name in methods.split(",") if name], parse_options(settings, *RUN_SECTIONS)
    names, warnings = (
        (names, []) if scenic_python is None else select_runnable_methods(names, (), options, scenic_python)
    )
    context = prepare_run(references, names, warnings, options, threads)
    save_priors(context.priors, Path("priors"))
    write_json({"tfs": context.vocabulary.tfs, "aliases": context.vocabulary.aliases}, Path("vocabulary.json"))
    write_json(context.vocabulary.reference_genes, Path("coverage.json"))
    write_json(context.plan, Path("plan.json"))


if __name__ == "__main__":
    run_script(main)
