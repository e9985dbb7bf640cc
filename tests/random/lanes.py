"""Programs whose rows or trips go to SIMD lanes: chains over pairs of points, and loops over small tensors."""

import arrays
import constructs
import operations


def pairs(scope, count, others, row):
    """The differences of every point of one set from every point of another, or of the same."""
    a = scope.make((count, *row), 0)
    b = a if count == others and scope.chance(0.6) else scope.make((others, *row), 0)

    def evaluate(p, q):
        shape = (p.shape[0], *q.shape)
        return arrays.tabulate(shape, lambda i: p.at((i[0], *i[2:])) - q.at(i[1:]))

    text = f"lg::expand_dims<1>({a}) - lg::expand_dims<0>({b})"
    return scope.compute((count, others, *row), text, evaluate, a, b)


def summed(scope, x, axis):
    x.reads += 1
    evaluate = lambda a: arrays.reduce(a, axis, operations.total)
    return scope.compute(arrays.replaced(x.shape, axis), f"lg::sum<{axis}>({x})", evaluate, x)


def scaled(scope, x, factors, axis):
    """`x` times `factors`, which lack `axis`."""
    x.reads += 1
    evaluate = lambda a, b: arrays.tabulate(a.shape, lambda i: a.at(i) * b.at(arrays.replaced(i, axis)))
    return scope.compute(x.shape, f"{x} * lg::expand_dims<{axis}>({factors})", evaluate, x, factors)


def chain(scope, budget):
    """Reductions and broadcasts in turn, some of which need all that came before."""
    count, row = scope.random.choice(["n", "n", 33]), scope.random.choice([(2,), (3,), (3,), ("m",), ()])
    x = pairs(scope, count, scope.random.choice([count, "n", "k"]), row) if scope.chance(0.7) or not row else None
    x = x or scope.make((count, *row), 1)
    for _ in range(scope.random.randint(1, 3)):
        axis = len(x.shape) - 1 if scope.chance(0.6) else scope.random.randrange(len(x.shape))
        reduced = summed(scope, operations.combine(scope, x, x), axis)
        factors = operations.combine(scope, reduced, scope.make(reduced.shape[scope.random.randint(0, 1) :], budget))
        x = scaled(scope, x, constructs.squashed(scope, factors), axis)
    return summed(scope, x, scope.random.randrange(len(x.shape)))


def small_tensors(scope, budget):
    row = scope.random.choice([(2,), (3,), (2, 3), (3, 3)])
    xs, body = scope.make((scope.random.choice(["n", "n", 5, 19]), *row), 0), scope.inner()
    x = body.declare("x", row)
    y = operations.combine(body, constructs.squashed(body, body.make(row, budget)), x)
    return constructs.map_rows(scope, body, x, y, xs)


def result(scope):
    if scope.chance(0.5):
        return chain(scope, scope.random.randint(0, 1))
    return small_tensors(scope, scope.random.randint(2, 7))
