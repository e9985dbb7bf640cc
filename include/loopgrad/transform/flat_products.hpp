// A Jacobian's products with a vector, from the right and from the left, over the flattened argument and result.
#pragma once

#include <loopgrad/ops/flatten.hpp>
#include <loopgrad/sparsity/assembler.hpp>
#include <loopgrad/transform/forward_mode.hpp>
#include <loopgrad/transform/interpretable.hpp>
#include <loopgrad/transform/unit.hpp>
#include <span>
#include <utility>
#include <vector>

namespace loopgrad::detail::sparsity {

/// Consecutive parts of `flat`, shaped as `leaves`; none for a leaf that is not floating.
constexpr Nodes parts_like(Builder& g, NodeId flat, const Nodes& leaves) {
  Nodes parts;
  NodeId start = g.zero;
  for (const NodeId leaf : leaves) {
    const Vertex v = g[leaf];
    const NodeId size = size_if_floating(g, leaf);
    parts.push(is_real(v.type) ? convert(g, reshape(g, sliced(g, flat, 0, start, size), v.shape), v.type) : no_node);
    start = compute<op::Add>(g, start, size);
  }
  return parts;
}

/// The floating ones of `leaves`, end to end.
constexpr NodeId end_to_end(Builder& g, const NodeId* leaves, int count, Type type) {
  Nodes parts;
  for (int k = 0; k < count; ++k)
    if (is_real(g[leaves[k]].type)) parts.push(flattened(g, convert(g, fresh_identity(g, leaves[k]), type)));
  if (parts.size == 0) return zeros(g, type, g.list({g.zero}));
  return parts.size == 1 ? parts[0] : joined(g, parts, 0, false);
}

enum class Side : unsigned char { right, left };

template <Side From>
constexpr NodeId expand_flat_product(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const Replayed call(replay, entry);
  const NodeId seed = replay.operand(entry, call.next_operand);
  const Type type = g[seed].type;
  Nodes values;
  Nodes product;
  if constexpr (From == Side::right) {
    const Nodes seeds = parts_like(g, seed, call.inputs);
    const Nodes results =
        push_forward(g, call, 1, SeedZeros::numbers, [&](int k, int /*direction*/) { return seeds[k]; });
    values.append(results.items, call.outputs.size);
    product.push(end_to_end(g, results.items + values.size, values.size, type));
  } else {
    values.append(call.outputs.items, call.outputs.size);
    const Nodes gradients = pull_back(g, values, parts_like(g, seed, values), call.inputs);
    product.push(end_to_end(g, gradients.items, gradients.size, type));
  }
  return give_checked(replay, entry, values, product);
}

/// The Jacobian of `F` by argument `I`, times a seed that follows the function's own arguments.
template <class F, std::size_t I, Side From>
struct ProductWithUnits {
  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    return detail::split_arguments<1>([](auto seeds, auto&... own) { return record(std::get<0>(seeds), own...); },
                                      args...);
  }

  template <class Seed, class... Args>
  static constexpr Seed record(const Seed& seed, Args&... args) {
    const F f = make_empty<F>();
    return Selection<F, Positions<I>, Args...>(f, args...)
        .template record<Seed>(
            expand_flat_product<From>, "jacobian", [&](Construct& construct) { construct.take(seed); }, seed);
  }
};

/// The pattern is found from each operation, which a unit would hide.
template <class F, std::size_t I, Side From>
using FlatProduct = WithUnitsInline<ProductWithUnits<F, I, From>>;

/// How many floating numbers a group holds.
struct FloatingCount {
  template <TraceableGroup V>
  constexpr auto operator()(V group) const {
    return detail::record_flatten(group).size();
  }
};

/// The type of the entries of a Jacobian by `V`.
template <TraceableGroup V>
using EntryType = ElementIn<decltype(detail::record_flatten(std::declval<V>()))>;

/// `Body` is a `FlatProduct`.
template <class T, class Body, class... Traced>
class CompiledProduct final : public Product<T> {
  using Call = pass::Record<Body, Traced..., Expr<T, dyn>>;
  using P = Plan<Body, Traced..., Expr<T, dyn>>;

 public:
  Machine<P> machine;

  /// Makes the seed `size` zeros. The arguments must outlive each `run` on them.
  template <class... Args>
  void bind(Int size, const Args&... args) {
    this->seed.assign(static_cast<std::size_t>(size), T{0});
    inputs_ = machine.template read<Traced..., Expr<T, dyn>>(args..., this->seed);
    this->arguments = detail::banks_of(inputs_);
  }

  std::span<const T> run() override {
    machine.run(inputs_, result_, true);
    return {result_.data(), static_cast<std::size_t>(result_.size())};
  }

  [[nodiscard]] const typename Product<T>::Outlined& outline() const override {
    static const typename Product<T>::Outlined shared(
        interpreter::script_of<Interpretable<Call, pass::Simplify<Call>>>(),
        P::counts.of(Storage::input_tensor, type_of<T>) - 1);
    return shared;
  }

 private:
  Inputs<P> inputs_;
  Tensor<T, dyn> result_;
};

}  // namespace loopgrad::detail::sparsity
