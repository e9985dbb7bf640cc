#pragma once

// The safetensors format, for a group of parameters and its optimiser's state. Needs nlohmann-json.

#include <loopgrad/prologue.inc>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <loopgrad/io/leaf_names.hpp>
#include <loopgrad/io/safetensors_header.hpp>
#include <loopgrad/io/stored_array.hpp>
#include <map>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace loopgrad {

/// The options of `save_safetensors`.
struct SaveOptions {
  /// One for each leaf, from left to right, in place of its path.
  std::vector<std::string> names = {};
  /// Text to keep in the file's header.
  std::map<std::string, std::string> metadata = {};
};

/// The options of `load_safetensors`.
struct LoadOptions {
  /// One for each leaf, from left to right, in place of its path.
  std::vector<std::string> names = {};
  /// Looks only at the tensors called "PREFIX.NAME".
  std::string prefix = {};
  /// Whether the file may hold tensors that the group has no leaf for.
  bool allow_unused = false;
};

/// A group that names its leaves "parameters.*" and "optimiser.*".
template <class Parameters, class State>
struct TrainingState {
  Parameters parameters;
  State optimiser;
};

/// Anything whose `state()` is a group.
template <class O>
concept StatefulOptimiser = requires(O& optimiser) {
  { optimiser.state() } -> detail::Group;
};

/// Refers to the parameters and the optimiser's state, to save or load them together.
template <class Parameters, StatefulOptimiser Optimiser>
[[nodiscard]] auto training_state(Parameters&& parameters, Optimiser& optimiser) {
  return TrainingState<Parameters, decltype(optimiser.state())>{std::forward<Parameters>(parameters),
                                                                optimiser.state()};
}

namespace detail::io {

template <class A>
struct IsLoadable : std::bool_constant<leaf_access::Writable<A>> {};

template <class A>
inline constexpr bool is_vector = false;
template <class T, class Allocator>
inline constexpr bool is_vector<std::vector<T, Allocator>> = true;

template <class V>
std::vector<std::string> leaf_names(const Request& request, const V& value, const std::vector<std::string>& given,
                                    const std::string& prefix) {
  std::vector<std::string> names;
  if (given.empty()) io::append_leaf_names(value, prefix, names);
  for (const std::string& name : given) names.push_back(joined(prefix, name));
  if (names.size() != leaf_count<V>)
    request.fail(std::to_string(names.size()) + " names were given for " + std::to_string(leaf_count<V>) + " leaves");
  std::set<std::string> seen{std::string(metadata_key)};
  for (const std::string& name : names)
    if (!seen.insert(name).second) request.fail("the name " + io::quoted(name) + " is repeated or reserved");
  return names;
}

inline std::string names_text(const SafetensorsHeader& header) {
  constexpr int most_shown = 8;
  std::string text;
  int shown = 0;
  for (const auto& tensor : header.tensors) {
    if (shown++ == most_shown) return text.append(", ...");
    text.append(text.empty() ? "" : ", ").append(io::quoted(tensor.first));
  }
  return text.empty() ? "none" : text;
}

/// The arrays called `names`, in that order.
inline std::vector<StoredArray> find_arrays(const InputFile& file, const SafetensorsHeader& header,
                                            const std::vector<std::string>& names, const LoadOptions& options) {
  std::vector<StoredArray> arrays;
  for (const std::string& name : names) {
    const auto found = header.tensors.find(name);
    if (found == header.tensors.end())
      file.fail("it has no tensor " + io::quoted(name) + "; it has " + names_text(header));
    arrays.push_back(stored_array(header, name, found->second));
    if (arrays.back().type == nullptr)
      file.fail(arrays.back().label + " holds " + io::quoted(*found->second.dtype) + ", which is not supported");
  }
  const std::set<std::string> used(names.begin(), names.end());
  for (const auto& tensor : header.tensors) {
    const std::string& name = tensor.first;
    if (!options.allow_unused && name.starts_with(joined(options.prefix, "")) && !used.contains(name))
      file.fail("the group has no leaf for the tensor " + io::quoted(name) + "; set allow_unused to skip it");
  }
  return arrays;
}

/// Reads what `commit_leaf` will put in `leaf`, doing now all that can fail.
template <class A>
auto stage_leaf(const InputFile& file, const StoredArray& array, const A& leaf) {
  if constexpr (!is_tensor<A> && !is_vector<A>) io::check_shape(file, array, leaf_access::shape_of(leaf));
  auto loaded = io::read_array<leaf_access::DenseType<A>>(file, array);
  if constexpr (is_vector<A>)
    return A(loaded.begin(), loaded.end(), leaf.get_allocator());
  else
    return loaded;
}

template <class A, class Staged>
void commit_leaf(A& leaf, Staged& staged) noexcept {
  if constexpr (std::is_same_v<A, Staged>) {
    // Elements stay where they are when the shape allows, so that views of them stay valid.
    if (!same_shape(leaf_access::shape_of(leaf), leaf_access::shape_of(staged)) ||
        leaf_access::elements(leaf) == nullptr) {
      leaf = std::move(staged);
      return;
    }
  }
  detail::copy_elements(leaf_access::elements(staged), leaf_access::size_of(staged), leaf_access::elements(leaf));
}

}  // namespace detail::io

