"""Rules that make a value of a given shape from one operation. A rule returns None if the shape does not suit it."""

import functools
import itertools
import math

import arrays
import dual
from arrays import Array, replaced
from scope import length, lengths, shaped

UNARY = {
    "sin({})": dual.sin,
    "cos({})": dual.cos,
    "tanh({})": dual.tanh,
    "sigmoid({})": lambda x: dual.inverse(1.0 + dual.exp(-x)),
    "-{}": lambda x: -x,
    "0.5 * {}": lambda x: 0.5 * x,
    "square({})": lambda x: x * x,
    "relu({} + 0.3)": lambda x: arrays.larger(x + 0.3, 0.0),
    "({0} + stop_gradient({0}))": lambda x: x + dual.plain(x),
}
BINARY = {
    "{} + {}": lambda a, b: a + b,
    "{} - {}": lambda a, b: a - b,
    "{} * {}": lambda a, b: a * b,
    "{1} * {0}": lambda a, b: a * b,
    "{} / (2.0 + square({}))": lambda a, b: a * dual.inverse(2.0 + b * b),
    "max({}, {} + 0.1)": lambda a, b: arrays.larger(a, b + 0.1),
}


def total(items):
    return sum(items, 0.0)


def nonempty(items):
    if not items or max(map(dual.plain, items)) > 100 or min(map(dual.plain, items)) < -100:
        raise arrays.Unsuitable
    return items


def softmax(items):
    powers = list(map(dual.exp, nonempty(items)))
    scale = dual.inverse(total(powers))
    return [power * scale for power in powers]


REDUCTIONS = [("sum", total)] * 4 + [
    ("max", lambda items: functools.reduce(arrays.larger, nonempty(items))),
    ("logsumexp", lambda items: dual.log(total(map(dual.exp, nonempty(items))))),
]


def unary(scope, shape, budget):
    text, function = scope.random.choice(list(UNARY.items()))
    x = scope.make(shape, budget)
    return scope.compute(shape, text.format(x), functools.partial(arrays.elementwise, function), x)


def combine(scope, a, b):
    text, function = scope.random.choice(list(BINARY.items()))
    return scope.compute(a.shape, text.format(a, b), functools.partial(arrays.elementwise, function), a, b)


def binary(scope, shape, budget):
    other = shape if scope.chance(0.7) else shape[scope.random.randint(0, len(shape)) :]
    return combine(scope, *scope.make_all([shape, other], budget))


def shared(scope, shape, budget):
    """Reads one value both as it is and through further operations."""
    first = scope.random.randint(0, budget)
    x = scope.make(shape, first)
    x.reads = 0
    return combine(scope, *scope.random.sample([x, scope.make(shape, budget - first)], 2))


def by_column(scope, shape, budget):
    if len(shape) == 2:
        x, column = scope.make_all([shape, shape[:1]], budget)
        evaluate = lambda a, b: arrays.tabulate(a.shape, lambda i: a.at(i) * b.at(i[:1]))
        return scope.compute(shape, f"{x} * lg::expand_dims<1>({column})", evaluate, x, column)


def where(scope, shape, budget):
    test, a, b = scope.make_all([shape if scope.chance(0.7) else (), shape, shape], budget)
    choose = functools.partial(arrays.elementwise, lambda t, p, q: p if arrays.greater(t, 0.05) else q)
    return scope.compute(shape, f"where({test} > 0.05, {a}, {b})", choose, test, a, b)


def filled(scope, shape, budget):
    if budget == 0:
        name, number = scope.random.choice([("zeros", 0.0), ("ones", 1.0)])
        text = shaped(name, shape) if shape else f"lg::Expr<double>({number})"
        return scope.define(shape, text, lambda env: arrays.tabulate(lengths(shape, env), lambda i: number))


def permute(scope, shape, budget):
    if len(shape) >= 2:
        axes = scope.random.choice(list(itertools.permutations(range(len(shape))))[1:])
        x = scope.make([shape[axes.index(axis)] for axis in range(len(shape))], budget)
        text = f"transpose({x})" if len(shape) == 2 else f"lg::permute<{', '.join(map(str, axes))}>({x})"
        return scope.compute(shape, text, lambda a: arrays.permute(a, axes), x)


def reverse(scope, shape, budget):
    if shape:
        axis, x = scope.random.randrange(len(shape)), scope.make(shape, budget)
        evaluate = lambda a: arrays.take(a, axis, range(a.shape[axis])[::-1])
        return scope.compute(shape, f"lg::reverse<{axis}>({x})", evaluate, x)


def reshape(scope, shape, budget):
    if len(shape) >= 2:
        is_static = all(isinstance(extent, int) for extent in shape)
        x = scope.make([math.prod(shape)] if is_static and scope.chance(0.4) else shape[::-1], budget)
        evaluate = lambda env: Array(lengths(shape, env), env[x.name].items)
        return scope.define(shape, shaped("reshape", shape, x, element=None), evaluate)


def static_slice(scope, shape, budget):
    if shape and isinstance(shape[axis := scope.random.randrange(len(shape))], int):
        size = shape[axis]
        whole = scope.random.choice([e for e in scope.extents if isinstance(e, int) and e > size] + [size + 1])
        begin, x = scope.random.randint(0, whole - size), scope.make(replaced(shape, axis, whole), budget)
        evaluate = lambda a: arrays.take(a, axis, range(begin, begin + size))
        return scope.compute(shape, f"lg::slice<{begin}, {begin + size}, {axis}>({x})", evaluate, x)


