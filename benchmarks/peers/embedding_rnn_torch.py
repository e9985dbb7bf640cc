"""One sparse lookup, then the built-in tanh recurrence with the identity for its input weights."""

import protocol

import torch


def prepare(table, w, ids):
    table, w = (torch.from_numpy(array).requires_grad_() for array in (table, w))
    ids = torch.from_numpy(ids)
    width = len(w)
    recurrence = torch.nn.RNN(width, width, bias=False)
    recurrence.weight_ih_l0 = torch.nn.Parameter(torch.eye(width), requires_grad=False)
    recurrence.weight_hh_l0 = torch.nn.Parameter(w)

    def run():
        states, _ = recurrence(torch.nn.functional.embedding(ids, table, sparse=True))
        value = states.square().sum()
        return value.detach(), *torch.autograd.grad(value, (table, recurrence.weight_hh_l0))

    def to_answer(result):
        value, d_table, d_w = result
        d_table = d_table.coalesce()
        return value, d_table.indices(), d_table.values(), d_w

    return run, to_answer


protocol.serve(prepare)
