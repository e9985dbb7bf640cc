// Whole Jacobians and Hessians, in whichever mode needs fewer sweeps.
#pragma once

#include <loopgrad/transform/forward_mode.hpp>

namespace loopgrad {
namespace detail {

/// Builds one block for each output and input, with the output's axes first. The function itself runs once,
/// unless it has asked for checkpoints.
class JacobianBuilder {
 public:
  Vector<Id> values;

  constexpr JacobianBuilder(Graph& graph, const Replayed& call) : g_(graph), call_(call) {
    values.append(call.outputs.items, call.outputs.size);
    for (Id node = call.first_node; node < g_.nodes.size; ++node)
      if (const Vertex& v = g_.nodes.items[node]; v.op == code<op::While> && v.third != 0)
        checkpointed_ = checkpointed_ || g_.regions[region_of(g_, node)].kind == RegionKind::loop;
  }

  /// The blocks of the first output, then those of the second, and so on.
  constexpr Vector<Id> build() {
    const Id columns = count_of(call_.inputs);
    const Id rows = count_of(call_.outputs);
    const Int known_columns = g_.is<op::Constant>(columns) ? g_[columns].attribute : INT64_MAX;
    const Int known_rows = g_.is<op::Constant>(rows) ? g_[rows].attribute : INT64_MAX;
    // A forward sweep keeps nothing, so it wins a tie, and is tried before a row count that is not known.
    if (known_columns <= known_rows && known_rows > 1 && is_few(known_columns))
      return unrolled_forward(static_cast<int>(known_columns));
    // Each unrolled sweep would have checkpoints of its own.
    if (known_rows <= 1 || (is_few(known_rows) && !checkpointed_)) return unrolled_reverse();
    if (rows == columns) return looped(checkpointed_);
    const Id fewer_columns = compute<op::Less>(g_, columns, rows);
    if (g_.is<op::Constant>(fewer_columns)) return looped(g_[fewer_columns].attribute != 0);
    const Id cond = open_cond(g_, fewer_columns);
    Vector<Id> blocks = looped(true);
    open_else(g_, cond);
    const Vector<Id> others = looped(false);
    close_cond(g_, cond);
    for (int k = 0; k < blocks.size; ++k) blocks[k] = merge(g_, cond, blocks[k], others[k]);
    return blocks;
  }

 private:
  /// Unrolled sweeps run faster, but each one lengthens the program.
  [[nodiscard]] constexpr bool is_few(Int sweeps) const {
    constexpr Int most_sweeps = 12;
    constexpr Int most_nodes = 1500;
    return sweeps <= most_sweeps && sweeps * (g_.nodes.size - call_.first_node) <= most_nodes;
  }

  constexpr Id size_of(Id node) { return is_real(g_[node].type) ? element_count(g_, g_.shape_of(node)) : g_.zero; }

  constexpr Id count_of(const Vector<Id>& nodes) {
    Id count = g_.zero;
    for (const Id node : nodes) count = compute<op::Add>(g_, count, size_of(node));
    return count;
  }

  [[nodiscard]] constexpr Id block_shape(Id output, Id input) const {
    return g_.list(g_.shape_of(output).add(g_.shape_of(input)));
  }

  constexpr Id zero_block(Id output, Id input) { return zeros(g_, g_[input].type, block_shape(output, input)); }

  /// Like `node`, with 1 at `position` and 0 elsewhere.
  constexpr Id unit(Id node, Id position) {
    const Vertex v = g_[node];
    if (v.shape == 0) return g_.number(v.type, 1);
    if (!g_.is<op::Constant>(position))
      return convert(g_, compute<op::Equal>(g_, flat_positions(g_, v.shape), position), v.type);
    return constant_table(g_, v.type, v.shape, [&](int k) { return to_bits(k == g_[position].attribute ? 1.0 : 0.0); });
  }

  /// A block from a tensor with one row for each element of the input.
  constexpr Id from_columns(Id columns, Id output, Id input) {
    int order[max_rank + 1]{};
    for (int axis = 0; axis < g_.shape_of(output).rank; ++axis) order[axis] = axis + 1;
    return reshape(g_, permuted(g_, convert(g_, columns, g_[input].type), order), block_shape(output, input));
  }

