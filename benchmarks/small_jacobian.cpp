// The cost of a call on small static shapes: the Jacobian of a cart and pole's dynamics.
#include <algorithm>
#include <cstddef>
#include <loopgrad/loopgrad.hpp>
#include <tuple>
#include <vector>

#include "by_hand/cart_pole.hpp"
#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"
#include "models/cart_pole.hpp"
#include "peers/cart_pole_ceres.hpp"

namespace {

namespace lg = loopgrad;

using State = lg::Tensor<double, 4>;

constexpr std::size_t calls = 1000;

constexpr auto dynamics = [](auto x) { return lg::stack(cart_pole::rates(x[0], x[1], x[2], x[3])); };

/// One call is too short for the clock, so this makes one for each state and keeps the results.
template <class Make>
auto for_each_state(Make make) {
  return [make](const std::vector<State>& examples) {
    return [function = make(examples.front()), all_rates = std::vector<double>(4 * examples.size()),
            jacobians = std::vector<double>(16 * examples.size())](const std::vector<State>& states) mutable {
      for (std::size_t k = 0; k < states.size(); ++k) {
        const auto& [rates, jacobian] = function(states[k]);
        std::copy_n(rates.data(), 4, &all_rates[4 * k]);
        std::copy_n(jacobian.data(), 16, &jacobians[16 * k]);
      }
      return std::tie(all_rates, jacobians);
    };
  };
}

void benchmark(const bench::Options& /*options*/) {
  std::vector<State> states(calls);
  unsigned seed = 0;
  for (State& state : states) state = bench::uniform(State(), 3, ++seed);

  bench::Table table("small_jacobian: 1,000 calls for 4 rates and their 4 x 4 Jacobian", 1e-12);
  const auto& ours = table.add("loopgrad", for_each_state(bench::prepared(lg::value_and_jacobian(dynamics))), states);
  table.compare(ours, table.add("by hand", for_each_state(bench::constructed<by_hand::CartPole>), states));
  table.compare(ours, table.add("Ceres, Jet", for_each_state(bench::constructed<peers::CartPoleByJet>), states));
  table.time_and_print();
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
