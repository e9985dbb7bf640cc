// Independent loops run in strips of trips, and on threads, and give what a loop that cannot do so gives.
#include "expect.hpp"
#include "graphs.hpp"

namespace {

using graphs::Graph;

/// In a strip, an exponential has one axis more than it was written with.
constexpr auto rank_of_exp = [](const Graph& g) { return g.rank_of(graphs::widest<lg::op::Exp>(g)); };

template <template <bool> class Loss>
using WithGradients = decltype(lg::value_and_grad<0, 1>(Loss<true>{}));

/// A sum over `count` trips. A loop with a test is never taken to be independent, which makes it the reference.
template <bool Independent>
constexpr auto sum_over = [](auto count, auto term) {
  if constexpr (Independent) {
    return lg::for_loop(0, count, [&](auto i, auto total) { return total + term(i); }, 0.0);
  } else {
    auto step = [&](auto i, auto total) { return std::tuple{i + 1, total + term(i)}; };
    return std::get<1>(lg::while_loop([&](auto i, auto) { return i < count; }, step, std::tuple{0, 0.0}));
  }
};

template <template <bool> class Loss, class A, class B, class... Rest>
void check_against_plain_loop(const A& a, const B& b, const Rest&... rest) {
  const auto [value, by_a, by_b] = lg::value_and_grad<0, 1>(Loss<false>{})(a, b, rest...);
  auto run = lg::prepare(lg::value_and_grad<0, 1>(Loss<true>{}), a, b, rest...);
  const auto alone = run(a, b, rest...);
  CHECK(std::get<0>(alone) == near(value));
  CHECK(digest(std::get<1>(alone)) == near(digest(by_a), 1e-9));
  CHECK(digest(std::get<2>(alone)) == near(digest(by_b), 1e-9));
  for (const int threads : {2, 3}) {
    run.set_threads(threads);
    CHECK(run(a, b, rest...) == alone);
  }
}

template <bool Independent>
struct Polynomial {
  constexpr auto operator()(auto coefficients, auto xs) const {
    return sum_over<Independent>(xs.size() - 1, [&](auto i) {
      auto horner = [&](auto j, auto y) { return y * xs[i] + coefficients[j]; };
      return square(lg::for_loop(0, coefficients.size(), horner, 0.0) - exp(xs[i + 1]) * (0.001 * i));
    });
  }
};

TEST_CASE("scalars with an inner loop") {
  static_assert(graphs::ask<lg::detail::pass::Vectorise, WithGradients<Polynomial>, Vector, Vector>(rank_of_exp) == 1);
  for (const int count : {0, 1, 8, 9, 130, 20'000})
    check_against_plain_loop<Polynomial>(wave(Vector(5), 1), wave(Vector(count), 2));
}

template <bool Independent>
struct Layer {
  constexpr auto operator()(auto w, auto xs) const {
    return sum_over<Independent>(xs.extent(0), [&](auto i) { return logsumexp(tanh(matmul(w, xs[i]))); });
  }
};

TEST_CASE("a tensor that each trip changes in place is not copied for the sake of strips") {
  constexpr auto f = [](auto xs, auto n) {
    return sum_over<true>(n, [&](auto i) {
      auto mark = [&](auto j, auto ids) { return update(ids, (i + j) % xs.size(), j); };
      return exp(sin(cos(exp(xs[lg::for_loop(0, xs.size(), mark, iota(xs.size()))[0]]))));
    });
  };
  CHECK(lg::Program<decltype(lg::compile(f)), Vector, int>::copies == 0);
  const auto term = [](double x) { return std::exp(std::sin(std::cos(std::exp(x)))); };
  CHECK(lg::compile(f)(Vector{1, 2}, 9) == near((5 * term(1)) + (4 * term(2))));
}

TEST_CASE("products with a vector become products with a matrix") {
  static_assert(graphs::ask<lg::detail::pass::Vectorise, WithGradients<Layer>, Matrix, Matrix>([](const Graph& g) {
    bool has_matrices_only = graphs::count_of<lg::op::MatMul>(g) > 0;
    for (const auto products = graphs::all_of<lg::op::MatMul>(g); const auto product : products)
      has_matrices_only = has_matrices_only && g.rank_of(product) == 2;
    return has_matrices_only;
  }));
  for (const int count : {3, 3001})
    check_against_plain_loop<Layer>(wave(Matrix(19, 13), 1), wave(Matrix(count, 13), 2));
}

TEST_CASE("small tensors become registers, or else take the lanes as their last axis") {
  static_assert(graphs::ask<lg::detail::pass::Vectorise, WithGradients<Layer>, lg::Tensor<double, 2, 3>,
                            lg::Tensor<double, lg::dyn, 3>>([](const Graph& g) {
    const auto exponential = graphs::widest<lg::op::Exp>(g);
    const auto shape = g.shape_of(exponential);
    if (lg::detail::simd::has_lanes) return is_lanes(g[exponential].type) && graphs::count_of<lg::op::Exp>(g) >= 2;
    return shape.rank == 2 && g.is_number(shape[0], 2);
  }));
  check_against_plain_loop<Layer>(wave(lg::Tensor<double, 2, 3>(), 1), wave(lg::Tensor<double, lg::dyn, 3>(5003), 2));
}

/// The gradient of `roots` has a mask, which says whether any trip chose it.
template <bool Independent>
struct Choosing {
  constexpr auto operator()(auto a, auto xs) const {
    auto roots = sqrt(a);
    return sum_over<Independent>(xs.size(), [&](auto i) { return sum(where(roots < xs[i], roots * exp(xs[i]), 0)); });
  }
};

TEST_CASE("a mask does not tie the trips together") {
  using Kernels = lg::Program<decltype(lg::grad(Choosing<true>{})), Vector, Vector>::Kernels;
  static_assert(contains<lg::op::Parallel, Kernels> == lg::build_info().openmp);
  // Nothing chooses the root of -1, so its gradient is 0 and not NaN.
  for (const int count : {0, 3, 20'000})
    check_against_plain_loop<Choosing>(Vector{0.25, -1, 0.99999, 4}, wave(Vector(count), 2));
}

template <bool Independent>
struct Lookups {
  constexpr auto operator()(auto table, auto scale, auto ids) const {
    return sum_over<Independent>(ids.size(), [&](auto i) { return sin(scale[0] * sum(exp(gather(table, ids[i])))); });
  }
};

TEST_CASE("rows that are looked up") {
  static_assert(
      graphs::ask<lg::detail::pass::Vectorise, WithGradients<Lookups>, lg::Tensor<double, lg::dyn, 3>, Vector, Ids>(
          rank_of_exp) == 2);
  Ids ids;
  for (std::int64_t k = 0; k < 9000; ++k) ids.push_back(k * k % 101);
  const auto table = wave(lg::Tensor<double, lg::dyn, 3>(101), 1);
  check_against_plain_loop<Lookups>(table, Vector{0.5}, ids);

  auto run = lg::prepare(lg::value_and_grad<0, 1>(Lookups<true>{}), table, Vector{0.5}, ids);
  run.set_threads(2);
  const auto before = run(table, Vector{0.5}, ids);
  Ids wrong = ids;
  wrong[4000] = 777;
  wrong[8000] = 888;
  CHECK_THROWS_WITH_AS(run(table, Vector{0.5}, wrong), doctest::Contains("index 777"), lg::IndexError);
  CHECK(run(table, Vector{0.5}, ids) == before);
}

template <bool Counted>
struct Driven {
  constexpr auto operator()(auto w, auto xs) const {
    auto advance = [&](auto i, auto h) { return sin(h) * cos(xs[i][0]) + sum(exp(0.1 * matmul(w, xs[i]))) * 0.01; };
    if constexpr (Counted) {
      return lg::for_loop(0, xs.extent(0), advance, 0.5);
    } else {
      auto step = [&](auto i, auto h) { return std::tuple{i + 1, advance(i, h)}; };
      return std::get<1>(lg::while_loop([&](auto i, auto) { return i < xs.extent(0); }, step, std::tuple{0, 0.5}));
    }
  }
};

TEST_CASE("what needs no state is computed a strip ahead") {
  static_assert(graphs::ask<lg::detail::pass::Vectorise, WithGradients<Driven>, Matrix, Matrix>(rank_of_exp) == 2);
  for (const int count : {0, 1, 129, 300})
    check_against_plain_loop<Driven>(wave(Matrix(5, 3), 1), wave(Matrix(count, 3), 2));
  CHECK(lg::check_gradient<0, 1>(Driven<true>{}, wave(Matrix(5, 3), 1), wave(Matrix(140, 3), 2)));
}

TEST_CASE("rows are collected in order") {
  constexpr auto f = lg::vmap([](auto x) { return exp(x) * x[0]; });
  static_assert(graphs::ask<lg::detail::pass::Vectorise, decltype(f), lg::Tensor<double, lg::dyn, 2>>(rank_of_exp) ==
                2);
  const auto xs = wave(lg::Tensor<double, lg::dyn, 2>(10'001), 1);
  auto run = lg::prepare(f, xs);
  run.set_threads(2);
  const auto& ys = run(xs);
  double worst = 0;
  for (int i = 0; i < xs.extent(0); ++i) worst = std::max(worst, std::abs(ys(i, 1) - (std::exp(xs(i, 1)) * xs(i, 0))));
  CHECK(worst < 1e-14);
}

TEST_CASE("a strip names the first index that is outside") {
  constexpr auto f = [](auto x, auto count) { return sum_over<true>(count, [&](auto i) { return exp(x[i]); }); };
  static_assert(graphs::ask<lg::detail::pass::Vectorise, decltype(lg::compile(f)), Vector, int>(rank_of_exp) == 1);
  CHECK_THROWS_WITH_AS(lg::compile(f)(Vector(20), 50), doctest::Contains("index 20 is outside [0, 20)"),
                       lg::IndexError);
  static_assert(lg::grad(f)(lg::Tensor<double, 9>(), 9)(8) == 1);
}

}  // namespace
