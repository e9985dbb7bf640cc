// Computes the nodes that are not control flow, one element at a time.
#pragma once

#include <loopgrad/inspect/interpreter/last_reads.hpp>
#include <loopgrad/ir/products.hpp>
#include <span>
#include <vector>

namespace loopgrad::detail::interpreter {

/// The arguments, as `Inputs` holds them: for each element type, an array of numbers and one of pointers to elements.
struct InputBanks {
  const void* numbers[type_count]{};
  const void* tensors[type_count]{};
};

/// Each element that is not finite gets its origin from `watcher.origin_of(node, element, bits, operands)`.
template <class Watcher, class Element = Cell>
class Values {
 public:
  Values(const Script& script, const InputBanks& inputs, Watcher& watcher)
      : script_(script),
        g_(script.graph),
        inputs_(inputs),
        watcher_(watcher),
        invariants_(script),
        last_(script, invariants_),
        values_(g_.nodes.size) {
    for (NodeId node{1}; node < g_.nodes.size; ++node)
      if (g_.is<op::Constant>(node)) values_[node].scalar.bits = g_[node].attribute;
  }

  Value<Element>& operator[](NodeId node) { return values_[g_.resolved(node)]; }
  [[nodiscard]] Int integer(NodeId node) const { return values_[g_.resolved(node)].scalar.bits; }

  /// Lets go of the tensors that nothing reads after `step`.
  void release(int step) {
    for (const NodeId node : last_.spent_at(step)) values_[node].tensor = {};
  }

  void begin_loop(NodeId loop) { invariants_.begin_loop(g_.region_of(loop)); }

  void compute(NodeId node, int step) {
    if (!invariants_.is_due(node)) return;
    if (g_.has(node, trait::elementwise))
      map(node);
    else if (g_.has(node, trait::update))
      update(node, step);
    else if (g_.has(node, trait::call))
      call(node, step);
    else if (!g_.has(node, trait::projection | trait::transparent))
      compute_structure(node, step);
    release(step);
  }

 private:
  void compute_structure(NodeId node, int step) {
    const Vertex& v = g_[node];
    switch (v.op) {
      case code<op::Input>:
        return read_input(node);
      case code<op::Table>:
        return fill(node, [&](Int k) { return g_.words.items[v.attribute + k]; });
      case code<op::Zeros>:
        return fill(node, [](Int /*k*/) { return Int{0}; });
      case code<op::Iota>:
        return fill(node, [](Int k) { return k; });
      case code<op::View>:
        return view(node);
      case code<op::Reshape>:
        values_[node] = (*this)[v.in[op::Reshape::base]];
        return;
      case code<op::MatMul>:
        return multiply(node, step);
      case code<op::Counter>:
      case code<op::State>:
        return;
      default:
        raise<Error>({operations[v.op].name, nullptr, 0}, "the interpreter does not know this operation");
    }
  }

  [[nodiscard]] Int size_of(NodeId shape) const {
    Int count = 1;
    for (; shape != no_axes; shape = g_.tail(shape)) count *= integer(g_.head(shape));
    return count;
  }

  /// Gives `node` zeros of its own, if it is a tensor.
  Element* allocate(NodeId node) {
    if (g_[node].shape != no_axes) values_[node].tensor = Shared<Element>(size_of(g_[node].shape));
    return values_[node].writable();
  }

  /// Makes `node` the value of `base`, to be written to. That copies it only if something else still reads it.
  Element* take_over(NodeId node, NodeId base, int step) {
    values_[node] = (*this)[base];
    release(step);
    return values_[node].writable();
  }

  Element explained(NodeId node, Int element, Int bits, const Element* operands, std::size_t count) {
    if (is_finite(g_.nodes.items[node].type, bits)) return {bits};
    return {bits, watcher_.origin_of(node, element, bits, std::span<const Element>(operands, count))};
  }

  Element apply(NodeId node, Int element, const Element* operands, std::size_t count) {
    const Int bits = script_.kernels[script_.kernel_of[node]].element(script_.source_of(node).site, operands);
    return explained(node, element, bits, operands, count);
  }

