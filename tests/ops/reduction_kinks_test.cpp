// The conventions of reductions at ties and singular points, wherever in a SIMD line those fall.
#include "check_operations.hpp"

namespace {

using plain::Line;

constexpr Real inf = std::numeric_limits<Real>::infinity();
constexpr Real nan_value = std::numeric_limits<Real>::quiet_NaN();

/// A line holds `x`, and is filled up with `padding`.
struct Point {
  Line x;
  Real padding;
  Real value;
  Line gradient;
  Real padding_gradient = 0;
};

/// Weights the first element of an output by 1. Wherever the gradient is finite, second derivatives must be too.
void check_point(const Operations& traced, std::size_t slot, const Point& point, const Index& output_shape = {},
                 std::size_t length = 19) {
  using comparison::check_close;
  const Real tolerance = traced.is_float ? 1e-6L : 1e-14L;
  CAPTURE(slot);
  CAPTURE(point.x[0]);
  for (std::size_t start = 0; start < length; ++start) {
    CAPTURE(start);
    const Index shape{1, static_cast<std::int64_t>(length)};
    Arrays inputs(traced.differentiated, plain::filled(shape, 1));
    inputs[slot] = plain::filled(shape, point.padding);
    Array gradient = plain::filled(shape, point.padding_gradient);
    for (std::size_t k = 0; k < point.x.size(); ++k) {
      inputs[slot].values[(start + k) % length] = point.x[k];
      gradient.values[(start + k) % length] = point.gradient[k];
    }
    const Arrays directions(traced.differentiated, spread(shape, 1));
    const Derivatives found =
        traced.run(inputs, directions, Arrays(traced.differentiated, plain::filled(output_shape, 1)));
    // As a ratio, so that a tiny value counts.
    const Real unit = std::isnormal(point.value) ? point.value : 1;
    check_close("value", plain::scalar(found.value[slot].values[0] / unit), plain::scalar(point.value / unit),
                tolerance);
    check_close("reverse", found.reverse[slot], gradient, tolerance);
    check_close("forward", plain::scalar(found.forward[slot].values[0]),
                plain::scalar(comparison::inner(gradient, directions[slot])), tolerance);
    if (std::isnan(point.value)) continue;
    CHECK(std::isfinite(found.forward_over_forward[slot].values[0]));
    CHECK(std::isfinite(plain::sum(found.forward_over_reverse[slot].values)));
    if (!found.reverse_over_both.empty()) CHECK(std::isfinite(plain::sum(found.reverse_over_both[slot].values)));
  }
}

const Point with_nan{{1, nan_value, 2}, 1, nan_value, {nan_value, nan_value, nan_value}, nan_value};

/// `traced` takes max, norm and logsumexp.
void check_smooth_and_extreme(const Operations& traced, const Index& output_shape) {
  const Real tiny = 1e-30F;
  const std::vector<Point> points[] = {
      {{{5, 1, 5, 5}, 0, 5, {1.0L / 3, 0, 1.0L / 3, 1.0L / 3}}, {{-inf}, -inf, -inf, {1.0L / 19}, 1.0L / 19}, with_nan},
      {{{0}, 0, 0, {0}}, {{tiny}, 0, tiny, {1}}, {{3 / tiny, -4 / tiny}, 0, 5 / tiny, {0.6L, -0.8L}}, with_nan},
      {{{2, -inf, 2}, -inf, 2 + logl(2), {0.5, 0, 0.5}},
       {{-inf}, -inf, -inf, {0}},
       {{1000, 1000}, -1000, 1000 + logl(2), {0.5, 0.5}},
       {{1e30F, 1e30F}, 0, 1e30F, {0.5, 0.5}},
       with_nan}};
  for (std::size_t slot = 0; slot < 3; ++slot)
    for (const Point& point : points[slot]) check_point(traced, slot, point, output_shape);
}

template <class T>
using Row = lg::Tensor<T, 1, lg::dyn>;

}  // namespace

TEST_CASE_TEMPLATE("max, norm and logsumexp of everything", T, float LONG_SWEEP_TOO(double)) {
  check_smooth_and_extreme(operations<std::tuple<Row<T>, Row<T>, Row<T>>>(
                               [](auto a, auto b, auto c) { return std::tuple{max(a), norm(b), logsumexp(c)}; }),
                           {});
}

TEST_CASE_TEMPLATE("min, norm and logsumexp along an axis", T, double LONG_SWEEP_TOO(float)) {
  check_smooth_and_extreme(
      operations<std::tuple<Row<T>, Row<T>, Row<T>>>(
          [](auto a, auto b, auto c) { return std::tuple{-min<1>(-a), norm<1>(b), logsumexp<1>(c)}; }, every_mix),
      {1});
}

TEST_CASE_TEMPLATE("products do not divide by a zero, and softmax does not overflow", T, float LONG_SWEEP_TOO(double)) {
  const auto traced = operations<std::tuple<Row<T>, Row<T>, Row<T>>>(
      [](auto a, auto b, auto c) { return std::tuple{prod(a), sum(cumprod(b)), sum(square(softmax(c)))}; });
  check_point(traced, 0, {{2, 0, 3, 4}, 1, 0, {0, 24, 0, 0}});
  check_point(traced, 0, {{2, 0, 3, 0}, 1, 0, {0, 0, 0, 0}});
  check_point(traced, 2, {{1000, 1000}, -1000, 0.5, {0, 0}});
  check_point(traced, 2, {{-1000}, -inf, 1, {0}});
  check_point(traced, 2, with_nan);
  const Arrays ones(3, plain::filled({1, 3}, 1));
  const Derivatives found = traced.run(Arrays(3, {{1, 3}, {0, 2, 3}}), ones, Arrays(3, plain::scalar(1)));
  CHECK(found.reverse[1].values == Line{9, 0, 0});
  CHECK(found.forward[1].values == Line{9});
  CHECK(found.forward_over_reverse[1].values == Line{6, 4, 2});
}

TEST_CASE("the gradient of norm does not pass through its scale, nor from a branch that is not chosen") {
  constexpr auto slope = lg::grad([](auto x, auto weight) { return where(weight > 0, weight * norm(x), 0); });
  using Pair = lg::Tensor<float, 2>;
  CHECK(slope(Pair{1e-30F, 0}, 1e-20F) == Pair{1e-20F, 0});
  CHECK(slope(Pair{0, -1e30F}, 1e20F) == Pair{0, -1e20F});
  CHECK(slope(Pair{std::numeric_limits<float>::quiet_NaN(), 1}, 0.0F) == Pair{0, 0});
}
