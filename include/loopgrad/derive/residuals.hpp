// Gives a backward loop or branch the values that the forward one had: each is either kept or computed again.
// Everything is mirrored, and pruning later leaves only the stacks that are really read.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/ir/regions.hpp>

namespace loopgrad::detail {

/// One backward loop or branch, and the forward one that it undoes.
struct Scope {
  static constexpr int none = -1;

  int forward;   // the region as it was written
  int source;    // the copy of that region which really ran
  int backward;  // the region being built
  Id trip;       // the forward trip that is being undone; 0 for a branch
  int parent;
  int reader;  // the scope through which `source`'s results are reached, if they are not in sight
};

class Mirror : public Cloner {
 public:
  Vector<Scope> scopes;
  int scope = Scope::none;

  constexpr Mirror(Graph& graph, const Vector<Id>& roots)
      : Cloner(graph, roots), home_(graph.current), notes_(graph.regions.size == 1 ? 0 : size) {
    note_stacks(live);
  }

  /// The stacks among `needed` are filled in any case, so reading them costs no more memory.
  constexpr void note_stacks(const Vector<bool>& needed) {
    for (Id node = 1; node < notes_.size; ++node)
      if (needed.items[node] && g.is<op::Stack>(node)) notes_[g[node].second].stacked = true;
  }

  /// The scope to reach a construct's results through.
  [[nodiscard]] constexpr int reader_for(Id construct) const { return notes_[construct].kept ? scope : Scope::none; }

  /// A node of a scope's source, as that scope's backward region sees it.
  constexpr Id fetch(int from, Id node) {
    if (from == Scope::none) return node;
    const Scope at = scopes[from];
    if (g[node].region != at.source) return fetch(at.reader, node);
    if (at.trip == 0) return fetch(at.reader, export_from_branch(g, node));
    return g.is<op::Counter>(node) ? at.trip : read(from, node, at.trip);
  }

  /// One trip's part of `stack`, which is laid out as the stack of the source's `node`.
  constexpr Id read_stack(int from, Id stack, Int layout, Id node, Id trip) {
    const Scope at = scopes[from];
    Shape shape = g.shape_of(node);
    for (int axis = 0; axis < shape.rank && layout == ragged_stack; ++axis)
      shape.extents[axis] = fetch(from, shape[axis]);
    const Id offset = layout == ragged_stack ? fetch(from, stack_offset(g, g.regions[at.source].owner, node)) : 0;
    const int before = g.enter(at.backward);
    const Id value = layout == ragged_stack ? read_ragged(g, stack, offset, g.list(shape)) : row(g, stack, trip);
    g.current = before;
    return value;
  }

  /// Fills the current scope with the values of the region that it undoes.
  constexpr void mirror() {
    const Vector<Id> nodes = members(scopes[scope].forward);
    Vector<Id> sources(nodes.size);
    for (int k = nodes.size - 1; k >= 0; --k) {
      decide(nodes[k]);
      sources[k] = source_of(nodes[k]);
    }
    for (int k = nodes.size - 1; k >= 0; --k) {
      const Id node = nodes[k];
      if (!notes_[node].kept) {
        copy(node);
      } else if (g[node].type != Type::none) {
        g.site = g[node].site;
        const Id value =
            g.is<op::State>(node) && is_shifted(node) ? read_shifted(node, sources[k]) : fetch(scope, sources[k]);
        copies[node] = relabel(g, value, (*this)(g[node].shape));
      }
    }
  }

 private:
  struct Note {
    bool kept;
    bool stacked;    // by the user, or for a derivative of lower order
    bool recurrent;  // it depends on its loop's state
    bool heavy;      // it holds the result of heavy work
  };

  static constexpr Int light_product_size = 64;

  [[nodiscard]] constexpr Id source_of(Id node) const { return copies[node] != 0 ? copies[node] : node; }

  constexpr Id read(int from, Id node, Id trip) {
    const Id stack = stack_of(g, g.regions[scopes[from].source].owner, node);
    return read_stack(from, fetch(scopes[from].reader, stack), g[stack].attribute, node, trip);
  }

  /// What replaces a state, before any change in the names of its extents.
  [[nodiscard]] constexpr Id next_of(Id state) const {
    Id next = g[state].second;
    while (g.is<op::View>(next) && (g[next].attribute & whole_bit) != 0 && !(next < size && notes_[next].stacked) &&
           map_of(g, next).keeps_axes(g.shape_of(next).rank))
      next = g[next].first;
    return next;
  }

  /// State needs no stack of its own when what replaces it has one.
  [[nodiscard]] constexpr bool is_shifted(Id state) const {
    const Id next = next_of(state);
    return next < size && g[next].region == g[state].region && notes_[next].kept && !g.is<op::State>(next) &&
           g[g[next].shape].region != g[state].region && g[g[state].shape].region != g[state].region &&
           !is_buffer(state) && (notes_[next].stacked || is_costly_next(next));
  }

