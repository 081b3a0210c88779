"""The same training in jitted float32 JAX, with replicas batched, on the same compiled tables.

An epoch does what the kernel's does: networks, observables, gradient, iRprop⁻, and a snapshot of the best
weights. It covers fits with one network and no dispersion relation or shared errors.
"""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np

from cffmpi.kernels import rprop
from cffmpi.kernels.trainer import TRAINING, VALIDATION
from cffmpi.problem.wiring import wire

# Which way is fastest depends on the workload, so the benchmark tries each.
VARIANTS = list(product(("replicas first", "replicas last"), ("gathered", "padded")))


def _dense_tables(forms):
    """Each site's squares [site, square, i, j], and each form's site and coefficients [form, feature]."""
    sites, parts, ranks = len(forms.site_forms) - 1, forms.parts, np.diff(forms.site_squares)
    squares = np.zeros((sites, ranks.max(), parts, parts), np.float32)
    table = np.zeros((forms.site_forms[-1], 1 + parts + ranks.max()), np.float32)
    for site in range(sites):
        own = forms.table[forms.site_table[site] : forms.site_table[site + 1]].reshape(-1, 1 + parts + ranks[site])
        table[forms.site_forms[site] : forms.site_forms[site + 1], : own.shape[1]] = own
        for k in range(ranks[site]):
            entries = slice(*forms.square_products[forms.site_squares[site] + k :][:2])
            squares[(site, k, *forms.product_parts[entries].T)] = forms.product_values[entries]
    return squares, np.repeat(np.arange(sites), np.diff(forms.site_forms)), table


def _observables(forms, padded):
    """A function from CFFs [site, part, replica] to rows [row, replica]."""
    squares, site, table = _dense_tables(forms)
    counts = np.diff(forms.row_terms)
    ratio = np.repeat(forms.row_is_ratio, counts)
    row = np.repeat(np.arange(len(counts)), counts)
    slot = np.arange(len(site))
    if padded:  # one batched matrix product over the sites
        width = np.diff(forms.site_forms).max()
        slot = site * width + slot - forms.site_forms[site]
        by_site = np.zeros((len(squares) * width, table.shape[1]), np.float32)
        by_site[slot] = table
        by_site = by_site.reshape(len(squares), width, -1)
    pairs = np.argwhere(squares.any(axis=(0, 1)))
    pair_weights = squares[:, :, pairs[:, 0], pairs[:, 1]]
    ratio_rows, ratio_row = np.unique(row[ratio], return_inverse=True)
    summing = (ratio_row == np.arange(len(ratio_rows))[:, None]).astype(np.float32)
    order = np.concatenate([row[~ratio], ratio_rows])

    def observe(f):
        products = jnp.stack([f[:, i] * f[:, j] for i, j in pairs], axis=1)
        quadratic = jnp.einsum("skp,spr->skr", pair_weights, products)
        features = jnp.concatenate([jnp.ones_like(f[:, :1]), f, quadratic], axis=1)
        if padded:
            values = jnp.einsum("sfk,skr->sfr", by_site, features).reshape(-1, f.shape[2])

        def form(which):
            if padded:
                return values.at[slot[which]].get(unique_indices=True)
            return (table[which, :, None] * features[site[which]]).sum(axis=1)

        ratios = form(forms.term_form[ratio]) / form(forms.term_form[ratio] + 1)
        # A dense sum is the faster for few rows, and a row of one term needs none.
        if summing.size < 100_000:
            ratios = summing @ ratios
        elif len(ratio_rows) < len(ratio_row):
            ratios = jax.ops.segment_sum(ratios, ratio_row, len(ratio_rows), indices_are_sorted=True)
        return ratios if ratio.all() else jnp.concatenate([form(forms.term_form[~ratio]), ratios])

    return observe, order


