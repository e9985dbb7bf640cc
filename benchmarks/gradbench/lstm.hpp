// A stack of LSTM layers with diagonal weights, which predicts the bits of the next character.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace gradbench::lstm {

namespace lg = loopgrad;

/// Each layer has two rows in `layers` (weights, biases) and two in `start` (hidden, cell). The rows of `ends` are the
/// input's weights, the output's weights and the output's biases.
inline constexpr auto objective = [](auto layers, auto ends, auto start, auto sequence) {
  auto run_layer = [&](auto layer, auto input, auto state) {
    auto weight = lg::split<4>(layers[2 * layer]);
    auto bias = lg::split<4>(layers[2 * layer + 1]);
    auto hidden = state[2 * layer];
    auto forget = sigmoid(input * weight[0] + bias[0]);
    auto admit = sigmoid(hidden * weight[1] + bias[1]);
    auto emit = sigmoid(input * weight[2] + bias[2]);
    auto change = tanh(hidden * weight[3] + bias[3]);
    auto cell = state[2 * layer + 1] * forget + admit * change;
    auto output = emit * tanh(cell);
    return std::tuple{output, update(update(state, 2 * layer, output), 2 * layer + 1, cell)};
  };
  auto predict = [&](auto t, auto state, auto total) {
    auto [output, next] = lg::for_loop(0, layers.extent(0) / 2, run_layer, std::tuple{sequence[t] * ends[0], state});
    auto scores = output * ends[1] + ends[2];
    return std::tuple{next, total + dot(sequence[t + 1], scores - log(sum(exp(scores)) + 2))};
  };
  auto predictions = sequence.extent(0) - 1;
  auto total = std::get<1>(lg::for_loop(0, predictions, predict, std::tuple{start, 0.0}));
  return -total / (predictions * sequence.extent(1));
};

}  // namespace gradbench::lstm
