// Ordinary programs of seven kinds: the value and the gradient by the first argument, beside the value alone and JAX.
#include "models/families.hpp"

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

namespace {

namespace lg = loopgrad;
using bench::uniform;
using lg::dyn;
using lg::Tensor;

void compare(const bench::Options& options, const std::string& name, auto loss, const auto&... args) {
  bench::Table table(name, 1e-3);
  const auto& ours = table.add("loopgrad", bench::prepared(lg::value_and_grad(loss)), args...);
  table.compare_with_value(ours, table.add("loopgrad, value only", bench::prepared(lg::compile(loss)), args...));
  const Tensor<std::int32_t, dyn> spelled(std::vector<std::int32_t>(name.begin(), name.end()));
  if (options.with_peers())
    table.compare(ours, table.add_peer("JAX", options.python, "families_jax.py", spelled, args...));
  table.time_and_print();
}

void benchmark(const bench::Options& options) {
  auto events = uniform(Tensor<float, dyn>(1'000'000), 5, 2);
  for (float& k : events) k = std::floor(k + 5);
  compare(options, "counts", families::counts, uniform(Tensor<float, dyn>(1'000'000), 2, 1), events);
  compare(options, "balancing", families::balancing, uniform(Tensor<float, dyn, dyn>(512, 512), 3, 1));
  compare(options, "particles", families::particles, uniform(Tensor<float, dyn, 3>(512), 1, 1));
  compare(options, "heat", families::heat, uniform(Tensor<float, 254, 254>(), 0.5, 1),
          uniform(Tensor<float, 256, 256>(), 1, 2));
  compare(options, "mesh", families::mesh, uniform(Tensor<float, dyn, 3>(20'000), 1, 1),
          bench::uniform_ids(200'000, 20'000, 2), bench::uniform_ids(200'000, 20'000, 3));
  compare(options, "process", families::process, uniform(Tensor<double, dyn>(800), 10, 1),
          uniform(Tensor<double, dyn>(800), 1, 2));
  compare(options, "examples", families::examples, uniform(Tensor<float, 512, 256>(), 0.1, 1),
          uniform(Tensor<float, dyn, 512>(512), 1, 2));
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
