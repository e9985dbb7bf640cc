"""The built-in nn.LSTM, which is one fused kernel."""

import protocol

import torch


def prepare(w_input, w_hidden, bias, inputs):
    lstm = torch.nn.LSTM(len(w_input), len(w_hidden))
    parameters = (lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0)
    with torch.no_grad():
        for parameter, values in zip(parameters, (w_input.T, w_hidden.T, bias)):
            parameter.copy_(torch.from_numpy(values))
        lstm.bias_hh_l0.zero_()
    inputs = torch.from_numpy(inputs)

    def run():
        value = lstm(inputs)[0].square().sum()
        return value.detach(), *torch.autograd.grad(value, parameters)

    def to_answer(result):
        value, d_w_input, d_w_hidden, d_bias = result
        return value, d_w_input.T, d_w_hidden.T, d_bias

    return run, to_answer


protocol.serve(prepare)
