"""The fit in plain NumPy, one replica at a time, to check the kernels against."""

import numpy as np


def network_outputs(parametrisation, parameters, xB, t, Q2):
    """By flavour and name."""
    weights, powers = np.split(np.asarray(parameters, float), [parametrisation.weight_count])
    found = {}
    for network in parametrisation.networks:
        given = {"xB": xB, "t": t, "Q2": Q2}
        given = {
            name: np.log(given[name]) if name in parametrisation.logarithmic else given[name] for name in network.inputs
        }
        x = np.column_stack(
            [(value - parametrisation.centres[name]) / parametrisation.widths[name] for name, value in given.items()]
        )
        for depth, (fan_in, fan_out) in enumerate(network.layers):
            matrix, weights = weights[: fan_in * fan_out].reshape(fan_in, fan_out), weights[fan_in * fan_out :]
            x = (0.5 + 0.5 * np.tanh(x / 2) if depth else x) @ matrix[:-1] + matrix[-1]
        if network.powers:
            own, powers = np.split(powers, [len(network.powers) * fan_out])
            a, B, p, *c = own.reshape(-1, fan_out, 1)
            x0, t0 = parametrisation.x0, parametrisation.t0
            x = x * ((xB / x0) ** -a * np.exp(B * (t - t0)) * ((1 - xB) / (1 - x0)) ** p).T
            if c:
                s = np.log(np.log(1 + Q2 / 0.04) / np.log(1 + 2.5 / 0.04))
                x = x * np.exp(c[0] * s * (np.sqrt(np.log(1 / xB)) - np.sqrt(np.log(1 / x0)))).T
        if parametrisation.has_envelopes:
            # |Δ⊥|² of the real photon about the virtual one, in the target's rest frame, is K̃² up to the factor here.
            M = 0.938272
            nu = Q2 / (2 * M * xB)
            omega = nu + t / (2 * M)
            cos = (nu + (t + Q2) / (2 * omega)) / np.sqrt(nu**2 + Q2)
            K2 = np.maximum(omega**2 * (1 - cos**2), 0) * (1 + Q2 / nu**2)
            x = x * np.transpose([(2 * K2 / Q2) ** {"0p": 0.5, "mp": 1}.get(name[-2:], 0) for name in network.outputs])
            x = x * np.where(np.array(network.outputs) == "ReEt", (0.14**2 + 0.25) / (0.14**2 - t[:, None]), 1)
            x = x * np.where(np.isin(network.outputs, ["ReH", "ReE"]), ((xB[:, None] + 0.06) / 0.24) ** 0.8, 1)
        found |= {
            (network.flavour, name): size * x[:, i]
            for i, (name, size) in enumerate(zip(network.outputs, network.amplitudes, strict=True))
        }
    return found


def outputs(networks, parameters):
    """Of networks at their nodes, in the order [network, node, output]."""
    found = []
    for inputs, widths, _ in networks:
        x = inputs
        for depth, width in enumerate(widths):
            matrix, parameters = np.split(parameters, [(x.shape[1] + 1) * width])
            matrix = matrix.reshape(-1, width)
            x = (0.5 + 0.5 * np.tanh(x / 2) if depth else x) @ matrix[:-1] + matrix[-1]
        found.append(x)
    for x, (_, widths, basis) in zip(found, networks, strict=True):
        powers, parameters = np.split(parameters, [basis.shape[1] * widths[-1]])
        x *= 2 ** (basis @ powers.reshape(-1, widths[-1]))
    return np.concatenate(found, axis=None)


def product(linear, inputs):
    """The results of a linear map's last factor."""
    vector = inputs
    for constant, (row, sources, value), blocks in linear.factors:
        vector = np.concatenate([vector, constant])
        np.add.at(vector, row, value * vector[sources[:, 0]])
        for table, *runs, repeats in blocks:
            for r in range(repeats):
                results, sources = (
                    a + r * c + b * np.arange(n) for (a, b, c), n in zip(runs, table.shape, strict=True)
                )
                vector[results] += table @ vector[sources]
    return vector[-len(constant) :]


def shifts(data, prediction):
    """How far each shared error moves the rows at one σ, with normalisation errors scaled by `prediction`."""
    found = {name: np.zeros(len(prediction)) for name in data.sources}
    for dataset, rows in zip(data.datasets, data.slices, strict=True):
        for name, size in dataset.normalizations.items():
            found[name][rows] += size * prediction[rows]
        for name, column in dataset.systematics.items():
            found[name][rows] += column
    return list(found.values())


def covariance(data, prediction):
    """The dense matrix."""
    matrix = np.diag(data.errors**2)
    for dataset, rows in zip(data.datasets, data.slices, strict=True):
        if dataset.covariance is not None:
            matrix[rows, rows] = dataset.covariance
    return matrix + sum(np.outer(shift, shift) for shift in shifts(data, prediction))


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
