"""A `where` on a scalar test, one side of which is singular exactly when it is not chosen."""

import arrays
import constructs
import dual
import operations
from scope import Term

# Of a z that is 0 on the side not chosen, and otherwise at least 0.5.
SINGULARITIES = {
    "sqrt({})": dual.sqrt,
    "log({})": dual.log,
    "1.0 / {}": dual.inverse,
    "sqrt({} - 0.25)": lambda z: dual.sqrt(z - 0.25),
}


def singular_value(scope, is_chosen, shape, budget):
    """The plain evaluation always takes this as chosen: when it is not, nothing of it may show in a result."""
    x, (text, function) = scope.make(shape, budget), scope.random.choice(list(SINGULARITIES.items()))
    z = f"(lg::cast<double>({is_chosen}) * (0.5 + square({x})))"
    return scope.compute(shape, text.format(z), lambda a: arrays.elementwise(lambda p: function(0.5 + p * p), a), x)


def singular_side(scope, is_chosen, shape, budget):
    """The singular value is the first operand that some other operations ask for, perhaps inside a loop."""
    before = scope.random.randint(0, budget // 2)
    scope.root.planted.append(lambda place, wanted: singular_value(place, is_chosen, wanted, before))
    side = scope.make(shape, budget - before + 1)
    return operations.combine(scope, side, scope.reuse(shape)) if scope.root.planted else side


def either_way(scope):
    """A test that is false somewhere: m is odd at one size and even at another."""
    if scope.depth == 0 and scope.chance(0.8):
        return Term("m % 2 == 0", lambda env: env["m"] % 2 == 0)
    return constructs.predicate(scope)


def guarded(scope, shape, budget):
    test, is_first = either_way(scope), scope.chance(0.6)
    regular = scope.make(shape, budget // 4)
    known, extents = list(scope.values), list(scope.extents)
    is_chosen = test.text if is_first else f"!({test.text})"
    singular = singular_side(scope, is_chosen, shape, budget - budget // 4)
    scope.hide([value for value in scope.values if value not in known])
    scope.extents = extents
    sides = [singular, regular] if is_first else [regular, singular]

    def evaluate(env):
        # NaN may lead the side into other branches than were evaluated, and with an extent of 0 those could throw.
        if env["k"] == 0:
            raise arrays.Unsuitable
        return env[sides[0 if test.evaluate(env) else 1].name]

    return scope.define(shape, f"where({test.text}, {sides[0]}, {sides[1]})", evaluate)


def result(scope):
    """A guard by itself, or one for each row of a `vmap`."""
    scope.rules = scope.rules | {guarded: 12, operations.solve: 5, operations.matmul: 8, operations.row: 6}
    shape, budget = scope.shape(), scope.random.randint(1, 4)
    if scope.chance(0.6):
        return guarded(scope, shape, budget)
    xs, body = scope.make((constructs.long_extent(scope), *shape), 0), scope.inner()
    x = body.declare("x", shape)
    y = operations.combine(body, guarded(body, shape, budget), x)
    return constructs.sum_of_rows(scope, constructs.map_rows(scope, body, x, y, xs))


WEIGHTS = {guarded: 1}
