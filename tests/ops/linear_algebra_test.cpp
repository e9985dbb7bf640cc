#include "check_operations.hpp"

namespace {

using plain::generate;
using plain::product;
using plain::reshaped;
using plain::transposed;

Array column(const Array& x) { return reshaped(x, {x.shape[0], 1}); }
Array row(const Array& x) { return reshaped(x, {1, x.shape[0]}); }
Array flat(const Array& x) { return plain::vector(x.values); }

struct Eliminated {
  Array solution;
  Real logdet;
};

/// Gauss-Jordan elimination.
Eliminated eliminate(Array a, Array b) {
  const auto n = static_cast<std::size_t>(a.shape[0]);
  const auto columns = static_cast<std::size_t>(b.shape[1]);
  const auto add_row = [&](std::size_t to, Real factor, std::size_t from) {
    for (std::size_t j = 0; j < n; ++j) a.values[(to * n) + j] += factor * a.values[(from * n) + j];
    for (std::size_t j = 0; j < columns; ++j) b.values[(to * columns) + j] += factor * b.values[(from * columns) + j];
  };
  Real logdet = 0;
  for (std::size_t k = 0; k < n; ++k) {
    const Real& pivot = a.values[(k * n) + k];
    // Adding a larger row, with the sign that does not cancel, keeps the determinant.
    for (std::size_t i = k + 1; i < n; ++i)
      if (const Real other = a.values[(i * n) + k]; fabsl(other) > fabsl(pivot))
        add_row(k, other * pivot < 0 ? -1 : 1, i);
    logdet += logl(fabsl(pivot));
    add_row(k, (1 / pivot) - 1, k);
    for (std::size_t i = 0; i < n; ++i)
      if (i != k) add_row(i, -a.values[(i * n) + k], k);
  }
  return {b, logdet};
}

Array triangle(const Array& a, bool lower) {
  return generate(a.shape, [&](const Index& i) { return (lower ? i[1] <= i[0] : i[0] <= i[1]) ? a(i) : 0; });
}

Array cholesky_of(const Array& a) {
  Array factor = plain::filled(a.shape, 0);
  for (std::int64_t i = 0; i < a.shape[0]; ++i)
    for (std::int64_t j = 0; j <= i; ++j) {
      Real rest = (a({i, j}) + a({j, i})) / 2;
      for (std::int64_t k = 0; k < j; ++k) rest -= factor({i, k}) * factor({j, k});
      factor({i, j}) = i == j ? sqrtl(rest) : rest / factor({j, j});
    }
  return factor;
}

/// Large on the diagonal moved along by `shift`. With a shift the true diagonal is 0, so elimination must pivot.
Array dominant(std::int64_t n, std::int64_t shift) {
  Array a = spread({n, n}, 1, -0.5, 0.5);
  for (std::int64_t i = 0; i < n; ++i) a({i, i}) = 0;
  for (std::int64_t i = 0; i < n; ++i) a({i, (i + shift) % n}) = static_cast<Real>(shift != 0 && i == 0 ? -4 : 4);
  return a;
}

}  // namespace

TEST_CASE_TEMPLATE("products of matrices and vectors", F, FORMS(DynFloat)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<3, 5>, typename F::template Tensor<5, 19>,
                                            typename F::template Tensor<5>>>([](auto a, auto b, auto x) {
    return std::tuple{matmul(a, b), matmul(a, x), matmul(x, b), matmul(transpose(a), a)};
  });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {product(x[0], x[1]), flat(product(x[0], column(x[2]))), flat(product(row(x[2]), x[1])),
            product(transposed(x[0]), x[0])};
  };
  for (const Index& n : F::sizes({{3, 5, 19}, {1, 1, 1}, {9, 11, 2}, {0, 2, 3}, {2, 0, 3}, {2, 3, 0}}))
    check_operations(traced, reference, {spread({n[0], n[1]}, 1), spread({n[1], n[2]}, 2), spread({n[1]}, 3)});
}

