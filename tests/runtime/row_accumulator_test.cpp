#include <doctest/doctest.h>

#include <cstdint>
#include <loopgrad/runtime/sparse/row_accumulator.hpp>
#include <map>
#include <random>
#include <utility>
#include <vector>

namespace {

using namespace loopgrad::detail;
using Rows = std::map<std::int64_t, std::vector<double>>;

void add_to_both(RowAccumulator<double>& accumulator, Rows& expected, std::int64_t index, double value) {
  double* const row = accumulator.row(index);
  expected[index].resize(accumulator.row_size());
  for (std::int64_t i = 0; i < accumulator.row_size(); ++i) {
    row[i] += value + static_cast<double>(i);
    expected[index][i] += value + static_cast<double>(i);
  }
}

bool holds(const RowAccumulator<double>& accumulator, const Rows& expected) {
  Buffer<std::int64_t> indices;
  Buffer<double> rows;
  accumulator.write_sorted(indices, rows);
  const std::int64_t size = accumulator.row_size();
  bool same = std::cmp_equal(accumulator.count(), expected.size());
  std::int64_t k = 0;
  for (const auto& [index, row] : expected) {
    const double* const found = accumulator.find(index);
    same = same && found != nullptr && std::vector(found, found + size) == row && indices.data()[k] == index &&
           std::vector(rows.data() + k * size, rows.data() + (k + 1) * size) == row;
    ++k;
  }
  return same;
}

constexpr bool sums_and_sorts() {
  RowAccumulator<float> accumulator;
  accumulator.reset(2);
  for (std::int64_t i = 0; i < 80; ++i) accumulator.row(1000 * (39 - i % 40))[1] += 1;
  accumulator.add(accumulator);
  Buffer<std::int64_t> indices;
  Buffer<float> rows;
  accumulator.write_sorted(indices, rows);
  return accumulator.count() == 40 && indices.data()[0] == 0 && indices.data()[39] == 39'000 && rows.data()[0] == 0 &&
         rows.data()[79] == 4 && accumulator.find(1) == nullptr;
}
static_assert(sums_and_sorts());

}  // namespace

TEST_CASE("rows are summed and sorted as a std::map does it, through reuse with other sizes") {
  std::mt19937_64 generator(1);
  RowAccumulator<double> accumulator;
  CHECK(accumulator.find(0) == nullptr);
  for (const std::uint64_t range : {std::uint64_t{5}, std::uint64_t{700}, std::uint64_t{1} << 40, UINT64_MAX}) {
    for (const int additions : {3000, 0, 1, 32, 33, 200}) {
      accumulator.reset(static_cast<std::int64_t>(generator() % 10));
      Rows expected;
      for (int i = 0; i < additions; ++i)
        add_to_both(accumulator, expected, static_cast<std::int64_t>(generator() % range), i);
      CHECK(holds(accumulator, expected));
      accumulator.reset(1);
      accumulator.row(-1);
      std::int64_t left_over = 0;
      for (const auto& entry : expected) left_over += accumulator.find(entry.first) != nullptr ? 1 : 0;
      CHECK(left_over == 0);
    }
  }
}

TEST_CASE("rows keep the order of their first use") {
  RowAccumulator<double> accumulator;
  accumulator.reset(1);
  *accumulator.row(9) += 1;
  *accumulator.row(4) += 2;
  *accumulator.row(9) += 3;
  CHECK(accumulator.index_at(0) == 9);
  CHECK(accumulator.index_at(1) == 4);
  CHECK(*accumulator.row_at(0) == 4);
  CHECK(*accumulator.row_at(1) == 2);
}

TEST_CASE("adding, assigning, swapping and moving") {
  RowAccumulator<double> a;
  RowAccumulator<double> b;
  a.reset(11);
  b.reset(11);
  Rows in_a;
  Rows in_b;
  for (std::int64_t i = 0; i < 50; ++i) {
    add_to_both(a, in_a, 2 * i, 1);
    add_to_both(b, in_b, 3 * i, 2);
  }
  RowAccumulator<double> sum;
  sum.row(12345);
  sum.assign(a);
  sum.assign(sum);
  CHECK(holds(sum, in_a));
  sum.add(b);
  Rows in_sum = in_a;
  for (std::int64_t i = 0; i < 50; ++i) add_to_both(a, in_sum, 3 * i, 2);
  CHECK(holds(sum, in_sum));
  sum.swap(b);
  CHECK(holds(sum, in_b));
  RowAccumulator<double> moved(std::move(b));
  CHECK(holds(moved, in_sum));
  moved = std::move(sum);
  CHECK(holds(moved, in_b));
}

TEST_CASE("a warm accumulator stays where it is") {
  RowAccumulator<float> accumulator;
  const auto fill = [&](std::int64_t stride) {
    accumulator.reset(8);
    for (std::int64_t i = 0; i < 1000; ++i) accumulator.row(i * stride);
    return accumulator.row_at(0);
  };
  const float* const first = fill(1);
  CHECK(fill(std::int64_t{1} << 50) == first);
}

TEST_CASE("a row that cannot be allocated leaves the accumulator usable") {
  RowAccumulator<double> accumulator;
  accumulator.reset(std::int64_t{1} << 61);
  CHECK_THROWS_AS(accumulator.row(7), loopgrad::LimitError);
  CHECK(accumulator.count() == 0);
  accumulator.reset(2);
  Rows expected;
  add_to_both(accumulator, expected, 7, 1);
  CHECK(holds(accumulator, expected));
}
