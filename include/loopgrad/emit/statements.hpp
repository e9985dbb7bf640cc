// Writes the whole program: loops, branches, stacks and outputs round the statements that compute values.
#pragma once

#include <loopgrad/emit/prefetch.hpp>
#include <loopgrad/emit/snapshot.hpp>
#include <loopgrad/emit/spills.hpp>
#include <loopgrad/emit/threads.hpp>
#include <loopgrad/emit/values.hpp>

namespace loopgrad::detail {

/// A planned program, as a table.
struct FrozenPlan {
  Frozen<Piece, max_table_size> pieces;
  Frozen<int, max_table_size> children;
  Frozen<Site, max_table_size> sites;
  Frozen<Int, max_table_size> words;
  Frozen<const UserFunction*, max_table_size> functions;
  Frozen<int, max_table_size> chunks;  // the pieces that are outlined
  SlotCounts counts;
  int root = 0;
  int outputs = 0;  // a list with a list for each: its place, and then its extents
  int stacks = 0;
  int copies = 0;

  [[nodiscard]] constexpr bool fits() const { return pieces.fits() && children.fits() && words.fits(); }
};

struct StackNote {
  Id node;
  int room;  // the piece that says how many elements fit, if the stack grows
};

/// A finished plan, or all that is needed to go on with one.
struct Draft {
  bool is_begun = false;
  bool is_finished = false;
  FrozenPlan plan;
  FrozenGraph graph;
  Snapshot<Piece, Site, Slot, Hold, Pending, StackNote> state;

  [[nodiscard]] constexpr bool fits() const { return plan.fits() && graph.nodes.fits() && state.fits(); }
};

class ProgramWriter : ValueWriter {
 public:
  constexpr ProgramWriter(Graph& graph, const Schedule& schedule, const Uses& uses, const FrozenRecording& recording)
      : ValueWriter(graph, schedule, uses, recording),
        steps_(schedule.steps.items),
        step_count_(schedule.steps.size),
        links_(schedule.links.items),
        has_constructs_(schedule.links.size != 0),
        live_(schedule.live.items) {}

  template <class Archive>
  constexpr void carry(Archive& archive) {
    ValueWriter::carry(archive);
    archive(loop_depth_, starts_, blocks_, outputs_, stacks_);
  }

  /// Writes as much as surely fits in one constant expression, and returns whether that was all.
  constexpr bool write_part() {
    constexpr int cost_of_tensor = 60;
    for (int budget = 9000; step < step_count_ && (--budget > 0 || !is_empty()); ++step)
      if (const Id node = steps_[step].node; steps_[step].kind != StepKind::value || g.nodes.items[node].shape != 0 ||
                                             g.nodes.items[node].op < code<op::CheckIndex>) {
        write_step(steps_[step]), budget -= cost_of_tensor;
      } else if (!use(node).lazy)
        home(node) = name(g.nodes.items[node].type, scalar_operation(node));
    return step == step_count_;
  }

  constexpr void finish(FrozenPlan& plan) {
    plan.root = finish_block(0);
    plan.outputs = pieces.node(code<op::List>, outputs_);
    plan.pieces.fill(pieces.pieces);
    plan.children.fill(pieces.children);
    plan.sites.fill(sites);
    plan.chunks.fill(pieces.outlined);
    plan.counts = slots.counts;
    plan.counts.stacks = stacks_.size;
    plan.counts.is_long =
        has_constructs_ ||
        plan.counts.of(Storage::heap, Type::float32) + plan.counts.of(Storage::heap, Type::float64) > 1;
    plan.copies = copies;
  }

 private:
  struct Transfer {
    int to;
    int from;
  };

  constexpr void write_step(const Step& now) {
    const bool is_boundary = now.kind != StepKind::value && now.kind != StepKind::push;
    if (is_boundary) flush();
    switch (now.kind) {
      case StepKind::value:
        if (const int hint = loop_depth_ == 0 ? 0 : Prefetch(*this, now.node).statement()) statements.push(hint);
        if (!use(now.node).lazy) compute_value(now.node);
        if (use(now.node).long_sum != 0 && !g.is<op::State>(now.node)) spill_after(*this, now.node);
        break;
      case StepKind::start:
        start_state(now.node);
        break;
      case StepKind::open:
        open(now.node);
        break;
      case StepKind::end:
        g.is<op::While>(now.node) ? end_body(now.node) : end_branch(now.node, now.region);
        break;
      case StepKind::close:
        g.is<op::While>(now.node) ? close_loop(now.node) : close_branches(now.node);
        break;
      case StepKind::push:
        push(now.node);
        break;
      case StepKind::output:
        add_output(now.node);
        break;
    }
    if (is_boundary) flush();
    slots.release(step);
  }

