// Reads the trees of a description, and spells their parts for both printers.
#pragma once

#include <loopgrad/inspect/describe.hpp>
#include <loopgrad/inspect/spelling.hpp>
#include <string>

namespace loopgrad::detail {

/// A template only so that it costs nothing until a program is printed.
template <class = void>
class Trees {
 public:
  template <class Table>
  explicit Trees(const Table& table)
      : pieces_(table.pieces), children_(table.children), names_(table.names), root_(table.root) {}

  [[nodiscard]] PieceId root() const { return root_; }
  [[nodiscard]] const Piece& at(PieceId piece) const { return pieces_[piece]; }
  [[nodiscard]] PieceId child(PieceId piece, int k) const { return children_[at(piece).children + k]; }

  [[nodiscard]] bool is(Opcode operation, PieceId piece) const {
    return at(piece).kind == PieceKind::node && at(piece).value == operation;
  }

  /// Calls `visit` with each statement of a block, which may have been cut into several.
  template <class Visit>
  void for_each_statement(PieceId block, const Visit& visit) const {
    for (int k = 0; k < at(block).count; ++k)
      if (is(code<op::Block>, child(block, k)))
        for_each_statement(child(block, k), visit);
      else
        visit(child(block, k));
  }

  [[nodiscard]] std::string expression(PieceId piece, bool nested = false) const {
    const Piece& p = at(piece);
    if (p.kind == PieceKind::ref) return prefix(p.storage) + std::to_string(p.value);
    if (p.kind == PieceKind::fixed) return std::to_string(p.value);
    if (p.kind == PieceKind::constant) return bits_text(p.type, p.value);
    if (is(code<op::List>, piece)) return "{" + joined(piece, 0, p.count) + "}";
    if (is(code<op::Input>, piece)) return expression(child(piece, 0)) + ".extent(" + expression(child(piece, 1)) + ")";
    if (is(code<op::View>, piece)) return indexed(piece);
    if (is(code<op::Neg>, piece)) return "-" + expression(child(piece, 0), true);
    if (const std::string symbol = infix_symbol(p.value); !symbol.empty()) {
      const std::string text = expression(child(piece, 0), true) + symbol + expression(child(piece, 1), true);
      return nested ? "(" + text + ")" : text;
    }
    const auto operation = static_cast<int>(p.value);
    if ((operations[operation].traits & trait::update) != 0U)
      return operation_name(operation) + "(" + indexed(piece) + ", " + joined(piece, 2, p.count - 1) + ")";
    if ((operations[operation].traits & trait::typed) != 0U)
      return operation_name(operation) + "<" + type_name(at(child(piece, 0)).type) + ">(" + joined(piece, 1, p.count) +
             ")";
    return operation_name(operation) + "(" + joined(piece, 0, p.count) + ")";
  }

  /// "v3: float[dyn, 64]"
  [[nodiscard]] std::string declaration(PieceId ref) const {
    std::string text = expression(ref) + ": " + type_name(at(ref).type);
    const PieceId extents = names_[at(ref).value].extents;
    for (int k = 0; k < at(extents).count; ++k)
      text += (k == 0 ? "[" : ", ") + (at(child(extents, k)).value < 0 ? "dyn" : expression(child(extents, k)));
    return at(extents).count == 0 ? text : text + "]";
  }

  /// "model.cpp:12", or nothing.
  [[nodiscard]] std::string source(PieceId ref) const { return place_text(names_[at(ref).value].site); }

  [[nodiscard]] std::string loop_heading(PieceId loop) const {
    const Piece& count = at(child(loop, 1));
    std::string text = "loop " + expression(child(loop, 0));
    if (count.kind != PieceKind::constant || count.value != INT64_MAX) text += " < " + expression(child(loop, 1), true);
    return at(child(loop, 2)).kind == PieceKind::constant && at(child(loop, 2)).value != 0
               ? text
               : text + " while " + expression(child(loop, 2));
  }

  [[nodiscard]] std::string joined(PieceId piece, int begin, int end) const {
    std::string text;
    for (int k = begin; k < end; ++k) text += (k == begin ? "" : ", ") + expression(child(piece, k));
    return text;
  }

 private:
  /// "x[v2, i]": the letters run over the axes of the value that is read or written.
  [[nodiscard]] std::string indexed(PieceId piece) const {
    // The list begins with a guard.
    const PieceId starts = child(piece, op::View::starts);
    IndexMap map{.rank = at(starts).count - 1};
    PackedMap::unpack(at(child(piece, at(piece).count - 1)).value, map);
    std::string text = expression(child(piece, op::View::base), true);
    for (int axis = 0; axis < map.rank; ++axis) {
      const std::string start = expression(child(starts, 1 + axis));
      const std::string letter(1, static_cast<char>('i' + map.driver[axis]));
      text += axis == 0 ? "[" : ", ";
      text += map.driver[axis] == IndexMap::fixed   ? start
              : start == "0" && !map.reversed[axis] ? letter
                                                    : start + (map.reversed[axis] ? " - " : " + ") + letter;
    }
    return map.rank == 0 ? text : text + "]";
  }

  static const char* prefix(Storage storage) {
    if (storage == Storage::input_scalar || storage == Storage::input_tensor) return "arg";
    return storage == Storage::table ? "table" : "v";
  }

  static const char* type_name(Type type) {
    constexpr const char* names[] = {"call",  "bool",   "int32",       "int64",
                                     "float", "double", "float lanes", "double lanes"};
    return names[static_cast<int>(type)];
  }

  const Piece* pieces_;
  const PieceId* children_;
  const NameNote* names_;
  PieceId root_;
};

}  // namespace loopgrad::detail
