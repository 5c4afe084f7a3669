"""A dataset's AUCell results: the scores of each cell, and their means by label, embedding bin and pseudotime."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.core.aucell import AucellScorer
from netmox.io.matrix.embeddings import Embedding
from netmox.preprocessing.study import Study
from netmox.regulons.aucell.bins import bin_embedding, bin_pseudotime
from netmox.regulons.aucell.coordinates import compute_pseudotimes, get_embedding, load_coordinates
from netmox.regulons.aucell.rss import compute_sample_rss
from netmox.regulons.aucell.score_file import iter_stored_scores, write_score_file
from netmox.regulons.label_sums import ActivitySample, sample_cells_by_label
from netmox.runtime.jit import kernel

DECIMALS = 4


@dataclass(frozen=True)
class _BinSums:
    """The sums of each regulon's scores and active cells, for each row of `bins`. `codes` has each cell's row or -1."""

    codes: np.ndarray
    bins: pd.DataFrame
    scores: np.ndarray
    active_counts: np.ndarray

    @classmethod
    def create_empty(cls, codes: np.ndarray, bins: pd.DataFrame, regulon_count: int) -> "_BinSums":
        return cls(codes.astype(np.int64), bins, *np.zeros((2, len(bins), regulon_count)))

    def average_sums(self, sums: np.ndarray) -> np.ndarray:
        """Divide `sums`, bins x regulons, by each bin's cell count."""
        return (sums / self.bins[["cells"]].to_numpy()).round(DECIMALS)

    def build_table(self, names: list[str]) -> pd.DataFrame:
        """Return a row per bin and regulon, with the columns of `bins`, `mean` and `active_fraction`."""
        table = self.bins.loc[self.bins.index.repeat(len(names))].reset_index(drop=True)
        table.insert(table.columns.get_loc("cells"), "regulon", np.tile(np.array(names, object), len(self.bins)))
        means, fractions = (self.average_sums(sums).ravel() for sums in (self.scores, self.active_counts))
        return table.assign(mean=means, active_fraction=fractions)


def write_aucell(
    study: Study, study_directory: Path, scorer: AucellScorer, path: Path, threads: int
) -> dict[str, pd.DataFrame]:
    """Write the scores of the kept cells of `study` to the h5ad file `path`. Return the summary tables by name."""
    coordinates, cells = load_coordinates(study, study_directory), study.kept_cells
    embedding, pseudotimes = get_embedding(coordinates), compute_pseudotimes(coordinates, study, threads)
    thresholds = write_score_file(path, study, scorer, embedding, threads)
    groups = pd.Categorical.from_codes(cells["group"], pd.Index(study.group_names, dtype=object))
    labels = cells.filter(["cell_type"]).assign(group=groups)
    return _summarise_scores(path, thresholds["threshold"], labels, embedding, pseudotimes, threads)


def _summarise_scores(
    path: Path,
    thresholds: pd.Series,
    labels: pd.DataFrame,
    embedding: Embedding | None,
    pseudotimes: Mapping[str, np.ndarray],
    threads: int,
) -> dict[str, pd.DataFrame]:
    """Return the tables of the scores in `path` by each column of `labels`, by `embedding` and by `pseudotimes`."""
    names = thresholds.index.tolist()
    by_label = {name: _BinSums.create_empty(*_bin_labels(labels[name]), len(names)) for name in labels}
    by_branch = {name: _BinSums.create_empty(*bin_pseudotime(times), len(names)) for name, times in pseudotimes.items()}
    design = labels.reindex(columns=["cell_type", "group"])
    by_embedding = [_BinSums.create_empty(*bin_embedding(embedding, design), len(names))] if embedding else []
    rows, weights = sample_cells_by_label(labels)
    sample = ActivitySample(rows, weights, np.empty((len(rows), len(names)), np.float32))
    threshold_values = thresholds.to_numpy(np.float64, copy=True)
    for block_rows, scores in iter_stored_scores(path):
        first, stop = np.searchsorted(rows, [block_rows.start, block_rows.stop])
        sample.scores[first:stop] = scores[rows[first:stop] - block_rows.start]
        for sums in (*by_label.values(), *by_branch.values(), *by_embedding):
            _add_scores(scores, threshold_values, sums.codes[block_rows], sums.scores, sums.active_counts)

    parts = {}
    for name, sums in by_label.items():
        table = sums.build_table(names).assign(rss=np.nan)
        if len(sums.bins) > 1:
            table["rss"] = compute_sample_rss(sample, names, labels[name], threads).to_numpy().ravel()
        table["rank"] = table.groupby("label")["rss"].rank(method="first", ascending=False).astype("Int64")
        order = np.lexsort((table["rank"].fillna(len(names)), table.index // len(names)))
        parts[name] = table.iloc[order].round({"rss": 7})
    tables = {"aucell_by_label": pd.concat(parts, names=["partition"]).reset_index("partition")}
    if parts := {name: sums.build_table(names) for name, sums in by_branch.items() if len(sums.bins)}:
        tables["aucell_by_pseudotime"] = pd.concat(parts, names=["branch"]).reset_index("branch")
    for sums in (sums for sums in by_embedding if len(sums.bins)):
        means = pd.DataFrame(sums.average_sums(sums.scores).T, thresholds.index).rename(columns=str)
        tables |= {"embedding_bins": sums.bins, "aucell_by_embedding": means.reset_index()}
    return tables


def _bin_labels(labels: pd.Series) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the code of each of the categorical `labels`, and a row per label that has cells."""
    categorical = pd.Categorical(labels).remove_unused_categories()
    bins = pd.DataFrame({"label": categorical.categories.astype(object), "cells": categorical.value_counts().array})
    return categorical.codes, bins


@kernel
def _add_scores(
    scores: np.ndarray, thresholds: np.ndarray, codes: np.ndarray, sums: np.ndarray, active_counts: np.ndarray
) -> None:
    """Add each cell's `scores`, and whether they exceed `thresholds`, to the rows `codes` of the sums. -1 skips it."""
    for cell in range(len(codes)):
        if codes[cell] >= 0:
            cell_scores, bin_sums, bin_counts = scores[cell], sums[codes[cell]], active_counts[codes[cell]]
            for regulon in range(len(thresholds)):
                bin_sums[regulon] += cell_scores[regulon]
                bin_counts[regulon] += cell_scores[regulon] > thresholds[regulon]
