// The evals that differentiate a function which takes gradients.
#include <utility>

#include "differences.hpp"
#include "gradbench/particle.hpp"
#include "gradbench/saddle.hpp"

namespace {

using namespace gradbench;

/// With Coulomb's force in place of the potential's gradient.
double reference_miss(double control) {
  double x = 0;
  double y = 8;
  double vx = 0.75;
  double vy = 0;
  while (y + (0.1 * vy) > 0) {
    const double old_x = std::exchange(x, x + (0.1 * vx));
    const double old_y = std::exchange(y, y + (0.1 * vy));
    for (const double height : {10 - control, 0.0}) {
      const double cube = std::pow(std::hypot(old_x - 10, old_y - height), 3);
      vx += 0.1 * (old_x - 10) / cube;
      vy += 0.1 * (old_y - height) / cube;
    }
  }
  return std::pow(x - (y / vy * vx), 2);
}

template <class Outer, class Inner>
void check_miss() {
  double control = 0.1;
  const auto slope = lg::compile([](auto w) { return Outer::gradient(particle::miss<Inner>, stack(w))[0]; });
  CHECK(slope(control) == near(slope_by(control, [&] { return reference_miss(control); }), 1e-6));
}

TEST_CASE("particle: the slope of the miss") {
  check_miss<Forward, Forward>();
  check_miss<Forward, Reverse>();
  check_miss<Reverse, Forward>();
  check_miss<Reverse, Reverse>();
}

/// Against the answer that GradBench's validator expects.
template <class Outer, class Inner>
void check_saddle() {
  const auto point = lg::compile(saddle::saddle_point<Outer, Inner>)(lg::Tensor<double, 2>{1, 1});
  for (const double coordinate : point) CHECK(coordinate / 8.246324826140356e-06 == near(1, 1e-8));
}

TEST_CASE("saddle") {
  check_saddle<Forward, Reverse>();
  check_saddle<Reverse, Forward>();
}

}  // namespace
