// What a gradient check found, printed at run time or in a compile error.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <loopgrad/config.hpp>

namespace loopgrad {

/// The worst comparison of a gradient check.
struct GradientReport {
  bool passed = true;
  int order = 1;              ///< of the derivative
  int argument = 0;           ///< its position
  int member = 0;             ///< within a group, counting its scalars and tensors from the left
  std::int64_t element = 0;   ///< row-major
  std::int64_t elements = 0;  ///< how many, from `element` on, moved together; 1 in a failure
  double derived = 0;
  double numerical = 0;
  double tolerance = 0;         ///< how far apart the two may be
  bool value_is_finite = true;  ///< if not, the check fails, and says nothing about the derivative

  constexpr operator bool() const { return passed; }

  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const GradientReport& report) {
    if (!report.value_is_finite)
      return out << "the value is NaN, infinite or too large to take differences of; check_finite finds where a NaN or "
                    "an infinity was made";
    out << (report.order == 1 ? "the gradient " : "the second derivative ") << (report.passed ? "agrees" : "is wrong");
    if (report.elements == 0) return out << ": there are no elements to check";
    out << (report.passed ? "; worst at argument " : " at argument ") << report.argument;
    if (report.member != 0) out << ", member " << report.member;
    out << (report.elements == 1 ? ", element " : ", along elements ") << report.element;
    if (report.elements != 1) out << " to " << report.element + report.elements - 1;
    const auto precision = out.precision(10);
    out << ": derived " << report.derived << ", finite differences " << report.numerical;
    out.precision(2);
    out << ", tolerance " << report.tolerance;
    out.precision(precision);
    return out;
  }
};

/// Compilers print these names beside their values.
namespace detail::at {

struct Order {
  int value;
};
struct Argument {
  int value;
};
struct Member {
  int value;
};
struct Element {
  std::int64_t value;
};
struct Derived {
  double value;
};
struct Numerical {
  double value;
};

template <bool Passed, bool ValueIsFinite, auto... Facts>
struct Report {
  static_assert(ValueIsFinite,
                "loopgrad: the function's value is NaN, infinite or too large, so its derivative cannot be checked; "
                "call check_finite at run time");
  static_assert(Passed || !ValueIsFinite,
                "loopgrad: the derivative differs from finite differences; Report<...> beside this line shows the "
                "argument, the element and both numbers");
  static constexpr bool shown = true;
};

}  // namespace detail::at

/// For `static_assert(explained<check_gradient(f, args...)>)`, whose error shows the report.
template <GradientReport R>
inline constexpr bool explained =
    detail::at::Report<R.passed, R.value_is_finite, detail::at::Order{R.order}, detail::at::Argument{R.argument},
                       detail::at::Member{R.member}, detail::at::Element{R.element}, detail::at::Derived{R.derived},
                       detail::at::Numerical{R.numerical}>::shown;

}  // namespace loopgrad
