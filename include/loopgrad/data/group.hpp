#pragma once

#include <cstddef>
#include <loopgrad/data/aggregate.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {

struct AnyMember {
  template <class T>
  operator T() const;
};

template <class G, class... Members>
concept AggregateOf =
    std::is_aggregate_v<G> && sizeof...(Members) >= 1 && sizeof...(Members) <= max_aggregate_members &&
    requires { G{std::declval<Members>()...}; } && !requires { G{std::declval<Members>()..., AnyMember{}}; };

template <class G>
inline constexpr bool is_tuple_or_pair = false;
template <class... Members>
inline constexpr bool is_tuple_or_pair<std::tuple<Members...>> = true;
template <class First, class Second>
inline constexpr bool is_tuple_or_pair<std::pair<First, Second>> = true;

/// How to rebuild a group round other members. Empty for a leaf.
template <class G>
struct GroupKind {};

template <template <class...> class Kind, class... Members>
  requires(is_tuple_or_pair<Kind<Members...>> || AggregateOf<Kind<Members...>, Members...>)
struct GroupKind<Kind<Members...>> {
  static constexpr std::size_t size = sizeof...(Members);
  template <class... Others>
  using With = Kind<Others...>;
};

/// A `std::tuple`, a `std::pair`, or an aggregate template with one type parameter a member.
template <class G>
concept Group = requires { GroupKind<std::remove_cvref_t<G>>::size; };

template <Group G>
inline constexpr std::size_t member_count = GroupKind<std::remove_cvref_t<G>>::size;

/// Calls `visit` with every member, as an lvalue.
template <Group G, class Visit>
constexpr decltype(auto) unpack_group(G& group, Visit visit) {
  if constexpr (is_tuple_or_pair<std::remove_cv_t<G>>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> decltype(auto) {
      return visit(std::get<Is>(group)...);
    }(std::make_index_sequence<member_count<G>>{});
  } else {
    return detail::unpack_aggregate<member_count<G>>(group, visit);
  }
}

/// A `std::tuple` of references to the members.
template <Group G>
constexpr auto members(G&& group) noexcept {
  return detail::unpack_group(group, [](auto&... member) { return std::tie(member...); });
}

/// The same kind of group, holding `f(leaf)` by value. The calls go from left to right.
template <class V, class F>
constexpr auto map_leaves(V&& value, F&& f) {
  if constexpr (Group<V>) {
    return detail::unpack_group(value, [&f](auto&... member) {
      using Kind = GroupKind<std::remove_cvref_t<V>>;
      // Braces order the calls.
      return typename Kind::template With<decltype(detail::map_leaves(member, f))...>{detail::map_leaves(member, f)...};
    });
  } else {
    return f(value);
  }
}

template <class V, class F>
constexpr void for_each_leaf(V&& value, F&& f) {
  if constexpr (Group<V>)
    detail::unpack_group(value, [&f](auto&... member) { (detail::for_each_leaf(member, f), ...); });
  else
    f(value);
}

/// Calls `f` with each leaf of `a` and whatever is in the same place in `b`.
template <class A, class B, class F>
constexpr void for_each_leaf_pair(A&& a, B&& b, F&& f) {
  if constexpr (!Group<A>) {
    f(a, b);
  } else if constexpr (requires { requires member_count<A> == member_count<B>; }) {
    [&]<std::size_t... Is>([[maybe_unused]] auto left, [[maybe_unused]] auto right, std::index_sequence<Is...>) {
      (detail::for_each_leaf_pair(std::get<Is>(left), std::get<Is>(right), f), ...);
    }(detail::members(a), detail::members(b), std::make_index_sequence<member_count<A>>{});
  } else {
    static_assert(!Group<A>, "loopgrad: these two groups must have the same members, nested in the same way");
  }
}

template <class V>
struct Leaves {
  static constexpr std::size_t count = 1;
  template <template <class> class F>
  struct Map {
    using type = F<V>;
  };
};

template <template <class...> class Kind, class... Members>
  requires Group<Kind<Members...>>
struct Leaves<Kind<Members...>> {
  static constexpr std::size_t count = (std::size_t{0} + ... + Leaves<std::remove_cvref_t<Members>>::count);
  template <template <class> class F>
  struct Map {
    using type = Kind<typename Leaves<std::remove_cvref_t<Members>>::template Map<F>::type...>;
  };
};

/// 1 for anything that is not a group.
template <class G>
inline constexpr std::size_t leaf_count = Leaves<std::remove_cvref_t<G>>::count;

/// The same kind of group, with `F<Leaf>` for each leaf type.
template <class G, template <class> class F>
using MapLeafTypes = typename Leaves<std::remove_cvref_t<G>>::template Map<F>::type;

}  // namespace loopgrad::detail
