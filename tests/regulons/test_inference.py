"""Inferred regulons: program correlations, targets outside the variable genes, size limits and real halves."""

import anndata
import numpy as np
import pandas as pd
import pytest
import regulon_stability
import scipy.sparse
from designed_studies import compute_study_tables, simulate_donor_study

from netmox.core.expression import Expression
from netmox.io.matrix.blocks import CsrBlock
from netmox.io.matrix.packed_rows import pack_rows
from netmox.preprocessing.group import GeneSet, join_genes, load_group, write_group_labels
from netmox.regulons import programs
from netmox.workflow.context import load_run_context


def write_group(directory, values, names, cells=None):
    """Return the dense `values` as a stored group. The genes whose name starts with TF are its regulators."""
    genes = GeneSet(names, names, [name.startswith("TF") for name in names], [True] * len(names))
    matrix = scipy.sparse.csr_matrix(values)
    block = CsrBlock.from_arrays(matrix.indptr, matrix.indices, matrix.data)
    write_group_labels(directory, genes, cells)
    pack_rows(block, 0, len(values), len(names)).append_to(directory)
    return load_group(directory)


def read_dense(group):
    return group.matrix.read(0, group.matrix.shape[0]).to_csr(group.matrix.shape[1]).toarray()


def test_joined_genes_are_sorted_by_name(tmp_path):
    values = np.random.default_rng(0).poisson(1, (9, 4)).astype(np.float32)
    first = write_group(tmp_path / "first", values[:, [1, 3]], ["B", "TF"])
    joined = join_genes(first, write_group(tmp_path / "second", values[:, [0, 2]], ["A", "C"]))
    assert (joined.genes.names, joined.genes.is_regulator) == (["A", "B", "C", "TF"], [False, False, False, True])
    assert (read_dense(joined) == values).all()


def test_program_correlations_match_dense_residuals(tmp_path):
    rng, samples = np.random.default_rng(0), np.arange(200) % 2
    values = rng.poisson(np.exp(rng.normal(size=(200, 1))) + samples[:, None], (200, 12)).astype(np.float32)
    group = write_group(tmp_path, values, [f"TF{index:02}" for index in range(12)], pd.DataFrame({"sample": samples}))
    weights = rng.random((3, 12), np.float32) * (rng.random((3, 12)) < 0.5)
    residuals = values - pd.DataFrame(values).groupby(samples).transform("mean").to_numpy()
    residuals /= np.linalg.norm(residuals, axis=0)
    sums = residuals @ weights.T
    expected = (sums.T @ residuals - weights) / np.linalg.norm(sums, axis=0)[:, None]
    actual = programs._correlate_programs(Expression(group), scipy.sparse.csr_array(weights))
    assert actual == pytest.approx(expected, abs=1e-4)


def test_large_groups_are_limited_in_cells_and_genes(tmp_path, monkeypatch):
    for name, value in {"MAX_CELLS": 6, "CELLS_PER_RANGE": 2, "MAX_TARGET_GENES": 1}.items():
        monkeypatch.setattr(programs, name, value)
    values, rows = np.arange(1, 23, dtype=np.float32)[:, None] * np.float32([0, 1, 0]), [0, 1, 10, 11, 20, 21]
    group = write_group(tmp_path, values, ["A", "B", "TF"], pd.DataFrame({"sample": range(22)}))
    limited = programs.limit_group_size(group, 1)
    assert (read_dense(limited) == values[rows]).all()
    assert (limited.cells["sample"].tolist(), limited.genes.is_measured) == (rows, [False, True, True])


def test_regulons_do_not_depend_on_the_variable_genes(donor_references):
    cells = simulate_donor_study(0, cell_count=60)
    few_genes, all_genes = (compute_study_tables(cells, donor_references, n_hvg=n)["regulons"] for n in (20, 0))
    assert all_genes["target"].nunique() > 100
    assert all_genes["stability"].between(0, 1).all()
    pd.testing.assert_frame_equal(few_genes, all_genes, atol=1e-4)


@pytest.fixture(scope="module")
def pbmc(real_data):
    return anndata.read_h5ad(real_data / "expression/pbmc3k/pbmc3k.h5ad")


def test_rare_lineage_tf_has_a_regulon(pbmc, human_references):
    regulons = compute_study_tables(pbmc, human_references)["regulons"]
    assert {"CD79A", "MS4A1"} <= set(regulons.query("source == 'PAX5'")["target"])
    assert {"CD19", "BLK", "CCR7"} <= set(regulons["target"])
    assert {"from_motif", "from_enrichment", "motif_status"} <= set(regulons)


def test_halves_share_the_edges_that_stability_predicts(pbmc, human_references):
    context = load_run_context(human_references, ["fusion_local"], regulon_stability.DEFAULTS, 1)
    order = np.random.default_rng(0).permutation(pbmc.n_obs)
    first, second = (regulon_stability.infer_both(pbmc[order[i::2]].copy(), context)["netmox"][0] for i in (0, 1))
    is_shared, is_stable = regulon_stability.find_shared_edges(first, second), first["stability"] > 0.8
    assert min(len(first), len(second)) > 1200
    assert is_shared.mean() > 0.6
    assert is_shared.mean() == pytest.approx(first["stability"].mean(), abs=0.12)
    assert is_shared[is_stable].mean() > is_shared[~is_stable].mean() + 0.2
