// The kinds of group. Each says how to take one apart, what its members are called, and what holds others in their
// places. All else that is done with groups is written on that, in group.hpp.
#pragma once

#include <array>
#include <boost/hana/accessors.hpp>
#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/concept/struct.hpp>
#include <boost/hana/first.hpp>
#include <boost/hana/second.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <concepts>
#include <cstddef>
#include <loopgrad/data/aggregate.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail_data {

/// Has the names of the struct `Origin`, which cannot hold these members. Its own name is the advice that a compiler
/// prints when it finds no `p.mass`.
template <class Origin, class... Members>
struct ReadWithMember : std::tuple<Members...> {
  constexpr ReadWithMember() = default;
  constexpr explicit ReadWithMember(Members... members) : std::tuple<Members...>(std::move(members)...) {}
};

}  // namespace detail_data

namespace detail {

template <class... Ts>
struct Types {
  static constexpr std::size_t size = sizeof...(Ts);
  using Bare = Types<std::remove_cvref_t<Ts>...>;
};

struct ListTypes {
  template <class... Ts>
  constexpr Types<Ts...> operator()(Ts&... /*values*/) const {
    return {};
  }
};

/// Empty for a leaf. A group's has:
///   `Members`, the `Types` of its members, which stand `repeats` times over;
///   `With<Others...>`, the group that has those types in their places;
///   `Braces`, which is initialised from the members and converts to the group;
///   `unpack(group, visit)`, and `name<Position>()` if the members have names.
template <class G>
struct GroupKind {};

template <class G>
using KindOf = GroupKind<std::remove_cvref_t<G>>;

template <class G>
inline constexpr bool is_std_array = false;
template <class T, std::size_t Count>
inline constexpr bool is_std_array<std::array<T, Count>> = true;

template <class G>
inline constexpr bool is_array_of_numbers = false;
template <class N, std::size_t Count>
inline constexpr bool is_array_of_numbers<std::array<N, Count>> = std::is_arithmetic_v<N>;

/// A tuple, a pair, a Hana sequence or `Struct`, an aggregate, or a `std::array` of anything but numbers.
template <class G>
concept Group = requires { KindOf<G>::repeats; } && !is_array_of_numbers<std::remove_cvref_t<G>>;

template <class G>
using MembersOf = typename KindOf<G>::Members;

/// The members' types, each `const` if it is so in a `G&`.
template <class G>
using MembersSeenIn = decltype(KindOf<G>::unpack(std::declval<G&>(), std::declval<ListTypes&>()));

/// What `std::get` takes apart.
template <class G, std::size_t Repeats, class... Ts>
struct StandardKind {
  using Members = Types<std::remove_cvref_t<Ts>...>;
  using Braces = G;
  static constexpr std::size_t repeats = Repeats;

  template <class V, class Visit>
  static constexpr decltype(auto) unpack(V& group, Visit& visit) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> decltype(auto) {
      return visit(std::get<Is>(group)...);
    }(std::make_index_sequence<Repeats * sizeof...(Ts)>{});
  }
};

template <class... Ts>
struct GroupKind<std::tuple<Ts...>> : StandardKind<std::tuple<Ts...>, 1, Ts...> {
  template <class... Others>
  using With = std::tuple<Others...>;
};

template <class A, class B>
struct GroupKind<std::pair<A, B>> : StandardKind<std::pair<A, B>, 1, A, B> {
  template <class... Others>
  using With = std::pair<Others...>;
};

template <class T, std::size_t Count>
struct GroupKind<std::array<T, Count>> : StandardKind<std::array<T, Count>, Count, T> {
  template <class... Others>
  using With = std::array<std::tuple_element_t<0, std::tuple<Others...>>, Count>;
};

template <template <class...> class Sequence, class... Ts>
struct HanaSequenceKind : StandardKind<Sequence<Ts...>, 1, Ts...> {
  template <class... Others>
  using With = Sequence<Others...>;
  static constexpr auto unpack = boost::hana::unpack;
};

template <class... Ts>
struct GroupKind<boost::hana::tuple<Ts...>> : HanaSequenceKind<boost::hana::tuple, Ts...> {};
template <class... Ts>
struct GroupKind<boost::hana::basic_tuple<Ts...>> : HanaSequenceKind<boost::hana::basic_tuple, Ts...> {};

/// Whether a `G` can be made of such members, and then owns them.
template <class G, class... Ts>
concept Owns = std::same_as<MembersSeenIn<G>, Types<Ts...>> &&
               std::same_as<MembersSeenIn<const G>, Types<const Ts...>> && GroupKind<G>::can_be_made;

/// Whether `V` is a `T`, or a group of nothing else.
template <class T, class V>
inline constexpr bool is_made_of = std::same_as<T, V>;
template <class T, class... Vs>
inline constexpr bool is_made_of<T, Types<Vs...>> = sizeof...(Vs) > 0 && (is_made_of<T, Vs> && ...);
template <class T, Group V>
inline constexpr bool is_made_of<T, V> = std::same_as<T, V> || is_made_of<T, MembersOf<V>>;

/// What is in `Others` where the first `T` is in `Members`.
template <class T, class Member, class... Members, class Other, class... Others>
auto counterpart(Types<Member, Members...> /*old*/, Types<Other, Others...> /*new*/) {
  if constexpr (!std::same_as<T, Member> && requires { typename MembersOf<Other>; })
    return detail::counterpart<T>(MembersOf<Member>{}, MembersOf<Other>{});
  else
    return std::type_identity<Other>{};
}

/// The same template with other arguments, where its parameters are seen to be the types of its members.
template <class G, class... Others>
struct Reinstantiated {};

