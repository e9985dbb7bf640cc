// Allocates what a plan is known to need before its first call, for programs that must keep time.
#pragma once

#include <loopgrad/data/group.hpp>
#include <loopgrad/data/tensor.hpp>
#include <loopgrad/emit/slots.hpp>
#include <loopgrad/exec/frame.hpp>

namespace loopgrad::detail {

template <class Plan, int Index, class T, Storage Where, Int... Sizes>
constexpr bool reserve_place([[maybe_unused]] Workspace<Plan>& memory,
                             Node<op::List, Ref<Index, T, Where>, Fixed<Sizes>...>* /*entry*/) {
  if constexpr (Where == Storage::heap)
    detail::slots_of<Buffer<T>>(memory.heap)[Index].reserve(Sizes...);
  else if constexpr (Where == Storage::deferred)
    detail::slots_of<DeferredProduct<T>>(memory.deferred)[Index].reserve(Sizes...);
  else if constexpr (Where == Storage::totals)
    memory.totals.slots[Index].reserve(Sizes...);
  return true;
}

template <class Plan, class... Entries>
constexpr void reserve_buffers([[maybe_unused]] Workspace<Plan>& memory, Node<op::List, Entries...>* /*list*/) {
  [[maybe_unused]] const bool reserved[] = {true, detail::reserve_place(memory, static_cast<Entries*>(nullptr))...};
}

template <class Leaf>
constexpr void reserve_result(Leaf& /*leaf*/) {}

template <class T, std::size_t... Extents>
  requires(((Extents != dyn) && ...) && !TensorAccess::is_inline<Tensor<T, Extents...>>)
constexpr void reserve_result(Tensor<T, Extents...>& tensor) {
  if constexpr ((Extents * ...) <= writer::most_reserved) TensorAccess::buffer(tensor).reserve((Extents * ...));
}

template <class Plan>
constexpr void reserve_workspace(Workspace<Plan>& memory) {
  detail::reserve_buffers(memory, static_cast<typename TreeAt<Plan, Plan::table.reservations>::type*>(nullptr));
  if constexpr (Plan::Callees::count > 0) Plan::Callees::reserve(memory.callees.slots);
}

template <class Plan, class Results>
constexpr void reserve_ahead(Workspace<Plan>& memory, Results& results) {
  detail::reserve_workspace(memory);
  detail::for_each_leaf(results, [](auto& leaf) { detail::reserve_result(leaf); });
}

}  // namespace loopgrad::detail
