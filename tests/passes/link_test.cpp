// Link and the cut that it rests on, at run time. A unit's tables exist only as constants, so the graphs are traced.
#include <doctest/doctest.h>

#include <memory>
#include <set>

#include "graphs.hpp"

namespace graphs {
namespace {

/// The graph that `Pass` gives, cut to a size that a program can hold.
template <class Pass>
struct SmallGraph {
  static constexpr int room = 512;

  Vertex nodes[room]{};
  Region regions[1]{};
  Int words[room]{};
  const UserFunction* functions[1]{};
  NodeId outputs[room]{};
  int node_count = 0;
  int word_count = 0;
  int output_count = 0;

  consteval SmallGraph() {
    const Graph& whole = pass::result_of<Pass>();
    for (; node_count < whole.nodes.size; ++node_count) nodes[node_count] = whole.nodes.items[node_count];
    for (; word_count < whole.words.size; ++word_count) words[word_count] = whole.words.items[word_count];
    for (; output_count < whole.outputs.size; ++output_count) outputs[output_count] = whole.outputs[output_count];
    regions[0] = whole.regions.items[0];
    functions[0] = whole.functions[0];
  }

  [[nodiscard]] Graph graph() const {
    Graph g;
    g.nodes.append(nodes, node_count);
    g.regions.append(regions, 1);
    g.words.append(words, word_count);
    g.functions.append(functions, 1);
    g.outputs.append(outputs, output_count);
    return g;
  }
};

/// A shorter function would be inlined.
constexpr auto unit = loopgrad::function([](auto x) {
  for (int k = 0; k < 20; ++k) x = exp(matmul(x, x));
  return sum(x);
});
constexpr auto gradient = loopgrad::value_and_grad([](auto x) { return square(unit(x)); });

using Call = pass::Record<Unwrapped<std::remove_const_t<decltype(gradient)>>::type,
                          loopgrad::Expr<double, loopgrad::dyn, loopgrad::dyn>>;
using Simplified = pass::Simplify<Call>;
/// The unit's own call comes first.
using Derivative = CallAt<Simplified, 1>::type;

std::multiset<Int> halves_called_by(const Graph& g) {
  std::multiset<Int> halves;
  for (const Nodes calls = all_of<op::Unit>(g); const NodeId call : calls)
    halves.insert(g.words[recipe_of(g, call) + Recipe::half]);
  return halves;
}

TEST_CASE("Link puts the two halves of a derivative in place of a unit and that derivative") {
  static constexpr SmallGraph<Simplified> before;
  REQUIRE(halves_called_by(before.graph()) == std::multiset<Int>{both_halves, both_halves});

  const KnownCut cut = Linkable<Derivative>::cut(recipe_table<Simplified>.recipes[1].start);
  const Builder after = linked(before.graph(), &cut);
  CHECK(verify(after).invariant == Invariant::holds);
  CHECK(halves_called_by(after) == std::multiset<Int>{early_half, late_half});
}

TEST_CASE("the cut keeps the early half's costly work, and nothing that needs the gradient") {
  static constexpr SmallGraph<pass::Simplify<Derivative>> whole;
  constexpr SlotCounts early_inputs = Derivative::inputs();
  const Graph g = whole.graph();
  const std::unique_ptr<Cut> cut(new Cut(Cutter(g, 1, early_inputs).cut(inputs_of(g, early_inputs))));
  bool keeps_exp = false;
  for (int k = 0; k < cut->kept.size; ++k) {
    keeps_exp = keeps_exp || g.is<op::Exp>(cut->kept[k]);
    CHECK_FALSE(g.is<op::Mul>(cut->kept[k]));
  }
  CHECK(keeps_exp);
}

}  // namespace
}  // namespace graphs
