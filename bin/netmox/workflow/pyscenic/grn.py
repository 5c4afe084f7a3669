"""`netmox pyscenic grn`: adjacencies from a matrix and a TF list."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.core.expression import Expression
from netmox.io.matrix.cell_matrix import CellMatrix
from netmox.io.symbols import GeneSymbolResolver
from netmox.methods.registry import METHODS
from netmox.preprocessing.single_group import build_single_group
from netmox.priors.derived import Priors
from netmox.priors.tfs import read_tfs
from netmox.runtime.errors import InputError, format_names
from netmox.workflow.pyscenic.adjacencies import TRANSPOSE_HINT


def infer_adjacencies(cells: CellMatrix, tf_path: Path, *, method: str, seed: int, threads: int) -> pd.DataFrame:
    """Run `method` on the unchanged values of `cells`. Return TF, target and importance, by descending importance."""
    listed_tfs = read_tfs(tf_path)
    if not (tfs := sorted(set(listed_tfs).intersection(cells.genes))):
        raise InputError(
            f"No gene of {cells.label} ({format_names(cells.genes[:3])}, ...) is in {tf_path} "
            f"({format_names(listed_tfs[:3])}, ...). {TRANSPOSE_HINT}"
        )
    group = build_single_group(cells, GeneSymbolResolver(tfs), None)
    expression, entry = Expression(group, plain_correlation=True, threads=threads), METHODS[method]
    network = import_module(entry.module).infer_network(
        expression, Priors(), entry.settings.model_validate({"seed": seed})
    )
    if not len(network.pairs):
        raise InputError(f"{method} inferred no edge from {cells.label}: {network.note}.")
    importances = np.abs(network.weights)
    order = np.argsort(-importances, kind="stable")
    tf_indices, targets = expression.split_pairs(network.pairs[order])
    return pd.DataFrame(
        {
            "TF": pd.Categorical.from_codes(expression.tfs[tf_indices], expression.names),
            "target": pd.Categorical.from_codes(targets, expression.names),
            "importance": importances[order],
        }
    )
