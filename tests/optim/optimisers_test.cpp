#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>
#include <new>
#include <tuple>
#include <vector>

#include "pytorch_values.hpp"

namespace {
int aligned_allocations = 0;
}

// Every tensor and scratch buffer comes from this form of new.
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  ++aligned_allocations;
  void* memory = nullptr;
  return posix_memalign(&memory, static_cast<std::size_t>(alignment), size) == 0 ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace {

namespace lg = loopgrad;
using doctest::Approx;
using doctest::Contains;
using lg::dyn;
using lg::Tensor;
using Column = Tensor<double, dyn>;
using SparseColumn = lg::IndexedSlices<double, dyn>;

static_assert(lg::ParameterGroup<std::tuple<float&, std::vector<double>&, lg::TensorView<float, 2>>>);
static_assert(!lg::ParameterGroup<const Column&> && !lg::ParameterGroup<std::tuple<float&, const float&>>);
static_assert(!lg::ParameterGroup<Tensor<std::int32_t, 2>> && !lg::ParameterGroup<SparseColumn>);
static_assert(lg::GradientGroup<const SparseColumn> && !lg::WritableGradientGroup<const SparseColumn>);

template <class Table, class Weights, class Bias>
struct Model {
  Table table;
  Weights weights;
  Bias bias;
};

template <class T>
using Parameters = Model<Tensor<T, dyn, 3>, std::vector<T>, T>;
template <class T>
using Gradients = Model<lg::IndexedSlices<T, dyn, 3>, Tensor<T, dyn>, T>;

template <class Array>
Array wave(Array array, int phase) {
  int i = 0;
  for (auto& element : array) element = static_cast<typename Array::value_type>(std::sin(phase + (1.7 * i++)));
  return array;
}

template <class T>
Parameters<T> start() {
  return {wave(Tensor<T, dyn, 3>(5), 0), wave(std::vector<T>(19), 1), static_cast<T>(std::sin(2))};
}

/// Row 1 repeats, one step has no rows, and rows 2 and 4 never get a gradient.
template <class T>
Gradients<T> gradients_at(int step) {
  const auto rows = std::array<std::vector<int>, 4>{{{1, 3, 1}, {0}, {}, {3, 1}}}.at(step);
  return {{rows, wave(Tensor<T, dyn, 3>(rows.size()), 10 + step), 5},
          wave(Tensor<T, dyn>(19), 20 + step),
          static_cast<T>(std::sin(30 + step))};
}

template <class T>
void check_values(const Parameters<T>& model, const pytorch::Values& expected, double tolerance) {
  std::vector<T> found(model.table.begin(), model.table.end());
  found.insert(found.end(), model.weights.begin(), model.weights.end());
  found.push_back(model.bias);
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK(found.at(i) == Approx(expected[i]).epsilon(tolerance));
}

template <class T, class Optimiser>
void check_training(Optimiser optimiser, const pytorch::Values& expected) {
  auto model = start<T>();
  for (int step = 0; step < 4; ++step) {
    const auto gradients = gradients_at<T>(step);
    const int allocations_before = aligned_allocations;
    optimiser.step(model, gradients);
    CHECK(aligned_allocations == allocations_before);
  }
  CHECK(optimiser.state().steps == 4);
  check_values(model, expected, sizeof(T) == sizeof(float) ? 1e-6 : 1e-13);
}

TEST_CASE("each optimiser takes PyTorch's steps over dense and sparse members, without allocating") {
  const auto model = start<double>();
  check_training<double>(lg::Sgd(model, {.learning_rate = 0.1}), pytorch::sgd);
  check_training<double>(lg::Momentum(model, {.learning_rate = 0.1}), pytorch::momentum);
  check_training<double>(lg::Momentum(model, {.learning_rate = 0.1, .momentum = 0.8, .nesterov = true}),
                         pytorch::nesterov);
  check_training<double>(lg::Adagrad(model, {.learning_rate = 0.1, .initial_accumulator = 0.2, .epsilon = 0.01}),
                         pytorch::adagrad);
  check_training<double>(lg::Adam(model), pytorch::adam);
  check_training<double>(lg::LazyAdam(model, {.learning_rate = 0.1, .epsilon = 1e-30}), pytorch::lazy_adam);
}

TEST_CASE("Adam with weight decay is PyTorch's AdamW, in float too") {
  const lg::AdamOptions options{.learning_rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 0.01, .weight_decay = 0.3};
  check_training<double>(lg::Adam(start<double>(), options), pytorch::adam_w);
  check_training<float>(lg::Adam(start<float>(), options), pytorch::adam_w);
}

TEST_CASE("clipping in place and through a step's scale both agree with PyTorch") {
  auto clipped = start<double>();
  auto scaled = start<double>();
  lg::Sgd sgd(clipped, {.learning_rate = 0.1});
  for (int step = 0; step < 4; ++step) {
    auto gradients = gradients_at<double>(step);
    sgd.step(scaled, gradients, lg::clip_scale(gradients, 3.3));
    lg::clip_by_global_norm(gradients, 3.3);
    sgd.step(clipped, gradients);
  }
  // PyTorch adds 1e-6 to the norm.
  check_values(clipped, pytorch::clipped_sgd, 1e-7);
  check_values(scaled, pytorch::clipped_sgd, 1e-7);
}

TEST_CASE("a row that appears twice is summed before it is squared") {
  Column table(3);
  const SparseColumn gradient = lg::grad([](auto t) { return sum(gather(t, {1, 1})); })(table);
  lg::Adagrad adagrad(table);
  adagrad.step(table, gradient);
  CHECK(adagrad.state().accumulator == Column{0, 4, 0});
  CHECK(lg::global_norm(gradient) == 2);
}

TEST_CASE("lazy momentum leaves a missing row and its velocity alone") {
  Column table(2);
  lg::LazyMomentum lazy(table, {.learning_rate = 1, .momentum = 0.5});
  lazy.step(table, SparseColumn({0}, {4}, 2));
  lazy.step(table, SparseColumn({1}, {1}, 2));
  CHECK(table == Column{-4, -1});
  lazy.step(table, SparseColumn({0}, {4}, 2));
  CHECK(table == Column{-10, -1});
  CHECK(lazy.state().velocity == Column{6, 1});
}

TEST_CASE("a sparse step visits only its rows") {
  // Only the first eight rows of this table exist.
  constexpr std::int64_t rows = 1LL << 40;
  Column memory(8);
  const lg::TensorView<double, dyn> table(memory.data(), rows);
  lg::Sgd sgd(table, {.learning_rate = 1});
  sgd.step(table, SparseColumn({0, 1, 2, 4, 5, 7}, {1, 2, 3, 4, 5, 6}, rows));
  CHECK(memory == Column{-1, -2, -3, 0, -4, -5, 0, -6});
}

TEST_CASE("tied parameters are changed in place, at the current learning rate") {
  float scalar = 1;
  std::array<double, 2> pair{1, 2};
  lg::Sgd sgd(std::tie(scalar, pair));
  sgd.options.learning_rate = 0.5;
  sgd.step(std::tie(scalar, pair), std::tuple{4.0F, Column{2, 2}});
  CHECK(scalar == -1);
  CHECK(pair == std::array<double, 2>{0, 1});
}

TEST_CASE("an average with no gradient reaches zero instead of staying subnormal") {
  Column table(1);
  lg::Momentum momentum(table);
  momentum.step(table, Column{1e-307});
  for (int step = 0; step < 20; ++step) momentum.step(table, Column{0});
  CHECK(momentum.state().velocity == Column{0});
}

TEST_CASE("a step that is refused changes nothing") {
  auto model = start<double>();
  auto gradients = gradients_at<double>(0);
  lg::Adam adam(model);
  SUBCASE("a later gradient of another shape") {
    gradients.weights = Column(18);
    CHECK_THROWS_WITH_AS(adam.step(model, gradients),
                         Contains("parameter 1 has the shape (19), but its gradient has (18)"), lg::ShapeError);
  }
  SUBCASE("slices of another table") {
    gradients.table = {{}, {}, 6};
    CHECK_THROWS_WITH_AS(adam.step(model, gradients), Contains("has (6, 3)"), lg::ShapeError);
  }
  SUBCASE("state from another model") {
    adam.state().second_moment.weights = Column(2);
    CHECK_THROWS_WITH_AS(adam.step(model, gradients), Contains("optimiser state has (2)"), lg::ShapeError);
  }
  SUBCASE("an option out of range") {
    adam.options.beta2 = 1;
    CHECK_THROWS_WITH_AS(adam.step(model, gradients), Contains("beta2 must be in [0, 1)"), lg::DomainError);
    CHECK_THROWS_WITH_AS(lg::Adam(model, {.epsilon = 0}), Contains("epsilon"), lg::DomainError);
    CHECK_THROWS_WITH_AS(lg::Sgd(model, {.learning_rate = -1}), Contains("learning_rate"), lg::DomainError);
  }
  CHECK(model.table == start<double>().table);
  CHECK(adam.state().steps == 0);
}

TEST_CASE("the norm is right where squares overflow or underflow, and over many elements") {
  for (const float element : {0.0F, 1e-30F, 0.1F, 1e30F}) {
    const std::vector<float> gradient(1001 * 1001, element);
    CHECK(lg::global_norm(gradient) == Approx(1001.0 * element).epsilon(1e-6).scale(1e-40));
  }
  CHECK(lg::global_norm(std::tuple{3e200, Column{4e200}, Column()}) == Approx(5e200));
}

TEST_CASE("clipping returns the earlier norm, and refuses one that is not finite") {
  Column gradient{3, 4};
  CHECK(lg::clip_by_global_norm(gradient, 10) == 5);
  CHECK(lg::clip_by_global_norm(gradient, 2.5) == 5);
  CHECK(gradient == Column{1.5, 2});
  CHECK_THROWS_AS(lg::clip_by_global_norm(gradient, -1), lg::DomainError);
  for (const double bad : {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
    gradient[1] = bad;
    CHECK_THROWS_WITH_AS(lg::clip_by_global_norm(gradient, 1), Contains("norm must be finite"), lg::DomainError);
    CHECK(gradient[0] == 1.5);
  }
}

}  // namespace
