#include <doctest/doctest.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <loopgrad/data/argument.hpp>
#include <loopgrad/data/group.hpp>
#include <loopgrad/data/leaf_access.hpp>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace {

namespace lg = loopgrad;
namespace detail = lg::detail;
namespace leaf_access = detail::leaf_access;
using lg::dyn;
using lg::Tensor;

template <class W, class B>
struct Layer {
  W w;
  B b;
};

template <class T>
struct TwoOfOneType {
  T first;
  T second;
};

template <class T>
struct Single {
  T only;
};

static_assert(detail::Group<std::tuple<>> && detail::Group<const Layer<int, Tensor<float, 2>>&>);
static_assert(detail::Group<Single<Layer<int, int>>> && detail::Group<Layer<int&, const double&>>);
static_assert(detail::leaf_count<TwoOfOneType<int>> == 2 && detail::leaf_count<TwoOfOneType<Tensor<float, dyn>>> == 2);
static_assert(!detail::Group<std::vector<int>> && !detail::Group<std::array<int, 2>>);
static_assert(detail::leaf_count<std::tuple<Layer<int, int>&, std::tuple<>, double>> == 3);
static_assert(std::same_as<detail::MapLeafTypes<std::tuple<Layer<float, std::span<int, 2>>&>, leaf_access::DenseType>,
                           std::tuple<Layer<float, Tensor<int, 2>>>>);

static_assert(!detail::LeafArgument<std::string> && !detail::LeafArgument<std::vector<std::vector<int>>>);
static_assert(leaf_access::Writable<const lg::TensorView<float, dyn>> && leaf_access::Writable<std::vector<int>>);
static_assert(!leaf_access::Writable<const Tensor<float, dyn>> && !leaf_access::Writable<std::span<const float>>);
static_assert(!leaf_access::Writable<std::vector<bool>> && !leaf_access::Writable<std::vector<short>>);

template <class A>
auto read(const A& argument) {
  detail::Buffer<leaf_access::ElementType<A>> scratch;
  const auto* elements = leaf_access::readable_elements(argument, scratch);
  return std::vector(elements, elements + leaf_access::size_of(argument));
}

template <class A>
bool is_read_in_place(const A& argument) {
  detail::Buffer<leaf_access::ElementType<A>> scratch;
  return detail::Argument<A>::data(argument, scratch) == std::data(argument) && scratch.capacity() == 0;
}

TEST_CASE("tensors, views and containers of elements are read in place") {
  const Tensor<float, dyn, 2> tensor{{1, 2}, {3, 4}, {5, 6}};
  const std::vector<double> numbers{1, 2};
  CHECK(is_read_in_place(tensor));
  CHECK(is_read_in_place(lg::TensorView(tensor)));
  CHECK(is_read_in_place(numbers));
  CHECK(is_read_in_place(std::span(numbers)));
  CHECK(is_read_in_place(std::array{1, 2, 3}));
  CHECK(leaf_access::shape_of(tensor) == std::array<std::int64_t, 2>{3, 2});
}

TEST_CASE("other numbers are widened") {
  CHECK(read(std::vector<std::uint8_t>{0, 255}) == std::vector<std::int64_t>{0, 255});
  CHECK(read(std::vector<bool>{true, false}) == std::vector<bool>{true, false});
  CHECK(read(std::array<long double, 1>{0.5L}) == std::vector<double>{0.5});
  CHECK(read(4'000'000'000U) == std::vector<std::int64_t>{4'000'000'000});
  CHECK(read(std::vector<short>{}).empty());
}

TEST_CASE("an unsigned number past std::int64_t is refused, not wrapped") {
  CHECK(read(std::uint64_t{INT64_MAX}) == std::vector<std::int64_t>{INT64_MAX});
  CHECK_THROWS_WITH_AS(read(std::vector<std::uint64_t>{1ULL << 63U}), doctest::Contains("9223372036854775808"),
                       lg::DomainError);
}

TEST_CASE("slices are read as their dense form") {
  CHECK(read(lg::IndexedSlices<float, dyn, 2>({1}, {{1, 2}}, 3)) == std::vector<float>{0, 0, 1, 2, 0, 0});
}

TEST_CASE("mapping a group keeps its kind and visits leaves from left to right") {
  int outside = 3;
  const std::tuple group{Layer<int, int>{1, 2}, std::tie(outside), Single<Layer<int, int>>{{4, 5}}};
  std::vector<int> visited;
  const auto halves = detail::map_leaves(group, [&](int leaf) {
    visited.push_back(leaf);
    return leaf / 2.0;
  });
  static_assert(
      std::same_as<decltype(halves),
                   const std::tuple<Layer<double, double>, std::tuple<double>, Single<Layer<double, double>>>>);
  CHECK(visited == std::vector{1, 2, 3, 4, 5});
  CHECK(std::get<2>(halves).only.b == 2.5);
}

TEST_CASE("leaves are paired by position across kinds of group, and can be changed") {
  Layer<int, Layer<int, int>> totals{1, {2, 3}};
  detail::for_each_leaf_pair(totals, std::tuple{10, std::pair{20, 30}}, [](int& total, int more) { total += more; });
  std::vector<int> leaves;
  detail::for_each_leaf(totals, [&](int leaf) { leaves.push_back(leaf); });
  CHECK(leaves == std::vector{11, 22, 33});
}

}  // namespace
