// Writes a graph as trees, with no planning: a value has a name only if it is shared or is a step of its own.
#pragma once

#include <loopgrad/emit/pieces.hpp>
#include <loopgrad/passes/simplify.hpp>
#include <loopgrad/trace/recording.hpp>

namespace loopgrad::detail {

/// What the printers know about a name.
struct NameNote {
  PieceId extents;  // a list of fixed extents, with -1 for a run-time one
  StoredSite site;
};

/// The trees are
///   Block<statements..., List<results...>>
///   Assign<Ref, tree>
///   While<counter, count, test, List<State<Ref, initial>...>, Block>, whose results are the next states
///   Cond<test, Block, Block>
/// and what a loop, branch or call gives follows it: Final<state>, Trips<counter>, Stack<value>, Merge<test, a, b> and
/// Result<call, position>.
struct FrozenDescription {
  Pieces pieces;
  Table<NameNote> names;
  Table<PieceId> statements;  // of the blocks that are open
  PieceId root = no_piece;
};

class Describer {
 public:
  constexpr Describer(FrozenDescription& description, const Graph& graph, const FrozenRecording& recording)
      : description_(description),
        pieces_(description.pieces),
        entries_(recording.entries.items),
        uses_(graph.nodes.size),
        trees_(graph.nodes.size),
        depths_(graph.nodes.size) {
    g_ = graph;
    for (Vertex& v : g_.nodes)
      if ((v.traits & trait::elementwise) == 0U && v.op != code<op::Sparse>) lower(v);
  }

  constexpr void run() {
    for (const NodeId output : g_.outputs) count_use(output, root_region);
    while (pending_.size > 0) count_operands(pending_.items[--pending_.size]);
    description_.root = block(root_region, g_.outputs);
  }

 private:
  static constexpr int deepest_tree = 5;

  /// Whether its extents are not those of an operand.
  static constexpr bool states_shape(Opcode operation) {
    return operation == code<op::View> || operation == code<op::Reshape> || operation == code<op::Zeros> ||
           operation == code<op::Iota>;
  }

  /// A use from another region counts twice, so that the value is named where it is computed.
  constexpr void count_use(NodeId node, RegionId region) {
    while (g_.nodes.items[node].op == code<op::Identity>) node = g_.nodes.items[node].in[op::Identity::value];
    if (g_.nodes.items[node].op == code<op::List>) return count_elements(node, region);
    if (uses_.items[node] == 0) pending_.push(node);
    uses_.items[node] += g_.nodes.items[node].region == region ? 1 : 2;
  }

  constexpr void count_elements(NodeId list, RegionId region) {
    for (; list != no_node; list = g_.tail(list)) count_use(g_.head(list), region);
  }

  constexpr void count_operands(NodeId node) {
    const Vertex& v = g_.nodes.items[node];
    for (int k = 0; k < 3 && v.op != code<op::Input>; ++k)
      if (v.in[k] != no_node) count_use(v.in[k], v.region);
    if (v.shape != no_axes && states_shape(v.op)) count_use(v.shape, v.region);
  }

  constexpr PieceId new_name(NodeId node) {
    const Vertex& v = g_.nodes.items[node];
    PieceList extents;
    for (NodeId rest = v.shape; rest != no_axes; rest = g_.tail(rest))
      extents.push(pieces_.fixed(g_.is<op::Constant>(g_.head(rest)) ? g_[g_.head(rest)].attribute : -1));
    const int index = description_.names.push({pieces_.node(code<op::List>, extents), entries_[v.site].site});
    return trees_.items[node] =
               pieces_.leaf(PieceKind::ref, index, v.type, v.shape == no_axes ? Storage::scalar : Storage::heap);
  }

  constexpr PieceId tree(NodeId node) {
    while (g_.nodes.items[node].op == code<op::Identity>) node = g_.nodes.items[node].in[op::Identity::value];
    if (trees_.items[node] == no_piece) trees_.items[node] = leaf(node);
    if (depths_.items[node] > depth_) depth_ = depths_.items[node];
    return trees_.items[node];
  }

  constexpr PieceId leaf(NodeId node) {
    const Vertex& v = g_[node];
    if (v.op == code<op::Constant>) return pieces_.leaf(PieceKind::constant, v.attribute, v.type);
    if (v.op == code<op::Table>) return pieces_.leaf(PieceKind::ref, v.attribute, v.type, Storage::table);
    if (v.op == code<op::Input>) return input(node);
    // Only an extent that is no node of any region is left.
    return v.op == code<op::List> ? list(node) : new_name(node);
  }

  /// Arguments are numbered as the recording lists them, a group's members one by one.
  constexpr PieceId input(NodeId node) {
    const Vertex& v = g_[node];
    for (NodeId owner{node + 1}; is_argument_extent(v) && owner < g_.nodes.size; ++owner) {
      if (!g_.is<op::Input>(owner)) continue;
      const Shape shape = g_.shape_of(owner);
      for (int axis = 0; axis < shape.rank; ++axis)
        if (shape[axis] == node) return pieces_.node(code<op::Input>, {tree(owner), pieces_.fixed(axis)});
    }
    return pieces_.leaf(PieceKind::ref, v.site - 1, v.type,
                        v.shape == no_axes ? Storage::input_scalar : Storage::input_tensor);
  }

  constexpr PieceId list(NodeId items) {
    PieceList children;
    for (; items != no_node; items = g_.tail(items)) children.push(tree(g_.head(items)));
    return pieces_.node(code<op::List>, children);
  }

