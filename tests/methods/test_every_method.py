"""Invariants of every registered method but arboreto and scenic, which test_scenic.py covers."""

import anndata
import numpy as np
import pandas as pd
import pytest

import netmox
from methods.method_cases import FAST_SETTINGS
from netmox.methods.registry import METHODS
from support import SMALL_TFS, read_table, simulate_small_counts

NATIVE_METHODS = [name for name, method in METHODS.items() if method.is_self_contained]
SIGNED_METHODS = ("ppcor", "ridge", "leap", "scode")


@pytest.fixture(scope="module")
def cells(study):
    return anndata.read_h5ad(study / "simulated.h5ad")[:500, :200].copy()


@pytest.mark.parametrize("method", NATIVE_METHODS)
def test_edge_table_is_well_formed_accurate_and_reproducible(cells, study, study_references, method):
    def infer_edges(data, threads):
        return netmox.infer(
            data, method=method, references=study_references, threads=threads, epochs=5, **FAST_SETTINGS
        )

    if METHODS[method].needs_pseudotime:
        cells = cells[:100, 45:75].copy()
        cells.obs["pseudotime"] = np.random.default_rng(0).random(100)
    edges = infer_edges(cells, 1)
    assert list(edges)[:6] == ["source", "target", "weight", "r", "fdr", "n_cells_both"]
    assert np.isfinite(edges.select_dtypes("number")).all(axis=None)
    assert (edges.weight != 0).all()
    assert method in SIGNED_METHODS or (edges.r[edges.weight < 0] < 0).all()
    pairs = list(zip(edges.source, edges.target, strict=True))
    assert len(set(pairs)) == len(pairs) > 50
    assert all(source.startswith("SIMTF") and source != target for source, target in pairs)
    keys = list(zip(-edges.weight.abs(), pairs, strict=True))
    assert keys == sorted(keys)

    planted = read_table(study / "planted_network.tsv")
    planted = set(zip(planted.source, planted.target, strict=True))
    chance_precision = sum(target in cells.var_names for _, target in planted) / (60 * 199)
    if not METHODS[method].needs_pseudotime:  # These cells have no trajectory. See test_beeline_methods.py.
        assert np.mean([pair in planted for pair in pairs[:100]]) > 5 * chance_precision

    dense_and_reordered = cells[:, ::-1].copy()
    dense_and_reordered.X = dense_and_reordered.X.toarray()
    pd.testing.assert_frame_equal(infer_edges(dense_and_reordered, 3), edges, check_exact=True)


@pytest.mark.parametrize("method", [name for name in NATIVE_METHODS if not METHODS[name].priors])
@pytest.mark.parametrize("n_varying", [0, 1])
def test_fewer_than_two_variable_genes_give_empty_table(method, n_varying):
    adata = simulate_small_counts()
    adata.X = np.where(np.arange(adata.n_vars) < n_varying, adata.X.toarray(), 2)
    adata.obs["pseudotime"] = np.arange(adata.n_obs)
    assert netmox.infer(adata, method=method, tfs=SMALL_TFS, no_normalise=True).empty


def test_decoupler_reads_the_table(cells, study_references):
    decoupler = pytest.importorskip("decoupler")
    edges = netmox.infer(cells, method="pearson", references=study_references).head(600)
    activity, _ = decoupler.mt.ulm(np.log1p(cells.to_df()), edges, tmin=3)
    tf = edges.source.value_counts().index[0]
    assert np.corrcoef(activity[tf], np.log1p(cells.to_df()[tf]))[0, 1] > 0.3
