"""The inputs of every method for trajectories. They exclude the true graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from netmox.io.limits import require_within_limit
from netmox.runtime.errors import InputError

SPLITS = ("train", "valid", "test")
AXIS_ORDER = "[trajectories, times, features, nodes]"
MIN_TIMES, MAX_NODES, MAX_VARIABLES = 3, 1000, 4000


@dataclass(frozen=True)
class Trajectories:
    """Finite float64 arrays, as [trajectories, times, features, nodes]. Data without splits are all in `train`."""

    train: np.ndarray
    valid: np.ndarray | None = None
    test: np.ndarray | None = None
    feature_group_sizes: tuple[int, ...] = ()
    """The lengths of runs of features that share a unit: (2, 2) for positions and velocities. Empty if none do."""

    def __post_init__(self) -> None:
        for split, values in self.splits.items():
            if rule := self._find_violated_shape_rule(values.shape):
                raise InputError(f"The {split} split has shape {values.shape}, expected {AXIS_ORDER} with {rule}.")
            require_within_limit("values to load whole", values.size, f"The {split} split")
            if np.ma.is_masked(values) or not np.isfinite(values).all():
                raise InputError(f"The {split} split contains missing or infinite values. Remove or impute them.")

    def _find_violated_shape_rule(self, shape: tuple[int, ...]) -> str | None:
        """Describe the first requirement that a split's `shape` fails, or return None if it is valid."""
        if len(shape) != 4:
            return "4 axes" + (". For one feature, add its axis: x[:, :, None, :]" if len(shape) == 3 else "")
        n_trajectories, n_times, n_features, n_nodes = shape
        if n_nodes > MAX_NODES or n_features * n_nodes > MAX_VARIABLES:
            return f"at most {MAX_NODES:,} nodes and at most {MAX_VARIABLES:,} features over all nodes"
        if not n_trajectories or n_times < MIN_TIMES or not n_features or n_nodes < 2:
            return f"at least 1 trajectory, {MIN_TIMES} times, 1 feature and 2 nodes"
        if shape[2:] != self.train.shape[2:] or n_times < self.n_times:
            return f"the features and nodes of the train split, {self.train.shape}, and at least as many times"
        return None

    @classmethod
    def from_arrays(cls, train: np.ndarray, feature_group_sizes: tuple[int, ...] = (), **splits: np.ndarray) -> Self:
        """Validate splits of any real dtype, which may be memory-mapped, and only then copy them as float64."""
        if train.dtype.kind not in "biuf":
            raise InputError(f"The trajectories have dtype {train.dtype}, expected real numbers.")
        validated = cls(train, **splits, feature_group_sizes=feature_group_sizes)
        copies = {split: np.array(values, np.float64, order="C") for split, values in validated.splits.items()}
        return cls(**copies, feature_group_sizes=feature_group_sizes)

    @property
    def splits(self) -> dict[str, np.ndarray]:
        return {split: values for split in SPLITS if (values := getattr(self, split)) is not None}

    @property
    def n_times(self) -> int:
        return self.train.shape[1]

    @property
    def n_features(self) -> int:
        return self.train.shape[2]

    @property
    def n_nodes(self) -> int:
        return self.train.shape[3]

    @property
    def observed(self) -> np.ndarray:
        """The trajectories on which edges are scored: `test` cut to the training length, or `train` if it is absent."""
        return self.train if self.test is None else self.test[:, : self.n_times]

    def truncate_splits(self, fraction: float, length: int) -> "Trajectories":
        """Keep the first `fraction` of each split's trajectories, and their first `length` time points."""
        if length > self.n_times:
            raise InputError(f"Cannot truncate trajectories of {self.n_times} time points to length {length}.")
        splits = {
            name: values[: max(1, round(len(values) * fraction)), :length] for name, values in self.splits.items()
        }
        return Trajectories(**splits, feature_group_sizes=self.feature_group_sizes)


@dataclass(frozen=True)
class ExecutionContext:
    """The resources of one method call. A neural method saves its state in `checkpoint_directory`, and resumes it."""

    threads: int = 1
    device: str = "cpu"
    checkpoint_directory: Path | None = None
