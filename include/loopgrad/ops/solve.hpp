// Linear systems, Cholesky factors and determinants.
#pragma once

#include <loopgrad/ops/making.hpp>
#include <loopgrad/ops/matmul.hpp>
#include <loopgrad/runtime/matrix/linear_algebra.hpp>
#include <loopgrad/runtime/simd/walk.hpp>

namespace loopgrad {
namespace detail {

template <class Size>
inline constexpr bool is_tiny_size = fixed_value<Size> >= 0 && fixed_value<Size> <= 8;

template <class Routine, class... Sizes>
[[gnu::flatten]] constexpr void run_unrolled(Routine routine, Sizes... sizes) {
  routine(sizes...);
}

/// A tiny static matrix gets its own copy of a routine, in which the sizes are constants.
template <class Routine, class... Sizes>
LOOPGRAD_INLINE constexpr void run_at_sizes(Routine routine, Sizes... sizes) {
  if constexpr ((is_tiny_size<Sizes> && ...)) {
    detail::run_unrolled(routine, sizes...);
  } else {
    routine(sizes...);
  }
}

constexpr Id square_matrix(Graph& g, Id a) {
  const Id n = better_extent(g, g.extent(a, 0), g.extent(a, 1));
  return conform(g, a, g.list({n, n}));
}

/// The LU factors, with the pivots in one more row. They have no derivative: a rule uses the matrix itself.
constexpr Id factored(Graph& g, Id a) {
  const Id n = g.extent(a, 0);
  IndexMap map = same_axes(g, 2);
  map.fresh = true;
  const Id room = broadcast(g, g.constant(g[a].type, 0), g.list({compute<op::Add>(g, n, g.one), n}));
  return g.make(code<op::Factor>, g[a].type, g[room].shape, update(g, code<op::AddInto>, room, map, a), g.list({n}));
}

constexpr Id triangle(Graph& g, Id a, bool lower) {
  const Id rows = positions(g, g[a].shape, 0);
  const Id columns = positions(g, g[a].shape, 1);
  return materialise(g, {a, compute<op::LessEqual>(g, lower ? columns : rows, lower ? rows : columns)});
}

/// A matrix that can be solved with.
struct System {
  int operation;
  Id matrix;   // what the derivative is by
  Id factors;  // what the kernel reads
  bool transposed;
  bool lower;

  [[nodiscard]] constexpr System flipped() const { return {operation, matrix, factors, !transposed, lower}; }

  constexpr Id solve(Graph& g, Id b) const {
    const Shape shape = g.shape_of(b);
    const Id arguments =
        g.list({factors, g.boolean(transposed), g.boolean(lower), shape[0], shape.rank == 2 ? shape[1] : g.one});
    return g.make(operation, g[b].type, g[b].shape, b, arguments, matrix);
  }

