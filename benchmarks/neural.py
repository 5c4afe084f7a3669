"""The neural methods for trajectories: do they learn, and does RCSI need less data?

python benchmarks/neural.py learning    five methods on 5-node Springs
python benchmarks/neural.py curves      AUROC against the number and the length of trajectories
python benchmarks/neural.py direction   five methods on NetSims GRN graphs, in both directions

Each finished fit is cached in .cache/neural, so an interrupted run resumes. Delete the cache to measure again.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import product, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from netmox.io.files import read_json, write_atomically, write_json
from netmox.settings.neural import NeuralSettings
from netmox.structure.files import read_netsim
from netmox.structure.graphs import generate_graph
from netmox.structure.neural.recipe import RECIPES
from netmox.structure.neural.training import train_model
from netmox.structure.registry import DYNAMICS_METHODS, resolve_dynamics_methods
from netmox.structure.scoring import compute_auroc
from netmox.structure.simulators import simulate_trajectories
from netmox.structure.trajectories import ExecutionContext, Trajectories

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("NETMOX_TEST_DATA") or ROOT.parent / "shared" / "data")
SEEDS = (1, 2, 3)
MAX_COUNT, MAX_LENGTH = 200, 49
GRID_POINTS = ((MAX_COUNT, MAX_LENGTH), (10, MAX_LENGTH), (MAX_COUNT, 5), (40, MAX_LENGTH), (MAX_COUNT, 15))
COMPARED_METHODS = ("nri", "isidg", "rcsi")
DATASETS = ("Springs", "NetSim")
CONTROL = "correlation"
LABELS = {name: DYNAMICS_METHODS[name].label for name in COMPARED_METHODS} | {CONTROL: "Correlation"}
# Colour, line style, and a horizontal offset that separates equal values.
STYLES = (("#0072B2", "o-", 0.96), ("#E69F00", "s-", 1), ("#CC79A7", "^-", 1.04), ("0.4", ":", 1))
# With these options, the three compared methods take the same number of gradient steps.
EQUAL_STEPS = {"neural_steps": 1050, "isidg_warm_up": 5}

Case = tuple[Trajectories, np.ndarray]


def simulate_random_springs(n_nodes: int, n_edges: int, seed: int, **counts: int) -> Case:
    """Simulate Springs on a random directed graph that depends on `seed`."""
    graph = np.zeros((n_nodes, n_nodes))
    graph[~np.eye(n_nodes, dtype=bool)] = np.random.default_rng(seed).permutation(n_nodes * (n_nodes - 1)) < n_edges
    return simulate_trajectories(graph, "springs", counts=counts, seed=seed), graph


def simulate_regulatory_netsims(replicate: int, driver: str) -> Case:
    """Simulate NetSims on a 15-node GRN graph, with `driver` "regulator" or, as in StructInfer, "target"."""
    graph = generate_graph("GRN", 15, replicate)
    graph = graph if driver == "regulator" else graph.T.copy()
    return simulate_trajectories(graph, "netsims", {"train": 8000, "valid": 2000, "test": 256}), graph


def load_netsim() -> Case:
    """Load Smith's 10-node fMRI simulation. Each subject's 200 time points make four trajectories of 49."""
    subjects, graph = read_netsim(DATA / "structural" / "netsim" / "sim2.mat")
    return Trajectories(subjects.train[:, : 4 * MAX_LENGTH].reshape(MAX_COUNT, MAX_LENGTH, 1, -1)), graph


def load_curve_case(data: str, count: int, length: int, seed: int) -> Case:
    trajectories, graph = load_netsim() if data == "NetSim" else simulate_random_springs(10, 18, seed, train=MAX_COUNT)
    return trajectories.truncate_splits(count / MAX_COUNT, length), graph


def measure_fit(label: dict[str, Any], load_case: Callable[[], Case], **options: Any) -> dict[str, Any]:
    """Train the method and seed in `label` on `load_case()`, or read its cached metrics. Return `label` plus them."""
    path = ROOT / ".cache" / "neural" / ("-".join(map(str, label.values())) + ".json")
    if not path.exists():
        trajectories, graph = load_case()
        recipe = RECIPES[label["method"]]
        started = time.process_time()
        result = train_model(recipe, trajectories, NeuralSettings(seed=label["seed"], **options), ExecutionContext())
        metrics = {
            "cpu_seconds": time.process_time() - started,
            "steps": result.gradient_count,
            "auroc": compute_auroc(result.scores, graph),
            "auroc_each": np.mean([compute_auroc(scores, graph) for scores in result.trajectory_scores]),
        }
        write_json(metrics, path)
    return label | read_json(path)


def measure_learning() -> None:
    rows = [
        measure_fit(
            {"method": method, "seed": seed},
            partial(simulate_random_springs, 5, 8, seed, train=8000, valid=2000, test=2000),
        )
        for seed, method in product(SEEDS, resolve_dynamics_methods(["neural"]))
    ]
    table = pd.DataFrame(rows).groupby("method", sort=False)[["auroc", "auroc_each", "cpu_seconds"]]
    print(table.agg(["median", "min", "max"]).round(3).to_string())
    if table.median()["auroc"].min() < 0.9 or table.max()["cpu_seconds"].max() > 600:
        raise SystemExit("A method missed a median AUROC of 0.90 within 10 minutes.")


def measure_curves() -> None:
    rows = [
        measure_fit(
            {"data": data, "count": count, "length": length, "method": method, "seed": seed},
            partial(load_curve_case, data, count, length, seed),
            **EQUAL_STEPS,
        )
        for (count, length), seed, data, method in product(GRID_POINTS, SEEDS, DATASETS, COMPARED_METHODS)
    ]
    for (count, length), seed, data in product(GRID_POINTS, SEEDS, DATASETS):
        trajectories, graph = load_curve_case(data, count, length, seed)
        label = {"data": data, "count": count, "length": length, "method": CONTROL, "seed": seed}
        rows.append(label | {"auroc": compute_auroc(compute_correlation(trajectories), graph)})
    fits = pd.DataFrame(rows)
    print(format_curve_table(fits), end="\n\n")
    print(fits.groupby("method")[["steps", "cpu_seconds"]].median().dropna().round(1), end="\n\n")
    paired = fits.pivot(index=["data", "count", "length", "seed"], columns="method", values="auroc")
    print("RCSI minus iSIDG:", (paired["rcsi"] - paired["isidg"]).groupby("data").describe().round(3), sep="\n")
    draw_curves(fits, ROOT / "docs" / "images" / "rcsi_curves.png")


def measure_regulatory_fit(method: str, driver: str, replicate: int) -> dict[str, Any]:
    label = {"method": method, "driver": driver, "replicate": replicate, "seed": 0}
    options = {"neural_steps": 200 if method == "mpm" else 1000, "isidg_warm_up": 5}
    return measure_fit(label, partial(simulate_regulatory_netsims, replicate, driver), **options)


def measure_direction() -> None:
    fits = pd.DataFrame(starmap(measure_regulatory_fit, product(RECIPES, ("regulator", "target"), (1, 2, 3))))
    table = fits.groupby(["method", "driver"], sort=False)[["auroc", "auroc_each"]]
    print(table.agg(["mean", "min", "max"]).round(2).to_string())


def compute_correlation(trajectories: Trajectories) -> np.ndarray:
    return np.corrcoef(trajectories.train.reshape(-1, trajectories.n_nodes), rowvar=False)


def format_curve_table(fits: pd.DataFrame) -> str:
    """Format in Markdown the median AUROC over seeds, its range, and the median for single trajectories."""
    lines = ["| Data | Trajectories | Length | " + " | ".join(LABELS.values()) + " |", "|---" * (3 + len(LABELS)) + "|"]
    for key, group in fits.groupby(["data", "length", "count"]):
        data, length, count = key
        texts = []
        for method in LABELS:
            method_fits = group[group["method"] == method]
            low, middle, high = method_fits["auroc"].quantile([0, 0.5, 1])
            each = f" ({low:.2f}-{high:.2f}) / {method_fits['auroc_each'].median():.2f}" if method != CONTROL else ""
            texts.append(f"{middle:.2f}{each}")
        lines.append(f"| {data} | {count} | {length} | {' | '.join(texts)} |")
    return "\n".join(lines)


def draw_curves(fits: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(8, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex="col", sharey=True)
    columns = {
        "count": (fits["length"] == MAX_LENGTH, f"Trajectories, each of {MAX_LENGTH} times"),
        "length": (fits["count"] == MAX_COUNT, f"Times in each of {MAX_COUNT} trajectories"),
    }
    for panel, (data, (varied, (is_shown, title))) in zip(panels.flat, product(DATASETS, columns.items()), strict=True):
        shown = fits[is_shown & (fits["data"] == data)]
        for (method, label), (colour, marker, shift) in zip(LABELS.items(), STYLES, strict=True):
            method_fits = shown[shown["method"] == method]
            medians = method_fits.groupby(varied)["auroc"].median()
            panel.plot(medians.index * shift, medians, marker, color=colour, label=label)
            if method != CONTROL:
                panel.scatter(method_fits[varied] * shift, method_fits["auroc"], 10, colour, alpha=0.5, linewidths=0)
        panel.axhline(0.5, color="0.8", linewidth=1, zorder=0)
        panel.set(xscale="log", title=f"{data}, 10 nodes", xlabel=title, ylabel="AUROC")
        panel.set_xticks(medians.index, map(str, medians.index))
        panel.minorticks_off()
        panel.label_outer()
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=len(LABELS), frameon=False)
    with write_atomically(path) as partial_path:
        figure.savefig(partial_path, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    experiments = {"learning": measure_learning, "curves": measure_curves, "direction": measure_direction}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", choices=experiments)
    experiments[parser.parse_args().experiment]()
