"""The number of steps is counted beforehand, because JAX cannot reverse a while_loop.

Computing the stages again, with `jax.checkpoint`, is faster than keeping them and than forward mode.
"""

import protocol

import jax
import jax.numpy as jnp
from jax_runner import compile_ahead

jax.config.update("jax_enable_x64", True)

STEP = 0.001
END_TIME = 100.0


def count_steps():
    t, steps = 0.0, 0
    while t < END_TIME:
        t, steps = t + STEP, steps + 1
    return steps


def loss(g, c):
    def step(state, _):
        q, w = state
        a1 = -g * jnp.sin(q) - c * w
        w2 = w + STEP / 2 * a1
        a2 = -g * jnp.sin(q + STEP / 2 * w) - c * w2
        w3 = w + STEP / 2 * a2
        a3 = -g * jnp.sin(q + STEP / 2 * w2) - c * w3
        w4 = w + STEP * a3
        a4 = -g * jnp.sin(q + STEP * w3) - c * w4
        return (q + STEP / 6 * (w + 2 * (w2 + w3) + w4), w + STEP / 6 * (a1 + 2 * (a2 + a3) + a4)), None

    (q, w), _ = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), (1.0, 0.0), length=count_steps())
    return q * q + w * w


protocol.serve(lambda g, c: (compile_ahead(jax.value_and_grad(loss, (0, 1)), g, c), jax.tree.leaves))
