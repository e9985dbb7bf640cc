// `require` throws what the user asked for, exactly when the work that it guards would run.
#include <stdexcept>
#include <string>

#include "expect.hpp"

namespace {

std::string located(const std::string& text, int line) {
  return "loopgrad: " + text + " (" + __FILE__ + ":" + std::to_string(line) + ")";
}

}  // namespace

TEST_CASE("it passes its value on, or throws with the values and the line, in a derivative too") {
  constexpr int line = __LINE__ + 1;
  constexpr auto f = [](auto x, auto n) { return 3 * require(x > 0, "{} is not above 0 in trip {}", x, x, n); };
  static_assert(lg::compile(f)(2.0, 7) == 6);
  CHECK(lg::grad(f)(2.0, 7) == 3);
  CHECK_THROWS_WITH_AS(lg::grad(f)(-0.1, 7), located("-0.1 is not above 0 in trip 7", line).c_str(), lg::DomainError);
  CHECK_THROWS_AS(lg::grad(lg::grad(f))(-1.0, 7), lg::DomainError);
}

TEST_CASE("the message is text, and the error has any type") {
  constexpr int line = __LINE__ + 2;
  constexpr auto f = [](auto x, auto v) {
    auto [a, b] = lg::require<std::range_error>(x < 1, "%s%n {0} {:d} {{} {", std::tuple{x, v}, x, 4, x < 1, v);
    return lg::require<lg::LimitError>(x < 0, "{} of {}", a + b[0], x);
  };
  const lg::Tensor<float, 9> v{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const auto run = lg::compile(f);
  CHECK(run(-1.0F, v) == 0);
  const std::string text = "%s%n {0} {:d} {1.0000001 { 4 false [1, 2, 3, 4, 5, 6, 7, 8, ...]";
  CHECK_THROWS_WITH_AS(run(1.0000001F, v), located(text, line).c_str(), std::range_error);
  CHECK_THROWS_WITH_AS(run(0.1F, v), located("0.1 of {}", line + 1).c_str(), lg::LimitError);
}

TEST_CASE("a tensor of tests names the first element that fails") {
  constexpr int line = __LINE__ + 1;
  constexpr auto f = [](auto v) { return sum(require(v >= 0, "{} is negative", v, -v * -2)); };
  CHECK(lg::grad(f)(Vector{1, 2}) == Vector{1, 1});
  CHECK(lg::grad(f)(Vector{}).empty());
  CHECK_THROWS_WITH_AS(lg::grad(f)(Vector{1, -2, -3}), located("-4 is negative, at element 1", line).c_str(),
                       lg::DomainError);
}

TEST_CASE("a branch or a trip that does not run does not throw") {
  constexpr auto f = [](auto v, auto bound) {
    auto term = [&](auto x) {
      auto positive = [&] { return sqrt(require(x > 0 && x < bound, "{} is out of range", x, x)); };
      auto halve = [](auto y) { return require(y > 1, "{} needs no halving", y, y) / 2; };
      return lg::cond(x > 0, positive, [&] { return x; }) + lg::while_loop([](auto y) { return y > 1; }, halve, x);
    };
    return sum(lg::vmap(term)(v));
  };
  const Vector v = wave(Vector(101), 0.3, 4);
  auto run = lg::prepare(lg::grad(f), v, 0.0);
  const Vector slopes = run(v, 5.0);
  for (std::int64_t k = 0; k < v.size(); ++k)
    CHECK(slopes[k] == near((v[k] > 0 ? 0.5 / std::sqrt(v[k]) : 1) + (v[k] > 2 ? 0.25 : v[k] > 1 ? 0.5 : 1)));
  CHECK_THROWS_AS(run(v, 3.9), lg::DomainError);
}

TEST_CASE("independent trips check each of their own values") {
  constexpr auto f = [](auto scale, auto v) {
    auto add = [&](auto i, auto total) { return total + scale * log(require(v[i] > 0, "v[{}] is {}", v[i], i, v[i])); };
    return lg::for_loop(0, v.size(), add, 0.0);
  };
  Vector v = filled(Vector(1003), 2);
  auto run = lg::prepare(lg::grad<1>(f), 1.0, v);
  CHECK(run(3.0, v) == filled(Vector(1003), 1.5));
  v[777] = -5;
  CHECK_THROWS_WITH_AS(run(3.0, v), doctest::Contains("v[777] is -5"), lg::DomainError);
}
