#pragma once

// Makes a traced function a cost function or an objective for the Ceres solver.

#include <loopgrad/prologue.inc>

#include <ceres/cost_function.h>
#include <ceres/first_order_function.h>

#include <algorithm>
#include <array>
#include <climits>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/interop/ceres_functor.hpp>
#include <loopgrad/interop/dense_copy.hpp>
#include <loopgrad/loopgrad.hpp>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail::solver {

/// Ceres holds these as consecutive doubles, so the layout must be the one that a traced function sees.
template <class A>
concept DoublesInOrder = leaf_access::Contiguous<A> && std::same_as<leaf_access::ElementType<A>, double>;

/// How many doubles there are, as Ceres counts them.
template <class A>
int count_of(const A& value, const char* what) {
  const std::int64_t count = detail::count_floating(value);
  if (count < 1 || count > INT_MAX)
    raise<ShapeError>({what, nullptr, 0}, "Ceres takes 1 to {} numbers, not {}", INT_MAX, count);
  return static_cast<int>(count);
}

/// An argument whose elements Ceres supplies, as its parameter block `Index`.
template <class A, std::size_t Index, class Axes = std::make_index_sequence<Argument<A>::rank>>
class ParameterBlock;
template <class A, std::size_t Index, std::size_t... Axes>
class ParameterBlock<A, Index, std::index_sequence<Axes...>> {
 public:
  explicit ParameterBlock(const A& example) : shape_(leaf_access::shape_of(example)) {}

  auto read(const double* const* blocks) const {
    if constexpr (sizeof...(Axes) == 0)
      return *blocks[Index];
    else
      return TensorView<const double, Argument<A>::static_extents[Axes]...>(blocks[Index], shape_);
  }

 private:
  std::array<std::int64_t, sizeof...(Axes)> shape_;
};

/// A group whose floating elements Ceres supplies, as `flatten` orders them, in its parameter block `Index`.
template <class Kept, std::size_t Index>
class ParameterGroup {
 public:
  explicit ParameterGroup(Kept example) : example_(std::move(example)) {}

  auto read(const double* const* blocks) const {
    const double* next = blocks[Index];
    return detail::map_leaves(example_, [&]<class A>(const A& leaf) {
      if constexpr (FloatingData<A>) {
        const double* const start = std::exchange(next, next + leaf_access::size_of(leaf));
        return ParameterBlock<A, 0>(leaf).read(&start);
      } else if constexpr (is_tensor<A>) {
        return TensorView(leaf);
      } else {
        return leaf;
      }
    });
  }

 private:
  Kept example_;
};

/// The types by which a user lends elements on purpose.
template <class A>
inline constexpr bool is_lent = false;
template <class T, std::size_t... Extents>
inline constexpr bool is_lent<TensorView<T, Extents...>> = true;
template <class T, std::size_t Count>
inline constexpr bool is_lent<std::span<T, Count>> = true;
template <class T>
inline constexpr bool is_lent<Opaque<T>> = true;

/// Copies the elements, because a copy of an Eigen block or expression would still refer to its source.
template <class A>
auto keep(const A& leaf) {
  if constexpr (is_lent<A> || is_sparse<A>)
    return leaf;
  else
    return detail::dense_copy(leaf);
}

/// An argument that stays as it was given.
template <class Kept>
struct Fixed {
  Kept value;

  const Kept& read(const double* const* /*blocks*/) const { return value; }
};

/// The arguments of one function, of which those at `Is` are parameter blocks, in that order.
template <class Positions, std::size_t... Is>
struct Arguments;
template <std::size_t... Positions, std::size_t... Is>
struct Arguments<std::index_sequence<Positions...>, Is...> {
  static constexpr std::size_t block_at(std::size_t position) {
    constexpr std::array blocks{Is...};
    return static_cast<std::size_t>(std::find(blocks.begin(), blocks.end(), position) - blocks.begin());
  }

  template <class A, std::size_t Index>
  static auto hold(const A& argument) {
    if constexpr (Index < sizeof...(Is) && Group<A>) {
      auto kept = detail::map_leaves(argument, [](const auto& leaf) { return detail::dense_copy(leaf); });
      return ParameterGroup<decltype(kept), Index>(std::move(kept));
    } else if constexpr (Index < sizeof...(Is)) {
      return ParameterBlock<A, Index>(argument);
    } else {
      auto kept = detail::map_leaves(argument, [](const auto& leaf) { return solver::keep(leaf); });
      return Fixed<decltype(kept)>{std::move(kept)};
    }
  }

