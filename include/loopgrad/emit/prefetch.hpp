// Asks early for a row that a later trip will look up, when the ids that lead to it are known before the loop.
#pragma once

#include <loopgrad/emit/trees.hpp>

namespace loopgrad::detail {

class Prefetch {
 public:
  constexpr Prefetch(TreeWriter& writer, Id node) : w_(writer), g_(writer.g), node_(node), body_(g_[node].region) {}

  /// 0 unless the node reads or adds to such a row.
  constexpr int statement() {
    const Vertex v = g_[node_];
    const bool adds = v.op == code<op::AddInto> &&
                      (g_.is<op::State>(v.first) || (w_.use(node_).by_rows && g_.is<op::AddInto>(v.first)));
    if ((v.op != code<op::View> && !adds) || !g_.is_loop(body_) || g_[v.first].shape == 0) return 0;
    const Vertex loop = g_[g_.regions[body_].owner];
    const Id table = resolved(g_, v.first);
    const IndexMap map = map_of(g_, node_);
    if (loop.second != 0 || w_.use(table).lazy || (!adds && g_[table].region == body_) ||
        map.driver[0] != IndexMap::fixed || !is_long(loop.first) || !is_large(table))
      return 0;
    const Id counter = g_.regions[body_].counter;
    if (g_.is<op::Sub>(map.start[0]) && g_[map.start[0]].second == counter && v.shape != 0) {
      // The processor follows a walk backwards only if each row is walked backwards too.
      later_ = w_.scalar(compute<op::Add>(g_, counter, g_.integer(distance)));
      return hint(table, ahead(map.start[0]));
    }
    // Rows are asked for in groups, so that the processor looks up their pages at the same time.
    const int member = w_.slots.new_ref(Storage::scalar, Type::int64);
    later_ = w_.pieces.node(code<op::Add>, {w_.scalar(compute<op::Add>(g_, counter, g_.integer(distance))), member});
    const int index = ahead(map.start[0]);
    if (index == 0 || !is_looked_up_) return 0;
    const Id is_due = compute<op::Equal>(g_, compute<op::Mod>(g_, counter, g_.integer(group)), g_.zero);
    return w_.pieces.node(code<op::While>,
                          {member, w_.scalar(g_.integer(group)), w_.scalar(is_due), hint(table, index)});
  }

 private:
  static constexpr Int distance = 8;
  static constexpr Int group = 4;

  constexpr int hint(Id table, int index) {
    if (index == 0) return 0;
    if (w_.use(node_).by_rows) return w_.pieces.node(code<op::Prefetch>, {w_.ref(table), index});
    const int size = w_.scalar(element_count(g_, g_.shape_of(table), 1));
    return w_.pieces.node(code<op::Prefetch>, {w_.ref(table), w_.pieces.node(code<op::Mul>, {index, size}), size});
  }

  [[nodiscard]] constexpr bool is_long(Id count) const {
    return !g_.is<op::Constant>(count) || g_[count].attribute > 2 * distance;
  }

  [[nodiscard]] constexpr bool is_large(Id table) const {
    constexpr Int cached_elements = 65'536;
    const Int size = g_.static_size(g_[table].shape);
    return size < 0 || size > cached_elements;
  }

  /// The tree of an integer as it will be some trips on, with indices clamped instead of checked; or 0.
  constexpr int ahead(Id node) {
    constexpr int most_nodes = 24;
    node = resolved(g_, node);
    const Vertex v = g_[node];
    if (node < w_.node_count() && v.region != body_) return w_.scalar(node);
    if (v.op == code<op::Constant>) return w_.scalar(node);
    if (++visited_ > most_nodes || is_real(v.type)) return 0;
    if (v.op == code<op::Counter>) {
      const Id last = compute<op::Sub>(g_, g_[g_.regions[body_].owner].first, g_.one);
      return w_.pieces.node(code<op::Min>, {later_, w_.scalar(last)});
    }
    if (v.op == code<op::View>) return looked_up(node);
    if (!has_trait(v.op, trait::elementwise) || (has_trait(v.op, trait::throws) && v.op != code<op::CheckIndex>))
      return 0;
    const int a = ahead(v.first);
    if (v.op == code<op::CheckIndex>) {
      // This trip's own check has passed, so the extent is not 0.
      if (a == 0 || g_[v.second].region == body_) return 0;
      return w_.pieces.node(code<op::Clamp>,
                            {a, w_.scalar(g_.zero), w_.scalar(compute<op::Sub>(g_, v.second, g_.one))});
    }
    if (v.op == code<op::After>) return 0;
    const int b = v.second == 0 ? 0 : ahead(v.second);
    const int c = v.third == 0 ? 0 : ahead(v.third);
    return a == 0 || (v.second != 0 && b == 0) || (v.third != 0 && c == 0) ? 0 : w_.operation(v, a, b, c);
  }

  constexpr int looked_up(Id view) {
    const Place place = w_.locate(g_[view].first, map_of(g_, view));
    if (map_of(g_, view).guard != 0 || g_[place.owner].region == body_ || g_[place.owner].shape == 0 ||
        w_.use(place.owner).lazy)
      return 0;
    is_looked_up_ = true;
    const int offset = ahead(place.offset);
    return offset == 0 ? 0 : w_.pieces.node(code<op::Load>, {w_.ref(place.owner), offset});
  }

  TreeWriter& w_;
  Graph& g_;
  Id node_;
  int body_;
  int later_ = 0;  // the piece for the trip whose row is asked for
  int visited_ = 0;
  bool is_looked_up_ = false;
};

}  // namespace loopgrad::detail