  /// Each column goes straight to its place: transposing what was just stored would stall the processor.
  constexpr Id side_by_side(const Vector<Id>& columns, Id output, Id input) {
    const Id whole = joined(g_, columns, g_.shape_of(output).rank, true);
    return reshape(g_, convert(g_, whole, g_[input].type), block_shape(output, input));
  }

  constexpr Vector<Id> pull_back(Id output, Id position) {
    Vector<Id> outputs;
    Vector<Id> seeds;
    outputs.push(output);
    seeds.push(unit(output, position));
    return reverse_sweep(g_, outputs, seeds, call_.inputs, true);
  }

  constexpr Vector<Id> unrolled_forward(int directions) {
    Vector<int> firsts;
    firsts.push(0);
    for (const Id input : call_.inputs)
      firsts.push(firsts[firsts.size - 1] + static_cast<int>(g_[size_of(input)].attribute));
    const Vector<Id> results = forward_sweep(g_, call_, directions, [&](int k, int direction) {
      return direction >= firsts[k] && direction < firsts[k + 1]
                 ? unit(call_.inputs[k], g_.integer(direction - firsts[k]))
                 : 0;
    });
    Vector<Id> blocks;
    for (int o = 0; o < values.size; ++o) {
      values[o] = results[o];
      for (int k = 0; k < call_.inputs.size; ++k) {
        Vector<Id> columns;
        for (int direction = firsts[k]; direction < firsts[k + 1]; ++direction)
          columns.push(results[((1 + direction) * values.size) + o]);
        blocks.push(columns.size == 0 ? zero_block(values[o], call_.inputs[k])
                                      : side_by_side(columns, values[o], call_.inputs[k]));
      }
    }
    return blocks;
  }

  constexpr Vector<Id> unrolled_reverse() {
    Vector<Id> blocks;
    for (const Id output : call_.outputs) {
      Vector<Id> all;
      for (Int position = 0; position < g_[size_of(output)].attribute; ++position) {
        const Vector<Id> gradients = pull_back(output, g_.integer(position));
        all.append(gradients.items, gradients.size);
      }
      for (int k = 0; k < call_.inputs.size; ++k) {
        Vector<Id> rows;
        for (int at = k; at < all.size; at += call_.inputs.size) rows.push(all[at]);
        blocks.push(rows.size == 0 ? zero_block(output, call_.inputs[k])
                                   : reshape(g_, joined(g_, rows, 0, true), block_shape(output, call_.inputs[k])));
      }
    }
    return blocks;
  }

  constexpr Vector<Id> looped_reverse() {
    Vector<Id> blocks;
    for (const Id output : call_.outputs) {
      if (!is_real(g_[output].type)) {
        for (const Id input : call_.inputs) blocks.push(zero_block(output, input));
        continue;
      }
      const Id loop = open_loop(g_, size_of(output), RegionKind::internal_loop);
      const Vector<Id> rows = pull_back(output, counter_of(g_, loop));
      close_loop(g_, loop);
      for (int k = 0; k < rows.size; ++k)
        blocks.push(reshape(g_, stack_of(g_, loop, rows[k]), block_shape(output, call_.inputs[k])));
    }
    return blocks;
  }

  /// `push_forward(k, tangent)` gives the outputs' tangents for one of input `k`.
  template <class PushForward>
  constexpr Vector<Id> by_columns(PushForward push_forward) {
    Vector<Id> blocks(values.size * call_.inputs.size);
    for (int k = 0; k < call_.inputs.size; ++k) {
      const Id input = call_.inputs[k];
      if (!is_real(g_[input].type)) {
        for (int o = 0; o < values.size; ++o) blocks[(o * call_.inputs.size) + k] = zero_block(values[o], input);
        continue;
      }
      const Id loop = open_loop(g_, size_of(input), RegionKind::internal_loop);
      const Vector<Id> columns = push_forward(k, unit(input, counter_of(g_, loop)));
      close_loop(g_, loop);
      for (int o = 0; o < values.size; ++o)
        blocks[(o * call_.inputs.size) + k] = from_columns(stack_of(g_, loop, columns[o]), values[o], input);
    }
    return blocks;
  }

