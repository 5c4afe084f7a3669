"""The package layout: import order, package sizes, and imports that must not occur."""

import ast
import re
import subprocess
import sys

from support import ROOT

PACKAGE = ROOT / "bin" / "netmox"
PACKAGE_ORDER = [
    *("runtime", "settings", "io", "priors", "preprocessing", "simulation", "numerics", "core", "chromatin"),
    *("consensus", "methods", "regulons", "evaluation", "analysis", "structure", "plotting", "reporting", "workflow"),
    *("protocols", "api", "dynamics", "cli"),
]
MAX_PACKAGE_FILE_COUNT = 22


def iter_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"netmox(\.\w+){2,}", str(node.value)):
            yield node.value  # A module that a registry imports by name.


def test_no_package_imports_a_later_one():
    violations = []
    for path in PACKAGE.glob("*/**/*.py"):
        allowed = PACKAGE_ORDER[: PACKAGE_ORDER.index(path.relative_to(PACKAGE).parts[0]) + 1]
        for module in iter_imported_modules(path):
            root, _, submodule = module.partition(".")
            if root == "netmox" and submodule.partition(".")[0] not in allowed:
                violations.append(f"{path.relative_to(PACKAGE)} imports {module}")
    assert not violations


def test_packages_are_small():
    assert [path.name for path in PACKAGE.glob("*.py")] == ["__init__.py"]
    file_counts = {path.parent: len(list(path.parent.glob("*.py"))) for path in PACKAGE.rglob("__init__.py")}
    assert not [package for package, count in file_counts.items() if count > MAX_PACKAGE_FILE_COUNT]


def test_no_ranker_reads_ground_truth():
    packages = "preprocessing", "core", "chromatin", "methods", "consensus", "regulons"
    sources = {path: path.read_text() for package in packages for path in (PACKAGE / package).rglob("*.py")}
    assert len(sources) > 50
    assert not [path.name for path, text in sources.items() if re.search("load_truth|read_ground_truth", text)]


def test_nothing_is_unpickled():
    unsafe = re.compile(r"allow_pickle=True|read_pickle|torch\.load\(|import (pickle|joblib|dill)|yaml\.load\(")
    assert not [path.name for path in (ROOT / "bin").rglob("*.py") if unsafe.search(path.read_text())]


def test_help_imports_no_heavy_library():
    code = "import sys, netmox.cli.main; print(*{'numpy', 'pandas', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
