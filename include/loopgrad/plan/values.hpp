// Writes the statements that compute values.
#pragma once

#include <loopgrad/graph/products.hpp>
#include <loopgrad/plan/sweeps.hpp>

namespace loopgrad::detail {

class ValueWriter : public TreeWriter {
 public:
  Vector<int> statements;
  int step = 0;
  int copies = 0;  // updates that could not work in place

  using TreeWriter::TreeWriter;

  constexpr void emit(int operation, std::initializer_list<int> children) {
    statements.push(pieces.node(operation, children));
  }

  /// A new scalar that holds `tree`.
  constexpr int name(Type type, int tree) {
    const int children[] = {slots.new_ref(Storage::scalar, type), tree};
    return statements.push(pieces.node(code<op::Assign>, children, 2)), children[0];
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
    if (may_take(owner, kind) && slots.final_reads(owner, step) == 1) return home(owner);
    if (is_update && filling(locate(value, all_of(value))) == 0) ++copies;
    const int slot = fresh(kind, g[value].shape);
    if (use(kind).by_rows) return emit(code<op::CopyRows>, {slots[slot].ref, ref(owner)}), slot;
    const Place target = row_major(g[value].shape, all_of(value));
    statements.push(SweepPlan(*this, value, false).statement(code<op::Write>, slots[slot].ref, &target));
    return slot;
  }

  constexpr void compute_value(Id node) {
    const Vertex v = g[node];
    if (has_trait(v.op, trait::elementwise)) return store(node);
    if (has_trait(v.op, trait::update)) return v.shape == 0 ? reduce_to_scalar(node) : change(node);
    if (has_trait(v.op, trait::routine)) return call_routine(node);
    switch (v.op) {
      case code<op::View>:
        return v.shape == 0 ? static_cast<void>(home(node) = name(v.type, load(node))) : store(node);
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
  struct Pending {
    Id state;
    int ref;
  };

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
        suits = suits && (other.owner != source.owner || sweep.has_layout(other, target));
      // A loop's state has a second holder, and the next state is best made where it must end up.
      if (suits && (best == 0 || slots[home(source.owner)].holders > slots[best].holders)) best = home(source.owner);
    }
    return best;
  }

  constexpr void store(Id node) {
    SweepPlan sweep(*this, node, true);
    const Place target = row_major(g[node].shape, all_of(node));
    const int slot = slot_in_place(node, sweep, target);
    settle(node, slot != 0 ? slot : fresh(node, g[node].shape));
    statements.push(sweep.statement(code<op::Write>, ref(node), &target));
  }

  [[nodiscard]] static constexpr int combination(const Vertex& v) {
    if (v.op == code<op::Write> || (v.attribute & fresh_bit) != 0) return code<op::Write>;
    if (v.op == code<op::MinInto>) return code<op::Min>;
    return v.op == code<op::MaxInto> || v.type == Type::boolean ? code<op::Max> : code<op::Add>;
  }

  constexpr void reduce_to_scalar(Id node) {
    const Vertex v = g[node];
    home(node) = name(v.type, scalar(v.first));
    statements.push(SweepPlan(*this, v.third, false).statement(combination(v), home(node), nullptr));
  }

  constexpr void change(Id node) {
    const Vertex v = g[node];
    settle(node, use(node).starts_blank ? fresh(node, v.shape) : take(v.first, node, true));
    const IndexMap map = map_of(g, node);
    const bool by_rows = use(node).by_rows;
    const Place target = row_major(v.shape, map, by_rows ? 1 : 0);
    const int base_piece = by_rows ? pieces.node(code<op::MakeRow>, {ref(node), scalar(map.start[0])}) : ref(node);
    statements.push(SweepPlan(*this, v.third, false)
                        .statement(use(node).is_tile ? code<op::Write> : combination(v), base_piece, &target));
  }

  constexpr void call_routine(Id node) {
    const Vertex v = g[node];
    settle(node, take(v.first, node));
    Vector<int> children;
    children.push(site(node));
    children.push(ref(node));
    for (const Vector<Id> arguments = g.elements(v.second); const Id argument : arguments) {
      const Place place = locate(argument, all_of(argument));
      children.push(g[argument].shape == 0 ? scalar(argument) : cursor(base(place), place.offset, &g.one, 1));
    }
    statements.push(pieces.node(v.op, children));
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

  constexpr void multiply(Id node) {
    const Vertex v = g[node];
    const ProductSide left = left_side(v);
    const ProductSide right = right_side(v);
    settle(node, v.third != 0 ? take(v.third, node) : fresh(node, v.shape));
    const int adds = pieces.leaf(PieceKind::fixed, v.third != 0 ? 1 : 0);
    const int m = extent(side_extent(g, left, left.outer));
    const int n = extent(side_extent(g, right, right.outer));
    const int k = extent(better_extent(g, side_extent(g, left, left.inner), side_extent(g, right, right.inner)));
    const int a = matrix(left.value, left.outer, left.inner);
    if (g.is<op::Pack>(right.value))
      return emit(code<op::PackedMatMul>, {adds, m, n, k, a, ref(right.value), ref(node)});
    const int b = matrix(right.value, right.inner, right.outer);
    if (!is_deferred(node)) return emit(code<op::MatMul>, {adds, m, n, k, a, b, ref(node), scratch(v.type)});
    Id state = node;
    while (!g.is<op::State>(state)) state = owner_of(g, g[state].third);
    emit(code<op::DeferMatMul>, {pending(state), m, n, k, a, b, ref(node)});
  }

  constexpr void pack(Id node) {
    const ProductSide side = ProductSide::from_bits(g[node].first, g[node].attribute);
    settle(node, slots.acquire(Storage::heap, g[node].type, g[node].shape));
    emit(code<op::Pack>,
         {scalar(g.extent(node, 0)), scalar(g.extent(node, 1)), matrix(side.value, side.inner, side.outer), ref(node)});
  }

  Vector<Pending> pending_;
  int scratch_[type_count]{};
};

}  // namespace loopgrad::detail
