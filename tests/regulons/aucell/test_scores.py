"""AUCell against its definition."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from netmox import InputError
from netmox.core.aucell import AucellScorer
from netmox.io.matrix.storage import create_row_reader
from netmox.regulons.aucell.scorer import list_members

VALUE_GENERATORS = {
    "counts": lambda rng, shape: rng.poisson(rng.lognormal(0, 1.5, shape[1]), shape),
    "shallow": lambda rng, shape: rng.random(shape) < 0.02,
    "scaled": lambda rng, shape: rng.normal(size=shape),
    "mostly_negative": lambda rng, shape: rng.normal(-3, 1, shape).round(),
    "missing": lambda rng, shape: rng.choice([np.nan, -np.inf, -1, -0.0, 1, np.inf], shape, p=[0.9, *[0.02] * 5]),
    "one_bucket": lambda rng, shape: np.where(rng.random(shape) < 0.02, 1e-30, 1 + rng.random(shape) / 100),
}


def draw_members(rng, genes, regulon_count=6):
    rows = [(f"R{index}", gene) for index in range(regulon_count) for gene in rng.permutation(genes)[: 3 + 20 * index]]
    return pd.DataFrame(rows, columns=["source", "target"]).assign(weight=rng.lognormal(size=len(rows)))


def compute_expected_scores(values, genes, members, auc_threshold, seed):
    shuffled = pd.DataFrame(values, columns=genes).sample(frac=1, axis="columns", random_state=seed)
    ranks = shuffled.rank(axis="columns", ascending=False, method="first", na_option="bottom") - 1
    cutoff = round(auc_threshold * len(genes)) - 1
    areas = (cutoff - ranks).clip(lower=0) / (cutoff + 1)
    return np.column_stack(
        [np.average(areas[rows["target"]], axis=1, weights=rows["weight"]) for _, rows in members.groupby("source")]
    )


@given(
    st.sampled_from(list(VALUE_GENERATORS)),
    st.integers(40, 700),
    st.sampled_from([0.05, 0.3, 1]),
    st.integers(0, 2**32 - 1),
)
def test_scores_match_the_definition(kind, gene_count, auc_threshold, seed):
    rng, genes = np.random.default_rng(seed), [f"G{index}" for index in range(gene_count)]
    values, members = VALUE_GENERATORS[kind](rng, (19, gene_count)).astype(np.float32), draw_members(rng, genes)
    values[2] = 0
    scores = AucellScorer(members, genes, auc_threshold=auc_threshold, seed=seed).score_matrix(
        create_row_reader(values)
    )
    np.testing.assert_allclose(scores, compute_expected_scores(values, genes, members, auc_threshold, seed), atol=2e-7)


@pytest.fixture(scope="module")
def counts():
    rng, genes = np.random.default_rng(0), [f"G{index}" for index in range(200)]
    return VALUE_GENERATORS["counts"](rng, (1100, 200)).astype(np.float32), genes, draw_members(rng, genes)


def test_scores_do_not_depend_on_storage_threads_or_normalisation(counts):
    values, genes, members = counts
    scorer, sparse = AucellScorer(members, genes), scipy.sparse.csr_matrix(values)
    expected = scorer.score_matrix(create_row_reader(values))
    for matrix in (sparse, sparse.tocsc(), np.log1p(values / values.sum(axis=1, keepdims=True) * 1e4)):
        np.testing.assert_array_equal(scorer.score_matrix(create_row_reader(matrix), threads=3), expected)


def test_unweighted_scores_ignore_the_weights(counts):
    values, genes, members = counts
    scores = AucellScorer(members, genes, weighted=False).score_matrix(create_row_reader(values))
    expected = compute_expected_scores(values, genes, members.assign(weight=1), 0.05, 0)
    np.testing.assert_allclose(scores, expected, atol=2e-7)


def test_unmeasured_genes_are_not_ranked(counts):
    values, genes, members = counts
    padded = AucellScorer(members, ["X"] * 50 + genes, is_measured=[False] * 50 + [True] * 200)
    expected = AucellScorer(members, genes).score_matrix(create_row_reader(values))
    np.testing.assert_array_equal(padded.score_matrix(create_row_reader(np.pad(values, [(0, 0), (50, 0)]))), expected)


def test_a_regulon_needs_80_percent_of_its_members(counts):
    values, genes, _ = counts
    targets = [*genes[:8], "X", "Y", *genes[:7], "X", "Y", "Z"]
    scorer = AucellScorer(pd.DataFrame({"source": ["A"] * 10 + ["B"] * 10, "target": targets}), genes, auc_threshold=1)
    assert (scorer.unscored_names, scorer.member_counts.tolist()) == (["B"], [8, 7])
    assert scorer.score_matrix(create_row_reader(values)).any(axis=0).tolist() == [True, False]


def test_members_include_the_tf_and_no_repressed_target():
    members = list_members(pd.DataFrame({"source": "A", "target": ["B", "C", "D"], "weight": [1, -2, 6]}))
    assert dict(zip(members["target"], members["weight"], strict=True)) == {"B": 1, "D": 6, "A": 3}


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        (1, {"auc_threshold": 5}, "at most 1, got 5"),
        (1, {"auc_threshold": 0.001}, "selects 0 of the 200 genes"),
        (1, {"seed": -1}, "--seed must be between"),
        (-1, {}, "non-negative weights"),
        (np.nan, {}, "non-negative weights"),
    ],
)
def test_invalid_arguments_are_rejected(counts, weight, options, message):
    with pytest.raises(InputError, match=message):
        AucellScorer(counts[2].assign(weight=weight), counts[1], **options)
