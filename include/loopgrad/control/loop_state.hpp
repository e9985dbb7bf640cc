// What all loops share at the front: options, and state that a body takes apart and gives back.
#pragma once

#include <loopgrad/trace/structure.hpp>
#include <tuple>
#include <type_traits>

namespace loopgrad {
namespace detail {

/// A number, traced or not, that may be left out.
template <class T>
struct Option {
  bool given = false;
  Handle handle{type_of<T>, 0};

  constexpr Option() = default;

  // In `noexcept`, g++ checks before tracing, and does not print its call stack.
  template <Traceable V>
  constexpr Option(V value) noexcept(check<V>())
      : given(true), handle(detail::converted<Expr<T>>(value, {"option", nullptr, 0})) {}

  template <class V>
  static constexpr bool check() {
    static_assert(rank_in<V> == 0 && (std::is_floating_point_v<T> || Integer<ElementIn<V>>),
                  "loopgrad: a loop's limits are integer scalars, and a tolerance is a scalar; write 1000, not 1e3");
    return true;
  }

  constexpr Int intern(Recording& recording) const { return given ? recording.intern(handle) : 0; }
};

}  // namespace detail

/// The options of `while_loop`, `for_loop` and `scan`. Each is a literal or a traced integer.
struct LoopOptions {
  detail::Option<std::int64_t> max_iterations = {};  ///< going past it throws `LimitError`
  detail::Option<std::int64_t> stop_after = {};      ///< the loop ends quietly
  detail::Option<std::int64_t> checkpoints = {};     ///< a first derivative keeps at most this many states
};

namespace detail {

constexpr void take_options(Construct& construct, const LoopOptions& options) {
  for (const auto* option : {&options.max_iterations, &options.stop_after, &options.checkpoints})
    construct.operands.push(option->intern(construct.recording));
}

template <class... Parts>
struct PartList {
  template <class F, class... Before>
  static constexpr bool accepts = std::is_invocable_v<const F&, Before&..., Parts&...>;
  template <class F, class Last>
  static constexpr bool accepts_with = std::is_invocable_v<const F&, Parts&..., Last&>;
  template <class F, class... Before>
  using Result = std::remove_cvref_t<std::invoke_result_t<const F&, Before&..., Parts&...>>;
  template <class F, class Last>
  using ResultWith = std::remove_cvref_t<std::invoke_result_t<const F&, Parts&..., Last&>>;
  template <class Last>
  using TupleWith = std::tuple<Parts..., Last>;
  static constexpr std::size_t count = sizeof...(Parts);
};

/// The parameters that a state becomes: a tuple's elements, or the one value.
template <class State>
struct StateParts : PartList<State> {
  template <class F>
  static constexpr auto unpack(State& state, F f) {
    return f(state);
  }
};

template <class... Parts>
struct StateParts<std::tuple<Parts...>> : PartList<Parts...> {
  template <class F>
  static constexpr auto unpack(std::tuple<Parts...>& state, F f) {
    return detail::unpack_group(state, f);
  }
};

template <class Init>
constexpr bool check_state() {
  static_assert(TraceableGroup<Init>,
                "loopgrad: a loop's state must be a number, a traced value, a constant tensor or a group of these; use "
                "std::tuple{a, b} for several");
  return TraceableGroup<Init>;
}

/// The compiler prints both types with the error.
template <class State, class BodyReturns>
constexpr bool check_next_state() {
  constexpr Mismatch found = Fit<State, BodyReturns>::mismatch;
  static_assert(found != Mismatch::structure,
                "loopgrad: a body must return the state in the form of init: one value, or a std::tuple with as many "
                "elements");
  static_assert(found != Mismatch::element_type,
                "loopgrad: the body changes the element type of the state; start from a value of the type it returns, "
                "such as 0.0 or 0.0f for 0, or use cast<T>(x)");
  static_assert(
      found != Mismatch::shape,
      "loopgrad: the body changes the static shape of the state; start from zeros of the shape it returns, or "
      "make the extent dyn");
  return found == Mismatch::none;
}

/// Whether `Body` takes `Before` and the state, and gives the state back.
template <class Body, class State, class... Before>
constexpr bool check_body() {
  constexpr bool callable = StateParts<State>::template accepts<Body, Before...>;
  static_assert(callable,
                "loopgrad: the body needs one parameter for each element of the state, after the index in a for_loop, "
                "and must not be mutable");
  if constexpr (callable)
    return check_next_state<State, typename StateParts<State>::template Result<Body, Before...>>();
  else
    return false;
}

/// What a loop returns when `check_body` has failed. The body's own type is the likelier to raise no second error.
template <class Body, class State, class... Before>
constexpr auto failed_state() {
  if constexpr (StateParts<State>::template accepts<Body, Before...>) {
    using Next = typename StateParts<State>::template Result<Body, Before...>;
    // A scalar that the body widens was probably meant as a loss.
    constexpr bool keeps_state = Fit<State, Next>::mismatch == Mismatch::structure ||
                                 std::is_same_v<State, Expr<double>> || std::is_same_v<State, Expr<float>>;
    return placeholders<std::conditional_t<keeps_state, State, Next>>();
  } else {
    return placeholders<State>();
  }
}

template <class V>
concept TraceableCondition = Traceable<V> && rank_in<V> == 0 && std::same_as<ElementIn<V>, bool>;

template <class V>
constexpr bool check_condition() {
  static_assert(TraceableCondition<V>,
                "loopgrad: a condition must be one bool; compare a number, and reduce a tensor with any or all");
  return TraceableCondition<V>;
}

template <class Wanted, class V>
constexpr void intern_as(Recording& recording, const V& value, Table<Int>& entries, const Site& site) {
  Fit<Wanted, V>::intern(recording, value, entries, site);
}

}  // namespace detail
}  // namespace loopgrad
