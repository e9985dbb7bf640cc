// check_gradient accepts what is right and rejects what is wrong.
#include <array>
#include <limits>
#include <sstream>
#include <string>
#include <tuple>

#include "expect.hpp"

namespace {

template <class W, class B, class N>
struct Layer {
  W w;
  B b;
  N repeats;
};

/// The identity, whose claimed slope is `slope`.
constexpr auto claiming = [](auto x, auto slope) {
  return lg::custom_gradient([](auto v, auto /*s*/) { return v; },
                             [](auto /*v*/, auto s, auto /*y*/, auto dy) { return std::tuple{dy * s, 0 * s}; })(x,
                                                                                                                slope);
};

constexpr auto square_until_8 = [](auto v) {
  return lg::while_loop([](auto x) { return x < 8.0; }, [](auto x) { return x * x; }, v);
};

/// Its gradient is right if `slope` is 1.
constexpr auto wavy = [](auto x, auto slope, auto rate, auto gain, auto offset) {
  return offset + (gain * sin(rate * claiming(x, slope)));
};
constexpr auto cubes = [](auto x, auto slopes) {
  auto y = claiming(x, slopes);
  return sum(y * y * y);
};

template <class T, std::size_t Count>
constexpr lg::Tensor<T, Count> ramp(double first, double step) {
  lg::Tensor<T, Count> values;
  for (T& value : values) {
    value = static_cast<T>(first);
    first += step;
  }
  return values;
}

template <class Values>
constexpr Values with(Values values, int element, double value) {
  values[element] = static_cast<typename Values::value_type>(value);
  return values;
}

std::string printed(const lg::GradientReport& report) {
  std::ostringstream out;
  out << report;
  return out.str();
}

}  // namespace

TEST_CASE("a wrong derivative is rejected, however large or small the numbers") {
  static_assert(lg::check_gradient(wavy, 0.3, 1.0, 1.0, 1.0, 0.0));
  static_assert(!lg::check_gradient(wavy, 0.3, 1.00001, 1.0, 1.0, 0.0));
  static_assert(lg::explained<lg::check_gradient(wavy, 0.3, 1.0, 1.0, 1.0, 0.0)>);
  for (const double x : {0.0, 1e-12, 0.3, -7.0, 1e4}) {
    for (const double rate : {1e-6, 1.0, 300.0, 1e5}) {
      for (const double gain : {1e-30, 1.0, 1e30}) {
        CAPTURE(x);
        CAPTURE(rate);
        CAPTURE(gain);
        CHECK(lg::check_gradient(wavy, x, 1.0, rate, gain, 0.0));
        for (const double slope : {0.0, -1.0, 2.0, 1.001})
          CHECK_FALSE(lg::check_gradient(wavy, x, slope, rate, gain, 0.0));
      }
    }
  }
  CHECK(lg::check_gradient(wavy, 0.3, 1.0, 1.0, 1.0, 1e8));
  CHECK_FALSE(lg::check_gradient(wavy, 0.3, 1.005, 1.0, 1.0, 1e8));
  CHECK_FALSE(lg::check_gradient(wavy, 0.3, std::numeric_limits<double>::quiet_NaN(), 1.0, 1.0, 0.0));
  CHECK_FALSE(lg::check_gradient(wavy, std::numeric_limits<double>::quiet_NaN(), 1.0, 1.0, 1.0, 0.0));
}

TEST_CASE("a value that is not finite is not blamed on the derivative") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (const double offset : {nan, std::numeric_limits<double>::infinity()}) {
    const auto report = lg::check_gradient(wavy, 0.3, 1.0, 1.0, 1.0, offset);
    CHECK_FALSE(report);
    CHECK_FALSE(report.value_is_finite);
    CHECK(printed(report).starts_with("the value is NaN, infinite"));
  }
  CHECK(printed(lg::check_gradient(wavy, 0.3, nan, 1.0, 1.0, 0.0)).starts_with("the gradient is wrong"));
}

TEST_CASE("float has its own step and tolerance") {
  for (const float x : {0.0F, 0.3F, -7.0F, 100.0F}) {
    for (const float rate : {0.01F, 1.0F, 30.0F}) {
      CAPTURE(x);
      CAPTURE(rate);
      CHECK(lg::check_gradient(wavy, x, 1.0F, rate, 1.0F, 0.0F));
      CHECK_FALSE(lg::check_gradient(wavy, x, 1.02F, rate, 1.0F, 0.0F));
    }
  }
  constexpr auto through_float = [](auto x) { return lg::cast<double>(sin(lg::cast<float>(x))); };
  CHECK(lg::check_gradient(through_float, 0.3));
}

