"""User-supplied evidence: a table of TF-gene pairs (--evidence)."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from netmox.io.edges.edge_list import EdgeInput, EdgeList, read_edges
from netmox.io.files import require_existing_path
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.base_grn import is_base_grn, read_base_grn
from netmox.priors.derived import Evidence
from netmox.runtime.errors import InputError, format_names
from netmox.settings.fusion import EvidenceSettings

log = logging.getLogger(__name__)


def read_evidence_edges(evidence: EdgeInput, column: str) -> EdgeList:
    """Read `evidence` as an edge list scored by `column`, with errors that refer to --evidence-column."""
    source = evidence if isinstance(evidence, pd.DataFrame) else require_existing_path(evidence)
    if is_base_grn(source):
        edges = read_edges(read_base_grn(source))
        return edges if isinstance(source, pd.DataFrame) else replace(edges, label=str(source))
    try:
        return read_edges(evidence, score_column=column)
    except InputError as error:
        raise InputError(str(error).replace("--score-column", "--evidence-column")) from None


def read_evidence(settings: EvidenceSettings, resolver: GeneSymbolResolver) -> Evidence:
    """Read the edges from TFs in `settings.evidence`."""
    path = require_existing_path(settings.evidence)
    edges = read_evidence_edges(path, settings.evidence_column)
    if not len(edges.scores):
        raise InputError(f"--evidence {path} lists no pair of two different genes with a non-zero score.")
    is_tf = resolver.is_regulator(edges.genes)
    is_kept = is_tf[edges.sources]
    non_tfs = format_names((edges.genes[gene] for gene in np.unique(edges.sources[~is_kept])), 5)
    if not is_kept.any():
        hint = " Its targets are TFs: are the columns swapped?" if is_tf[edges.targets].all() else ""
        raise InputError(f"The sources in --evidence {path} must be TFs, got {non_tfs}.{hint}")
    if not is_kept.all():
        log.warning("%s: skipped %d pairs whose source is not in the TF list: %s", path, (~is_kept).sum(), non_tfs)

    symbols = np.array(resolver.resolve_symbols(edges.genes), dtype=str)
    tfs, rows = _encode_symbols(symbols, edges.sources[is_kept])
    targets, columns = _encode_symbols(symbols, edges.targets[is_kept])
    # Two aliases of one gene give duplicate pairs, of which the highest score is kept.
    scores = edges.scores[is_kept]
    order = np.argsort(-scores, kind="stable")
    selected = order[np.unique((rows * len(targets) + columns)[order], return_index=True)[1]]
    return Evidence(tfs, targets, np.column_stack([rows, columns])[selected].astype(np.int32), scores[selected])


def _encode_symbols(symbols: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute `np.unique(symbols[indices], return_inverse=True)` without sorting a string for every index."""
    unique_symbols = np.unique(symbols[np.flatnonzero(np.bincount(indices))])
    return unique_symbols, np.searchsorted(unique_symbols, symbols)[indices]