  constexpr Id read_shifted(Id state, Id source) {
    const Id next = g.is<op::State>(source) ? next_of(source) : 0;
    if (next == 0 || g[next].region != scopes[scope].source) return fetch(scope, source);
    const Id trip = scopes[scope].trip;
    const Id before = read(scope, next, compute<op::Max>(g, compute<op::Sub>(g, trip, g.one), g.zero));
    const Id initial = relabel(g, (*this)(g[state].first), g[before].shape);
    return select_ungated(g, compute<op::Equal>(g, trip, g.zero), initial, before);
  }

  [[nodiscard]] constexpr bool is_costly_next(Id node) const {
    return has_trait(g[node].op, trait::costly) && is_next(node);
  }

  [[nodiscard]] constexpr bool is_next(Id node) const {
    for (Id state = g[node].previous; state != 0; state = g[state].previous)
      if (g.is<op::State>(state) && next_of(state) == node) return true;
    return false;
  }

  [[nodiscard]] constexpr bool is_heavy(const Vertex& v) const {
    if (v.op != code<op::MatMul>) return v.op == code<op::Apply> || has_trait(v.op, trait::routine);
    const Int left = g.static_size(g[v.first].shape);
    const Int right = g.static_size(g[v.second].shape);
    return left < 0 || right < 0 || left + right > light_product_size;
  }

  /// The state that `node` is an updated version of, or 0.
  [[nodiscard]] constexpr Id buffer_behind(Id node) const {
    for (;;) {
      const Vertex& v = g[node];
      if (v.shape == 0) return 0;
      if (v.op == code<op::State>) return node;
      if (v.op == code<op::Merge>) {
        const Id first = buffer_behind(v.second);
        return first != 0 ? first : buffer_behind(v.third);
      }
      if (v.op == code<op::Final>) {
        if (!updates_itself(v.second)) return 0;
        node = g[v.second].first;
      } else if (has_trait(v.op, trait::update) || v.op == code<op::Identity> || v.op == code<op::Reshape> ||
                 (v.op == code<op::View> && (v.attribute & whole_bit) != 0)) {
        node = v.first;
      } else {
        return 0;
      }
    }
  }

  /// Whether a state comes back as an updated version of itself, perhaps after changing places with others.
  [[nodiscard]] constexpr bool updates_itself(Id state) const {
    Vector<Id> passed;
    for (Id at = buffer_behind(g[state].second); at != state; at = buffer_behind(g[at].second)) {
      if (at == 0 || g[at].region != g[state].region) return false;
      for (const Id earlier : passed)
        if (earlier == at) return false;
      passed.push(at);
    }
    return true;
  }

  /// Whether `node` is changed in place by a loop being reversed: then only the parts that were read are kept.
  [[nodiscard]] constexpr bool is_buffer(Id node) const {
    const Id state = buffer_behind(node);
    return state != 0 && !g.encloses(g[state].region, home_) && updates_itself(state);
  }

  /// Whether running `region` again would need a whole buffer from outside `top`.
  [[nodiscard]] constexpr bool touches_buffer(int region, int top) const {
    for (const Vector<Id> nodes = members(region); const Id node : nodes) {
      const Vertex& v = g[node];
      if (v.type == Type::none && v.op != code<op::Custom> && construct_touches_buffer(node, top)) return true;
      for (const Id operand : {v.first, v.second, v.third})
        if (g[operand].shape != 0 && g[operand].region < top && is_buffer(operand)) return true;
    }
    return false;
  }

  [[nodiscard]] constexpr bool construct_touches_buffer(Id construct, int top) const {
    return touches_buffer(region_of(g, construct), top) ||
           (g.is<op::Cond>(construct) && touches_buffer(region_of(g, construct) + 1, top));
  }

  constexpr void decide(Id node) {
    const Vertex& v = g[node];
    const bool in_loop = scopes[scope].trip != 0;
    Note note{false, notes_[node].stacked, !in_loop || v.op == code<op::State> || has_trait(v.op, trait::projection),
              false};
    bool adds_heavy = false;
    for (const Id operand : {v.first, v.second, v.third})
      if (g[operand].region == v.region && operand < node) {
        note.recurrent = note.recurrent || notes_[operand].recurrent;
        adds_heavy = adds_heavy || (notes_[operand].heavy && g[operand].shape == v.shape);
      }
    // Keeping a sum of products spares keeping each one.
    note.heavy = is_heavy(v) || (adds_heavy && (v.op == code<op::Add> || v.op == code<op::Sub>));
    if (v.op == code<op::While> || v.op == code<op::Cond>) {
      note.kept = construct_touches_buffer(node, region_of(g, node));
    } else if (has_trait(v.op, trait::projection) && notes_[v.first].kept && g[v.first].region == v.region) {
      note.kept = true;
    } else if (v.op == code<op::View> && (v.attribute & whole_bit) == 0 && is_buffer(v.first)) {
      note.kept = true;
    } else {
      // What does not depend on the state is computed again, so that a loop which only sums keeps nothing.
      note.kept =
          v.op == code<op::State> || v.op == code<op::Counter> ||
          (note.recurrent && (note.heavy || note.stacked || (in_loop && is_costly_next(node))) && !is_buffer(node));
    }
    notes_[node] = note;
  }

  int home_;
  Vector<Note> notes_;
};

}  // namespace loopgrad::detail
