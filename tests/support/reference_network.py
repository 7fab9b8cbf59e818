"""Networks and losses from their definitions, in float64 NumPy, sharing no code with an engine."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "swish": lambda x: x * np.exp(-np.logaddexp(0, -x)),
}


def outputs(architecture, parameters, vectors, pixels, noise=None):
    layers = _layers(architecture, parameters, noise)
    images, columns = _sensors(architecture, vectors, pixels)
    results = []
    for tower, dense in architecture.towers.items():
        encoded = [
            _encode(architecture, layers, f"{tower}.image{number}", image)
            for number, image in enumerate(images)
        ]
        x = np.hstack(columns + encoded)
        for layer in dense:
            weight, bias = layers[layer.name]
            x = x @ weight.T + bias
            if layer is not dense[-1]:
                x = ACTIVATIONS[architecture.activation](x)
        results.append(x)
    x = np.hstack(results)
    if architecture.dueling:
        for start, end in itertools.pairwise(architecture.spec.branch_edges):
            x[:, start:end] += x[:, -1:] - x[:, start:end].mean(1, keepdims=True)
        x = x[:, :-1]
    return x


def _layers(architecture, parameters, noise):
    layers, position = {}, 0
    for name in architecture.layer_shapes:
        weight = parameters[f"{name}.weight"].astype(float)
        bias = parameters[f"{name}.bias"].astype(float)
        if noise is not None and f"{name}.weight_sigma" in parameters:
            a, b = np.split(noise[position:][: weight[0].size + len(bias)], [weight[0].size])
            position += len(a) + len(b)
            weight += parameters[f"{name}.weight_sigma"] * np.outer(b, a).reshape(weight.shape)
            bias += parameters[f"{name}.bias_sigma"] * b
        layers[name] = weight, bias
    return layers


def _sensors(architecture, vectors, pixels):
    spec = architecture.spec
    sources = {False: vectors.astype(float), True: pixels / 255}
    frames, columns = {}, []
    for _ in range(spec.frames):
        for number, sensor in enumerate(spec.sensors):
            part, sources[sensor.image] = np.hsplit(sources[sensor.image], [sensor.size])
            if sensor.image or (architecture.convolutions and len(sensor.shape) == 3):
                frames.setdefault(number, []).append(part.reshape(len(part), *sensor.shape))
            else:
                columns.append(part)
    return [np.concatenate(each, axis=1) for each in frames.values()], columns


def _windows(x, size, stride):
    return sliding_window_view(x, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]


def _convolve(x, weight, bias, stride=1, padding=1):
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = _windows(x, weight.shape[-1], stride)
    return np.einsum("nchwij,fcij->nfhw", windows, weight) + bias[:, None, None]


def _encode(architecture, layers, prefix, x):
    relu = ACTIVATIONS["relu"]
    for index, conv in enumerate(architecture.convolutions):
        name = f"{prefix}.conv{index}"
        x = relu(_convolve(x, *layers[name], conv.stride, conv.padding))
        x = _windows(x, conv.pool, conv.pool).max(axis=(4, 5))
        for block in range(conv.residual_blocks):
            inner = _convolve(relu(x), *layers[f"{name}.block{block}.first"])
            x = x + _convolve(relu(inner), *layers[f"{name}.block{block}.second"])
    return x.reshape(len(x), np.prod(x.shape[1:]))


def log_probs_and_entropies(spec, outputs, log_std, masks, actions, each=False):
    """With `each`, ML-Agents' form: a column for each action, and the Gaussians' mean entropy."""
    means, std = outputs[:, : spec.continuous], np.exp(log_std.astype(float))
    exponents = -((actions[:, : spec.continuous] - means) ** 2) / (2 * std**2)
    log_probs = exponents - np.log(std * np.sqrt(2 * np.pi))
    gaussians = np.log(2 * np.pi * np.e * std**2) / 2
    entropies = np.full(len(outputs), gaussians.mean() if each and len(std) else gaussians.sum())
    for branch, (start, end) in enumerate(itertools.pairwise(spec.branch_edges)):
        odds = np.exp(outputs[:, spec.continuous :][:, start:end]) * masks[:, start:end]
        probs = odds / odds.sum(1, keepdims=True)
        taken = actions[:, spec.continuous + branch].astype(int)
        log_probs = np.column_stack([log_probs, np.log(probs[np.arange(len(probs)), taken])])
        entropies -= (probs * np.log(np.where(probs > 0, probs, 1))).sum(1)
    return log_probs if each else log_probs.sum(1), entropies


def policy_figures(architecture, parameters, batch, objective):
    values = outputs(architecture, parameters, batch.vectors, batch.pixels)
    log_std = parameters.get("log_std", np.zeros(0))
    log_probs, entropies = log_probs_and_entropies(
        architecture.spec, values, log_std, batch.masks, batch.actions, batch.log_probs.ndim > 1
    )
    r = np.exp(np.minimum(log_probs - batch.log_probs, 20))
    clipped = np.clip(r, 1 - objective.clip, 1 + objective.clip)
    policy = -np.minimum(r.T * batch.advantages, clipped.T * batch.advantages).mean()
    value = ((values[:, -1] - batch.value_targets) ** 2).mean()
    loss = policy + objective.value_weight * value - objective.entropy_weight * entropies.mean()
    kl = (r - 1 - np.log(r)).mean()
    return np.array([loss, policy, value, entropies.mean(), kl, (r != clipped).mean()])


def q_figures(architecture, parameters, batch, objective, noise):
    """The loss, then each row's error. Rows weigh as much as the size of their advantage."""
    values = outputs(architecture, parameters, batch.vectors, batch.pixels, noise)
    taken = batch.actions.astype(int) + architecture.spec.branch_edges[:-1]
    errors = np.take_along_axis(values, taken, axis=1).mean(1) - batch.value_targets
    huber = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
    loss = (abs(batch.advantages) * (huber if objective.huber else errors**2)).mean()
    last = architecture.towers["q"][-1]
    if last.noisy:
        total = sum(abs(parameters[f"{last.name}.{p}_sigma"]).sum() for p in ("weight", "bias"))
        loss += objective.noise_penalty * total / ((last.inputs + 1) * last.outputs)
    return np.array([loss, *errors])
