#!/usr/bin/env python3
"""Prints the polynomials of include/loopgrad/runtime/math/coefficients.hpp. It needs mpmath.

With --check, it prints nothing, and fails unless the header has these numbers, to one unit in the last place of a
double.
"""

import math
import re
import struct
import sys
from pathlib import Path

from mpmath import atanh, chebyfit, cos, erfinv, exp, mp, mpf, sin, sqrt

HEADER = Path(__file__).resolve().parents[2] / "include/loopgrad/runtime/math/coefficients.hpp"
mp.dps = 80


def of_square(function):
    return lambda square: function(sqrt(square))


def exp_rest(x):
    # An odd number of nodes has one at 0.
    return (exp(x) - 1 - x) / x**2 if abs(x) > 1e-25 else mpf(1) / 2


def quantile_ratio(offset):
    centred = sqrt(1 - exp(-(offset + 3)))
    return sqrt(2) * erfinv(centred) / centred


# The function, its interval, and how many terms float and double have.
POLYNOMIALS = {
    "exp": (exp_rest, (-mpf("0.347"), mpf("0.347")), 5, 11),
    "log": (of_square(lambda x: (2 * atanh(x) / x - 2) / x**2), (0, mpf("0.172") ** 2), 3, 7),
    "sin": (of_square(lambda x: (sin(x) / x - 1) / x**2), (0, mpf("0.8") ** 2), 3, 6),
    "unreduced_sin": (of_square(lambda x: (sin(x) / x - 1) / x**2), (0, mpf("1.5") ** 2), 4, 8),
    "cos": (of_square(lambda x: (cos(x) - 1) / x**2), (0, 1), 4, 7),
    "normal_quantile": (quantile_ratio, (-3, 3), 11, 25),
}


def to_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def generate(function, interval, float_terms, double_terms):
    """The coefficients for float and for double, lowest power first."""
    floats = [to_float(float(c)) for c in reversed(chebyfit(function, interval, float_terms))]
    doubles = [float(c) for c in reversed(chebyfit(function, interval, double_terms))]
    return floats, doubles


def read(name):
    pattern = rf"auto {name} =[^;]*?std::array{{(.*?)}},\s*std::array{{(.*?)}}"
    floats, doubles = re.search(pattern, HEADER.read_text(encoding="utf-8"), re.DOTALL).groups()
    return [to_float(float(c.strip(" \nF"))) for c in floats.split(",")] + [float(c) for c in doubles.split(",")]


def agree(generated, stored):
    return all(abs(a - b) <= math.ulp(b) for a, b in zip(generated, stored, strict=True))


if __name__ == "__main__":
    for name, definition in POLYNOMIALS.items():
        floats, doubles = generate(*definition)
        if "--check" not in sys.argv:
            print(f"{name}:\n  {', '.join(f'{c:.9g}F' for c in floats)}\n  {', '.join(map(repr, doubles))}")
        elif not agree(floats + doubles, read(name)):
            sys.exit(f"the coefficients of {name} differ")
