"""Inputs and reference sources on an HTTP server, and the credentials that go with them."""

import json
import os
import re

import pytest

import netmox
from engine import copy_pipeline, format_arguments, run_nextflow, run_rejected
from file_server import PASSWORD, USERINFO, find_leaks, serve_directory, write_mirror, write_netrc
from netmox.workflow.steps.simulate import SAMPLESHEET_FILE, SOURCE_FILES
from support import read_table_bytes

ALL_TABLES = ("networks", "qc", "evaluation", "analysis")
REDACTION_SCRIPT = """
include { containsUserinfo ; redactCommandLine } from './subworkflows/local/launch'
workflow {
    def metadata = workflow
    def results = file('urls.txt').readLines().collect { url ->
        metadata.commandLine = "nextflow run . --tfs ${url} --seed 1".toString()
        redactCommandLine()
        [containsUserinfo(url), metadata.commandLine]
    }
    file('results.json').text = groovy.json.JsonOutput.toJson(results)
}
"""


def list_leaks(directory, run):
    """List the outputs that contain the password, other than the plan, which passes URLs to Nextflow."""
    return [name for name in find_leaks(directory, run) if not name.endswith("/launch_plan.json")]


@pytest.mark.slow
def test_remote_samplesheet_rows_and_parameters_match_local_files(study, study_references, tmp_path):
    options = {"references": study_references, "methods": "pearson"}
    regulons = SOURCE_FILES["validation"]
    expected = netmox.run(study / SAMPLESHEET_FILE, outdir=tmp_path / "local", regulons=study / regulons, **options)
    with serve_directory(study) as url:
        options |= {"input": f"{url}/{SAMPLESHEET_FILE}?download=1", "regulons": f"{url}/{regulons}?token={PASSWORD}"}
        run = run_nextflow(tmp_path, *format_arguments(options))
        assert read_table_bytes(run.results, ALL_TABLES) == read_table_bytes(expected, ALL_TABLES)
        assert f"{url}/{regulons}" in (run.results / "pipeline_info/run.json").read_text()
        assert (run.results / "pipeline_info/execution_report.html").exists()
        assert not list_leaks(tmp_path, run)
        assert not run_nextflow(tmp_path, *format_arguments(options), "-resume").executed


@pytest.mark.slow
def test_missing_remote_row_is_rejected(study, tmp_path):
    with serve_directory(study) as url:
        (tmp_path / "sheet.csv").write_text(f"dataset,path\na,{url}/absent.h5ad?token={PASSWORD}\n")
        run = run_rejected(tmp_path, "--input", "sheet.csv")
    assert f"row 2: {url}/absent.h5ad does not exist" in run.log
    assert not list_leaks(tmp_path, run)


@pytest.mark.slow
def test_remote_directory_for_tasks_is_rejected(tmp_path):
    with serve_directory(tmp_path) as url:
        assert "--sif_dir is a URL" in run_rejected(tmp_path, "-profile", "test", "--sif_dir", url).log


@pytest.mark.slow
@pytest.mark.parametrize("program", ["nextflow", "nextflow-strict"])
def test_credentials_in_parameters_are_rejected_before_any_task(tmp_path, program):
    with serve_directory(tmp_path, require_password=True) as url:
        secret_url = url.replace("://", f"://{USERINFO}@")
        (tmp_path / "params.json").write_text(json.dumps({"validation": [f"{url}/a.tsv", f"{secret_url}/b.tsv"]}))
        (tmp_path / "env.config").write_text(f"env.NETMOX_MIRROR = '{secret_url}'\nenv.https_proxy = '{secret_url}'\n")
        arguments = ["--mirror", secret_url.removeprefix("http://"), f"--tfs={secret_url}/tfs.txt"]
        arguments += ["--input", f"{secret_url}/cells.h5ad", "--seeds", secret_url, "--miror", secret_url]
        run = run_rejected(tmp_path, *arguments, "-params-file", "params.json", "-c", "env.config", program=program)
    sources = set(re.search("Credentials in (.*) would be written", run.log)[1].split(", "))
    options = {"--mirror", "--tfs", "--input", "--seeds", "--miror", "--validation"}
    assert sources == options | {"env.NETMOX_MIRROR", "env.https_proxy"}
    assert "Submitted" not in run.log
    assert not find_leaks(tmp_path, run)


