"""The functions that write regulon activity to files: scores of any matrix, and a run's results for other tools."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from netmox.api.signatures import define_public_function
from netmox.io.files import require_existing_path, require_writable_path
from netmox.runtime.errors import InputError
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import show_progress
from netmox.runtime.threads import limit_blas_threads, resolve_thread_count
from netmox.settings.base import Options
from netmox.workflow.sections import SCORE_SECTIONS

if TYPE_CHECKING:
    from pandas import DataFrame

    from netmox.api import keywords

log = logging.getLogger(__name__)


@define_public_function(*SCORE_SECTIONS)
@show_progress()
def score(
    matrix: str | Path,
    *,
    regulons: DataFrame | str | Path,
    output: str | Path,
    references: str | Path | None = None,
    thresholds: str | Path | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.ScoreOptions],
) -> Path:
    """Score the cells of a matrix file with regulons from any dataset. The scores are those of `score_regulons`.

    No network is inferred, nothing is downloaded, and only the cells with no counts are left out.

    Parameters
    ----------
    matrix
        An h5ad, h5mu, zarr, loom, 10x, mtx or text matrix of counts or log values.
    regulons
        A run's regulons.tsv, any table of `source`, `target` and `weight`, GMT, JSON or the table of `pyscenic ctx`.
    output
        An .h5ad file, laid out as a run's aucell.h5ad, or a .csv or .tsv table of the scores alone.
    references
        A reference directory, whose aliases match former symbols and Ensembl IDs.
    thresholds
        A table of regulon names and thresholds, which replace the fitted ones in an .h5ad output.

    Returns
    -------
    The path of the output.

    Examples
    --------
    >>> matrix, regulons = "demo/simulated_input/simulated.h5ad", "demo/analysis/simulated/regulons.tsv"
    >>> netmox.score(matrix, regulons=regulons, output="scores.h5ad").name
    'scores.h5ad'
    """
    settings, threads = Options(options, SCORE_SECTIONS), resolve_thread_count(threads)
    from netmox.api.activity import align_regulons, load_regulons
    from netmox.api.study import open_study
    from netmox.io.samplesheet import Sample
    from netmox.io.score_table import get_delimiter, read_thresholds, write_score_table
    from netmox.regulons.aucell.score_file import write_score_file
    from netmox.regulons.aucell.scorer import create_regulon_scorer

    matrix, output = require_existing_path(matrix), expand_user_path(output)
    if not (is_h5ad := output.suffix.lower() == ".h5ad") and not get_delimiter(output):
        raise InputError(f"--output must end in .h5ad, .csv or .tsv, got {output}.")
    if thresholds is not None and not is_h5ad:
        raise InputError(f"--thresholds needs an .h5ad --output, since the table {output} stores no binary activity.")
    _require_writable_output(output, matrix, regulons, references, thresholds)
    edges, resolver = load_regulons(regulons, references)
    overrides = None if thresholds is None else read_thresholds(require_existing_path(thresholds))
    study = open_study(Sample(dataset=matrix.name, path=matrix), resolver, {**options, "sample_key": "none"}, threads)
    table = align_regulons(edges, study, resolver, settings)
    scorer = create_regulon_scorer(table, study.genes, settings)
    if is_h5ad:
        write_score_file(output, study, scorer, None, threads, overrides)
    else:
        cells = study.kept_cells.index.rename("cell")
        write_score_table(scorer.iter_scores(study, threads), cells, scorer.names, output, threads)
    log.info("Wrote the scores of %s cells and %d regulons to %s", f"{study.shape[0]:,}", len(scorer.names), output)
    return output


@define_public_function()
@limit_blas_threads()
@show_progress()
def export(
    results: str | Path,
    *,
    format: Literal["loom", "genernib"],
    output: str | Path,
    dataset: str = "",
    input: str | Path | None = None,
    threads: int | None = None,
) -> Path:
    """Write one dataset of a finished run as a loom for SCope, or as a submission to the benchmark geneRNIB.

    Parameters
    ----------
    results
        The `outdir` of a finished run.
    format
        "loom" has the expression values, AUCell scores, thresholds, regulons, embedding and labels of the scored cells.
        "genernib" is an h5ad file with the best 50,000 edges of the dataset's network.
    output
        The file to write.
    dataset
        The dataset's name, if the run has several.
    input
        For a loom, the run's samplesheet or matrix. By default, the file that `save_processed` wrote.

    Returns
    -------
    The path of the output.

    Examples
    --------
    >>> netmox.export("demo", format="loom", input="demo/simulated_input/simulated.h5ad", output="scope.loom").name
    'scope.loom'
    """
    if format not in ("loom", "genernib"):
        raise InputError(f"--format must be loom or genernib, got '{format}'.")
    from netmox.io.results.reader import Results
    from netmox.workflow.steps.export import select_dataset, write_genernib, write_loom

    stored, output = Results.open_finished(results), expand_user_path(output)
    _require_writable_output(output, input, *(stored.path / name for name in stored.manifest["files"]))
    if format == "loom":
        write_loom(stored, select_dataset(stored, dataset), input, output, resolve_thread_count(threads))
    else:
        write_genernib(stored, select_dataset(stored, dataset), output)
    log.info("Wrote the %s file %s", format, output)
    return output


def _require_writable_output(output: Path, *inputs: object) -> None:
    """Raise InputError if `output` cannot be written, or is one of those `inputs` that are paths."""
    require_writable_path(output, [expand_user_path(path) for path in inputs if isinstance(path, str | Path)])
