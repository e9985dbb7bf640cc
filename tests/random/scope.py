"""Builds a program from its result backwards, as C++ text and as steps of the plain evaluation side by side.

An extent is a number if it is static, and otherwise the name of an integer variable. `env` maps names to values.
"""

import itertools
from collections import namedtuple

import arrays

Term = namedtuple("Term", "text evaluate")


class Value:
    def __init__(self, name, shape):
        self.name, self.shape, self.reads = name, tuple(shape), 0

    def __str__(self):
        return self.name


def length(extent, env):
    return env[extent] if isinstance(extent, str) else extent


def lengths(shape, env):
    return tuple(length(extent, env) for extent in shape)


def remainder(number, divisor):
    if divisor == 0:
        raise arrays.Unsuitable
    return number % divisor


def shaped(function, shape, *leading, element="double"):
    """A call such as `zeros<double, dyn, 3>(n)`."""
    extents = ["lg::dyn" if isinstance(extent, str) else str(extent) for extent in shape]
    parameters = ", ".join(([element] if element else []) + extents)
    arguments = [*map(str, leading), *(extent for extent in shape if isinstance(extent, str))]
    return f"lg::{function}<{parameters}>({', '.join(arguments)})"


class Scope:
    """The body of a function, a loop or a branch."""

    def __init__(self, random, rules, extents, parent=None):
        self.random, self.rules, self.extents, self.parent = random, rules, list(extents), parent
        self.root = parent.root if parent else self
        self.depth = parent.depth + 1 if parent else 0
        self.counters = list(parent.counters) if parent else []
        self.bounds = dict(parent.bounds) if parent else {}  # for each extent made here, one that it never exceeds
        self.positions = list(parent.positions) if parent else []  # (extent, an index that steps through it)
        self.flags = list(parent.flags) if parent else []  # tests that read a loop's state
        self.values, self.lines, self.steps = [], [], []
        if not parent:
            self.numbers = itertools.count()
            self.parameters, self.constants = [], []
            self.planted = []  # rules of (scope, shape), which make the next operands that would be reused

    def inner(self):
        return Scope(self.random, self.rules, self.extents, self)

    def name(self, letter):
        return f"{letter}{next(self.root.numbers)}"

    def declare(self, letter, shape):
        self.values.append(Value(self.name(letter), shape))
        return self.values[-1]

    def assign(self, name, text, evaluate):
        self.lines += f"[[maybe_unused]] auto {name} = {text};".split("\n")
        self.steps.append((name, evaluate))
        return name

    def define(self, shape, text, evaluate):
        value = self.declare("v", shape)
        self.assign(value.name, text, evaluate)
        return value

    def compute(self, shape, text, function, *operands):
        return self.define(shape, text, lambda env: function(*(env[operand.name] for operand in operands)))

    def unpack(self, shapes, text, evaluate):
        """Defines the elements of a tuple, or a value that stands alone."""
        if len(shapes) == 1:
            return [self.define(shapes[0], text, lambda env: evaluate(env)[0])]
        group = self.assign(self.name("t"), text, evaluate)
        return [self.define(s, f"std::get<{k}>({group})", lambda env, k=k: env[group][k]) for k, s in enumerate(shapes)]

    def hide(self, values):
        """Keeps other rules from picking `values`."""
        self.values = [value for value in self.values if value not in values]

    def as_lambda(self, parameters, results, capture="&"):
        names = ", ".join(map(str, results))
        lines = self.lines + [f"return {names};" if len(results) == 1 else f"return std::tuple{{{names}}};"]
        signature = ", ".join(f"[[maybe_unused]] auto {parameter}" for parameter in parameters)
        return "\n".join([f"[{capture}]({signature}) {{", *("  " + line for line in lines), "}"])

    def run(self, env, parameters, arguments, results):
        env = env | dict(zip(map(str, parameters), arguments, strict=True))
        for name, evaluate in self.steps:
            env[name] = evaluate(env)
        return [env[result.name] for result in results]

    def chance(self, probability):
        return self.random.random() < probability

    def extent(self):
        return self.random.choice(self.extents)

    def shape(self):
        return tuple(self.extent() for _ in range(self.random.choice([0, 1, 1, 2, 2])))

    def visible(self):
        return (self.parent.visible() if self.parent else []) + self.values

    def index(self, extent):
        """A position in [0, extent)."""
        stepping = [position for other, position in self.positions if other == extent]
        if stepping and self.chance(0.7):
            return self.random.choice(stepping)
        shift, factor = self.random.randrange(5), self.random.randint(1, 3)
        if self.counters and self.chance(0.8):
            i = self.random.choice(self.counters)
            text, number = f"({i} * {factor} + {shift})", lambda env: env[i] * factor + shift
        elif self.chance(0.5):
            text, number = f"(m + {shift})", lambda env: env["m"] + shift
        else:
            text, number = str(shift), lambda env: shift
        return Term(f"{text} % {extent}", lambda env: remainder(number(env), length(extent, env)))

    def ids(self, count, extent):
        """`count` positions in [0, extent), some of them repeated."""
        factor = self.random.randint(1, 3)
        source = "ids" if count == "k" else f"lg::iota({count})"
        shift = self.random.choice(self.counters + [1])

        def evaluate(env):
            numbers = env["ids"] if count == "k" else range(length(count, env))
            return [remainder(number * factor + length(shift, env), length(extent, env)) for number in numbers]

        return Term(f"({source} * {factor} + {shift}) % {extent}", evaluate)

    def make(self, shape, budget):
        """A value of `shape`, from about `budget` operations."""
        shape = tuple(shape)
        if budget <= 0:
            return self.reuse(shape)
        while True:
            rule = self.random.choices(list(self.rules), list(self.rules.values()))[0]
            if value := rule(self, shape, budget - 1):
                value.reads += 1
                return value

    def make_all(self, shapes, budget):
        shares = [self.random.randrange(len(shapes)) for _ in range(budget)]
        return [self.make(shape, shares.count(k)) for k, shape in enumerate(shapes)]

    def reuse(self, shape):
        """Prefers what is unread, so that little is dead, and what is near, so that states feed back."""
        if self.root.planted:
            return self.root.planted.pop()(self, shape)
        fitting = [value for value in self.visible() if value.shape == shape]
        unread = [value for value in self.values if value.reads == 0 and value.shape and value.shape != shape]
        if self.positions and len(shape) <= 2 and self.chance(0.5 if not set(fitting) & set(self.values) else 0.15):
            value = self.row_of_outside(shape)
        elif unread and self.chance(0.6):
            value = self.with_total(self.random.choice(unread), shape)
        elif fitting and self.chance(0.9):
            weights = [(1 if value.reads else 5) * (3 if value in self.values else 1) for value in fitting]
            value = self.random.choices(fitting, weights)[0]
        else:
            value = self.argument(shape)
        value.reads += 1
        return value

    def row_of_outside(self, shape):
        if any(extent in self.bounds for extent in shape):
            return self.argument(shape)
        extent, at = self.random.choice(self.positions)
        fitting = [value for value in self.parent.visible() if value.shape == (extent, *shape)]
        x = self.random.choice(fitting) if fitting and self.chance(0.8) else self.argument((extent, *shape))
        text = self.random.choice(["{}[{}]", "{}[{}]", "gather({}, {})"]).format(x, at.text)
        return self.define(shape, text, lambda env: arrays.row(env[x.name], at.evaluate(env)))

    def with_total(self, other, shape):
        other.reads += 1
        x = self.reuse(shape)

        def evaluate(a, b):
            total = sum(b.items, 0.0) * 0.125
            return arrays.elementwise(lambda item: item + total, a)

        return self.compute(shape, f"{x} + sum({other}) * 0.125", evaluate, x, other)

    def argument(self, shape):
        """A new argument, cut to any extent that only exists in this scope."""
        for axis, extent in enumerate(shape):
            if extent in self.bounds:
                whole = self.reuse(arrays.replaced(shape, axis, self.bounds[extent]))
                cut = lambda env: arrays.take(env[whole.name], axis, range(env[extent]))
                return self.define(shape, f"lg::slice<{axis}>({whole}, 0, {extent})", cut)
        is_constant = self.root.parameters and self.chance(0.2)
        value = self.root.declare("c" if is_constant else "p", shape)
        (self.root.constants if is_constant else self.root.parameters).append(value)
        return value
