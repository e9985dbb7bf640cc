// Types, name lookup, rules as trees, the user's own operations, and evaluation at compile time.
#include <algorithm>
#include <array>
#include <numbers>
#include <tuple>

#include "expect.hpp"

namespace {

using lg::dyn;
using lg::Expr;
using std::int32_t;
using std::int64_t;

template <class T, std::size_t... Extents>
constexpr Expr<T, Extents...> some() {
  return Expr<T, Extents...>(lg::detail::Handle(lg::detail::type_of<T>, 0));
}

#define GIVES(expression, ...) static_assert(std::same_as<decltype(expression), Expr<__VA_ARGS__>>)

// Literals give way to a floating value, and integers and bools convert to it.
GIVES(some<float>() * 0.1, float);
GIVES(2 + some<float>(), float);
GIVES(some<double>() / 3.0F, double);
GIVES(some<float>() * some<int64_t>(), float);
GIVES(some<bool>() * some<float>(), float);
GIVES(where(some<bool>(), some<float>(), 0.5), float);
GIVES(pow(2.0, some<float>()), float);
GIVES(lg::cast<double>(some<float>()), double);

// Beside an integer, a floating literal keeps its type.
GIVES(0.1 * some<int64_t>(), double);
GIVES(0.1F * some<int64_t>(), float);
GIVES(some<int32_t>() + 1, int32_t);
GIVES(some<int32_t>() + some<int64_t>(), int64_t);
GIVES(some<bool>() + some<bool>(), int64_t);
GIVES(sum(some<bool, 3>()), int64_t);
GIVES(mean(some<int32_t, 3>()), double);
GIVES(sqrt(some<int64_t>()), double);
GIVES((some<float, 3>() < 1), bool, 3);

// A missing axis or a static 1 stretches, and static with dyn is static.
GIVES((some<float, dyn, 3>() + some<float, dyn>()), float, dyn, 3);
GIVES((some<float, 2, 1>() * some<float, dyn>()), float, 2, dyn);
GIVES((some<float, 1, dyn>() * some<float, 4, 1, 1>()), float, 4, 1, dyn);
GIVES((matmul(some<float, 7, 1, 2, dyn>(), some<float, dyn, 3, 4>())), float, 7, dyn, 2, 4);
GIVES((concat(some<float, 2, dyn>(), some<float, 3, 4>())), float, 5, 4);
GIVES((gather(some<float, dyn, 8>(), some<int32_t, 2, dyn>())), float, 2, dyn, 8);
GIVES((gather(some<float, dyn, 8>(), {1, 3})), float, 2, 8);
GIVES((sum<-2>(some<float, 2, 3, dyn>())), float, 2, dyn);

// A derivative rule is a tree, known from its type alone.
static_assert(
    std::same_as<std::remove_cvref_t<decltype(lg::Gradient<lg::op::Sin>::rule)>,
                 lg::hana::basic_tuple<lg::Node<lg::op::Mul, lg::Cotangent, lg::Node<lg::op::Cos, lg::Operand<0>>>>>);

constexpr bool close(double a, double b) { return a - b < 1e-12 && b - a < 1e-12; }

// At compile time, each function meets its inverse or an identity.
static_assert(std::apply([](auto... found) { return (close(found, 0.5) && ...); }, lg::compile([](auto x) {
                           return std::tuple{asin(sin(x)),
                                             acos(cos(x)),
                                             atan(tan(x)),
                                             atan2(sin(x), cos(x)),
                                             log(exp(x)),
                                             log1p(expm1(x)),
                                             sqrt(pow(x, 4 * x)),
                                             log(sinh(x) + cosh(x)),
                                             x * tanh(x) * cosh(x) / sinh(x),
                                             softplus(x) - logaddexp(-x, 0),
                                             sigmoid(x - x),
                                             x * (erf(x) + erfc(x)),
                                             hypot(0.6 * x, 0.8 * x),
                                             exp(lgamma(x + 1) - lgamma(x)),
                                             (x + 3) % 1,
                                             abs(floor(-x) + x) * sign(relu(x))};
                         })(0.5)));

static_assert(lg::check_gradient(
    [](auto a) {
      const auto x = solve(a, cumsum(softmax(a[1])));
      return logdet(cholesky(matmul(a, transpose(a)))) + norm(x) + logsumexp(max<0>(a)) +
             prod(concat(gather(x, {1, 1}), diag(a)));
    },
    lg::Tensor<double, 2, 2>{{0, 2}, {1, 3}}));

// Singular points do not stop a constant expression.
constexpr double infinity = std::numeric_limits<double>::infinity();
static_assert(lg::grad<0, 1, 2, 3>([](auto a, auto b, auto c, auto d) {
                return sqrt(a) + where(b > 0, sqrt(b), 0) + hypot(c, c) + logaddexp(d, d);
              })(0.0, -1.0, 0.0, -infinity) == std::tuple{infinity, 0.0, 0.0, 0.0});

struct Cbrt {
  template <class T>
  static T value(T x) {
    return std::cbrt(x);
  }
};

struct Blend {
  static constexpr double value(double a, double b, double t) { return a + (t * (b - a)); }
};

struct Round {
  static double value(double x) { return std::round(x); }
};

struct Sine {
  static double value(double x) { return std::sin(x); }
};

struct Cosine {
  static double value(double x) { return std::cos(x); }
};

}  // namespace

