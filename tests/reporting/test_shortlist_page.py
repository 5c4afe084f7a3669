"""The commands of docs/shortlist.md, run on the dataset of that page."""

import contextlib
import re
import shlex

import anndata
import numpy as np
import pytest

from reporting.report_text import read_report_text
from support import ROOT, read_table, run_cli

INTERFERON_TFS = {"STAT1", "STAT2", "IRF7"}


@pytest.fixture(scope="module")
def page_run(real_data, human_sources, tmp_path_factory):
    """The page's working directory, and the standard output of its commands."""
    directory, human = tmp_path_factory.mktemp("shortlist"), real_data / "references" / "human"
    (directory / "kang_ifnb.h5ad").symlink_to(real_data / "expression" / "kang_ifnb" / "kang_ifnb.h5ad")
    sources = human_sources | {"validation": human / "trrust_rawdata.human.tsv.gz"}
    sources |= {
        "chip": human / "ChEA3_ReMap_ChIP-seq.gmt.gz",
        "gene-sets": human / "Enrichr_MSigDB_Hallmark_2020.gmt.gz",
    }
    source_options = " ".join(f"--{role} {shlex.quote(str(path))}" for role, path in sources.items())
    page, stdout = (ROOT / "docs" / "shortlist.md").read_text(), ""
    assert "--databases remap" in page
    for language, code in re.findall(
        r"(?s)```(\w+)\n(.*?)```", page.replace("--databases remap", f"--no-download {source_options}")
    ):
        if language == "python":
            with contextlib.chdir(directory):
                exec(code, {})
            continue
        for program, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
            process = run_cli(*arguments, cwd=directory)
            assert (program, process.returncode) == ("netmox", 0), process.stderr
            stdout += process.stdout
    return directory, stdout


def test_shortlist_contains_interferon_edges(page_run):
    directory, stdout = page_run
    shortlist = read_table(directory / "shortlist.tsv")
    analysis = directory / "results/analysis/kang_ifnb"
    assert len(read_table(analysis / "shortlist.tsv")) < len(read_table(analysis / "regulons.tsv")) / 10
    assert shortlist["source"].isin(INTERFERON_TFS).mean() > 0.5
    assert shortlist["target"].str.match("IFI|ISG|MX|OAS").sum() >= 5
    assert "fusion_local: rank" in stdout
    assert stdout.count("TBX21 was dropped by the detection threshold") == 2


def test_findings_name_lineage_and_interferon_regulators(page_run):
    findings = read_report_text(page_run[0] / "results" / "report.html", "findings")
    assert findings.startswith("Findings Leading regulators of each cell type.")
    assert re.search(r"CD14 Mono: [^.]*SPI1", findings)
    increased, _, remainder = findings.partition("STIM against CTRL:")[2].partition("gain the most activity")
    assert set(re.findall(r"\w+", increased)) >= INTERFERON_TFS
    assert "Interferon Alpha Response" in remainder
    assert "No statistical test." in findings
    assert "Many edges only tell cell types apart." in findings


def test_decoupler_reads_result_tables_unchanged(page_run):
    import decoupler
    import pandas as pd

    cells, results = anndata.read_h5ad(page_run[0] / "kang_ifnb.h5ad")[::7], page_run[0] / "results"
    values = cells.to_df()
    values = np.log1p(values.div(values.sum(axis=1), axis=0) * 1e4)
    is_stimulated = (cells.obs["condition"] == "STIM").to_numpy()
    for name in ("analysis/kang_ifnb/regulons.tsv", "networks/kang_ifnb/STIM/fusion_local.tsv"):
        scores, _ = decoupler.mt.ulm(values, pd.read_csv(results / name, sep="\t"))
        assert scores["IRF7"][is_stimulated].mean() > scores["IRF7"][~is_stimulated].mean() + 3
    regulons = read_table(results / "analysis/kang_ifnb/regulons.tsv")
    sets = decoupler.pp.read_gmt(str(results / "analysis/kang_ifnb/regulons.gmt"))
    assert set(sets["source"] + sets["target"]) == set(regulons["source"] + regulons["target"])
