// This file is built twice, so that the built-in kernels meet the large shapes even where CBLAS would take them.
#undef LOOPGRAD_USE_CBLAS
#ifdef TEST_WITH_CBLAS
#define LOOPGRAD_USE_CBLAS
#endif

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <loopgrad/runtime/matrix/deferred_product.hpp>
#include <loopgrad/runtime/matrix/product.hpp>
#include <type_traits>
#include <vector>

namespace {

using namespace loopgrad::detail;

template <std::int64_t N>
constexpr std::integral_constant<std::int64_t, N> fixed{};

enum class Layout : std::uint8_t { rows, columns, padded_rows, scattered, reversed, broadcast };

// Small integers, so that every order of summation gives the same exact result.
template <class T>
class Operand {
 public:
  constexpr Operand(std::int64_t rows, std::int64_t columns, Layout layout, std::uint32_t seed) {
    const std::array<std::array<std::int64_t, 2>, 6> strides{
        {{columns, 1}, {1, rows}, {columns + 3, 1}, {2, 2 * rows + 1}, {-columns, 1}, {0, 0}}};
    row_stride_ = strides[static_cast<int>(layout)][0];
    column_stride_ = strides[static_cast<int>(layout)][1];
    // No spare element, so that a sanitizer sees any read past the end.
    const bool empty = rows == 0 || columns == 0;
    start_ = layout == Layout::reversed && !empty ? (rows - 1) * columns : 0;
    const std::int64_t height = row_stride_ < 0 ? start_ : (rows - 1) * row_stride_;
    elements_.resize(empty ? 0 : height + (columns - 1) * column_stride_ + 1, 0);
    for (T& element : elements_) {
      seed = seed * 1664525U + 1013904223U;
      element = static_cast<T>(static_cast<int>(seed >> 29) - 3);
    }
  }

  [[nodiscard]] constexpr Strided<T> view() const { return {elements_.data() + start_, row_stride_, column_stride_}; }
  constexpr T& at(std::int64_t i, std::int64_t j) { return elements_[start_ + i * row_stride_ + j * column_stride_]; }

 private:
  std::vector<T> elements_;
  std::int64_t start_ = 0;
  std::int64_t row_stride_ = 0;
  std::int64_t column_stride_ = 0;
};

template <class T>
constexpr void add_by_definition(std::int64_t m, std::int64_t n, std::int64_t k, Strided<T> a, Strided<T> b, T* c) {
  for (std::int64_t i = 0; i < m; ++i) {
    for (std::int64_t p = 0; p < k; ++p) {
      const T left = a.data[i * a.row_stride + p * a.column_stride];
      for (std::int64_t j = 0; j < n; ++j) c[i * n + j] += left * b.data[p * b.row_stride + j * b.column_stride];
    }
  }
}

// Assigns the product and adds it, with and without packing.
template <class T, class M, class N, class K>
constexpr bool agrees(M m, N n, K k, Layout left = Layout::rows, Layout right = Layout::rows) {
  const Operand<T> a(m, k, left, 1);
  const Operand<T> b(k, n, right, 2);
  std::vector<T> once(m * n, 0);
  add_by_definition(m, n, k, a.view(), b.view(), once.data());
  std::vector<T> twice = once;
  for (T& element : twice) element *= 2;
  Buffer<T> scratch;
  std::vector<T> c(m * n, 77);
  multiply<false>(m, n, k, a.view(), b.view(), c.data(), scratch);
  bool same = c == once;
  multiply<true>(m, n, k, a.view(), b.view(), c.data(), scratch);
  same = same && c == twice;
  std::vector<T> packed(packed_size<T>(k, n), 55);
  pack_right(k, n, b.view(), packed.data());
  multiply_packed<false>(m, n, k, a.view(), packed.data(), c.data());
  same = same && c == once;
  multiply_packed<true>(m, n, k, a.view(), packed.data(), c.data());
  return same && c == twice;
}

template <class T, class M, class N, class K>
constexpr bool deferred_agrees(M m, N n, K k, std::uint32_t calls, Layout layout = Layout::rows) {
  std::vector<T> c(m * n, 1);
  std::vector<T> expected = c;
  DeferredProduct<T> deferred;
  for (std::uint32_t call = 0; call < calls; ++call) {
    const Operand<T> a(m, k, layout, 2 * call);
    const Operand<T> b(k, n, layout, 2 * call + 1);
    deferred.add(m, n, k, a.view(), b.view(), c.data());
    add_by_definition(m, n, k, a.view(), b.view(), expected.data());
  }
  deferred.template flush<M, N>(c.data());
  deferred.flush(c.data());
  return c == expected;
}

static_assert(agrees<double>(std::int64_t{3}, std::int64_t{19}, std::int64_t{2}, Layout::columns, Layout::reversed));
static_assert(agrees<float>(fixed<2>, fixed<2>, fixed<3>));
static_assert(agrees<std::int64_t>(std::int64_t{2}, std::int64_t{3}, std::int64_t{4}));
static_assert(agrees<double>(std::int64_t{2}, std::int64_t{3}, std::int64_t{0}));
static_assert(deferred_agrees<double>(3, 2, 1, 4));
static_assert(deferred_agrees<double>(fixed<5>, fixed<32>, fixed<1>, 2));

template <class T>
void check_shape(std::int64_t m, std::int64_t n, std::int64_t k, Layout left, Layout right) {
  INFO(m, " x ", n, " x ", k, ", layouts ", static_cast<int>(left), " and ", static_cast<int>(right));
  CHECK(agrees<T>(m, n, k, left, right));
}

template <class T>
void check_orientations(std::int64_t m, std::int64_t n, std::int64_t k) {
  for (const Layout left : {Layout::rows, Layout::columns})
    for (const Layout right : {Layout::rows, Layout::columns}) check_shape<T>(m, n, k, left, right);
}

}  // namespace

