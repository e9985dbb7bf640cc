// `flatten` and `unflatten` on data. Their operands are packs, so that a user's function of the same name wins.
#pragma once

#include <concepts>
#include <cstdint>
#include <loopgrad/data/leaf_access.hpp>
#include <type_traits>

namespace loopgrad {
namespace detail {

template <class A>
struct HoldsFloats : std::is_same<leaf_access::ElementType<A>, float> {};
template <class A>
struct HoldsDoubles : std::is_same<leaf_access::ElementType<A>, double> {};

template <class A>
concept FloatingData = std::floating_point<leaf_access::ElementType<A>>;

template <class G>
concept ReadableGroup = all_leaves<G, leaf_access::IsReadable>;

template <class A>
concept FloatingVectorData = LeafArgument<A> && FloatingData<A> && Argument<A>::rank == 1;

template <class G>
constexpr std::int64_t count_floating(const G& group) {
  std::int64_t count = 0;
  detail::for_each_leaf(group, [&]<class A>(const A& leaf) {
    if constexpr (FloatingData<A>) count += leaf_access::size_of(leaf);
  });
  return count;
}

template <class G>
constexpr auto flatten_data(const G& group) {
  using T = std::conditional_t<any_leaf<G, HoldsFloats> && !any_leaf<G, HoldsDoubles>, float, double>;
  Tensor<T, dyn> flat(detail::count_floating(group));
  [[maybe_unused]] T* next = flat.data();
  detail::for_each_leaf(group, [&]<class A>(const A& leaf) {
    if constexpr (FloatingData<A>) {
      Buffer<leaf_access::ElementType<A>> scratch;
      const auto* const elements = leaf_access::readable_elements(leaf, scratch);
      for (std::int64_t k = 0, count = leaf_access::size_of(leaf); k < count; ++k) *next++ = elements[k];
    }
  });
  return flat;
}

/// A copy of it shares no elements with it.
template <class A>
concept OwnsElements = Number<A> || (leaf_access::Writable<A> &&
                                     (is_tensor<A> || is_std_array<A> || requires { typename A::allocator_type; }));

/// The leaf's own type where that owns its elements, and a tensor otherwise.
template <class A>
constexpr auto owning_copy(const A& leaf) {
  if constexpr (OwnsElements<A>)
    return leaf;
  else
    return leaf_access::dense_copy(leaf);
}

template <class Flat, class G>
constexpr auto unflatten_data(const Flat& flat, const G& like) {
  if (const std::int64_t count = detail::count_floating(like); count != leaf_access::size_of(flat))
    raise<ShapeError>({"unflatten", nullptr, 0}, "the group has {} floating elements, but {} are given", count,
                      leaf_access::size_of(flat));
  Buffer<leaf_access::ElementType<Flat>> scratch;
  [[maybe_unused]] const auto* next = leaf_access::readable_elements(flat, scratch);
  return detail::map_leaves(like, [&]<class A>(const A& leaf) {
    auto copy = detail::owning_copy(leaf);
    if constexpr (std::floating_point<A>)
      copy = static_cast<A>(*next++);
    else if constexpr (FloatingData<A>)
      for (auto& element : copy) element = static_cast<leaf_access::ElementType<A>>(*next++);
    return copy;
  });
}

template <class... Operands>
inline constexpr bool unflattens_data = false;
template <FloatingVectorData Flat, ReadableGroup G>
inline constexpr bool unflattens_data<Flat, G> = true;

}  // namespace detail

/// `flatten(group)`: its floating leaves from left to right, as one `Tensor<T, dyn>`; `float` if they all are.
template <detail::ReadableGroup... G>
  requires(sizeof...(G) == 1)
[[nodiscard]] constexpr auto flatten(const G&... group) {
  return detail::flatten_data(group...);
}

/// `unflatten(flat, like)`: a copy of the group `like`, whose floating leaves hold the elements of `flat`.
template <class... Operands>
  requires detail::unflattens_data<Operands...>
[[nodiscard]] constexpr auto unflatten(const Operands&... operands) {
  return detail::unflatten_data(operands...);
}

}  // namespace loopgrad
