#pragma once

// NumPy's .npy format, for one tensor.

#include <loopgrad/prologue.inc>

#include <filesystem>
#include <loopgrad/io/npy_header.hpp>
#include <loopgrad/io/stored_array.hpp>

namespace loopgrad {

/// What `load_npy` can return: a `Tensor` or one `Element`.
template <class A>
concept TensorOrScalar = detail::is_tensor<A> || Element<A>;

/// Reads an array as `Result`, converting its byte order, axis order and element type.
template <TensorOrScalar Result>
[[nodiscard]] Result load_npy(const std::filesystem::path& path) {
  const detail::io::InputFile file({"load_npy", path});
  return detail::io::read_array<Result>(file, detail::io::read_npy_header(file));
}

/// Writes any argument that is not a group. An earlier file stays whole until the new one is.
template <detail::LeafArgument Array>
void save_npy(const std::filesystem::path& path, const Array& array) {
  namespace io = detail::io;
  io::AtomicFile file({"save_npy", path});
  file.write(io::npy_header(io::stored_type_of<detail::leaf_access::ElementType<Array>>(), io::stored_shape(array)));
  io::write_array(file, array);
  file.commit();
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
