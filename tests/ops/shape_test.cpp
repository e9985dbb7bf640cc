#include "check_operations.hpp"

using plain::generate;

// The outputs are squared, so that a rearrangement has a second derivative to get wrong.
constexpr auto squared = [](auto... y) { return std::tuple{square(y)...}; };

namespace {

Arrays squares(Arrays arrays) {
  for (Array& array : arrays) array = plain::map(array, [](Real a) { return a * a; });
  return arrays;
}

}  // namespace

TEST_CASE_TEMPLATE("axes are moved, added, merged and reversed", F, FORMS(DynDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<2, 3, 5>>>([](auto x) {
    return squared(transpose(x), permute<2, 0, 1>(x), reverse<1>(expand_dims<2>(reverse(x))),
                   reshape<lg::dyn, lg::dyn>(transpose(x), x.extent(1), x.extent(0) * x.extent(2)));
  });
  const auto reference = [](const Arrays& in) {
    const Array& x = in[0];
    const Index& n = x.shape;
    const Array swapped = generate({n[0], n[2], n[1]}, [&](const Index& i) { return x({i[0], i[2], i[1]}); });
    return squares(
        {swapped, generate({n[2], n[0], n[1]}, [&](const Index& i) { return x({i[1], i[2], i[0]}); }),
         generate({n[0], n[1], 1, n[2]}, [&](const Index& i) { return x({n[0] - 1 - i[0], n[1] - 1 - i[1], i[3]}); }),
         plain::reshaped(swapped, {n[1], n[0] * n[2]})});
  };
  for (const Index& n : F::sizes({{2, 3, 5}, {1, 2, 19}, {0, 2, 2}, {2, 0, 2}, {2, 2, 0}}))
    check_operations(traced, reference, {spread(n, 1)});
}

TEST_CASE_TEMPLATE("slice and split", F, FORMS(StaticFloat)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<3, 38>>, std::int64_t, std::int32_t>(
      [](auto x, auto begin, auto end) {
        const auto halves = split<2, 1>(x);
        return squared(slice<1>(reverse<1>(x), begin, end), reshape<lg::dyn>(slice<1, 3>(x), 2 * x.extent(1)),
                       halves[0] - 2 * halves[1]);
      });
  for (const Index& n : F::sizes({{3, 38}, {4, 2}, {3, 0}}))
    for (const std::int64_t begin : {std::int64_t{0}, n[1] / 3, n[1]}) {
      const std::int64_t end = std::max(begin, n[1] - 1);
      const auto reference = [&](const Arrays& in) {
        const Array& x = in[0];
        return squares(
            {generate({n[0], end - begin}, [&](const Index& i) { return x({i[0], n[1] - 1 - begin - i[1]}); }),
             generate({2 * n[1]}, [&](const Index& i) { return x({1 + (i[0] / n[1]), i[0] % n[1]}); }),
             generate({n[0], n[1] / 2}, [&](const Index& i) { return x(i) - (2 * x({i[0], i[1] + (n[1] / 2)})); })});
      };
      check_operations(traced, reference, {spread(n, 1), plain::scalar(begin), plain::scalar(end)});
    }
}

TEST_CASE_TEMPLATE("concat and stack", F, FORMS(DynFloat)) {
  using T = typename F::Scalar;
  const auto traced = operations<std::tuple<typename F::template Tensor<2, 19>, typename F::template Tensor<2, 3>, T>>(
      [](auto a, auto b, auto s) {
        return squared(concat<1>(a, b, a), concat(b, s * b), stack(std::array{b, -b}), stack(s, 2, s * s));
      });
  const auto reference = [](const Arrays& in) {
    const Array& a = in[0];
    const Array& b = in[1];
    const Real s = in[2].values[0];
    const std::int64_t rows = a.shape[0];
    const std::int64_t left = a.shape[1];
    const std::int64_t right = b.shape[1];
    return squares(
        {generate({rows, (2 * left) + right},
                  [&](const Index& i) {
                    const std::int64_t column = i[1] % (left + right);
                    return column < left ? a({i[0], column}) : b({i[0], column - left});
                  }),
         generate({2 * rows, right}, [&](const Index& i) { return i[0] < rows ? b(i) : s * b({i[0] - rows, i[1]}); }),
         generate({2, rows, right}, [&](const Index& i) { return b(i); }), plain::vector({s, 2, s * s})});
  };
  for (const Index& n : F::sizes({{2, 19, 3}, {2, 0, 3}, {1, 2, 0}, {0, 2, 2}}))
    check_operations(traced, reference, {spread({n[0], n[1]}, 1), spread({n[0], n[2]}, 2), plain::scalar(0.75)});
}

TEST_CASE_TEMPLATE("full spreads a scalar, and reshape makes one", F, FORMS(DynDouble)) {
  using T = typename F::Scalar;
  const auto traced = operations<std::tuple<T>, std::int64_t>([](auto s, auto n) {
    return squared(lg::full<T, lg::dyn, 2>(s, n), reshape<>(lg::full<T, 1, 1>(s)), reshape<1>(s));
  });
  for (const std::int64_t n : {0, 3}) {
    const auto reference = [&](const Arrays& in) {
      return squares({plain::filled({n, 2}, in[0].values[0]), in[0], plain::reshaped(in[0], {1})});
    };
    check_operations(traced, reference, {plain::scalar(0.75), plain::scalar(n)});
  }
}

TEST_CASE("tensors are made from extents") {
  using lg::dyn;
  constexpr auto make = lg::compile([](auto x, auto n) {
    return std::tuple{lg::zeros<float, 2, dyn>(n),
                      lg::ones<bool, dyn, dyn>(1, n),
                      lg::full<std::int32_t, 2>(7),
                      zeros_like(x),
                      ones_like(x),
                      iota(n),
                      lg::eye<double, 2>(),
                      lg::eye<std::int64_t, dyn>(n)};
  });
  CHECK(make(std::vector<double>{5, 6}, 2) ==
        std::tuple{lg::Tensor<float, 2, 2>{}, lg::Tensor<bool, 1, 2>{{true, true}}, lg::Tensor<std::int32_t, 2>{7, 7},
                   lg::Tensor<double, 2>{}, lg::Tensor<double, 2>{1, 1}, lg::Tensor<std::int64_t, 2>{0, 1},
                   lg::Tensor<double, 2, 2>{{1, 0}, {0, 1}}, lg::Tensor<std::int64_t, 2, 2>{{1, 0}, {0, 1}}});
  const Arrays empty = erasure::arrays_of(make(std::vector<double>{}, 0));
  for (const std::size_t k : {0, 1, 3, 4, 5, 7}) CHECK(empty[k].values.empty());
}

TEST_CASE_TEMPLATE("random numbers have their moments, and depend only on seed, counter and position", F,
                   FORMS(DynFloat)) {
  using T = typename F::Scalar;
  constexpr auto draw = lg::compile([](auto seed, auto counter, auto n) {
    return std::tuple{lg::random_uniform<T, lg::dyn>(seed, counter, n), lg::random_normal<T, lg::dyn>(seed, counter, n),
                      lg::random_uniform<T, 2, 3>(seed, counter), lg::random_uniform<T>(seed, counter)};
  });
  constexpr int count = 20'000;
  const auto [uniform, normal, matrix, one] = draw(1, 2, count);
  Real moments[3]{};
  Real worst_quantile = 0;
  for (int k = 0; k < count; ++k) {
    moments[0] += uniform(k);
    moments[1] += normal(k);
    moments[2] += normal(k) * normal(k);
    worst_quantile = fmaxl(worst_quantile, fabsl((erfcl(-normal(k) / sqrtl(2)) / 2) - uniform(k)));
  }
  // Four standard errors.
  CHECK(fabsl((moments[0] / count) - 0.5) < 4 * sqrtl(1.0 / 12 / count));
  CHECK(fabsl(moments[1] / count) < 4 * sqrtl(1.0 / count));
  CHECK(fabsl((moments[2] / count) - 1) < 4 * sqrtl(2.0 / count));
  CHECK(worst_quantile < 1e-6);
  CHECK(std::equal(matrix.begin(), matrix.end(), uniform.begin()));
  CHECK(one == uniform(0));
  CHECK(std::get<3>(draw(2, 2, 0)) != one);
  CHECK(std::get<3>(draw(1, 3, 0)) != one);
}
