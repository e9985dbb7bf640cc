// Hands a graph and a call's inputs to the code that interprets them at run time.
#pragma once

#include <loopgrad/exec/frame.hpp>
#include <loopgrad/inspect/interpreter/values.hpp>
#include <loopgrad/transform/passes.hpp>

namespace loopgrad::detail {

namespace pass {

template <class Pass>
struct ScheduleAfter {
  static consteval detail::Schedule run() { return scheduled(result_of<Pass>()); }
};

}  // namespace pass

/// The graph that `Pass` makes of `Call`, for `interpreter::script_of`.
template <class Call, class Pass>
struct Interpretable {
  using Scheduled = pass::ScheduleAfter<Pass>;
  static constexpr interpreter::ScriptTable<interpreter::sizes_of(pass::result_of<Pass>(), pass::result_of<Scheduled>(),
                                                                  pass::result_of<Call>())>
      table{pass::result_of<Pass>(), pass::result_of<Scheduled>(), pass::result_of<Call>()};
};

template <class Held, int Count>
const void* first_slot([[maybe_unused]] const Bank<Held, Count>& bank) {
  if constexpr (Count == 0)
    return nullptr;
  else
    return bank.slots;
}

template <class P, class... Ts>
interpreter::InputBanks banks_of(const Inputs<P>& inputs) {
  if constexpr (sizeof...(Ts) == 0) {
    return banks_of<P, bool, std::int32_t, std::int64_t, float, double>(inputs);
  } else {
    return {{nullptr, detail::first_slot<Ts>(inputs.numbers)...},
            {nullptr, detail::first_slot<const Ts*>(inputs.tensors)...}};
  }
}

}  // namespace loopgrad::detail
