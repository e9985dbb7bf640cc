// Writes the statements that compute values.
#pragma once

#include <loopgrad/emit/sweep_queue.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/runtime/matrix/product.hpp>

namespace loopgrad::detail {

struct Pending {
  Id state;
  int ref;
};

class ValueWriter : public SweepQueue {
 public:
  int copies = 0;          // updates that could not work in place
  Vector<Pending> totals;  // of long sums

  using SweepQueue::SweepQueue;

  template <class Archive>
  constexpr void carry(Archive& archive) {
    SweepQueue::carry(archive);
    archive(copies, pending_, totals, product_totals_);
    for (int& piece : scratch_) archive(piece);
  }

  constexpr void settle(Id node, int slot) { home(node) = slots.hold(slot, slots.lifetime(node, step)); }

  /// A slot for a node like `kind`, with room for `shape`.
  constexpr int fresh(Id kind, Id shape) {
    const int slot = slots.hold(slots.acquire(slots.storage_for(kind), g[kind].type, shape), step);
    if (slots[slot].storage != Storage::heap) return slot;
    Vector<int> children;
    children.push(site(kind));
    children.push(slots[slot].ref);
    for (; shape != 0; shape = g[shape].second) children.push(scalar(g[shape].first));
    statements.push(pieces.node(code<op::Reserve>, children));
    return slot;
  }

  /// A slot for a node like `kind` that holds `value`: its own if nothing needs it later, and otherwise a copy.
  constexpr int take(Id value, Id kind, bool is_update = false) {
    const Id owner = owner_of(g, value);
    if (may_take(owner, kind) && slots.final_reads(owner, step) == 1) return keep(home(owner)), home(owner);
    if (is_update && filling(locate(value, all_of(value))) == 0) ++copies;
    const int slot = fresh(kind, g[value].shape);
    if (use(kind).by_rows) return emit(code<op::CopyRows>, {slots[slot].ref, ref(owner)}), slot;
    add_sweep({value, 0, code<op::Write>, slot, slots[slot].ref, row_major(g[value].shape, all_of(value))});
    return slot;
  }

  constexpr void compute_value(Id node) {
    const Vertex v = g[node];
    if (has_trait(v.op, trait::elementwise)) return store(node);
    if (has_trait(v.op, trait::update))
      return v.shape == 0 ? add_reduction(node, combination(v), v.first, v.third) : change(node);
    if (has_trait(v.op, trait::routine)) return call_routine(node);
    switch (v.op) {
      case code<op::View>:
        if (v.shape != 0) return store(node);
        if (is_waiting(locate(v.first, map_of(g, node)).owner)) flush();
        home(node) = name(v.type, load(node));
        return;
      case code<op::Zeros>:
        if (!use(node).by_rows) return store(node);
        settle(node, fresh(node, v.shape));
        return emit(code<op::ClearRows>, {ref(node), scalar(element_count(g, g.shape_of(node), 1))});
      case code<op::Iota>:
        settle(node, fresh(node, v.shape));
        return emit(code<op::Iota>, {ref(node), scalar(g.extent(node, 0))});
      case code<op::Input>:
        if (v.shape != 0) home(node) = slots.borrowed(Storage::input_tensor, v.type, v.attribute);
        return;
      case code<op::Table>:
        home(node) = slots.borrowed(Storage::table, v.type, v.attribute);
        return;
      case code<op::MatMul>:
        return multiply(node);
      case code<op::Pack>:
        return pack(node);
      default:
        return;
    }
  }

  /// The piece that holds what a deferred state has pending.
  constexpr int pending(Id state) {
    for (const Pending& entry : pending_)
      if (entry.state == state) return entry.ref;
    return pending_[pending_.push({state, slots.new_ref(Storage::deferred, g[state].type)})].ref;
  }

  [[nodiscard]] constexpr bool is_deferred(Id node) const {
    return use(node).deferred && slots.storage_for(node) == Storage::heap;
  }

 private:
  constexpr bool may_take(Id owner, Id kind) {
    return g[owner].shape != 0 && !use(owner).lazy && g[owner].type == g[kind].type &&
           slots[home(owner)].storage == slots.storage_for(kind);
  }

  /// An operand's slot that the result can go to, since each element is read just where it is written; or 0.
  constexpr int slot_in_place(Id node, const SweepPlan& sweep, const Place& target) {
    int best = 0;
    for (const Place& source : sweep.sources) {
      bool suits = source.whole && may_take(source.owner, node) && slots.final_reads(source.owner, step) > 0;
      for (const Place& other : sweep.sources)
        suits = suits && (other.owner != source.owner || has_layout(g, g.shape_of(node), other, target));
      // A loop's state has a second holder, and the next state is best made where it must end up.
      if (suits && (best == 0 || slots[home(source.owner)].holders > slots[best].holders)) best = home(source.owner);
    }
    return best;
  }

  /// The slot of a small state that `node` replaces, if the trip is done with it; or 0. Large ones change places
  /// instead.
  constexpr int slot_of_spent_state(Id node) {
    const Id state = slots.storage_for(node) == Storage::local ? slots.spent_state(node, step) : 0;
    return state != 0 && slots[home(state)].holders == 1 ? home(state) : 0;
  }

