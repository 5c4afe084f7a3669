"""Regulons from the cells of all of a dataset's groups, or from the user's file."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from netmox.chromatin.accessibility import apply_measurements
from netmox.core.expression import Expression
from netmox.core.strata import encode_strata
from netmox.io.edges.edge_list import EdgeList, RegulonInput, has_column, read_edges
from netmox.io.symbols import find_symbol_indices
from netmox.methods.fusion.expression_terms import CandidateEdges
from netmox.methods.fusion.fusion import compute_terms, sum_terms
from netmox.preprocessing.group import GeneSet, Group
from netmox.preprocessing.study import Study
from netmox.priors.derived import Priors
from netmox.regulons.comparisons import TIMEPOINT
from netmox.regulons.programs import fit_programs, limit_group_size
from netmox.regulons.selection import compute_specificity, estimate_stability, select_edges
from netmox.runtime.errors import InputError, format_names
from netmox.settings.base import Options
from netmox.settings.fusion import FusionSettings
from netmox.settings.run import CorrelationSettings
from netmox.settings.study import RegulonSettings


def pool_groups(study: Study) -> Group:
    """Return all cells of `study` as one group, in which a TF that is constant within each group can correlate.

    Its `cells` name the samples, whose own effects a pooled `Expression` removes. If `study` has no samples or
    batches, each combination of timepoint and contrast level is one sample.
    """
    cells = study.kept_cells.filter(["group", "sample", "origin", "batch", "batch_family"])
    if list(cells) == ["group"]:
        labels = pd.DataFrame(study.group_labels)
        origins = encode_strata(labels, *dict.fromkeys([TIMEPOINT, *(study.contrast or [])[:1]]))[cells["group"]]
        cells = cells.assign(origin=origins) if np.ptp(origins) else cells
    return Group(study, study.genes, cells.reset_index(drop=True))


def infer_regulons(study: Study, priors: Priors, options: Options, threads: int) -> pd.DataFrame:
    """Return a row per TF and target: the best edges by the terms of `fusion_local` on denoised correlations.

    A TF gets at most as many targets as it has significant positive correlations, so a null study has no regulon.
    A negative correlation mostly marks another cell type, not repression.
    """
    settings, fusion = options[RegulonSettings], options[FusionSettings]
    group = limit_group_size(pool_groups(study), threads)
    expression = Expression(group, **options[CorrelationSettings].model_dump(), is_pooled=True, threads=threads)
    programs = fit_programs(expression, fusion.fusion_max_fdr, settings.regulon_min_targets)
    del expression  # Frees its matrices.
    denoised, pairs = programs.denoised_expression, np.flatnonzero(programs.is_candidate)
    tfs, targets = (indices.astype(np.int32) for indices in denoised.split_pairs(pairs))
    edges = CandidateEdges(denoised, pairs, tfs, targets, denoised.r.take(pairs))
    # The PPI terms carry literature bias, and crowding changes no order within a TF.
    terms, labels = compute_terms(edges, replace(apply_measurements(priors), ppi=None), fusion, with_crowding=False)
    scores = sum_terms(terms)
    kept = select_edges(tfs, targets, scores, programs.significant_counts, settings)
    stability = estimate_stability(programs, edges, scores, settings, fusion.fusion_correlation)
    specificity = compute_specificity(targets, scores)[kept]
    weights = (np.logaddexp(0, scores[kept]) * specificity).astype(np.float32)
    names, pairs = np.array(denoised.names, dtype=object), pairs[kept]
    table = pd.DataFrame(
        {
            "source": names[denoised.tfs[tfs[kept]]],
            "target": names[targets[kept]],
            "weight": np.maximum(weights, np.finfo(np.float32).tiny),
            "r": programs.r.take(pairs),
            "r_denoised": edges.r[kept],
            "significant": programs.is_significant.take(pairs),
            "stability": stability[kept],
            "specificity": specificity,
            **{name: values[kept] for name, values in {**terms, **labels}.items()},
        }
    )
    return table.sort_values(["source", "weight"], ascending=[True, False], kind="stable", ignore_index=True)


def align_user_regulons(
    edges: EdgeList, genes: GeneSet, aliases: Mapping[str, str], settings: RegulonSettings
) -> pd.DataFrame:
    """Return the `edges` whose target is measured, spelled as in `genes`. A TF does not have to be measured."""
    symbols = [aliases.get(name.upper(), name) for name in edges.genes]
    by_name, by_symbol = find_symbol_indices(edges.genes, genes.names), find_symbol_indices(symbols, genes.symbols)
    targets = np.where(by_name >= 0, by_name, by_symbol)[edges.targets]
    sources = np.array(edges.genes, dtype=object)[edges.sources]
    table = pd.DataFrame({"source": sources, "target": np.array(genes.names, dtype=object)[targets]})
    # Scores that come from ranks or p-values are not all positive, and are not weights.
    magnitudes = edges.scores if (edges.scores > 0).all() else np.ones(len(targets))
    weights = magnitudes if edges.is_negative is None else np.where(edges.is_negative, -magnitudes, magnitudes)
    table = table.assign(weight=weights)[(targets >= 0) & np.array(genes.is_measured)[targets]]
    table = _drop_small_regulons(table.drop_duplicates(["source", "target"]), settings)
    if table.empty:
        raise InputError(
            f"{edges.label} has no regulon with {settings.regulon_min_targets} measured targets "
            f"(--regulon-min-targets). Its targets look like {format_names(np.array(edges.genes)[edges.targets[:3]])}, "
            f"and the measured genes like {format_names(genes.names[-3:])}."
        )
    return table


def copy_enrichment(regulons: RegulonInput, aligned: pd.DataFrame) -> pd.DataFrame:
    """Return `aligned` with each TF's `from_enrichment` in the user's `regulons`, if they have that column."""
    if not has_column(regulons, "from_enrichment"):
        return aligned
    edges = read_edges(regulons, score_column="from_enrichment", rank_by="highest")
    by_source = pd.Series(edges.scores).groupby(np.array(edges.genes, dtype=object)[edges.sources]).first()
    return aligned.assign(from_enrichment=aligned["source"].map(by_source))


def _drop_small_regulons(edges: pd.DataFrame, settings: RegulonSettings) -> pd.DataFrame:
    return edges[edges.groupby("source")["target"].transform("size") >= settings.regulon_min_targets]
