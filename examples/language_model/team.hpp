// The processes that train together: those that mpirun started, or just this one.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <exception>
#include <span>

#ifdef LANGUAGE_MODEL_MPI
#include <loopgrad/interop/mpi.hpp>
#endif

#include "../support/program.hpp"

namespace language_model {

class Team {
 public:
  Team() {
    if (!started_by_launcher()) return;
#ifdef LANGUAGE_MODEL_MPI
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
#else
    support::fail("this program was built without MPI; install libopenmpi-dev and build it again");
#endif
  }

  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

#ifdef LANGUAGE_MODEL_MPI
  /// After an error, finalising would wait for the other ranks. Leaving without it makes mpirun stop them.
  ~Team() {
    if (started_by_launcher() && std::uncaught_exceptions() == 0) MPI_Finalize();
  }
#endif

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool leads() const { return rank_ == 0; }

  /// This process's part of `work`, which is empty for some when there are more processes than items.
  [[nodiscard]] std::span<const std::size_t> share_of(std::span<const std::size_t> work) const {
    const auto boundary = [&](int rank) { return work.begin() + (std::ssize(work) * rank / size_); };
    return {boundary(rank_), boundary(rank_ + 1)};
  }

  /// Calls `use` with the sum of every process's `values`.
  template <class Values, class Use>
  void with_sum(const Values& values, Use use) const {
#ifdef LANGUAGE_MODEL_MPI
    if (size_ > 1) return use(loopgrad::sum_over_ranks(values, MPI_COMM_WORLD));
#endif
    use(values);
  }

 private:
  /// Starting MPI takes a while, so a run on its own does without.
  static bool started_by_launcher() {
    return std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
  }

  int rank_ = 0;
  int size_ = 1;
};

}  // namespace language_model
