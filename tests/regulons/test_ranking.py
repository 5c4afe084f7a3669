"""The ranking of regulators finds planted TFs, and has no confident regulator where labels do not differ."""

from dataclasses import dataclass, replace

import null_studies
import numpy as np
import pandas as pd
import pytest
from designed_studies import compute_study_tables, simulate_donor_study, split_without_difference
from scipy.sparse import csr_matrix
from scipy.spatial.distance import jensenshannon

from netmox.io.matrix.blocks import CsrBlock
from netmox.preprocessing.group import GeneSet, Group
from netmox.priors.derived import MotifScores
from netmox.regulons import label_sums
from netmox.regulons.ranking import COLUMNS, rank_regulators
from netmox.regulons.scoring import RegulonScorer
from netmox.reporting.page import iter_text_links
from netmox.reporting.run.regulators import describe_leaders, plot_leaders

GENES = [*(f"TF{i}" for i in range(10)), *(f"G{i}" for i in range(10, 600))]
LABELS = pd.DataFrame({"cell_type": np.repeat(["A", "B", "C"], [300, 900, 1200])})
NO_REGULONS = pd.DataFrame(columns=["source", "target", "weight"])


@dataclass(frozen=True)
class SparseRows:
    values: csr_matrix

    @property
    def shape(self):
        return self.values.shape

    def read(self, start, stop):
        rows = self.values[start:stop]
        return CsrBlock.from_arrays(rows.indptr, rows.indices, rows.data)


def build_group(log_values, genes, is_regulator, cells=None):
    gene_set = GeneSet(list(genes), list(genes), list(is_regulator), [True] * len(genes))
    return Group(SparseRows(csr_matrix(log_values)), gene_set, pd.DataFrame() if cells is None else cells)


def build_regulons(**targets):
    return pd.DataFrame([(tf, gene, 1.0) for tf, genes in targets.items() for gene in genes], columns=[*NO_REGULONS])


