import json
import re
import shutil
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import netmox
from netmox import InputError
from netmox.io.output_directory import list_relative_files
from netmox.io.results.reader import Results
from netmox.io.tables import read_gmt
from netmox.methods.registry import METHODS
from netmox.plotting.palette import get_method_color, get_method_marker
from netmox.reporting.run import methods_text, quality, summary, view
from netmox.reporting.run.formatting import NO_ANALYSES, format_percentage
from netmox.reporting.run.precision import PASSED, assess_methods
from netmox.workflow.steps import analyse
from reporting.report_text import read_report_text
from reporting.synthetic_study import DATASET, INDUCED_TF, TARGETS, TERM, TFS, TIMEPOINTS, list_known_edges
from support import read_table, run_cli, simulate_small_counts


def read_file_contents(directory):
    return {name: (directory / name).read_bytes() for name in list_relative_files(directory) if name != ".netmox/lock"}


def assert_file_lists_match(directory):
    present = {name for name in list_relative_files(directory) if not name.startswith(".netmox/")}
    assert set(json.loads((directory / ".netmox/run-files.json").read_text())) == present
    listed = json.loads((directory / "pipeline_info/run.json").read_text())["files"]
    assert set(listed) == {name for name in present if not name.startswith("pipeline_info/")}


def test_findings_name_simulated_effects(synthetic_results):
    text = read_report_text(synthetic_results / "report.html", "findings")
    assert (
        f"{TIMEPOINTS[1]} against D0: {INDUCED_TF} gains the most activity. Its targets are enriched for “{TERM}”."
        in text
    )
    assert f"10: {INDUCED_TF}" in text
    qc_row = read_table(synthetic_results / "qc/cell_types.tsv").set_index("cell_type").loc["frail"]
    assert f"frail ({qc_row['cells'] - qc_row['cells_kept']} of {qc_row['cells']})" in text
    assert "detected to contain counts" in text
    assert "No statistical test" not in text
    assert "paired t test over 4 against 4 samples" in read_report_text(synthetic_results / "report.html", "changes")


def test_verdicts_match_run_warnings(synthetic_results):
    run = view.RunView(Results.open_finished(synthetic_results))
    table, warnings = assess_methods(run), run.results.manifest["warnings"]
    assert table["verdict"].nunique() == 2
    for row in table.itertuples():
        has_warning = any(text.startswith(f"{row.method}'s") and f"'{row.truth}'" in text for text in warnings)
        assert has_warning == (row.verdict != PASSED)


@pytest.mark.parametrize(
    "warning",
    [
        "fusion's mean precision in the top 100 against 'chip' is 1.0%. It is not clearly above random targets of like",
        "fusion cannot be assessed against 'chip', which knows no target of any TF in its top 100.",
        "The truth 'chip' has no edge among the analysed TFs and genes, so nothing can be scored against it.",
    ],
)
def test_findings_do_not_repeat_control_warnings_of_earlier_releases(synthetic_results, warning):
    run = view.RunView(Results.open_finished(synthetic_results))
    run.results.manifest["warnings"] = [warning, "Another warning."]
    texts = [getattr(block, "text", "") for block in summary.build_section(run).blocks]
    assert "Another warning." in texts
    assert not any(warning in text for text in texts)


def test_analyses_match_published_networks(synthetic_results):
    results = Results.open_finished(synthetic_results)
    top, statistics = results.read_analysis("top_edges", DATASET, "D0"), results.read_analysis("summary", DATASET)
    top, row = top[top["method"] == "fusion"], statistics.set_index(["group", "method"]).loc["D0", "fusion"]
    published = results.read_network(DATASET, "D0", "fusion", 120)
    pd.testing.assert_frame_equal(
        top[["source", "target", "weight", "r"]], published[["source", "target", "weight", "r"]]
    )

    curated, bound = set(list_known_edges(0, 5)), set(list_known_edges(3, 10))
    for edge in top.itertuples():
        other = "unlisted" if edge.source in TFS[:-1] else "not_covered"
        pair = edge.source, edge.target
        assert edge.status == ("curated" if pair in curated else "novel" if pair in bound else other)
        assert (edge.validation, edge.chip) == ("curated" * (pair in curated), "bound" * (pair in bound))
    assert row["novel"] == (top["status"] == "novel").sum() > 3 * row["novel_random"] > 0
    novel = results.read_analysis("novel_edges", DATASET).query("method == 'fusion'")
    assert set(zip(novel["source"], novel["target"], strict=True)) == bound - curated

    graph = nx.DiGraph(zip(top["source"], top["target"], strict=True))
    assert row["largest_component"] == pytest.approx(max(map(len, nx.weakly_connected_components(graph))) / len(graph))
    assert row["go_coherence"] == 2 / row["tfs_tested"]
    assert np.isnan(row["pathway_enrichment"])
    persistent = results.read_analysis("persistence", DATASET).query("method == 'fusion' and timepoints == 3")
    assert set(persistent["seen_in"]) == {", ".join(TIMEPOINTS)}
    assert all(edge.target in TARGETS[edge.source] for edge in persistent.itertuples())


