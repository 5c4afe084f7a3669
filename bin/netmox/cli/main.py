"""The `netmox` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from netmox.api import commands
from netmox.cli.activity import app as activity_commands
from netmox.cli.aggregate import app as aggregate_commands
from netmox.cli.dynamics import app as dynamics_commands
from netmox.cli.evaluate import compare, evaluate
from netmox.cli.options import EdgeOutput, Gpu, Outdir, Preset, Threads, add_section_options
from netmox.cli.output import require_writable_output, write_output
from netmox.cli.pyscenic.command import app as pyscenic_commands
from netmox.cli.results import app as results_commands
from netmox.cli.terminal import run_program
from netmox.methods.registry import METHODS
from netmox.runtime.errors import InputError
from netmox.runtime.version import __version__
from netmox.settings.base import Options
from netmox.settings.fusion import EvidenceSettings
from netmox.workflow.sections import INFER_SECTIONS, REFERENCE_SECTIONS, RUN_SECTIONS

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

METHODS_HELP = "Methods:\n\n" + "\n\n".join(f"{name}: {method.summary}." for name, method in METHODS.items())
References = Annotated[Path | None, typer.Option(help="A directory that `netmox references` wrote.", metavar="DIR")]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"netmox {__version__}")
        raise typer.Exit


@app.callback()
def netmox(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Infer gene regulatory networks from single-cell RNA-seq. For an example: netmox demo --outdir out"""


@app.command(epilog=METHODS_HELP)
@add_section_options(*RUN_SECTIONS)
def run(
    input: Annotated[Path, typer.Option(help="A samplesheet, or one matrix.", metavar="SHEET|MATRIX")],
    outdir: Outdir,
    references: References = None,
    preset: Preset = None,
    threads: Threads = None,
    gpu: Gpu = False,
    **options: Any,
) -> None:
    """Infer networks from counts, and write regulon activity, contrasts and a report."""
    options["preset"] = preset
    commands.run(input, outdir=outdir, references=references, threads=threads, gpu=gpu, **options)


@app.command(epilog=METHODS_HELP)
@add_section_options(*INFER_SECTIONS)
def infer(
    matrix: Annotated[Path, typer.Argument(help="An h5ad, h5mu, zarr, loom, 10x, mtx or text matrix.")],
    output: EdgeOutput,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "fusion",
    references: References = None,
    tfs: Annotated[
        Path | None,
        typer.Option(help="A TF list. With no list and no references, every gene is a regulator.", metavar="FILE"),
    ] = None,
    pseudotime: Annotated[
        Path | None,
        typer.Option(
            help="Pseudotime by cell, with a column per branch, as in BEELINE's PseudoTime.csv. "
            "Its barcodes also orient a text matrix.",
            metavar="FILE",
        ),
    ] = None,
    columns: Annotated[
        str,
        typer.Option(help="pyscenic writes TF, target and importance, for `pyscenic ctx`.", metavar="netmox|pyscenic"),
    ] = "netmox",
    preset: Preset = None,
    threads: Threads = None,
    gpu: Gpu = False,
    **options: Any,
) -> None:
    """Infer one network from one matrix, without cell QC or selection of variable genes."""
    from netmox.workflow.steps.infer_matrix import infer_matrix

    evidence_files = (options[name] for name in EvidenceSettings.get_file_options())
    require_writable_output(output, matrix, tfs, references, pseudotime, *evidence_files)
    options |= {"pseudotime": pseudotime, "columns": columns, "preset": preset}
    table = infer_matrix(matrix, method=method, references=references, tfs=tfs, threads=threads, gpu=gpu, **options)
    write_output(table, output)


@app.command()
@add_section_options(*REFERENCE_SECTIONS)
def references(
    outdir: Annotated[Path | None, typer.Option(help="Output directory.", metavar="DIR")] = None,
    check_sources: Annotated[
        bool, typer.Option("--check-sources", help="Only test whether each database can be downloaded.")
    ] = False,
    preset: Preset = None,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Build the reference directory that `run` and `infer` read, from downloads and from your own files."""
    options["preset"] = preset
    if check_sources:
        from netmox.workflow.steps import references as references_step

        rows = references_step.check_sources(Options(options, REFERENCE_SECTIONS))
        for row in rows:
            typer.echo(f"{'ok    ' if row['ok'] else 'FAILED'} {row['name']}: {row['detail']}\n       {row['url']}")
        raise typer.Exit(0 if all(row["ok"] for row in rows) else 1)
    if outdir is None:
        raise InputError("--outdir is required, unless --check-sources is set.")
    commands.references(outdir, threads=threads, **options)


@app.command()
@add_section_options(*RUN_SECTIONS)
def check(
    input: Annotated[Path, typer.Argument(help="A samplesheet, or one matrix.")],
    references: References = None,
    preset: Preset = None,
    **options: Any,
) -> None:
    """Report the contents of the input, and what `run` would do with it under the same options."""
    from netmox.workflow.steps.check import describe_dataset

    options["preset"] = preset
    report = commands.check(input, references=references, **options)
    typer.echo("".join(map(describe_dataset, report["datasets"])) + f"Methods: {', '.join(report['methods'])}")


app.command()(evaluate)
app.command()(compare)
for command_group in (activity_commands, aggregate_commands, results_commands, pyscenic_commands):
    app.add_typer(command_group)
app.add_typer(dynamics_commands, name="dynamics")


@app.command()
def demo(outdir: Outdir, threads: Threads = None) -> None:
    """Run on a small simulated time course. Nothing is downloaded."""
    commands.demo(outdir, threads=threads)


def main() -> None:
    run_program(app)
