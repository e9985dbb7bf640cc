// Gradients whose squares leave the range of their type, against the published formulas in long double.

#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <loopgrad/optim/optim.hpp>
#include <vector>

namespace {

namespace lg = loopgrad;
using doctest::Approx;
using doctest::Contains;

struct TextbookAdam {
  lg::AdamOptions options;
  long double mean = 0;
  long double mean_square = 0;

  long double change(long double gradient, int step) {
    mean = (options.beta1 * mean) + ((1 - options.beta1) * gradient);
    mean_square = (options.beta2 * mean_square) + ((1 - options.beta2) * gradient * gradient);
    const long double root = std::sqrt(mean_square / (1 - std::pow(options.beta2, step)));
    return options.learning_rate * mean / (1 - std::pow(options.beta1, step)) / (root + options.epsilon);
  }
};

struct TextbookAdagrad {
  lg::AdagradOptions options;
  long double total = options.initial_accumulator;

  long double change(long double gradient, int /*step*/) {
    total += gradient * gradient;
    return options.learning_rate * gradient / (std::sqrt(total) + options.epsilon);
  }
};

/// The gradients go to an element in a whole batch and to one in the rest. The others must not notice.
template <template <class> class Optimiser, class T, class Textbook>
void check_steps(Textbook textbook, const std::vector<T>& gradients) {
  using Weights = lg::Tensor<T, 19>;
  Weights weights;
  Weights undisturbed;
  Optimiser<Weights> optimiser(weights, textbook.options);
  Optimiser<Weights> other(weights, textbook.options);
  long double expected = 0;
  int step = 0;
  for (const T gradient : gradients) {
    Weights all;
    all.fill(static_cast<T>(std::sin(++step)));
    other.step(undisturbed, all);
    all[1] = all[18] = gradient;
    optimiser.step(weights, all);
    expected -= textbook.change(gradient, step);
    INFO("step ", step, " with the gradient ", gradient);
    CHECK(weights[1] == Approx(static_cast<double>(expected)).epsilon(sizeof(T) == 4 ? 2e-6 : 1e-13));
    CHECK(weights[18] == weights[1]);
    CHECK(weights[0] == undisturbed[0]);
    CHECK(weights[17] == undisturbed[17]);
  }
}

constexpr float largest = std::numeric_limits<float>::max();

const std::vector<std::vector<float>> histories{
    {1e20F, 1, 1},
    {1, 1e30F, 1e25F, -1e30F, 0, 1e19F},
    {1e19F, 1e19F, 1e19F, 1e19F, 1e19F},
    {largest, -largest, 1},
    {1e-18F, 1e-18F, 0, 1},
    {1e-25F, 0, -1e-24F, 1e-30F, 1e-10F},
    {0, 1e-36F, 1e-37F, 0},
    {1e6F, 1e-6F, 1e-6F},
};

TEST_CASE("Adam takes the right step for any finite gradient and epsilon") {
  for (const double epsilon : {1e-8, 1e-15, 1e-30, 1e-37}) {
    for (const auto& history : histories) {
      check_steps<lg::Adam>(TextbookAdam{{.learning_rate = 0.1, .epsilon = epsilon}}, history);
      check_steps<lg::Adam>(TextbookAdam{{.learning_rate = 0.1, .beta1 = 0, .beta2 = 0, .epsilon = epsilon}}, history);
    }
  }
  check_steps<lg::LazyAdam>(TextbookAdam{{.learning_rate = 0.1}}, std::vector{1e200, 1.0, -1e308, 1e308, 0.0});
}

TEST_CASE("Adagrad takes the right step for any finite gradient and epsilon") {
  for (const double epsilon : {1e-10, 1e-30, 1e-37})
    for (const auto& history : histories) check_steps<lg::Adagrad>(TextbookAdagrad{{0.1, 0, epsilon}}, history);
  check_steps<lg::Adagrad>(TextbookAdagrad{{0.1, 1e50}}, std::vector{1e25F, 1.0F});
  check_steps<lg::Adagrad>(TextbookAdagrad{{0.1, 1e-50, 1e-30}}, std::vector{1e-25F, 1.0F});
  check_steps<lg::Adagrad>(TextbookAdagrad{{0.1}}, std::vector{1e200, 1.0, -1e300});
}

TEST_CASE("a second moment is kept as minus its root only while it does not fit") {
  using Column = lg::Tensor<float, lg::dyn>;
  Column table(2);
  lg::Adam adam(table, {.beta1 = 0.5, .beta2 = 0.75});
  adam.step(table, lg::IndexedSlices<float, lg::dyn>({1}, {0x1p65F}, 2));
  CHECK(adam.state().second_moment == Column{0, -0x1p64F});
  adam.step(table, lg::IndexedSlices<float, lg::dyn>({0}, {2}, 2));
  CHECK(adam.state().second_moment == Column{1, 0x1.8p127F});
}

TEST_CASE("clipping works where its factor is too small for a float") {
  std::vector<float> gradient(25, 3e38F);
  std::vector<float> weights(25);
  lg::Sgd(weights, {.learning_rate = 1}).step(weights, gradient, lg::clip_scale(gradient, 5e-9));
  CHECK(lg::clip_by_global_norm(gradient, 5e-9) == Approx(1.5e39));
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    CHECK(gradient[i] * 1e9 == Approx(1).epsilon(1e-6));
    CHECK(weights[i] * 1e9 == Approx(-1).epsilon(1e-6));
  }
}

TEST_CASE("a refused option is shown with all its digits") {
  CHECK_THROWS_WITH(lg::Adam(1.0F, {.epsilon = 1e-50}), Contains("but is 1e-50"));
  CHECK_THROWS_WITH(lg::Adam(1.0F, {.beta2 = 1.0000001}), Contains("but is 1.0000001"));
}

}  // namespace
