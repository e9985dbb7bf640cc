#pragma once

#include <loopgrad/data/leaf_access.hpp>

namespace loopgrad::detail {

/// The scalar or tensor that holds the values of any leaf.
template <LeafArgument A>
leaf_access::DenseType<A> dense_copy(const A& leaf) {
  if constexpr (Number<A>) {
    return detail::to_element(leaf);
  } else {
    auto copy =
        TensorAccess::uninitialised<leaf_access::DenseType<A>>(leaf_access::shape_of(leaf), {"argument", nullptr, 0});
    Buffer<leaf_access::ElementType<A>> scratch;
    detail::copy_elements(leaf_access::readable_elements(leaf, scratch), copy.size(), copy.data());
    return copy;
  }
}

}  // namespace loopgrad::detail