def make_trainer(problem, layout, tables):
    """A function that trains `Replicas`, and returns their best parameters and losses."""
    architecture, rules, schedule = problem.fit.architecture, problem.chain.rules, problem.schedule
    (design,) = architecture.networks
    (network,), linear = wire(architecture, problem.rows.sites, problem.rows.quantities)
    node = linear.columns.reshape(len(problem.rows.sites.t), -1)[:, 0] // len(design.outputs)
    inputs, basis = network.inputs[node].astype(np.float32), network.basis[node].astype(np.float32)
    amplitudes = np.float32(design.amplitudes)[:, None]
    observe, order = _observables(problem.chain.forms, tables == "padded")
    shapes = design.layers + [(basis.shape[1], len(design.outputs))] * bool(basis.shape[1])
    first = layout == "replicas first"

    def cut(flat):
        """[replica, parameter] as a list of (matrix, bias) or (matrix,)."""
        ends = np.cumsum([a * b for a, b in shapes])[:-1]
        blocks = [part.reshape(-1, *shape) for part, shape in zip(jnp.split(flat, ends, axis=1), shapes, strict=True)]
        layers = [(b[:, :-1], b[:, -1:]) for b in blocks[: len(design.layers)]]
        layers += [(b,) for b in blocks[len(design.layers) :]]
        return layers if first else jax.tree.map(lambda a: a.transpose(1, 2, 0), layers)

    def times(x, matrix):
        if first:
            return x @ matrix
        x = x[:, :, None] if x.ndim == 2 else x
        if len(matrix) <= 4:
            return sum(x[:, i, None] * matrix[i] for i in range(len(matrix)))
        return (x[:, :, None] * matrix).sum(axis=1)

    def per_replica(array):
        return array.sum(axis=(1, 2) if first else (0, 1))

    lower, upper, first_step = (cut(values[None]) for values in (rules.lower, rules.upper, rules.first_step))
    stiffness = cut(rules.stiffness[None]) if len(rules.stiffness) else None

    def loss(layers, anchors, targets, training, validation):
        x = inputs
        for i, (matrix, bias) in enumerate(layers[: len(design.layers)]):
            x = times(jax.nn.sigmoid(x) if i else x, matrix) + bias
        if basis.shape[1]:
            x = x * jnp.exp2(times(basis, layers[-1][0]))
        squares = (observe((x.transpose(1, 2, 0) if first else x) * amplitudes) - targets) ** 2
        trained = (squares * training).sum(axis=0)
        if stiffness is not None:
            pulls = jax.tree.map(lambda w, a, k: per_replica(k * (w - a) ** 2), layers, anchors, stiffness)
            trained = trained + sum(jax.tree.leaves(pulls))
        return trained.sum(), (squares * validation).sum(axis=0) if schedule.validate else trained

    @jax.jit
    def run(start, targets, training, validation):
        anchors = cut(start)

        def epoch(_, state):
            layers, steps, previous, best, best_loss = state
            gradient, watched = jax.grad(loss, has_aux=True)(layers, anchors, targets, training, validation)
            improved = (watched < best_loss)[:, None, None] if first else watched < best_loss
            best = jax.tree.map(lambda new, old: jnp.where(improved, new, old), layers, best)
            trend = jax.tree.map(jnp.multiply, gradient, previous)
            steps = jax.tree.map(
                lambda step, t: jnp.clip(
                    step * jnp.where(t > 0, rprop.GROWTH, jnp.where(t < 0, rprop.SHRINKAGE, 1)),
                    rprop.SMALLEST_STEP,
                    rprop.LARGEST_STEP,
                ),
                steps,
                trend,
            )
            signs = jax.tree.map(lambda g, t: jnp.where(t < 0, 0, jnp.sign(g)), gradient, trend)
            layers = jax.tree.map(lambda w, s, step: w - s * step, layers, signs, steps)
            if basis.shape[1]:
                layers[-1] = (jnp.clip(layers[-1][0], lower[-1][0], upper[-1][0]),)
            return layers, steps, signs, best, jnp.minimum(watched, best_loss)

        steps = jax.tree.map(lambda w, step: jnp.broadcast_to(step, w.shape), anchors, first_step)
        state = anchors, steps, jax.tree.map(jnp.zeros_like, anchors), anchors, jnp.full(len(start), jnp.inf)
        return jax.lax.fori_loop(0, schedule.max_epochs + 1, epoch, state)[3:]

    def train(replicas):
        by_row = (replicas.targets, replicas.roles == TRAINING, replicas.roles == VALIDATION)
        return jax.block_until_ready(run(np.float32(replicas.start), *(np.float32(a.T[order]) for a in by_row)))

    return train
