"""The validation and the plan of Nextflow's first task, without the engine."""

import json
from pathlib import Path

import pytest

from netmox import InputError
from netmox.io.samplesheet import Sample, read_datasets
from netmox.protocols.sections import MODE_STEPS
from netmox.workflow.launch.launch_plan import plan_launch
from netmox.workflow.launch.models import LaunchRequest
from samplesheet_cases import EQUIVALENT_SHEETS, INVALID_SHEETS, write_sheets

URL = "https://example.org/study"  # Never requested.


@pytest.fixture
def create_plan(tmp_path):
    def plan_parameters(sheet=None, uses_containers=False, **parameters):
        request = LaunchRequest(
            parameters=parameters,
            launch_directory=tmp_path,
            home_directory=Path("/home/user"),
            output_directory=tmp_path,
            uses_containers=uses_containers,
        )
        return plan_launch(request, sheet, MODE_STEPS, "digest")

    return plan_parameters


def resolve_placeholders(text, files):
    return json.loads(text, object_hook=lambda value: files[value["staged"]] if "staged" in value else value)


def test_preprocessing_stores_only_what_later_steps_read(create_plan):
    default, reduced = (
        create_plan(input="a.h5ad", **parameters).steps["preprocess"]
        for parameters in ({}, {"networks_only": "true", "gpu": "true"})
    )
    assert (default.settings, default.arguments) == ("{}", "")
    assert (reduced.settings, reduced.arguments) == ('{"networks_only":true}', "--no-store-products")


def test_every_invalid_parameter_is_reported(create_plan):
    parameters = {"min_cels": "5", "seeds": "many", "dropout": "1", "mode": "network", "layer": "true"}
    with pytest.raises(InputError) as error:
        create_plan(simulate="small", config_profile_name="site", **parameters)
    messages = str(error.value).splitlines()
    assert len(messages) == len(parameters)
    assert {"Unknown option --min-cels. Did you mean --min-cells?", "--layer needs a value."} < set(messages)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "-profile test"),
        ({"input": "a.h5ad", "methods": ["pearson", "aenetmax"]}, "Did you mean 'aenetmox'"),
        ({"input": "a.h5ad", "aggregate": "zmaen"}, "Did you mean 'zmean'"),
        ({"input": "a.h5ad", "methods": "pearson,scenic", "preset": "paper"}, "scenic needs --scenic-python"),
        ({"input": "a.h5ad", "references": "refs", "tfs": "tfs.txt"}, "--references or --tfs, not both"),
        ({"input": "a.h5ad", "references": URL}, "--references is an HTTP or FTP URL"),
        ({"input": "a.h5ad", "cache_dir": URL}, "expected a directory on a local or shared file system"),
        ({"input": "a.h5ad", "slurm_queue": "a b"}, "--slurm-queue a b"),
        ({"input": "a.h5ad", "simulate": "small"}, "test profiles simulate their data"),
        ({"input": "a.h5ad", "methods": "clr", "aggregate": "zmean"}, "at least two methods"),
        ({"input": "a.h5ad", "contrast": "condition"}, "^--contrast must be COLUMN:REFERENCE"),
        ({"input": "a.h5ad", "subset": "T cells"}, "^--subset must be COLUMN=VALUE"),
        ({"mode": "references", "simulate": "small"}, "takes no test profile"),
        ({"mode": "beeline"}, "--mode beeline needs --input"),
        ({"mode": "structinfer", "methods": "clr"}, "takes --grid-methods"),
    ],
)
def test_invalid_run_is_rejected(create_plan, parameters, message):
    with pytest.raises(InputError, match=message):
        create_plan(**parameters)


@pytest.mark.parametrize("name", ["clean", "special_characters", *EQUIVALENT_SHEETS])
def test_planned_samples_match_the_cli(create_plan, tmp_path, name):
    write_sheets(tmp_path)
    (dataset,) = create_plan(tmp_path / f"{name}.csv", input=f"{name}.csv").datasets
    samples = [Sample(**row) for row in resolve_placeholders(dataset.samples, dataset.files)]
    assert {dataset.name: samples} == read_datasets(tmp_path / f"{name}.csv")


