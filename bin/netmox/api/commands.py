"""A Python function for each command. Each option is a keyword argument, with underscores for hyphens."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from netmox.api.signatures import define_public_function
from netmox.protocols.beeline.settings import BEELINE_SECTIONS
from netmox.runtime.device import choose_device
from netmox.runtime.errors import InputError
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import show_progress
from netmox.runtime.threads import resolve_thread_count
from netmox.settings.base import Options
from netmox.settings.beeline_methods import BEELINE_OVERRIDES
from netmox.settings.cells import CellQcSettings
from netmox.settings.consensus import AGGREGATOR_SECTIONS
from netmox.settings.evaluation import EDGE_LIST_SECTIONS
from netmox.workflow.sections import INFER_SECTIONS, REFERENCE_SECTIONS, RUN_SECTIONS

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from anndata import AnnData
    from pandas import DataFrame

    from netmox.api import keywords
    from netmox.io.samplesheet import AnnDataSample
    from netmox.workflow.preflight import InputReport
    from netmox.workflow.steps.explain import Explanation

ANNDATA_DATASET_NAME = "adata"


@define_public_function(*REFERENCE_SECTIONS)
def references(outdir: str | Path, *, threads: int | None = None, **options: Unpack[keywords.ReferenceOptions]) -> Path:
    """Build a reference directory, from the default databases of `species` and from your own files.

    Parameters
    ----------
    outdir
        The directory to write.

    Returns
    -------
    `outdir`, which the other functions take as `references`.

    Examples
    --------
    >>> netmox.references("tf_refs", species="simulated", no_download=True, tfs="demo/simulated_input/tfs.txt").name
    'tf_refs'
    """
    settings, outdir = Options(options, REFERENCE_SECTIONS), expand_user_path(outdir)
    from netmox.workflow.steps.references import build_references

    with show_progress():
        build_references(outdir, settings, resolve_thread_count(threads))
    return outdir


@define_public_function(*RUN_SECTIONS)
def run(
    input: AnnData | str | Path,
    *,
    outdir: str | Path,
    references: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **options: Unpack[keywords.RunOptions],
) -> Path:
    """Run the whole pipeline, and write networks, regulons, analyses and a report.

    Parameters
    ----------
    input
        An AnnData, a matrix file or a samplesheet. An AnnData becomes the dataset `adata`, and is not changed. It skips
        cell QC unless you set a preset or a QC option, and an interrupted run of it does not resume.
    outdir
        The output directory. The files of an earlier run there are replaced.
    references
        A directory that `netmox.references` wrote. By default, the databases of `species` are downloaded.

    Returns
    -------
    `outdir`, which `netmox.load_results` opens.

    Examples
    --------
    >>> sheet = "demo/simulated_input/samplesheet.tsv"
    >>> outdir = netmox.run(sheet, references="demo/references", outdir="out", methods="fusion", networks_only=True)
    >>> (outdir / "networks").is_dir()
    True
    """
    (source, settings), outdir = _resolve_run_input(input, options), expand_user_path(outdir)
    threads, device = resolve_thread_count(threads), choose_device(gpu)
    from netmox.workflow.local_executor import LocalExecutor
    from netmox.workflow.preflight import run_preflight

    with show_progress():
        preflight = run_preflight(source, references, settings, threads)
        LocalExecutor(preflight.references, preflight.context, settings, threads, device).run(
            preflight.datasets, outdir
        )
    return outdir


def _resolve_run_input(
    input: AnnData | str | Path, values: Mapping[str, Any]
) -> tuple[str | Path | AnnDataSample, Options]:
    """Return what `read_datasets` takes for `input`, and the run's options. By default, an AnnData skips cell QC."""
    options = Options(values, RUN_SECTIONS)
    if isinstance(input, str | os.PathLike):
        return os.fspath(input), options
    if not hasattr(input, "obs"):
        raise InputError(f"`input` must be an AnnData or a path, got an object of type {type(input).__name__}.")
    from netmox.io.samplesheet import AnnDataSample

    if options.preset == "default" and options.explicit_values.keys().isdisjoint(CellQcSettings.model_fields):
        options = Options({**values, "no_cell_qc": True}, RUN_SECTIONS)
    return AnnDataSample.from_anndata(input, ANNDATA_DATASET_NAME), options