/// Any argument, or a group of arguments.
template <class V>
concept Saveable = detail::leaf_access::every_leaf<V, detail::leaf_access::IsReadable>;

/// A writable scalar, tensor, view or contiguous container of an `Element`, or a group of them.
template <class V>
concept Loadable = detail::leaf_access::every_leaf<V, detail::io::IsLoadable>;

/// Writes each leaf under its path, such as "layers.0.weight". An earlier file stays whole until the new one is.
template <Saveable V>
void save_safetensors(const std::filesystem::path& path, const V& group, const SaveOptions& options = {}) {
  namespace io = detail::io;
  const io::Request request{"save_safetensors", path};
  const std::vector<std::string> names = io::leaf_names(request, group, options.names, "");
  std::vector<io::StoredArray> arrays;
  detail::for_each_leaf(group, [&]<class A>(const A& leaf) {
    const io::StoredType& type = io::stored_type_of<detail::leaf_access::ElementType<A>>();
    arrays.push_back({names[arrays.size()], &type, io::stored_shape(leaf), 0});
  });

  // The widest elements go first, so that every tensor is aligned for readers that map the file.
  constexpr std::array<int, 3> widths{8, 4, 1};
  std::int64_t offset = 0;
  for (const int width : widths) {
    for (io::StoredArray& array : arrays)
      if (array.type->bytes == width) array.offset = std::exchange(offset, offset + io::stored_bytes(request, array));
  }

  io::AtomicFile file(request);
  file.write(io::safetensors_header(request, arrays, options.metadata));
  for (const int width : widths) {
    detail::for_each_leaf(group, [&]<class A>(const A& leaf) {
      if (int{sizeof(detail::leaf_access::ElementType<A>)} == width) io::write_array(file, leaf);
    });
  }
  file.commit();
}

/// Fills each leaf from the tensor of its name, and returns the file's metadata. If it throws, nothing has changed.
/// Tensors and vectors take their run-time extents from the file; anything else must have the file's shape already.
template <Loadable V>
std::map<std::string, std::string> load_safetensors(const std::filesystem::path& path, V&& group,
                                                    const LoadOptions& options = {}) {
  namespace io = detail::io;
  const io::InputFile file({"load_safetensors", path});
  io::SafetensorsHeader header = io::read_safetensors_header(file);
  const auto arrays =
      io::find_arrays(file, header, io::leaf_names(file, group, options.names, options.prefix), options);
  std::size_t next = 0;
  auto staged = detail::map_leaves(group, [&](const auto& leaf) { return io::stage_leaf(file, arrays[next++], leaf); });
  detail::for_each_leaf_pair(group, staged, [](auto& leaf, auto& loaded) { io::commit_leaf(leaf, loaded); });
  return std::move(header.metadata);
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
