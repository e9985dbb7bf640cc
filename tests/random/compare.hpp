// Compares a random program, (parameters, constants, ids, n, m) -> (loss, y), with the numbers from generate.py.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "expect.hpp"

/// A digest is an inner product with a wave. The parameters move along the waves v and w, and u weighs the outputs.
struct Expected {
  int n;
  int m;
  int k;
  double loss;
  double outputs;    // along u
  double slope;      // of the loss, along v
  double tangents;   // along v, and then along u
  double curvature;  // of the loss, along v and w
};

enum Phase : unsigned char { of_parameters = 1, of_constants, of_v, of_w, of_u };

/// One sequence of numbers that runs through all the leaves of a group.
class Wave {
 public:
  explicit Wave(Phase phase, double scale = 1) : phase_(phase), scale_(scale) {}

  template <class... Leaves>
  void fill(std::tuple<Leaves...>& group) {
    [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      (fill(std::get<Is>(group)), ...);
    }(std::index_sequence_for<Leaves...>{});
  }
  template <std::size_t... Extents>
  void fill(lg::Tensor<double, Extents...>& tensor) {
    for (double& element : tensor) element = next();
  }
  void fill(double& number) { number = next(); }

  template <class... Leaves>
  double digest(const std::tuple<Leaves...>& group) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      double total = 0;
      ((total += digest(std::get<Is>(group))), ...);
      return total;
    }(std::index_sequence_for<Leaves...>{});
  }
  template <std::size_t... Extents>
  double digest(const lg::IndexedSlices<double, Extents...>& slices) {
    return digest(lg::to_dense(slices));
  }
  template <std::size_t... Extents>
  double digest(const lg::Tensor<double, Extents...>& tensor) {
    double total = 0;
    for (const double element : tensor) total += element * next();
    return total;
  }
  double digest(double number) { return number * next(); }

 private:
  double next() {
    const double position = position_++;
    // Rounded apart, as Python does: a fused multiply-add would move the inputs by thousands of ulp.
    const volatile double linear = 1.7 * position;
    const volatile double quadratic = 0.013 * position * position;
    return scale_ * std::sin(phase_ + linear + quadratic);
  }

  double phase_;
  double scale_;
  int position_ = 0;
};

template <class Group>
Group along(Phase phase, Group group, double scale = 1) {
  Wave(phase, scale).fill(group);
  return group;
}

inline void compare(const char* what, const Expected& sizes, double found, double expected) {
  INFO(std::string(what), " at n = ", sizes.n, ", m = ", sizes.m, ", k = ", sizes.k);
  CHECK(found == near(expected, 1e-8));
}

inline void check_same(const char* what, std::int64_t n, bool is_same) {
  CHECK_MESSAGE(is_same, "NaN or other bits ", std::string(what), " at n = ", n);
}

template <class Parameters, class Constants>
struct Arguments {
  Parameters parameters;
  Constants constants;
  Ids ids;
  std::int64_t n;
  std::int64_t m;

  Arguments(std::pair<Parameters, Constants> (*blanks)(int, int, int), const Expected& sizes)
      : parameters(along(of_parameters, blanks(sizes.n, sizes.m, sizes.k).first, 0.8)),
        constants(along(of_constants, blanks(sizes.n, sizes.m, sizes.k).second, 0.8)),
        n(sizes.n),
        m(sizes.m) {
    for (std::int64_t j = 0; j < sizes.k; ++j) ids.push_back(j * j % 7);
  }
};

template <class F>
constexpr auto loss_of = [](auto parameters, auto constants, auto ids, auto n, auto m) {
  return std::get<0>(F{}(parameters, constants, ids, n, m));
};

template <class F>
constexpr auto gradient_of = lg::value_and_grad(loss_of<F>);

/// What `run` gives on one thread. It must give the same bits on more.
template <class Executor, class A, class... More>
auto result_of(Executor& run, const A& a, const More&... more) {
  const auto on_threads = [&](int threads) -> const auto& {
    run.set_threads(threads);
    return run(a.parameters, a.constants, a.ids, a.n, a.m, more...);
  };
  const auto first = on_threads(1);
  for (const int threads : {2, 3}) check_same("on more threads", a.n, on_threads(threads) == first);
  return first;
}

