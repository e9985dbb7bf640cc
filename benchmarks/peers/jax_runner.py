import jax


def compile_ahead(function, *arguments):
    """A call without arguments that only executes: tracing, compilation and transfers are done beforehand."""
    arguments = jax.block_until_ready(jax.device_put(arguments))
    compiled = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments))
