"""The neural methods for trajectories on CUDA. Run by `make test-gpu`, which fails where there is no GPU."""

import numpy as np
import pytest
import torch

from netmox.runtime.device import choose_device
from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.checkpoint import Checkpoint
from netmox.structure.neural.recipe import RECIPES
from netmox.structure.neural.runtime import enforce_determinism
from netmox.structure.neural.series import ScaledSeries
from netmox.structure.neural.training import Trainer, infer_scores
from netmox.structure.scoring import compute_auroc
from netmox.structure.simulators import simulate_trajectories
from netmox.structure.trajectories import ExecutionContext

CHAIN = np.eye(5, k=1)


@pytest.fixture(autouse=True)
def cuda():
    return choose_device(gpu=True)


@pytest.fixture(params=RECIPES)
def recipe(request):
    return RECIPES[request.param]


@pytest.fixture(scope="module")
def springs():
    return simulate_trajectories(CHAIN, "springs", counts={"train": 1000, "valid": 64, "test": 128})


def test_cuda_gradient_matches_cpu_gradient(recipe, springs, cuda):
    settings = recipe.resolve_settings(NeuralSettings(), 5)

    def compute_gradient(device):
        with enforce_determinism(device):
            trainer = Trainer(recipe, ScaledSeries(springs, settings, device), settings)
            loss = trainer.model(next(trainer.series.sample_batches(1, trainer.rng))).loss
            return trainer.weights.compute_gradient(loss).cpu()

    expected = compute_gradient("cpu")
    assert torch.linalg.vector_norm(compute_gradient(cuda) - expected) < 1e-3 * torch.linalg.vector_norm(expected)


def test_method_learns_and_resumed_run_matches_uninterrupted_run(recipe, springs, cuda, tmp_path, monkeypatch):
    settings = NeuralSettings(neural_steps=1000)
    expected = infer_scores(recipe, springs, settings, ExecutionContext(device=cuda))
    assert compute_auroc(expected, CHAIN) >= 0.9
    write, context = Checkpoint.write_state, ExecutionContext(device=cuda, checkpoint_directory=tmp_path)

    def write_and_interrupt(checkpoint, state):
        write(checkpoint, state)
        if state["epoch"] == 11:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write_state", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        infer_scores(recipe, springs, settings, context)
    np.testing.assert_array_equal(infer_scores(recipe, springs, settings, context), expected)
