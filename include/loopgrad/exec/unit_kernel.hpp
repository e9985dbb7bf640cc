// Runs the plan of a unit, or of one half of its derivative, for a call in another plan.
#pragma once

#include <loopgrad/exec/callee_kernel.hpp>
#include <loopgrad/exec/reservations.hpp>
#include <loopgrad/exec/unit_outputs.hpp>
#include <loopgrad/passes/halves.hpp>
#include <utility>

namespace loopgrad::detail {

/// `P` also has `half`, `value_count` and, unless it is whole, `cut`. Only the bodies of these functions look into it,
/// so that it is planned late.
template <class P>
struct UnitKernel {
  /// The arguments are the results and then the operands.
  template <class... Arguments>
  [[gnu::noinline, gnu::hot]] static constexpr void run([[maybe_unused]] UnitMemory& held,
                                                        [[maybe_unused]] StackBudget& budget,
                                                        [[maybe_unused]] int threads,
                                                        [[maybe_unused]] Arguments... arguments) {
    if constexpr (P::table.valid) {
      auto&& own = memory_for_call(held, budget, threads);
      // The frame takes a copy, since what is indexed at run time cannot become registers.
      Inputs<P> inputs;
      Reader reader{inputs};
      [[maybe_unused]] const bool read[] = {reader.read(arguments)...};
      if constexpr (P::half == late_half) unbundle_all<bool, std::int32_t, std::int64_t, float, double>(inputs);
      const Items<Arguments...> all{{arguments}...};
      lend_all<bool, std::int32_t, std::int64_t, float, double>(inputs, all,
                                                                std::make_integer_sequence<int, P::value_count>{});

      Locals<P> locals;
      StackAccounts<P> accounts{budget, own.granted};
      Frame<P> frame{inputs, own.memory, own.memory, locals, accounts};
      Evaluate<KernelsOf<P>>::run(frame);

      hand_back(frame, all, std::make_integer_sequence<int, P::value_count>{});
      if constexpr (P::half == early_half) bundle_all<bool, std::int32_t, std::int64_t, float, double>(frame, all);
      budget = accounts.budget;
      own.granted = accounts.granted;
    }
  }

  static constexpr void reserve([[maybe_unused]] UnitMemory& held) {
    if constexpr (P::table.valid)
      if constexpr (needs_memory()) detail::reserve_workspace(held.as<Lasting>().memory);
  }

 private:
  struct Lasting {
    Workspace<P> memory;
    Grants<P> granted;
  };

  /// A call whose tensors are all on the call stack must not allocate.
  static constexpr bool needs_memory() {
    int count = P::counts.stacks + P::Callees::count + (has_threads && P::counts.is_long ? 1 : 0);
    for (const Storage storage :
         {Storage::heap, Storage::rows, Storage::deferred, Storage::totals, Storage::sparse_totals})
      for (int type = 1; type < type_count; ++type) count += P::counts.of(storage, static_cast<Type>(type));
    return count > 0;
  }

  static constexpr decltype(auto) memory_for_call([[maybe_unused]] UnitMemory& held,
                                                  [[maybe_unused]] StackBudget& budget, [[maybe_unused]] int threads) {
    if constexpr (!needs_memory()) {
      return Lasting{};
    } else {
      Lasting& own = held.as<Lasting>();
      if (std::exchange(held.is_unused, false)) {
        own.granted = {};
        own.memory.forget_grants();
        budget.add_stacks(P::counts.stacks);
      }
      own.memory.threads = threads;
      own.memory.forget_pending();
      return own;
    }
  }

  /// Operands fill the banks in order.
  struct Reader {
    Inputs<P>& inputs;
    int numbers[type_count]{};
    int tensors[type_count]{};

    template <class T>
    LOOPGRAD_INLINE constexpr bool read(T number) {
      detail::slots_of<T>(inputs.numbers)[numbers[static_cast<int>(type_of<T>)]++] = number;
      return true;
    }
    template <class T>
    LOOPGRAD_INLINE constexpr bool read([[maybe_unused]] Passed<T, 0> tensor) {
      if constexpr (std::is_const_v<T>)
        detail::slots_of<T*>(inputs.tensors)[tensors[static_cast<int>(type_of<std::remove_const_t<T>>)]++] =
            tensor.data;
      return true;
    }
  };

  template <class All, int... Ks>
  LOOPGRAD_INLINE static constexpr void hand_back(Frame<P>& frame, const All& all,
                                                  std::integer_sequence<int, Ks...> /*outputs*/) {
    [[maybe_unused]] const void* const ends[] = {HandedBack<OutputAt<P, Ks>>::to(frame, detail::item<Ks>(all).data)...};
  }

  template <class T>
  static constexpr Bundle bundle_of = P::cut.bundles[static_cast<int>(type_of<T>)];

