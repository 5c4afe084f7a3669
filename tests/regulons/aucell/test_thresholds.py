"""The dip test, the Gaussian mixture, thresholds and RSS."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from null_studies import simulate_donor_effects
from scipy.optimize import linprog
from scipy.spatial.distance import jensenshannon
from sklearn.mixture import GaussianMixture

import netmox
from netmox import InputError
from netmox.core.aucell import AucellScorer
from netmox.io.matrix.storage import create_row_reader
from netmox.regulons.aucell.bimodality import compute_critical_dip, compute_dip, fit_gaussian_means
from netmox.regulons.aucell.rss import compute_label_rss
from netmox.regulons.aucell.thresholds import MAX_FITTED_CELLS, binarise_scores, fit_thresholds


def solve_dip(values, counts):
    """Minimise the distance to a unimodal distribution function, by a linear program for each mode."""
    upper, size = np.cumsum(counts) / counts.sum(), len(values)
    lower, distances = upper - counts / counts.sum(), []
    for mode in range(size):
        # The variables are the function at each value, with two at the mode, where it may jump, and the distance.
        x, identity = np.insert(values, mode, values[mode]), np.eye(size + 2)
        bounds = np.insert(upper, mode, lower[mode]), np.insert(lower, mode + 1, upper[mode])
        steps = np.diff(identity[:-1], axis=0)
        slopes = steps / np.maximum(np.diff(x), 1e-9)[:, None]
        shape = np.vstack([-steps, -np.diff(slopes[:mode], axis=0), np.diff(slopes[mode + 1 :], axis=0)])
        matrix = np.vstack([-identity[:-1] - identity[-1], identity[:-1] - identity[-1], shape])
        limits = np.concatenate([-bounds[0], bounds[1], np.zeros(len(shape))])
        distances.append(linprog(identity[-1], matrix, limits, bounds=(0, 1)).fun)
    return min(distances)


@settings(max_examples=30)
@given(st.dictionaries(st.integers(0, 40), st.integers(1, 9), min_size=2, max_size=7))
def test_dip_matches_its_definition(count_by_value):
    values, counts = np.array(sorted(count_by_value.items()), float).T.copy()
    assert compute_dip(values, counts) == pytest.approx(solve_dip(values, counts), abs=1e-7)


@pytest.mark.parametrize("size", [20, 200, 2000])
def test_dip_test_rejects_5_percent_of_uniform_samples(size):
    samples = np.sort(np.random.default_rng(0).random((2000, size)))
    dips = np.array([compute_dip(sample, np.ones(size)) for sample in samples])
    assert (dips >= compute_critical_dip(size)).mean() == pytest.approx(0.05, abs=0.015)


def test_gaussian_means_match_scikit_learn():
    rng = np.random.default_rng(0)
    values = np.sort(np.append(rng.gamma(2, 0.01, 700), rng.normal(0.15, 0.04, 300)))
    expected = np.sort(GaussianMixture(2, random_state=0).fit(values[:, None]).means_.ravel())
    np.testing.assert_allclose(fit_gaussian_means(values, np.ones(1000)), expected, atol=2e-4)


@pytest.mark.parametrize("cell_count", [1000, 3 * MAX_FITTED_CELLS])
@pytest.mark.parametrize("active_fraction", [0.005, 0.05, 0.3, 0.7])
@pytest.mark.parametrize("spread", [0, 0.02])
def test_active_cells_are_detected_among_cells_that_score_0(cell_count, active_fraction, spread):
    rng = np.random.default_rng(0)
    is_active = np.arange(cell_count) < active_fraction * cell_count
    scores = (is_active * rng.normal(0.2, spread, cell_count)).astype(np.float32)[:, None]
    np.testing.assert_array_equal(binarise_scores(scores, fit_thresholds(scores, ["A"]))[:, 0], is_active)


def test_constant_and_missing_scores_are_inactive():
    scores = np.array([[0, 0.1, np.nan]] * 50 + [[np.nan] * 3], np.float32)
    assert not binarise_scores(scores, fit_thresholds(scores, list("ABC"))).any()


def test_unimodal_scores_get_the_mean_plus_2_sd_unless_overridden():
    scores = np.random.default_rng(0).gamma(3, 0.02, (500, 2))
    thresholds = fit_thresholds(np.vstack([scores, [np.nan, np.nan]]), ["A", "B"], {"B": 0.1}, threads=2)
    assert thresholds["rule"].tolist() == ["mean_plus_2_sd", "user"]
    assert thresholds["threshold"].tolist() == pytest.approx([scores[:, 0].mean() + 2 * scores[:, 0].std(), 0.1])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"spi1": 0.1}, "Did you mean 'SPI1'"), ({"SPI1": "high"}, "finite numbers"), ({"SPI1": np.nan}, "finite")],
)
def test_invalid_overrides_are_rejected(overrides, message):
    with pytest.raises(InputError, match=message):
        fit_thresholds(np.zeros((5, 1)), ["SPI1"], overrides)


def test_rss_matches_its_definition_with_unlabelled_and_unscored_cells():
    rng = np.random.default_rng(0)
    scores, labels = rng.random((60, 3)) * (rng.random((60, 3)) < 0.5), pd.Series(["T", "B", None] * 20)
    scores[0] = np.nan
    expected = [[1 - jensenshannon(column, labels[1:] == label) for column in scores[1:].T] for label in "BT"]
    rss = compute_label_rss(scores, list("XYZ"), labels)
    pd.testing.assert_frame_equal(rss, pd.DataFrame(expected, list("BT"), pd.Index(list("XYZ"), object)), atol=1e-9)


def test_depth_and_donors_give_no_second_mode_and_no_specific_regulon():
    rng, genes = np.random.default_rng(0), [f"G{index}" for index in range(2000)]
    cells = simulate_donor_effects(pd.Series(rng.lognormal(0, 1.5, 2000), genes), rng, 8, 100, 0.2)
    members = pd.DataFrame({"source": np.repeat(genes[:60], 100), "target": rng.choice(genes, 6000)})
    scorer = AucellScorer(members, genes)
    scores = scorer.score_matrix(create_row_reader(cells.X))
    assert (fit_thresholds(scores, scorer.names)["rule"] == "density_minimum").mean() <= 0.05
    rss = compute_label_rss(scores, scorer.names, pd.Series(np.arange(800) // 400))
    assert rss.diff().abs().max(axis=None) < 0.15  # A regulon that is active under one label alone gives 0.8.


def test_spi1_is_active_in_monocytes_and_not_in_t_cells(real_data, human_references):
    cells = anndata.read_h5ad(real_data / "expression/kang_8_donors/kang_8_donors.h5ad")
    netmox.score_regulons(cells, netmox.infer_regulons(cells, references=human_references, sample_key="donor"))
    netmox.binarize_activity(cells)
    is_active, cell_types = cells.obsm["binary_aucell"]["SPI1"], cells.obs["cell_type"].astype(str)
    assert is_active[cell_types.str.contains("Mono")].mean() > 0.8
    assert is_active[cell_types.str.contains(r"\bT\b")].mean() < 0.05
