"""The three calls from Python into machine code. The caller has checked the arrays' shapes."""

from typing import Any

from numba import types

from sparring.contract import Bytes, Doubles, Floats, Ints
from sparring.engines.compiled.compiling import kernel
from sparring.engines.compiled.heads import choices_fit, policy_loss, q_loss, write_outputs
from sparring.engines.compiled.layout import CHUNK_ROWS, network_at
from sparring.engines.compiled.noise import apply_noise, derive_sigma_gradients, penalise_noise
from sparring.engines.compiled.optimisers import clip_gradients, descend
from sparring.engines.compiled.passes import run_backward, run_forward, transpose_weights
from sparring.engines.compiled.simd import FLUSH_DENORMALS, at, float_mode, set_float_mode
from sparring.errors import InputError

_BAD_CHOICE = "An action is not one of its branch's choices, which are numbered from 0."


def _given(element: Any, dimensions: int) -> Any:
    return types.Array(element, dimensions, "C", readonly=True)


_NETWORK = (types.uint8[::1], types.float32[::1], _given(types.int64, 1))
_TABLE, _COLUMN = _given(types.float32, 2), _given(types.float32, 1)
_NUMBER = types.float64


@kernel(*_NETWORK, _TABLE, types.float32[:, ::1], types.boolean)
def forward(
    plan: Bytes, floats: Floats, edges: Ints, vectors: Floats, outputs: Floats, noisy: bool
) -> None:
    net, memory = network_at(at(plan, 0)), at(floats, 0)
    count, inputs = vectors.shape
    mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    if noisy:
        apply_noise(net, memory)
    for start in range(0, count, CHUNK_ROWS):
        rows = min(CHUNK_ROWS, count - start)
        run_forward(net, memory, at(vectors, start * inputs), rows, noisy)
        write_outputs(net, memory, at(edges, 0), at(outputs, start * outputs.shape[1]), rows)
    set_float_mode(mode)


@kernel(
    *_NETWORK,
    *(_TABLE, _TABLE, _COLUMN, _COLUMN, types.float32[::1]),
    *(_NUMBER, _NUMBER, types.boolean, _NUMBER),
)
def update_q(
    plan: Bytes,
    floats: Floats,
    edges: Ints,
    vectors: Floats,
    actions: Floats,
    targets: Floats,
    weights: Floats,
    errors: Floats,
    learning_rate: float,
    max_grad_norm: float,
    huber: bool,
    noise_penalty: float,
) -> float:
    net, memory = network_at(at(plan, 0)), at(floats, 0)
    count, inputs = vectors.shape
    if not choices_fit(net, at(edges, 0), at(actions, 0), count):
        raise InputError(_BAD_CHOICE)
    mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    apply_noise(net, memory)
    transpose_weights(net, memory)
    loss = 0.0
    for start in range(0, count, CHUNK_ROWS):
        rows, states = min(CHUNK_ROWS, count - start), at(vectors, start * inputs)
        run_forward(net, memory, states, rows, True)
        loss += q_loss(
            net,
            memory,
            at(edges, 0),
            at(actions, start * net.branches),
            at(targets, start),
            at(weights, start),
            at(errors, start),
            rows,
            1 / count,
            huber,
        )
        run_backward(net, memory, states, rows, start == 0)
    derive_sigma_gradients(net, memory)
    loss += penalise_noise(net, memory, noise_penalty)
    clip_gradients(net, memory, max_grad_norm)
    descend(net, memory, learning_rate)
    set_float_mode(mode)
    return loss


@kernel(
    *_NETWORK,
    *(_TABLE, _given(types.uint8, 2), _TABLE, _COLUMN, _COLUMN, _COLUMN),
    *(_given(types.int64, 2), _given(types.int64, 1), types.float64[::1], types.boolean),
    *(_NUMBER,) * 5,
)
def update_policy(
    plan: Bytes,
    floats: Floats,
    edges: Ints,
    vectors: Floats,
    masks: Bytes,
    actions: Floats,
    log_probs: Floats,
    value_targets: Floats,
    advantages: Floats,
    orders: Ints,
    minibatch_edges: Ints,
    figures: Doubles,
    per_action: bool,
    learning_rate: float,
    max_grad_norm: float,
    clip: float,
    value_weight: float,
    entropy_weight: float,
) -> None:
    """`figures` gets the sums of the minibatches' `PolicyLosses`, all but the first."""
    net, memory = network_at(at(plan, 0)), at(floats, 0)
    if not choices_fit(net, at(edges, 0), at(actions, 0), actions.shape[0]):
        raise InputError(_BAD_CHOICE)
    mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    batch = at(masks, 0), at(actions, 0), at(log_probs, 0), at(value_targets, 0), at(advantages, 0)
    objective = clip, value_weight, entropy_weight, per_action
    epochs, length = orders.shape
    states, inputs = at(memory, net.gathered), vectors.shape[1]
    for epoch in range(epochs):
        for minibatch in range(minibatch_edges.shape[0] - 1):
            first = minibatch_edges[minibatch]
            count = minibatch_edges[minibatch + 1] - first
            apply_noise(net, memory)
            transpose_weights(net, memory)
            for i in range(net.log_std, net.parameter_count):
                memory[net.parameter_count + i] = 0.0
            for start in range(0, count, CHUNK_ROWS):
                rows = min(CHUNK_ROWS, count - start)
                indices = at(orders, epoch * length + first + start)
                for row in range(rows):
                    state = at(vectors, indices[row] * inputs)
                    for i in range(inputs):
                        states[row * inputs + i] = state[i]
                run_forward(net, memory, states, rows, True)
                branches, sums = at(edges, 0), at(figures, 0)
                policy_loss(net, memory, branches, batch, indices, rows, 1 / count, objective, sums)
                run_backward(net, memory, states, rows, start == 0)
            derive_sigma_gradients(net, memory)
            clip_gradients(net, memory, max_grad_norm)
            descend(net, memory, learning_rate)
    set_float_mode(mode)
