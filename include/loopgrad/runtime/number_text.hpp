// A number as `print`, listings and reports show it.
#pragma once

#include <concepts>
#include <cstdio>
#include <loopgrad/config.hpp>

namespace loopgrad::detail {

class NumberText {
 public:
  template <class T>
  explicit NumberText(T number) {
    if constexpr (std::same_as<T, bool>)
      write("%s", number ? "true" : "false");
    else if constexpr (std::integral<T>)
      write("%lld", static_cast<long long>(number));
    else if (__builtin_isnan(number))  // its sign means nothing
      write("%s", "nan");
    else
      write(std::same_as<T, float> ? "%.7g" : "%.15g", static_cast<double>(number));
  }

  [[nodiscard]] const char* c_str() const { return characters_; }

 private:
  template <class T>
  void write(const char* format, T value) {
    static_cast<void>(std::snprintf(characters_, sizeof characters_, format, value));
  }

  char characters_[32]{};
};

}  // namespace loopgrad::detail
