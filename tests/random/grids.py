"""Steps on a grid of run-time size: joined borders, stencils, and rows that are looked up beside the whole."""

import arrays
import constructs
import operations
from arrays import Array
from scope import Value


def wrapped(scope, x, width):
    """`x` with copies of its first rows and columns after it, joined one axis inside the other."""
    for axis in scope.random.sample(range(len(x.shape)), len(x.shape)):
        first = f"lg::slice<{axis}>({x}, 0, 1)"

        def evaluate(a, axis=axis):
            return arrays.take(a, axis, [*range(a.shape[axis]), *[0] * width])

        x = scope.compute(x.shape, f"lg::concat<{axis}>({x}{f', {first}' * width})", evaluate, x)
    return x


def stencil(scope, x):
    """The sum of some windows. The wrapped values are larger than their shape says, so nothing else may read them."""
    known = list(scope.values)
    width = scope.random.randint(1, 3)
    whole = wrapped(scope, x, width)
    scope.values[:] = known
    corners = [[scope.random.randint(0, width) for _ in x.shape] for _ in range(scope.random.randint(2, 5))]

    def window(corner):
        text = str(whole)
        for axis, start in enumerate(corner):
            text = f"lg::slice<{axis}>({text}, {start}, {start} + {x.shape[axis]})"
        return text

    def evaluate(a):
        shape = tuple(extent - width for extent in a.shape)
        at = lambda i, corner: a.at(tuple(k + start for k, start in zip(i, corner)))
        return arrays.tabulate(shape, lambda i: operations.total([at(i, corner) for corner in corners]))

    return scope.compute(x.shape, " + ".join(map(window, corners)), evaluate, whole)


def looked_up(scope, x):
    """`x` and a number from some of its rows, whose gradient comes first."""
    dense, ids = constructs.squashed(scope, x), scope.ids("k", x.shape[0])
    evaluate = lambda env: Array((), [operations.total(arrays.take(env[x.name], 0, ids.evaluate(env)).items)])
    return operations.combine(scope, dense, scope.define((), f"sum(gather({x}, {ids.text}))", evaluate))


def step(scope, x):
    y = stencil(scope, x) if scope.chance(0.7) else looked_up(scope, x)
    return operations.combine(scope, constructs.squashed(scope, y), x)


def result(scope):
    x = scope.argument(("n", "m")[: scope.random.randint(1, 2)])
    if scope.chance(0.5):
        return step(scope, x)
    body, state = scope.inner(), Value(scope.name("s"), x.shape)
    return constructs.for_loop(scope, constructs.count_of(2), body, [scope.name("i"), state], [step(body, state)], [x])[0]
