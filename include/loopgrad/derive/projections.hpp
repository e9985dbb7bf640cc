// The results of a construct or a call, whose derivatives come from its rule.
#pragma once

#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>

namespace loopgrad {
namespace detail {

/// A base for the `Gradient` of such a result. Its gradient waits until its producer is visited.
struct ReversedByProducer {
  static constexpr void reverse(Reverse& /*r*/, NodeId /*node*/) {}
};

}  // namespace detail

template <>
struct Gradient<op::Result> : detail::ReversedByProducer {
  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    const detail::NodeId call = f.g[node].in[op::Result::call];
    return f.g.derivation.rules[f.g[call].op].forward_of_result(f, call, static_cast<int>(f.g[node].attribute),
                                                                direction);
  }
};

}  // namespace loopgrad
