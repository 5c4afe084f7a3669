"""The commands `netmox score` and `netmox export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from netmox.api import activity_files
from netmox.cli.options import Preset, Threads, add_section_options
from netmox.workflow.sections import SCORE_SECTIONS

app = typer.Typer()


@app.command()
@add_section_options(*SCORE_SECTIONS)
def score(
    matrix: Annotated[Path, typer.Argument(help="An h5ad, h5mu, zarr, loom, 10x, mtx or text matrix.")],
    regulons: Annotated[
        Path, typer.Option(help="A run's regulons.tsv, any edge table, GMT, JSON or a ctx table.", metavar="FILE")
    ],
    output: Annotated[
        Path, typer.Option(help="An .h5ad of scores and binary activity, or a .csv or .tsv of scores.", metavar="FILE")
    ],
    references: Annotated[
        Path | None, typer.Option(help="Reference directory with gene aliases.", metavar="DIR")
    ] = None,
    thresholds: Annotated[
        Path | None, typer.Option(help="A table of regulons and thresholds that replace fitted ones.", metavar="FILE")
    ] = None,
    preset: Preset = None,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Score the cells of one matrix by AUCell, with regulons from any dataset."""
    options |= {"references": references, "thresholds": thresholds, "preset": preset, "threads": threads}
    activity_files.score(matrix, regulons=regulons, output=output, **options)


@app.command()
def export(
    results: Annotated[Path, typer.Argument(help="The --outdir of a finished run.", metavar="DIR")],
    format: Annotated[
        str, typer.Option(help="A loom for SCope, or an h5ad submission to geneRNIB.", metavar="loom|genernib")
    ],
    output: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")],
    dataset: Annotated[str, typer.Option(help="The dataset, if the run has several.", metavar="NAME")] = "",
    input: Annotated[
        Path | None,
        typer.Option(help="For a loom: the run's --input, unless it had --save-processed.", metavar="SHEET|MATRIX"),
    ] = None,
    threads: Threads = None,
) -> None:
    """Write a dataset's results in the format of another tool."""
    options: dict[str, Any] = {"format": format, "dataset": dataset, "input": input, "threads": threads}
    activity_files.export(results, output=output, **options)
