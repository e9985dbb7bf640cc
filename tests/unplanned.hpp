// For clang-tidy, which reads the tests and programs but runs none: every function is traced and derived, and then
// gives zeros. Planning each, and checking the kernels instantiated for it, would take most of the linter's time.
#pragma once

#ifdef __clang_analyzer__

#include <loopgrad/loopgrad.hpp>

namespace loopgrad::detail::pass {

template <class F, class... Args>
struct Simplify<Record<F, Args...>> {
  /// A result's type depends only on whether it is sparse.
  static consteval Graph run() {
    const Graph& real = result_of<Derive<Record<F, Args...>>>();
    Builder g = Builder::successor_of(real);
    for (const NodeId output : real.outputs) {
      const Vertex v = real[output];
      const Shape extents = real.unpack(v.shape);
      Shape shape;
      for (int axis = 0; axis < extents.rank; ++axis)
        shape.add(real.is<op::Constant>(extents[axis]) ? g.integer(real[extents[axis]].attribute) : g.one);
      const NodeId blank = zeros(g, v.type, g.list(shape));
      g.outputs.push(v.op == code<op::Sparse> ? marked_sparse(g, blank) : blank);
    }
    return g;
  }
};

}  // namespace loopgrad::detail::pass

// What a test asserts about results and plans is then read, but not evaluated.
template <class... Parts>
char unevaluated(const Parts&... parts);
#pragma clang diagnostic ignored "-Wkeyword-macro"
#pragma clang diagnostic ignored "-Wunneeded-internal-declaration"
#define static_assert(...) static_assert(sizeof(unevaluated(__VA_ARGS__)) == 1)  // NOLINT(*-identifier-naming)

#endif