  /// Calls keep the compiler's time linear, but take scalars out of registers, which a loop would feel.
  constexpr int finish_block(int begin) {
    flush();
    constexpr int longest_inline_with_loops = 512;
    const bool outlines = !has_constructs_ || statements.size - begin > longest_inline_with_loops;
    return pieces.block(statements, begin, outlines ? code<op::Outline> : code<op::Block>);
  }

  constexpr void finish_region() { blocks_.push(finish_block(starts_[starts_.size - 1])); }

  constexpr void start_state(Id state) {
    const Vertex v = g[state];
    const int close = links_[g.regions[v.region].owner].close;
    const bool is_update = v.overwriter != 0 && steps_[step].region != 0 && !use(owner_of(g, v.first)).lazy;
    home(state) = v.shape == 0 ? name(v.type, scalar(v.first)) : slots.hold(take(v.first, state, is_update), close);
  }

  constexpr void open(Id construct) {
    if (g.is<op::While>(construct)) home(counter_of(g, construct)) = slots.new_ref(Storage::scalar, Type::int64);
    for (Id outcome = links_[construct].results; outcome != 0; outcome = links_[outcome].next) {
      if (g.is<op::Stack>(outcome)) open_stack(outcome);
      if (g.is<op::Merge>(outcome) && g[outcome].shape == 0)
        home(outcome) = slots.new_ref(Storage::scalar, g[outcome].type);
    }
    if (g.is<op::While>(construct) && loop_depth_++ == 0 && suits_threads(*this, links_, live_, construct))
      threaded_region = region_of(g, construct);
    starts_.push(statements.size);
  }

  constexpr void open_stack(Id stack) {
    const Vertex v = g[stack];
    const bool is_local = slots.storage_for(stack) == Storage::local;
    const bool grows = !is_local && (v.attribute == ragged_stack || g[v.first].second != 0);
    const int index = stacks_.push({stack, grows ? name(Type::int64, scalar(g.zero)) : 0});
    if (!grows && g.regions[region_of(g, v.first)].kind == RegionKind::internal_loop)
      return settle(stack, fresh(stack, v.shape));
    settle(stack, slots.acquire(slots.storage_for(stack), v.type, v.shape));
    if (grows || is_local) return;
    const Shape shape = g.shape_of(stack);
    const Id lanes = v.attribute == stack_with_lanes_first  ? shape[1]
                     : v.attribute == stack_with_lanes_last ? shape[shape.rank - 1]
                                                            : g.one;
    emit(code<op::OpenStack>, {pieces.leaf(PieceKind::fixed, index), site(v.first), ref(stack), scalar(shape[0]),
                               scalar(element_count(g, shape, 1)), scalar(lanes)});
  }

  constexpr void push(Id stack) {
    const Vertex v = g[stack];
    const Id size = element_count(g, g.shape_of(v.second));
    Place target = row_major(g[v.second].shape, all_of(v.second));
    const Id length = g.extent(stack, 0);
    // A ragged stack's length is the final value of the state that says where each trip's part starts.
    target.offset = v.third != 0                  ? v.third
                    : v.attribute != ragged_stack ? compute<op::Mul>(g, counter_of(g, v.first), size)
                    : g.is<op::Final>(length)     ? g[length].second
                                                  : g.zero;
    int index = 0;
    while (stacks_[index].node != stack) ++index;
    if (stacks_[index].room != 0)
      statements.push(pieces.node(code<op::GrowStack>, {pieces.leaf(PieceKind::fixed, index), site(v.first), ref(stack),
                                                        stacks_[index].room, scalar(target.offset), scalar(size)}));
    add_sweep({v.second, 0, code<op::Write>, home(stack), ref(stack), target});
  }

  /// Moves tensors between slots as if all at once.
  constexpr void move_all(const Vector<Transfer>& transfers) {
    for (int k = 0; k < transfers.size; ++k) {
      const auto [to, from] = transfers[k];
      if (to == from) continue;
      bool exchanges = slots[to].storage != Storage::local;
      for (int later = k + 1; later < transfers.size; ++later)
        if (transfers[later].from == to) transfers[later].from = from, exchanges = true;
      emit(exchanges ? code<op::Exchange> : code<op::Move>,
           {slots[to].ref, slots[from].ref,
            pieces.leaf(PieceKind::fixed, slots[to].storage == Storage::local ? slots[to].fit : 0)});
    }
  }

  constexpr void end_body(Id loop) {
    Vector<Transfer> tensors;
    Vector<Transfer> scalars;
    for (Id state = links_[loop].states; state != 0; state = links_[state].next) {
      const Id next = resolved(g, g[state].second);
      if (g[state].shape != 0) {
        tensors.push({home(state), take(g[state].second, state)});
      } else if (next != state) {
        scalars.push({home(state), g.is<op::State>(next) ? name(g[next].type, scalar(next)) : scalar(next)});
      }
    }
    move_all(tensors);
    for (const auto [to, from] : scalars) emit(code<op::Assign>, {to, from});
    for (Id state = links_[loop].states; state != 0; state = links_[state].next)
      if (use(state).additions > 0) spill_whole(*this, state, g.integer(use(state).additions));
    finish_region();
  }

