// What every transformation returns: a function that runs on data, or traces when it is given traced values.
#pragma once

#include <bit>
#include <loopgrad/trace/stored.hpp>
#include <loopgrad/transform/executor.hpp>
#include <loopgrad/transform/literals.hpp>

namespace loopgrad {
namespace detail {

/// Whether a function object holds plain numbers alone, and so can hold no traced value.
template <class F>
concept HoldsOnlyNumbers =
    requires { typename std::bool_constant<(std::bit_cast<F>(std::array<char, sizeof(F)>{}), true)>; };

template <class F>
constexpr bool check_captures_nothing() {
  static_assert(std::is_empty_v<F>,
                "loopgrad: the function captures a run-time value, or is a function pointer; write a lambda that "
                "captures nothing, and pass what varies as an argument");
  return std::is_empty_v<F>;
}

/// `Body` takes traced values.
template <class Body>
class Function : public Stored<Body> {
 public:
  constexpr Function() = default;
  constexpr explicit Function(const Body& body) : Stored<Body>(body) {}

  template <class... Args>
  constexpr auto operator()(const Args&... args) const {
    if constexpr (HoldsLiterals<Body> && !(has_traced<Args> || ...)) {
      return Function<Closed<Body>>()(args..., detail::literals_of(this->stored()));
    } else if constexpr ((has_traced<Args> || ...) ||
                         (!std::is_empty_v<Body> && (TraceableGroup<Args> && ...) && !HoldsOnlyNumbers<Body>)) {
      // With no traced argument, a function can be inside a trace only through what it captures.
      return trace(args...);
    } else if constexpr (!check_captures_nothing<Body>() || !check_data<Args...>()) {
      return Failed{};
    } else if constexpr (!check_call<Body, TracedArgument<Args>...>()) {  // here, so that a backtrace is short
      return Failed{};
    } else if constexpr (!check_traces<Body, TracedArgument<Args>...>()) {
      return Failed{};
    } else {
      return detail::run_once<BodyOn<Body, Args...>>(args...);
    }
  }

 private:
  template <class... Args>
  constexpr auto trace(const Args&... args) const {
    static_assert((TraceableGroup<Args> && ...),
                  "loopgrad: inside a traced function, arguments are traced values, numbers or constexpr tensors; pass "
                  "run-time data in from outside");
    if constexpr ((TraceableGroup<Args> && ...))
      return this->stored()(detail::lift_leaves(args)...);
    else
      return placeholder<Expr<double>>();
  }
};

/// What a plan is keyed on, so that a call and an executor share one.
template <class F>
struct Unwrapped {
  using type = F;
};
template <class Body>
struct Unwrapped<Function<Body>> {
  using type = Body;
};

template <class F>
struct Compiled : Stored<F> {
  using Stored<F>::Stored;

  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    if constexpr (check_call<F, Args...>())
      return this->stored()(args...);
    else
      return placeholder<Expr<double>>();
  }
};

}  // namespace detail

/// What a transformation takes: a lambda, a tree, another function object, or what a transformation returned.
template <class F>
concept Transformable = std::is_copy_constructible_v<F>;

/// `f`, made to run on data.
template <Transformable F>
constexpr auto compile(F f) {
  return detail::Function(detail::Compiled<F>(f));
}

inline namespace LOOPGRAD_BUILD {

/// An executor for `fn` on arguments like these. Only their types matter.
template <Transformable F, class... Args>
constexpr auto prepare(const F& /*fn*/, const Args&... /*args*/) {
  using Body = typename detail::Unwrapped<F>::type;
  if constexpr (!detail::check_captures_nothing<F>() || !detail::check_data<Args...>())
    return [](const auto&... /*arguments*/) { return detail::Failed{}; };
  else if constexpr (!detail::can_plan<detail::BodyOn<Body, Args...>, detail::TracedArgument<Args>...>())
    return [](const auto&... /*arguments*/) { return detail::Failed{}; };
  else
    return Executor<detail::BodyOn<Body, Args...>, detail::TracedArgument<Args>...>();
}

/// The executor keeps the literals of a tree.
template <Transformable F, class... Args>
  requires detail::HoldsLiterals<F>
constexpr auto prepare(const F& fn, const Args&... args) {
  const auto literals = detail::literals_of(fn);
  using Closed = detail::Closed<typename detail::Unwrapped<F>::type>;
  return detail::WithLiterals(loopgrad::prepare(Closed(), args..., literals), literals);
}

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