  constexpr void store(Id node) {
    SweepLine line{node, node, code<op::Write>, 0, 0, row_major(g[node].shape, all_of(node)), true, false, false};
    SweepPlan alone(*this, node);
    alone.add(line);
    line.slot = slot_of_spent_state(node);
    if (line.slot == 0) line.slot = slot_in_place(node, alone, line.target);
    if (line.slot == 0) {
      line.slot = fresh(node, g[node].shape);
      line.reserve = slots[line.slot].storage == Storage::heap ? statements.size : 0;
    }
    settle(node, line.slot);
    line.base = ref(node);
    add_sweep(line);
  }

  [[nodiscard]] static constexpr int combination(const Vertex& v) {
    if (v.op == code<op::Write> || (v.attribute & fresh_bit) != 0) return code<op::Write>;
    if (v.op == code<op::MinInto>) return code<op::Min>;
    return v.op == code<op::MaxInto> || v.type == Type::boolean ? code<op::Max> : code<op::Add>;
  }

  constexpr void change(Id node) {
    const Vertex v = g[node];
    settle(node, use(node).starts_blank ? fresh(node, v.shape) : take(v.first, node, true));
    const IndexMap map = map_of(g, node);
    const bool by_rows = use(node).by_rows;
    const Place target = row_major(v.shape, map, by_rows ? 1 : 0);
    const int base_piece =
        by_rows ? pieces.node(code<op::MakeRow>, {ref(node), scalar(map.start[0]),
                                                  pieces.leaf(PieceKind::fixed, g.static_size(g[v.shape].second))})
                : ref(node);
    // A new row may move the others.
    if (by_rows) flush();
    add_sweep({v.third, node, use(node).is_tile ? code<op::Write> : combination(v), home(node), base_piece, target,
               false, use(node).is_tile});
    if (by_rows) flush();
  }

  constexpr void call_routine(Id node) {
    const Vertex v = g[node];
    settle(node, take(v.first, node));
    Vector<int> children;
    children.push(site(node));
    children.push(ref(node));
    for (const Vector<Id> arguments = g.elements(v.second); const Id argument : arguments) {
      const Place place = locate(argument, all_of(argument));
      children.push(g[argument].shape == 0 ? extent(argument) : cursor(base(place), place.offset, &g.one, 1));
    }
    emit(pieces.node(v.op, children));
  }

  /// A cursor over a product's operand, with the given axes as rows and columns.
  constexpr int matrix(Id value, int rows, int columns) {
    const Place place = locate(value, all_of(value));
    const Id strides[] = {rows == ProductSide::absent ? g.one : place.strides[rows],
                          columns == ProductSide::absent ? g.one : place.strides[columns]};
    return cursor(base(place), place.offset, strides, 2);
  }

  constexpr int scratch(Type type) {
    int& piece = scratch_[static_cast<int>(type)];
    return piece != 0 ? piece : piece = slots.new_ref(Storage::heap, type);
  }

  /// A product of floats that may be deep takes totals as well, which all share.
  constexpr void emit_product(int operation, Id node, Id depth, std::initializer_list<int> operands) {
    Vector<int> children;
    children.append(operands.begin(), static_cast<int>(operands.size()));
    if (g[node].type == Type::float32 && (!g.is<op::Constant>(depth) || g[depth].attribute > matrix::streamed_slab)) {
      if (product_totals_ == 0) product_totals_ = slots.new_ref(Storage::totals, Type::float32);
      children.push(product_totals_);
    }
    emit(pieces.node(operation, children));
  }

  constexpr void multiply(Id node) {
    const Vertex v = g[node];
    const ProductSide left = left_side(v);
    const ProductSide right = right_side(v);
    const int spent = v.third != 0 ? 0 : slot_of_spent_state(node);
    settle(node, v.third != 0 ? take(v.third, node) : spent != 0 ? spent : fresh(node, v.shape));
    const int adds = pieces.leaf(PieceKind::fixed, v.third != 0 ? 1 : 0);
    const int m = extent(side_extent(g, left, left.outer));
    const int n = extent(side_extent(g, right, right.outer));
    const Id depth = better_extent(g, side_extent(g, left, left.inner), side_extent(g, right, right.inner));
    const int k = extent(depth);
    const int a = matrix(left.value, left.outer, left.inner);
    if (g.is<op::Pack>(right.value))
      return emit_product(code<op::PackedMatMul>, node, depth, {adds, m, n, k, a, ref(right.value), ref(node)});
    const int b = matrix(right.value, right.inner, right.outer);
    if (!is_deferred(node))
      return emit_product(code<op::MatMul>, node, depth, {adds, m, n, k, a, b, ref(node), scratch(v.type)});
    Id state = node;
    while (!g.is<op::State>(state)) state = owner_of(g, g[state].third);
    emit_product(code<op::DeferMatMul>, node, depth, {pending(state), m, n, k, a, b, ref(node)});
  }

  constexpr void pack(Id node) {
    const ProductSide side = ProductSide::from_bits(g[node].first, g[node].attribute);
    settle(node, slots.acquire(Storage::heap, g[node].type, g[node].shape));
    emit(code<op::Pack>,
         {scalar(g.extent(node, 0)), scalar(g.extent(node, 1)), matrix(side.value, side.inner, side.outer), ref(node)});
  }

  Vector<Pending> pending_;
  int product_totals_ = 0;
  int scratch_[type_count]{};
};

}  // namespace loopgrad::detail