TEST_CASE("one wrong element among a thousand is found") {
  static_assert(lg::check_gradient(cubes, ramp<double, 1000>(-1, 0.002), ramp<double, 1000>(1, 0)));
  const auto x = ramp<double, 1000>(1, 0.001);
  const auto report = lg::check_gradient(cubes, x, with(ramp<double, 1000>(1, 0), 700, 1.001));
  CHECK_FALSE(report);
  CHECK(report.element == 700);
  CHECK(report.derived == near(3 * 1.7 * 1.7 * 1.001));
  CHECK(report.numerical == near(3 * 1.7 * 1.7, 1e-6));
  CHECK(printed(report).starts_with(
      "the gradient is wrong at argument 0, element 700: derived 8.67867, finite differences 8.6"));
  CHECK(printed(lg::check_gradient(cubes, x, ramp<double, 1000>(1, 0)))
            .starts_with("the gradient agrees; worst at argument 0, along"));
  static_assert(
      lg::check_gradient(cubes, ramp<double, 100>(1, 0.01), with(ramp<double, 100>(1, 0), 61, 1.001)).element == 61);
}

TEST_CASE("a kink or a change of trip count is not blamed, and hides nothing") {
  constexpr auto kinked = [](auto x, auto slope) {
    auto y = claiming(x, slope);
    return 1 + y + relu(y) + abs(y - 1) + sign(y - 2) + floor(y / 4);
  };
  for (const double place : {0.0, 1.0, 2.0, 4.0}) {
    for (const double offset : {0.0, 1e-13, -1e-13, 1e-9, -1e-9, 1e-6, -1e-6, 1e-5}) {
      CAPTURE(place);
      CAPTURE(offset);
      CHECK(lg::check_gradient(kinked, place + offset, 1.0));
      if (place > 1 || offset >= 1e-9) CHECK_FALSE(lg::check_gradient(kinked, place + offset, 0.999));
    }
  }
  static_assert(lg::check_gradient(square_until_8, 2.0));
  static_assert(lg::check_gradient(square_until_8, 8.0));
  static_assert(lg::check_gradient(square_until_8, 8.0 - 1e-9));
  constexpr auto rectified = [](auto x) { return sum(relu(x)); };
  CHECK(lg::check_gradient(rectified, Vector(1000)));
}

TEST_CASE("the edge of a domain and cancellation are not blamed") {
  constexpr auto logarithm = [](auto x, auto slope) { return log(claiming(x, slope)); };
  for (const double x : {1e-5, 1e-8, 1e-100}) {
    CHECK(lg::check_gradient(logarithm, x, 1.0));
    CHECK_FALSE(lg::check_gradient(logarithm, x, 1.001));
  }
  constexpr auto cancelled = [](auto x, auto large) {
    return square(sin(x)) + square(cos(x)) - 1 + ((x * large + 1e6) - 1e6);
  };
  for (const double x : {0.1, 0.7, 2.5}) CHECK(lg::check_gradient(cancelled, x, 1.0));
  constexpr auto factor = [](auto a) { return sum(cholesky(a)); };
  CHECK(lg::check_gradient(factor, Matrix{{1, 0}, {0, 1e-7}}));
  CHECK_THROWS_AS(static_cast<void>(lg::check_gradient(factor, Matrix{{1, 0}, {0, -1}})), lg::DomainError);
}

TEST_CASE("groups, integers and several outputs") {
  constexpr auto layer = [](auto scale, auto p, auto slopes) {
    return std::tuple{tanh(p.w * scale) * p.repeats, p.repeats,
                      std::array{sum(p.w), sum(square(claiming(p.b, slopes)))}};
  };
  const Layer<std::vector<double>, Vector, int> p{{0.1, 0.2}, {1, 2, 3}, 3};
  CHECK(lg::check_gradient<1, 0>(layer, 0.5, p, Vector{1, 1, 1}));
  const auto report = lg::check_gradient<1, 0>(layer, 0.5, p, Vector{1.01, 1, 2});
  CHECK(printed(report).starts_with("the gradient is wrong at argument 1, member 1, element 2: "));
  CHECK(printed(lg::check_gradient<1>(layer, 0.5, decltype(p){}, Vector{})) ==
        "the gradient agrees: there are no elements to check");
}

TEST_CASE("second order") {
  // The first derivative is right, but it is stated as a constant.
  constexpr auto frozen = [](auto x) {
    return lg::custom_gradient([](auto v) { return v * v; },
                               [](auto v, auto /*y*/, auto dy) { return 2 * dy * stop_gradient(v); })(x);
  };
  static_assert(lg::check_gradient(frozen, 1.5));
  constexpr auto report = lg::check_second_order(frozen, 1.5);
  static_assert(!report && report.order == 2 && report.derived == 0);
  CHECK(report.numerical == near(2, 1e-8));
  static_assert(lg::check_second_order(square_until_8, 2.0));
  static_assert(lg::check_second_order([](auto x) { return x * x * sum(x); }, lg::Tensor<double, 3>{1, 2, 3}));
}