@define_public_function(*INFER_SECTIONS)
def infer(
    data: AnnData | DataFrame | str | Path,
    *,
    method: str = "fusion",
    references: str | Path | None = None,
    tfs: str | Path | Iterable[str] | None = None,
    pseudotime: str | Path | None = None,
    columns: Literal["netmox", "pyscenic"] = "netmox",
    threads: int | None = None,
    gpu: bool = False,
    **options: Unpack[keywords.InferOptions],
) -> DataFrame:
    """Infer one network from one matrix, without cell QC or selection of variable genes.

    Only genes below `min_detected` are left out. Counts and TPM are normalised and logged unless `no_normalise` is set;
    log values are kept.

    Parameters
    ----------
    data
        An AnnData, a DataFrame or a matrix file. It is not changed.
    method
        The inference method. The default uses `references` if they are given, and needs none.
    references
        A directory that `netmox.references` wrote.
    tfs
        The regulators, as names or a file. With neither this nor `references`, every gene is one.
    pseudotime
        A file of pseudotime by cell, with a column per branch.
    columns
        "pyscenic" gives TF, target and importance, as `pyscenic ctx` reads them.

    Returns
    -------
    All edges, best first: `source`, `target`, `weight` and the method's evidence.

    Examples
    --------
    >>> import scanpy as sc
    >>> edges = netmox.infer(sc.datasets.pbmc68k_reduced(), method="pearson", tfs=["SPI1", "SPIB"])
    >>> edges.loc[0, "source"]
    'SPI1'
    """
    from netmox.workflow.steps.infer_matrix import infer_matrix

    inputs: dict[str, Any] = {"references": references, "tfs": tfs, "pseudotime": pseudotime, "columns": columns}
    return _convert_categoricals(infer_matrix(data, method=method, threads=threads, gpu=gpu, **inputs, **options))


def _convert_categoricals(table: DataFrame) -> DataFrame:
    """Convert the categorical columns of `table` to strings."""
    return table.astype(dict.fromkeys(table.select_dtypes("category"), str))


@define_public_function(*AGGREGATOR_SECTIONS)
def aggregate(
    edges: Iterable[DataFrame | str | Path] | Mapping[str, DataFrame | str | Path],
    *,
    method: str = "consensus",
    score_column: str | None = None,
    rank_by: str = "auto",
    threads: int | None = None,
    gpu: bool = False,
    **options: Unpack[keywords.AggregateEdgesOptions],
) -> DataFrame:
    """Combine two or more edge tables from the same cells into one network.

    Parameters
    ----------
    edges
        The tables of any tool, as files or DataFrames, in a list or by name.
    method
        The aggregator: consensus, muxgrn, coffee or zmean.
    score_column
        The column to rank by, or one for each table: "a,b".
    rank_by
        auto, magnitude, highest, lowest or row, or one for each table.

    Returns
    -------
    The combined edges, best first.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> layers = [netmox.infer(adata, method=name, tfs=["SPI1", "SPIB"]) for name in ("pearson", "clr")]
    >>> netmox.aggregate(layers, method="zmean").columns[:3].tolist()
    ['source', 'target', 'weight']
    """
    from netmox.workflow.steps.aggregate import aggregate_edges

    return _convert_categoricals(
        aggregate_edges(
            edges, method=method, score_column=score_column, rank_by=rank_by, threads=threads, gpu=gpu, **options
        )
    )


