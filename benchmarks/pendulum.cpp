// 100,000 Runge-Kutta steps on two scalars, in a loop that ends on a computed time.
#include "models/pendulum.hpp"

#include <loopgrad/loopgrad.hpp>
#include <tuple>

#include "by_hand/pendulum.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

#if __has_include(<codi.hpp>)
#include "peers/pendulum_codipack.hpp"
#endif

namespace {

namespace lg = loopgrad;

constexpr auto loss = [](auto g, auto c) {
  auto is_running = [](auto t, auto /*q*/, auto /*w*/) { return t < pendulum::end_time; };
  auto step = [&](auto t, auto q, auto w) {
    auto [next_q, next_w] = pendulum::advance(q, w, g, c);
    return std::tuple{t + pendulum::step, next_q, next_w};
  };
  auto [t, q, w] = lg::while_loop(is_running, step, std::tuple{0.0, 1.0, 0.0});
  return q * q + w * w;
};

void benchmark(const bench::Options& options) {
  const double g = 9.81;
  const double c = 0.01;

  bench::Table table("pendulum: 100,000 steps of RK4; gradients by g and c", 1e-8);
  const auto& ours = table.add("loopgrad", bench::prepared(lg::value_and_grad<0, 1>(loss)), g, c);
  table.compare_with_value(ours, table.add("loopgrad, value only", bench::prepared(lg::compile(loss)), g, c));
  table.compare(ours, table.add("by hand", bench::constructed<by_hand::Pendulum>, g, c));
#if __has_include(<codi.hpp>)
  table.compare(ours, table.add("CoDiPack, reverse", bench::constructed<peers::PendulumByCodipackTape>, g, c));
  table.compare(ours, table.add("CoDiPack, forward", bench::constructed<peers::PendulumByCodipackTangents>, g, c));
#endif
  if (options.with_peers()) table.compare(ours, table.add_peer("JAX", options.python, "pendulum_jax.py", g, c));
  table.time_and_print();
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
