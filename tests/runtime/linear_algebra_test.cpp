#include <doctest/doctest.h>
#include <loopgrad/runtime/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <loopgrad/runtime/matrix/linear_algebra.hpp>
#include <random>
#include <vector>

namespace {

using namespace loopgrad::detail;
using loopgrad::DomainError;

constexpr Site site{"solve", "model.cpp", 7};
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr std::array<std::int64_t, 7> sizes{0, 1, 2, 5, 16, 17, 53};

constexpr double lu_log_abs_determinant(std::int64_t n, const double* lu) {
  double total = 0;
  for (std::int64_t i = 0; i < n; ++i) total += math::log(math::abs(lu[i * n + i]));
  return total;
}

template <class T>
std::vector<T> random_elements(std::int64_t count) {
  std::mt19937 generator(count);
  std::vector<T> elements(count);
  for (T& element : elements) element = static_cast<T>(generator() % 2001) / 1000 - 1;
  return elements;
}

// The largest error of a · x = b, in units of what rounding alone would leave.
template <class T>
double residual(std::int64_t n, std::int64_t columns, const std::vector<T>& a, bool transposed, const std::vector<T>& x,
                const std::vector<T>& b) {
  double worst = 0;
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) {
      long double error = -b[i * columns + j];
      long double scale = std::numeric_limits<T>::min();
      for (std::int64_t p = 0; p < n; ++p) {
        const long double term = static_cast<long double>(a[transposed ? p * n + i : i * n + p]) * x[p * columns + j];
        error += term;
        scale += std::abs(term);
      }
      const auto units = static_cast<double>(std::abs(error) / scale / std::numeric_limits<T>::epsilon());
      worst = std::isnan(units) ? HUGE_VAL : std::max(worst, units);
    }
  }
  return worst;
}

constexpr bool solves_with_a_pivot() {
  std::array<double, 4> lu{0, 2, 4, 1};
  std::array<std::int64_t, 2> pivots{};
  std::array<double, 2> b{6, 11};
  lu_factor(2, lu.data(), pivots.data(), site);
  lu_solve(2, 1, lu.data(), pivots.data(), b.data(), false);
  const double log_8 = 2.0794415416798357;
  return b == std::array<double, 2>{2, 3} && math::abs(lu_log_abs_determinant(2, lu.data()) - log_8) < 1e-15;
}
static_assert(solves_with_a_pivot());

constexpr bool factors_a_textbook_matrix() {
  // The symmetric part is {{4, 12, -16}, {12, 37, -43}, {-16, -43, 98}}.
  std::array<double, 9> a{4, 10, -16, 14, 37, -40, -16, -46, 98};
  cholesky_factor(3, a.data(), site);
  std::array<double, 3> b{2, 8, 11};
  triangular_solve(3, 1, a.data(), b.data(), true, false, site);
  return a == std::array<double, 9>{2, 0, 0, 6, 1, 0, -8, 5, 3} && b == std::array<double, 3>{1, 2, 3};
}
static_assert(factors_a_textbook_matrix());

// The second-difference matrix has determinant n + 1.
constexpr bool second_difference_has_its_determinant(std::int64_t n, double log_of_determinant) {
  std::vector<double> lu(n * n, 0);
  std::vector<std::int64_t> pivots(n, 0);
  for (std::int64_t i = 0; i < n * n; ++i) {
    const std::int64_t distance = i / n - i % n;
    lu[i] = distance == 0 ? 2 : distance * distance == 1 ? -1 : 0;
  }
  lu_factor(n, lu.data(), pivots.data(), site);
  return math::abs(lu_log_abs_determinant(n, lu.data()) - log_of_determinant) < 1e-12;
}
static_assert(second_difference_has_its_determinant(18, 2.9444389791664403));

}  // namespace

TEST_CASE("worked examples hold at run time too") {
  CHECK(solves_with_a_pivot());
  CHECK(factors_a_textbook_matrix());
  CHECK(second_difference_has_its_determinant(0, 0));
  CHECK(second_difference_has_its_determinant(70, std::log(71.0)));
}

