// The little that steers the pipeline, of all that a pass gives.
#pragma once

#include <loopgrad/emit/writer.hpp>
#include <loopgrad/transform/driver.hpp>

namespace loopgrad::detail {

/// Tensors and loops cost the passes several times the steps that scalars do.
constexpr bool is_large(const Graph& graph) {
  constexpr int few_tensors = 1000;
  constexpr int many_scalars = 6000;
  if (graph.nodes.size < few_tensors || graph.nodes.size > many_scalars) return graph.nodes.size > many_scalars;
  for (int k = 1; k < graph.nodes.size; ++k)
    if (graph.nodes.items[k].shape != no_axes) return true;
  return graph.regions.size > 1;
}

constexpr bool is_straight_line(const Graph& graph) {
  if (graph.regions.size > 1) return false;
  for (int k = 1; k < graph.nodes.size && graph.nodes.fits(); ++k)
    if ((graph.nodes.items[k].traits & trait::update) != 0U) return false;
  return true;
}

/// What the pipeline asks of a pass's result. It asks once, since g++ copies the whole result each time.
struct Outcome {
  Diagnostic diagnostic = Diagnostic::none;
  bool is_large = false;
  bool is_finished = true;
  bool has_functions = false;     // and so may have callees
  bool is_straight_line = false;  // with no loop, branch or update, which leaves the optional passes nothing to do
};

constexpr Outcome outcome_of(const FrozenRecording& recording) {
  // A Jacobian or a higher derivative multiplies the entries.
  constexpr int few_entries = 100;
  return {.diagnostic = recording.diagnostic, .is_large = recording.entries.size > few_entries};
}

constexpr Outcome outcome_of(const Graph& graph) {
  return {.diagnostic = graph.nodes.fits() && graph.words.fits() ? graph.diagnostic : Diagnostic::too_large,
          .is_large = is_large(graph),
          .has_functions = graph.functions.size > 0,
          .is_straight_line = is_straight_line(graph)};
}

constexpr Outcome outcome_of(const writer::State& state) {
  return {.diagnostic = state.plan.fits() ? state.graph.diagnostic : Diagnostic::too_large,
          .is_finished = state.is_finished};
}

template <class Pass>
inline constexpr Outcome outcome = outcome_of(pass::result_of<Pass>());

}  // namespace loopgrad::detail
