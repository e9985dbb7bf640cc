#pragma once

// Sums gradients over the ranks of an MPI communicator.

#include <loopgrad/prologue.inc>

#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/interop/dense_copy.hpp>
#include <loopgrad/interop/mpi_ranks.hpp>
#include <numeric>
#include <optional>
#include <type_traits>
#include <vector>

namespace loopgrad {
namespace detail::mpi {

using leaf_access::ElementType;

template <class A>
concept SummableLeaf = LeafArgument<A> && !std::same_as<ElementType<A>, bool>;

template <class A>
struct IsSummable : std::bool_constant<SummableLeaf<A>> {};

/// The shapes of a group's leaves, on which the ranks must agree.
class Shapes {
 public:
  template <class Gradients>
  void record(const Gradients& gradients) {
    std::int64_t position = 0;
    detail::for_each_leaf(gradients, [&]<class A>(const A& leaf) {
      for (const std::int64_t extent : leaf_access::shape_of(leaf)) {
        // Slices without rows, such as default-constructed ones, leave an extent of 0 to the other ranks.
        bool is_open = false;
        if constexpr (is_sparse<A>) is_open = extent == 0 && leaf.indices().empty();
        bounds_.push_back(is_open ? -INT64_MAX : -extent);
        bounds_.push_back(extent);
        leaf_of_extent_.push_back(position);
      }
      ++position;
    });
  }

  /// Throws on every rank if any extent differs between them.
  void agree(const Ranks& ranks) {
    // The maximum of the negated extents gives their minimum in the same call.
    ranks.reduce(bounds_.data(), std::ssize(bounds_), MPI_MAX);
    for (std::size_t i = 0; i < leaf_of_extent_.size(); ++i)
      if (const std::int64_t least = -bounds_[2 * i]; least < greatest(i))
        raise<ShapeError>(ranks.site(), "gradient {} has an extent of {} on one rank and {} on another",
                          leaf_of_extent_[i], least, greatest(i));
  }

  /// The agreed shape of the next leaf.
  template <std::size_t Rank>
  std::array<std::int64_t, Rank> take() {
    std::array<std::int64_t, Rank> shape{};
    for (std::int64_t& extent : shape) extent = greatest(taken_++);
    return shape;
  }

 private:
  [[nodiscard]] std::int64_t greatest(std::size_t i) const { return bounds_[(2 * i) + 1]; }

  std::vector<std::int64_t> bounds_;
  std::vector<std::int64_t> leaf_of_extent_;
  std::size_t taken_ = 0;
};

/// What becomes the sum of `leaf`.
template <class A>
auto start_total(const A& leaf) {
  if constexpr (is_sparse<A>)
    return A();
  else
    return detail::dense_copy(leaf);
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

template <class Slices>
Slices sum_slices(const Ranks& ranks, const Slices& slices, const typename Slices::shape_type& shape) {
  using T = typename Slices::value_type;
  const std::int64_t width = std::accumulate(shape.begin() + 1, shape.end(), std::int64_t{1}, std::multiplies());
  const std::int64_t own_count = std::ssize(slices.indices());
  std::vector<std::int64_t> counts;
  ranks.together([&] { counts.resize(ranks.count()); });
  ranks.gather_counts(own_count, counts);
  const Tensor<std::int64_t, dyn> indices = ranks.gather_rows(slices.indices().data(), counts, 1);

  Tensor<std::int64_t, dyn> distinct;
  std::int64_t distinct_count = 0;
  Tensor<T, dyn> totals;
  ranks.together([&] {
    distinct = indices;
    std::sort(distinct.begin(), distinct.end());
    distinct_count = std::unique(distinct.begin(), distinct.end()) - distinct.begin();
    totals = Tensor<T, dyn>(distinct_count * width);
  });

  // Gathering sends every row to every other rank. An all-reduce sends each distinct row about twice a rank, and is
  // the route that checks integers for overflow.
  const bool can_gather = std::floating_point<T> && width <= INT_MAX / std::max<std::int64_t>(indices.size(), 1);
  if (can_gather && indices.size() <= 2 * distinct_count) {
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
    ranks.sum(totals.data(), totals.size());
  }

  Slices total;
  SlicesAccess::adopt(total, TensorAccess::buffer(distinct), TensorAccess::buffer(totals), distinct_count, shape);
  return total;
}

template <class Gradients>
auto sum_group(const Ranks& ranks, const Gradients& gradients) {
  const auto start = [&] {
    return detail::map_leaves(gradients, [](const auto& leaf) { return mpi::start_total(leaf); });
  };
  std::optional<decltype(start())> totals;
  Shapes shapes;
  ranks.together([&] {
    totals.emplace(start());
    shapes.record(gradients);
  });
  shapes.agree(ranks);
  detail::for_each_leaf_pair(gradients, *totals, [&]<class A>(const A& leaf, auto& total) {
    [[maybe_unused]] const auto shape = shapes.take<Argument<A>::rank>();
    if constexpr (is_sparse<A>)
      total = mpi::sum_slices(ranks, leaf, shape);
    else
      ranks.sum(leaf_access::elements(total), leaf_access::size_of(total));
  });
  return *std::move(totals);
}

}  // namespace detail::mpi

/// Any argument that holds numbers, or a group of them.
template <class G>
concept Summable = detail::leaf_access::every_leaf<G, detail::mpi::IsSummable>;

/// The sum of every rank's `gradients`, as the same kind of group. Sparse members stay sparse, and only rows that some
/// rank has are sent. Every rank must call it, with the same types. If it throws on one rank, it throws on all.
template <Summable Gradients>
[[nodiscard]] auto sum_over_ranks(const Gradients& gradients, MPI_Comm communicator,
                                  detail::Caller caller = detail::Caller::here()) {
  return detail::mpi::sum_group(detail::mpi::Ranks(communicator, caller.in("sum_over_ranks")), gradients);
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
