// A Python module with one function: the squared error of a model, and its gradient. fit.py minimises it.
#include <loopgrad/interop/python.hpp>
namespace lg = loopgrad;

/// A drug passes from the gut to the blood, and is cleared from there. `p` has the logarithms of the two rates.
constexpr auto misfit = [](auto p, auto measured, auto dt) {
  auto absorption = exp(p[0]);
  auto clearance = exp(p[1]);
  auto step = [&](auto t, auto gut, auto blood, auto error) {
    auto absorbed = dt * absorption * gut;
    auto next = blood + absorbed - dt * clearance * blood;
    return std::tuple{gut - absorbed, next, error + square(next - measured[t])};
  };
  return std::get<2>(lg::for_loop(0, measured.size(), step, std::tuple{1.0, 0.0, 0.0}));
};

NB_MODULE(dose, module) {
  lg::bind<lg::Tensor<double, 2>, lg::Tensor<double, lg::dyn>, double>(module, "misfit", lg::value_and_grad(misfit),
                                                                       {"p", "measured", "dt"});
}
