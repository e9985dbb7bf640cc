// The memory of a planned program: what lasts between calls, and what lives for one.
#pragma once

#include <cstdint>
#include <loopgrad/data/buffer.hpp>
#include <loopgrad/exec/unit_memory.hpp>
#include <loopgrad/ir/vertex.hpp>
#include <loopgrad/runtime/matrix/deferred_product.hpp>
#include <loopgrad/runtime/simd/lanes.hpp>
#include <loopgrad/runtime/sparse/row_accumulator.hpp>
#include <loopgrad/runtime/sparse/sparse_totals.hpp>
#include <loopgrad/runtime/stacks.hpp>
#include <loopgrad/runtime/workers.hpp>

namespace loopgrad::detail {

template <class Held, int Count>
struct Bank {
  Held slots[Count]{};
};
template <class Held>
struct Bank<Held, 0> {};

template <class Held, int Count>
LOOPGRAD_INLINE constexpr Held* slots_of(Bank<Held, Count>& bank) {
  return bank.slots;
}

template <class T>
using Itself = T;
template <class T>
using Pointer = T*;
template <class T>
using ConstPointer = const T*;
template <class T>
using RowsOf = RowAccumulator<T>;
template <class T>
using DeferredOf = DeferredProduct<T>;

template <class Plan, Storage Where, template <class> class Holder, class... Ts>
struct BanksOf : Bank<Holder<Ts>, Plan::counts.of(Where, type_of<Ts>)>... {};

/// One bank for each element type.
template <class Plan, Storage Where, template <class> class Holder>
using Banks = BanksOf<Plan, Where, Holder, bool, std::int32_t, std::int64_t, float, double>;

template <class Held, int Count>
constexpr void forget_pending([[maybe_unused]] Bank<Held, Count>& bank) {
  if constexpr (Count > 0)
    for (Held& pending : bank.slots) pending.clear();
}

/// What the callees of a plan that has none add to its frame.
struct NoCallees {
  static constexpr int count = 0;
};

template <class Plan>
struct Workspace {
  Banks<Plan, Storage::heap, Buffer> heap;
  Banks<Plan, Storage::rows, RowsOf> rows;
  Banks<Plan, Storage::deferred, DeferredOf> deferred;
  Bank<Totals<float>, Plan::counts.of(Storage::totals, Type::float32)> totals;
  Bank<SparseTotals<float>, Plan::counts.of(Storage::sparse_totals, Type::float32)> sparse_totals;
  Banks<Plan, Storage::input_tensor, Buffer> converted;  // arguments that cannot be read in place
  Bank<UnitMemory, Plan::Callees::count> callees;
  Int memory_limit = default_memory_limit;
  int threads = 1;
  Workers<Workspace> workers;

  /// A call that threw may have left products pending, or sums spilled.
  constexpr void forget_pending() {
    detail::forget_pending<DeferredProduct<float>>(deferred);
    detail::forget_pending<DeferredProduct<double>>(deferred);
    detail::forget_pending(totals);
    detail::forget_pending(sparse_totals);
  }

  /// The units' stacks are charged anew in each call of the program.
  constexpr void forget_grants() {
    if constexpr (Plan::Callees::count > 0)
      for (UnitMemory& unit : callees.slots) unit.is_unused = true;
  }
};

template <class Plan>
struct Inputs {
  Banks<Plan, Storage::input_scalar, Itself> numbers;
  Banks<Plan, Storage::input_tensor, ConstPointer> tensors;
  [[no_unique_address]] Banks<Plan, Storage::lent, Pointer> lent;
};

template <class Plan>
struct alignas(Buffer<char>::alignment) Locals : Banks<Plan, Storage::local, Itself> {};

/// What each stack has been charged for.
template <class Plan>
struct Grants : Bank<Int, Plan::counts.stacks> {};

template <class Plan>
struct StackAccounts {
  StackBudget budget;
  Grants<Plan> granted{};
};

template <class Plan>
struct Scalars : Banks<Plan, Storage::scalar, Itself>, BanksOf<Plan, Storage::lanes, simd::Lanes, float, double> {};

/// The scalars are an object apart from all whose address a kernel may take, so that they can become registers.
template <class Plan>
struct Frame {
  using PlanType = Plan;

  Inputs<Plan> inputs;
  Workspace<Plan>& memory;
  Workspace<Plan>& shared;  // the same, except in a thread
  Locals<Plan>& locals;
  StackAccounts<Plan>& accounts;
  Scalars<Plan> scalars{};
};

}  // namespace loopgrad::detail
