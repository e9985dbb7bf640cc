// The one traversal of groups, which serves arguments, loop state, results, optimisers, files and MPI.
#pragma once

#include <cstddef>
#include <loopgrad/data/group_kinds.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail {

template <class G>
inline constexpr std::size_t member_count = KindOf<G>::repeats * MembersOf<G>::size;

/// The same kind of group round other members; an array takes one type for all of its own.
template <class G, class... Others>
using GroupWith = typename KindOf<G>::template With<Others...>;

/// `BracesOf<G>{members...}` converts to a `G`. Braces order the calls that make the members.
template <class G>
using BracesOf = typename GroupKind<G>::Braces;

/// Groups whose members go together by position.
template <class A, class B>
concept Alike =
    Group<A> && Group<B> && KindOf<A>::repeats == KindOf<B>::repeats && MembersOf<A>::size == MembersOf<B>::size;

/// Calls `visit` with every member, as an lvalue.
template <class G, class Visit>
constexpr decltype(auto) unpack_group(G& group, Visit visit) {
  return KindOf<G>::unpack(group, visit);
}

/// A reference to the member, or the number that a Hana accessor computes.
template <std::size_t Position, class G>
constexpr decltype(auto) member_at(G& group) {
  if constexpr (requires { std::get<Position>(group); })
    return std::get<Position>(group);
  else if constexpr (HanaStruct<std::remove_cv_t<G>>)
    return boost::hana::second(boost::hana::at_c<Position>(boost::hana::accessors<std::remove_cv_t<G>>()))(group);
  else
    return std::get<Position>(detail::unpack_group(group, [](auto&... member) { return std::tie(member...); }));
}

template <class V, class F>
constexpr void for_each_leaf(V&& value, F&& f) {
  if constexpr (!Group<V>)
    f(value);
  else if constexpr (is_std_array<std::remove_cvref_t<V>>)
    for (auto& member : value) detail::for_each_leaf(member, f);
  else
    detail::unpack_group(value, [&f](auto&... member) { (detail::for_each_leaf(member, f), ...); });
}

/// Calls `f` with each member, after a null pointer to the type that is in its place in a group that is `Alike`.
template <class... Ts, class G, class F>
constexpr void for_each_member_as(Types<Ts...> /*types*/, [[maybe_unused]] const G& group, [[maybe_unused]] F f) {
  if constexpr (member_count<G> == 0)
    return;
  else if constexpr (is_std_array<G>)
    for (const auto& member : group) f(static_cast<const Ts*>(nullptr)..., member);
  else
    detail::unpack_group(group, [&](const auto&... member) { (f(static_cast<const Ts*>(nullptr), member), ...); });
}

/// Calls `f` with each leaf of `first` and whatever is in the same place in `others`.
template <class F, class First, class... Others>
constexpr void zip_leaves(F&& f, First&& first, Others&&... others) {
  if constexpr (!Group<First>) {
    f(first, others...);
  } else if constexpr (!requires { requires((member_count<First> == member_count<Others>) && ...); }) {
    static_assert(!Group<First>, "loopgrad: these two groups must have the same members, nested in the same way");
  } else if constexpr (is_std_array<std::remove_cvref_t<First>> && (is_std_array<std::remove_cvref_t<Others>> && ...)) {
    for (std::size_t k = 0; k < first.size(); ++k) detail::zip_leaves(f, first[k], others[k]...);
  } else {
    [[maybe_unused]] const auto visit = [&]<std::size_t Position>(std::index_sequence<Position>) {
      detail::zip_leaves(f, detail::member_at<Position>(first), detail::member_at<Position>(others)...);
    };
    [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      (visit(std::index_sequence<Is>{}), ...);
    }(std::make_index_sequence<member_count<First>>{});
  }
}

template <class A, class B, class F>
constexpr void for_each_leaf_pair(A&& a, B&& b, F&& f) {
  detail::zip_leaves(f, a, b);
}

/// The same kind of group, holding `f(leaf)` by value. The calls go from left to right.
template <class V, class F>
constexpr auto map_leaves(V&& value, F&& f) {
  if constexpr (!Group<V>) {
    return f(value);
  } else {
    return detail::unpack_group(value, [&](auto&... member) {
      if constexpr (is_std_array<std::remove_cvref_t<V>>) {
        return GroupWith<V, decltype(detail::map_leaves(value[0], f))>{detail::map_leaves(member, f)...};
      } else {
        using Mapped = GroupWith<V, decltype(detail::map_leaves(member, f))...>;
        return static_cast<Mapped>(BracesOf<Mapped>{detail::map_leaves(member, f)...});
      }
    });
  }
}

template <class V, class Members = void>
struct Leaves {
  static constexpr std::size_t count = 1;
  template <template <class> class Test>
  static constexpr std::size_t count_if = Test<V>::value ? 1 : 0;
  template <template <class> class F>
  struct Map {
    using type = F<V>;
  };
};

template <Group G>
struct Leaves<G, void> : Leaves<G, MembersOf<G>> {};

template <class G, class... Members>
struct Leaves<G, Types<Members...>> {
  static constexpr std::size_t count = GroupKind<G>::repeats * (0 + ... + Leaves<Members>::count);
  template <template <class> class Test>
  static constexpr std::size_t count_if = GroupKind<G>::repeats * (0 + ... + Leaves<Members>::template count_if<Test>);
  template <template <class> class F>
  struct Map {
    using type = GroupWith<G, typename Leaves<Members>::template Map<F>::type...>;
  };
};

/// 1 for anything that is not a group.
template <class G>
inline constexpr std::size_t leaf_count = Leaves<std::remove_cvref_t<G>>::count;

template <class G, template <class> class Test>
inline constexpr bool any_leaf = Leaves<std::remove_cvref_t<G>>::template count_if<Test> > 0;

template <class G, template <class> class Test>
inline constexpr bool all_leaves = Leaves<std::remove_cvref_t<G>>::template count_if<Test> == leaf_count<G>;

/// The same kind of group, with `F<Leaf>` for each leaf type.
template <class G, template <class> class F>
using MapLeafTypes = typename Leaves<std::remove_cvref_t<G>>::template Map<F>::type;

template <class G>
concept NamedGroup = requires { KindOf<G>::template name<0>(); };

/// A string literal as a template argument.
template <std::size_t Size>
struct MemberName {
  char text[Size]{};

  constexpr MemberName(const char (&literal)[Size]) {
    for (std::size_t k = 0; k < Size; ++k) text[k] = literal[k];
  }
};

/// The count of members, if none has that name.
template <class G, std::size_t Position = 0>
constexpr std::size_t position_of(std::string_view name) {
  if constexpr (!NamedGroup<G>)
    return 0;
  else if constexpr (Position == member_count<G>)
    return Position;
  else
    return KindOf<G>::template name<Position>() == name ? Position : position_of<G, Position + 1>(name);
}

}  // namespace detail

/// The member of that name, in a struct or in what stands for one: a reference, or a value if `group` is a temporary.
template <detail::MemberName Name, class G>
constexpr decltype(auto) member(G&& group) {
  constexpr std::size_t position = detail::position_of<G>(Name.text);
  constexpr bool exists = detail::NamedGroup<G> && requires { requires position < detail::member_count<G>; };
  static_assert(exists, "loopgrad: there is no member of that name; member reads a struct, and std::get a tuple");
  if constexpr (!exists)
    return 0.0;
  else if constexpr (std::is_lvalue_reference_v<G>)
    return detail::member_at<position>(group);
  else
    return std::remove_cvref_t<decltype(detail::member_at<position>(group))>(detail::member_at<position>(group));
}

}  // namespace loopgrad
