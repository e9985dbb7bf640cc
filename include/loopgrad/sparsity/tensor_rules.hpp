// How the interpreter passes cells through each operation on tensors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/sparsity/element_rules.hpp>
#include <loopgrad/sparsity/outline.hpp>
#include <loopgrad/sparsity/shared_array.hpp>
#include <vector>

namespace loopgrad::detail::sparsity {

struct Extents {
  int rank = 0;
  Int sizes[max_rank + 1]{};
  Int count = 1;
};

/// The positions that an index map meets in its base, in row-major order of its index space.
struct Walk {
  Extents space;
  Int position = 0;
  Int strides[max_rank + 1]{};
  Int indices[max_rank + 1]{};

  constexpr Int next() {
    const Int current = position;
    for (int axis = space.rank - 1; axis >= 0; --axis) {
      position += strides[axis];
      if (++indices[axis] < space.sizes[axis]) break;
      position -= strides[axis] * space.sizes[axis];
      indices[axis] = 0;
    }
    return current;
  }
};

template <class Index>
class TensorRules {
  template <class T>
  using List = interpreter::LateVector<Index, T>;
  using Element = Cell<Index>;
  using Array = SharedArray<Element>;

 public:
  std::vector<Array> values;  // by node

  TensorRules(const Outline<Index>& outline, ElementRules<Index>& rules)
      : values(outline.notes.size()), outline_(outline), g_(outline.g), rules_(rules) {
    values[no_node] = Array(1, {});
    for (NodeId node{1}; node < g_.nodes.size; ++node)
      if (g_.is<op::Constant>(node)) values[node] = Array(1, rules.fixed(g_[node].attribute, g_[node].type));
  }

  [[nodiscard]] const Element& scalar(NodeId node) const { return values[node].filler(); }

  /// It stops the run if one is unknown.
  Extents extents_of(NodeId node) {
    Extents extents;
    for (NodeId rest = g_[node].shape; rest != no_axes; rest = g_.tail(rest)) {
      const Element& extent = scalar(g_.head(rest));
      if (!extent.is_known()) rules_.stop(rules_.mode == Mode::structural ? Status::needs_data : Status::lost);
      if (extent.bits < 0 || __builtin_mul_overflow(extents.count, extent.bits, &extents.count))
        rules_.stop(Status::lost);
      extents.sizes[extents.rank++] = extent.bits;
    }
    if (extents.count > most_elements) rules_.stop(Status::lost);
    return extents;
  }

  /// Any node but an input, a construct or a call.
  Array compute(NodeId node) {
    const Vertex& v = g_[node];
    if (v.shape == no_axes && g_.has(node, trait::elementwise)) return Array(1, element(node, 0));
    const Extents extents = extents_of(node);
    if (rules_.status != Status::running) return {};
    if (g_.has(node, trait::elementwise)) return elementwise(node, extents.count);
    if (g_.has(node, trait::wrapper | trait::transparent)) return values[v.in[AnyWrapper::value]];
    switch (v.op) {
      case code<op::Zeros>:
        return Array(extents.count, {});
      case code<op::Iota>:
        return Array::generate(extents.count, [](Int k) { return Element{k}; });
      case code<op::Table>:
        return Array::generate(extents.count,
                               [&](Int k) { return rules_.fixed(g_.words.items[v.attribute + k], v.type); });
      case code<op::Reshape>:
        return has_size(v.in[op::Reshape::base], extents.count) ? values[v.in[op::Reshape::base]] : Array();
      case code<op::View>:
        return view(node, extents);
      case code<op::Write>:
      case code<op::AddInto>:
      case code<op::MaxInto>:
      case code<op::MinInto>:
        return update(node, extents);
      case code<op::MatMul>:
        return product(node);
      case code<op::Pack>:
        return pack(matrix_of(packed_side(v)));
      default:
        return Array(extents.count, everything_read_by(v));
    }
  }

  /// Unless its numbers can be computed, every result depends on every operand.
  void call(NodeId node) {
    if (run_kernel(node)) return;
    const Element all = everything_read_by(g_[node]);
    for (const NodeId result : outline_.notes[node].results) values[result] = Array(extents_of(result).count, all);
  }

 private:
  static constexpr Int most_elements = Int{1} << 28;

  /// One side of a product.
  struct Matrix {
    const Array* cells;
    Int outer;
    Int inner;
    Int outer_stride;
    Int inner_stride;

    const Element& operator()(Int line, Int k) const { return (*cells)[(line * outer_stride) + (k * inner_stride)]; }
  };

  /// A row or a column in a product.
  struct Line {
    Element all = Element::unknown();
    Int known = 0;
    List<Int> non_zeros;  // listed only if there are zeros
    Int non_zero_count = 0;
  };

  bool has_size(NodeId node, Int size) {
    if (values[node].size() != size) rules_.stop(Status::lost);
    return rules_.status == Status::running;
  }

