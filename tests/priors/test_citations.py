"""The report and CITATIONS.md cite the same publications."""

import pytest

import netmox
from netmox.priors.download.catalog import load_catalog
from netmox.reporting.run.methods_text import SOURCE_CITATIONS
from priors.mirror_server import MirrorServer
from support import ROOT


def test_every_database_has_a_citation_that_citations_md_lists():
    text = (ROOT / "CITATIONS.md").read_text()
    assert [citation for citation in SOURCE_CITATIONS.values() if f"[{citation}](https://doi.org/" not in text] == []
    assert [row.title for row in load_catalog() if not any(name in row.title for name in SOURCE_CITATIONS)] == []


@pytest.mark.slow
def test_report_cites_the_downloaded_databases(study, tmp_path):
    with MirrorServer.from_study(study) as mirror_server:
        results = netmox.run(
            study / "simulated.h5ad", outdir=tmp_path / "out", methods="fusion", mirror=mirror_server.url
        )
    report = (results / "report.html").read_text()
    for citation in ("Szklarczyk et al. 2023", "Meylan et al. 2020", "Perez et al. 2025", "Brown et al. 2015"):
        assert citation in report