TEST_CASE("a product worked on paper") {
  const double a[] = {1, 2, 3, 4, 5, 6};
  const double b[] = {7, 8, 9, 10, 11, 12};
  std::array<double, 4> c{};
  Buffer<double> scratch;
  multiply<false, double>(2, 2, 3, {a, 3, 1}, {b, 2, 1}, c.data(), scratch);
  CHECK(c == std::array<double, 4>{58, 64, 139, 154});
}

TEST_CASE_TEMPLATE("every remainder of a tile, in every orientation", T, float, double) {
  for (const std::int64_t m : {0, 1, 2, 3, 5, 8, 13}) {
    for (const std::int64_t n : {0, 1, 2, 3, 8, 15, 17, 67})
      for (const std::int64_t k : {0, 1, 3, 16, 37}) check_orientations<T>(m, n, k);
  }
}

TEST_CASE_TEMPLATE("operands of any strides", T, float, double, std::int32_t) {
  constexpr std::array layouts{Layout::rows, Layout::padded_rows, Layout::scattered, Layout::reversed,
                               Layout::broadcast};
  for (const Layout left : layouts) {
    for (const Layout right : layouts) {
      for (const auto [m, n, k] :
           {std::array<std::int64_t, 3>{1, 1, 40}, {1, 21, 9}, {21, 1, 9}, {17, 2, 35}, {7, 19, 33}}) {
        check_shape<T>(m, n, k, left, right);
      }
    }
  }
}

TEST_CASE_TEMPLATE("products that take several blocks", T, float, double) {
  check_orientations<T>(1, 301, 270);
  check_orientations<T>(301, 1, 270);
  check_orientations<T>(3, 290, 259);
  check_orientations<T>(101, 35, 261);
  check_shape<T>(13, 1100, 257, Layout::columns, Layout::rows);
  check_shape<T>(14, 300, 250, Layout::rows, Layout::columns);
  check_shape<T>(100, 90, 250, Layout::reversed, Layout::scattered);
}

TEST_CASE_TEMPLATE("tall products of a few columns", T, float, double) {
  for (const std::int64_t n : {2, 3, 4, 7, 8}) check_orientations<T>(131, n, 70);
  check_shape<T>(4200, 2, 65, Layout::columns, Layout::scattered);
  check_shape<T>(67, 2, 64, Layout::columns, Layout::reversed);
}

#ifdef LOOPGRAD_USE_CBLAS
TEST_CASE_TEMPLATE("products large enough for CBLAS", T, float, double) {
  check_shape<T>(257, 258, 259, Layout::padded_rows, Layout::columns);
  check_shape<T>(257, 258, 259, Layout::columns, Layout::rows);
  check_shape<T>(257, 258, 259, Layout::reversed, Layout::rows);
}
#endif

