// Cuts one large sweep into chunks that threads share. As for a loop, only the extents decide the cuts.
#pragma once

#include <concepts>
#include <cstddef>
#include <loopgrad/runtime/simd/joint_sweep.hpp>
#include <loopgrad/runtime/workers.hpp>
#include <type_traits>
#include <utility>

#ifdef _OPENMP

namespace loopgrad::detail {

template <int Axis, class... Numbers>
LOOPGRAD_INLINE constexpr auto along(const Axes<Numbers...>& numbers) {
  if constexpr (Axis == 0)
    return numbers.first;
  else
    return detail::along<Axis - 1>(numbers.rest);
}

/// `extents`, with a run-time length on one axis.
template <int Axis, class Extents, int... All>
LOOPGRAD_INLINE constexpr auto with_length(Extents extents, Int length, std::integer_sequence<int, All...> /*axes*/) {
  const auto extent = [&]<int Own>() {
    if constexpr (Own == Axis)
      return length;
    else
      return detail::along<Own>(extents);
  };
  return Axes<decltype(extent.template operator()<All>())...>(extent.template operator()<All>()...);
}

/// How the chunks share one operand. `Combine` is `op::Identity` for one that is only read.
template <class Combine, class Operand>
class SharedOperand {
  static constexpr bool is_target = !std::same_as<Combine, op::Identity>;

 public:
  static constexpr bool is_one_number = [] {
    if constexpr (is_target) return stands_still<decltype(Operand::strides)>;
    return false;
  }();

  /// Whether chunks along `Axis` write to different places.
  template <int Axis>
  static constexpr bool allows = [] {
    if constexpr (is_target && !is_one_number)
      return fixed_value<decltype(detail::along<Axis>(std::declval<Operand>().strides))> != 0;
    return true;
  }();

  explicit SharedOperand(Operand whole) : whole_(whole) {}

  /// What one chunk works on. It must stay where it is made.
  template <int Axis, int Rank>
  class Part {
   public:
    Part(SharedOperand& shared, Int chunk, Int begin) : operand(shared.whole_) {
      if constexpr (is_one_number) {
        shared.partials_[chunk] = std::same_as<Combine, op::Add> ? Element{} : operand.base[operand.offset];
        operand.base = shared.partials_;
        operand.offset = chunk;
      } else if constexpr (requires { operand.offset; }) {
        operand.offset += begin * detail::along<Axis>(operand.strides);
      }
      if constexpr (spills) operand.totals = totals_;
    }

    Operand operand;

   private:
    static constexpr bool spills = requires(Operand whole) { whole.totals; };

    std::conditional_t<spills, Totals<float>[Rank], bool> totals_ {};
  };

  void finish([[maybe_unused]] Int chunks) {
    if constexpr (is_one_number) {
      Total<Element> total = whole_.base[whole_.offset];
      for (Int chunk = 0; chunk < chunks; ++chunk)
        total = Kernel<Combine>::value(total, static_cast<Total<Element>>(partials_[chunk]));
      whole_.base[whole_.offset] = static_cast<Element>(total);
    }
  }

 private:
  using Element = std::remove_cvref_t<decltype(std::declval<Operand>().at(0))>;

  Operand whole_;
  Element partials_[is_one_number ? most_chunks : 1]{};
};

template <class Sweep, class Extents, class Positions, class... Operands>
class SplitSweep;

template <class Sweep, class... Lengths, std::size_t... Positions, class... Operands>
class SplitSweep<Sweep, Axes<Lengths...>, std::index_sequence<Positions...>, Operands...> {
  using Extents = Axes<Lengths...>;
  template <std::size_t Position, class Operand>
  using Shared = SharedOperand<typename Sweep::template CombineOf<Position, sizeof...(Operands)>, Operand>;

  static constexpr auto every_axis = std::make_integer_sequence<int, Extents::rank>{};
  static constexpr Int work = work_per_element * (Sweep::is_costly ? 8 : 1);

  /// The outermost long axis that no target sums along, unless into one number; or -1.
  static constexpr int axis = []<int... All>(std::integer_sequence<int, All...>) {
    constexpr Int shortest = 16;
    const auto suits = []<int Axis>(Int length) {
      return (length < 0 || length >= shortest) && (Shared<Positions, Operands>::template allows<Axis> && ...);
    };
    const bool is_possible[] = { suits.template operator()<All>(fixed_value<Lengths>)... };
    for (int k = 0; k < Extents::rank; ++k)
      if (is_possible[k]) return k;
    return -1;
  }(every_axis);

  /// A line is cut only between whole batches, and into parts that are long enough to stream.
  static constexpr Int grain = axis == Extents::rank - 1 ? 256 : 1;

  static constexpr bool may_be_large =
      ((fixed_value<Lengths> < 0) || ...) ||
      static_cast<double>(work) * (1.0 * ... * static_cast<double>(fixed_value<Lengths>)) >= 2 * least_chunk_work;

 public:
  LOOPGRAD_INLINE static constexpr void run(const int& threads, Extents extents, Operands... operands) {
    if constexpr (axis < 0 || !may_be_large) {
      Sweep::call(extents, operands...);
    } else {
      const Int length = detail::along<axis>(extents);
      if (work_of(extents, every_axis) < 2 * least_chunk_work || __builtin_is_constant_evaluated())
        Sweep::call(detail::with_length<axis>(extents, length, every_axis), operands...);
      else
        in_chunks(threads, extents, Shared<Positions, Operands>(operands)...);
    }
  }

 private:
  template <int... All>
  LOOPGRAD_INLINE static constexpr double work_of(Extents extents, std::integer_sequence<int, All...> /*axes*/) {
    return (static_cast<double>(work) * ... * static_cast<double>(detail::along<All>(extents)));
  }

  [[gnu::noinline]] static void in_chunks(int threads, Extents extents, Shared<Positions, Operands>... shared) {
    const Int length = detail::along<axis>(extents);
    const Int grains = length / grain;
    const Int chunks = chunk_count(grains, static_cast<Int>(work_of(extents, every_axis)) / (grains + 1), 0);
    detail::run_side_by_side(threads, chunks, [&](int /*thread*/, Int chunk) {
      const Int begin = grain * chunk_start(grains, chunks, chunk);
      const Int end = chunk + 1 == chunks ? length : grain * chunk_start(grains, chunks, chunk + 1);
      Sweep::call(
          detail::with_length<axis>(extents, end - begin, every_axis),
          typename Shared<Positions, Operands>::template Part<axis, Extents::rank>(shared, chunk, begin).operand...);
    });
    (shared.finish(chunks), ...);
  }
};

}  // namespace loopgrad::detail

#endif
