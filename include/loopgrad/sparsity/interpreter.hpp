// Runs the graph of a Jacobian's product with a seed, on cells in place of numbers. Each element of the output then
// says which elements of the seed reach it, and that is its row of the pattern. The graph is the one that gives the
// values, so custom gradients, stopped gradients and fixed points need no rules here.
#pragma once

#include <loopgrad/ir/regions.hpp>
#include <loopgrad/sparsity/tensor_rules.hpp>
#include <utility>
#include <vector>

namespace loopgrad::detail::sparsity {

/// For one run.
template <class Index>
class Interpreter {
  using Element = Cell<Index>;
  using Array = SharedArray<Element>;

 public:
  Interpreter(const Outline<Index>& outline, const InputBanks& arguments, Mode mode, IndexSets<Index>& sets)
      : outline_(outline),
        g_(outline.g),
        arguments_(arguments),
        rules_(outline, mode, sets),
        tensors_(outline, rules_) {}

  Status run() {
    run_region(root_region);
    return rules_.status;
  }

  [[nodiscard]] const Array& output() const { return tensors_.values[outline_.output()]; }

 private:
  /// On a side that the program does not take, a loop need not end.
  static constexpr Int most_untaken_trips = 100;

  [[nodiscard]] bool is_running() const { return rules_.status == Status::running; }
  Array& value(NodeId node) { return tensors_.values[node]; }

  void run_region(RegionId region) {
    for (const NodeId node : outline_.steps[region]) {
      if (!is_running()) return;
      if (g_.is<op::While>(node))
        run_loop(node);
      else if (g_.is<op::Cond>(node))
        run_cond(node);
      else if (g_.has(node, trait::construct))
        rules_.stop(Status::lost);
      else if (g_.has(node, trait::call))
        tensors_.call(node);
      else
        value(node) = g_.is<op::Input>(node) ? input(node) : tensors_.compute(node);
      for (const NodeId spent : outline_.notes[node].spent) value(spent) = {};
    }
    if (rules_.sets.is_full()) rules_.stop(Status::lost);
  }

  Array input(NodeId node) {
    const Vertex& v = g_[node];
    const Int size = tensors_.extents_of(node).count;
    if (!is_running()) return {};
    if (node == outline_.seed && rules_.mode != Mode::evaluating)
      return Array::generate(size, [&](Int k) { return Element::unknown(rules_.sets.only(k)); });
    if (is_real(v.type) && !rules_.sees_data()) return Array(size, Element::unknown());
    return Array::generate(size, [&](Int k) {
      const Int bits = read_input(arguments_, v, k);
      const bool is_structural = !is_real(v.type) || (node == outline_.seed && bits == 0);
      return is_structural ? Element{bits} : rules_.observed(bits);
    });
  }

  /// Runs a side that the program may not take. If it would throw, it adds nothing to the pattern; and nor need it if
  /// the program is sure to take the other.
  bool try_side(RegionId side, bool is_untaken) {
    ++rules_.untaken_sides;
    run_region(side);
    --rules_.untaken_sides;
    if (rules_.status != Status::threw && (rules_.status != Status::lost || !is_untaken)) return true;
    rules_.status = Status::running;
    return false;
  }

  void run_cond(NodeId cond) {
    const Element test = tensors_.scalar(g_[cond].in[op::Cond::test]);
    RegionId taken = test.bits != 0 ? g_.region_of(cond) : g_.else_of(cond);
    RegionId other = test.bits != 0 ? g_.else_of(cond) : g_.region_of(cond);
    bool has_both = !rules_.decides(test);
    if (test.is_known()) {
      run_region(taken);
    } else if (!try_side(taken, false)) {
      std::swap(taken, other);
      has_both = false;
      if (!try_side(taken, false)) rules_.stop(Status::threw);
    }
    has_both = has_both && is_running() && try_side(other, test.is_known());
    if (!is_running()) return;

    const auto either = [&](const Element& a, const Element& b) { return rules_.either(a, b, test.is_known()); };
    for (const NodeId merged : outline_.notes[cond].results) {
      const Array& first = value(branch_value(g_, merged, taken));
      const Array& second = value(branch_value(g_, merged, other));
      value(merged) = has_both && first.size() == second.size() ? Array::joined(first, second, either) : first;
      if (has_both && first.size() != second.size() && !test.is_known()) want_data();
    }
  }

  void want_data() { rules_.stop(rules_.mode == Mode::structural ? Status::needs_data : Status::lost); }

