// Writes a loop that only gathers or scatters short rows as one statement, whose kernel moves several rows at once.
#pragma once

#include <loopgrad/emit/spills.hpp>

namespace loopgrad::detail::writer {

class ShortWalk {
 public:
  constexpr ShortWalk(Writer& writer, NodeId loop) : w_(writer), g_(writer.g), loop_(loop) {
    const Links& links = w_.links(loop);
    if (links.states == no_node || links.results == no_node || !is_counted(g_, loop)) return;
    if (w_.links(links.states).next != no_node || w_.links(links.results).next != no_node) return;
    state_ = links.states;
    update_ = next_of(g_, state_);
    if (!g_.is<op::Final>(links.results) || !g_.has(update_, trait::update) || !is_real(g_[state_].type)) return;
    row_ = g_[update_].in[AnyUpdate::value];
    if (g_[update_].in[AnyUpdate::base] != state_ || !g_.is<op::View>(row_) || g_.rank_of(row_) > 1) return;
    const Int length = g_.static_size(g_[row_].shape);
    if (length >= 1 && length <= longest_row && g_[state_].shape != no_axes) find_id();
  }

  /// Whether it fills its state, which then needs no initial value.
  [[nodiscard]] constexpr bool gathers() const { return id_ != no_node && g_.is<op::Write>(update_); }

  /// None unless the loop is such a walk.
  constexpr PieceId statement() {
    if (id_ == no_node) return no_piece;
    const bool is_gather = gathers();
    const NodeId counter = g_.counter_of(loop_);
    const int rank = g_.rank_of(row_);
    const Place ids = source(id_, counter, 0);
    const Place rows = source(row_, is_gather ? check_ : counter, rank);
    Place target = row_major(g_, g_[state_].shape, along(update_, is_gather ? counter : check_, rank));
    target.owner = state_;
    PieceList children;
    children.push(site_of(w_, g_[check_]));
    children.push(scalar(w_, g_[loop_].in[op::While::count]));
    children.push(w_.pieces.fixed(g_.static_size(g_[row_].shape)));
    children.push(cursor(w_, ref_of(w_, ids.owner), ids.offset, ids.strides, 1));
    children.push(scalar(w_, g_[check_].in[op::CheckIndex::extent]));
    for (const Place& place : {rows, target}) {
      const NodeId strides[] = {place.strides[rank], rank == 0 ? g_.one : place.strides[0]};
      children.push(cursor(w_, ref_of(w_, place.owner), place.offset, strides, 2));
    }
    if (w_.use(update_).long_sum != no_node) {
      children.push(totals_of(w_, update_));
      children.push(w_.pieces.fixed(w_.use(update_).additions));
    }
    return w_.pieces.node(is_gather ? code<op::GatherRows> : code<op::ScatterRows>, children);
  }

 private:
  static constexpr Int longest_row = 4;

  constexpr void find_id() {
    const RegionId body = g_[state_].region;
    const NodeId counter = g_.counter_of(loop_);
    NodeId id = no_node;
    for (int k = w_.links(loop_).close - 2; w_.region_at(k) == body; --k) {
      const Step& step = w_.schedule.steps[k];
      if (step.kind != StepKind::value) return;
      if (g_.is<op::CheckIndex>(step.node) && check_ == no_node) {
        check_ = step.node;
        id = g_[check_].in[op::CheckIndex::index];
      } else if (step.node != update_ && step.node != row_ && step.node != id && step.node != state_ &&
                 step.node != counter) {
        return;
      }
    }
    if (!g_.is<op::View>(id) || g_[g_[check_].in[op::CheckIndex::extent]].region == body) return;
    const bool is_gather = g_.is<op::Write>(update_) && fills_columns();
    const bool is_scatter = g_.is<op::AddInto>(update_) && adds_to_rows();
    if ((is_gather || is_scatter) && !w_.use(state_).is_by_rows && w_.use(state_).additions == 0 &&
        reads_memory(id, counter) && reads_memory(row_, is_gather ? check_ : counter))
      id_ = id;
  }

  [[nodiscard]] constexpr bool fills_columns() const {
    const IndexMap map = map_of(g_, update_);
    return map.rank == 2 && map.driver[0] == 0 && map.start[0] == g_.zero &&
           moves_with(update_, g_.counter_of(loop_)) && g_.extent(state_, 0) == g_.extent(row_, 0) &&
           g_.extent(state_, 1) == g_[loop_].in[op::While::count];
  }

  /// Each number of a row must have a place of its own, which is the same in every call.
  [[nodiscard]] constexpr bool adds_to_rows() const {
    const IndexMap map = map_of(g_, update_);
    return map.rank == g_.rank_of(row_) + 1 && map.start[0] == check_ && map.driver[0] == IndexMap::fixed &&
           (map.rank == 1 || (map.driver[1] == 0 && g_.is<op::Constant>(map.start[1])));
  }

  /// Whether `index` holds one axis of a view or an update, and nothing else of its place changes in the loop.
  [[nodiscard]] constexpr bool moves_with(NodeId node, NodeId index) const {
    const IndexMap map = map_of(g_, node);
    int held = 0;
    for (int a = 0; a < map.rank; ++a)
      if (map.start[a] == index && map.driver[a] == IndexMap::fixed)
        ++held;
      else if (g_[map.start[a]].region == g_[state_].region)
        return false;
    return held == 1;
  }

  [[nodiscard]] constexpr bool reads_memory(NodeId view, NodeId index) const {
    NodeId base = g_.resolved(g_[view].in[op::View::base]);
    if (g_[base].region == g_[state_].region || !moves_with(view, index)) return false;
    while (w_.use(base).is_lazy && (g_.is<op::View>(base) || g_.is<op::Reshape>(base)))
      base = g_.resolved(g_[base].in[op::View::base]);
    return g_[base].shape != no_axes && !w_.use(base).is_lazy && !w_.use(base).is_by_rows;
  }

  /// The map of a view or an update, with `axis` of the index space in place of `index`.
  [[nodiscard]] constexpr IndexMap along(NodeId node, NodeId index, int axis) const {
    IndexMap map = map_of(g_, node);
    for (int a = 0; a < map.rank; ++a)
      if (map.start[a] == index) {
        map.start[a] = g_.zero;
        map.driver[a] = axis;
        map.reversed[a] = false;
      }
    return map;
  }

  constexpr Place source(NodeId view, NodeId index, int axis) {
    return locate(w_, g_[view].in[op::View::base], along(view, index, axis));
  }

  Writer& w_;
  Builder& g_;
  NodeId loop_;
  NodeId state_ = no_node;
  NodeId update_ = no_node;
  NodeId row_ = no_node;
  NodeId check_ = no_node;
  NodeId id_ = no_node;  // none unless the loop is such a walk
};

}  // namespace loopgrad::detail::writer