  Element element(NodeId node, Int k) {
    const Vertex& v = g_[node];
    return rules_.apply(node, values[v.in[0]][k], values[v.in[1]][k], values[v.in[2]][k]);
  }

  Array elementwise(NodeId node, Int size) {
    const Vertex& v = g_[node];
    bool is_uniform = size > 0;
    for (const NodeId operand : v.in) {
      if (g_[operand].shape != no_axes && !has_size(operand, size)) return {};
      is_uniform = is_uniform && values[operand].is_uniform();
    }
    if (is_uniform) return Array(size, element(node, 0));
    return Array::generate(size, [&](Int k) { return element(node, k); });
  }

  /// What a value that may be any element of `node` depends on. The last answer is kept, for a loop asks again.
  Element any_of(NodeId node) {
    const Array& array = values[node];
    if (array.is_uniform()) return Element::unknown(array.size() == 0 ? rules_.sets.empty : array.filler().columns);
    if (summaries_.empty()) summaries_.resize(values.size());
    auto& [summarised, summary] = summaries_[node];
    if (!array.is_copy_of(summarised)) {
      summarised = array;
      summary = Element::unknown();
      for (Int k = 0; k < array.size(); ++k) summary = rules_.mixed(summary, array[k]);
    }
    return summary;
  }

  Element everything_read_by(const Vertex& v) {
    Element all = Element::unknown();
    for (const NodeId operand : v.in)
      if (operand != no_node)
        all = rules_.mixed(all, g_.is<op::List>(operand) ? everything_read_by(g_[operand]) : any_of(operand));
    return all;
  }

  /// False if an index is unknown, or if the run has stopped.
  bool start_walk(NodeId node, NodeId base, Walk& walk) {
    const IndexMap& map = outline_.notes[node].map;
    const Extents bounds = extents_of(base);
    if (!has_size(base, bounds.count)) return false;
    Int stride = 1;
    for (int a = map.rank - 1; a >= 0; --a) {
      const Element& start = scalar(map.start[a]);
      if (!start.is_known()) {
        if (rules_.mode == Mode::structural && outline_.notes[node].is_seeded) rules_.stop(Status::needs_data);
        return false;
      }
      const int axis = map.driver[a];
      const Int steps = axis == IndexMap::fixed ? 0 : walk.space.sizes[axis] - 1;
      const Int room = map.reversed[a] ? start.bits : bounds.sizes[a] - 1 - start.bits;
      if (std::min(start.bits, room - steps) < 0 || start.bits >= bounds.sizes[a]) {
        rules_.stop(Status::lost);
        return false;
      }
      walk.position += start.bits * stride;
      if (axis != IndexMap::fixed) walk.strides[axis] += map.reversed[a] ? -stride : stride;
      stride *= bounds.sizes[a];
    }
    return true;
  }

  Array view(NodeId node, const Extents& extents) {
    if (extents.count == 0) return {};
    const NodeId base = g_[node].in[op::View::base];
    const Array& source = values[base];
    Walk walk{extents};
    if (!start_walk(node, base, walk)) return Array(extents.count, any_of(base));
    if (source.is_uniform()) return Array(extents.count, source.filler());
    if (extents.count == source.size() && outline_.notes[node].map.keeps_axes(extents.rank)) return source;
    return Array::generate(extents.count, [&](Int /*k*/) { return source[walk.next()]; });
  }

  Array update(NodeId node, const Extents& extents) {
    const Vertex& v = g_[node];
    const NodeId part = v.in[AnyUpdate::value];
    Array result = values[v.in[AnyUpdate::base]];
    Walk walk{extents_of(part)};
    if (!has_size(part, walk.space.count) || walk.space.count == 0) return result;
    if (!start_walk(node, v.in[AnyUpdate::base], walk)) return Array(extents.count, everything_read_by(v));
    for (Int k = 0; k < walk.space.count; ++k) {
      const Int position = walk.next();
      const Element before = result[position];
      const Element after = rules_.apply(node, before, values[part][k]);
      if (after != before) result.set(position, after);
    }
    return result;
  }

  Matrix matrix_of(ProductSide side) {
    const Extents extents = extents_of(side.value);
    const auto extent = [&](int axis) { return axis == ProductSide::absent ? 1 : extents.sizes[axis]; };
    const auto stride = [&](int axis) { return axis == 0 && extents.rank == 2 ? extents.sizes[1] : 1; };
    if (!has_size(side.value, extents.count)) return {&values[side.value], 0, 0, 0, 0};
    return {&values[side.value], extent(side.outer), extent(side.inner), stride(side.outer), stride(side.inner)};
  }

