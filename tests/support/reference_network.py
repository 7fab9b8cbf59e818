"""Networks from their definitions, in float64 NumPy, sharing no code with an engine."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "swish": lambda x: x * np.exp(-np.logaddexp(0, -x)),
}


def tower(architecture, parameters, name, vectors, pixels, noise=None, extra=()):
    layers, dense = _layers(architecture, parameters, noise), architecture.towers[name]
    images, columns = _sensors(architecture, vectors, pixels)
    encoded = [
        _encode(architecture, layers, f"{name}.image{number}", image)
        for number, image in enumerate(images)
    ]
    x = np.hstack([*columns, *encoded, *extra])
    for layer in dense:
        weight, bias = layers[layer.name]
        x = x @ weight.T + bias
        if layer is not dense[-1]:
            x = ACTIVATIONS[architecture.activation](x)
    return x


def outputs(architecture, parameters, vectors, pixels, noise=None):
    """Q values; or means, logits and the value."""
    x = np.hstack(
        [
            tower(architecture, parameters, name, vectors, pixels, noise)
            for name in architecture.towers
        ]
    )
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


def windows(x, size, stride):
    return sliding_window_view(x, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]


def convolve(x, weight, bias, stride=1, padding=1):
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    patches = windows(x, weight.shape[-1], stride)
    return np.einsum("nchwij,fcij->nfhw", patches, weight) + bias[:, None, None]


def _encode(architecture, layers, prefix, x):
    relu = ACTIVATIONS["relu"]
    for index, conv in enumerate(architecture.convolutions):
        name = f"{prefix}.conv{index}"
        x = relu(convolve(x, *layers[name], conv.stride, conv.padding))
        x = windows(x, conv.pool, conv.pool).max(axis=(4, 5))
        for block in range(conv.residual_blocks):
            inner = convolve(relu(x), *layers[f"{name}.block{block}.first"])
            x = x + convolve(relu(inner), *layers[f"{name}.block{block}.second"])
    return x.reshape(len(x), np.prod(x.shape[1:]))