  constexpr void end_branch(Id cond, int branch) {
    Vector<Transfer> tensors;
    for (Id merge = links_[cond].results; merge != 0; merge = links_[merge].next) {
      const Id value = branch_value(g, merge, branch);
      if (g[merge].shape == 0) {
        emit(code<op::Assign>, {home(merge), scalar(value)});
      } else if (branch == region_of(g, cond)) {
        settle(merge, take(value, merge));
      } else {
        tensors.push({home(merge), take(value, merge)});
      }
    }
    move_all(tensors);
    finish_region();
  }

  constexpr void close_loop(Id loop) {
    const Vertex v = g[loop];
    const int counter = home(counter_of(g, loop));
    --starts_.size;
    --loop_depth_;
    const int body = blocks_[--blocks_.size];
    const int first_flush = statements.size;
    for (Id state = links_[loop].states; state != 0; state = links_[state].next)
      if (is_deferred(state))
        emit(code<op::FlushMatMul>,
             {pending(state), extent(g.extent(state, 0)), extent(g.extent(state, 1)), ref(state)});
    for (Id state = links_[loop].states; state != 0; state = links_[state].next)
      if (use(state).long_sum == state) unspill(*this, state);
    const int flushes = pieces.block(statements, first_flush);
    if (threaded_region == region_of(g, loop)) {
      statements.push(threaded_loop(*this, links_, live_, loop, body, flushes));
      threaded_region = 0;
    } else {
      emit(code<op::While>, {counter, scalar(v.first != 0 ? v.first : g.integer(INT64_MAX)),
                             scalar(v.second != 0 ? v.second : g.boolean(true)), body});
      if (pieces.pieces[flushes].count > 0) statements.push(flushes);
    }
    for (Id outcome = links_[loop].results; outcome != 0; outcome = links_[outcome].next) {
      if (g.is<op::Trips>(outcome)) home(outcome) = counter;
      if (!g.is<op::Final>(outcome)) continue;
      const int state = home(g[outcome].second);
      g[outcome].shape == 0 ? static_cast<void>(home(outcome) = state) : settle(outcome, state);
    }
  }

  constexpr void close_branches(Id cond) {
    --starts_.size;
    blocks_.size -= 2;
    emit(code<op::Cond>, {scalar(g[cond].first), blocks_[blocks_.size], blocks_[blocks_.size + 1]});
  }

  /// A sparse output that had to be computed densely keeps its rows that are not all zero.
  constexpr int compressed(Id output) {
    const int dense = slots[take(output, output)].ref;
    const int rows = slots.new_ref(Storage::rows, g[output].type);
    emit(code<op::Compress>,
         {rows, dense, scalar(g.extent(output, 0)), scalar(element_count(g, g.shape_of(output), 1))});
    return rows;
  }

  constexpr void add_output(Id node) {
    const Id owner = owner_of(g, node);
    Vector<int> children;
    if (g[node].shape == 0) {
      children.push(scalar(node));
    } else if (g.is<op::Sparse>(node) && !use(owner).by_rows) {
      children.push(compressed(node));
    } else {
      children.push(slots[slots.hold(take(node, use(owner).by_rows ? owner : node), step_count_)].ref);
    }
    for (Id rest = g[node].shape; rest != 0; rest = g[rest].second) children.push(scalar(g[rest].first));
    outputs_.push(pieces.node(code<op::List>, children));
  }

  const Step* steps_;
  int step_count_;
  const Links* links_;
  bool has_constructs_;
  const bool* live_;
  int loop_depth_ = 0;
  Vector<int> starts_;  // where each open construct's statements begin
  Vector<int> blocks_;
  Vector<int> outputs_;
  Vector<StackNote> stacks_;
};

/// One more part of the program, after those in `before`.
constexpr Draft write_program(const FrozenGraph& graph, const Schedule& schedule, const Uses& uses,
                              const FrozenRecording& recording, const Draft& before) {
  Graph g = (before.is_begun ? before.graph : graph).thawed();
  ProgramWriter writer(g, schedule, uses, recording);
  if (before.is_begun) {
    Loader loader(before.state);
    writer.carry(loader);
  }
  Draft draft;
  draft.is_begun = true;
  draft.is_finished = writer.write_part();
  if (draft.is_finished) {
    writer.finish(draft.plan);
    draft.plan.stacks = graph.stacks;
    draft.plan.words = graph.words;
    draft.plan.functions = graph.functions;
  } else {
    draft.graph.nodes.fill(g.nodes);
    draft.graph.regions.fill(g.regions);
    writer.carry(draft.state);
  }
  return draft;
}

}  // namespace loopgrad::detail