@define_public_function(*BEELINE_SECTIONS, exclude={*BEELINE_OVERRIDES, "methods", "aggregate"})
def beeline(
    input: str | Path,
    *,
    outdir: str | Path,
    methods: str | Iterable[str] | None = None,
    aggregate: str | Iterable[str] | None = None,
    references: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **options: Unpack[keywords.BeelineProtocolOptions],
) -> Path:
    """Run methods and aggregators by BEELINE's protocol, then score and report them.

    Parameters
    ----------
    input
        A directory of datasets in BEELINE's layout.
    outdir
        The output directory.
    methods
        The methods to run. By default, those of BEELINE whose size limits allow 1,500 genes.
    aggregate
        The aggregators to run, or "none". By default, all.
    references
        A directory that `netmox.references` wrote, for the methods that read priors.

    Returns
    -------
    `outdir`.

    Examples
    --------
    >>> import pathlib, scanpy as sc
    >>> (inputs := pathlib.Path("inputs/pbmc")).mkdir(parents=True)
    >>> cells = sc.datasets.pbmc68k_reduced().raw.to_adata()[:, ["SPI1", "SPIB", "LST1", "AIF1", "CD79A", "CD3D"]]
    >>> cells.to_df().T.to_csv(inputs / "ExpressionData.csv")
    >>> _ = (inputs / "refNetwork.csv").write_text("Gene1,Gene2\\nSPI1,LST1\\nSPIB,CD79A\\n")
    >>> outdir = netmox.beeline("inputs", outdir="scores", methods=["pearson", "ppcor"], aggregate="none")
    >>> (outdir / "report.html").is_file()
    True
    """
    from netmox.protocols.beeline.run import run_beeline

    selection: dict[str, Any] = {"methods": methods, "aggregate": aggregate}
    return run_beeline(input, outdir=outdir, references=references, threads=threads, gpu=gpu, **selection, **options)


@define_public_function()
def explain(
    gene: str,
    target: str | None = None,
    *,
    results: str | Path,
    dataset: str | None = None,
    group: str | None = None,
    method: str | None = None,
) -> Explanation:
    """Explain an edge's evidence in stored results, or at which step a gene was dropped.

    Parameters
    ----------
    gene
        A TF, or any gene.
    target
        If given, explain the edge from `gene` to it.
    results
        The `outdir` of a finished run.
    dataset, group, method
        If given, only the networks of that dataset, group or method.

    Returns
    -------
    An object with the explanation as `text`, and the matching rows as the DataFrame `edges`.

    Examples
    --------
    >>> netmox.explain("SIMTF1", results="demo", method="fusion").edges["method"].unique().tolist()
    ['fusion']
    """
    from netmox.workflow.steps.explain import explain_gene_or_edge

    return explain_gene_or_edge(gene, target, results=results, dataset=dataset, group=group, method=method)


@define_public_function()
def report(results: str | Path, *, output: str | Path | None = None) -> Path:
    """Regenerate the report and the figures from stored results.

    Parameters
    ----------
    results
        The `outdir` of a finished run.
    output
        If given, write only the report, to this file.

    Returns
    -------
    The path of the report.

    Examples
    --------
    >>> netmox.report("demo", output="copy.html").name
    'copy.html'
    """
    from netmox.workflow.steps.report import regenerate_report

    return regenerate_report(results, output=output)


@define_public_function(*RUN_SECTIONS)
def check(
    input: AnnData | str | Path,
    *,
    references: str | Path | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.RunOptions],
) -> InputReport:
    """Report the contents of an input, and what `run` would do with it. Nothing is downloaded.

    It takes the options of `run`, and raises its errors about the samplesheet, the files' layout and the references.

    Parameters
    ----------
    input
        An AnnData, a matrix file or a samplesheet.
    references
        A directory that `netmox.references` wrote.

    Returns
    -------
    A dictionary of `datasets`, `methods` and `warnings`.

    Examples
    --------
    >>> import scanpy as sc
    >>> [dataset] = netmox.check(sc.datasets.pbmc68k_reduced(), group_by="phase")["datasets"]
    >>> [group["group"] for group in dataset["groups"]]
    ['G1', 'G2M', 'S']
    """
    source, settings = _resolve_run_input(input, options)
    from netmox.workflow.preflight import check_input

    return check_input(source, references, settings, resolve_thread_count(threads))


