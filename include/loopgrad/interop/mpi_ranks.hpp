#pragma once

// The ranks of an MPI communicator, which succeed or fail together.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/data/tensor.hpp>
#include <string>
#include <utility>
#include <vector>

namespace loopgrad::detail::mpi {

template <class T>
MPI_Datatype datatype() noexcept {
  if constexpr (std::floating_point<T>)
    return sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE;
  else
    return sizeof(T) == 4 ? MPI_INT32_T : MPI_INT64_T;
}

/// The collective calls that a sum needs, with 64-bit counts.
class Ranks {
 public:
  Ranks(MPI_Comm communicator, Site site) : communicator_(communicator), site_(site) {
    int started = 0;
    int finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (started == 0 || finished != 0)
      raise<Error>(site, "MPI is not running; call it between MPI_Init and MPI_Finalize");
    if (communicator == MPI_COMM_NULL) raise<Error>(site, "the communicator is MPI_COMM_NULL");
    check(MPI_Comm_size(communicator, &count_));
    check(MPI_Comm_rank(communicator, &own_));
  }

  [[nodiscard]] Site site() const noexcept { return site_; }

  [[nodiscard]] std::size_t count() const noexcept { return static_cast<std::size_t>(count_); }

  /// Runs `work`, which must not communicate. If it throws on one rank, all throw, so that none is left waiting.
  template <class Work>
  void together(const Work& work) const {
#ifdef __cpp_exceptions
    std::exception_ptr own_failure;
    Failure failure;
    const auto record = [&](const char* cause) {
      own_failure = std::current_exception();
      std::snprintf(failure.text.data(), failure.text.size(), "rank %d failed: %s", own_, cause);
    };
    try {
      work();
    } catch (const DomainError& error) {
      failure.is_domain_error = true;
      record(error.what());
    } catch (const std::exception& error) {
      record(error.what());
    } catch (...) {
      record("an exception of another type");
    }
    std::int32_t first_failed = own_failure ? own_ : count_;
    reduce(&first_failed, 1, MPI_MIN);
    if (first_failed == count_) return;
    check(MPI_Bcast(&failure, sizeof(failure), MPI_BYTE, first_failed, communicator_));
    if (own_failure) std::rethrow_exception(own_failure);
    if (failure.is_domain_error) raise<DomainError>(site_, failure.text.data());
    raise<Error>(site_, failure.text.data());
#else
    work();
#endif
  }

  template <class T>
  void reduce(T* elements, std::int64_t count, MPI_Op operation) const {
    constexpr std::int64_t chunk = (std::int64_t{1} << 30) / std::int64_t{sizeof(T)};
    for (std::int64_t done = 0; done < count; done += chunk) {
      const auto length = static_cast<int>(std::min(chunk, count - done));
      check(MPI_Allreduce(MPI_IN_PLACE, elements + done, length, datatype<T>(), operation, communicator_));
    }
  }

  template <std::floating_point T>
  void sum(T* elements, std::int64_t count) const {
    reduce(elements, count, MPI_SUM);
  }

  /// Adds the high and low 32 bits apart, which cannot wrap, so every rank sees the same exact total.
  template <std::signed_integral T>
  void sum(T* elements, std::int64_t count) const {
    constexpr std::int64_t chunk = 2048;
    constexpr std::int64_t low_bits = 0xFFFF'FFFF;
    std::array<std::int64_t, 2 * chunk> halves;
    for (std::int64_t done = 0; done < count; done += chunk) {
      const std::int64_t length = std::min(chunk, count - done);
      std::int64_t* const highs = halves.data();
      std::int64_t* const lows = highs + length;
      for (std::int64_t i = 0; i < length; ++i) {
        highs[i] = std::int64_t{elements[done + i]} >> 32;
        lows[i] = elements[done + i] & low_bits;
      }
      reduce(halves.data(), 2 * length, MPI_SUM);
      for (std::int64_t i = 0; i < length; ++i) {
        const std::int64_t high = highs[i] + (lows[i] >> 32);
        const std::int64_t total = (high << 32) | (lows[i] & low_bits);
        if (!std::in_range<std::int32_t>(high) || !std::in_range<T>(total))
          raise<DomainError>(site_, "a sum of {}-bit integers overflows", 8 * sizeof(T));
        elements[done + i] = static_cast<T>(total);
      }
    }
  }

  /// Fills `counts` with each rank's `own`, in order of rank.
  void gather_counts(std::int64_t own, std::vector<std::int64_t>& counts) const {
    check(MPI_Allgather(&own, 1, MPI_INT64_T, counts.data(), 1, MPI_INT64_T, communicator_));
  }

  /// Each rank's rows of `width` elements, in order of rank.
  template <class T>
  [[nodiscard]] Tensor<T, dyn> gather_rows(const T* own, const std::vector<std::int64_t>& row_counts,
                                           std::int64_t width) const {
    std::vector<int> lengths;
    std::vector<int> offsets;
    Tensor<T, dyn> gathered;
    together([&] {
      std::int64_t total = 0;
      for (const std::int64_t rows : row_counts) {
        offsets.push_back(static_cast<int>(total));
        lengths.push_back(static_cast<int>(rows * width));
        total += rows * width;
      }
      if (total > INT_MAX)
        raise<LimitError>(site_, "the ranks hold {} sparse rows between them, and MPI can gather {}", total, INT_MAX);
      gathered = TensorAccess::uninitialised<Tensor<T, dyn>>({total}, site_);
    });
    if (!gathered.empty())
      check(MPI_Allgatherv(own, lengths[static_cast<std::size_t>(own_)], datatype<T>(), gathered.data(), lengths.data(),
                           offsets.data(), datatype<T>(), communicator_));
    return gathered;
  }

 private:
  /// Of fixed size, because the failure may be a lack of memory.
  struct Failure {
    bool is_domain_error = false;
    std::array<char, 512> text{};
  };

  void check(int status) const {
    if (status != MPI_SUCCESS) {
      std::string text(MPI_MAX_ERROR_STRING, '\0');
      int length = 0;
      MPI_Error_string(status, text.data(), &length);
      raise<Error>(site_, text.c_str());
    }
  }

  MPI_Comm communicator_;
  Site site_;
  int count_ = 0;
  int own_ = 0;
};

}  // namespace loopgrad::detail::mpi
