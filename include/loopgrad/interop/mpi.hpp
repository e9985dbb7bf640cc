#pragma once

// Sums gradients over the ranks of an MPI communicator.

#include <mpi.h>

#include <algorithm>
#include <climits>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/leaf_access.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace loopgrad {
namespace detail::mpi {

using leaf_access::ElementType;

template <class A>
concept SummableLeaf = LeafArgument<A> && !std::same_as<ElementType<A>, bool>;

template <class A>
struct IsSummable : std::bool_constant<SummableLeaf<A>> {};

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
  }

  [[nodiscard]] Site site() const noexcept { return site_; }

  /// `own` may be `result`.
  template <class T>
  void reduce(const T* own, std::int64_t count, T* result, MPI_Op operation = MPI_SUM) const {
    constexpr std::int64_t chunk = (std::int64_t{1} << 30) / std::int64_t{sizeof(T)};
    for (std::int64_t done = 0; done < count; done += chunk) {
      const void* source = own == result ? MPI_IN_PLACE : static_cast<const void*>(own + done);
      check(MPI_Allreduce(source, result + done, static_cast<int>(std::min(chunk, count - done)), datatype<T>(),
                          operation, communicator_));
    }
  }

  /// Each rank's `own`, in order of rank.
  [[nodiscard]] std::vector<std::int64_t> gather_counts(std::int64_t own) const {
    std::vector<std::int64_t> counts(static_cast<std::size_t>(count_));
    check(MPI_Allgather(&own, 1, MPI_INT64_T, counts.data(), 1, MPI_INT64_T, communicator_));
    return counts;
  }

  /// Each rank's rows of `width` elements, in order of rank.
  template <class T>
  [[nodiscard]] Tensor<T, dyn> gather_rows(const T* own, const std::vector<std::int64_t>& row_counts,
                                           std::int64_t width) const {
    std::vector<int> lengths;
    std::vector<int> offsets;
    std::int64_t total = 0;
    for (const std::int64_t rows : row_counts) {
      offsets.push_back(static_cast<int>(total));
      lengths.push_back(static_cast<int>(rows * width));
      total += rows * width;
    }
    if (total > INT_MAX)
      raise<LimitError>(site_, "the ranks hold {} sparse rows between them, and MPI can gather {}", total, INT_MAX);
    auto gathered = TensorAccess::uninitialised<Tensor<T, dyn>>({total}, site_);
    int rank = 0;
    check(MPI_Comm_rank(communicator_, &rank));
    if (total != 0) {
      check(MPI_Allgatherv(own, lengths[static_cast<std::size_t>(rank)], datatype<T>(), gathered.data(), lengths.data(),
                           offsets.data(), datatype<T>(), communicator_));
    }
    return gathered;
  }

 private:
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
};

/// Throws on every rank if any shape differs between them, so that none is left waiting.
template <class Gradients>
void check_same_shapes(const Ranks& ranks, const Gradients& gradients) {
  // The maximum of the negated extents gives their minimum in the same call.
  std::vector<std::int64_t> bounds;
  std::vector<std::int64_t> leaf_of_extent;
  std::int64_t position = 0;
  detail::for_each_leaf(gradients, [&](const auto& leaf) {
    for (const std::int64_t extent : leaf_access::shape_of(leaf)) {
      bounds.push_back(-extent);
      bounds.push_back(extent);
      leaf_of_extent.push_back(position);
    }
    ++position;
  });
  ranks.reduce(bounds.data(), static_cast<std::int64_t>(bounds.size()), bounds.data(), MPI_MAX);
  for (std::size_t i = 0; i < leaf_of_extent.size(); ++i) {
    if (const std::int64_t least = -bounds[2 * i], most = bounds[(2 * i) + 1]; least != most) {
      raise<ShapeError>(ranks.site(), "gradient {} has an extent of {} on one rank and {} on another",
                        leaf_of_extent[i], least, most);
    }
  }
}

template <class A>
leaf_access::DenseType<A> sum_leaf(const Ranks& ranks, const A& leaf) {
  auto total = leaf_access::zeros_shaped_as(leaf);
  Buffer<ElementType<A>> scratch;
  ranks.reduce(leaf_access::readable_elements(leaf, scratch), leaf_access::size_of(leaf), leaf_access::elements(total));
  return total;
}

/// Adds rows into `totals`, which has one row for each of `distinct`. Both lists of indices ascend.
template <class T>
void add_rows(const std::int64_t* indices, const T* rows, std::int64_t count, std::int64_t width,
              const std::int64_t* distinct, std::int64_t distinct_count, T* totals) {
  const std::int64_t* place = distinct;
  for (std::int64_t i = 0; i < count; ++i) {
    place = std::lower_bound(place, distinct + distinct_count, indices[i]);
    detail::add_elements(rows + (i * width), width, totals + ((place - distinct) * width));
  }
}

template <class T, std::size_t... Extents>
IndexedSlices<T, Extents...> sum_leaf(const Ranks& ranks, const IndexedSlices<T, Extents...>& slices) {
  const std::int64_t width = slices.row_size();
  const auto own_count = static_cast<std::int64_t>(slices.indices().size());
  const std::vector<std::int64_t> counts = ranks.gather_counts(own_count);
  const Tensor<std::int64_t, dyn> indices = ranks.gather_rows(slices.indices().data(), counts, 1);

  Tensor<std::int64_t, dyn> distinct = indices;
  std::sort(distinct.begin(), distinct.end());
  const std::int64_t distinct_count = std::unique(distinct.begin(), distinct.end()) - distinct.begin();
  Tensor<T, dyn> totals(distinct_count * width);

  // Gathering sends every row to every other rank. An all-reduce sends each distinct row about twice a rank.
  if (indices.size() <= 2 * distinct_count && width <= INT_MAX / std::max<std::int64_t>(indices.size(), 1)) {
    const Tensor<T, dyn> rows = ranks.gather_rows(slices.values().data(), counts, width);
    std::int64_t first = 0;
    for (const std::int64_t count : counts) {
      mpi::add_rows(indices.data() + first, rows.data() + (first * width), count, width, distinct.data(),
                    distinct_count, totals.data());
      first += count;
    }
  } else {
    mpi::add_rows(slices.indices().data(), slices.values().data(), own_count, width, distinct.data(), distinct_count,
                  totals.data());
    ranks.reduce(totals.data(), totals.size(), totals.data());
  }

  IndexedSlices<T, Extents...> total;
  SlicesAccess::adopt(total, TensorAccess::buffer(distinct), TensorAccess::buffer(totals), distinct_count,
                      slices.dense_shape());
  return total;
}

}  // namespace detail::mpi

/// Any argument that holds numbers, or a group of them.
template <class G>
concept Summable = detail::leaf_access::every_leaf<G, detail::mpi::IsSummable>;

/// The sum of every rank's `gradients`, as the same kind of group. Sparse members stay sparse, and only rows that some
/// rank has are sent. Every rank must call it, with the same types.
template <Summable Gradients>
[[nodiscard]] auto sum_over_ranks(const Gradients& gradients, MPI_Comm communicator,
                                  detail::Caller caller = detail::Caller::here()) {
  const detail::mpi::Ranks ranks(communicator, caller.in("sum_over_ranks"));
  detail::mpi::check_same_shapes(ranks, gradients);
  return detail::map_leaves(gradients, [&](const auto& leaf) { return detail::mpi::sum_leaf(ranks, leaf); });
}

}  // namespace loopgrad
