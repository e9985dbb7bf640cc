// Asks early for a row that a later trip will look up, when the ids that lead to it are known before the loop.
#pragma once

#include <loopgrad/emit/trees.hpp>

namespace loopgrad::detail::writer {

class Prefetch {
 public:
  constexpr Prefetch(Writer& writer, NodeId node) : w_(writer), g_(writer.g), node_(node), body_(g_[node].region) {}

  /// None unless the node reads or adds to such a row.
  constexpr PieceId statement() {
    const Vertex v = g_[node_];
    const NodeId base = v.in[op::View::base];
    const bool adds =
        v.op == code<op::AddInto> && (g_.is<op::State>(base) || (w_.use(node_).is_by_rows && g_.is<op::AddInto>(base)));
    if ((v.op != code<op::View> && !adds) || !g_.is_loop(body_) || g_[base].shape == no_axes) return no_piece;
    const NodeId table = g_.resolved(base);
    if (!adds && w_.use(table).is_by_rows) return no_piece;
    const IndexMap map = map_of(g_, node_);
    if (!is_counted(g_, g_.parent_of(node_)) || w_.use(table).is_lazy || (!adds && g_[table].region == body_) ||
        map.driver[0] != IndexMap::fixed || !is_long() || !is_large(table) || is_brief(table))
      return no_piece;

    const NodeId counter = g_.regions[body_].counter;
    const NodeId row = map.start[0];
    if (g_.is<op::Sub>(row) && g_[row].in[op::Sub::right] == counter && v.shape != no_axes) {
      // The processor follows a walk backwards only if each row is walked backwards too.
      later_ = scalar(w_, compute<op::Add>(g_, counter, g_.integer(distance)));
      return hint(table, ahead(row));
    }
    // Rows are asked for in groups, so that the processor looks up their pages at the same time.
    const PieceId member = new_ref(w_, Storage::scalar, Type::int64);
    later_ = w_.pieces.node(code<op::Add>, {scalar(w_, compute<op::Add>(g_, counter, g_.integer(distance))), member});
    const PieceId index = ahead(row);
    if (index == no_piece || !is_looked_up_) return no_piece;
    NodeId is_due = compute<op::Equal>(g_, compute<op::Mod>(g_, counter, g_.integer(group)), g_.zero);
    if (!w_.use(node_).is_by_rows) {
      const NodeId size = element_count(g_, g_.shape_of(table));
      is_due = compute<op::And>(g_, compute<op::Less>(g_, g_.integer(cached_elements), size), is_due);
    }
    return w_.pieces.node(code<op::While>,
                          {member, scalar(w_, g_.integer(group)), scalar(w_, is_due), hint(table, index)});
  }

 private:
  static constexpr Int distance = 8;
  static constexpr Int group = 4;
  static constexpr Int cached_elements = 65'536;

  [[nodiscard]] constexpr NodeId trip_count() const { return g_[g_.regions[body_].owner].in[op::While::count]; }

  constexpr PieceId hint(NodeId table, PieceId index) {
    if (index == no_piece) return no_piece;
    if (w_.use(node_).is_by_rows) return w_.pieces.node(code<op::Prefetch>, {ref_of(w_, table), index});
    const PieceId size = size_of(w_, table, 1);
    return w_.pieces.node(code<op::Prefetch>, {ref_of(w_, table), w_.pieces.node(code<op::Mul>, {index, size}), size});
  }

  [[nodiscard]] constexpr bool is_long() const {
    return !g_.is<op::Constant>(trip_count()) || g_[trip_count()].attribute > 2 * distance;
  }

  /// The processor itself runs many trips ahead of a loop that only moves a few numbers.
  [[nodiscard]] constexpr bool is_brief(NodeId table) const {
    constexpr Int few_numbers = 4;
    constexpr int few_steps = 12;
    const Int row_size = g_.static_size(g_.tail(g_[table].shape));
    const int close = w_.links(g_.regions[body_].owner).close;
    return !w_.use(node_).is_by_rows && row_size >= 0 && row_size <= few_numbers &&
           (close < few_steps || !g_.encloses(body_, w_.region_at(close - few_steps)));
  }

  [[nodiscard]] constexpr bool is_large(NodeId table) const {
    const Int size = g_.static_size(g_[table].shape);
    return size < 0 || size > cached_elements;
  }

  /// The tree of an integer as it will be some trips on, with indices clamped instead of checked; or none.
  constexpr PieceId ahead(NodeId node) {
    constexpr int most_nodes = 24;
    node = g_.resolved(node);
    const Vertex v = g_[node];
    // The index arithmetic that this pass adds is in no region.
    if ((node < w_.uses.of.size && v.region != body_) || v.op == code<op::Constant>) return scalar(w_, node);
    if (++visited_ > most_nodes || is_real(v.type)) return no_piece;
    if (v.op == code<op::Counter>)
      return w_.pieces.node(code<op::Min>, {later_, scalar(w_, compute<op::Sub>(g_, trip_count(), g_.one))});
    if (v.op == code<op::View>) return looked_up(node);
    if (v.op == code<op::CheckIndex>) return clamped(v);
    if ((v.traits & trait::elementwise) == 0U || (v.traits & trait::throws) != 0U || v.op == code<op::After>)
      return no_piece;
    PieceId operands[3]{};
    for (int k = 0; k < 3 && v.in[k] != no_node; ++k) {
      operands[k] = ahead(v.in[k]);
      if (operands[k] == no_piece) return no_piece;
    }
    return operation_tree(w_, v, operands[0], operands[1], operands[2]);
  }

  /// This trip's own check has passed, so the extent is not 0.
  constexpr PieceId clamped(const Vertex& check) {
    const NodeId length = check.in[op::CheckIndex::extent];
    const PieceId index = ahead(check.in[op::CheckIndex::index]);
    if (index == no_piece || g_[length].region == body_) return no_piece;
    return w_.pieces.node(code<op::Clamp>,
                          {index, scalar(w_, g_.zero), scalar(w_, compute<op::Sub>(g_, length, g_.one))});
  }

  constexpr PieceId looked_up(NodeId view) {
    const Place place = locate_element(w_, view);
    if (map_of(g_, view).guard != no_node || g_[place.owner].region == body_ || g_[place.owner].shape == no_axes ||
        w_.use(place.owner).is_lazy)
      return no_piece;
    is_looked_up_ = true;
    const PieceId offset = ahead(place.offset);
    return offset == no_piece ? no_piece : w_.pieces.node(code<op::Load>, {ref_of(w_, place.owner), offset});
  }

  Writer& w_;
  Builder& g_;
  NodeId node_;
  RegionId body_;
  PieceId later_ = no_piece;  // the trip whose row is asked for
  int visited_ = 0;
  bool is_looked_up_ = false;
};

}  // namespace loopgrad::detail::writer
