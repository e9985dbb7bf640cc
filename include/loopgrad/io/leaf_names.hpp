#pragma once

// Names each leaf of a group by its path: "layers.0.weight".

#include <cstddef>
#include <loopgrad/data/group.hpp>
#include <string>
#include <utility>
#include <vector>

namespace loopgrad::detail::io {

template <Group G, std::size_t Position>
std::string member_name() {
  if constexpr (NamedGroup<G>)
    return std::string(GroupKind<G>::template name<Position>());
  else
    return std::to_string(Position);
}

inline std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

/// Appends a name for each leaf, from left to right.
template <class V>
void append_leaf_names(const V& value, const std::string& path, std::vector<std::string>& names) {
  if constexpr (Group<V> && is_std_array<V>) {
    for (std::size_t k = 0; k < value.size(); ++k)
      io::append_leaf_names(value[k], joined(path, std::to_string(k)), names);
  } else if constexpr (Group<V>) {
    [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      (io::append_leaf_names(detail::member_at<Is>(value), joined(path, member_name<V, Is>()), names), ...);
    }(std::make_index_sequence<member_count<V>>{});
  } else {
    names.push_back(path.empty() ? "0" : path);
  }
}

}  // namespace loopgrad::detail::io