def test_exports_parse_as_graphml_gmt_and_svg(synthetic_results):
    (directory,) = synthetic_results.glob("analysis/*/groups/D0")
    edges = read_table(directory / "top_edges.tsv").query("method == 'fusion'")
    graph = nx.read_graphml(directory / "fusion.graphml")
    assert sorted(rank for _, _, rank in graph.edges(data="rank")) == edges["rank"].tolist()
    assert set(TFS) <= {name for _, name in graph.nodes(data="name")}
    sets = {(name, gene) for name, genes in read_gmt(directory / "fusion.gmt") for gene in genes}
    assert sets == {(f"{edge.source}({'+' if edge.weight > 0 else '-'})", edge.target) for edge in edges.itertuples()}
    assert not re.search(r"(^|\t)=", (directory / "fusion.gmt").read_text(), re.MULTILINE)
    figures = sorted(synthetic_results.glob("analysis/figures/**/*.svg"))
    assert {path.stem for path in figures} == {"precision", "structure", "hubs", "persistence", "activity"}
    texts = {text for path in figures for text in ElementTree.parse(path).getroot().itertext()}
    assert set(TFS[1:]) | set(TIMEPOINTS) <= texts


def test_regenerated_report_is_byte_identical(results_copy):
    before = read_file_contents(results_copy)
    (results_copy / "report.html").write_text("corrupted")
    shutil.rmtree(results_copy / "analysis/figures")
    (stale := results_copy / "analysis/figures/stale.svg").parent.mkdir()
    stale.touch()
    file_index = results_copy / ".netmox/run-files.json"
    file_index.write_text(json.dumps([*json.loads(file_index.read_text()), "analysis/figures/stale.svg"]))
    process = run_cli("report", results_copy)
    assert (process.returncode, process.stderr.strip()) == (0, f"Wrote the report {results_copy / 'report.html'}")
    assert read_file_contents(results_copy) == before
    assert_file_lists_match(results_copy)


def test_report_without_analyses_preserves_user_file(run_synthetic_study, tmp_path):
    directory = run_synthetic_study(networks_only=True)
    (directory / "report.html").write_text("mine")
    before = read_file_contents(directory)
    with pytest.raises(InputError, match="netmox did not write it"):
        netmox.report(directory)
    with pytest.raises(InputError, match="is an input"):
        netmox.report(directory, output=directory / "qc/cells.tsv")
    external_report = netmox.report(directory, output=tmp_path / "elsewhere.html")
    assert read_file_contents(directory) == before
    assert "the run had --networks-only" in read_report_text(external_report, "precision")
    assert NO_ANALYSES in read_report_text(external_report, "enrichment")

    (directory / "report.html").unlink()
    assert netmox.report(directory).read_bytes() == external_report.read_bytes()
    assert_file_lists_match(directory)


