"""Inference and publication of one group's networks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from netmox.analysis.sites import write_site_bed
from netmox.core.expression import Expression
from netmox.core.network import Network, build_edge_table
from netmox.core.stored_products import find_group_products
from netmox.io.results.layout import get_network_path
from netmox.io.tables import write_table
from netmox.methods.registry import METHODS, get_base_method, resolve_method
from netmox.preprocessing.group import load_group
from netmox.priors.derived import Priors
from netmox.settings.base import Options
from netmox.settings.run import CorrelationSettings, NetworkSettings


class NetworkSummary(TypedDict):
    """A row of qc/networks.tsv, and the files that were written, relative to the results."""

    dataset: str
    group: str
    method: str
    usable_tfs: int
    usable_genes: int
    edges_scored: int
    edges: int
    note: str
    files: list[str]


def open_group(directory: Path, options: Options, threads: int, device: str) -> Expression:
    """Open the preprocessed group in `directory` as the input of a method."""
    settings, load_products = options[CorrelationSettings].model_dump(), find_group_products(directory)
    return Expression(load_group(directory), **settings, threads=threads, device=device, load_products=load_products)


def requires_serial_execution(device: str, methods: Iterable[str] = ()) -> bool:
    """Return whether one group occupies the GPU, or all threads and much of the memory, under `methods`."""
    return device != "cpu" or any(
        METHODS[name].splits_by_target or not METHODS[name].is_self_contained for name in methods
    )


def run_method(name: str, expression: Expression, priors: Priors, options: Options, **keywords: Any) -> Network:
    """Call the method `name` with only the priors and settings that it declares, and with `keywords`."""
    method = resolve_method(name, options)
    prior_names = method.input_priors + ("dataset",) * method.reads_dataset
    declared_priors = Priors(**{prior: getattr(priors, prior) for prior in prior_names})
    infer_network = import_module(method.module).infer_network
    return _adjust_network(
        name, infer_network(expression, declared_priors, options[method.settings], **keywords), expression
    )


def load_pyscenic_network(name: str, expression: Expression, options: Options, directory: Path) -> Network:
    """Read the network that run_scenic.py wrote to `directory` for the method `name`."""
    method = resolve_method(name, options)
    network = import_module(method.module).collect_network(expression, options[method.settings], directory)
    return _adjust_network(name, network, expression)


def _adjust_network(name: str, network: Network, expression: Expression) -> Network:
    """Down-weight edges that samples or batches explain, unless the method `name` corrects for them itself.

    If the group has no usable TF, say so in the network's note.
    """
    if expression.nuisance_roles and not METHODS[name].corrects_batches:
        # Centring the input instead would make each zero identify its cell's sample or batch.
        within_share = expression.covariance_share_within.take(network.pairs)
        network = replace(network, weights=network.weights * np.maximum(within_share, 1e-3) ** 2)
    return (
        network
        if len(expression.tfs)
        else replace(network, note="no TF varies and passes --min-detected in this group")
    )


def create_method_runner(
    names: Iterable[str], expression: Expression, priors: Priors, options: Options
) -> Callable[[str], Network]:
    """Return a function that runs one of the methods `names`, and computes a shared base network only once."""
    names = list(names)
    base_methods = {name: base for name in names if (base := get_base_method(name, options))}
    base_methods |= {name: base for name in names if (base := METHODS[name].reuses) and base in names}
    run_cached = cache(lambda name: run_method(name, expression, priors, options))

    def run_by_name(name: str) -> Network:
        if name in base_methods:
            return run_method(name, expression, priors, options, base=run_cached(base_methods[name]))
        return run_cached(name) if name in base_methods.values() else run_method(name, expression, priors, options)

    return run_by_name


def publish_network(
    dataset: str, group: str, method: str, network: Network, expression: Expression, options: Options, results: Path
) -> NetworkSummary:
    """Write the top --max-edges edges of `network`, and its extra tables, under `results`."""
    edges = build_edge_table(network, expression, options[NetworkSettings].max_edges)
    tables = {method: edges} | {f"{method}_{name}": table for name, table in network.tables.items()}
    files = [get_network_path(dataset, group, name) for name in tables]
    for file, table in zip(files, tables.values(), strict=True):
        write_table(table, results / file)
    files += write_site_bed(edges, files[0], results)
    return NetworkSummary(
        dataset=dataset,
        group=group,
        method=method,
        usable_tfs=len(expression.tfs),
        usable_genes=len(expression.columns),
        edges_scored=len(network.pairs),
        edges=len(edges),
        note=network.note,
        files=files,
    )
