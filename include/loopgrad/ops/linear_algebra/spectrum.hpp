// What the derivatives of eigenvalues and singular values share, above all where values repeat.
#pragma once

#include <loopgrad/ops/linear_algebra/notation.hpp>
#include <loopgrad/runtime/matrix/eigenvalues.hpp>

namespace loopgrad {
namespace detail {

/// Eigenvalues ascend. Singular values descend, and have a kink at 0.
enum class Spectrum : bool { eigenvalues, singular_values };

/// Element (i, j) is value j less or plus value i, to divide by: infinite on the diagonal, and NaN if it is noise.
template <class Op>
constexpr Symbol pairs_of(Symbol values) {
  const Symbol rows = values.in_rows(values.extent(0));
  const Symbol pairs = values.of(compute<Op>(values.g, rows, rows.t()));
  return pairs.unless_lost_in(values.largest()).unless(pairs.on_diagonal(), math::infinity<double>);
}

/// The gradient that has reached the values, with NaN where they have no derivative in that combination.
constexpr Symbol gradient_of_values(Reverse& r, NodeId call_node, int position, Spectrum kind) {
  Builder& g = r.g;
  const Symbol values = primal_result(r, call_node, position);
  const Symbol gradient{g, r.cotangent(result_of_call(g, call_node, position))};
  const NodeId node = call<op::Kinks>(g, {blank(g, g[values].type, values.extent(0))},
                                      {values, gradient, g.boolean(kind == Spectrum::singular_values)});
  return gradient + values.of(result_of_call(g, node, op::Kinks::offsets));
}

/// How the values move when the diagonal matrix of them moves by `change`.
constexpr NodeId tangent_of_values(Symbol values, NodeId change, Spectrum kind) {
  Builder& g = values.g;
  const Type type = g[values].type;
  const NodeId n = values.extent(0);
  const NodeId node = call<op::Splits>(g, {blank(g, type, n), change, blank(g, type, g.integer(4), n)},
                                       {values, g.boolean(kind == Spectrum::singular_values)});
  return values.of(diagonal(g, change, n)) + values.of(result_of_call(g, node, op::Splits::offsets));
}

/// Where the run of values that equal value `first`, up to rounding, ends.
constexpr Int end_of_tie(ArrayOperand auto values, Int first) {
  constexpr auto tolerance = 64 * matrix::epsilon<typename decltype(values)::value_type>;
  Int end = first + 1;
  while (end < values.rows &&
         math::abs(values.data[end] - values.data[first]) <= tolerance * math::abs(values.data[first]))
    ++end;
  return end;
}

}  // namespace detail

template <>
struct Gradient<op::Kinks> : NoGradient {};

/// A function of equal values has a gradient only if it has the same slope in each.
template <>
struct Kernel<op::Kinks> {
  template <detail::ArrayOperand Offsets, class AreSingular>
  static constexpr void run(const detail::Site& /*site*/, Offsets offsets, detail::ArrayOperand auto values,
                            detail::ArrayOperand auto slopes, AreSingular /*are_singular*/) {
    using T = typename Offsets::value_type;
    using detail::math::abs;
    constexpr T tolerance = std::same_as<T, float> ? 0x1p-12F : 0x1p-26F;
    for (detail::Int first = 0, end = 0; first < values.rows; first = end) {
      end = detail::end_of_tie(values, first);
      for (detail::Int i = first; i < end; ++i) {
        // Slopes near 0 may be all rounding, unless the values that gave them are the very same.
        const T size = abs(slopes.data[i]) + (values.data[i] == values.data[first] ? T{0} : T{1});
        const bool is_at_zero = AreSingular::value != 0 && values.data[i] == 0 && slopes.data[i] != 0;
        if (is_at_zero || abs(slopes.data[i] - slopes.data[first]) > tolerance * size)
          offsets.data[i] = detail::math::not_a_number<T>;
      }
    }
  }
};

/// Wherever an offset is not 0, the derivative of the vectors is NaN, and that reaches every higher order.
template <>
struct Gradient<op::Splits> : NoGradient {};

/// Equal values part as the eigenvalues of their block of the change. The offsets lead there from its diagonal.
template <>
struct Kernel<op::Splits> {
  template <detail::ArrayOperand Offsets, class AreSingular>
  static constexpr void run(const detail::Site& site, Offsets offsets, detail::ArrayOperand auto change,
                            detail::ArrayOperand auto work, detail::ArrayOperand auto values,
                            AreSingular /*are_singular*/) {
    using detail::Int;
    constexpr bool are_singular = AreSingular::value != 0;
    for (Int first = 0, count = 0; first < values.rows; first += count) {
      count = detail::end_of_tie(values, first) - first;
      auto* const offset = offsets.data + first;
      if (are_singular && values.data[first] == 0) {
        detail::matrix::fill_row(count, detail::math::not_a_number<typename Offsets::value_type>, offset);
      } else if (count > 1) {
        for (Int i = 0; i < count; ++i) offset[i] = -change(first + i, first + i);
        // The block moves to the front, over rows that are done with.
        for (Int i = 0; i < count * count; ++i) change.data[i] = change(first + (i / count), first + (i % count));
        detail::matrix::eigen_factor(count, change.data, work.data, work.data + count, site);
        for (Int i = 0; i < count; ++i) offset[i] += work.data[are_singular ? count - 1 - i : i];
      }
    }
  }
};

}  // namespace loopgrad
