// Copies an executor's result into Python's objects.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <loopgrad/data/group.hpp>
#include <loopgrad/data/indexed_slices.hpp>
#include <loopgrad/data/sparse_matrix.hpp>
#include <loopgrad/interop/python_arrays.hpp>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

namespace loopgrad::detail {
namespace [[gnu::visibility("hidden")]] python {

class ResultWriter {
 public:
  explicit ResultWriter(const Numpy& numpy) : numpy_(numpy) {}

  template <Element T>
  nb::object operator()(T number) const {
    return nb::cast(number);
  }

  template <class T, std::size_t... Extents>
  nb::object operator()(const Tensor<T, Extents...>& tensor) const {
    const auto shape = std::apply([](auto... extents) { return nb::make_tuple(extents...); }, tensor.shape());
    return new_array(shape, tensor.data(), static_cast<std::size_t>(tensor.size()));
  }

  template <class T, std::size_t... Extents>
  nb::object operator()(const IndexedSlices<T, Extents...>& slices) const {
    return nb::make_tuple(new_vector(slices.indices()), (*this)(slices.values()));
  }

  template <class T>
  nb::object operator()(const SparseMatrix<T>& matrix) const {
    const nb::tuple parts = nb::make_tuple(new_vector(matrix.values()), new_vector(matrix.column_indices()),
                                           new_vector(matrix.row_starts()));
    return nb::module_::import_("scipy.sparse")
        .attr("csr_array")(parts, nb::make_tuple(matrix.rows(), matrix.columns()));
  }

  template <Element T, std::size_t Count>
  nb::object operator()(const std::array<T, Count>& numbers) const {
    return new_vector(std::span<const T>(numbers));
  }

  template <Group G>
  nb::object operator()(const G& group) const {
    if constexpr (NamedGroup<G>)
      return new_dict(group, std::make_index_sequence<member_count<G>>{});
    else
      return detail::unpack_group(group, [&](const auto&... part) { return nb::make_tuple((*this)(part)...); });
  }

 private:
  template <Group G, std::size_t... Is>
  nb::object new_dict(const G& group, std::index_sequence<Is...> /*members*/) const {
    static constexpr std::string_view names[] = {KindOf<G>::template name<Is>()...};
    const nb::object parts[] = {(*this)(detail::member_at<Is>(group))...};
    nb::dict result;
    for (std::size_t k = 0; k < sizeof...(Is); ++k) result[nb::str(names[k].data(), names[k].size())] = parts[k];
    return result;
  }

  template <Element T>
  nb::object new_array(nb::handle shape, const T* elements, std::size_t count) const {
    nb::object array = numpy_.empty(shape, numpy_.dtype<T>());
    Loan loan;
    loan.borrow_new(array);
    std::copy_n(elements, count, static_cast<T*>(loan.data()));
    return array;
  }

  template <Element T>
  nb::object new_vector(std::span<const T> elements) const {
    return new_array(nb::cast(elements.size()), elements.data(), elements.size());
  }

  const Numpy& numpy_;
};

}  // namespace python
}  // namespace loopgrad::detail
