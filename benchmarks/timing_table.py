"""Every command, format and method, through each interface that offers it, on a small input and a large one.

Prints Markdown. A row runs on its small input first, untimed, so that kernels are compiled and libraries imported.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import typer
from aenetmox import WORK_DIRECTORY, build_benchmark_references
from five_sets import HUMAN_DIRECTORY, REFERENCE_SOURCES
from measurement import measure_command
from timing_calls import ROOT, Call
from timing_inputs import get_input_path

from netmox.consensus.registry import AGGREGATORS
from netmox.methods.registry import METHODS
from netmox.structure.registry import DYNAMICS_METHODS

SIZES = ("small", "large")
AGGREGATED_METHODS = ("pearson", "clr", "ridge")
PEER_READERS = {
    "by_cell.h5ad": ("h5ad, by cell, LZF", "scanpy.read_h5ad(path)"),
    "by_gene.h5ad": ("h5ad, by gene, gzip", "scanpy.read_h5ad(path)"),
    "10x.h5": ("10x h5", "scanpy.read_10x_h5(path)"),
    "10x_directory": ("10x directory", "scanpy.read_10x_mtx(path)"),
    "genes.loom": ("Loom", "h5py.File(path)['matrix'][...]"),
    "genes.csv.gz": ("CSV, genes in rows, gzip", "pandas.read_csv(path, index_col=0)"),
}
SYSTEMS = {"small": (8, 200), "large": (20, 500)}
"""Nodes, and trajectories in each split."""
NEURAL_STEPS = 20
Row = tuple[str, Callable[[str], Call | None]]
"""A name, and the call for a size."""


@dataclass
class TimingTable:
    work: Path
    interfaces: list[str]
    only: str

    @cached_property
    def references(self) -> Path:
        return build_benchmark_references(self.work)

    @property
    def outdir_option(self) -> dict[str, Any]:
        return {"outdir": self.work / "timed"}

    def build_run_call(self, matrix: Path, **options: Any) -> Call:
        return Call(
            "run", (), {"input": matrix, "references": self.references, **self.outdir_option, **options}, "networks"
        )

    def build_infer_call(self, size: str, method: str) -> Call:
        options = {"method": method, "references": self.references, "output": self.work / "timed.tsv"}
        return Call(
            "infer", (get_input_path(self.work, size, "panel.h5ad"),), options | self.get_scenic_options(method)
        )

    def get_scenic_options(self, *methods: str) -> dict[str, Any]:
        is_needed = any(METHODS[method].needs_pyscenic for method in methods)
        return {"scenic_python": ROOT / ".cache/scenic/bin/python"} if is_needed else {}

    def get_edge_table(self, size: str, method: str) -> Path:
        path = self.work / "inputs" / f"{size}_{method}.tsv"
        if not path.exists():
            self.build_infer_call(size, method).add_options(output=path).time_command()
        return path

    def get_results(self, size: str) -> Path:
        directory = self.work / "inputs" / f"{size}_results"
        if not (directory / "pipeline_info" / "run.json").exists():
            self.build_run_call(
                get_input_path(self.work, size, "by_gene.h5ad"), group_by="few", outdir=directory
            ).time_command()
        return directory

    def time_commands(self) -> None:
        def get_study_path(size: str) -> Path:
            return get_input_path(self.work, size, "by_gene.h5ad")

        def read_top_edge(size: str) -> tuple[str, ...]:
            return tuple(
                pd.read_csv(next(self.get_results(size).glob("networks/*/a/fusion.tsv")), sep="\t").iloc[0, :2]
            )

        def build_beeline_call(size: str) -> Call:
            options = {
                "input": get_input_path(self.work, size, "panel_beeline"),
                "methods": "pearson",
                "aggregate": "none",
            }
            return Call("beeline", (), options | self.outdir_option, "beeline")

        def build_simulate_call(size: str) -> Call:
            return Call(
                "dynamics simulate", (), {"nodes": SYSTEMS[size][0], **_get_split_sizes(size), **self.outdir_option}
            )

        output, truth = {"output": self.work / "timed.tsv"}, {"truth": HUMAN_DIRECTORY / "dorothea_hs_A-E.tsv.gz"}
        references_call = Call(
            "references", (), {**REFERENCE_SOURCES, "no_download": True, **self.outdir_option}, "references"
        )
        self.print_rows(
            ("`run`, 3 groups", lambda size: self.build_run_call(get_study_path(size), group_by="few")),
            (
                "`run`, 64 groups, `fusion`",
                lambda size: (
                    self.build_run_call(get_study_path(size), group_by="many", methods="fusion")
                    if size == "large"
                    else None
                ),
            ),
            ("`check`", lambda size: Call("check", (get_study_path(size),), {"references": self.references})),
            ("`references`", lambda size: references_call if size == "large" else None),
            *(
                (
                    f"`aggregate`: `{name}`",
                    lambda size, name=name: Call(
                        "aggregate",
                        tuple(self.get_edge_table(size, layer) for layer in AGGREGATED_METHODS),
                        {"method": name} | output,
                    ),
                )
                for name in AGGREGATORS
            ),
            (
                "`evaluate`",
                lambda size: Call(
                    "evaluate",
                    (self.get_edge_table(size, "clr"),),
                    truth | output | {"matrix": get_input_path(self.work, size, "panel.h5ad")},
                ),
            ),
            (
                "`compare`",
                lambda size: Call(
                    "compare", (self.get_edge_table(size, "clr"), self.get_edge_table(size, "ridge")), output
                ),
            ),
            ("`explain`", lambda size: Call("explain", read_top_edge(size), {"results": self.get_results(size)})),
            ("`report`", lambda size: Call("report", (self.get_results(size),))),
            ("`beeline`", build_beeline_call),
            ("`dynamics simulate`", build_simulate_call),
            ("`dynamics benchmark`", lambda size: self.build_grid_call(size, "linear")),
            ("`demo`", lambda size: Call("demo", (), self.outdir_option) if size == "small" else None),
        )

    def time_formats(self) -> None:
        """`run` to the networks by `pearson`, beside the usual reader's time to only load the file."""

        def build_call(size: str, name: str) -> Call:
            return self.build_run_call(get_input_path(self.work, size, name), methods="pearson", networks_only=True)

        def time_peer_reader(title: str) -> str:
            ((name, reader),) = ((name, reader) for name, (label, reader) in PEER_READERS.items() if label == title)
            path = get_input_path(self.work, "large", name)
            usage = measure_command(
                [sys.executable, "-c", f"import sys, {reader.partition('.')[0]}; path = sys.argv[1]; {reader}", path]
            )
            return f"{usage.seconds:.1f} s, {usage.gigabytes:.1f} GB"

        rows = [(title, lambda size, name=name: build_call(size, name)) for name, (title, _) in PEER_READERS.items()]
        self.print_rows(*rows, peer=time_peer_reader)

    def time_methods(self) -> None:
        def is_timed(size: str, name: str) -> bool:
            """arboreto is a peer, and is timed on large inputs by grnboost2_speed.py."""
            return size == "small" or name != "arboreto"

        def build_joint_call(size: str) -> Call:
            names = [name for name in METHODS if is_timed(size, name) and self.only in f"`{name}`"]
            options = {
                "methods": ",".join(names),
                "no_cell_qc": True,
                "networks_only": True,
                **self.get_scenic_options(*names),
            }
            return self.build_run_call(get_input_path(self.work, size, "panel.h5ad"), **options)

        def build_call(size: str, name: str) -> Call | None:
            return self.build_infer_call(size, name) if is_timed(size, name) else None

        self.print_rows(
            *((f"`{name}`", lambda size, name=name: build_call(size, name)) for name in METHODS),
            together=build_joint_call,
        )

    def build_grid_call(self, size: str, methods: str) -> Call:
        system = {
            "grid_nodes": SYSTEMS[size][0],
            "grid_families": "BN",
            "grid_replicates": 1,
            "grid_dynamics": "springs",
        }
        options = {
            "grid_methods": methods,
            "neural_steps": NEURAL_STEPS,
            **system,
            **_get_split_sizes(size),
            **self.outdir_option,
        }
        return Call("dynamics benchmark", (), options, "structinfer")

    def time_trajectories(self) -> None:
        def build_call(size: str, name: str) -> Call:
            directory = self.work / "inputs" / f"{size}_springs"
            if not directory.exists():
                Call(
                    "dynamics simulate", (), {"nodes": SYSTEMS[size][0], **_get_split_sizes(size), "outdir": directory}
                ).time_command()
            options = {"method": name, "neural_steps": NEURAL_STEPS, "output": self.work / "timed.tsv"}
            return Call("dynamics infer", (directory,), options)

        rows = [(f"`{name}`", lambda size, name=name: build_call(size, name)) for name in DYNAMICS_METHODS]
        self.print_rows(*rows, together=lambda size: self.build_grid_call(size, "all"))

    def print_rows(
        self, *rows: Row, together: Callable[[str], Call] | None = None, peer: Callable[[str], str] | None = None
    ) -> None:
        """With `together`, one pipeline run holds all rows, and a row gets the time of its own tasks."""
        rows = tuple(row for row in rows if self.only in row[0])
        for _, call_for in rows:  # This process shares its compiled kernels with the other interfaces.
            next(filter(None, map(call_for, SIZES))).time_python()
        tasks = None
        if together and "nextflow" in self.interfaces:
            tasks = {size: together(size).time_pipeline(self.work)[1] for size in SIZES}
        headers = [f"{size.title()}: {interface}" for size in SIZES for interface in ("command", "Python", "Nextflow")]
        headers += ["Cores busy", "GB", *["The usual reader alone"] * bool(peer)]
        print("\n| | " + " | ".join(headers) + " |\n|---" + "|---" * len(headers) + "|")
        for title, call_for in rows:
            fields = [
                *self._iter_row_fields(title, {size: call_for(size) for size in SIZES}, tasks),
                *([peer(title)] if peer else []),
            ]
            print(f"| {title} | " + " | ".join(fields) + " |", flush=True)

    def _iter_row_fields(
        self, title: str, calls: dict[str, Call | None], tasks: dict[str, pd.DataFrame] | None
    ) -> Iterator[str]:
        for size, call in calls.items():
            if call is None:
                yield from [""] * 3
                continue
            usage = call.time_command()
            yield f"{usage.seconds:.1f}"
            yield f"{call.time_python():.1f}" if "python" in self.interfaces else ""
            if tasks:
                is_row_task = tasks[size]["tag"].str.contains(rf"/{title.strip('`')}(?: |$)")
                yield f"{tasks[size]['realtime'][is_row_task].sum():.1f}"
            elif call.mode and "nextflow" in self.interfaces:
                yield f"{call.time_pipeline(self.work)[0].seconds:.1f}"
            else:
                yield ""
        yield from (f"{usage.cpu_seconds / usage.seconds:.1f}", f"{usage.gigabytes:.1f}")


def _get_split_sizes(size: str) -> dict[str, int]:
    return {f"{split}_trajectories": SYSTEMS[size][1] for split in ("train", "valid", "test")}


def main(
    work: Path = WORK_DIRECTORY,
    tables: str = "commands,formats,methods,trajectories",
    interfaces: str = "python,nextflow",
    only: str = "",
) -> None:
    """`interfaces` are timed beside the command line. `only` keeps the rows whose name holds that text."""
    table = TimingTable(work.resolve(), interfaces.split(","), only)
    for name in tables.split(","):
        getattr(table, f"time_{name}")()


if __name__ == "__main__":
    typer.run(main)
