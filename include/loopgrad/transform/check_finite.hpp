// `check_finite`: runs a function, and interprets it only if a result is not finite.
#pragma once

#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/inspect/origins.hpp>
#include <loopgrad/transform/sparse_jacobian.hpp>
#include <loopgrad/transform/unit.hpp>
#include <type_traits>
#include <vector>

namespace loopgrad {
namespace detail {

namespace pass {

/// `Derive`, with marks on the derivatives. `Opcodes` only delays the rules' instantiation.
template <class Call, class Opcodes = GraphOpcodes>
struct DeriveMarked {
  static consteval Graph run() { return derive_graph<Marked<Opcodes>>(result_of<Call>()); }
};

template <class Derived>
struct Lower {
  static consteval Graph run() { return interpreter::runnable(result_of<Derived>()); }
};

}  // namespace pass

/// Notes the first element of a result that is not finite.
template <class Result, class Report>
void scan_result(const Result& result, Report& report) {
  if constexpr (std::is_arithmetic_v<Result>) {
    if (!report.finite || interpreter::is_finite(type_of<Result>, to_bits(result))) return;
    report.finite = false;
    report.value = static_cast<double>(result);
  } else if constexpr (Group<Result>) {
    detail::unpack_group(result, [&](const auto&... member) { (detail::scan_result(member, report), ...); });
  } else if constexpr (requires { result.values(); }) {
    detail::scan_result(result.values(), report);
  } else {
    for (const auto& element : result) detail::scan_result(element, report);
  }
}

template <class Inlined, class... Traced>
consteval bool check_interpretable() {
  using Call = pass::Record<Inlined, Traced...>;
  if constexpr (check_traces<Inlined, Traced...>())
    return check_pass<outcome<Call>.is_large, pass::DeriveMarked<Call>>();
  else
    return false;
}

template <class Body, class Report, class... Args>
void explain_result([[maybe_unused]] Report& report, [[maybe_unused]] const Args&... args) {
  using Inlined = BodyOn<WithUnitsInline<Body>, Args...>;
  if constexpr (check_interpretable<Inlined, TracedArgument<Args>...>()) {
    using Call = pass::Record<Inlined, TracedArgument<Args>...>;
    Machine<Plan<BodyOn<Body, Args...>, TracedArgument<Args>...>> machine;
    const auto inputs = machine.template read<TracedArgument<Args>...>(args...);
    const interpreter::InputBanks banks = detail::banks_of(inputs);
    const interpreter::Script script =
        interpreter::script_of<Interpretable<Call, pass::Lower<pass::DeriveMarked<Call>>>>();
    interpreter::OriginFinder<Report>(script, banks).explain(report);
  }
}

}  // namespace detail

/// Runs `fn`, which is `compile(f)`, `grad(f)` or any other transformation, and finds where a NaN or an infinity in its
/// result was made. The report is true if there is none.
template <Transformable F, class... Args>
[[nodiscard]] FiniteReport check_finite(const F& /*fn*/, const Args&... args) {
  using Body = typename detail::Unwrapped<F>::type;
  FiniteReport report;
  if constexpr (detail::check_captures_nothing<F>() && detail::check_data<Args...>()) {
    using Planned = detail::BodyOn<Body, Args...>;
    if constexpr (detail::can_plan<Planned, detail::TracedArgument<Args>...>()) {
      detail::scan_result(detail::run_once<Planned>(args...), report);
      if (!report) detail::explain_result<Body>(report, args...);
    }
  }
  return report;
}

/// The same for `sparse_jacobian` and `sparse_hessian`.
template <class F, std::size_t I, bool IsHessian, class... Args>
[[nodiscard]] FiniteReport check_finite(const detail::sparsity::SparseFunction<F, I, IsHessian>& fn,
                                        const Args&... args) {
  namespace sparsity = detail::sparsity;
  FiniteReport report;
  if constexpr (sparsity::SparseFunction<F, I, IsHessian>::template check_arguments<Args...>()) {
    const auto matrix = fn(args...);
    detail::scan_result(matrix, report);
    if (report) return report;
    // Every entry reaches the product with a vector of ones.
    const std::vector ones(static_cast<std::size_t>(matrix.columns()),
                           std::remove_cvref_t<decltype(matrix.values()[0])>{1});
    detail::explain_result<sparsity::FlatProduct<F, I, sparsity::Side::right>>(report, args..., ones);
  }
  return report;
}

}  // namespace loopgrad
