"""The plot functions show the values of their tables."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import netmox


@pytest.fixture(autouse=True)
def close_figures():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def regulators(donor_cells, regulons):
    return netmox.rank_regulators(donor_cells, regulons, sample_key="donor")


@pytest.fixture(scope="module")
def contrasts(donor_cells, regulons):
    options = {"contrast": "condition:control", "sample_key": "donor", "group_by": "cell_type"}
    return netmox.compare_activity(donor_cells, regulons, **options)


@pytest.fixture
def embedded_cells(scored_cells):
    cells = scored_cells.copy()
    cells.obsm["X_umap"] = np.arange(2.0 * cells.n_obs).reshape(2, -1).T
    return cells


def list_row_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_heatmap_shows_the_label_means_of_the_named_regulons(scored_cells):
    names, labels = ["TF3", "TF1"], scored_cells.obs["cell_type"]
    scores, is_active = (scored_cells.obsm[key][names] for key in ("score_aucell", "binary_aucell"))
    for key, values in (("score_aucell", (scores - scores.mean()) / scores.std(ddof=0)), ("binary_aucell", is_active)):
        axes = netmox.plot_activity_heatmap(scored_cells, names, key=key)
        assert list_row_labels(axes) == names
        np.testing.assert_allclose(axes.collections[0].get_array(), values.groupby(labels).mean().T, atol=1e-5)


def test_heatmap_selects_regulons_by_ranking_or_by_activity(scored_cells, regulators):
    leaders = regulators.query("confident").groupby("label").head(1)["regulator"].tolist()
    assert list_row_labels(netmox.plot_activity_heatmap(scored_cells, regulators, top_count=1)) == leaders
    z_scores = netmox.plot_activity_heatmap(scored_cells, top_count=2).collections[0].get_array()
    assert z_scores.argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_embedding_colors_each_cell_by_its_score(embedded_cells):
    score_axes, label_axes = netmox.plot_activity_embedding(embedded_cells, "TF2", groupby="cell_type")
    [dots] = score_axes.collections
    rows = dots.get_offsets()[:, 0].astype(int)
    assert sorted(rows) == list(range(embedded_cells.n_obs))
    np.testing.assert_array_equal(dots.get_array(), embedded_cells.obsm["score_aucell"]["TF2"].to_numpy()[rows])
    assert [text.get_text() for text in label_axes.get_legend().texts] == ["A", "B"]


def test_ranking_has_a_bar_or_a_dot_per_leading_regulator(regulators):
    rows = regulators.query("label == 'B'").head(4)
    axes = netmox.plot_regulator_ranking(regulators, "B", top_count=4)
    assert list_row_labels(axes) == rows["regulator"].tolist()
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(rows["score"].tolist())
    leaders = regulators.query("confident").groupby("label").head(3)["regulator"].tolist()
    assert list_row_labels(netmox.plot_regulator_ranking(regulators)) == leaders


def test_contrast_shows_the_extreme_effects_and_marks_the_changed_ones(contrasts):
    rows = contrasts.query("within == 'A'")
    axes = netmox.plot_contrast(rows, top_count=4)
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(rows["effect_size"].iloc[[0, 1, -2, -1]].tolist())
    assert axes.get_title() == "case vs control, A"
    _, dots = netmox.plot_contrast(contrasts, top_count=100).collections
    assert len(dots.get_offsets()) == (contrasts["changed"] != "").sum() > 0


def test_network_shows_the_strongest_targets(regulons):
    targets = regulons.query("source == 'TF1'").nlargest(5, "weight")["target"]
    assert {text.get_text() for text in netmox.plot_network(regulons, "TF1", top_count=5).texts} == {"TF1", *targets}


def test_plots_draw_on_given_axes_keep_labels_as_text_and_change_no_style(
    embedded_cells, regulons, regulators, contrasts
):
    embedded_cells.obs["cell_type"] = embedded_cells.obs["cell_type"].map({"A": r"$\x^$", "B": None})
    style, (figure, panels) = dict(matplotlib.rcParams), pyplot.subplots(1, 5)
    returned = [
        netmox.plot_activity_heatmap(embedded_cells, ax=panels[0]),
        netmox.plot_activity_embedding(embedded_cells, "TF0", key="binary_aucell", ax=panels[1]),
        netmox.plot_regulator_ranking(regulators.replace({"A": r"$\x^$"}), ax=panels[2]),
        netmox.plot_contrast(contrasts, ax=panels[3]),
        netmox.plot_network(regulons, ax=panels[4]),
    ]
    figure.savefig(io.BytesIO(), format="pdf")
    assert returned == list(panels)
    assert pyplot.get_fignums() == [figure.number]
    assert dict(matplotlib.rcParams) == style


INVALID_CALLS = {
    "no regulon 'tf1'. Did you mean 'TF1'": lambda cells: netmox.plot_activity_heatmap(cells, ["tf1"]),
    "no entry 'aucell'. Did you mean 'score_aucell'|Choose from": lambda cells: netmox.plot_activity_heatmap(
        cells, key="aucell"
    ),
    "positive integer, got 0": lambda cells: netmox.plot_activity_heatmap(cells, top_count=0),
    "no embedding 'tsne'": lambda cells: netmox.plot_activity_embedding(cells, "TF1", basis="tsne"),
    "need 2 panels": lambda cells: netmox.plot_activity_embedding(cells, ["TF1", "TF2"], ax=pyplot.gca()),
    "table from `compare_activity`": lambda cells: netmox.plot_contrast(cells.obs),
    "table from `rank_regulators`": lambda cells: netmox.plot_regulator_ranking(cells),
    "no edge to plot": lambda _: netmox.plot_network(pd.DataFrame(columns=["source", "target"])),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_plot_call_names_its_cause(message, embedded_cells):
    with pytest.raises(netmox.InputError, match=message):
        INVALID_CALLS[message](embedded_cells)


def test_heatmap_takes_the_table_of_regulons(scored_cells, regulons):
    axes = netmox.plot_activity_heatmap(scored_cells, regulons.query("source in ['TF0', 'TF1']"))
    assert {label.get_text() for label in axes.get_yticklabels()} == {"TF0", "TF1"}


def test_arguments_of_another_type_are_rejected(scored_cells, regulons):
    for names in (None, regulons):
        with pytest.raises(netmox.InputError, match="Expected the name of a regulon"):
            netmox.plot_activity_embedding(scored_cells, names)
    with pytest.raises(netmox.InputError, match="`ax` must be one matplotlib Axes"):
        netmox.plot_activity_embedding(scored_cells, "TF0", basis="score_ulm", ax=np.array([None, None]))
