// Writes the derived graph as trees, with no planning: a value has a name only if it is shared or is a step of its own.
#pragma once

#include <loopgrad/emit/pieces.hpp>
#include <loopgrad/passes/simplify.hpp>

namespace loopgrad::detail {

/// What the printers know about a name.
struct NameNote {
  int extents;  // a list of fixed extents, with -1 for a run-time one
  Site site;
};

struct FrozenDescription {
  Frozen<Piece, max_table_size> pieces;
  Frozen<int, max_table_size> children;
  Frozen<NameNote, max_table_size> names;
  int root = 0;
};

/// The trees are
///   Block<statements..., List<results...>>
///   Assign<Ref, tree>
///   While<counter, count, test, List<State<Ref, initial>...>, Block>, whose results are the next states
///   Cond<test, Block, Block>
/// and what a loop or branch gives follows it: Final<state>, Trips<counter>, Stack<value>, Merge<test, a, b>.
class Describer {
 public:
  constexpr Describer(const FrozenGraph& graph, const FrozenRecording& recording)
      : graph_(graph),
        entries_(recording.entries.items),
        pieces_(2 * graph.nodes.size),
        uses_(graph.nodes.size),
        trees_(graph.nodes.size),
        depths_(graph.nodes.size) {
    nodes_.append(graph.nodes.items, graph.nodes.size);
    for (Vertex& v : nodes_)
      if (v.op < code<op::CheckIndex> && v.op != code<op::Sparse>) strip(v);
  }

  constexpr FrozenDescription run() {
    Vector<Id> outputs;
    outputs.append(graph_.outputs.items, graph_.outputs.size);
    for (const Id output : outputs) count_use(output, 0);
    while (pending_.size > 0) count_operands(pending_.items[--pending_.size]);
    FrozenDescription description;
    description.root = block(0, outputs);
    description.pieces.fill(pieces_.pieces);
    description.children.fill(pieces_.children);
    description.names.fill(names_);
    return description;
  }

 private:
  static constexpr int deepest_tree = 5;

  /// Whether its extents are not those of an operand.
  static constexpr bool states_shape(int operation) {
    return operation == code<op::View> || operation == code<op::Reshape> || operation == code<op::Zeros> ||
           operation == code<op::Iota>;
  }

  /// A use from another region counts twice, so that the value is named where it is computed.
  constexpr void count_use(Id node, int region) {
    while (nodes_.items[node].op == code<op::Identity>) node = nodes_.items[node].first;
    if (const Vertex& v = nodes_.items[node]; v.op == code<op::List>)
      return node == 0 ? void() : (count_use(v.first, region), count_use(v.second, region));
    if (uses_.items[node] == 0) pending_.push(node);
    uses_.items[node] += nodes_.items[node].region == region ? 1 : 2;
  }

  constexpr void count_operands(Id node) {
    const Vertex& v = nodes_.items[node];
    if (v.op == code<op::Input>) return;
    count_use(v.first, v.region), v.second == 0 ? void() : count_use(v.second, v.region),
        v.third == 0 ? void() : count_use(v.third, v.region),
        states_shape(v.op) ? count_use(v.shape, v.region) : void();
  }

  constexpr int fixed(Int value) { return pieces_.leaf(PieceKind::fixed, value); }

  constexpr int new_name(Id node) {
    const Vertex& v = nodes_.items[node];
    Vector<int> extents;
    for (Id rest = v.shape; rest != 0; rest = nodes_[rest].second) {
      const Vertex& extent = nodes_[nodes_[rest].first];
      extents.push(fixed(extent.op == code<op::Constant> ? extent.attribute : -1));
    }
    const int index = names_.push({pieces_.node(code<op::List>, extents), entries_[v.site].site});
    return trees_[node] = pieces_.leaf(PieceKind::ref, index, v.type, v.shape == 0 ? Storage::scalar : Storage::heap);
  }

  constexpr int tree(Id node) {
    while (nodes_.items[node].op == code<op::Identity>) node = nodes_.items[node].first;
    if (trees_.items[node] == 0) trees_.items[node] = leaf(node);
    return depth_ = depths_.items[node] > depth_ ? depths_.items[node] : depth_, trees_.items[node];
  }

  constexpr int leaf(Id node) {
    const Vertex& v = nodes_[node];
    if (v.op == code<op::Constant>) return pieces_.leaf(PieceKind::constant, v.attribute, v.type);
    if (v.op == code<op::Table>) return pieces_.leaf(PieceKind::ref, v.attribute, v.type, Storage::table);
    if (v.op == code<op::Input>) return input(node);
    // Only an extent that is no node of any region is left.
    return v.op == code<op::List> ? list(node) : new_name(node);
  }

  /// Arguments are numbered as the recording lists them, a group's members one by one.
  constexpr int input(Id node) {
    const Vertex& v = nodes_[node];
    for (Id owner = node + 1; v.first != 0 && owner < nodes_.size; ++owner) {
      if (nodes_[owner].op != code<op::Input> || nodes_[owner].shape == 0) continue;
      int axis = 0;
      for (Id rest = nodes_[owner].shape; rest != 0; rest = nodes_[rest].second, ++axis)
        if (nodes_[rest].first == node) return pieces_.node(code<op::Input>, {tree(owner), fixed(axis)});
    }
    return pieces_.leaf(PieceKind::ref, v.site - 1, v.type,
                        v.shape == 0 ? Storage::input_scalar : Storage::input_tensor);
  }