def splice(scope, shape, budget):
    """The end of one tensor, and then the start of another."""
    if shape:
        axis = scope.random.randrange(len(shape))
        extent, at = shape[axis], scope.index(shape[axis])
        a, b = scope.make_all([shape, shape], budget)

        def evaluate(env):
            end = arrays.take(env[a.name], axis, range(at.evaluate(env), length(extent, env)))
            return arrays.concat(end, arrays.take(env[b.name], axis, range(at.evaluate(env))), axis)

        parts = f"lg::slice<{axis}>({a}, {at.text}, {extent}), lg::slice<{axis}>({b}, 0, {at.text})"
        return scope.define(shape, f"lg::concat<{axis}>({parts})", evaluate)


def stack(scope, shape, budget):
    if shape and shape[0] in (2, 3):
        rows = scope.make_all([shape[1:]] * shape[0], budget)
        evaluate = lambda *each: arrays.stack(each, each[0].shape)
        return scope.compute(shape, f"lg::stack({', '.join(map(str, rows))})", evaluate, *rows)


def row(scope, shape, budget):
    if len(shape) <= 2:
        x = scope.make((scope.extent(), *shape), budget)
        at = scope.index(x.shape[0])
        text = scope.random.choice(["{}[{}]", "gather({}, {})"]).format(x, at.text)
        return scope.define(shape, text, lambda env: arrays.row(env[x.name], at.evaluate(env)))


def gather(scope, shape, budget):
    if shape:
        x = scope.make((scope.extent(), *shape[1:]), budget)
        ids = scope.ids(shape[0], x.shape[0])
        evaluate = lambda env: arrays.take(env[x.name], 0, ids.evaluate(env))
        return scope.define(shape, f"gather({x}, {ids.text})", evaluate)


def update(scope, shape, budget, target=None):
    if shape:
        prefix = [scope.index(extent) for extent in shape[: scope.random.choice([1, 1, 2])]]
        part_shape = shape[len(prefix) :]
        x, part = (target, scope.make(part_shape, budget)) if target else scope.make_all([shape, part_shape], budget)
        evaluate = lambda env: arrays.update(env[x.name], tuple(i.evaluate(env) for i in prefix), env[part.name])
        return scope.define(shape, f"update({x}, {', '.join(i.text for i in prefix)}, {part})", evaluate)


def scatter_add(scope, shape, budget):
    if shape:
        count = scope.random.choice(["k", scope.extent()])
        ids, (x, rows) = scope.ids(count, shape[0]), scope.make_all([shape, (count, *shape[1:])], budget)
        evaluate = lambda env: arrays.scatter_add(env[x.name], ids.evaluate(env), env[rows.name])
        return scope.define(shape, f"scatter_add({x}, {ids.text}, {rows})", evaluate)


def matmul(scope, shape, budget):
    inner = scope.extent()
    split = max(len(shape) - 1, 0) if len(shape) != 1 else scope.random.randint(0, 1)
    a, b = scope.make_all([(*shape[:split], inner), (inner, *shape[split:])], budget)
    return scope.compute(shape, f"{'matmul' if shape else 'dot'}({a}, {b})", arrays.matmul, a, b)


def outer(scope, shape, budget):
    if len(shape) == 2:
        a, b = scope.make_all([shape[:1], shape[1:]], budget)
        evaluate = lambda p, q: arrays.tabulate(p.shape + q.shape, lambda i: p.at(i[:1]) * q.at(i[1:]))
        return scope.compute(shape, f"outer({a}, {b})", evaluate, a, b)


SOLVERS = {"solve": lambda i, j: True, "solve_lower": lambda i, j: i >= j, "solve_upper": lambda i, j: i <= j}


def solve(scope, shape, budget):
    if len(shape) in (1, 2):
        extent, (name, is_read) = shape[0], scope.random.choice(list(SOLVERS.items()))
        a, b = scope.make_all([(extent, extent), shape], budget)
        eye = f"lg::eye<double, lg::dyn>({extent})" if isinstance(extent, str) else f"lg::eye<double, {extent}>()"

        def evaluate(p, q):
            element = lambda i: dual.tanh(p.at(i)) + (p.shape[0] + 1.0) * (i[0] == i[1]) if is_read(*i) else 0.0
            return arrays.solve(arrays.tabulate(p.shape, element), q)

        matrix = f"tanh({a}) + {eye} * lg::cast<double>({a}.extent(0) + 1)"
        return scope.compute(shape, f"{name}({matrix}, {b})", evaluate, a, b)


def reduction(scope, shape, budget):
    if len(shape) <= 1 or (len(shape) == 2 and scope.chance(0.3)):
        name, function = scope.random.choice(REDUCTIONS)
        if not shape:
            x = scope.make(scope.shape() or [scope.extent()], budget)
            return scope.compute((), f"{name}({x})", lambda a: Array((), [function(a.items)]), x)
        axis = scope.random.randint(0, len(shape))
        x = scope.make((*shape[:axis], scope.extent(), *shape[axis:]), budget)
        return scope.compute(shape, f"lg::{name}<{axis}>({x})", lambda a: arrays.reduce(a, axis, function), x)


def along_axis(scope, shape, budget):
    if shape:
        name, function = scope.random.choice([("cumsum", itertools.accumulate), ("softmax", softmax)])
        axis, x = scope.random.randrange(len(shape)), scope.make(shape, budget)
        return scope.compute(shape, f"lg::{name}<{axis}>({x})", lambda a: arrays.along(a, axis, function), x)


WEIGHTS = {
    unary: 5, binary: 6, shared: 5, by_column: 1, where: 1, filled: 1, permute: 5, reverse: 1.5, reshape: 2,
    static_slice: 1, splice: 1, stack: 1, row: 3, gather: 1.5, update: 3, scatter_add: 1, matmul: 4, outer: 1.5,
    solve: 1, reduction: 2, along_axis: 0.5,
}  # fmt: skip
