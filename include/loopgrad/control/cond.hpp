// Branches, of which only the chosen one runs, and their derivatives.
#pragma once

#include <loopgrad/control/loop.hpp>
#include <loopgrad/control/loop_gradient.hpp>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>

namespace loopgrad {
namespace detail {

/// A branch's `value`, under those extents of the other branch's that its own are known to equal.
constexpr Id with_extents_of(Graph& g, int branch, Id value, Id other) {
  if (g[value].shape == g[other].shape) return value;
  const int before = g.enter(branch);
  const Shape wanted = g.shape_of(other);
  for (int axis = 0; axis < wanted.rank; ++axis)
    if (g.extent(value, axis) != wanted[axis] && are_checked_equal(g, g.extent(value, axis), wanted[axis]))
      value = conform_axis(g, value, axis, wanted[axis]);
  g.current = before;
  return value;
}

/// The operands are the condition and the two branches.
constexpr Id expand_cond(Replay& replay, const Entry& entry) {
  Graph& g = replay.g;
  const Vector<Id> nothing;
  const Id cond = open_cond(g, replay.operand(entry, 0));
  const Vector<Id> results = replay.call(entry, 1, nothing);
  open_else(g, cond);
  const Vector<Id> others = replay.call(entry, 2, nothing);
  for (int k = 0; k < results.size; ++k) {
    results[k] = with_extents_of(g, region_of(g, cond), results[k], others[k]);
    others[k] = with_extents_of(g, region_of(g, cond) + 1, others[k], results[k]);
  }
  close_cond(g, cond);
  for (int k = 0; k < results.size; ++k) results[k] = merge(g, cond, results[k], others[k]);
  return replay.give(entry, results);
}

/// The type that holds what either branch returns. Where they differ in form, it is the first, and `Fit` objects.
template <class A, class B>
struct Joined {
  using type = Lifted<A>;
};

template <Traceable A, Traceable B>
  requires(may_match(shape_in<A>, shape_in<B>))
struct Joined<A, B> {
  static constexpr StaticShape shape = [] {
    StaticShape both = shape_in<A>;
    for (int axis = 0; axis < both.rank; ++axis)
      both.extents[axis] = both[axis] == dyn ? shape_in<B>[axis] : both[axis];
    return both;
  }();
  using type = ExprOf<typename Common<A, B>::type, shape>;
};

template <template <class...> class Kind, class... As, class... Bs>
  requires Group<Kind<As...>> && (sizeof...(As) == sizeof...(Bs))
struct Joined<Kind<As...>, Kind<Bs...>> {
  using type = Kind<typename Joined<std::remove_cvref_t<As>, std::remove_cvref_t<Bs>>::type...>;
};

template <class F>
concept Branch = std::is_class_v<F> && std::is_invocable_v<const F&>;

template <class F>
using BranchResult = std::remove_cvref_t<std::invoke_result_t<const F&>>;

template <class F>
concept TracedBranch = Branch<F> && TraceableGroup<BranchResult<F>>;

/// The compiler prints both types with the error.
template <class IfTrueReturns, class IfFalseReturns>
constexpr bool check_branches() {
  using Result = typename Joined<IfTrueReturns, IfFalseReturns>::type;
  constexpr bool alike =
      worst({Fit<Result, IfTrueReturns>::misfit, Fit<Result, IfFalseReturns>::misfit}) == Misfit::none;
  static_assert(alike,
                "loopgrad: both branches of cond must return the same form, shape and precision; use zeros_like or "
                "cast in one of them");
  return alike;
}

class BackwardCond {
 public:
  constexpr BackwardCond(Reverse& reverse, Id cond)
      : r_(reverse), g_(reverse.g), cond_(cond), merges_(reverse.results_of(cond)) {}

  constexpr void build() {
    for (const Id outcome : merges_) seeds_.push({r_.cotangent(outcome), r_.gate_of(outcome)});
    const Id source = r_.primal(cond_);
    const int reader = r_.reader_for(cond_);
    const Id backward = open_cond(g_, r_.fetch(reader, g_[source].first));
    undo_branch(0, source, reader);
    open_else(g_, backward);
    undo_branch(1, source, reader);
    for (Change& change : changes_) {
      for (int side = 0; side < 2; ++side) {
        g_.current = region_of(g_, backward) + side;
        if (change.values[side] == 0) note(change, side);
      }
      for (int side = 0; side < 2 && r_.takes_mask(change.node); ++side) {
        g_.current = region_of(g_, backward) + side;
        if (g_[change.used[1 - side]].shape != 0)
          change.used[side] = broadcast(g_, change.used[side], r_.primal_shape(change.node));
      }
    }
    close_cond(g_, backward);
    for (const Change& change : changes_) {
      const Id value = merge(g_, backward, change.values[0], change.values[1]);
      const Id mask =
          r_.takes_mask(change.node) ? merge(g_, backward, change.used[0], change.used[1]) : g_.boolean(true);
      r_.adjoints[change.node] = !g_.is<op::Constant>(mask)
                                     ? Adjoint{AdjointKind::cleared, value, mask}
                                     : Adjoint{change.sparse ? AdjointKind::slices : AdjointKind::dense, value, 0};
    }
  }

