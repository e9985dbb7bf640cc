// Patterns are written out by hand. Values come from closed forms or differences of the gradient.
#include <numeric>

#include "sparsity/against_dense.hpp"

namespace {

TEST_CASE("a shared parameter costs one colour") {
  constexpr auto chain = [](auto x) {
    auto add_link = [&](auto i, auto total) { return total + (x[0] * x[i] * square(x[i + 1])); };
    return lg::for_loop(1, x.extent(0) - 1, add_link, 0.0);
  };
  auto run = lg::prepare(lg::sparse_hessian(chain), Vector());
  CHECK(picture(run(Vector(5))) == ".xxxx x.x.. xxxx. x.xxx x..xx");
  check_entries(run(Vector{2, 3, 5}), Matrix{{0, 25, 30}, {25, 0, 20}, {30, 20, 12}});

  const Sparse& large = run(filled(Vector(3000), 1));
  CHECK(run.colours() == 4);
  CHECK(large.non_zeros() == (2 * 2999) + (3 * 2998));
  CHECK(std::accumulate(large.values().begin(), large.values().end(), 0.0) == 12 * 2998);
}

TEST_CASE("branches on floating data within a loop, and gathered rows") {
  constexpr auto energy = [](auto x, auto ids) {
    auto add_term = [&](auto i, auto total) {
      return total + lg::cond(x[i] > 0, [&] { return sin(x[i]); }, [&] { return x[i] * x[i + 2]; });
    };
    return lg::for_loop(0, 2, add_term, sum(exp(gather(x, ids)))) + sum(x);
  };
  const Ids ids{4, 4};
  auto run = lg::prepare(lg::sparse_hessian(energy), Vector(), ids);
  for (const Vector& x : {Vector{1, -2, 3, 4, 0.5}, Vector{-1, 2, 3, 4, 0.5}}) {
    CHECK(picture(run(x, ids)) == "x.x.. .x.x. x.... .x... ....x");
    check_differences(run(x, ids), x, [&](const Vector& at) { return lg::grad(energy)(at, ids); });
  }
  CHECK(run.patterns_found() == 1);
}

#ifdef LOOPGRAD_LONG_TESTS

TEST_CASE("a loop with checkpoints") {
  constexpr auto f = [](auto x) {
    auto step = [&](auto /*i*/, auto y) { return sin(y) * x; };
    return sum(lg::for_loop(0, 7, step, x, {.checkpoints = 2}));
  };
  const Vector x{0.9, 1.2, 1.5};
  const Sparse found = lg::sparse_hessian(f)(x);
  CHECK(picture(found) == "x.. .x. ..x");
  check_differences(found, x, lg::grad(f));
}

#endif

}  // namespace
