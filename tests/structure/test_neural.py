"""The five neural methods end to end: learning, reproducibility and resumption from checkpoints."""

import logging
from pathlib import Path

import numpy as np
import pytest
import torch

from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.neural import NeuralSettings
from netmox.structure.files import read_netsim
from netmox.structure.neural.checkpoint import Checkpoint
from netmox.structure.neural.recipe import RECIPES
from netmox.structure.neural.training import Trainer, infer_scores, train_model
from netmox.structure.registry import resolve_dynamics_methods
from netmox.structure.scoring import compute_auroc
from netmox.structure.simulators import simulate_trajectories
from netmox.structure.trajectories import ExecutionContext, Trajectories

METHODS = resolve_dynamics_methods(["neural"])
ORDER = [2, 0, 3, 1]
CHAIN = np.eye(4, k=1)[np.ix_(ORDER, ORDER)]
# These exercise every component: roll-outs, dropout, pruning, and both kinds of reservoir round.
TOY_OPTIONS = {
    "neural_width": 4,
    "neural_epochs": 4,
    "neural_pass_steps": 2,
    "neural_batch_size": 4,
    "neural_validation": 4,
    "isidg_warm_up": 1,
    "isidg_threshold": 0.5,
    "isidg_dropout": 0.2,
    "rcsi_round_steps": 1,
    "rcsi_inner_steps": 2,
}


def infer_toy_scores(method, trajectories, checkpoints=None, **options):
    return infer_scores(
        RECIPES[method],
        trajectories,
        NeuralSettings(**TOY_OPTIONS | options),
        ExecutionContext(checkpoint_directory=checkpoints),
    )


@pytest.fixture(scope="module")
def springs():
    return simulate_trajectories(CHAIN, "springs", counts={"train": 10})


@pytest.fixture
def epochs_run(monkeypatch):
    epochs, run_epoch = [], Trainer.run_epoch

    def record_epoch(trainer):
        run_epoch(trainer)
        epochs.append(trainer.epoch)

    monkeypatch.setattr(Trainer, "run_epoch", record_epoch)
    return epochs


@pytest.mark.parametrize(
    "method", [pytest.param(name, marks=() if name == "nri" else pytest.mark.slow) for name in METHODS]
)
def test_method_learns_directed_chain(method):
    trajectories = simulate_trajectories(CHAIN, "springs", counts={"train": 500, "valid": 16, "test": 64})
    settings = NeuralSettings(neural_steps=300 if method == "mpm" else 450, isidg_warm_up=5)
    scores = infer_scores(RECIPES[method], trajectories, settings, ExecutionContext())
    assert compute_auroc(scores, CHAIN) >= 0.9
    assert (scores[CHAIN > 0] > scores.T[CHAIN > 0] + 0.05).all()
    assert not scores.diagonal().any()


@pytest.mark.parametrize("method", METHODS)
def test_run_interrupted_after_every_epoch_matches_uninterrupted_run(
    method, springs, tmp_path, monkeypatch, epochs_run
):
    expected = infer_toy_scores(method, springs, tmp_path / "uninterrupted")
    write = Checkpoint.write_state

    def write_and_interrupt(checkpoint, state):
        write(checkpoint, state)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write_state", write_and_interrupt)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            infer_toy_scores(method, springs, tmp_path / "stopped")
    assert infer_toy_scores(method, springs, tmp_path / "stopped").tobytes() == expected.tobytes()
    assert epochs_run == [1, 2, 3, 4] * 2
    # The scores depend only on the best epoch, and the final checkpoint on all epochs.
    ((expected_path,), (resumed_path,)) = ((tmp_path / name).iterdir() for name in ("uninterrupted", "stopped"))
    with np.load(expected_path) as uninterrupted, np.load(resumed_path) as stopped:
        np.testing.assert_equal(dict(stopped), dict(uninterrupted))


def test_checkpoint_is_specific_to_data_settings_and_method(springs, tmp_path, epochs_run):
    changed = springs.train.copy()
    changed[0, 5, 0, 0] += 0.01
    runs = [
        ("nri", springs, {}),
        ("acd", springs, {}),
        ("nri", springs, {"seed": 1}),
        ("nri", springs, {"neural_learning_rate": 0.01}),
        ("nri", Trajectories(changed, feature_group_sizes=springs.feature_group_sizes), {}),
        ("nri", Trajectories(springs.train), {}),
    ]
    for method, trajectories, options in runs * 2:
        infer_toy_scores(method, trajectories, tmp_path, neural_epochs=1, **options)
    assert len(epochs_run) == len(list(tmp_path.iterdir())) == len(runs)


