// The threads that share an independent loop, a sweep or a product. Its trips are cut into chunks by extents alone, and
// the chunks are combined in order, so every number of threads gives the same bits.
#pragma once

#include <loopgrad/tree/node.hpp>
#include <utility>

#ifdef _OPENMP
#include <omp.h>

#include <exception>
#endif

namespace loopgrad::detail {

inline constexpr bool has_threads = LOOPGRAD_HAS_OPENMP;

/// One `Memory` for each thread.
template <class Memory>
class Workers {
 public:
  constexpr Workers() = default;
  constexpr Workers(Workers&& other) noexcept
      : memories_(std::exchange(other.memories_, nullptr)), count_(std::exchange(other.count_, 0)) {}
  constexpr Workers& operator=(Workers&& other) noexcept {
    std::swap(memories_, other.memories_);
    std::swap(count_, other.count_);
    return *this;
  }
  constexpr ~Workers() {
    if constexpr (has_threads)
      if (count_ > 0) delete[] memories_;
  }

  Memory* at_least(int count) {
    if (count > count_) {
      Workers more;
      more.memories_ = new Memory[static_cast<unsigned>(count)];
      more.count_ = count;
      *this = std::move(more);
    }
    return memories_;
  }

 private:
  Memory* memories_ = nullptr;
  int count_ = 0;
};

/// What a cheap operation on one element costs, in steps of a matrix product.
inline constexpr Int work_per_element = 16;

inline constexpr Int most_chunks = 32;

/// What is worth waking a thread for.
inline constexpr double least_chunk_work = 50'000 * work_per_element;

/// Each chunk must also be worth clearing and adding its own sums.
constexpr Int chunk_count(Int trips, Int work_per_trip, Int summed_elements) {
  constexpr double work_per_summed_element = 64 * work_per_element;
  const double affordable = static_cast<double>(trips) * static_cast<double>(work_per_trip) /
                            (least_chunk_work + (work_per_summed_element * static_cast<double>(summed_elements)));
  // A power of two divides evenly among the usual numbers of threads.
  Int chunks = 1;
  while (chunks < most_chunks && 2 * chunks <= trips && static_cast<double>(2 * chunks) <= affordable) chunks *= 2;
  return chunks;
}

constexpr Int chunk_start(Int trips, Int chunks, Int chunk) {
  return (trips / chunks * chunk) + (trips % chunks * chunk / chunks);
}

#ifdef _OPENMP

template <class Action>
std::exception_ptr failure_of(Action action) {
#ifdef __cpp_exceptions
  try {
    action();
  } catch (...) {
    return std::current_exception();
  }
#else
  action();
#endif
  return nullptr;
}

/// `make(thread)` gives a worker, whose `run(chunk)` may go at any time and whose `finish()` goes in chunk order. The
/// error of the first chunk that has one is thrown.
template <class Make>
void run_chunks(int threads, Int chunks, Make make) {
  if (threads == 1) {
    auto worker = make(0);
    for (Int chunk = 0; chunk < chunks; ++chunk) {
      worker.run(chunk);
      worker.finish();
    }
    return;
  }
  std::exception_ptr first_failure;
#pragma omp parallel num_threads(threads)
  {
    auto worker = make(omp_get_thread_num());
    bool has_failed = false;
#pragma omp for ordered schedule(static, 1)
    for (Int chunk = 0; chunk < chunks; ++chunk) {
      const std::exception_ptr failure = has_failed ? nullptr : failure_of([&] { worker.run(chunk); });
#pragma omp ordered
      {
        if (!first_failure) first_failure = failure ? failure : failure_of([&] { worker.finish(); });
        has_failed = static_cast<bool>(first_failure);
      }
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

/// Neighbouring chunks go to one thread, which then finds in its cache what it wrote in the last sweep.
inline void run_side_by_side(int threads, Int chunks, const void* task, void (*run)(const void*, int, Int)) {
  std::exception_ptr failures[most_chunks];
  if (threads == 1) {
    for (Int chunk = 0; chunk < chunks; ++chunk) run(task, 0, chunk);
    return;
  }
#pragma omp parallel for num_threads(threads < chunks ? threads : static_cast<int>(chunks)) schedule(static)
  for (Int chunk = 0; chunk < chunks; ++chunk)
    failures[chunk] = failure_of([&] { run(task, omp_get_thread_num(), chunk); });
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

/// Calls `task(thread, chunk)` for chunks that need nothing of each other.
template <class Task>
void run_side_by_side(int threads, Int chunks, const Task& task) {
  run_side_by_side(threads, chunks, &task,
                   [](const void* own, int thread, Int chunk) { (*static_cast<const Task*>(own))(thread, chunk); });
}

#endif

}  // namespace loopgrad::detail
