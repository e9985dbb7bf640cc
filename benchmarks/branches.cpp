// A loop that branches on each element, beside a plain C++ loop with an `if`. Masks cost the same however the trips
// choose, so they gain least where one branch is rare.
#include <cmath>
#include <cstddef>
#include <loopgrad/loopgrad.hpp>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

namespace {

namespace lg = loopgrad;

constexpr auto robust_loss = [](auto residuals, auto edge) {
  auto add = [&](auto i, auto total) {
    auto size = abs(residuals[i]) / edge;
    return total + lg::cond(size < 1.0, [&] { return size * size; }, [&] { return 1 + 2 * log(size); });
  };
  return lg::for_loop(0, residuals.size(), add, 0.0);
};

class PlainLoop {
 public:
  auto operator()(std::span<const double> residuals, double edge) {
    slopes_.resize(residuals.size());
    const double scale = 1 / edge;
    double total = 0;
    for (std::size_t i = 0; i < residuals.size(); ++i) {
      const double scaled = residuals[i] * scale;
      if (std::abs(scaled) < 1) {
        total += scaled * scaled;
        slopes_[i] = 2 * scaled * scale;
      } else {
        total += 1 + (2 * std::log(std::abs(scaled)));
        slopes_[i] = 2 / residuals[i];
      }
    }
    return std::tuple{total, std::span(slopes_)};
  }

 private:
  std::vector<double> slopes_;
};

void benchmark(const bench::Options& /*options*/) {
  const auto residuals = bench::uniform(std::vector<double>(100'000), 1, 1);
  bench::Table table("branches: a robust loss of 100,000 residuals; the share that takes the logarithm", 1e-10);
  for (const auto& [share, edge] : {std::pair{"half", 0.5}, {"1%", 0.99}}) {
    const auto& ours =
        table.add(std::string("loopgrad, ") + share, bench::prepared(lg::value_and_grad(robust_loss)), residuals, edge);
    table.compare(ours, table.add(std::string("plain loop, ") + share, bench::constructed<PlainLoop>, residuals, edge));
  }
  table.time_and_print();
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
