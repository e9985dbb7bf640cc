// Holds sweeps back for as long as the next one can share their pass over memory.
#pragma once

#include <loopgrad/emit/sweeps.hpp>

namespace loopgrad::detail {

class SweepQueue : public TreeWriter {
 public:
  Vector<int> statements;
  int step = 0;

  using TreeWriter::TreeWriter;

  [[nodiscard]] constexpr bool is_empty() const { return lines_.size == 0; }

  /// Only while it is empty.
  template <class Archive>
  constexpr void carry(Archive& archive) {
    TreeWriter::carry(archive);
    archive(statements, step);
  }

  /// A statement that runs after every sweep so far.
  constexpr void emit(int statement) { flush(), statements.push(statement); }
  constexpr void emit(int operation, std::initializer_list<int> children) { emit(pieces.node(operation, children)); }

  /// A new scalar that holds `tree`, which must read no tensor that waits here.
  constexpr int name(Type type, int tree) {
    const int children[] = {slots.new_ref(Storage::scalar, type), tree};
    return sums_a_scalar_ ? flush() : void(), statements.push(pieces.node(code<op::Assign>, children, 2)), children[0];
  }

  /// Combines `value` into the scalar `node`, which starts as `start`.
  constexpr void add_reduction(Id node, int combine, Id start, Id value) {
    SweepLine line{value, node, combine, 0, slots.new_ref(Storage::scalar, g[node].type), row_major(0, {})};
    if (is_waiting(resolved(g, start))) combine == code<op::Add> ? void(line.addend = start) : flush();
    home(node) = line.base;
    const int first = scalar(line.addend != 0 ? g.constant(g[node].type, 0) : start);
    statements.push(pieces.node(code<op::Assign>, {line.base, first}));
    add_sweep(line);
  }

  [[nodiscard]] constexpr bool is_waiting(Id node) const {
    for (const SweepLine& line : lines_)
      if (line.node == node) return true;
    return false;
  }

  /// What goes to `slot` will be used from memory.
  constexpr void keep(int slot) {
    for (SweepLine& line : lines_) line.is_kept = line.is_kept || line.slot == slot;
  }

  constexpr void add_sweep(const SweepLine& line) {
    SweepPlan plan(*this, line.value);
    plan.add(line);
    if (!plan.may_be_joint()) return emit(plan.statement()), finish_sum(line);
    if (!joins(line, plan.sources)) flush();
    lines_.push(line);
    last_step_ = step;
    sums_a_scalar_ = sums_a_scalar_ || line.slot == 0;
    pin(line.slot);
    for (const Place& source : plan.sources)
      if (!is_waiting(source.owner)) sources_.push(source), pin(slot_of(source));
  }

  constexpr void flush() {
    if (lines_.size == 0) return;
    SweepPlan plan(*this, lines_[0].value);
    for (SweepLine& line : lines_)
      line.is_kept = line.is_kept || !line.computes || lines_.size == 1 || slots.lifetime(line.node, 0) > last_step_ ||
                     slots.lifetime(line.node, 0) >= step;
    Vector<int> afterwards;
    for (SweepLine& line : lines_) {
      if (line.reserve != 0 && !is_written(line.slot)) statements[line.reserve - 1] = pieces.node(code<op::Block>, {});
      if (line.slot == 0 && lines_.size > 1) {
        // A joint sweep takes the address of each target, which a scalar's must never be.
        const int cell = slots.new_ref(Storage::local, g[line.value].type);
        statements.push(pieces.node(code<op::Assign>, {cell, line.base}));
        afterwards.push(
            pieces.node(code<op::Assign>, {line.base, pieces.node(code<op::Load>, {cell, scalar(g.zero)})}));
        line.base = cell;
      }
      plan.add(line);
    }
    statements.push(plan.statement());
    statements.append(afterwards.items, afterwards.size);
    for (const SweepLine& line : lines_) finish_sum(line);
    for (const int slot : pinned_) slots.unpin(slot);
    lines_.size = sources_.size = pinned_.size = 0;
    sums_a_scalar_ = false;
  }

 private:
  constexpr void finish_sum(const SweepLine& line) {
    if (line.addend == 0) return;
    const int total = home(line.node);
    statements.push(pieces.node(code<op::Assign>, {total, pieces.node(code<op::Add>, {scalar(line.addend), total})}));
  }

  /// No later tensor may take the memory of one that a waiting sweep uses.
  constexpr void pin(int slot) {
    if (slot != 0) slots.pin(slot), pinned_.push(slot);
  }

  constexpr int slot_of(const Place& place) {
    return g[place.owner].shape == 0 || use(place.owner).lazy ? 0 : home(place.owner);
  }

  [[nodiscard]] constexpr bool is_written(int slot) const {
    for (const SweepLine& line : lines_)
      if (line.slot == slot && line.is_kept) return true;
    return false;
  }

  /// Whether running `line` element by element beside the others gives what running it after them would.
  constexpr bool joins(const SweepLine& line, const Vector<Place>& sources) {
    constexpr int most_lines = 10;
    constexpr int most_sources = 24;
    if (lines_.size == 0 || lines_.size == most_lines || sources_.size + sources.size > most_sources ||
        g[line.value].shape != g[lines_[0].value].shape || g[line.value].type != g[lines_[0].value].type)
      return false;
    const Shape space = g.shape_of(line.value);
    const bool meets_once = moves_on_every_axis(g, space, line.target);
    for (const SweepLine& earlier : lines_) {
      for (const Place& source : sources)
        if ((source.owner == earlier.node ||
             (earlier.slot != 0 && slot_of(source) == earlier.slot && !is_waiting(source.owner))) &&
            !(earlier.computes && source.owner == earlier.node && has_layout(g, space, source, earlier.target)))
          return false;
      if (line.slot != 0 && line.slot == earlier.slot && !(line.is_tile && earlier.is_tile) &&
          !(meets_once && has_layout(g, space, line.target, earlier.target)))
        return false;
    }
    for (const Place& source : sources_)
      if (line.slot != 0 && slot_of(source) == line.slot && !(meets_once && has_layout(g, space, source, line.target)))
        return false;
    return true;
  }

  Vector<SweepLine> lines_;
  Vector<Place> sources_;  // what the lines read from memory
  Vector<int> pinned_;
  int last_step_ = 0;
  bool sums_a_scalar_ = false;
};

}  // namespace loopgrad::detail