@pytest.mark.parametrize("name", sorted(INVALID_SHEETS.keys() - {"missing_file"}))
def test_invalid_samplesheet_is_rejected(create_plan, tmp_path, name):
    write_sheets(tmp_path)
    with pytest.raises(InputError, match=INVALID_SHEETS[name][1]):
        create_plan(tmp_path / f"{name}.csv", input=f"{name}.csv")


def test_rows_of_a_remote_samplesheet_resolve_against_its_url(create_plan, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("dataset,path\na,a.h5ad\na,/data/b.h5ad\na,~/c.h5ad\na,s3://bucket/d.h5ad\n")
    plan = create_plan(sheet, input=f"{URL}/sheet.csv?token=a/b")
    assert plan.datasets[0].files == [f"{URL}/a.h5ad", "/data/b.h5ad", "/home/user/c.h5ad", "s3://bucket/d.h5ad"]
    assert plan.input_files[0].origin == f"{URL}/sheet.csv, row 2"


def test_remote_matrix_is_named_without_its_query(create_plan):
    (dataset,) = create_plan(input=f"{URL}/my cells.h5ad?token=1").datasets
    assert (dataset.id, dataset.name, dataset.files) == ("my_cells", "my cells", [f"{URL}/my cells.h5ad?token=1"])


@pytest.mark.parametrize("userinfo", ["user:secret", "secret", "user:se/cret"])
def test_credentials_in_a_samplesheet_are_rejected(create_plan, tmp_path, userinfo):
    (tmp_path / "sheet.csv").write_text(f"dataset,path\na,https://{userinfo}@example.org/a.h5ad\n")
    with pytest.raises(InputError, match="row 2: a URL contains credentials"):
        create_plan(tmp_path / "sheet.csv", input="sheet.csv")


def test_source_urls_stay_out_of_task_settings(create_plan, tmp_path):
    sources = [f"{URL}/a.tsv?token=secret", "b.tsv"]
    plan = create_plan(input="a.h5ad", validation=sources, mirror="mirror")
    step = plan.steps["references"]
    expected = {"mirror": str(tmp_path / "mirror"), "validation": [sources[0], str(tmp_path / "b.tsv")]}
    assert (resolve_placeholders(step.settings, step.files), step.urls) == (expected, sources[:1])
    assert not any("secret" in step.settings for step in plan.steps.values())
    assert json.loads(plan.steps["summary"].settings)["validation"] == f"{URL}/a.tsv,b.tsv"


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("clr_bins", "7", {"clr", "consensus"}),
        ("top_k", "9", {"evaluation"}),
        ("regulons", "b.tsv", {"priors", "study"}),
    ],
)
def test_option_changes_only_the_steps_that_read_it(create_plan, name, value, expected):
    parameters = {"input": "a.h5ad", "regulons": "a.tsv"}
    before, after = (
        plan.steps | {method.name: method.step for method in plan.methods.values()}
        for plan in (create_plan(**parameters), create_plan(**parameters | {name: value}))
    )
    assert {step for step in before if before[step] != after[step]} == expected | {"summary"}


def test_plan_lists_the_images_that_its_methods_need(create_plan):
    assert create_plan(input="a.h5ad", gpu="true", methods="clr").images == []
    assert create_plan(input="a.h5ad", gpu="true", methods="clr,pearson", aggregate="all").images == ["cuda"]
    assert create_plan(uses_containers=True, input="a.h5ad", methods="scenic").images == []
    plan = create_plan(uses_containers=True, input="a.h5ad", preset="paper", scenic_python="env/bin/python")
    assert (plan.images, plan.steps["pyscenic"].arguments) == (["scenic"], "python3")


def test_simulated_datasets_match_the_simulated_samplesheet(create_plan, study):
    (dataset,) = create_plan(simulate="small").datasets
    rows = resolve_placeholders(dataset.samples, [study / name for name in dataset.files])
    assert {dataset.name: [Sample(**row) for row in rows]} == read_datasets(study / "samplesheet.tsv")


def test_parameter_summary_lists_only_values_that_are_not_defaults(create_plan):
    lines = create_plan(simulate="small", min_cells="7", dropout="0.2", preset="paper").parameter_summary.splitlines()
    values = dict(line.replace(" ", "").split(":", 1) for line in lines if line.startswith("  "))
    assert values.items() >= {"outdir": "results", "preset": "paper", "min_cells": "7", "seeds": "1"}.items()
    assert not {"dropout", "mode", "input"} & set(values)
    assert "Input and output" in lines
