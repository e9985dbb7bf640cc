#include "check_operations.hpp"
#include "in_constructs.hpp"

namespace {

/// Gram-Schmidt, which makes the diagonal of r positive.
Arrays gram_schmidt(const Array& a) {
  const std::int64_t m = a.shape[0];
  const std::int64_t k = std::min(m, a.shape[1]);
  Array q = plain::generate({m, k}, [&](const Index& i) { return a(i); });
  const auto overlap = [&](std::int64_t x, std::int64_t y) {
    Real total = 0;
    for (std::int64_t i = 0; i < m; ++i) total += q({i, x}) * q({i, y});
    return total;
  };
  for (std::int64_t j = 0; j < k; ++j)
    for (std::int64_t before = 0; before <= j; ++before) {
      const Real part = before < j ? overlap(j, before) : 1 - (1 / sqrtl(overlap(j, j)));
      for (std::int64_t i = 0; i < m; ++i) q({i, j}) -= part * q({i, before});
    }
  return {q, plain::product(plain::transposed(q), a)};
}

constexpr auto corners = [](auto a) {
  const auto [q, r] = qr(a);
  return q[1][0] * r[0][1];
};

}  // namespace

TEST_CASE_TEMPLATE("qr factors tall and wide matrices", F, FORMS(DynDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 3>>>([](auto a) {
    const auto [q, r] = qr(a);
    const auto signs = sign(diag(r));
    return std::tuple{q * signs, lg::expand_dims<1>(signs) * r};
  });
  for (const Index& shape : F::sizes({{4, 3}, {3, 5}, {3, 3}, {1, 1}, {19, 2}, {0, 2}, {2, 0}}))
    check_operations(traced, [](const Arrays& x) { return gram_schmidt(x[0]); }, {spread(shape, 1)});
}

TEST_CASE("qr is differentiated in a branch in a loop, and gives NaN for dependent columns") {
  constexpr auto f = in_branch_in_loop<decltype(corners)>;
  CHECK(lg::check_gradient(f, scattered(Matrix(3, 2))));
  CHECK(lg::check_gradient(f, scattered(Matrix(2, 3))));
  CHECK(std::isnan(lg::grad(f)(Matrix{{0.1, 0.3}, {0.2, 0.6}, {0.7, 2.1}})(0, 0)));
}

TEST_CASE("qr runs under vmap, and at compile time, with NumPy's signs") {
  // The first element of r is minus the length of the first column, here 5.
  constexpr auto lengths = [](auto a) { return sum(lg::vmap([](auto m) { return std::get<1>(qr(m))[0][0]; })(a)); };
  constexpr auto found = lg::value_and_grad(lengths)(lg::Tensor<double, 2, 2, 1>{{{3}, {4}}, {{4}, {-3}}});
  static_assert(is_near(std::get<0>(found), -10) && is_near(std::get<1>(found)(1, 1, 0), 0.6));
}
