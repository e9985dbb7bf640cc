// `function`: each program is checked against the same one with its units traced inline.
#include <string>

#include "expect.hpp"
#include "passes/graphs.hpp"

namespace {

/// Long enough to be a unit, and not traced inline.
constexpr auto stirred = [](auto x) {
  for (int k = 0; k < 4; ++k) x = sin(x) * 0.9 + x * x * 0.1;
  return x;
};

template <class Fn, class... Args>
constexpr bool calls_a_unit = contains<lg::op::Unit, typename lg::Program<Fn, Args...>::Kernels>;

template <class Fn, class... Traced>
constexpr int lent_to_first_callee = [] {
  namespace detail = lg::detail;
  using Linked = detail::pass::Link<detail::pass::Record<typename detail::Unwrapped<Fn>::type, Traced...>>;
  using Callee = detail::UnitPlan<typename detail::CallAt<Linked, 0>::type>;
  return Callee::counts.of(detail::Storage::lent, detail::Type::float64);
}();

void check_close(const auto& found, const auto& expected) {
  if constexpr (std::is_arithmetic_v<std::remove_cvref_t<decltype(found)>>) {
    CHECK(found == near(expected));
  } else if constexpr (requires { found.data(); }) {
    REQUIRE(found.shape() == expected.shape());
    for (std::int64_t k = 0; k < found.size(); ++k) CHECK(found.data()[k] == near(expected.data()[k]));
  } else {
    std::apply([&](const auto&... a) { std::apply([&](const auto&... b) { (check_close(a, b), ...); }, expected); },
               found);
  }
}

/// `program(unit)` is a transformed function that calls `unit`.
void check_against_inline(auto program, auto f, const auto&... args) {
  auto run = lg::prepare(program(lg::function(f)), args...);
  const auto expected = program(f)(args...);
  check_close(run(args...), expected);
  check_close(run(args...), expected);
}

constexpr auto layer = [](auto x, auto w, auto scale) {
  const auto y = tanh(matmul(w, x) * scale);
  return std::tuple{x + stirred(y), sum(y * y)};
};

template <class Layer>
constexpr auto two_layers = [](auto w, auto x) {
  const auto [first, a] = Layer{}(x, w, 0.5);
  const auto [second, b] = Layer{}(first, w, a);
  return sum(second) * b;
};

}  // namespace

TEST_CASE("a unit has the value and gradients of its function") {
  constexpr auto program = []<class Layer>(Layer) { return lg::value_and_grad<0>(two_layers<Layer>); };
  check_against_inline(program, layer, wave(Matrix(3, 3), 1), wave(Vector(3), 2));

  using Linked = decltype(program(lg::function(layer)));
  // Both calls share the two halves of one derivative.
  static_assert(calls_a_unit<Linked, Matrix, Vector>);
  CHECK_THROWS_WITH_AS(Linked{}(Matrix(3, 2), Vector(3)), doctest::Contains("unit_test.cpp:"), lg::ShapeError);
}

TEST_CASE("a half computes its outputs in the caller's memory, except those that change places in a loop") {
  constexpr auto program = []<class Unit>(Unit) {
    return lg::value_and_grad([](auto x, auto n) { return sum(square(Unit{}(Unit{}(x, n), n))); });
  };
  constexpr auto rolled = [](auto x, auto n) {
    const auto step = [](auto, auto h) { return h + 0.1 * lg::reverse(h); };
    return stirred(lg::for_loop(0, n, step, exp(x)));
  };
  static_assert(
      lent_to_first_callee<decltype(program(lg::function(rolled))), lg::Expr<double, lg::dyn>, lg::Expr<int>> > 1);

  for (const int size : {0, 5, 200}) check_against_inline(program, rolled, wave(Vector(size), 1), 3);
}

TEST_CASE("a unit has derivatives of any order, also at compile time") {
  static constexpr auto unit = lg::function(stirred);
  static_assert(calls_a_unit<decltype(lg::compile(unit)), double>);
  constexpr auto slope = [](auto f) { return [](auto x) { return std::get<1>(lg::jvp(decltype(f){})(x, 1.0)); }; };
  constexpr double third = lg::grad(slope(lg::grad(unit)))(0.4);
  CHECK(third == near(lg::grad(slope(lg::grad(stirred)))(0.4)));
}

