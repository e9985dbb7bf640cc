// Branches, of which only the chosen one runs.
#pragma once

#include <loopgrad/control/loop.hpp>
#include <loopgrad/trace/record_body.hpp>

namespace loopgrad {
namespace detail {

/// A branch's `value`, under those extents of the other branch's that its own are known to equal.
constexpr NodeId with_extents_of(Builder& g, RegionId branch, NodeId value, NodeId other) {
  if (g[value].shape == g[other].shape) return value;
  const RegionId before = g.enter(branch);
  const Shape wanted = g.shape_of(other);
  for (int axis = 0; axis < wanted.rank; ++axis)
    if (g.extent(value, axis) != wanted[axis] && are_checked_equal(g, g.extent(value, axis), wanted[axis]))
      value = conform_axis(g, value, axis, wanted[axis]);
  g.current = before;
  return value;
}

/// Whether one branch gives a sparse value, and the other one too, or zeros, which then become one.
constexpr bool make_both_sparse(Builder& g, NodeId cond, NodeId& first, NodeId& second) {
  if (is_sparse_value(g, first) == is_sparse_value(g, second)) return is_sparse_value(g, first);
  ++g.derivation.sparse_values;  // the other may be loop state that would stay sparse
  const bool is_first = is_sparse_value(g, second);
  NodeId& dense = is_first ? first : second;
  if (!is_all_zeros(g, dense)) return false;
  const RegionId before = g.enter(is_first ? g.region_of(cond) : g.else_of(cond));
  dense = sparse_or_empty(g, dense);
  g.current = before;
  return true;
}

/// The operands are the condition and the two branches.
constexpr NodeId expand_cond(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const Nodes nothing;
  const NodeId cond = open_cond(g, replay.operand(entry, 0));
  Nodes results = replay.call(entry, 1, nothing);
  open_else(g, cond);
  Nodes others = replay.call(entry, 2, nothing);
  for (int k = 0; k < results.size; ++k) {
    results[k] = with_extents_of(g, g.region_of(cond), results[k], others[k]);
    others[k] = with_extents_of(g, g.else_of(cond), others[k], results[k]);
  }
  Table<bool> is_sparse(results.size);
  for (int k = 0; k < results.size; ++k) is_sparse[k] = make_both_sparse(g, cond, results[k], others[k]);
  close_cond(g, cond);
  for (int k = 0; k < results.size; ++k) {
    results[k] = merge(g, cond, results[k], others[k]);
    if (is_sparse[k]) results[k] = as_sparse_value(g, results[k]);
  }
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

template <class A, Alike<A> B>
struct Joined<A, B> {
  template <class... As, class... Bs>
  static auto join(Types<As...>, Types<Bs...>) -> GroupWith<A, typename Joined<As, Bs>::type...>;
  using type = decltype(join(MembersOf<A>{}, MembersOf<B>{}));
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
      worst({Fit<Result, IfTrueReturns>::mismatch, Fit<Result, IfFalseReturns>::mismatch}) == Mismatch::none;
  static_assert(alike,
                "loopgrad: both branches of cond must return the same form, shape and precision; use zeros_like or "
                "cast in one of them");
  return alike;
}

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
          construct.operands.push(detail::record_body<>(construct.recording, [&](detail::Table<detail::Int>& results) {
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

}  // namespace loopgrad
