"""arboreto and scenic against the command-line tools of their packages."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import netmox
from methods.scenic_study import (
    FAST_OPTIONS,
    RANKINGS_FILE,
    TARGETS,
    TFS,
    require_scenic_python,
    simulate_cells,
    write_sources,
)
from netmox.core.expression import Expression
from netmox.core.network import build_edge_table
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.methods.coexpression import grnboost2
from netmox.methods.pyscenic import arboreto
from netmox.methods.pyscenic import scenic as real_scenic
from netmox.methods.pyscenic.launcher import get_script_path, run_job
from netmox.methods.scenic import scenic
from netmox.preprocessing.single_group import build_single_group
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.settings.base import Options
from netmox.settings.cells import ReadSettings
from netmox.settings.scenic import ArboretoSettings, ScenicSettings
from support import read_table, run_cli

# `pyscenic ctx` reads the TF called NA in its annotation table as missing, so only netmox reports its regulon.
PYSCENIC_SCRIPT = """
import json, sys
import pandas as pd
from pyscenic.aucell import aucell
from pyscenic.cli.pyscenic import main
from pyscenic.cli.utils import load_signatures

main(sys.argv[1:])
regulons = load_signatures("motifs.csv")
json.dump({regulon.name: sorted(regulon.genes) for regulon in regulons}, open("regulons.json", "w"))
aucell(pd.read_csv("cells.csv", index_col=0), regulons, seed=0, num_workers=1).to_csv("aucell.csv")
"""


@pytest.fixture(scope="module")
def python():
    return str(require_scenic_python())


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    study_directory = tmp_path_factory.mktemp("scenic")
    netmox.references(
        study_directory / "references", species="tiny", no_download=True, **write_sources(study_directory)
    )
    simulate_cells().to_csv(study_directory / "cells.csv")
    return study_directory


def build_study_expression(table, study_directory, threads=1):
    vocabulary = ReferenceDirectory(study_directory / "references").vocabulary
    return Expression(
        build_single_group(open_cell_matrix(table, vocabulary, ReadSettings()), vocabulary, 0), threads=threads
    )


def load_cistarget_priors(study_directory):
    return ReferenceDirectory(study_directory / "references").load_priors(["cistarget"], Options({}, ()), 1)


def run_command(*command, cwd):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_DISABLE_JIT": "1"}
    process = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-3000:]


def group_targets_by_regulon(table):
    return {name: sorted(rows["target"]) for name, rows in table.groupby("regulon")}


def test_arboreto_matches_upstream_script_whole_and_in_parts(python, study_directory, tmp_path):
    table = simulate_cells(40)[sorted([*TFS, TARGETS["REG1"][0], TARGETS["REG3"][0]])]
    table.to_csv(tmp_path / "cells.csv")
    arguments = ["cells.csv", study_directory / "tfs.txt", "--output", "expected.tsv", "--seed", 7, "--num_workers", 1]
    run_command(python, "-m", "pyscenic.cli.arboreto_with_multiprocessing", *arguments, cwd=tmp_path)
    expected = read_table(tmp_path / "expected.tsv", ("TF", "target")).set_index(["TF", "target"])["importance"]

    expression, settings = (
        build_study_expression(table, study_directory, threads=2),
        ArboretoSettings(scenic_python=python, seed=7),
    )
    edges = build_edge_table(arboreto.infer_network(expression, Priors(), settings), expression)
    actual = edges.set_index(["source", "target"])["weight"].abs()
    assert actual.to_dict() == pytest.approx(expected.to_dict(), rel=1e-6)
    assert (np.sign(edges["weight"]) == np.sign(edges["r"])).all()
    assert (edges["weight"] < 0).any()

    arboreto.export_job(expression, Priors(), settings, tmp_path / "exported")
    for part in range(2):
        run_command(python, get_script_path(), "exported", "--parts", 2, "--part", part, cwd=tmp_path)
    pd.testing.assert_frame_equal(
        build_edge_table(arboreto.collect_network(expression, settings, tmp_path / "exported"), expression), edges
    )


@pytest.mark.slow
def test_scenic_matches_pyscenic_ctx_on_grnboost2_adjacencies(python, study_directory, tmp_path):
    simulate_cells().to_csv(tmp_path / "cells.csv")
    options = ["--method", "grnboost2", "--tfs", study_directory / "tfs.txt", "--columns", "pyscenic", "--threads", 1]
    options += ["--grnboost2-max-trees", FAST_OPTIONS["grnboost2_max_trees"]]
    process = run_cli("infer", tmp_path / "cells.csv", *options, "--output", tmp_path / "adjacencies.tsv")
    assert process.returncode == 0, process.stderr
    ctx = [
        "ctx",
        "adjacencies.tsv",
        study_directory / RANKINGS_FILE,
        "--annotations_fname",
        study_directory / "motifs.tbl",
    ]
    ctx += ["--expression_mtx_fname", "cells.csv", "--rank_threshold", 150, "--all_modules", "--output", "motifs.csv"]
    run_command(
        python, "-c", PYSCENIC_SCRIPT, *ctx, "--mode", "custom_multiprocessing", "--num_workers", 1, cwd=tmp_path
    )
    expected = json.loads((tmp_path / "regulons.json").read_text())
    assert set(expected) >= {"REG1(+)", "REG2(+)", "REG3(-)"}

    expression = build_study_expression(simulate_cells(), study_directory, threads=2)
    settings = ScenicSettings(scenic_python=python, scenic_repressors=True, scenic_realign_motifs=False, **FAST_OPTIONS)
    network = scenic.infer_network(expression, load_cistarget_priors(study_directory), settings)
    actual = group_targets_by_regulon(network.tables["regulons"])
    assert "NA(+)" in actual
    actual = {name: genes for name, genes in actual.items() if not name.startswith("NA(")}
    assert actual == {name: [gene for gene in genes if gene != name[:-3]] for name, genes in expected.items()}

    real_network = real_scenic.infer_network(expression, load_cistarget_priors(study_directory), settings)
    for name, table in network.tables.items():
        pd.testing.assert_frame_equal(real_network.tables[name], table)

    scores, summary = pd.read_csv(tmp_path / "aucell.csv", index_col=0), network.tables["aucell"].set_index("regulon")
    assert scores.to_numpy().max() > 0
    np.testing.assert_allclose(summary.loc[scores.columns, "auc_mean"], scores.mean(), rtol=1e-5)
    np.testing.assert_allclose(summary.loc[scores.columns, "auc_max"], scores.max(), rtol=1e-5)

    base = grnboost2.infer_network(expression, Priors(), settings)
    np.testing.assert_array_equal(network.weights, base.weights[np.isin(base.pairs, network.pairs)])
    assert (
        build_edge_table(network, expression).query("source == 'REG3' and target.str.contains('REG3')").weight < 0
    ).all()


def test_run_reuses_grnboost2_and_realigns_regulon_targets(study_directory, tmp_path, monkeypatch):
    calls, infer_network = [], grnboost2.infer_network
    monkeypatch.setattr(grnboost2, "infer_network", lambda *arguments: calls.append(1) or infer_network(*arguments))
    options = {"methods": "scenic,grnboost2", "min_genes": 0}
    netmox.run(
        study_directory / "cells.csv",
        references=study_directory / "references",
        outdir=tmp_path,
        threads=1,
        **options,
        **FAST_OPTIONS,
    )
    assert len(calls) == 1
    networks = tmp_path / "networks" / "cells" / "all"
    regulons = group_targets_by_regulon(read_table(networks / "scenic_regulons.tsv"))
    assert set(regulons) >= {"REG1(+)", "REG2(+)", "NA(+)"}
    assert "REG3(-)" not in regulons
    assert set(regulons["REG1(+)"]) >= set(TARGETS["REG1"][:12])
    assert len(set(regulons["REG1(+)"]) & set(TARGETS["REG1"][12:])) < 6
    assert len(read_table(networks / "scenic.tsv")) == sum(map(len, regulons.values()))
    assert list(read_table(networks / "scenic_aucell.tsv")["regulon"]) == sorted(regulons)


def test_no_regulon_gives_empty_network_with_note(study_directory):
    expression, priors = (
        build_study_expression(simulate_cells(), study_directory),
        load_cistarget_priors(study_directory),
    )
    unranked = np.char.add(priors.cistarget.genes, np.where(np.char.startswith(priors.cistarget.genes, "TAR"), "_", ""))
    priors = Priors(cistarget=replace(priors.cistarget, genes=unranked))
    network = scenic.infer_network(expression, priors, ScenicSettings(**FAST_OPTIONS))
    assert "at least 20% of their genes are missing" in network.note
    assert (
        len(build_edge_table(network, expression))
        == len(network.tables["regulons"])
        == len(network.tables["aucell"])
        == 0
    )


def test_script_failure_is_reported_in_one_line(python, tmp_path):
    with pytest.raises(ChildProcessError, match=r"status 1: FileNotFoundError.*job\.json'$"):
        run_job(tmp_path, python, 2)


BOOSTING_SCRIPT = """
import runpy, sys
import numpy as np
from sklearn.ensemble import GradientBoostingRegressor

x = np.random.RandomState(0).normal(size=(300, 4))
monitor = runpy.run_path(sys.argv[1])["restore_oob_improvement"](lambda *_: False) if sys.argv[1:] else None
model = GradientBoostingRegressor(learning_rate=0.01, n_estimators=30, subsample=0.9, max_depth=2, random_state=0)
print(model.fit(x[:, 1:], x[:, 0] + x[:, 1], monitor=monitor).oob_improvement_.tolist())
"""


@pytest.mark.slow
def test_restored_oob_improvement_matches_pinned_scikit_learn(python):
    commands = (
        [python, "-c", BOOSTING_SCRIPT],
        [sys.executable, "-c", BOOSTING_SCRIPT, get_script_path()],
        [sys.executable, "-c", BOOSTING_SCRIPT],
    )
    pinned, corrected, uncorrected = (json.loads(subprocess.check_output(command)) for command in commands)
    assert corrected == pytest.approx(pinned, abs=1e-9)
    assert uncorrected != pytest.approx(pinned, abs=0.01)
