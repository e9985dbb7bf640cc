// The adjoint of an LSTM whose loss sums h^2 over all steps. Its gates are in the order input, forget, cell, output.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <tuple>

#include "by_hand/products.hpp"

namespace by_hand {

template <std::size_t BatchSize, std::size_t Width>
class Lstm {
 public:
  /// The value and the gradients by the first three arguments. The weights are `Width` x `4 * Width`.
  auto operator()(std::span<const float> w_input, std::span<const float> w_hidden, std::span<const float> bias,
                  std::span<const float> inputs) {
    const std::size_t steps = inputs.size() / state_size;
    gates_.resize(steps * gates_size);
    squashed_cells_.resize(steps * state_size);
    // The first step of these stays zero: it is the initial state.
    cells_.resize((steps + 1) * state_size);
    hidden_.resize((steps + 1) * state_size);

    project_inputs(w_input, bias, inputs, steps);
    const float value = forward(w_hidden, steps);
    backward(w_hidden, steps);
    sum_weight_gradients(inputs, steps);
    return std::tuple{value, std::span(d_w_input_), std::span(d_w_hidden_), std::span(d_bias_)};
  }

 private:
  static constexpr std::size_t gate_columns = 4 * Width;
  static constexpr std::size_t state_size = BatchSize * Width;
  static constexpr std::size_t gates_size = BatchSize * gate_columns;
  // With this many rows a panel fits in the first cache, and the left factor in the second.
  static constexpr std::size_t chunk = 256;

  static Batch sigmoid(Batch x) { return 1.0f / (1.0f + xsimd::exp(-x)); }

  void project_inputs(std::span<const float> w_input, std::span<const float> bias, std::span<const float> inputs,
                      std::size_t steps) {
    constexpr std::size_t steps_at_once = 3;
    pack_panels<panel_width, gate_columns>(w_input.data(), Width, gate_columns, 1, panels_.data());
    const auto project = [&]<std::size_t Rows>(std::size_t t) {
      float* out = &gates_[t * gates_size];
      for (std::size_t row = 0; row < Rows; ++row) std::copy(bias.begin(), bias.end(), out + row * gate_columns);
      add_product<Rows, gate_columns, row_major(Width)>(&inputs[t * state_size], panels_.data(), Width, out);
    };
    std::size_t t = 0;
    for (; t + steps_at_once <= steps; t += steps_at_once) project.template operator()<steps_at_once * BatchSize>(t);
    for (; t < steps; ++t) project.template operator()<BatchSize>(t);
  }

  /// Leaves the activated gates in `gates_`.
  float forward(std::span<const float> w_hidden, std::size_t steps) {
    pack_panels<panel_width, gate_columns>(w_hidden.data(), Width, gate_columns, 1, panels_.data());
    float total = 0;
    for (std::size_t t = 0; t < steps; ++t) {
      float* gates = &gates_[t * gates_size];
      if (t > 0)
        add_product<BatchSize, gate_columns, row_major(Width)>(&hidden_[t * state_size], panels_.data(), Width, gates);
      Batch squares(0.0f);
      for (std::size_t row = 0; row < BatchSize; ++row)
        squares += activate(gates + row * gate_columns, t * state_size + row * Width);
      total += sum_lanes(squares);
    }
    return total;
  }

  /// One short loop a function, so that the processor overlaps their iterations.
  [[gnu::flatten]] Batch activate(float* gates, std::size_t offset) {
    const auto apply = [gates](std::size_t first_gate, std::size_t last_gate, auto function) {
      for (std::size_t k = first_gate * Width; k < (last_gate + 1) * Width; k += lanes)
        store(gates + k, function(load(gates + k)));
    };
    apply(0, 1, sigmoid);
    apply(2, 2, [](Batch x) { return xsimd::tanh(x); });
    apply(3, 3, sigmoid);
    float* cells = &cells_[offset];
    float* squashed_cells = &squashed_cells_[offset];
    float* hidden = &hidden_[offset + state_size];
    Batch squares(0.0f);
    for (std::size_t k = 0; k < Width; k += lanes) {
      const Batch cell = load(gates + Width + k) * load(cells + k) + load(gates + k) * load(gates + 2 * Width + k);
      const Batch squashed = xsimd::tanh(cell);
      const Batch h = load(gates + 3 * Width + k) * squashed;
      store(cells + state_size + k, cell);
      store(squashed_cells + k, squashed);
      store(hidden + k, h);
      squares = xsimd::fma(h, h, squares);
    }
    return squares;
  }

