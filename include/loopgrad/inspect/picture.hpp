// Prints a description for Graphviz: a box for each named value, and a cluster for each loop and branch.
#pragma once

#include <loopgrad/inspect/trees.hpp>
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

template <class Delayed>
class Picture {
 public:
  explicit Picture(const Trees<Delayed>& trees) : trees_(trees) {}

  [[nodiscard]] std::string text() {
    block(trees_.root(), no_piece);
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

  [[nodiscard]] std::string with_source(PieceId ref) const {
    return trees_.declaration(ref) + (trees_.source(ref).empty() ? "" : "   " + trees_.source(ref));
  }

  /// An arrow from each name in a tree.
  void arrows(PieceId piece, const std::string& to, const char* style = "") {
    if (trees_.at(piece).kind == PieceKind::node)
      for (int k = 0; k < trees_.at(piece).count; ++k) arrows(trees_.child(piece, k), to, style);
    if (trees_.at(piece).kind != PieceKind::ref || trees_.at(piece).storage == Storage::table) return;
    const std::string from = trees_.expression(piece);
    const std::string oval = from + " [shape=ellipse, fillcolor=lightblue]\n";
    if (from.starts_with("arg") && arguments_.find(oval) == std::string::npos) arguments_ += oval;
    edges_ += from + " -> " + to + style + "\n";
  }

  void open_cluster(const std::string& label, const char* colour) {
    boxes_ += "subgraph cluster" + std::to_string(clusters_++) + " {\nlabel=\"" + dot_label(label) +
              "\"; style=\"rounded,filled\"; fillcolor=" + colour + "\n";
  }

  void loop(PieceId piece) {
    const PieceId counter = trees_.child(piece, 0);
    open_cluster(trees_.loop_heading(piece) + "   " + trees_.source(counter), "lightyellow");
    box(trees_.expression(counter), trees_.expression(counter) + ": trip", "khaki");
    arrows(trees_.child(piece, 1), trees_.expression(counter));
    arrows(trees_.child(piece, 2), trees_.expression(counter));
    const PieceId states = trees_.child(piece, 3);
    for (int k = 0; k < trees_.at(states).count; ++k) {
      const PieceId name = trees_.child(trees_.child(states, k), 0);
      const PieceId initial = trees_.child(trees_.child(states, k), 1);
      box(trees_.expression(name), "state " + trees_.declaration(name) + "\nfrom " + trees_.expression(initial),
          "khaki");
      arrows(initial, trees_.expression(name));
    }
    block(trees_.child(piece, 4), states);
    boxes_ += "}\n";
  }

  /// A program's results, or what goes round to a loop's `states`.
  void results(PieceId list, PieceId states) {
    for (int k = 0; k < trees_.at(list).count; ++k) {
      const std::string state = states == no_piece ? "" : trees_.expression(trees_.child(trees_.child(states, k), 0));
      const std::string id = states == no_piece ? "result" + std::to_string(k) : "next_" + state;
      box(id,
          (states == no_piece ? "result " + std::to_string(k) : "next " + state) + " = " +
              trees_.expression(trees_.child(list, k)),
          states == no_piece ? "palegreen" : "white");
      arrows(trees_.child(list, k), id);
      if (states != no_piece) edges_ += id + " -> " + state + " [style=dashed, constraint=false]\n";
    }
  }

  void block(PieceId piece, PieceId states) {
    trees_.for_each_statement(piece, [&](PieceId statement) {
      if (trees_.is(code<op::While>, statement)) return loop(statement);
      if (trees_.is(code<op::List>, statement)) return results(statement, states);
      if (trees_.is(code<op::Assign>, statement)) {
        const PieceId name = trees_.child(statement, 0);
        box(trees_.expression(name), with_source(name) + "\n" + trees_.expression(trees_.child(statement, 1)), "white");
        return arrows(trees_.child(statement, 1), trees_.expression(name));
      }
      for (int branch = 1; branch <= 2; ++branch) {
        open_cluster((branch == 1 ? "if " : "unless ") + trees_.expression(trees_.child(statement, 0)), "lavender");
        block(trees_.child(statement, branch), no_piece);
        boxes_ += "}\n";
      }
    });
  }

  const Trees<Delayed>& trees_;
  std::string arguments_;
  std::string boxes_;
  std::string edges_;
  int clusters_ = 0;
};

template <class Delayed>
std::string picture_of(const Trees<Delayed>& trees) {
  return Picture<Delayed>(trees).text();
}

}  // namespace loopgrad::detail
