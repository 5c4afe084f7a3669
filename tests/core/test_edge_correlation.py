import numpy as np
import pandas as pd
import pytest

from netmox.core.edge_correlation import compute_edge_correlations
from netmox.io.matrix.storage import create_row_reader


@pytest.mark.parametrize("masks_zeros", [False, True])
def test_correlations_match_pandas_for_any_thread_count(masks_zeros):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(5000, 8)) + rng.normal(size=(5000, 1))).astype(np.float32)
    values *= rng.random(values.shape) < 0.4
    values[:, 6], values[:, 7] = 0.1, 0  # Constant genes have no correlation.
    sources, targets = np.divmod(rng.permutation(64), 8)
    table = pd.DataFrame(values, dtype=float)
    expected = (table.replace(0, np.nan) if masks_zeros else table).corr().to_numpy()[sources, targets]
    serial, parallel = (
        compute_edge_correlations(create_row_reader(values), sources, targets, masks_zeros=masks_zeros, threads=threads)
        for threads in (1, 3)
    )
    np.testing.assert_allclose(serial, expected, atol=1e-12)
    np.testing.assert_array_equal(serial, parallel)
