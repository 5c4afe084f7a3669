"""No `--help` shows a type after a flag."""

import os
import subprocess
import sys

import pytest
import typer

from netmox.cli.main import app
from support import ROOT, run_cli


def list_command_paths(command, path=()):
    subcommands = getattr(command, "commands", {})
    return [path, *(nested for name in subcommands for nested in list_command_paths(subcommands[name], (*path, name)))]


@pytest.mark.parametrize("path", list_command_paths(typer.main.get_command(app)), ids=" ".join)
def test_command_flags_show_no_type(path):
    help_text = run_cli(*path, "--help", check=True, env=os.environ | {"COLUMNS": "200"}).stdout
    assert "message and exit" in help_text
    assert "<bool>" not in help_text


def test_pipeline_script_flags_show_no_type():
    help_text = subprocess.check_output([sys.executable, ROOT / "bin/prepare_references.py", "--help"], text=True)
    assert "--no-truths" in help_text
    assert "<bool>" not in help_text
