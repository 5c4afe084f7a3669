"""Regulon activity equals decoupler's, with a row for each input cell."""

import json

import anndata
import decoupler
import numpy as np
import pandas as pd
import pytest
from designed_studies import TFS, compute_study_tables, simulate_donor_study

import netmox
from support import read_table, read_table_bytes

TARGETS = {tf: [f"G{tf + 30 * i}" for i in range(1, 13)] for tf in (0, 1)}


def test_activity_matches_decoupler_for_every_input_cell(donor_references, tmp_path):
    cells = simulate_donor_study(0, cell_count=60)[np.random.default_rng(0).permutation(480)].copy()
    cells.obs["part"] = pd.Categorical(["tiny"] * 10 + ["x", "y"] * 230 + [None] * 10)
    cells.X[20, 50:] *= 0
    cells.write_h5ad(tmp_path / "cells.h5ad")
    options = {"methods": "pearson", "group_by": "part", "save_processed": True, "references": donor_references}
    output_directory = netmox.run(tmp_path / "cells.h5ad", outdir=tmp_path / "out", threads=2, **options)
    directory = output_directory / "analysis/cells"

    activity, processed = (
        anndata.read_h5ad(directory / "activity.h5ad"),
        anndata.read_h5ad(output_directory / "processed/cells.h5ad"),
    )
    assert list(activity.obs_names) == list(cells.obs_names)
    assert activity.obs.fate.iloc[[0, 20, -1]].tolist() == ["cells_kept", "too_few_genes", "no_group"]
    scores = activity.to_df()
    assert list(scores.dropna().index) == list(processed.obs_names)
    expected = decoupler.mt.ulm(processed.to_df(), read_table(directory / "regulons.tsv"), empty=False)[0]
    assert scores.dropna().to_numpy() == pytest.approx(expected[scores.columns].to_numpy(), abs=1e-3)

    activity_table = pd.read_csv(directory / "activity.tsv.gz", sep="\t", index_col="cell")
    assert list(activity_table.index) == list(cells.obs_names)
    assert activity_table[scores.columns].to_numpy() == pytest.approx(scores.to_numpy(), abs=0.0051, nan_ok=True)
    means = read_table(directory / "activity_by_group.tsv").pivot(index="group", columns="regulon", values="mean")
    assert means.to_numpy() == pytest.approx(scores.groupby(activity_table.group).mean().to_numpy(), abs=1e-3)

    repeat_directory = netmox.run(tmp_path / "cells.h5ad", outdir=tmp_path / "again", threads=1, **options)
    assert read_table_bytes(output_directory, ["analysis"]) == read_table_bytes(repeat_directory, ["analysis"])
    assert (directory / "activity.tsv.gz").read_bytes() == (
        repeat_directory / "analysis/cells/activity.tsv.gz"
    ).read_bytes()


def format_ctx_row(tf, context):
    targets = [(gene, 2.0) for gene in TARGETS[tf]]
    return f'TF{tf},motif,"frozenset({{\'{context}\'}})","{targets}"\n'


REGULON_FILES = {
    "edges.csv": "source,target,mor\n"
    + "".join(f"TF{t},{g.lower()},{1 - 2 * t}\n" for t in (0, 1) for g in TARGETS[t]),
    "regulons.gmt": "".join("\t".join([f"TF{tf}({'+-'[tf]})", "", *TARGETS[tf]]) + "\n" for tf in (0, 1)),
    "regulons.json": json.dumps({f"TF{tf}({'+-'[tf]})": TARGETS[tf] for tf in (0, 1)}),
    "ctx.csv": ",,Enrichment,Enrichment\n,,Context,TargetGenes\nTF,MotifID,,\n"
    + format_ctx_row(0, "activating")
    + format_ctx_row(1, "repressing"),
}


@pytest.mark.parametrize("name", REGULON_FILES)
def test_user_regulons_keep_their_sign(donor_references, tmp_path, name):
    """TF0's targets rise, and TF1's fall. The file marks TF1 as a repressor, so both regulons are `up`."""
    (tmp_path / name).write_text(REGULON_FILES[name])
    options = {"contrast": "condition:control", "regulons": tmp_path / name}
    contrasts = compute_study_tables(simulate_donor_study(0, shift=1), donor_references, **options)["contrasts"]
    assert sorted(zip(contrasts.regulon, contrasts.targets, contrasts.changed, strict=True)) == [
        ("TF0", 12, "up"),
        ("TF1", 12, "up"),
    ]


def test_user_regulons_without_measured_targets_are_rejected(donor_references, tmp_path):
    (tmp_path / "r.gmt").write_text("SOX2\t\tNES\tPAX6\n")
    with pytest.raises(netmox.InputError, match=r"has no regulon with .* targets look like NES"):
        compute_study_tables(simulate_donor_study(0), donor_references, regulons=tmp_path / "r.gmt")


def test_user_regulons_are_scored_on_all_measured_genes(tmp_path):
    """Few of their targets are variable genes, and one is listed under a former symbol."""
    (tmp_path / "tfs.txt").write_text("\n".join(TFS))
    (tmp_path / "aliases.tsv").write_text("alias\tsymbol\nFORMER\tG30\n")
    sources = {"tfs": tmp_path / "tfs.txt", "aliases": tmp_path / "aliases.tsv"}
    references = netmox.references(tmp_path / "references", no_download=True, **sources)
    (tmp_path / "r.gmt").write_text(REGULON_FILES["regulons.gmt"].replace("G30\t", "Former\t"))
    cells, options = (
        simulate_donor_study(0, shift=1, cell_count=60),
        {"contrast": "condition:control", "regulons": tmp_path / "r.gmt"},
    )
    hvg_tables, all_gene_tables = (compute_study_tables(cells, references, n_hvg=n_hvg, **options) for n_hvg in (20, 0))
    assert hvg_tables["regulons"]["target"].sort_values().tolist() == sorted(TARGETS[0] + TARGETS[1])
    for name in ("activity_by_group", "contrasts"):
        pd.testing.assert_frame_equal(hvg_tables[name], all_gene_tables[name])
    inferred = compute_study_tables(cells, references, n_hvg=20, contrast="condition:control")
    for name in ("comparisons", "edge_changes"):
        pd.testing.assert_frame_equal(hvg_tables[name], inferred[name])
