"""A plain scan. Hoisting the input product, joining the two products and unrolling are all slower."""

import protocol

import jax
import jax.numpy as jnp
from jax_runner import compile_ahead


def loss(w_input, w_hidden, bias, inputs):
    def step(state, x):
        h, c = state
        i, f, g, o = jnp.split(x @ w_input + h @ w_hidden + bias, 4, axis=1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    zeros = jnp.zeros((inputs.shape[1], len(w_hidden)), inputs.dtype)
    _, states = jax.lax.scan(step, (zeros, zeros), inputs)
    return jnp.sum(states * states)


protocol.serve(lambda *arguments: (compile_ahead(jax.value_and_grad(loss, (0, 1, 2)), *arguments), jax.tree.leaves))
