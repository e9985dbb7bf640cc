#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <loopgrad/data/indexed_slices.hpp>
#include <map>
#include <vector>

#include "printed.hpp"

namespace {

namespace lg = loopgrad;
using doctest::Contains;
using lg::dyn;
using lg::Tensor;
using Slices = lg::IndexedSlices<double, dyn, 2>;

static_assert(lg::is_sparse<const Slices&> && !lg::is_sparse<Tensor<double, 2>> && !lg::is_sparse<double>);
static_assert(lg::to_dense(2.5) == 2.5);
static_assert(lg::to_dense(lg::IndexedSlices<double, 3>({2, 0, 2}, {1, 2, 4}) * 2) == Tensor<double, 3>{4, 0, 10});

template <class A, class Factor>
concept Scalable = requires(A slices, Factor factor) { slices* factor; };
static_assert(Scalable<lg::IndexedSlices<std::int32_t, 3>, int>);
static_assert(!Scalable<lg::IndexedSlices<std::int32_t, 3>, double>, "0.5 would become 0");

TEST_CASE("indices come out ascending and unique, with repeats summed") {
  const Slices slices({4, 1, 4}, {{1, 2}, {3, 4}, {10, 20}}, 5);
  CHECK(printed(slices) == "{indices: {1, 4}, values: {{3, 4}, {11, 22}}, dense_shape: {5, 2}}");
  CHECK(printed(lg::to_dense(slices)) == "{{0, 0}, {3, 4}, {0, 0}, {0, 0}, {11, 22}}");
}

TEST_CASE("any number of scattered indices is merged as a map would") {
  for (int count = 0; count < 70; ++count) {
    std::vector<int> indices;
    std::vector<double> values;
    std::map<std::int64_t, double> expected;
    for (int i = 0; i < count; ++i) {
      indices.push_back((i * i * 7 + count) % 23);
      values.push_back(1.0 / (i + 1));
      expected[indices.back()] += values.back();
    }
    const lg::IndexedSlices<double, dyn> slices(indices, values, 23);
    REQUIRE(slices.indices().size() == expected.size());
    std::size_t position = 0;
    for (const auto& [index, total] : expected) {
      CHECK(slices.indices()[position] == index);
      CHECK(slices.values()[position++] == total);
    }
  }
}

TEST_CASE("the dense shape is given whole, by its run-time extents, or by its rows") {
  using Cube = lg::IndexedSlices<float, dyn, 1, dyn>;
  const Tensor<float, dyn, 1, dyn> row{{{1, 2}}};
  const std::array<std::int64_t, 3> shape{9, 1, 2};
  CHECK(Cube({3}, row, shape).dense_shape() == shape);
  CHECK(Cube({3}, row, 9, 2).dense_shape() == shape);
  CHECK(Cube({3}, row, 9).dense_shape() == shape);
  CHECK(Cube({}, {}, 9, 2).dense_shape() == shape);
  CHECK_THROWS_AS(Cube({3}, row, 9, 3), lg::ShapeError);
}

TEST_CASE("rows that do not fit are refused") {
  CHECK_THROWS_WITH_AS(Slices({5}, {{1, 2}}, 5), Contains("index 5 is outside [0, 5)"), lg::IndexError);
  CHECK_THROWS_AS(Slices({-1}, {{1, 2}}, 5), lg::IndexError);
  CHECK_THROWS_WITH_AS(Slices({0, 1}, {{1, 2}}, 5), Contains("2 indices were given with 1 rows"), lg::ShapeError);
  CHECK_THROWS_AS(Slices({}, {}, -5), lg::ShapeError);
  CHECK_THROWS_AS((lg::IndexedSlices<double, 4, 2>({0}, {{1, 2}}, 5)), lg::ShapeError);
}

TEST_CASE("slices add, subtract and scale without visiting the missing rows") {
  constexpr std::int64_t rows = 1LL << 50;
  const Slices a({0, 7}, {{1, 2}, {3, 4}}, rows);
  const Slices b({7, rows - 1}, {{10, 20}, {5, 6}}, rows);
  CHECK(a + b == Slices({0, 7, rows - 1}, {{1, 2}, {13, 24}, {5, 6}}, rows));
  CHECK(a - b == Slices({0, 7, rows - 1}, {{1, 2}, {-7, -16}, {-5, -6}}, rows));
  CHECK(0.5 * a == Slices({0, 7}, {{0.5, 1}, {1.5, 2}}, rows));
  CHECK(a / 2 == a * 0.5);
  CHECK(a + Slices({}, {}, rows) == a);
}

TEST_CASE("slices can be added to themselves") {
  Slices slices({1}, {{1, 2}}, 3);
  slices += slices;
  CHECK(slices == Slices({1}, {{2, 4}}, 3));
}

TEST_CASE("adding another shape throws and changes nothing") {
  Slices slices({1}, {{1, 2}}, 3);
  CHECK_THROWS_WITH_AS(slices += Slices({1}, {{1, 2}}, 4), Contains("3 and 4 differ on axis 0"), lg::ShapeError);
  CHECK(slices == Slices({1}, {{1, 2}}, 3));
}

TEST_CASE("rows may have no elements") {
  const lg::IndexedSlices<float, dyn, dyn> slices({2, 2, 0}, Tensor<float, dyn, dyn>(3, 0), 3);
  CHECK(printed(slices + slices) == "{indices: {0, 2}, values: {{}, {}}, dense_shape: {3, 0}}");
}

}  // namespace
