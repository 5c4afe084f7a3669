"""Small versions of the null studies of benchmarks/calibration.py, and the detection of replicates and cell types."""

import logging

import anndata
import null_studies
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from calibration import CONTRAST, INTERFERON_TFS, Calibration, get_calls, get_planted_edges, get_unrelated_regulons
from designed_studies import TFS, compute_study_tables, simulate_donor_study

import netmox
from netmox.numerics.moderation import moderate_variances
from support import read_table


@pytest.fixture(scope="module")
def calibration(human_references):
    return Calibration(human_references, range(1))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("is_logged", [False, True])
def test_depth_gives_no_edge_and_no_regulon(calibration, rng, is_logged):
    cells = null_studies.simulate_depth_only(calibration.means[:5000], rng, 3000, 0.8)
    cells = null_studies.log_normalise(cells) if is_logged else cells
    tables = calibration.analyse_study(cells, networks=("fusion", "aenetmox"))
    assert [len(tables[name]) for name in ("fusion", "aenetmox", "regulons")] == [0, 0, 0]
    assert len(calibration.analyse_study(cells, networks=("fusion",), plain_correlation=True)["fusion"]) > 500


@pytest.mark.parametrize("options", [{"sample_key": "donor"}, {}])
def test_donor_effects_give_few_false_edges(calibration, rng, options):
    cells = calibration.simulate_donors(rng, donor_count=8, cell_count=500, donor_sd=0.25)
    tables = calibration.analyse_study(cells, networks=("fusion",), **options)
    for edges in (tables["fusion"], tables["regulons"]):
        assert len(get_planted_edges(edges, cells)) >= max(0.92 * len(edges), 800)


@pytest.mark.parametrize(("sample_key", "is_centred"), [("", True), ("donor", True), ("none", False)])
def test_infer_centres_within_donors(sample_key, is_centred):
    cells = simulate_donor_study(0, donor_count=2, cell_count=200)
    is_raised = np.outer(cells.obs.donor == "d0", cells.var_names.isin(["TF0", "G700"]))
    cells.X = cells.X.toarray() + np.float32(10) * is_raised
    edges = netmox.infer(cells, method="fusion", tfs=["TF0"], sample_key=sample_key)
    assert ("G700" in set(edges.target)) != is_centred


def test_null_contrast_makes_no_call_under_any_keys(calibration, rng):
    cells = calibration.simulate_donors(rng, donor_count=6, cell_count=500, donor_sd=0.3)
    for keys in ({"sample_key": "donor", "batch_key": "donor"}, {"batch_key": "donor"}, {}):
        tables = calibration.analyse_study(cells, contrast="condition:control", **keys)
        assert len(tables["contrasts"]) >= 20
        assert (get_calls(tables), len(tables["edge_changes"])) == (set(), 0)


def test_regulons_do_not_depend_on_the_contrast_labels(donor_references):
    cells = simulate_donor_study(0, shift=1, cell_count=60)
    cells.obs["other"] = np.where(cells.obs.donor.isin(["d0", "d2", "d5", "d7"]), "control", "case")
    options = {"sample_key": "donor", "batch_key": "donor", "n_hvg": 400}
    first, second = (
        compute_study_tables(cells, donor_references, contrast=f"{column}:control", **options)["regulons"]
        for column in ("condition", "other")
    )
    assert len(first) > 100
    pd.testing.assert_frame_equal(first, second)


def test_batches_alone_select_no_regulon_from_chance_differences(calibration, rng):
    cells = calibration.simulate_donors(rng, donor_count=6, cell_count=500, donor_sd=0.3)
    cells.obs = cells.obs.rename(columns={"donor": "library"})
    regulons = calibration.analyse_study(cells, contrast="condition:control", batch_key="library")["regulons"]
    assert len(get_planted_edges(regulons, cells)) >= max(0.92 * len(regulons), 500)


def simulate_sample_program(rng, donor_count, fold_change, control_depth, donor_sd=0.15):
    """Return independent genes. In the cases, TF0 and 60 genes are higher by `fold_change`."""
    obs = null_studies.build_design(np.arange(donor_count).repeat(300))
    is_case, names = (obs.condition == "case").to_numpy(), [*TFS, *(f"G{index}" for index in range(30, 1000))]
    rates = rng.lognormal(0, 1, 1000) * rng.lognormal(0, donor_sd, (donor_count, 1000)).repeat(300, axis=0)
    rates[:, 0] = 1
    rates[np.ix_(is_case, [0, *range(100, 160)])] *= fold_change
    depths = rng.lognormal(0, 0.3, len(obs)) * np.where(is_case, 1, control_depth)
    counts = rng.poisson(rates * depths[:, None]).astype(np.float32)
    return anndata.AnnData(counts, obs=obs, var=pd.DataFrame(index=names))


@pytest.mark.parametrize(("donor_count", "control_depth"), [(4, 1), (8, 0.33)])
def test_program_between_samples_is_called(donor_references, rng, donor_count, control_depth):
    cells = simulate_sample_program(rng, donor_count, 5, control_depth)
    assert "TF0" in get_calls(compute_study_tables(cells, donor_references, **CONTRAST))


@pytest.mark.parametrize("donor_sd", [0, 0.15])
def test_depth_of_samples_gives_no_regulon(donor_references, rng, donor_sd):
    cells = simulate_sample_program(rng, 8, 1, 0.25, donor_sd)
    assert compute_study_tables(cells, donor_references, **CONTRAST)["regulons"].empty


