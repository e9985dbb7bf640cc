// Lets a function read its `IndexedSlices` arguments by rows. They keep their traced types, and the plan notes which
// leaves they are.
#pragma once

#include <cstdint>
#include <loopgrad/data/group.hpp>
#include <loopgrad/data/indexed_slices.hpp>

namespace loopgrad::detail {

/// One bit for each of the first 64 leaves; any later one is read as a whole table.
using LeafMask = std::uint64_t;

template <class F, LeafMask Mask>
struct ReadingSlices : F {};

template <class F>
inline constexpr LeafMask slices_read_by = 0;
template <class F, LeafMask Mask>
inline constexpr LeafMask slices_read_by<ReadingSlices<F, Mask>> = Mask;

constexpr LeafMask leaf_bit(std::size_t position) { return position < 64 ? LeafMask{1} << position : 0; }

template <class A>
struct IsRealSlices : std::false_type {};
template <std::floating_point T, std::size_t Rows, std::size_t... Rest>
struct IsRealSlices<IndexedSlices<T, Rows, Rest...>> : std::true_type {};

template <class A>
constexpr LeafMask slices_mask(std::size_t first);

template <class... Members>
constexpr LeafMask slices_mask_of(Types<Members...> /*members*/, std::size_t first) {
  LeafMask mask = 0;
  ((mask |= slices_mask<Members>(std::exchange(first, first + leaf_count<Members>))), ...);
  return mask;
}

/// The bits of the slices in `A`, whose first leaf is the `first` of all.
template <class A>
constexpr LeafMask slices_mask(std::size_t first) {
  if constexpr (!Group<A>) {
    return IsRealSlices<A>::value ? leaf_bit(first) : 0;
  } else {
    LeafMask mask = 0;
    for (std::size_t k = 0; k < KindOf<A>::repeats; ++k)
      mask |= slices_mask_of(MembersOf<A>{}, first + (k * leaf_count<A> / KindOf<A>::repeats));
    return mask;
  }
}

/// What to plan for `F` on data of the types `Args`, whose traced types are `Traced`.
template <class F, class Args, class Traced, bool HasSlices = any_leaf<Args, IsRealSlices>>
struct BodyFor {
  using type = F;
};

/// An added kind of leaf may have several inputs, which would shift the bits.
template <class F, class Args, class Traced>
  requires(!std::is_final_v<F> && leaf_count<Args> == leaf_count<Traced>)
struct BodyFor<F, Args, Traced, true> {
  using type = ReadingSlices<F, slices_mask<Args>(0)>;
};

}  // namespace loopgrad::detail
