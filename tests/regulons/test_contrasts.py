"""Contrasts detect planted differences, and none that result from depth, composition, batches or donors."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import statsmodels.formula.api as models
from designed_studies import DONOR_SD, PLANTED_TFS, compute_study_tables, simulate_donor_study, split_without_difference
from hypothesis import given
from hypothesis import strategies as st

from netmox.core.depth import recover_counts
from netmox.io.matrix.blocks import CsrBlock
from netmox.regulons.matching import MatchedCells
from netmox.regulons.replicates import identify_replicates
from netmox.regulons.thinning import ScaledCounts, equalise_depth

DESIGN = {"contrast": "condition:control", "sample_key": "donor", "cell_type_key": "cell_type"}


@pytest.mark.parametrize("design", [{"subset": "cell_type=CD14 Mono"}, {"group_by": "cell_type"}])
def test_interferon_regulons_rank_highest_in_monocytes(kang, human_references, design):
    tables = compute_study_tables(kang, human_references, contrast="condition:CTRL", **design)
    contrasts, comparison = (
        tables[name].query("within == 'CD14 Mono'") if "group_by" in design else tables[name]
        for name in ("contrasts", "comparisons")
    )
    for column in ("effect_size", "difference"):
        assert len({"STAT1", "STAT2", "IRF7", "IRF9"} & set(contrasts.nlargest(5, column).regulon)) >= 2
    assert contrasts.p.isna().all()
    assert comparison.note.item().startswith("No test is possible")


@pytest.mark.parametrize("kind", ["halves", "depth", "mix"])
def test_null_split_of_real_cells_gives_no_call(kang, human_references, kind):
    cells = split_without_difference(kang[kang.obs.condition == "CTRL"], kind, seed=7)
    tables = compute_study_tables(
        cells, human_references, contrast="side:a", cell_type_key="" if kind == "mix" else "none"
    )
    assert len(tables["contrasts"]) > 15
    assert tables["contrasts"].effect_size.abs().max() < 0.3
    assert tables["contrasts"].changed.isna().all()
    assert len(tables["edge_changes"]) <= 2


def test_note_names_composition_without_cell_types(kang, human_references):
    cells = split_without_difference(kang[kang.obs.condition == "CTRL"], "mix", seed=7)
    tables = compute_study_tables(cells, human_references, contrast="side:a", cell_type_key="none")
    assert (tables["contrasts"].effect_size.abs() > 0.5).sum() > 5
    assert "a difference may be one of composition" in tables["comparisons"].note.item()


def test_donor_effects_give_calibrated_p_values(donor_references):
    tables = [
        compute_study_tables(simulate_donor_study(seed), donor_references, **DESIGN)["contrasts"] for seed in range(20)
    ]
    p_values = pd.concat(tables).p
    assert len(p_values) > 500
    # Over all 35 assignments of the donors to conditions, this rate has a mean of 0.057 and an SD of 0.013.
    assert 0.03 < (p_values < 0.05).mean() <= 0.083


def test_planted_differences_are_detected_with_their_sign(donor_references):
    studies = (simulate_donor_study(seed, shift=4 * DONOR_SD) for seed in range(5))
    table = pd.concat(compute_study_tables(cells, donor_references, **DESIGN)["contrasts"] for cells in studies)
    planted = dict(zip(PLANTED_TFS, ["up", "down"] * 3, strict=True))
    assert (table.changed == table.regulon.map(planted)).sum() >= 0.8 * 5 * len(PLANTED_TFS)


@pytest.mark.parametrize(
    ("batch_of_donor", "options", "test", "note"),
    [
        ("xxxxxxxx", {}, "Welch t", ""),
        ("xxyyxyyy", {}, "blocked t", ""),
        ("xxxxyyyy", {}, "none", "the batches coincide with the contrast"),
        ("abcdefgh", {}, "Welch t", ""),
        ("xxxzxxxx", {}, "Welch t", "120 cells are excluded"),
        ("xxxxxxxx", {"subset": "donor=d0|d4|d5"}, "none", "only one sample"),
        ("xyzzxwww", {"subset": "donor!=d1"}, "none", "only one sample"),
        ("xxxxxxxx", {"sample_key": ""}, "none", "there are no replicates"),
    ],
)
def test_design_determines_statistical_test(donor_references, batch_of_donor, options, test, note):
    cells = simulate_donor_study(0, shift=1)
    cells.obs["run"] = pd.Categorical([batch_of_donor[int(donor[1:])] for donor in cells.obs.donor])
    tables = compute_study_tables(cells, donor_references, **DESIGN | {"batch_key": "run"} | options)
    comparison, contrasts = tables["comparisons"].iloc[0], tables["contrasts"].set_index("regulon")
    assert comparison.test == test
    assert note in comparison.note if note else pd.isna(comparison.note)
    assert contrasts.p.isna().all() == (test == "none")
    assert contrasts.effect_size["TF0"] > 0.5


def test_donors_in_both_groups_give_paired_test(donor_references):
    tables = compute_study_tables(simulate_donor_study(0, shift=2 * DONOR_SD, paired=True), donor_references, **DESIGN)
    assert tables["comparisons"].test.item() == "paired t"
    assert (tables["contrasts"].set_index("regulon").p[PLANTED_TFS] < 0.05).sum() >= 5


@pytest.mark.parametrize(
    ("samples", "batches", "test"),
    [("abcdefg", "xxxxxxx", "Welch t"), ("abcabcd", "xxxxxxx", "paired t"), ("abcdefg", "xyyxxxy", "blocked t")],
)
def test_p_values_match_scipy_and_statsmodels(samples, batches, test):
    units = pd.DataFrame({"sample": list(samples), "batch": list(batches), "side": np.arange(7) >= 3})
    cells = units.loc[units.index.repeat(12)]
    values = np.random.default_rng(0).normal(size=(len(cells), 1)) + cells[["side"]].to_numpy()
    replicates = identify_replicates(
        MatchedCells(None, cells, cells.side.to_numpy(), None, False, [], None, None, None)
    )
    y = values.reshape(7, 12).mean(axis=1)
    expected = {
        "Welch t": lambda: max(scipy.stats.ttest_ind(y[3:], y[:3], equal_var=e).pvalue for e in (True, False)),
        "paired t": lambda: scipy.stats.ttest_rel(y[3:6], y[:3]).pvalue,
        "blocked t": lambda: models.ols("y ~ side + batch", units.assign(y=y)).fit().pvalues["side[T.True]"],
    }
    assert replicates.test == test
    assert replicates.compare_units(replicates.average_units(values))[1].item() == pytest.approx(expected[test]())


def permute_first_tf(cells, donors):
    """Permute TF0 over the cells of each of `donors`, which removes its edges."""
    counts, rng = cells.X.toarray(), np.random.default_rng(0)
    for donor in donors:
        rows = np.flatnonzero(cells.obs.donor == donor)
        counts[rows, 0] = counts[rng.permutation(rows), 0]
    cells.X = scipy.sparse.csr_matrix(counts)
    return cells


@pytest.mark.slow
def test_lost_edges_are_detected_unless_limited_to_one_donor(donor_references):
    cells = permute_first_tf(simulate_donor_study(1, cell_count=400), ["d4", "d5", "d6", "d7"])
    edges = compute_study_tables(cells, donor_references, **DESIGN)["edge_changes"]
    assert ((edges.source == "TF0") & (edges.change == "lost")).sum() >= 8
    assert ((edges.source != "TF0") & (edges.target != "TF0")).sum() <= 3

    cells = permute_first_tf(simulate_donor_study(1, cell_count=1000, donor_count=2), ["d2"])
    edge_counts = [
        (
            compute_study_tables(cells, donor_references, **DESIGN | {"sample_key": key})["edge_changes"].source
            == "TF0"
        ).sum()
        for key in ("none", "donor")
    ]
    assert edge_counts[0] > edge_counts[1] == 0


def test_timepoints_are_compared_in_order_within_other_columns(donor_references):
    cells = simulate_donor_study(0, donor_count=2, cell_count=300)
    cells.obs["day"] = pd.Categorical(np.resize(["D10", "D2", "D30"] * 30 + ["D6"], cells.n_obs))
    table = compute_study_tables(cells, donor_references, timepoint_key="day", contrast="Condition:CONTROL")[
        "comparisons"
    ]
    assert table[["contrast", "within", "level", "reference"]].to_numpy().tolist() == [
        *(["Condition", day, "case", "control"] for day in ("D2", "D6", "D10", "D30")),
        *(["timepoint", side, *days] for side in ("case", "control") for days in (("D10", "D2"), ("D30", "D10"))),
    ]
    assert table.note[1] == "Not compared: case has fewer than 20 cells."


def test_group_without_a_network_is_compared(donor_references):
    cells = simulate_donor_study(0, shift=2, cell_count=100)
    cells = cells[(cells.obs.condition == "control") | (np.arange(cells.n_obs) % 100 < 15)].copy()
    options = {"contrast": "condition:control", "sample_key": "donor"}
    with_network, without_network = (
        compute_study_tables(cells, donor_references, min_cells=count, **options)["contrasts"] for count in (40, 100)
    )
    assert with_network["changed"].notna().any()
    pd.testing.assert_frame_equal(with_network, without_network)


def compute_log_values(counts, total=1e4, base=np.e, decimals=7):
    scaled = counts * total / counts.sum(axis=1, keepdims=True) if total else counts
    return scipy.sparse.csr_matrix((np.log1p(scaled) / np.log(base)).round(decimals), dtype=np.float32)


@pytest.mark.slow
@given(
    *(st.integers(0, 1000), st.floats(1.5, 8), st.sampled_from([0, 1e3, 1e4, 1e6])),
    *(st.sampled_from([np.e, 2, 10]), st.sampled_from([2, 7])),
)
def test_thinning_equalises_depth_and_keeps_shallow_group(seed, ratio, total, base, decimals):
    rng, is_level = np.random.default_rng(seed), np.arange(80) >= 40
    counts = rng.poisson(np.where(is_level, ratio, 1)[:, None] * rng.lognormal(-1.5, 1, 400))
    cells = compute_log_values(counts, total, base, decimals)
    recovered = recover_counts(CsrBlock.from_arrays(cells.indptr, cells.indices, cells.data))
    assert recovered.counts == pytest.approx(counts[counts > 0], rel=0.06)
    assert recovered.is_normalised == bool(total)
    scaled = ScaledCounts(scipy.sparse.csr_matrix(counts), 1 / counts.sum(axis=1))
    thinned = equalise_depth(scaled, is_level, np.zeros(80, int), rng).counts
    genes = np.diff(thinned.indptr)
    assert genes[is_level].mean() == pytest.approx(genes[~is_level].mean(), rel=0.06)
    assert (thinned[:40] != scaled.counts[:40]).nnz == 0


def test_activity_is_adjusted_for_depth_without_counts(kang, human_references):
    cells = split_without_difference(kang[(kang.obs.condition == "CTRL")], "depth", seed=0)
    cells.X = cells.X.multiply(np.random.default_rng(0).lognormal(0, 0.5, cells.n_vars)).tocsr()  # Gene lengths.
    tables = compute_study_tables(
        cells, human_references, contrast="side:a", cell_type_key="cell_type", values="linear"
    )
    assert "edges are not compared" in tables["comparisons"].note.item()
    assert tables["contrasts"].changed.notna().mean() < 0.05


@pytest.mark.slow
def test_pools_across_lanes_give_calibrated_p_values(donor_references):
    p_values = []
    for seed in range(8):
        cells = simulate_donor_study(seed, donor_count=6, cell_count=60)
        cells.obs["lane"] = cells.obs.donor.str[1:].astype(int) % 6 * 2 + np.arange(cells.n_obs) % 2
        p_values += compute_study_tables(cells, donor_references, batch_key="lane", **DESIGN)["contrasts"].p.tolist()
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.08


def test_confounded_batch_does_not_change_top_regulons(kang, human_references):
    cells = kang[kang.obs.cell_type == "CD14 Mono"].copy()
    cells.obs["lane"] = pd.Categorical([*cells.obs.condition[:-1], cells.obs.condition.iloc[0]])  # One is mislabelled.
    without_batches, with_batches = (
        compute_study_tables(cells, human_references, contrast="condition:CTRL", batch_key=k) for k in ("", "lane")
    )
    assert "coincide" in with_batches["comparisons"].note.item()
    actual, expected = (t["contrasts"].set_index("regulon").effect_size for t in (with_batches, without_batches))
    assert set(actual.index[:3]) == set(expected.index[:3]) == {"STAT1", "STAT2", "IRF7"}
    np.testing.assert_allclose(actual[expected.index[:5]], expected.iloc[:5], rtol=0.05)
    assert "ISG15" in set(with_batches["regulons"].target)


@pytest.mark.parametrize("times", [["E7.0", "E7.25", "E7.5", "E8.25"], ["30min", "2h", "12 hours", "1d"]])
def test_timepoints_are_ordered_by_time(donor_references, times):
    cells = simulate_donor_study(0, donor_count=1)
    cells.obs["time"] = np.resize(np.array(times, dtype=object), cells.n_obs)
    assert (
        compute_study_tables(cells, donor_references, timepoint_key="time")["comparisons"].level.tolist() == times[1:]
    )


def test_non_count_values_are_not_thinned():
    cells = compute_log_values(np.random.default_rng(0).lognormal(0, 4, (40, 200)))
    assert recover_counts(CsrBlock.from_arrays(cells.indptr, cells.indices, cells.data)) is None