def test_report_and_explain_accept_first_release_layout(results_copy):
    for name in ("analysis", "qc/gene_fates", ".netmox"):
        shutil.rmtree(results_copy / name)
    for name in ("report.html", "qc/cell_types.tsv", "qc/distributions.tsv"):
        (results_copy / name).unlink()
    path = results_copy / "pipeline_info/run.json"
    manifest = json.loads(path.read_text())
    newer_options = (
        "sample_key",
        "batch_key",
        "cell_type_key",
        "subset",
        "contrast",
        "regulon",
        "analysis",
        "hub",
        "enrichment",
    )
    manifest["settings"] = {
        name: value for name, value in manifest["settings"].items() if not name.startswith(newer_options)
    }
    path.write_text(json.dumps(manifest | {"files": [n for n in manifest["files"] if (results_copy / n).exists()]}))

    assert "fusion: rank" in netmox.explain("tf7", "g7X0", results=results_copy).text
    report = netmox.report(results_copy)
    assert "The TFs with most of the 100 best edges of fusion" in read_report_text(report, "findings")
    assert all(
        NO_ANALYSES in read_report_text(report, name) for name in ("changes", "activity", "structure", "enrichment")
    )


def test_report_replaces_symlink_and_preserves_its_target(results_copy, tmp_path):
    (cached := tmp_path / "cached.html").write_text("the pipeline's")
    (results_copy / "report.html").unlink()
    (results_copy / "report.html").symlink_to(cached)
    assert "Findings" in read_report_text(netmox.report(results_copy))
    assert cached.read_text() == "the pipeline's"


def test_empty_sections_state_the_reason(run_small):
    report = run_small(simulate_small_counts(), networks_only=False) / "report.html"
    lines = {"changes": "Nothing is compared", "precision": "no validation or ChIP set", "overlap": "two methods"}
    lines |= {"structure": "There are no timepoints", "enrichment": "no gene sets", "composition": "No cell types"}
    lines |= {"regulators": "No regulators are ranked"}
    for section, line in lines.items():
        assert line in read_report_text(report, section)
    assert "No controls." in read_report_text(report, "findings")
    assert "precision" not in read_report_text(report, "methods")


def test_quality_section_omits_the_metrics_of_a_sample_with_one_cell(run_small, tmp_path):
    cells = simulate_small_counts()
    cells[1:].copy().write_h5ad(tmp_path / "many.h5ad")
    cells[:1].copy().write_h5ad(tmp_path / "one.h5ad")
    (sheet := tmp_path / "sheet.csv").write_text("dataset,sample,path\na,many,many.h5ad\na,one,one.h5ad\n")
    run = view.RunView(Results.open_finished(run_small(sheet)))
    (dataset_menu,) = quality.build_section(run).blocks
    table, _, sample_menu, *_ = dataset_menu.options["a"]
    assert table.frame["kept"].tolist() == [149, 1]
    assert table.frame[["median genes", "median total"]].isna().to_numpy().tolist() == [[False] * 2, [True] * 2]
    assert list(sample_menu.options) == ["All samples together", "many"]


@pytest.fixture
def confounded_results(run_small, tmp_path):
    """The conditions differ in batch and depth, and no counts can be recovered. The second dataset is too small."""
    cells, random = simulate_small_counts(), np.random.default_rng(0)
    is_late = np.arange(len(cells)) % 2
    is_detected = random.random(cells.shape) < 1 - 0.5 * is_late[:, None]
    cells.X = np.log1p(cells.X.toarray() * is_detected * random.uniform(1, 3, cells.shape)).astype(np.float32)
    cells.obs["day"], cells.obs["lane"] = is_late, is_late
    cells.write_h5ad(tmp_path / "all.h5ad")
    cells[:30].copy().write_h5ad(tmp_path / "few.h5ad")
    (sheet := tmp_path / "sheet.csv").write_text("dataset,path\nfigures,all.h5ad\ntiny,few.h5ad\n")
    options = {"timepoint_key": "day", "batch_key": "lane", "regulon_min_targets": 3, "networks_only": False}
    return run_small(sheet, methods="pearson,clr", aggregate="consensus,coffee", min_cells_per_gene=1, **options)


def test_confounded_design_is_reported_and_regenerates_identically(confounded_results):
    before = read_file_contents(confounded_results)
    report = netmox.report(confounded_results)
    assert read_file_contents(confounded_results) == before
    findings, methods = read_report_text(report, "findings"), read_report_text(report, "methods")
    assert "In 1 of 1 comparison, the two conditions share no batch" in findings
    assert "Sequencing depth is not equalised." in findings
    assert "Every group of tiny was skipped" in findings
    assert "Single edges were not compared" in read_report_text(report, "changes")
    assert "The networks of clr and pearson were combined by consensus (layers weighted" in methods
    assert "fast methods" not in methods
    assert "Lodi et al. 2024" in methods