  template <class Sweep>
  static constexpr System of(Sweep& sweep, Id node) {
    Graph& g = sweep.g;
    const Vertex v = g[node];
    return {v.op, sweep.primal(v.third), sweep.primal(g.element(v.second, 0)), g[g.element(v.second, 1)].attribute != 0,
            g[g.element(v.second, 2)].attribute != 0};
  }
};

constexpr System general_system(Graph& g, Id a) { return {code<op::Solve>, a, factored(g, a), false, false}; }

constexpr System triangular_system(Graph& g, Id a, bool lower) {
  return {code<op::SolveTriangular>, triangle(g, a, lower), a, false, lower};
}

enum SystemForm : Int { general_form, lower_form, upper_form };

constexpr Id expand_solve(Replay& replay, const Entry& entry) {
  Graph& g = replay.g;
  Id a = square_matrix(g, working_operand(replay, entry, 0));
  Id b = working_operand(replay, entry, 1);
  match_axes(g, a, 0, b, 0);
  a = square_matrix(g, a);
  const Int form = replay.number(entry, 0);
  return (form == general_form ? general_system(g, a) : triangular_system(g, a, form == lower_form)).solve(g, b);
}

constexpr Id expand_cholesky(Replay& replay, const Entry& entry) {
  Graph& g = replay.g;
  const Id a = square_matrix(g, working_operand(replay, entry, 0));
  return g.make(code<op::Cholesky>, entry.type, g[a].shape, a, g.list({g.extent(a, 0)}));
}

constexpr Id expand_logdet(Replay& replay, const Entry& entry) {
  Graph& g = replay.g;
  const Id a = square_matrix(g, working_operand(replay, entry, 0));
  const Id factors = factored(g, a);
  const Id value = total(g, compute<op::Log>(g, compute<op::Abs>(g, diagonal(g, factors, g.extent(a, 0)))));
  return g.make(code<op::LogDet>, entry.type, 0, value, factors, a);
}

template <class A>
constexpr std::size_t square_extent() {
  static_assert(rank_in<A> == 2 && may_match(shape_in<A>[0], shape_in<A>[1]),
                "loopgrad: this operation needs a square matrix; use vmap for a batch of them");
  return shape_in<A>[0] == dyn ? shape_in<A>[1] : shape_in<A>[0];
}

template <Traceable A, Traceable B>
constexpr auto record_solve(const Site& site, SystemForm form, const A& a, const B& b) {
  require_one_precision<A, B>();
  constexpr std::size_t n = square_extent<A>();
  static_assert((rank_in<B> == 1 || rank_in<B> == 2) && may_match(n, shape_in<B>[0]),
                "loopgrad: the right side must be a vector or matrix with as many rows as the system");
  using Result = ExprOf<WorkingType<Domain::real, A, B>, shape_in<B>.replacing(0, n == dyn ? shape_in<B>[0] : n)>;
  return detail::record_call<Result>(expand_solve, site, {form}, a, b);
}

struct SolveGradient {
  static constexpr void reverse(Reverse& r, Id node) {
    Graph& g = r.g;
    const System system = System::of(r, node);
    const Id by_right_side = system.flipped().solve(g, r.cotangent(node));
    r.add(g[node].first, by_right_side);
    const int columns = g.shape_of(node).rank == 2 ? 1 : ProductSide::absent;
    const ProductSide left{compute<op::Neg>(g, by_right_side), 0, columns};
    const ProductSide right{r.primal(node), 0, columns};
    system.transposed ? r.add_product(g[node].third, right, left) : r.add_product(g[node].third, left, right);
  }

  static constexpr Id forward(Forward& f, Id node, int direction) {
    Graph& g = f.g;
    const System system = System::of(f, node);
    Id right_side = f.tangent(g[node].first, direction);
    if (const Id tangent = f.tangent(g[node].third, direction)) {
      const ProductSide matrix{tangent, 0, 1};
      const ProductSide solution{f.primal(node), g.shape_of(node).rank == 2 ? 1 : ProductSide::absent, 0};
      const Id change = product(g, system.transposed ? matrix.flipped() : matrix, solution);
      right_side = f.plus(right_side, compute<op::Neg>(g, relabel(g, change, f.primal_shape(node))));
    }
    return right_side == 0 ? 0 : system.solve(g, right_side);
  }
};

}  // namespace detail

/// The `x` for which `matmul(a, x)` is `b`, by LU with pivoting. A singular matrix throws `DomainError`.
template <Traceable A, Traceable B>
constexpr auto solve(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_solve(caller.in("solve"), detail::general_form, a, b);
}

/// Reads only the lower triangle of `a`.
template <Traceable A, Traceable B>
constexpr auto solve_lower(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_solve(caller.in("solve_lower"), detail::lower_form, a, b);
}

/// Reads only the upper triangle of `a`.
template <Traceable A, Traceable B>
constexpr auto solve_upper(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_solve(caller.in("solve_upper"), detail::upper_form, a, b);
}

/// The lower factor of the symmetric part of `a`, which must be positive definite.
template <Traceable A>
constexpr auto cholesky(A a, detail::Caller caller = detail::Caller::here()) {
  constexpr std::size_t n = detail::square_extent<A>();
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>, n, n>>(detail::expand_cholesky,
                                                                                caller.in("cholesky"), {}, a);
}

/// The logarithm of the determinant's absolute value. A singular matrix throws `DomainError`.
template <Traceable A>
constexpr auto logdet(A a, detail::Caller caller = detail::Caller::here()) {
  static_cast<void>(detail::square_extent<A>());
  return detail::record_call<Expr<detail::RealFor<detail::ElementIn<A>>>>(detail::expand_logdet, caller.in("logdet"),
                                                                          {}, a);
}

template <>
struct Kernel<op::Factor> {
  template <class T, class Rows>
  static constexpr void call(const detail::Site* site, T* matrix, Rows rows) {
    detail::run_at_sizes([=](auto n) { detail::lu_factor<T>(n, matrix, *site); }, rows);
  }
};

template <>
struct Gradient<op::Solve> : detail::SolveGradient {};

template <>
struct Kernel<op::Solve> {
  template <class T, class Transposed, class Lower, class... Sizes>
  static constexpr void call(const detail::Site* /*site*/, T* b, const T* factors, Transposed /*transposed*/,
                             Lower /*lower*/, Sizes... sizes) {
    detail::run_at_sizes(
        [=](auto n, auto columns) { detail::lu_solve<T>(n, columns, factors, b, Transposed::value != 0); }, sizes...);
  }
};

template <>
struct Gradient<op::SolveTriangular> : detail::SolveGradient {};

template <>
struct Kernel<op::SolveTriangular> {
  template <class T, class Transposed, class Lower, class... Sizes>
  static constexpr void call(const detail::Site* site, T* b, const T* a, Transposed /*transposed*/, Lower /*lower*/,
                             Sizes... sizes) {
    detail::run_at_sizes(
        [=](auto n, auto columns) {
          detail::triangular_solve<T>(n, columns, a, b, Lower::value != 0, Transposed::value != 0, *site);
        },
        sizes...);
  }
};

template <>
struct Gradient<op::Cholesky> {
  static constexpr void reverse(detail::Reverse& r, detail::Id node) {
    detail::Graph& g = r.g;
    const detail::Id factor = r.primal(node);
    const detail::Id inner = half_lower(g, detail::product(g, {factor, 1, 0}, {r.cotangent(node), 1, 0}));
    r.add(g[node].first, symmetric(g, between(g, detail::triangular_system(g, factor, true).flipped(), inner)));
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    detail::Graph& g = f.g;
    const detail::Id factor = f.primal(node);
    const detail::Id change = symmetric(g, f.dense_tangent(g[node].first, direction));
    return detail::matrix_product(g, factor,
                                  half_lower(g, between(g, detail::triangular_system(g, factor, true), change)));
  }

