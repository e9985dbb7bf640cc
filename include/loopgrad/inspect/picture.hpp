// Prints a description for Graphviz: a box for each named value, and a cluster for each loop and branch.
#pragma once

#include <loopgrad/inspect/listing.hpp>
#include <string>
#include <string_view>

namespace loopgrad::detail {

/// Text as it must stand between Graphviz's quotes. Lines are flush left, and long ones break at a space.
inline std::string dot_label(std::string_view text) {
  constexpr int line_width = 44;
  std::string label;
  int column = 0;
  for (const char letter : text) {
    if (letter == '\n' || (letter == ' ' && column > line_width)) {
      label += letter == '\n' ? "\\l" : "\\l    ";
      column = 0;
      continue;
    }
    if (letter == '"' || letter == '\\') label += '\\';
    label += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
    if (letter == '&') label += "amp;";
    ++column;
  }
  return label + "\\l";
}

template <class List = Operations>
class Picture : Listing<List> {
  using Base = Listing<List>;
  using Base::at;
  using Base::child;
  using Base::expression;

 public:
  using Base::Base;

  [[nodiscard]] std::string text() {
    block(this->root(), 0);
    return "strict digraph program {\n"
           "graph [fontname=Helvetica, fontsize=11, labeljust=l, nodesep=0.25, ranksep=0.35]\n"
           "node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica, fontsize=10]\n"
           "edge [color=gray40, arrowsize=0.6]\n" +
           arguments_ + boxes_ + edges_ + "}\n";
  }

 private:
  void box(const std::string& id, const std::string& label, const char* colour) {
    boxes_ += id + " [label=\"" + dot_label(label) + "\", fillcolor=" + colour + "]\n";
  }

  [[nodiscard]] std::string with_source(int ref) const {
    return this->declaration(ref) + (this->source(ref).empty() ? "" : "   " + this->source(ref));
  }

  /// An arrow from each name in a tree.
  void arrows(int piece, const std::string& to, const char* style = "") {
    if (at(piece).kind == PieceKind::node)
      for (int k = 0; k < at(piece).count; ++k) arrows(child(piece, k), to, style);
    if (at(piece).kind != PieceKind::ref || at(piece).storage == Storage::table) return;
    const std::string from = expression(piece);
    const std::string oval = from + " [shape=ellipse, fillcolor=lightblue]\n";
    if (from.starts_with("arg") && arguments_.find(oval) == std::string::npos) arguments_ += oval;
    edges_ += from + " -> " + to + style + "\n";
  }

  void open_cluster(const std::string& label, const char* colour) {
    boxes_ += "subgraph cluster" + std::to_string(clusters_++) + " {\nlabel=\"" + dot_label(label) +
              "\"; style=\"rounded,filled\"; fillcolor=" + colour + "\n";
  }

  void loop(int piece) {
    const int counter = child(piece, 0);
    open_cluster(this->loop_heading(piece) + "   " + this->source(counter), "lightyellow");
    box(expression(counter), expression(counter) + ": trip", "khaki");
    arrows(child(piece, 1), expression(counter));
    arrows(child(piece, 2), expression(counter));
    const int states = child(piece, 3);
    for (int k = 0; k < at(states).count; ++k) {
      const int name = child(child(states, k), 0);
      const int initial = child(child(states, k), 1);
      box(expression(name), "state " + this->declaration(name) + "\nfrom " + expression(initial), "khaki");
      arrows(initial, expression(name));
    }
    block(child(piece, 4), states);
    boxes_ += "}\n";
  }

  /// A program's results, or what goes round to a loop's `states`.
  void results(int list, int states) {
    for (int k = 0; k < at(list).count; ++k) {
      const std::string state = states == 0 ? "" : expression(child(child(states, k), 0));
      const std::string id = states == 0 ? "result" + std::to_string(k) : "next_" + state;
      box(id, (states == 0 ? "result " + std::to_string(k) : "next " + state) + " = " + expression(child(list, k)),
          states == 0 ? "palegreen" : "white");
      arrows(child(list, k), id);
      if (states != 0) edges_ += id + " -> " + state + " [style=dashed, constraint=false]\n";
    }
  }

  void block(int piece, int states) {
    this->for_each_statement(piece, [&](int statement) {
      if (this->template is<op::While>(statement)) return loop(statement);
      if (this->template is<op::List>(statement)) return results(statement, states);
      if (this->template is<op::Assign>(statement)) {
        const int name = child(statement, 0);
        box(expression(name), with_source(name) + "\n" + expression(child(statement, 1)), "white");
        return arrows(child(statement, 1), expression(name));
      }
      for (int branch = 1; branch <= 2; ++branch) {
        open_cluster((branch == 1 ? "if " : "unless ") + expression(child(statement, 0)), "lavender");
        block(child(statement, branch), 0);
        boxes_ += "}\n";
      }
    });
  }

  std::string arguments_;
  std::string boxes_;
  std::string edges_;
  int clusters_ = 0;
};

}  // namespace loopgrad::detail
