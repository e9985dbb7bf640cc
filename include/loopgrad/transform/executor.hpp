// Runs a plan on data: once, or again and again in the same memory.
#pragma once

#include <cstdint>
#include <loopgrad/transform/late_machine.hpp>

namespace loopgrad {
namespace detail {

/// What a call returns after a `static_assert` has failed, so that no other error follows.
struct Failed {
  template <class T>
  constexpr operator T() const {
    return {};
  }
};

template <class F, class... Traced>
constexpr bool can_plan() {
  if constexpr (!check_call<F, Traced...>())
    return false;
  else if constexpr (PlannedLate<pass::Record<F, Traced...>>)
    return true;
  else
    return Planned<F, Traced...>::table.valid;
}

template <class F, Data... Args>
constexpr auto run_once(const Args&... args) {
  if constexpr (can_plan<F, TracedArgument<Args>...>()) {
    using Runner = MachineFor<F, TracedArgument<Args>...>;
    Runner machine;
    auto value = Runner::Results::blank();
    machine.template call<TracedArgument<Args>...>(value, false, args...);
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
  using Machine = detail::MachineFor<F, Traced...>;

 public:
  using result_type = typename Machine::Value;

  constexpr Executor() { machine_.reserve(value_); }

  /// The result is valid until the next call ends, so it may be that call's argument.
  template <class... Args>
  constexpr const result_type& operator()(const Args&... args) {
    constexpr bool fits = detail::can_bind<std::tuple<Traced...>, std::tuple<const Args&...>>;
    static_assert(fits,
                  "loopgrad: an executor takes the element types, ranks and static extents that it was prepared with; "
                  "prepare another for these arguments");
    if constexpr (fits) machine_.template call<Traced...>(value_, true, args...);
    return value_;
  }

  /// The most threads that share an independent loop, or one large elementwise operation, sum or matrix product, in a
  /// build with OpenMP. Results do not depend on it.
  constexpr void set_threads(int count) {
    if (count < 1) detail::raise<LimitError>({"set_threads", nullptr, 0}, "{} threads are fewer than 1", count);
    machine_.set_threads(count);
  }

  /// The most that loops may keep in one call; going past it throws `LimitError`.
  template <detail::Integer Bytes>
  constexpr void set_memory_limit(Bytes bytes) {
    if (std::cmp_less(bytes, 0))
      detail::raise<LimitError>({"set_memory_limit", nullptr, 0}, "{} bytes are fewer than 0",
                                static_cast<std::int64_t>(bytes));
    machine_.set_memory_limit(std::cmp_greater(bytes, INT64_MAX) ? INT64_MAX : static_cast<std::int64_t>(bytes));
  }

 private:
  Machine machine_;
  result_type value_ = Machine::Results::blank();
};

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