 private:
  /// S⁻¹ mᵀ S⁻ᵀ.
  static constexpr detail::Id between(detail::Graph& g, const detail::System& system, detail::Id m) {
    return system.solve(g, detail::transposed(g, system.solve(g, m)));
  }

  static constexpr detail::Id halved(detail::Graph& g, detail::Id m) {
    return detail::compute<op::Mul>(g, m, g.number(g[m].type, 0.5));
  }

  static constexpr detail::Id symmetric(detail::Graph& g, detail::Id m) {
    return halved(g, detail::compute<op::Add>(g, m, detail::transposed(g, m)));
  }

  /// The lower triangle, with its diagonal halved.
  static constexpr detail::Id half_lower(detail::Graph& g, detail::Id m) {
    const detail::Id on_diagonal =
        detail::compute<op::Equal>(g, detail::positions(g, g[m].shape, 0), detail::positions(g, g[m].shape, 1));
    return detail::triangle(g, detail::select(g, on_diagonal, halved(g, m), m), true);
  }
};

template <>
struct Kernel<op::Cholesky> {
  template <class T, class Rows>
  static constexpr void call(const detail::Site* site, T* matrix, Rows rows) {
    detail::run_at_sizes([=](auto n) { detail::cholesky_factor<T>(n, matrix, *site); }, rows);
  }
};

template <>
struct Gradient<op::LogDet> {
  // Templates come first: clang 19 cannot evaluate one that is defined below its caller.
  template <class Sweep>
  static constexpr detail::Id inverse_transpose(Sweep& sweep, detail::Id node) {
    detail::Graph& g = sweep.g;
    const detail::Vertex v = g[node];
    const detail::System system{detail::code<op::Solve>, sweep.primal(v.third), sweep.primal(v.second), true, false};
    return system.solve(g, detail::identity_matrix(g, v.type, g.extent(system.matrix, 0)));
  }

  static constexpr void reverse(detail::Reverse& r, detail::Id node) {
    r.add(r.g[node].third, detail::compute<op::Mul>(r.g, inverse_transpose(r, node), r.cotangent(node)));
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Id change = f.dense_tangent(f.g[node].third, direction);
    return detail::total(f.g, detail::compute<op::Mul>(f.g, inverse_transpose(f, node), change));
  }
};

}  // namespace loopgrad
