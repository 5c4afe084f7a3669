"""The plot functions. Each draws on `ax` or on a new pyplot figure, and returns matplotlib axes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from netmox.api.annotations import get_labels, get_scores
from netmox.api.signatures import define_public_function
from netmox.io.edges.edge_list import read_edges
from netmox.plotting import regulon_plots
from netmox.runtime.errors import InputError, format_names, format_suggestion

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence
    from pathlib import Path

    from anndata import AnnData
    from matplotlib.axes import Axes
    from pandas import DataFrame

MAX_LABELS, MAX_PANELS, DEFAULT_HUB_COUNT = 200, 36, 6
RANKING_COLUMNS = ("partition", "label", "regulator", "rank", "score", "detection_fraction", "confident")
CONTRAST_COLUMNS = ("within", "level", "reference", "regulon", "effect_size", "fdr", "changed")
SCORE_LABELS = {"score_aucell": "AUCell", "score_ulm": "ULM t-value"}
BASIS_LABELS = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PC"}


@define_public_function()
def plot_activity_heatmap(
    adata: AnnData,
    regulons: DataFrame | Sequence[str] | None = None,
    *,
    groupby: str = "cell_type",
    key: str = "score_aucell",
    top_count: int = 3,
    ax: Axes | None = None,
) -> Axes:
    """Plot each regulon's mean activity by label, in standard deviations of cells from the mean of all cells.

    Parameters
    ----------
    adata
        Cells that `score_regulons` has scored.
    regulons
        The names of the regulons to show, or a table of `rank_regulators`, whose confident TFs are shown in their
        order. By default, or among a table of `infer_regulons`, each label's most specifically active regulons.
    groupby
        The column of `adata.obs` with the labels.
    key
        The key of the scores in `adata.obsm`. With binary activity, the plot shows the fraction of active cells.
    top_count
        The number of regulons per label, unless `regulons` names them.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> netmox.score_regulons(adata, netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"]))
    >>> netmox.plot_activity_heatmap(adata, groupby="bulk_labels").figure.savefig("heatmap.pdf")
    """
    scores, labels = get_scores(adata, key), get_labels(adata, groupby, MAX_LABELS)
    _require_positive(top_count)
    if isinstance(regulons, pd.DataFrame) and "source" in regulons:
        scores, regulons = scores.loc[:, scores.columns.isin(regulons["source"])], None
        if scores.empty:
            raise InputError(f"No source of `regulons` has scores in '{key}'.")
    means = scores.groupby(labels, observed=True).mean().T
    z_scores = means.sub(scores.mean(), axis="index").div(scores.std(ddof=0).clip(lower=1e-6), axis="index")
    if regulons is None:
        best = pd.DataFrame({"label": z_scores.fillna(0).to_numpy().argmax(axis=1), "z": z_scores.max(axis=1)})
        names = (
            best.sort_values(["label", "z"], ascending=[True, False]).groupby("label").head(top_count).index.tolist()
        )
    elif isinstance(regulons, pd.DataFrame):
        ranked = _select_ranked_rows(regulons, means.columns)
        ranked = ranked[ranked["confident"] & ranked["regulator"].isin(scores.columns)]
        if not (names := ranked.groupby("label").head(top_count)["regulator"].unique().tolist()):
            raise InputError(f"`regulons` has no confident TF with scores in '{key}' for the labels in '{groupby}'.")
    else:
        names = _select_names(regulons, scores.columns, "regulon")
    is_binary = (scores.dtypes == "bool").all()
    return regulon_plots.draw_activity_heatmap((means if is_binary else z_scores).loc[names], ax, is_fraction=is_binary)


@define_public_function()
def plot_activity_embedding(
    adata: AnnData,
    regulons: str | Sequence[str],
    *,
    basis: str = "umap",
    key: str = "score_aucell",
    groupby: str | None = None,
    ax: Axes | None = None,
) -> Axes | list[Axes]:
    """Plot an embedding of the cells, colored by a regulon's activity.

    Parameters
    ----------
    adata
        Cells that `score_regulons` has scored.
    regulons
        The name of a regulon, or several names for a panel each.
    basis
        The key of the embedding in `adata.obsm`, with or without its prefix `X_`.
    key
        The key of the scores, or of the binary activity, in `adata.obsm`.
    groupby
        A column of `adata.obs`, for one more panel that shows its labels.
    ax
        The axes to draw one regulon on.

    Returns
    -------
    The axes for one name. For a list of names, or with `groupby`, a list of axes.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> netmox.score_regulons(adata, netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"]))
    >>> [ax.get_title() for ax in netmox.plot_activity_embedding(adata, ["SPI1", "SPIB"])]
    ['SPI1', 'SPIB']
    """
    scores = get_scores(adata, key)
    columns = [scores[name] for name in _select_names(regulons, scores.columns, "regulon")]
    columns += [pd.Series(get_labels(adata, groupby, MAX_LABELS), name=groupby)] if groupby else []
    if len(columns) > (limit := MAX_PANELS if ax is None else 1):
        problem = f"`regulons` and `groupby` need {len(columns)} panels"
        raise InputError(f"{problem}, expected at most {limit}{'' if ax is None else ' with `ax`'}.")
    if not (basis_key := next((name for name in (f"X_{basis}", basis) if name in adata.obsm), None)):
        raise InputError(
            f"`adata.obsm` has no embedding '{basis}', only {format_names(adata.obsm)}. Set `basis`, or call "
            "`scanpy.tl.umap` first."
        )
    if (coordinates := np.asarray(adata.obsm[basis_key])).shape[1:] < (2,):
        raise InputError(f"The embedding '{basis_key}' must be a dense array with at least 2 columns.")
    basis_label = BASIS_LABELS.get(basis_key.removeprefix("X_"), basis)
    panels = regulon_plots.create_panels(len(columns)) if ax is None else [ax]
    for values, axes in zip(columns, panels, strict=True):
        regulon_plots.draw_embedding(coordinates, basis_label, values, SCORE_LABELS.get(key, key), axes)
    return panels[0] if isinstance(regulons, str) and not groupby else panels


@define_public_function()
def plot_regulator_ranking(
    regulators: DataFrame, label: str | None = None, *, top_count: int | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the leading regulators: of one label as bars, or the confident ones of all labels as a dot plot.

    Parameters
    ----------
    regulators
        A table of `rank_regulators`. Of a run's table, the dot plot shows the cell types if there are any.
    label
        The cell type or group to show.
    top_count
        The number of regulators per label. By default, 15 for one label, and 3 in the dot plot.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> regulons = netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"])
    >>> regulators = netmox.rank_regulators(adata, regulons, groupby="bulk_labels")
    >>> netmox.plot_regulator_ranking(regulators, "CD19+ B").get_yticklabels()[0].get_text()
    'SPIB'
    """
    top_count = _require_positive((3 if label is None else 15) if top_count is None else top_count)
    _require_table(regulators, "rank_regulators", RANKING_COLUMNS)
    labels = regulators["label"].astype(str).unique()
    rows = _select_ranked_rows(regulators, labels if label is None else _select_names(str(label), labels, "label"))
    if label is not None:
        rows = rows.head(top_count).set_index("regulator")
        scores = rows["score"].rename("Regulator score")
        return regulon_plots.draw_bars(scores, rows["confident"], ("Confident", "Not confident"), str(label), ax)
    if not len(names := rows[rows["confident"]].groupby("label").head(top_count)["regulator"].unique()):
        raise InputError("No label has a confident regulator. Set `label` to plot one label's ranking regardless.")
    rows = rows.assign(score=(rows["score"] / rows.groupby("label")["score"].transform("max")).fillna(0))
    scores, fractions = (
        rows.pivot(index="regulator", columns="label", values=column).loc[names, rows["label"].unique()]
        for column in ("score", "detection_fraction")
    )
    return regulon_plots.draw_dot_plot(scores, fractions, ax)


@define_public_function()
def plot_contrast(contrasts: DataFrame, *, top_count: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the regulons whose activity differs most: as bars for one comparison, and as a heatmap for several.

    A regulon that is marked as `changed` has a colored bar, or a dot in the heatmap.

    Parameters
    ----------
    contrasts
        A table of `compare_activity`, or some of its rows.
    top_count
        The number of regulons to show. Half are those that gain most, and half those that lose most.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scanpy as sc
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> regulons = netmox.infer_regulons(adata, tfs=["SPI1", "SPIB", "IRF8", "HES4"])
    >>> contrasts = netmox.compare_activity(adata, regulons, contrast="bulk_labels:CD19+ B")
    >>> netmox.plot_contrast(contrasts.query("level == 'Dendritic'")).get_title()
    'Dendritic vs CD19+ B (no test)'
    """
    _require_positive(top_count)
    _require_table(contrasts, "compare_activity", CONTRAST_COLUMNS)
    title, comparisons = _name_comparisons(contrasts)
    rows = contrasts.assign(comparison=comparisons, changed=contrasts["changed"].isin(["up", "down"]))
    effects, is_changed = (
        rows.pivot(index="regulon", columns="comparison", values=column)[comparisons.unique()]
        for column in ("effect_size", "changed")
    )
    gaining = effects.max(axis=1).nlargest(-(-top_count // 2)).index
    names = gaining.append(effects.min(axis=1).drop(gaining).nsmallest(top_count // 2).index[::-1])
    effects, is_changed = effects.loc[names], is_changed.loc[names].isin([True])
    if effects.shape[1] > 1:
        return regulon_plots.draw_contrast_heatmap(effects, is_changed, title, ax)
    bars = effects.iloc[:, 0].rename(regulon_plots.EFFECT_LABEL)
    return regulon_plots.draw_bars(bars, is_changed.iloc[:, 0], ("Up", "Not changed"), effects.columns[0], ax)


@define_public_function()
def plot_network(
    edges: DataFrame | Mapping[str, Iterable[str]] | str | Path,
    regulators: str | Sequence[str] | None = None,
    *,
    top_count: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot some regulators with their strongest targets. An edge with a negative weight is dashed.

    Parameters
    ----------
    edges
        A network, or regulons in any form that `score_regulons` takes.
    regulators
        The TFs to show. By default, the six whose strongest edges have the largest total weight.
    top_count
        The number of targets per regulator.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> ax = netmox.plot_network({"SPI1": ["LYZ", "CSF1R", "CD14"], "CEBPB": ["CD14", "IL1B"]})
    >>> sorted(text.get_text() for text in ax.texts)
    ['CD14', 'CEBPB', 'CSF1R', 'IL1B', 'LYZ', 'SPI1']
    """
    _require_positive(top_count)
    if not len((edge_list := read_edges(edges)).scores):
        raise InputError(f"{edge_list.label} has no edge to plot.")
    genes, signs = (
        np.array(edge_list.genes, object),
        1 if edge_list.is_negative is None else 1 - 2 * edge_list.is_negative,
    )
    columns = {"source": edge_list.sources, "target": edge_list.targets, "score": edge_list.scores, "weight": signs}
    top_edges = (
        pd.DataFrame(columns).sort_values("score", ascending=False, kind="stable").groupby("source").head(top_count)
    )
    top_edges = top_edges.assign(source=genes[top_edges["source"]], target=genes[top_edges["target"]])
    strengths = top_edges.groupby("source")["score"].sum()
    if regulators is None:
        regulators = strengths.nlargest(DEFAULT_HUB_COUNT).index.tolist()
    names = _select_names(regulators, strengths.index, "regulator")
    return regulon_plots.draw_network(top_edges.set_index("source").loc[names].reset_index(), ax)


def _name_comparisons(contrasts: DataFrame) -> tuple[str, pd.Series]:
    """Return the title that several comparisons in `contrasts` share, if any, and the name of each row's comparison."""
    keys = contrasts[["level", "reference", "within"]].astype(object).fillna("").astype(str)
    pairs, notes = keys["level"] + " vs " + keys["reference"], np.where(contrasts["fdr"].isna(), " (no test)", "")
    if keys["within"].nunique() > 1 and pairs.nunique() == 1:
        return pairs.iloc[0], keys["within"] + notes
    return "", pairs + (", " + keys["within"]).where(keys["within"] != "", "") + notes


def _select_names(names: str | Iterable[str], choices: Collection[str], noun: str) -> list[str]:
    """Return the distinct `names`, and raise InputError unless there is one and all are among `choices`."""
    if isinstance(names, pd.DataFrame) or not isinstance(names, Iterable):
        raise InputError(f"Expected the name of a {noun} or a list of names, got a {type(names).__name__}.")
    if not (names := [names] if isinstance(names, str) else list(dict.fromkeys(names))):
        raise InputError(f"Expected the name of at least one {noun}, got none.")
    for name in names:
        if name not in choices:
            raise InputError(f"There is no {noun} '{name}'. {format_suggestion(str(name), map(str, choices))}")
    return names


def _select_ranked_rows(regulators: DataFrame, labels: Iterable[str]) -> DataFrame:
    """Return the rows of `regulators` for `labels`, in their order and by rank, from the first partition with any."""
    _require_table(regulators, "rank_regulators", RANKING_COLUMNS)
    rows = regulators.astype({"label": str, "confident": bool})
    rows = rows.assign(order=pd.Index(labels).get_indexer(rows["label"])).query("order >= 0")
    return rows[rows["partition"].isin(rows["partition"].iloc[:1])].sort_values(["order", "rank"])


def _require_table(table: Any, function_name: str, columns: Sequence[str]) -> None:
    """Raise InputError unless `table` has rows, and the `columns` that the function `function_name` returns."""
    if missing := [name for name in columns if not isinstance(table, pd.DataFrame) or name not in table]:
        raise InputError(f"Expected a table from `{function_name}`, but it lacks the columns {format_names(missing)}.")
    if table.empty:
        raise InputError(f"The table from `{function_name}` has no rows to plot.")


def _require_positive(top_count: int) -> int:
    if not isinstance(top_count, int | np.integer) or top_count < 1:
        raise InputError(f"`top_count` must be a positive integer, got {top_count!r}.")
    return top_count
