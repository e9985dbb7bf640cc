// A byte-level recurrent network. A position's input is the sum of three rows of a hashed table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <random>
#include <tuple>

namespace language_model {

namespace lg = loopgrad;

inline constexpr std::size_t width = 64;
inline constexpr std::size_t alphabet = 256;
/// A position looks up its last 1, 2, ... `orders` bytes.
inline constexpr std::size_t orders = 3;

template <class Recurrent, class Bias, class Output, class OutputBias>
struct Layers {
  Recurrent recurrent;
  Bias bias;
  Output output;
  OutputBias output_bias;
};

using Table = lg::Tensor<float, lg::dyn, width>;
using Weights = Layers<lg::Tensor<float, width, width>, lg::Tensor<float, width>, lg::Tensor<float, alphabet, width>,
                       lg::Tensor<float, alphabet>>;

inline Weights initial_weights() {
  Weights weights{};
  std::mt19937 random(1);
  std::uniform_real_distribution<float> small(-0.125f, 0.125f);
  for (float& weight : weights.recurrent) weight = small(random);
  for (float& weight : weights.output) weight = small(random);
  return weights;
}

/// `state` has a row for each sequence, and `rows` is orders x sequences.
constexpr auto next_state = [](auto table, auto layers, auto state, auto rows) {
  return tanh(sum<0>(gather(table, rows)) + matmul(state, layers.recurrent) + layers.bias);
};

constexpr auto scores = [](auto layers, auto state) {
  return matmul(state, transpose(layers.output)) + layers.output_bias;
};

/// The negative log-likelihood of `targets`, which is positions x sequences. The table is only ever gathered from, so
/// its gradient holds just the rows that were read.
constexpr auto total_loss = [](auto table, auto layers, auto rows, auto targets) {
  auto step = [&](auto t, auto state, auto total) {
    auto next = next_state(table, layers, state, rows[t]);
    auto target_scores = sum(next * gather(layers.output, targets[t])) + sum(gather(layers.output_bias, targets[t]));
    return std::tuple{next, total + sum(logsumexp<1>(scores(layers, next))) - target_scores};
  };
  auto start = lg::zeros<float, lg::dyn, width>(targets.extent(1));
  return std::get<1>(lg::for_loop(0, targets.extent(0), step, std::tuple{start, 0.0f}));
};

/// The next state and a byte drawn from it. Adding Gumbel noise to the scores makes their maximum a fair draw.
constexpr auto draw_byte = [](auto table, auto layers, auto state, auto rows, auto counter) {
  constexpr float temperature = 0.8f;
  auto next = next_state(table, layers, state, rows);
  auto noise = -log(-log(lg::random_uniform<float, alphabet>(1, counter)));
  return std::tuple{next, argmax(scores(layers, next) / temperature + noise)};
};

}  // namespace language_model
