"""The functions on AnnData, with the cells and regulons in the forms that users have."""

import json
import logging
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from designed_studies import PLANTED_TFS, TFS, simulate_donor_study
from scipy.spatial.distance import jensenshannon

import netmox
from netmox.io.signatures.signature import Signature
from netmox.io.signatures.writer import write_regulons
from netmox.runtime import progress


def normalise_counts(counts):
    return np.log1p(counts.toarray() * 1e4 / np.maximum(counts.toarray().sum(axis=1, keepdims=True), 1))


def scale_values(values):
    return (values - values.mean(axis=0)) / values.std(axis=0).clip(min=1e-6)


def store_counts_in_raw(adata, _):
    adata.raw = adata
    subset = adata[:, :100].copy()
    subset.X = scale_values(normalise_counts(subset.X))
    return subset


def store_counts_in_layer(adata, _):
    adata.layers["counts"], adata.X = adata.X, scale_values(normalise_counts(adata.X))
    return adata


def replace_matrix(convert):
    return lambda adata, _: anndata.AnnData(convert(adata.X), adata.obs, adata.var)


def open_backed(convert):
    def write_and_open(adata, directory):
        convert(adata, directory).write_h5ad(directory / "cells.h5ad")
        return anndata.read_h5ad(directory / "cells.h5ad", backed="r")

    return write_and_open


def append_cells(adata, _):
    return anndata.concat([adata, adata[:9]], index_unique="-")


def take_view(convert):
    return lambda adata, directory: convert(adata, directory)[: adata.n_obs]


