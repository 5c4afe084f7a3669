"""Trajectory files: one array, StructInfer's layout, its EMT pair, or one of Smith's NetSim simulations.

StructInfer stores a graph as [target, source]. These functions take and return [source, target].
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from netmox.io.files import require_existing_path
from netmox.runtime.errors import InputError, format_names
from netmox.structure.trajectories import AXIS_ORDER, SPLITS, Trajectories

FILE_PREFIXES = {"springs": ("loc", "vel"), "netsims": ("bold",)}
STRUCTINFER_FILE_NAME = re.compile(
    r"(?:loc|vel|bold)_(?P<split>train|valid|test)_"
    r"(?P<stem>(?P<dynamics>springs|netsims)(?P<nodes>\d+)r(?P<replicate>\d+)(?:_n(?P<noise>\d+(?:\.\d+)?))?)\.npy"
)


@dataclass(frozen=True)
class DatasetFiles:
    """The files of one dataset, and the metadata in their names."""

    name: str
    split_paths: dict[str, list[Path]]
    """Each split's files, whose features are concatenated."""
    graph_path: Path | None
    dynamics: str = "unknown"
    replicate: int = 1
    noise: float = 0
    n_nodes: int | None = None

    @property
    def paths(self) -> list[Path]:
        trajectory_paths = [path for paths in self.split_paths.values() for path in paths]
        return [*trajectory_paths, self.graph_path] if self.graph_path else trajectory_paths

    @property
    def first_path(self) -> Path:
        return self.paths[0]

    def load_trajectories(self) -> Trajectories:
        """Read and validate each split. A split's files, such as positions and velocities, are joined as features."""
        if self.first_path.suffix == ".mat":
            return read_netsim(self.first_path)[0]
        splits = {}
        group_sizes: tuple[int, ...] = ()
        for split, paths in self.split_paths.items():
            arrays = [_map_array(path) for path in paths]
            shape = arrays[0].shape
            if self.n_nodes and shape[-1:] != (self.n_nodes,):
                raise InputError(f"{paths[0]} has shape {shape}, expected {AXIS_ORDER} with {self.n_nodes} nodes.")
            if len(arrays) > 1:
                if len(shape) != 4 or shape != arrays[1].shape:
                    shapes = f"{shape} and {arrays[1].shape}"
                    raise InputError(f"{paths[0]} and {paths[1]} have shapes {shapes}, expected equal {AXIS_ORDER}.")
                group_sizes = tuple(array.shape[2] for array in arrays)
            splits[split] = np.concatenate(arrays, axis=2) if len(arrays) > 1 else arrays[0]
        return Trajectories.from_arrays(**splits, feature_group_sizes=group_sizes)

    def load_graph(self) -> np.ndarray:
        if self.graph_path is None:
            raise InputError(f"{self.first_path} has no true graph: expected one edges_*.npy file in its directory.")
        return read_netsim(self.graph_path)[1] if self.graph_path.suffix == ".mat" else read_graph(self.graph_path)


def locate_dataset(path: str | Path) -> DatasetFiles:
    """Return the dataset that the file `path` belongs to, or the only dataset under the directory `path`."""
    path = require_existing_path(path)
    if path.is_dir():
        if len(datasets := find_datasets(path)) != 1:
            names = format_names(dataset.first_path.relative_to(path) for dataset in datasets)
            raise InputError(f"Expected one trajectory dataset in {path}, found: {names}. Pass a dataset's file.")
        return datasets[0]
    if path.suffix == ".mat":
        return DatasetFiles(path.stem, {"train": [path]}, path)
    if name_match := STRUCTINFER_FILE_NAME.fullmatch(path.name):
        return _locate_structinfer_dataset(path.parent, name_match)
    if path.name.startswith("traj_") and len(graph_paths := list(path.parent.glob("edges_*.npy"))) == 1:
        return DatasetFiles(graph_paths[0].stem.removeprefix("edges_"), {"train": [path]}, graph_paths[0])
    return DatasetFiles(path.stem, {"train": [path]}, None)


def find_datasets(directory: Path) -> list[DatasetFiles]:
    """Find the StructInfer, traj_*.npy and sim*.mat datasets at any depth under `directory`."""
    paths = [path for path in sorted(directory.rglob("*")) if ".netmox" not in path.relative_to(directory).parts]
    npy_paths = [path for path in paths if STRUCTINFER_FILE_NAME.fullmatch(path.name) or path.match("traj_*.npy")]
    datasets = map(locate_dataset, npy_paths + [path for path in paths if path.match("sim*.mat")])
    return list({dataset.first_path: dataset for dataset in datasets}.values())


