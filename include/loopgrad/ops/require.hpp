// `require`: a check that the user writes, with a message of their own.
#pragma once

#include <concepts>
#include <loopgrad/derive/kept_checks.hpp>
#include <loopgrad/ir/calls.hpp>
#include <loopgrad/runtime/requirement_text.hpp>
#include <loopgrad/trace/structure.hpp>

namespace loopgrad {
namespace detail {

/// A message, with the line of the call that gave it.
struct LocatedText {
  const char* text;
  Caller caller;

  constexpr LocatedText(const char* message, Caller place = Caller::here()) : text(message), caller(place) {}
};

/// An integer that throws as the current site says, unless the first of `read` holds. The rest go into the message.
constexpr NodeId requirement(Builder& g, NodeId read) {
  const NodeId tokens = g.list({new_result(g, Type::int64, Shape{}.add(g.one))});
  const NodeId node = make_call(g, code<op::Require>, tokens, read, no_node);
  return compute<op::CheckRequired>(g, row(g, result_of_call(g, node, 0), g.zero));
}

/// The operands are the test, the values for the message, and what is passed on; the number counts the first two.
constexpr NodeId expand_require(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const Nodes read = replay.operands(entry, 0, replay.small_number(entry, 0));
  Nodes passed = replay.operands(entry, read.size);
  if (g.is_number(read[0], 1)) return replay.give(entry, passed);
  const NodeId guard = requirement(g, g.list(read));
  for (NodeId& value : passed) value = with_guard(g, value, guard);
  return replay.give(entry, passed);
}

}  // namespace detail

/// An exception that can be made from a message.
template <class E>
concept ErrorType = std::is_class_v<E> && std::constructible_from<E, const char*>;

/// `x`, but throws `E` unless `p` holds in every element. Each `{}` in the message shows the next of `values`.
template <ErrorType E = DomainError, Traceable P, TraceableGroup X, Traceable... Values>
constexpr auto require(P p, const detail::LocatedText& message, X x, Values... values) {
  static_assert(std::same_as<detail::ElementIn<P>, bool>, "loopgrad: require's test must be bool; compare a number");
  const detail::Site site{message.text, message.caller.file, message.caller.line, detail::raise_text<E>};
  const auto gather = [&](detail::Construct& construct) {
    construct.take(p, values..., x);
    construct.numbers.push(1 + sizeof...(Values));
  };
  return detail::record_construct<detail::Lifted<X>>(detail::EntryKind::construct, detail::expand_require, site, gather,
                                                     p, x, values...);
}

template <>
struct Gradient<op::Require> : NoGradient {};

template <>
struct Kernel<op::Require> {
  template <class Token, class Test, class... Values>
  LOOPGRAD_INLINE static constexpr void run(const detail::Site& site, Token /*token*/, Test test, Values... values) {
    if constexpr (detail::ArrayOperand<Test>) {
      for (detail::Int k = 0; k < test.size(); ++k)
        if (!test.data[k]) [[unlikely]]
          detail::raise_unmet(site, {k, test.size()}, values...);
    } else if (!static_cast<bool>(test)) [[unlikely]] {
      detail::raise_unmet(site, {}, values...);
    }
  }
};

template <>
struct Kernel<op::CheckRequired> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* /*site*/, detail::Int /*token*/) { return 0; }
};

}  // namespace loopgrad
