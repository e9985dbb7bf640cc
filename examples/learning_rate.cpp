// Tunes the learning rate of an embedding model by differentiating through its training. Each step of that training
// changes a few rows of the table in place, and the derivative keeps only those rows.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <random>

namespace lg = loopgrad;

namespace {

constexpr int width = 8;
constexpr int batch = 16;
constexpr int table_rows = 200'000;
constexpr int items_in_use = 100;

/// For each step, some pairs of items and how alike they are.
template <class Ids, class Numbers>
struct Ratings {
  Ids left;
  Ids right;
  Numbers likeness;
};

constexpr auto error = [](auto table, auto left, auto right, auto likeness) {
  return mean(square(lg::sum<1>(gather(table, left) * gather(table, right)) - likeness));
};

/// The error on the first batch, after training on all the others.
constexpr auto held_out_error = [](auto log_rate, auto table, auto left, auto right, auto likeness) {
  auto step = [&](auto k, auto t) { return t - exp(log_rate) * lg::grad(error)(t, left[k], right[k], likeness[k]); };
  return error(lg::for_loop(1, left.extent(0), step, table), left[0], right[0], likeness[0]);
};

/// Items lie on a circle, and are as alike as they are near. Their rows are spread over the table.
auto make_ratings(int steps, std::mt19937& random) {
  using Ids = lg::Tensor<std::int64_t, lg::dyn, batch>;
  using Numbers = lg::Tensor<double, lg::dyn, batch>;
  Ratings<Ids, Numbers> ratings{Ids(steps), Ids(steps), Numbers(steps)};
  for (int k = 0; k < steps * batch; ++k) {
    const auto a = static_cast<std::int64_t>(random() % items_in_use);
    const auto b = static_cast<std::int64_t>(random() % items_in_use);
    ratings.left.data()[k] = a * (table_rows / items_in_use);
    ratings.right.data()[k] = b * (table_rows / items_in_use);
    ratings.likeness.data()[k] = std::cos(static_cast<double>(a - b));
  }
  return ratings;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  lg::Tensor<double, lg::dyn, width> table(table_rows);
  for (double& x : table) x = (static_cast<double>(random() % 1000) - 499.5) / 2000;
  const auto [left, right, likeness] = make_ratings(300, random);

  double log_rate = std::log(0.5);
  auto tune = lg::prepare(lg::value_and_grad(held_out_error), log_rate, table, left, right, likeness);
  const double first = std::get<0>(tune(log_rate, table, left, right, likeness));
  double last = first;
  for (int round = 0; round < 10; ++round) {
    const auto [value, slope] = tune(log_rate, table, left, right, likeness);
    std::printf("rate %.3f  held-out error %.5f  slope %+.5f\n", std::exp(log_rate), value, slope);
    last = value;
    log_rate -= 0.2 * std::tanh(5 * slope / value);
  }
  return last < first / 10 ? 0 : 1;
}
