// Runs a plan on data: once, or again and again in the same memory.
#pragma once

#include <cstdint>
#include <loopgrad/exec/reservations.hpp>
#include <loopgrad/transform/arguments.hpp>
#include <loopgrad/transform/callees.hpp>
#include <loopgrad/transform/results.hpp>

namespace loopgrad {
namespace detail {

template <class P>
struct Machine {
  using Value = typename WholeResult<P>::type;

  Workspace<P> memory;

  /// `lasting` says that there will be more calls, which should find their memory ready.
  constexpr void run(const Inputs<P>& inputs, Value& value, bool lasting) {
    if constexpr (P::counts.is_long)
      run_apart(inputs, value, lasting);
    else
      run_here(inputs, value, lasting);
  }

  /// Within its caller, the compiler might take the program's loops for code that seldom runs.
  [[gnu::noinline, gnu::hot]] constexpr void run_apart(const Inputs<P>& inputs, Value& value, bool lasting) {
    run_here(inputs, value, lasting);
  }

  LOOPGRAD_INLINE constexpr void run_here(const Inputs<P>& inputs, Value& value, bool lasting) {
    memory.forget_pending();
    memory.forget_grants();
    Locals<P> locals;
    StackAccounts<P> accounts{{memory.memory_limit, P::counts.stacks}};
    Frame<P> frame{inputs, memory, memory, locals, accounts};
    Evaluate<KernelsOf<P>>::run(frame);
    WholeResult<P>::stage(frame, value, lasting);
    WholeResult<P>::commit(frame, value);
  }

  template <class... Wanted, class... Args>
  LOOPGRAD_INLINE constexpr Inputs<P> read(const Args&... args) {
    Inputs<P> inputs;
    [[maybe_unused]] InputReader<P> reader(inputs, memory);
    (reader.read(static_cast<const Wanted*>(nullptr), args), ...);
    return inputs;
  }
};

/// What a call returns after a `static_assert` has failed, so that no other error follows.
struct Failed {
  template <class T>
  constexpr operator T() const {
    return {};
  }
};

template <class F, class... Traced>
constexpr bool can_plan() {
  if constexpr (check_call<F, Traced...>())
    return Planned<F, Traced...>::table.valid;
  else
    return false;
}

template <class F, Data... Args>
constexpr auto run_once(const Args&... args) {
  if constexpr (can_plan<F, TracedArgument<Args>...>()) {
    using P = Plan<F, TracedArgument<Args>...>;
    Machine<P> machine;
    auto value = WholeResult<P>::blank();
    machine.run(machine.template read<TracedArgument<Args>...>(args...), value, false);
    return value;
  } else {
    return Failed{};
  }
}

}  // namespace detail

inline namespace LOOPGRAD_BUILD {

/// Runs one function again and again in the same memory. `prepare` makes one; each thread needs its own.
template <class F, class... Traced>
class Executor {
  using Plan = detail::Plan<F, Traced...>;

 public:
  using result_type = typename detail::WholeResult<Plan>::type;

  constexpr Executor() { detail::reserve_ahead(machine_.memory, value_); }

  /// The result is valid until the next call ends, so it may be that call's argument.
  template <class... Args>
  constexpr const result_type& operator()(const Args&... args) {
    constexpr bool fits = detail::can_bind<std::tuple<Traced...>, std::tuple<const Args&...>>;
    static_assert(fits,
                  "loopgrad: an executor takes the element types, ranks and static extents that it was prepared with; "
                  "prepare another for these arguments");
    if constexpr (fits) machine_.run(machine_.template read<Traced...>(args...), value_, true);
    return value_;
  }

  /// The most threads that share an independent loop, or one large elementwise operation, sum or matrix product, in a
  /// build with OpenMP. Results do not depend on it.
  constexpr void set_threads(int count) {
    if (count < 1) detail::raise<LimitError>({"set_threads", nullptr, 0}, "{} threads are fewer than 1", count);
    machine_.memory.threads = count;
  }

  /// The most that loops may keep in one call; going past it throws `LimitError`.
  template <detail::Integer Bytes>
  constexpr void set_memory_limit(Bytes bytes) {
    if (std::cmp_less(bytes, 0))
      detail::raise<LimitError>({"set_memory_limit", nullptr, 0}, "{} bytes are fewer than 0",
                                static_cast<std::int64_t>(bytes));
    machine_.memory.memory_limit = std::cmp_greater(bytes, INT64_MAX) ? INT64_MAX : static_cast<std::int64_t>(bytes);
  }

 private:
  detail::Machine<Plan> machine_;
  result_type value_ = detail::WholeResult<Plan>::blank();
};

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