  template <class... Args>
  static auto hold_all(const Args&... args) {
    return std::make_tuple(hold<Args, block_at(Positions)>(args)...);
  }
};

template <class F, class Held>
decltype(auto) call(F&& f, const Held& held, const double* const* blocks) {
  return std::apply([&](const auto&... argument) -> decltype(auto) { return f(argument.read(blocks)...); }, held);
}

template <class A>
void copy_out(const A& leaf, double* target) {
  if (target == nullptr) return;
  if constexpr (is_sparse<A>) {
    std::fill_n(target, leaf_access::size_of(leaf), 0.0);
    const double* row = leaf.values().data();
    for (const std::int64_t index : leaf.indices()) {
      std::copy_n(row, leaf.row_size(), target + (index * leaf.row_size()));
      row += leaf.row_size();
    }
  } else {
    std::copy_n(leaf_access::elements(leaf), leaf_access::size_of(leaf), target);
  }
}

/// Ceres takes `false` for an infeasible point. Without exceptions an error aborts, as it does everywhere.
template <class Evaluation>
bool succeeds(const Evaluation& evaluate) {
#ifdef __cpp_exceptions
  try {
    return evaluate();
  } catch (const Error&) {
    return false;
  }
#else
  return evaluate();
#endif
}

/// Each evaluation has memory of its own, so Ceres may share one of these between threads.
template <class F, class Held, std::size_t... Is>
class Residuals final : public ::ceres::CostFunction {
 public:
  template <class... Args>
  Residuals(const F& f, Held held, const Args&... args) : f_(f), held_(std::move(held)) {
    const auto given = std::tie(args...);
    *mutable_parameter_block_sizes() = {solver::count_of(std::get<Is>(given), "a parameter block")...};
    const double* const blocks[] = {leaf_access::elements(std::get<Is>(given))...};
    set_num_residuals(solver::count_of(solver::call(loopgrad::compile(f_), held_, blocks), "the residuals"));
  }

  bool Evaluate(const double* const* blocks, double* residuals, double** jacobians) const override {
    return solver::succeeds([&] {
      if (jacobians == nullptr) return store(solver::call(loopgrad::compile(f_), held_, blocks), residuals);
      const auto store_all = [&](const auto& value, const auto&... by_block) {
        if (!store(value, residuals)) return false;
        (solver::copy_out(by_block, *jacobians++), ...);
        return true;
      };
      return std::apply(store_all, solver::call(loopgrad::value_and_jacobian<Is...>(f_), held_, blocks));
    });
  }

 private:
  /// A loop can make the number of residuals depend on the parameters.
  template <class Value>
  bool store(const Value& value, double* residuals) const {
    if (leaf_access::size_of(value) != num_residuals()) return false;
    solver::copy_out(value, residuals);
    return true;
  }

  [[no_unique_address]] F f_;
  Held held_;
};

/// The executors of an objective and its gradient.
template <class F, class Held, std::size_t I>
class Evaluator {
  template <class Fn>
  static auto prepared(const Fn& fn, const Held& held, const double* parameters) {
    return solver::call([&](const auto&... args) { return loopgrad::prepare(fn, args...); }, held, &parameters);
  }

  template <class Fn>
  using ExecutorFor = decltype(prepared(std::declval<Fn>(), std::declval<Held>(), nullptr));

 public:
  void evaluate(const Held& held, const double* parameters, double* cost, double* gradient) {
    if (gradient == nullptr) {
      *cost = solver::call(value_, held, &parameters);
      return;
    }
    const auto& [value, by_parameters] = solver::call(both_, held, &parameters);
    *cost = value;
    detail::for_each_leaf(by_parameters, [&]<class A>(const A& leaf) {
      if constexpr (FloatingData<A>)
        solver::copy_out(leaf, std::exchange(gradient, gradient + leaf_access::size_of(leaf)));
    });
  }

 private:
  ExecutorFor<decltype(loopgrad::compile(std::declval<F>()))> value_;
  ExecutorFor<decltype(loopgrad::value_and_grad<I>(std::declval<F>()))> both_;
};

