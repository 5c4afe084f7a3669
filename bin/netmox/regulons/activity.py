"""Regulon activity of every cell, streamed to an h5ad file and a table, and averaged by group, cell type and sample."""

from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from isal import igzip

from netmox.core.strata import encode_strata
from netmox.io.decimal_rows import write_decimal_rows
from netmox.io.files import write_atomically
from netmox.preprocessing.study import Study
from netmox.regulons.scoring import RegulonScorer
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order

TABLE_DECIMALS = 2


def write_activity(
    study: Study, scorer: RegulonScorer, h5ad_path: Path, table_path: Path, threads: int
) -> dict[str, pd.DataFrame]:
    """Write a row of scores per input cell to both paths. Return the tables of means by each kind of label."""
    cells, kept_rows = build_cell_table(study), np.flatnonzero(study.is_kept)
    labels = cells.filter(["group", "cell_type", "replicate"]).iloc[kept_rows].rename(columns={"replicate": "sample"})
    partitions = ["group"], ["cell_type"], ["group", "sample"]
    all_means = [_LabelMeans(labels[names], scorer) for names in partitions if names[-1] in labels]
    keys = cells.filter(["sample", "barcode", "group", "replicate"]).astype(object).reset_index(names="cell")
    columns = [f"{name}_regulon" if name in keys else name for name in scorer.names]

    def score_block(start: int) -> tuple[np.ndarray, slice, np.ndarray, bytes]:
        """For the cells from row `start`, return all scores, the kept cells' slice and scores, and gzipped TSV rows."""
        block_keys, text = keys.iloc[start : start + scorer.cells_per_block], pa.BufferOutputStream()
        kept = slice(*np.searchsorted(kept_rows, [start, start + len(block_keys)]))
        scores = np.full((len(block_keys), len(scorer.names)), np.nan, np.float32)
        if kept.start < kept.stop:
            block = study.read(kept.start, kept.stop)
            scores[kept_rows[kept] - start] = scorer.score_cells(block.to_csr(study.shape[1]))
        write_decimal_rows(block_keys, scores, columns, TABLE_DECIMALS, text, header=not start)
        return scores, kept, scores[kept_rows[kept] - start], igzip.compress(text.getvalue(), 1, mtime=0)

    regulons = pd.DataFrame({"targets": scorer.target_counts}, index=pd.Index(scorer.names, dtype=object))
    starts = range(0, len(cells), scorer.cells_per_block)
    with write_atomically(h5ad_path) as temporary_h5ad, write_atomically(table_path) as temporary_table:
        anndata.AnnData(obs=cells, var=regulons).write_h5ad(temporary_h5ad)
        with h5py.File(temporary_h5ad, "a", locking=False) as h5ad_file, temporary_table.open("wb") as table_file:
            matrix = h5ad_file.create_dataset("X", (len(cells), len(regulons)), np.float32)
            matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
            blocks = track_progress(map_in_order(score_block, starts, threads), len(starts), "Regulon activity")
            for start, (scores, kept, kept_scores, compressed_rows) in zip(starts, blocks, strict=True):
                matrix[start : start + len(scores)] = scores
                table_file.write(compressed_rows)
                for means in all_means:
                    means.add_scores(kept, kept_scores)
    return {f"activity_by_{means.labels.columns[-1]}": means.build_table() for means in all_means}


def build_cell_table(study: Study) -> pd.DataFrame:
    """Return the `obs` table of activity.h5ad: each input cell of `study`, with its sample, group and labels."""
    cells = study.cells.rename(columns={"sample": "replicate", "file": "sample"})
    cells["group"] = pd.Categorical.from_codes(cells["group"].clip(lower=-1), pd.Index(study.group_names, dtype=object))
    for name, column in cells.select_dtypes("category").items():  # anndata does not write pandas' string dtype.
        cells[name] = column.cat.rename_categories(column.cat.categories.astype(object))
    cells.index, cells["barcode"] = cells.index.astype(object), cells["barcode"].astype(object)
    return cells.filter(["sample", "barcode", "group", "fate", "replicate", "batch", "cell_type"])


class _LabelMeans:
    """An accumulator of each regulon's mean score for each distinct row of the cells' `labels`."""

    def __init__(self, labels: pd.DataFrame, scorer: RegulonScorer) -> None:
        self.scorer, self.codes = scorer, encode_strata(labels, *labels)
        self.labels = labels.iloc[np.unique(self.codes, return_index=True)[1]].reset_index(drop=True)
        self.sums = np.zeros((len(self.labels), len(scorer.names)))
        self.squares = np.zeros(len(scorer.names))

    def add_scores(self, cells: slice, scores: np.ndarray) -> None:
        """Add `scores` (cells x regulons) of the slice `cells` to the per-label sums and overall sums of squares."""
        indices = self.codes[cells], np.arange(len(scores))
        self.sums += scipy.sparse.csr_array((np.ones(len(scores)), indices), (len(self.sums), len(scores))) @ scores
        self.squares += np.square(scores, dtype=np.float64).sum(axis=0)

    def build_table(self) -> pd.DataFrame:
        """Return a row per label and regulon, ranked by `z`: the distance from the overall mean in SDs of cells."""
        counts, overall = np.bincount(self.codes, minlength=len(self.sums)), self.sums.sum(axis=0) / len(self.codes)
        sd = np.sqrt(np.maximum(self.squares / len(self.codes) - overall**2, 1e-12))
        present_codes = np.flatnonzero(self.labels.notna().all(axis=1))
        means = self.sums[present_codes] / counts[present_codes, None]
        z = ((means - overall) / sd).round(4) + 0
        order = np.lexsort((-means, -z))
        labels = self.labels.astype(object).iloc[present_codes.repeat(len(sd))].reset_index(drop=True)
        return labels.assign(
            regulon=np.array(self.scorer.names, dtype=object)[order].ravel(),
            targets=self.scorer.target_counts[order].ravel(),
            cells=counts[present_codes].repeat(len(sd)),
            mean=np.take_along_axis(means, order, 1).ravel().round(4),
            z=np.take_along_axis(z, order, 1).ravel(),
            rank=np.tile(np.arange(1, len(sd) + 1), len(present_codes)),
        )
