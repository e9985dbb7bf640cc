"""The plain evaluation: row-major arrays that are never changed, with one obvious loop for each operation."""

import itertools
import math

from dual import inverse, plain

MOST_ELEMENTS = 12_000  # in one array, and as a rule in one evaluation


class Unsuitable(Exception):
    """The program fails, is too near a kink, or takes too long on this data."""


class Array:
    elements_left = 0  # that the current evaluation may still compute

    def __init__(self, shape, items):
        self.shape, self.items = tuple(shape), list(items)
        assert len(self.items) == math.prod(self.shape)
        spend(len(self.items) + 2)
        if any(abs(plain(item)) > 1e4 for item in self.items):
            raise Unsuitable

    def at(self, index):
        offset = 0
        for position, extent in zip(index, self.shape, strict=True):
            if not 0 <= position < extent:
                raise Unsuitable
            offset = offset * extent + position
        return self.items[offset]


def spend(count):
    Array.elements_left -= count
    if Array.elements_left < 0:
        raise Unsuitable


def tabulate(shape, element):
    if math.prod(shape) > MOST_ELEMENTS:
        raise Unsuitable
    return Array(shape, map(element, itertools.product(*map(range, shape))))


def greater(a, b):
    """Rounding must not decide a comparison."""
    if abs(plain(a) - plain(b)) < 1e-7:
        raise Unsuitable
    return plain(a) > plain(b)


def larger(a, b):
    return a if greater(a, b) else b


def elementwise(function, *operands):
    """Operands of a lower rank lack leading axes."""
    shape = max((operand.shape for operand in operands), key=len)
    columns = (operand.items * math.prod(shape[: len(shape) - len(operand.shape)]) for operand in operands)
    return Array(shape, map(function, *columns))


def replaced(index, axis, *positions):
    return index[:axis] + positions + index[axis + 1 :]


def permute(x, axes):
    return tabulate([x.shape[a] for a in axes], lambda i: x.at([i[axes.index(a)] for a in range(len(axes))]))


def take(x, axis, positions):
    shape = replaced(x.shape, axis, len(positions))
    if not all(0 <= position < x.shape[axis] for position in positions):
        raise Unsuitable
    return tabulate(shape, lambda i: x.at(replaced(i, axis, positions[i[axis]])))


def row(x, position):
    if not 0 <= position < x.shape[0]:
        raise Unsuitable
    size = math.prod(x.shape[1:])
    return Array(x.shape[1:], x.items[position * size : (position + 1) * size])


def stack(rows, row_shape):
    return Array((len(rows), *row_shape), (item for each in rows for item in each.items))


def concat(a, b, axis):
    split = a.shape[axis]
    shape = replaced(a.shape, axis, split + b.shape[axis])
    return tabulate(shape, lambda i: a.at(i) if i[axis] < split else b.at(replaced(i, axis, i[axis] - split)))


def line(x, index, axis):
    """The elements along `axis`, at an index into the other axes."""
    return [x.at(index[:axis] + (k,) + index[axis:]) for k in range(x.shape[axis])]


def reduce(x, axis, function):
    return tabulate(replaced(x.shape, axis), lambda i: function(line(x, i, axis)))


def along(x, axis, function):
    """Replaces each line along `axis` by `function` of it."""
    others = itertools.product(*map(range, replaced(x.shape, axis)))
    lines = {index: list(function(line(x, index, axis))) for index in others}
    return tabulate(x.shape, lambda i: lines[replaced(i, axis)][i[axis]])


def inner(a, b):
    spend(len(a))
    return sum((p * q for p, q in zip(a, b, strict=True)), 0.0)


def matmul(a, b):
    """`a` may have leading axes; `b` is a vector or a matrix."""
    rank = len(a.shape) - 1
    return tabulate(a.shape[:-1] + b.shape[1:], lambda i: inner(line(a, i[:rank], rank), line(b, i[rank:], 0)))


def solve(a, b):
    """Gauss-Jordan elimination without pivoting, for a dominant diagonal. `b` is a vector or a matrix."""
    size = a.shape[0]
    rows = [row(a, k).items + row(b, k).items for k in range(size)]
    spend(size * (len(a.items) + len(b.items)))
    for k in range(size):
        scale = inverse(rows[k][k])
        pivot = [item * scale for item in rows[k]]
        rows = [pivot if j == k else [p - each[k] * q for p, q in zip(each, pivot)] for j, each in enumerate(rows)]
    return Array(b.shape, (item for each in rows for item in each[size:]))


def update(x, prefix, part):
    return tabulate(x.shape, lambda i: part.at(i[len(prefix) :]) if i[: len(prefix)] == prefix else x.at(i))


def scatter_add(x, ids, rows):
    return tabulate(x.shape, lambda i: sum((rows.at((k, *i[1:])) for k, to in enumerate(ids) if to == i[0]), x.at(i)))
