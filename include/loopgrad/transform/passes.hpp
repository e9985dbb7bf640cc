// The compile-time passes, in order. Each is a constant expression of its own, since compilers limit the steps of one.
#pragma once

#include <loopgrad/emit/patterns.hpp>
#include <loopgrad/passes/accumulators.hpp>
#include <loopgrad/passes/convert_ifs.hpp>
#include <loopgrad/passes/simplify.hpp>
#include <loopgrad/passes/vectorise.hpp>
#include <loopgrad/transform/trace.hpp>
#include <type_traits>

namespace loopgrad::detail::pass {

#if defined(__clang__)
// clang would compute a local variable again in every call.
template <class Pass>
inline constexpr auto stored_result = Pass::run();

template <class Pass>
consteval const auto& result_of() {
  return stored_result<Pass>;
}
#else
// g++ would write a static variable, at its whole capacity, into the object file.
template <class Pass>
consteval auto result_of() {
  constexpr auto result = Pass::run();
  return result;
}
#endif

/// Whether a pass stays within the compiler's limit. Finding out runs it once more, so only a large graph is `Tried`.
template <bool Tried, class Pass>
inline constexpr bool within_limit = true;
template <class Pass>
inline constexpr bool within_limit<true, Pass> = requires { typename std::bool_constant<(Pass::run(), true)>; };

template <class F, class... Args>
struct Record {
  static consteval Trace run() { return trace_function<F, Args...>(); }
};

/// From here on, `Call` is a `Record`.
template <class Call>
struct Derive {
  static consteval FrozenGraph run() { return derive_graph(result_of<Call>()); }
};

template <class Call>
struct Simplify {
  static consteval FrozenGraph run() { return simplified(result_of<Derive<Call>>()); }
};

template <class Call>
struct Mask {
  static consteval FrozenGraph run() { return with_masks(result_of<Simplify<Call>>()); }
};

template <class Call>
struct Block {
  static consteval FrozenGraph run() { return in_blocks(result_of<Mask<Call>>()); }
};

template <class Call>
struct Order {
  static consteval Schedule run() { return Scheduler(result_of<Block<Call>>()).run(); }
};

template <class Call>
struct Fuse {
  static consteval Uses run() { return find_uses(result_of<Block<Call>>(), result_of<Order<Call>>()); }
};

/// This costs many times the steps of any other, so it goes on in parts.
template <class Call, int Part>
struct Write {
  static consteval Draft run() {
    return write_program(result_of<Block<Call>>(), result_of<Order<Call>>(), result_of<Fuse<Call>>(), result_of<Call>(),
                         result_of<Write<Call, Part - 1>>());
  }
};

template <class Call>
struct Write<Call, -1> {
  static consteval Draft run() {
    Draft nothing;
    return nothing;
  }
};

template <class Written>
struct Share {
  static consteval FrozenPlan run() { return with_patterns(result_of<Written>().plan); }
};

}  // namespace loopgrad::detail::pass
