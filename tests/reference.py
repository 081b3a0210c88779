"""The fit in plain NumPy, one replica at a time, to check the kernels against."""

import numpy as np


def network_outputs(architecture, parameters, xB, t, Q2):
    """By flavour and name."""
    weights, powers = np.split(np.asarray(parameters, float), [architecture.weight_count])
    found = {}
    for network in architecture.networks:
        given = {"xB": xB, "t": t, "Q2": Q2}
        given = {
            name: np.log(given[name]) if name in architecture.logarithmic else given[name] for name in network.inputs
        }
        x = np.column_stack(
            [(value - architecture.centres[name]) / architecture.widths[name] for name, value in given.items()]
        )
        for depth, (fan_in, fan_out) in enumerate(network.layers):
            matrix, weights = weights[: fan_in * fan_out].reshape(fan_in, fan_out), weights[fan_in * fan_out :]
            x = (0.5 + 0.5 * np.tanh(x / 2) if depth else x) @ matrix[:-1] + matrix[-1]
        if network.powers:
            (a, B, p), powers = powers[: 3 * fan_out].reshape(3, -1, 1), powers[3 * fan_out :]
            x0, t0 = architecture.x0, architecture.t0
            x = x * ((xB / x0) ** -a * np.exp(B * (t - t0)) * ((1 - xB) / (1 - x0)) ** p).T
        found |= {
            (network.flavour, name): size * x[:, i]
            for i, (name, size) in enumerate(zip(network.outputs, network.amplitudes, strict=True))
        }
    return found


def covariance(data, prediction):
    """The dense matrix, with normalisation errors scaled by `prediction`."""
    matrix, shifts = np.diag(data.errors**2), {name: np.zeros(len(prediction)) for name in data.sources}
    for dataset, rows in zip(data.datasets, data.slices, strict=True):
        if dataset.covariance is not None:
            matrix[rows, rows] = dataset.covariance
        for name, size in dataset.normalizations.items():
            shifts[name][rows] += size * prediction[rows]
        for name, column in dataset.systematics.items():
            shifts[name][rows] += column
    return matrix + sum(np.outer(shift, shift) for shift in shifts.values())


def finite_differences(function, point, step=1e-5):
    return np.array(
        [(function(point + step * e) - function(point - step * e)) / (2 * step) for e in np.eye(len(point))]
    )


def irprop_minus(gradient, start, epochs):
    """The weights at each epoch."""
    path, steps, previous = [start], np.full(len(start), 0.1), np.zeros(len(start))
    for _ in range(epochs):
        slope = gradient(path[-1])
        trend = slope * previous
        steps = np.clip(steps * np.select([trend > 0, trend < 0], [1.2, 0.5], 1), 1e-6, 5)
        previous = np.where(trend < 0, 0, slope)
        path.append(path[-1] - np.sign(previous) * steps)
    return path
