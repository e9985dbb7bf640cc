"""Writes random programs as a C++ test, with the numbers that a plain evaluation on dual numbers gives for them.

Usage: generate.py FIRST_SEED COUNT OUTPUT [--every-check | --cost | --sparse]

--cost writes programs that work on single elements, for the build that tests/random/cost.hpp describes.
"""

import itertools
import math
import random
import sys
from collections import namedtuple

import arrays
import constructs
import dual
import grids
import lanes
import operations
import singular
import tables
import threaded
import units
from scope import Scope, lengths, shaped

Sizes = namedtuple("Sizes", "n m k")

# Seeds take these in turn. Each costs about a second to compile, so more programs find more than more checks of one.
CHECKS = ["gradient", "hvp", "gradient", "jvp_and_vjp", "gradient", "values", "jacobians"]
COST_CHECKS = ["cost_of_gradient", "cost_of_jvp", "cost_of_gradient", "cost_of_values", "cost_of_gradient"]
SPARSE_CHECKS = ["sparse_jacobian", "sparse_hessian", "sparse_hessian"]

# Over 128 elements a static tensor moves to the heap; products change kernel with their extents.
PALETTES = [[2, 3], [3], [3, "n"], ["n"], ["n", "m"], [2, "n", "k"]]
PALETTES += [[12], [12, "n"], [9, 17], [1, 4], [5, 33], [2, 130]]

BUDGETS = range(3, 8)
ELEMENTS_A_TRIP = 150  # that the plain evaluation of a loop for threads may compute
MOST_ARGUMENTS = 6
RULES = operations.WEIGHTS | constructs.WEIGHTS | singular.WEIGHTS | tables.WEIGHTS | threaded.WEIGHTS


def any_result(scope):
    shape, budget, y = scope.shape(), scope.random.choice(BUDGETS), None
    while y is None:
        rule = scope.random.choices(list(constructs.LOOPS), list(constructs.LOOPS.values()))[0]
        y = rule(scope, shape, budget) if scope.chance(0.7) else scope.make(shape, budget + 1)
    return y


def any_sizes(source):
    larger = Sizes(source.choice([3, 4, 9, 9, 13, 13, 137]), 3, 4)
    return [larger, Sizes(source.choice([1, 2, 5]), 2, source.choice([0, 1, 5]))]


def table_sizes(source):
    return [Sizes(source.choice([3, 4, 9]), 3, 2), Sizes(source.choice([1, 2]), 2, 3)]


def threaded_sizes(source):
    return [Sizes(50, 3, 4), Sizes(source.choice([1, 2, 5]), 2, 1), Sizes(threaded.TRIPS + source.randrange(50), 3, 4)]


def lane_sizes(source):
    return [Sizes(source.choice([9, 11]), 3, 5), Sizes(source.choice([0, 1, 2]), 2, source.choice([0, 1, 9]))]


# What is rare among all programs has a family of its own. Seeds take these in turn, out of step with CHECKS.
Family = namedtuple("Family", "result sizes palettes")
ANY = Family(any_result, any_sizes, PALETTES)
TABLES = Family(tables.result, table_sizes, [["m", "k"]])
SINGULAR = Family(singular.result, any_sizes, PALETTES[:6])
THREADED = Family(threaded.result, threaded_sizes, [[2, 3], [3], [2, "m"]])
LANES = Family(lanes.result, lane_sizes, [[2, 3], [3]])
GRIDS = Family(grids.result, table_sizes, [["n", "m"]])
UNITS = Family(units.result, any_sizes, PALETTES[:4])
FAMILIES = [ANY, TABLES, LANES, ANY, SINGULAR, THREADED, ANY, GRIDS, UNITS]


def wave(position, phase):
    """As in compare.hpp."""
    return math.sin(phase + 1.7 * position + 0.013 * position * position)


def digest(items, phase):
    return sum(item * wave(k, phase) for k, item in enumerate(items))


class Program:
    """(parameters, constants, ids, n, m) -> (loss, y)"""

    def __init__(self, source, family):
        self.scope = scope = Scope(source, RULES, source.choice(family.palettes))
        y = family.result(scope)
        shape = y.shape
        y.reads = 1
        last = operations.combine(scope, y, scope.make(shape, source.randint(0, 1)))
        total = lambda a: arrays.Array((), [operations.total(map(dual.sin, a.items))])
        self.results = [scope.compute((), f"sum(sin({last}))" if shape else f"sin({last})", total, last), y]

    def arguments(self, values, env, element):
        positions = itertools.count()
        return [arrays.tabulate(lengths(value.shape, env), lambda _: element(next(positions))) for value in values]

    def expected(self, sizes, order):
        """The members of `Expected`, in order. The parameters move along v, and for the second order also along w."""
        arrays.Array.elements_left = ELEMENTS_A_TRIP * sizes.n if sizes.n >= threaded.TRIPS else arrays.MOST_ELEMENTS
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


def suitable_program(seed, family, order):
    """The first program from `seed` that has a gradient and suits all its sizes, which one executor meets in turn."""
    source = random.Random(seed)
    while True:
        program, all_sizes = Program(source, family), family.sizes(source)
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


def test_case(seed, option=None):
    families, all_checks = ([TABLES], COST_CHECKS) if option == "--cost" else (FAMILIES, CHECKS)
    all_checks = SPARSE_CHECKS if option == "--sparse" else all_checks
    family = families[seed % len(families)]
    checks = sorted(set(all_checks)) if option == "--every-check" else [all_checks[seed % len(all_checks)]]
    program, cases = suitable_program(seed, family, 2 if {"hvp", "sparse_hessian"} & set(checks) else 1)
    rows = "".join(f"    {{{', '.join(map(repr, case))}}},\n" for case in cases)
    calls = "".join(f"  compare_{check}(f, blanks, cases);\n" for check in checks)
    return (
        f"namespace seed_{seed} {{\n{program.text()}"
        f"constexpr Expected cases[] = {{\n{rows}}};\n"
        f'TEST_CASE("seed {seed}") {{\n{calls}}}\n'
        f"}}  // namespace seed_{seed}\n\n"
    )


def header(option=None):
    return {"--cost": "random/compare_cost.hpp", "--sparse": "random/compare_sparse.hpp"}.get(option, "random/compare.hpp")


def test_file(cases, option=None):
    return f'// Written by tests/random/generate.py.\n#include "{header(option)}"\n\n' + "".join(cases)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[4:] not in ([], ["--every-check"], ["--cost"], ["--sparse"]):
        sys.exit(__doc__)
    first, count, options = int(sys.argv[1]), int(sys.argv[2]), sys.argv[4:]
    with open(sys.argv[3], "w") as output:
        output.write(test_file((test_case(seed, *options) for seed in range(first, first + count)), *options))
