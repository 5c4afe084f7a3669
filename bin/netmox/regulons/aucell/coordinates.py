"""Each cell's position in the user's embedding and in pseudotime. Between steps it is stored with the study."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.matrix.embeddings import Embedding, read_embedding
from netmox.preprocessing.dataset import Dataset
from netmox.preprocessing.pseudotime import PSEUDOTIME_PREFIX, PSEUDOTIME_ROOT_COLUMN
from netmox.preprocessing.study import Study

log = logging.getLogger(__name__)

COORDINATES_FILE = "coordinates.parquet"
EMBEDDING_COLUMNS = ["x", "y"]


def collect_coordinates(dataset: Dataset, embedding_key: str) -> pd.DataFrame:
    """Return a row per input cell: any pseudotime, and any embedding, whose name is in `attrs["embedding"]`."""
    covariates = dataset.design.covariates
    table = covariates.loc[:, [name.startswith((PSEUDOTIME_PREFIX, PSEUDOTIME_ROOT_COLUMN)) for name in covariates]]
    if embedding_key.lower() == "none":
        return table
    cell_tables = dataset.design.cell_tables
    embeddings = [read_embedding(*pair, embedding_key) for pair in zip(dataset.matrices, cell_tables, strict=True)]
    if len(present_embeddings := [embedding for embedding in embeddings if embedding]) < len(embeddings):
        return table
    if not embedding_key and len({sample.path.resolve() for sample in dataset.samples}) > 1:
        log.info(
            "%s: no embedding is used. Set --embedding-key %s if all files share its coordinates",
            dataset.name,
            present_embeddings[0].name,
        )
        return table
    x, y = np.concatenate([embedding.coordinates for embedding in present_embeddings]).T
    table = table.assign(x=x, y=y)
    table.attrs["embedding"] = present_embeddings[0].name
    return table


def write_coordinates(table: pd.DataFrame, study_directory: Path) -> None:
    if len(table.columns):
        table.to_parquet(study_directory / COORDINATES_FILE, index=False)


def load_coordinates(study: Study, study_directory: Path) -> pd.DataFrame:
    """Read the rows of `collect_coordinates` for the kept cells of `study`."""
    if not (path := study_directory / COORDINATES_FILE).exists():
        return pd.DataFrame()
    return pd.read_parquet(path)[study.is_kept]


def get_embedding(coordinates: pd.DataFrame) -> Embedding | None:
    name = coordinates.attrs.get("embedding")
    return Embedding(name, coordinates[EMBEDDING_COLUMNS].to_numpy()) if name else None


def compute_pseudotimes(coordinates: pd.DataFrame, study: Study, threads: int) -> dict[str, np.ndarray]:
    """Return the kept cells' times on each branch or, given root cells, their diffusion pseudotime over all groups."""
    if PSEUDOTIME_ROOT_COLUMN not in coordinates:
        names = [name for name in coordinates if name.startswith(PSEUDOTIME_PREFIX)]
        return {name.removeprefix(PSEUDOTIME_PREFIX): coordinates[name].to_numpy() for name in names}
    if not (is_root := coordinates[PSEUDOTIME_ROOT_COLUMN].to_numpy() == 1).any():
        return {}
    from netmox.core.expression import Expression
    from netmox.methods.pseudotime.diffusion import compute_diffusion_pseudotime
    from netmox.preprocessing.group import Group

    expression = Expression(Group(study, study.genes), plain_correlation=True, threads=threads)
    return {"diffusion": compute_diffusion_pseudotime(expression, is_root)}
