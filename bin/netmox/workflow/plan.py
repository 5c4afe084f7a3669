"""The run plan: which of the requested methods and aggregators the references, software and cells allow."""

import logging
from collections.abc import Collection, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NotRequired, TypedDict

from netmox.consensus.registry import AGGREGATORS, resolve_aggregators
from netmox.methods.registry import METHODS, collect_input_priors, depends_on_pyscenic, resolve_method_names
from netmox.priors.derived import Priors
from netmox.runtime.errors import InputError, format_names
from netmox.runtime.warning_summary import summarise_warnings
from netmox.settings.base import Options
from netmox.settings.consensus import AggregateSettings
from netmox.settings.fusion import EvidenceSettings
from netmox.settings.run import RunSettings

if TYPE_CHECKING:
    import pandas as pd

    from netmox.core.expression import Expression
    from netmox.priors.manifest import Manifest

log = logging.getLogger(__name__)

OPTIONS_BY_PRIOR = {
    "motifs": "--motifs and --promoters",
    "ppi": "--ppi",
    "cistarget": "--motifs and --promoters, or with --cistarget",
}


class RunPlan(TypedDict):
    """What a run executes. The pipeline passes it between tasks as plan.json."""

    methods: list[str]
    priors: list[str]
    warnings: list[str]
    references: NotRequired["Manifest"]
    aggregators: NotRequired[dict[str, str]]
    """The name of the published network, by aggregator."""
    evidence: NotRequired[dict[str, dict[str, str]]]
    """The `name` and `sha256` of each evidence file, by option."""


def select_runnable_methods(
    requested_methods: Collection[str], explicit_methods: Collection[str], options: Options, scenic_python: str
) -> tuple[list[str], list[str]]:
    """Drop the methods that need pySCENIC under `options`, if `scenic_python` lacks it. Return the rest and warnings.

    Dropping one of `explicit_methods`, which the user listed by name, is an error.
    """
    methods = resolve_method_names(requested_methods)
    pyscenic_methods = [name for name in methods if depends_on_pyscenic(name, options)]
    if not pyscenic_methods:
        return methods, []
    from netmox.methods.pyscenic.launcher import diagnose_interpreter

    if not (missing_dependency := diagnose_interpreter(scenic_python)):
        return methods, []
    if required_methods := [name.lower() for name in explicit_methods if name.lower() in pyscenic_methods]:
        raise InputError(f"{required_methods[0]} needs {missing_dependency}.")
    warnings = [f"{name} needs {missing_dependency}" for name in pyscenic_methods]
    _log_skipped_methods(warnings)
    return [name for name in methods if name not in pyscenic_methods], warnings


def _log_skipped_methods(reasons: list[str]) -> None:
    for reason in summarise_warnings(reasons):
        log.warning("Skipping a method: %s", reason)


def require_pseudotime(explicit_methods: Collection[str], cells: "pd.DataFrame", **option_names: str) -> None:
    """Raise an InputError if one of `explicit_methods` needs pseudotime and the table `cells` has none."""
    from netmox.preprocessing.pseudotime import describe_missing_pseudotime

    for name in resolve_method_names(name for name in explicit_methods if name != "all"):
        if METHODS[name].needs_pseudotime and (requirement := describe_missing_pseudotime(cells, **option_names)):
            raise InputError(f"{name} needs {requirement}.")


def require_within_limits(explicit_methods: Collection[str], expression: "Expression") -> None:
    """Raise an InputError if `expression` has more TFs or genes than one of `explicit_methods` accepts."""
    for name in (name.lower() for name in explicit_methods if name.lower() in METHODS):
        if exceeded_limit := METHODS[name].describe_exceeded_limit(len(expression.tfs), len(expression.columns)):
            raise InputError(f"{name} {exceeded_limit}.")


def check_methods(methods: Collection[str], priors: Priors, options: Options) -> None:
    """Validate the settings of each method that starts from another's network, which may take hours to infer."""
    for method in (METHODS[name] for name in methods):
        if method.base_option:
            import_module(method.module).check_settings(priors, options[method.settings])


def plan_methods(requested_methods: Collection[str], available_priors: Collection[str]) -> RunPlan:
    """Plan the requested methods whose priors are available, and warn of the rest. Raise InputError if none is left."""
    methods, warnings = [], []
    for name in resolve_method_names(requested_methods):
        if missing := [OPTIONS_BY_PRIOR[prior] for prior in METHODS[name].priors if prior not in available_priors]:
            warnings.append(f"{name} needs references built with {' and '.join(missing)}")
        else:
            methods.append(name)
    if warnings and not methods:
        alternatives = [
            name
            for name, method in METHODS.items()
            if set(method.priors) <= set(available_priors) and not (method.needs_pyscenic or method.needs_pseudotime)
        ]
        raise InputError(f"{'; '.join(warnings)}. Methods that need no further input: {', '.join(alternatives)}.")
    _log_skipped_methods(warnings)
    return RunPlan(methods=methods, priors=collect_input_priors(methods), warnings=warnings)


def needs_dataset_statistics(methods: Iterable[str], options: Options) -> bool:
    """Return whether one of `methods` reads the statistics or the peaks of a group's whole dataset under `options`."""
    is_needed = not options[RunSettings].independent_groups or bool(options[EvidenceSettings].open_chromatin)
    return is_needed and any(METHODS[name].reads_dataset for name in methods)


def select_layer_methods(methods: Iterable[str]) -> list[str]:
    """Return the methods that an aggregator combines, sorted. `consensus` is already a combination."""
    return sorted(name for name in methods if name not in AGGREGATORS)


def get_published_name(aggregator: str, methods: Iterable[str]) -> str:
    """Return the name of the network of `aggregator`, with a suffix if one of `methods` has the same name."""
    return f"{aggregator}_aggregate" if aggregator in methods else aggregator


def plan_aggregators(methods: Collection[str], options: Options) -> dict[str, str]:
    """Map each aggregator in --aggregate to the name of its published network."""
    aggregators = resolve_aggregators(options[AggregateSettings].aggregate)
    return {name: get_published_name(name, methods) for name in aggregators}


def check_aggregators(methods: list[str], options: Options) -> None:
    """Raise an InputError if --aggregate is set and fewer than two of `methods` can be combined."""
    if plan_aggregators(methods, options) and len(layers := select_layer_methods(methods)) < 2:
        raise InputError(f"--aggregate needs at least two methods other than consensus, got: {format_names(layers)}.")
