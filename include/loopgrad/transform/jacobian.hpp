// Whole Jacobians and Hessians, in whichever mode needs fewer passes through the function.
#pragma once

#include <loopgrad/transform/forward_mode.hpp>

namespace loopgrad {
namespace detail {

enum class JacobianMode : unsigned char { cheaper, forward, reverse };

/// Builds one submatrix for each output and input, with the output's axes first. The function itself runs once,
/// unless it has asked for checkpoints.
class JacobianBuilder {
 public:
  Nodes values;

  constexpr JacobianBuilder(Builder& graph, const Replayed& call) : g_(graph), call_(call) {
    values.append(call.outputs.items, call.outputs.size);
    for (NodeId node = call.first_node; node < g_.nodes.size; ++node)
      if (const Vertex& v = g_.nodes.items[node]; v.op == code<op::While>) {
        has_loop_ = true;
        checkpointed_ =
            checkpointed_ || (v.in[op::While::settings] != no_node && kind_of_loop(g_, node) == RegionKind::loop);
      } else if (v.op == code<op::Unit>) {
        has_unit_ = true;
      } else if (v.shape != no_axes && ((v.traits & trait::elementwise) != 0U || v.op == code<op::MatMul>)) {
        ++tensor_operations_;
      }
  }

  /// The submatrices of the first output, then those of the second, and so on.
  constexpr Nodes build(JacobianMode mode) {
    if (forward_mode_ == ForwardMode::none) return looped_reverse();
    const NodeId columns = count_of(call_.inputs);
    const NodeId rows = count_of(call_.outputs);
    const Int known_columns = g_.is<op::Constant>(columns) ? g_[columns].attribute : INT64_MAX;
    const Int known_rows = g_.is<op::Constant>(rows) ? g_[rows].attribute : INT64_MAX;
    if (mode == JacobianMode::forward && !is_few(known_columns)) return repeated_forward();
    // Forward mode keeps nothing, so it wins a tie, and is tried before a row count that is not known.
    const bool has_fewer_columns = mode == JacobianMode::cheaper && known_columns <= known_rows && known_rows > 1;
    if (mode == JacobianMode::forward || (has_fewer_columns && is_few(known_columns)))
      return unrolled_forward(static_cast<int>(known_columns));
    // Each unrolled row would have checkpoints of its own.
    if (known_rows <= 1 || (is_few(known_rows) && !checkpointed_)) return unrolled_reverse();
    if (mode == JacobianMode::reverse) return looped_reverse();
    if (rows == columns) return looped(checkpointed_);
    const NodeId fewer_columns = compute<op::Less>(g_, columns, rows);
    if (g_.is<op::Constant>(fewer_columns)) return looped(g_[fewer_columns].attribute != 0);
    const NodeId cond = open_cond(g_, fewer_columns);
    Nodes submatrices = looped(true);
    open_else(g_, cond);
    const Nodes others = looped(false);
    close_cond(g_, cond);
    for (int k = 0; k < submatrices.size; ++k) submatrices[k] = merge(g_, cond, submatrices[k], others[k]);
    return submatrices;
  }

 private:
  /// Unrolled rows and columns run faster, but each one lengthens the program.
  [[nodiscard]] constexpr bool is_few(Int count) const {
    constexpr Int most_unrolled = 12;
    constexpr Int most_nodes = 1500;
    // A loop over the directions gives short tensors their SIMD lanes. Around another loop, it would keep values.
    constexpr Int fewest_for_lanes = 4;
    constexpr Int most_tensor_operations = 60;
    if (count > most_unrolled ||
        (count >= fewest_for_lanes && !has_loop_ && (has_unit_ || count * tensor_operations_ > most_tensor_operations)))
      return false;
    return count * (g_.nodes.size - call_.first_node) <= most_nodes;
  }

  constexpr NodeId size_of(NodeId node) {
    return is_real(g_[node].type) ? element_count(g_, g_.shape_of(node)) : g_.zero;
  }

  constexpr NodeId count_of(const Nodes& nodes) {
    NodeId count = g_.zero;
    for (const NodeId node : nodes) count = compute<op::Add>(g_, count, size_of(node));
    return count;
  }

  [[nodiscard]] constexpr NodeId submatrix_shape(NodeId output, NodeId input) {
    return g_.list(g_.shape_of(output).add(g_.shape_of(input)));
  }

  constexpr NodeId zero_submatrix(NodeId output, NodeId input) {
    return zeros(g_, g_[input].type, submatrix_shape(output, input));
  }

  /// Like `node`, with 1 at `position` and 0 elsewhere.
  constexpr NodeId unit(NodeId node, NodeId position) {
    const Vertex v = g_[node];
    if (v.shape == no_axes) return g_.number(v.type, 1);
    if (!g_.is<op::Constant>(position))
      return convert(g_, compute<op::Equal>(g_, flat_positions(g_, v.shape), position), v.type);
    return constant_table(g_, v.type, v.shape, [&](int k) { return to_bits(k == g_[position].attribute ? 1.0 : 0.0); });
  }

