// Finds where a NaN or an infinity in a graph's outputs was made. Each such element carries the serial number of the
// step that made it. A first run finds the number that reaches the outputs, and a second stops at that step, so nothing
// is recorded for the many that come to no harm.
#pragma once

#include <loopgrad/inspect/finite_report.hpp>
#include <loopgrad/inspect/interpreter/interpreter.hpp>
#include <loopgrad/inspect/marked_rules.hpp>
#include <span>

namespace loopgrad::detail::interpreter {

template <class Report = FiniteReport>
class OriginFinder {
  using Cells = std::span<const Late<Report, Cell>>;

 public:
  OriginFinder(const Script& script, const InputBanks& inputs) : script_(script), g_(script.graph), inputs_(inputs) {}

  /// Fills in what it can find.
  void explain(Report& report) {
    const Cell worst = worst_output();
    if (is_finite(Type::float64, worst.bits)) return;
    if (worst.origin == no_origin) {
      report.operation = "constant";
      return;
    }
    Interpreter<OriginFinder> again(script_, inputs_, *this);
    made_ = 0;
    wanted_ = worst.origin;
    values_ = &again.values;
    report_ = &report;
    again.run();
  }

  [[nodiscard]] bool is_done() const { return made_ > wanted_ % given; }

  /// An element that is not finite inherits the origin of an operand that explains it, or else has one of its own.
  Origin origin_of(NodeId node, Int element, Int bits, Cells operands) {
    const Cell cause = cause_among(node, bits, operands);
    const bool is_cause_infinite = !is_finite(Type::float64, cause.bits) && !is_nan(cause.bits);
    // A mask is not to blame for the NaN that something makes of it.
    const bool misuses_mask = is_nan(bits) && is_cause_infinite && cause.origin >= given;
    if (cause.origin != no_origin && !misuses_mask) return cause.origin;

    const bool is_leaf = g_.is<op::Input>(node) || g_.is<op::Table>(node);
    const Origin origin = made_++ + (!is_nan(bits) && (is_leaf || is_cause_infinite) ? given : 0);
    if (origin == wanted_) describe(node, element, bits, operands);
    return origin;
  }

 private:
  /// Added to the origin of an infinity that is an argument or a constant, and so is probably meant.
  static constexpr Origin given = Int{1} << 62;

  /// How well `cause` explains `bits`; 0 for not at all.
  static int fit(Int bits, Int cause) {
    if (is_finite(Type::float64, cause)) return 0;
    if (is_nan(cause)) return is_nan(bits) ? 2 : 0;
    return cause == bits ? 2 : 1;
  }

  static void keep_better(Cell& best, const Cell& other, Int bits) {
    const int gain = fit(bits, other.bits) - fit(bits, best.bits);
    if (gain > 0 || (gain == 0 && fit(bits, other.bits) > 0 && other.origin < best.origin)) best = other;
  }

  /// Operands of a call are all floating.
  [[nodiscard]] Type operand_type(NodeId node, std::size_t position) const {
    return g_[g_.has(node, trait::elementwise) ? g_[node].in[position] : node].type;
  }

  [[nodiscard]] Cell cause_among(NodeId node, Int bits, Cells operands) const {
    if (g_.is<op::Where>(node))
      return operands[operands[op::Where::test].bits != 0 ? op::Where::if_true : op::Where::if_false];
    Cell best;
    for (std::size_t k = 0; k < operands.size(); ++k)
      if (is_real(operand_type(node, k))) keep_better(best, operands[k], bits);
    return best;
  }

  /// A NaN if there is one, and of those the first that was made.
  Cell worst_output() {
    const Int nan = to_bits(__builtin_nan(""));
    Interpreter<OriginFinder> first(script_, inputs_, *this);
    first.run();
    Cell worst;
    for (const NodeId output : g_.outputs) {
      const auto& value = first.values[output];
      for (Int k = 0; is_real(g_[output].type) && k < value.size(); ++k) keep_better(worst, value.cells()[k], nan);
    }
    return worst;
  }

  void describe(NodeId node, Int element, Int bits, Cells operands) {
    Report& report = *report_;
    const Site& site = script_.source_of(node).site;
    report.operation = site.operation;
    report.element = element;
    report.value = from_bits<double>(bits);
    if (g_.is<op::Input>(node)) {
      report.argument = g_[node].site - 1;
      return;
    }
    report.file = site.file;
    report.line = site.line;
    report.in_derivative = (g_[node].site & site_mark::in_derivative) != 0;
    add_trips(g_[node].region);
    if (g_.has(node, trait::projection) || operands.empty()) return;
    for (std::size_t k = 0; k < operands.size(); ++k)
      report.operands.push_back(is_real(operand_type(node, k)) ? from_bits<double>(operands[k].bits)
                                                               : static_cast<double>(operands[k].bits));
    report.step = step_text(node, operands);
  }

  [[nodiscard]] auto step_text(NodeId node, Cells operands) const {
    using Text = decltype(Report::step);
    const Vertex& v = g_[node];
    const auto operand = [&](std::size_t k) { return bits_text<Text>(operand_type(node, k), operands[k].bits); };
    if (v.op == code<op::MatMul>) return operand(0) + " + " + operand(1) + " * " + operand(2);
    const Opcode operation = g_.has(node, trait::update) ? combination(v) : v.op;
    if (const Text symbol = infix_symbol<Text>(operation); !symbol.empty()) return operand(0) + symbol + operand(1);
    Text text = operation_name<Text>(operation);
    for (std::size_t k = 0; k < operands.size(); ++k) text += (k == 0 ? "(" : ", ") + operand(k);
    return text + ")";
  }

  /// Adds the trips of the user's loops around `region`. Returns the entry of the innermost, or 0.
  int add_trips(RegionId region) {
    if (region == root_region) return 0;
    const int outer = add_trips(g_.regions[region].parent);
    const NodeId loop = g_.regions[region].owner;
    const RegionKind kind = g_.regions[region].kind;
    const int site = g_[loop].site;
    if (!is_users_kind(kind) || (site & site_mark::internal) != 0 || !script_.source_of(loop).is_construct)
      return outer;

    const Int counter = values_->integer(g_.counter_of(loop));
    const Int count = values_->integer(g_[loop].in[op::While::count]);
    const bool is_marked = kind == RegionKind::loop && (site & site_mark::backward) != 0;
    // From a checkpoint, a backward loop runs forward again up to its own trip, in a loop that has the same marks.
    if (is_counted(g_, loop) && (site & site_mark::in_derivative) != 0 && (site & entry_bits) == outer)
      report_->trips.back() -= is_marked ? count - counter : counter + 1;
    else
      report_->trips.push_back(is_marked ? count - 1 - counter : counter);
    return site & entry_bits;
  }

  const Script& script_;
  const GraphView& g_;
  const InputBanks& inputs_;
  Int made_ = 0;
  Origin wanted_ = no_origin;
  const Values<OriginFinder>* values_ = nullptr;  // of the second run
  Report* report_ = nullptr;
};

}  // namespace loopgrad::detail::interpreter
