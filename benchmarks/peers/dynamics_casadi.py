"""The step of dynamics.cpp as generated C, mapped over the knots, and called on buffers so that nothing is copied."""

import protocol

import contextlib
import tempfile

import casadi
import numpy as np

STEP = 0.05


def rates(x, torques):
    angles, speeds = x[:6], x[6:]
    twists = casadi.sin(angles[1:] - angles[:5])
    springs = casadi.vertcat(twists, 0) - casadi.vertcat(0, twists)
    return casadi.vertcat(speeds, torques - 9.81 * casadi.sin(angles) - 0.1 * speeds * speeds * speeds + springs)


def step(x, torques):
    a = rates(x, torques)
    b = rates(x + STEP / 2 * a, torques)
    c = rates(x + STEP / 2 * b, torques)
    d = rates(x + STEP * c, torques)
    return x + STEP / 6 * (a + 2 * (b + c) + d)


def prepare(states, torques):
    x, u = casadi.SX.sym("x", 12), casadi.SX.sym("u", 6)
    # CasADi stores by columns, so the transposes are laid out as loopgrad's results are.
    jacobians = [casadi.densify(casadi.jacobian(step(x, u), by).T) for by in (x, u)]
    options = {"cse": True, "jit": True, "jit_cleanup": False, "compiler": "shell"}
    options["jit_options"] = {"compiler": "gcc", "linker": "gcc", "flags": ["-O2", "-march=native"], "cleanup": False}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        mapped = casadi.Function("jacobians", [x, u], jacobians, options).map(len(states))
    results = [np.empty(len(states) * jacobian.numel()) for jacobian in jacobians]
    buffer, evaluate = mapped.buffer()
    for position, (argument, result) in enumerate(zip((states, torques), results)):
        buffer.set_arg(position, memoryview(argument))
        buffer.set_res(position, memoryview(result))

    def run():
        evaluate()
        return results, buffer

    return run, lambda outcome: outcome[0]


protocol.serve(prepare)
