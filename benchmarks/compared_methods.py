"""The methods that the held-out and perturbation benchmarks compare, with cached networks."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import five_sets
import pandas as pd
from anndata import AnnData
from fusion import DEFAULTS, load_references

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.derived import Priors
from netmox.settings.base import Options
from netmox.settings.run import CorrelationSettings
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.evaluate_held_out import open_sample_group
from netmox.workflow.steps.infer import run_method
from netmox.workflow.task_io import load_network, save_network

METHODS = ("fusion", "grnboost2", "consensus", "aenetmox", "scenic")
MIN_DETECTED = DEFAULTS[CorrelationSettings].min_detected


@dataclass(frozen=True)
class Benchmark:
    work_directory: Path
    methods: list[str]

    @classmethod
    def from_command_line(cls, description: str | None) -> "Benchmark":
        parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        parser.add_argument("--work", type=Path, required=True, help="cache directory for references and networks")
        parser.add_argument("--methods", default=",".join(METHODS), help="methods to score, separated by commas")
        arguments = parser.parse_args()
        five_sets.require_data()
        arguments.work.mkdir(parents=True, exist_ok=True)
        return cls(arguments.work, arguments.methods.split(","))

    @cached_property
    def references(self) -> tuple[GeneSymbolResolver, Priors]:
        """The resolver and the priors of the directory `references`, which is built on first use."""
        return load_references(self.work_directory / "references", METHODS, **five_sets.REFERENCE_SOURCES)

    def select_genes(self, cells: AnnData, targets: Iterable[str], tf_count: int) -> pd.Index:
        """Return the usable genes of `cells` that are in `targets`, or among its `tf_count` most detected TFs."""
        counts = pd.Series((cells.X > 0).sum(axis=0).A1, cells.var_names).loc[lambda counts: counts >= MIN_DETECTED]
        tfs = counts[self.references[0].is_regulator(list(counts.index))].nlargest(tf_count).index
        return counts.index.intersection(list(targets)).union(tfs)

    def open_expression(self, cells: AnnData, sample_key: str) -> Expression:
        options = Options({"sample_key": sample_key}, RUN_SECTIONS)
        return Expression(open_sample_group(cells, "cells", self.references[0], options), min_detected=MIN_DETECTED)

    def infer_network(self, method: str, dataset: str, expression: Expression) -> Network:
        """Run `method` on `expression`, unless its network of `dataset` is cached. `fusion` is never cached."""
        path, priors = self.work_directory / dataset / f"{method}.npz", self.references[1]
        if method == "fusion":
            return run_method(method, expression, priors, DEFAULTS)
        if not path.exists():
            print(f"Running {method} on {dataset}", file=sys.stderr)
            base = {"base": self.infer_network("grnboost2", dataset, expression)} if method == "scenic" else {}
            # Without realignment, `scenic` gives pySCENIC's regulons.
            options = Options({"scenic_realign_motifs": False}, RUN_SECTIONS)
            path.parent.mkdir(exist_ok=True)
            save_network(run_method(method, expression, priors, options, **base), path)
        return load_network(path)
