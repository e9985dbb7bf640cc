#include <complex>

#include "check_operations.hpp"
#include "expect.hpp"

#ifdef LOOPGRAD_LONG_SWEEP
namespace {

using Exact = std::complex<Real>;

template <class F, class Traced>
void check_complex(Traced /*traced*/, Exact (*function)(Exact, Exact)) {
  using V = typename F::template Tensor<19>;
  const auto reference = [&](const Arrays& x) -> Arrays {
    const auto at = [&](const Index& i) { return function({x[0](i), x[1](i)}, {x[2](i), 0.5}); };
    return {plain::generate(x[0].shape, [&](const Index& i) { return at(i).real(); }),
            plain::generate(x[0].shape, [&](const Index& i) { return at(i).imag(); })};
  };
  const auto by_parts = [](auto re, auto im, auto other) {
    const auto value = Traced{}(lg::Complex{re, im}, lg::Complex{other, 0.5});
    return std::tuple{value.re, value.im};
  };
  check_operations(operations<std::tuple<V, V, V>>(by_parts), reference,
                   {spread({19}, 1, -2, 2), spread({19}, 2, -2, 2), spread({19}, 3)});
}

}  // namespace

TEST_CASE_TEMPLATE("complex functions agree with std::complex", F, FORMS(DynDouble)) {
  check_complex<F>([](auto z, auto w) { return sqrt(z) / w + pow(z, w) - log(conj(z)) * abs(w); },
                   [](Exact z, Exact w) { return sqrt(z) / w + pow(z, w) - log(conj(z)) * abs(w); });
}
#endif

TEST_CASE("a complex number is a group, and a whole power is smooth at 0") {
  constexpr auto f = lg::value_and_grad([](auto z) {
    const auto step = [&](auto /*trip*/, auto w) { return pow(w, 2) + z; };
    return lg::for_loop(0, 3, step, lg::Complex{0.0, 0.0}).re;
  });
  // z^4 + 2 z^3 + z^2 + z, whose derivative at i is -5 - 2 i.
  constexpr auto found = f(lg::Complex{0.0, 1.0});
  static_assert(std::same_as<decltype(found), const std::tuple<double, lg::Complex<double>>>);
  static_assert(std::get<0>(found) == 0 && std::get<1>(found).re == -5 && std::get<1>(found).im == 2);
  CHECK(std::get<1>(f(lg::Complex{0.0, 0.0})).re == 1);
}

TEST_CASE("complex numbers mix with reals, and keep to the branch cut") {
  constexpr auto f = lg::compile([](auto x, auto y) {
    auto z = lg::Complex{x, 0};
    z += lg::Complex{0, 1} * y;
    return std::tuple{
        sqrt(z), 2 / z, pow(z, -3), pow(z, 0.5), pow(2, z), log(conj(z)) * abs(z), (1 - z) / lg::Complex{1.0, 1.0}};
  });
  const auto is_near = [](lg::Complex<float> found, std::complex<float> expected) {
    return std::abs(std::complex{found.re, found.im} - expected) <= 1e-6 * std::abs(expected);
  };
  for (const std::complex<float> z : {std::complex{-4.0F, 0.0F}, {0, -2}, {1.5, 0.5}}) {
    CAPTURE(z);
    const auto [root, reciprocal, whole, half, of_real, logarithm, quotient] = f(z.real(), z.imag());
    CHECK(is_near(root, sqrt(z)));
    CHECK(is_near(reciprocal, 2.0F / z));
    CHECK(is_near(whole, 1.0F / (z * z * z)));
    CHECK(is_near(half, sqrt(z)));
    CHECK(is_near(of_real, pow(2.0F, z)));
    CHECK(is_near(logarithm, log(conj(z)) * abs(z)));
    CHECK(is_near(quotient, (1.0F - z) / std::complex{1.0F, 1.0F}));
  }
  CHECK(is_near(std::get<0>(f(0.0F, 0.0F)), 0));
  CHECK(is_near(std::get<1>(f(1e30F, 1e30F)), {1e-30F, -1e-30F}));
}