  static Array pack(const Matrix& matrix) {
    const Int size = matrix.inner * matrix.outer;
    if (matrix.cells->is_uniform()) return Array(size, matrix.cells->filler());
    return Array::generate(size, [&](Int k) { return matrix(k % matrix.outer, k / matrix.outer); });
  }

  /// One serves for all the lines of a uniform matrix.
  std::vector<Line> lines_of(const Matrix& matrix) {
    std::vector<Line> lines(static_cast<std::size_t>(matrix.cells->is_uniform() ? 1 : matrix.outer));
    for (Int at = 0; Line & line : lines) {
      for (Int k = 0; k < matrix.inner; ++k) {
        const Element& cell = matrix(at, k);
        line.all = rules_.mixed(line.all, cell);
        line.known += cell.is_known() ? 1 : 0;
        line.non_zero_count += cell.is_zero() ? 0 : 1;
      }
      for (Int k = 0; k < matrix.inner && line.non_zero_count < matrix.inner; ++k)
        if (!matrix(at, k).is_zero()) line.non_zeros.push_back(k);
      ++at;
    }
    return lines;
  }

  Array product(NodeId node) {
    const Vertex& v = g_[node];
    const Matrix left = matrix_of(left_side(v));
    const Matrix right = matrix_of(right_side(v));
    const Array& addend = values[v.in[op::MatMul::addend]];
    if (left.inner != right.inner) rules_.stop(Status::lost);
    if (rules_.status != Status::running || left.outer * right.outer == 0) return {};
    const std::vector<Line> rows = lines_of(left);
    const std::vector<Line> columns = lines_of(right);
    const auto entry = [&](Int position) {
      const Int i = position / right.outer;
      const Int j = position % right.outer;
      const Line& row = rows[rows.size() == 1 ? 0 : i];
      const Line& column = columns[columns.size() == 1 ? 0 : j];
      const Line& sparser = row.non_zero_count < column.non_zero_count ? row : column;
      const bool has_zeros = sparser.non_zero_count < left.inner;
      if (!has_zeros && std::min(row.known, column.known) < left.inner)
        return rules_.mixed(addend[position], rules_.mixed(row.all, column.all));
      Element total = addend[position];
      for (Int term = 0; term < sparser.non_zero_count; ++term) {
        const Int k = has_zeros ? sparser.non_zeros[term] : term;
        total = rules_.apply(node, total, left(i, k), right(j, k));
      }
      return total;
    };
    if (rows.size() == 1 && columns.size() == 1 && addend.is_uniform())
      return Array(left.outer * right.outer, entry(0));
    return Array::generate(left.outer * right.outer, entry);
  }

  static interpreter::CallOperand operand_for(interpreter::Cell* cells, const Extents& extents) {
    interpreter::CallOperand operand{.cells = cells, .converted = nullptr, .extents = {}, .columns = 1};
    std::copy_n(extents.sizes, extents.rank, operand.extents);
    for (int axis = 1; axis < extents.rank; ++axis) operand.columns *= extents.sizes[axis];
    return operand;
  }

  /// A requirement is left to the program. A kernel that may throw runs only where the program ran it.
  bool run_kernel(NodeId node) {
    const bool computes = !g_.is<op::Require>(node) && !g_.is<op::Unit>(node);
    bool is_fixed = !g_.has(node, trait::throws);
    List<List<interpreter::Cell>> copies;
    List<interpreter::CallOperand> operands;
    while (const NodeId operand = operand_of(g_, node, static_cast<int>(operands.size()))) {
      const Array& array = values[operand];
      const Extents extents = extents_of(operand);
      is_fixed = is_fixed && !is_real(g_[operand].type);
      if (!computes || !(is_fixed || rules_.follows_program()) || !has_size(operand, extents.count)) return false;
      List<interpreter::Cell>& copy = copies.emplace_back();
      for (Int k = 0; k < array.size(); ++k) {
        if (!array[k].is_known()) return false;
        is_fixed = is_fixed && array[k].is_fixed();
        copy.push_back({array[k].bits});
      }
      operands.push_back(operand_for(copy.data(), extents));
    }
    if (!is_fixed && !rules_.follows_program()) return false;
    List<List<std::byte>> converted(operands.size());
    for (std::size_t k = 0; k < operands.size(); ++k) operands[k].converted = &converted[k];
    outline_.kernel_of(node).call(outline_.script.source_of(node).site, operands.data());
    for (const NodeId result : outline_.notes[node].results) {
      const List<interpreter::Cell>& cells = copies[g_[result].attribute];
      values[result] = Array::generate(
          std::ssize(cells), [&](Int k) { return is_fixed ? Element{cells[k].bits} : rules_.observed(cells[k].bits); });
    }
    return true;
  }

  const Outline<Index>& outline_;
  const GraphView& g_;
  ElementRules<Index>& rules_;
  std::vector<std::pair<Array, Element>> summaries_;  // by node
};

}  // namespace loopgrad::detail::sparsity