  template <class Bits>
  void fill(NodeId node, Bits bits) {
    Element* const cells = allocate(node);
    for (Int k = 0, count = values_[node].size(); k < count; ++k) cells[k] = explained(node, k, bits(k), nullptr, 0);
  }

  template <class T>
  void read_input_of(NodeId node) {
    const Vertex& v = g_[node];
    if (v.type != type_of<T>) return;
    const auto bank = static_cast<int>(v.type);
    const T* const elements = v.shape == no_axes ? static_cast<const T*>(inputs_.numbers[bank]) + v.attribute
                                                 : static_cast<const T* const*>(inputs_.tensors[bank])[v.attribute];
    fill(node, [&](Int k) { return to_bits(elements[k]); });
  }

  void read_input(NodeId node) {
    read_input_of<bool>(node);
    read_input_of<std::int32_t>(node);
    read_input_of<std::int64_t>(node);
    read_input_of<float>(node);
    read_input_of<double>(node);
  }

  void map(NodeId node) {
    const Vertex& v = g_[node];
    const Element* sources[3]{};
    Int strides[3]{};
    std::size_t count = 0;
    for (; count < 3 && v.in[count] != no_node; ++count) {
      sources[count] = (*this)[v.in[count]].cells();
      strides[count] = g_[v.in[count]].shape == no_axes ? 0 : 1;
    }
    Element* const cells = allocate(node);
    Element operands[3];
    for (Int k = 0, size = values_[node].size(); k < size; ++k) {
      for (std::size_t position = 0; position < count; ++position)
        operands[position] = sources[position][k * strides[position]];
      cells[k] = apply(node, k, operands, count);
    }
  }

