// One `evaluate` message as an eval sees it: its input, its timed runs and its output.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <loopgrad/data/tensor.hpp>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace gradbench {

namespace lg = loopgrad;

using Vector = lg::Tensor<double, lg::dyn>;
using Matrix = lg::Tensor<double, lg::dyn, lg::dyn>;

template <std::size_t... Extents>
Vector flattened(const lg::Tensor<double, Extents...>& tensor) {
  return Vector(std::span<const double>(tensor.begin(), tensor.end()));
}

/// Fields are named by JSON pointers, such as "/data/points"; "" is the whole input or output.
class Call {
 public:
  Call(const nlohmann::json& message, nlohmann::json& response, int threads);

  [[nodiscard]] const std::string& function() const { return function_; }
  [[nodiscard]] int threads() const { return threads_; }
  [[noreturn]] void reject_function() const { throw std::invalid_argument("there is no function " + function_); }

  [[nodiscard]] double number(const std::string& field) const;
  [[nodiscard]] std::int64_t count(const std::string& field) const;
  [[nodiscard]] bool flag(const std::string& field) const;

  template <class Tensor>
  [[nodiscard]] Tensor tensor(const std::string& field) const {
    typename Tensor::shape_type shape{};
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      if (Tensor::static_extent(axis) != lg::dyn) shape[axis] = static_cast<std::int64_t>(Tensor::static_extent(axis));
    const std::vector<double> elements = read(field, shape);
    auto result = Tensor::with_shape(shape);
    std::ranges::transform(elements, result.begin(),
                           [](double x) { return static_cast<typename Tensor::value_type>(x); });
    return result;
  }

  /// Calls `run` as often as the message asks, timing each call, and returns a copy of the last result.
  template <class Run, class... Args>
  auto repeat(Run&& run, const Args&... args) {
    while (true) {
      const auto start = std::chrono::steady_clock::now();
      const auto& result = run(args...);
      if (record(std::chrono::steady_clock::now() - start)) return result;
    }
  }

  void answer(double value, const std::string& field = "");
  void answer(std::int64_t value, const std::string& field = "");
  void answer(const std::vector<std::int64_t>& values, const std::string& field = "");

  template <std::size_t... Extents>
  void answer(const lg::Tensor<double, Extents...>& values, const std::string& field = "") {
    write(field, values.shape(), values.data());
  }

 private:
  /// The elements of nested lists in row-major order. Their lengths go to `shape`.
  std::vector<double> read(const std::string& field, std::span<std::int64_t> shape) const;
  void write(const std::string& field, std::span<const std::int64_t> shape, const double* elements);
  /// Returns whether there have been enough runs.
  bool record(std::chrono::nanoseconds duration);

  const nlohmann::json& input_;
  nlohmann::json& response_;
  std::string function_;
  int threads_;
  std::int64_t runs_left_ = 1;
  double seconds_left_ = 0;
};

}  // namespace gradbench
