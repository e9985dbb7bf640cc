// Trees as functions: calling one, and giving one that holds literals to what plans from a type alone.
#pragma once

#include <loopgrad/derive/derivative.hpp>
#include <loopgrad/transform/check_finite.hpp>
#include <loopgrad/transform/check_gradient.hpp>
#include <loopgrad/transform/program.hpp>
#include <loopgrad/transform/sparse_jacobian.hpp>
#include <loopgrad/transform/unit.hpp>

namespace loopgrad {
namespace detail {

/// Whether each leaf of `Tree` is a literal, or an argument that is a scalar or a tensor.
template <class Tree, class Args>
inline constexpr bool has_operands = std::same_as<Tree, Literal>;
template <int Position, class... Args>
  requires(Position >= 0 && Position < sizeof...(Args))
inline constexpr bool has_operands<Operand<Position>, Types<Args...>> =
    Traceable<std::tuple_element_t<Position, std::tuple<Args...>>>;
template <class Op, class... Children, class Args>
inline constexpr bool has_operands<Node<Op, Children...>, Args> = (has_operands<Children, Args> && ...);

template <class Tree, class... Args>
struct TreeCall {
  static constexpr auto run(const Tree& tree, const Args&... args) {
    if constexpr (sizeof...(Args) > 0 && !(has_traced<Args> || ...)) {
      return loopgrad::compile(tree)(args...);
    } else if constexpr (has_operands<Tree, Types<Args...>>) {
      return TreeValue<Tree, Args...>(args...).of(tree);
    } else {
      static_assert(never<Tree>,
                    "loopgrad: a tree needs a scalar or a tensor for each arg<k> that it names, counting from 0; dy "
                    "and result belong in a Gradient's rule");
      return placeholder<Expr<double>>();
    }
  }
};

}  // namespace detail

/// Each overload from here on serves a tree that holds literals, or a transformation of one.
template <std::size_t... Is, Transformable F, class... Args>
  requires detail::HoldsLiterals<F>
[[nodiscard]] constexpr GradientReport check_gradient(const F& f, const Args&... args) {
  return loopgrad::check_gradient<Is...>(detail::Closed<F>(), args..., detail::literals_of(f));
}

template <std::size_t... Is, Transformable F, class... Args>
  requires detail::HoldsLiterals<F>
[[nodiscard]] constexpr GradientReport check_second_order(const F& f, const Args&... args) {
  return loopgrad::check_second_order<Is...>(detail::Closed<F>(), args..., detail::literals_of(f));
}

template <Transformable F, class... Args>
  requires detail::HoldsLiterals<F>
[[nodiscard]] FiniteReport check_finite(const F& fn, const Args&... args) {
  return loopgrad::check_finite(detail::Closed<F>(), args..., detail::literals_of(fn));
}

template <std::size_t I = 0, Transformable F>
  requires detail::HoldsLiterals<F>
constexpr auto sparse_jacobian(F f) {
  return detail::WithLiterals(loopgrad::sparse_jacobian<I>(detail::Closed<F>()), detail::literals_of(f));
}

template <std::size_t I = 0, Transformable F>
  requires detail::HoldsLiterals<F>
constexpr auto sparse_hessian(F f) {
  return detail::WithLiterals(loopgrad::sparse_hessian<I>(detail::Closed<F>()), detail::literals_of(f));
}

/// Such a tree is traced where it is called.
template <Transformable F>
  requires detail::HoldsLiterals<F>
constexpr auto function(F f) {
  return loopgrad::compile(f);
}

inline namespace LOOPGRAD_BUILD {

template <class Base, class Values, class... Args>
auto prepare(const detail::WithLiterals<Base, Values>& fn, const Args&... args) {
  return detail::WithLiterals(loopgrad::prepare(static_cast<const Base&>(fn), args..., fn.literals), fn.literals);
}

template <class F, class... Args>
  requires detail::HoldsLiterals<std::remove_cvref_t<F>>
class Program<F, Args...>
    : public Program<detail::Closed<std::remove_cvref_t<F>>, Args..., detail::LiteralsOf<std::remove_cvref_t<F>>> {};

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
