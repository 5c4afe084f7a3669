import logging
import math
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from netmox.runtime.errors import InputError
from netmox.runtime.progress import track_progress
from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.bilevel import BilevelOptimiser
from netmox.structure.neural.checkpoint import Checkpoint
from netmox.structure.neural.model import RelationalAutoencoder
from netmox.structure.neural.optimiser import FlatParameters, Optimiser
from netmox.structure.neural.recipe import Recipe
from netmox.structure.neural.runtime import enforce_determinism, require_memory, seed_torch
from netmox.structure.neural.series import ScaledSeries
from netmox.structure.trajectories import ExecutionContext, Trajectories

log = logging.getLogger(__name__)

RATE_HALVING_EPOCHS = 200
CONVERGENCE_TOLERANCE = 1e-5  # iSIDG's passes end when the mean squared change of the mean probabilities is below it.
MAX_TRAJECTORY_SCORES = 64


class TrainingResult(NamedTuple):
    scores: np.ndarray
    """Each edge's probability in the best epoch, averaged over the observed trajectories, as [source, target]."""
    trajectory_scores: np.ndarray
    """The probabilities in each of the first MAX_TRAJECTORY_SCORES trajectories, which is what the papers score."""
    gradient_count: int


def infer_scores(
    recipe: Recipe, trajectories: Trajectories, settings: NeuralSettings, context: ExecutionContext
) -> np.ndarray:
    """Train the method `recipe`, and return its [source, target] edge probabilities."""
    return train_model(recipe, trajectories, settings, context).scores


def train_model(
    recipe: Recipe, trajectories: Trajectories, settings: NeuralSettings, context: ExecutionContext
) -> TrainingResult:
    """Train the method `recipe`. If `context` has a checkpoint directory, resume from it and save every epoch."""
    name, settings = recipe.name, recipe.resolve_settings(settings, trajectories.n_nodes)
    series = ScaledSeries(trajectories, settings, context.device)
    require_memory(recipe, series, settings)
    with enforce_determinism(context.device):
        trainer, checkpoint = Trainer(recipe, series, settings), None
        if directory := context.checkpoint_directory:
            model_key = asdict(recipe), settings.model_dump(), trajectories.feature_group_sizes
            key = *model_key, context.device, torch.__version__
            checkpoint = Checkpoint(directory, name, key, [series.train, series.valid])
            if state := checkpoint.read_state(trainer.export_state()):
                trainer.restore_state(state)
                log.info("%s resumes from its checkpoint after epoch %d.", name, trainer.epoch)
        for _ in track_progress(iter(trainer.is_finished, True), None, f"Training {name}"):
            trainer.run_epoch()
            if checkpoint:
                checkpoint.write_state(trainer.export_state())
        result = trainer.compute_result()
    if recipe.is_iterative and trainer.epoch <= settings.isidg_warm_up:
        message = "%s stopped in epoch %d, within its warm-up of %d. Raise --neural-steps or lower --isidg-warm-up."
        log.warning(message, name, trainer.epoch, settings.isidg_warm_up)
    message = "Training %s took %d gradient evaluations. The validation loss was lowest in epoch %d of %d."
    log.info(message, name, trainer.gradient_count, trainer.best_epoch, trainer.epoch)
    return result


