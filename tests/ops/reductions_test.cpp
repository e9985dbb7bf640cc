#include <numeric>

#include "check_operations.hpp"

namespace {

using plain::along;
using plain::Line;
using plain::reduce;

Real mean_of(const Line& x) { return plain::sum(x) / static_cast<Real>(x.size()); }
Real product_of(const Line& x) { return std::accumulate(x.begin(), x.end(), Real{1}, std::multiplies<>()); }
Real largest(const Line& x) { return *std::max_element(x.begin(), x.end()); }
Real smallest(const Line& x) { return *std::min_element(x.begin(), x.end()); }
Real norm_of(const Line& x) { return sqrtl(std::inner_product(x.begin(), x.end(), x.begin(), Real{0})); }
Real logsumexp_of(const Line& x) { return logl(plain::sum(plain::map(plain::vector(x), expl).values)); }
Real log_softmax_at(const Line& x, std::size_t k) { return x[k] - logsumexp_of(x); }
Real softmax_at(const Line& x, std::size_t k) { return expl(log_softmax_at(x, k)); }
Line up_to(const Line& x, std::size_t k) { return {x.begin(), x.begin() + static_cast<std::ptrdiff_t>(k) + 1}; }
Real cumsum_at(const Line& x, std::size_t k) { return plain::sum(up_to(x, k)); }
Real cumprod_at(const Line& x, std::size_t k) { return product_of(up_to(x, k)); }

template <class F, class Traced>
void check_on_matrices(Traced traced, const comparison::Reference& reference, std::vector<Index> further = {}) {
  further.insert(further.begin(), {{3, 19}, {1, 1}, {2, 67}});
  for (const Index& n : F::sizes(further))
    check_operations(operations<std::tuple<typename F::template Tensor<3, 19>>>(traced), reference,
                     {spread(n, 1, 0.5, 1.5)});
}

}  // namespace

TEST_CASE_TEMPLATE("sum and mean", F, FORMS(StaticFloat)) {
  check_on_matrices<F>(
      [](auto x) { return std::tuple{sum(x * x), lg::sum<0>(x), sum<-1>(x), mean(x), mean<1>(x * x)}; },
      [](const Arrays& x) -> Arrays {
        const Array squares = plain::map(x[0], [](Real a) { return a * a; });
        return {reduce(squares, plain::sum), reduce(x[0], 0, plain::sum), reduce(x[0], 1, plain::sum),
                reduce(x[0], mean_of), reduce(squares, 1, mean_of)};
      });
}

TEST_CASE_TEMPLATE("max and min", F, FORMS(DynFloat)) {
  check_on_matrices<F>([](auto x) { return std::tuple{square(max(x)), max<0>(x), min<1>(x)}; },
                       [](const Arrays& x) -> Arrays {
                         return {plain::scalar(powl(largest(x[0].values), 2)), reduce(x[0], 0, largest),
                                 reduce(x[0], 1, smallest)};
                       });
}

TEST_CASE_TEMPLATE("norm", F, FORMS(DynDouble)) {
  check_on_matrices<F>([](auto x) { return std::tuple{norm(x), norm<0>(x)}; },
                       [](const Arrays& x) -> Arrays { return {reduce(x[0], norm_of), reduce(x[0], 0, norm_of)}; },
                       {{0, 2}, {2, 0}});
}

TEST_CASE_TEMPLATE("logsumexp", F, FORMS(StaticDouble)) {
  check_on_matrices<F>(
      [](auto x) { return std::tuple{logsumexp(x), logsumexp<1>(x)}; },
      [](const Arrays& x) -> Arrays { return {reduce(x[0], logsumexp_of), reduce(x[0], 1, logsumexp_of)}; });
}

TEST_CASE_TEMPLATE("softmax and log_softmax", F, FORMS(DynDouble)) {
  check_on_matrices<F>(
      [](auto x) { return std::tuple{softmax(x), log_softmax<0>(x)}; },
      [](const Arrays& x) -> Arrays { return {along(x[0], 1, softmax_at), along(x[0], 0, log_softmax_at)}; },
      {{0, 2}, {2, 0}});
}

TEST_CASE_TEMPLATE("prod", F, FORMS(StaticDouble)) {
  check_on_matrices<F>(
      [](auto x) { return std::tuple{prod(x), prod<0>(x)}; },
      [](const Arrays& x) -> Arrays { return {reduce(x[0], product_of), reduce(x[0], 0, product_of)}; },
      {{0, 2}, {2, 0}});
}

TEST_CASE_TEMPLATE("cumsum and cumprod", F, FORMS(DynDouble)) {
  check_on_matrices<F>(
      [](auto x) { return std::tuple{cumsum(x), cumprod<0>(x)}; },
      [](const Arrays& x) -> Arrays { return {along(x[0], 1, cumsum_at), along(x[0], 0, cumprod_at)}; },
      {{0, 2}, {2, 0}});
}

TEST_CASE("reductions of no elements give their neutral values") {
  const auto [total, product, length, log_total, some, every, average] = lg::compile([](auto x) {
    return std::tuple{sum(x), prod(x), norm(x), logsumexp(x), any(x > 0), all(x > 0), mean(x)};
  })(std::vector<double>{});
  CHECK(total == 0);
  CHECK(product == 1);
  CHECK(length == 0);
  CHECK(log_total == -std::numeric_limits<double>::infinity());
  CHECK(!some);
  CHECK(every);
  CHECK(std::isnan(average));
}

TEST_CASE("argmax and argmin find the first extremum, or the first NaN") {
  constexpr auto positions = lg::compile([](auto x) { return std::tuple{argmax(x), argmax<0>(x), argmin<1>(x)}; });
  lg::Tensor<float, lg::dyn, 3> x{{1, 7, 1}, {7, 7, -2}};
  CHECK(positions(x) == std::tuple{1, lg::Tensor<std::int64_t, 3>{1, 0, 0}, lg::Tensor<std::int64_t, 2>{0, 2}});
  x(1, 1) = std::numeric_limits<float>::quiet_NaN();
  CHECK(positions(x) == std::tuple{4, lg::Tensor<std::int64_t, 3>{1, 1, 0}, lg::Tensor<std::int64_t, 2>{0, 1}});
}

TEST_CASE("integers and bools reduce along any axis") {
  using Pair = lg::Tensor<std::int32_t, 2>;
  const auto [middle, most, least, product, running, count, some, every, average] = lg::compile([](auto x) {
    return std::tuple{sum<1>(x),  max<1>(x[1]),     min(x),           prod<0>(x[0]), cumsum<1>(x),
                      sum(x > 0), any<1>(x[1] > 0), all<0>(x[0] > 1), mean(x)};
  })(lg::Tensor<std::int32_t, 2, lg::dyn, 2>{{{1, 2}, {3, 4}}, {{-5, -6}, {7, -8}}});
  CHECK(middle == lg::Tensor<std::int32_t, 2, 2>{{4, 6}, {2, -14}});
  CHECK(most == Pair{-5, 7});
  CHECK(least == -8);
  CHECK(product == Pair{3, 8});
  CHECK(running == lg::Tensor<std::int32_t, 2, 2, 2>{{{1, 2}, {4, 6}}, {{-5, -6}, {2, -14}}});
  CHECK(count == 5);
  CHECK(some == lg::Tensor<bool, 2>{false, true});
  CHECK(every == lg::Tensor<bool, 2>{false, true});
  CHECK(average == -0.25);
}
