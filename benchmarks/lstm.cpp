// An LSTM written from matrix products and elementwise operations.
#include "by_hand/lstm.hpp"

#include <cstddef>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

namespace {

namespace lg = loopgrad;

constexpr std::size_t batch = 32;
constexpr std::size_t width = 256;
constexpr std::size_t steps = 64;

constexpr auto loss = [](auto w_input, auto w_hidden, auto bias, auto inputs) {
  auto step = [&](auto t, auto h, auto c, auto total) {
    auto [input, forget, cell, output] = lg::split<4, 1>(matmul(inputs[t], w_input) + matmul(h, w_hidden) + bias);
    auto next_c = sigmoid(forget) * c + sigmoid(input) * tanh(cell);
    auto next_h = sigmoid(output) * tanh(next_c);
    return std::tuple{next_h, next_c, total + sum(next_h * next_h)};
  };
  auto start = lg::zeros<float, batch, width>();
  auto [h, c, total] = lg::for_loop(0, inputs.extent(0), step, std::tuple{start, start, 0.0f});
  return total;
};

void compare(const bench::Options& options, const auto&... args) {
  bench::Table table("lstm: batch 32, width 256, 64 steps; gradients by both weights and the bias", 1e-4);
  const auto& ours = table.add("loopgrad", bench::prepared(lg::value_and_grad<0, 1, 2>(loss)), args...);
  table.compare_with_value(ours, table.add("loopgrad, value only", bench::prepared(lg::compile(loss)), args...));
  table.compare(ours, table.add("by hand", bench::constructed<by_hand::Lstm<batch, width>>, args...));
  if (options.with_peers()) {
    table.compare(ours, table.add_peer("JAX", options.python, "lstm_jax.py", args...));
    table.compare(ours, table.add_peer("PyTorch, nn.LSTM", options.python, "lstm_torch.py", args...));
  }
  table.time_and_print();
}

void benchmark(const bench::Options& options) {
  using Weights = lg::Tensor<float, width, 4 * width>;
  constexpr double bound = 1.0 / 16;
  compare(options, bench::uniform(Weights(), bound, 1), bench::uniform(Weights(), bound, 2),
          bench::uniform(lg::Tensor<float, 4 * width>(), bound, 3),
          bench::uniform(lg::Tensor<float, lg::dyn, batch, width>(steps), 1, 4));
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
