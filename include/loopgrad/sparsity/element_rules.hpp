// What the interpreter knows of one element, and how elementwise operations pass that on.
#pragma once

#include <algorithm>
#include <cmath>
#include <loopgrad/sparsity/graph_table.hpp>
#include <loopgrad/sparsity/index_sets.hpp>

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

  ElementRules(Mode chosen, IndexSets<Index>& index_sets) : mode(chosen), sets(index_sets) {}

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

  Element sum(const Element& a, const Element& b, Type type) {
    if (a.is_zero() || b.is_zero()) return a.is_zero() ? b : a;
    if (!a.is_known() || !b.is_known()) return mixed(a, b);
    if (is_real(type)) return rounded(from_bits<double>(a.bits) + from_bits<double>(b.bits), a, b, type);
    return wrapped(static_cast<std::uint64_t>(a.bits) + static_cast<std::uint64_t>(b.bits), a, b, type);
  }

  Element product(const Element& a, const Element& b, Type type) {
    if (a.is_zero() || b.is_zero()) return {};
    if (!a.is_known() || !b.is_known()) return mixed(a, b);
    if (is_real(type)) return rounded(from_bits<double>(a.bits) * from_bits<double>(b.bits), a, b, type);
    return wrapped(static_cast<std::uint64_t>(a.bits) * static_cast<std::uint64_t>(b.bits), a, b, type);
  }

  Element extremum(const Element& a, const Element& b, Type type, bool is_maximum) {
    if (!a.is_known() || !b.is_known()) return mixed(a, b);
    const bool is_less = is_real(type) ? from_bits<double>(a.bits) < from_bits<double>(b.bits) : a.bits < b.bits;
    const bool is_nan = is_real(type) && std::isnan(from_bits<double>(b.bits));
    return {is_nan || is_less == is_maximum ? b.bits : a.bits, sets.empty, std::max(a.certainty, b.certainty)};
  }

  /// An operand that `v` lacks is a fixed zero.
  Element elementwise(const Vertex& v, ScalarKernel kernel, const Element& a, const Element& b, const Element& c) {
    switch (v.op) {
      case code<op::Add>:
        return sum(a, b, v.type);
      case code<op::Mul>:
      case code<op::And>:
        return product(a, b, v.type);
      case code<op::Or>:
        return a == Element{1} || b == Element{1} ? Element{1} : sum(a, b, v.type);
      case code<op::Div>:
        return a.is_zero() ? a : computed(v, kernel, a, b, c);
      case code<op::After>:
        return a;
      case code<op::Where>:
        if (decides(a)) return a.bits != 0 ? b : c;
        return a.bits != 0 ? either(b, c, a.is_known()) : either(c, b, a.is_known());
      default:
        return (v.traits & trait::throws) != 0U ? checked(v, a, b, c) : computed(v, kernel, a, b, c);
    }
  }

  /// The user's function is not called with numbers that the program would not give it.
  Element applied(const Vertex& v, const UserKernels& function, const Element& a, const Element& b, const Element& c) {
    if (!a.is_known() || !b.is_known() || !c.is_known() || !sees_data() || untaken_sides > 0)
      return mixed(mixed(a, b), c);
    const auto call = [&]<class T>(T (*value)(T, T, T)) {
      return observed(to_bits(value(from_bits<T>(a.bits), from_bits<T>(b.bits), from_bits<T>(c.bits))));
    };
    return v.type == Type::float32 ? call(function.in_float) : call(function.in_double);
  }

 private:
  /// The program may fuse or reorder floating arithmetic, which leaves only small whole numbers as they are here.
  static bool is_exact(Int bits) {
    constexpr double largest = 1 << 20;
    const auto number = from_bits<double>(bits);
    return std::abs(number) <= largest && number == std::floor(number);
  }

  Element real_result(Int bits, const Element& a, const Element& b, const Element& c) {
    const auto is_certain = [](const Element& x) { return x.is_fixed() && is_exact(x.bits); };
    return is_certain(a) && is_certain(b) && is_certain(c) && is_exact(bits) ? fixed(bits, Type::float64)
                                                                             : observed(bits);
  }

  Element rounded(double value, const Element& a, const Element& b, Type type) {
    return real_result(type == Type::float32 ? to_bits(static_cast<float>(value)) : to_bits(value), a, b, {});
  }

  static Element wrapped(std::uint64_t value, const Element& a, const Element& b, Type type) {
    const Int bits = type == Type::boolean ? Int{value != 0}
                     : type == Type::int32 ? static_cast<std::int32_t>(value)
                                           : static_cast<Int>(value);
    return {bits, IndexSets<Index>::empty, std::max(a.certainty, b.certainty)};
  }

  Element computed(const Vertex& v, ScalarKernel kernel, const Element& a, const Element& b, const Element& c) {
    const Certainty certainty = std::max({a.certainty, b.certainty, c.certainty});
    if (certainty == Certainty::unknown || kernel == nullptr) return mixed(mixed(a, b), c);
    const Int operands[] = {a.bits, b.bits, c.bits};
    const Int bits = kernel(operands);
    if (certainty == Certainty::observed) return observed(bits);
    return is_real(v.type) && v.op != code<op::Cast> ? real_result(bits, a, b, c) : fixed(bits, v.type);
  }

  /// A check's kernel would throw, so its test is made here.
  Element checked(const Vertex& v, const Element& a, const Element& b, const Element& c) {
    const auto unless = [&](bool fails, const Element& result) {
      if (fails) stop(Status::threw);
      return result;
    };
    const bool knows_two = a.is_known() && b.is_known();
    Int unused = 0;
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
        return unless(knows_two && __builtin_mul_overflow(a.bits, b.bits, &unused), product(a, b, v.type));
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
};

}  // namespace loopgrad::detail::sparsity
