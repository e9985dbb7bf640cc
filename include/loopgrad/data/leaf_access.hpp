#pragma once

// What code that changes, stores or sends a group needs from each of its leaves.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/argument.hpp>
#include <loopgrad/data/group.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace loopgrad::detail::leaf_access {

template <class A>
using Traits = Argument<std::remove_cvref_t<A>>;

template <class A>
using ElementType = typename Traits<A>::value_type;

/// Holds every element, row-major and of its own element type.
template <class A>
concept Contiguous = Element<std::remove_cvref_t<A>> || Traits<A>::is_contiguous;

template <Contiguous A>
constexpr auto* elements(A& leaf) noexcept {
  if constexpr (Element<std::remove_cv_t<A>>)
    return &leaf;
  else
    return std::data(leaf);
}

template <class A>
concept Writable = Contiguous<A> && requires(A& leaf) {
  { leaf_access::elements(leaf) } -> std::same_as<ElementType<A>*>;
};

template <LeafArgument A>
constexpr std::array<std::int64_t, Traits<A>::rank> shape_of(const A& leaf) {
  return Traits<A>::extents(leaf);
}

template <LeafArgument A>
constexpr std::int64_t size_of(const A& leaf) {
  std::int64_t count = 1;
  for (const std::int64_t extent : leaf_access::shape_of(leaf)) count *= extent;
  return count;
}

/// The row-major elements of any leaf: its own where it has them, or a copy in `scratch`.
template <LeafArgument A>
constexpr const ElementType<A>* readable_elements(const A& leaf, Buffer<ElementType<A>>& scratch) {
  if constexpr (Number<A>) {
    *scratch.reserve(1) = Traits<A>::value(leaf);
    return scratch.data();
  } else {
    return Traits<A>::data(leaf, scratch);
  }
}

template <class A, class Axes = std::make_index_sequence<Traits<A>::rank>>
struct DenseTypeOf {
  using type = ElementType<A>;
};
template <class A, std::size_t First, std::size_t... Axes>
struct DenseTypeOf<A, std::index_sequence<First, Axes...>> {
  using type = Tensor<ElementType<A>, Traits<A>::static_extents[First], Traits<A>::static_extents[Axes]...>;
};

/// The scalar or tensor of a leaf's element type and extents.
template <class A>
using DenseType = typename DenseTypeOf<A>::type;

template <LeafArgument A>
constexpr DenseType<A> zeros_shaped_as([[maybe_unused]] const A& leaf) {
  if constexpr (Traits<A>::rank == 0)
    return {};
  else
    return DenseType<A>::with_shape(leaf_access::shape_of(leaf));
}

template <LeafArgument A>
constexpr DenseType<A> dense_copy(const A& leaf) {
  DenseType<A> copy = leaf_access::zeros_shaped_as(leaf);
  Buffer<ElementType<A>> scratch;
  detail::copy_elements(leaf_access::readable_elements(leaf, scratch), leaf_access::size_of(leaf),
                        leaf_access::elements(copy));
  return copy;
}

template <class V, template <class> class Test>
struct EveryLeaf : std::bool_constant<Test<V>::value> {};

template <class... Members, template <class> class Test>
struct EveryLeaf<Types<Members...>, Test> : std::conjunction<EveryLeaf<Members, Test>...> {};

template <Group G, template <class> class Test>
struct EveryLeaf<G, Test> : EveryLeaf<MembersSeenIn<G>, Test> {};

/// Whether `Test` holds for each leaf of `V`, which is `const` wherever the leaf could not be assigned to.
template <class V, template <class> class Test>
inline constexpr bool every_leaf = EveryLeaf<std::remove_reference_t<V>, Test>::value;

template <class A>
struct IsReadable : std::bool_constant<LeafArgument<A>> {};

/// "(3, 4)", with "dyn" for an extent that is left open.
template <class Extents>
std::string shape_text(const Extents& extents) {
  std::string text = "(";
  for (const auto extent : extents) {
    text.append(text.size() == 1 ? "" : ", ");
    text.append(static_cast<std::size_t>(extent) == dyn ? "dyn" : std::to_string(extent));
  }
  return text.append(")");
}

}  // namespace loopgrad::detail::leaf_access
