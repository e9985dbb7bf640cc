// Shares the rows of one large matrix product among threads.
#pragma once

#include <loopgrad/exec/product_kernels.hpp>
#include <loopgrad/runtime/workers.hpp>

#ifdef _OPENMP

namespace loopgrad::detail {

/// A multiple of the rows of every tile, and too many for a kernel that is meant for few rows.
inline constexpr Int rows_in_a_grain = 24;

/// A wide product gives the same bits wherever whole tiles are cut, and each cut packs the right operand again. A
/// narrow one may not, so only its extents decide.
template <class T>
constexpr Int product_chunks(int threads, Int m, Int n, Int k) {
  const bool is_narrow = n < matrix::panel_width<T>;
  const Int chunks = chunk_count(m / rows_in_a_grain, rows_in_a_grain * n * k * (n == 1 ? work_per_element : 1), 0);
  return is_narrow || chunks < threads ? chunks : threads;
}

/// `Own` are the scratch and the totals, of which each thread has its own.
template <class Op, class Adds, class M, class N, class K, class A, class B, class C, class... Own>
struct SplitProduct {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    const auto m = Evaluate<M>::run(frame);
    const auto n = Evaluate<N>::run(frame);
    const auto k = Evaluate<K>::run(frame);
    const auto a = Evaluate<A>::run(frame);
    const auto& b = Evaluate<B>::run(frame);
    auto* const c = detail::elements(Evaluate<C>::run(frame));
    using T = std::remove_pointer_t<std::remove_const_t<decltype(c)>>;
    if constexpr (may_be_large<T, fixed_value<std::remove_const_t<decltype(m)>>>) {
      if (!__builtin_is_constant_evaluated() && m >= 2 * rows_in_a_grain)
        if (const Int chunks = product_chunks<T>(frame.memory.threads, m, n, k); chunks > 1)
          return in_chunks(frame.memory, chunks, m, n, k, a, b, c);
    }
    Kernel<Op>::value(Adds{}, m, n, k, a, b, c, Evaluate<Own>::run(frame)...);
  }

 private:
  /// CBLAS has threads of its own.
  template <class T, Int Rows>
  static constexpr bool may_be_large = simd::Real<T> && (Rows < 0 || Rows >= 2 * rows_in_a_grain) &&
                                       (LOOPGRAD_HAS_CBLAS == 0 || std::same_as<Op, op::PackedMatMul>);

  /// As much of a frame as `Own` needs.
  template <class P>
  struct ThreadFrame {
    Workspace<P>& memory;
  };

  template <class P, class Columns, class Depth, class Left, class Right, class T>
  [[gnu::noinline]] static void in_chunks(Workspace<P>& memory, Int chunks, Int m, Columns n, Depth k, Left a,
                                          const Right& b, T* c) {
    const int threads = memory.threads < chunks ? memory.threads : static_cast<int>(chunks);
    Workspace<P>* const memories = threads == 1 ? &memory : memory.workers.at_least(threads);
    const Int grains = m / rows_in_a_grain;
    detail::run_side_by_side(threads, chunks, [&](int thread, Int chunk) {
      const Int begin = rows_in_a_grain * chunk_start(grains, chunks, chunk);
      const Int end = chunk + 1 == chunks ? m : rows_in_a_grain * chunk_start(grains, chunks, chunk + 1);
      [[maybe_unused]] ThreadFrame<P> own{memories[thread]};
      const Left rows{a.base, a.offset + (begin * a.strides.first), a.strides};
      Kernel<Op>::value(Adds{}, end - begin, n, k, rows, b, c + (begin * n), Evaluate<Own>::run(own)...);
    });
  }
};

template <class... Children>
struct Evaluate<Node<op::MatMul, Children...>> : SplitProduct<op::MatMul, Children...> {};

template <class... Children>
struct Evaluate<Node<op::PackedMatMul, Children...>> : SplitProduct<op::PackedMatMul, Children...> {};

}  // namespace loopgrad::detail

#endif
