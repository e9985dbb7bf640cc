"""Nested loops that visit each cell of some tables, and read and write only single elements.

No table is carried on twice, so the whole should cost no more than a constant for each cell.
"""

from collections import namedtuple

import arrays
import constructs
import dual
import operations
from arrays import Array
from scope import Term, Value, length

# `slot` is a table's place among the loop's tables, and after those among the ones that are only read.
Cell = namedtuple("Cell", "slot indices")

BOUNDED = {"sin({})": dual.sin, "tanh({})": dual.tanh}


def subscripts(texts):
    return "".join(f"[{text}]" for text in texts)


class Visit:
    """Writes the loops. A `state` is a list of the current tables, and last a running total."""

    def __init__(self, scope, shape, sources):
        self.random, self.shape, self.sources = scope.random, shape, sources
        self.counters = [scope.name("i") for _ in shape]
        self.cells = []

    def position(self, axis):
        i, extent = self.counters[axis], self.shape[axis]
        here = Term(i, lambda env: env[i])
        before = Term(f"max({i} - 1, 0)", lambda env: max(env[i] - 1, 0))
        after = Term(f"({i} + 1) % {extent}", lambda env: (env[i] + 1) % length(extent, env))
        return self.random.choice([here, here, here, before, after])

    def cell(self, slots):
        """Often one that was named before, perhaps in another region."""
        named = [cell for cell in self.cells if cell.slot < slots]
        if named and self.random.random() < 0.5:
            return self.random.choice(named)
        self.cells.append(Cell(self.random.randrange(slots), [self.position(axis) for axis in range(len(self.shape))]))
        return self.cells[-1]

    def read(self, scope, state):
        tables = state[:-1] + self.sources
        slot, indices = self.cell(len(tables))
        table, texts = tables[slot], [index.text for index in indices]
        spellings = [f"{table}{subscripts(texts)}"] * 6 + [f"gather({table}, {texts[0]}){subscripts(texts[1:])}"]
        if len(texts) > 1:
            spellings.append(f"transpose({table}){subscripts(texts[:-2] + texts[:-3:-1])}")
        if len(texts) == 2:
            flat = f"lg::reshape<lg::dyn>({table}, {table}.size())"
            spellings.append(f"{flat}[({texts[0]}) * {table}.extent(1) + {texts[1]}]")
        element = lambda env: Array((), [env[table.name].at([index.evaluate(env) for index in indices])])
        return scope.define((), self.random.choice(spellings), element)

    def test(self, scope, state):
        x = self.read(scope, state)
        return Term(f"{x} > 0.05", lambda env: arrays.greater(env[x.name].items[0], 0.05))

    def number(self, scope, state, budget):
        if budget <= 0:
            return self.read(scope, state)
        if scope.chance(0.2):
            test, branches = self.test(scope, state), [scope.inner(), scope.inner()]
            results = [[self.number(branch, state, (budget - 1) // 2)] for branch in branches]
            return constructs.choose(scope, test, branches, results)[0]
        x = operations.combine(scope, self.number(scope, state, budget - 1), self.read(scope, state))
        text, function = self.random.choice(list(BOUNDED.items()))
        return scope.compute((), text.format(x), lambda a: arrays.elementwise(function, a), x)

    def write(self, scope, state):
        x = self.number(scope, state, self.random.randint(1, 2))
        test = self.test(scope, state) if scope.chance(0.15) else None
        slot, indices = self.cell(len(state) - 1)
        table = state[slot]

        def spelled(whole, texts):
            taken = 1 if len(texts) == 1 or scope.chance(0.2) else 2
            part = spelled(whole + subscripts(texts[:taken]), texts[taken:]) if texts[taken:] else x
            return f"update({whole}, {', '.join(texts[:taken])}, {part})"

        evaluate = lambda env: arrays.update(env[table.name], tuple(i.evaluate(env) for i in indices), env[x.name])
        written = scope.define(self.shape, spelled(table.name, [index.text for index in indices]), evaluate)
        if test:
            either = lambda env, new=written: env[(new if test.evaluate(env) else table).name]
            written = scope.define(self.shape, f"where({test.text}, {written}, {table})", either)
        # Elements of the old table are still read after the update, perhaps in a branch.
        total = self.add(scope, state, self.random.randint(0, 1))[-1] if scope.chance(0.25) else state[-1]
        return [*state[:slot], written, *state[slot + 1 : -1], total]

    def add(self, scope, state, budget=1):
        x, add = self.number(scope, state, budget), lambda a, b: Array((), [a.items[0] + b.items[0]])
        return [*state[:-1], scope.compute((), f"{state[-1]} + {x}", add, state[-1], x)]

    def shuffled(self, state, probability):
        tables = state[:-1]
        return [*self.random.sample(tables, len(tables)), state[-1]] if self.random.random() < probability else state

    def step(self, scope, state, budget):
        if budget >= 2 and scope.chance(0.5):
            test, branches = self.test(scope, state), [scope.inner(), scope.inner()]
            shares = self.random.sample([budget - 1, self.random.randint(0, 1)], 2)
            results = [self.shuffled(self.step(branch, state, n), 0.2) for branch, n in zip(branches, shares)]
            return constructs.choose(scope, test, branches, results)
        if budget >= 1:
            action = self.write if len(state) > 1 and scope.chance(0.8) else self.add
            return self.step(scope, action(scope, state), budget - 1)
        return state

    def loop(self, scope, starts, axes, budget):
        body, axis = scope.inner(), axes[0]
        state = [Value(scope.name("s"), start.shape) for start in starts]
        results = self.loop(body, state, axes[1:], budget) if axes[1:] else self.step(body, state, budget)
        results = self.shuffled(results, 0.2 if axes[1:] else 0.7)
        count = constructs.count_of(self.shape[axis])
        return constructs.for_loop(scope, count, body, [self.counters[axis], *state], results, starts)


def visit(scope, shape, budget, sources):
    """The last state. A table starts as zeros, or as one of those that are read throughout."""
    starts = []
    for _ in range(scope.random.choice([0, 1, 1, 2, 2, 3])):
        x = scope.random.choice(sources)
        zeros = lambda a: arrays.elementwise(lambda _: 0.0, a)
        starts.append(x if scope.chance(0.7) else scope.compute(shape, f"zeros_like({x})", zeros, x))
    axes = list(range(len(shape)))
    if scope.chance(0.2):
        scope.random.shuffle(axes)
    return Visit(scope, shape, sources).loop(scope, [*starts, scope.argument(())], axes, budget)


def merged(scope, state, source):
    """One table that depends on the whole state."""
    value = source
    for other in state:
        value = operations.combine(scope, value, other)
    return value


def table_loop(scope, shape, budget):
    if shape and scope.depth + len(shape) <= constructs.MAX_DEPTH:
        source = scope.make(shape, budget // 2)
        return merged(scope, visit(scope, shape, min(budget, 2), [source]), source)


def result(scope):
    scope.rules = {operations.unary: 1}  # so that what follows the loops costs no more than they do
    shape = ("n", "m", "k")[: scope.random.choice([1, 2, 2, 2, 3])]
    sources = [scope.argument(shape) for _ in range(scope.random.randint(1, 2))]
    return merged(scope, visit(scope, shape, scope.random.randint(1, 3), sources), sources[0])


WEIGHTS = {table_loop: 0.5}
