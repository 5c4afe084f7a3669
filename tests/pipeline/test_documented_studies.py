"""The samplesheets and commands of docs/studies.md, through both front ends."""

import re
import shlex

import pandas as pd
import pytest
import scipy.io
from designed_studies import PLANTED_TFS, TFS, simulate_donor_study

import netmox
from engine import run_nextflow
from support import ROOT, read_table, read_table_bytes, run_cli

PAGE = (ROOT / "docs/studies.md").read_text()


def write_10x_directories(cells, directory):
    names = [f"{side}{i}" for side in ("ctrl", "case") for i in range(1, 7)]
    tables = []
    for index, name in enumerate(names):
        donor_cells = cells[cells.obs.donor == f"d{index}"]
        barcodes = [f"B{i}-1" for i in range(donor_cells.n_obs)]  # As with Cell Ranger, they repeat between samples.
        (directory / name).mkdir()
        scipy.io.mmwrite(directory / name / "matrix.mtx", donor_cells.X.T)
        (directory / name / "genes.tsv").write_text("".join(f"{gene}\t{gene}\n" for gene in donor_cells.var_names))
        (directory / name / "barcodes.tsv").write_text("\n".join(barcodes))
        tables.append(
            pd.DataFrame({"barcode": barcodes, "sample": name, "cell_type": donor_cells.obs.cell_type.to_numpy()})
        )
    pd.concat(table[5:] for table in tables).to_csv(directory / "cells.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize(("sheet", "tests"), [("donors.csv", ["blocked t"]), ("atlas.csv", ["Welch t"] * 2)])
def test_documented_commands_give_the_same_tables(tmp_path, sheet, tests):
    cells = simulate_donor_study(0, shift=1, donor_count=6, cell_count=80)
    write_10x_directories(cells, tmp_path)
    cells.write_h5ad(tmp_path / "atlas.h5ad")
    (tmp_path / sheet).write_text(re.search(f"`{sheet}`:\n\n```csv\n(.*?)```", PAGE, re.DOTALL)[1])
    (tmp_path / "tfs.txt").write_text("\n".join(TFS))
    netmox.references(tmp_path / "refs", tfs=tmp_path / "tfs.txt", no_download=True)
    command, pipeline = (shlex.split(line) for line in re.findall(f".* --input {sheet} .*", PAGE))

    run_cli(*command[1:], cwd=tmp_path, check=True)
    (tmp_path / "results").rename(tmp_path / "cli")
    results = run_nextflow(tmp_path, *pipeline[3:-2]).results
    parts = ("networks", "qc", "analysis")
    assert read_table_bytes(results, parts) == read_table_bytes(tmp_path / "cli", parts)

    (directory,) = (path.parent for path in results.glob("analysis/*/activity.h5ad"))
    assert read_table(directory / "comparisons.tsv").test.tolist() == tests
    contrasts = read_table(directory / "contrasts.tsv")
    assert contrasts[contrasts.regulon.isin(PLANTED_TFS)].changed.notna().mean() > 0.8
    assert all("samples_seen" in read_table(path) for path in results.glob("networks/*/*/fusion.tsv"))
    assert (results / "report.html").is_file()