@pytest.fixture(scope="module")
def planted():
    """In type A, TF0 to TF3 and G10 to G59 are 6 times higher. TF4 is detected in 2 of its cells."""
    rates = np.full((len(LABELS), len(GENES)), 0.5)
    rates[:300, [0, 1, 2, 3, *range(10, 60)]] *= 6
    counts = np.random.default_rng(0).poisson(rates)
    counts[:300, 4] = np.arange(300) < 2
    values = np.log1p(1000 * counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
    return build_group(values, GENES, np.arange(len(GENES)) < 10)


@pytest.fixture(scope="module")
def regulons():
    return build_regulons(TF1=GENES[10:55], TF4=GENES[15:60], TF5=GENES[100:150], ABSENT=GENES[200:220])


def test_activity_and_motif_order_equally_expressed_tfs(planted, regulons):
    scores = np.random.default_rng(0).normal(size=(2, len(GENES))).astype(np.float32)
    scores[0, 10:60] += 2
    motifs = MotifScores(np.array(["TF2", "TF6"]), np.array(GENES), scores)
    table = rank_regulators(planted, LABELS, regulons, motifs)
    pd.testing.assert_frame_equal(table, rank_regulators(planted, LABELS, regulons, motifs, 3), check_exact=True)
    rows = table[table["label"] == "A"].set_index("regulator")
    assert list(rows.index[:2]) == ["TF2", "TF1"]
    assert set(rows.index[rows["confident"]]) == {"TF0", "TF1", "TF2", "TF3"}
    assert rows.loc["TF0", ["activity_z", "rss", "motif_enrichment", "regulon_cluster"]].isna().all()
    assert not {"TF4", "ABSENT"} & set(rows.index)
    clusters = table[table["label"] == "B"].set_index("regulator")["regulon_cluster"]
    assert clusters["TF1"] == clusters["TF4"] != clusters["TF5"]
    assert [link.text for link in iter_text_links([describe_leaders(table, "cell type")])][:2] == ["TF2", "TF1"]


def test_score_follows_from_the_evidence_columns(planted, regulons):
    enriched = regulons.assign(from_enrichment=np.where(regulons["source"] == "TF1", 2.0, -1.0))
    rows = rank_regulators(planted, LABELS, enriched).query("label == 'A'").set_index("regulator")
    assert rows["regulon_enrichment"].dropna().to_dict() == {"TF1": 2, "TF5": -1}
    expression = np.sqrt(rows["expression_z"].clip(0) * rows["log_fold_change"].clip(0))
    factors = rows["score"] / (expression * rows["detection_fraction"] ** 0.25)
    assert factors[["TF0", "TF1"]].tolist() == pytest.approx([1, 1.25 * 3], rel=1e-3)


@pytest.mark.parametrize(("sampled_cell_count", "tolerance"), [(30_000, 1e-3), (600, 0.1)])
def test_activity_columns_match_their_definitions(planted, regulons, monkeypatch, sampled_cell_count, tolerance):
    monkeypatch.setattr(label_sums, "SAMPLED_CELL_COUNT", sampled_cell_count)
    row = rank_regulators(planted, LABELS, regulons).set_index(["label", "regulator"]).loc["A", "TF1"]
    scorer = RegulonScorer(regulons, GENES)
    scores = scorer.score_cells(planted.matrix.values)[:, scorer.names.index("TF1")].astype(float)
    assert row["activity_z"] == pytest.approx((scores[:300].mean() - scores.mean()) / scores.std(), rel=tolerance)
    assert row["rss"] == pytest.approx(1 - jensenshannon(scores.clip(0), LABELS["cell_type"] == "A"), rel=tolerance)


def test_degenerate_inputs_give_a_valid_table(planted):
    single = rank_regulators(planted, LABELS.assign(cell_type="A"), NO_REGULONS)
    assert (list(single), len(single)) == (COLUMNS, 0)
    labels = LABELS.replace("C", None).assign(group=["one cell"] + ["others"] * (len(LABELS) - 1))
    motifs = MotifScores(np.array(["TF2"]), np.array(["UNMEASURED"]), np.ones((1, 1), np.float32))
    table = rank_regulators(planted, labels, NO_REGULONS, motifs)
    assert list(table["label"].unique()) == ["A", "B", "others"]
    assert table["score"].notna().all()
    no_tfs = replace(planted, genes=replace(planted.genes, is_regulator=[False] * len(GENES)))
    assert rank_regulators(no_tfs, LABELS, NO_REGULONS).empty


def rank_genes(cells, labels, covariates=None, *, log_base=np.e):
    """Rank every tenth gene of the counts in `cells` as if it were a TF."""
    values = null_studies.log_normalise(cells).X / np.float32(np.log(log_base))
    group = build_group(values, cells.var_names, np.arange(cells.n_vars) % 10 == 0, covariates)
    return rank_regulators(group, labels, NO_REGULONS)


def assert_no_leader(table):
    assert len(table) > 100
    assert not table["confident"].any()
    assert describe_leaders(table, "group").text == "No TF clearly leads in any."
    assert plot_leaders(table, "group", 10) is None


def test_shuffled_labels_have_no_leader(kang):
    assert_no_leader(rank_genes(kang, kang.obs[["cell_type"]].sample(frac=1, random_state=0)))


@pytest.mark.parametrize("log_base", [np.e, 2])
def test_depth_gives_no_leader(kang, log_base):
    cells = null_studies.simulate_depth_only(
        null_studies.get_gene_means(kang)[:4000], np.random.default_rng(0), 2000, 1
    )
    labels = pd.DataFrame({"group": pd.qcut(np.ravel(cells.X.sum(axis=1)), 4, labels=list("abcd"))})
    assert_no_leader(rank_genes(cells, labels, pd.DataFrame({"sample": ["one"] * cells.n_obs}), log_base=log_base))


@pytest.mark.parametrize(("column", "has_samples"), [("donor", True), ("donor", False), ("condition", True)])
def test_donors_give_no_leader(kang, column, has_samples):
    means, design = null_studies.get_gene_means(kang), {"donor_count": 4, "cell_count": 300, "donor_sd": 0.3}
    cells = null_studies.simulate_donors(means, means.index[::10], np.random.default_rng(0), **design)
    covariates = pd.DataFrame({"sample": cells.obs["donor"]}) if has_samples else None
    assert_no_leader(rank_genes(cells, cells.obs[[column]], covariates))


def test_cell_type_mix_gives_no_leader(kang):
    cells = split_without_difference(kang, "mix", 0)
    table = rank_genes(cells, cells.obs, pd.DataFrame({"sample": ["one"] * cells.n_obs}))
    assert_no_leader(table[table["partition"] == "side"])
    assert table["confident"].sum() > 20


def test_unexpressed_tf_is_neither_ranked_nor_called_changed(donor_references, tmp_path):
    """The targets of TF0 and TF2 rise in the cases, of which only 2 cells detect TF0."""
    cells = simulate_donor_study(0, shift=2, cell_count=60)
    cells.X = cells.X.toarray()
    cells.X[np.flatnonzero(cells.obs["condition"] == "case"), 0] = np.arange(240) < 2
    targets = {f"TF{tf}": [f"G{tf + 30 * i}" for i in range(1, 13)] for tf in (0, 2)}
    build_regulons(**targets, UNMEASURED=targets["TF2"]).to_csv(tmp_path / "regulons.csv", index=False)
    options = {"contrast": "condition:control", "sample_key": "donor", "regulons": tmp_path / "regulons.csv"}
    tables = compute_study_tables(cells, donor_references, **options)
    contrasts = tables["contrasts"].set_index("regulon")
    assert contrasts["changed"].fillna("").to_dict() == {"TF0": "", "TF2": "up", "UNMEASURED": "up"}
    assert contrasts.loc["TF0", "fdr"] < 0.05
    ranked = tables["regulators"].query("label == 'case'")["regulator"].tolist()
    assert (ranked[0], "TF0" in ranked) == ("TF2", False)
