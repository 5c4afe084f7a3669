import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from netmox.io.files import read_json, require_existing_path, write_json
from netmox.io.output_directory import stage_output_directory
from netmox.io.results.layout import FORMAT_VERSION
from netmox.io.tables import write_table
from netmox.runtime.device import choose_device
from netmox.runtime.errors import InputError
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import show_progress
from netmox.runtime.threads import resolve_thread_count
from netmox.runtime.version import __version__
from netmox.settings.base import Options, format_flag
from netmox.settings.dynamics import (
    MAX_NODES,
    SIMULATE_SECTIONS,
    TRAJECTORY_METHOD_SECTIONS,
    SplitSettings,
    SystemSettings,
)
from netmox.structure.files import format_file_stem, list_file_names, locate_dataset, read_graph, write_split
from netmox.structure.inference import build_edge_table, load_method
from netmox.structure.registry import resolve_dynamics_methods
from netmox.structure.trajectories import ExecutionContext, Trajectories

log = logging.getLogger(__name__)


def infer_graph(
    trajectories: str | Path | np.ndarray | Trajectories,
    *,
    method: str = "linear",
    checkpoints: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Infer an edge table from `trajectories`: a [trajectories, times, features, nodes] array, or a dataset's path."""
    start_time, settings = time.perf_counter(), Options(options, TRAJECTORY_METHOD_SECTIONS)
    name, *other_names = resolve_dynamics_methods([str(method)])
    if other_names:
        raise InputError(f"--method takes one method, got '{method}'. `dynamics benchmark` runs several.")
    checkpoint_directory = expand_user_path(checkpoints) if checkpoints else None
    context = ExecutionContext(resolve_thread_count(threads), choose_device(gpu), checkpoint_directory)
    if isinstance(trajectories, np.ndarray):
        trajectories = Trajectories.from_arrays(trajectories)
    elif not isinstance(trajectories, Trajectories):
        trajectories = locate_dataset(trajectories).load_trajectories()
    shape, split = trajectories.observed.shape, "" if trajectories.test is None else " of the test split"
    log.info("Scoring edges on %d trajectories%s: %d time points, %d features, %d nodes", shape[0], split, *shape[1:])
    with show_progress():
        table = build_edge_table(load_method(name, settings, context)(trajectories))
    level = logging.WARNING if table.empty else logging.INFO
    log.log(level, "%s inferred %d edges (%.1f s)", name, len(table), time.perf_counter() - start_time)
    return table


def simulate_dataset(
    outdir: str | Path, *, graph: str | Path | None = None, threads: int | None = None, **options: Any
) -> Path:
    """Implement `netmox.dynamics.simulate`."""
    from netmox.structure.graph_properties import compute_edge_mask, describe_graph
    from netmox.structure.graphs import generate_graph
    from netmox.structure.simulators import simulate_split

    settings, outdir = Options(options, SIMULATE_SECTIONS), expand_user_path(outdir)
    system, threads, recorded = settings[SystemSettings], resolve_thread_count(threads), settings.effective_values
    inputs = [] if graph is None else [require_existing_path(graph)]
    if not inputs:
        adjacency = generate_graph(system.family, system.nodes, system.replicate, system.seed)
    elif settings.explicit_values.keys() & {"family", "nodes"}:
        raise InputError("--graph cannot be combined with --family or --nodes.")
    else:
        adjacency = read_graph(inputs[0])
        recorded = recorded | {"family": inputs[0].name, "nodes": len(adjacency)}
    n_nodes, is_edge = len(adjacency), compute_edge_mask(adjacency)
    if n_nodes > MAX_NODES or not is_edge.any():
        size = f"{n_nodes} nodes and {is_edge.sum()} edges between distinct nodes"
        raise InputError(f"The graph has {size}, expected at most {MAX_NODES} nodes and at least 1 edge.")
    dynamics, noise = system.dynamics, system.noise
    stem = format_file_stem(dynamics, n_nodes, system.replicate, noise)
    array_names, truth_name, manifest = list_file_names(dynamics, stem), f"truth_{stem}.tsv", f"simulation_{stem}.json"
    managed_paths = [*array_names, truth_name, manifest]
    with stage_output_directory(outdir, manifest=manifest, managed_paths=managed_paths, inputs=inputs) as staging:
        if existing_arrays := [outdir / name for name in array_names if (outdir / name).exists()]:
            _require_same_simulation(outdir / manifest, existing_arrays, recorded, adjacency)
        for split, count in settings[SplitSettings].counts.items():
            values = simulate_split(adjacency, dynamics, split, count, noise=noise, seed=system.seed, threads=threads)
            write_split(values, adjacency, dynamics, stem, split, staging)
        write_table(build_edge_table(is_edge.astype(float))[["source", "target"]], staging / truth_name)
        record = {"format_version": FORMAT_VERSION, "netmox": __version__, "settings": recorded}
        write_json(record | {"graph": describe_graph(adjacency)}, staging / manifest)
    log.info("Wrote the dataset %s and its true edges %s", outdir / array_names[0], outdir / truth_name)
    return outdir / array_names[0]


def _require_same_simulation(
    manifest_path: Path, array_paths: list[Path], settings: Mapping[str, object], graph: np.ndarray
) -> None:
    """Raise unless the existing `array_paths` were simulated with `settings` on `graph`, as their manifest records.

    StructInfer's file names omit the family, the seed and the split sizes, so different simulations collide.
    """
    manifest = read_json(manifest_path) if manifest_path.exists() else None
    if not isinstance(manifest, dict) or not isinstance(stored := manifest.get("settings"), dict):
        differences = [f"{manifest_path.name} is missing or corrupt"]
    else:
        changed = [name for name in settings if stored.get(name) != settings[name]]
        differences = [f"{format_flag(name)} {stored.get(name)}, not {settings[name]}" for name in changed]
    graph_paths = (path for path in array_paths if path.name.startswith("edges_"))
    if not differences and any(not np.array_equal(read_graph(path), graph) for path in graph_paths):
        differences = ["its graph differs"]
    if differences:
        raise InputError(
            f"{array_paths[0]} belongs to another simulation ({'; '.join(differences)}). Choose another --outdir, or "
            "delete that simulation's files."
        )
