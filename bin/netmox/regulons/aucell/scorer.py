"""The AUCell scorer of a table of regulons."""

import logging

import numpy as np
import pandas as pd

from netmox.core.aucell import AucellScorer
from netmox.preprocessing.group import GeneSet
from netmox.regulons.detection import locate_tfs
from netmox.runtime.errors import InputError, format_names
from netmox.settings.base import Options
from netmox.settings.study import AucellSettings, RegulonSettings

log = logging.getLogger(__name__)


def list_members(regulons: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `regulons` (source, target, weight) that AUCell scores. AUCell has no negative weights.

    They are the activated targets, and each TF in its own regulon with the regulon's mean absolute weight.
    """
    edges = regulons[["source", "target"]].astype(object).assign(weight=regulons.get("weight", 1.0))
    edges = edges.astype({"weight": np.float64})  # As in a user's table, so that both give the same scores.
    tfs = edges["weight"].abs().groupby(edges["source"]).mean().reset_index()
    members = pd.concat([edges[edges["weight"] > 0], tfs.assign(target=tfs["source"])], ignore_index=True)
    return members.drop_duplicates(["source", "target"])


def create_regulon_scorer(regulons: pd.DataFrame, genes: GeneSet, options: Options) -> AucellScorer:
    """Return the scorer that a run uses, for `regulons` whose targets are measured and spelled as in `genes`."""
    settings, min_targets = options[AucellSettings], options[RegulonSettings].regulon_min_targets
    members = list_members(_select_activating_regulons(regulons, min_targets))
    tfs = members["target"][is_tf := members["source"] == members["target"]]
    indices = locate_tfs(tfs.tolist(), genes)
    members.loc[is_tf, "target"] = np.where(indices >= 0, np.array(genes.names, object)[indices], tfs)
    return AucellScorer(
        members,
        genes.names,
        auc_threshold=settings.auc_threshold,
        weighted=not settings.aucell_unweighted,
        min_measured_fraction=0,
        is_measured=genes.is_measured,
    )


def _select_activating_regulons(regulons: pd.DataFrame, min_targets: int) -> pd.DataFrame:
    """Drop the `regulons` with under `min_targets` activated targets, whose score would be mostly their TF's rank."""
    is_kept = (regulons["weight"] > 0).groupby(regulons["source"]).transform("sum") >= min_targets
    if not is_kept.any():
        raise InputError(
            f"No regulon has {min_targets} activated targets (--regulon-min-targets). Only ULM scores repressed ones."
        )
    if skipped_names := sorted(set(regulons["source"][~is_kept])):
        problem = f"fewer than {min_targets} activated targets, which only ULM scores"
        log.warning("AUCell skipped the regulons with %s: %s", problem, format_names(skipped_names))
    return regulons[is_kept]
