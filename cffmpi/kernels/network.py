"""Feed-forward networks with logistic hidden neurons, linear outputs and an optional prefactor.

A layer's weights are a matrix [input, neuron] whose last row is the bias. With a prefactor, each
output is multiplied by 2^(basis·exponents), and the exponents [basis function, output] are parameters
too: those of all networks follow the weights of all networks.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.kernels.exponential import exp2, logistic
from cffmpi.kernels.jit import called, inlined
from cffmpi.kernels.lanes import Pointer, advanced
from cffmpi.kernels.product import matrix_product

HIDDEN, OUTPUT, PREFACTOR = range(3)
# Offsets count registers: `weights` from the first parameter, and the others from the start of memory.
# `partner` is where a layer passes its deltas back to (−1 for the first), or the outputs that a prefactor scales.
_FIELDS = ("kind", "nodes", "fan_in", "fan_out", "weights", "source", "target", "delta", "partner")
STEP = np.dtype([(name, np.int64) for name in _FIELDS])
_TILE_REGISTERS = 440  # of one layer's activations: they stay in the first-level cache


class Network(NamedTuple):
    inputs: Floats  # [node, input]
    widths: tuple[int, ...]  # of the hidden layers and the output
    basis: Floats  # [node, function], with no columns if there is no prefactor


class Plan(NamedTuple):
    """The order of work and the layout of memory, which starts with the outputs and then their deltas."""

    steps: Array
    memory: Floats  # what each register holds at the start
    outputs: int
    parameters: int


def layer_shapes(inputs: int, widths: Sequence[int]) -> list[tuple[int, int]]:
    return [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise((inputs, *widths))]


def plan(networks: Sequence[Network], gradients: bool) -> Plan:
    """Cut the nodes into tiles. Without `gradients`, the tiles share the memory of their hidden layers."""
    outputs = sum(len(net.inputs) * net.widths[-1] for net in networks)
    blocks, used = [np.zeros(outputs * (1 + gradients))], outputs * (1 + gradients)

    def reserve(values: Floats) -> int:
        nonlocal used
        blocks.append(values.ravel())
        used += values.size
        return used - values.size

    shapes = [layer_shapes(net.inputs.shape[1], net.widths) for net in networks]
    steps = [np.zeros((0, len(_FIELDS)), np.int64)]
    output, weights, exponents = 0, 0, sum(a * b for layers in shapes for a, b in layers)
    for net, layers in zip(networks, shapes, strict=True):
        count, widest, fan_out = len(net.inputs), max(net.widths), net.widths[-1]
        tile = 3 * max(6, _TILE_REGISTERS // (3 * widest))  # whole blocks of the matrix product
        first = np.arange(0, count, tile)
        nodes = np.minimum(tile, count - first)
        kept_first, kept_nodes = (first, count) if gradients else (0, tile)
        deltas = [reserve(np.zeros(min(tile, count) * widest)) for _ in range(2)]
        source: Any = reserve(np.column_stack([net.inputs, np.ones(count)])) + first * layers[0][0]
        results, partner = output + first * fan_out, -1
        rows: list[tuple[Any, ...]] = []
        for i, (fan_in, width) in enumerate(layers[:-1]):
            target = reserve(np.ones(kept_nodes * (width + 1))) + kept_first * (width + 1)
            rows.append((HIDDEN, nodes, fan_in, width, weights, source, target, deltas[i % 2], partner))
            source, partner, weights = target, deltas[i % 2], weights + fan_in * width
        rows.append((OUTPUT, nodes, *layers[-1], weights, source, results, results + outputs, partner))
        weights += layers[-1][0] * fan_out
        if functions := net.basis.shape[1]:
            source = reserve(net.basis) + first * functions
            target = reserve(np.zeros(kept_nodes * fan_out)) + kept_first * fan_out
            rows.append((PREFACTOR, nodes, functions, fan_out, exponents, source, target, deltas[0], results))
            exponents += functions * fan_out
        table = np.array([np.broadcast_arrays(*row) for row in rows], np.int64)
        steps.append(table.transpose(2, 0, 1).reshape(-1, len(_FIELDS)))
        output += count * fan_out
    return Plan(np.concatenate(steps).view(STEP).ravel(), np.concatenate(blocks), outputs, exponents)


@called
def forward(steps: Array, parameters: Pointer, memory: Pointer) -> None:
    for index in range(len(steps)):
        step = steps[index]
        nodes, fan_in, fan_out = step.nodes, step.fan_in, step.fan_out
        target, stride = advanced(memory, step.target), fan_out + (step.kind == HIDDEN)
        source = advanced(memory, step.source), fan_in, 1
        weights = advanced(parameters, step.weights), fan_out, 1
        matrix_product((target, stride, 1), source, weights, nodes, fan_out, fan_in, False)
        if step.kind == HIDDEN:
            _activate(target, nodes, fan_out)
        elif step.kind == PREFACTOR:
            outputs = advanced(memory, step.partner)
            for i in range(nodes * fan_out):
                target[i] = exp2(target[i])
                outputs[i] = outputs[i] * target[i]


@inlined
def _activate(values: Pointer, nodes: int, width: int) -> None:
    for node in range(nodes):
        row = advanced(values, node * (width + 1))
        for i in range(width):
            row[i] = logistic(row[i])


@called
def backward(steps: Array, outputs: int, parameters: Pointer, memory: Pointer, gradient: Pointer) -> None:
    """From the deltas of the outputs, add to `gradient`."""
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        nodes, fan_in, fan_out = step.nodes, step.fan_in, step.fan_out
        source, delta = advanced(memory, step.source), advanced(memory, step.delta)
        partner = advanced(memory, step.partner)
        if step.kind == PREFACTOR:
            factors, seeds = advanced(memory, step.target), advanced(partner, outputs)
            for i in range(nodes * fan_out):
                delta[i] = seeds[i] * partner[i] * 0.6931471805599453
                seeds[i] = seeds[i] * factors[i]
        slopes = advanced(gradient, step.weights), fan_out, 1
        matrix_product(slopes, (source, 1, fan_in), (delta, fan_out, 1), fan_in, fan_out, nodes, True)
        if step.kind != PREFACTOR and step.partner >= 0:
            width, weights = fan_in - 1, (advanced(parameters, step.weights), 1, fan_out)
            matrix_product((partner, width, 1), (delta, fan_out, 1), weights, nodes, width, fan_out, False)
            for node in range(nodes):
                neurons, row = advanced(source, node * fan_in), advanced(partner, node * width)
                for i in range(width):
                    row[i] = row[i] * (neurons[i] * (1.0 - neurons[i]))