def test_methods_text_lists_motifs_used_only_by_regulons(results_copy):
    path = results_copy / "pipeline_info/run.json"
    manifest = json.loads(path.read_text())
    manifest["references"]["sources"]["motifs"] = {"name": "mine.jaspar"}
    path.write_text(json.dumps(manifest))
    run = view.RunView(Results.open_finished(results_copy))
    run.methods = ["pearson"]
    assert any(
        "motifs from mine.jaspar" in getattr(block, "text", "") for block in methods_text.build_section(run).blocks
    )


def test_findings_give_precision_with_controls_and_name_no_failure(synthetic_results):
    run = view.RunView(Results.open_finished(synthetic_results))
    run.metrics[["p_random", "edges"]] = 1
    texts = [block.text for block in summary.build_section(run).blocks if getattr(block, "link", "") == "precision"]
    assert len(texts) == 2
    for text in texts:
        assert re.search(r"are listed \([\d.]+% by chance; [\d.]+% by the priors alone\)\. Some networks have", text)
        assert "beat" not in text


def test_report_states_empty_networks(run_small):
    cells = simulate_small_counts()
    cells.X = np.random.default_rng(0).poisson(3, cells.shape).astype(np.float32)
    cells.obs["day"] = np.arange(len(cells)) % 2
    report = (
        run_small(cells, methods="fusion", timepoint_key="day", fusion_max_fdr=1e-6, networks_only=False)
        / "report.html"
    )
    assert "found no edge in 0 and 1" in read_report_text(report, "findings")
    assert "fusion found edges in 0 of 2 groups" in read_report_text(report, "methods")
    assert "no TF has a regulon" in read_report_text(report, "shortlist")


def test_report_states_omitted_groups(synthetic_results, tmp_path, monkeypatch):
    monkeypatch.setattr(view, "MAX_GROUPS", 2)
    monkeypatch.setattr(view, "MAX_DATASETS", 1)
    report = netmox.report(synthetic_results, output=tmp_path / "report.html")
    assert "the networks of 2 of 3 groups" in read_report_text(report, "findings")
    assert report.read_text().count('"method":"fusion"') == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pipeline_info/run.json", None, "contains no finished run"),
        ("pipeline_info/run.json", '{"format_version": 2}', "format version 2"),
        ("pipeline_info/run.json", '{"format_version": 1}', "is damaged"),
        ("qc/groups.tsv", None, "qc/groups.tsv is missing"),
        ("qc/genes.tsv", None, "qc/genes.tsv is missing"),
        ("qc/cells.tsv", "", "cells.tsv is damaged"),
        ("evaluation/metrics.tsv", "dataset\tgroup\n", "metrics.tsv is damaged: it has no column truth"),
    ],
)
def test_report_rejects_damaged_results(results_copy, name, content, message):
    (results_copy / name).unlink()
    if content is not None:
        (results_copy / name).write_text(content)
    with pytest.raises(InputError, match=message):
        netmox.report(results_copy)


def test_report_rejects_locked_directory(results_copy):
    with FileLock(results_copy / ".netmox/lock"), pytest.raises(InputError, match="Another netmox run"):
        netmox.report(results_copy)


def test_method_styles_are_unique():
    assert len({(get_method_color(name), get_method_marker(name)) for name in METHODS}) == len(METHODS)


def test_format_percentage_does_not_round_to_0_or_100():
    assert [format_percentage(count, 10_000) for count in (0, 1, 5000, 9999, 10_000)] == [
        "0%",
        "0.1%",
        "50%",
        "99.9%",
        "100%",
    ]


def test_analyses_are_independent_of_group_order(run_synthetic_study, synthetic_results, monkeypatch):
    write = analyse.write_analysis
    monkeypatch.setattr(analyse, "write_analysis", lambda groups, *rest: write(groups[::-1], *rest))
    assert read_file_contents(run_synthetic_study(threads=2) / "analysis") == read_file_contents(
        synthetic_results / "analysis"
    )
