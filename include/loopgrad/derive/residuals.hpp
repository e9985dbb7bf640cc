// Gives a backward loop or branch the values that the forward one had: each is either kept or computed again.
// All of them are provided, and Simplify later leaves only the stacks that are really read.
#pragma once

#include <loopgrad/derive/buffers.hpp>
#include <loopgrad/derive/kept_checks.hpp>
#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/ir/sparse_values.hpp>

namespace loopgrad::detail {

enum ScopeId : int { no_scope = -1 };

/// One backward loop or branch, and the forward one that it undoes.
struct Scope {
  RegionId forward;   // the region as it was written
  RegionId source;    // the copy of that region which really ran
  RegionId backward;  // the region being built
  NodeId trip;        // the forward trip that is being undone; none for a branch
  ScopeId parent;
  ScopeId reader;  // the scope through which `source`'s results are reached, if they are not in sight
};

/// It makes the cloner's copies those values.
class Residuals {
 public:
  Vector<Scope, ScopeId> scopes;
  ScopeId scope = no_scope;
  Table<RepeatedCheck> repeats;

  constexpr explicit Residuals(Cloner& cloner)
      : cloner_(cloner), g_(cloner.g), home_(g_.current), notes_(g_.regions.size == 1 ? 0 : cloner.live.size) {
    note_stacks(cloner.live);
  }

  /// The stacks among `needed` are filled in any case, so reading them costs no more memory.
  constexpr void note_stacks(const ByNode<bool>& needed) {
    for (int k = 1; k < notes_.size; ++k)
      if (needed.items[k] && g_.nodes.items[k].op == code<op::Stack>)
        notes_[g_.nodes.items[k].in[op::Stack::value]].is_stacked = true;
  }

  /// The scope to reach a construct's results through.
  [[nodiscard]] constexpr ScopeId reader_for(NodeId construct) const {
    return notes_[construct].is_kept ? scope : no_scope;
  }

  /// A node of a scope's source, as that scope's backward region sees it.
  constexpr NodeId fetch(ScopeId from, NodeId node) {
    if (from == no_scope) return node;
    const Scope at = scopes[from];
    if (g_[node].region != at.source) return fetch(at.reader, node);
    if (at.trip == no_node) return fetch(at.reader, export_from_branch(g_, node));
    return g_.is<op::Counter>(node) ? at.trip : read(from, node, at.trip);
  }

  /// One trip's part of `stack`, which is laid out as the stack of the source's `node`.
  constexpr NodeId read_stack(ScopeId from, NodeId stack, Int layout, NodeId node, NodeId trip) {
    const Scope at = scopes[from];
    const bool is_ragged = layout == ragged_stack;
    Shape shape = g_.shape_of(node);
    for (int axis = 0; axis < shape.rank && is_ragged; ++axis) shape.extents[axis] = fetch(from, shape[axis]);
    const NodeId offset = is_ragged ? fetch(from, stack_offset(g_, g_.regions[at.source].owner, node)) : no_node;
    const RegionId before = g_.enter(at.backward);
    const NodeId value = is_ragged ? read_ragged(g_, stack, offset, g_.list(shape)) : row(g_, stack, trip);
    g_.current = before;
    return value;
  }

  /// Fills the current scope with the values of the region that it undoes.
  constexpr void provide() {
    const Nodes nodes = values_of(scopes[scope].forward);
    Nodes sources(nodes.size);
    for (int k = 0; k < nodes.size; ++k) {
      decide(nodes.items[k]);
      sources.items[k] =
          cloner_.copies.items[nodes.items[k]] != no_node ? cloner_.copies.items[nodes.items[k]] : nodes.items[k];
    }
    for (int k = 0; k < nodes.size; ++k) {
      const NodeId node = nodes.items[k];
      if (!notes_.items[node].is_kept) {
        // A loop that ran again inside another's backward loop has made its checks there.
        if (sources.items[k] != node && g_.has(node, trait::throws)) repeats.push({node, sources[k]});
        cloner_.copy(node);
      } else if (g_[node].type != Type::none) {
        g_.site = g_[node].site;
        const NodeId value =
            g_.is<op::State>(node) && is_shifted(node) ? read_shifted(node, sources[k]) : fetch(scope, sources[k]);
        cloner_.copies[node] = relabel(g_, value, cloner_(g_[node].shape));
      }
    }
  }

