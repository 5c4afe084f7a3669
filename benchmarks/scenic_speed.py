"""Time pySCENIC's three-command protocol on `pbmc3k`, then `ctx` against rustscenic and pySCENIC, and print Markdown.

    python benchmarks/scenic_speed.py --work DIRECTORY [--sample 40] [--threads 2]

netmox is timed as a whole command, from adjacencies to leading edges. Each peer gets the finished modules that netmox
tests, and does less. `rustscenic cistarget` stops at the NES. pySCENIC tests a sample of the modules in one process,
and that time alone is scaled to all modules and divided by the thread count. With a cold cache, netmox's times include
compiling its kernels, so run it again.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from grnboost2_cases import RUSTSCENIC_PYTHON, SCENIC_PYTHON
from measurement import ResourceUsage, measure_command
from scenic_inputs import NETMOX, ScenicInputs

from netmox.cli.pyscenic.command import build_parser
from netmox.cli.pyscenic.ctx import read_options
from netmox.io.signatures.signature import Signature
from netmox.io.signatures.writer import write_regulons
from netmox.priors.builder.cistarget_files import MAX_QVALUE, read_annotations
from netmox.workflow.pyscenic.ctx import load_modules
from netmox.workflow.pyscenic.expression import open_pyscenic_matrix


def time_protocol(inputs: ScenicInputs, threads: int) -> dict[str, ResourceUsage]:
    """Run and print the three commands, and return their usage."""
    print("| Command | Wall s | CPU s | Peak GB |\n|---|---|---|---|")
    usages = {}
    for name, command in inputs.build_commands(threads).items():
        usage = usages[name] = measure_command(command, inputs.directory)
        print(f"| `{name}` | {usage.seconds:.1f} | {usage.cpu_seconds:.1f} | {usage.gigabytes:.2f} |", flush=True)
    print(f"| All | {sum(usage.seconds for usage in usages.values()):.1f} | | |\n")
    return usages


def list_tested_modules(inputs: ScenicInputs, threads: int) -> list[Signature]:
    """Return the modules of the protocol's `ctx` command whose TF has a motif."""
    arguments = build_parser().parse_args(list(map(str, inputs.build_commands(threads)["ctx"][2:])))
    path, cells = inputs.directory / arguments.module_fname, open_pyscenic_matrix(inputs.directory / inputs.loom)
    genes, modules = load_modules(path, lambda: cells, read_options(arguments), threads)
    annotations, names = read_annotations(inputs.directory / inputs.annotations), np.array(genes, object)
    tfs = set(annotations["tf"][annotations["qvalue"] <= MAX_QVALUE])
    return [
        Signature(
            f"{tf}_{number}", dict(zip(names[module.genes], module.weights.tolist(), strict=True)), tf, module.context
        )
        for number, module in enumerate(modules)
        if (tf := genes[module.tf]) in tfs
    ]


def time_rustscenic(inputs: ScenicInputs, modules: list[Signature], threads: int) -> ResourceUsage:
    lines = (f"{module.name}\t{','.join(module.weights)}\n" for module in modules)
    (inputs.directory / "modules.tsv").write_text("".join(lines))
    options = (
        f"--rankings {inputs.rankings} --regulons modules.tsv --auc-threshold 0 --nes-threshold 3 --output rust.tsv"
    )
    command = [RUSTSCENIC_PYTHON, "-m", "rustscenic", "cistarget", *options.split()]
    return measure_command(command, inputs.directory, {"RAYON_NUM_THREADS": str(threads)})


def time_pyscenic(inputs: ScenicInputs, modules: list[Signature]) -> float:
    """Return the seconds in which pySCENIC tests `modules`, and print how its table differs from netmox's."""
    write_regulons(modules, inputs.directory / "sample.yaml")
    peer = [str(SCENIC_PYTHON), str(Path(__file__).with_name("ctx_peer.py").resolve()), "sample.yaml", inputs.rankings]
    seconds = float(subprocess.check_output([*peer, inputs.annotations, "expected.csv"], cwd=inputs.directory))
    options = f"ctx sample.yaml {inputs.rankings} --annotations_fname {inputs.annotations} -o actual.csv"
    measure_command([NETMOX, "pyscenic", *options.split()], inputs.directory)
    actual, expected = (
        pd.read_csv(inputs.directory / name, header=[0, 1], index_col=[0, 1])["Enrichment"].drop(columns="Context")
        for name in ("actual.csv", "expected.csv")
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)
    difference = (actual["NES"] - expected["NES"]).abs().max()
    print(f"pySCENIC: the same {len(actual)} motifs and target lists, and NES within {difference:.0e}.", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sample", type=int, default=40, help="the number of modules that pySCENIC tests")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    inputs, threads = ScenicInputs(arguments.work), arguments.threads
    inputs.write_missing_files()
    usage = time_protocol(inputs, threads)["ctx"]
    modules = list_tested_modules(inputs, threads)
    print(f"| {len(modules):,} modules | Wall s | Ratio | Peak GB |\n|---|---|---|---|")
    for name, tool in (("netmox", usage), ("rustscenic", time_rustscenic(inputs, modules, threads))):
        print(f"| {name} | {tool.seconds:.1f} | {tool.seconds / usage.seconds:.1f} | {tool.gigabytes:.2f} |")
    sample = [modules[index] for index in np.linspace(0, len(modules) - 1, arguments.sample, dtype=int)]
    seconds = time_pyscenic(inputs, sample) * len(modules) / len(sample) / threads
    print(f"| pySCENIC | {seconds:.0f} | {seconds / usage.seconds:.0f} | |")


if __name__ == "__main__":
    main()
