// The table of nodes. Equal nodes are made once, and each is placed in a region as it is made.
#pragma once

#include <initializer_list>
#include <loopgrad/ir/vector.hpp>
#include <loopgrad/ir/vertex.hpp>
#include <loopgrad/tree/tags.hpp>

namespace loopgrad::detail {

struct Rule;

/// A shape, unpacked. Extents are integer nodes.
struct Shape {
  int rank = 0;
  Id extents[max_rank + 1]{};

  constexpr Shape& add(Id extent) {
    if (rank <= max_rank) extents[rank++] = extent;
    return *this;
  }
  constexpr Shape& add(const Shape& other, int begin = 0, int end = max_rank + 1) {
    for (int axis = begin; axis < end && axis < other.rank; ++axis) add(other.extents[axis]);
    return *this;
  }
  constexpr Id operator[](int axis) const { return extents[axis]; }
};

class Graph {
 public:
  Vector<Vertex> nodes;
  Vector<Region> regions;
  Vector<Int> words;  // the elements of constant tensors
  Vector<const UserFunction*> functions;
  const Rule* rules = nullptr;
  int current = 0;  // the region that new nodes go to
  int site = 0;
  Id insert_before = 0;      // if set, new nodes go before this closed loop
  bool optimising = false;   // rewrites that would change a derivative are allowed
  int open_derivatives = 0;  // how many may yet be taken of what is being built
  Fault fault = Fault::none;
  Id zero = 0;
  Id one = 0;