TEST_CASE_TEMPLATE("LU solves a system and its transpose", T, float, double) {
  for (const std::int64_t n : sizes) {
    const std::vector<T> a = random_elements<T>(n * n);
    std::vector<T> lu = a;
    std::vector<std::int64_t> pivots(n);
    lu_factor(n, lu.data(), pivots.data(), site);
    for (const std::int64_t columns : {0, 1, 3, 21}) {
      for (const bool transposed : {false, true}) {
        INFO(n, " x ", columns, ", transposed ", transposed);
        const std::vector<T> b = random_elements<T>(n * columns);
        std::vector<T> x = b;
        lu_solve(n, columns, lu.data(), pivots.data(), x.data(), transposed);
        CHECK(residual(n, columns, a, transposed, x, b) < 30);
      }
    }
  }
}

TEST_CASE_TEMPLATE("a triangular solve reads only its triangle", T, float, double) {
  for (const std::int64_t n : sizes) {
    for (const bool lower : {false, true}) {
      std::vector<T> triangle = random_elements<T>(n * n);
      std::vector<T> poisoned(n * n);
      for (std::int64_t i = 0; i < n * n; ++i) {
        const bool outside = lower ? i % n > i / n : i % n < i / n;
        triangle[i] = outside ? 0 : triangle[i] + (i % n == i / n ? 3 : 0);
        poisoned[i] = outside ? std::numeric_limits<T>::quiet_NaN() : triangle[i];
      }
      for (const std::int64_t columns : {0, 1, 11}) {
        for (const bool transposed : {false, true}) {
          INFO(n, " x ", columns, ", lower ", lower, ", transposed ", transposed);
          const std::vector<T> b = random_elements<T>(n * columns);
          std::vector<T> x = b;
          triangular_solve(n, columns, poisoned.data(), x.data(), lower, transposed, site);
          CHECK(residual(n, columns, triangle, transposed, x, b) < 10);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("Cholesky recovers the factor that a matrix was built from", T, float, double) {
  for (const std::int64_t n : sizes) {
    // Small integers keep every step exact.
    std::vector<T> factor(n * n);
    for (std::int64_t i = 0; i < n * n; ++i)
      factor[i] = static_cast<T>(i % n > i / n ? 0 : i % n == i / n ? 2 : i * i % 7 - 2);
    std::vector<T> a(n * n);
    for (std::int64_t i = 0; i < n * n; ++i) {
      const std::int64_t antisymmetric = i / n - i % n;
      a[i] = static_cast<T>(antisymmetric);
      for (std::int64_t p = 0; p < n; ++p) a[i] += factor[i / n * n + p] * factor[i % n * n + p];
    }
    cholesky_factor(n, a.data(), site);
    CHECK(a == factor);
  }
}

TEST_CASE("a matrix that cannot be factored is a DomainError") {
  std::array<double, 4> singular{1, 2, 2, 4};
  std::array<std::int64_t, 2> pivots{};
  CHECK_THROWS_WITH_AS(lu_factor(2, singular.data(), pivots.data(), site),
                       "loopgrad: solve: the 2 x 2 matrix is singular: column 1 has no pivot (model.cpp:7)",
                       DomainError);
  std::array<double, 4> indefinite{1, 2, 2, 1};
  CHECK_THROWS_AS(cholesky_factor(2, indefinite.data(), site), DomainError);
  std::array<double, 4> semidefinite{1, 1, 1, 1};
  CHECK_THROWS_AS(cholesky_factor(2, semidefinite.data(), site), DomainError);
  const std::array<double, 4> triangle{1, 0, 5, 0};
  std::array<double, 2> b{1, 1};
  CHECK_THROWS_AS(triangular_solve(2, 1, triangle.data(), b.data(), true, false, site), DomainError);
}

TEST_CASE("a NaN anywhere gives NaN, even in a matrix that would otherwise be refused") {
  for (const double diagonal : {0.0, 1.0}) {
    for (int place = 0; place < 9; ++place) {
      std::array<std::int64_t, 3> pivots{};
      std::array<double, 9> lu{diagonal, 0, 0, 0, diagonal, 0, 0, 0, diagonal};
      lu[place] = not_a_number;
      std::array<double, 9> factor = lu;
      std::array<double, 3> b{1, 1, 1};
      lu_factor(3, lu.data(), pivots.data(), site);
      lu_solve(3, 1, lu.data(), pivots.data(), b.data(), false);
      cholesky_factor(3, factor.data(), site);
      CHECK(std::isnan(b[0]));
      CHECK(std::isnan(lu_log_abs_determinant(3, lu.data())));
      CHECK(std::isnan(factor[8]));
    }
  }
}
