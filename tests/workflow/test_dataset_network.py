"""The dataset's network, and the edges that it contributes to the networks of its groups."""

import anndata
import numpy as np
import pandas as pd
import pytest
from designed_studies import compute_study_tables
from group_networks import DESIGNS, rank_group_edges, summarise_groups

import netmox
from netmox.core.stored_products import find_group_products, store_group_products
from support import read_table, read_table_bytes

GENES = [*(f"TF{index}" for index in range(4)), *(f"G{index}" for index in range(4, 300))]
SHARED_GENES, ABSENT_GENES = [0, *range(10, 40)], [1, *range(40, 70)]
OPTIONS = {"group_by": "label", "methods": "fusion,fusion_local,pearson", "no_cell_qc": True}


def simulate_groups(loading):
    """Return 1,500, 400 and 40 cells. TF0 drives a program in all, and TF1 one that only `large` expresses."""
    rng, labels = np.random.default_rng(0), np.repeat(["large", "ambient", "small"], [1500, 400, 40])
    rates = np.full((len(labels), len(GENES)), 2.0)
    for genes in (SHARED_GENES, ABSENT_GENES):
        rates[:, genes] *= np.exp(loading * rng.normal(size=(len(labels), 1)))
    if loading:
        rates[np.ix_(labels != "large", ABSENT_GENES)] = 0.15
    counts = rng.poisson(rates * rng.lognormal(0, 0.3, (len(labels), 1))).astype(np.float32)
    cells = pd.DataFrame({"label": labels}).rename(index="cell{}".format)
    return anndata.AnnData(counts, cells, pd.DataFrame(index=GENES))


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    directory = tmp_path_factory.mktemp("groups")
    (directory / "tfs.txt").write_text("\n".join(GENES[:4]))
    return netmox.references(directory / "references", tfs=directory / "tfs.txt", no_download=True)


@pytest.fixture(scope="module")
def run_groups(tmp_path_factory, references):
    def run_pipeline(cells=None, **options):
        run_directory = tmp_path_factory.mktemp("run")
        (simulate_groups(0.4) if cells is None else cells).write_h5ad(run_directory / "d.h5ad")
        options = OPTIONS | {"networks_only": True} | options
        return netmox.run(run_directory / "d.h5ad", references=references, outdir=run_directory / "out", **options)

    return run_pipeline


@pytest.fixture(scope="module")
def results(run_groups):
    return run_groups(networks_only=False)


def read_network(results, group, method="fusion"):
    return read_table(results / f"networks/d/{group}/{method}.tsv").set_index(["source", "target"])


@pytest.mark.parametrize("stored_groups", [(), ("large", "small")])
def test_stored_products_and_the_reuse_of_fusion_change_no_result(results, run_groups, monkeypatch, stored_groups):
    def store_some_products(directory, threads):
        if directory.name in stored_groups:
            store_group_products(directory, threads)
            assert find_group_products(directory)

    monkeypatch.setattr("netmox.workflow.steps.preprocess.store_group_products", store_some_products)
    other = run_groups(methods="fusion_local,pearson")
    for group in ("large", "small"):
        assert read_network(other, group, "pearson").equals(read_network(results, group, "pearson"))
        edges, expected = (read_network(run, group, "fusion_local").sort_index() for run in (other, results))
        pd.testing.assert_frame_equal(edges, expected, atol=0.02)  # Rounding can swap two ranks.
        np.testing.assert_allclose(edges["r_dataset"], expected["r_dataset"], atol=1e-6)


def test_small_group_gets_the_dataset_edges_with_group_statistics(results):
    edges, pooled = read_network(results, "small"), read_table(results / "analysis/d/network.tsv")
    borrowed = edges[edges["support"] == "dataset"]
    assert len(borrowed.loc["TF0"].index.intersection(np.array(GENES)[SHARED_GENES])) >= 20
    assert (borrowed["fdr"] > 0.05).all()
    assert (np.sign(borrowed["weight"]) == np.sign(borrowed["r_dataset"])).all()
    np.testing.assert_allclose(borrowed["r_dataset"], pooled.set_index(["source", "target"])["r"][borrowed.index])
    np.testing.assert_allclose(edges["r"], read_network(results, "small", "pearson")["r"][edges.index])
    np.testing.assert_allclose(edges["weight"].abs(), np.logaddexp(0, edges.filter(like="from_").sum(axis=1)), 1e-3)


