// Makes one number of a function's results, for a gradient check: their sum with fixed weights.
#pragma once

#include <cstdint>
#include <limits>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/transform/finite_differences.hpp>
#include <loopgrad/transform/function.hpp>
#include <tuple>
#include <type_traits>

namespace loopgrad::detail::differences {

template <TraceableGroup V>
constexpr auto floating_leaves(const V& value) {
  if constexpr (Traceable<V>) {
    if constexpr (std::is_floating_point_v<ElementIn<V>>)
      return std::tuple{detail::densified(value)};
    else
      return std::tuple{};
  } else {
    const auto join = [](const auto&... member) { return std::tuple_cat(differences::floating_leaves(member)...); };
    if constexpr (Group<V>)
      return detail::unpack_group(value, join);
    else
      return std::apply(join, value);
  }
}

/// The results of `F` that have a derivative, dense and in one flat tuple.
template <class F>
struct Flattened {
  template <class... Args>
  constexpr auto operator()(Args... args) const {
    if constexpr (Call<F, Args...>::has_aux)
      return std::tuple{std::get<0>(detail::call_plainly(make_empty<F>(), args...))};
    else
      return differences::floating_leaves(detail::call_plainly(make_empty<F>(), args...));
  }
};

/// One weight for each element of `outputs`; a lone scalar has 1.
template <class Outputs>
constexpr Outputs weights_for(Outputs outputs) {
  std::uint64_t next = 0;
  detail::for_each_leaf(outputs, [&]<class Leaf>(Leaf& leaf) {
    auto* const elements = leaf_access::elements(leaf);
    for (Int k = 0, count = leaf_access::size_of(leaf); k < count; ++k)
      elements[k] = static_cast<leaf_access::ElementType<Leaf>>(next++ == 0 ? 1 : weight(~next));
  });
  return outputs;
}

struct Projection {
  double value = 0;
  double size = 0;
};

/// NaN if an output is not finite or has changed its size.
template <class Outputs>
constexpr Projection project(const Outputs& outputs, const Outputs& weights) {
  Projection total;
  bool usable = true;
  detail::for_each_leaf_pair(outputs, weights, [&](const auto& output, const auto& factor) {
    const auto* const values = leaf_access::elements(output);
    const auto* const factors = leaf_access::elements(factor);
    const Int count = leaf_access::size_of(output);
    usable = usable && count == leaf_access::size_of(factor);
    for (Int k = 0; k < count && usable; ++k) {
      usable = is_usable(values[k]);
      if (!usable) break;
      total.value += double{values[k]} * factors[k];
      total.size += magnitude(values[k]);
    }
  });
  return usable ? total : Projection{std::numeric_limits<double>::quiet_NaN(), 0};
}

}  // namespace loopgrad::detail::differences
