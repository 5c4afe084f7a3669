"""Ranks and top entries, against SciPy and a stable sort."""

import numpy as np
import pandas as pd
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from netmox.numerics.ranks import compute_ranks, find_top_entries

SCORES = st.lists(st.sampled_from([-np.inf, -1.5, -0.0, 0.0, 2.0]) | st.floats(-9, 9, width=32), max_size=80)


@given(scores=SCORES, dtype=st.sampled_from([np.float32, np.float64]))
def test_ranks_match_scipy(scores, dtype):
    values = np.array(scores, dtype)
    expected = scipy.stats.rankdata(-values)
    assert compute_ranks(values, values).tolist() == expected.tolist()
    assert compute_ranks(values[::3], values).tolist() == expected[::3].tolist()


@given(scores=SCORES, seed=st.integers(0, 99))
def test_top_entries_match_a_stable_sort(scores, seed):
    rng, scores = np.random.default_rng(seed), np.array(scores)
    codes, limits = rng.integers(3, size=len(scores)), rng.integers(12, size=4)
    order = np.argsort(-scores, kind="stable")
    ranks = pd.Series(codes[order], order).groupby(codes[order]).cumcount().sort_index().to_numpy()
    assert find_top_entries(codes, scores, limits).tolist() == (ranks < limits[codes]).tolist()
    assert find_top_entries(codes, scores, 5).tolist() == (ranks < 5).tolist()
