// The containers and the colouring, against plain ones on random inputs.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <set>
#include <vector>

#include "data/printed.hpp"
#include "expect.hpp"

namespace {

namespace sparsity = lg::detail::sparsity;
using Index = std::int32_t;
using Pattern = sparsity::Pattern<Index>;

/// The same numbers on every run.
class Dice {
 public:
  Index below(std::size_t count) { return static_cast<Index>(engine_() % count); }

 private:
  std::minstd_rand engine_;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

TEST_CASE("unions have the members of both parts") {
  constexpr Index columns = 300;
  Dice dice;
  sparsity::IndexSets<Index> sets(columns, INT64_MAX);
  std::vector<Index> names;
  std::vector<std::set<Index>> plain;
  for (Index column = 0; column < columns; ++column) {
    names.push_back(sets.only(column));
    plain.push_back({column});
  }
  for (int step = 0; step < 1000; ++step) {
    const std::size_t recent = names.size() - 1 - dice.below(20);
    const std::size_t any = dice.below(names.size());
    names.push_back(sets.unite(names[recent], names[any]));
    plain.push_back(plain[recent]);
    plain.back().insert(plain[any].begin(), plain[any].end());
  }
  std::int64_t total = 0;
  for (const std::set<Index>& members : plain) total += std::ssize(members);
  CHECK_FALSE(sets.list_all(names, total / 2));
  CHECK(sets.list_all(names, total));
  for (std::size_t k = 0; k < names.size(); ++k) CHECK(std::ranges::equal(sets.members(names[k]), plain[k]));
}

TEST_CASE("copies of a shared array change apart, and join again") {
  using Array = sparsity::SharedArray<int>;
  Dice dice;
  for (const int size : {1, 16, 17, 256, 300}) {
    std::vector<Array> arrays{Array(size, 7), Array::generate(size, [](auto k) { return static_cast<int>(k); })};
    std::vector<std::vector<int>> plain(2, std::vector<int>(size, 7));
    for (int k = 0; k < size; ++k) plain[1][k] = k;
    for (int step = 0; step < 40; ++step) {
      const Index from = dice.below(arrays.size());
      const Index other = step % 4 == 0 ? dice.below(arrays.size()) : from;
      const Index position = dice.below(size);
      arrays.push_back(Array::joined(arrays[from], arrays[other], [](int a, int b) { return std::max(a, b); }));
      plain.push_back(plain[from]);
      for (int k = 0; k < size; ++k) plain.back()[k] = std::max(plain[from][k], plain[other][k]);
      arrays.back().set(position, -step);
      plain.back()[position] = -step;
    }
    for (std::size_t version = 0; version < arrays.size(); ++version) {
      std::vector<int> found(size);
      for (int k = 0; k < size; ++k) found[k] = arrays[version][k];
      CHECK(found == plain[version]);
    }
  }
}

/// Reads the matrix whose entries are (row + 1) * (column + 1) back from its products.
std::vector<Index> recovered(const Pattern& pattern, const sparsity::Colouring<Index>& colouring) {
  std::vector<Index> values(pattern.size());
  const auto read = [&](const Pattern& matrix, const sparsity::Colour<Index>& colour) {
    for (const auto& [entry, position] : colour.readings)
      for (const Index column : matrix.row(position))
        if (std::ranges::binary_search(colour.seeds, column)) values[entry] += (position + 1) * (column + 1);
  };
  const Pattern transposed = pattern.transposed([](auto /*row*/, auto /*column*/) { return true; });
  for (const auto& colour : colouring.of_columns) read(pattern, colour);
  for (const auto& colour : colouring.of_rows) read(transposed, colour);
  return values;
}

TEST_CASE("every entry can be read from its colour's product") {
  constexpr Index size = 90;
  Dice dice;
  for (const int rarity : {1, 3, 40, 1000})
    for (const bool is_symmetric : {false, true}) {
      Pattern pattern{size};
      for (Index row = 0; row < size; ++row) {
        for (Index column = 0; column < size; ++column)
          if (row % 40 == 5 || column == 8 || dice.below(rarity) == 0) pattern.indices.push_back(column);
        pattern.end_row();
      }
      if (is_symmetric) pattern = pattern.symmetrised();
      std::vector<Index> expected;
      for (Index row = 0; row < size; ++row)
        for (const Index column : pattern.row(row)) expected.push_back((row + 1) * (column + 1));
      const auto colouring = sparsity::colouring_of(pattern, is_symmetric);
      CHECK(recovered(pattern, colouring) == expected);
      CHECK(colouring.size() <= (rarity == 1000 ? 8 : size));
    }
}

TEST_CASE("a SparseMatrix checks its parts, and prints") {
  using Sparse = lg::SparseMatrix<double>;
  const Sparse matrix(3, {0, 1, 3}, {1, 0, 2}, {1, 2, 3});
  CHECK(lg::to_dense(matrix) == Matrix{{0, 1, 0}, {2, 0, 3}});
  CHECK(printed(matrix) ==
        "{rows: 2, columns: 3, row_starts: {0, 1, 3}, column_indices: {1, 0, 2}, values: {1, 2, 3}}");
  CHECK(Sparse().rows() == 0);
  CHECK_THROWS_AS(Sparse(3, {0, 4, 3}, {1, 0, 2}, {1, 2, 3}), lg::ShapeError);
  CHECK_THROWS_AS(Sparse(3, {0, 1, 3}, {1, 0, 2}, {1, 2}), lg::ShapeError);
  CHECK_THROWS_AS(Sparse(3, {0, 1, 3}, {1, 2, 2}, {1, 2, 3}), lg::IndexError);
  CHECK_THROWS_AS(Sparse(2, {0, 1, 3}, {1, 0, 2}, {1, 2, 3}), lg::IndexError);
}

}  // namespace
