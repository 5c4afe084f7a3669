"""A dataset's stored results in the formats of other tools: a loom for SCope, and a geneRNIB submission."""

from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scipy.sparse

from netmox.io import scope_loom
from netmox.io.files import require_writable_path, write_atomically
from netmox.io.matrix.blocks import MAX_ROW_GAP, CsrBlock
from netmox.io.matrix.embeddings import Embedding
from netmox.io.results.layout import AUCELL_FILE, get_processed_path, get_study_directory
from netmox.io.results.reader import Results
from netmox.io.samplesheet import Sample, read_datasets
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.dataset import Dataset, open_dataset
from netmox.preprocessing.export import build_cell_names
from netmox.regulons.aucell.scorer import list_members
from netmox.runtime.errors import InputError, format_names, format_suggestion
from netmox.settings.base import Options
from netmox.settings.cells import PREPROCESS_SECTIONS, ReadSettings

MAX_GENERNIB_EDGES = 50_000
LABEL_COLUMNS = ["cell_type", "group", "sample", "replicate", "batch"]


def select_dataset(results: Results, name: str) -> str:
    """Return the dataset `name` of `results` or, if `name` is empty, the only one."""
    names = results.groups["dataset"].unique().tolist()
    if name and name not in names:
        raise InputError(f"--dataset '{name}' is not in {results.path}. {format_suggestion(name, names)}")
    if not name and len(names) > 1:
        raise InputError(f"{results.path} has several datasets. Set --dataset to one of: {format_names(names)}.")
    return name or names[0]


def write_genernib(results: Results, dataset: str, output: Path) -> None:
    """Write the best edges of the network of `dataset` as an h5ad file in geneRNIB's layout."""
    if (edges := results.read_analysis("network", dataset)).empty:
        raise InputError(
            f"{results.path / get_study_directory(dataset)} has no edge in network.tsv. A run does not write that file "
            "with --networks-only or `--methods none`."
        )
    edges = edges[["source", "target", "weight"]].head(MAX_GENERNIB_EDGES)
    prediction = (
        edges.astype(str).astype(object).set_axis(edges.index.astype(str).astype(object))
    )  # geneRNIB reads text.
    with write_atomically(output) as path:
        anndata.AnnData(uns={"dataset_id": dataset, "method_id": "netmox", "prediction": prediction}).write_h5ad(path)


def write_loom(results: Results, dataset: str, input: str | Path | None, output: Path, threads: int) -> None:
    """Write the scored cells of `dataset`, with their values in `input` or else in the run's processed file."""
    if not (path := results.path / get_study_directory(dataset) / AUCELL_FILE).exists():
        raise InputError(f"{path} does not exist. A run writes it if it has regulons and no --networks-only.")
    scores = anndata.read_h5ad(path)
    scope_loom.require_loom_capacity(scores.var_names)
    cells = _open_scored_cells(results, dataset, input, scores.obs_names)
    require_writable_path(output, [sample.path for sample in cells.dataset.samples])
    members = list_members(results.read_analysis("regulons", dataset))
    members = members[members["source"].isin(scores.var_names)]
    rows = pd.Index(cells.dataset.genes).get_indexer(members["target"])
    is_member = np.zeros((cells.shape[1], scores.n_vars), bool)
    is_member[rows[rows >= 0], scores.var_names.get_indexer(members["source"][rows >= 0])] = True
    with write_atomically(output) as temporary_path, scope_loom.open_loom(temporary_path, "w") as file:
        scope_loom.write_expression(file, cells, cells.dataset.genes, scores.obs_names, threads)
        scope_loom.write_regulons(file, scores.X, is_member, scores.var["threshold"], {})
        scope_loom.write_embedding(file, *_select_embedding(scores))
        scope_loom.write_labels(file, scores.obs.filter(LABEL_COLUMNS))
        file["attrs/title"] = dataset


@dataclass(frozen=True)
class _PooledRows:
    """A reader of the sorted `rows` of the concatenated samples of `dataset`, with the genes of all of them."""

    dataset: Dataset
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.dataset.genes)

    def read(self, start: int, stop: int) -> CsrBlock:
        parts, rows = [], self.rows[start:stop]
        for matrix, columns in zip(self.dataset.matrices, self.dataset.gene_of_column, strict=True):
            sample_rows, rows = rows[rows < matrix.shape[0]], rows[rows >= matrix.shape[0]] - matrix.shape[0]
            for run in np.split(sample_rows, np.flatnonzero(np.diff(sample_rows) > MAX_ROW_GAP) + 1):
                if len(run):
                    block = matrix.read(int(run[0]), int(run[-1]) + 1)
                    parts.append(block._replace(indices=columns[block.indices]).to_csr(self.shape[1])[run - run[0]])
        stacked = scipy.sparse.vstack(parts, format="csr")
        return CsrBlock.from_arrays(stacked.indptr, stacked.indices, stacked.data)


def _open_scored_cells(results: Results, dataset: str, input: str | Path | None, cell_names: pd.Index) -> _PooledRows:
    """Open the cells `cell_names` of `dataset`, with the options and the gene names by which the run read them."""
    values = {}
    if input is not None:
        datasets = read_datasets(input)
        if len(datasets) > 1 and dataset not in datasets:
            raise InputError(f"--input {input} has no dataset '{dataset}', only {format_names(datasets)}.")
        samples = datasets.get(dataset) or next(iter(datasets.values()))
        values = {name: results.settings.get(name) for name in ReadSettings.model_fields}
    elif (path := results.path / get_processed_path(dataset)).exists():
        samples = [Sample(dataset=dataset, path=path)]
    else:
        raise InputError("--format loom needs the expression values. Set --input to the run's samplesheet or matrix.")
    genes = results.read_gene_fates(dataset)
    pairs = zip(genes["symbol"], genes["aliases"], strict=True)
    aliases = {alias: symbol for symbol, text in pairs for alias in text.split("|") if alias}
    resolver = GeneSymbolResolver(genes["gene"].tolist(), aliases)
    options = Options(values | {"sample_key": "none", "cell_type_key": "none"}, PREPROCESS_SECTIONS)
    cells = open_dataset(samples, resolver, options, quiet=True)
    tables = cells.design.cell_tables
    sample_names = np.repeat([sample.sample for sample in cells.samples], [len(table) for table in tables])
    barcodes = np.concatenate([table.index for table in tables])
    rows = build_cell_names(pd.Series(sample_names), pd.Series(barcodes), len(tables)).get_indexer(cell_names)
    if (rows < 0).any() or (np.diff(rows) < 0).any():
        problem = f"lacks {format_names(cell_names[rows < 0], 3)}" if (rows < 0).any() else "has them in another order"
        raise InputError(f"--input must hold the cells that the run read, but {input} {problem}.")
    return _PooledRows(cells, rows)


def _select_embedding(scores: anndata.AnnData) -> Embedding:
    """Return the user's embedding or, since SCope needs one, the first two principal components of `scores`."""
    for name, coordinates in scores.obsm.items():
        return Embedding(name, np.nan_to_num(coordinates))
    centred = np.pad(scores.X, [(0, 0), (0, 1)])  # With one regulon, the second component is this column of zeros.
    centred -= centred.mean(axis=0)
    return Embedding("PCA of AUCell scores", centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1])
