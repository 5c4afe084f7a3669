"""The job directory that holds run_scenic.py's input and results. It has no pickles, since the Pythons differ."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.core.selected_columns import SelectedColumns
from netmox.io.files import write_json
from netmox.io.matrix.blocks import map_blocks
from netmox.methods.common import encode_pairs

FORMAT_VERSION = 2
JOB_PREFIX = "netmox-scenic-"


def write_job(task: str, expression: Expression, parameters: Mapping[str, object], directory: Path) -> None:
    """Write `task`, `parameters` and the usable genes of `expression` to `directory`/job.json."""
    job = {"format_version": FORMAT_VERSION, "task": task, "genes": expression.names}
    write_json({**job, **parameters}, directory / "job.json")


def write_cells(expression: Expression, directory: Path) -> None:
    """Write the values of the usable genes of `expression` to `directory`, as CSR arrays."""
    matrix, lengths = SelectedColumns(expression.group.matrix, expression.columns), [np.zeros(1, np.int64)]
    blocks = map_blocks(matrix, lambda block, *_: block, threads=expression.threads, description="Exporting cells")
    with (directory / "cells.indices").open("wb") as indices, (directory / "cells.values").open("wb") as values:
        for block in blocks:
            indices.write(block.indices.astype("<i4").data)
            values.write(block.values.astype("<f4").data)
            lengths.append(np.diff(block.indptr))
    (directory / "cells.indptr").write_bytes(np.cumsum(np.concatenate(lengths), dtype="<i8").data)


def read_adjacencies(expression: Expression, path: Path) -> Network:
    """Read the edges of positive importance from the .npz file `path`, signed by their correlation in `expression`."""
    with np.load(path, allow_pickle=False) as links:
        pairs = encode_pairs(expression, links["tf"], links["target"])
        importances = links["importance"].astype(np.float32)
    order = np.argsort(pairs)
    order = order[importances[order] > 0]
    pairs, importances = pairs[order], importances[order]
    return Network(pairs, np.where(expression.r.take(pairs) < 0, -importances, importances))
