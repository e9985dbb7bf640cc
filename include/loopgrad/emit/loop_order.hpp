// What it costs to make an axis the innermost loop of a sweep. The unit is about one scalar instruction.
#pragma once

#include <loopgrad/emit/writer.hpp>
#include <loopgrad/runtime/simd/walk.hpp>

namespace loopgrad::detail::writer {

/// What a sweep's tree does with each element.
struct Arithmetic {
  int cost = 0;
  bool has_costly_function = false;
  bool is_all_batches = true;
};

inline constexpr int cost_of_costly_function = 16;

/// Adds up the cost, for one element, of running along one axis.
class InnerLoopCost {
 public:
  constexpr InnerLoopCost(const Graph& graph, NodeId extent, const Arithmetic& arithmetic)
      : g_(graph),
        arithmetic_(arithmetic),
        length_(graph.is<op::Constant>(extent) ? graph[extent].attribute : guessed_length) {}

  constexpr void add_source(NodeId stride) {
    if (stride == Graph::one)
      ++consecutive_;
    else if (stride != Graph::zero)
      strided_ += g_.is<op::Constant>(stride) && g_[stride].attribute <= cache_line ? near_access : far_access;
  }

  /// A target is read as well as written.
  constexpr void add_target(NodeId stride) {
    add_source(stride);
    add_source(stride);
    reduces_ = stride == Graph::zero;
    scatters_ = !reduces_ && stride != Graph::one;
  }

  [[nodiscard]] constexpr double total() const {
    const double work = arithmetic_.cost + consecutive_;
    const auto length = static_cast<double>(length_ > 0 ? length_ : 1);
    if (!runs_on_batches()) return work + strided_ + (length_ <= unrolled_length ? 0 : line_start / length);
    return (work / (length < lanes ? length : lanes)) + strided_ + ((reduces_ ? lane_sum : line_start) / length);
  }

 private:
  // The plan must not depend on the processor, or results would, so these are typical figures.
  static constexpr Int guessed_length = 128;
  static constexpr Int cache_line = 16;
  static constexpr double lanes = 8;
  static constexpr double near_access = 1;
  static constexpr double far_access = 4;
  static constexpr double line_start = 2;
  static constexpr double lane_sum = 8;

  /// As `Sweep` decides it, though that also takes a few strided operands among many others.
  [[nodiscard]] constexpr bool runs_on_batches() const {
    if (scatters_) return false;
    if (arithmetic_.has_costly_function) return length_ > 2;
    return arithmetic_.is_all_batches && strided_ == 0 && length_ >= unrolled_length;
  }

  const Graph& g_;
  Arithmetic arithmetic_;
  Int length_;
  int consecutive_ = 0;
  double strided_ = 0;
  bool reduces_ = false;
  bool scatters_ = false;
};

}  // namespace loopgrad::detail::writer
