// A recurrent network over an embedding table, and a loop whose gradient the compiler checks.
#include <concepts>
#include <cstdint>
#include <iostream>
#include <tuple>
#include <vector>

#include <loopgrad/loopgrad.hpp>

namespace lg = loopgrad;

constexpr auto loss = [](auto table, auto w, auto ids) {
  auto step = [&](auto t, auto h, auto total) {
    auto next = tanh(matmul(w, h) + gather(table, ids[t]));
    return std::tuple{next, total + dot(next, next)};
  };
  auto [h, total] = lg::for_loop(0, ids.size(), step, std::tuple{lg::zeros<float, 64>(), 0.0f});
  return total;
};

constexpr auto square_until_8 = [](auto v) {
  return lg::while_loop([](auto x) { return x < 8.0; }, [](auto x) { return x * x; }, v);
};
static_assert(lg::grad(square_until_8)(2.0) == 32.0);
static_assert(lg::check_gradient(square_until_8, 2.0));

int main() {
  lg::Tensor<float, lg::dyn, 64> table(1'000'000);
  lg::Tensor<float, 64, 64> w;
  std::vector<std::int64_t> ids{4, 999'999, 4};
  auto [value, d_table, d_w] = lg::value_and_grad<0, 1>(loss)(table, w, ids);
  static_assert(std::same_as<decltype(d_table), lg::IndexedSlices<float, lg::dyn, 64>>);

  std::cout << "rows with a gradient:";
  for (std::int64_t row : d_table.indices()) std::cout << ' ' << row;
  std::cout << '\n';
}