@pytest.mark.slow
def test_userinfo_and_queries_are_redacted(tmp_path):
    """Request no URL. The backslashes and quotes are those that launchers add to the command line."""
    cases = {
        "https://user:secret@example.org/a": (True, "https://***@example.org/a"),
        "https://secret@example.org/a": (True, "https://***@example.org/a"),
        "'https://user:se@c/r et#@example.org/a'": (True, "'https://***@example.org/a'"),
        "https://user:se/cret@example.org/a": (True, "https://***@example.org/a"),
        "https://example.org/a,ftp://user:secret@example.org/b": (
            True,
            "https://example.org/a,ftp://***@example.org/b",
        ),
        r"https://example.org/a\?token=secret\&b=1,2": (False, "https://example.org/a"),
        "https://example.org/a?sig=secret,https://example.org/b": (
            False,
            "https://example.org/a,https://example.org/b",
        ),
        "https://example.org:8443/repo@v1/a": (False, "https://example.org:8443/repo@v1/a"),
        "https://[::1]:8443/repo@v1/a": (False, "https://[::1]:8443/repo@v1/a"),
        "condition:drug@10uM": (False, "condition:drug@10uM"),
    }
    pipeline = copy_pipeline(tmp_path / "pipeline")
    (pipeline / "redact_each.nf").write_text(REDACTION_SCRIPT)
    (tmp_path / "urls.txt").write_text("\n".join(cases))
    run_nextflow(tmp_path, pipeline=pipeline / "redact_each.nf")
    expected = [[has_userinfo, f"nextflow run . --tfs {url} --seed 1"] for has_userinfo, url in cases.values()]
    assert json.loads((tmp_path / "results.json").read_text()) == expected


@pytest.mark.slow
@pytest.mark.parametrize("source", ["environment", "netrc"])
def test_password_reaches_the_server_and_no_output(study, tmp_path, source):
    arguments = ["--input", study / "simulated.h5ad", "--methods", "pearson", "--networks_only", "--cache_dir", "cache"]
    with serve_directory(write_mirror(study, tmp_path / "mirror"), require_password=True) as url:
        if source == "netrc":
            environment = {"NETRC": os.fspath(write_netrc(tmp_path / "netrc"))}
            arguments += ["--mirror", url]
        else:
            environment = {"NETMOX_MIRROR": url.replace("://", f"://{USERINFO}@")}
        run = run_nextflow(tmp_path, *arguments, env=environment)
    assert "networks/simulated/all/pearson.tsv" in read_table_bytes(run.results)
    assert list((tmp_path / "cache").iterdir())
    assert not find_leaks(tmp_path, run)


@pytest.mark.slow
def test_source_url_keeps_its_query_out_of_the_outputs(study, tmp_path):
    with serve_directory(study, required_query=f"token={PASSWORD}") as url:
        arguments = ["--mode", "references", "--species", "simulated", "--cache_dir", tmp_path / "cache"]
        run = run_nextflow(tmp_path, *arguments, "--tfs", f"{url}/{SOURCE_FILES['tfs']}?token={PASSWORD}")
    assert "SIMTF1" in (run.results / "tfs.txt").read_text().split()
    assert not list_leaks(tmp_path, run)


@pytest.mark.slow
def test_rejected_password_is_not_in_the_error(tmp_path):
    with serve_directory(tmp_path, require_password=True) as url:
        environment = {"NETMOX_MIRROR": url.replace("://", f"://unknown:{PASSWORD}@")}
        run = run_nextflow(tmp_path, "--mode", "references", "--cache_dir", "cache", env=environment, check=False)
    assert run.exit_code != 0
    assert "401" in run.log
    assert not find_leaks(tmp_path, run)