  /// A submatrix from a tensor with one row for each element of the input.
  constexpr NodeId from_columns(NodeId columns, NodeId output, NodeId input) {
    int order[max_rank + 1]{};
    for (int axis = 0; axis < g_.rank_of(output); ++axis) order[axis] = axis + 1;
    return reshape(g_, permuted(g_, convert(g_, columns, g_[input].type), order), submatrix_shape(output, input));
  }

  /// Each column goes straight to its place: transposing what was just stored would stall the processor.
  constexpr NodeId side_by_side(const Nodes& columns, NodeId output, NodeId input) {
    const NodeId whole = joined(g_, columns, g_.rank_of(output), true);
    return reshape(g_, convert(g_, whole, g_[input].type), submatrix_shape(output, input));
  }

  constexpr Nodes rows_at(NodeId output, NodeId position) {
    Nodes outputs;
    Nodes seeds;
    outputs.push(output);
    seeds.push(unit(output, position));
    return pull_back(g_, outputs, seeds, call_.inputs, SeedZeros::structural);
  }

  constexpr Nodes unrolled_forward(int directions) {
    Table<int> firsts;
    firsts.push(0);
    for (const NodeId input : call_.inputs)
      firsts.push(firsts[firsts.size - 1] + static_cast<int>(g_[size_of(input)].attribute));
    const Nodes results = push_forward(g_, call_, directions, SeedZeros::structural, [&](int k, int direction) {
      return direction >= firsts[k] && direction < firsts[k + 1]
                 ? unit(call_.inputs[k], g_.integer(direction - firsts[k]))
                 : no_node;
    });
    Nodes submatrices;
    for (int o = 0; o < values.size; ++o) {
      values[o] = results[o];
      for (int k = 0; k < call_.inputs.size; ++k) {
        Nodes columns;
        for (int direction = firsts[k]; direction < firsts[k + 1]; ++direction)
          columns.push(results[((1 + direction) * values.size) + o]);
        submatrices.push(columns.size == 0 ? zero_submatrix(values[o], call_.inputs[k])
                                           : side_by_side(columns, values[o], call_.inputs[k]));
      }
    }
    return submatrices;
  }

  constexpr Nodes unrolled_reverse() {
    Nodes submatrices;
    for (const NodeId output : call_.outputs) {
      Nodes all;
      for (Int position = 0; position < g_[size_of(output)].attribute; ++position) {
        const Nodes gradients = rows_at(output, g_.integer(position));
        all.append(gradients.items, gradients.size);
      }
      for (int k = 0; k < call_.inputs.size; ++k) {
        Nodes rows;
        for (int at = k; at < all.size; at += call_.inputs.size) rows.push(all[at]);
        submatrices.push(rows.size == 0
                             ? zero_submatrix(output, call_.inputs[k])
                             : reshape(g_, joined(g_, rows, 0, true), submatrix_shape(output, call_.inputs[k])));
      }
    }
    return submatrices;
  }

  constexpr Nodes looped_reverse() {
    Nodes submatrices;
    for (const NodeId output : call_.outputs) {
      if (!is_real(g_[output].type)) {
        for (const NodeId input : call_.inputs) submatrices.push(zero_submatrix(output, input));
        continue;
      }
      const NodeId loop = open_loop(g_, size_of(output), RegionKind::directions);
      const Nodes rows = rows_at(output, g_.counter_of(loop));
      close_loop(g_, loop);
      for (int k = 0; k < rows.size; ++k)
        submatrices.push(reshape(g_, stack_of(g_, loop, rows[k]), submatrix_shape(output, call_.inputs[k])));
    }
    return submatrices;
  }

  /// `tangents(k, tangent)` gives the outputs' tangents for one of input `k`.
  template <class Tangents>
  constexpr Nodes by_columns(Tangents tangents) {
    Nodes submatrices(values.size * call_.inputs.size);
    for (int k = 0; k < call_.inputs.size; ++k) {
      const NodeId input = call_.inputs[k];
      if (!is_real(g_[input].type)) {
        for (int o = 0; o < values.size; ++o)
          submatrices[(o * call_.inputs.size) + k] = zero_submatrix(values[o], input);
        continue;
      }
      const NodeId loop = open_loop(g_, size_of(input), RegionKind::directions);
      const Nodes columns = tangents(k, unit(input, g_.counter_of(loop)));
      close_loop(g_, loop);
      for (int o = 0; o < values.size; ++o)
        submatrices[(o * call_.inputs.size) + k] = from_columns(stack_of(g_, loop, columns[o]), values[o], input);
    }
    return submatrices;
  }

