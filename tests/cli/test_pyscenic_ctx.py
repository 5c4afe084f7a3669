"""`netmox pyscenic grn`, `add_cor` and `ctx`: their arguments, their errors, and their files against pySCENIC's."""

import io
import json
import os
import subprocess
from ast import literal_eval

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

from methods.scenic_study import require_scenic_python
from netmox.cli.pyscenic.command import run_subcommand
from netmox.io.signatures.reader import read_signatures
from netmox.runtime.errors import InputError
from support import run_cli

TFS, GENES = ["TFA", "TFB", "TFC"], [f"G{number}" for number in range(90)]
FIRST, SECOND = (f"{name}.genes_vs_motifs.rankings.feather" for name in ("first", "second"))
COMMON_OPTIONS = "--expression_mtx_fname cells.csv --rank_threshold 200 --min_genes 10 --top_n_targets 15"
CTX = f"ctx adjacencies.tsv {FIRST} {COMMON_OPTIONS} --annotations_fname unique.tbl --top_n_regulators 1 2"
OTHER_COMMANDS = {
    "two_databases": f"ctx adjacencies.tsv {FIRST} {SECOND} {COMMON_OPTIONS} --annotations_fname repeated.tbl -a "
    "--mask_dropouts --thresholds 0.07 0.6 --top_n_regulators 1 --min_orthologous_identity 0.6 --auc_threshold 0.1",
    "tied_importances": CTX.replace("adjacencies.tsv", "tied.csv") + " --max_similarity_fdr 0.00001",
    "no_pruning": f"{CTX} -n --nes_threshold 2",
    "modules": CTX.replace("adjacencies.tsv", "actual.yaml"),
    "correlated": CTX.replace("adjacencies.tsv", "correlated.tsv"),
}
# Runs each argument as a command of pySCENIC, then prints the regulons that it reads from each file actual.*.
ORACLE_SCRIPT = """
import glob, json, pickle, sys
from pyscenic.cli.pyscenic import main
from pyscenic.cli.utils import load_signatures

for command in sys.argv[1:]:
    main(command.split())
load = lambda path: pickle.load(open(path, "rb")) if path.endswith(".dat") else load_signatures(path)
regulons = {path: load(path) for path in glob.glob("actual.*")}
pickle.dump(regulons["actual.csv"], open("expected.dat", "wb"))
print(json.dumps({path: {r.name: dict(r.gene2weight) for r in items} for path, items in regulons.items()}))
"""


