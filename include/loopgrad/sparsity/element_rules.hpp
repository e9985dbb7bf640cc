// What the interpreter knows of one element, and how elementwise operations pass that on.
#pragma once

#include <algorithm>
#include <cmath>
#include <loopgrad/sparsity/index_sets.hpp>
#include <loopgrad/sparsity/outline.hpp>

namespace loopgrad::detail::sparsity {

/// From the most certain to the least.
enum class Certainty : unsigned char {
  fixed,     // the number follows from extents and integers, so a zero is structural
  observed,  // it holds for this call's floating data
  unknown,
};

/// How much of the floating data a run takes in.
enum class Mode : unsigned char {
  structural,  // none; it stops at an index or a trip count that needs some
  observing,   // the numbers, but it still covers both sides of each test
  covering,    // none; such an index may be any, and such a loop run for ever
  evaluating,  // the numbers and the tests, and the seed too
};

enum class Status : unsigned char {
  running,
  threw,  // a check failed, as it would in the program
  needs_data,
  lost,  // nothing can be said, as when an extent is unknown
};

template <class Index>
struct Cell {
  Int bits = 0;
  Index columns = IndexSets<Index>::empty;  // of the seed, which it depends on; if there are any, it is unknown
  Certainty certainty = Certainty::fixed;

  bool operator==(const Cell&) const = default;

  static Cell unknown(Index columns = IndexSets<Index>::empty) { return {0, columns, Certainty::unknown}; }

  [[nodiscard]] bool is_known() const { return certainty != Certainty::unknown; }
  [[nodiscard]] bool is_fixed() const { return certainty == Certainty::fixed; }
  [[nodiscard]] bool is_zero() const { return is_fixed() && bits == 0; }
};

template <class Index>
class ElementRules {
  using Element = Cell<Index>;

 public:
  const Mode mode;
  IndexSets<Index>& sets;
  Status status = Status::running;
  int untaken_sides = 0;  // how many of the enclosing branches the program may not take

  ElementRules(const Outline<Index>& outline, Mode chosen, IndexSets<Index>& index_sets)
      : mode(chosen), sets(index_sets), outline_(outline) {}

  [[nodiscard]] bool sees_data() const { return mode == Mode::observing || mode == Mode::evaluating; }

  void stop(Status reason) {
    if (status == Status::running) status = reason;
  }

  /// Whether only the side that `test` chooses matters.
  [[nodiscard]] bool decides(const Element& test) const {
    return test.is_fixed() || (test.is_known() && mode == Mode::evaluating);
  }

  /// A number that floating data or rounding has had a part in.
  [[nodiscard]] Element observed(Int bits) const {
    return sees_data() ? Element{bits, sets.empty, Certainty::observed} : Element::unknown();
  }

  static Element fixed(Int bits, Type type) { return {is_real(type) && from_bits<double>(bits) == 0 ? 0 : bits}; }

  Element mixed(const Element& a, const Element& b) { return Element::unknown(sets.unite(a.columns, b.columns)); }

  /// One of the two, which is `taken` on this call if `is_sure`.
  Element either(const Element& taken, const Element& other, bool is_sure) {
    if (taken == other) return taken;
    return is_sure && taken.is_known() && other.columns == sets.empty ? observed(taken.bits) : mixed(taken, other);
  }

  /// Whether the program itself computes what is being run, on numbers that are known here.
  [[nodiscard]] bool follows_program() const { return sees_data() && untaken_sides == 0; }

  /// One element of an elementwise operation, one step of an update, or one term of a matrix product added to `a`. An
  /// operand that the node lacks is a fixed zero.
  Element apply(NodeId node, const Element& a, const Element& b, const Element& c = {}) {
    const Vertex& v = outline_.g[node];
    switch (v.op) {
      case code<op::Add>:
      case code<op::AddInto>:
        return a.is_zero() ? b : b.is_zero() ? a : computed(node, a, b, c);
      case code<op::Mul>:
      case code<op::And>:
        return a.is_zero() || b.is_zero() ? Element{} : computed(node, a, b, c);
      case code<op::MatMul>:
        return b.is_zero() || c.is_zero() ? a : computed(node, a, b, c);
      case code<op::Or>:
        return a == Element{1} || b == Element{1} ? Element{1} : computed(node, a, b, c);
      case code<op::Div>:
        return a.is_zero() ? a : computed(node, a, b, c);
      case code<op::After>:
        return a;
      case code<op::Write>:
        return b;
      case code<op::Where>:
        if (decides(a)) return a.bits != 0 ? b : c;
        return a.bits != 0 ? either(b, c, a.is_known()) : either(c, b, a.is_known());
      case code<op::Apply>:
        return follows_program() ? computed(node, a, b, c) : mixed(mixed(a, b), c);
      default:
        return (v.traits & trait::throws) != 0U ? checked(v, a, b, c) : computed(node, a, b, c);
    }
  }

 private:
  /// The program may fuse or reorder floating arithmetic, which leaves only small whole numbers as they are here.
  static bool is_exact(Int bits) {
    constexpr double largest = 1 << 20;
    const auto number = from_bits<double>(bits);
    return std::abs(number) <= largest && number == std::floor(number);
  }

  Element computed(NodeId node, const Element& a, const Element& b, const Element& c) {
    const Certainty certainty = std::max({a.certainty, b.certainty, c.certainty});
    if (certainty == Certainty::unknown) return mixed(mixed(a, b), c);
    const Vertex& v = outline_.g[node];
    const interpreter::Cell operands[] = {{a.bits}, {b.bits}, {c.bits}};
    const Int bits = outline_.kernel_of(node).element(outline_.script.source_of(node).site, operands);
    const bool is_rounded = is_real(v.type) && v.op != code<op::Cast> &&
                            !(is_exact(a.bits) && is_exact(b.bits) && is_exact(c.bits) && is_exact(bits));
    return certainty == Certainty::observed || is_rounded ? observed(bits) : fixed(bits, v.type);
  }

  /// A check's kernel would throw, so its test is made here.
  Element checked(const Vertex& v, const Element& a, const Element& b, const Element& c) {
    const auto unless = [&](bool fails, const Element& result) {
      if (fails) stop(Status::threw);
      return result;
    };
    const bool knows_two = a.is_known() && b.is_known();
    Int product = 0;
    switch (v.op) {
      case code<op::CheckIndex>:
        return unless(knows_two && (a.bits < 0 || a.bits >= b.bits), a);
      case code<op::CheckSlice>:
        return unless(knows_two && c.is_known() && (a.bits < 0 || b.bits < a.bits || b.bits > c.bits), a);
      case code<op::CheckSame>:
        return unless(knows_two && a.bits != b.bits, {});
      case code<op::CheckSize>:
        return unless(a.is_known() && a.bits < 0, {});
      case code<op::CheckProduct>:
        if (!knows_two) return mixed(a, b);
        if (__builtin_mul_overflow(a.bits, b.bits, &product)) stop(Status::threw);
        return {product, sets.empty, std::max(a.certainty, b.certainty)};
      case code<op::CheckNotEmpty>:
        return unless(a.is_known() && a.bits == 0, {});
      case code<op::CheckDivisor>:
        return unless(a.is_known() && a.bits != 0, {});
      case code<op::CheckLimit>:
        return unless(b.is_known() && c.is_known() && b.bits > c.bits && b.bits > 0, a);
      case code<op::CheckCheckpoints>:
        return unless(a.is_known() && a.bits < 1, a);
      default:
        return mixed(mixed(a, b), c);
    }
  }

  const Outline<Index>& outline_;
};

}  // namespace loopgrad::detail::sparsity
