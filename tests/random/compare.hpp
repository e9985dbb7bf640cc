// Compares a random program, (parameters, constants, ids, n, m) -> (loss, y), with the numbers from generate.py.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <tuple>
#include <utility>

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

inline void check_same(double again, double first) { CHECK(again == first); }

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

/// One executor meets every size twice, and must repeat itself exactly on more threads.
template <class F, class Blanks>
void compare_gradient(F /*f*/, Blanks blanks, std::span<const Expected> cases) {
  const Arguments sample(blanks, cases[0]);
  auto run =
      lg::prepare(lg::value_and_grad(loss_of<F>), sample.parameters, sample.constants, sample.ids, sample.n, sample.m);
  std::vector<double> slopes;
  for (std::size_t call = 0; call < 2 * cases.size(); ++call) {
    const Expected& expected = cases[call % cases.size()];
    const Arguments a(blanks, expected);
    run.set_threads(call < cases.size() ? 1 : 3);
    const auto& [loss, gradient] = run(a.parameters, a.constants, a.ids, a.n, a.m);
    slopes.push_back(Wave(of_v).digest(gradient));
    compare("the loss", expected, loss, expected.loss);
    compare("the gradient", expected, slopes.back(), expected.slope);
    check_same(slopes.back(), slopes[call % cases.size()]);
    check_same(Wave(of_u).digest(a.parameters), Wave(of_u).digest(Arguments(blanks, expected).parameters));
  }
}

template <class F, class Blanks>
void compare_values(F f, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    const auto outputs = lg::compile(f)(a.parameters, a.constants, a.ids, a.n, a.m);
    compare("the outputs", expected, Wave(of_u).digest(outputs), expected.outputs);
  }
}

template <class F, class Blanks>
void compare_hvp(F /*f*/, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    const auto product = lg::hvp(loss_of<F>)(a.parameters, a.constants, a.ids, a.n, a.m, along(of_v, a.parameters));
    compare("hvp", expected, Wave(of_w).digest(product), expected.curvature);
  }
}

template <class F, class Blanks>
void compare_jvp_and_vjp(F f, Blanks blanks, std::span<const Expected> cases) {
  for (const Expected& expected : cases) {
    const Arguments a(blanks, expected);
    const auto [outputs, tangents] = lg::jvp(f)(a.parameters, a.constants, a.ids, a.n, a.m, along(of_v, a.parameters));
    const auto pulled_back = lg::vjp(f)(a.parameters, a.constants, a.ids, a.n, a.m, along(of_u, outputs));
    compare("the outputs", expected, Wave(of_u).digest(outputs), expected.outputs);
    compare("jvp", expected, Wave(of_u).digest(tangents), expected.tangents);
    compare("<vjp(u), v> against <u, jvp(v)>", expected, Wave(of_v).digest(pulled_back), Wave(of_u).digest(tangents));
  }
}