template <>
struct lg::Gradient<Cbrt> {
  static constexpr auto rule = hana::make_tuple(dy / (3 * square(result)));
};

template <>
struct lg::Gradient<Blend> {
  static constexpr auto rule = hana::make_tuple(dy * (1 - arg<2>), dy* arg<2>, dy*(arg<1> - arg<0>));
};

template <>
struct lg::Gradient<Round> : lg::NoGradient {};

template <>
struct lg::Gradient<Sine> {
  static constexpr auto rule = hana::make_tuple(dy * apply<Cosine>(arg<0>));
};

template <>
struct lg::Gradient<Cosine> {
  static constexpr auto rule = hana::make_tuple(-dy * apply<Sine>(arg<0>));
};

TEST_CASE("the user's own operations have values and derivatives") {
  constexpr auto f = [](auto x, auto t) { return sum(lg::apply<Blend>(apply<Cbrt>(x), x * apply<Round>(x), t)); };
  const auto [value, by_x, by_t] = lg::value_and_grad<0, 1>(f)(lg::Tensor<float, dyn>{8, -1}, 0.25F);
  CHECK(value == near((0.75 * 1) + (0.25 * 65), 1e-6));
  CHECK(by_x(0) == near((0.75 / 12) + (0.25 * 8), 1e-6));
  CHECK(by_x(1) == near((0.75 / 3) - 0.25, 1e-6));
  CHECK(by_t == near(64, 1e-6));

  constexpr auto g = [](auto x) { return apply<Sine>(x) + apply<Cbrt>(x); };
  const auto [second, third] = lg::jvp(lg::grad(lg::grad(g)))(8.0, 1.0);
  CHECK(second == near(-std::sin(8.0) - (2.0 / 9 / 32)));
  CHECK(third == near(-std::cos(8.0) + (10.0 / 27 / 256)));
}

TEST_CASE("operations are found beside the standard library's") {
  constexpr auto f = lg::compile([](auto x, auto y) {
    using std::abs, std::apply, std::clamp, std::hypot, std::isnan, std::max, std::min, std::pow, std::reverse;
    const auto v = stack(x, y);
    return stack(max(x, y), min(x, 1), clamp(x, y, y), clamp(x, 0.0, 1.0), pow(x, 2), hypot(x, y), abs(y), max(v),
                 min<0>(v), reverse(v)[0], isnan(x), apply<Blend>(x, y, 0.5), max(2.0, 7.0));
  });
  CHECK(f(3.0, -4.0) == Vector{3, 1, -4, 1, 9, 5, 4, 3, -4, -4, 0, -0.5, 7});
}

TEST_CASE("arrays and constant tensors are operands") {
  constexpr auto f = lg::compile([](auto x) {
    constexpr std::array weights{1.0, 10.0};
    constexpr lg::Tensor<double, 2, 2> swap{{0, 1}, {1, 0}};
    std::array<Expr<double>, 2> parts;
    parts[1] += x[0];
    return stack(x * weights, weights - x, max(x, weights), matmul(swap, x), stack(parts), gather(x, std::array{1, 1}),
                 gather(x, {1, 0}) * dot(weights, x), lg::gather(swap, x.size() - 1));
  });
  CHECK(f(std::array{2.0, 3.0}) == Matrix{{2, 30}, {-1, 7}, {2, 10}, {3, 2}, {0, 2}, {3, 3}, {96, 64}, {1, 0}});
}

TEST_CASE("integer arithmetic is C++'s, and wraps round") {
  constexpr int32_t lowest = std::numeric_limits<int32_t>::min();
  constexpr auto f = lg::compile([](auto a, auto b) {
    return stack(a / b, a % b, a - 1, abs(a), sign(a), max(a, b), clamp(a, -2, 2), relu(a), floor(a), square(b),
                 where(a == b || a != 7, b, 0));
  });
  CHECK(f(-7, 2) == lg::Tensor<int32_t, dyn>{-3, -1, -8, 7, -1, 2, -2, 0, -7, 4, 2});
  CHECK(f(lowest, -1) == lg::Tensor<int32_t, dyn>{lowest, 0, -(lowest + 1), lowest, -1, -1, -2, 0, lowest, 1, -1});
}

TEST_CASE("casts truncate and saturate, and predicates see NaN") {
  using Limits = std::numeric_limits<int32_t>;
  using Flags = lg::Tensor<bool, dyn>;
  constexpr auto f = lg::compile([](auto x) {
    return std::tuple{lg::cast<int32_t>(x), lg::cast<bool>(x), isfinite(x), isnan(x), x >= 0, x != x};
  });
  CHECK(f(Vector{-2.7, 0, infinity, std::nan("")}) ==
        std::tuple{lg::Tensor<int32_t, dyn>{-2, 0, Limits::max(), Limits::min()}, Flags{true, false, true, true},
                   Flags{true, true, false, false}, Flags{false, false, false, true}, Flags{false, true, true, false},
                   Flags{false, false, false, true}});
}
