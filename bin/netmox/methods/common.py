"""Precondition checks and network construction, shared by the methods of the BEELINE benchmark."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.methods.registry import METHODS, Method
from netmox.preprocessing.pseudotime import describe_missing_pseudotime
from netmox.runtime.threads import limit_blas_threads


def get_skip_reason(method: Method, expression: Expression) -> str | None:
    """Return why `method` cannot run on `expression`, as a predicate such as "needs pseudotime", or None."""
    if method.needs_pseudotime and (requirement := describe_missing_pseudotime(expression.group.cells)):
        return f"needs {requirement}"
    n_tfs, n_genes = len(expression.tfs), len(expression.columns)
    if not n_tfs or n_genes < 2:
        return f"needs at least 1 TF and 2 genes with non-zero variance, found {n_tfs} and {n_genes}"
    return method.describe_exceeded_limit(n_tfs, n_genes)


def guard_inference(infer_network: Callable[..., Network]) -> Callable[..., Network]:
    """Wrap `infer_network` to use one BLAS thread, and to return an empty network for a group that it must skip."""

    @wraps(infer_network)
    def infer_or_skip(expression: Expression, *arguments: Any, **keywords: Any) -> Network:
        """Call `infer_network`, or return an empty network with the reason if the method cannot use `expression`."""
        name = next(name for name, method in METHODS.items() if method.module == infer_network.__module__)
        if reason := get_skip_reason(METHODS[name], expression):
            return build_empty_network(f"{name} {reason}")
        with limit_blas_threads():
            return infer_network(expression, *arguments, **keywords)

    return infer_or_skip


def build_empty_network(note: str) -> Network:
    return Network(np.empty(0, np.int64), np.empty(0, np.float32), note=note)


def build_network(scores: np.ndarray, expression: Expression, *, is_signed: bool = False, note: str = "") -> Network:
    """Convert the non-zero `scores` (TFs x genes) to edges. Unless `is_signed`, they take the correlation's sign."""
    scores = scores.astype(np.float32, order="C")
    scores[np.arange(len(expression.tfs)), expression.tfs] = 0
    pairs = np.flatnonzero(scores)
    weights = scores.take(pairs)
    if not is_signed:
        weights[expression.r.take(pairs) < 0] *= -1
    return Network(pairs, weights, note=note or ("" if len(pairs) else "every TF-gene pair has a score of 0"))


def encode_pairs(expression: Expression, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the flat TFs x genes indices of `sources` and `targets`, which both index the usable genes."""
    return np.searchsorted(expression.tfs, sources) * len(expression.columns) + targets


def build_position_index(sources: np.ndarray, n_genes: int) -> np.ndarray:
    """Return the index in `sources` of each of `n_genes` genes, or -1 for a gene that is not a source."""
    indices = np.full(n_genes, -1)
    indices[sources] = np.arange(len(sources))
    return indices
