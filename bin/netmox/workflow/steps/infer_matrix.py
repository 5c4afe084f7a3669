"""Inference of one network from one matrix, without cell QC or gene selection."""

import logging
import os
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from netmox.chromatin.accessibility import apply_measurements
from netmox.core.expression import Expression
from netmox.core.network import build_edge_table
from netmox.io.decisions import collect_decisions, log_decisions
from netmox.io.matrix.cell_matrix import CellMatrix, open_cell_matrix
from netmox.io.samplesheet import read_cell_table
from netmox.methods.registry import METHODS
from netmox.preprocessing.design import require_value_count
from netmox.preprocessing.design_columns import find_origins
from netmox.preprocessing.labels import CellTables
from netmox.preprocessing.pseudotime import align_pseudotime_table, extract_pseudotime_columns
from netmox.preprocessing.single_group import build_normalised_group
from netmox.priors.tfs import read_tfs
from netmox.runtime import progress
from netmox.runtime.device import choose_device
from netmox.runtime.errors import InputError
from netmox.runtime.threads import resolve_thread_count
from netmox.settings.base import Options
from netmox.settings.cells import NormalisationSettings, ReadSettings
from netmox.settings.pseudotime import PseudotimeSettings
from netmox.settings.run import CorrelationSettings
from netmox.settings.scenic import ArboretoSettings
from netmox.settings.study import SampleSettings
from netmox.workflow.context import create_context_without_references, load_run_context
from netmox.workflow.plan import require_pseudotime, require_within_limits, select_runnable_methods
from netmox.workflow.sections import INFER_SECTIONS
from netmox.workflow.steps.infer import run_method

log = logging.getLogger(__name__)


@progress.show_progress()
def infer_matrix(
    data: Any,
    *,
    method: str,
    references: str | Path | None,
    tfs: str | Path | Iterable[str] | None,
    pseudotime: str | Path | None,
    columns: str,
    threads: int | None,
    gpu: bool,
    **option_values: Any,
) -> pd.DataFrame:
    """Implement `netmox.infer`, but return text columns as categoricals, which are faster to write."""
    start_time = time.perf_counter()
    options, threads, device = Options(option_values, INFER_SECTIONS), resolve_thread_count(threads), choose_device(gpu)
    if columns not in ("netmox", "pyscenic"):
        raise InputError(f"--columns must be netmox or pyscenic, got '{columns}'.")
    if references is not None and tfs is not None:
        raise InputError("Give --references or --tfs, not both.")
    if not isinstance(pseudotime, str | os.PathLike | None):
        raise InputError("--pseudotime must be the path of a file. For a column of .obs, use --pseudotime-key.")
    if not isinstance(method, str) or method.lower() == "all":
        raise InputError(f"--method must name one method, got {method!r}. `netmox run --methods all` runs them all.")
    select_runnable_methods([method], [method], options, options[ArboretoSettings].scenic_python)
    if references is not None:
        context = load_run_context(Path(references), [method], options, threads)
    else:
        context = create_context_without_references(resolve_tfs(tfs), [method], options, threads)
    name, by_barcode = context.plan["methods"][0], read_cell_table(Path(pseudotime)) if pseudotime else None
    barcodes = () if by_barcode is None else by_barcode.index
    cells = open_cell_matrix(data, context.vocabulary, options[ReadSettings], barcodes=barcodes)
    times = _resolve_pseudotime(name, cells, by_barcode, str(pseudotime), options[PseudotimeSettings])
    design = times.assign(**get_sample_column(cells, options[SampleSettings].sample_key))
    group = build_normalised_group(cells, context.vocabulary, options[NormalisationSettings].effective_target_sum)
    expression = Expression(
        replace(group, cells=design), **options[CorrelationSettings].model_dump(), threads=threads, device=device
    )
    require_within_limits([name], expression)
    priors = context.priors
    if priors.peak_links:
        from netmox.workflow.steps.peaks import measure_group_peaks

        priors = measure_group_peaks(priors, expression.group, cells.cell_table.index, options, threads)
    network = run_method(name, expression, apply_measurements(priors), options)
    if network.note:
        log.warning("%s: %s", method, network.note)
    table = build_edge_table(network, expression)
    log.info("%s gave %d edges (%.1f s)", method, len(table), time.perf_counter() - start_time)
    if columns == "pyscenic":
        return table[[]].assign(TF=table["source"], target=table["target"], importance=table["weight"].abs())
    return table


def get_sample_column(cells: CellMatrix, sample_key: str) -> dict[str, pd.Categorical]:
    """Return the column within which correlations are centred, if there is one, under its name in `Group.cells`."""
    tables = CellTables([cells.cell_table], [cells.label])
    if not sample_key:
        with collect_decisions() as decisions:
            origins = find_origins(tables)
        log_decisions(cells.label, decisions)
        return {} if origins is None else {"origin": origins}
    if sample_key.lower() == "none":
        return {}
    samples = tables.get_labels(sample_key)
    require_value_count("sample", sample_key, samples, cells.label)
    return {"sample": samples}


def _resolve_pseudotime(
    method: str, cells: CellMatrix, by_barcode: pd.DataFrame | None, file: str, settings: PseudotimeSettings
) -> pd.DataFrame:
    """Return each cell's pseudotime: from `by_barcode`, the table in `file`, or else from the cells' metadata."""
    if by_barcode is None:
        times = extract_pseudotime_columns(cells.cell_table, settings, cells.label)
    else:
        try:
            times = align_pseudotime_table(by_barcode, file, cells.cell_table.index, settings)
        except InputError:
            if METHODS[method].needs_pseudotime or settings.pseudotime_key or settings.pseudotime_root:
                raise
            times = cells.cell_table[[]]  # The file may only be there to orient a text matrix.
    require_pseudotime([method], times, file_option="--pseudotime")
    return times.reset_index(drop=True)


def resolve_tfs(tfs: str | Path | Iterable[str] | None) -> list[str] | None:
    """Read the file `tfs`, or clean a list of names: a spreadsheet column may contain NaN."""
    if isinstance(tfs, str | Path):
        return read_tfs(Path(tfs))
    return None if tfs is None else [name.strip() for name in tfs if isinstance(name, str)]
