"""`netmox pyscenic aucell`: its files and errors, and its scores, thresholds and RSS against pySCENIC's."""

import base64
import io
import json
import os
import subprocess
import zlib

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

from methods.scenic_study import require_scenic_python
from netmox import InputError
from netmox.cli.pyscenic.command import run_subcommand
from netmox.io import scope_loom
from netmox.io.signatures.signature import Signature
from netmox.io.signatures.writer import write_regulons
from netmox.regulons.aucell.rss import compute_label_rss
from netmox.regulons.aucell.thresholds import binarise_scores, fit_thresholds

GENES, CELLS = [f"G{index}" for index in range(400)], [f"cell {index}" for index in range(150)]
LABELS = pd.Series(["B", "T", "T"] * 50, CELLS)
MEMBERS = {"G0(+)": GENES[:30], "G40(-)": [*GENES[40:120], "ABSENT"], "G7(+)": ["G7", "G8", "ABSENT"]}
COMMANDS = {
    "plain.csv": "cells.csv regulons.gmt --seed 3",
    "weighted.tsv": "actual.loom regulons.yaml -w --seed 0 --auc_threshold 0.2",
    "transposed.csv": "scaled.tsv ctx.csv -t --weights --seed 77 --rank_threshold 10 --nes_threshold 2 --sparse",
}
# Runs each argument as a command. Prints what pySCENIC reads from netmox's files, and computes from its scores.
ORACLE_SCRIPT = """
import json, sys
import loompy, pandas as pd
from pyscenic.binarization import binarize
from pyscenic.cli.pyscenic import main
from pyscenic.cli.utils import load_exp_matrix
from pyscenic.rss import regulon_specificity_scores

for command in sys.argv[1:]:
    main(command.split())
scores = load_exp_matrix("actual_weighted.tsv").drop(columns="G7(+)")
with loompy.connect("actual.loom", "r", validate=False) as loom:
    tables = {"loom": pd.DataFrame(loom.ca.RegulonsAUC, loom.ca.CellID), "binary": binarize(scores, seed=0)[0]}
tables["rss"] = regulon_specificity_scores(scores, pd.Series(["B", "T", "T"] * 50, scores.index))
print(json.dumps({name: table.to_dict() for name, table in tables.items()}))
"""


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rates = np.where(np.outer(LABELS == "B", np.arange(len(GENES)) < 30), 3, 0.4) * rng.lognormal(0, 0.7, (150, 1))
    counts = pd.DataFrame(rng.poisson(rates), pd.Index(CELLS, object), pd.Index(GENES, object))
    counts.to_csv("cells.csv")
    (counts - counts.mean()).round(2).T.to_csv("scaled.tsv", sep="\t")
    anndata.AnnData(counts, obs=counts[["G1"]], uns={"note": "kept"}).write_h5ad("cells.h5ad")
    with h5py.File("cells.loom", "w") as loom:
        loom["matrix"], loom.attrs["MetaData"] = counts.T, '{"embeddings": []}'
        loom["row_attrs/Gene"], loom["col_attrs/CellID"] = np.array(GENES, "S"), np.array(CELLS, "S")
        for group in ("layers", "row_graphs", "col_graphs"):
            loom.create_group(group)
    regulons = [
        Signature(name, {gene: rng.lognormal() for gene in genes}, genes[0], ("activating", "m1.png"))
        for name, genes in MEMBERS.items()
    ]
    for suffix in ("gmt", "json", "yaml"):
        write_regulons(regulons, tmp_path / f"regulons.{suffix}")
    header = "AUC,NES,MotifSimilarityQvalue,OrthologousIdentity,Annotation,Context,TargetGenes,RankAtMax"
    rows = [
        f"""{item.tf},m1,0.1,4,0,1,direct,"frozenset({{'activating'}})","{list(item.weights.items())}",9"""
        for item in regulons
    ]
    (tmp_path / "ctx.csv").write_text(
        "\n".join([f",{',Enrichment' * 8}", f",,{header}", f"TF,MotifID{',' * 8}", *rows])
    )


def run_aucell(arguments):
    run_subcommand(["aucell", *arguments.split()])


def read_scores(path):
    return pd.read_csv(path, sep="\t" if path.endswith(".tsv") else ",", index_col=0)


