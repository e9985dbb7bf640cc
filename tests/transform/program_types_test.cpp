// Program shows a function as types, as a listing and as a picture.
#include <algorithm>
#include <concepts>
#include <string>
#include <tuple>

#include "expect.hpp"

namespace {

namespace op = lg::op;

template <class Part, class Tree>
constexpr bool holds = std::same_as<Part, Tree>;
template <class Part, class Op, class... Children>
constexpr bool holds<Part, lg::Node<Op, Children...>> =
    std::same_as<Part, lg::Node<Op, Children...>> || (holds<Part, Children> || ...);

template <class Op, class Tree>
constexpr int count = 0;
template <class Wanted, class Op, class... Children>
constexpr int count<Wanted, lg::Node<Op, Children...>> =
    (int{std::same_as<Wanted, Op>} + ... + count<Wanted, Children>);

constexpr auto sine = [](auto x) { return sin(x); };

template <int Width>
constexpr auto recurrent = [](auto table, auto ids) {
  auto step = [&](auto t, auto h) { return h * gather(table, ids[t]); };
  return sum(lg::for_loop(0, ids.size(), step, lg::ones<double, Width>()));
};

#line 500 "say \"hi\" & \\go.cpp"
constexpr auto collatz = [](auto start) {
  auto step = [](auto n) { return lg::cond(n % 2 == 0, [&] { return n / 2; }, [&] { return (3 * n) + 1; }); };
  return lg::while_loop([](auto n) { return n != 1; }, step, start);
};
#line 38 "program_types_test.cpp"

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_CASE("the gradient of sin is the cos tree") {
  using Slope = lg::Program<decltype(lg::grad(sine)), double>;
  using Cosine = lg::Node<op::Cos, lg::Ref<0, double, lg::detail::Storage::input_scalar>>;
  static_assert(holds<Cosine, Slope::Graph> && count<op::Sin, Slope::Graph> == 0);
  static_assert(holds<Cosine, Slope::Kernels> && count<op::Mul, Slope::Kernels> == 0);
  static_assert(std::same_as<Slope::Graph, lg::Program<const decltype(lg::grad(sine))&, const double&>::Graph>);
  CHECK(has(Slope::to_string(), "cos(arg0)"));
  CHECK_FALSE(has(Slope::to_string(), "sin("));
  CHECK(has(lg::Program<decltype(sine), float>::to_string(), "sin(arg0)"));
}

TEST_CASE("a shared value has one tree") {
  constexpr auto doubling = [](auto h) {
    for (int k = 0; k < 200; ++k) h = h * h;
    return h;
  };
  using Doubling = lg::Program<decltype(doubling), double>;
  static_assert(count<op::Mul, Doubling::Graph> == 200);
  CHECK(std::ranges::count(Doubling::to_string(), '*') == 200);
}

TEST_CASE("a loop's gradient is a second loop, which reads what the first kept") {
  using Table = lg::Tensor<double, lg::dyn, 8>;
  using Value = lg::Program<decltype(recurrent<8>), Table, Ids>;
  using Slope = lg::Program<decltype(lg::grad(recurrent<8>)), const Table&, Ids>;
  static_assert(count<op::While, Value::Graph> == 1 && Value::stacks == 0);
  static_assert(count<op::While, Slope::Graph> == 2);
  // The gradient fetches rows ahead as the value does, and again on its way back.
  static_assert(count<op::Prefetch, Value::Kernels> > 0);
  static_assert(count<op::Prefetch, Slope::Kernels> > count<op::Prefetch, Value::Kernels>);
  static_assert(count<op::Stack, Slope::Graph> == 1 && Slope::stacks == 1 && Slope::copies == 0);
  for (const char* part : {"arg1.extent(0)", "program_types_test.cpp:", "double[dyn, 8]", "stack(", "sparse("})
    CHECK(has(Slope::to_string(), part));
}

TEST_CASE("a loop that moves only a few numbers fetches nothing ahead") {
  using Value = lg::Program<decltype(recurrent<2>), lg::Tensor<double, lg::dyn, 2>, Ids>;
  static_assert(count<op::While, Value::Kernels> > 0 && count<op::Prefetch, Value::Kernels> == 0);
}

TEST_CASE("the graph can be listed after any pass") {
  namespace pass = lg::detail::pass;
  const std::string derived = lg::detail::listing_after<pass::Derive>(lg::grad(sine), 0.0);
  CHECK(derived == lg::Program<decltype(lg::grad(sine)), double>::to_string());
  // Simplify drops the product with the seed.
  const std::string simplified = lg::detail::listing_after<pass::Simplify>(lg::grad(sine), 0.0);
  CHECK(has(simplified, "cos(arg0)"));
  CHECK_FALSE(has(simplified, "*"));
}

TEST_CASE("a picture has a cluster for each loop and branch, and escapes file names") {
  const std::string dot = lg::Program<decltype(collatz), std::int64_t>::to_dot();
  CHECK(dot.starts_with("strict digraph"));
  CHECK(has(dot, "subgraph cluster2"));
  CHECK_FALSE(has(dot, "subgraph cluster3"));
  CHECK(std::ranges::count(dot, '{') == std::ranges::count(dot, '}'));
  CHECK(has(dot, R"(say \"hi\" &amp; \\go.cpp:502)"));
}
