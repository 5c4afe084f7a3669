"""What editors, `help()` and mypy see of the public functions."""

import inspect
import re
import subprocess
import sys

import pytest
from python_api import iter_public_objects

import netmox
from netmox.settings.cells import GroupSettings
from netmox.workflow.sections import RUN_SECTIONS
from support import ROOT

FUNCTIONS = {name: item for name, item in iter_public_objects() if inspect.isfunction(item)}


def test_dir_lists_the_public_names():
    names = {f"{module.__name__}.{name}" for module in (netmox, netmox.dynamics) for name in dir(module)}
    assert names - set(dict(iter_public_objects())) == {"netmox.InputError", "netmox.__version__", "netmox.dynamics"}
    assert {"netmox.run", "netmox.dynamics.benchmark"} <= names


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signature_and_docstring_list_every_parameter(name):
    parameters, docstring = inspect.signature(FUNCTIONS[name]).parameters, FUNCTIONS[name].__doc__
    documented_names = ", ".join(re.findall(r"(?m)^(\w+(?:, \w+)*)\n    \S", docstring)).split(", ")
    assert sorted(documented_names) == sorted(parameters)
    assert all(item.kind != item.VAR_KEYWORD and item.annotation != item.empty for item in parameters.values())
    assert re.search(r"(?s)\nParameters\n-+\n.*\nReturns\n-+\n.*\nExamples\n-+\n>>> ", docstring)


def test_run_shows_each_option_with_its_default():
    parameters = inspect.signature(netmox.run).parameters
    assert {name for section in RUN_SECTIONS for name in section.model_fields} <= set(parameters)
    assert str(parameters["min_cells"]) == f"min_cells: 'int' = {GroupSettings().min_cells}"
    assert str(parameters["sample_key"]) == "sample_key: 'str | None' = None"


def test_misspelt_keyword_is_rejected_with_a_suggestion(tmp_path):
    with pytest.raises(netmox.InputError, match=r"Unknown option refrences\. Did you mean references\?"):
        netmox.run("cells.h5ad", outdir=tmp_path, refrences="refs")


def test_mypy_accepts_every_keyword_and_flags_each_misspelling(tmp_path):
    lines, expected_errors = ["import typing", "import netmox", "value: typing.Any"], set()

    def add_invalid_line(code, *error_codes):
        lines.append(code)
        expected_errors.update((len(lines), error_code) for error_code in error_codes)

    for name, function in FUNCTIONS.items():
        *keywords, last = inspect.signature(function).parameters
        arguments = "".join(f"{keyword}=value, " for keyword in keywords)
        lines.append(f"{name}({arguments}{last}=value)")
        add_invalid_line(f"{name}({arguments}{last}=value, {last}x=value)", "call-arg")
    add_invalid_line('netmox.run("a.h5ad", outdir="out", min_cells="many")', "arg-type")
    add_invalid_line('netmox.run("a.h5ad", outdir="out", preset="papr")', "arg-type")
    add_invalid_line("netmox.rnu", "attr-defined")
    add_invalid_line("netmox.dynamics.benchmrk", "attr-defined")
    (tmp_path / "calls.py").write_text("\n".join(lines))

    # Only the modules that declare or decorate the functions are analysed, since the whole package takes a minute.
    package = ROOT / "bin" / "netmox"
    patterns = "__init__.py", "dynamics/__init__.py", "api/*.py", "runtime/*.py"
    files = [*(path for pattern in patterns for path in package.glob(pattern)), "calls.py"]
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=skip", "--no-site-packages", *files]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = re.findall(r"(?m)^calls\.py:(\d+): error: .*\[([\w-]+)\]$", output)
    assert {(int(line), code) for line, code in errors} == expected_errors, output
