// Which function a call picks where the user has one of the same name, and the line that it records.
#include <concepts>

#include "expect.hpp"

using Scalar = lg::Expr<double>;
using Row = lg::Expr<double, 3>;

template <class E>
const E& some();

struct Theirs {};

namespace user {

Theirs fabs(auto x);
Theirs round(const auto& x);
Theirs cbrt(Scalar x);
template <class T>
Theirs fmax(T a, T b);
Theirs fmin(auto a, auto b);
Theirs beta_inc(auto&& a, auto&& b, auto&& x);
double digamma(double x);

static_assert(std::same_as<decltype(fabs(some<Row>())), Theirs>);
static_assert(std::same_as<decltype(fabs(lg::arg<0>)), Theirs>);
static_assert(std::same_as<decltype(fabs(lg::Tensor<double, 2>{})), Theirs>);
static_assert(std::same_as<decltype(round(some<Scalar>())), Theirs>);
static_assert(std::same_as<decltype(cbrt(some<Scalar>())), Theirs>);
static_assert(std::same_as<decltype(fmax(some<Row>(), some<Row>())), Theirs>);
static_assert(std::same_as<decltype(fmin(0, some<Row>())), Theirs>);
static_assert(std::same_as<decltype(beta_inc(1.0, 2.0, some<Row>())), Theirs>);
// A traced value is no number.
static_assert(std::same_as<decltype(digamma(some<Scalar>())), Scalar>);

Theirs square(auto x);
template <class T, std::size_t... Extents>
Theirs relu(const lg::Expr<T, Extents...>& x);

static_assert(std::same_as<decltype(square(some<Row>())), Row>);
static_assert(std::same_as<decltype(relu(some<Row>())), Theirs>);

}  // namespace user

/// Functions on traced types, which take numbers and constants through a conversion.
namespace typed {

Theirs cross(Row a, Row b);
Theirs lbeta(Scalar a, Scalar b);
Theirs beta_inc(Scalar a, Scalar b, const Scalar& x);

constexpr lg::Tensor<double, 3> up{0, 0, 1};
static_assert(std::same_as<decltype(cross(some<Row>(), up)), Theirs>);
static_assert(std::same_as<decltype(cross(up, some<Row>())), Theirs>);
static_assert(std::same_as<decltype(lbeta(some<Scalar>(), 2)), Theirs>);
static_assert(std::same_as<decltype(lbeta(0.5, some<Scalar>())), Theirs>);
static_assert(std::same_as<decltype(beta_inc(1.0, 2, some<Scalar>())), Theirs>);
static_assert(std::same_as<decltype(beta_inc(some<Scalar>(), 2, some<Scalar>())), Theirs>);

static_assert(lg::compile([](auto x) { return lg::cross(x, up) - 2 * lg::cross(up, x); })(lg::Tensor<double, 3>{
                  1, 0, 0}) == lg::Tensor<double, 3>{0, -3, 0});
static_assert(std::same_as<decltype(lg::beta_inc(up, 2, some<Scalar>())), Row>);
static_assert(std::same_as<decltype(lg::beta_inc(1, up, some<Scalar>())), Row>);
static_assert(std::same_as<decltype(lg::beta_inc(some<Scalar>(), up, 0.5)), Row>);
static_assert(std::same_as<decltype(lg::xlogy(2.0, some<lg::Expr<float>>())), lg::Expr<float>>);

}  // namespace typed

namespace both_in_sight {

using namespace loopgrad;
using std::fmax, std::isinf;

static_assert(std::same_as<decltype(round(2)), double> && std::same_as<decltype(fmax(1, 2.0F)), double>);
static_assert(std::same_as<decltype(isinf(1.0)), bool> && std::same_as<decltype(fmax(some<Scalar>(), 0.0)), Scalar>);

}  // namespace both_in_sight

static_assert(std::same_as<decltype(&lg::sin<Scalar>), Scalar (*)(Scalar)>);
static_assert(std::same_as<decltype(lg::lbeta(2, 3.0)), Scalar> && std::same_as<decltype(lg::log2(8)), Scalar>);
static_assert(std::same_as<decltype(round(some<lg::Expr<std::int32_t>>())), lg::Expr<std::int32_t>>);
static_assert(std::same_as<decltype(lg::fmod(lg::arg<0>, 2)), decltype(lg::arg<0> % 2)>);

TEST_CASE("a function of one operand records its own line") {
  constexpr int first_line = __LINE__ + 2;
  constexpr auto f = lg::compile([](auto x) {
    const auto logarithm = log(x);
    const auto angle = acosh(x);
    return sum(logarithm + angle);
  });
  CHECK(lg::check_finite(f, Vector{-1}).line == first_line);
  CHECK(lg::check_finite(f, Vector{0.5}).line == first_line + 1);
}