class Trainer:
    """The state of one training run. Each epoch reseeds from the seed and its number, so no generator is saved."""

    def __init__(self, recipe: Recipe, series: ScaledSeries, settings: NeuralSettings) -> None:
        self.recipe, self.series, self.settings = recipe, series, settings
        self.epoch = self.gradient_count = self.best_epoch = 0
        self.best_valid_nll = self.best_train_nll = math.inf
        self._seed_epoch()
        self.model = RelationalAutoencoder(recipe, series, settings).to(series.device)
        self.best_state = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        self.weights = FlatParameters(self.model.parameters())
        self.optimiser = Optimiser(self.weights, settings.neural_learning_rate)
        self.bilevel = BilevelOptimiser(self.model, self.weights, settings) if recipe.has_reservoir else None
        reservoir_optimisers = [self.bilevel.outer_optimiser, self.bilevel.readout_optimiser] if self.bilevel else []
        self._optimisers = [self.optimiser, *reservoir_optimisers]

    def is_finished(self) -> bool:
        max_gradients = self.settings.neural_steps or math.inf
        return self.epoch >= self.settings.neural_epochs or self.gradient_count >= max_gradients

    def run_epoch(self) -> None:
        """Train for one epoch, record the model if it is the best, and after iSIDG's warm-up prune its pair mask."""
        self.epoch += 1
        self._seed_epoch()
        is_pruning = self.recipe.is_iterative and self.epoch > self.settings.isidg_warm_up
        if is_pruning and self.epoch == self.settings.isidg_warm_up + 1:
            self.best_valid_nll = self.best_train_nll = math.inf  # The result must come from a pruning epoch.

        probabilities, train_nll, valid_nll = self._run_passes(self.settings.isidg_max_passes if is_pruning else 1)
        if self.bilevel:
            self._run_reservoir_rounds(self.bilevel, is_pruning)
            if is_pruning:
                valid_nll, _ = self._compute_validation_losses()
        if not self.recipe.is_iterative and self.epoch % RATE_HALVING_EPOCHS == 0:
            self.optimiser.learning_rate /= 2

        has_improved = train_nll < self.best_train_nll if self.bilevel else valid_nll < self.best_valid_nll
        self.best_train_nll = min(self.best_train_nll, train_nll)
        if valid_nll < self.best_valid_nll:
            self.best_valid_nll, self.best_epoch = valid_nll, self.epoch
            self.best_state = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        if is_pruning and has_improved:
            self.model.pairs.prune_mask(probabilities, self.settings.isidg_threshold)

    def compute_result(self) -> TrainingResult:
        """Reset the model to its best epoch, which ends the training, and score the observed trajectories."""
        self.model.load_state_dict(self.best_state)
        trajectory_scores = np.array(list(islice(self._predict_probabilities(), MAX_TRAJECTORY_SCORES)))
        scores = np.ascontiguousarray(sum(self._predict_probabilities()) / len(self.series.observed))
        return TrainingResult(scores, trajectory_scores, self.gradient_count)

    @torch.no_grad()
    def _predict_probabilities(self) -> Iterator[np.ndarray]:
        """Yield the [source, target] edge probabilities of each observed trajectory."""
        seed_torch(self.settings.seed, self.series.device)
        self.model.eval()
        for batch in self.series.iterate_batches(self.series.observed):
            matrices = self.model.pairs.expand_to_matrix(self.model.compute_log_odds(batch.series).double().sigmoid())
            matrices *= self.model.pairs.mask  # A masked pair has no input, so its output is arbitrary.
            matrices.diagonal(dim1=1, dim2=2).zero_()
            yield from matrices.mT.cpu().numpy()

    def export_state(self) -> dict[str, np.ndarray]:
        """Return the tensors and scalars that a checkpoint stores, as arrays by name."""
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._get_state_tensors().items()}
        return arrays | {name: np.array(getattr(*attribute)) for name, attribute in self._get_state_scalars().items()}

    def restore_state(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self._get_state_tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        for name, (owner, field) in self._get_state_scalars().items():
            setattr(owner, field, state[name].item())
        for optimiser in self._optimisers:
            optimiser.weights.update_parameters()

    def _run_passes(self, max_passes: int) -> tuple[Tensor, float, float]:
        """Train until the mean edge probabilities converge. Return them, and the last training and validation NLL."""
        means: list[Tensor] = []
        for _ in range(max_passes):
            probabilities, train_nll = self._run_pass()
            valid_nll, kl = self._compute_validation_losses()
            if self.recipe.is_iterative:
                self.optimiser.reduce_rate_on_plateau(valid_nll + kl)
            means.append(means[-1].lerp(probabilities, 1 / (len(means) + 1)) if means else probabilities)
            if len(means) > 1 and (means[-1] - means[-2]).square().mean() < CONVERGENCE_TOLERANCE:
                break
        return means[-1], train_nll, valid_nll

    def _run_pass(self) -> tuple[Tensor, float]:
        """Train on `neural_pass_steps` batches, and return their mean edge probabilities and their mean NLL."""
        self.model.train()
        probability_sum, nll_sum, n_segments = torch.tensor(0.0), torch.tensor(0.0), 0
        for batch in self.series.sample_batches(self.settings.neural_pass_steps or None, self.rng):
            output = self.model(batch)
            self.optimiser.update_weights(self.weights.compute_gradient(output.loss * self.recipe.loss_scale))
            self.gradient_count += 1
            probability_sum = probability_sum + output.probabilities.sum(dim=0)
            nll_sum = nll_sum + output.nll.detach() * len(batch.series)
            n_segments += len(batch.series)
        return probability_sum / n_segments, nll_sum.item() / n_segments

    @torch.no_grad()
    def _compute_validation_losses(self) -> tuple[float, float]:
        """Return the mean NLL and the mean KL term on the validation split."""
        self.model.eval()
        batches = self.series.iterate_batches(self.series.valid)
        losses = [torch.stack(self.model(batch)[:2]) * len(batch.series) for batch in batches]
        nll, kl = (torch.stack(losses).sum(dim=0) / len(self.series.valid)).tolist()
        if not math.isfinite(nll + kl):
            raise InputError(f"{self.recipe.name} diverged in epoch {self.epoch}. Lower --neural-learning-rate.")
        return nll, kl

    def _run_reservoir_rounds(self, bilevel: BilevelOptimiser, is_pruning: bool) -> None:
        """Run RCSI's read-out rounds and bi-level rounds, or during the warm-up one read-out round."""
        self.model.train()
        n_readout_rounds = self.settings.rcsi_readout_rounds if is_pruning else 1
        for index in range(n_readout_rounds + (self.settings.rcsi_bilevel_rounds if is_pruning else 0)):
            batches = self.series.sample_batches(self.settings.rcsi_round_steps or None, self.rng)
            self.gradient_count += bilevel.run_round(batches, readout_only=index < n_readout_rounds)

    def _seed_epoch(self) -> None:
        self.rng = np.random.default_rng([self.settings.seed, self.epoch])
        seed_torch(int(self.rng.integers(2**63)), self.series.device)

    def _get_state_tensors(self) -> dict[str, Tensor]:
        """Return the live tensors that a checkpoint stores, by name."""
        tensors = {f"best.{name}": value for name, value in self.best_state.items()} | dict(self.model.named_buffers())
        for index, optimiser in enumerate(self._optimisers):
            for field in ("parameters", "first_moment", "second_moment"):
                tensors[f"{field}.{index}"] = getattr(optimiser, field)
        return tensors

    def _get_state_scalars(self) -> dict[str, tuple[object, str]]:
        """Return the (object, attribute name) of each scalar that a checkpoint stores, by name."""
        fields = ("epoch", "gradient_count", "best_epoch", "best_valid_nll", "best_train_nll")
        scalars: dict[str, tuple[object, str]] = {field: (self, field) for field in fields}
        for index, optimiser in enumerate(self._optimisers):
            for field in ("learning_rate", "step_count", "min_loss", "plateau_length"):
                scalars[f"{field}.{index}"] = optimiser, field
        return scalars
