// Sparse Jacobians and Hessians. The folder sparsity/ finds and colours their patterns when the program runs.
#pragma once

#include <cstdint>
#include <loopgrad/data/sparse_matrix.hpp>
#include <loopgrad/transform/flat_products.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail::sparsity {

struct ExecutorAccess;

/// What stands for the products from the left in a symmetric matrix.
struct SameProduct {};

}  // namespace detail::sparsity

inline namespace LOOPGRAD_BUILD {

/// As `Executor`, for `sparse_jacobian` and `sparse_hessian`. It keeps the pattern for as long as that holds.
template <class F, std::size_t I, bool IsHessian, class... Traced>
class SparseExecutor {
  using Argument = std::tuple_element_t<I, std::tuple<Traced...>>;
  using T = detail::sparsity::EntryType<Argument>;
  using Side = detail::sparsity::Side;
  template <Side From>
  using Product = detail::sparsity::CompiledProduct<T, detail::sparsity::FlatProduct<F, I, From>, Traced...>;

 public:
  using result_type = SparseMatrix<T>;

  /// The result is valid until the next call ends.
  template <class... Args>
  const result_type& operator()(const Args&... args) {
    return run(args...);
  }

  /// As `Executor::set_threads`, for each product.
  void set_threads(int count) {
    if (count < 1) detail::raise<LimitError>({"set_threads", nullptr, 0}, "{} threads are fewer than 1", count);
    right_.machine.memory.threads = count;
    left().machine.memory.threads = count;
  }

  /// The most that the pattern may take, and that loops may keep; going past it throws `LimitError`.
  template <detail::Integer Bytes>
  void set_memory_limit(Bytes bytes) {
    counter_.set_memory_limit(bytes);
    assembler_.memory_limit = std::cmp_greater(bytes, INT64_MAX) ? INT64_MAX : static_cast<std::int64_t>(bytes);
    right_.machine.memory.memory_limit = assembler_.memory_limit;
    left().machine.memory.memory_limit = assembler_.memory_limit;
  }

  /// How many products with a vector the last call took for its values.
  [[nodiscard]] std::int64_t colours() const { return assembler_.colours(); }

  /// How many times it has found a pattern.
  [[nodiscard]] std::int64_t patterns_found() const { return assembler_.patterns_found; }

 private:
  friend struct detail::sparsity::ExecutorAccess;

  auto& left() {
    if constexpr (IsHessian)
      return right_;
    else
      return left_;
  }

  template <class... Args>
  result_type& run(const Args&... args) {
    constexpr bool fits = detail::can_bind<std::tuple<Traced...>, std::tuple<const Args&...>>;
    static_assert(fits,
                  "loopgrad: an executor takes the element types, ranks and static extents that it was prepared with; "
                  "prepare another for these arguments");
    if constexpr (fits) {
      right_.bind(counter_(std::get<I>(std::tie(args...))), args...);
      [[maybe_unused]] const std::int64_t rows = assembler_.prepare(right_);
      if constexpr (!IsHessian) left_.bind(rows, args...);
    }
    return assembler_.assemble(right_, left());
  }

  Executor<detail::sparsity::FloatingCount, Argument> counter_;
  Product<Side::right> right_;
  std::conditional_t<IsHessian, detail::sparsity::SameProduct, Product<Side::left>> left_;
  detail::sparsity::Assembler<T> assembler_{IsHessian ? "sparse_hessian" : "sparse_jacobian", IsHessian};
};

}  // namespace LOOPGRAD_BUILD

namespace detail::sparsity {

struct ExecutorAccess {
  template <class Run, class... Args>
  static auto take_result(Run& executor, const Args&... args) {
    return std::move(executor.run(args...));
  }

  /// Makes one pattern serve for all floating data.
  template <class Run>
  static void cover_all_data(Run& executor) {
    executor.assembler_.covers_all_data = true;
  }
};

/// The Jacobian of `F`, which for a Hessian is a gradient.
template <class F, std::size_t I, bool IsHessian>
class SparseFunction {
  template <class... Traced>
  static consteval bool check_plans() {
    if constexpr (check_derivative<F, Traced...>(Positions<I>{})) {
      using Seed = Expr<EntryType<std::tuple_element_t<I, std::tuple<Traced...>>>, dyn>;
      if constexpr (can_plan<FlatProduct<F, I, Side::right>, Traced..., Seed>())
        return can_plan<FlatProduct<F, I, IsHessian ? Side::right : Side::left>, Traced..., Seed>();
    }
    return false;
  }

 public:
  template <class... Args>
  static consteval bool check_arguments() {
    constexpr bool is_traced = (has_traced<Args> || ...);
    static_assert(!is_traced,
                  "loopgrad: sparse_jacobian and sparse_hessian take data; inside a traced function use jacobian, "
                  "hessian, jvp or hvp");
    if constexpr (is_traced)
      return false;
    else if constexpr (!check_captures_nothing<F>() || !check_data<Args...>())
      return false;
    else
      return check_plans<TracedArgument<Args>...>();
  }

  template <class... Args>
  auto operator()(const Args&... args) const {
    if constexpr (check_arguments<Args...>()) {
      SparseExecutor<F, I, IsHessian, TracedArgument<Args>...> executor;
      return ExecutorAccess::take_result(executor, args...);
    } else {
      return Failed{};
    }
  }
};

}  // namespace detail::sparsity

inline namespace LOOPGRAD_BUILD {

/// An executor for a sparse Jacobian or Hessian on arguments like these. Only their types matter.
template <class F, std::size_t I, bool IsHessian, class... Args>
auto prepare(const detail::sparsity::SparseFunction<F, I, IsHessian>& /*fn*/, const Args&... /*args*/) {
  if constexpr (detail::sparsity::SparseFunction<F, I, IsHessian>::template check_arguments<Args...>())
    return SparseExecutor<F, I, IsHessian, detail::TracedArgument<Args>...>();
  else
    return [](const auto&... /*arguments*/) { return detail::Failed{}; };
}

}  // namespace LOOPGRAD_BUILD

/// The Jacobian with respect to argument `I` as a `SparseMatrix`, with a row for each floating number of the result
/// and a column for each of the argument.
template <std::size_t I = 0, Transformable F>
constexpr auto sparse_jacobian(F /*f*/) {
  return detail::sparsity::SparseFunction<F, I, false>();
}

/// The Hessian of a scalar function with respect to argument `I` as a `SparseMatrix`, with both triangles.
template <std::size_t I = 0, Transformable F>
constexpr auto sparse_hessian(F /*f*/) {
  return detail::sparsity::SparseFunction<detail::Grad<F, detail::Positions<I>, false>, I, true>();
}

}  // namespace loopgrad
