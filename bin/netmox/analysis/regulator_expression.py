"""Each TF's expression by cell type, group and sample."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from netmox.core.strata import encode_strata
from netmox.io.matrix.blocks import CsrBlock, map_blocks
from netmox.preprocessing.study import Study

DECIMALS = 4


def summarise_regulator_expression(study: Study, threads: int) -> pd.DataFrame:
    """Return the rows of regulator_expression.tsv, from one pass over the log values of `study`."""
    tfs = np.flatnonzero(np.array(study.genes.is_regulator) & study.genes.is_measured)
    labels, label_indices = _index_labels(study)

    def sum_block(block: CsrBlock, _: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels of the cells in `block`, and each one's sums of values and of detections per TF."""
        values = block.to_csr(study.shape[1])[:, tfs]
        indices, codes = np.unique(label_indices[rows].ravel(), return_inverse=True)
        indicator = csr_matrix((np.ones(len(codes)), (codes, np.arange(len(rows)).repeat(label_indices.shape[1]))))
        return indices, np.stack([(indicator @ matrix).toarray() for matrix in (values, values > 0)])

    sums = np.zeros((2, len(labels), len(tfs)))
    for indices, block_sums in map_blocks(study, sum_block, threads=threads, description="TF expression"):
        sums[:, indices] += block_sums
    labels["cells"] = np.bincount(label_indices.ravel())
    means, fractions = (sums / labels["cells"].to_numpy()[:, None]).round(DECIMALS).reshape(2, -1)
    table = labels.iloc[labels.index.repeat(len(tfs))].assign(detection_fraction=fractions, mean=means)
    table.insert(3, "regulator", np.tile(np.array(study.genes.names, dtype=object)[tfs], len(labels)))
    return table[table["label"].notna()]


def _index_labels(study: Study) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row per label of `study`, and each kept cell's row for each partition. A sample is split by group."""
    groups = pd.Categorical.from_codes(study.kept_cells["group"], pd.Index(study.group_names, dtype=object))
    cells, tables, indices = study.kept_cells.assign(group=groups), list[pd.DataFrame](), []
    for partition, roles in {"cell_type": ["cell_type"], "group": ["group"], "sample": ["group", "sample"]}.items():
        if partition in cells:
            codes = encode_strata(cells, *roles)
            first_cells = cells.iloc[np.unique(codes, return_index=True)[1]]
            columns = {"partition": partition, "label": first_cells[partition].to_numpy(object)}
            columns["group"] = first_cells["group"].to_numpy(object) if partition == "sample" else ""
            indices.append(codes + sum(map(len, tables)))
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True).astype("category"), np.column_stack(indices)
