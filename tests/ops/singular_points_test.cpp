// Smooth functions that are written with a singular one, and the limits of traced types.
#include <limits>

#include "expect.hpp"

namespace {

using Pair = lg::Tensor<double, 2>;

TEST_CASE("the second derivative of a smooth function of a length at 0 is NaN, not 0") {
  constexpr auto bowl = [](auto x) { return cos(norm(x)); };
  CHECK(lg::grad(bowl)(Pair{0, 0}) == Pair{0, 0});
  CHECK(std::isnan(lg::hessian(bowl)(Vector{0, 0})(0, 0)));
  CHECK(std::isnan(lg::hvp(bowl)(Pair{0, 0}, Pair{1, 0})[0]));
  CHECK(std::isnan(lg::grad(lg::grad([](auto x) { return cos(hypot(x, 0.0)); }))(0.0)));
}

TEST_CASE("the square of a length has its second derivative at 0") {
  constexpr auto squared = [](auto x) { return square(hypot(x, 0.0)); };
  CHECK(lg::grad(lg::grad(squared))(0.0) == 2);
  CHECK(lg::grad([](auto x) { return std::get<1>(lg::jvp(decltype(squared){})(x, 1.0)); })(0.0) == 2);
  CHECK(lg::grad(lg::grad(squared))(3.0) == near(2));
}

TEST_CASE("a distance of a point from itself has no part in a Hessian") {
  constexpr auto spread = [](auto x) {
    return sum(square(lg::norm<2>(lg::expand_dims<0>(x) - lg::expand_dims<1>(x))));
  };
  // Twice the square of the one distance.
  CHECK(digest(lg::hvp(spread)(Matrix{{0, 0}, {3, 4}}, Matrix{{1, 0}, {0, 0}})) ==
        near(digest(Matrix{{4, 0}, {-4, 0}})));
}

TEST_CASE("the square of an absolute value") {
  constexpr auto f = [](auto x) { return 0.5 * abs(x) * abs(x) + square(abs(x)) + pow(abs(x), 2) + abs(x); };
  static_assert(lg::grad(lg::grad(f))(0.0) == 5);
}

TEST_CASE("whole powers near 0") {
  constexpr auto power = [](auto x, auto p) { return pow(x, p); };
  CHECK(lg::grad(power)(1e-320, 0.0) == 0);
  CHECK(lg::grad(lg::grad(power))(1e-20F, 0.0F) == 0);
  CHECK(lg::grad(lg::grad(lg::grad(power)))(1e-200, 1.0) == 0);
  CHECK(lg::grad<1>(lg::grad(power))(4.0, 0.0) == 0.25);
}

TEST_CASE("numeric_limits are those of the element type") {
  constexpr auto guards = [](auto x) {
    using Limits = std::numeric_limits<decltype(x)>;
    static_assert(Limits::is_specialized && Limits::digits == 24);
    return std::tuple{x + Limits::epsilon(), max(x, Limits::min()), x + Limits::lowest(), x + Limits::infinity()};
  };
  using Plain = std::numeric_limits<float>;
  CHECK(lg::compile(guards)(0.0F) == std::tuple{Plain::epsilon(), Plain::min(), Plain::lowest(), Plain::infinity()});
}

TEST_CASE("a cast to a narrower integer saturates") {
  constexpr auto narrowed = [](auto n) {
    return std::tuple{lg::cast<std::int32_t>(n), lg::cast<std::int32_t>(-5'000'000'000)};
  };
  const auto [given, constant] = lg::compile(narrowed)(Ids{5'000'000'000, -7, INT64_MIN});
  CHECK(given == lg::Tensor<std::int32_t, lg::dyn>{INT32_MAX, -7, INT32_MIN});
  CHECK(constant == INT32_MIN);
}

}  // namespace