TEST_CASE("units work in loops, branches, vmap and other units") {
  constexpr auto program = []<class Inner>(Inner) {
    constexpr auto outer = [](auto x, auto n) {
      const auto step = [](auto i, auto h) { return lg::cond(i != 1, [&] { return Inner{}(h); }, [&] { return -h; }); };
      return lg::for_loop(0, n, step, Inner{}(x));
    };
    using Outer = std::conditional_t<std::same_as<const Inner, decltype(stirred)>, std::remove_const_t<decltype(outer)>,
                                     decltype(lg::function(outer))>;
    return lg::value_and_grad([](auto xs, auto n) { return sum(lg::vmap(Outer{})(xs, n)); });
  };
  check_against_inline(program, stirred, wave(Vector(10), 1), 4);
}

TEST_CASE("a Jacobian's directions share the early half, and go to the late half together") {
  constexpr auto program = []<class Unit>(Unit) {
    using F = decltype([](auto x) { return Unit{}(Unit{}(x)*x[0]) + x; });
    return lg::compile([](auto x) { return std::tuple{lg::reverse_jacobian(F{})(x), lg::forward_jacobian(F{})(x)}; });
  };
  using Batched = decltype(program(lg::function(stirred)));
  static_assert(graphs::ask<lg::detail::pass::Link, Batched, lg::Tensor<double, 6>>([](const graphs::Graph& g) {
    for (const auto calls = graphs::all_of<lg::op::Unit>(g); const auto call : calls)
      if (g[call].region != lg::detail::root_region) return false;
    return true;
  }));
  check_against_inline(program, stirred, wave(lg::Tensor<double, 6>(), 1));
}

TEST_CASE("what a where hides stays hidden across a call") {
  static constexpr auto logarithm = lg::function([](auto x) { return stirred(log(x)); });
  static constexpr auto guarded = lg::function([](auto y, auto x) { return where(x > 0, stirred(y), 0); });
  const Vector x{-1, 2};
  const double slope = lg::grad([](auto v) { return stirred(log(v)); })(2.0);
  check_close(lg::grad([](auto v) { return sum(where(v > 0, logarithm(v), 0)); })(x), Vector{0, slope});
  check_close(lg::grad([](auto v) { return sum(guarded(sqrt(v) * 0 + log(v), v)); })(x), Vector{0, slope});
}

TEST_CASE("a sparse gradient stays sparse through a unit") {
  static constexpr auto embed = lg::function([](auto table, auto ids) { return sum(stirred(gather(table, ids))); });
  const auto gradient = lg::grad([](auto table, auto ids) { return embed(table, ids); })(Matrix(50, 2), Ids{7, 3});
  CHECK(rows_of(gradient) == Ids{3, 7});
}

TEST_CASE("a unit's loops count towards the memory limit") {
  static constexpr auto iterated =
      lg::function([](auto x, auto n) { return lg::for_loop(0, n, [](auto, auto h) { return stirred(h); }, x); });
  auto run = lg::prepare(lg::grad([](auto x, auto n) { return iterated(x, n); }), 0.0, 0);
  run.set_memory_limit(1000);
  CHECK_THROWS_AS(run(0.5, 1000), lg::LimitError);
  CHECK(run(0.0, 10) == near(std::pow(0.9, 40)));
  CHECK_THROWS_AS(run(0.5, 1000), lg::LimitError);
  run.set_memory_limit(1'000'000);
  CHECK(run(0.0, 1000) == near(0));
  // Memory that an earlier call has left is charged again.
  run.set_memory_limit(1000);
  CHECK_THROWS_AS(run(0.5, 1000), lg::LimitError);
}

TEST_CASE("an infinite slope in a unit spoils no other entry of a Jacobian") {
  static constexpr auto roots = lg::function([](auto x) { return stirred(sqrt(x)); });
  const lg::Tensor<double, 2> x{0, 1};
  const double slope = lg::grad([](auto v) { return stirred(sqrt(v)); })(1.0);
  for (const auto& jacobian : {lg::forward_jacobian(roots)(x), lg::reverse_jacobian(roots)(x)}) {
    CHECK(jacobian(0, 1) == 0);
    CHECK(jacobian(1, 0) == 0);
    CHECK(jacobian(1, 1) == near(slope));
  }
}
