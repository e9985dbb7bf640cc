// A program is planned from a function's type, and the value of a tree's literal is not in its type. So a function
// that holds literals is run as one that holds nothing, and takes them as a last, hidden argument.
#pragma once

#include <array>
#include <cstddef>
#include <loopgrad/ops/tree_value.hpp>
#include <loopgrad/trace/stored.hpp>
#include <tuple>
#include <utility>

namespace loopgrad::detail {

/// A `Literal`'s `value` and `is_integer`.
using LiteralData = std::pair<double, bool>;

/// For an `F` that holds literals or nothing: their `count`, `read` to copy them out, and `make` for an `F` of others.
template <class F>
struct Literals {};

template <class F>
concept OnlyLiterals = requires { Literals<F>::count; };

/// A tree that is not an empty type, or a transformation of one. Its count of literals may be 0.
template <class F>
concept HoldsLiterals = !std::is_empty_v<F> && OnlyLiterals<F>;

template <class F>
  requires std::is_empty_v<F>
struct Literals<F> {
  static constexpr std::size_t count = 0;
  static constexpr void read(const F& /*f*/, LiteralData*& /*next*/) {}
  static constexpr F make(const TracedLiteral*& /*next*/) { return make_empty<F>(); }
};

template <>
struct Literals<Literal> {
  static constexpr std::size_t count = 1;
  static constexpr void read(const Literal& literal, LiteralData*& next) {
    *next++ = {literal.value, literal.is_integer};
  }
  static constexpr Literal make(const TracedLiteral*& next) {
    Literal literal = 0;
    literal.traced = next++;
    return literal;
  }
};

template <class Op, class... Children>
struct Literals<Node<Op, Children...>> {
  static constexpr std::size_t count = (0 + ... + Literals<Children>::count);
  static constexpr void read(const Node<Op, Children...>& node, LiteralData*& next) {
    detail::unpack_children(node, [&](const Children&... child) { (Literals<Children>::read(child, next), ...); });
  }
  static constexpr Node<Op, Children...> make(const TracedLiteral*& next) {
    return {{{Literals<Children>::make(next)}...}};
  }
};

template <class F>
F stored_in(const Stored<F>* transformation);

template <class T>
using StoredIn = decltype(detail::stored_in(static_cast<const T*>(nullptr)));

template <class T>
  requires(!std::is_empty_v<T> && OnlyLiterals<StoredIn<T>> && sizeof(T) == sizeof(StoredIn<T>))
struct Literals<T> {
  using Inner = Literals<StoredIn<T>>;
  static constexpr std::size_t count = Inner::count;
  static constexpr void read(const T& f, LiteralData*& next) { Inner::read(f.stored(), next); }
  static constexpr T make(const TracedLiteral*& next) { return T(Inner::make(next)); }
};

template <class F>
using LiteralsOf = std::array<LiteralData, Literals<F>::count>;

template <class F>
constexpr LiteralsOf<F> literals_of(const F& f) {
  LiteralsOf<F> literals{};
  LiteralData* next = literals.data();
  Literals<F>::read(f, next);
  return literals;
}

/// `F`, with its literals as the last argument.
template <class F>
struct Closed {
  template <class... Args>
  constexpr auto operator()(Args... args) const {
    return call(std::tie(args...), std::make_index_sequence<sizeof...(Args) - 1>{});
  }

 private:
  template <class All, std::size_t... Is>
  static constexpr auto call(All all, std::index_sequence<Is...> /*own*/) {
    std::array<TracedLiteral, Literals<F>::count> literals{};
    for (std::size_t k = 0; k < literals.size(); ++k)
      std::tie(literals[k].value, literals[k].is_integer) = std::get<sizeof...(Is)>(all)[k];
    const TracedLiteral* next = literals.data();
    return Literals<F>::make(next)(std::get<Is>(all)...);
  }
};

/// Supplies that argument to what is made from a `Closed` function, such as its executor.
template <class Base, class Values>
struct WithLiterals : Base {
  Values literals;

  constexpr WithLiterals(Base base, const Values& values) : Base(std::move(base)), literals(values) {}

  template <class... Args>
  constexpr decltype(auto) operator()(const Args&... args) {
    return Base::operator()(args..., literals);
  }
  template <class... Args>
  constexpr decltype(auto) operator()(const Args&... args) const {
    return Base::operator()(args..., literals);
  }
};

}  // namespace loopgrad::detail