  constexpr PieceId projection(const Vertex& v) {
    const NodeId producer = v.in[AnyProjection::producer];
    switch (v.op) {
      case code<op::Final>:
        return pieces_.node(v.op, {tree(v.in[op::Final::state])});
      case code<op::Stack>:
        return pieces_.node(v.op, {tree(v.in[op::Stack::value])});
      case code<op::Trips>:
        return pieces_.node(v.op, {tree(g_.counter_of(producer))});
      case code<op::Merge>:
        return pieces_.node(v.op, {tree(g_[producer].in[op::Cond::test]), tree(v.in[op::Merge::if_true]),
                                   tree(v.in[op::Merge::if_false])});
      case code<op::Result>:
        return pieces_.node(v.op, {tree(producer), pieces_.fixed(v.attribute)});
      default:
        refuse_unknown(v.op);
        return no_piece;
    }
  }

  constexpr PieceId operation(const Vertex& v) {
    if ((v.traits & trait::projection) != 0U) return projection(v);
    PieceId children[6]{};
    int count = 0;
    if ((v.traits & trait::typed) != 0U) children[count++] = pieces_.leaf(PieceKind::constant, 0, v.type);
    for (int k = 0; k < 3; ++k)
      if (v.in[k] != no_node)
        children[count++] = g_.nodes.items[v.in[k]].op == code<op::List> ? list(v.in[k]) : tree(v.in[k]);
    if (states_shape(v.op)) children[count++] = list(v.shape);
    if ((v.attribute != 0 && v.op != code<op::Where>) || v.op == code<op::View> || (v.traits & trait::update) != 0U)
      children[count++] = pieces_.fixed(v.attribute);
    return pieces_.node(v.op, children, count);
  }

  /// The live nodes of a region, last first.
  [[nodiscard]] constexpr Nodes members(RegionId region) const {
    Nodes found;
    for (NodeId node = g_.regions[region].last; node != no_node; node = g_.nodes.items[node].previous)
      if (uses_.items[node] != 0) found.push(node);
    return found;
  }

  constexpr PieceId loop(NodeId node) {
    const PieceId trip = new_name(g_.counter_of(node));
    const Nodes body = members(g_.region_of(node));
    PieceList states;
    Nodes next;
    for (int k = body.size - 1; k >= 0; --k) {
      if (!g_.is<op::State>(body[k])) continue;
      states.push(pieces_.node(code<op::State>, {new_name(body[k]), tree(initial_of(g_, body[k]))}));
      next.push(next_of(g_, body[k]));
    }
    const NodeId count = g_[node].in[op::While::count];
    const NodeId test = g_[node].in[op::While::test];
    return pieces_.node(
        code<op::While>,
        {trip, count != no_node ? tree(count) : pieces_.leaf(PieceKind::constant, INT64_MAX, Type::int64),
         test != no_node ? tree(test) : pieces_.leaf(PieceKind::constant, 1, Type::boolean),
         pieces_.node(code<op::List>, states), block(g_.region_of(node), next)});
  }

  constexpr PieceId construct(NodeId node) {
    if (g_.is<op::While>(node)) return loop(node);
    if (!g_.is<op::Cond>(node)) refuse_unknown(g_[node].op);
    const Nodes nothing;
    return pieces_.node(code<op::Cond>, {tree(g_[node].in[op::Cond::test]), block(g_.region_of(node), nothing),
                                         block(g_.else_of(node), nothing)});
  }

  constexpr void write(NodeId node) {
    const Vertex& v = g_.nodes.items[node];
    if (trees_.items[node] != no_piece || v.op == code<op::Input> || v.op == code<op::Table>) return;
    if ((v.traits & trait::construct) != 0U) {
      const PieceId statement = construct(node);
      description_.statements.push(statement);
      return;
    }
    depth_ = 0;
    const PieceId value = operation(v);
    const bool is_step = (v.traits & trait::elementwise) == 0U && !states_shape(v.op) && v.op != code<op::Sparse>;
    if (is_step || uses_.items[node] > 1 || depth_ >= deepest_tree) {
      description_.statements.push(pieces_.node(code<op::Assign>, {new_name(node), value}));
    } else {
      trees_.items[node] = value;
      depths_.items[node] = depth_ + 1;
    }
  }

  constexpr PieceId block(RegionId region, const Nodes& results) {
    const int begin = description_.statements.size;
    const Nodes live = members(region);
    for (int k = live.size - 1; k >= 0; --k) write(live.items[k]);
    PieceList values;
    for (const NodeId value : results) values.push(tree(value));
    description_.statements.push(pieces_.node(code<op::List>, values));
    return pieces_.block(description_.statements, begin);
  }

  FrozenDescription& description_;
  Pieces& pieces_;
  const Entry* entries_;
  Graph g_;
  ByNode<int> uses_;
  ByNode<PieceId> trees_;
  ByNode<int> depths_;
  Nodes pending_;
  int depth_ = 0;  // of the deepest operand so far
};

/// A description cut to size.
template <int PieceCount, int ChildCount, int NameCount>
struct DescriptionTable {
  Piece pieces[PieceCount]{};
  PieceId children[ChildCount + 1]{};
  NameNote names[NameCount + 1]{};
  PieceId root;

  constexpr explicit DescriptionTable(const FrozenDescription& description) : root(description.root) {
    for (int k = 0; k < PieceCount; ++k) pieces[k] = description.pieces.table.items[k];
    for (int k = 0; k < ChildCount; ++k) children[k] = description.pieces.children.items[k];
    for (int k = 0; k < NameCount; ++k) names[k] = description.names.items[k];
  }
};

}  // namespace loopgrad::detail
