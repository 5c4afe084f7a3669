"""docs/tutorial.md, run on its dataset, and what it says of the results."""

import contextlib

import matplotlib
import pytest
from matplotlib import pyplot

from manual.pages import list_runnable_blocks

CODE = list_runnable_blocks("tutorial")[-1].code


@pytest.fixture(scope="module")
def variables(real_data, human_references, tmp_path_factory):
    """The notebook's variables, and its `figures`, which are also saved in its working directory."""
    directory, namespace = tmp_path_factory.mktemp("tutorial"), {}
    (directory / "kang_8_donors.h5ad").symlink_to(next(real_data.glob("*/kang_8_donors/kang_8_donors.h5ad")))
    (directory / "refs").symlink_to(human_references)
    matplotlib.use("agg")
    pyplot.close("all")
    with contextlib.chdir(directory):
        exec(CODE, namespace)
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    for name, figure in zip(("heatmap", "umap", "contrast"), figures, strict=True):
        figure.savefig(directory / f"tutorial_{name}.png", bbox_inches="tight")
    pyplot.close("all")
    return namespace | {"figures": figures}


def test_tutorial_does_not_exceed_15_lines_of_code():
    assert 10 < len([line for line in CODE.splitlines() if line]) <= 15


@pytest.mark.slow
def test_spi1_is_active_in_monocytes_and_not_in_t_cells(variables):
    is_active, cell_types = variables["adata"].obsm["binary_aucell"]["SPI1"], variables["adata"].obs["cell_type"]
    is_monocyte, is_t_cell = (cell_types.str.contains(pattern) for pattern in ("Mono", r"\bT\b"))
    is_detected = variables["adata"][:, "SPI1"].to_df()["SPI1"] > 0
    for name, mask in (("monocytes", is_monocyte), ("T cells", is_t_cell)):
        print(f"{mask.sum()} {name}: {is_active[mask].sum()} active, {is_detected[mask].sum()} detect SPI1")
    assert is_active[is_monocyte].mean() > 0.8
    assert is_active[is_t_cell].mean() < 0.05


@pytest.mark.slow
def test_tutorial_names_the_regulators_that_lead(variables):
    leaders = variables["regulators"].query("confident").groupby("label").head(3).groupby("label")["regulator"].agg(set)
    expected = {"CD14 Mono": {"SPI1", "MAFB"}, "NK": {"TBX21", "EOMES"}, "CD4 Naive T": {"LEF1"}, "pDC": {"TCF4"}}
    assert {label: names & leaders[label] for label, names in expected.items()} == expected
    assert "SPI1" in [label.get_text() for label in variables["figures"][0].axes[0].get_yticklabels()]
    gaining = variables["contrasts"].query("changed == 'up' and fdr < 0.05").head(5)["regulon"]
    assert {"STAT1", "STAT2", "IRF7"} <= set(gaining)
