// A part of Link. A Jacobian's loop over directions would call the late half of a unit's derivative once for each. It
// is cut at the call instead, and the half takes all directions at once, so that they can share its SIMD lanes.
#pragma once

#include <loopgrad/ir/callee.hpp>
#include <loopgrad/passes/loop_rewriter.hpp>

namespace loopgrad::detail {

/// How many directions a late half takes, and which of its tensors have a row for each. It is one word of a recipe.
struct Batching {
  static constexpr Int most_directions = 1023;
  static constexpr int most_tensors = 12;  // of each type

  Int word = 0;

  /// For the tensor at `place` among those of its type.
  static constexpr Int bit(Type type, Int place) {
    const int bank = type == Type::float64 ? 0 : type == Type::float32 ? 1 : type == Type::boolean ? 2 : -1;
    return bank < 0 || place >= most_tensors ? 0 : (most_directions + 1) << ((bank * most_tensors) + place);
  }

  [[nodiscard]] constexpr Int directions() const { return word & most_directions; }
  [[nodiscard]] constexpr bool has_rows(const Vertex& input) const {
    return input.shape != no_axes && (word & bit(input.type, input.attribute)) != 0;
  }
};

/// The graph of a late half, in a loop over the directions.
constexpr Builder batched_half(const Graph& from, Batching batching) {
  Builder g = Builder::successor_of(from);
  Cloner to(g, from);
  const NodeId count = g.integer(batching.directions());
  const NodeId loop = open_loop(g, count, RegionKind::directions);
  const Nodes nodes = to.members(root_region);
  for (int k = nodes.size - 1; k >= 0; --k) {
    const Vertex& v = from.nodes.items[nodes.items[k]];
    if (v.op != code<op::Input> || !batching.has_rows(v)) {
      to.copy(nodes.items[k]);
      continue;
    }
    const NodeId rows = g.make(v.op, v.type, g.prepend(count, to(v.shape)), no_node, no_node, no_node, v.attribute);
    to.copies[nodes[k]] = row(g, rows, g.counter_of(loop));
  }
  close_loop(g, loop);
  for (const NodeId output : from.outputs) g.outputs.push(stack_of(g, loop, to(output)));
  return g;
}

/// Copies one loop over directions as several, with a call between each two.
class DirectionSplitter {
 public:
  constexpr DirectionSplitter(Cloner& cloner, NodeId loop)
      : to_(cloner),
        g_(cloner.g),
        from_(cloner.from),
        loop_(loop),
        body_(cloner.members(from_.region_of(loop))),
        stacks_(from_.nodes.size) {}

  /// Large tensors already fill the lanes.
  [[nodiscard]] constexpr bool applies() const {
    constexpr Int most_elements = 512;
    constexpr int most_copies = 4000;
    const Vertex& count = from_[from_[loop_].in[op::While::count]];
    if (kind_of_loop(from_, loop_) != RegionKind::directions || count.op != code<op::Constant> || count.attribute < 2 ||
        count.attribute > Batching::most_directions)
      return false;
    int calls = 0;
    for (const NodeId node : body_) {
      const Int size = from_.static_size(from_[node].shape);
      if (size < 0 || size > most_elements || from_.is<op::State>(node)) return false;
      calls += batching_of(node).word != 0 ? 1 : 0;
    }
    return calls > 0 && calls * body_.size <= most_copies;
  }

  /// Returns what stands for each of the loop's `results`.
  constexpr Nodes copy(const Nodes& results) {
    open_part();
    for (int k = body_.size - 1; k >= 0; --k)
      if (batching_of(body_[k]).word != 0)
        split_at(body_[k]);
      else if (!from_.has(body_[k], trait::projection) && !from_.is<op::Counter>(body_[k]))
        copy_with_results(body_[k]);
    close_part();
    Nodes values;
    for (const NodeId result : results) {
      const NodeId value = from_[result].in[op::Stack::value];
      values.push(stacks_[value] != no_node ? stacks_[value] : stack_of(g_, part_, to_(value)));
    }
    return values;
  }