@define_public_function(*EDGE_LIST_SECTIONS)
def evaluate(
    edges: DataFrame | str | Path,
    truth: DataFrame | str | Path | Iterable[DataFrame | str | Path] = (),
    *,
    matrix: AnnData | DataFrame | str | Path | None = None,
    held_out: AnnData | DataFrame | str | Path | None = None,
    references: str | Path | None = None,
    tfs: str | Path | None = None,
    evidence: DataFrame | str | Path | None = None,
    species: str | None = None,
    min_detected: int | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.EvaluateOptions],
) -> DataFrame:
    """Score any tool's ranked edges against known ones or on held-out cells, each score beside its controls.

    Parameters
    ----------
    edges
        An edge table, or regulons from `pyscenic ctx`, as GMT or as JSON.
    truth
        Known TF-target pairs. Several sets are scored united and one by one.
    matrix
        The cells that the edges came from. They give the ranked controls, and match the random targets on expression.
    held_out
        Cells that the edges were not inferred from. They replace `truth`, and must share no cell with `matrix`.
    references
        A reference directory: aliases, the controls' priors and, with no `truth`, the truth sets.
    tfs
        A file of the ranked controls' TFs. By default, the sources of `edges`.
    evidence
        Pairs that the method received, which are not scored. By default, the rows with a nonzero `from_evidence`.
    species
        The species of the sets to read from a GMT `truth`. By default, that of `references`, or human.
    min_detected
        The minimum number of cells that detect a gene in the controls. By default, as in `run`.

    Returns
    -------
    A row per truth set and K. With `held_out`, the R^2 of predicting each gene from its best 1, 3 and 10 TFs.

    Examples
    --------
    >>> edges = "demo/analysis/simulated/network.tsv"
    >>> metrics = netmox.evaluate(edges, references="demo/references", top_k=50)
    >>> bool((metrics["precision"] > metrics["precision_random"]).all())
    True
    """
    from netmox.workflow.steps.evaluate_edges import evaluate_edges

    return evaluate_edges(
        edges,
        truth,
        matrix=matrix,
        held_out=held_out,
        references=references,
        tfs=tfs,
        evidence=evidence,
        species=species,
        min_detected=min_detected,
        threads=threads,
        **options,
    )


@define_public_function()
def compare(
    old: DataFrame | str | Path,
    new: DataFrame | str | Path,
    *,
    references: str | Path | None = None,
    score_column: str = "",
) -> DataFrame:
    """Count what two networks or sets of regulons share: overall, among their top edges, and per TF.

    Parameters
    ----------
    old, new
        Edge tables, or regulons from `pyscenic ctx`, as GMT or as JSON.
    references
        A reference directory, whose aliases match the gene names.
    score_column
        The column to rank by, or one for each network: "a,b".

    Returns
    -------
    A row per compared set, with its sizes in `old` and `new` and the number `shared`.

    Examples
    --------
    >>> import pandas as pd
    >>> old = pd.DataFrame({"source": "SPI1", "target": ["LYZ", "CSF1R", "CD14"]})
    >>> int(netmox.compare(old, old[:2]).loc[0, "shared"])
    2
    """
    from netmox.workflow.steps.compare import compare_networks

    return compare_networks(old, new, references=references, score_column=score_column)


@define_public_function()
def demo(outdir: str | Path, *, threads: int | None = None) -> Path:
    """Simulate a small time course, build its references and run the pipeline on it. Nothing is downloaded.

    Parameters
    ----------
    outdir
        The output directory. It also receives `simulated_input` and `references`.

    Returns
    -------
    `outdir`.

    Examples
    --------
    >>> (netmox.demo("demo") / "report.html").is_file()
    True
    """
    from netmox.simulation.network import STUDY_SIZES
    from netmox.workflow.steps.simulate import SAMPLESHEET_FILE, SOURCE_FILES, simulate_study

    study = expand_user_path(outdir) / "simulated_input"
    simulate_study(study, STUDY_SIZES["small"], resolve_thread_count(threads))
    sources: dict[str, Any] = {role: study / name for role, name in SOURCE_FILES.items()}
    directory = references(
        Path(outdir) / "references", species="simulated", no_download=True, threads=threads, **sources
    )
    return run(study / SAMPLESHEET_FILE, references=directory, outdir=outdir, threads=threads)