TEST_CASE_TEMPLATE("static extents", T, float, double) {
  CHECK(agrees<T>(fixed<1>, fixed<1>, fixed<1>));
  CHECK(agrees<T>(fixed<3>, fixed<3>, fixed<3>, Layout::columns));
  CHECK(agrees<T>(fixed<1>, fixed<20>, fixed<2>));
  CHECK(agrees<T>(fixed<1>, fixed<64>, fixed<64>, Layout::rows, Layout::columns));
  CHECK(agrees<T>(fixed<1>, fixed<163>, std::int64_t{9}));
  CHECK(agrees<T>(fixed<1>, fixed<3>, std::int64_t{41}));
  CHECK(agrees<T>(fixed<30>, fixed<1>, fixed<11>));
  CHECK(agrees<T>(fixed<30>, fixed<1>, fixed<11>, Layout::columns));
  CHECK(agrees<T>(fixed<30>, fixed<1>, fixed<11>, Layout::scattered));
  CHECK(agrees<T>(std::int64_t{11}, fixed<3>, fixed<4>, Layout::rows, Layout::columns));
  CHECK(agrees<T>(fixed<2>, fixed<2>, fixed<0>));
  CHECK(agrees<T>(fixed<2>, fixed<0>, fixed<2>));
}

TEST_CASE_TEMPLATE("zero times infinity is NaN in its own row, and only there", T, float, double) {
  for (const auto [m, n, k] : {std::array<std::int64_t, 3>{9, 1, 35}, {9, 3, 35}, {2, 21, 35}, {14, 21, 3}}) {
    for (const Layout right : {Layout::rows, Layout::columns}) {
      Operand<T> a(m, k, Layout::rows, 1);
      Operand<T> b(k, n, right, 2);
      a.at(1, k - 1) = std::numeric_limits<T>::infinity();
      for (std::int64_t j = 0; j < n; ++j) b.at(k - 1, j) = 0;
      std::vector<T> c(m * n, std::numeric_limits<T>::quiet_NaN());
      Buffer<T> scratch;
      multiply<false>(m, n, k, a.view(), b.view(), c.data(), scratch);
      for (std::int64_t i = 0; i < m * n; ++i) CHECK(std::isnan(c[i]) == (i / n == 1));
    }
  }
}

TEST_CASE_TEMPLATE("a deferred product is the sum of its parts", T, float, double, std::int64_t) {
  CHECK(deferred_agrees<T>(19, 21, 1, 300));
  CHECK(deferred_agrees<T>(19, 21, 9, 40, Layout::columns));
  CHECK(deferred_agrees<T>(9, 10, 3, 50, Layout::scattered));
  CHECK(deferred_agrees<T>(5, 7, 300, 2));
  CHECK(deferred_agrees<T>(1, 7, 1, 5));
  CHECK(deferred_agrees<T>(0, 7, 1, 5));
  CHECK(deferred_agrees<T>(7, 7, 0, 5));
  CHECK(deferred_agrees<T>(7, 7, 1, 0));
}

TEST_CASE_TEMPLATE("a deferred product of static extents", T, float, double) {
  CHECK(deferred_agrees<T>(fixed<16>, fixed<64>, fixed<1>, 131));
  CHECK(deferred_agrees<T>(fixed<5>, fixed<32>, fixed<1>, 65, Layout::scattered));
  CHECK(deferred_agrees<T>(fixed<16>, fixed<64>, 3, 30));
  CHECK(deferred_agrees<T>(fixed<16>, fixed<21>, fixed<1>, 70));
}

TEST_CASE("a deferred product flushes when the shape changes, and forgets when cleared") {
  const std::vector<double> twos(30, 2.0);
  const Strided<double> column{twos.data(), 1, 1};
  std::vector<double> first(400);
  std::vector<double> second(900);
  DeferredProduct<double> deferred;
  deferred.add(20, 20, 1, column, column, first.data());
  deferred.add(30, 30, 1, column, column, second.data());
  CHECK(first == std::vector<double>(400, 4.0));
  deferred.clear();
  deferred.add(fixed<30>, fixed<30>, fixed<1>, column, column, second.data());
  deferred.flush(second.data());
  CHECK(second == std::vector<double>(900, 4.0));
}