def _locate_structinfer_dataset(directory: Path, name_match: re.Match[str]) -> DatasetFiles:
    """Collect the splits and the graph that belong with the file whose STRUCTINFER_FILE_NAME match is `name_match`."""
    stem, dynamics, prefixes = name_match["stem"], name_match["dynamics"], FILE_PREFIXES[name_match["dynamics"]]
    candidates = {split: [directory / f"{prefix}_{split}_{stem}.npy" for prefix in prefixes] for split in SPLITS}
    split_paths = {split: paths for split, paths in candidates.items() if any(path.exists() for path in paths)}
    if name_match["split"] not in split_paths:
        raise InputError(f"{name_match[0]}: a {dynamics} file's name must start with {' or '.join(prefixes)}.")
    if "train" not in split_paths:
        split_paths = {"train": candidates[name_match["split"]]}
    graph_stems = stem, stem.partition("_")[0]  # A noisy dataset may use the graph file of the noise-free one.
    graph_paths = (directory / f"edges_{split}_{graph_stem}.npy" for graph_stem in graph_stems for split in SPLITS)
    replicate, noise, n_nodes = int(name_match["replicate"]), float(name_match["noise"] or 0), int(name_match["nodes"])
    graph_path = next(filter(Path.exists, graph_paths), None)
    return DatasetFiles(stem, split_paths, graph_path, dynamics, replicate, noise, n_nodes)


def _map_array(path: Path) -> np.ndarray:
    """Memory-map a .npy array of real numbers, so that its shape can be validated before its data are read."""
    path = require_existing_path(path)
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy's parser raises many exception types for a corrupt header.
        raise InputError(f"{path} is truncated or is not a numeric .npy array ({error}).") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} has dtype {array.dtype}, expected real numbers.")
    return array


def read_graph(path: Path) -> np.ndarray:
    """Read a .npy matrix of edge counts. A negative diagonal, which is decay in NetSims files, becomes 0."""
    graph = _map_array(path)
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
        raise InputError(f"{path} has shape {graph.shape}, expected a square matrix with a row per target.")
    if not np.isfinite(graph).all() or (graph[~np.eye(len(graph), dtype=bool)] < 0).any():
        raise InputError(f"{path} contains negative or non-finite values, expected edge counts.")
    return np.array(graph, np.float64).T.clip(0)


def read_netsim(path: Path) -> tuple[Trajectories, np.ndarray]:
    """Read an fMRI simulation of Smith et al. (2011): a trajectory per subject, and the true graph."""
    from scipy.io import loadmat

    try:
        variables = loadmat(path, variable_names=["ts", "net"])
        series, networks = variables["ts"], variables["net"]
        values, graph = series.reshape(len(networks), -1, 1, networks.shape[2]), (networks > 0).any(axis=0)
    except Exception as error:  # SciPy's reader raises many exception types for a corrupt file.
        raise InputError(f"{path} is not a NetSim file with the variables `ts` and `net` ({error!r}).") from None
    if graph.shape != series.shape[1:] * 2:
        raise InputError(f"{path}: `ts` {series.shape} and `net` {networks.shape} differ in their number of nodes.")
    return Trajectories.from_arrays(values), graph


def format_file_stem(dynamics: str, n_nodes: int, replicate: int, noise: float) -> str:
    """Return the part that a StructInfer dataset's file names share, such as springs15r1_n2."""
    return f"{dynamics}{n_nodes}r{replicate}" + (f"_n{np.format_float_positional(noise, trim='-')}" if noise else "")


def list_file_names(dynamics: str, stem: str, splits: Iterable[str] = SPLITS) -> list[str]:
    """List the trajectory files and then the graph file of each of `splits`, in StructInfer's layout."""
    return [f"{prefix}_{split}_{stem}.npy" for split in splits for prefix in (*FILE_PREFIXES[dynamics], "edges")]


def write_split(values: np.ndarray, graph: np.ndarray, dynamics: str, stem: str, split: str, directory: Path) -> None:
    """Write the trajectories `values` and their `graph` to `directory`, in StructInfer's layout."""
    arrays = [*np.split(values, len(FILE_PREFIXES[dynamics]), axis=2), graph.T]
    for name, array in zip(list_file_names(dynamics, stem, [split]), arrays, strict=True):
        np.save(directory / name, np.ascontiguousarray(array))
