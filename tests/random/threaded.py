"""Loops that threads can share, and loops that only look so, because the body reads a state that is only added to."""

import arrays
import constructs
import operations
from scope import Term, Value

TRIPS = 600  # several blocks of the longest kind


def costly_one(scope, x):
    """`x` times a 1 of such work that a loop of `TRIPS` trips is cut into chunks, forward and backward."""
    angles = scope.name("a")
    scope.assign(angles, f"{f'sum({x})' if x.shape else x} + lg::cast<double>(lg::iota<32>())", lambda env: None)
    return scope.compute(x.shape, f"{x} * mean(square(sin({angles})) + square(cos({angles})))", lambda a: a, x)


class Watched:
    """A bool that is only or-ed with, or an integer that is only added to. It changes in one early trip."""

    def __init__(self, scope, body, i):
        is_bool, trip = scope.chance(0.6), scope.random.randint(0, 2)
        self.start, self.state, self.next = (Value(scope.name("f"), ()) for _ in range(3))
        state = self.state.name
        scope.assign(self.start.name, "false" if is_bool else "std::int64_t{0}", lambda env: 0)
        as_integer = lambda text: f"lg::cast<std::int64_t>({text})"
        step = f"{state} || {i} == {trip}" if is_bool else f"{state} + {as_integer(f'{i} == {trip}')}"
        body.assign(self.next.name, step, lambda env: env[state] + (env[i] == trip))
        self.test = Term(state if is_bool else f"{state} > 0", lambda env: env[state] > 0)
        self.count = Term(as_integer(state) if is_bool else state, lambda env: env[state])


def as_inner_test(body, watched, x):
    return constructs.repeat_while(body, watched.test, x, 0)


def as_inner_count(body, watched, x):
    inner = body.inner()
    state = inner.declare("s", x.shape)
    result = constructs.squashed(inner, state)
    return constructs.for_loop(body, watched.count, inner, [body.name("i"), state], [result], [x])[0]


def as_branch_test(body, watched, x):
    branches = [body.inner(), body.inner()]
    return constructs.choose(body, watched.test, branches, [[constructs.squashed(branches[0], x)], [x]])[0]


def as_index(body, watched, x):
    if len(x.shape) <= 1:
        rows = body.make((2, *x.shape), 0)
        pick = lambda env: arrays.row(env[rows.name], watched.count.evaluate(env))
        return operations.combine(body, x, body.define(x.shape, f"{rows}[{watched.count.text}]", pick))
    return as_inner_test(body, watched, x)


# The planner must notice each by itself, so a state mostly has just one.
READINGS = [as_inner_test] * 3 + [as_inner_count, as_branch_test, as_index]


def sum_loop(scope, shape, budget, extent, watches, is_costly):
    start, (body, i) = scope.make(shape, 0), constructs.body_over_rows(scope, extent)
    watched = [Watched(scope, body, i)] if watches else []
    if watched and scope.chance(0.3):
        body.flags.append(watched[0].test)
    term = constructs.squashed(body, body.make(shape, budget))
    for each in watched:
        term = scope.random.choice(READINGS)(body, each, term)
    term = costly_one(body, term) if is_costly else term
    total = Value(scope.name("s"), shape)
    add = lambda a, b: arrays.elementwise(lambda p, q: p + q, a, b)
    result = body.compute(shape, f"{total} + {term}", add, total, term)
    rows = [(total, result, start)] + [(each.state, each.next, each.start) for each in watched]
    states, results, starts = zip(*rows)
    finals = constructs.for_loop(scope, constructs.count_of(extent), body, [i, *states], results, starts)
    scope.hide(finals[1:])
    return finals[0]


def watching_loop(scope, shape, budget):
    if scope.depth < constructs.MAX_DEPTH - 1:
        return sum_loop(scope, shape, budget, constructs.long_extent(scope), watches=True, is_costly=False)


def costly_vmap(scope, shape, budget):
    xs, body = scope.make(("n", *shape), 0), scope.inner()
    x = body.declare("x", shape)
    y = costly_one(body, operations.combine(body, body.make(shape, budget), x))
    return constructs.sum_of_rows(scope, constructs.squashed(scope, constructs.map_rows(scope, body, x, y, xs)))


def result(scope):
    """An outermost loop of n trips."""
    shape, budget = scope.shape()[:1], scope.random.randint(1, 5)
    if scope.chance(0.15):
        return costly_vmap(scope, shape, budget)
    return sum_loop(scope, shape, budget, "n", watches=scope.chance(0.5), is_costly=True)


WEIGHTS = {watching_loop: 1}
