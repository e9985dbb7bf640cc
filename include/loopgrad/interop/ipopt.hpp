// Gives Ipopt a problem with exact sparse derivatives.
#pragma once

#include <loopgrad/prologue.inc>

#include <IpIpoptApplication.hpp>
#include <IpTNLP.hpp>
#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <exception>
#include <limits>
#include <loopgrad/interop/dense_copy.hpp>
#include <loopgrad/loopgrad.hpp>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace loopgrad {

/// Each holds a number for every flattened element, or one for all. Infinity is no bound.
struct IpoptBounds {
  std::vector<double> lower{-std::numeric_limits<double>::infinity()};
  std::vector<double> upper{std::numeric_limits<double>::infinity()};
  /// By default the constraints are equations.
  std::vector<double> constraint_lower{0.0};
  std::vector<double> constraint_upper{0.0};
};

/// A vector or tensor of `double`.
template <class A>
concept IpoptVariables = detail::LeafArgument<A> && (detail::leaf_access::Traits<A>::rank > 0) &&
                         std::same_as<detail::leaf_access::ElementType<A>, double>;

namespace detail::ipopt {

template <class Constraints>
struct Flattened {
  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    return loopgrad::flatten(make_empty<Constraints>()(args...));
  }
};

template <class Objective, class Constraints>
struct Lagrangian {
  template <class X, class Factor, class Multipliers, TraceableGroup... Args>
  constexpr auto operator()(X x, Factor factor, Multipliers multipliers, Args... args) const {
    return (factor * make_empty<Objective>()(x, args...)) +
           loopgrad::dot(multipliers, Flattened<Constraints>{}(x, args...));
  }
};

template <class Tensor>
struct ViewOf;
template <std::size_t... Extents>
struct ViewOf<Tensor<double, Extents...>> {
  using type = TensorView<const double, Extents...>;
};

inline void check_bounds(const std::vector<double>& lower, const std::vector<double>& upper, Int count, Site site) {
  for (const auto size : {std::ssize(lower), std::ssize(upper)})
    if (size != 1 && size != count) raise<ShapeError>(site, "{} bounds were given for {} elements", size, count);
  for (Int k = 0; k < count; ++k)
    if (!(lower[lower.size() == 1 ? 0 : k] <= upper[upper.size() == 1 ? 0 : k]))
      raise<DomainError>(site, "no number lies between the bounds of element {}", k);
}

inline void write_bounds(const std::vector<double>& bounds, Ipopt::Index count, Ipopt::Number* to) {
  for (Ipopt::Index k = 0; k < count; ++k) to[k] = bounds[bounds.size() == 1 ? 0 : k];
}

/// Calls `visit(row, column, value)` for each entry, or for those of the lower triangle.
template <class Visit>
void visit_entries(const SparseMatrix<double>& matrix, bool is_triangle, Visit visit) {
  const Int* const starts = matrix.row_starts().data();
  const Int* const columns = matrix.column_indices().data();
  for (Int row = 0; row < matrix.rows(); ++row)
    for (Int k = starts[row]; k < starts[row + 1] && !(is_triangle && columns[k] > row); ++k)
      visit(static_cast<Ipopt::Index>(row), static_cast<Ipopt::Index>(columns[k]), matrix.values().data()[k]);
}

/// A matrix's entries as Ipopt takes them.
class Triplets {
 public:
  Triplets() = default;

  Triplets(const SparseMatrix<double>& matrix, bool is_triangle) : is_triangle_(is_triangle) {
    visit_entries(matrix, is_triangle, [&](Ipopt::Index row, Ipopt::Index column, double /*value*/) {
      rows_.push_back(row);
      columns_.push_back(column);
    });
  }

  [[nodiscard]] Ipopt::Index size() const { return static_cast<Ipopt::Index>(rows_.size()); }

  void write_places(Ipopt::Index* rows, Ipopt::Index* columns) const {
    std::copy(rows_.begin(), rows_.end(), rows);
    std::copy(columns_.begin(), columns_.end(), columns);
  }

  void write_values(const SparseMatrix<double>& matrix, Ipopt::Number* values) const {
    Ipopt::Index count = 0;
    bool is_same = true;
    visit_entries(matrix, is_triangle_, [&](Ipopt::Index row, Ipopt::Index column, double value) {
      is_same = is_same && count < size() && rows_[count] == row && columns_[count] == column;
      if (is_same) values[count++] = value;
    });
    if (!is_same || count != size()) raise<ShapeError>({"ipopt_problem", nullptr, 0}, "the pattern changed in a solve");
  }

