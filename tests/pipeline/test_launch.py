"""The start of a run under the real engine. tests/workflow/test_launch_plan.py has the validation rules."""

import json
import os
import re
import subprocess

import jsonschema
import pytest
from tools.generate import render_generated_files

import netmox
from engine import FAKE_ENGINE, PIPELINE_PARTS, require_executable, run_nextflow, run_rejected
from netmox.io.samplesheet import COLUMNS
from support import ROOT


def test_generated_files_are_current():
    stale = [path for path, text in render_generated_files().items() if (ROOT / path).read_text() != text]
    assert not stale, "run `make generate`"


def test_schemas_match_the_config():
    schema = json.loads((ROOT / "nextflow_schema.json").read_text())
    sheet = json.loads((ROOT / "assets/schema_input.json").read_text())
    for document in (schema, sheet):
        jsonschema.Draft202012Validator.check_schema(document)
    assert tuple(sheet["items"]["properties"]) == COLUMNS
    parameters = {name: entry for section in schema["$defs"].values() for name, entry in section["properties"].items()}
    assert all(entry["description"] and entry["help_text"] for entry in parameters.values())

    config = (ROOT / "nextflow.config").read_text()
    for name, value in re.findall(r"^ +(\w+) += (.*)$", config.split("params {")[1].split("}")[0], re.MULTILINE):
        assert parameters[name].get("default") == json.loads(value.replace("'", '"').replace("false", "null"))
    for path in ("nextflow.config", "CITATION.cff", "ro-crate-metadata.json", "CHANGELOG.md"):
        assert netmox.__version__ in (ROOT / path).read_text(), path


@pytest.mark.slow
def test_help_lists_every_parameter(tmp_path):
    log = run_nextflow(tmp_path, "--help").log
    sections = json.loads((ROOT / "nextflow_schema.json").read_text())["$defs"].values()
    assert [name for section in sections for name in section["properties"] if f"--{name} " not in log] == []


@pytest.mark.slow
def test_invalid_parameters_stop_the_run_in_its_first_task(tmp_path):
    log = run_rejected(tmp_path, "-profile", "test", "--min_cels", 5, "--gpu", "maybe", "--layer").log
    for message in ("Unknown option --min_cels. Did you mean --min_cells?", "--gpu maybe", "--layer needs a value."):
        assert message in log


@pytest.mark.slow
def test_path_that_nextflow_would_expand_is_rejected(tmp_path):
    for name in ("s[1].h5ad", "s1.h5ad"):
        (tmp_path / name).touch()
    (tmp_path / "sheet.csv").write_text("dataset,path\na,s[1].h5ad\n")
    assert re.search(r"row 2: .* contains '\['", run_rejected(tmp_path, "--input", "sheet.csv").log)


@pytest.mark.slow
def test_missing_image_names_the_command_that_builds_it(tmp_path):
    log = run_rejected(tmp_path, "-profile", "test,apptainer", "--sif_dir", tmp_path).log
    assert "make images sifs IMAGES=cpu" in log
    assert "Submitted" not in log
    (tmp_path / "docker").write_text(FAKE_ENGINE.replace("\n", "\ncase $* in *inspect*cuda*) exit 1;; esac\n", 1))
    (tmp_path / "docker").chmod(0o755)
    log = run_rejected(tmp_path, "-profile", "gpu,test,docker", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).log
    assert "localhost/netmox-cuda" in log
    assert "make images IMAGES=cuda" in log


def test_strict_parser_accepts_every_file(tmp_path):
    paths = [ROOT / part for part in PIPELINE_PARTS if part not in ("bin", "assets", "nextflow_schema.json")]
    process = subprocess.run(
        [require_executable("nextflow-strict"), "lint", *paths], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.slow
@pytest.mark.parametrize("program", ["nextflow", "nextflow-strict"])
def test_stub_run_publishes_every_method(tmp_path, program):
    run = run_nextflow(tmp_path, "-profile", "test,paper", "-stub", program=program, outdir="2027")
    expected = {f"{name}.tsv" for name in ("aenetmox", "aemox", "aex", "clr", "grnboost2", "scenic")}
    assert {path.name for path in (run.results / "networks/simulated/all").iterdir()} >= expected
