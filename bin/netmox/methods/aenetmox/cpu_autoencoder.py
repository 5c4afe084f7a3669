"""One seed's autoencoder as compiled kernels: the model of `BatchedAutoencoder`, without torch's overhead per call.

A unit's values over a batch are `stride` consecutive vectors of LANES edges. The lanes beyond the batch hold 0.
"""

from typing import NamedTuple

import numpy as np

from netmox.methods.aenetmox.training_plan import (
    NORM_EPSILON,
    NORM_MOMENTUM,
    Epoch,
    draw_dropout_pool,
    draw_initial_layers,
)
from netmox.numerics.adam_schedule import BETA1, BETA2
from netmox.numerics.simd import (
    LANES,
    broadcast,
    convert_to_float32,
    load,
    load_uint16,
    multiply_add,
    store,
    sum_lanes,
    where,
)
from netmox.runtime.jit import allocate_aligned_zeros, kernel
from netmox.settings.aenetmox import AutoencoderSettings


class _State(NamedTuple):
    """The arrays of a model. Units are numbered through all layers, from the features to their reconstruction."""

    layers: np.ndarray  # Per layer: its inputs, outputs, first input unit, first parameter, and whether it is hidden.
    parameters: np.ndarray  # Per layer: the weight as outputs x inputs, the bias and, if it is hidden, the gain.
    gradient: np.ndarray
    moments: np.ndarray  # Adam's two.
    running_statistics: np.ndarray  # Per unit: batch norm's mean and variance.
    inverse_sds: np.ndarray  # Per unit, in the current batch.
    values: np.ndarray  # Units x edges: the activations.
    normalised: np.ndarray  # Units x edges: the hidden units before their gain and bias.
    errors: np.ndarray  # 2 x a layer's units x edges: the gradients of the loss at a layer's outputs and inputs.
    is_in_batch: np.ndarray  # Per edge, 1 or 0.
    is_kept: np.ndarray  # The dropout pool, as hidden units x columns.
    dropout_scale: np.float32


