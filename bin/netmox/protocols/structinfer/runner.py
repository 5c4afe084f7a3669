import logging
import time
from functools import lru_cache
from pathlib import Path

import numpy as np

from netmox.io.tables import write_table
from netmox.protocols.structinfer.grid import Dataset, GridPoint
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS
from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.dynamics import SplitSettings
from netmox.structure.files import locate_dataset
from netmox.structure.graph_properties import describe_graph
from netmox.structure.graphs import generate_graph
from netmox.structure.inference import build_edge_table, load_method
from netmox.structure.registry import DYNAMICS_METHODS
from netmox.structure.scoring import build_curve
from netmox.structure.simulators import TIME_POINT_COUNTS, simulate_split, simulate_trajectories
from netmox.structure.trajectories import ExecutionContext, Trajectories

log = logging.getLogger(__name__)

ScoreRow = dict[str, str | float]
"""A row of structinfer.tsv, by column name. That of a failed grid point has only its coordinates and a `note`."""


class GridPointRunner:
    """A runner of grid points. It caches the last dataset, which consecutive points of a plan share."""

    def __init__(self, options: Options, data_directory: Path, output_directory: Path) -> None:
        self.options, self.data_directory, self.output_directory = options, data_directory, output_directory
        self._generate_cached_graph = lru_cache(1)(generate_graph)
        self._load_cached_dataset = lru_cache(1)(self._load_dataset)

    def run_point(self, point: GridPoint, context: ExecutionContext) -> ScoreRow:
        """Write the network of `point` and return its scores. An InputError is returned as the row's `note`."""
        dataset, is_neural = point.dataset, DYNAMICS_METHODS[point.method].is_neural
        row: ScoreRow = {"dataset": dataset.name}
        row |= {column: getattr(dataset, column) for column in ("family", "nodes", "replicate", "dynamics", "noise")}
        row |= {column: getattr(point, column) for column in ("fraction", "length", "method", "seed")}
        values = self.options.explicit_values | {"preset": self.options.preset, "seed": point.seed}
        score_trajectories = load_method(point.method, Options(values, BENCHMARK_SECTIONS), context)
        try:
            trajectories, graph = self._load_cached_dataset(dataset, is_neural, context.threads)
            trajectories = trajectories.truncate_splits(point.fraction, point.length)
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            scores = score_trajectories(trajectories)
        except InputError as error:
            return row | {"note": str(error)}
        seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
        curve, network_path = build_curve(scores, graph), f"networks/{point.name}.tsv"
        write_table(build_edge_table(scores), self.output_directory / network_path)
        auroc = curve.compute_auroc()
        log.info("%s: AUROC %.3f (%.1f s)", point.name, auroc, seconds)
        row |= {"trajectories": len(trajectories.train if is_neural else trajectories.observed), "auroc": auroc}
        row |= {"average_precision": curve.compute_average_precision(), "seconds": seconds, "cpu_seconds": cpu_seconds}
        note = "AUROC is undefined: the true graph is empty or complete." if np.isnan(auroc) else ""
        return row | describe_graph(graph) | {"network": network_path, "note": note}

    def _load_dataset(self, dataset: Dataset, is_neural: bool, threads: int) -> tuple[Trajectories, np.ndarray]:
        """Return the trajectories and the true graph. A classical method needs only the test split of a simulation."""
        if dataset.file:
            files = locate_dataset(self.data_directory / dataset.file)
            return files.load_trajectories(), files.load_graph()
        counts, noise, seed = self.options[SplitSettings].counts, dataset.noise, dataset.simulation_seed
        graph = self._generate_cached_graph(dataset.family, dataset.nodes, dataset.replicate, seed)
        if is_neural:
            splits = simulate_trajectories(graph, dataset.dynamics, counts, noise=noise, seed=seed, threads=threads)
            return splits, graph
        test = simulate_split(graph, dataset.dynamics, "test", counts["test"], noise=noise, seed=seed, threads=threads)
        return Trajectories(test[:, : TIME_POINT_COUNTS["train"]]), graph
