// Checks each factorisation against its definition. This file is built twice: with LAPACK, and without.
#undef LOOPGRAD_USE_CBLAS
#ifdef TEST_WITH_CBLAS
#define LOOPGRAD_USE_CBLAS
#endif

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <loopgrad/runtime/matrix/cholesky_adjoint.hpp>
#include <loopgrad/runtime/matrix/cofactors.hpp>
#include <loopgrad/runtime/matrix/eigenvalues.hpp>
#include <loopgrad/runtime/matrix/singular_values.hpp>
#include <random>
#include <vector>

namespace {

using namespace loopgrad::detail;
using Int = std::int64_t;

constexpr Site site{"test", nullptr, 0};

template <class T>
struct Dense {
  Int rows;
  Int columns;
  std::vector<T> elements = std::vector<T>(static_cast<std::size_t>(rows * columns));

  T* data() { return elements.data(); }
  [[nodiscard]] double operator()(Int i, Int j) const { return elements.data()[(i * columns) + j]; }
};

template <class T, class Element>
Dense<T> made(Int rows, Int columns, Element element) {
  Dense<T> a{rows, columns};
  for (Int k = 0; k < rows * columns; ++k) a.data()[k] = static_cast<T>(element(k / columns, k % columns));
  return a;
}

template <class T>
Dense<T> noise(Int rows, Int columns) {
  return made<T>(rows, columns, [engine = std::mt19937(7)](Int, Int) mutable {
    return (static_cast<double>(engine()) * 0x1p-31) - 1;
  });
}

/// A plain matrix, and those on which an iteration might stall or lose orthogonality.
template <class T>
std::vector<Dense<T>> trials(Int m, Int n) {
  const Dense<T> a = noise<T>(m, n);
  const double huge = std::numeric_limits<T>::max() / 1e4;
  return {a,
          {m, n},
          made<T>(m, n, [](Int, Int) { return 1; }),
          made<T>(m, n, [](Int i, Int j) { return i == j ? 1 + (i % 2) : 0; }),
          made<T>(m, n, [](Int i, Int j) { return 1.0 / static_cast<double>(i + j + 1); }),
          made<T>(m, n, [&](Int i, Int j) { return a(i, j) * std::pow(0.01, static_cast<double>(i + j)); }),
          made<T>(m, n, [&](Int i, Int j) { return a(i, j) * huge; }),
          made<T>(m, n, [&](Int i, Int j) { return a(i, j) / huge; })};
}

/// Checks that the sum over p of `term(i, j, p)` is `expected(i, j)`, to a rounding error at the scale of `size`.
template <class T, class Term, class Expected>
void check_sums(Int rows, Int columns, Int depth, Term term, Expected expected, double size = 1) {
  const double tolerance = 8 * static_cast<double>(rows + columns + depth) * std::numeric_limits<T>::epsilon() * size;
  Int wrong = 0;
  for (Int i = 0; i < rows; i += 1 + (rows / 16))
    for (Int j = 0; j < columns; ++j) {
      double error = -expected(i, j);
      for (Int p = 0; p < depth; ++p) error += term(i, j, p);
      wrong += std::abs(error) <= tolerance ? 0 : 1;
    }
  CHECK(wrong == 0);
}

constexpr auto identity = [](Int i, Int j) { return i == j ? 1.0 : 0.0; };

template <class T>
void check_orthonormal_columns(const Dense<T>& q) {
  check_sums<T>(q.columns, q.columns, q.rows, [&](Int i, Int j, Int p) { return q(p, i) * q(p, j); }, identity);
}

template <class T>
double size_of(Dense<T> a) {
  return matrix::largest_magnitude(a.rows * a.columns, a.data());
}

constexpr std::pair<Int, Int> shapes[] = {{1, 1}, {1, 4}, {4, 1}, {2, 2}, {3, 3}, {13, 9}, {9, 13}, {55, 49}, {49, 55}};

/// Large enough for LAPACK, and for more than one band of each built-in algorithm.
constexpr Int large = 203;

template <class T>
Dense<T> positive_definite() {
  const Dense<T> a = noise<T>(large, large);
  return made<T>(large, large, [&](Int i, Int j) { return i == j ? 1 : (a(i, j) + a(j, i)) / 64; });
}

}  // namespace

TEST_CASE_TEMPLATE("qr gives orthonormal columns and a triangle, with LAPACK's signs", T, float, double) {
  for (const auto& [m, n] : shapes)
    for (Dense<T>& a : trials<T>(m, n)) {
      const Int k = std::min(m, n);
      Dense<T> q{m, k};
      Dense<T> r{k, n};
      matrix::qr_factor(m, n, a.data(), q.data(), r.data(), Dense<T>{n, m}.data(), Dense<T>{1, k}.data());
      check_orthonormal_columns(q);
      check_sums<T>(m, n, k, [&](Int i, Int j, Int p) { return q(i, p) * r(p, j); }, a, size_of(a));
      if (k > 1) CHECK(r(1, 0) == 0);
      if (m > 1 && a(1, 0) != 0) CHECK((r(0, 0) < 0) == (a(0, 0) > 0));
    }
}