class TouchOnUnpickle:
    """An object that creates the file `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "renamed", "reshaped", "pickled"])
def test_corrupt_checkpoint_is_reported_and_replaced(damage, springs, tmp_path, caplog):
    expected = infer_toy_scores("nri", springs, tmp_path / "original", neural_epochs=1)
    (path,) = (tmp_path / "original").iterdir()
    content = path.read_bytes()
    with np.load(path) as stored:
        arrays = dict(stored)
    if damage == "renamed":
        infer_toy_scores("nri", springs, tmp_path / "other", neural_epochs=1, seed=1)
        next((tmp_path / "other").iterdir()).replace(path)
    elif damage in ("reshaped", "pickled"):
        weights = (
            arrays["parameters.0"][:1] if damage == "reshaped" else np.array([TouchOnUnpickle(tmp_path / "unpickled")])
        )
        np.savez(path, **arrays | {"parameters.0": weights})
    else:
        offset = content.index(arrays["parameters.0"].tobytes())
        flipped = content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
        path.write_bytes({"empty": b"", "cut": content[:offset], "flipped": flipped}[damage])
    with caplog.at_level(logging.WARNING):
        np.testing.assert_array_equal(infer_toy_scores("nri", springs, path.parent, neural_epochs=1), expected)
    assert "restarts from epoch 1" in caplog.text
    assert not (tmp_path / "unpickled").exists()


def test_training_depends_only_on_seed_and_restores_torch_state(springs):
    expected = infer_toy_scores("rcsi", springs)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        state = torch.manual_seed(7).get_state()
        with torch.no_grad():
            assert infer_toy_scores("rcsi", springs).tobytes() == expected.tobytes()
        assert torch.get_num_threads() == 2
        assert torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(thread_count)
    assert not np.array_equal(infer_toy_scores("rcsi", springs, seed=1), expected)


def test_scores_are_invariant_to_feature_scale(springs):
    rescaled = Trajectories(
        springs.train * np.array([2.0**70] * 2 + [2.0**-70] * 2)[:, None],
        feature_group_sizes=springs.feature_group_sizes,
    )
    np.testing.assert_array_equal(infer_toy_scores("isidg", rescaled), infer_toy_scores("isidg", springs))


@pytest.mark.parametrize("method", METHODS)
def test_paper_preset_trains_in_full_passes(method, springs):
    reduced = {"neural_width": 4, "neural_epochs": 2, "isidg_warm_up": 1, "isidg_max_passes": 2}
    options = reduced | {"preset": "paper", "rcsi_readout_rounds": 1, "rcsi_bilevel_rounds": 1}
    result = train_model(
        RECIPES[method], springs, Options(options, [NeuralSettings])[NeuralSettings], ExecutionContext()
    )
    assert result.gradient_count == {"isidg": 1 + 2, "rcsi": 1 + 2 + 11}.get(method, 2)
    assert ((result.scores > 0) & (result.scores < 1)).sum() == 12


@pytest.mark.parametrize(
    ("method", "n_nodes", "expected"),
    [
        ("nri", 15, (500, 128, 5e-4)),
        ("acd", 30, (600, 64, 5e-4)),
        ("acd", 200, (600, 8, 5e-4)),
        ("mpm", 15, (600, 32, 2.5e-4)),
        ("rcsi", 15, (1000, 128, 5e-4)),
    ],
)
def test_paper_preset_uses_published_values_of_each_method(method, n_nodes, expected):
    settings = RECIPES[method].resolve_settings(Options({"preset": "paper"}, [NeuralSettings])[NeuralSettings], n_nodes)
    assert (settings.neural_epochs, settings.neural_batch_size, settings.neural_learning_rate) == expected
    assert (settings.neural_width, settings.neural_steps) == (256, 0)


@pytest.mark.parametrize("method", ["nri", "mpm", "rcsi"])
@pytest.mark.parametrize("shape", [(1, 3, 1, 2), (2, 14, 2, 3), (1, 120, 1, 3)])
def test_minimal_and_long_inputs_return_probabilities(method, shape):
    values = np.random.default_rng(0).normal(size=shape)
    values[:, :, 1:] = 3  # A feature that never changes.
    scores = infer_toy_scores(method, Trajectories(values), neural_epochs=2, neural_batch_size=1)
    assert ((scores > 0) & (scores < 1)).sum() == shape[3] * (shape[3] - 1)


@pytest.mark.parametrize(("epochs", "is_reported"), [(1, True), (2, False)])
def test_stopping_within_warm_up_logs_warning(epochs, is_reported, springs, caplog):
    infer_toy_scores("isidg", springs, neural_epochs=epochs)
    assert ("within its warm-up" in caplog.text) == is_reported


def test_training_rejects_constant_oversized_and_divergent_inputs(springs):
    with pytest.raises(InputError, match="constant over time"):
        infer_toy_scores("nri", Trajectories(np.repeat(springs.train[:, :1], 5, axis=1)))
    with pytest.raises(InputError, match="GB for 1,000 nodes"):
        infer_toy_scores(
            "nri",
            Trajectories(np.arange(3000.0).reshape(1, 3, 1, -1)),
            neural_batch_size=60_000,
            neural_batch_pairs=10**11,
        )
    with pytest.raises(InputError, match="diverged"):
        infer_toy_scores("nri", Trajectories(springs.train, valid=springs.train * 1e30))


def test_long_series_are_scored_in_segments(real_data):
    subjects, _ = read_netsim(real_data / "structural" / "netsim" / "sim1.mat")
    segments = np.concatenate([subjects.train[:, start : start + 49] for start in range(0, 196, 49)])
    whole = infer_toy_scores("nri", subjects, neural_batch_size=50)
    cut = infer_toy_scores(
        "nri", Trajectories(subjects.train, test=np.tile(segments, (1, 5, 1, 1))), neural_batch_size=50
    )
    np.testing.assert_allclose(whole, cut, rtol=1e-5)
