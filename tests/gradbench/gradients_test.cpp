// The evals with one scalar objective, against their definitions written as plain loops.
#include <algorithm>
#include <numbers>

#include "differences.hpp"
#include "gradbench/det.hpp"
#include "gradbench/gmm.hpp"
#include "gradbench/hello.hpp"
#include "gradbench/kmeans.hpp"
#include "gradbench/llsq.hpp"
#include "gradbench/lse.hpp"
#include "gradbench/lstm.hpp"
#include "gradbench/ode.hpp"

namespace {

using namespace gradbench;

static_assert(lg::grad(hello::square)(3.0) == 6.0);

TEST_CASE("llsq") {
  auto x = wave(Vector(5), 1);
  constexpr int n = 37;
  const auto reference = [&] {
    double total = 0;
    for (int i = 0; i < n; ++i) {
      const double t = -1 + (2.0 * i / (n - 1));
      double residual = (t > 0) - (t < 0);
      for (int j = 0; j < 5; ++j) residual -= x[j] * std::pow(t, j);
      total += residual * residual / 2;
    }
    return total;
  };
  const auto [value, gradient] = lg::value_and_grad(llsq::objective)(x, n);
  CHECK(value == near(reference()));
  check_slopes(gradient, x, reference);
}

TEST_CASE("lse") {
  auto x = wave(Vector(11), 1, 3);
  const auto reference = [&] {
    double total = 0;
    for (const double element : x) total += std::exp(element);
    return std::log(total);
  };
  const auto [value, gradient] = lg::value_and_grad(lse::objective)(x);
  CHECK(value == near(reference()));
  check_slopes(gradient, x, reference);
}

TEST_CASE("ode") {
  Vector x{0.5, 1.5, 0.7, 1.1};
  // The solution is a polynomial of degree 4, which the method follows exactly.
  const auto reference = [&] { return x[0] * x[1] * x[2] * x[3] * std::pow(2, 4) / 24; };
  const auto [value, gradient] = lg::value_and_grad(ode::last_element)(x, 3);
  CHECK(value == near(reference()));
  check_slopes(gradient, x, reference);
}

TEST_CASE("lstm") {
  constexpr int bits = 3;
  auto layers = wave(Matrix(4, 4 * bits), 1);
  auto ends = wave(lg::Tensor<double, 3, lg::dyn>(bits), 2);
  const auto start = wave(Matrix(4, bits), 3);
  const Matrix sequence{{1, 0, 1}, {0, 1, 1}, {1, 1, 0}, {0, 0, 1}};
  const auto reference = [&] {
    const auto logistic = [](double z) { return 1 / (1 + std::exp(-z)); };
    Matrix state = start;
    double total = 0;
    for (int t = 0; t < 3; ++t) {
      double normaliser = 2;
      double ones = 0;
      for (int b = 0; b < bits; ++b) {
        double input = sequence(t, b) * ends(0, b);
        for (int row = 0; row < 4; row += 2) {
          const auto gate = [&](int g, double z) {
            return (z * layers(row, (g * bits) + b)) + layers(row + 1, (g * bits) + b);
          };
          double& hidden = state(row, b);
          double& cell = state(row + 1, b);
          cell = (cell * logistic(gate(0, input))) + (logistic(gate(1, hidden)) * std::tanh(gate(3, hidden)));
          input = hidden = logistic(gate(2, input)) * std::tanh(cell);
        }
        const double score = (input * ends(1, b)) + ends(2, b);
        normaliser += std::exp(score);
        ones += sequence(t + 1, b);
        total += sequence(t + 1, b) * score;
      }
      total -= ones * std::log(normaliser);
    }
    return -total / (3 * bits);
  };
  const auto [value, by_layers, by_ends] = lg::value_and_grad<0, 1>(lstm::objective)(layers, ends, start, sequence);
  CHECK(value == near(reference()));
  check_slopes(by_layers, layers, reference);
  check_slopes(by_ends, ends, reference);
}

TEST_CASE("gmm") {
  constexpr int d = 4;
  constexpr int m = 2;
  constexpr double gamma = 1.3;
  constexpr double pi = std::numbers::pi;
  auto alpha = wave(Vector(2), 1);
  auto mu = wave(Matrix(2, d), 2);
  auto q = wave(Matrix(2, d), 3, 0.5);
  auto l = wave(Matrix(2, 6), 4);
  const auto x = wave(Matrix(5, d), 5);
  const auto reference = [&] {
    std::vector<double> densities(5);
    double prior = 1;
    for (int k = 0; k < 2; ++k) {
      Matrix factor(d, d);
      double determinant = 1;
      for (int j = 0, next = 0; j < d; ++j) {
        determinant *= factor(j, j) = std::exp(q(k, j));
        for (int i = j + 1; i < d; ++i) factor(i, j) = l(k, next++);
      }
      const double share = std::exp(alpha[k]) / (std::exp(alpha[0]) + std::exp(alpha[1]));
      for (int p = 0; p < 5; ++p) {
        double density = share * determinant / std::pow(2 * pi, d / 2.0);
        for (int i = 0; i < d; ++i) {
          double y = 0;
          for (int j = 0; j < d; ++j) y += factor(i, j) * (x(p, j) - mu(k, j));
          density *= std::exp(-y * y / 2);
        }
        densities[p] += density;
      }
      constexpr double freedom = d + m + 1;
      prior *=
          std::pow(determinant, m) * std::pow(gamma * gamma / 2, freedom * d / 2) / std::pow(pi, d * (d - 1) / 4.0);
      for (const double entry : factor) prior *= std::exp(-gamma * gamma * entry * entry / 2);
      for (int j = 0; j < d; ++j) prior /= std::tgamma((freedom - j) / 2);
    }
    double total = std::log(prior);
    for (const double density : densities) total += std::log(density);
    return total;
  };
  const auto [value, by_alpha, by_mu, by_q, by_l] =
      lg::value_and_grad<0, 1, 2, 3>(gmm::objective)(alpha, mu, q, l, x, m, gamma);
  CHECK(value == near(reference()));
  check_slopes(by_alpha, alpha, reference);
  check_slopes(by_mu, mu, reference);
  check_slopes(by_q, q, reference);
  check_slopes(by_l, l, reference);
}

TEST_CASE("kmeans") {
  const Matrix centroids{{0, 0}, {10, 1}};
  const Matrix points{{1, 2}, {9, 0}, {-3, 1}, {12, 5}, {5, -9}};
  CHECK(lg::compile(kmeans::cost)(centroids, points) == near(5 + 2 + 10 + 20 + 106));
  // Newton's step takes each centroid to the mean of its points.
  const Matrix means{{1, -2}, {10.5, 2.5}};
  const auto direction = lg::compile(kmeans::direction)(centroids, points);
  for (int k = 0; k < 2; ++k)
    for (int j = 0; j < 2; ++j) CHECK(centroids(k, j) - direction(k, j) == near(means(k, j)));
}

double eliminate(Matrix a) {
  double determinant = 1;
  for (std::int64_t k = 0; k < a.extent(0); ++k) {
    determinant *= a(k, k);
    for (std::int64_t i = k + 1; i < a.extent(0); ++i)
      for (std::int64_t j = k + 1; j < a.extent(0); ++j) a(i, j) -= a(i, k) * a(k, j) / a(k, k);
  }
  return determinant;
}

TEST_CASE("det") {
  for (const int size : {4, 5, 7}) {
    Matrix a(size, size);
    for (int i = 0; i < size; ++i)
      for (int j = 0; j < size; ++j) a(i, j) = (i == j) + (0.3 * std::sin((i * i) + (i * j) + (3 * j)));
    const auto [value, gradient] = lg::value_and_grad(det::determinant<4>)(a);
    CHECK(value == near(eliminate(a)));
    check_slopes(gradient, a, [&] { return eliminate(a); });
  }
}

}  // namespace
