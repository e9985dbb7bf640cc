// A program may have its own function with the name of a newer operation. Its own is the one that is called.
#include "in_constructs.hpp"

namespace user {

struct Own {};

template <class T>
Own cross(const T&, const T&);
template <class T, std::size_t N>
Own inverse(lg::Expr<T, N, N>);
Own inverse(lg::TensorView<const double, lg::dyn, lg::dyn>);
Own det(auto);
Own expm(const auto&);
Own solve_tridiagonal(auto, auto, auto, auto);
Own try_cholesky(const auto&);
Own qr(auto);
Own eigh(const auto&);
Own svd(auto);
Own sort(const auto&);
Own argsort(auto);
Own cummax(const auto&);
Own take_along(auto, auto);
Own searchsorted(const auto&, const auto&);
Own interp(auto, auto, auto);
Own pad(auto, int, int);
Own roll(const auto&, auto);
Own update_slice(auto, auto, auto);

template <class... Results>
std::bool_constant<(std::same_as<Results, Own> && ...)> are_own(Results...);

template <class A>
auto calls_own(A a)
    -> decltype(are_own(cross(a, a), inverse(a), det(a), expm(a), solve_tridiagonal(a, a, a, a), try_cholesky(a), qr(a),
                        eigh(a), svd(a), sort(a), argsort(a), cummax(a), take_along(a, a), searchsorted(a, a),
                        interp(a, a, a), pad(a, 1, 1), roll(a, 1), update_slice(a, 1, a)));

}  // namespace user

TEST_CASE("a user's function wins, on traced values and on data") {
  static_assert(decltype(user::calls_own(lg::Expr<double, 3, 3>()))::value);
  static_assert(decltype(user::calls_own(Matrix()))::value);
}

TEST_CASE("a constant may be the first operand") {
  static constexpr std::array<double, 3> knots{0, 1, 3};
  static constexpr lg::Tensor<double, 2, 2> scaling{{2, 0}, {0, 4}};
  constexpr auto f = [](auto x) {
    return std::tuple{lg::cross(knots, x)[0], lg::searchsorted(knots, x[1]), lg::interp(2, knots, x),
                      lg::inverse(scaling)[1][1]};
  };
  static_assert(lg::compile(f)(lg::Tensor<double, 3>{1, 2, 4}) == std::tuple{-2, 2, 3, 0.25});
}