def test_shifted_program_changes_alone_and_gains_no_edge(calibration, rng):
    cells = calibration.simulate_donors(rng, donor_count=8, cell_count=500, donor_sd=0.1, shift=4)
    tables, genes = calibration.analyse_study(cells, **CONTRAST), cells.var_names[cells.var.program == 0]
    assert len(get_calls(tables) & set(genes)) == 1
    assert len(get_calls(tables) & get_unrelated_regulons(tables, genes)) <= 1
    assert tables["edge_changes"].empty


def test_interferon_genes_lower_no_other_regulon(calibration, rng):
    cells = null_studies.simulate_interferon_shift(calibration.kang, rng)
    tables = calibration.analyse_study(cells, **CONTRAST)
    unrelated = get_unrelated_regulons(tables, cells.var_names[cells.var.is_shifted])
    assert "IRF7" in get_calls(tables)
    assert len(unrelated) >= 15
    assert len(get_calls(tables) & unrelated) <= 1


@pytest.mark.slow
def test_cell_type_column_is_detected_and_reported(calibration, rng, caplog):
    cells = null_studies.simulate_composition_shift(calibration.kang, rng)
    cells.obs = cells.obs.rename(columns={"cell_type": "Cell.Type"})
    with caplog.at_level(logging.INFO, "netmox"):
        assert len(get_calls(calibration.analyse_study(cells, **CONTRAST))) <= 2
    assert "the cell column 'Cell.Type' is used" in caplog.text
    tables = calibration.analyse_study(cells, cell_type_key="none", **CONTRAST)
    assert len(get_calls(tables)) > 20
    assert "composition" in tables["comparisons"].note.item()


def test_contrast_of_cell_types_is_still_made(donor_references):
    cells = simulate_donor_study(0, cell_count=60)
    cells.obs["annotation"] = cells.obs["stage"] = cells.obs.cell_type
    for column in ("cell_type", "stage"):
        comparison = compute_study_tables(cells, donor_references, contrast=f"{column}:A", sample_key="donor")[
            "comparisons"
        ]
        assert comparison.test.item() == "paired t"
        assert "one of composition" in comparison.note.item()


@pytest.mark.parametrize("sample_key", ["donor", "sample"])
def test_interferon_regulons_survive_in_real_donors(calibration, real_data, sample_key):
    cells = anndata.read_h5ad(real_data / "expression/kang_8_donors/kang_8_donors.h5ad")
    cells = cells[cells.obs.cell_type.isin(["CD14 Mono", "B", "CD4 Naive T"])].copy()
    tables = calibration.analyse_study(cells, contrast="condition:CTRL", sample_key=sample_key, group_by="cell_type")
    top_regulons = [rows.head(10).query("changed == 'up'").regulon for _, rows in tables["contrasts"].groupby("within")]
    assert [len(INTERFERON_TFS & set(top)) >= 3 for top in top_regulons] == [True] * 3


def run_samplesheet(cells, rows, references, directory):
    """Run one file per `library` in `rows.index`, and return the first row of comparisons.tsv."""
    for library in rows.index:
        part = cells[cells.obs.library == library].copy()
        part.obs = part.obs[["condition", "cell_type"]]
        part.write_h5ad(directory / f"{library}.h5ad")
    rows.assign(dataset="d", path=rows.index + ".h5ad").to_csv(directory / "sheet.csv", index=False)
    options = {"methods": "pearson", "contrast": "condition:control", "max_edges": 100}
    results = netmox.run(directory / "sheet.csv", references=references, outdir=directory / "out", **options)
    return read_table(results / "analysis/d/comparisons.tsv").iloc[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name_format", "has_donor_column", "note"),
    [
        ("{}_L00{}", False, "only one sample"),
        ("{}x{}", True, "only one sample"),
        ("{}x{}", False, "lanes of one library"),
    ],
)
def test_lanes_are_no_replicates(donor_references, tmp_path, name_format, has_donor_column, note):
    cells = simulate_donor_study(0, donor_count=1, cell_count=300)
    cells.obs["library"] = [name_format.format(donor, index % 3) for index, donor in enumerate(cells.obs.donor)]
    rows = cells.obs.groupby("library")[["donor"]].first()
    rows = rows.assign(sample=rows.index).drop(columns=[] if has_donor_column else "donor")
    comparison = run_samplesheet(cells, rows, donor_references, tmp_path)
    assert comparison.test == "none"
    assert note in comparison.note


def test_samplesheet_samples_that_differ_are_replicates(donor_references, tmp_path):
    cells = simulate_donor_study(0, donor_count=3, cell_count=60)
    cells.obs["library"] = cells.obs.donor
    rows = pd.DataFrame({"sample": cells.obs.donor.unique()}, cells.obs.donor.unique())
    comparison = run_samplesheet(cells, rows, donor_references, tmp_path)
    assert comparison.test == "Welch t"
    assert "the replicates are the column sample" in comparison.note


@pytest.mark.parametrize("log_variance_sd", [0, 0.7, 2])
def test_moderated_t_holds_its_level(rng, log_variance_sd):
    values = rng.normal(size=(4, 40_000)) * rng.lognormal(0, log_variance_sd / 2, 40_000)
    variances, degrees_of_freedom = moderate_variances(values.var(axis=0, ddof=1), 3)
    p = 2 * scipy.stats.t.sf(np.abs(values.mean(axis=0)) / np.sqrt(variances / 4), degrees_of_freedom)
    assert 3 < degrees_of_freedom <= 6
    assert 0.02 < (p < 0.05).mean() < 0.06
