from pathlib import Path
from typing import Annotated, Any

import typer

import netmox.dynamics
from netmox.cli.options import EdgeOutput, Gpu, Outdir, Threads, add_section_options
from netmox.cli.output import require_writable_output, write_output
from netmox.protocols.structinfer.settings import BENCHMARK_SECTIONS
from netmox.settings.dynamics import SIMULATE_SECTIONS, TRAJECTORY_METHOD_SECTIONS
from netmox.structure.registry import DYNAMICS_METHODS

app = typer.Typer(no_args_is_help=True, help="Infer an interaction graph from node trajectories.")

METHODS_HELP = "Methods:\n\n" + "\n\n".join(f"{name}: {method.summary}." for name, method in DYNAMICS_METHODS.items())
TRAJECTORIES_HELP = "A .npy array of trajectories x times x features x nodes, a StructInfer file or a NetSim .mat file."
Preset = Annotated[
    str | None, typer.Option(help="paper: the methods' published sizes. Explicit options override it.", metavar="NAME")
]
Checkpoints = Annotated[
    Path | None, typer.Option(help="Directory in which neural methods save and resume training.", metavar="DIR")
]


@app.command()
@add_section_options(*SIMULATE_SECTIONS)
def simulate(
    outdir: Annotated[Path, typer.Option(help="Output directory. No other simulation is replaced.", metavar="DIR")],
    graph: Annotated[Path | None, typer.Option(help="A .npy graph with a row per target.", metavar="FILE")] = None,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Simulate trajectories on a graph, and write them in StructInfer's layout."""
    netmox.dynamics.simulate(outdir, graph=graph, threads=threads, **options)


@app.command(epilog=METHODS_HELP)
@add_section_options(*TRAJECTORY_METHOD_SECTIONS)
def infer(
    trajectories: Annotated[Path, typer.Argument(help=TRAJECTORIES_HELP)],
    output: EdgeOutput,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(DYNAMICS_METHODS)}.")] = "linear",
    checkpoints: Checkpoints = None,
    preset: Preset = None,
    threads: Threads = None,
    gpu: Gpu = False,
    **options: Any,
) -> None:
    """Infer one network from one dataset of trajectories."""
    from netmox.structure.files import locate_dataset

    require_writable_output(output, *locate_dataset(trajectories).paths)
    options |= {"checkpoints": checkpoints, "preset": preset}
    write_output(netmox.dynamics.infer(trajectories, method=method, threads=threads, gpu=gpu, **options), output)


@app.command(epilog=METHODS_HELP)
@add_section_options(*BENCHMARK_SECTIONS)
def benchmark(
    outdir: Outdir,
    checkpoints: Checkpoints = None,
    preset: Preset = None,
    threads: Threads = None,
    gpu: Gpu = False,
    **options: Any,
) -> None:
    """Score methods on a grid of graphs, dynamics, noise levels and data sizes, and write a report."""
    options |= {"checkpoints": checkpoints, "preset": preset}
    netmox.dynamics.benchmark(outdir, threads=threads, gpu=gpu, **options)
