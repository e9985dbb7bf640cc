"""Rules that make a value of a given shape from a loop, a branch or a nested derivative."""

import math

import arrays
import dual
import operations
from arrays import Array
from scope import Term, Value, length, lengths

MAX_DEPTH = 3


def companions(scope, shape):
    """The shapes of a tuple that starts with `shape`. Equal ones can change places."""
    return [shape] + [shape if scope.chance(0.6) else scope.shape() for _ in range(scope.random.choice([0, 1, 1, 2]))]


def packed(values):
    return str(values[0]) if len(values) == 1 else f"std::tuple{{{', '.join(map(str, values))}}}"


def predicate(scope):
    if scope.flags and scope.chance(0.5):
        return scope.random.choice(scope.flags)
    if scope.chance(0.7):
        parity = scope.index(2)
        if not parity.text[0].isdigit():
            return Term(f"{parity.text} == 0", lambda env: parity.evaluate(env) == 0)
    x = scope.make((), 0)
    return Term(f"{x} > 0.05", lambda env: arrays.greater(env[x.name].items[0], 0.05))


def choose(scope, test, branches, results):
    def evaluate(env):
        taken = 0 if test.evaluate(env) else 1
        return branches[taken].run(env, [], [], results[taken])

    lambdas = ", ".join(branch.as_lambda([], values) for branch, values in zip(branches, results))
    return scope.unpack([value.shape for value in results[0]], f"lg::cond({test.text}, {lambdas})", evaluate)


def cond(scope, shape, budget):
    if scope.depth < MAX_DEPTH:
        shapes, test, first = companions(scope, shape), predicate(scope), scope.random.randint(0, budget)
        branches = [scope.inner(), scope.inner()]
        results = [branch.make_all(shapes, share) for branch, share in zip(branches, [first, budget - first])]
        return choose(scope, test, branches, results)[0]


def next_state(body, state, states, budget):
    kind = body.random.choice(["free", "free", "mixed", "mixed", "update", "products", "swap"])
    if kind == "swap" and budget == 0:
        value = body.random.choice([other for other in states if other.shape == state.shape])
    elif kind == "update" and state.shape:
        value = operations.update(body, state.shape, budget, state)
    elif kind == "products":
        term = operations.outer(body, state.shape, budget) if body.chance(0.4) else None
        term = term or operations.matmul(body, state.shape, budget)
        add = lambda a, b: arrays.elementwise(lambda p, q: p + q, a, b)
        value = body.compute(state.shape, f"{state} + {term}", add, state, term)
        state.reads, term.reads = state.reads + 1, 1
    elif kind == "mixed":
        partner = body.random.choice([other for other in states if other.shape == state.shape])
        value = operations.combine(body, body.make(state.shape, budget), partner)
    else:
        value = body.make(state.shape, budget)
    value.reads += 1
    return value


def next_states(body, states, budget):
    shares = [body.random.choice([0, body.random.randrange(len(states))]) for _ in range(budget)]
    return [next_state(body, state, states, shares.count(k)) for k, state in enumerate(states)]


def count_of(extent):
    return Term(str(extent), lambda env: length(extent, env))


def trip_count(scope):
    if scope.counters and scope.chance(0.3):
        return scope.index(3)
    return count_of(scope.random.choice([2, 3, 4, "m", "m", "k"]))


def options(scope):
    return f", {{.checkpoints = {scope.random.randint(2, 3)}}}" if scope.chance(0.12) else ""


def iterate(body, parameters, results, starts, count):
    def evaluate(env):
        values = [env[start.name] for start in starts]
        for trip in range(count.evaluate(env)):
            values = body.run(env, parameters, [trip, *values], results)
        return values

    return evaluate


def for_loop(scope, count, body, parameters, results, starts, more=""):
    text = f"lg::for_loop(0, {count.text}, {body.as_lambda(parameters, results)}, {packed(starts)}{more})"
    return scope.unpack([start.shape for start in starts], text, iterate(body, parameters, results, starts, count))


