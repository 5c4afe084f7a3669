"""The sparse recovery kernels against dense curves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netmox.numerics.recovery import (
    RankLimits,
    concatenate_indices,
    find_enriched_rankings,
    find_leading_edges,
    index_ranks,
    index_top_items,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 1000), st.integers(3, 40), st.integers(2, 30), st.data())
def test_areas_and_leading_edges_match_dense_curves(seed, item_count, ranking_count, data):
    rng = np.random.default_rng(seed)
    ranks = rng.random((item_count, ranking_count)).argsort(axis=0).astype(np.int16)
    length = data.draw(st.integers(2, item_count - 1))
    limits = RankLimits(ranking_count, data.draw(st.integers(1, length - 1)), length)
    items = rng.permutation(item_count)[: data.draw(st.integers(1, item_count))]
    parts = np.split(ranks, [data.draw(st.integers(1, item_count - 1))])
    index = concatenate_indices([index_ranks(part, limits) for part in parts], limits)
    from_top_items = index_top_items(ranks.argsort(axis=0).T.astype(np.uint16, "C"), np.arange(item_count), limits)
    np.testing.assert_equal(from_top_items, index)

    curves = (ranks[items].T[:, :, None] <= np.arange(length)).sum(axis=1)
    areas = curves[:, : limits.area_cutoff].sum(axis=1)
    rankings, actual_areas, z_scores = find_enriched_rankings(index, items, -np.inf)
    if areas.min() == areas.max():
        assert not len(rankings)
        return
    np.testing.assert_array_equal(actual_areas, areas / ((limits.area_cutoff + 1) * len(items)))
    np.testing.assert_allclose(z_scores, (areas - areas.mean()) / areas.std(), atol=1e-12)

    excess = curves - curves.mean(axis=0) - 2 * curves.std(axis=0)
    for ranking, (edge, last_rank) in zip(
        rankings[::-2], find_leading_edges(index, items, rankings[::-2].copy()), strict=True
    ):
        assert excess[ranking, last_rank] == pytest.approx(excess[ranking].max(), abs=1e-6)
        assert ranks[items[edge], ranking].tolist() == sorted(
            rank for rank in ranks[items, ranking] if rank <= last_rank
        )


def test_more_rankings_than_uint16_holds():
    ranks = np.tile(np.arange(4, dtype=np.int32)[:, None], 70_000)
    ranks[:, -1] = 3, 2, 1, 0
    index = index_ranks(ranks, RankLimits(70_000, 2, 3))
    assert find_enriched_rankings(index, np.array([3]), 3.0)[0].tolist() == [69_999]


def test_random_sets_are_enriched_in_about_one_percent_of_rankings():
    rng = np.random.default_rng(0)
    index = index_ranks(rng.random((2000, 500)).argsort(axis=0).astype(np.int16), RankLimits(500, 99, 300))
    counts = [len(find_enriched_rankings(index, rng.permutation(2000)[:50], 3.0)[0]) for _ in range(100)]
    assert 0.003 < np.mean(counts) / 500 < 0.015