  template <class... Ts, class All, int... Ks>
  LOOPGRAD_INLINE static constexpr void lend_all([[maybe_unused]] Inputs<P>& inputs, [[maybe_unused]] const All& all,
                                                 std::integer_sequence<int, Ks...> /*outputs*/) {
    if constexpr ((P::counts.of(Storage::lent, type_of<Ts>) + ...) > 0) {
      [[maybe_unused]] const bool lent[] = {true,
                                            HandedBack<OutputAt<P, Ks>>::lend(&inputs, detail::item<Ks>(all).data)...};
      if constexpr (P::half == early_half)
        (lend_bundle<Ts>(inputs, all, std::make_integer_sequence<int, bundle_of<Ts>.tensors>{}), ...);
    }
  }

  template <class T, class All, int... Ks>
  LOOPGRAD_INLINE static constexpr void lend_bundle([[maybe_unused]] Inputs<P>& inputs, [[maybe_unused]] const All& all,
                                                    std::integer_sequence<int, Ks...> /*tensors*/) {
    if constexpr (sizeof...(Ks) > 0) {
      constexpr Bundle own = bundle_of<T>;
      T* targets[own.tensors]{detail::item<P::value_count + own.position>(all).data};
      for (int k = 1; k < own.tensors; ++k)
        targets[k] = detail::past(targets[k - 1], size_of(P::cut.forms[own.first_form + k - 1], inputs));
      [[maybe_unused]] const bool lent[] = {
          HandedBack<OutputAt<P, own.first_output + Ks>>::lend(&inputs, targets[Ks])...};
    }
  }

  template <int First, class T, int... Ks>
  LOOPGRAD_INLINE static constexpr T* bundle_outputs([[maybe_unused]] Frame<P>& frame, T* target,
                                                     std::integer_sequence<int, Ks...> /*outputs*/) {
    [[maybe_unused]] const T* const ends[] = {target,
                                              target = HandedBack<OutputAt<P, First + Ks>>::to(frame, target)...};
    return target;
  }

  template <class T, class All>
  LOOPGRAD_INLINE static constexpr void bundle([[maybe_unused]] Frame<P>& frame, [[maybe_unused]] const All& all) {
    constexpr Bundle own = bundle_of<T>;
    if constexpr (own.is_used) {
      // A list keeps the scalars out of registers, as a long program does in any case.
      constexpr int few_scalars = 64;
      constexpr bool lists_scalars = own.scalars > few_scalars;
      [[maybe_unused]] T* const target = bundle_outputs<own.first_output>(
          frame, detail::item<P::value_count + own.position>(all).data,
          std::make_integer_sequence<int, own.tensors + (lists_scalars ? 0 : own.scalars)>{});
      if constexpr (lists_scalars) {
        constexpr const auto& slots = scalar_slots<P, own.first_output + own.tensors, own.scalars>;
        static_assert(are_all_slots(slots), "loopgrad: a scalar that a unit keeps has no slot");
        for (int k = 0; k < own.scalars; ++k) target[k] = detail::slots_of<T>(frame.scalars)[slots[k]];
      }
    }
  }

  template <class... Ts, class All>
  LOOPGRAD_INLINE static constexpr void bundle_all(Frame<P>& frame, const All& all) {
    (bundle<Ts>(frame, all), ...);
  }

  template <std::size_t Count>
  static constexpr bool are_all_slots(const std::array<int, Count>& slots) {
    for (const int slot : slots)
      if (slot < 0) return false;
    return true;
  }

  LOOPGRAD_INLINE static constexpr Int size_of(const Form& form, [[maybe_unused]] Inputs<P>& inputs) {
    Int size = 1;
    for (int axis = 0; axis < form.rank; ++axis) {
      Int extent = form.extents[axis];
      if constexpr (P::counts.of(Storage::input_scalar, Type::int64) > 0)
        if (extent < 0) extent = detail::slots_of<Int>(inputs.numbers)[-1 - extent];
      size *= extent;
    }
    return size;
  }

  /// Kept tensors are read where they lie.
  template <class T>
  LOOPGRAD_INLINE static constexpr void unbundle([[maybe_unused]] Inputs<P>& inputs) {
    constexpr Bundle own = bundle_of<T>;
    if constexpr (own.is_used) {
      const T** const tensors = detail::slots_of<const T*>(inputs.tensors) + own.input;
      const T* source = tensors[0];
      for (int k = 0; k < own.tensors; ++k) {
        tensors[1 + k] = source;
        source = detail::past(source, size_of(P::cut.forms[own.first_form + k], inputs));
      }
      if constexpr (own.scalars > 0)
        detail::copy_elements<T>(source, own.scalars, detail::slots_of<T>(inputs.numbers) + own.first_scalar_input);
    }
  }

  template <class... Ts>
  LOOPGRAD_INLINE static constexpr void unbundle_all(Inputs<P>& inputs) {
    (unbundle<Ts>(inputs), ...);
  }
};

}  // namespace loopgrad::detail
