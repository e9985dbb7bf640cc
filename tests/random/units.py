"""Programs that call parts of themselves through `function`."""

import arrays
from scope import Scope

SIZES = ["ids", "n", "m"]
MOST_ARGUMENTS = 4


def define_unit(scope, shape):
    """Gives a function that calls the new unit from a scope."""
    body = Scope(scope.random, scope.rules, scope.extents)
    body.numbers = scope.root.numbers
    y = body.make(shape, scope.random.randint(4, 7))
    arguments = body.parameters + body.constants
    body.lines.insert(0, "[[maybe_unused]] auto k = ids.size();")
    name = scope.assign(scope.name("u"), f"lg::function({body.as_lambda(arguments + SIZES, [y], capture='')})", id)

    def call(caller, previous):
        def operand(argument):
            return previous if previous and argument.shape == shape else caller.make(argument.shape, caller.random.randint(0, 1))

        operands = [operand(argument) for argument in arguments]

        def evaluate(env):
            if len(arguments) > MOST_ARGUMENTS:
                raise arrays.Unsuitable
            sizes = {size: env[size] for size in [*SIZES, "k"]}
            return body.run(sizes, arguments, [env[value.name] for value in operands], [y])[0]

        return caller.define(shape, f"{name}({', '.join(map(str, operands + SIZES))})", evaluate)

    return call


def result(scope):
    call = define_unit(scope, scope.shape())
    first = call(scope, None)
    first.reads += 1
    return call(scope, first)
