"""The functions of `netmox.dynamics`, one for each of its commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from netmox.api.signatures import define_public_function
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS
from netmox.settings.dynamics import SIMULATE_SECTIONS, TRAJECTORY_METHOD_SECTIONS

if TYPE_CHECKING:
    from pathlib import Path

    from numpy import ndarray
    from pandas import DataFrame

    from netmox.api import keywords
    from netmox.structure.trajectories import Trajectories


@define_public_function(*SIMULATE_SECTIONS)
def simulate(
    outdir: str | Path,
    *,
    graph: str | Path | None = None,
    threads: int | None = None,
    **options: Unpack[keywords.SimulateOptions],
) -> Path:
    """Simulate trajectories on a graph, and write them and the true edges in StructInfer's layout.

    Parameters
    ----------
    outdir
        The output directory. A different simulation with the same file names there is an error.
    graph
        A .npy matrix with a row per target, which replaces the generated graph.

    Returns
    -------
    A path that `netmox.dynamics.infer` accepts.

    Examples
    --------
    >>> path = netmox.dynamics.simulate("data", train_trajectories=9, valid_trajectories=9, test_trajectories=9)
    >>> path.suffix
    '.npy'
    """
    from netmox.structure.commands import simulate_dataset

    return simulate_dataset(outdir, graph=graph, threads=threads, **options)


@define_public_function(*TRAJECTORY_METHOD_SECTIONS)
def infer(
    trajectories: str | Path | ndarray | Trajectories,
    *,
    method: str = "linear",
    checkpoints: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **options: Unpack[keywords.InferTrajectoriesOptions],
) -> DataFrame:
    """Infer an interaction graph from node trajectories.

    Parameters
    ----------
    trajectories
        An array of trajectories x times x features x nodes, or the path of a dataset.
    method
        The inference method.
    checkpoints
        A directory in which neural methods save and resume training.

    Returns
    -------
    The edges, best first.

    Examples
    --------
    >>> import numpy as np
    >>> walks = np.random.default_rng(0).normal(size=(20, 30, 1, 5)).cumsum(axis=1)
    >>> netmox.dynamics.infer(walks).columns.tolist()
    ['source', 'target', 'weight']
    """
    from netmox.structure.commands import infer_graph

    return infer_graph(trajectories, method=method, checkpoints=checkpoints, threads=threads, gpu=gpu, **options)


@define_public_function(*BENCHMARK_SECTIONS)
def benchmark(
    outdir: str | Path,
    *,
    checkpoints: str | Path | None = None,
    threads: int | None = None,
    gpu: bool = False,
    **options: Unpack[keywords.BenchmarkOptions],
) -> DataFrame:
    """Score methods on a grid of graphs, dynamics, noise levels and data sizes, and write a report.

    After an interruption, the same call skips the finished grid points.

    Parameters
    ----------
    outdir
        The output directory.
    checkpoints
        A directory in which neural methods save and resume training.

    Returns
    -------
    A row of scores per grid point.

    Examples
    --------
    >>> scores = netmox.dynamics.benchmark(
    ...     "grid", grid_methods="linear", grid_families="BN", grid_nodes=5, grid_replicates=1, test_trajectories=9
    ... )
    >>> scores["dynamics"].tolist()
    ['netsims', 'springs']
    """
    from netmox.protocols.structinfer.run import run_benchmark

    return run_benchmark(outdir, checkpoints=checkpoints, threads=threads, gpu=gpu, **options)
