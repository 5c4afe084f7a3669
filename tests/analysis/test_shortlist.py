"""The shortlist, and the correlations within cell types on which it rests."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from netmox.analysis.regulator_expression import summarise_regulator_expression
from netmox.analysis.regulon_evidence import collect_regulon_evidence
from netmox.analysis.shortlist import build_shortlist
from netmox.io.matrix.storage import create_row_reader
from netmox.preprocessing import qc
from netmox.preprocessing.group import GeneSet
from netmox.preprocessing.study import Study
from netmox.priors.derived import MotifScores

GENES = [*(f"G{i:03}" for i in range(400)), *(f"TF{i}" for i in range(10))]
# TF0 is listed with the first 20 genes, TF1 with the next 20, and so on.
REGULONS = pd.DataFrame({"source": np.repeat(GENES[400:], 20), "target": GENES[:200]})


def simulate_study(seed, program_sd):
    """Return a study and its log values. Each regulon differs by cell type, and each gene by condition and donor.

    Depth varies too. Only TF0 varies with its targets within a type: in type B, by `program_sd`.
    """
    rng, cell_count = np.random.default_rng(seed), 1800
    types, groups, donors = (rng.integers(count, size=cell_count) for count in (3, 2, 6))
    activity = rng.normal(0, 0.7, (3, 10))[types]
    activity[:, 0] += (types == 1) * rng.normal(0, program_sd, cell_count)
    logs = rng.normal(0, 1, len(GENES)) + rng.normal(0, 0.3, (2, 6, len(GENES)))[groups, donors]
    logs[:, :200] += activity.repeat(20, axis=1)
    logs[:, 400:] += activity + 1
    counts = rng.poisson(np.exp(logs) * rng.lognormal(-1, 0.5, (cell_count, 1)))
    values = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    cells = pd.DataFrame({"group": groups, "fate": qc.FATES[qc.KEPT]})
    cells = cells.assign(
        cell_type=pd.Categorical.from_codes(types, list("ABC")), sample=pd.Categorical(donors.astype(str))
    )
    matrices = {group: create_row_reader(csr_matrix(values[groups == group])) for group in (0, 1)}
    genes = GeneSet(GENES, GENES, [name.startswith("TF") for name in GENES], [True] * len(GENES))
    return Study(["a", "b"], [{}, {}], None, {}, None, matrices, genes, cells, {}), values


@pytest.mark.parametrize("seed", range(3))
def test_differences_of_types_conditions_donors_and_depth_give_no_edge_within_a_type(seed):
    study, values = simulate_study(seed, program_sd=0)
    assert np.corrcoef(values.T)[400:, :200].max() > 0.3
    evidence = collect_regulon_evidence(study, REGULONS, None, 1)
    assert evidence["types_tested"].mean() > 2.5
    assert evidence["types_seen"].sum() <= 1


def test_edges_are_significant_only_in_the_type_with_their_program_for_any_thread_count():
    study, _ = simulate_study(0, program_sd=1)
    scores = np.arange(200, dtype=np.float32)[None, ::-1]
    motifs = MotifScores(np.array(["TF0"]), np.array(GENES[1:201]), scores)
    evidence = collect_regulon_evidence(study, REGULONS, motifs, 1)
    pd.testing.assert_frame_equal(evidence, collect_regulon_evidence(study, REGULONS, motifs, 2), check_exact=True)
    assert (evidence["within"][:20] == "B").sum() >= 15
    assert set(evidence["within"][:20]) <= {"B", ""}
    assert evidence["types_seen"][20:].sum() <= 4
    np.testing.assert_allclose(evidence["promoter_rank"][:21], [np.nan, *np.arange(1, 20) / 200, np.nan], rtol=1e-6)


def test_regulator_expression_matches_the_means_of_its_cells():
    study, values = simulate_study(0, program_sd=0)
    table = summarise_regulator_expression(study, 2).query("regulator == 'TF3'")
    for partition, roles in {"cell_type": ["cell_type"], "group": ["group"], "sample": ["group", "sample"]}.items():
        cells = study.cells.assign(mean=values[:, 403], detection_fraction=values[:, 403] > 0)
        expected = cells.groupby(roles)[["mean", "detection_fraction"]].mean()
        np.testing.assert_allclose(table[table["partition"] == partition][list(expected)], expected, atol=1e-4)


def test_shortlist_requires_every_criterion_and_ignores_the_databases():
    rows = [
        ("curated", 0.5, 0.05, 0.2, None, "curated"),
        ("best", 1, 0.001, 0.3, None, "not_covered"),
        ("peak", 1, 0.9, 0.2, 0.05, "novel"),
        ("chance site", 1, 0.9, 0.9, 0.4, "novel"),
        ("unstable", 0.4, 0.001, 0.9, None, "curated"),
        ("no site", 1, 0.06, 0.9, None, "curated"),
        ("no motif", 1, None, 0.9, None, "curated"),
        ("marker", 1, 0.001, None, None, "curated"),
    ]
    edges = pd.DataFrame(rows, columns=["target", "stability", "promoter_rank", "r_within", "site_rank", "status"])
    edges = edges.assign(source="TF", r=0.95, types_tested=1)
    shortlist = build_shortlist(edges)
    assert shortlist[["rank", "target", "score"]].to_numpy().tolist() == [
        [1, "best", 0.9],
        [2, "peak", 0.2602],
        [3, "curated", 0.1301],
    ]
    assert shortlist["known"].tolist() == [pd.NA, True, True]
    without_motifs = build_shortlist(edges.drop(columns=["promoter_rank", "site_rank", "status"]))
    assert without_motifs["target"].tolist() == ["chance site", "no motif", "no site", "best", "peak", "curated"]
    without_types = build_shortlist(edges.assign(types_tested=0, r_within=np.nan))
    assert without_types[["target", "score"]].to_numpy().tolist()[:2] == [["best", 2.85], ["marker", 2.85]]
