// Makes the C library's Bessel function, jn, an operation, and takes its second derivative through a loop.
#include <cmath>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <vector>

#include "support/program.hpp"

namespace lg = loopgrad;

template <int Order>
struct BesselJ {
  static double value(double x) { return ::jn(Order, x); }
};

/// The rule is written with operations that have rules themselves, which gives the higher derivatives.
template <int Order>
struct loopgrad::Gradient<BesselJ<Order>> {
  static constexpr auto rule =
      hana::make_tuple(dy * 0.5 * (apply<BesselJ<Order - 1>>(arg<0>) - apply<BesselJ<Order + 1>>(arg<0>)));
};

namespace {

/// The height of a round drumhead, as a sum of its symmetric modes.
constexpr auto height = [](auto radius, auto amplitudes, auto wavenumbers) {
  auto add_mode = [&](auto k, auto total) {
    return total + amplitudes[k] * lg::apply<BesselJ<0>>(wavenumbers[k] * radius);
  };
  return lg::for_loop(0, amplitudes.size(), add_mode, 0.0);
};

void run(const support::Arguments& arguments) {
  if (!arguments.empty()) support::fail("bessel takes no arguments");
  const std::vector amplitudes{1.0, -0.4, 0.2};
  const std::vector wavenumbers{2.404825557695773, 5.520078110286311, 8.653727912911013};

  std::puts("radius     height      slope  curvature");
  for (const double r : {0.25, 0.5, 0.75, 1.0}) {
    const auto [value, slope] = lg::value_and_grad(height)(r, amplitudes, wavenumbers);
    const double curvature = lg::grad(lg::grad(height))(r, amplitudes, wavenumbers);
    std::printf("%6.2f %10.6f %10.6f %10.6f\n", r, value, slope, curvature);

    // By Bessel's equation, the Laplacian of each mode is the mode times minus its wavenumber squared.
    double laplacian = 0;
    for (std::size_t k = 0; k < amplitudes.size(); ++k)
      laplacian -= amplitudes[k] * wavenumbers[k] * wavenumbers[k] * ::j0(wavenumbers[k] * r);
    support::expect_near("the Laplacian", curvature + (slope / r), laplacian, 1e-11);
  }
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