 private:
  /// A capture's gradient after each branch.
  struct Change {
    Id node;
    bool sparse;
    Id values[2];
    Id used[2];  // where anything has been added to it
  };

  constexpr void note(Change& change, int side) {
    const Adjoint adjoint = r_.adjoints[change.node];
    change.values[side] = r_.cotangent(change.node);
    change.used[side] = where_reached(g_, adjoint);
    change.sparse = change.sparse && (adjoint.kind == AdjointKind::zero || adjoint.kind == AdjointKind::slices);
  }

  constexpr void undo_branch(int side, Id source, int reader) {
    r_.open_scope(region_of(g_, cond_) + side, region_of(g_, source) + side, 0, reader);
    r_.mirror();
    for (int k = 0; k < merges_.size; ++k)
      r_.pass_on(side == 0 ? g_[merges_[k]].second : g_[merges_[k]].third, seeds_[k].value, seeds_[k].mask);
    r_.sweep(region_of(g_, cond_) + side);
    for (const Vector<Reverse::Carried> captures = r_.close_scope(); const Reverse::Carried& capture : captures) {
      int k = 0;
      while (k < changes_.size && changes_[k].node != capture.node) ++k;
      if (k == changes_.size) changes_.push({capture.node, true, {0, 0}, {0, 0}});
      note(changes_[k], side);
      r_.adjoints[capture.node] = capture.before;
    }
  }

  Reverse& r_;
  Graph& g_;
  Id cond_;
  Vector<Id> merges_;
  Vector<Term> seeds_;
  Vector<Change> changes_;
};

}  // namespace detail

/// `p ? if_true() : if_false()`. The branch that is not taken neither runs nor throws.
template <class P, class IfTrue, class IfFalse>
constexpr auto cond(P p, IfTrue if_true, IfFalse if_false, detail::Caller caller = detail::Caller::here()) {
  constexpr bool lambdas = detail::TracedBranch<IfTrue> && detail::TracedBranch<IfFalse>;
  static_assert(
      lambdas,
      "loopgrad: each branch of cond is a lambda with no parameters that returns a value; use where to choose "
      "between values");
  if constexpr (!lambdas) {
    return detail::placeholder<Expr<double>>();
  } else {
    using A = detail::BranchResult<IfTrue>;
    using B = detail::BranchResult<IfFalse>;
    using Result = typename detail::Joined<A, B>::type;
    if constexpr (detail::check_branches<A, B>() && detail::check_condition<P>()) {
      const detail::Site site = caller.in("cond");
      const auto gather = [&](detail::Construct& construct) {
        const auto take_branch = [&](const auto& branch) {
          construct.operands.push(
              detail::record_block<>(construct.recording, [&](detail::Vector<detail::Int>& results) {
                detail::intern_as<Result>(construct.recording, branch(), results, site);
              }));
        };
        construct.take(p);
        take_branch(if_true);
        take_branch(if_false);
      };
      return detail::record_construct<Result>(detail::EntryKind::construct, detail::expand_cond, site, gather, p);
    } else {
      return detail::placeholders<Result>();
    }
  }
}

/// Evaluates `right()` only where `left` holds.
template <Element T, std::size_t... Extents, detail::Branch Right>
constexpr auto operator&&(const Expr<T, Extents...>& left, Right right) {
  return cond(left, right, [] { return false; }, {});
}

/// Evaluates `right()` only where `left` does not hold.
template <Element T, std::size_t... Extents, detail::Branch Right>
constexpr auto operator||(const Expr<T, Extents...>& left, Right right) {
  return cond(left, [] { return true; }, right, {});
}

template <>
struct Gradient<op::Cond> {
  static constexpr void reverse(detail::Reverse& r, detail::Id cond) { detail::BackwardCond(r, cond).build(); }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id cond, int /*direction*/) {
    detail::Graph& g = f.g;
    const detail::Id copy = f.copies[cond] = detail::open_cond(g, f.primal(g[cond].first));
    f.sweep(detail::region_of(g, cond));
    detail::open_else(g, copy);
    f.sweep(detail::region_of(g, cond) + 1);
    detail::close_cond(g, copy);
    return 0;
  }
};

template <>
struct Gradient<op::Merge> : detail::ReversedByConstruct {
  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    detail::Graph& g = f.g;
    const detail::Vertex v = g[node];
    const detail::Id cond = f.primal(v.first);
    const int before = g.enter(detail::region_of(g, cond));
    const detail::Id first = f.dense_tangent(v.second, direction);
    g.current = detail::region_of(g, cond) + 1;
    const detail::Id second = f.dense_tangent(v.third, direction);
    g.current = before;
    return detail::merge(g, cond, first, second);
  }
};

}  // namespace loopgrad
