"""The pipeline tasks that infer networks. Paths are relative to the task's work directory."""

from importlib import import_module
from pathlib import Path

import numpy as np

from netmox.chromatin.accessibility import apply_measurements
from netmox.core.expression import Expression
from netmox.core.network import Network, merge_networks
from netmox.methods.registry import get_base_method, resolve_method
from netmox.priors.derived import Priors
from netmox.settings.base import Options
from netmox.workflow.group_batches import map_groups_concurrently
from netmox.workflow.plan import get_published_name, require_within_limits
from netmox.workflow.steps.infer import (
    load_pyscenic_network,
    open_group,
    publish_network,
    requires_serial_execution,
    run_method,
)
from netmox.workflow.task_io import load_networks, load_priors, save_network, save_task_network


def infer_groups(
    dataset: str, groups: list[Path], method: str, options: Options, threads: int, device: str, *, is_explicit: bool
) -> None:
    """Publish each group's network by `method`.

    Any files in `parts/` are partitions: of that network or, if `method` prunes a base network, of the base.
    """
    is_external = resolve_method(method, options).needs_pyscenic
    base_method = None if is_external else get_base_method(method, options)
    is_partitioned = is_external or (not base_method and any(Path("parts").glob("*.npz")))
    priors = Priors() if is_partitioned else load_priors(Path("priors"))

    def infer_group(group: Path, group_threads: int) -> None:
        expression = open_group(group, options, group_threads, device)
        require_within_limits([method] if is_explicit else [], expression)
        if is_partitioned:
            network = _merge_partitions(method, expression, options, Path("parts"))
        elif base_method:
            base = _merge_partitions(base_method, expression, options, Path("parts"))
            network = run_method(method, expression, priors, options, base=base)
        else:
            network = run_method(method, expression, apply_measurements(priors, "group", group.name), options)
        save_task_network(publish_network(dataset, group.name, method, network, expression, options, Path()), network)

    list(map_groups_concurrently(infer_group, groups, threads, is_serial=requires_serial_execution(device, [method])))


def infer_partition(
    group: Path, method: str, index: int, count: int, options: Options, threads: int, *, is_explicit: bool
) -> None:
    """Infer the edges into partition `index` of `count` of the group's targets, and write `part<index>.npz`."""
    expression = open_group(group, options, threads, "cpu")
    require_within_limits([method] if is_explicit else [], expression)
    # Interleaved, since genes that are adjacent in the alphabet often have similar costs.
    targets = np.arange(len(expression.columns))[index::count]
    network = run_method(method, expression, load_priors(Path("priors")), options, targets=targets)
    save_network(network, Path(f"part{index}.npz"))


def export_pyscenic_job(group: Path, method: str, options: Options, threads: int) -> None:
    """Write the inputs of run_scenic.py to `exported/`, with the network in `base/` if `method` starts from one."""
    expression = open_group(group, options, threads, "cpu")
    base_method = get_base_method(method, options)
    keywords = {"base": _merge_partitions(base_method, expression, options, Path("base"))} if base_method else {}
    priors, entry = load_priors(Path("priors")), resolve_method(method, options)
    import_module(entry.module).export_job(expression, priors, options[entry.settings], Path("exported"), **keywords)


def aggregate_groups(
    dataset: str, groups: list[Path], aggregator: str, options: Options, threads: int, device: str
) -> None:
    """Combine each group's networks in `scores/<group>/` with `aggregator`, and publish the result."""
    from netmox.workflow.steps.aggregate import aggregate_group

    def publish_aggregate(group: Path, group_threads: int) -> None:
        expression = open_group(group, options, group_threads, device)
        networks = load_networks(Path("scores", group.name))
        network = aggregate_group(aggregator, networks, expression, options)
        name = get_published_name(aggregator, networks)
        save_task_network(publish_network(dataset, group.name, name, network, expression, options, Path()), network)

    list(map_groups_concurrently(publish_aggregate, groups, threads, is_serial=requires_serial_execution(device)))


def _merge_partitions(method: str, expression: Expression, options: Options, directory: Path) -> Network:
    """Merge the partial networks of `method` that other tasks wrote to `directory`."""
    if resolve_method(method, options).needs_pyscenic:
        return load_pyscenic_network(method, expression, options, directory)
    return merge_networks(list(load_networks(directory).values()))