template <class Function, class A, class... More>
auto executor_for(Function function, const A& a, const More&... more) {
  return lg::prepare(function, a.parameters, a.constants, a.ids, a.n, a.m, more...);
}

/// One executor meets every size, and then the first again.
template <class F, class Blanks>
void compare_gradient(F /*f*/, Blanks blanks, std::span<const Expected> cases) {
  auto run = executor_for(gradient_of<F>, Arguments(blanks, cases[0]));
  std::vector<double> slopes;
  for (std::size_t call = 0; call <= cases.size(); ++call) {
    const Expected& expected = cases[call % cases.size()];
    const Arguments a(blanks, expected);
    const auto [loss, gradient] = result_of(run, a);
    slopes.push_back(Wave(of_v).digest(gradient));
    compare("the loss", expected, loss, expected.loss);
    compare("the gradient", expected, slopes.back(), expected.slope);
    check_same("of the arguments after a call", a.n, a.parameters == Arguments(blanks, expected).parameters);
  }
  check_same("after other sizes", cases[0].n, slopes.back() == slopes.front());
}

template <class F, class Blanks>
void compare_values(F f, Blanks blanks, std::span<const Expected> cases) {
  auto run = executor_for(lg::compile(f), Arguments(blanks, cases[0]));
  for (const Expected& expected : cases)
    compare("the outputs", expected, Wave(of_u).digest(result_of(run, Arguments(blanks, expected))), expected.outputs);
}

template <class F, class Blanks>
void compare_hvp(F /*f*/, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    const auto v = along(of_v, a.parameters);
    auto run = executor_for(lg::hvp(loss_of<F>), a, v);
    compare("hvp", expected, Wave(of_w).digest(result_of(run, a, v)), expected.curvature);
  }
}

/// Returns the outputs.
template <class F, class A>
auto compare_jvp(F f, const A& a, const Expected& expected) {
  const auto v = along(of_v, a.parameters);
  auto run = executor_for(lg::jvp(f), a, v);
  const auto [outputs, tangents] = result_of(run, a, v);
  compare("the outputs", expected, Wave(of_u).digest(outputs), expected.outputs);
  compare("jvp", expected, Wave(of_u).digest(tangents), expected.tangents);
  return outputs;
}

template <class F, class Blanks>
void compare_jvp_and_vjp(F f, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    const auto u = along(of_u, compare_jvp(f, a, expected));
    auto run = executor_for(lg::vjp(f), a, u);
    compare("<vjp(u), v> against <u, jvp(v)>", expected, Wave(of_v).digest(result_of(run, a, u)), expected.tangents);
  }
}

/// The loss times 0, 1, 2..., with the parameters moved along `v` by the sum of `steps`.
template <class F>
constexpr auto moved_losses = [](auto steps, auto parameters, auto constants, auto ids, auto n, auto m, auto v) {
  const auto moved = [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    return std::tuple{(std::get<Is>(parameters) + sum(steps) * std::get<Is>(v))...};
  }(std::make_index_sequence<std::tuple_size_v<decltype(v)>>{});
  return loss_of<F>(moved, constants, ids, n, m) * lg::cast<double>(lg::iota<13>());
};

/// So many directions that they run in a loop. The mode depends on how many parameters there are.
template <class F, class Blanks>
void compare_jacobians(F /*f*/, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    const auto at_zero = [&](auto jacobian) {
      return jacobian(lg::Tensor<double, 13>{}, a.parameters, a.constants, a.ids, a.n, a.m, along(of_v, a.parameters));
    };
    lg::Tensor<double, 13, 13> found;
    if constexpr (std::tuple_size_v<decltype(a.parameters)> % 2 == 0)
      found = at_zero(lg::forward_jacobian(moved_losses<F>));
    else
      found = at_zero(lg::reverse_jacobian(moved_losses<F>));
    for (int k = 0; k < 13; ++k) compare("the Jacobian", expected, found(k, (5 * k) % 13), k * expected.slope);
  }
}