def test_group_gets_no_dataset_edge_of_genes_at_ambient_level(results):
    genes = read_table(results / "analysis/d/groups/ambient/genes.tsv").set_index("gene")
    assert genes["status"]["TF1"] == "usable"
    assert len(read_network(results, "large").loc["TF1"]) >= 30
    borrowed = read_network(results, "ambient").query("support == 'dataset'").index.to_frame()
    assert not borrowed.isin(list(np.array(GENES)[ABSENT_GENES])).any(axis=None)


def test_independent_groups_have_only_the_edges_that_the_group_supports(results, run_groups):
    independent = run_groups(independent_groups=True)
    for group in ("large", "small"):
        edges = read_network(independent, group)
        assert "support" not in edges
        assert set(edges.index) == set(read_network(results, group).query("support != 'dataset'").index)


def test_networks_only_and_threads_change_no_network(results, run_groups):
    tables = read_table_bytes(run_groups(threads=3))
    assert tables.items() <= read_table_bytes(results).items()
    assert "networks/d/small/fusion_local.tsv" in tables


def test_single_group_does_not_read_its_dataset(run_groups):
    assert "support" not in read_network(run_groups(group_by=()), "all")


def test_unnormalised_groups_are_compared_with_unnormalised_means(run_groups):
    edges = read_network(run_groups(no_normalise=True), "small")
    assert edges.loc["TF0"]["from_specificity"].median() == pytest.approx(0, abs=0.6)


def test_independent_genes_give_no_edge(run_groups):
    assert (
        not read_table(run_groups(simulate_groups(0)) / "qc/networks.tsv").query("method != 'pearson'")["edges"].any()
    )


@pytest.mark.parametrize("has_program", [False, True])
@pytest.mark.parametrize(
    ("donor_count", "design"),
    [
        (2, {"sample_key": "label"}),
        (2, {"batch_key": "label"}),
        (2, {"sample_key": "label", "batch_key": "lane"}),
        (2, {"contrast": "label:0"}),
        (3, {"timepoint_key": "label"}),
        (6, {"sample_key": "label"}),
    ],
)
def test_groups_of_one_donor_get_edges_only_from_a_program(run_groups, references, donor_count, design, has_program):
    rng, donors = np.random.default_rng(1), np.arange(donor_count).repeat(200)
    rates = rng.lognormal(0, 0.25, (donor_count, len(GENES)))
    rates[np.ix_(range(1, donor_count, 2), SHARED_GENES)] /= 10 if has_program else 1
    labels = pd.DataFrame({"label": donors, "lane": np.arange(len(donors)) % 4}).astype(str)
    shares, depths = rates / rates.sum(axis=1, keepdims=True), rng.lognormal(7.5, 0.4, (len(donors), 1))
    counts = rng.poisson(shares[donors] * depths).astype(np.float32)
    cells = anndata.AnnData(counts, labels.rename(index="cell{}".format), pd.DataFrame(index=GENES))
    network = read_network(run_groups(cells, methods="fusion", **design), "0").index.to_frame()
    regulons = compute_study_tables(cells, references, group_by="label", no_cell_qc=True, **design)["regulons"]
    for edges in (network, regulons):
        is_planted = edges[["source", "target"]].isin(list(np.array(GENES)[SHARED_GENES])).all(axis=1)
        assert is_planted.sum() == (30 if has_program else 0)
        # Genes and pairs each pass at an FDR of 0.05. Uncentred donor effects give hundreds of edges.
        assert (~is_planted).sum() <= (10 if has_program else 1)


def test_explain_and_report_name_the_dataset_support(results):
    source, target = read_network(results, "small").query("support == 'dataset'").index[0]
    assert "Only the dataset supports it" in netmox.explain(source, target, results=results, group="small").text
    assert "nor in the dataset" in netmox.explain("TF1", "G40", results=results, group="ambient").text
    assert "always the group" in (results / "report.html").read_text()


def test_every_real_group_of_40_cells_has_a_distinct_network(real_data, human_references):
    path = real_data / "expression/kang_ifnb/kang_ifnb.h5ad"
    groups = rank_group_edges(path, human_references, **DESIGNS["kang_ifnb"])["fusion"]
    complete_count, overlap, leader_counts = summarise_groups(groups, {})
    stimulated_count, control_count = map(int, leader_counts.split(","))
    assert complete_count == "18 of 18"
    assert float(overlap) <= 0.2
    assert stimulated_count > control_count