  void run_loop(NodeId loop) {
    const auto& note = outline_.notes[loop];
    const NodeId limit = g_[loop].in[op::While::count];
    const NodeId test = g_[loop].in[op::While::test];
    const Element count = limit == no_node ? Element{INT64_MAX} : tensors_.scalar(limit);
    for (const NodeId state : note.states) value(state) = value(initial_of(g_, state));
    std::vector<std::vector<Element>> stacks(note.results.size());
    std::vector<Array> next(note.states.size());
    Element trips;
    for (; is_running(); ++trips.bits) {
      const Element goes_on = test == no_node ? Element{1} : tensors_.scalar(test);
      if ((count.is_known() && trips.bits >= count.bits) || (goes_on.is_known() && goes_on.bits == 0)) break;
      trips.certainty = std::max({trips.certainty, count.certainty, goes_on.certainty});
      if (!trips.is_known() || (!trips.is_fixed() && rules_.untaken_sides > 0 && trips.bits >= most_untaken_trips)) {
        trips = Element::unknown();
        run_for_ever(loop);
        break;
      }
      run_trip(loop, Element{trips.bits}, next);
      if (is_running()) push_stacks(note.results, stacks);
      for (std::size_t k = 0; k < next.size(); ++k) value(note.states[k]) = std::move(next[k]);
    }
    for (std::size_t k = 0; k < stacks.size(); ++k) finish(note.results[k], trips, stacks[k]);
  }

  void run_trip(NodeId loop, const Element& counter, std::vector<Array>& next) {
    const auto& states = outline_.notes[loop].states;
    value(g_.counter_of(loop)) = Array(1, counter);
    run_region(g_.region_of(loop));
    for (std::size_t k = 0; k < states.size(); ++k) next[k] = value(next_of(g_, states[k]));
  }

  void push_stacks(const interpreter::LateVector<Index, NodeId>& results, std::vector<std::vector<Element>>& stacks) {
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (!g_.is<op::Stack>(results[k])) continue;
      const Array& row = value(g_[results[k]].in[op::Stack::value]);
      for (Int at = 0; at < row.size(); ++at) stacks[k].push_back(row[at]);
    }
  }

  void finish(NodeId result, const Element& trips, const std::vector<Element>& stack) {
    if (g_.is<op::Final>(result))
      value(result) = value(g_[result].in[op::Final::state]);
    else if (g_.is<op::Trips>(result))
      value(result) = Array(1, trips);
    else if (g_.is<op::Stack>(result) && trips.is_known())
      value(result) = Array(stack);
    else
      want_data();
  }

  /// Makes the states cover any number of further trips. A pattern that this decides is better found from the data,
  /// unless the loop runs until a derivative has settled.
  void run_for_ever(NodeId loop) {
    const auto& note = outline_.notes[loop];
    const bool settles = outline_.notes[g_[loop].in[op::While::test]].is_seeded;
    if (rules_.mode == Mode::structural && note.is_seeded && !settles) return want_data();
    Int budget = Int{1} << 22;
    for (const NodeId state : note.states) budget += 256 * value(state).size();
    std::vector<Array> next(note.states.size());
    for (bool grows = true; grows && is_running();) {
      if (!try_trip(loop, next)) return;
      grows = false;
      const auto cover = [&](const Element& before, const Element& after) {
        const Element both = covering(before, after, budget);
        grows = grows || both != before;
        return both;
      };
      for (std::size_t k = 0; k < next.size(); ++k) {
        Array& state = value(note.states[k]);
        if (state.size() != next[k].size()) return want_data();
        state = Array::generate(state.size(), [&](Int at) { return cover(state[at], next[k][at]); });
      }
    }
  }

  /// A trip that is sure to throw is one that the program does not make.
  bool try_trip(NodeId loop, std::vector<Array>& next) {
    ++rules_.untaken_sides;
    run_trip(loop, Element::unknown(), next);
    --rules_.untaken_sides;
    if (rules_.status != Status::threw) return is_running();
    rules_.status = Status::running;
    return false;
  }

  /// `before` itself if `after` adds nothing. Once the budget is spent, what still grows takes every column.
  Element covering(const Element& before, const Element& after, Int& budget) {
    --budget;
    const Element both = rules_.either(before, after, false);
    if (both.columns == before.columns) return both;
    if (budget < 0) return Element::unknown(rules_.sets.every_column);
    const std::size_t size = rules_.sets.members(both.columns).size();
    budget -= static_cast<Int>(size);
    return size == rules_.sets.members(before.columns).size() ? before : both;
  }

  const Outline<Index>& outline_;
  const GraphView& g_;
  const InputBanks& arguments_;
  ElementRules<Index> rules_;
  TensorRules<Index> tensors_;
};

}  // namespace loopgrad::detail::sparsity