  // g++ 12 destroys a `Vector` from `?:` twice in a constant expression.
  constexpr Nodes looped(bool forward) {
    if (!forward) return looped_reverse();
    if (checkpointed_ || forward_mode_ == ForwardMode::by_forward_rules || (has_unit_ && !has_loop_))
      return repeated_forward();
    return transposed_reverse();
  }

  /// The backward pass is linear in its seeds, so its own gradient is a forward derivative that reuses the values.
  constexpr Nodes transposed_reverse() {
    Nodes probes;
    for (const NodeId output : call_.outputs) probes.push(zeros_like(g_, output));
    const Nodes seeds = watch(g_, probes);
    const Nodes gradients = pull_back(g_, call_.outputs, seeds, call_.inputs);
    return by_columns([&](int k, NodeId tangent) {
      Nodes gradient;
      Nodes direction;
      gradient.push(gradients[k]);
      direction.push(tangent);
      return pull_back(g_, gradient, direction, seeds, SeedZeros::structural);
    });
  }

  /// Runs the function again for each column, and so keeps nothing.
  constexpr Nodes repeated_forward() {
    return by_columns([&](int k, NodeId tangent) {
      const Nodes results = push_forward(g_, call_, 1, SeedZeros::structural,
                                         [&](int input, int /*direction*/) { return input == k ? tangent : no_node; });
      Nodes columns;
      for (int o = 0; o < values.size; ++o) columns.push(relabel(g_, results[values.size + o], g_[values[o]].shape));
      return columns;
    });
  }

  Builder& g_;
  const Replayed& call_;
  const ForwardMode forward_mode_ = forward_mode_of(g_, call_.first_node);
  bool checkpointed_ = false;
  bool has_loop_ = false;
  bool has_unit_ = false;
  int tensor_operations_ = 0;
};

/// After the count of inputs, the numbers count those of each chosen argument.
template <JacobianMode Mode>
constexpr NodeId expand_jacobian(Replay& replay, const Entry& entry) {
  ++replay.g.derivation.jacobians;
  const Replayed call(replay, entry);
  --replay.g.derivation.jacobians;
  JacobianBuilder builder(replay.g, call);
  const Nodes submatrices = builder.build(Mode);
  Nodes values;
  values.append(builder.values.items, builder.values.size);
  for (int argument = 1, first = 0; argument < entry.number_count; first += replay.small_number(entry, argument++))
    for (int o = 0; o < call.outputs.size; ++o)
      builder.values.append(submatrices.items + (o * call.inputs.size) + first, replay.small_number(entry, argument));
  return give_checked(replay, entry, values, builder.values);
}

/// For each output, the form of the argument, with the output's axes before its own.
template <class Argument>
struct JacobianBy {
  template <class Out>
  struct Row {
    template <class In>
    using Submatrix = ExprOf<ElementIn<In>, shape_in<Out>.with(shape_in<In>)>;
  };
  template <class Out>
  using Of = typename Structure<Argument>::template Map<Row<Out>::template Submatrix>;
};

template <class F, class Chosen, bool WithValue, JacobianMode Mode = JacobianMode::cheaper>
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
      if constexpr (WithValue)
        return all;
      else
        return detail::without_value(all);
    }
  }

 private:
  template <class Output, class Chose, class... Inputs>
  static constexpr auto record(const Chose& call, const std::tuple<Inputs...>* /*types*/) {
    using All = std::tuple<Output, typename Structure<Output>::template Map<JacobianBy<Inputs>::template Of>...>;
    return call.template record<All>(expand_jacobian<Mode>, "jacobian",
                                     [](Construct& construct) { (construct.numbers.push(leaves_in<Inputs>), ...); });
  }
};

}  // namespace detail

/// The dense Jacobian with respect to each of `Is`, with the output's axes first; a tuple for several.
template <std::size_t... Is, Transformable F>
constexpr auto jacobian(F f) {
  return detail::Function(detail::Jacobian<F, detail::Positions<Is...>, false>(f));
}

/// `jacobian`, a column at a time. Loops then keep nothing.
template <std::size_t... Is, Transformable F>
constexpr auto forward_jacobian(F f) {
  return detail::Function(detail::Jacobian<F, detail::Positions<Is...>, false, detail::JacobianMode::forward>(f));
}

/// `jacobian`, a row at a time.
template <std::size_t... Is, Transformable F>
constexpr auto reverse_jacobian(F f) {
  return detail::Function(detail::Jacobian<F, detail::Positions<Is...>, false, detail::JacobianMode::reverse>(f));
}

/// `std::tuple{value, Jacobians...}`.
template <std::size_t... Is, Transformable F>
constexpr auto value_and_jacobian(F f) {
  return detail::Function(detail::Jacobian<F, detail::Positions<Is...>, true>(f));
}

/// The dense Hessian of a scalar function with respect to argument `I`.
template <std::size_t I = 0, Transformable F>
constexpr auto hessian(F f) {
  return jacobian<I>(grad<I>(f));
}

}  // namespace loopgrad