LAYOUTS = {
    "dense": replace_matrix(lambda counts: counts.toarray()),
    "csc": replace_matrix(scipy.sparse.csc_matrix),
    "integer_array": replace_matrix(lambda counts: scipy.sparse.csr_array(counts, dtype=np.int64)),
    "raw": store_counts_in_raw,
    "layer": store_counts_in_layer,
    "view": take_view(append_cells),
    "backed": open_backed(lambda adata, _: adata),
    "backed_dense": open_backed(replace_matrix(lambda counts: counts.toarray())),
    "backed_csc": open_backed(replace_matrix(scipy.sparse.csc_matrix)),
    "backed_raw": open_backed(store_counts_in_raw),
    "backed_view": take_view(open_backed(append_cells)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_change_regulons_or_scores(layout, adata, regulons, donor_references, scored_cells, tmp_path):
    cells = LAYOUTS[layout](adata, tmp_path)
    inferred = netmox.infer_regulons(cells, references=donor_references, sample_key="donor", threads=1)
    pd.testing.assert_frame_equal(inferred, regulons, check_exact=True)
    scores = netmox.score_regulons(cells, regulons, inplace=False)
    np.testing.assert_array_equal(scores, scored_cells.obsm["score_aucell"])
    assert scores.index.equals(cells.obs_names)
    assert not cells.obsm


def test_log_values_give_the_scores_and_targets_of_their_counts(adata, regulons, donor_references, scored_cells):
    adata.layers["log"] = normalise_counts(adata.X)
    scores = netmox.score_regulons(adata, regulons, layer="log", inplace=False)
    pd.testing.assert_frame_equal(scores, scored_cells.obsm["score_aucell"])
    inferred = netmox.infer_regulons(adata, references=donor_references, sample_key="donor", layer="log")
    assert len(inferred.merge(regulons, on=["source", "target"])) > 0.95 * len(regulons)


def test_scoring_changes_no_matrix_and_keeps_every_cell(donor_cells, scored_cells):
    assert (scored_cells.X != donor_cells.X).nnz == 0
    assert list(scored_cells.obs) == list(donor_cells.obs)
    for table in scored_cells.obsm.values():
        assert table.index.equals(donor_cells.obs_names)
        assert table.notna().all(axis=None)
        assert not table.iloc[0].any()


def test_results_survive_h5ad(scored_cells, tmp_path):
    cells = scored_cells[1:].copy()
    netmox.score_regulons(cells, {"IL6/JAK": cells.var_names[30:60]}, key_added="pathways")
    netmox.binarize_activity(cells, key="pathways")
    cells.write_h5ad(tmp_path / "scored.h5ad")
    stored = anndata.read_h5ad(tmp_path / "scored.h5ad")
    assert set(stored.obsm) == {"score_aucell", "score_ulm", "binary_aucell", "pathways", "binary_pathways"}
    for key, table in cells.obsm.items():
        assert stored.obsm[key].to_dict() == table.to_dict()
    assert stored.uns["binary_aucell"]["thresholds"].to_dict() == cells.uns["binary_aucell"]["thresholds"].to_dict()
    rescored = netmox.score_regulons(stored, stored.uns["score_aucell"]["regulons"], inplace=False)
    np.testing.assert_array_equal(rescored, cells.obsm["score_aucell"])


def test_rss_is_one_minus_the_jensen_shannon_distance(scored_cells):
    cells = scored_cells[1:]  # The first cell is empty.
    scores, is_labelled = cells.obsm["score_aucell"], (cells.obs["cell_type"] == "B").to_numpy(float)
    expected = [1 - jensenshannon(column.to_numpy(float), is_labelled) for _, column in scores.items()]
    np.testing.assert_allclose(netmox.compute_rss(scored_cells).loc["B", scores.columns], expected, atol=1e-6)


def test_view_becomes_a_copy_and_leaves_its_parent(adata, regulons):
    view = adata[adata.obs["cell_type"] == "A"]
    with pytest.warns(anndata.ImplicitModificationWarning):
        netmox.score_regulons(view, regulons)
    assert len(view.obsm["score_aucell"]) == view.n_obs < adata.n_obs
    assert [*adata.obsm, *adata.uns] == []


def test_duplicate_cell_names_are_scored_by_position(adata, regulons, scored_cells):
    with warnings.catch_warnings(action="ignore"):
        adata.obs_names = [f"c{index % 7}" for index in range(adata.n_obs)]
    netmox.score_regulons(adata, regulons)
    np.testing.assert_array_equal(adata.obsm["score_aucell"], scored_cells.obsm["score_aucell"])


def test_every_form_of_regulons_gives_the_same_scores(donor_cells, regulons, tmp_path):
    table = regulons[["source", "target"]]
    lists = {f"{tf}(+)": targets.tolist() for tf, targets in table.groupby("source")["target"]}
    (tmp_path / "r.json").write_text(json.dumps(lists))
    (tmp_path / "r.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in lists.items()))
    table.to_csv(tmp_path / "r.csv", index=False)
    expected = netmox.score_regulons(donor_cells, table, inplace=False)
    weights = {name: dict.fromkeys(genes, 2) for name, genes in lists.items()}
    for name in ("r.dat", "r.yaml"):
        write_regulons(
            [Signature(tf, dict.fromkeys(genes, 2.0), tf[:-3]) for tf, genes in lists.items()], tmp_path / name
        )
    series = pd.Series(lists), {name: pd.Series(values) for name, values in weights.items()}
    for form in (lists, weights, *series, *tmp_path.glob("r.*"), str(tmp_path / "r.csv")):
        pd.testing.assert_frame_equal(netmox.score_regulons(donor_cells, form, inplace=False), expected)


@pytest.mark.slow
def test_ulm_equals_decoupler_on_a_signed_net(adata, regulons):
    import decoupler

    cells = adata[1:, :-2].copy()
    cells.X = normalise_counts(cells.X)
    net = regulons[["source", "target"]].assign(weight=np.resize([1, 1, -1], len(regulons)), references="PMID:1")
    net = net[net["target"].isin(cells.var_names)]
    scores = netmox.score_regulons(cells, net, method="ulm", inplace=False)
    decoupler.mt.ulm(cells, net)
    np.testing.assert_allclose(scores, cells.obsm["score_ulm"][scores.columns], atol=1e-4)


def test_regulons_apply_to_a_dataset_with_other_genes(adata, regulons, caplog):
    other = adata[:, ~adata.var_names.isin(regulons.query("source == 'TF7'")["target"][3:])].copy()
    with caplog.at_level(logging.WARNING):
        netmox.score_regulons(other, regulons)
    assert "TF7" not in other.obsm["score_aucell"]
    assert "fewer than 10 measured targets (regulon_min_targets)" in caplog.text
    assert "TF7" in caplog.text


@pytest.mark.parametrize(("column", "has_id_regulons"), [("gene_symbols", True), ("hgnc", False)])
def test_regulons_select_the_gene_names_of_the_matrix(adata, regulons, column, has_id_regulons):
    ids = {gene: f"ENSG{index:011}" for index, gene in enumerate(adata.var_names)}
    table = regulons[["source", "target", "weight"]].copy()
    table.attrs = {}
    expected = netmox.score_regulons(adata, table, keep_mito_ribo=True, inplace=False)
    adata.var = pd.DataFrame({column: list(ids)}, list(ids.values()))
    table = table.replace(ids) if has_id_regulons else table
    scores = netmox.score_regulons(adata, table, keep_mito_ribo=True, inplace=False)
    scores = scores.rename(columns={gene_id: gene for gene, gene_id in ids.items()})
    assert scores.corrwith(expected).loc[expected.columns].min(skipna=False) > 0.8  # Ties follow the sorted names.


def test_human_regulons_score_a_mouse_file(adata, tmp_path):
    targets = adata.var_names[30:60].tolist()
    adata.var_names = [*(f"Zfp10{index}" for index in range(6)), *adata.var_names[6:].str.lower()]
    adata.write_h5ad(tmp_path / "mouse.h5ad")
    table = pd.DataFrame({"source": "TF9", "target": [*targets, *(f"ZNF{index}" for index in range(6))]})
    path = netmox.score(tmp_path / "mouse.h5ad", regulons=table, output=tmp_path / "scores.h5ad")
    np.testing.assert_array_equal(anndata.read_h5ad(path).X, netmox.score_regulons(adata, table, inplace=False)[1:])


def test_aucell_skips_regulons_of_repressed_targets(adata, caplog):
    targets = adata.var_names[30:60]
    gene_sets = {"TF0(-)": targets, "TF1(+)": targets}
    assert list(netmox.score_regulons(adata, gene_sets, inplace=False)) == ["TF1"]
    assert "fewer than 10 activated targets, which only ULM scores: TF0" in caplog.text
    assert list(netmox.score_regulons(adata, gene_sets, method="ulm", inplace=False)) == ["TF0", "TF1"]


def test_binarisation_rejects_invalid_arguments(scored_cells):
    for options in ({"key_added": "score_aucell"}, {"key_added": "a/b"}, {"thresholds": 0.1}):
        with pytest.raises(netmox.InputError, match=f"`{next(iter(options))}` must"):
            netmox.binarize_activity(scored_cells.copy(), **options)


def test_lineage_of_several_cell_types_keeps_their_regulators(adata, regulons):
    expected = netmox.rank_regulators(adata, regulons).query("confident")
    adata.obs["lineage"] = adata.obs["cell_type"]
    adata.obs["cell_type"] = adata.obs["lineage"].astype(str) + np.resize(["1", "2"], adata.n_obs)
    actual = netmox.rank_regulators(adata, regulons, groupby="lineage").query("confident")
    assert len(expected) > 0
    assert actual[["label", "regulator"]].to_numpy().tolist() == expected[["label", "regulator"]].to_numpy().tolist()


def test_comparison_finds_the_planted_changes_and_logs_nothing(donor_cells, regulons, caplog, capsys):
    with caplog.at_level(logging.WARNING):
        contrasts = netmox.compare_activity(donor_cells, regulons, contrast="condition:control", sample_key="donor")
    changes = contrasts.query("changed != ''").set_index("regulon")["changed"].to_dict()
    assert len(changes) >= 4
    assert changes.items() <= dict(zip(PLANTED_TFS, ["up", "down"] * 3, strict=True)).items()
    assert caplog.text + "".join(capsys.readouterr()) == ""


def test_comparison_without_replicates_warns_and_has_no_p_values(donor_cells, regulons, caplog):
    contrasts = netmox.compare_activity(donor_cells, regulons, contrast="condition:control", group_by="cell_type")
    assert set(contrasts["within"]) == {"A", "B"}
    assert contrasts["p"].isna().all()
    assert "case in A, case in B: No test is possible: sample_key names no column" in caplog.text


def test_donor_effects_and_cell_type_mix_give_no_finding(regulons):
    cells = simulate_donor_study(1, cell_count=80)
    contrasts = netmox.compare_activity(cells, regulons, contrast="condition:control", sample_key="donor")
    regulators = netmox.rank_regulators(cells, regulons, groupby="condition")
    assert min(len(contrasts), len(regulators)) >= 25
    assert not contrasts["changed"].any()
    assert not regulators["confident"].any()


def test_ranking_keeps_the_spelling_of_labels(adata, regulons):
    adata.obs["cluster"] = adata.obs["cell_type"].map({"A": "CD14+ mono/DC", "B": "γδ T"})
    by_cluster, by_type = (netmox.rank_regulators(adata, regulons, groupby=name) for name in ("cluster", "cell_type"))
    assert by_cluster["label"].unique().tolist() == ["CD14+ mono/DC", "γδ T"]
    assert by_cluster["regulator"].tolist() == by_type["regulator"].tolist()
    assert by_type["motif_enrichment"].notna().any()


def test_ranking_from_a_saved_table_keeps_its_evidence(donor_cells, regulons, donor_references, tmp_path):
    regulons.to_csv(tmp_path / "regulons.csv", index=False)
    from_file = netmox.rank_regulators(donor_cells, tmp_path / "regulons.csv", references=donor_references)
    pd.testing.assert_frame_equal(from_file, netmox.rank_regulators(donor_cells, regulons), atol=1e-3)
    assert (from_file["regulon_enrichment"] > 0).any()


def test_ranking_without_references_warns_and_ranks_the_regulons_tfs(donor_cells, regulons, caplog):
    regulators = netmox.rank_regulators(donor_cells, {"TF1": regulons.query("source == 'TF1'")["target"]})
    assert set(regulators["regulator"]) == {"TF1"}
    assert "only the regulons' TFs are ranked" in caplog.text


def test_cells_without_regulons_are_still_ranked(donor_cells, caplog):
    regulons = netmox.infer_regulons(donor_cells, tfs=TFS, regulon_min_targets=400)
    assert regulons.empty
    assert "there are no regulons" in caplog.text
    assert netmox.rank_regulators(donor_cells, regulons)["confident"].any()


def test_notebook_gets_progress_bars(adata, regulons, monkeypatch, capsys):
    monkeypatch.setattr(progress.console, "is_jupyter", True)
    monkeypatch.setattr(progress, "NOTEBOOK_DELAY_SECONDS", 0)
    netmox.score_regulons(adata, regulons)
    output = capsys.readouterr().out
    assert "\rAUCell:   0%|" in output
    assert "\n" not in output


INVALID_CALLS = {
    "Set `references` or `tfs`": lambda adata, _: netmox.infer_regulons(adata),
    "must be an AnnData, got an object of type DataFrame": lambda adata, net: netmox.score_regulons(adata.to_df(), net),
    "must be an AnnData or a path": lambda adata, _: netmox.run(adata.to_df(), outdir="out"),
    "holds only scaled values": lambda adata, net: netmox.score_regulons(
        anndata.AnnData(scale_values(adata.X.toarray()), var=adata.var), net
    ),
    r"layer 'count' is not in": lambda adata, net: netmox.score_regulons(adata, net, layer="count"),
    r"No gene is detected in 10 cells \(min_cells_per_gene\)": lambda adata, net: netmox.score_regulons(
        adata[:5], net, inplace=False
    ),
    "must be 'aucell' or 'ulm'": lambda adata, net: netmox.score_regulons(adata, net, method="gsva"),
    "The dictionary has no regulon with 10 measured targets": lambda adata, _: netmox.score_regulons(
        adata, {"TF0": ["X", "Y"]}
    ),
    "No regulon has 10 activated targets": lambda adata, _: netmox.score_regulons(
        adata, {"TF0(-)": adata.var_names[30:60]}
    ),
    "targets of TF0 must be a list": lambda adata, _: netmox.score_regulons(adata, {"TF0": "G30"}),
    "Call `netmox.score_regulons` first": lambda adata, _: netmox.binarize_activity(adata),
    "no cell column 'celltyp'. Did you mean": lambda adata, net: netmox.rank_regulators(adata, net, groupby="celltyp"),
    "at least 2 labels": lambda adata, net: netmox.rank_regulators(adata[adata.obs["cell_type"] == "A"], net),
    "Set contrast, such as": lambda adata, net: netmox.compare_activity(adata, net),
    "Did you mean 'control'": lambda adata, net: netmox.compare_activity(adata, net, contrast="condition:contrl"),
    "No two groups can be compared. case: Not compared": lambda adata, net: netmox.compare_activity(
        adata[:330], net, contrast="condition:control"
    ),
    "Unknown option min_genes": lambda adata, net: netmox.score_regulons(adata, net, min_genes=200),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_call_names_its_cause_and_stores_nothing(message, adata, regulons):
    with pytest.raises(netmox.InputError, match=message):
        INVALID_CALLS[message](adata, regulons)
    assert [*adata.obsm, *adata.uns] == []
