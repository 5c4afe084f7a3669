"""The tables behind the page's widgets, and MultiQC's."""

import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmox.io.results.reader import Results
from netmox.reporting.run.network_tables import select_page_edges
from reporting.synthetic_study import DATASET, SITE_TARGET_COUNT, SITES, TARGETS, list_known_edges
from support import read_table


@given(st.lists(st.sampled_from("ABCDE"), min_size=1, max_size=40), st.integers(0, 10), st.integers(0, 45))
def test_page_keeps_the_top_edges_then_named_tfs_and_each_tfs_best(sources, top_count, limit):
    edges = pd.DataFrame({"source": sources})
    kept = select_page_edges(edges, ["C", "A", "C"], top_count, limit)
    assert len(kept) == min(len(edges), max(limit, top_count))
    assert kept["rank"].tolist() == sorted(kept.index + 1)
    assert kept.index[:top_count].tolist() == edges.index[:top_count].tolist()
    for tf, rows in kept.groupby("source"):
        assert rows.index.tolist() == edges.index[edges["source"] == tf][: len(rows)].tolist()
    if top_count + sources.count("C") <= limit:
        assert (kept["source"] == "C").sum() == sources.count("C")


def test_shortlist_holds_the_planted_edges_with_a_site(synthetic_results, browser_results):
    shortlist = Results(browser_results).read_analysis("shortlist", DATASET)
    expected = {(tf, target) for tf in SITES for target in TARGETS[tf][:SITE_TARGET_COUNT]}
    edges = list(zip(shortlist["source"], shortlist["target"], strict=True))
    assert expected <= set(edges) <= {(tf, target) for tf in SITES for target in TARGETS[tf]}
    assert (shortlist["status"] == "curated").tolist() == [edge in list_known_edges(0, 5) for edge in edges]
    assert shortlist["score"].is_monotonic_decreasing
    assert len(Results(synthetic_results).read_analysis("shortlist", DATASET)) > len(shortlist), "it has no motifs"


def test_sample_activities_average_to_those_of_their_group(synthetic_results):
    samples, groups = (
        Results(synthetic_results).read_analysis(f"activity_by_{name}", DATASET) for name in ("sample", "group")
    )
    sums = (
        samples.assign(total=samples["mean"] * samples["cells"]).groupby(["group", "regulon"])[["total", "cells"]].sum()
    )
    assert len(samples) == 4 * len(groups)
    np.testing.assert_allclose(
        sums["total"] / sums["cells"], groups.groupby(["group", "regulon"])["mean"].sum(), atol=2e-4
    )


def test_multiqc_content_matches_the_tables_and_escapes_names(synthetic_results):
    texts = {path.name: path.read_text() for path in synthetic_results.glob("qc/multiqc/*")}
    sections = "samples", "cells", "networks", "precision", "regulators"
    assert set(texts) == {f"netmox_{name}_mqc.json" for name in sections}
    assert not [name for name, text in texts.items() if "<" in text]
    edge_counts = [row["edges"] for row in json.loads(texts["netmox_networks_mqc.json"])["data"].values()]
    assert edge_counts == Results(synthetic_results).networks["edges"].tolist()
    (cell_counts,) = json.loads(texts["netmox_cells_mqc.json"])["data"].values()
    assert sum(cell_counts.values()) == 600


@pytest.mark.slow
def test_multiqc_reads_every_section(synthetic_results, tmp_path):
    if not (multiqc := os.environ.get("NETMOX_TEST_MULTIQC") or shutil.which("multiqc")):
        pytest.skip("no MultiQC: install it, or set NETMOX_TEST_MULTIQC")
    options = "--strict", "--no-version-check", "--module", "custom_content", "--outdir", tmp_path
    subprocess.run([multiqc, *options, synthetic_results], check=True)
    data = json.loads((tmp_path / "multiqc_data/multiqc_data.json").read_text())
    assert {f"netmox_{name}_plot" for name in ("cells", "networks", "precision", "regulators")} <= set(
        data["report_plot_data"]
    )
    networks = read_table(tmp_path / "multiqc_data/multiqc_netmox_networks_plot.txt")
    assert networks["edges"].tolist() == Results(synthetic_results).networks["edges"].tolist()
    assert "cells_kept" in (tmp_path / "multiqc_data/multiqc_general_stats.txt").read_text()
