"""The regulon specificity score (RSS) of a matrix of scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from netmox.regulons.label_sums import MOMENT_COUNT, ActivitySample, LabelSums
from netmox.regulons.specificity import compute_rss
from netmox.runtime.threads import map_in_order

VALUES_PER_CHUNK = 1 << 19


def compute_label_rss(scores: np.ndarray, names: Sequence[str], labels: pd.Series, threads: int = 1) -> pd.DataFrame:
    """Return the RSS of `scores` (cells x `names`) as labels x regulons. Cells whose scores are NaN are left out."""
    if not (is_scored := ~np.isnan(scores[:, :1]).all(axis=1)).all():
        scores, labels = scores[is_scored], labels[is_scored]
    sample = ActivitySample(np.arange(len(scores)), np.ones(len(scores)), scores)
    return compute_sample_rss(sample, names, labels, threads)


def compute_sample_rss(sample: ActivitySample, names: Sequence[str], labels: pd.Series, threads: int) -> pd.DataFrame:
    """Estimate the RSS of all cells, which have `labels`, from a `sample` that has a cell of every label."""
    categorical = pd.Categorical(labels).remove_unused_categories()
    categories, step = categorical.categories, max(VALUES_PER_CHUNK // max(len(sample.rows), 1), 1)
    codes = np.where(categorical.codes < 0, len(categories), categorical.codes.astype(np.int64))
    sums = LabelSums(categories, codes, *np.empty((MOMENT_COUNT, 0)))

    def compute_chunk(start: int) -> np.ndarray:
        return compute_rss(replace(sample, scores=sample.scores[:, start : start + step]), sums)[: len(categories)]

    chunks = map_in_order(compute_chunk, range(0, len(names), step), threads)
    return pd.DataFrame(np.hstack([np.empty((len(categories), 0)), *chunks]), categories, pd.Index(names, object))
