// Prints a description as a listing.
#pragma once

#include <array>
#include <cstdio>
#include <cstdlib>
#include <loopgrad/inspect/describe.hpp>
#include <loopgrad/ir/index_map.hpp>
#include <string>
#include <string_view>

namespace loopgrad::detail {

template <class Op>
constexpr const char* signature_naming() {
  return __PRETTY_FUNCTION__;
}

template <class... Ops>
constexpr std::array<const char*, sizeof...(Ops)> signatures_of(boost::hana::experimental::types<Ops...> /*list*/) {
  return {signature_naming<Ops>()...};
}

/// A template only so that it costs nothing until a program is printed.
template <class List = Operations>
class Listing {
 public:
  template <class Table>
  explicit Listing(const Table& table)
      : pieces_(table.pieces), children_(table.children), names_(table.names), root_(table.root) {}

  [[nodiscard]] std::string text() const { return block(root_, "", "return"); }

 protected:
  [[nodiscard]] int root() const { return root_; }
  [[nodiscard]] const Piece& at(int piece) const { return pieces_[piece]; }
  [[nodiscard]] int child(int piece, int k) const { return children_[at(piece).children + k]; }

  template <class Op>
  [[nodiscard]] bool is(int piece) const {
    return at(piece).kind == PieceKind::node && at(piece).value == code<Op>;
  }

  /// Calls `visit` with each statement of a block, which may have been cut into several.
  template <class Visit>
  void for_each_statement(int piece, const Visit& visit) const {
    for (int k = 0; k < at(piece).count; ++k)
      is<op::Block>(child(piece, k)) ? for_each_statement(child(piece, k), visit) : visit(child(piece, k));
  }

  [[nodiscard]] std::string expression(int piece, bool nested = false) const {
    const Piece& p = at(piece);
    if (p.kind == PieceKind::ref) return prefix(p.storage) + std::to_string(p.value);
    if (p.kind == PieceKind::fixed) return std::to_string(p.value);
    if (p.kind == PieceKind::constant) return number(p);
    if (is<op::List>(piece)) return "{" + joined(piece, 0, p.count) + "}";
    if (is<op::Input>(piece)) return expression(child(piece, 0)) + ".extent(" + expression(child(piece, 1)) + ")";
    if (is<op::View>(piece)) return indexed(piece);
    if (is<op::Neg>(piece)) return "-" + expression(child(piece, 0), true);
    if (const std::string symbol = infix(p.value); !symbol.empty()) {
      const std::string text = expression(child(piece, 0), true) + symbol + expression(child(piece, 1), true);
      return nested ? "(" + text + ")" : text;
    }
    const auto operation = static_cast<int>(p.value);
    if (has_trait(operation, trait::update))
      return name(operation) + "(" + indexed(piece) + ", " + joined(piece, 2, p.count - 1) + ")";
    if (has_trait(operation, trait::typed))
      return name(operation) + "<" + type_name(at(child(piece, 0)).type) + ">(" + joined(piece, 1, p.count) + ")";
    return name(operation) + "(" + joined(piece, 0, p.count) + ")";
  }

  /// "v3: float[dyn, 64]"
  [[nodiscard]] std::string declaration(int ref) const {
    std::string text = expression(ref) + ": " + type_name(at(ref).type);
    const int extents = names_[at(ref).value].extents;
    for (int k = 0; k < at(extents).count; ++k)
      text += (k == 0 ? "[" : ", ") + (at(child(extents, k)).value < 0 ? "dyn" : expression(child(extents, k)));
    return at(extents).count == 0 ? text : text + "]";
  }

  /// "model.cpp:12", or nothing.
  [[nodiscard]] std::string source(int ref) const {
    const Site& site = names_[at(ref).value].site;
    if (site.file == nullptr) return {};
    const std::string_view path = site.file;
    return std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(site.line);
  }

  [[nodiscard]] std::string loop_heading(int loop) const {
    const Piece& count = at(child(loop, 1));
    std::string text = "loop " + expression(child(loop, 0));
    if (count.kind != PieceKind::constant || count.value != INT64_MAX) text += " < " + expression(child(loop, 1), true);
    return at(child(loop, 2)).kind == PieceKind::constant && at(child(loop, 2)).value != 0
               ? text
               : text + " while " + expression(child(loop, 2));
  }

