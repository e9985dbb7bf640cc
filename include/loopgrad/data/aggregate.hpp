// What C++20 lets a library find out about a plain struct: how many members it has, their addresses and their names.
#pragma once

#include <cstddef>
#include <loopgrad/config.hpp>
#include <string_view>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {

inline constexpr std::size_t max_aggregate_members = 16;
inline constexpr std::size_t max_initialisers = 128;

template <std::size_t>
struct AnyMember {
  template <class T>
  operator T&() const&;
  template <class T>
  operator T&&() const&&;
};

template <class G>
struct AnyBase {
  template <class T>
    requires(std::is_base_of_v<T, G> && !std::is_same_v<T, G>)
  operator T() const;
};

/// What the braces of `G` can hold, after one value for each of `Is`.
template <class G, class Before>
struct Initialisers;
template <class G, std::size_t... Is>
struct Initialisers<G, std::index_sequence<Is...>> {
  static constexpr bool suffice = requires { G{AnyMember<Is>{}...}; };
  static constexpr bool may_follow_base = requires { G{AnyBase<G>{}, AnyMember<Is>{}...}; };

  template <std::size_t... Js>
  static constexpr bool take_braces_and(std::index_sequence<Js...> /*after*/) {
    return requires { G{AnyMember<Is>{}..., {}, AnyMember<Js>{}...}; };
  }
};

template <class G, std::size_t Count>
using InitialisersOf = Initialisers<G, std::make_index_sequence<Count>>;

/// The most values that the braces of `G` take, or 0 if they are too many.
template <class G, std::size_t Count = 0>
constexpr std::size_t count_initialisers() {
  if constexpr (InitialisersOf<G, Count>::suffice && !InitialisersOf<G, Count + 1>::suffice)
    return Count;
  else if constexpr (Count == max_initialisers)
    return 0;
  else
    return count_initialisers<G, Count + 1>();
}

/// A C array takes a value for each element, or one `{}`. This many more values go when `{}` is at `Position`.
template <class G, std::size_t Position, std::size_t After, std::size_t Gone = 0>
constexpr std::size_t further_elements() {
  if constexpr (InitialisersOf<G, Position>::take_braces_and(std::make_index_sequence<After - Gone>{}))
    return Gone;
  else if constexpr (Gone == After)
    return 0;
  else
    return further_elements<G, Position, After, Gone + 1>();
}

/// How many members `G` has, or 0 if it has a base class.
template <class G, std::size_t... Is>
constexpr std::size_t count_members(std::index_sequence<Is...> /*initialisers*/) {
  constexpr std::size_t count = sizeof...(Is);
  if constexpr (InitialisersOf < G, count == 0 ? 0 : count - 1 > ::may_follow_base)
    return 0;
  else
    return (count - ... - further_elements<G, Is, count - Is - 1>());
}

template <class G>
inline constexpr std::size_t aggregate_size = count_members<G>(std::make_index_sequence<count_initialisers<G>()>{});

/// A struct that structured bindings can take apart.
template <class G>
concept Aggregate = std::is_class_v<G> && std::is_aggregate_v<G> && aggregate_size<G> >= 1 &&
                    aggregate_size<G> <= max_aggregate_members;

/// Calls `visit` with every member. C++20 has no pack of structured bindings, so each count is written out.
template <std::size_t Count, class G, class Visit>
constexpr decltype(auto) unpack_aggregate(G& aggregate, Visit& visit) {
  if constexpr (Count == 1) {
    auto& [a] = aggregate;
    return visit(a);
  } else if constexpr (Count == 2) {
    auto& [a, b] = aggregate;
    return visit(a, b);
  } else if constexpr (Count == 3) {
    auto& [a, b, c] = aggregate;
    return visit(a, b, c);
  } else if constexpr (Count == 4) {
    auto& [a, b, c, d] = aggregate;
    return visit(a, b, c, d);
  } else if constexpr (Count == 5) {
    auto& [a, b, c, d, e] = aggregate;
    return visit(a, b, c, d, e);
  } else if constexpr (Count == 6) {
    auto& [a, b, c, d, e, f] = aggregate;
    return visit(a, b, c, d, e, f);
  } else if constexpr (Count == 7) {
    auto& [a, b, c, d, e, f, g] = aggregate;
    return visit(a, b, c, d, e, f, g);
  } else if constexpr (Count == 8) {
    auto& [a, b, c, d, e, f, g, h] = aggregate;
    return visit(a, b, c, d, e, f, g, h);
  } else if constexpr (Count == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i);
  } else if constexpr (Count == 10) {
    auto& [a, b, c, d, e, f, g, h, i, j] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j);
  } else if constexpr (Count == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k);
  } else if constexpr (Count == 12) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l);
  } else if constexpr (Count == 13) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m);
  } else if constexpr (Count == 14) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
  } else if constexpr (Count == 15) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = aggregate;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
  }
}

// C++20 cannot ask for a member's name, but g++ and clang print it when its address is a template argument.

/// Gives the members of a `G` addresses, though none is ever made.
template <class G>
union Unmade {
  char nothing = 0;
  G object;

  constexpr Unmade() {}   // NOLINT(modernize-use-equals-default): that would be deleted
  constexpr ~Unmade() {}  // NOLINT(modernize-use-equals-default)
};

template <class G>
inline const Unmade<G> unmade;

// Clang before 18 takes a member's address only inside a class.
template <class T>
struct MemberAddress {
  const T* pointer;
};

template <auto Address>
constexpr auto name_at() noexcept {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::string_view trimmed = signature.substr(0, signature.find_last_not_of("])} ") + 1);
  return trimmed.substr(trimmed.find_last_of(".:") + 1);
}

}  // namespace loopgrad::detail