 private:
  bool is_triangle_ = false;
  std::vector<Ipopt::Index> rows_;
  std::vector<Ipopt::Index> columns_;
};

}  // namespace detail::ipopt

inline namespace LOOPGRAD_BUILD {

/// An `Ipopt::TNLP`, which `ipopt_problem` makes. Its members may be changed between solves.
template <class Objective, class Constraints, class Variables, class... Args>
class IpoptProblem : public Ipopt::TNLP {
  using Index = Ipopt::Index;
  using Number = Ipopt::Number;
  using Point = typename detail::ipopt::ViewOf<Variables>::type;
  using Multipliers = TensorView<const double, dyn>;
  using Flattened = detail::ipopt::Flattened<Constraints>;
  using Lagrangian = detail::ipopt::Lagrangian<Objective, Constraints>;

  template <class F, class... Between>
  using Run =
      decltype(prepare(std::declval<F>(), std::declval<Point>(), std::declval<Between>()..., std::declval<Args>()...));

 public:
  /// Where a solve starts, and afterwards where it ended.
  Variables variables;
  /// The bounds on the variables and on the constraints.
  IpoptBounds bounds;
  /// The further arguments of both functions.
  std::tuple<Args...> data;

  /// After a solve, the objective and the multipliers of the constraints and of the variables' bounds.
  double cost = std::numeric_limits<double>::quiet_NaN();
  std::vector<double> multipliers;
  std::vector<double> lower_multipliers;
  std::vector<double> upper_multipliers;

  IpoptProblem(Variables start, IpoptBounds limits, std::tuple<Args...> arguments, detail::Site site)
      : variables(std::move(start)), bounds(std::move(limits)), data(std::move(arguments)), site_(site) {
    detail::sparsity::ExecutorAccess::cover_all_data(jacobian_);
    detail::sparsity::ExecutorAccess::cover_all_data(hessian_);
    analyse();
  }

  /// `solver.OptimizeTNLP` on this problem, except that what its functions throw reaches the caller.
  Ipopt::ApplicationReturnStatus solve(Ipopt::IpoptApplication& solver) {
    const Ipopt::ApplicationReturnStatus status = solver.OptimizeTNLP(Ipopt::SmartPtr<Ipopt::TNLP>(this));
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return status;
  }

  /// How many entries of the constraints' Jacobian Ipopt is given.
  [[nodiscard]] std::int64_t jacobian_non_zeros() const { return jacobian_entries_.size(); }
  /// The same for one triangle of the Hessian.
  [[nodiscard]] std::int64_t hessian_non_zeros() const { return hessian_entries_.size(); }

  bool get_nlp_info(Index& n, Index& m, Index& in_jacobian, Index& in_hessian, IndexStyleEnum& style) override {
    error_ = nullptr;
    keep_error([&] { analyse(); });
    n = static_cast<Index>(variables.size());
    m = constraint_count_;
    in_jacobian = jacobian_entries_.size();
    in_hessian = hessian_entries_.size();
    style = C_STYLE;
    return !error_;
  }

  bool get_bounds_info(Index n, Number* x_lower, Number* x_upper, Index m, Number* g_lower, Number* g_upper) override {
    detail::ipopt::write_bounds(bounds.lower, n, x_lower);
    detail::ipopt::write_bounds(bounds.upper, n, x_upper);
    detail::ipopt::write_bounds(bounds.constraint_lower, m, g_lower);
    detail::ipopt::write_bounds(bounds.constraint_upper, m, g_upper);
    return true;
  }

  bool get_starting_point(Index /*n*/, bool wants_x, Number* x, bool wants_z, Number* z_lower, Number* z_upper,
                          Index /*m*/, bool wants_lambda, Number* lambda) override {
    if (wants_x) std::copy(variables.begin(), variables.end(), x);
    if (wants_z) std::copy(lower_multipliers.begin(), lower_multipliers.end(), z_lower);
    if (wants_z) std::copy(upper_multipliers.begin(), upper_multipliers.end(), z_upper);
    if (wants_lambda) std::copy(multipliers.begin(), multipliers.end(), lambda);
    return true;
  }

  bool eval_f(Index /*n*/, const Number* x, bool /*is_new*/, Number& value) override {
    return attempt([&] { value = at(objective_, x); });
  }

  bool eval_grad_f(Index n, const Number* x, bool /*is_new*/, Number* gradient) override {
    return attempt([&] { std::copy_n(at(gradient_, x).data(), n, gradient); });
  }

  bool eval_g(Index /*n*/, const Number* x, bool /*is_new*/, Index m, Number* values) override {
    return attempt([&] {
      const Tensor<double, dyn>& found = at(constraints_, x);
      if (found.size() != m) detail::raise<ShapeError>(site_, "{} constraints became {}", m, found.size());
      std::copy(found.begin(), found.end(), values);
    });
  }

  bool eval_jac_g(Index /*n*/, const Number* x, bool /*is_new*/, Index /*m*/, Index /*count*/, Index* rows,
                  Index* columns, Number* values) override {
    if (values != nullptr) return attempt([&] { jacobian_entries_.write_values(at(jacobian_, x), values); });
    jacobian_entries_.write_places(rows, columns);
    return true;
  }

  bool eval_h(Index /*n*/, const Number* x, bool /*is_new*/, Number factor, Index m, const Number* lambda,
              bool /*is_lambda_new*/, Index /*count*/, Index* rows, Index* columns, Number* values) override {
    if (values != nullptr)
      return attempt([&] { hessian_entries_.write_values(at(hessian_, x, factor, Multipliers(lambda, m)), values); });
    hessian_entries_.write_places(rows, columns);
    return true;
  }

  void finalize_solution(Ipopt::SolverReturn /*status*/, Index n, const Number* x, const Number* z_lower,
                         const Number* z_upper, Index m, const Number* /*g*/, const Number* lambda, Number value,
                         const Ipopt::IpoptData* /*state*/, Ipopt::IpoptCalculatedQuantities* /*quantities*/) override {
    if (error_) return;
    std::copy_n(x, n, variables.data());
    lower_multipliers.assign(z_lower, z_lower + n);
    upper_multipliers.assign(z_upper, z_upper + n);
    multipliers.assign(lambda, lambda + m);
    cost = value;
  }

 private:
  struct DenseGradient {
    template <TraceableGroup... Traced>
    constexpr auto operator()(Traced... args) const {
      return detail::densified(grad(detail::make_empty<Objective>())(args...));
    }
  };

  template <class Executor, class... Between>
  const auto& at(Executor& run, const Number* x, const Between&... between) {
    const Point point(x, variables.shape());
    return std::apply([&](const Args&... args) -> const auto& { return run(point, between..., args...); }, data);
  }

  /// Finds the sizes and the patterns, at the start.
  void analyse() {
    const std::int64_t count = at(constraints_, variables.data()).size();
    detail::ipopt::check_bounds(bounds.lower, bounds.upper, variables.size(), site_);
    detail::ipopt::check_bounds(bounds.constraint_lower, bounds.constraint_upper, count, site_);
    multipliers.resize(static_cast<std::size_t>(count));
    lower_multipliers.resize(static_cast<std::size_t>(variables.size()));
    upper_multipliers.resize(static_cast<std::size_t>(variables.size()));
    jacobian_entries_ = {at(jacobian_, variables.data()), false};
    hessian_entries_ = {at(hessian_, variables.data(), 1.0, Multipliers(multipliers.data(), count)), true};
    constraint_count_ = static_cast<Index>(count);
  }

  template <class Work>
  void keep_error(Work work) {
    try {
      work();
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  /// Outside a function's domain Ipopt tries a shorter step. Any other error ends the solve.
  template <class Work>
  bool attempt(Work work) {
    bool is_defined = true;
    keep_error([&] {
      try {
        if (!error_) work();
      } catch (const DomainError&) {
        is_defined = false;
      }
    });
    return is_defined && !error_;
  }

  detail::Site site_;
  Run<Objective> objective_;
  Run<DenseGradient> gradient_;
  Run<Flattened> constraints_;
  Run<decltype(sparse_jacobian(Flattened{}))> jacobian_;
  Run<decltype(sparse_hessian(Lagrangian{})), double, Multipliers> hessian_;
  Index constraint_count_ = 0;
  detail::ipopt::Triplets jacobian_entries_;
  detail::ipopt::Triplets hessian_entries_;
  std::exception_ptr error_;
};

/// The least `objective(x, data...)` with `x` and `constraints(x, data...)` within `bounds`. It copies its arguments.
template <Transformable Objective, Transformable Constraints, IpoptVariables Start, Data... Args>
auto ipopt_problem(Objective /*objective*/, Constraints /*constraints*/, const Start& start, IpoptBounds bounds = {},
                   Args... data) {
  static_assert(detail::check_captures_nothing<Objective>() && detail::check_captures_nothing<Constraints>());
  using Problem = IpoptProblem<Objective, Constraints, detail::leaf_access::DenseType<Start>, Args...>;
  return Ipopt::SmartPtr<Problem>(new Problem(detail::dense_copy(start), std::move(bounds),
                                              std::tuple<Args...>(std::move(data)...), {"ipopt_problem", nullptr, 0}));
}

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
