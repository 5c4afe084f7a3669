"""The ranking of TFs for each label, by their expression, their regulon's activity and their motif's enrichment."""

import numpy as np
import pandas as pd

from netmox.numerics.multiple_testing import adjust_p_values
from netmox.preprocessing.group import Group
from netmox.preprocessing.study import Study
from netmox.priors.derived import MotifScores, Priors
from netmox.regulons.detection import is_expressed, locate_tfs
from netmox.regulons.fold_changes import compare_labels
from netmox.regulons.label_sums import sum_by_label
from netmox.regulons.marker_motifs import MarkerMotifScorer
from netmox.regulons.peak_motifs import PeakMotifScorer
from netmox.regulons.replicates import MAX_FDR
from netmox.regulons.scoring import RegulonScorer
from netmox.regulons.specificity import average_by_label, cluster_regulons, compute_rss, standardise_scores

ACTIVITY_WEIGHT = 0.25
DETECTION_EXPONENT = 0.25  # Without this factor, a motif alone ranks a rarely detected TF first.
MIN_LOG_FOLD_CHANGE = 1
DECIMALS = 4
COLUMNS = [
    *("partition", "label", "regulator", "rank", "score", "detection_fraction", "log_fold_change", "activity_z"),
    *("rss", "motif_enrichment", "regulon_cluster", "regulon_enrichment", "expression_z", "fdr", "confident"),
]


def rank_regulators(
    group: Group,
    labels: pd.DataFrame,
    regulons: pd.DataFrame,
    motifs: MotifScores | None = None,
    threads: int = 1,
    peak_priors: Priors | None = None,
) -> pd.DataFrame:
    """Return the rows of regulators.tsv, from one pass over the log values in `group.matrix`.

    Each column of `labels` is a partition of the cells, and gives no rows if it has fewer than two labels.
    `group.cells` may have the columns `sample`, `origin` and `batch`, and `regulons` may be empty. Its column
    `from_enrichment`, which inferred regulons have, is the evidence `regulon_enrichment`. Sites in the peaks of
    `peak_priors` may raise `motif_enrichment`.
    """
    labels, genes = labels.loc[:, labels.nunique() > 1], group.genes
    scorer = RegulonScorer(regulons, genes.names) if len(regulons) else None
    regulon_of_gene, tf_of_regulon = np.full(len(genes.names), -1), locate_tfs(scorer.names if scorer else [], genes)
    regulon_of_gene[tf_of_regulon[tf_of_regulon >= 0]] = np.flatnonzero(tf_of_regulon >= 0)
    tfs = np.flatnonzero((np.array(genes.is_regulator) | (regulon_of_gene >= 0)) & genes.is_measured)
    if labels.empty or not len(tfs):
        return pd.DataFrame(columns=COLUMNS)
    partitions, sample = sum_by_label(group.matrix, labels, scorer, threads)
    motif_scorer = MarkerMotifScorer(motifs, genes.symbols, tfs) if motifs else None
    standardised, tables = standardise_scores(sample), []

    def align_to_tfs(regulon_values: np.ndarray) -> np.ndarray:
        """Reorder the columns of `regulon_values` to `tfs`, with NaN for a TF that has no regulon."""
        return np.column_stack([regulon_values, np.full(len(regulon_values), np.nan)])[:, regulon_of_gene[tfs]]

    clusters = align_to_tfs(cluster_regulons(standardised, sample)[None])[0]
    by_source = regulons.reindex(columns=["source", "from_enrichment"]).groupby("source")["from_enrichment"].first()
    regulon_enrichment = align_to_tfs(by_source.reindex(scorer.names if scorer else []).to_numpy(np.float64)[None])
    for partition, sums in partitions.items():
        type_sums = None if partition == "cell_type" else partitions.get("cell_type")
        fold_changes, p_values = compare_labels(sums, tfs, group.cells, type_sums)
        detected_counts = sums.detected_counts[:, tfs]
        enrichment = np.full(p_values.shape, np.nan)
        if motif_scorer:
            enrichment = np.array([motif_scorer.compute_enrichment(z) for z in sums.z_scores])
        if motif_scorer and peak_priors:
            peak_scorer = PeakMotifScorer(peak_priors, genes.symbols, tfs, threads)
            enrichment = peak_scorer.add_peak_enrichment(enrichment, partition, sums.names, sums.z_scores)
        evidence = {
            "detection_fraction": detected_counts / sums.cell_counts,
            "log_fold_change": fold_changes,
            "activity_z": align_to_tfs(average_by_label(standardised, sample, sums)),
            "rss": align_to_tfs(compute_rss(sample, sums)),
            "motif_enrichment": enrichment,
            "regulon_enrichment": np.broadcast_to(regulon_enrichment, p_values.shape),
            "expression_z": sums.z_scores[:, tfs],
        }
        rows, columns = np.nonzero(is_expressed(detected_counts, sums.cell_counts)[: len(sums.names)])
        table = pd.DataFrame({name: values[rows, columns].round(DECIMALS) + 0 for name, values in evidence.items()})
        table = table.assign(
            partition=partition,
            label=pd.Categorical.from_codes(rows, sums.names),
            regulator=np.array(genes.names, dtype=object)[tfs[columns]],
            regulon_cluster=pd.array(clusters[columns], "Int64"),
            fdr=adjust_p_values(p_values[rows, columns]).astype(np.float32),
        )
        tables.append(_rank_within_labels(table))
    return pd.concat(tables, ignore_index=True)[COLUMNS]


def rank_study_regulators(
    study: Study, regulons: pd.DataFrame, motifs: MotifScores | None, threads: int, peak_priors: Priors | None = None
) -> pd.DataFrame:
    """Rank the regulators of each cell type and each group of `study`."""
    cells = study.kept_cells
    groups = pd.Categorical.from_codes(cells["group"], pd.Index(study.group_names, dtype=object))
    labels = cells.filter(["cell_type"]).assign(group=groups)
    return rank_regulators(Group(study, study.genes, cells), labels, regulons, motifs, threads, peak_priors)


def _rank_within_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Add `score`, `rank` and `confident` to the evidence in `table`, and sort it by label and rank."""
    expression = np.sqrt(table["expression_z"].clip(lower=0) * table["log_fold_change"].clip(lower=0))
    expression *= table["detection_fraction"] ** DETECTION_EXPONENT
    activity = table["activity_z"].fillna(0).clip(lower=0)
    enrichment = table[["motif_enrichment", "regulon_enrichment"]].clip(lower=0).sum(axis=1)
    activity = (activity / activity.groupby(table["label"], observed=True).transform("max")).fillna(0)
    scores = (expression * (1 + ACTIVITY_WEIGHT * activity) * (1 + enrichment)).round(DECIMALS)
    is_confident = (table["fdr"] <= MAX_FDR) & (table["log_fold_change"] >= MIN_LOG_FOLD_CHANGE) & (scores > 0)
    table = table.assign(score=scores, confident=is_confident)
    table = table.sort_values(["label", "score", "log_fold_change"], ascending=[True, False, False], kind="stable")
    return table.assign(rank=table.groupby("label", observed=True).cumcount() + 1, label=table["label"].astype(object))