def counted_loop(scope, shape, budget):
    """A `for_loop`, or a `while_loop` that carries its own counter."""
    if scope.depth < MAX_DEPTH and budget >= 1:
        shapes, count = companions(scope, shape), trip_count(scope)
        starts = scope.make_all(shapes, budget // 4)
        body, i = scope.inner(), scope.name("i")
        body.counters.append(i)
        states = [body.declare("s", each) for each in shapes]
        results = next_states(body, states, budget - budget // 4)
        if scope.chance(0.7):
            return for_loop(scope, count, body, [i, *states], results, starts, options(scope))[0]
        evaluate = iterate(body, [i, *states], results, starts, count)
        test = f"[&]({'auto, ' * len(states)}auto {i}) {{ return {i} < {count.text}; }}"
        step = body.as_lambda([*states, i], [*results, f"{i} + 1"])
        text = f"lg::while_loop({test}, {step}, {packed([*starts, 0])}{options(scope)})"
        return scope.unpack(shapes, text if len(shapes) > 1 else f"std::get<0>({text})", evaluate)[0]


def searching_loop(scope, shape, budget):
    """A `while_loop` whose length depends on its state."""
    if scope.depth < MAX_DEPTH and budget >= 1:
        shapes = [shape, ()]
        starts, body = scope.make_all(shapes, budget // 4), scope.inner()
        states = [body.declare("s", each) for each in shapes]
        results = next_states(body, states, budget - budget // 4)

        def evaluate(env):
            values = [env[start.name] for start in starts]
            for _ in range(4):
                if not arrays.greater(values[1].items[0], -0.45):
                    break
                values = body.run(env, states, values, results)
            return values

        arguments = f"[](auto, auto s) {{ return s > -0.45; }}, {body.as_lambda(states, results)}, {packed(starts)}"
        return scope.unpack(shapes, f"lg::while_loop({arguments}, {{.stop_after = 4}})", evaluate)[0]


def repeat_while(scope, test, start, budget):
    """A `while_loop` whose test is a value from outside, so that it makes all its trips or none."""
    body, most = scope.inner(), scope.random.randint(1, 2)
    state = body.declare("s", start.shape)
    result = squashed(body, operations.combine(body, body.make(start.shape, budget), state))

    def evaluate(env):
        value = env[start.name]
        for _ in range(most if test.evaluate(env) else 0):
            value = body.run(env, [state], [value], [result])[0]
        return value

    arguments = f"[&](auto) {{ return {test.text}; }}, {body.as_lambda([state], [result])}, {start}"
    return scope.define(start.shape, f"lg::while_loop({arguments}, {{.stop_after = {most}}})", evaluate)


def gated_loop(scope, shape, budget):
    if scope.depth < MAX_DEPTH:
        return repeat_while(scope, predicate(scope), scope.make(shape, budget // 2), budget // 2)


def scan(scope, shape, budget):
    if scope.depth < MAX_DEPTH and budget >= 1 and len(shape) <= 2:
        wants_rows = bool(shape) and scope.chance(0.6)
        count, row_shape = (shape[0], shape[1:]) if wants_rows else (scope.extent(), scope.shape()[:1])
        shapes = companions(scope, row_shape if wants_rows else shape)[:2]
        *starts, xs = scope.make_all([*shapes, (count, *scope.random.choice(shapes)[:1])], budget // 4)
        body = scope.inner()
        states, x = [body.declare("s", each) for each in shapes], body.declare("x", xs.shape[1:])
        results = next_states(body, states, budget // 2) + [body.make(row_shape, budget // 4)]

        def evaluate(env):
            values, rows = [env[start.name] for start in starts], []
            for trip in range(length(count, env)):
                *values, y = body.run(env, [*states, x], [*values, arrays.row(env[xs.name], trip)], results)
                rows.append(y)
            return [*values, arrays.stack(rows, lengths(row_shape, env))]

        text = f"lg::scan({body.as_lambda([*states, x], results)}, {packed(starts)}, {xs}{options(scope)})"
        return scope.unpack([*shapes, (count, *row_shape)], text, evaluate)[-1 if wants_rows else 0]


def long_extent(scope):
    return scope.random.choice([8, 9, 19, "n", "n", "n", 131])


def added_to(scope, states, budget):
    """Adds a term to each state, perhaps only in a branch."""
    if scope.depth < MAX_DEPTH and scope.chance(0.3):
        test, branches = predicate(scope), [scope.inner(), scope.inner()]
        results = [added_to(branch, states, budget // 2) if scope.chance(0.8) else states for branch in branches]
        return choose(scope, test, branches, results)
    results = []
    for state, term in zip(states, scope.make_all([state.shape for state in states], budget)):
        sign, factor = scope.random.choice([("+", 1.0), ("+", 1.0), ("-", -1.0)])
        add = lambda a, b, factor=factor: arrays.elementwise(lambda p, q: p + factor * q, a, b)
        results.append(scope.compute(state.shape, f"{state} {sign} {term}", add, state, term))
    return results


def sums(body, shapes, budget):
    """States that each trip only adds to."""
    states = [Value(body.name("s"), shape) for shape in shapes]
    return states, added_to(body, states, budget)


def recurrences(body, shapes, budget):
    """Bounded states, which take in costly terms that depend on no state."""
    terms = [squashed(body, term) for term in body.make_all(shapes, budget // 2)]
    states = [body.declare("s", shape) for shape in shapes]
    pairs = zip(next_states(body, states, budget - budget // 2), terms)
    return states, [squashed(body, operations.combine(body, *pair)) for pair in pairs]


def squashed(scope, x):
    y = scope.compute(x.shape, f"tanh({x})", lambda a: arrays.elementwise(dual.tanh, a), x)
    x.reads = y.reads = 1
    return y


def body_over_rows(scope, extent, spare=0):
    """The body and the counter of a loop that makes `spare` trips fewer than `extent`."""
    body, i = scope.inner(), scope.name("i")
    body.counters.append(i)
    body.positions += [
        (extent, Term(i, lambda env: env[i])),
        (extent, Term(f"({i} + {spare})", lambda env: env[i] + spare)),
        (extent, Term(f"({extent} - 1 - {i})", lambda env: length(extent, env) - 1 - env[i])),
    ]
    return body, i


def long_loop(scope, shape, budget):
    """A loop over rows, of which the planner may run several trips at a time."""
    if scope.depth < MAX_DEPTH - 1 and budget >= 1:
        extent, spare = long_extent(scope), scope.random.randint(0, 1)
        shapes = companions(scope, shape)[:2]
        count = Term(f"{extent} - {spare}", lambda env: length(extent, env) - spare)
        starts, (body, i) = scope.make_all(shapes, budget // 5), body_over_rows(scope, extent, spare)
        states, results = (sums if scope.chance(0.6) else recurrences)(body, shapes, budget)
        return for_loop(scope, count, body, [i, *states], results, starts)[0]


def map_rows(scope, body, x, y, xs):
    def evaluate(env):
        rows = (arrays.row(env[xs.name], k) for k in range(length(xs.shape[0], env)))
        return arrays.stack([body.run(env, [x], [row], [y])[0] for row in rows], lengths(y.shape, env))

    return scope.define(xs.shape, f"lg::vmap({body.as_lambda([x], [y])})({xs})", evaluate)


def vmap(scope, shape, budget):
    if scope.depth < MAX_DEPTH - 1 and budget >= 1 and len(shape) <= 2:
        keeps_rows = bool(shape) and scope.chance(0.4)
        count, row_shape = (shape[0], shape[1:]) if keeps_rows else (long_extent(scope), shape)
        xs, body = scope.make((count, *row_shape), budget // 5), scope.inner()
        x = body.declare("x", row_shape)
        y = operations.combine(body, body.make(row_shape, budget), x)
        ys = map_rows(scope, body, x, y, xs)
        return ys if keeps_rows else sum_of_rows(scope, squashed(scope, ys))


def sum_of_rows(scope, x):
    x.reads += 1
    return scope.compute(x.shape[1:], f"lg::sum<0>({x})", lambda a: arrays.reduce(a, 0, operations.total), x)


def ragged(scope, shape, budget):
    """Passes through a tensor whose extent differs from trip to trip."""
    if scope.counters and len(shape) <= 1:
        bound = scope.extent()
        position = scope.index(bound)
        extent = scope.assign(scope.name("e"), f"{position.text} + 1 + 0 * m", lambda env: position.evaluate(env) + 1)
        scope.bounds[extent] = bound
        return sum_of_rows(scope, scope.make((extent, *shape), budget))


def first_rows(scope, whole, count):
    """A start of `whole` whose extent is `dyn`. Nothing else may pick it, for that extent has no name yet."""
    cut = lambda env: arrays.take(env[whole.name], 0, range(count.evaluate(env)))
    value = scope.define((scope.name("e"), *whole.shape[1:]), f"slice({whole}, 0, {count.text} + 0 * m)", cut)
    scope.hide([value])
    return value


def some_rows(scope, bound, shape, budget):
    position = scope.index(bound)
    count = Term(f"{position.text} + 1", lambda env: position.evaluate(env) + 1)
    return first_rows(scope, scope.make((bound, *shape), budget), count)


def name_extent(scope, value, bound):
    """Lets other values share the first extent of `value`."""
    extent = scope.assign(value.shape[0], f"{value}.extent(0)", lambda env: env[value.name].shape[0])
    scope.extents.append(extent)
    scope.bounds[extent] = bound
    return value


def resizing_loop(scope, shape, budget):
    """A loop whose state gains or loses a row each trip."""
    if scope.depth < MAX_DEPTH and budget >= 1 and len(shape) <= 1:
        bound, grows, wanted = scope.extent(), scope.chance(0.5), trip_count(scope)
        start = first_rows(scope, scope.make((bound, *shape), budget // 4), count_of(1 if grows else bound))
        body, i = scope.inner(), scope.name("i")
        body.counters.append(i)
        state = name_extent(body, body.declare("s", start.shape), bound)
        rows = next_state(body, state, [state], budget - budget // 4)
        if grows:
            last = body.make(shape, 0)
            append = lambda a, b: arrays.concat(a, arrays.stack([b], b.shape), 0)
            result = body.compute(start.shape, f"concat({rows}, lg::expand_dims<0>({last}))", append, rows, last)
        else:
            behead = lambda a: arrays.take(a, 0, range(1, a.shape[0]))
            result = body.compute(start.shape, f"slice({rows}, 1, {start.shape[0]})", behead, rows)
        fewer = lambda env: min(wanted.evaluate(env), length(bound, env) - 1)
        count = Term(f"min({wanted.text} + 0 * m, {bound} - 1)", fewer)
        final = for_loop(scope, count, body, [i, state], [result], [start], options(scope))[0]
        return sum_of_rows(scope, name_extent(scope, final, bound))


def exchanging_loop(scope, shape, budget):
    """A loop whose two states, of different extents, change places."""
    if scope.depth < MAX_DEPTH and budget >= 1 and len(shape) <= 1:
        bound, count = scope.extent(), trip_count(scope)
        starts = [some_rows(scope, bound, shape, budget // 6) for _ in range(2)]
        body, i = scope.inner(), scope.name("i")
        body.counters.append(i)
        states = [name_extent(body, body.declare("s", start.shape), bound) for start in starts]
        results = next_states(body, states, budget - budget // 3)[::-1]
        finals = for_loop(scope, count, body, [i, *states], results, starts, options(scope))
        return sum_of_rows(scope, [name_extent(scope, final, bound) for final in finals][0])


def uneven_cond(scope, shape, budget):
    """Branches whose results differ in extent."""
    if scope.depth < MAX_DEPTH and len(shape) <= 1:
        bound, test, branches = scope.extent(), predicate(scope), [scope.inner(), scope.inner()]
        results = [[some_rows(branch, bound, shape, budget // 3)] for branch in branches]
        rows = name_extent(scope, choose(scope, test, branches, results)[0], bound)
        return sum_of_rows(scope, operations.combine(scope, rows, scope.make(rows.shape, budget // 3)))


def slopes(body, env, parameter, result, x, direction):
    level = dual.new_level()
    moved = Array(x.shape, (dual.Dual(level, item, slope) for item, slope in zip(x.items, direction)))
    y = body.run(env, [parameter], [moved], [result])[0]
    return Array(y.shape, (dual.parts(item, level)[1] for item in y.items))


def nested_gradient(scope, shape, budget):
    is_small = math.prod(extent if isinstance(extent, int) else 4 for extent in shape) <= 16
    if scope.depth < MAX_DEPTH - 1 and budget >= 1 and is_small:
        x, body = scope.make(shape, budget // 3), scope.inner()
        z = body.declare("z", shape)
        y = operations.combine(body, body.make(shape, budget // 2), z)
        y_total = lambda a: Array((), [operations.total(map(dual.sin, a.items))])
        loss = body.compute((), f"sum(sin({y}))" if shape else f"sin({y})", y_total, y)

        def evaluate(env):
            point = env[x.name]
            units = ([float(j == k) for j in range(len(point.items))] for k in range(len(point.items)))
            return Array(point.shape, [slopes(body, env, z, loss, point, unit).items[0] for unit in units])

        return scope.define(shape, f"lg::grad({body.as_lambda([z], [loss])})({x})", evaluate)


def nested_tangent(scope, shape, budget):
    if scope.depth < MAX_DEPTH - 1 and budget >= 1:
        (x, dx), body = scope.make_all([shape, shape], budget // 3), scope.inner()
        z = body.declare("z", shape)
        y = operations.combine(body, body.make(shape, budget // 2), z)
        evaluate = lambda env: slopes(body, env, z, y, env[x.name], env[dx.name].items)
        return scope.define(shape, f"std::get<1>(lg::jvp({body.as_lambda([z], [y])})({x}, {dx}))", evaluate)


LOOPS = {counted_loop: 4, searching_loop: 0.7, scan: 1.5, resizing_loop: 1, exchanging_loop: 1}
LOOPS |= {long_loop: 4, vmap: 1}
WEIGHTS = LOOPS | {cond: 3, gated_loop: 0.7, uneven_cond: 1, ragged: 1.5, nested_gradient: 1, nested_tangent: 0.4}