  /// Replaces each gate by the gradient of its argument.
  void backward(std::span<const float> w_hidden, std::size_t steps) {
    for (std::size_t gate = 0; gate < 4; ++gate)
      pack_panels<panel_width, Width>(&w_hidden[gate * Width], Width, 1, gate_columns, &panels_[gate * Width * Width]);
    for (Floats* sum : {&d_hidden_, &d_cells_, &d_bias_}) std::fill(sum->begin(), sum->end(), 0.0f);
    for (std::size_t t = steps; t-- > 0;) {
      float* gates = &gates_[t * gates_size];
      for (std::size_t row = 0; row < BatchSize; ++row) reverse_row(gates + row * gate_columns, t, row);
      for (std::size_t gate = 0; t > 0 && gate < 4; ++gate) {
        add_product<BatchSize, Width, row_major(gate_columns)>(gates + gate * Width, &panels_[gate * Width * Width],
                                                               Width, d_hidden_.data());
      }
    }
  }

  void reverse_row(float* gates, std::size_t t, std::size_t row) {
    const float* cells = &cells_[t * state_size + row * Width];
    const float* squashed_cells = &squashed_cells_[t * state_size + row * Width];
    float* d_hidden = &d_hidden_[row * Width];
    float* d_cells = &d_cells_[row * Width];
    float* d_bias = d_bias_.data();
    for (std::size_t k = 0; k < Width; k += lanes) {
      const Batch input = load(gates + k);
      const Batch forget = load(gates + Width + k);
      const Batch candidate = load(gates + 2 * Width + k);
      const Batch output = load(gates + 3 * Width + k);
      const Batch squashed = load(squashed_cells + k);
      const Batch d_h = load(d_hidden + k) + 2.0f * output * squashed;
      const Batch d_cell = load(d_cells + k) + d_h * output * (1.0f - squashed * squashed);
      const auto emit = [&](std::size_t gate, Batch gradient) {
        store(gates + gate * Width + k, gradient);
        store(d_bias + gate * Width + k, load(d_bias + gate * Width + k) + gradient);
      };
      emit(0, d_cell * candidate * input * (1.0f - input));
      emit(1, d_cell * load(cells + k) * forget * (1.0f - forget));
      emit(2, d_cell * input * (1.0f - candidate * candidate));
      emit(3, d_h * squashed * output * (1.0f - output));
      store(d_cells + k, d_cell * forget);
      store(d_hidden + k, Batch(0.0f));
    }
  }

  void sum_weight_gradients(std::span<const float> inputs, std::size_t steps) {
    for (Floats* sum : {&d_w_input_, &d_w_hidden_}) std::fill(sum->begin(), sum->end(), 0.0f);
    const std::size_t rows = steps * BatchSize;
    for (std::size_t first = 0; first < rows; first += chunk) {
      const std::size_t depth = std::min(chunk, rows - first);
      pack_panels<panel_width, gate_columns>(&gates_[first * gate_columns], depth, gate_columns, 1, panels_.data());
      const auto add = [&](const float* factors, Floats& gradient) {
        pack_panels<tile_rows, Width>(factors, depth, Width, 1, left_.data());
        add_product<Width, gate_columns, packed>(left_.data(), panels_.data(), depth, gradient.data());
      };
      add(&inputs[first * Width], d_w_input_);
      add(&hidden_[first * Width], d_w_hidden_);
    }
  }

  Floats panels_ = Floats(std::max(Width, chunk) * gate_columns);
  Floats left_ = Floats((Width + tile_rows) * chunk);
  Floats gates_;
  Floats cells_;
  Floats squashed_cells_;
  Floats hidden_;
  Floats d_hidden_ = Floats(state_size);
  Floats d_cells_ = Floats(state_size);
  Floats d_w_input_ = Floats(Width * gate_columns);
  Floats d_w_hidden_ = Floats(Width * gate_columns);
  Floats d_bias_ = Floats(gate_columns);
};

}  // namespace by_hand
