#include "check_operations.hpp"

namespace {

using plain::generate;

std::int64_t id(const Array& ids, const Index& at) { return static_cast<std::int64_t>(ids(at)); }

/// Ids below `bound`, some of them repeated.
Array some_ids(const Index& shape, std::int64_t bound) {
  std::int64_t k = 0;
  return generate(shape, [&](const Index&) {
    ++k;
    return static_cast<Real>((k * k) % bound);
  });
}

}  // namespace

TEST_CASE_TEMPLATE("rows and elements are read", F, FORMS(StaticDouble)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<4, 19>>, std::int64_t, std::int32_t>(
      [](auto x, auto i, auto j) { return std::tuple{x[i] * x[j], x[i][j] * x[0][1], square(gather(x, {i, j, 3}))}; });
  const auto reference = [](const Arrays& in) -> Arrays {
    const Array& x = in[0];
    const Index ids{id(in[1], {}), id(in[2], {}), 3};
    return {generate({19}, [&](const Index& k) { return x({ids[0], k[0]}) * x({ids[1], k[0]}); }),
            plain::scalar(x({ids[0], ids[1]}) * x({0, 1})),
            generate({3, 19}, [&](const Index& k) { return powl(x({ids[static_cast<std::size_t>(k[0])], k[1]}), 2); })};
  };
  for (const Index& at : {Index{0, 1}, Index{3, 3}})
    check_operations(traced, reference, {spread({4, 19}, 1), plain::scalar(at[0]), plain::scalar(at[1])});
}

TEST_CASE_TEMPLATE("gather takes a tensor of ids or one", F, FORMS(DynFloat)) {
  const auto traced = operations<std::tuple<typename F::template Tensor<5, 19>>, typename F::template Ids<2, 3>>(
      [](auto x, auto ids) { return std::tuple{gather(x, ids) * gather(x, 4)}; });
  const auto reference = [](const Arrays& in) -> Arrays {
    const Array& x = in[0];
    return {generate({in[1].shape[0], in[1].shape[1], x.shape[1]},
                     [&](const Index& k) { return x({id(in[1], {k[0], k[1]}), k[2]}) * x({4, k[2]}); })};
  };
  for (const Index& n : F::sizes({{2, 3, 19}, {0, 3, 2}, {2, 3, 0}}))
    check_operations(traced, reference, {spread({5, n[2]}, 1), some_ids({n[0], n[1]}, 5)});
}

TEST_CASE_TEMPLATE("update replaces a row or an element", F, FORMS(DynDouble)) {
  using Inputs = std::tuple<typename F::template Tensor<3, 19>, typename F::template Tensor<19>, typename F::Scalar>;
  const auto traced = operations<Inputs, std::int64_t>([](auto x, auto row, auto s, auto i) {
    return std::tuple{update(x, i, row) * x, square(update(update(x, 1, s), i, 2, s * x[0][0])), update(row, i, 7)};
  });
  const auto reference = [](const Arrays& in) -> Arrays {
    const Array& x = in[0];
    const Real s = in[2]({});
    const std::int64_t i = id(in[3], {});
    return {generate(x.shape, [&](const Index& k) { return (k[0] == i ? in[1](k) : x(k)) * x(k); }),
            generate(x.shape,
                     [&](const Index& k) {
                       return powl(k == Index{i, 2} ? s * x({0, 0}) : k[0] == 1 ? s : x(k), 2);
                     }),
            generate(in[1].shape, [&](const Index& k) { return k[0] == i ? 7 : in[1](k); })};
  };
  for (const Real i : {0, 1, 2})
    check_operations(traced, reference, {spread({3, 19}, 1), spread({19}, 2), plain::scalar(0.75), plain::scalar(i)});
}

TEST_CASE_TEMPLATE("scatter_add and segment_sum add rows whose ids repeat", F, FORMS(DynDouble)) {
  using Inputs = std::tuple<typename F::template Tensor<5, 19>, typename F::template Tensor<6, 19>>;
  const auto traced = operations<Inputs, typename F::template Ids<6>>([](auto x, auto rows, auto ids) {
    return std::tuple{square(scatter_add(x, ids, rows)), square(segment_sum(sum<1>(rows), ids, 7))};
  });
  const auto reference = [](const Arrays& in) -> Arrays {
    Array scattered = in[0];
    Array segments = plain::filled({7}, 0);
    for (std::int64_t k = 0; k < in[1].shape[0]; ++k)
      for (std::int64_t j = 0; j < in[1].shape[1]; ++j) {
        scattered({id(in[2], {k}), j}) += in[1]({k, j});
        segments({id(in[2], {k})}) += in[1]({k, j});
      }
    return {plain::map(scattered, [](Real a) { return a * a; }), plain::map(segments, [](Real a) { return a * a; })};
  };
  for (const Index& n : F::sizes({{6, 19}, {0, 2}, {3, 0}}))
    check_operations(traced, reference, {spread({5, n[1]}, 1), spread(n, 2), some_ids({n[0]}, 5)});
}

TEST_CASE("integers are gathered and counted") {
  using Counts = lg::Tensor<std::int64_t, lg::dyn>;
  CHECK(lg::compile([](auto ids, auto n) {
          return std::tuple{segment_sum(ids >= 0, ids, n), gather(ids, ids), scatter_add(iota(n), ids, 10),
                            scatter_add(iota(n), 1, ids[0])};
        })(std::vector<std::int32_t>{2, 0, 2}, 4) ==
        std::tuple{Counts{1, 0, 2, 0}, lg::Tensor<std::int32_t, 3>{2, 2, 2}, Counts{10, 1, 22, 3}, Counts{0, 3, 2, 3}});
}
