// A part of Scalarise: the seeds of a Jacobian, and what is made of them and constants alone, are worked out here for
// each direction. The loop over the directions then reads them from tables.
#pragma once

#include <loopgrad/ir/views.hpp>
#include <loopgrad/trace/lift.hpp>

namespace loopgrad::detail {

class SeedTables {
 public:
  constexpr explicit SeedTables(Builder& graph) : g_(graph), first_word_(graph.words.size) {}

  /// An operation on scalars as a read of a table; or none.
  constexpr NodeId folded(Opcode what, Type type, NodeId a, NodeId b) {
    if (what == code<op::Cast>) return is_real(type) && g_.is<op::Equal>(a) ? seed(type, g_[a]) : no_node;
    if (what == code<op::Neg>) return is_known(a) ? folded(code<op::Mul>, type, a, g_.number(type, -1)) : no_node;
    const bool is_arithmetic = what == code<op::Add> || what == code<op::Sub> || what == code<op::Mul>;
    if (!is_arithmetic || !is_known(a) || !is_known(b)) return no_node;
    const NodeId counter = counter_of(g_.is<op::View>(a) ? a : b);
    if (counter == no_node || (g_.is<op::View>(b) && counter_of(b) != counter)) return no_node;
    Table<Int> elements(directions_of(counter));
    const Int* const lefts = bits_of(a, elements.size);
    const Int* const rights = bits_of(b, elements.size);
    const int left_step = g_.is<op::View>(a) ? 1 : 0;
    const int right_step = g_.is<op::View>(b) ? 1 : 0;
    for (int k = 0, i = 0, j = 0; k < elements.size; ++k, i += left_step, j += right_step) {
      if (lefts[i] == 0 && rights[j] == 0) continue;
      const auto left = __builtin_bit_cast(double, lefts[i]);
      const auto right = __builtin_bit_cast(double, rights[j]);
      if (!(left < large && left > -large && right < large && right > -large)) return no_node;
      const double value = what == code<op::Add> ? left + right : what == code<op::Sub> ? left - right : left * right;
      if (value != 0) elements.items[k] = type == Type::float32 ? to_bits(static_cast<float>(value)) : to_bits(value);
    }
    return read(type, elements, counter);
  }

 private:
  struct Row {
    NodeId table;
    int index;
    int first_word;
    int count;
    Type type;
  };

  static constexpr Int most_directions = 32;
  static constexpr int most_rows = 128;  // which bounds the steps
  static constexpr int rows_in_a_table = 32;
  static constexpr double large = 1e15;

  /// 0 unless it counts a few directions.
  [[nodiscard]] constexpr int directions_of(NodeId counter) const {
    if (!g_.is<op::Counter>(counter) || g_.regions[g_[counter].region].kind != RegionKind::directions) return 0;
    const Vertex& count = g_[g_[g_.parent_of(counter)].in[op::While::count]];
    return count.op == code<op::Constant> && count.attribute <= most_directions ? static_cast<int>(count.attribute) : 0;
  }

  constexpr NodeId seed(Type type, Vertex equal) {
    const NodeId counter = equal.in[op::Equal::right];
    if (!g_.is<op::Constant>(equal.in[op::Equal::left]) || directions_of(counter) <= 0) return no_node;
    Table<Int> elements(directions_of(counter));
    if (const Int position = g_[equal.in[op::Equal::left]].attribute; position >= 0 && position < elements.size)
      elements[static_cast<int>(position)] = to_bits(1.0);
    return read(type, elements, counter);
  }

  [[nodiscard]] constexpr bool is_known(NodeId node) const {
    const Vertex& v = g_.nodes.items[node];
    if (v.op != code<op::View>) return v.op == code<op::Constant> && is_real(v.type);
    return g_.is<op::Table>(v.in[op::View::base]) && g_[v.in[op::View::base]].attribute > first_word_;
  }

  [[nodiscard]] constexpr NodeId counter_of(NodeId known) const {
    return g_.is<op::View>(known) ? g_.element(g_[known].in[op::View::starts], 2) : no_node;
  }

  /// Where the numbers of a known value are. A constant has one for all directions.
  [[nodiscard]] constexpr const Int* bits_of(NodeId known, int count) const {
    const Vertex& v = g_[known];
    if (v.op != code<op::View>) return &v.attribute;
    return g_.words.items + g_[v.in[op::View::base]].attribute +
           (g_[g_.element(v.in[op::View::starts], 1)].attribute * count);
  }

  /// Equal numbers share a row. Rows share a table, so that one address serves them all.
  constexpr NodeId read(Type type, const Table<Int>& elements, NodeId counter) {
    const int count = elements.size;
    int k = 0;
    for (; k < rows_.size; ++k) {
      const Row& known = rows_.items[k];
      int same = known.count == count && known.type == type ? 0 : count + 1;
      while (same < count && g_.words.items[known.first_word + same] == elements.items[same]) ++same;
      if (same == count) break;
    }
    if (k == most_rows) return no_node;
    if (k == rows_.size) add_row(type, elements);
    return view(g_, rows_[k].table,
                IndexMap{}.add(IndexMap::fixed, g_.integer(rows_[k].index)).add(IndexMap::fixed, counter), no_axes);
  }

  constexpr void add_row(Type type, const Table<Int>& elements) {
    Row row = rows_.size == 0 ? Row{} : rows_[rows_.size - 1];
    if (row.count != elements.size || row.type != type || ++row.index == rows_in_a_table) {
      const NodeId shape = g_.list({g_.integer(rows_in_a_table), g_.integer(elements.size)});
      row = {constant_table(g_, type, shape, [](int /*k*/) { return Int{0}; }), 0, 0, elements.size, type};
    }
    row.first_word = static_cast<int>(g_[row.table].attribute) + (row.index * row.count);
    for (int k = 0; k < row.count; ++k) g_.words.items[row.first_word + k] = elements.items[k];
    rows_.push(row);
  }

  Builder& g_;
  int first_word_;
  Table<Row> rows_;
};

}  // namespace loopgrad::detail
