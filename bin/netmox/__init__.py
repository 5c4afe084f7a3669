"""Gene regulatory networks from single-cell RNA-seq."""

from importlib import import_module
from typing import TYPE_CHECKING

from netmox import dynamics as dynamics
from netmox.runtime.errors import InputError as InputError
from netmox.runtime.version import __version__ as __version__

PUBLIC_NAMES = {
    "activity": (
        *("infer_regulons", "score_regulons", "binarize_activity", "compute_rss", "rank_regulators"),
        "compare_activity",
    ),
    "plots": (
        *("plot_activity_heatmap", "plot_activity_embedding", "plot_regulator_ranking", "plot_contrast"),
        "plot_network",
    ),
    "results": ("load_results", "DatasetResults"),
    "commands": (
        *("run", "check", "references", "infer", "aggregate", "evaluate", "compare", "explain", "report", "beeline"),
        "demo",
    ),
    "activity_files": ("score", "export"),
}
"""The names that each module of `netmox.api` exports, in the order of docs/api.md."""

if TYPE_CHECKING:
    from netmox.api.activity import binarize_activity as binarize_activity
    from netmox.api.activity import compare_activity as compare_activity
    from netmox.api.activity import compute_rss as compute_rss
    from netmox.api.activity import infer_regulons as infer_regulons
    from netmox.api.activity import rank_regulators as rank_regulators
    from netmox.api.activity import score_regulons as score_regulons
    from netmox.api.activity_files import export as export
    from netmox.api.activity_files import score as score
    from netmox.api.commands import aggregate as aggregate
    from netmox.api.commands import beeline as beeline
    from netmox.api.commands import check as check
    from netmox.api.commands import compare as compare
    from netmox.api.commands import demo as demo
    from netmox.api.commands import evaluate as evaluate
    from netmox.api.commands import explain as explain
    from netmox.api.commands import infer as infer
    from netmox.api.commands import references as references
    from netmox.api.commands import report as report
    from netmox.api.commands import run as run
    from netmox.api.plots import plot_activity_embedding as plot_activity_embedding
    from netmox.api.plots import plot_activity_heatmap as plot_activity_heatmap
    from netmox.api.plots import plot_contrast as plot_contrast
    from netmox.api.plots import plot_network as plot_network
    from netmox.api.plots import plot_regulator_ranking as plot_regulator_ranking
    from netmox.api.results import DatasetResults as DatasetResults
    from netmox.api.results import load_results as load_results
else:  # A type checker that saw `__getattr__` would accept any name.
    __all__ = ["InputError", "__version__", "dynamics", *(name for names in PUBLIC_NAMES.values() for name in names)]

    def __getattr__(name: str) -> object:
        # Imported on first use, so that `netmox --help` and each pipeline task load only what they need.
        for module, names in PUBLIC_NAMES.items():
            if name in names:
                return getattr(import_module(f"netmox.api.{module}"), name)
        raise AttributeError(f"module 'netmox' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
