"""The programs of models/families.hpp. The first argument spells the name of one."""

import protocol

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import erfc, gammaln
from jax_runner import compile_ahead

jax.config.update("jax_enable_x64", True)


def repeat(count, step, start):
    return jax.lax.scan(lambda state, _: (step(state), None), start, length=count)[0]


def counts(z, k):
    rate = 5 * erfc(-z) + 0.1
    return jnp.mean(rate - k * jnp.log(rate) + gammaln(k + rate) / rate**1.5)


def balancing(scores):
    step = lambda columns: -logsumexp(scores - logsumexp(scores + columns, 1)[:, None], 0)
    return jnp.mean(repeat(20, jax.checkpoint(step), jnp.zeros_like(scores[0])) ** 2)


def particles(start):
    def step(x):
        d = x[:, None] - x
        return x + 0.001 * jnp.sum(d / (jnp.sum(d * d, 2, keepdims=True) + 0.5), 1)

    return jnp.mean(repeat(20, jax.checkpoint(step), start) ** 2)


def heat(conductivity, start):
    def step(u):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return jnp.pad(u[1:-1, 1:-1] + conductivity**2 * (around - 4 * u[1:-1, 1:-1]), 1)

    return jnp.mean(repeat(100, step, start) ** 2)


def mesh(start, source, target):
    def step(x):
        d = x[source] - x[target]
        return x + 0.01 * jax.ops.segment_sum(d / jnp.sqrt(jnp.sum(d * d, 1, keepdims=True) + 0.01), target, len(x))

    return jnp.mean(repeat(5, step, start) ** 2)


def process(x, y):
    factor = jnp.linalg.cholesky(jnp.exp(-((x[:, None] - x) ** 2)) + jnp.eye(len(x)))
    return jnp.sum(solve_triangular(factor, y, lower=True) ** 2) / 2 + jnp.sum(jnp.log(jnp.diag(factor)))


def examples(w, xs):
    return jnp.mean(jax.vmap(lambda x: logsumexp(jnp.tanh(x @ w)))(xs))


PROGRAMS = {f.__name__: f for f in (counts, balancing, particles, heat, mesh, process, examples)}


def prepare(spelled, *arguments):
    loss = PROGRAMS["".join(map(chr, spelled))]
    return compile_ahead(jax.value_and_grad(loss), *arguments), jax.tree.leaves


protocol.serve(prepare)
