#pragma once

// Moves one array between a file and memory, whichever format described it.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/io/file.hpp>
#include <loopgrad/io/stored_type.hpp>
#include <string>
#include <utility>
#include <vector>

namespace loopgrad::detail::io {

using Shape = std::vector<std::int64_t>;
using leaf_access::shape_text;

// NumPy's own limit.
inline constexpr std::size_t max_rank = 64;

/// Where an array is in a file, and how it is laid out.
struct StoredArray {
  std::string label;
  const StoredType* type;
  Shape shape;
  std::int64_t offset;
  bool big_endian = false;
  bool column_major = false;
};

inline std::int64_t stored_bytes(const Request& request, const StoredArray& array) {
  std::int64_t bytes = array.type->bytes;
  bool empty = false;
  for (const std::int64_t extent : array.shape) {
    empty = empty || extent == 0;
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes))
      request.fail(array.label + " has the shape " + shape_text(array.shape) + ", which is too large to count");
  }
  return empty ? 0 : bytes;
}

/// Gives the row-major position of each element of a column-major array in turn.
class ColumnMajorWalk {
 public:
  explicit ColumnMajorWalk(const Shape& shape) : shape_(shape), index_(shape.size()), strides_(shape.size(), 1) {
    for (std::size_t axis = shape.size(); axis > 1; --axis) strides_[axis - 2] = strides_[axis - 1] * shape[axis - 1];
  }

  std::int64_t next() noexcept {
    const std::int64_t current = position_;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      position_ += strides_[axis];
      if (++index_[axis] < shape_[axis]) break;
      position_ -= strides_[axis] * std::exchange(index_[axis], 0);
    }
    return current;
  }

 private:
  Shape shape_;
  Shape index_;
  Shape strides_;
  std::int64_t position_ = 0;
};

template <Element T>
void read_elements(const InputFile& file, const StoredArray& array, std::int64_t count, T* out) {
  const StoredType& type = *array.type;
  // A byte other than 0 or 1 must not be copied into a bool.
  if (&type == &stored_type_of<T>() && !array.big_endian && !array.column_major && !std::same_as<T, bool>) {
    file.read(array.offset, count * type.bytes, out);
    return;
  }
  constexpr std::int64_t chunk_elements = 8192;
  std::vector<char> chunk(static_cast<std::size_t>(std::min(count, chunk_elements) * type.bytes));
  ColumnMajorWalk walk(array.shape);
  for (std::int64_t begin = 0; begin < count; begin += chunk_elements) {
    const std::int64_t length = std::min(chunk_elements, count - begin);
    file.read(array.offset + (begin * type.bytes), length * type.bytes, chunk.data());
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t position = array.column_major ? walk.next() : begin + i;
      if (!io::decode(type, read_bits(chunk.data() + (i * type.bytes), type.bytes, array.big_endian), out[position])) {
        file.fail("element " + std::to_string(position) + " of " + array.label + " is outside the range of " +
                  std::string(stored_type_of<T>().name));
      }
    }
  }
}

/// Throws unless the array has the `wanted` extents, any of which may be `dyn`.
template <class Extents>
void check_shape(const Request& request, const StoredArray& array, const Extents& wanted) {
  const auto fits = [](auto extent, std::int64_t found) {
    return static_cast<std::size_t>(extent) == dyn || static_cast<std::int64_t>(extent) == found;
  };
  if (!std::equal(wanted.begin(), wanted.end(), array.shape.begin(), array.shape.end(), fits)) {
    request.fail<ShapeError>(array.label + " has the shape " + shape_text(array.shape) + ", but " + shape_text(wanted) +
                             " is needed");
  }
}

/// Reads a scalar or a tensor. The caller has checked that the file holds all its bytes.
template <class Dense>
Dense read_array(const InputFile& file, const StoredArray& array) {
  using T = leaf_access::ElementType<Dense>;
  if (!converts_to<T>(*array.type)) {
    file.fail(array.label + " holds " + std::string(array.type->name) + ", which does not convert to " +
              std::string(stored_type_of<T>().name));
  }
  io::check_shape(file, array, Argument<Dense>::static_extents);
  if constexpr (Element<Dense>) {
    T value{};
    io::read_elements(file, array, 1, &value);
    return value;
  } else {
    typename Dense::shape_type extents{};
    std::copy_n(array.shape.begin(), extents.size(), extents.begin());
    auto tensor = TensorAccess::uninitialised<Dense>(extents, {file.operation, nullptr, 0});
    io::read_elements(file, array, tensor.size(), tensor.data());
    return tensor;
  }
}

template <LeafArgument A>
Shape stored_shape(const A& leaf) {
  const auto extents = leaf_access::shape_of(leaf);
  return {extents.begin(), extents.end()};
}

template <LeafArgument A>
void write_array(AtomicFile& file, const A& leaf) {
  using T = leaf_access::ElementType<A>;
  Buffer<T> scratch;
  file.write(leaf_access::readable_elements(leaf, scratch), leaf_access::size_of(leaf) * std::int64_t{sizeof(T)});
}

}  // namespace loopgrad::detail::io