  /// Calls `visit(k, place)` for each element `k` of `space`, with the place in its base that the map of `node` names.
  template <class Visit>
  void for_each_place(NodeId node, NodeId space, Visit visit) {
    const IndexMap map = map_of(g_, node);
    const Shape base = g_.shape_of(g_[node].in[op::View::base]);
    Int place = 0;
    Int strides[max_rank + 1]{};
    Int stride = 1;
    for (int axis = map.rank - 1; axis >= 0; --axis) {
      place += integer(map.start[axis]) * stride;
      if (map.driver[axis] != IndexMap::fixed) strides[map.driver[axis]] += map.reversed[axis] ? -stride : stride;
      stride *= integer(base[axis]);
    }
    const Shape shape = g_.unpack(space);
    Int extents[max_rank + 1]{};
    for (int axis = 0; axis < shape.rank; ++axis) extents[axis] = integer(shape[axis]);
    Int index[max_rank + 1]{};
    for (Int k = 0, count = size_of(space); k < count; ++k) {
      visit(k, place);
      for (int axis = shape.rank - 1; axis >= 0; --axis) {
        place += strides[axis];
        if (++index[axis] < extents[axis]) break;
        place -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
  }

  void view(NodeId node) {
    const Vertex& v = g_[node];
    const Value<Element>& base = (*this)[v.in[op::View::base]];
    if (is_whole(v) && map_of(g_, node).keeps_axes(g_.rank_of(node))) {
      values_[node] = base;
      return;
    }
    Element* const cells = allocate(node);
    const Element* const source = base.cells();
    for_each_place(node, v.shape, [&](Int k, Int place) { cells[k] = source[place]; });
  }

  void update(NodeId node, int step) {
    const Vertex& v = g_[node];
    const Value<Element> part = (*this)[v.in[AnyUpdate::value]];
    const Element* const source = part.cells();
    Element* const cells = take_over(node, v.in[AnyUpdate::base], step);
    const bool combines = has_kernel(v);
    for_each_place(node, g_[v.in[AnyUpdate::value]].shape, [&](Int k, Int place) {
      const Element operands[] = {cells[place], source[k]};
      cells[place] = combines ? apply(node, place, operands, 2) : source[k];
    });
  }

  /// One side of a product, as a matrix.
  struct Factor {
    Value<Element> value;
    Int outer;
    Int inner;
    Int outer_stride;
    Int inner_stride;
  };

  Factor factor(ProductSide side) {
    const Int outer = integer(side_extent(g_, side, side.outer));
    const Int inner = integer(side_extent(g_, side, side.inner));
    const bool is_transposed = side.inner < side.outer;
    return {(*this)[side.value], outer, inner, is_transposed ? 1 : inner, is_transposed ? outer : 1};
  }

  void multiply(NodeId node, int step) {
    const Vertex& v = g_[node];
    const Factor left = factor(left_side(v));
    const Factor right = factor(right_side(v));
    const NodeId addend = v.in[op::MatMul::addend];
    Element* const cells = addend != no_node ? take_over(node, addend, step) : allocate(node);
    for (Int place = 0; place < left.outer * right.outer; ++place) {
      const Element* const row = left.value.cells() + (left.inner == 0 ? 0 : place / right.outer * left.outer_stride);
      const Element* const column =
          right.value.cells() + (left.inner == 0 ? 0 : place % right.outer * right.outer_stride);
      Element operands[3]{addend != no_node ? cells[place] : Element{}};
      for (Int k = 0; k < left.inner; ++k) {
        operands[1] = row[k * left.inner_stride];
        operands[2] = column[k * right.inner_stride];
        operands[0] = apply(node, place, operands, 3);
      }
      cells[place] = operands[0];
    }
  }

  /// Adds to `found` the best explained NaN, infinity and negative infinity of `value`.
  static void gather_exceptions(Type type, const Value<Element>& value, std::vector<Element>& found) {
    const Element* const cells = value.cells();
    for (Int k = 0, count = value.size(); k < count; ++k) {
      const Element& cell = cells[k];
      if (is_finite(type, cell.bits)) continue;
      auto same = found.begin();
      while (same != found.end() && same->bits != cell.bits && !(is_nan(same->bits) && is_nan(cell.bits))) ++same;
      if (same == found.end())
        found.push_back(cell);
      else if (cell.origin < same->origin)
        *same = cell;
    }
  }

  CallOperand call_operand(NodeId operand, Value<Element>& value, bool is_result) {
    Element* const cells = is_result ? value.writable() : const_cast<Element*>(value.cells());
    const Shape shape = g_.shape_of(operand);
    CallOperand made{
        cells, shape.rank == 0 ? nullptr : &value.tensor.converted(), {}, size_of(g_.tail(g_[operand].shape))};
    for (int axis = 0; axis < shape.rank; ++axis) made.extents[axis] = integer(shape[axis]);
    return made;
  }

  /// A kernel may look at a small part of what it reads, so that is searched only if a result needs explaining.
  void call(NodeId node, int step) {
    Vector<NodeId> results;
    while (const NodeId result = result_of_call(g_, node, results.size)) results.push(result);
    std::vector<Value<Element>> held;
    Vector<NodeId> operands;
    while (const NodeId operand = operand_of(g_, node, operands.size)) {
      operands.push(operand);
      held.push_back((*this)[operand]);
    }
    release(step);
    std::vector<Element> exceptions;
    int searched = 0;
    const auto search_up_to = [&](int end) {
      for (; searched < end; ++searched) gather_exceptions(g_[operands[searched]].type, held[searched], exceptions);
    };
    search_up_to(results.size);

    Vector<CallOperand> arguments;
    for (int k = 0; k < operands.size; ++k) arguments.push(call_operand(operands[k], held[k], k < results.size));
    script_.kernels[script_.kernel_of[node]].call(script_.source_of(node).site, arguments.items);

    for (int k = 0; k < results.size; ++k) {
      Element* const cells = arguments[k].cells;
      for (Int place = 0, count = held[k].size(); place < count; ++place) {
        if (is_finite(g_[results[k]].type, cells[place].bits)) continue;
        search_up_to(operands.size);
        cells[place] = explained(results[k], place, cells[place].bits, exceptions.data(), exceptions.size());
      }
      values_[results[k]] = held[k];
    }
  }

  const Script& script_;
  const GraphView& g_;
  const InputBanks& inputs_;
  Watcher& watcher_;
  Invariants<Late<Element, void>> invariants_;
  LastReads<Late<Element, NodeId>> last_;
  std::vector<Value<Element>> values_;
};

}  // namespace loopgrad::detail::interpreter