  constexpr int list(Id items) {
    Vector<int> children;
    for (; items != 0; items = nodes_[items].second) children.push(tree(nodes_[items].first));
    return pieces_.node(code<op::List>, children);
  }

  constexpr Id counter(Id loop) { return graph_.regions.items[nodes_[loop].attribute].counter; }

  constexpr int operation(const Vertex& v) {
    if (v.op == code<op::Final> || v.op == code<op::Stack>) return pieces_.node(v.op, {tree(v.second)});
    if (v.op == code<op::Trips>) return pieces_.node(v.op, {tree(counter(v.first))});
    int children[6]{};
    int count = 0;
    if (has_trait(v.op, trait::typed)) children[count++] = pieces_.leaf(PieceKind::constant, 0, v.type);
    for (const Id operand : {v.op == code<op::Merge> ? nodes_[v.first].first : v.first, v.second, v.third})
      if (operand != 0) children[count++] = nodes_.items[operand].op == code<op::List> ? list(operand) : tree(operand);
    if (states_shape(v.op)) children[count++] = list(v.shape);
    if (v.attribute != 0 || v.op == code<op::View> || has_trait(v.op, trait::update))
      children[count++] = fixed(v.attribute);
    return pieces_.node(v.op, children, count);
  }

  /// The live nodes of a region, last first.
  constexpr Vector<Id> members(int region) const {
    Vector<Id> found;
    for (Id node = graph_.regions.items[region].last; node != 0; node = nodes_.items[node].previous)
      if (uses_.items[node] != 0) found.push(node);
    return found;
  }

  constexpr int loop(Id node) {
    const Vertex& v = nodes_[node];
    const int trip = new_name(counter(node));
    const Vector<Id> body = members(static_cast<int>(v.attribute));
    Vector<int> states;
    Vector<Id> next;
    for (int k = body.size - 1; k >= 0; --k) {
      if (nodes_[body[k]].op != code<op::State>) continue;
      states.push(pieces_.node(code<op::State>, {new_name(body[k]), tree(nodes_[body[k]].first)}));
      next.push(nodes_[body[k]].second);
    }
    const int count = v.first != 0 ? tree(v.first) : pieces_.leaf(PieceKind::constant, INT64_MAX, Type::int64);
    const int test = v.second != 0 ? tree(v.second) : pieces_.leaf(PieceKind::constant, 1, Type::boolean);
    return pieces_.node(
        v.op, {trip, count, test, pieces_.node(code<op::List>, states), block(static_cast<int>(v.attribute), next)});
  }

  constexpr int branches(const Vertex& v) {
    const auto first = static_cast<int>(v.attribute);
    return pieces_.node(v.op, {tree(v.first), block(first, {}), block(first + 1, {})});
  }

  constexpr void write(Id node) {
    const Vertex& v = nodes_.items[node];
    if (trees_.items[node] != 0 || v.op == code<op::Input> || v.op == code<op::Table>) return;
    if (v.op == code<op::While> || v.op == code<op::Cond>) {
      const int construct = v.op == code<op::While> ? loop(node) : branches(v);
      return void(statements_.push(construct));
    }
    depth_ = 0;
    const int value = operation(v);
    const bool is_step = !has_trait(v.op, trait::elementwise) && !states_shape(v.op) && v.op != code<op::Sparse>;
    if (is_step || uses_.items[node] > 1 || depth_ >= deepest_tree) {
      statements_.push(pieces_.node(code<op::Assign>, {new_name(node), value}));
    } else {
      trees_.items[node] = value, depths_.items[node] = depth_ + 1;
    }
  }

  constexpr int block(int region, const Vector<Id>& results) {
    const int begin = statements_.size;
    const Vector<Id> live = members(region);
    for (int k = live.size - 1; k >= 0; --k) write(live.items[k]);
    Vector<int> values;
    for (const Id value : results) values.push(tree(value));
    statements_.push(pieces_.node(code<op::List>, values));
    return pieces_.block(statements_, begin);
  }

  const FrozenGraph& graph_;
  const Entry* entries_;
  Vector<Vertex> nodes_;
  Pieces pieces_;
  Vector<int> uses_;
  Vector<int> trees_;
  Vector<int> depths_;
  Vector<Id> pending_;
  Vector<int> statements_;
  Vector<NameNote> names_;
  int depth_ = 0;  // of the deepest operand so far
};

/// A description cut to size.
template <int PieceCount, int ChildCount, int NameCount>
struct DescriptionTable {
  Piece pieces[PieceCount]{};
  int children[ChildCount + 1]{};
  NameNote names[NameCount + 1]{};
  int root;

  constexpr explicit DescriptionTable(const FrozenDescription& description) : root(description.root) {
    for (int k = 0; k < PieceCount; ++k) pieces[k] = description.pieces.items[k];
    for (int k = 0; k < ChildCount; ++k) children[k] = description.children.items[k];
    for (int k = 0; k < NameCount; ++k) names[k] = description.names.items[k];
  }
};

}  // namespace loopgrad::detail
