// A graph as the running program has it: its tables cut to size, and its kernels behind pointers.
#pragma once

#include <array>
#include <loopgrad/ir/frozen.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/tree/rule.hpp>
#include <span>
#include <utility>

namespace loopgrad::detail::sparsity {

/// Takes and gives numbers as `to_bits` holds them.
using ScalarKernel = Int (*)(const Int* operands);

/// What an elementwise node needs a kernel for.
struct Signature {
  Opcode operation;
  Type result;
  Type first;
  Type second;
  Type third;

  constexpr bool operator==(const Signature&) const = default;
};

constexpr Signature signature_of(const Vertex* nodes, const Vertex& v) {
  return {v.op, v.type, nodes[v.in[0]].type, nodes[v.in[1]].type, nodes[v.in[2]].type};
}

template <class Op, class R, class... Operands>
struct KernelCall {
  static constexpr bool is_typed = HasTrait<Op, trait::typed>;
  static constexpr bool exists = is_typed || requires(Operands... x) { static_cast<R>(Kernel<Op>::value(x...)); };

  static Int run(const Int* operands) { return run_on(operands, std::index_sequence_for<Operands...>{}); }

  template <std::size_t... Is>
  static Int run_on(const Int* operands, std::index_sequence<Is...> /*positions*/) {
    if constexpr (is_typed)
      return to_bits<R>(Kernel<Op>::value(R{}, from_bits<Operands>(operands[Is])...));
    else
      return to_bits(static_cast<R>(Kernel<Op>::value(from_bits<Operands>(operands[Is])...)));
  }
};

/// Null for an operation whose kernel takes more than its operands.
template <Opcode Operation, Type Result, Type... Operands>
constexpr ScalarKernel kernel_on() {
  using Call = KernelCall<OperationAt<Operation>, ElementOf<Result>, ElementOf<Operands>...>;
  if constexpr (Call::exists)
    return Call::run;
  else
    return nullptr;
}

template <Signature S>
constexpr ScalarKernel kernel_for() {
  if constexpr (S.second == Type::none)
    return kernel_on<S.operation, S.result, S.first>();
  else if constexpr (S.third == Type::none)
    return kernel_on<S.operation, S.result, S.first, S.second>();
  else
    return kernel_on<S.operation, S.result, S.first, S.second, S.third>();
}

/// A `UserFunction` without its derivatives, which would bring the compile-time passes into the program.
struct UserKernels {
  float (*in_float)(float, float, float);
  double (*in_double)(double, double, double);
};

struct GraphSizes {
  int nodes;
  int regions;
  int words;
  int functions;
};

constexpr GraphSizes graph_sizes(const FrozenGraph& graph) {
  return {graph.nodes.size, graph.regions.size, graph.words.size, graph.functions.size};
}

/// Of a graph with one output.
template <GraphSizes Sizes>
struct GraphTable {
  Vertex nodes[Sizes.nodes]{};
  Region regions[Sizes.regions]{};
  Int words[Sizes.words + 1]{};
  UserKernels functions[Sizes.functions + 1]{};
  NodeId output;
  Signature signatures[Sizes.nodes]{};
  int signature_count = 0;

  constexpr explicit GraphTable(const FrozenGraph& graph) : output(graph.outputs.items[0]) {
    for (int k = 0; k < Sizes.nodes; ++k) nodes[k] = graph.nodes.items[k];
    for (int k = 0; k < Sizes.regions; ++k) regions[k] = graph.regions.items[k];
    for (int k = 0; k < Sizes.words; ++k) words[k] = graph.words.items[k];
    for (int k = 0; k < Sizes.functions; ++k)
      functions[k] = {graph.functions.items[k]->in_float, graph.functions.items[k]->in_double};
    note_signatures();
  }

 private:
  constexpr void note_signatures() {
    bool is_noted[graph_operation_count][type_count][type_count]{};
    for (const Vertex& v : nodes) {
      if ((v.traits & (trait::elementwise | trait::throws | trait::pinned)) != trait::elementwise) continue;
      if (bool& noted = is_noted[v.op][static_cast<int>(v.type)][static_cast<int>(nodes[v.in[0]].type)]; !noted) {
        noted = true;
        signatures[signature_count++] = signature_of(nodes, v);
      }
    }
  }
};

/// The same for any graph.
struct StoredGraph {
  std::span<const Vertex> nodes;
  std::span<const Region> regions;
  const Int* words;
  const UserKernels* functions;
  NodeId output;
  std::span<const Signature> signatures;
  const ScalarKernel* kernels;  // one for each signature
};

template <class Holder, class Positions = std::make_index_sequence<Holder::table.signature_count>>
struct Storing;

template <class Holder, std::size_t... Is>
struct Storing<Holder, std::index_sequence<Is...>> {
  static constexpr ScalarKernel kernels[] = {kernel_for<Holder::table.signatures[Is]>()..., nullptr};

  static StoredGraph graph() {
    const auto& table = Holder::table;
    return {table.nodes, table.regions, table.words, table.functions, table.output, {table.signatures, sizeof...(Is)},
            kernels};
  }
};

/// `Holder::table` is a `GraphTable`.
template <class Holder>
StoredGraph stored_graph() {
  return Storing<Holder>::graph();
}

}  // namespace loopgrad::detail::sparsity
