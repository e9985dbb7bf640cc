// Shares the rows of one large matrix product among threads.
#pragma once

#include <concepts>
#include <cstdint>
#include <loopgrad/exec/product_kernels.hpp>
#include <loopgrad/runtime/workers.hpp>
#include <type_traits>

#ifdef _OPENMP

namespace loopgrad::detail {

/// A multiple of the rows of every tile, and too many for a kernel that is meant for few rows.
inline constexpr Int rows_in_a_grain = 24;

/// A step of a product with a vector costs as much as any other pass over memory.
LOOPGRAD_INLINE constexpr Int work_per_row(Int n, Int k) { return n == 1 ? k * work_per_element : n * k; }

LOOPGRAD_INLINE constexpr bool is_worth_splitting(Int m, Int n, Int k) {
  return m >= 2 * rows_in_a_grain &&
         static_cast<double>(m) * static_cast<double>(work_per_row(n, k)) >= 2 * least_chunk_work;
}

/// A wide product gives the same bits wherever whole tiles are cut, and each cut packs the right operand again. A
/// narrow one may not, so only its extents decide.
template <class T>
Int product_chunks(int threads, Int m, Int n, Int k) {
  const bool is_narrow = n < matrix::panel_width<T>;
  const Int chunks = chunk_count(m / rows_in_a_grain, rows_in_a_grain * work_per_row(n, k), 0);
  return is_narrow || chunks < threads ? chunks : threads;
}

/// The same function serves all products of a program, which is quicker to compile. `Own` are the places of the
/// scratch and the totals, of which each thread has its own. Returns false if the product is better left whole.
template <bool Adds, class... Own, class P, class Columns, class T, class Right>
[[gnu::noinline]] bool multiply_in_chunks(Workspace<P>& memory, Int m, Columns n, Int k, Strided<T> a, Right b, T* c) {
  const Int chunks = product_chunks<T>(memory.threads, m, n, k);
  if (chunks == 1) return false;
  const int threads = memory.threads < chunks ? memory.threads : static_cast<int>(chunks);
  Workspace<P>* const memories = threads == 1 ? &memory : memory.workers.at_least(threads);
  const Int grains = m / rows_in_a_grain;
  detail::run_side_by_side(threads, chunks, [&](int thread, Int chunk) {
    const Int begin = rows_in_a_grain * chunk_start(grains, chunks, chunk);
    const Int rows = (chunk + 1 == chunks ? m : rows_in_a_grain * chunk_start(grains, chunks, chunk + 1)) - begin;
    [[maybe_unused]] struct {
      Workspace<P>& memory;
    } frame{memories[thread]};
    if constexpr (std::is_pointer_v<Right>)
      detail::multiply_packed<Adds>(rows, n, k, a.from(begin, 0), b, c + (begin * n), Evaluate<Own>::run(frame)...);
    else
      detail::multiply<Adds>(rows, n, k, a.from(begin, 0), b, c + (begin * n), Evaluate<Own>::run(frame)...);
  });
  return true;
}

template <class Op, class Adds, class M, class N, class K, class A, class B, class C, class... Own>
struct SplitProduct {
  template <class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    auto m = Evaluate<M>::run(frame);
    auto n = Evaluate<N>::run(frame);
    auto k = Evaluate<K>::run(frame);
    const auto a = Evaluate<A>::run(frame);
    const auto& b = Evaluate<B>::run(frame);
    auto* c = detail::elements(Evaluate<C>::run(frame));
    if constexpr (may_be_large<std::remove_pointer_t<decltype(c)>, decltype(m), decltype(n), decltype(k)>) {
      using Columns = std::conditional_t<fixed_value<decltype(n)> == 1, Fixed<1>, Int>;
      if (!__builtin_is_constant_evaluated() && is_worth_splitting(m, n, k) &&
              detail::multiply_in_chunks < Adds::value != 0,
          Own... > (frame.memory, m, Columns{n}, k, detail::strided(a, m, k), right(b, k, n), c))
        return;
    }
    Kernel<Op>::value(Adds{}, m, n, k, a, b, c, Evaluate<Own>::run(frame)...);
  }

 private:
  static constexpr bool is_packed = std::same_as<Op, op::PackedMatMul>;

  template <class Extent>
  static constexpr Int at_most = fixed_value<Extent> < 0 ? INT32_MAX : fixed_value<Extent>;

  /// CBLAS has threads of its own.
  template <class T, class Rows, class Columns, class Depth>
  static constexpr bool may_be_large =
      simd::Real<T> && (LOOPGRAD_HAS_CBLAS == 0 || is_packed) && !matrix::is_tiny_map<Columns, Depth> &&
      is_worth_splitting(at_most<Rows>, at_most<Columns>, at_most<Depth>);

  template <class Operand>
  LOOPGRAD_INLINE static auto right(const Operand& b, [[maybe_unused]] Int k, [[maybe_unused]] Int n) {
    if constexpr (is_packed)
      return b.data();
    else
      return detail::strided(b, k, n);
  }
};

template <class... Children>
struct Evaluate<Node<op::MatMul, Children...>> : SplitProduct<op::MatMul, Children...> {};

template <class... Children>
struct Evaluate<Node<op::PackedMatMul, Children...>> : SplitProduct<op::PackedMatMul, Children...> {};

}  // namespace loopgrad::detail

#endif
