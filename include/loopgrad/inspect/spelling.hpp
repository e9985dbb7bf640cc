// How listings and reports spell operations, numbers and places. These are templates so that a program which prints
// nothing compiles none of them.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/ir/element_type.hpp>
#include <loopgrad/runtime/number_text.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace loopgrad::detail {

/// The tag's name, in lower case: "add_into".
template <class Text = std::string>
Text operation_name(Int operation) {
  Text text;
  for (const char letter : std::string_view(operations[operation].name)) {
    const bool is_capital = letter >= 'A' && letter <= 'Z';
    if (is_capital && !text.empty()) text += '_';
    text += is_capital ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return text;
}

/// " + ", or nothing for an operation that is written as a function.
template <class Text = std::string>
Text infix_symbol(Int operation) {
  struct Symbol {
    Opcode operation;
    const char* text;
  };
  constexpr Symbol symbols[] = {{code<op::Add>, " + "},        {code<op::Sub>, " - "},    {code<op::Mul>, " * "},
                                {code<op::Div>, " / "},        {code<op::Mod>, " % "},    {code<op::Less>, " < "},
                                {code<op::LessEqual>, " <= "}, {code<op::Equal>, " == "}, {code<op::NotEqual>, " != "},
                                {code<op::And>, " && "},       {code<op::Or>, " || "}};
  for (const auto& [known, symbol] : symbols)
    if (known == operation) return symbol;
  return {};
}

/// A number as tables hold it.
template <class Text = std::string>
Text bits_text(Type type, Int bits) {
  if (type == Type::float64) return NumberText(from_bits<double>(bits)).c_str();
  if (type == Type::float32) return NumberText(from_bits<float>(bits)).c_str();
  return type == Type::boolean ? NumberText(bits != 0).c_str() : NumberText(bits).c_str();
}

/// "model.cpp:12", or nothing.
template <class Text = std::string>
Text place_text(const Site& site) {
  if (site.file == nullptr) return {};
  const std::string_view path = site.file;
  return Text(path.substr(path.rfind('/') + 1)) + ":" + NumberText(site.line).c_str();
}

}  // namespace loopgrad::detail