def write_rankings(path, genes, rng, dtype, compression):
    """Write 120 motifs in no order of name. Motif 6t + k ranks a third of the targets of TF t among its top genes."""
    scores = rng.random((120, len(genes)))
    for motif in range(6 * len(TFS)):
        scores[motif, np.isin(genes, rng.choice(GENES[motif // 6 :: 3], 10))] *= 0.04
    table = pd.DataFrame(scores.argsort().argsort().astype(dtype), columns=genes)
    table = table.assign(motifs=[f"m{number}" for number in range(120)]).sample(frac=1, random_state=rng)
    table.reset_index(drop=True).to_feather(path, compression=compression, chunksize=50)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("ctx"), np.random.default_rng(0)
    activities = rng.normal(size=(80, len(TFS)))
    effects = np.tile(activities, 30) * rng.choice([1, 1, -1], len(GENES))
    counts = rng.poisson(np.exp(0.8 * np.hstack([activities, effects])))
    pd.DataFrame(counts, [f"cell{number}" for number in range(80)], TFS + GENES).to_csv(directory / "cells.csv")
    (directory / "tfs.txt").write_text("\n".join(TFS))
    genes = rng.permutation([*TFS, *GENES, *(f"FAR{number}" for number in range(500))])
    write_rankings(directory / FIRST, genes, rng, np.int16, "zstd")
    write_rankings(directory / SECOND, genes[~np.isin(genes, GENES[:16])], rng, np.int32, "uncompressed")
    rows = [(f"m{motif}", TFS[motif // 6], 0, 1, 'is "direct", in part') for motif in range(18) if motif % 6]
    rows[::3] = [(motif, tf, 0.0004, 0.8, "similar") for motif, tf, *_ in rows[::3]]
    rows += [(f"m{motif}", TFS[motif % 3], 0.01 * (motif % 2), 0.5, "orthologous") for motif in range(18, 60)]
    header = ("#motif_id", "gene_name", "motif_similarity_qvalue", "orthologous_identity", "description")
    for name, repeats in (("unique", []), ("repeated", [(motif, tf, 0, 0.9, "repeat") for motif, tf, *_ in rows[:6]])):
        (directory / f"{name}.tbl").write_text(
            "".join("\t".join(map(str, row)) + "\n" for row in [header, *rows, *repeats])
        )
    run_subcommand(
        ["grn", f"{directory}/cells.csv", f"{directory}/tfs.txt", "--seed=1", f"-o{directory}/adjacencies.tsv"]
    )
    return directory


@pytest.fixture(autouse=True)
def working_directory(input_directory, tmp_path, monkeypatch):
    for path in input_directory.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)


def run_command(command):
    run_subcommand(command.split())


def run_pyscenic(*commands):
    # The inputs are too small to repay compilation, which each worker process would repeat.
    command, environment = [require_scenic_python(), "-c", ORACLE_SCRIPT, *commands], {"NUMBA_DISABLE_JIT": "1"}
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr[-3000:]
    return json.loads(process.stdout.splitlines()[-1])


def read_motif_table(path):
    table = pd.read_csv(path, header=[0, 1], index_col=[0, 1])["Enrichment"].reset_index()
    table["Context"] = [" ".join(sorted(literal_eval(text.removeprefix("frozenset")))) for text in table["Context"]]
    # pandas parses the adjacencies' importances to within one unit in the last place.
    table["TargetGenes"] = [[(gene, round(x, 9)) for gene, x in literal_eval(text)] for text in table["TargetGenes"]]
    return table.sort_values(["Context", "TF"], kind="stable", ignore_index=True)


def assert_same_motif_table(actual_path, expected_path):
    expected = read_motif_table(expected_path)
    assert len(expected) > 3
    pd.testing.assert_frame_equal(read_motif_table(actual_path), expected, rtol=1e-12, atol=0)


def read_weights(path):
    return {regulon.name: regulon.weights for regulon in read_signatures(path)}


def test_ctx_matches_pyscenic_and_each_reads_the_others_files():
    for suffix in ("csv", "tsv.gz", "gmt", "yaml", "dat"):
        run_command(f"{CTX} -o actual.{suffix}")
    loaded = run_pyscenic(f"{CTX} --num_workers 1 -o expected.csv")
    assert_same_motif_table("actual.csv", "expected.csv")
    regulons = read_weights("actual.yaml")
    assert list(regulons) == ["TFA(+)", "TFB(+)", "TFC(+)"]
    assert loaded.pop("actual.gmt") == {name: dict.fromkeys(weights, 1) for name, weights in regulons.items()}
    assert list(loaded.values()) == [regulons] * 4
    assert read_weights("expected.dat") == read_weights("expected.csv") == regulons


@pytest.mark.slow
def test_other_options_and_formats_match_pyscenic():
    pd.read_csv("adjacencies.tsv", sep="\t").round(0).sample(frac=1, random_state=0).to_csv("tied.csv", index=False)
    run_command("add_cor adjacencies.tsv cells.csv -o correlated.tsv --mask_dropouts")
    for suffix in ("csv", "yaml"):
        run_command(f"{CTX} -o actual.{suffix}")
    run_pyscenic(
        *(f"{command} --num_workers 2 -o {name}.csv" for name, command in OTHER_COMMANDS.items()),
        *(f"{CTX} --num_workers 1 -o expected.{suffix}" for suffix in ("gmt", "json", "yaml")),
        "add_cor adjacencies.tsv cells.csv -o expected_correlated.tsv --mask_dropouts",
    )
    for name, command in OTHER_COMMANDS.items():
        run_command(f"{command} -o table.csv")
        assert_same_motif_table("table.csv", f"{name}.csv")
    pd.testing.assert_frame_equal(*(pd.read_table(f"{prefix}correlated.tsv") for prefix in ("", "expected_")))
    for suffix in ("gmt", "json", "yaml"):
        run_command(f"{CTX} -o regulons.{suffix}")
        assert read_weights(f"regulons.{suffix}") == read_weights(f"expected.{suffix}")
    for actual, expected in zip(read_signatures("regulons.yaml"), read_signatures("expected.yaml"), strict=True):
        assert (actual.context, actual.score) == (expected.context, pytest.approx(expected.score))


def test_realigned_targets_are_within_rank_at_max():
    ranks = pd.read_feather(FIRST).set_index("motifs")

    def count_foreign_targets(options):
        run_command(f"{CTX} -o motifs.csv {options}")
        rows = read_motif_table("motifs.csv").itertuples()
        return sum(ranks.at[row.MotifID, gene] > row.RankAtMax for row in rows for gene, _ in row.TargetGenes)

    assert count_foreign_targets("--realign_motifs") == 0 < count_foreign_targets("")


def test_command_line_takes_argument_files_abbreviations_and_dask_options(tmp_path):
    run_command(f"{CTX} -o expected.csv --num_workers 1")
    arguments = CTX.replace("--annotations_fname", "--annotations").replace("--expression_mtx_fname", "--expr").split()
    (tmp_path / "args.txt").write_bytes("\r\n".join([*arguments[1:], "", ""]).encode("utf-8-sig"))
    dask_options = "--mode", "dask_cluster", "--client_or_address", "local", "--chunk_size=5", "--num_workers", 64
    process = run_cli("pyscenic", "ctx", "@args.txt", *dask_options, "--sparse", check=True)
    assert process.stdout == (tmp_path / "expected.csv").read_text()
    assert "--realign_motifs gives each motif its own" in process.stderr


def test_grn_reads_every_matrix_format_alike(capsysbinary):
    cells = pd.read_csv("cells.csv", index_col=0)
    cells.T.to_csv("genes.tsv.gz", sep="\t")
    anndata.AnnData(cells, layers={"counts": np.ones(cells.shape)}).write_h5ad("cells.h5ad")
    with h5py.File("cells.loom", "w") as file:
        file["matrix"], file["col_attrs/Barcode"] = cells.T, cells.index.tolist()
        file["row_attrs/Gene"], file["row_attrs/Symbol"] = cells.columns[::-1].tolist(), cells.columns.tolist()
    expected = pd.read_table("adjacencies.tsv")
    assert list(expected) == ["TF", "target", "importance"]
    assert expected["importance"].is_monotonic_decreasing
    for matrix in ("genes.tsv.gz -t", "cells.h5ad", "cells.loom --gene_attribute Symbol --cell_id_attribute Barcode"):
        run_command(f"grn {matrix} tfs.txt --seed 1")
        pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(capsysbinary.readouterr().out)), expected)
    with pytest.raises(InputError, match="Did you mean 'Symbol'"):
        run_command("grn cells.loom tfs.txt --gene_attribute symbols")


@pytest.mark.parametrize("method", ["grnboost2", "genie3"])
def test_grn_finds_the_planted_regulators(method):
    pd.read_csv("cells.csv", index_col=0).iloc[:, :15].to_csv("few_genes.csv")
    run_command(f"grn few_genes.csv tfs.txt -m {method} --seed 0 -o edges.csv")
    best_tfs = pd.read_csv("edges.csv").drop_duplicates("target").set_index("target")["TF"][GENES[:12]]
    assert (best_tfs == TFS * 4).sum() >= 9


def test_grn_without_a_seed_varies(tmp_path):
    for name in ("first", "second"):
        run_command(f"grn cells.csv tfs.txt -o {name}.csv")
    assert (tmp_path / "first.csv").read_text() != (tmp_path / "second.csv").read_text()


def test_repeated_edges_and_signed_weights_give_the_plain_result():
    edges = pd.read_table("adjacencies.tsv").set_axis(["source", "target", "weight"], axis=1)
    pd.concat([edges[:9].assign(weight=0.001), edges.assign(weight=-edges["weight"])]).to_csv("edges.csv")
    run_command(f"{CTX} -o expected.csv")
    run_command(f"{CTX} -o actual.csv".replace("adjacencies.tsv", "edges.csv"))
    assert_same_motif_table("actual.csv", "expected.csv")


@pytest.mark.parametrize("options", ["--min_genes 1000", "--nes_threshold 100", "--annotations_fname other.tbl"])
def test_no_regulon_gives_empty_files(tmp_path, options):
    (tmp_path / "other.tbl").write_text((tmp_path / "unique.tbl").read_text().replace("TF", "FAR"))
    for name in ("motifs.csv", "regulons.yaml"):
        run_command(f"{CTX} {options} -o {name}")
        assert read_signatures(name) == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("grn cells.csv tfs.txt -t -o out.csv", "No gene of cells.csv .* --transpose"),
        (f"{CTX} -t -o out.csv", "lacks 93 of the 93 genes"),
        (f"{CTX} -o out.txt", "must end in one of"),
        (f"{CTX} -o adjacencies.tsv", "is an input"),
        (f"{CTX} -o out.csv --rank_threshold 20", "selects 30 of the 593 genes"),
        (f"{CTX} -o out.csv".replace("--expression_mtx_fname cells.csv", ""), "--expression_mtx_fname is required"),
        (f"{CTX} -o out.csv".replace(FIRST, "cells.csv"), "is not a Feather file"),
        (f"{CTX} -o out.csv".replace(FIRST, "missing.feather"), "does not exist"),
        (f"{CTX} -o out.csv".replace("adjacencies.tsv", "cells.csv"), "does not start with two columns of genes"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(tmp_path, command, message):
    with pytest.raises(InputError, match=message):
        run_command(command)
    assert not list(tmp_path.glob("*out.*"))
