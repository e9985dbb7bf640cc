// How the outputs of a unit get to its caller's memory.
#pragma once

#include <array>
#include <loopgrad/exec/evaluate.hpp>

namespace loopgrad::detail {

/// Before a unit runs, `lend` tells it where an output will go. After that, `to` copies the output there if need be,
/// and returns where it ends.
template <class Output>
struct HandedBack;

template <class Place, class... Extents>
struct HandedBack<Node<op::List, Place, Extents...>> {
  static constexpr bool lend(const void* /*inputs*/, const void* /*target*/) { return false; }

  template <class F, class T>
  LOOPGRAD_INLINE static constexpr T* to(F& frame, T* target) {
    if constexpr (sizeof...(Extents) == 0) {
      *target = Evaluate<Place>::run(frame);
      return target + 1;
    } else {
      const Int size = (Evaluate<Extents>::run(frame) * ...);
      detail::copy_elements<T>(detail::elements(Evaluate<Place>::run(frame)), size, target);
      return detail::past(target, size);
    }
  }
};

template <int Index, class T, class... Extents>
struct HandedBack<Node<op::List, Ref<Index, T, Storage::lent>, Extents...>> {
  template <class P>
  LOOPGRAD_INLINE static constexpr bool lend(Inputs<P>* inputs, T* target) {
    detail::slots_of<T*>(inputs->lent)[Index] = target;
    return true;
  }

  template <class F>
  LOOPGRAD_INLINE static constexpr T* to(F& frame, T* target) {
    return detail::past(target, (Evaluate<Extents>::run(frame) * ...));
  }
};

/// The slots of the scalars that are `Count` outputs from `First` on. A list costs less to compile than their trees.
template <class P, int First, int Count>
inline constexpr auto scalar_slots = [] {
  std::array<int, Count> slots{};
  for (int k = 0; k < Count; ++k) {
    const Piece& output = P::table.pieces[P::table.children[P::table.pieces[P::table.outputs].children + First + k]];
    const Piece& place = P::table.pieces[P::table.children[output.children]];
    slots[k] = place.kind == PieceKind::ref && place.storage == Storage::scalar ? static_cast<int>(place.value) : -1;
  }
  return slots;
}();

}  // namespace loopgrad::detail
