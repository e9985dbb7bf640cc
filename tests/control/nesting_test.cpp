// Every construct inside every other, under each kind of derivative, against finite differences of plain C++.
// The default build takes a covering part. -DLOOPGRAD_LONG_SWEEP=n takes the whole row of the nth construct, from 1
// to 10.
#include <tuple>
#include <utility>

#include "expect.hpp"

namespace {

// A construct maps a scalar x to another by calling `inner(x, p)`; `plain` says the same in ordinary C++.

struct Leaf {
  constexpr auto operator()(auto x, auto p) const { return sin(x * gather(p, 1)); }
  static double plain(double x, const Vector& p) { return std::sin(x * p(1)); }
};

template <class Inner>
struct For {
  constexpr auto operator()(auto x, auto p) const {
    return lg::for_loop(1, 4, [&](auto i, auto y) { return Inner{}(y, p) + 0.1 * i; }, x);
  }
  static double plain(double x, const Vector& p) {
    for (int i = 1; i < 4; ++i) x = Inner::plain(x, p) + (0.1 * i);
    return x;
  }
};

template <class Inner>
struct While {
  constexpr auto operator()(auto x, auto p) const {
    return lg::while_loop([](auto y) { return y < 2.5; }, [&](auto y) { return y + 0.7 + 0.1 * Inner{}(y, p); }, x);
  }
  static double plain(double x, const Vector& p) {
    while (x < 2.5) x += 0.7 + (0.1 * Inner::plain(x, p));
    return x;
  }
};

template <class Inner>
struct Scan {
  constexpr auto operator()(auto x, auto p) const {
    auto step = [&](auto y, auto weight) {
      auto next = Inner{}(y, p) * weight;
      return std::tuple{next, next};
    };
    return sum(std::get<1>(lg::scan(step, x, lg::Tensor<double, 3>{0.5, 0.75, 0.25})));
  }
  static double plain(double x, const Vector& p) {
    double total = 0;
    for (const double weight : {0.5, 0.75, 0.25}) total += x = Inner::plain(x, p) * weight;
    return total;
  }
};

template <class Inner>
struct Cond {
  constexpr auto operator()(auto x, auto p) const {
    return lg::cond(x > 0.55, [&] { return Inner{}(x, p); }, [&] { return x * x + gather(p, 1); });
  }
  static double plain(double x, const Vector& p) { return x > 0.55 ? Inner::plain(x, p) : (x * x) + p(1); }
};

template <class Inner>
struct Checkpointed {
  constexpr auto operator()(auto x, auto p) const {
    return lg::for_loop(0, 5, [&](auto, auto y) { return 0.5 * (y + Inner{}(y, p)); }, x, {.checkpoints = 2});
  }
  static double plain(double x, const Vector& p) {
    for (int i = 0; i < 5; ++i) x = 0.5 * (x + Inner::plain(x, p));
    return x;
  }
};

template <class Inner>
struct FixedPoint {
  constexpr auto operator()(auto x, auto p) const {
    return lg::fixed_point([&](auto y) { return x + 0.1 * Inner{}(y, p); }, x);
  }
  static double plain(double x, const Vector& p) {
    double y = x;
    for (int i = 0; i < 40; ++i) y = x + (0.1 * Inner::plain(y, p));
    return y;
  }
};

template <class Inner>
struct Custom {
  constexpr auto operator()(auto x, auto p) const {
    auto backward = [](auto at, auto table, auto, auto dy) { return lg::vjp<0, 1>(Inner{})(at, table, dy); };
    return lg::custom_gradient(Inner{}, backward)(x, p);
  }
  static double plain(double x, const Vector& p) { return Inner::plain(x, p); }
};

template <class Inner>
struct Vmap {
  constexpr auto operator()(auto x, auto p) const { return sum(lg::vmap(Inner{})(lg::stack(x, 0.5 * x), p)); }
  static double plain(double x, const Vector& p) { return Inner::plain(x, p) + Inner::plain(0.5 * x, p); }
};

template <class Inner>
struct InPlace {
  constexpr auto operator()(auto x, auto p) const {
    auto step = [&](auto i, auto table) { return update(table, i % 2, 0.3 * Inner{}(x * table[0], table) + 0.4); };
    return sum(lg::for_loop(1, 4, step, p));
  }
  static double plain(double x, Vector table) {
    for (int i = 1; i < 4; ++i) table(i % 2) = (0.3 * Inner::plain(x * table(0), table)) + 0.4;
    return table(0) + table(1);
  }
};

template <class Inner>
struct Growing {
  constexpr auto operator()(auto x, auto p) const {
    auto step = [&](auto, auto h) { return concat(h, lg::stack(Inner{}(mean(square(h)), p))); };
    return sum(lg::for_loop(0, 2, step, x * lg::ones<double, lg::dyn>(1)));
  }
  static double plain(double x, const Vector& p) {
    const double second = Inner::plain(x * x, p);
    return x + second + Inner::plain(((x * x) + (second * second)) / 2, p);
  }
};

template <class Inner>
using Constructs = std::tuple<For<Inner>, While<Inner>, Scan<Inner>, Cond<Inner>, Checkpointed<Inner>,
                              FixedPoint<Inner>, Vmap<Inner>, Growing<Inner>, Custom<Inner>, InPlace<Inner>>;
constexpr std::size_t construct_count = std::tuple_size_v<Constructs<Leaf>>;
constexpr std::size_t sparse_count = 8;  // the last two give `p` a dense gradient

template <std::size_t Outer, std::size_t Inner>
struct Nested {
  using Both = std::tuple_element_t<Outer, Constructs<std::tuple_element_t<Inner, Constructs<Leaf>>>>;
  constexpr auto operator()(auto p) const { return Both{}(gather(p, 0), p); }
  static double plain(const Vector& p) { return Both::plain(p(0), p); }
};

using Plain = double (*)(const Vector&);

/// A five-point difference along `direction`.
double slope(auto f, const Vector& p, const Vector& direction) {
  constexpr double h = 3e-4;
  const auto at = [&](double step) { return f(Vector{p(0) + (step * direction(0)), p(1) + (step * direction(1))}); };
  return ((8 * (at(h) - at(-h))) - at(2 * h) + at(-2 * h)) / (12 * h);
}

/// The value, then the gradient, then the Hessian times `v`, as far as `found` goes.
void compare(Plain f, const Vector& p, const Vector& v, const std::vector<double>& found) {
  const auto along_v = [&](const Vector& q) { return slope(f, q, v); };
  const std::array expected{f(p), slope(f, p, {1, 0}), slope(f, p, {0, 1}), slope(along_v, p, {1, 0}),
                            slope(along_v, p, {0, 1})};
  for (std::size_t k = 0; k < found.size(); ++k) {
    CAPTURE(k);
    CHECK(found[k] == near(expected[k], 1e-6));
  }
}

enum Derivative : std::uint8_t { forward_over_reverse, reverse_over_reverse, reverse_over_forward, whole_jacobian };
constexpr std::size_t derivative_count = 4;

template <class F, std::size_t Kind, bool Sparse>
std::vector<double> derive(const Vector& p, const Vector& v) {
  if constexpr (Kind == forward_over_reverse) {
    const auto [first, second] = lg::jvp(lg::value_and_grad(F{}))(p, v);
    static_assert(lg::is_sparse<decltype(std::get<1>(first))> == Sparse);
    const Vector g = lg::to_dense(std::get<1>(first));
    const Vector hv = lg::to_dense(std::get<1>(second));
    return {std::get<0>(first), g(0), g(1), hv(0), hv(1)};
  } else if constexpr (Kind == reverse_over_reverse) {
    constexpr auto along = [](auto q, auto direction) {
      auto [y, g] = lg::value_and_grad(F{})(q);
      return lg::with_aux(dot(g, direction), y);
    };
    const auto [values, by_p, g] = lg::value_and_grad<0, 1>(along)(p, v);
    const Vector hv = lg::to_dense(by_p);
    return {std::get<1>(values), lg::to_dense(g)(0), lg::to_dense(g)(1), hv(0), hv(1)};
  } else if constexpr (Kind == reverse_over_forward) {
    constexpr auto along = [](auto q, auto direction) {
      auto [y, dy] = lg::jvp(F{})(q, direction);
      return lg::with_aux(dy, y);
    };
    const auto [values, by_p, g] = lg::value_and_grad<0, 1>(along)(p, v);
    const Vector hv = lg::to_dense(by_p);
    return {std::get<1>(values), lg::to_dense(g)(0), lg::to_dense(g)(1), hv(0), hv(1)};
  } else {
    // The number of rows picks the mode at run time.
    const auto run = lg::value_and_jacobian([](auto q, auto rows) { return F{}(q)*rows; });
    const auto [y, wide] = run(p, Vector{1});
    const Matrix tall = std::get<1>(run(p, Vector{0, 0, 1}));
    CHECK(tall(2, 0) == near(wide(0, 0), 1e-9));
    CHECK(tall(2, 1) == near(wide(0, 1), 1e-9));
    return {y(0), wide(0, 0), wide(0, 1)};
  }
}

/// By default each construct is outside once and inside once, in pairs that differ between the compilers.
constexpr bool is_chosen(std::size_t outer, [[maybe_unused]] std::size_t inner, [[maybe_unused]] std::size_t kind) {
#ifdef LOOPGRAD_LONG_SWEEP
  return outer + 1 == LOOPGRAD_LONG_SWEEP;
#elif defined(__clang__)
  return inner == (outer + 7) % construct_count && kind == (outer + 1) % derivative_count;
#else
  return inner == (outer + 2) % construct_count && kind == outer % derivative_count;
#endif
}

template <std::size_t Cell>
void check_cell() {
  constexpr std::size_t outer = Cell / derivative_count / construct_count;
  constexpr std::size_t inner = Cell / derivative_count % construct_count;
  constexpr std::size_t kind = Cell % derivative_count;
  if constexpr (is_chosen(outer, inner, kind)) {
    INFO("construct ", inner, " in construct ", outer, ", derivative ", kind);
    using F = Nested<outer, inner>;
    const Vector v{0.6, -0.8};
    for (const Vector& p : {Vector{0.8, 0.9}, Vector{0.3, 0.7}})
      compare(F::plain, p, v, derive<F, kind, (outer < sparse_count && inner < sparse_count)>(p, v));
  }
}

TEST_CASE("constructs nest under every derivative") {
  []<std::size_t... Cells>(std::index_sequence<Cells...>) {
    for (const auto check : {check_cell<Cells>...}) check();
  }(std::make_index_sequence<construct_count * construct_count * derivative_count>{});
}

}  // namespace