  // g++ 12 destroys a `Vector` from `?:` twice in a constant expression.
  constexpr Vector<Id> looped(bool forward) {
    if (!forward) return looped_reverse();
    if (checkpointed_) return repeated_forward();
    return transposed_reverse();
  }

  /// The backward pass is linear in its seeds, so its own gradient is a forward derivative that reuses the values.
  constexpr Vector<Id> transposed_reverse() {
    Vector<Id> probes;
    for (const Id output : call_.outputs) probes.push(zeros_like(g_, output));
    const Vector<Id> seeds = watch(g_, probes);
    const Vector<Id> gradients = reverse_sweep(g_, call_.outputs, seeds, call_.inputs);
    return by_columns([&](int k, Id tangent) {
      Vector<Id> gradient;
      Vector<Id> direction;
      gradient.push(gradients[k]);
      direction.push(tangent);
      return reverse_sweep(g_, gradient, direction, seeds);
    });
  }

  /// Runs the function again for each column, and so keeps nothing.
  constexpr Vector<Id> repeated_forward() {
    return by_columns([&](int k, Id tangent) {
      const Vector<Id> results =
          forward_sweep(g_, call_, 1, [&](int input, int /*direction*/) { return input == k ? tangent : 0; });
      Vector<Id> columns;
      for (int o = 0; o < values.size; ++o) columns.push(relabel(g_, results[values.size + o], g_[values[o]].shape));
      return columns;
    });
  }

  Graph& g_;
  const Replayed& call_;
  bool checkpointed_ = false;
};

/// After the count of inputs, the numbers count those of each chosen argument.
constexpr Id expand_jacobian(Replay& replay, const Entry& entry) {
  const Replayed call(replay, entry);
  JacobianBuilder builder(replay.g, call);
  const Vector<Id> blocks = builder.build();
  Vector<Id> values;
  values.append(builder.values.items, builder.values.size);
  for (int argument = 1, first = 0; argument < entry.number_count; first += replay.small_number(entry, argument++))
    for (int o = 0; o < call.outputs.size; ++o)
      builder.values.append(blocks.items + (o * call.inputs.size) + first, replay.small_number(entry, argument));
  return give_checked(replay, entry, values, builder.values);
}

/// For each output, the form of the argument, with the output's axes before its own.
template <class Argument>
struct JacobianBy {
  template <class Out>
  struct Row {
    template <class In>
    using Block = ExprOf<ElementIn<In>, shape_in<Out>.with(shape_in<In>)>;
  };
  template <class Out>
  using Of = typename Structure<Argument>::template Map<Row<Out>::template Block>;
};

template <class F, class Chosen, bool WithValue>
struct Jacobian : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    if constexpr (!check_derivative<F, Args...>(Chosen{})) {
      return placeholder<Expr<double>>();
    } else {
      const F& f = this->stored();
      const Selection<F, Chosen, Args...> call(f, args...);
      const auto all = record<OutputOf<F, Args...>>(call, static_cast<typename decltype(call)::Inputs*>(nullptr));
      if constexpr (WithValue) {
        return all;
      } else {
        return detail::without_value(all);
      }
    }
  }

 private:
  template <class Output, class Chose, class... Inputs>
  static constexpr auto record(const Chose& call, const std::tuple<Inputs...>* /*types*/) {
    using All = std::tuple<Output, typename Structure<Output>::template Map<JacobianBy<Inputs>::template Of>...>;
    return call.template record<All>(expand_jacobian, "jacobian",
                                     [](Construct& construct) { (construct.numbers.push(leaves_in<Inputs>), ...); });
  }
};

}  // namespace detail

/// The dense Jacobian by each of `Is`, with the output's axes first; a tuple for several.
template <std::size_t... Is, Transformable F>
constexpr auto jacobian(F f) {
  return detail::Function(detail::Jacobian<F, detail::Positions<Is...>, false>(f));
}

/// `std::tuple{value, Jacobians...}`.
template <std::size_t... Is, Transformable F>
constexpr auto value_and_jacobian(F f) {
  return detail::Function(detail::Jacobian<F, detail::Positions<Is...>, true>(f));
}

/// The dense Hessian of a scalar function by argument `I`.
template <std::size_t I = 0, Transformable F>
constexpr auto hessian(F f) {
  return jacobian<I>(grad<I>(f));
}

}  // namespace loopgrad