template <template <class...> class Kind, class... Ts, class... Others>
  requires std::same_as<MembersOf<Kind<Ts...>>, typename Types<Ts...>::Bare> &&
           std::same_as<MembersOf<Kind<Others...>>, Types<Others...>> && GroupKind<Kind<Others...>>::can_be_made
struct Reinstantiated<Kind<Ts...>, Others...> {
  using type = Kind<Others...>;
};

template <template <class...> class Kind, class T, class... Others>
using WithCounterpart = Kind<typename decltype(detail::counterpart<std::remove_cvref_t<T>>(MembersOf<Kind<T>>{},
                                                                                           Types<Others...>{}))::type>;

template <template <class...> class Kind, class T, class... Others>
  requires(!std::same_as<MembersOf<Kind<T>>, typename Types<T>::Bare>) &&
          is_made_of<std::remove_cvref_t<T>, MembersOf<Kind<T>>> && Owns<WithCounterpart<Kind, T, Others...>, Others...>
struct Reinstantiated<Kind<T>, Others...> {
  using type = WithCounterpart<Kind, T, Others...>;
};

/// The user's own struct, if it can hold these members.
template <class G, class... Others>
auto struct_with() {
  if constexpr (requires { typename Reinstantiated<G, Others...>::type; })
    return Reinstantiated<G, Others...>{};
  else if constexpr (Owns<G, Others...>)
    return std::type_identity<G>{};
  else
    return std::type_identity<ReadWithMember<G, Others...>>{};
}

template <class G>
struct StructKind {
  static constexpr std::size_t repeats = 1;
  template <class... Others>
  using With = typename decltype(struct_with<G, Others...>())::type;
};

template <class Origin, class... Ts>
struct GroupKind<ReadWithMember<Origin, Ts...>> : StandardKind<ReadWithMember<Origin, Ts...>, 1, Ts...> {
  template <class... Others>
  using With = typename decltype(struct_with<Origin, Others...>())::type;

  template <std::size_t Position>
  static constexpr std::string_view name() {
    return GroupKind<Origin>::template name<Position>();
  }
};

template <class G>
concept HanaStruct = std::is_class_v<G> && static_cast<bool>(boost::hana::Struct<G>::value);

/// A reference has no address of its own to be named by, so a template is asked about its values instead.
template <class G, class... Ts>
auto without_references(Types<Ts...> /*members*/) {
  if constexpr (requires { typename Reinstantiated<G, Ts...>::type; })
    return Reinstantiated<G, Ts...>{};
  else
    return std::type_identity<G>{};
}

template <class G>
  requires(!is_std_array<G> && !HanaStruct<G> && Aggregate<G>)
struct GroupKind<G> : StructKind<G> {
  template <class V, class Visit>
  static constexpr decltype(auto) unpack(V& group, Visit& visit) {
    return detail::unpack_aggregate<aggregate_size<G>>(group, visit);
  }

  using Members = typename decltype(unpack(std::declval<G&>(), std::declval<ListTypes&>()))::Bare;
  using Braces = G;
  static constexpr bool can_be_made = true;

  template <std::size_t Position>
  static constexpr std::string_view name() {
    using Named = typename decltype(detail::without_references<G>(Members{}))::type;
    constexpr auto locate = []<class... Ts>(const Ts&... member) {
      return std::get<Position>(std::tuple{MemberAddress<Ts>{&member}...});
    };
    return name_at<unpack(unmade<Named>.object, locate)>();
  }
};

/// An accessor may give a member, or a number that it computes. That is `const`, as changing it would do nothing.
template <class T>
constexpr std::conditional_t<std::is_lvalue_reference_v<T>, T, const T&> as_member(T&& accessed) {
  return accessed;
}

template <HanaStruct G>
struct GroupKind<G> : StructKind<G> {
  template <class V, class Visit>
  static constexpr decltype(auto) unpack(V& group, Visit& visit) {
    return boost::hana::unpack(boost::hana::accessors<G>(), [&](auto... accessor) -> decltype(auto) {
      static_assert(((std::is_lvalue_reference_v<decltype(boost::hana::second(accessor)(group))> ||
                      std::is_arithmetic_v<std::remove_cvref_t<decltype(boost::hana::second(accessor)(group))>>) &&
                     ...),
                    "loopgrad: each accessor of a Hana Struct must return a reference or a number");
      return visit(detail::as_member(boost::hana::second(accessor)(group))...);
    });
  }

  using Members = typename decltype(unpack(std::declval<G&>(), std::declval<ListTypes&>()))::Bare;
  static constexpr bool can_be_made = std::is_default_constructible_v<G>;

  /// Accessors need not follow the order of declaration, so the members are assigned.
  struct Braces {
    G group{};

    template <class... Ts>
    constexpr explicit Braces(Ts... values) {
      auto assign = [&](Ts&... member) { (static_cast<void>(member = std::move(values)), ...); };
      unpack(group, assign);
    }
    constexpr operator G() && { return std::move(group); }
  };

  template <std::size_t Position>
  static constexpr std::string_view name() {
    using Accessor = decltype(boost::hana::at_c<Position>(boost::hana::accessors<G>()));
    return std::remove_cvref_t<decltype(boost::hana::first(std::declval<Accessor>()))>::c_str();
  }
};

}  // namespace detail
}  // namespace loopgrad

template <class Origin, class... Members>
struct std::tuple_size<loopgrad::detail_data::ReadWithMember<Origin, Members...>>
    : std::tuple_size<std::tuple<Members...>> {};

template <std::size_t Position, class Origin, class... Members>
struct std::tuple_element<Position, loopgrad::detail_data::ReadWithMember<Origin, Members...>>
    : std::tuple_element<Position, std::tuple<Members...>> {};
