// A plan together with its memory: what reads the arguments, runs the kernels and hands over the results.
#pragma once

#include <loopgrad/exec/reservations.hpp>
#include <loopgrad/transform/arguments.hpp>
#include <loopgrad/transform/callees.hpp>
#include <loopgrad/transform/results.hpp>

namespace loopgrad::detail {

template <class P>
struct Machine {
  using Results = WholeResult<P>;
  using Value = typename Results::type;

  Workspace<P> memory;

  constexpr void reserve(Value& value) { detail::reserve_ahead(memory, value); }
  constexpr void set_threads(int count) { memory.threads = count; }
  constexpr void set_memory_limit(Int bytes) { memory.memory_limit = bytes; }

  template <class... Wanted, class... Args>
  LOOPGRAD_INLINE constexpr void call(Value& value, bool lasting, const Args&... args) {
    run(read<Wanted...>(args...), value, lasting);
  }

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
    Results::stage(frame, value, lasting);
    Results::commit(frame, value);
  }

  template <class... Wanted, class... Args>
  LOOPGRAD_INLINE constexpr Inputs<P> read(const Args&... args) {
    Inputs<P> inputs;
    [[maybe_unused]] InputReader<P> reader(inputs, memory);
    (reader.read(static_cast<const Wanted*>(nullptr), args), ...);
    return inputs;
  }
};

}  // namespace loopgrad::detail