class CpuAutoencoder:
    def __init__(self, features: np.ndarray, rng: np.random.Generator, settings: AutoencoderSettings) -> None:
        """Initialise a model of `features`, edges x features, from `rng`."""
        self._features, self._depth = np.ascontiguousarray(features, np.float32), len(settings.hidden_layers) + 1
        self._batch_size = min(settings.batch_size, len(features))
        initial = draw_initial_layers([features.shape[1], *settings.hidden_layers, settings.bottleneck], rng)
        outputs, inputs = np.array([layer[0].shape for layer in initial]).T
        sizes = np.array([sum(array.size for array in layer) for layer in initial])
        is_hidden = np.array([len(layer) == 3 for layer in initial])
        parameters = np.concatenate([array.ravel() for layer in initial for array in layer]).astype(np.float32)
        is_kept = draw_dropout_pool(outputs[is_hidden].sum(), len(features), rng, settings)
        # With an odd stride, the units of a layer do not compete for the same cache sets.
        unit_count, width = inputs[0] + outputs.sum(), (-(-self._batch_size // LANES) | 1) * LANES
        self.state = _State(
            layers=np.column_stack([inputs, outputs, inputs.cumsum() - inputs, sizes.cumsum() - sizes, is_hidden]),
            parameters=parameters,
            gradient=np.zeros_like(parameters),
            moments=np.zeros((2, len(parameters)), np.float32),
            running_statistics=np.tile(np.array([0, 1], np.float32), (unit_count, 1)),
            inverse_sds=np.zeros(unit_count, np.float32),
            values=allocate_aligned_zeros(unit_count, width),
            normalised=allocate_aligned_zeros(unit_count, width),
            errors=allocate_aligned_zeros(2, outputs.max(), width),
            is_in_batch=allocate_aligned_zeros(width),
            is_kept=np.pad(is_kept, ((0, 0), (0, LANES))).astype(np.uint16),
            dropout_scale=np.float32(1 / (1 - settings.dropout)),
        )

    def train_epoch(self, epoch: Epoch) -> None:
        """Take an Adam step on the mean squared error of each batch of `epoch`, which has one seed."""
        steps = epoch.starts, epoch.mask_offsets, epoch.corrections
        _train_batches(self.state, self._features, epoch.orders[0], self._batch_size, *steps)

    def encode_edges(self) -> np.ndarray:
        """Encode the features in evaluation mode, as edges x bottleneck units."""
        state, values = self.state, self._features
        for inputs, outputs, first_unit, start, is_hidden in state.layers[: self._depth]:
            weight, bias, gain, _ = np.split(state.parameters[start:], outputs * (inputs + np.arange(3)))
            values = values @ weight.reshape(outputs, inputs).T
            if is_hidden:
                means, variances = state.running_statistics[first_unit + inputs :][:outputs].T
                values = np.maximum((values - means) * (gain / np.sqrt(variances + NORM_EPSILON)) + bias, 0)
            else:
                values += bias
        return values


@kernel
def _train_batches(
    state: _State,
    features: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    starts: np.ndarray,
    mask_offsets: np.ndarray,
    corrections: np.ndarray,
) -> None:
    """Take a step on the rows of `features` that `order` lists from each of `starts`.

    Each step has an offset into the dropout masks in `mask_offsets`, and Adam's step size and epsilon in `corrections`.
    """
    values, is_in_batch, parameters, gradient = state.values, state.is_in_batch, state.parameters, state.gradient
    first_moment, second_moment = state.moments[0], state.moments[1]
    for step in range(len(starts)):
        edges = order[starts[step] : starts[step] + batch_size]
        for lane in range(len(is_in_batch)):
            is_in_batch[lane] = lane < len(edges)
            row = features[edges[min(lane, len(edges) - 1)]]
            for feature in range(len(row)):
                values[feature, lane] = row[feature] * is_in_batch[lane]
        _propagate_forward(state, len(edges), mask_offsets[step])
        _propagate_backward(state, len(edges))
        step_size, epsilon = corrections[step, 0], corrections[step, 1]
        for index in range(len(parameters)):
            first = first_moment[index] + np.float32(1 - BETA1) * (gradient[index] - first_moment[index])
            second = np.float32(BETA2) * second_moment[index] + np.float32(1 - BETA2) * np.square(gradient[index])
            first_moment[index], second_moment[index] = first, second
            parameters[index] -= step_size * first / (np.sqrt(second) + epsilon)


@kernel
def _propagate_forward(state: _State, size: int, mask_offset: int) -> None:
    """Compute the activations of a batch of `size` edges in training mode, and update the running statistics."""
    layers, values, normalised, running = state.layers, state.values, state.normalised, state.running_statistics
    parameters, is_in_batch, is_kept, scale = state.parameters, state.is_in_batch, state.is_kept, state.dropout_scale
    vector_count, stride, zero, mask_start = -(-size // LANES), values.shape[1] // LANES, np.float32(0), mask_offset
    for layer in range(len(layers)):
        inputs, outputs, first_input, start = layers[layer, 0], layers[layer, 1], layers[layer, 2], layers[layer, 3]
        first_unit, first_bias, is_hidden = first_input + inputs, start + inputs * outputs, layers[layer, 4]
        linear = (normalised if is_hidden else values)[first_unit : first_unit + outputs]
        _apply_weights(parameters[start:], inputs, np.int64(1), values[first_input:first_unit], linear, vector_count)
        for output in range(outputs):
            unit, bias = first_unit + output, parameters[first_bias + output]
            row = unit * stride
            if not is_hidden:
                for i in range(vector_count):
                    store(values, row + i, (load(values, row + i) + broadcast(bias)) * load(is_in_batch, i))
                continue
            sums = squares = broadcast(zero)
            for i in range(vector_count):
                sums = sums + load(normalised, row + i)
            mean = sum_lanes(sums) / np.float32(size)
            for i in range(vector_count):
                centred = (load(normalised, row + i) - broadcast(mean)) * load(is_in_batch, i)
                store(normalised, row + i, centred)
                squares = multiply_add(centred, centred, squares)
            variance = sum_lanes(squares) / np.float32(size)
            running[unit, 0] += NORM_MOMENTUM * (mean - running[unit, 0])
            running[unit, 1] += NORM_MOMENTUM * (variance * size / (size - 1) - running[unit, 1])
            inverse_sd = state.inverse_sds[unit] = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPSILON))
            gain, shift = broadcast(scale * parameters[first_bias + outputs + output]), broadcast(scale * bias)
            for i in range(vector_count):
                standardised = load(normalised, row + i) * broadcast(inverse_sd)
                store(normalised, row + i, standardised)
                value = multiply_add(standardised, gain, shift)
                mask = convert_to_float32(load_uint16(is_kept, mask_start + i * LANES)) * load(is_in_batch, i)
                store(values, row + i, where(value > broadcast(zero), value, broadcast(zero)) * mask)
            mask_start += is_kept.shape[1]


@kernel
def _propagate_backward(state: _State, size: int) -> None:
    """Fill `state.gradient` with that of the mean squared error of the current batch, which has `size` edges."""
    layers, values, normalised, gradient = state.layers, state.values, state.normalised, state.gradient
    parameters, is_in_batch, zeros = state.parameters, state.is_in_batch, broadcast(np.float32(0))
    vector_count, stride = -(-size // LANES), values.shape[1] // LANES
    feature_count, errors, input_errors = layers[0, 0], state.errors[0], state.errors[1]
    factor, output_offset = broadcast(np.float32(2 / (feature_count * size))), (len(values) - feature_count) * stride
    for row in range(0, feature_count * stride, stride):
        for i in range(row, row + vector_count):
            store(errors, i, (load(values, output_offset + i) - load(values, i)) * factor)
    for layer in range(len(layers) - 1, -1, -1):
        inputs, outputs, first_input, start = layers[layer, 0], layers[layer, 1], layers[layer, 2], layers[layer, 3]
        first_unit, first_bias, is_hidden = first_input + inputs, start + inputs * outputs, layers[layer, 4]
        for output in range(outputs):
            row, unit_row, sums, products = output * stride, (first_unit + output) * stride, zeros, zeros
            if not is_hidden:
                for i in range(vector_count):
                    sums = sums + load(errors, row + i)
                gradient[first_bias + output] = sum_lanes(sums)
                continue
            for i in range(vector_count):  # A unit that ReLU or dropout set to 0 passes no gradient.
                error = where(load(values, unit_row + i) > zeros, load(errors, row + i), zeros)
                store(errors, row + i, error)
                sums, products = sums + error, multiply_add(error, load(normalised, unit_row + i), products)
            total, product, gain_index = sum_lanes(sums), sum_lanes(products), first_bias + outputs + output
            gradient[first_bias + output] = state.dropout_scale * total
            gradient[gain_index] = state.dropout_scale * product
            factor = broadcast(state.dropout_scale * parameters[gain_index] * state.inverse_sds[first_unit + output])
            mean, slope = broadcast(total / np.float32(size)), broadcast(product / np.float32(size))
            for i in range(vector_count):
                fitted = multiply_add(load(normalised, unit_row + i), slope, mean * load(is_in_batch, i))
                store(errors, row + i, (load(errors, row + i) - fitted) * factor)
        _sum_outer_products(errors[:outputs], values[first_input:first_unit], gradient[start:], vector_count)
        if layer:
            weights = parameters[start:]
            _apply_weights(weights, np.int64(1), inputs, errors[:outputs], input_errors[:inputs], vector_count)
            errors, input_errors = input_errors, errors


@kernel
def _apply_weights(
    weights: np.ndarray,
    output_step: np.int64,
    input_step: np.int64,
    inputs: np.ndarray,
    outputs: np.ndarray,
    vector_count: int,
) -> None:
    """Set `outputs[o]` to the sum of `weights[o * output_step + i * input_step] * inputs[i]`, four units at a time."""
    stride, last = inputs.shape[1] // LANES, len(outputs) - 1
    for vector in range(vector_count):
        for a in range(0, len(outputs), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            sum_a = sum_b = sum_c = sum_d = broadcast(np.float32(0))
            for unit in range(len(inputs)):
                value, start = load(inputs, unit * stride + vector), unit * input_step
                sum_a = multiply_add(broadcast(weights[np.uint64(start + a * output_step)]), value, sum_a)
                sum_b = multiply_add(broadcast(weights[np.uint64(start + b * output_step)]), value, sum_b)
                sum_c = multiply_add(broadcast(weights[np.uint64(start + c * output_step)]), value, sum_c)
                sum_d = multiply_add(broadcast(weights[np.uint64(start + d * output_step)]), value, sum_d)
            store(outputs, a * stride + vector, sum_a)
            store(outputs, b * stride + vector, sum_b)
            store(outputs, c * stride + vector, sum_c)
            store(outputs, d * stride + vector, sum_d)


@kernel
def _sum_outer_products(errors: np.ndarray, inputs: np.ndarray, gradient: np.ndarray, vector_count: int) -> None:
    """Write `errors @ inputs.T` to the start of the flat `gradient`, two by two units at a time."""
    stride, input_count = inputs.shape[1] // LANES, len(inputs)
    for x in range(0, input_count, 2):
        y = min(x + 1, input_count - 1)
        for a in range(0, len(errors), 2):
            b = min(a + 1, len(errors) - 1)
            sum_ax = sum_ay = sum_bx = sum_by = broadcast(np.float32(0))
            for i in range(vector_count):
                error_a, error_b = load(errors, a * stride + i), load(errors, b * stride + i)
                value_x, value_y = load(inputs, x * stride + i), load(inputs, y * stride + i)
                sum_ax, sum_ay = multiply_add(error_a, value_x, sum_ax), multiply_add(error_a, value_y, sum_ay)
                sum_bx, sum_by = multiply_add(error_b, value_x, sum_bx), multiply_add(error_b, value_y, sum_by)
            gradient[np.uint64(a * input_count + x)] = sum_lanes(sum_ax)
            gradient[np.uint64(a * input_count + y)] = sum_lanes(sum_ay)
            gradient[np.uint64(b * input_count + x)] = sum_lanes(sum_bx)
            gradient[np.uint64(b * input_count + y)] = sum_lanes(sum_by)
