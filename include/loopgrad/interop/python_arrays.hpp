// Reaches the elements of Python's arrays. It uses the buffer protocol, which costs a fraction of a call of
// `__dlpack__`.
#pragma once

#include <nanobind/nanobind.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <loopgrad/data/tensor.hpp>
#include <string_view>

namespace loopgrad::detail {
// Hidden, as nanobind's own types are.
namespace [[gnu::visibility("hidden")]] python {

namespace nb = nanobind;

template <Element T>
inline constexpr const char* dtype_name = std::same_as<T, bool>    ? "bool"
                                          : std::floating_point<T> ? (sizeof(T) == 4 ? "float32" : "float64")
                                                                   : (sizeof(T) == 4 ? "int32" : "int64");

/// The parts of NumPy that a call uses, looked up once.
struct Numpy {
  nb::module_ module = nb::module_::import_("numpy");
  nb::object asarray = module.attr("asarray");
  nb::object empty = module.attr("empty");
  nb::dict dtypes;

  Numpy() {
    for (const char* name : {"bool", "int32", "int64", "float32", "float64"}) dtypes[name] = module.attr("dtype")(name);
  }

  template <Element T>
  [[nodiscard]] nb::object dtype() const {
    return dtypes[dtype_name<T>];
  }
};

/// Keeps an array alive, and its elements where they are. It must be destroyed under the GIL.
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { PyBuffer_Release(&buffer_); }

  /// Fails unless `array` has aligned, row-major elements of type `T`.
  template <Element T>
  [[nodiscard]] bool borrow(nb::handle array) {
    if (PyObject_CheckBuffer(array.ptr()) == 0) return false;
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) {
      PyErr_Clear();
      return false;
    }
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(buffer_.buf) % alignof(T) == 0;
    if (holds<T>() && is_aligned && PyBuffer_IsContiguous(&buffer_, 'C') != 0) return true;
    PyBuffer_Release(&buffer_);
    return false;
  }

  /// Borrows an array that was just made, to fill it.
  void borrow_new(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_WRITABLE) != 0) throw nb::python_error();
  }

  [[nodiscard]] void* data() const { return buffer_.buf; }
  [[nodiscard]] std::size_t rank() const { return static_cast<std::size_t>(buffer_.ndim); }
  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return buffer_.shape[axis]; }

 private:
  template <Element T>
  [[nodiscard]] bool holds() const {
    constexpr std::string_view native_orders = std::endian::native == std::endian::little ? "@=<" : "@=>";
    constexpr std::string_view codes = std::same_as<T, bool> ? "?" : std::floating_point<T> ? "fd" : "ilq";
    std::string_view format = buffer_.format == nullptr ? "B" : buffer_.format;
    if (format.find_first_of(native_orders) == 0) format.remove_prefix(1);
    return format.size() == 1 && format.find_first_of(codes) == 0 && buffer_.itemsize == sizeof(T);
  }

  Py_buffer buffer_{};
};

}  // namespace python
}  // namespace loopgrad::detail
