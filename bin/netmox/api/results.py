"""A finished run's tables and per-cell scores, as pandas objects."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import anndata

from netmox.api.annotations import format_obsm_columns, require_anndata
from netmox.api.signatures import define_public_function
from netmox.io.results.layout import AUCELL_FILE, REPORT_PATH, get_study_directory
from netmox.io.results.reader import Results
from netmox.runtime.errors import InputError, format_names, format_suggestion, translate_input_errors

if TYPE_CHECKING:
    from anndata import AnnData
    from pandas import DataFrame, Index

ULM_FILE = "activity.h5ad"


class DatasetResults:
    """The results of one dataset of a run, which `netmox.load_results` returns.

    Each table is read when it is accessed, and is empty if the run did not write it.
    """

    def __init__(self, stored: Results, dataset: str) -> None:
        self._stored, self._dataset = stored, dataset

    def __repr__(self) -> str:
        names = ", ".join(name for name in vars(type(self)) if not name.startswith("_"))
        return f"Results of the dataset '{self._dataset}' in {self._stored.path}: {names}"

    @property
    def regulons(self) -> DataFrame:
        """The regulons, as `infer_regulons` returns them."""
        return self._stored.read_analysis("regulons", self._dataset)

    @property
    def regulators(self) -> DataFrame:
        """The ranked TFs of each cell type and group, as `rank_regulators` returns them."""
        return self._stored.read_analysis("regulators", self._dataset)

    @property
    def contrasts(self) -> DataFrame:
        """The changes in activity, as `compare_activity` returns them."""
        return self._stored.read_analysis("contrasts", self._dataset)

    @property
    def network(self) -> DataFrame:
        """The network of all the dataset's cells, best edge first."""
        return self._stored.read_analysis("network", self._dataset)

    @property
    def networks(self) -> DataFrame:
        """A row per network of a group, with the `group` and `method` that `read_network` takes."""
        return self._select_dataset(self._stored.networks)

    @property
    def metrics(self) -> DataFrame:
        """Each network's precision on the known edges, beside its controls."""
        return self._select_dataset(self._stored.read_table("evaluation/metrics"))

    @property
    def warnings(self) -> list[str]:
        """The warnings of the whole run."""
        return self._stored.manifest["warnings"]

    @property
    def report_path(self) -> Path:
        """The path of report.html."""
        return self._stored.path / REPORT_PATH

    @translate_input_errors
    def read_network(self, group: str = "all", method: str = "fusion") -> DataFrame:
        """Read the edges that `method` inferred for `group`. A dataset that was not split has the one group "all"."""
        for parameter, value in (("group", group), ("method", method)):
            if value not in (choices := self.networks[parameter].unique().tolist()):
                raise InputError(
                    f"The run has no network of the {parameter} '{value}'. {format_suggestion(value, choices)}"
                )
        return self._stored.read_network(self._dataset, group, method)

    @translate_input_errors
    def annotate_cells(self, adata: AnnData) -> None:
        """Store the run's `score_aucell`, `binary_aucell` and `score_ulm` in `adata.obsm`, matched by cell name.

        It is an error if the run did not score one of the cells, so no row is missing.
        """
        require_anndata(adata)
        directory = self._stored.path / get_study_directory(self._dataset)
        if not (directory / ULM_FILE).exists():
            raise InputError(f"The run in {self._stored.path} scored no regulon in the dataset {self._dataset}.")
        ulm = anndata.read_h5ad(directory / ULM_FILE)
        names = self._match_cells(ulm.obs, adata.obs_names)
        tables = {"score_ulm": ulm.to_df().fillna(0)}
        if (directory / AUCELL_FILE).exists():  # Results of 0.3 have none.
            aucell = anndata.read_h5ad(directory / AUCELL_FILE)
            tables |= {"score_aucell": aucell.to_df(), "binary_aucell": aucell.to_df("binary").astype(bool)}
            adata.uns["binary_aucell"] = {"thresholds": aucell.var[["threshold", "rule"]]}
        for key, table in tables.items():
            zero = False if key == "binary_aucell" else 0
            adata.obsm[key] = format_obsm_columns(table).reindex(names, fill_value=zero).set_axis(adata.obs_names)

    def _select_dataset(self, table: DataFrame) -> DataFrame:
        return table[table["dataset"] == self._dataset].reset_index(drop=True)

    def _match_cells(self, cells: DataFrame, names: Index) -> Index:
        """Return the run's unique name for each cell in `names`. Raise InputError if one has no scores in `cells`."""
        if names.has_duplicates and cells["barcode"].tolist() != names.tolist():
            raise InputError(
                "`adata.obs_names` has duplicates and differs from the run's input, so it cannot be matched."
            )
        unique_names = anndata.utils.make_index_unique(names)
        # Without cell QC, too_few_genes marks only the cells with no counts, which score 0.
        scored_fates = ["cells_kept", *(["too_few_genes"] if self._stored.settings.get("no_cell_qc") else [])]
        if len(unscored_names := names[~unique_names.isin(cells.index[cells["fate"].isin(scored_fates)])]):
            raise InputError(
                f"The run has no scores for {len(unscored_names):,} of the {len(names):,} cells, such as "
                f"{format_names(unscored_names, 3)}: it removed them, or did not read them (its first cell is "
                f"{cells.index[0]}). `netmox.score_regulons(adata, results.regulons)` scores every cell."
            )
        return unique_names


@define_public_function()
def load_results(outdir: str | Path, *, dataset: str | None = None) -> DatasetResults:
    """Open the results of a finished run, whether Python, the command line or Nextflow wrote them.

    Parameters
    ----------
    outdir
        The run's output directory.
    dataset
        The dataset to open, if the run has several.

    Returns
    -------
    The dataset's tables, and a method that adds its scores to an AnnData.

    Examples
    --------
    >>> import anndata
    >>> results = netmox.load_results("demo")
    >>> results.read_network("D6", "fusion").columns[:3].tolist()
    ['source', 'target', 'weight']
    >>> adata = anndata.read_h5ad("demo/simulated_input/simulated.h5ad")
    >>> netmox.score_regulons(adata, results.regulons)
    """
    stored = Results.open_finished(outdir)
    names = stored.groups["dataset"].unique().tolist()
    if dataset is None and len(names) > 1:
        raise InputError(f"The run in {outdir} has several datasets. Set `dataset` to one of: {format_names(names)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"The run in {outdir} has no dataset '{dataset}'. {format_suggestion(str(dataset), names)}")
    return DatasetResults(stored, names[0] if dataset is None else dataset)
