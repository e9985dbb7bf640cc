// eigh and svd. The references are powers and products, which need no decomposition.
#include "check_operations.hpp"
#include "exec/counted_allocations.hpp"
#include "in_constructs.hpp"

namespace {

using plain::product;
using plain::transposed;

Array symmetric_part(const Array& a) {
  return plain::map(a, transposed(a), [](Real x, Real y) { return (x + y) / 2; });
}

Array diagonal_matrix(const Index& shape, const plain::Line& diagonal) {
  return plain::generate(shape,
                         [&](const Index& i) { return i[0] == i[1] ? diagonal[static_cast<std::size_t>(i[0])] : 0; });
}

/// A reflection, which has no element of 0.
Array reflection(std::int64_t n) {
  const Array v = spread({n, 1}, 5, 0.5, 1.5);
  const Real squared = product(transposed(v), v).values[0];
  return plain::generate(
      {n, n}, [&](const Index& i) { return (i[0] == i[1] ? 1 : 0) - (2 * v({i[0], 0}) * v({i[1], 0}) / squared); });
}

Array turned(const Array& a) { return product(product(reflection(a.shape[0]), a), reflection(a.shape[1])); }

/// Each element of the first derivatives of output 0 must be NaN or right.
void check_right_or_nan(const Operations& traced, const comparison::Reference& reference, const Array& a) {
  const Arrays v = {spread(a.shape, 20)};
  Arrays w = comparison::zeros_like(reference({a}));
  w[0] = spread(w[0].shape, 40);
  const Derivatives found = traced.run({a}, v, w);
  const Array expected = comparison::slope(reference, v)({a})[0];
  for (std::size_t k = 0; k < expected.values.size(); ++k)
    CHECK_FALSE(std::abs(found.forward[0].values[k] - expected.values[k]) > 1e-7);
  CHECK_FALSE(std::abs(comparison::inner(found.reverse[0], v[0]) - comparison::inner(expected, w[0])) > 1e-7);
}

}  // namespace

TEST_CASE_TEMPLATE("eigh decomposes the symmetric part", F, FORMS(DynDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 4>>>([](auto a) {
    const auto [values, vectors] = eigh(a);
    return std::tuple{matmul(vectors * square(values), transpose(vectors))};
  });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {product(symmetric_part(x[0]), symmetric_part(x[0]))};
  };
  for (const Index& shape : F::sizes({{4, 4}, {1, 1}, {2, 2}, {11, 11}, {0, 0}}))
    check_operations(traced, reference, {spread(shape, 1)});
  if (std::same_as<F, DynDouble>)
    for (const plain::Line& values : {plain::Line{1, 1, 1}, {1, 1, 3}, {0, 0, 2}}) {
      check_right_or_nan(traced, reference, diagonal_matrix({3, 3}, values));
      check_right_or_nan(traced, reference, turned(diagonal_matrix({3, 3}, values)));
    }
}

TEST_CASE_TEMPLATE("svd decomposes tall and wide matrices", F, FORMS(DynDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 3>>>([](auto a) {
    const auto [u, values, vt] = svd(a);
    return std::tuple{matmul(u * (values * square(values)), vt)};
  });
  const auto reference = [](const Arrays& x) -> Arrays { return {product(product(x[0], transposed(x[0])), x[0])}; };
  for (const Index& shape : F::sizes({{4, 3}, {3, 5}, {3, 3}, {1, 1}, {11, 2}, {0, 2}, {2, 0}}))
    check_operations(traced, reference, {spread(shape, 1)});
  if (std::same_as<F, DynDouble>)
    for (const plain::Line& values : {plain::Line{1, 1, 1}, {3, 1, 1}, {2, 1, 0}, {2, 0, 0}})
      for (const Index& shape : {Index{3, 3}, {4, 3}, {3, 4}}) {
        check_right_or_nan(traced, reference, diagonal_matrix(shape, values));
        check_right_or_nan(traced, reference, turned(diagonal_matrix(shape, values)));
      }
}

TEST_CASE("a function of the values alone is differentiated where they repeat, if it can be") {
  using Square = lg::Tensor<double, 3, 3>;
  using Three = lg::Tensor<double, 3>;
  constexpr auto eigenvalues = [](auto a) { return std::get<0>(eigh(a)); };
  constexpr Square identity{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  static_assert(lg::vjp(eigenvalues)(identity, Three{1, 1, 1}) == identity);
  CHECK(std::isnan(lg::vjp(eigenvalues)(identity, Three{1, 0, 0})(0, 0)));

  // They part as the eigenvalues of the change.
  const Three slopes = std::get<1>(lg::jvp(eigenvalues)(identity, Square{{2, 1, 0}, {1, 2, 0}, {0, 0, -5}}));
  CHECK(std::tuple{slopes[0], slopes[1], slopes[2]} == std::tuple{near(-5), near(1), near(3)});
}

#ifdef LOOPGRAD_LONG_SWEEP
TEST_CASE("singular values have a gradient in a batch, where they repeat and where they are 0") {
  constexpr auto squares = [](auto batch) {
    return sum(lg::vmap([](auto a) { return sum(square(std::get<1>(svd(a)))); })(batch));
  };
  const lg::Tensor<float, lg::dyn, 2, 2> batch{{{0, 1}, {-1, 0}}, {{1, 2}, {2, 4}}, {{0, 0}, {0, 0}}, {{1, 2}, {3, 5}}};
  const auto gradient = lg::grad(squares)(batch);
  for (std::int64_t k = 0; k < batch.size(); ++k) CHECK(gradient.data()[k] == near(2 * batch.data()[k], 1e-5));
}
#endif

TEST_CASE("small static decompositions allocate nothing") {
  constexpr auto extremes = lg::compile([](auto a) { return std::get<0>(eigh(a))[0] + std::get<1>(svd(a))[0]; });
  double found = 0;
  CHECK(allocations_in([&] { found = extremes(lg::Tensor<double, 3, 3>{{2, 1, 0}, {1, 2, 0}, {0, 0, -5}}); }) == 0);
  CHECK(is_near(found, -5 + 5));
}