TEST_CASE_TEMPLATE("eigh gives ascending values and orthonormal vectors", T, float, double) {
  for (const Int n : {1, 2, 3, 13, 40})
    for (Dense<T>& a : trials<T>(n, n)) {
      Dense<T> v = a;
      Dense<T> w{1, n};
      matrix::eigen_factor(n, v.data(), w.data(), Dense<T>{3, n}.data(), site);
      check_orthonormal_columns(v);
      check_sums<T>(
          n, n, n, [&](Int i, Int j, Int p) { return v(i, p) * w(0, p) * v(j, p); },
          [&](Int i, Int j) { return (a(i, j) + a(j, i)) / 2; }, size_of(a));
      CHECK(std::is_sorted(w.elements.begin(), w.elements.end()));
      CHECK(matrix::leading_sign(n, made<T>(1, n, [&](Int, Int i) { return v(i, 0); }).data()) == 1);
    }
}

TEST_CASE_TEMPLATE("svd gives descending values and orthonormal vectors", T, float, double) {
  for (const auto& [m, n] : shapes)
    for (Dense<T>& a : trials<T>(m, n)) {
      const Int k = std::min(m, n);
      Dense<T> u{m, k};
      Dense<T> s{1, k};
      Dense<T> vt{k, n};
      matrix::singular_factor(m, n, Dense<T>(a).data(), u.data(), s.data(), vt.data(), site);
      check_orthonormal_columns(u);
      check_orthonormal_columns(made<T>(n, k, [&](Int i, Int j) { return vt(j, i); }));
      check_sums<T>(m, n, k, [&](Int i, Int j, Int p) { return u(i, p) * s(0, p) * vt(p, j); }, a, size_of(a));
      CHECK(std::is_sorted(s.elements.rbegin(), s.elements.rend()));
      CHECK(s(0, k - 1) >= 0);
    }
}

TEST_CASE("a matrix that is not finite has NaN for its eigenvalues and singular values") {
  constexpr Int n = 40;
  Dense<double> a = noise<double>(n, n);
  a.data()[n + 3] = HUGE_VAL;
  Dense<double> values{2, n};
  matrix::eigen_factor(n, Dense(a).data(), values.data(), Dense(a).data(), site);
  matrix::singular_factor(n, n, Dense(a).data(), Dense(a).data(), values.data() + n, Dense(a).data(), site);
  CHECK(std::ranges::all_of(values.elements, [](double x) { return std::isnan(x); }));
}

TEST_CASE_TEMPLATE("a large LU solves either way round, and names a column with no pivot", T, float, double) {
  const Dense<T> definite = positive_definite<T>();
  Dense<T> a = made<T>(large, large, [&](Int i, Int j) { return definite((i + 5) % large, j); });
  Dense<T> lu = a;
  std::vector<Int> pivots(large);
  lu_factor(large, lu.data(), pivots.data(), site);
  for (const bool transposed : {false, true}) {
    Dense<T> x = made<T>(large, large, identity);
    lu_solve(large, large, lu.data(), pivots.data(), x.data(), transposed);
    const auto term = [&](Int i, Int j, Int p) { return (transposed ? a(p, i) : a(i, p)) * x(p, j); };
    check_sums<T>(large, large, large, term, identity);
  }
  for (Int i = 0; i < large; ++i) a.data()[(i * large) + 70] = 0;
  CHECK(try_lu_factor(large, a.data(), pivots.data()) == 70);
}

TEST_CASE_TEMPLATE("a large Cholesky factor, its gradient, and its first bad pivot", T, float, double) {
  Dense<T> a = positive_definite<T>();
  Dense<T> l = a;
  cholesky_factor(large, l.data(), site);
  check_sums<T>(large, large, large, [&](Int i, Int j, Int p) { return l(i, p) * l(j, p); }, a);

  const Dense<T> by_factor = noise<T>(large, large);
  Dense<T> g = by_factor;
  matrix::cholesky_adjoint(large, l.data(), g.data());
  check_sums<T>(
      large, large, large, [&](Int i, Int j, Int p) { return j <= i ? (g(i, p) + g(p, i)) * l(p, j) : 0; },
      [&](Int i, Int j) { return j <= i ? by_factor(i, j) : 0; });

  a.data()[(70 * large) + 70] = -1;
  CHECK(try_cholesky_factor(large, a.data()) == 70);
}

TEST_CASE("a determinant stays in range on the way") {
  constexpr double diagonal[] = {0x1p900, 0x1p900, 0x1p-900, -0x1p-899};
  Dense<double> a = made<double>(4, 4, [&](Int i, Int j) { return i == j ? diagonal[i] : 0; });
  Int pivots[4];
  CHECK(matrix::determinant(4, a.data(), pivots) == -2);
}
