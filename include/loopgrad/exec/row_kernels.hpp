// The kernels of tables that are stored by rows.
#pragma once

#include <loopgrad/exec/evaluate.hpp>

namespace loopgrad {

template <>
struct Kernel<op::ClearRows> {
  template <class T>
  static constexpr void value(detail::RowAccumulator<T>& rows, detail::Int row_size) {
    rows.reset(row_size);
  }
};

template <>
struct Kernel<op::CopyRows> {
  template <class T>
  static constexpr void value(detail::RowAccumulator<T>& to, const detail::RowAccumulator<T>& from) {
    to.assign(from);
  }
};

template <>
struct Kernel<op::MakeRow> {
  template <class T, class Size>
  LOOPGRAD_INLINE static constexpr T* value(detail::RowAccumulator<T>& rows, detail::Int index, Size /*size*/) {
    return rows.template row<detail::fixed_value<Size>>(index);
  }
};

template <>
struct Kernel<op::Compress> {
  template <class T, class Place>
  static constexpr void value(detail::RowAccumulator<T>& rows, Place&& place, detail::Int count, detail::Int row_size) {
    rows.reset(row_size);
    const T* const dense = detail::elements(place);
    for (detail::Int index = 0; index < count; ++index) {
      bool is_zero = true;
      for (detail::Int i = 0; i < row_size && is_zero; ++i) is_zero = dense[(index * row_size) + i] == 0;
      if (!is_zero) detail::copy_elements(dense + (index * row_size), row_size, rows.row(index));
    }
  }
};

template <>
struct Kernel<op::FindRow> {
  template <class T>
  static constexpr const T* value(detail::RowAccumulator<T>& rows, detail::Int index) {
    return rows.read(index);
  }
};

template <>
struct Kernel<op::RowCount> {
  template <class T>
  static constexpr detail::Int value(const detail::RowAccumulator<T>& rows) {
    return rows.count();
  }
};

template <>
struct Kernel<op::RowIds> {
  template <class Place, class T>
  static constexpr void value(Place&& place, const detail::RowAccumulator<T>& rows) {
    for (detail::Int k = 0; k < rows.count(); ++k) detail::elements(place)[k] = rows.index_at(k);
  }
};

}  // namespace loopgrad