 private:
  /// Nothing unless `call` is of a late half, and only tensors of its own change with the direction.
  [[nodiscard]] constexpr Batching batching_of(NodeId call) const {
    if (!from_.is<op::Unit>(call) || from_.words[recipe_of(from_, call) + Recipe::half] != late_half) return {};
    Batching batching{from_[from_[loop_].in[op::While::count]].attribute};
    Int places[type_count]{};
    for (const Nodes operands = operands_for_callee(from_, call); const NodeId operand : operands) {
      const Vertex& v = from_[operand];
      const Int bit = v.shape == no_axes ? 0 : Batching::bit(v.type, places[static_cast<int>(v.type)]++);
      if (!varies_in(from_, operand, loop_)) continue;
      if (bit == 0 || is_from_early_half(v)) return {};
      batching.word |= bit;
    }
    return batching;
  }

  [[nodiscard]] constexpr bool is_from_early_half(const Vertex& v) const {
    return v.op == code<op::Result> && from_.is<op::Unit>(v.in[op::Result::call]) &&
           from_.words[recipe_of(from_, v.in[op::Result::call]) + Recipe::half] == early_half;
  }

  constexpr void open_part() {
    part_ = to_.begin_loop(loop_);
    to_.copies[from_.counter_of(loop_)] = g_.counter_of(part_);
    for (const NodeId node : body_)
      if (stacks_[node] != no_node) to_.copies[node] = row(g_, stacks_[node], g_.counter_of(part_));
  }

  /// The stacks that no later part reads are never made.
  constexpr void close_part() {
    close_loop(g_, part_);
    for (const NodeId node : computed_) stacks_[node] = stack_of(g_, part_, to_(node));
    computed_.size = 0;
  }

  constexpr void copy_with_results(NodeId node) {
    to_.copy(node);
    if (!from_.has(node, trait::construct | trait::call)) computed_.push(node);
    for (int k = body_.size - 1; k >= 0 && from_.has(node, trait::construct | trait::call); --k)
      if (from_.has(body_[k], trait::projection) && from_[body_[k]].in[AnyProjection::producer] == node)
        copy_with_results(body_[k]);
  }

  constexpr void split_at(NodeId call) {
    close_part();
    g_.site = from_[call].site;
    Nodes operands = operands_for_callee(from_, call);
    for (NodeId& operand : operands) operand = varies_in(from_, operand, loop_) ? stacks_[operand] : to_(operand);
    const Nodes results = results_of_call(from_, call);
    Nodes blanks;
    for (const NodeId result : results)
      blanks.push(
          blank_result(g_, from_[result].type, g_.prepend(g_[part_].in[op::While::count], to_(from_[result].shape))));
    Table<Int> words = copy_of_recipe(from_, recipe_of(from_, call));
    words[Recipe::batching] = batching_of(call).word;
    const NodeId batch = call_callee(g_, code<op::Unit>, recipe_for(g_, words), blanks, operands);
    for (int k = 0; k < results.size; ++k) stacks_[results[k]] = result_of_call(g_, batch, k);
    open_part();
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  NodeId loop_;
  const Nodes body_;  // last first
  ByNode<NodeId> stacks_;
  Nodes computed_;  // in the current part
  NodeId part_ = no_node;
};

constexpr bool has_directions(const Graph& g) {
  for (const Region& region : g.regions)
    if (region.kind == RegionKind::directions) return true;
  return false;
}

constexpr Builder with_calls_batched(const Graph& from) {
  Builder g = Builder::successor_of(from);
  LoopRewriter rewriter(g, from);
  rewriter.copy_all([&](NodeId loop) {
    DirectionSplitter splitter(rewriter.cloner, loop);
    if (!splitter.applies()) return false;
    const Nodes results = rewriter.results(loop);
    rewriter.give(results, splitter.copy(results));
    return true;
  });
  return g;
}

}  // namespace loopgrad::detail
