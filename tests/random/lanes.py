"""Programs whose rows or trips go to SIMD lanes: chains over pairs of points, and loops over small tensors."""

import operator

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


def edges(scope, budget):
    """Rows that are looked up at the ends of edges, worked on, and added back there or elsewhere."""
    count, row = scope.random.choice(["n", "k", 33]), scope.random.choice([(2,), (3,), (4,)])
    x = scope.make((scope.random.choice(["m", "n", 5]), *row), 1)
    ends = [scope.ids(count, x.shape[0]) for _ in range(2)]

    def looked_up(ids):
        def evaluate(env):
            operations.nonempty(env[x.name].items)  # ids are remainders by its extent, even if there are none
            return arrays.take(env[x.name], 0, ids.evaluate(env))

        return scope.define((count, *row), f"gather({x}, {ids.text})", evaluate)

    def added(table, ids, rows):
        evaluate = lambda env: arrays.scatter_add(env[table.name], ids.evaluate(env), env[rows.name])
        return scope.define(x.shape, f"scatter_add({table}, {ids.text}, {rows})", evaluate)

    def blank():
        return scope.compute(x.shape, f"zeros_like({x})", lambda a: arrays.tabulate(a.shape, lambda _: 0.0), x)

    d = operations.combine(scope, looked_up(ends[0]), looked_up(ends[1]))
    factors = operations.combine(scope, summed(scope, operations.combine(scope, d, d), 1), scope.make((count,), budget))
    forces = scaled(scope, d, constructs.squashed(scope, factors), 1)
    if scope.chance(0.4):
        return added(added(scope.random.choice([x, scope.make(x.shape, budget)]), ends[0], forces), ends[1], forces)
    a, b = added(blank(), ends[0], forces), added(blank(), ends[1], scope.random.choice([forces, d]))
    a, b = scope.random.sample([a, b], 2)
    if scope.chance(0.4):
        return operations.combine(scope, a, b)
    return scope.compute(x.shape, f"{a} - {b}", lambda p, q: arrays.elementwise(operator.sub, p, q), a, b)


def small_tensors(scope, budget):
    row = scope.random.choice([(2,), (3,), (2, 3), (3, 3)])
    xs, body = scope.make((scope.random.choice(["n", "n", 5, 19]), *row), 0), scope.inner()
    x = body.declare("x", row)
    y = operations.combine(body, constructs.squashed(body, body.make(row, budget)), x)
    return constructs.map_rows(scope, body, x, y, xs)


def result(scope):
    if scope.chance(0.65):
        return scope.random.choice([chain, chain, edges])(scope, scope.random.randint(0, 1))
    return small_tensors(scope, scope.random.randint(2, 7))
