"""Validated access to the labels and scores that an AnnData holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from netmox.preprocessing.labels import CellTables
from netmox.runtime.errors import InputError, format_suggestion


def require_anndata(adata: object) -> None:
    if not isinstance(adata, AnnData):
        advice = ' For a MuData, pass one modality, such as `mdata["rna"]`.' if hasattr(adata, "mod") else ""
        raise InputError(f"`adata` must be an AnnData, got an object of type {type(adata).__name__}.{advice}")


def get_scores(adata: AnnData, key: str) -> pd.DataFrame:
    """Return `adata.obsm[key]`, and raise InputError unless it is a numeric DataFrame with a column per regulon."""
    require_anndata(adata)
    if key not in adata.obsm:
        names = [name for name, value in adata.obsm.items() if isinstance(value, pd.DataFrame)]
        advice = format_suggestion(str(key), names) if names else "Call `netmox.score_regulons` first."
        raise InputError(f"`adata.obsm` has no entry '{key}'. {advice}")
    scores = adata.obsm[key]
    if not isinstance(scores, pd.DataFrame) or scores.empty or not all(dtype.kind in "biuf" for dtype in scores.dtypes):
        raise InputError(f"`adata.obsm['{key}']` must be a numeric DataFrame of cells by regulons.")
    return scores


def mask_empty_cells(adata: AnnData, key: str) -> np.ndarray:
    """Return the scores under `key` with NaN for the cells that had no counts, which a run's statistics leave out."""
    values, details = get_scores(adata, key).to_numpy(), adata.uns.get(key)
    names = details.get("empty_cells", []) if isinstance(details, Mapping) else []
    is_empty = adata.obs_names.isin(names) & ~values.any(axis=1)
    return np.where(is_empty[:, None], np.float32(np.nan), values) if is_empty.any() else values


def get_labels(adata: AnnData, groupby: str, max_count: int) -> pd.Categorical:
    """Return the column `groupby` of `adata.obs` as at most `max_count` text labels, in the order of a run's tables."""
    if not isinstance(groupby, str):
        raise InputError(f"`groupby` must name one column of `adata.obs`, got {groupby!r}.")
    labels = CellTables([adata.obs], ["adata"]).get_labels(groupby).remove_unused_categories()
    if not 0 < (count := len(labels.categories)) <= max_count:
        raise InputError(f"`groupby` must have 1 to {max_count:,} labels, but '{groupby}' has {count:,}.")
    return labels


def format_obsm_columns(scores: pd.DataFrame) -> pd.DataFrame:
    """Replace each slash in the regulon names of `scores`, since `write_h5ad` refuses a column name with one."""
    names = pd.Index([name.replace("/", "_") for name in scores.columns], object)
    if names.has_duplicates:
        raise InputError(f"Two regulons are named {names[names.duplicated()][0]} once / is replaced by _. Rename one.")
    return scores.set_axis(names, axis="columns")
