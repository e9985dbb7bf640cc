// What transformations share: choosing arguments by position, and recording a function of those alone.
#pragma once

#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <cstddef>
#include <loopgrad/transform/function.hpp>
#include <tuple>
#include <utility>

namespace loopgrad::detail {

/// Argument positions; none stands for the first.
template <std::size_t... Is>
using Positions = std::conditional_t<sizeof...(Is) == 0, std::index_sequence<0>, std::index_sequence<Is...>>;

template <std::size_t... Is>
constexpr std::size_t rank_among(std::size_t position) {
  std::size_t rank = 0;
  static_cast<void>(((Is == position || (++rank, false)) || ...));
  return rank;
}

template <std::size_t Count, std::size_t... Is>
constexpr bool check_positions(std::index_sequence<Is...> /*chosen*/) {
  constexpr bool exist = ((Is < Count) && ...);
  constexpr bool distinct = (rank_among<Is...>(Is) + ...) == sizeof...(Is) * (sizeof...(Is) - 1) / 2;
  static_assert(exist,
                "loopgrad: there is no argument at that position; positions count from 0, and vjp, jvp and hvp take "
                "their vectors after the function's own arguments");
  static_assert(distinct, "loopgrad: an argument is named twice; name each position once");
  return exist && distinct;
}

/// A call of `F` whose arguments `Is` are singled out.
template <class F, class Chosen, class... Args>
class Selection;

template <class F, std::size_t... Is, class... Args>
class Selection<F, std::index_sequence<Is...>, Args...> {
 public:
  using Inputs = std::tuple<std::tuple_element_t<Is, std::tuple<Args...>>...>;

  constexpr explicit Selection(const F& f, Args&... args) : f_(f), args_(&args...) {}

  [[nodiscard]] constexpr Inputs inputs() const { return {*hana::at_c<Is>(args_)...}; }

  /// Calls the function with `chosen` in place of those arguments.
  template <class Chosen>
  constexpr auto call(Chosen& chosen) const {
    return [&]<std::size_t... All>(std::index_sequence<All...>) {
      return detail::call_plainly(f_, argument<All>(chosen)...);
    }(std::index_sequence_for<Args...>{});
  }

  /// Records a construct whose operands are the function's lambda, the inputs, and what `more(construct)` adds. Its
  /// number counts the inputs.
  template <class Result, class More, TraceableGroup... Extra>
  constexpr Result record(Expand expand, const char* name, More more, const Extra&... extra) const {
    const auto gather = [&](Construct& construct) {
      construct.operands.push(record_lambda<Inputs>(construct.recording, [&](Table<Int>& results, Inputs& chosen) {
        detail::intern_leaves(construct.recording, call(chosen), results);
      }));
      construct.take(*hana::at_c<Is>(args_)...);
      construct.numbers.push(leaves_in<Inputs>);
      more(construct);
    };
    return hana::unpack(args_, [&](const Args*... args) {
      return detail::record_construct<Result>(EntryKind::construct, expand, {name, nullptr, 0}, gather, *args...,
                                              extra...);
    });
  }

 private:
  template <std::size_t Position, class Chosen>
  constexpr auto& argument([[maybe_unused]] Chosen& chosen) const {
    if constexpr (((Is == Position) || ...))
      return std::get<rank_among<Is...>(Position)>(chosen);
    else
      return *hana::at_c<Position>(args_);
  }

  const F& f_;
  hana::basic_tuple<Args*...> args_;
};

/// Whether `F` can be differentiated by the chosen arguments.
template <class F, class... Args, std::size_t... Is>
constexpr bool check_derivative(std::index_sequence<Is...> /*chosen*/) {
  if constexpr (check_positions<sizeof...(Args)>(std::index_sequence<Is...>{})) {
    if constexpr (check_differentiable<std::tuple_element_t<Is, std::tuple<Args...>>...>())
      return check_call<F, Args...>();
  }
  return false;
}

template <class Value, class Derivatives>
struct Prepended;
template <class Value, class... Derivatives>
struct Prepended<Value, std::tuple<Derivatives...>> {
  using type = std::tuple<Value, Derivatives...>;
};

/// The function, replayed on fresh identities of its inputs.
struct Replayed {
  Nodes inputs;
  RegionId region;
  NodeId first_node;  // the oldest that the function can have made
  Nodes outputs;
  int next_operand;

  constexpr Replayed(Replay& replay, const Entry& entry)
      : inputs(watch(replay.g, replay.operands(entry, 1, replay.small_number(entry, 0)))),
        region(replay.g.current),
        first_node(NodeId{replay.g.nodes.size}),
        outputs(call(replay, entry, inputs)),
        next_operand(1 + inputs.size) {}

 private:
  static constexpr Nodes call(Replay& replay, const Entry& entry, const Nodes& arguments) {
    ++replay.g.derivation.pending;
    Nodes results = replay.call(entry, 0, arguments);
    --replay.g.derivation.pending;
    return results;
  }
};

/// `std::tuple{value, derivatives...}` without the value: one derivative, or a tuple of several.
template <class Value, class... Derivatives>
constexpr auto without_value(const std::tuple<Value, Derivatives...>& all) {
  return detail::unpack_group(all, [](const Value& /*value*/, const Derivatives&... derivative) {
    if constexpr (sizeof...(Derivatives) == 1)
      return (derivative, ...);
    else
      return std::tuple<Derivatives...>{derivative...};
  });
}

/// Calls `f` with a tuple of the last `Count` arguments, and then the others.
template <std::size_t Count, class F, class... Args>
constexpr auto split_arguments(F f, Args&... args) {
  constexpr std::size_t leading = sizeof...(Args) > Count ? sizeof...(Args) - Count : 0;
  const hana::basic_tuple<Args*...> all(&args...);
  return [&]<std::size_t... Is, std::size_t... Js>(std::index_sequence<Is...>, std::index_sequence<Js...>) {
    return f(
        std::tuple<std::remove_cvref_t<decltype(*hana::at_c<leading + Js>(all))>...>{*hana::at_c<leading + Js>(all)...},
        *hana::at_c<Is>(all)...);
  }(std::make_index_sequence<leading>{}, std::make_index_sequence<sizeof...(Args) - leading>{});
}

}  // namespace loopgrad::detail
