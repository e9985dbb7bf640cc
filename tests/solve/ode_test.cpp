// Differential equations with closed forms, for the value and the derivatives by the start, a capture and the times.
#include <loopgrad/solve/solve.hpp>

#include "expect.hpp"

namespace {

using doctest::Contains;
using Triple = lg::Tensor<double, 3>;

/// y' = -k (y - a cos t) - a sin t from y0, where p is (y0, k, a).
constexpr auto relaxing = [](auto p) {
  return [p](auto t, auto y) { return -p[1] * (y - p[2] * cos(t)) - p[2] * sin(t); };
};

constexpr auto explicit_sum = [](auto p, auto times, auto tolerance, auto steps) {
  const auto ys = lg::solve_ode(relaxing(p), p[0], times,
                                {.relative_tolerance = tolerance, .absolute_tolerance = tolerance, .max_steps = steps});
  return lg::with_aux(sum(ys), ys);
};

constexpr auto stiff_sum = [](auto p, auto times, auto tolerance, auto steps) {
  const auto ys = lg::solve_stiff_ode(
      relaxing(p), p[0], times, {.relative_tolerance = tolerance, .absolute_tolerance = tolerance, .max_steps = steps});
  return lg::with_aux(sum(ys), ys);
};

struct Errors {
  double value = 0;
  double by_parameters = 0;
  double by_times = 0;
};

/// Against y = a cos t + (y0 - a cos t0) exp(-k (t - t0)).
template <class F>
Errors errors_of(F f, const Triple& p, const Vector& times, double tolerance) {
  const auto [values, by_p, by_times] = lg::value_and_grad<0, 1>(f)(p, times, tolerance, 100'000);
  const double gap = p[0] - (p[2] * std::cos(times[0]));
  Errors errors;
  Triple slopes;
  double by_start = 0;
  for (std::int64_t i = 0; i < times.size(); ++i) {
    const double t = times[i];
    const double decay = std::exp(-p[1] * (t - times[0]));
    errors.value = std::max(errors.value, std::abs(std::get<1>(values)[i] - (p[2] * std::cos(t)) - (gap * decay)));
    if (i == 0) {
      slopes[0] += 1;
      continue;
    }
    slopes[0] += decay;
    slopes[1] -= (t - times[0]) * gap * decay;
    slopes[2] += std::cos(t) - (std::cos(times[0]) * decay);
    by_start += ((p[2] * std::sin(times[0])) + (p[1] * gap)) * decay;
    errors.by_times = std::max(errors.by_times, std::abs(by_times[i] + (p[2] * std::sin(t)) + (p[1] * gap * decay)));
  }
  errors.by_times += std::abs(by_times[0] - by_start);
  for (int k = 0; k < 3; ++k) errors.by_parameters += std::abs(by_p[k] - slopes[k]);
  return errors;
}

template <class F>
void check_solver(F f, const char* name) {
  const Vector times{0.5, 0.5, 0.9, 1, 2.5, 2.5, 6};
  for (const double tolerance : {1e-5, 1e-8, 1e-11}) {
    CAPTURE(tolerance);
    for (const Errors errors :
         {errors_of(f, {2, 1.5, 1}, times, tolerance),
          errors_of(f, {2, -0.5, 1}, {3, 2.2, 0, -1}, tolerance),  // backwards
          errors_of(f, {0, 1.5, 0}, times, tolerance),             // at rest
          errors_of(f, {2, 1.5, 1}, {1, 1}, tolerance), errors_of(f, {2, 1.5, 1}, {1}, tolerance)}) {
      CHECK(errors.value < 20 * tolerance);
      CHECK(errors.by_parameters < 50 * tolerance);
      CHECK(errors.by_times < 20 * std::pow(tolerance, 0.75));
    }
  }

  const auto run = lg::value_and_grad<0, 1>(f);
  const Triple p{2, 1.5, 1};
  CHECK_THROWS_WITH_AS(run(p, times, 1e-8, 3), Contains(name), lg::LimitError);
  CHECK_THROWS_WITH_AS(run(Triple{2, std::nan(""), 1}, times, 1e-8, 1000), Contains("at t = 0.5"), lg::DomainError);
  CHECK_THROWS_WITH_AS(run(p, Vector{0, 2, 1}, 1e-8, 1000), Contains("[0, 2, 1]"), lg::DomainError);
  CHECK_THROWS_WITH_AS(run(p, times, -1.0, 1000), Contains("tolerances"), lg::DomainError);
  CHECK_THROWS_AS(run(p, Vector{}, 1e-8, 1000), lg::Error);
}

}  // namespace

TEST_CASE("solve_ode: errors fall with the tolerance, and failures are reported") {
  check_solver(explicit_sum, "solve_ode: it reached only t = 0.");
}

TEST_CASE("solve_stiff_ode: likewise, and between long steps of a stiff problem") {
  check_solver(stiff_sum, "solve_stiff_ode: it reached only t = 0.");
  const Errors errors = errors_of(stiff_sum, {2, 1e9, 1}, {0, 0.3, 1, 2.5, 4, 7, 10}, 1e-8);
  CHECK(errors.value < 1e-7);
  CHECK(errors.by_parameters < 1e-6);
}
