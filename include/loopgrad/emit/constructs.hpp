// Writes loops and branches around the statements that compute values.
#pragma once

#include <loopgrad/emit/products.hpp>
#include <loopgrad/emit/spills.hpp>
#include <loopgrad/emit/stacks.hpp>
#include <loopgrad/emit/threads.hpp>
#include <loopgrad/emit/walks.hpp>

namespace loopgrad::detail::writer {

/// The statements from `begin` on. Calls keep the compiler's time linear, but take scalars out of registers, which a
/// loop would feel.
constexpr PieceId finish_block(Writer& w, int begin) {
  constexpr int longest_inline_with_loops = 512;
  flush(w);
  const bool outlines = w.schedule.links.size == 0 || w.state.statements.size - begin > longest_inline_with_loops;
  return w.pieces.block(w.state.statements, begin, outlines ? code<op::Outline> : code<op::Block>);
}

constexpr void finish_region(Writer& w) {
  w.state.blocks.push(finish_block(w, w.state.starts[w.state.starts.size - 1]));
}

constexpr void start_state(Writer& w, NodeId state) {
  const Vertex v = w.g[state];
  const NodeId initial = v.in[op::State::initial];
  if (v.shape == no_axes) {
    const PieceId name = named(w, v.type, scalar(w, initial));
    w.state.names[state] = name;
    return;
  }
  const bool is_update =
      v.overwriter != no_node && w.region_at(w.state.step) != root_region && !w.use(owner_of(w.g, initial)).is_lazy;
  const NodeId loop = w.g.parent_of(state);
  const SlotId start = ShortWalk(w, loop).gathers() ? fresh(w, state, v.shape) : take(w, initial, state, is_update);
  const SlotId slot = hold(w, start, w.links(loop).close);
  w.state.homes[state] = slot;
}

constexpr void open_construct(Writer& w, NodeId construct) {
  const Graph& g = w.g;
  State& state = w.state;
  const bool is_loop = g.is<op::While>(construct);
  if (is_loop) state.names[g.counter_of(construct)] = new_ref(w, Storage::scalar, Type::int64);
  for (NodeId result = w.links(construct).results; result != no_node; result = w.links(result).next) {
    if (g.is<op::Stack>(result)) open_stack(w, result);
    if (g.is<op::Merge>(result) && g[result].shape == no_axes)
      state.names[result] = new_ref(w, Storage::scalar, g[result].type);
  }
  if (is_loop && state.loop_depth++ == 0 && suits_threads(w, construct)) state.threaded_region = g.region_of(construct);
  state.starts.push(state.statements.size);
}

struct Transfer {
  SlotId to;
  SlotId from;
};

/// Moves tensors between slots as if all at once.
constexpr void move_all(Writer& w, Table<Transfer>& transfers) {
  for (int k = 0; k < transfers.size; ++k) {
    const auto [to, from] = transfers[k];
    if (to == from) continue;
    const bool is_local = w.slot(to).storage == Storage::local;
    bool exchanges = !is_local;
    for (int later = k + 1; later < transfers.size; ++later)
      if (transfers[later].from == to) {
        transfers[later].from = from;
        exchanges = true;
      }
    append(w, exchanges ? code<op::Exchange> : code<op::Move>,
           {w.slot(to).ref, w.slot(from).ref, w.pieces.fixed(is_local ? w.slot(to).fit : 0)});
  }
}

constexpr void end_body(Writer& w, NodeId loop) {
  Builder& g = w.g;
  Table<Transfer> tensors;
  Table<Companion> scalars;
  for (NodeId state = w.links(loop).states; state != no_node; state = w.links(state).next) {
    const NodeId next = g.resolved(next_of(g, state));
    if (g[state].shape != no_axes)
      tensors.push({w.home(state), take(w, next_of(g, state), state)});
    else if (next != state)
      scalars.push({state, g.is<op::State>(next) ? named(w, g[next].type, scalar(w, next)) : scalar(w, next)});
  }
  move_all(w, tensors);
  for (const auto [state, next] : scalars) append(w, assignment(w, w.state.names[state], next));
  for (NodeId state = w.links(loop).states; state != no_node; state = w.links(state).next)
    if (w.use(state).additions > 0) spill_whole(w, state, g.integer(w.use(state).additions));
  finish_region(w);
}

constexpr void end_branch(Writer& w, NodeId cond, RegionId branch) {
  const Graph& g = w.g;
  Table<Transfer> tensors;
  for (NodeId merged = w.links(cond).results; merged != no_node; merged = w.links(merged).next) {
    const NodeId value = branch_value(g, merged, branch);
    if (g[merged].shape == no_axes)
      append(w, code<op::Assign>, {w.state.names[merged], scalar(w, value)});
    else if (branch == g.region_of(cond))
      settle(w, merged, take(w, value, merged));
    else
      tensors.push({w.home(merged), take(w, value, merged)});
  }
  move_all(w, tensors);
  finish_region(w);
}

/// What completes the sums of a loop once its trips are over.
constexpr PieceId loop_epilogue(Writer& w, NodeId loop) {
  const int begin = w.state.statements.size;
  for (NodeId state = w.links(loop).states; state != no_node; state = w.links(state).next)
    if (is_deferred(w, state)) flush_products(w, state);
  for (NodeId state = w.links(loop).states; state != no_node; state = w.links(state).next)
    if (w.use(state).long_sum == state) unspill(w, state);
  return w.pieces.block(w.state.statements, begin);
}

constexpr void place_results(Writer& w, NodeId loop) {
  const Graph& g = w.g;
  Table<PieceId, NodeId>& names = w.state.names;
  for (NodeId result = w.links(loop).results; result != no_node; result = w.links(result).next) {
    if (g.is<op::Stack>(result)) continue;
    const NodeId source = g.is<op::Trips>(result) ? g.counter_of(loop) : g[result].in[op::Final::state];
    if (g[result].shape == no_axes)
      names[result] = PieceId{names[source]};
    else
      settle(w, result, w.home(source));
  }
}

constexpr void finish_loop(Writer& w, NodeId loop) {
  Builder& g = w.g;
  State& state = w.state;
  state.starts.pop();
  --state.loop_depth;
  const PieceId body = state.blocks.pop();
  const PieceId epilogue = loop_epilogue(w, loop);
  if (state.threaded_region == g.region_of(loop)) {
    state.statements.push(threaded_loop(w, loop, body, epilogue));
    state.threaded_region = root_region;
  } else {
    const NodeId count = g[loop].in[op::While::count];
    const NodeId test = g[loop].in[op::While::test];
    if (const PieceId walk = ShortWalk(w, loop).statement())
      append(w, walk);
    else
      append(w, code<op::While>,
             {state.names[g.counter_of(loop)], scalar(w, count != no_node ? count : g.integer(INT64_MAX)),
              scalar(w, test != no_node ? test : g.boolean(true)), body});
    if (w.pieces[epilogue].count > 0) state.statements.push(epilogue);
  }
  place_results(w, loop);
}

constexpr void finish_cond(Writer& w, NodeId cond) {
  w.state.starts.pop();
  const PieceId if_false = w.state.blocks.pop();
  const PieceId if_true = w.state.blocks.pop();
  append(w, code<op::Cond>, {scalar(w, w.g[cond].in[op::Cond::test]), if_true, if_false});
}

}  // namespace loopgrad::detail::writer
