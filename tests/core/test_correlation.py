"""Correlations and their evidence, against NumPy and SciPy in float64."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import netmox
from netmox.core.codetection import count_codetections
from netmox.core.device_products import compute_device_products
from netmox.core.significance import FalseDiscoveryRates, compute_p_values
from netmox.methods.aenetmox.candidates import select_correlated_pairs
from netmox.priors.tfs import read_tfs
from netmox.settings.aenetmox import CandidateSettings
from support import SMALL_TFS, build_expression, simulate_small_counts


def read_dense_values(adata, expression, normalise):
    """Return the columns of `adata` that `expression` uses in float64, log-normalised if `normalise`."""
    frame = adata.to_df().astype(np.float64)
    return (np.log1p(frame.div(frame.sum(axis=1), axis=0) * 1e4) if normalise else frame)[expression.names].to_numpy()


def compute_reference_r(values, tfs):
    """Return the TFs x genes Pearson correlations of `values`, cells x genes, with 0 for a TF and itself."""
    scores = scipy.stats.zscore(values)
    r = scores[:, tfs].T @ scores / len(values)
    r[np.arange(len(tfs)), tfs] = 0
    return r


@pytest.fixture(scope="module", params=["kang_ifnb", "ipsc_cardiomyocyte"])
def real_expression(request, real_data, human_sources):
    adata = anndata.read_h5ad(real_data / "expression" / request.param / f"{request.param}.h5ad")[:, :5000].copy()
    expression = build_expression(adata, read_tfs(human_sources["tfs"]), 1e4, threads=2)
    return expression, read_dense_values(adata, expression, normalise=True)


def test_r_and_gene_statistics_match_numpy_on_real_data(real_expression):
    expression, values = real_expression
    np.testing.assert_allclose(expression.r, compute_reference_r(values, expression.tfs), atol=5e-6)
    mean, sd = values.mean(0), values.std(0)
    expected = np.column_stack([mean, sd, sd / mean, scipy.stats.skew(values), (values > 0).mean(0), values.max(0)])
    np.testing.assert_allclose(expression.statistics.to_feature_matrix(), expected, rtol=1e-5, atol=1e-5)


def test_device_products_match_cpu_correlations(real_expression):
    expression, _ = real_expression
    statistics, tfs = expression.statistics, expression.tfs
    products = compute_device_products(expression.group.matrix, expression.columns, tfs, statistics.mean, "cpu", 1)
    r = products / np.outer(statistics.sd[tfs], statistics.sd) / expression.n_cells
    r[np.arange(len(tfs)), tfs] = 0
    np.testing.assert_allclose(r, expression.r, atol=1e-5)


def test_fdr_matches_scipy_for_any_number_of_requested_pairs(real_expression):
    expression, values = real_expression
    r, n, skew = expression.r.astype(float), expression.n_cells, expression.statistics.skew
    tested = np.flatnonzero(np.arange(r.shape[1]) != expression.tfs[:, None])
    z = r.take(tested) * np.sqrt(n - 1)
    null_skew = np.outer(skew[expression.tfs], skew).take(tested) * np.sqrt(n - 1) / (n - 2) * np.sign(z)
    long_tail = np.where(null_skew > 1e-3, scipy.stats.pearson3.sf(abs(z), np.maximum(null_skew, 1e-3)), 0)
    expected = np.ones(r.size)
    expected[tested] = scipy.stats.false_discovery_control(
        np.minimum(2 * np.maximum(long_tail, scipy.stats.norm.sf(abs(z))), 1)
    )
    for count in (10, 3000, 200_000):
        pairs = np.sort(np.argsort(-abs(r), axis=None)[:count])
        np.testing.assert_allclose(expression.fdr(pairs), expected[pairs], rtol=1e-3, atol=1e-280)
    expected_counts = (values[:, expression.tfs] > 0).T.astype(np.float32) @ (values > 0).astype(np.float32)
    assert (count_codetections(expression, pairs) == expected_counts.take(pairs)).all()


def test_p_values_control_type_i_error_under_permutation():
    rng = np.random.default_rng(0)
    x, y = (np.log1p(rng.poisson(0.06, 600) * 5.0) for _ in range(2))
    r = rng.permuted(np.tile(scipy.stats.zscore(x), (40_000, 1)), axis=1) @ scipy.stats.zscore(y) / 600
    p = compute_p_values(r * 599**0.5, np.full(len(r), scipy.stats.skew(x) * scipy.stats.skew(y) * 599**0.5 / 598))
    t_test_p = 2 * scipy.stats.t.sf(abs(r) * np.sqrt(598 / (1 - r**2)), 598)
    assert (p < 1e-3).mean() < 1.5e-3 < (t_test_p < 1e-3).mean()


@given(
    n_cells=st.sampled_from([3, 64, 65, 1537, 3100]),
    n_genes=st.sampled_from([2, 9, 131]),
    density=st.floats(0.02, 1),
    offset=st.sampled_from([0, -3, 1e4]),
    seed=st.integers(0, 99),
)
def test_r_matches_numpy_for_any_shape_density_and_offset(n_cells, n_genes, density, offset, seed):
    rng = np.random.default_rng(seed)
    shape = n_cells, n_genes
    values = (rng.gamma(1, 1, shape) * (rng.random(shape) < density) + offset).astype(np.float32)
    adata = anndata.AnnData(values, var=pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]))
    serial, threaded = build_expression(adata), build_expression(adata, threads=3)
    assert len(serial.names) == (np.ptp(values, axis=0) > 0).sum()
    assert serial.r.tobytes() == threaded.r.tobytes()
    if serial.names:
        np.testing.assert_allclose(
            serial.r, compute_reference_r(read_dense_values(adata, serial, normalise=False), serial.tfs), atol=2e-5
        )


def test_shuffled_monocytes_give_no_candidate(real_data, human_references, tmp_path):
    cells = anndata.read_h5ad(real_data / "expression/kang_ifnb/kang_ifnb.h5ad")
    cells[cells.obs.cell_type == "CD14 Mono"].copy().write_h5ad(tmp_path / "mono.h5ad")
    options = {"references": human_references, "methods": "aex", "epochs": 1, "seeds": 1, "networks_only": True}
    netmox.run(tmp_path / "mono.h5ad", outdir=tmp_path / "out", **options)
    assert pd.read_csv(tmp_path / "out/qc/networks.tsv", sep="\t").edges[0] > 100

    monocytes = anndata.read_h5ad(tmp_path / "mono.h5ad")
    counts, nonempty_count = monocytes.X.toarray(), 0
    for seed in range(20):
        monocytes.X = scipy.sparse.csr_matrix(np.random.default_rng(seed).permuted(counts, axis=0))
        monocytes.write_h5ad(tmp_path / "shuffled.h5ad")
        netmox.run(tmp_path / "shuffled.h5ad", outdir=tmp_path / "out", **options)
        row = pd.read_csv(tmp_path / "out/qc/networks.tsv", sep="\t").iloc[0]
        assert row.edges or "no TF-gene pair has |r| >= 0.2 at FDR <= 0.05" in row.note
        nonempty_count += row.edges > 0
    assert nonempty_count <= 3


def test_candidates_pass_both_thresholds():
    expression = build_expression(simulate_small_counts(n_cells=60), SMALL_TFS, 1e4)
    r_pairs = select_correlated_pairs(expression, CandidateSettings(max_fdr=1))
    assert r_pairs.tolist() == np.flatnonzero(abs(expression.r) >= 0.2).tolist()
    candidates = select_correlated_pairs(expression, CandidateSettings())
    assert 0 < len(candidates) < len(r_pairs)
    assert candidates.tolist() == r_pairs[expression.fdr(r_pairs) <= 0.05].tolist()


def test_infer_rejects_too_many_pairs():
    wide_adata = anndata.AnnData(np.random.default_rng(0).random((3, 10_001), dtype=np.float32))
    with pytest.raises(netmox.InputError, match="limit of 100,000,000 pairs"):
        netmox.infer(wide_adata, method="pearson")


@given(seed=st.integers(0, 99), shift=st.floats(0, 8), max_fdr=st.sampled_from([1e-6, 0.05, 0.9]))
def test_discoveries_are_the_pairs_within_the_fdr(seed, shift, max_fdr):
    rng = np.random.default_rng(seed)
    z, skew = rng.normal(size=(2, 1, 500)).astype(np.float32)
    z *= 1 + shift * (rng.random(500) < 0.3)
    p = np.sort(compute_p_values(z[0], skew[0]))
    max_p = p[p * 499 / np.arange(1, 501) <= max_fdr].max(initial=-1)
    expected = np.flatnonzero(compute_p_values(z[0], skew[0]) <= max_p)
    assert FalseDiscoveryRates(z, skew, 1).find_discoveries(max_fdr).tolist() == expected.tolist()
