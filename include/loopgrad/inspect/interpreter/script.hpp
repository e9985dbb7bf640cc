// What the interpreter runs: a graph as it was derived, with its schedule and its kernels, kept until run time.
#pragma once

#include <loopgrad/inspect/interpreter/kernels.hpp>
#include <loopgrad/passes/schedule.hpp>
#include <loopgrad/passes/simplify.hpp>
#include <loopgrad/trace/recording.hpp>
#include <utility>

namespace loopgrad::detail::interpreter {

/// A node's `site` is the index of an entry in its low bits. Those above are free for marks.
inline constexpr int entry_bits = (1 << 24) - 1;

/// What the user wrote.
struct Source {
  Site site;
  bool is_construct;
};

/// `derived` without what only derivatives read. A sparse value is a table that has every row.
constexpr Graph runnable(Graph derived) {
  for (NodeId node{1}; node < derived.nodes.size; ++node) {
    Vertex& v = derived.nodes[node];
    if ((v.traits & trait::wrapper) != 0U) become(v, code<op::Identity>, v.in[AnyWrapper::value]);
    lower(v);
  }
  return derived;
}

struct ScriptSizes {
  int nodes;
  int regions;
  int words;
  int functions;
  int outputs;
  int steps;
  int entries;
};

constexpr ScriptSizes sizes_of(const Graph& graph, const Schedule& schedule, const FrozenRecording& recording) {
  return {graph.nodes.size,   graph.regions.size,  graph.words.size,      graph.functions.size,
          graph.outputs.size, schedule.steps.size, recording.entries.size};
}

/// The tables, cut to size.
template <ScriptSizes Sizes>
struct ScriptTable {
  Vertex nodes[Sizes.nodes]{};
  Region regions[Sizes.regions]{};
  Int words[Sizes.words + 1]{};
  float (*in_float[Sizes.functions + 1])(float, float, float){};
  double (*in_double[Sizes.functions + 1])(double, double, double){};
  const Callee* callees[Sizes.functions + 1]{};  // of externals alone
  NodeId outputs[Sizes.outputs + 1]{};
  Step steps[Sizes.steps + 1]{};
  Links links[Sizes.nodes]{};
  bool live[Sizes.nodes]{};
  Source sources[Sizes.entries]{};
  int kernel_of[Sizes.nodes]{};
  NodeId first_with_kernel[Sizes.nodes]{};
  int kernel_count = 0;

  constexpr ScriptTable(const Graph& graph, const Schedule& schedule, const FrozenRecording& recording) {
    for (int k = 0; k < Sizes.nodes; ++k) nodes[k] = graph.nodes.items[k];
    for (int k = 0; k < Sizes.regions; ++k) regions[k] = graph.regions.items[k];
    for (int k = 0; k < Sizes.words; ++k) words[k] = graph.words.items[k];
    for (int k = 0; k < Sizes.functions; ++k) {
      in_float[k] = graph.functions.items[k]->in_float.of_numbers;
      in_double[k] = graph.functions.items[k]->in_double.of_numbers;
    }
    for (int k = 0; k < Sizes.outputs; ++k) outputs[k] = graph.outputs.items[k];
    for (int k = 0; k < Sizes.steps; ++k) steps[k] = schedule.steps.items[k];
    for (int k = 0; k < schedule.links.size; ++k) links[k] = schedule.links.items[k];
    for (int k = 0; k < Sizes.nodes; ++k) live[k] = schedule.live.items[k];
    for (int k = 0; k < Sizes.entries; ++k)
      sources[k] = {recording.entries.items[k].site, recording.entries.items[k].kind == EntryKind::construct};
    number_kernels(graph);
    note_externals(graph);
  }

  [[nodiscard]] constexpr GraphView view() const {
    GraphView g;
    g.nodes.borrow(nodes, Sizes.nodes);
    g.regions.borrow(regions, Sizes.regions);
    g.words.borrow(words, Sizes.words);
    g.outputs.borrow(outputs, Sizes.outputs);
    g.live.borrow(live, Sizes.nodes);
    return g;
  }

  [[nodiscard]] constexpr int length_of(NodeId list) const { return view().elements(list).size; }

  [[nodiscard]] constexpr Vector<Step> all_steps() const {
    Vector<Step> all;
    all.borrow(steps, Sizes.steps);
    return all;
  }

 private:
  constexpr void note_externals(const Graph& g) {
    for (int k = 0; k < kernel_count; ++k) {
      if (!g.is<op::External>(first_with_kernel[k])) continue;
      const int recipe = recipe_of(g, first_with_kernel[k]);
      callees[words[recipe + Recipe::function]] = &callee_of(g, recipe);
    }
  }

  constexpr void number_kernels(const Graph& g) {
    int newest[graph_operation_count]{};  // for each operation, a list of its kernels, each plus 1
    Table<int> older;
    for (int k = 0; k < Sizes.steps; ++k) {
      const NodeId node = steps[k].node;
      const Vertex& v = nodes[node];
      if (steps[k].kind != StepKind::value || !has_kernel(v)) continue;
      int found = newest[v.op];
      while (found != 0 && !share_kernel(g, v, nodes[first_with_kernel[found - 1]])) found = older.items[found - 1];
      if (found == 0) {
        first_with_kernel[kernel_count++] = node;
        older.push(std::exchange(newest[v.op], kernel_count));
        found = kernel_count;
      }
      kernel_of[node] = found - 1;
    }
  }
};

/// The same, under one type for all programs.
struct Script {
  GraphView graph;
  Vector<Step> steps;
  const Links* links;
  const Source* sources;
  const int* kernel_of;
  const NodeKernel* kernels;

  [[nodiscard]] constexpr const Source& source_of(NodeId node) const { return sources[graph[node].site & entry_bits]; }
};

template <class Program, class Kernels = std::make_index_sequence<Program::table.kernel_count>>
inline constexpr NodeKernel kernels_of[1]{};

template <class Program, std::size_t First, std::size_t... Rest>
inline constexpr NodeKernel kernels_of<Program, std::index_sequence<First, Rest...>>[1 + sizeof...(Rest)]{
    KernelChoice<Program, Program::table.first_with_kernel[First]>::kernel(),
    KernelChoice<Program, Program::table.first_with_kernel[Rest]>::kernel()...};

/// `Program::table` is a `ScriptTable`.
template <class Program>
Script script_of() {
  const auto& table = Program::table;
  return {table.view(), table.all_steps(), table.links, table.sources, table.kernel_of, kernels_of<Program>};
}

}  // namespace loopgrad::detail::interpreter