/// Evaluations reuse one memory. One that finds it busy on another thread takes its own.
template <class F, class Held, std::size_t I>
class Objective final : public ::ceres::FirstOrderFunction {
 public:
  template <class A>
  Objective(Held held, const A& start) : held_(std::move(held)), count_(solver::count_of(start, "a parameter block")) {
    // An error here reaches the caller with its message, as one inside the solver cannot.
    double cost = 0;
    shared_.evaluate(held_, loopgrad::flatten(start).data(), &cost, nullptr);
  }

  bool Evaluate(const double* parameters, double* cost, double* gradient) const override {
    return solver::succeeds([&] {
      if (const std::unique_lock lock(mutex_, std::try_to_lock); lock.owns_lock())
        shared_.evaluate(held_, parameters, cost, gradient);
      else
        std::make_unique<Evaluator<F, Held, I>>()->evaluate(held_, parameters, cost, gradient);
      return true;
    });
  }

  [[nodiscard]] int NumParameters() const override { return count_; }

 private:
  Held held_;
  int count_;
  mutable Evaluator<F, Held, I> shared_;
  mutable std::mutex mutex_;
};

/// A group of doubles, and perhaps of integers, which stay as they are.
template <class G>
concept GroupOfDoubles = Group<G> && ReadableGroup<G> && any_leaf<G, HoldsDoubles> && !any_leaf<G, HoldsFloats>;

template <bool TakesGroups, class... Args, std::size_t... Is>
constexpr bool check_blocks(std::index_sequence<Is...> /*positions*/) {
  constexpr bool in_range = ((Is < sizeof...(Args)) && ...);
  static_assert(in_range, "loopgrad: a parameter block's position is beyond the arguments; positions count from 0");
  if constexpr (in_range) {
    constexpr bool fit = ((DoublesInOrder<std::tuple_element_t<Is, std::tuple<Args...>>> ||
                           (TakesGroups && GroupOfDoubles<std::tuple_element_t<Is, std::tuple<Args...>>>)) &&
                          ...);
    static_assert(fit,
                  "loopgrad: a Ceres parameter block must be a double, or doubles that are contiguous and row-major; "
                  "pass a group's members as separate arguments, and a pointer as a TensorView");
    return fit;
  }
  return false;
}

template <class Output>
constexpr bool check_residuals() {
  constexpr bool fits = DoublesInOrder<Output> && (std::same_as<Output, double> || is_tensor<Output>);
  static_assert(fits,
                "loopgrad: residuals must be one double or one tensor of doubles; join several with stack or concat");
  return fits;
}

}  // namespace detail::solver

/// The residuals `f(args...)`. The arguments at `Is` give the parameter blocks' shapes, and the others are copied,
/// but for a `TensorView` or `std::span`, which is borrowed.
/// `f` is evaluated once here, and may throw; during a solve, an `Error` makes Ceres reject the step.
template <std::size_t... Is, Transformable F, Data... Args>
[[nodiscard]] std::unique_ptr<ceres::CostFunction> ceres_cost_function(const F& f, const Args&... args) {
  namespace solver = detail::solver;
  if constexpr (sizeof...(Is) == 0) {
    return loopgrad::ceres_cost_function<0>(f, args...);
  } else if constexpr (!solver::check_blocks<false, Args...>(std::index_sequence<Is...>{})) {
    return nullptr;
  } else {
    auto held = solver::Arguments<std::index_sequence_for<Args...>, Is...>::hold_all(args...);
    if constexpr (solver::check_residuals<decltype(solver::call(loopgrad::compile(f), held, nullptr))>())
      return std::make_unique<solver::Residuals<F, decltype(held), Is...>>(f, std::move(held), args...);
    else
      return nullptr;
  }
}

/// The scalar `f(args...)` as a function of argument `I`, for a `ceres::GradientProblem`. That may be a
/// group, whose parameters are those of `flatten`. Otherwise as above.
template <std::size_t I = 0, Transformable F, Data... Args>
[[nodiscard]] std::unique_ptr<ceres::FirstOrderFunction> ceres_first_order_function(const F& /*f*/,
                                                                                    const Args&... args) {
  namespace solver = detail::solver;
  if constexpr (solver::check_blocks<true, Args...>(std::index_sequence<I>{})) {
    auto held = solver::Arguments<std::index_sequence_for<Args...>, I>::hold_all(args...);
    return std::make_unique<solver::Objective<F, decltype(held), I>>(std::move(held), std::get<I>(std::tie(args...)));
  } else {
    return nullptr;
  }
}

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
