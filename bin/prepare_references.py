#!/usr/bin/env python3
"""Build a reference directory: a complete one or, with --priors, only what one run reads."""

import json
import shutil
from pathlib import Path
from typing import Any

from netmox.cli.script import SettingsJson, run_script
from netmox.settings.base import Options
from netmox.workflow.sections import REFERENCE_SECTIONS
from netmox.workflow.steps.references import build_cached_references, build_references


def read_url_files(value: Any) -> Any:
    """Replace each staged `netmox.url` in a setting by its URL, which is kept out of the task's script."""
    if isinstance(value, list):
        return [read_url_files(item) for item in value]
    return Path(value).read_text() if isinstance(value, str) and value.endswith("/netmox.url") else value


def main(
    outdir: Path, priors: str | None = None, truths: bool = True, settings: SettingsJson = "{}", threads: int = 1
) -> None:
    """Write the reference directory `outdir`.

    If set, the comma-separated `priors` limit it to those priors and, with `truths`, the truth sets.
    """
    options = Options({name: read_url_files(value) for name, value in json.loads(settings).items()}, REFERENCE_SECTIONS)
    if priors is None:
        build_references(outdir, options, threads)
    else:
        cached = build_cached_references(priors.split(","), options, threads, include_truth_sets=truths)
        shutil.copytree(cached, outdir, ignore=shutil.ignore_patterns(".netmox"), dirs_exist_ok=True)


if __name__ == "__main__":
    run_script(main)
