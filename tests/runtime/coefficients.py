#!/usr/bin/env python3
"""Prints the polynomials of include/loopgrad/runtime/math/*coefficients.hpp. It needs mpmath.

With --check, it prints nothing, and fails unless the headers have these numbers, to one unit in the last place of a
double.
"""

import math
import re
import struct
import sys
from pathlib import Path

from mpmath import (atanh, chebyfit, cos, erf, erfc, erfinv, exp, findroot, log, loggamma, lu_solve, matrix, mp, mpf,
                    pi, psi, sin, sqrt)

HEADERS = sorted((Path(__file__).resolve().parents[2] / "include/loopgrad/runtime/math").glob("*coefficients.hpp"))
mp.dps = 80


def of_square(function):
    return lambda square: function(sqrt(square))


def exp_rest(x):
    # An odd number of nodes has one at 0.
    return (exp(x) - 1 - x) / x**2 if abs(x) > 1e-25 else mpf(1) / 2


def quantile_ratio(offset):
    centred = sqrt(1 - exp(-(offset + 3)))
    return sqrt(2) * erfinv(centred) / centred


def of_inverse_square(function):
    return lambda square: function(1 / sqrt(square))


def of_half_line(function):
    # No node lies at q = 1, but chebyfit looks there for its error.
    return lambda q: function(4 * (1 + q) / (1 - q)) if q < 1 else 0


def erfcx(x):
    return exp(x * x) * erfc(x)


def stirling_rest(x):
    return x * (loggamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2)


DIGAMMA_ROOT = findroot(lambda x: psi(0, x), 1.46)

# The function, its interval, and how many terms float and double have.
POLYNOMIALS = {
    "exp": (exp_rest, (-mpf("0.347"), mpf("0.347")), 5, 11),
    "log": (of_square(lambda x: (2 * atanh(x) / x - 2) / x**2), (0, mpf("0.172") ** 2), 3, 7),
    "sin": (of_square(lambda x: (sin(x) / x - 1) / x**2), (0, mpf("0.8") ** 2), 3, 6),
    "unreduced_sin": (of_square(lambda x: (sin(x) / x - 1) / x**2), (0, mpf("1.5") ** 2), 4, 8),
    "cos": (of_square(lambda x: (cos(x) - 1) / x**2), (0, 1), 4, 7),
    "normal_quantile": (quantile_ratio, (-3, 3), 11, 25),
    "fine_log": (of_square(lambda x: (2 * atanh(x) / x - 2 - 2 * x**2 / 3) / x**4), (0, mpf("0.172") ** 2), 3, 8),
    "erf": (of_square(lambda x: erf(x) / x - 1), (0, 1), 0, 12),
    "erfc_root": (lambda t: erfc(1 + t) ** 0.125, (0, 5), 0, 25),
    "erfcx": (of_half_line(lambda x: ((1 + 2 * x) * erfcx(x) - 1) * (x + 0.5) / x), (-1, 1), 12, 25),
    "erfcx_rate": (of_half_line(lambda x: (2 * x + 1.75) * (1 / (sqrt(pi) * erfcx(x)) - x) - 1), (-1, 1), 15, 31),
    "lgamma": (lambda t: loggamma(t + 1.625) / ((t + 0.625) * (t - 0.375)), (-0.875, 0.875), 14, 30),
    "stirling": (of_inverse_square(stirling_rest), (0, 1 / 64), 3, 6),
    "digamma": (lambda t: psi(0, t + 1.625) / (t + 1.625 - DIGAMMA_ROOT), (-0.875, 0.875), 15, 32),
    "digamma_tail": (of_inverse_square(lambda x: x**2 * (log(x) - 0.5 / x - psi(0, x))), (0, mpf("0.16")), 4, 14),
    "trigamma_tail": (of_inverse_square(lambda x: x**3 * psi(1, x) - x**2 - x / 2), (0, mpf("0.16")), 5, 16),
}


def to_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def generate(function, interval, float_terms, double_terms):
    """The coefficients for float and for double, lowest power first."""
    floats = chebyfit(function, interval, float_terms) if float_terms else []
    doubles = chebyfit(function, interval, double_terms)
    return [to_float(float(c)) for c in reversed(floats)], [float(c) for c in reversed(doubles)]


def generate_erf_tangent(terms=9, nodes=200):
    """For float alone, by least squares in the relative error of erf, which allows the tail to be rough."""
    rows, values = [], []
    for k in range(nodes):
        x = 4 * cos(pi * (k + 0.5) / (2 * nodes))
        cosine = sqrt(1 - erf(x) ** 2)
        weight = x * cosine**3 / erf(x)
        rows.append([weight * x ** (2 * power) for power in range(terms)])
        values.append(weight * (erf(x) / (x * cosine) - 1))
    return [to_float(float(c)) for c in lu_solve(matrix(rows), matrix(values))], []


def read(name):
    text = "".join(header.read_text(encoding="utf-8") for header in HEADERS)
    definition = re.search(rf"auto {name} =[^;]*", text).group()
    numbers = [c.strip() for array in re.findall(r"{(.*?)}", definition, re.DOTALL) for c in array.split(",")]
    return [to_float(float(c[:-1])) if c.endswith("F") else float(c) for c in numbers]


def agree(generated, stored):
    return all(abs(a - b) <= math.ulp(b) for a, b in zip(generated, stored, strict=True))


if __name__ == "__main__":
    tables = {name: generate(*definition) for name, definition in POLYNOMIALS.items()}
    for name, (floats, doubles) in (tables | {"erf_tangent": generate_erf_tangent()}).items():
        if "--check" not in sys.argv:
            print(f"{name}:\n  {', '.join(f'{c:.9g}F' for c in floats)}\n  {', '.join(map(repr, doubles))}")
        elif not agree(floats + doubles, read(name)):
            sys.exit(f"the coefficients of {name} differ")
