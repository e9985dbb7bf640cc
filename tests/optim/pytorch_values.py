#!/usr/bin/env python3
"""Prints pytorch_values.hpp: where PyTorch's optimisers take the problem in optimisers_test.cpp."""

import math

import torch

ROWS_BY_STEP = [[1, 3, 1], [0], [], [3, 1]]


def wave(count, phase):
    return torch.tensor([math.sin(phase + 1.7 * i) for i in range(count)], dtype=torch.float64)


def train(make_optimisers, sparse=False, max_norm=None):
    table, weights, bias = wave(15, 0).reshape(5, 3), wave(19, 1), wave(1, 2)
    optimisers = make_optimisers([table, weights, bias])
    for step, rows in enumerate(ROWS_BY_STEP):
        indices = torch.tensor([rows], dtype=torch.int64)
        values = wave(3 * len(rows), 10 + step).reshape(-1, 3)
        gradient = torch.sparse_coo_tensor(indices, values, (5, 3), check_invariants=True)
        table.grad = gradient if sparse else gradient.to_dense()
        weights.grad, bias.grad = wave(19, 20 + step), wave(1, 30 + step)
        if max_norm is not None:
            torch.nn.utils.clip_grad_norm_([table, weights, bias], max_norm)
        for optimiser in optimisers:
            optimiser.step()
    return torch.cat([table.flatten(), weights, bias]).tolist()


def one(kind, **options):
    return lambda parameters: [kind(parameters, **options)]


def lazy_adam(parameters):
    # SparseAdam adds epsilon before the bias correction and Adam after it; a tiny one hides the difference.
    options = {"lr": 0.1, "eps": 1e-30}
    return [torch.optim.SparseAdam(parameters[:1], **options), torch.optim.Adam(parameters[1:], **options)]


RESULTS = {
    "sgd": train(one(torch.optim.SGD, lr=0.1), sparse=True),
    "momentum": train(one(torch.optim.SGD, lr=0.1, momentum=0.9)),
    "nesterov": train(one(torch.optim.SGD, lr=0.1, momentum=0.8, nesterov=True)),
    "adagrad": train(one(torch.optim.Adagrad, lr=0.1, initial_accumulator_value=0.2, eps=0.01), sparse=True),
    "adam": train(one(torch.optim.Adam)),
    "adam_w": train(one(torch.optim.AdamW, lr=0.1, betas=(0.8, 0.9), eps=0.01, weight_decay=0.3)),
    "lazy_adam": train(lazy_adam, sparse=True),
    "clipped_sgd": train(one(torch.optim.SGD, lr=0.1), max_norm=3.3),
}

print(f"// Written by pytorch_values.py with PyTorch {torch.__version__}.")
print("#pragma once\n\n#include <array>\n\nnamespace pytorch {\n")
print("/// The table, the weights and the bias after the last step.\nusing Values = std::array<double, 35>;\n")
for name, values in RESULTS.items():
    print(f"inline constexpr Values {name}{{{', '.join(f'{value:.14f}' for value in values)}}};\n")
print("}  // namespace pytorch")
