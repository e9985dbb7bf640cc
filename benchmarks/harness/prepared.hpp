#pragma once

#include <loopgrad/loopgrad.hpp>

namespace bench {

/// The `make` of a loopgrad function: its executor.
template <class Function>
auto prepared(Function function) {
  return [function](const auto&... args) { return loopgrad::prepare(function, args...); };
}

}  // namespace bench
