"""Dual numbers that nest, for derivatives of any order."""

import itertools
import math

_levels = itertools.count(1)


class Dual:
    """value + slope * e, where e * e = 0. Both parts hold only perturbations of lower levels."""

    __slots__ = ("level", "value", "slope")

    def __init__(self, level, value, slope):
        self.level, self.value, self.slope = level, value, slope

    def __add__(self, other):
        if type(other) is not Dual or other.level < self.level:
            return Dual(self.level, self.value + other, self.slope)
        if other.level > self.level:
            return other + self
        return Dual(self.level, self.value + other.value, self.slope + other.slope)

    def __mul__(self, other):
        if type(other) is not Dual or other.level < self.level:
            return Dual(self.level, self.value * other, self.slope * other)
        if other.level > self.level:
            return other * self
        return Dual(self.level, self.value * other.value, self.value * other.slope + self.slope * other.value)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self):
        return Dual(self.level, -self.value, -self.slope)

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other


def new_level():
    return next(_levels)


def plain(x):
    while type(x) is Dual:
        x = x.value
    return x


def parts(x, level):
    """The value and the slope of x by the highest perturbation that it may hold."""
    return (x.value, x.slope) if type(x) is Dual and x.level == level else (x, 0.0)


def _lifted(function, derivative):
    def apply(x):
        if type(x) is not Dual:
            return function(x)
        y = apply(x.value)
        return Dual(x.level, y, derivative(x.value, y) * x.slope)

    return apply


sin = _lifted(math.sin, lambda x, y: cos(x))
cos = _lifted(math.cos, lambda x, y: -sin(x))
tanh = _lifted(math.tanh, lambda x, y: 1.0 - y * y)
exp = _lifted(math.exp, lambda x, y: y)
log = _lifted(math.log, lambda x, y: inverse(x))
sqrt = _lifted(math.sqrt, lambda x, y: 0.5 * inverse(y))
inverse = _lifted(lambda x: 1.0 / x, lambda x, y: -(y * y))
