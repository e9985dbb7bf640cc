"""Lotka-Volterra by JAX's odeint, at the loosest tolerance that gives the gradient as accurately as is asked."""

import protocol

import jax
import jax.numpy as jnp
from jax.experimental.ode import odeint
from jax_runner import compile_ahead

jax.config.update("jax_enable_x64", True)


def rates(y, _, p):
    return jnp.stack([(p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]])


def prepare(p, times, exact, accuracy):
    scale = abs(p)
    for halves in range(8, 27):
        tolerance = 10 ** (-halves / 2)

        def loss(p, times):
            return jnp.sum((odeint(rates, p[4:], times, p[:4], rtol=tolerance, atol=tolerance) - 1) ** 2)

        run = compile_ahead(jax.value_and_grad(loss), p, times)
        if abs(scale * (run()[1] - exact)).max() <= accuracy * abs(scale * exact).max():
            break
    return run, jax.tree.leaves


protocol.serve(prepare)