 private:
  struct Note {
    bool is_kept;
    bool is_stacked;    // by the user, or for a derivative of lower order
    bool is_recurrent;  // it depends on its loop's state
    bool is_heavy;      // it holds the result of heavy work
  };

  static constexpr Int light_product_size = 64;

  /// The live nodes of a region in order, with all results of each call, since its rule may read any.
  [[nodiscard]] constexpr Nodes values_of(RegionId region) const {
    Nodes found;
    const Nodes members = cloner_.members(region);
    for (int k = members.size - 1; k >= 0; --k) {
      const Vertex& v = g_.nodes.items[members.items[k]];
      if (v.op != code<op::Result>) found.push(members.items[k]);
      if ((v.traits & trait::call) != 0U) {
        const Nodes results = results_of_call(g_, members[k]);
        found.append(results.items, results.size);
      }
    }
    return found;
  }

  constexpr NodeId read(ScopeId from, NodeId node, NodeId trip) {
    const NodeId stack = stack_of(g_, g_.regions[scopes[from].source].owner, node);
    const Int layout = g_[stack].attribute;
    return read_stack(from, fetch(scopes[from].reader, stack), layout, node, trip);
  }

  /// What replaces a state, before any change in the names of its extents.
  [[nodiscard]] constexpr NodeId successor(NodeId state) const {
    NodeId next = next_of(g_, state);
    while (g_.is<op::View>(next) && is_whole(g_[next]) && !(next < notes_.size && notes_[next].is_stacked) &&
           map_of(g_, next).keeps_axes(g_.rank_of(next)))
      next = g_[next].in[op::View::base];
    return next;
  }

  /// State needs no stack of its own when what replaces it has one.
  [[nodiscard]] constexpr bool is_shifted(NodeId state) const {
    const NodeId next = successor(state);
    const RegionId body = g_[state].region;
    return next < notes_.size && g_[next].region == body && notes_[next].is_kept && !g_.is<op::State>(next) &&
           g_[g_[next].shape].region != body && g_[g_[state].shape].region != body && !is_buffer(state) &&
           (notes_[next].is_stacked || is_costly_successor(next));
  }

  constexpr NodeId read_shifted(NodeId state, NodeId source) {
    const NodeId next = g_.is<op::State>(source) ? successor(source) : no_node;
    if (next == no_node || g_[next].region != scopes[scope].source) return fetch(scope, source);
    const NodeId trip = scopes[scope].trip;
    const NodeId before = read(scope, next, compute<op::Max>(g_, compute<op::Sub>(g_, trip, g_.one), g_.zero));
    const NodeId start = cloner_(initial_of(g_, state));
    const NodeId initial = relabel(g_, start, g_[before].shape);
    return select_ungated(g_, compute<op::Equal>(g_, trip, g_.zero), initial, before);
  }

  [[nodiscard]] constexpr bool is_costly_successor(NodeId node) const {
    if (!g_.has(node, trait::costly)) return false;
    for (NodeId state = g_[node].previous; state != no_node; state = g_.nodes.items[state].previous)
      if (g_.nodes.items[state].op == code<op::State> && successor(state) == node) return true;
    return false;
  }

  [[nodiscard]] constexpr bool is_heavy(const Vertex& v) const {
    if (v.op != code<op::MatMul>)
      return v.op == code<op::Apply> || ((v.traits & trait::call) != 0U && (v.traits & trait::costly) != 0U);
    const Int left = g_.static_size(g_[v.in[op::MatMul::left]].shape);
    const Int right = g_.static_size(g_[v.in[op::MatMul::right]].shape);
    return left < 0 || right < 0 || left + right > light_product_size;
  }

  /// Whether `node` is changed in place by a loop that is being reversed, or is a sparse value that one makes.
  [[nodiscard]] constexpr bool is_buffer(NodeId node) const {
    if (g_.derivation.sparse_values > 0 && is_sparse_value(g_, node) && !g_.encloses(g_[node].region, home_))
      return true;
    const NodeId state = buffer_behind(g_, node);
    return state != no_node && !g_.encloses(g_[state].region, home_) && updates_itself(g_, state);
  }

