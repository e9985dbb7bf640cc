// Prints a description as a listing.
#pragma once

#include <loopgrad/inspect/trees.hpp>
#include <string>

namespace loopgrad::detail {

template <class Delayed>
std::string list_block(const Trees<Delayed>& trees, PieceId block, const std::string& indent, const char* result_word) {
  const auto comment = [&](PieceId ref) {
    return trees.source(ref).empty() ? "\n" : "  // " + trees.source(ref) + "\n";
  };
  const auto definition = [&](PieceId pair) {
    return trees.declaration(trees.child(pair, 0)) + " = " + trees.expression(trees.child(pair, 1));
  };
  const std::string inner = indent + "  ";
  std::string text;
  trees.for_each_statement(block, [&](PieceId statement) {
    const auto part = [&](int k) { return trees.child(statement, k); };
    if (trees.is(code<op::While>, statement)) {
      text += indent + trees.loop_heading(statement) + " {" + comment(part(0));
      for (int k = 0; k < trees.at(part(3)).count; ++k)
        text += inner + "state " + definition(trees.child(part(3), k)) + "\n";
      text += list_block(trees, part(4), inner, "next") + indent + "}\n";
    } else if (trees.is(code<op::Cond>, statement)) {
      text += indent + "if " + trees.expression(part(0)) + " {\n" + list_block(trees, part(1), inner, "") + indent +
              "} else {\n" + list_block(trees, part(2), inner, "") + indent + "}\n";
    } else if (trees.is(code<op::Assign>, statement)) {
      text += indent + definition(statement) + comment(part(0));
    } else if (trees.at(statement).count > 0) {
      text += indent + result_word + " " + trees.joined(statement, 0, trees.at(statement).count) + "\n";
    }
  });
  return text;
}

template <class Delayed>
std::string listing_of(const Trees<Delayed>& trees) {
  return list_block(trees, trees.root(), "", "return");
}

}  // namespace loopgrad::detail
