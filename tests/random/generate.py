"""Writes random programs as a C++ test, with the numbers that a plain evaluation on dual numbers gives for them.

Usage: generate.py FIRST_SEED COUNT OUTPUT [--every-check]
"""

import itertools
import math
import random
import sys
from collections import namedtuple

import arrays
import constructs
import dual
import operations
from scope import Scope, lengths, shaped

Sizes = namedtuple("Sizes", "n m k")

# Seeds take these in turn. Each costs about a second to compile, so more programs find more than more checks of one.
CHECKS = ["gradient", "hvp", "gradient", "jvp_and_vjp", "gradient", "values"]

# Over 128 elements a static tensor moves to the heap; products change kernel with their extents.
PALETTES = [[2, 3], [3], [3, "n"], ["n"], ["n", "m"], [2, "n", "k"]]
PALETTES += [[12], [12, "n"], [9, 17], [1, 4], [5, 33], [2, 130]]

BUDGETS = range(3, 8)
MOST_ARGUMENTS = 6


def wave(position, phase):
    """As in compare.hpp."""
    return math.sin(phase + 1.7 * position + 0.013 * position * position)


def digest(items, phase):
    return sum(item * wave(k, phase) for k, item in enumerate(items))


class Program:
    """(parameters, constants, ids, n, m) -> (loss, y)"""

    def __init__(self, source):
        self.scope = scope = Scope(source, operations.WEIGHTS | constructs.WEIGHTS, source.choice(PALETTES))
        shape, budget, y = scope.shape(), source.choice(BUDGETS), None
        while y is None:
            rule = source.choices(list(constructs.LOOPS), list(constructs.LOOPS.values()))[0]
            y = rule(scope, shape, budget) if scope.chance(0.7) else scope.make(shape, budget + 1)
        y.reads = 1
        last = operations.combine(scope, y, scope.make(shape, source.randint(0, 1)))
        total = lambda a: arrays.Array((), [operations.total(map(dual.sin, a.items))])
        self.results = [scope.compute((), f"sum(sin({last}))" if shape else f"sin({last})", total, last), y]

    def arguments(self, values, env, element):
        positions = itertools.count()
        return [arrays.tabulate(lengths(value.shape, env), lambda _: element(next(positions))) for value in values]

    def expected(self, sizes, order):
        """The members of `Expected`, in order. The parameters move along v, and for the second order also along w."""
        arrays.Array.elements_made = 0
        scope, v, w = self.scope, dual.new_level(), dual.new_level()
        env = sizes._asdict() | {"ids": [j * j % 7 for j in range(sizes.k)]}

        def parameter(position):
            number = 0.8 * wave(position, 1)
            for level, phase in [(v, 3), (w, 4)][:order]:
                number = dual.Dual(level, number, wave(position, phase))
            return number

        arguments = self.arguments(scope.parameters, env, parameter)
        arguments += self.arguments(scope.constants, env, lambda position: 0.8 * wave(position, 2))
        loss, y = scope.run(env, scope.parameters + scope.constants, arguments, self.results)
        loss, loss_by_w = dual.parts(loss.items[0], w)
        outputs = [dual.parts(item, v) for item in [loss] + [dual.parts(item, w)[0] for item in y.items]]
        values, slopes = zip(*outputs)
        numbers = [values[0], digest(values, 5), slopes[0], digest(slopes, 5), dual.parts(loss_by_w, v)[1]]
        if not all(abs(number) < 1e6 for number in numbers):
            raise arrays.Unsuitable
        return numbers

    def text(self):
        scope = self.scope
        groups = {"parameters": scope.parameters, "constants": scope.constants}
        opening = [f"auto {x} = std::get<{k}>({name});" for name in groups for k, x in enumerate(groups[name])]
        scope.lines[:0] = ["[[maybe_unused]] " + line for line in opening + ["auto k = ids.size();"]]
        blank = lambda values: ", ".join(shaped("Tensor", x.shape) if x.shape else "0.0" for x in values) or "0.0"
        return (
            f"constexpr auto f = {scope.as_lambda([*groups, 'ids', 'n', 'm'], self.results, capture='')};\n"
            "auto blanks([[maybe_unused]] int n, [[maybe_unused]] int m, [[maybe_unused]] int k) {\n"
            f"  return std::pair{{std::make_tuple({blank(scope.parameters)}),\n"
            f"                   std::make_tuple({blank(scope.constants)})}};\n"
            "}\n"
        )


def suitable_program(seed, order):
    """The first program from `seed` that has a gradient and suits all its sizes, which one executor meets in turn."""
    source = random.Random(seed)
    while True:
        program = Program(source)
        larger = Sizes(source.choice([3, 4, 9, 9, 13, 13, 137]), 3, 4)
        all_sizes = [larger, Sizes(source.choice([1, 2, 5]), 2, source.choice([0, 1, 5]))]
        if not program.scope.parameters or len(program.scope.parameters + program.scope.constants) > MOST_ARGUMENTS:
            continue
        try:
            # Most that are unsuitable show it without the cost of dual numbers.
            for sizes in all_sizes:
                program.expected(sizes, 0)
            cases = [(*sizes, *program.expected(sizes, order)) for sizes in all_sizes]
        except arrays.Unsuitable:
            continue
        if abs(cases[0][5]) > 1e-3:
            return program, cases


def test_case(seed, every_check=False):
    checks = sorted(set(CHECKS)) if every_check else [CHECKS[seed % len(CHECKS)]]
    program, cases = suitable_program(seed, 2 if "hvp" in checks else 1)
    rows = "".join(f"    {{{', '.join(map(repr, case))}}},\n" for case in cases)
    calls = "".join(f"  compare_{check}(f, blanks, cases);\n" for check in checks)
    return (
        f"namespace seed_{seed} {{\n{program.text()}"
        f"constexpr Expected cases[] = {{\n{rows}}};\n"
        f'TEST_CASE("seed {seed}") {{\n{calls}}}\n'
        f"}}  // namespace seed_{seed}\n\n"
    )


def test_file(cases):
    return '// Written by tests/random/generate.py.\n#include "random/compare.hpp"\n\n' + "".join(cases)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[4:] not in ([], ["--every-check"]):
        sys.exit(__doc__)
    first, count = int(sys.argv[1]), int(sys.argv[2])
    with open(sys.argv[3], "w") as output:
        output.write(test_file(test_case(seed, len(sys.argv) > 4) for seed in range(first, first + count)))