 private:
  [[nodiscard]] std::string block(int piece, const std::string& indent, const char* result_word) const {
    std::string text;
    for_each_statement(piece, [&](int statement) {
      if (is<op::While>(statement)) {
        text += indent + loop_heading(statement) + " {" + comment(child(statement, 0));
        for (int states = child(statement, 3), k = 0; k < at(states).count; ++k)
          text += indent + "  state " + declaration(child(child(states, k), 0)) + " = " +
                  expression(child(child(states, k), 1)) + "\n";
        text += block(child(statement, 4), indent + "  ", "next") + indent + "}\n";
      } else if (is<op::Cond>(statement)) {
        text += indent + "if " + expression(child(statement, 0)) + " {\n" +
                block(child(statement, 1), indent + "  ", "") + indent + "} else {\n" +
                block(child(statement, 2), indent + "  ", "") + indent + "}\n";
      } else if (is<op::Assign>(statement)) {
        text += indent + declaration(child(statement, 0)) + " = " + expression(child(statement, 1)) +
                comment(child(statement, 0));
      } else if (at(statement).count > 0) {
        text += indent + result_word + " " + joined(statement, 0, at(statement).count) + "\n";
      }
    });
    return text;
  }

  [[nodiscard]] std::string comment(int ref) const { return source(ref).empty() ? "\n" : "  // " + source(ref) + "\n"; }

  [[nodiscard]] std::string joined(int piece, int begin, int end) const {
    std::string text;
    for (int k = begin; k < end; ++k) text += (k == begin ? "" : ", ") + expression(child(piece, k));
    return text;
  }

  /// "x[v2, i]": the letters run over the axes of the value that is read or written.
  [[nodiscard]] std::string indexed(int piece) const {
    const int starts = child(piece, 1);
    if (at(starts).count == 1) return expression(child(piece, 0), true);
    Int bits = at(child(piece, at(piece).count - 1)).value;
    std::string text = expression(child(piece, 0), true) + "[";
    // The list begins with a guard.
    for (int k = 1; k < at(starts).count; ++k, bits >>= bits_per_axis) {
      const auto driver = static_cast<int>(bits & (reversed_bit - 1)) - 1;
      const bool reversed = (bits & reversed_bit) != 0;
      const std::string start = expression(child(starts, k));
      const std::string letter(1, static_cast<char>('i' + driver));
      text += k == 1 ? "" : ", ";
      text += driver == IndexMap::fixed   ? start
              : start == "0" && !reversed ? letter
                                          : start + (reversed ? " - " : " + ") + letter;
    }
    return text + "]";
  }

  static const char* prefix(Storage storage) {
    if (storage == Storage::input_scalar || storage == Storage::input_tensor) return "arg";
    return storage == Storage::table ? "table" : "v";
  }

  static const char* type_name(Type type) {
    constexpr const char* names[] = {"none", "bool", "int32", "int64", "float", "double"};
    return names[static_cast<int>(type)];
  }

  static std::string number(const Piece& p) {
    if (p.type == Type::boolean) return p.value != 0 ? "true" : "false";
    if (!is_real(p.type)) return std::to_string(p.value);
    char digits[32];
    static_cast<void>(
        std::snprintf(digits, sizeof digits, "%.*g", p.type == Type::float32 ? 7 : 15, from_bits<double>(p.value)));
    return digits;
  }

  static const char* infix(Int operation) {
    constexpr std::pair<int, const char*> symbols[] = {
        {code<op::Add>, " + "},       {code<op::Sub>, " - "},  {code<op::Mul>, " * "},        {code<op::Div>, " / "},
        {code<op::Mod>, " % "},       {code<op::Less>, " < "}, {code<op::LessEqual>, " <= "}, {code<op::Equal>, " == "},
        {code<op::NotEqual>, " != "}, {code<op::And>, " && "}, {code<op::Or>, " || "}};
    for (const auto& [known, symbol] : symbols)
      if (known == operation) return symbol;
    return "";
  }

  /// The tag's name, in lower case: "add_into".
  static std::string name(int operation) {
    std::string_view tag = signatures_of(List{})[static_cast<std::size_t>(operation)];
    tag.remove_prefix(tag.rfind("op::") + 4);
    std::string text;
    for (const char letter : tag.substr(0, tag.find_first_of("];"))) {
      const bool is_capital = letter >= 'A' && letter <= 'Z';
      if (is_capital && !text.empty()) text += '_';
      text += is_capital ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return text;
  }

  const Piece* pieces_;
  const int* children_;
  const NameNote* names_;
  int root_;
};

}  // namespace loopgrad::detail
