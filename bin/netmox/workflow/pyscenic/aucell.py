"""`netmox pyscenic aucell`: AUCell scores as a table, or added to a copy of the input loom or h5ad file."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from netmox.core.aucell import MIN_MEASURED_FRACTION, AucellScorer
from netmox.io import scope_loom
from netmox.io.files import write_atomically
from netmox.io.matrix.cell_matrix import CellMatrix
from netmox.io.score_table import get_delimiter, write_score_table, write_transposed_score_table
from netmox.io.signatures.reader import read_signatures
from netmox.io.signatures.signature import Signature
from netmox.runtime.errors import InputError, format_names

log = logging.getLogger(__name__)

COPIED_FORMATS = ("loom", "h5ad")


def score_signatures(
    matrix: CellMatrix,
    signatures_path: Path,
    output: Path | None,
    *,
    auc_threshold: float,
    weighted: bool,
    seed: int,
    transpose: bool,
    threads: int,
) -> None:
    """Score `matrix`, and write the format that the suffix of `output` names, or else CSV to standard output."""
    output_format = _get_output_format(output, matrix)
    signatures = [signature for signature in read_signatures(signatures_path) if signature.weights]
    members = _tabulate_members(signatures, signatures_path)
    scorer = AucellScorer(members, matrix.genes, auc_threshold=auc_threshold, weighted=weighted, seed=seed)
    _report_unscored_signatures(scorer, members, matrix, signatures_path)
    cells = matrix.cell_table.index
    if output and output_format in COPIED_FORMATS:
        _write_annotated_copy(matrix, scorer, signatures, output, threads)
    elif transpose:
        write_transposed_score_table(scorer.score_matrix(matrix, threads), cells, scorer.names, output, threads)
    else:
        write_score_table(scorer.iter_scores(matrix, threads), cells.rename("Cell"), scorer.names, output, threads)
    log.info("Scored %s cells with %s signatures", f"{len(cells):,}", f"{len(scorer.names):,}")


def _get_output_format(output: Path | None, matrix: CellMatrix) -> str:
    """Return loom, h5ad or table, after checking that `output` can be written from `matrix`."""
    if (suffix := output.suffix.lower()[1:] if output else "") not in COPIED_FORMATS:
        if not get_delimiter(output):
            raise InputError(f"--output must end in .csv, .tsv, .loom or .h5ad, got {output}.")
        return "table"
    if matrix.format != suffix:
        raise InputError(
            f"--output {output} would be a copy of the matrix with the scores added, so the matrix must be a .{suffix} "
            f"file too, but {matrix.label} is not. Write a .csv or .tsv file."
        )
    return suffix


def _tabulate_members(signatures: Sequence[Signature], path: Path) -> pd.DataFrame:
    """Return a row of source, target and weight per gene of `signatures`, which were read from `path`."""
    if (names := pd.Index([signature.name for signature in signatures])).empty:
        raise InputError(f"{path} contains no signature with a gene.")
    if names.has_duplicates:
        raise InputError(f"{path} has several signatures named {format_names(names[names.duplicated()].unique(), 3)}.")
    rows = [(signature.name, *member) for signature in signatures for member in signature.weights.items()]
    return pd.DataFrame(rows, columns=["source", "target", "weight"])


def _report_unscored_signatures(scorer: AucellScorer, members: pd.DataFrame, matrix: CellMatrix, path: Path) -> None:
    """Warn of the signatures that have too few genes in `matrix`. Raise InputError if all do."""
    requirement = f"{MIN_MEASURED_FRACTION:.0%} of its genes in {matrix.label}"
    if len(scorer.unscored_names) == len(scorer.names):
        raise InputError(
            f"No signature of {path} has {requirement}. Its genes look like {format_names(members['target'][:3])}, and "
            f"the matrix's like {format_names(matrix.genes[:3])}. For a table with a row per gene, pass --transpose."
        )
    if scorer.unscored_names:
        log.warning(
            "A signature needs %s, so these signatures score 0: %s", requirement, format_names(scorer.unscored_names)
        )


def _write_annotated_copy(
    matrix: CellMatrix, scorer: AucellScorer, signatures: Sequence[Signature], output: Path, threads: int
) -> None:
    """Copy the loom or h5ad file of `matrix` to `output`, and add the scores, the members and the thresholds."""
    from netmox.regulons.aucell.thresholds import binarise_scores, fit_thresholds

    if matrix.format == "loom":
        scope_loom.require_loom_capacity(scorer.names)
    scores = scorer.score_matrix(matrix, threads)
    thresholds = fit_thresholds(scores, scorer.names, threads=threads)
    by_name, genes = {signature.name: signature for signature in signatures}, pd.Index(matrix.genes, object)
    is_member = np.zeros((len(genes) + 1, len(scorer.names)), bool)  # The last row is that of the index -1.
    for column, name in enumerate(scorer.names):
        is_member[genes.get_indexer(pd.Index(by_name[name].weights, object)), column] = True
    is_member[-1] = False
    is_member, motifs = is_member[matrix.gene_of_feature], {name: by_name[name].motif for name in scorer.names}
    with write_atomically(output) as path:
        shutil.copyfile(matrix.label, path)
        if matrix.format == "loom":
            with scope_loom.open_loom(path, "a") as file:
                scope_loom.write_regulons(file, scores, is_member, thresholds["threshold"], motifs)
        else:
            _annotate_h5ad(path, scores, binarise_scores(scores, thresholds), is_member, motifs)


def _annotate_h5ad(
    path: Path, scores: np.ndarray, is_active: np.ndarray, is_member: np.ndarray, motifs: dict[str, str]
) -> None:
    """Add pySCENIC's entries to the h5ad file `path`, in place of any earlier ones. The matrices are not loaded."""
    import anndata

    with h5py.File(path, "r", locking=False) as file:
        has_old_layout = isinstance(file["obs"], h5py.Dataset)
    if has_old_layout:
        anndata.read_h5ad(path).write_h5ad(path)
    columns = pd.Index([f"Regulon({name.replace('/', '_')})" for name in motifs], object)  # "/" nests HDF5 groups.
    logos = np.array([motif and f"{motif}.png" for motif in motifs.values()], object)
    entries: dict[str, dict[str, object]] = {
        "obsm": {"X_aucell": scores, "X_aucell_bin": is_active.astype(np.int8)},
        "uns": {"aucell": {"regulon_names": columns.to_numpy(), "regulon_motifs": logos}},
    }
    with h5py.File(path, "a", locking=False) as file:
        for name, values in (("obs", scores), ("var", is_member)):
            table = anndata.io.read_elem(file[name])
            table = table.drop(columns=table.filter(regex=r"^Regulon\(.*\)$").columns)
            anndata.io.write_elem(file, name, pd.concat([table, pd.DataFrame(values, table.index, columns)], axis=1))
        for name, mapping in entries.items():
            anndata.io.write_elem(file, name, (anndata.io.read_elem(file[name]) if name in file else {}) | mapping)
