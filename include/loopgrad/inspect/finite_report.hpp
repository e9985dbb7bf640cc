// What `check_finite` found.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <loopgrad/inspect/spelling.hpp>
#include <string>
#include <vector>

namespace loopgrad {

/// Where a NaN or an infinity in a result was made. It is true if there is none.
struct FiniteReport {
  bool finite = true;
  std::string operation;            ///< such as "log", "operator/" or "argument"; empty if the place was not found
  const char* file = nullptr;       ///< null if it is not known
  int line = 0;                     ///< in a derivative too, that of the forward operation
  std::vector<std::int64_t> trips;  ///< one for each loop around it, outermost first, from 0 in the forward loop
  std::int64_t element = 0;         ///< of the operation's result, row-major
  bool in_derivative = false;       ///< whether the operation's derivative made it
  double value = 0;                 ///< what was made
  std::vector<double> operands;     ///< of the step that made it, if that works on single elements
  std::string step;                 ///< that step as text, such as "log(-1)" or "1 / 0"
  int argument = -1;                ///< for "argument", its position, counting a group's members one by one

  operator bool() const { return finite; }

  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const FiniteReport& report) {
    if (report.finite) return out << "all results are finite";
    out << detail::NumberText(report.value).c_str();
    if (report.operation.empty())
      return out << " is in the result, but not when the function runs step by step; it depends on rounding";
    if (report.argument >= 0) return out << " is in argument " << report.argument << ", element " << report.element;
    out << (report.in_derivative ? " comes from the derivative of " : " comes from ") << report.operation.c_str();
    if (report.file != nullptr) out << " at " << detail::place_text({"", report.file, report.line}).c_str();
    for (std::size_t k = 0; k < report.trips.size(); ++k)
      out << (k == 0 ? ", trip " : ", inner trip ") << report.trips[k];
    out << ", element " << report.element;
    return report.step.empty() ? out : out << ": " << report.step.c_str();
  }
};

}  // namespace loopgrad
