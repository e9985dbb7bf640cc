// The kernel of a loop that threads may share. Each chunk of trips sums from zero, in memory of its own.
#pragma once

#include <loopgrad/exec/evaluate.hpp>
#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/ops/logic.hpp>
#include <loopgrad/runtime/workers.hpp>

#ifdef _OPENMP

namespace loopgrad {
namespace detail {

template <class Tree>
struct ThreadSum;

template <int Index, class T, Storage Where, class Size>
struct ThreadSum<Node<op::List, Ref<Index, T, Where>, Size>> {
  using Place = Evaluate<Ref<Index, T, Where>>;
  using Combine = std::conditional_t<std::is_same_v<T, bool>, op::Or, op::Add>;

  template <class F>
  static void clear(F& frame) {
    const Int size = Evaluate<Size>::run(frame);
    if constexpr (Where == Storage::rows) {
      Place::run(frame).reset(size);
    } else {
      if constexpr (Where == Storage::heap) Place::run(frame).reserve(size);
      T* const sum = address(frame);
      for (Int i = 0; i < size; ++i) sum[i] = T{};
    }
  }

  template <class F>
  static void add(F& to, F& from) {
    if constexpr (Where == Storage::rows) {
      Place::run(to).add(Place::run(from));
    } else {
      T* const sum = address(to);
      const T* const part = address(from);
      const Int size = Evaluate<Size>::run(from);
#pragma omp simd
      for (Int i = 0; i < size; ++i) sum[i] = Kernel<Combine>::value(sum[i], part[i]);
    }
  }

  /// Only a scalar lives in the frame itself.
  template <class F>
  LOOPGRAD_INLINE static constexpr void copy([[maybe_unused]] F& to, [[maybe_unused]] F& from) {
    if constexpr (Where == Storage::scalar) Place::run(to) = Place::run(from);
  }

 private:
  template <class F>
  static T* address(F& frame) {
    if constexpr (Where == Storage::scalar)
      return &Place::run(frame);
    else
      return detail::elements(Place::run(frame));
  }
};

template <class P, class Counter, class Body, class After, class... Sums>
class ThreadedLoop {
 public:
  [[gnu::noinline, gnu::hot]] static constexpr void run_trips(Frame<P>& outer, Int begin, Int end) {
    Frame<P> frame = outer;
    for (Int trip = begin; trip < end; ++trip) {
      Evaluate<Counter>::run(frame) = trip;
      Evaluate<Body>::run(frame);
    }
    Evaluate<After>::run(frame);
    (ThreadSum<Sums>::copy(outer, frame), ...);
  }

  static void run_in_chunks(Frame<P>& frame, Int trips, Int chunks) {
    const int threads = frame.memory.threads < chunks ? frame.memory.threads : static_cast<int>(chunks);
    Workspace<P>* const memories = frame.memory.workers.at_least(threads);
    // The caller's own frame changes as chunks finish.
    const Start start{frame, frame.locals, {frame.accounts.budget}, trips, chunks};
    run_chunks(threads, chunks, [&](int thread) { return ThreadedLoop(frame, start, memories[thread]); });
  }

  void run(Int chunk) {
    (ThreadSum<Sums>::clear(frame_), ...);
    run_trips(frame_, chunk_start(start_.trips, start_.chunks, chunk),
              chunk_start(start_.trips, start_.chunks, chunk + 1));
  }

  void finish() { (ThreadSum<Sums>::add(caller_, frame_), ...); }

 private:
  struct Start {
    Frame<P> frame;
    Locals<P> locals;
    StackAccounts<P> accounts;
    Int trips;
    Int chunks;
  };

  ThreadedLoop(Frame<P>& caller, const Start& start, Workspace<P>& memory)
      : locals_(start.locals),
        caller_(caller),
        start_(start),
        accounts_(start.accounts),
        frame_{start.frame.inputs, memory, start.frame.memory, locals_, accounts_, start.frame.scalars} {
    memory.forget_pending();
    memory.forget_grants();
  }

  Locals<P> locals_;
  Frame<P>& caller_;
  const Start& start_;
  StackAccounts<P> accounts_;
  Frame<P> frame_;
};

}  // namespace detail

template <>
struct Kernel<op::Parallel> {
  template <class Counter, class Count, class Work, class Summed, class Body, class After, class... Sums, class F>
  LOOPGRAD_INLINE static constexpr void run(F& frame) {
    using detail::Evaluate;
    using Loop = detail::ThreadedLoop<typename F::PlanType, Counter, Body, After, Sums...>;
    const detail::Int trips = Evaluate<Count>::run(frame);
    const detail::Int chunks = detail::chunk_count(trips, Evaluate<Work>::run(frame), Evaluate<Summed>::run(frame));
    // The address of a copy is taken, so that the scalars of other loops stay in registers.
    F copy = frame;
    if (chunks == 1 || __builtin_is_constant_evaluated())
      Loop::run_trips(copy, 0, trips);
    else
      Loop::run_in_chunks(copy, trips, chunks);
    (detail::ThreadSum<Sums>::copy(frame, copy), ...);
  }
};

}  // namespace loopgrad

#endif
