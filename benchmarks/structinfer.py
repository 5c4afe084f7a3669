"""Checks of the trajectory benchmark's parts: speed, sanity values, and XGBGRN against XGBoost itself."""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import typer
from measurement import measure_command

from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.classical import linear, xgbgrn
from netmox.structure.classical.samples import compute_production, normalise_series, pool_samples
from netmox.structure.classical.undirected import compute_gaussian_information, infer_ppcor
from netmox.structure.graphs import generate_graph
from netmox.structure.scoring import compute_auroc
from netmox.structure.simulators import simulate_split
from netmox.structure.trajectories import ExecutionContext, Trajectories

app = typer.Typer()
FAMILIES = ("BN", "GRN", "VN")
EXPECTED_AUROCS = {15: (96.2, 94.5, 100), 30: (98.0, 95.7, 100), 50: (98.9, 97.4, 100), 100: (99.4, 98.7, 100)}


def simulate_test_split(graph: np.ndarray) -> Trajectories:
    return Trajectories(simulate_split(graph, "netsims", "test", 2000)[:, :49])


@app.command()
def speed() -> None:
    """Time the whole commands that simulate 12,000 trajectories of 15 nodes, and that run `linear` on them."""
    command = [Path(sys.executable).with_name("netmox"), "dynamics"]
    for family, dynamics in product(FAMILIES, ("springs", "netsims")):
        with tempfile.TemporaryDirectory() as directory:
            simulation = measure_command(
                [*command, "simulate", "--family", family, "--dynamics", dynamics, "--outdir", directory]
            )
            inference = measure_command(
                [*command, "infer", directory, "--method", "linear", "--output", f"{directory}/edges.tsv"]
            )
        times = (f"{usage.seconds:.1f} s ({usage.cpu_seconds:.1f} s of CPU)" for usage in (simulation, inference))
        print(family, dynamics, "simulate {}, linear {}".format(*times))


@app.command()
def sanity() -> None:
    """Compare the AUROC of partial correlation, mutual information and regression with an independent one, on BN."""
    arguments = ClassicalSettings(), ExecutionContext()
    for n_nodes, expected in EXPECTED_AUROCS.items():
        aurocs = []
        for graph in (generate_graph("BN", n_nodes, replicate) for replicate in (1, 2, 3)):
            data = simulate_test_split(graph)
            scores = (
                infer_ppcor(data, *arguments),
                compute_gaussian_information(pool_samples(data)),
                linear.infer_scores(data, *arguments),
            )
            aurocs.append([100 * compute_auroc(matrix, graph) for matrix in scores])
        print(n_nodes, np.mean(aurocs, axis=0).round(1), "expected", expected)


@app.command()
def xgboost() -> None:
    """Compare XGBGRN's scores with XGBoost's for two seeds, on the same responses. Requires the package xgboost."""
    from xgboost import XGBRegressor

    settings, pairs = ClassicalSettings(), ~np.eye(15, dtype=bool)
    parameters = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 3, "subsample": 0.6, "reg_alpha": 0.02}
    for family in FAMILIES:
        graph = generate_graph(family, 15)
        data, reference = simulate_test_split(graph), np.zeros((2, 15, 15))
        states, responses = compute_production(normalise_series(data), settings)
        for seed, target in product(range(2), range(15)):
            model = XGBRegressor(**parameters, importance_type="weight", n_jobs=1, random_state=seed)
            model.fit(states[:, pairs[target]], responses[:, target])
            reference[seed, pairs[target], target] = model.feature_importances_
        scores = [*reference, xgbgrn.infer_scores(data, settings, ExecutionContext())]
        aurocs, r = (
            [round(compute_auroc(matrix, graph), 3) for matrix in scores],
            np.corrcoef([matrix[pairs] for matrix in scores])[0],
        )
        print(f"{family}: AUROC (XGBoost x 2, netmox) {aurocs}; r between seeds {r[1]:.2f}, with netmox {r[2]:.2f}")


if __name__ == "__main__":
    app()
