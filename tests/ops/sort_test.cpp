#include <algorithm>
#include <numeric>

#include "check_operations.hpp"
#include "in_constructs.hpp"

namespace {

Real sorted_element(const plain::Line& line, std::size_t place) {
  plain::Line sorted = line;
  std::sort(sorted.begin(), sorted.end());
  return sorted[place];
}

constexpr auto least_of_a_column = [](auto a) { return lg::sort<0>(a)[0][1]; };

}  // namespace

TEST_CASE_TEMPLATE("a derivative moves with its sorted value", F, FORMS(DynDouble)) {
  const auto traced =
      operations<std::tuple<typename F::template Tensor<5>>>([](auto x) { return std::tuple{square(sort(x))}; });
  const auto reference = [](const Arrays& x) -> Arrays {
    return {plain::map(plain::along(x[0], 0, sorted_element), [](Real y) { return y * y; })};
  };
  for (const Index& shape : F::sizes({{5}, {19}, {1}, {0}})) check_operations(traced, reference, {spread(shape, 1)});
}

TEST_CASE("argsort is stable and puts NaN last") {
  for (const std::int64_t n : {0, 1, 8, 9, 16, 17, 100, 1000}) {
    Vector x = wave(Vector(n), 1, 5);
    for (double& element : x) element = element > 4 ? std::nan("") : std::floor(element);
    Ids expected(static_cast<std::size_t>(n));
    std::iota(expected.begin(), expected.end(), 0);
    std::stable_sort(expected.begin(), expected.end(),
                     [&](auto i, auto j) { return x[i] < x[j] || (std::isnan(x[j]) && !std::isnan(x[i])); });
    const auto found = lg::compile([](auto v) { return argsort(v); })(x);
    CHECK(Ids(found.begin(), found.end()) == expected);
  }
}

TEST_CASE("sort is differentiated in a branch in a loop") {
  CHECK(lg::check_gradient(in_branch_in_loop<decltype(least_of_a_column)>, scattered(Matrix(3, 5))));
}

TEST_CASE("sort runs under vmap, and at compile time") {
  using Rows = lg::Tensor<float, 2, 3>;
  constexpr auto medians = [](auto a) { return sum(lg::vmap([](auto x) { return square(sort(x)[1]); })(a)); };
  static_assert(lg::compile(least_of_a_column)(Rows{{3, 4, 2}, {5, 1, 0}}) == 1);
  static_assert(lg::grad(medians)(Rows{{3, 1, 2}, {5, 4, 6}}) == Rows{{0, 0, 4}, {10, 0, 0}});
}
