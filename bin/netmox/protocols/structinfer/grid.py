"""The benchmark's grid. A grid point is one method, with one seed, on one subset of one dataset."""

import json
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

from netmox.io.files import require_existing_path, sanitise_file_name, write_json
from netmox.protocols.structinfer.settings import GridSettings
from netmox.runtime.errors import InputError
from netmox.settings.base import Options, format_flag
from netmox.settings.dynamics import SplitSettings
from netmox.settings.seed import SeedSettings
from netmox.structure.files import find_datasets, format_file_stem
from netmox.structure.registry import DYNAMICS_METHODS, resolve_dynamics_methods
from netmox.structure.simulators import FEATURE_GROUP_SIZES, TIME_POINT_COUNTS

MAX_GRID_POINTS = 100_000
SIMULATION_AXES = ("families", "nodes", "replicates", "dynamics", "noise", "simulation_seed")
SIMULATION_OPTIONS = (*(f"grid_{axis}" for axis in SIMULATION_AXES), *SplitSettings.model_fields)


@dataclass(frozen=True)
class Dataset:
    """Trajectories that are read from `file`, relative to --grid-data, or else simulated with `simulation_seed`."""

    name: str
    family: str
    nodes: int
    replicate: int
    dynamics: str
    noise: float
    n_times: int
    gigabytes: float
    simulation_seed: int
    file: str | None = None


@dataclass(frozen=True)
class GridPoint:
    dataset: Dataset
    fraction: float
    length: int
    method: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.dataset.name}/f{self.fraction}_t{self.length}_s{self.seed}/{self.method}"


def plan_grid(options: Options) -> list[GridPoint]:
    """List every grid point, grouped by dataset. A deterministic method gets only the first seed."""
    grid, first_seed = options[GridSettings], options[SeedSettings].seed
    runs = [
        (method, (first_seed + offset) % 2**32)
        for method in resolve_dynamics_methods(grid.grid_methods)
        for offset in range(grid.grid_seeds if DYNAMICS_METHODS[method].is_random else 1)
    ]
    fractions = sorted(set(map(float, grid.grid_fractions)))
    datasets = _list_stored_datasets(options) if grid.grid_data else _list_simulated_datasets(options)
    lengths = set(grid.grid_lengths) or {max(dataset.n_times for dataset in datasets)}
    if (n_points := len(datasets) * len(fractions) * len(lengths) * len(runs)) > MAX_GRID_POINTS:
        raise InputError(f"The --grid-* options give {n_points:,} points, expected at most {MAX_GRID_POINTS:,}.")
    return [
        GridPoint(dataset, fraction, length, *run)
        for dataset in datasets
        for fraction, length, run in product(fractions, sorted({min(n, dataset.n_times) for n in lengths}), runs)
    ]


def write_grid_tasks(options: Options, path: Path) -> None:
    """Write Nextflow's task list to `path`: each grid point as JSON text, with the sizes that set its resources."""
    tasks = []
    for point in plan_grid(options):
        dataset, method = point.dataset, DYNAMICS_METHODS[point.method]
        task = {"id": point.name, "cell": json.dumps(asdict(point)), "module": method.function.partition(":")[0]}
        tasks.append(task | {"is_neural": method.is_neural, "nodes": dataset.nodes, "gigabytes": dataset.gigabytes})
    write_json(tasks, path)


def _list_simulated_datasets(options: Options) -> list[Dataset]:
    """List a dataset per combination of the grid's family, node count, replicate, dynamics and noise level."""
    grid = options[GridSettings]
    n_states = sum(count * TIME_POINT_COUNTS[split] for split, count in options[SplitSettings].counts.items())
    replicates = range(1, grid.grid_replicates + 1)
    combinations = product(grid.grid_families, grid.grid_nodes, replicates, grid.grid_dynamics, grid.grid_noise)
    return [
        Dataset(
            f"{family}_{format_file_stem(dynamics, nodes, replicate, noise)}",
            *(family, nodes, replicate, dynamics, float(noise)),
            n_times=TIME_POINT_COUNTS["train"],
            gigabytes=8e-9 * n_states * nodes * sum(FEATURE_GROUP_SIZES[dynamics]),
            simulation_seed=grid.grid_simulation_seed,
        )
        for family, nodes, replicate, dynamics, noise in dict.fromkeys(combinations)
    ]


def _list_stored_datasets(options: Options) -> list[Dataset]:
    """List the datasets under --grid-data. Each is read once, so that a corrupt file stops the run before any work."""
    directory = require_existing_path(options[GridSettings].grid_data)
    for name in options.explicit_values.keys() & SIMULATION_OPTIONS:
        raise InputError(f"{format_flag(name)} applies to simulations, and cannot be combined with --grid-data.")
    datasets: dict[str, Dataset] = {}
    for files in find_datasets(directory):
        trajectories, n_nodes = files.load_trajectories(), len(files.load_graph())
        if n_nodes != trajectories.n_nodes:
            raise InputError(
                f"{files.graph_path} has {n_nodes} nodes, but {files.first_path} has {trajectories.n_nodes}."
            )
        # StructInfer keeps a family's files under <family>/directed/<dynamics>/.
        path = files.first_path.relative_to(directory)
        family = files.name if files.dynamics == "unknown" else path.parts[0] if path.parent.name else "data"
        name = sanitise_file_name(files.name if family == files.name else f"{family}_{files.name}")
        name = f"{name}_{len(datasets) + 1}" if name in datasets else name
        datasets[name] = Dataset(
            *(name, family, n_nodes, files.replicate, files.dynamics, float(files.noise)),
            n_times=trajectories.n_times,
            gigabytes=sum(split.nbytes for split in trajectories.splits.values()) / 1e9,
            simulation_seed=options[GridSettings].grid_simulation_seed,
            file=path.as_posix(),
        )
    if not datasets:
        raise InputError(f"--grid-data {directory} contains no StructInfer, traj_*.npy or sim*.mat dataset.")
    return list(datasets.values())
