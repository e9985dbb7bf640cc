#pragma once

// Names each leaf of a group by its path: "layers.0.weight".

#include <cstddef>
#include <loopgrad/data/group.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace loopgrad::detail::io {

// C++20 cannot ask for a member's name, but g++ and clang print it when its address is a template argument.
// The probe is the user's aggregate with a char for each member, so that it can always be a constant.

template <std::size_t>
using ProbeMember = char;

template <class Kind, std::size_t... Is>
inline constexpr typename Kind::template With<ProbeMember<Is>...> probe{ProbeMember<Is>{}...};

// Clang before 18 takes a member's address only inside a class.
struct MemberAddress {
  const char* pointer;
};

template <MemberAddress Address>
const char* signature_with() noexcept {
  return __PRETTY_FUNCTION__;
}

inline std::string last_identifier(std::string_view signature) {
  const std::string_view trimmed = signature.substr(0, signature.find_last_not_of("])} ") + 1);
  return std::string(trimmed.substr(trimmed.find_last_of(".:") + 1));
}

template <Group G, std::size_t Position, std::size_t... Is>
std::string member_name(std::index_sequence<Is...> /*members*/) {
  if constexpr (is_tuple_or_pair<G>) {
    return std::to_string(Position);
  } else {
    constexpr MemberAddress address{&std::get<Position>(detail::members(probe<GroupKind<G>, Is...>))};
    return last_identifier(signature_with<address>());
  }
}

inline std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

/// Appends a name for each leaf, from left to right.
template <class V>
void append_leaf_names(const V& value, const std::string& path, std::vector<std::string>& names) {
  if constexpr (Group<V>) {
    [&]<std::size_t... Is>([[maybe_unused]] std::index_sequence<Is...> positions) {
      (io::append_leaf_names(std::get<Is>(detail::members(value)), joined(path, member_name<V, Is>(positions)), names),
       ...);
    }(std::make_index_sequence<member_count<V>>{});
  } else {
    names.push_back(path.empty() ? "0" : path);
  }
}

}  // namespace loopgrad::detail::io