def test_results_match_pyscenic():
    python = require_scenic_python()
    run_aucell("cells.loom regulons.gmt --seed 3 -o actual.loom")
    for name, arguments in COMMANDS.items():
        run_aucell(f"{arguments} -o actual_{name}")
    oracle_commands = [f"aucell {arguments} --num_workers 1 -o expected_{name}" for name, arguments in COMMANDS.items()]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    process = subprocess.run([python, "-c", ORACLE_SCRIPT, *oracle_commands], env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()[-3000:]
    for name in COMMANDS:
        actual, expected = read_scores(f"actual_{name}"), read_scores(f"expected_{name}")
        assert expected.to_numpy().max() > 0.1
        pd.testing.assert_frame_equal(actual, expected, check_like=True, check_dtype=False, atol=1e-6, rtol=0)

    tables = {name: pd.DataFrame(table) for name, table in json.loads(process.stdout.splitlines()[-1]).items()}
    scores = read_scores("actual_weighted.tsv")
    np.testing.assert_allclose(tables["loom"].loc[CELLS, scores.columns], read_scores("actual_plain.csv"), atol=1e-7)
    values, names = scores.to_numpy()[:, :2], scores.columns[:2]
    is_active = binarise_scores(values, fit_thresholds(values, names))
    assert ((is_active == tables["binary"].loc[CELLS, names]).mean() >= 0.98).all()
    np.testing.assert_allclose(compute_label_rss(values, names, LABELS), tables["rss"].loc[["B", "T"]], atol=1e-6)


def test_every_format_gives_the_same_scores(capsys, caplog):
    run_aucell("cells.csv regulons.json")
    expected = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=0).astype(np.float32)
    assert (expected.index.name, expected.index.tolist(), list(expected)) == ("Cell", CELLS, sorted(MEMBERS))
    assert "these signatures score 0: G7(+)" in caplog.text
    run_aucell("cells.loom regulons.gmt -o first.loom")
    run_aucell("first.loom regulons.yaml -o scores.loom")
    with h5py.File("scores.loom") as loom:
        np.testing.assert_array_equal(pd.DataFrame(loom["col_attrs/RegulonsAUC"][:]), expected)
        assert np.array(GENES)[loom["row_attrs/Regulons"]["G40(-)"] == 1].tolist() == GENES[40:120]
        metadata = json.loads(zlib.decompress(base64.b64decode(loom.attrs["MetaData"])))
    assert metadata["embeddings"] == []
    assert {row["regulon"]: row["motifData"] for row in metadata["regulonThresholds"]}["G0(+)"] == "m1.png"

    run_aucell("cells.h5ad ctx.csv -o first.h5ad")
    assert set(anndata.read_h5ad("first.h5ad").uns["aucell"]["regulon_motifs"]) == {"m1.png"}
    run_aucell("first.h5ad regulons.gmt -o scores.h5ad")
    adata, columns = anndata.read_h5ad("scores.h5ad"), [f"Regulon({name})" for name in expected]
    assert (list(adata.obs), adata.uns["aucell"]["regulon_names"].tolist()) == (["G1", *columns], columns)
    assert (adata.uns["note"], adata.var[columns].sum().tolist()) == ("kept", [30, 80, 2])
    for values in (adata.obs[columns], adata.obsm["X_aucell"]):
        np.testing.assert_array_equal(values, expected)
    is_above = expected["G0(+)"] > metadata["regulonThresholds"][0]["defaultThresholdValue"]
    np.testing.assert_array_equal(adata.obsm["X_aucell_bin"][:, 0], is_above)


def test_special_characters_in_names_stay_text(tmp_path):
    read_scores("cells.csv").rename({"cell 0": 'a,"b"', "cell 1": "=A1"}).to_csv("cells.csv")
    (tmp_path / "regulons.json").write_text(json.dumps({"x, y": GENES}))
    run_aucell("cells.csv regulons.json -o scores.csv")
    scores = read_scores("scores.csv")
    assert (scores.index[:2].tolist(), list(scores)) == (['a,"b"', "'=A1"], ["x, y"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cells.csv regulons.gmt -o out.loom", "must be a .loom file too"),
        ("cells.csv regulons.gmt -o out.xlsx", "must end in .csv"),
        ("cells.loom regulons.gmt -o cells.loom", "is an input"),
        ("scaled.tsv regulons.gmt -o out.csv", "pass --transpose"),
        ("cells.csv twice.gmt -o out.csv", "several signatures named A"),
        ("cells.csv regulons.gmt --auc_threshold 0 -o out.csv", "must be above 0"),
    ],
)
def test_invalid_input_is_rejected(tmp_path, arguments, message):
    (tmp_path / "twice.gmt").write_text("A\t\tG1\nA\t\tG2\n")
    with pytest.raises(InputError, match=message):
        run_aucell(arguments)
    assert not list(tmp_path.glob("*out.*"))


def test_a_loom_holds_as_many_regulons_as_its_check_allows():
    names = [f"TF{index:04}(+)" for index in range(3000)]
    with pytest.raises(InputError, match="can hold 1,969 regulons"):
        scope_loom.require_loom_capacity(names)
    values = np.ones((2, 1969), np.float32)
    with scope_loom.open_loom("cells.loom", "a") as loom:
        scope_loom.write_regulons(loom, values, values, pd.Series(0.5, names[:1969]), {})
        assert len(loom["col_attrs/RegulonsAUC"].dtype) == 1969
