"""The functions on an AnnData: regulons, their activity in each cell, and its summaries by cell label."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import pandas as pd

from netmox.api.annotations import format_obsm_columns, get_labels, get_scores, mask_empty_cells, require_anndata
from netmox.api.signatures import define_public_function
from netmox.api.study import open_study
from netmox.io.edges.edge_list import read_user_regulons
from netmox.io.matrix.blocks import CsrBlock, map_blocks
from netmox.io.symbols import SPECIES_MARKERS, GeneSymbolResolver, are_ensembl_ids
from netmox.preprocessing.design_columns import MAX_VALUE_COUNTS, find_cell_type_column
from netmox.priors.directory import ReferenceDirectory
from netmox.regulons import inference
from netmox.regulons.aucell.rss import compute_label_rss
from netmox.regulons.aucell.scorer import create_regulon_scorer
from netmox.regulons.aucell.thresholds import binarise_scores, fit_thresholds
from netmox.regulons.ranking import rank_study_regulators
from netmox.regulons.scoring import RegulonScorer
from netmox.runtime.errors import InputError, format_names, respell_options
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import show_progress
from netmox.runtime.threads import limit_blas_threads, resolve_thread_count
from netmox.settings.base import Options, Sections
from netmox.settings.cells import GroupSettings, NormalisationSettings, PreprocessSettings, ReadSettings
from netmox.settings.fusion import EvidenceSettings, FusionSettings
from netmox.settings.priors import MotifSettings
from netmox.settings.run import CorrelationSettings
from netmox.settings.sources import GenomeSettings
from netmox.settings.study import AucellSettings, DesignSettings, RegulonSettings
from netmox.workflow.context import create_context_without_references, load_run_context
from netmox.workflow.sections import PRIOR_SECTIONS
from netmox.workflow.steps.infer_matrix import resolve_tfs
from netmox.workflow.steps.study import compare_study_groups

if TYPE_CHECKING:
    from collections.abc import Iterable

    from anndata import AnnData
    from pandas import DataFrame

    from netmox.api import keywords
    from netmox.api.study import StreamedStudy
    from netmox.io.edges.edge_list import EdgeList, RegulonInput
    from netmox.priors.derived import Priors
    from netmox.workflow.context import RunContext

log = logging.getLogger(__name__)

CELL_SECTIONS: Sections = (ReadSettings, NormalisationSettings, PreprocessSettings, RegulonSettings)
DESIGN_SECTIONS: Sections = (DesignSettings, GroupSettings)
INFERENCE_SECTIONS: Sections = (*CELL_SECTIONS, *DESIGN_SECTIONS, CorrelationSettings, FusionSettings, *PRIOR_SECTIONS)
SCORING_SECTIONS: Sections = (*CELL_SECTIONS, AucellSettings)
RANKING_SECTIONS: Sections = (*CELL_SECTIONS, DesignSettings, MotifSettings, EvidenceSettings, GenomeSettings)
COMPARISON_SECTIONS: Sections = (*CELL_SECTIONS, *DESIGN_SECTIONS)
# The options of those sections that concern files, or steps that these functions do not take.
UNUSED_OPTIONS = {
    *("genes_in", "modality", "no_normalise", "regulons", "subset", "min_cells", "ppi_min_score"),
    *(PreprocessSettings.model_fields.keys() - {"min_cells_per_gene", "keep_mito_ribo"}),
    *("fusion_repression", "fusion_crowding", "fusion_partners", "fusion_tf_degree", "fusion_target_degree"),
    "fusion_specificity",
}
INFERENCE_ONLY_OPTIONS = {"regulon_tfs_per_target", "regulon_max_targets"}


@define_public_function(*INFERENCE_SECTIONS, exclude={*UNUSED_OPTIONS, "cell_type_key"})
@limit_blas_threads()
@show_progress()
def infer_regulons(
    adata: AnnData,
    *,
    references: str | Path | None = None,
    tfs: str | Path | Iterable[str] | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.InferRegulonsOptions],
) -> DataFrame:
    """Infer a regulon, a weighted set of target genes, for each TF whose targets the cells show.

    A TF's candidate targets correlate with it after correction for depth, samples and batches. They are ranked by that
    correlation and by the TF's motif in their promoters and in the peaks of `open_chromatin`. As in a run, `contrast`,
    `timepoint_key` and `group_by` tell the study's groups from its samples, whose own effects are removed.

    Parameters
    ----------
    adata
        Cells with counts or log values in `X`, in a layer or in `raw`. It may be backed, and is not changed.
    references
        A directory that `netmox.references` wrote.
    tfs
        The TFs, as names or a file, in place of `references`. No motif is then used.

    Returns
    -------
    A row per edge, as in regulons.tsv: `source`, `target`, `weight` and the evidence. decoupler takes it as `net`.
    Its `attrs` hold `references` or `tfs`, which the functions that take regulons use by default.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> regulons = netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"])
    >>> "LST1" in regulons.query("source == 'SPI1'")["target"].tolist()
    True
    """
    require_anndata(adata)
    settings, threads = Options(options, INFERENCE_SECTIONS), resolve_thread_count(threads)
    if not (tf_source := _resolve_tf_source(None, references, tfs)):
        raise InputError('Set `references` or `tfs`. `netmox.references("refs", species="human")` builds references.')
    context = _load_context(tf_source, settings, threads)
    study = open_study(adata, context.vocabulary, options, threads)
    if not any(study.genes.is_regulator):
        raise InputError("No TF passes --min-cells-per-gene, so no regulon can be inferred.")
    regulons = inference.infer_regulons(study, _measure_peaks(context, study, settings, threads), settings, threads)
    if regulons.empty:
        count = settings[RegulonSettings].regulon_min_targets
        log.warning("No TF has %d targets (regulon_min_targets) in these cells, so there are no regulons", count)
    regulons.attrs = tf_source
    return regulons


@define_public_function(*SCORING_SECTIONS, exclude=UNUSED_OPTIONS | INFERENCE_ONLY_OPTIONS)
@limit_blas_threads()
@show_progress()
def score_regulons(
    adata: AnnData,
    regulons: DataFrame | Mapping[str, Iterable[str]] | str | Path,
    *,
    method: Literal["aucell", "ulm"] = "aucell",
    references: str | Path | None = None,
    key_added: str | None = None,
    inplace: bool = True,
    threads: int | None = None,
    **options: Unpack[keywords.ScoreRegulonsOptions],
) -> DataFrame | None:
    """Score each regulon's activity in every cell. A cell with no counts scores 0.

    AUCell is sum(w max(0, c - rank)) / ((c + 1) sum(w)) over the TF and its activated targets, with weights w, a cell's
    genes ranked from 0 by expression, and c + 1 the top 5% of them. ULM is the t-value of a cell's log values
    regressed on the signed weights.

    Parameters
    ----------
    adata
        Cells with counts or log values in `X`, in a layer or in `raw`. It may be backed. No matrix is changed.
    regulons
        Regulons from any dataset: a table of `source`, `target` and any `weight`, such as a decoupler net; target genes
        by regulon name; or a file, which may also be any output of `pyscenic ctx`.
    method
        "aucell" gives scores from 0 to 1, as pySCENIC does. "ulm" gives those of decoupler's univariate linear model.
    references
        A reference directory, whose aliases match former symbols and Ensembl IDs. By default, that of `regulons`.
    key_added
        The key of the results. By default, `score_<method>`.
    inplace
        If False, return the scores and store nothing.

    Returns
    -------
    None, with the scores as a DataFrame of cells by regulons in `adata.obsm[key_added]`, and the scored edges in
    `adata.uns[key_added]["regulons"]`. Without `inplace`, the scores. A / in a name becomes _.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> netmox.score_regulons(adata, netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"]))
    >>> adata.obsm["score_aucell"]["SPI1"].groupby(adata.obs["bulk_labels"]).mean().idxmax()
    'CD14+ Monocyte'
    """
    require_anndata(adata)
    settings, threads = Options(options, SCORING_SECTIONS), resolve_thread_count(threads)
    if method not in ("aucell", "ulm"):
        raise InputError(f"`method` must be 'aucell' or 'ulm', got {method!r}.")
    if inplace:
        _require_writable(adata, key_added)
    edges, resolver = load_regulons(regulons, references)
    study = open_study(adata, resolver, {**options, "sample_key": "none", "cell_type_key": "none"}, threads)
    table = align_regulons(edges, study, resolver, settings)
    if method == "aucell":
        aucell = create_regulon_scorer(table, study.genes, settings)
        names, values = aucell.names, aucell.score_matrix(study, threads)
    else:
        ulm = RegulonScorer(table, study.genes.names)
        names, values = ulm.names, _compute_ulm_scores(study, ulm, threads)
    scores = format_obsm_columns(pd.DataFrame(values, study.kept_rows, names, copy=False))
    scores = scores.reindex(range(adata.n_obs), fill_value=0).set_axis(adata.obs_names)
    if not inplace:
        return scores
    key = key_added or f"score_{method}"
    empty_cells = adata.obs_names.delete(study.kept_rows).to_numpy(object)
    adata.obsm[key] = scores
    adata.uns[key] = {"method": method, "regulons": table.reset_index(drop=True), "empty_cells": empty_cells}
    return None


@define_public_function()
@show_progress()
def binarize_activity(
    adata: AnnData,
    *,
    key: str = "score_aucell",
    thresholds: Mapping[str, float] | None = None,
    key_added: str | None = None,
    threads: int | None = None,
) -> None:
    """Call each regulon active or not in every cell, as pySCENIC does.

    If a regulon's scores are bimodal by the dip test, its threshold is the density minimum between the two modes.
    Otherwise it is the mean plus two standard deviations. A cell is active above the threshold.

    Parameters
    ----------
    adata
        Cells that `score_regulons` has scored.
    key
        The key of the scores in `adata.obsm`.
    thresholds
        Thresholds by regulon name, which replace the fitted ones.
    key_added
        The key of the results. By default, `key` with `binary_` in place of `score_`.

    Returns
    -------
    None, with a boolean DataFrame of cells by regulons in `adata.obsm[key_added]`, and each regulon's `threshold` and
    `rule` in `adata.uns[key_added]["thresholds"]`.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> netmox.score_regulons(adata, netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"]))
    >>> netmox.binarize_activity(adata, thresholds={"SPIB": 0.1})
    >>> adata.uns["binary_aucell"]["thresholds"].loc[["SPI1", "SPIB"], "rule"].tolist()
    ['density_minimum', 'user']
    """
    scores = get_scores(adata, key)
    _require_writable(adata, key_added)
    if key_added == key:
        raise InputError(f"`key_added` must differ from `key`, or the scores in '{key}' would be overwritten.")
    if not isinstance(thresholds, Mapping | pd.Series | None):
        raise InputError(f"`thresholds` must map regulon names to numbers, got a {type(thresholds).__name__}.")
    values = mask_empty_cells(adata, key)
    table = fit_thresholds(values, scores.columns.tolist(), thresholds, resolve_thread_count(threads))
    key_added = key_added or f"binary_{key.removeprefix('score_')}"
    adata.obsm[key_added] = pd.DataFrame(binarise_scores(values, table), scores.index, scores.columns, copy=False)
    adata.uns[key_added] = {"thresholds": table}


@define_public_function()
def compute_rss(
    adata: AnnData, *, groupby: str = "cell_type", key: str = "score_aucell", threads: int | None = None
) -> DataFrame:
    """Compute pySCENIC's regulon specificity score (RSS) of each regulon for each label.

    It is 1 minus the Jensen-Shannon distance between a regulon's scores and the label's indicator, each scaled to sum
    to 1 over the cells. It grows with the label's cell count, so compare it within a label only.

    Parameters
    ----------
    adata
        Cells that `score_regulons` has scored.
    groupby
        The column of `adata.obs` with the labels.
    key
        The key of the scores in `adata.obsm`. A negative score counts as 0.

    Returns
    -------
    A DataFrame of labels by regulons.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> netmox.score_regulons(adata, netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"]))
    >>> netmox.compute_rss(adata, groupby="bulk_labels").loc["CD19+ B"].idxmax()
    'SPIB'
    """
    scores, labels = get_scores(adata, key), pd.Series(get_labels(adata, groupby, MAX_VALUE_COUNTS["cell_type"]))
    return compute_label_rss(
        mask_empty_cells(adata, key), scores.columns.tolist(), labels, resolve_thread_count(threads)
    )


@define_public_function(
    *RANKING_SECTIONS, exclude={*UNUSED_OPTIONS, *INFERENCE_ONLY_OPTIONS, "contrast", "evidence", "evidence_column"}
)
@limit_blas_threads()
@show_progress()
def rank_regulators(
    adata: AnnData,
    regulons: DataFrame | Mapping[str, Iterable[str]] | str | Path,
    *,
    groupby: str = "cell_type",
    references: str | Path | None = None,
    tfs: str | Path | Iterable[str] | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.RankRegulatorsOptions],
) -> DataFrame:
    """Rank the TFs of each label against all other cells, by expression, regulon activity and motif enrichment.

    Every label has a rank 1, even a random one, so filter on `confident`. With `open_chromatin`, motifs are also
    sought in the peaks that are open in each label.

    Parameters
    ----------
    adata
        Cells with counts or log values in `X`, in a layer or in `raw`. It may be backed, and is not changed.
    regulons
        Regulons in any form that `score_regulons` takes.
    groupby
        The column of `adata.obs` with the labels. For a label that shares its cell types with the other cells, such as
        a condition, the increase that their proportions predict is subtracted.
    references, tfs
        As in `infer_regulons`, and by default those of `regulons`. With neither, only the regulons' TFs are ranked.

    Returns
    -------
    A row per label and expressed TF, as in regulators.tsv: `label`, `regulator`, `rank`, `score`, the evidence such as
    `rss`, and `confident`.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> regulons = netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"])
    >>> regulators = netmox.rank_regulators(adata, regulons, groupby="bulk_labels")
    >>> regulators.query("label == 'CD19+ B' and rank == 1")["regulator"].item()
    'SPIB'
    """
    require_anndata(adata)
    settings, threads = Options(options, RANKING_SECTIONS), resolve_thread_count(threads)
    if len(get_labels(adata, groupby, MAX_VALUE_COUNTS["cell_type"]).categories) < 2:
        raise InputError(f"`groupby` must have at least 2 labels to rank regulators, but '{groupby}' has 1.")
    tf_source = _resolve_tf_source(regulons, references, tfs)
    # Cells that gave no regulon can still be ranked by their TFs' expression and motifs.
    is_empty = bool(tf_source) and isinstance(regulons, pd.DataFrame) and regulons.empty
    edges = None if is_empty else read_user_regulons(regulons)
    if edges and not tf_source:
        log.warning("`references` is not set, so only the regulons' TFs are ranked, and no motif is used")
        tf_source = {"tfs": edges.source_names}
    context = _load_context(tf_source, settings, threads)
    is_cell_type = groupby == (settings[DesignSettings].cell_type_key or find_cell_type_column([groupby]))
    design = {"cell_type_key": groupby} if is_cell_type else {"group_by": [groupby]}
    study = open_study(adata, context.vocabulary, {**options, **design}, threads)
    partition = "cell_type" if is_cell_type else "group"
    table = pd.DataFrame()
    if edges:
        table = inference.copy_enrichment(regulons, align_regulons(edges, study, context.vocabulary, settings))
    priors = _measure_peaks(context, study, settings, threads)
    regulators = rank_study_regulators(study, table, priors.motifs, threads, priors)
    regulators = regulators[regulators["partition"] == partition].reset_index(drop=True)
    if is_cell_type:
        return regulators
    labels = {name: values[groupby] for name, values in zip(study.group_names, study.group_labels, strict=True)}
    return regulators.assign(label=regulators["label"].map(labels))  # Replaces each group's directory name.


@define_public_function(*COMPARISON_SECTIONS, exclude=UNUSED_OPTIONS | INFERENCE_ONLY_OPTIONS)
@limit_blas_threads()
@show_progress()
def compare_activity(
    adata: AnnData,
    regulons: DataFrame | Mapping[str, Iterable[str]] | str | Path,
    *,
    contrast: str | None = None,
    references: str | Path | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.CompareActivityOptions],
) -> DataFrame:
    """Compare each regulon's activity between conditions or timepoints, at equal depth and cell-type composition.

    The test is over the replicates in `sample_key`. Without them there are effect sizes but no p-values, and a warning.

    Parameters
    ----------
    adata
        Cells with counts or log values in `X`, in a layer or in `raw`. It may be backed, and is not changed.
    regulons
        Regulons in any form that `score_regulons` takes.
    contrast
        "COLUMN:REFERENCE". Each other value of the column is compared with the reference, within each value of
        `group_by`. Set this, or `timepoint_key` to compare each timepoint with the previous one.
    references
        As in `score_regulons`.

    Returns
    -------
    A row per comparison and regulon, as in contrasts.tsv: `level`, `reference`, `within`, `regulon`, `effect_size` in
    standard deviations of cells, `p`, `fdr`, and `changed`, which is "up", "down" or empty.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> regulons = netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"])
    >>> contrasts = netmox.compare_activity(adata, regulons, contrast="bulk_labels:CD19+ B")
    >>> contrasts.query("level == 'CD14+ Monocyte' and regulon == 'SPI1'")["changed"].item()
    'up'
    """
    require_anndata(adata)
    values = {**options, "contrast": contrast}
    settings, threads = Options(values, COMPARISON_SECTIONS), resolve_thread_count(threads)
    if not (contrast or settings[GroupSettings].timepoint_key):
        raise InputError("Set --contrast, such as 'condition:control', or --timepoint-key.")
    edges, resolver = load_regulons(regulons, references)
    study = open_study(adata, resolver, values, threads)
    scorer = RegulonScorer(align_regulons(edges, study, resolver, settings), study.genes.names)
    tables = compare_study_groups("adata", study, study, scorer, threads, compares_edges=False)
    notes = _list_comparison_notes(tables["comparisons"]) if tables else []
    if "contrasts" not in tables:
        raise InputError(f"No two groups can be compared. {' '.join(notes) or 'Only one group has enough cells.'}")
    for note in notes:
        log.warning("%s", respell_options(note, ""))
    return tables["contrasts"].reset_index(drop=True)


def _require_writable(adata: AnnData, key_added: str | None) -> None:
    if key_added and (not isinstance(key_added, str) or "/" in key_added):
        raise InputError(f"`key_added` must be a string with no /, which `write_h5ad` rejects, got {key_added!r}.")
    if adata.is_view and adata.isbacked:
        raise InputError("`adata` is a view of a backed AnnData, which cannot store results. Call `to_memory()` on it.")


def _resolve_tf_source(
    regulons: RegulonInput | None, references: str | Path | None, tfs: str | Path | Iterable[str] | None
) -> dict[str, Any]:
    """Return {"references": path} or {"tfs": names}, from the arguments or else `regulons.attrs`. It may be empty."""
    if references is not None and tfs is not None:
        raise InputError("Give --references or --tfs, not both.")
    if references is not None:
        return {"references": str(expand_user_path(references).absolute())}
    if tfs is not None:
        return {"tfs": resolve_tfs(tfs)}
    attributes = regulons.attrs if isinstance(regulons, pd.DataFrame) else {}
    return {name: attributes[name] for name in ("references", "tfs") if name in attributes}


def _load_context(tf_source: Mapping[str, Any], options: Options, threads: int) -> RunContext:
    """Load the TFs and priors for inferring regulons. `tf_source` has the key "references" or "tfs"."""
    if "references" in tf_source:
        return load_run_context(Path(tf_source["references"]), ["fusion_local"], options, threads)
    return create_context_without_references(tf_source["tfs"], ["fusion_local"], options, threads)


def _measure_peaks(context: RunContext, study: StreamedStudy, options: Options, threads: int) -> Priors:
    """Return the priors of `context`, with the measurements of any peak matrix in the cells of `study`."""
    if not context.priors.peak_links:
        return context.priors
    from netmox.workflow.steps.peaks import measure_study_peaks

    priors, warnings = measure_study_peaks(context.priors, study, study, options, threads)
    for warning in warnings:
        log.warning("%s", respell_options(warning, ""))
    return priors


def load_regulons(regulons: RegulonInput, references: str | Path | None) -> tuple[EdgeList, GeneSymbolResolver]:
    """Read `regulons`, with the gene symbols of `references` or else of the references that they were inferred with.

    With neither, the regulons' genes select the axis and the column of a matrix that hold its gene names.
    """
    edges, tf_source = read_user_regulons(regulons), _resolve_tf_source(regulons, references, None)
    if "references" in tf_source:
        return edges, ReferenceDirectory(tf_source["references"]).vocabulary
    # Species-specific symbols are omitted, so that the species check lets human regulons score mouse cells.
    symbols = [gene for gene in edges.genes if not any(marker.fullmatch(gene) for marker in SPECIES_MARKERS.values())]
    return edges, GeneSymbolResolver(symbols if symbols and not are_ensembl_ids(edges.genes) else edges.genes)


def align_regulons(edges: EdgeList, study: StreamedStudy, resolver: GeneSymbolResolver, options: Options) -> DataFrame:
    """Return the `edges` with measured targets, and warn of the regulons that are left with too few."""
    settings = options[RegulonSettings]
    table = inference.align_user_regulons(edges, study.genes, resolver.aliases, settings)
    if dropped_names := sorted(set(edges.source_names) - set(table["source"])):
        problem = f"fewer than {settings.regulon_min_targets} measured targets (regulon_min_targets)"
        log.warning("Skipped the regulons with %s: %s", problem, format_names(dropped_names))
    return table


def _compute_ulm_scores(study: StreamedStudy, scorer: RegulonScorer, threads: int) -> np.ndarray:
    """Return the ULM t-values of the kept cells of `study`, as cells x the regulons of `scorer`."""
    scores = np.empty((study.shape[0], len(scorer.names)), np.float32)

    def score_block(block: CsrBlock, _: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows, scorer.score_cells(block.to_csr(study.shape[1]))

    for rows, block_scores in map_blocks(study, score_block, threads=threads, description="Regulon activity"):
        scores[rows] = block_scores
    return scores


def _list_comparison_notes(comparisons: DataFrame) -> list[str]:
    """List each distinct note of `comparisons`, the rows of comparisons.tsv, after the groups that it concerns."""
    names = comparisons["level"] + (" in " + comparisons["within"]).where(comparisons["within"] != "", "")
    groups = names.groupby(comparisons["note"].to_numpy(), sort=False)
    return [f"{format_names(group_names, 3)}: {note}" for note, group_names in groups if note]
