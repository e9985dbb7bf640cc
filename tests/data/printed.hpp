#pragma once

#include <sstream>
#include <string>

template <class Value>
std::string printed(const Value& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}
