"""The constants and bias corrections of Adam, which need no torch."""

import numpy as np

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def compute_adam_schedule(learning_rate: float, step_count: int) -> np.ndarray:
    """Return a row per step with the step size and epsilon, both including Adam's bias corrections."""
    step = np.arange(1, step_count + 1)
    root = np.sqrt(1 - BETA2**step)
    return np.column_stack([learning_rate * root / (1 - BETA1**step), EPSILON * root]).astype(np.float32)