  /// Whether `operand`, or one that it lists, is a whole buffer from outside `top`.
  [[nodiscard]] constexpr bool is_outer_buffer(NodeId operand, RegionId top) const {
    const Vertex& v = g_.nodes.items[operand];
    if (v.op == code<op::List> && operand != no_node)
      return is_outer_buffer(v.in[op::List::head], top) || is_outer_buffer(v.in[op::List::tail], top);
    return v.shape != no_axes && v.region < top && is_buffer(operand);
  }

  /// Whether running `region` again would need such a buffer.
  [[nodiscard]] constexpr bool touches_buffer(RegionId region, RegionId top) const {
    for (const Nodes nodes = cloner_.members(region); const NodeId node : nodes) {
      const Vertex& v = g_[node];
      if ((v.op == code<op::While> || v.op == code<op::Cond>) && construct_touches_buffer(node, top)) return true;
      for (const NodeId operand : v.in)
        if ((g_.nodes.items[operand].shape != no_axes || (v.traits & trait::call) != 0U) &&
            is_outer_buffer(operand, top))
          return true;
    }
    return false;
  }

  [[nodiscard]] constexpr bool construct_touches_buffer(NodeId construct, RegionId top) const {
    return touches_buffer(g_.region_of(construct), top) ||
           (g_.is<op::Cond>(construct) && touches_buffer(g_.else_of(construct), top));
  }

  [[nodiscard]] constexpr bool is_recurrent(NodeId operand, NodeId reader) const {
    const Vertex& v = g_.nodes.items[operand];
    if (v.region != g_.nodes.items[reader].region || operand > reader) return false;
    if (v.op != code<op::List>) return notes_.items[operand].is_recurrent;
    return g_.has(reader, trait::call) &&
           (is_recurrent(v.in[op::List::head], reader) || is_recurrent(v.in[op::List::tail], reader));
  }

  constexpr void decide(NodeId node) {
    const Vertex& v = g_.nodes.items[node];
    Note& note = notes_.items[node];
    if (v.op == code<op::Result>) {
      const Note& call = notes_[v.in[op::Result::call]];
      note = {call.is_kept || (call.is_recurrent && note.is_stacked), note.is_stacked, call.is_recurrent,
              call.is_heavy};
      return;
    }
    const bool in_loop = scopes[scope].trip != no_node;
    note.is_recurrent = !in_loop || v.op == code<op::State> || (v.traits & trait::projection) != 0U ||
                        is_recurrent(v.in[0], node) || is_recurrent(v.in[1], node) || is_recurrent(v.in[2], node);
    // Keeping a sum of products spares keeping each one.
    const bool is_sum = v.op == code<op::Add> || v.op == code<op::Sub>;
    note.is_heavy =
        is_sum ? is_heavy_term(v.in[op::Add::left], v) || is_heavy_term(v.in[op::Add::right], v) : is_heavy(v);
    note.is_kept = must_keep(node, in_loop);
  }

  [[nodiscard]] constexpr bool is_heavy_term(NodeId term, const Vertex& sum) const {
    return g_.nodes.items[term].region == sum.region && notes_.items[term].is_heavy &&
           g_.nodes.items[term].shape == sum.shape;
  }

  [[nodiscard]] constexpr bool must_keep(NodeId node, bool in_loop) const {
    const Vertex& v = g_.nodes.items[node];
    if (v.op == code<op::While> || v.op == code<op::Cond>) return construct_touches_buffer(node, g_.region_of(node));
    if (v.op == code<op::State> || v.op == code<op::Counter> || v.op == code<op::RowCount> || v.op == code<op::RowIds>)
      return true;
    if (const NodeId producer = v.in[AnyProjection::producer];
        (v.traits & trait::projection) != 0U && notes_[producer].is_kept && g_[producer].region == v.region)
      return true;
    if (v.op == code<op::View> && !is_whole(v) && is_buffer(v.in[op::View::base])) return true;
    // What does not depend on the state is computed again, so that a loop which only sums keeps nothing.
    const Note& note = notes_.items[node];
    return note.is_recurrent && (note.is_heavy || note.is_stacked || (in_loop && is_costly_successor(node))) &&
           !is_buffer(node);
  }

  Cloner& cloner_;
  Builder& g_;
  RegionId home_;
  ByNode<Note> notes_;
};

}  // namespace loopgrad::detail