  constexpr explicit Graph(int expected_size) {
    nodes.reserve(expected_size);
    nodes.push({code<op::List>, Type::none, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
    regions.push({RegionKind::root, true, 0, 0, 0, 0, 0});
    zero = integer(0);
    one = integer(1);
  }

  /// Takes up the tables of a finished graph.
  constexpr Graph(const Vertex* all_nodes, int node_count, const Region* all_regions, int region_count) {
    nodes.reserve(node_count + 64);
    nodes.append(all_nodes, node_count);
    regions.append(all_regions, region_count);
    for (Id node = 1; node < node_count; ++node)
      if (all_nodes[node].op == code<op::Constant>)
        constants_[static_cast<unsigned long long>(all_nodes[node].attribute) % constant_buckets] = node;
    zero = integer(0);
    one = integer(1);
  }

  /// The reference lasts until the next node is made.
  constexpr Vertex& operator[](Id node) const { return nodes.items[node]; }

  template <class Op>
  [[nodiscard]] constexpr bool is(Id node) const {
    return nodes.items[node].op == code<Op>;
  }

  constexpr void fail(Fault reason) { fault = fault == Fault::none ? reason : fault; }

  /// Makes `region` current, and returns the one that was.
  constexpr int enter(int region) {
    const int before = current;
    current = region;
    return before;
  }

  [[nodiscard]] constexpr bool encloses(int outer, int inner) const {
    while (inner > outer) inner = regions.items[inner].parent;
    return inner == outer;
  }

  [[nodiscard]] constexpr bool is_loop(int region) const {
    const RegionKind kind = regions.items[region].kind;
    return kind == RegionKind::loop || kind == RegionKind::internal_loop || kind == RegionKind::fixed_point;
  }

  /// Whether two regions lie in different branches of one `cond`.
  [[nodiscard]] constexpr bool are_alternatives(int a, int b) const {
    while (a != b) {
      if (regions[a].owner == regions[b].owner) return true;
      int& inner = regions[a].depth > regions[b].depth ? a : b;
      inner = regions[inner].parent;
    }
    return false;
  }

  /// Notes that `node` may work on `tensor` in place, and returns `node`.
  constexpr Id overwriting(Id tensor, Id node) {
    if (nodes.items[tensor].shape != 0) nodes.items[tensor].overwriter = node;
    return node;
  }

  /// A region's nodes, last first.
  [[nodiscard]] constexpr Vector<Id> members(int region) const {
    Vector<Id> found;
    for (Id node = regions.items[region].last; node != 0; node = nodes.items[node].previous) found.push(node);
    return found;
  }

  /// A node that equals no other, in no region's order yet.
  constexpr Id detached(int operation, Type type, Id shape, Id first, Id second, Id third, Int attribute) {
    return nodes.push({operation, type, 0, shape, first, second, third, attribute, current, site, 0, 0, 0});
  }

  /// Puts a node at the end of its region.
  constexpr Id link(Id node) {
    Id& last = insert_before != 0 ? nodes.items[insert_before].previous : regions.items[nodes.items[node].region].last;
    return nodes.items[node].previous = last, last = node;
  }

  constexpr Id unique(int operation, Type type, Id shape, Id first = 0, Id second = 0, Id third = 0,
                      Int attribute = 0) {
    return link(detached(operation, type, shape, first, second, third, attribute));
  }

  /// Finds or makes a node, as far out as it may be computed.
  constexpr Id make(int operation, Type type, Id shape, Id first, Id second = 0, Id third = 0, Int attribute = 0) {
    const Id key = first > second ? (first > third ? first : third) : (second > third ? second : third);
    for (Id node = nodes.items[key].users; node != 0; node = nodes.items[node].sibling)
      if (const Vertex& v = nodes.items[node]; v.op == operation && v.first == first && v.second == second &&
                                               v.third == third && v.attribute == attribute && v.shape == shape &&
                                               v.type == type && reaches(v.region))
        return node;
    const int region = current == 0 ? 0 : home(operation, type, shape, first, second, third);
    return nodes.items[key].users = link(nodes.push({operation, type, 0, shape, first, second, third, attribute, region,
                                                     site, 0, 0, nodes.items[key].users}));
  }

  constexpr Id constant(Type type, Int bits) {
    Id& bucket = constants_[static_cast<unsigned long long>(bits) % constant_buckets];
    for (Id node = bucket; node != 0; node = nodes.items[node].sibling)
      if (nodes.items[node].attribute == bits && nodes.items[node].type == type) return node;
    return bucket = nodes.push({code<op::Constant>, type, 0, 0, 0, 0, 0, bits, 0, 0, 0, 0, bucket});
  }
  constexpr Id integer(Int value) { return constant(Type::int64, value); }
  constexpr Id boolean(bool value) { return constant(Type::boolean, value ? 1 : 0); }
  constexpr Id number(Type type, double value) {
    return constant(type, type == Type::float64   ? to_bits(value)
                          : type == Type::float32 ? to_bits(static_cast<float>(value))
                                                  : static_cast<Int>(value));
  }
  [[nodiscard]] constexpr bool is_number(Id node, double value) const {
    return nodes.items[node].op == code<op::Constant> &&
           nodes.items[node].attribute == (is_real(nodes.items[node].type) ? to_bits(value) : static_cast<Int>(value));
  }

  /// A list's attribute is 1 if it holds anything but constants.
  constexpr Id prepend(Id head, Id tail) {
    const Id key = head > tail ? head : tail;
    for (Id node = nodes.items[key].users; node != 0; node = nodes.items[node].sibling)
      if (const Vertex& v = nodes.items[node]; v.op == code<op::List> && v.first == head && v.second == tail)
        return node;
    const int region = deeper(nodes.items[head].region, nodes.items[tail].region);
    const Int varies = nodes.items[head].op != code<op::Constant> || nodes.items[tail].attribute != 0 ? 1 : 0;
    return nodes.items[key].users = nodes.push(
               {code<op::List>, Type::none, 0, 0, head, tail, 0, varies, region, 0, 0, 0, nodes.items[key].users});
  }

  constexpr Id list(const Id* items, int count) {
    Id tail = 0;
    while (count > 0) tail = prepend(items[--count], tail);
    return tail;
  }
  constexpr Id list(std::initializer_list<Id> items) { return list(items.begin(), static_cast<int>(items.size())); }
  constexpr Id list(const Vector<Id>& items) { return list(items.items, items.size); }
  constexpr Id list(const Shape& shape) {
    if (shape.rank > max_rank) fail(Fault::rank_too_high);
    return list(shape.extents, shape.rank > max_rank ? max_rank : shape.rank);
  }

  [[nodiscard]] constexpr Vector<Id> elements(Id items) const {
    Vector<Id> found;
    for (; items != 0; items = nodes.items[items].second) found.push(nodes.items[items].first);
    return found;
  }
  [[nodiscard]] constexpr Id element(Id items, int position) const {
    for (; position > 0; --position) items = nodes.items[items].second;
    return nodes.items[items].first;
  }

  [[nodiscard]] constexpr Shape unpack(Id shape) const {
    Shape found;
    for (; shape != 0; shape = nodes.items[shape].second) found.extents[found.rank++] = nodes.items[shape].first;
    return found;
  }
  [[nodiscard]] constexpr Shape shape_of(Id node) const { return unpack(nodes.items[node].shape); }
  [[nodiscard]] constexpr Id extent(Id node, int axis) const { return element(nodes.items[node].shape, axis); }

  /// The number of elements if it is known and not huge, and otherwise -1.
  [[nodiscard]] constexpr Int static_size(Id shape) const {
    if (nodes.items[shape].attribute != 0) return -1;
    Int count = 1;
    for (; shape != 0; shape = nodes.items[shape].second)
      if (__builtin_mul_overflow(count, nodes.items[nodes.items[shape].first].attribute, &count)) return -1;
    return count;
  }

 private:
  static constexpr unsigned long long constant_buckets = 251;

  // Regions are numbered as they are opened, so of two nested ones the inner has the higher number.
  static constexpr int deeper(int a, int b) { return a > b ? a : b; }

  /// Whether what is in `region` was computed before the current place. Outside a closed region that is not known.
  [[nodiscard]] constexpr bool reaches(int region) const {
    int from = current;
    while (from > region && regions.items[from].open) from = regions.items[from].parent;
    return from == region && insert_before == 0;
  }

  /// Integers leave any region that they can, so that shapes show as invariant. When optimising, all else that is
  /// harmless leaves loops.
  [[nodiscard]] constexpr int home(int operation, Type type, Id shape, Id first, Id second, Id third) const {
    const unsigned traits = OperationTable::traits[operation];
    const bool index = shape == 0 && !is_real(type) && (traits & trait::elementwise) != 0U;
    if ((!index && !optimising) || (traits & (trait::throws | trait::projection)) != 0U ||
        operation == code<op::Apply> || insert_before != 0)
      return current;
    const int limit = deeper(deeper(nodes.items[shape].region, nodes.items[first].region),
                             deeper(nodes.items[second].region, nodes.items[third].region));
    int region = current;
    while (region > limit && regions.items[region].open && (index || is_loop(region)))
      region = regions.items[region].parent;
    return region;
  }

  Id constants_[constant_buckets]{};
};

}  // namespace loopgrad::detail