TEST_CASE_TEMPLATE("dot, outer, diag and trace", F, FORMS(StaticDouble)) {
  const auto traced =
      operations<std::tuple<typename F::template Tensor<3>, typename F::template Tensor<5>>>([](auto x, auto y) {
        return std::tuple{dot(y, y * y), outer(x, y), diag(x * x), diag(outer(x, y)), trace(outer(y, x))};
      });
  const auto reference = [](const Arrays& in) -> Arrays {
    const Array& x = in[0];
    const Array& y = in[1];
    const Array diagonal = generate({std::min(x.shape[0], y.shape[0])}, [&](const Index& i) { return x(i) * y(i); });
    return {plain::reduce(plain::map(y, [](Real a) { return a * a * a; }), plain::sum), product(column(x), row(y)),
            generate({x.shape[0], x.shape[0]}, [&](const Index& i) { return i[0] == i[1] ? x(i) * x(i) : 0; }),
            diagonal, plain::reduce(diagonal, plain::sum)};
  };
  for (const Index& n : F::sizes({{3, 5}, {19, 2}, {0, 2}, {2, 0}}))
    check_operations(traced, reference, {spread({n[0]}, 1), spread({n[1]}, 2)});
}

TEST_CASE_TEMPLATE("batches of products", F, FORMS(DynDouble)) {
  using Inputs = std::tuple<typename F::template Tensor<2, 3, 4>, typename F::template Tensor<2, 4, 5>>;
  const auto matched = operations<Inputs>([](auto a, auto b) { return std::tuple{matmul(a, b)}; });
  for (const Index& n : F::sizes({{2, 3, 4, 5}, {0, 3, 4, 5}, {2, 3, 0, 5}}))
    check_operations(matched, [&](const Arrays& x) -> Arrays { return {product(x[0], x[1], {n[0]})}; },
                     {spread({n[0], n[1], n[2]}, 1), spread({n[0], n[2], n[3]}, 2)});
}

TEST_CASE_TEMPLATE("batches broadcast", F, FORMS(StaticFloat)) {
  using Inputs = std::tuple<typename F::template Tensor<2, 3, 4>, typename F::template Tensor<3, 4, 2>>;
  const auto traced =
      operations<Inputs>([](auto a, auto b) { return std::tuple{matmul(expand_dims<1>(a), b), matmul(a, b[0])}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {product(reshaped(x[0], {2, 1, 3, 4}), x[1], {2, 3}), product(x[0], reshaped(x[1], {4, 2}), {2})};
  };
  check_operations(traced, reference, {spread({2, 3, 4}, 1), spread({3, 4, 2}, 2)});
}

TEST_CASE("integers multiply, and a vector meets a batch on either side") {
  using Two = lg::Tensor<std::int64_t, 2, 2>;
  CHECK(lg::compile([](auto a, auto x) {
          return std::tuple{matmul(a, x), matmul(x, a), matmul(a[0], a[1]), dot(x, x), trace(a[1])};
        })(lg::Tensor<std::int64_t, lg::dyn, 2, 2>{{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}},
           std::vector<std::int64_t>{1, 10}) ==
        std::tuple{Two{{21, 43}, {65, 87}}, Two{{31, 42}, {75, 86}}, Two{{19, 22}, {43, 50}}, 101, 13});
}

TEST_CASE_TEMPLATE("solve and logdet pivot", F, FORMS(DynDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 4>, typename F::template Tensor<4, 3>>>(
      [](auto a, auto b) { return std::tuple{solve(a, b), solve(a, sum<1>(b)), logdet(a)}; }, every_mix);
  const auto reference = [](const Arrays& x) -> Arrays {
    const Eliminated found = eliminate(x[0], x[1]);
    return {found.solution, plain::reduce(found.solution, 1, plain::sum), plain::scalar(found.logdet)};
  };
  for (const Index& n : F::sizes({{4, 3}, {1, 1}, {19, 2}, {0, 2}, {2, 0}}))
    check_operations(traced, reference, {dominant(n[0], 1), spread(n, 2)});
}

TEST_CASE_TEMPLATE("a triangular solve reads one triangle", F, FORMS(StaticFloat)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 4>, typename F::template Tensor<4, 3>>>(
      [](auto a, auto b) { return std::tuple{solve_lower(a, b), solve_upper(a, sum<1>(b))}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {eliminate(triangle(x[0], true), x[1]).solution,
            plain::reduce(eliminate(triangle(x[0], false), x[1]).solution, 1, plain::sum)};
  };
  for (const Index& n : F::sizes({{4, 3}, {1, 1}, {19, 2}, {0, 2}, {2, 0}}))
    check_operations(traced, reference, {dominant(n[0], 0), spread(n, 2)});
}

TEST_CASE_TEMPLATE("cholesky factors the symmetric part", F, FORMS(DynDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 4>>>(
      [](auto a) { return std::tuple{cholesky(a)}; }, every_mix);
  for (const Index& n : F::sizes({{4}, {1}, {19}, {0}}))
    check_operations(traced, [](const Arrays& x) -> Arrays { return {cholesky_of(x[0])}; }, {dominant(n[0], 0)});
}
