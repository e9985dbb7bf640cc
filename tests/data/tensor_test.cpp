#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <loopgrad/data/tensor.hpp>
#include <loopgrad/data/tensor_view.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "printed.hpp"

namespace {

namespace lg = loopgrad;
using doctest::Contains;
using lg::dyn;
using lg::Tensor;
using lg::TensorView;

static_assert(dyn == std::dynamic_extent);

constexpr Tensor<double, 2, 2> constant{{1, 2}, {3, 4}};
static_assert(constant(1, 0) == 3 && constant.size() == 4 && constant.extent(1) == 2);
static_assert(sizeof(constant) == 4 * sizeof(double));
static_assert(sizeof(Tensor<float, 1000, 1000>) <= 32, "a large tensor stays off the call stack");
static_assert(TensorView(constant)(0, 1) == 2);

static_assert([] {
  Tensor<std::int32_t, dyn, 2> original(3);
  original(2, 1) = 7;
  const auto copy = original;
  const auto moved = std::move(original);
  return copy == moved && moved(2, 1) == 7 && moved(0, 0) == 0;
}());

static_assert(std::is_convertible_v<Tensor<float, 3>, Tensor<float, dyn>>);
static_assert(!std::is_convertible_v<Tensor<float, dyn>, Tensor<float, 3>>, "what can throw is explicit");
static_assert(!std::is_constructible_v<Tensor<float, 4>, Tensor<float, 3>>);
static_assert(!std::is_constructible_v<Tensor<double, 3>, Tensor<float, 3>>);
static_assert(!std::is_constructible_v<TensorView<const float, 3>, Tensor<float, 3>>, "it would dangle");
static_assert(!std::is_constructible_v<TensorView<float, 3>, const Tensor<float, 3>&>);
static_assert(!std::is_constructible_v<TensorView<float, 3>, TensorView<const float, 3>>);

TEST_CASE("parentheses take the run-time extents and give zeros") {
  const Tensor<float, dyn, 3, dyn, 2> tensor(5, 4U);
  CHECK(tensor.shape() == std::array<std::int64_t, 4>{5, 3, 4, 2});
  CHECK(std::vector(tensor.begin(), tensor.end()) == std::vector<float>(120));
  CHECK(Tensor<bool, dyn>(3) == Tensor<bool, dyn>{false, false, false});
  CHECK(Tensor<double, 300, 300>()(299, 299) == 0);
  CHECK(Tensor<double, dyn, 3>().empty());
}

TEST_CASE("braces take values, also where they could be read as extents or as a copy") {
  CHECK(printed(Tensor<std::int64_t, dyn>{5}) == "{5}");
  CHECK(printed(Tensor<double, dyn>{0}) == "{0}");
  CHECK(printed(Tensor<std::int32_t, dyn, dyn>{{2, 3}}) == "{{2, 3}}");
  CHECK(printed(Tensor<std::int32_t, dyn, dyn>{{2}, {3}}) == "{{2}, {3}}");
  CHECK(printed(Tensor<double, dyn, dyn>{{2}}) == "{{2}}");
  CHECK(printed(Tensor<float, 2, 1, 2>{{{1, 2}}, {{3, 4}}}) == "{{{1, 2}}, {{3, 4}}}");
  CHECK(printed(Tensor<float, dyn, dyn>(2, 0)) == "{{}, {}}");
}

TEST_CASE("elements are row-major") {
  Tensor<std::int32_t, 2, dyn, 4> tensor(3);
  tensor(1, 2, 1) = 9;
  CHECK(tensor.data()[21] == 9);
}

TEST_CASE("a shape that cannot be is refused") {
  CHECK_THROWS_WITH_AS((Tensor<float, dyn>(-1)), Contains("the extent -1 is negative"), lg::ShapeError);
  CHECK_THROWS_WITH_AS((Tensor<float, dyn, dyn>{{1, 2}, {3}}), Contains("ragged"), lg::ShapeError);
  CHECK_THROWS_WITH_AS((Tensor<float, 3>{1, 2}), Contains("static extent 3, but was given 2"), lg::ShapeError);
  CHECK_THROWS_AS((Tensor<float, dyn, dyn>(1LL << 32, 1LL << 32)), lg::ShapeError);
  CHECK_THROWS_AS((Tensor<float, dyn, dyn, dyn>(0, 1LL << 32, 1LL << 32)), lg::ShapeError);
  CHECK_THROWS_AS((Tensor<double, dyn>(1LL << 62)), lg::LimitError);
  CHECK_THROWS_AS((Tensor<float, 2>(Tensor<float, dyn>(3))), lg::ShapeError);
}

TEST_CASE("an index outside its extent throws, naming the numbers and the caller's line") {
  const Tensor<float, dyn, 3> tensor(2);
  const std::string place = "tensor_test.cpp:" + std::to_string(__LINE__ + 1);
  CHECK_THROWS_WITH_AS(tensor(2, 0), Contains(place.c_str()), lg::IndexError);
  CHECK_THROWS_WITH_AS(tensor(0, 3), Contains("index 3 is outside [0, 3) on axis 1"), lg::IndexError);
  CHECK_THROWS_AS(tensor(-1, 0), lg::IndexError);
  CHECK_THROWS_AS(static_cast<void>(tensor.extent(2)), lg::IndexError);
}

TEST_CASE("a copy is independent, and a move keeps the elements where they are") {
  Tensor<double, dyn> original{1, 2, 3};
  Tensor<double, dyn> copy{9};
  copy = original;
  original[0] = 5;
  CHECK(printed(copy) == "{1, 2, 3}");

  const double* elements = original.data();
  const auto moved = std::move(original);
  CHECK(moved.data() == elements);
  CHECK(original.empty());  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("a large static tensor can be assigned again after a move") {
  Tensor<double, 100, 100> first;
  first(99, 99) = 1;
  const auto second = std::move(first);
  first = second;
  CHECK(first(99, 99) == 1);
}

TEST_CASE("equality needs the same shape and elements") {
  CHECK(Tensor<double, dyn, dyn>{{1, 2}, {3, 4}} == constant);
  CHECK(Tensor<double, dyn, dyn>{{1, 2, 3, 4}} != constant);
  CHECK(Tensor<double, 2, 2>{{1, 2}, {3, 5}} != constant);
  CHECK(Tensor<double, dyn, dyn>(0, 1) != Tensor<double, dyn, dyn>(0, 2));
}

TEST_CASE("a tensor copies standard containers") {
  CHECK(printed(Tensor<float, dyn>(std::vector<float>{1, 2})) == "{1, 2}");
  CHECK(printed(Tensor<bool, 2>(std::vector<bool>{true, false})) == "{1, 0}");
  CHECK_THROWS_AS((Tensor<float, 3>(std::vector<float>{1, 2})), lg::ShapeError);
}

TEST_CASE("a view reads and writes the memory that it borrows") {
  std::vector<float> memory{1, 2, 3, 4, 5, 6};
  const TensorView<float, dyn, 2> view(memory.data(), 3);
  view(2, 0) = 50;
  CHECK(memory[4] == 50);

  const TensorView<const float, dyn, dyn> read_only = view;
  const Tensor<float, dyn, 2> copy = view;
  memory[0] = 10;
  CHECK(printed(read_only) == "{{10, 2}, {3, 4}, {50, 6}}");
  CHECK(printed(copy) == "{{1, 2}, {3, 4}, {50, 6}}");
  CHECK_THROWS_AS(view(3, 0), lg::IndexError);
}

TEST_CASE("a tensor can be assigned a view of part of itself") {
  Tensor<float, dyn> tensor{1, 2, 3};
  tensor = TensorView<float, dyn>(tensor.data() + 1, 2);
  CHECK(printed(tensor) == "{2, 3}");
}

TEST_CASE("only an empty view may be null") {
  CHECK(TensorView<float, dyn>(nullptr, 0).empty());
  CHECK_THROWS_WITH_AS((TensorView<float, dyn>(nullptr, 2)), Contains("null pointer"), lg::ShapeError);
}

}  // namespace
