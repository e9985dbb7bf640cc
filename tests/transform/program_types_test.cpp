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

constexpr auto recurrent = [](auto table, auto ids) {
  auto step = [&](auto t, auto h) { return h * gather(table, ids[t]); };
  return sum(lg::for_loop(0, ids.size(), step, lg::ones<double, 2>()));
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
  CHECK(Slope::to_string() == "return 1 * cos(arg0)\n");
  CHECK(lg::Program<decltype(sine), float>::to_string() == "return sin(arg0)\n");
}

TEST_CASE("a shared value has one tree") {
  constexpr auto doubling = [](auto h) {
    for (int k = 0; k < 200; ++k) h = h * h;
    return h;
  };
  using Doubling = lg::Program<decltype(doubling), double>;
  static_assert(count<op::Mul, Doubling::Graph> == 200);
  CHECK(Doubling::to_string().ends_with("return v198 * v198\n"));
}

TEST_CASE("a loop's gradient is a second loop, which reads what the first kept") {
  using Table = lg::Tensor<double, lg::dyn, 2>;
  using Value = lg::Program<decltype(recurrent), Table, Ids>;
  using Slope = lg::Program<decltype(lg::grad(recurrent)), const Table&, Ids>;
  static_assert(count<op::While, Value::Graph> == 1 && Value::stacks == 0);
  static_assert(count<op::While, Slope::Graph> == 2);
  // Three short loops fetch ahead: the table's rows in each direction, and the gradient's. The stack needs no loop.
  static_assert(count<op::While, Slope::Kernels> == 2 + 3 && count<op::Prefetch, Slope::Kernels> == 3 + 1);
  static_assert(count<op::Stack, Slope::Graph> == 1 && Slope::stacks == 1 && Slope::copies == 0);
  CHECK(has(Slope::to_string(), " < arg1.extent(0) {  // program_types_test.cpp:"));
  CHECK(has(Slope::to_string(), ": double[dyn, 2] = stack("));
  CHECK(has(Slope::to_string(), "return sparse("));
}

TEST_CASE("a picture has a cluster for each loop and branch, and escapes file names") {
  const std::string dot = lg::Program<decltype(collatz), std::int64_t>::to_dot();
  CHECK(dot.starts_with("strict digraph"));
  CHECK(has(dot, "subgraph cluster2"));
  CHECK_FALSE(has(dot, "subgraph cluster3"));
  CHECK(std::ranges::count(dot, '{') == std::ranges::count(dot, '}'));
  CHECK(has(dot, R"(say \"hi\" &amp; \\go.cpp:502)"));
}
