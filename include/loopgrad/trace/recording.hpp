// What tracing writes: a flat list of the calls that the user's function made.
#pragma once

#include <initializer_list>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/ir/diagnostic.hpp>
#include <loopgrad/ir/slot_counts.hpp>
#include <loopgrad/ir/vector.hpp>
#include <loopgrad/ir/vertex.hpp>
#include <type_traits>

namespace loopgrad::detail {

class Recording;
class Replay;
struct Entry;

/// Builds an entry's nodes, and returns its value.
using Expand = NodeId (*)(Replay&, const Entry&);

enum class EntryKind : unsigned char {
  value,
  literal,    // its one number is its bits, and it has no `expand`
  construct,  // its values go to the `filled` entries that follow
  gradients,  // a construct whose first operands are the values to differentiate by
  lambda,     // opens one; its parameters follow
  filled,     // a parameter or a construct's result
  end,        // closes a lambda: its operands are the entry that opened it and the results
};

/// A `Site` as a `Table` can hold it, with no default member value.
struct StoredSite {
  const char* operation;
  const char* file;
  int line;
  void (*raise)(const char*);

  constexpr operator Site() const { return {operation, file, line, raise}; }
};

struct Entry {
  Expand expand;
  EntryKind kind;
  Type type;
  bool live;
  bool watched;  // a derivative is taken by it
  int words;     // where its operands start, and then its numbers
  int operand_count;
  int number_count;
  int lambda;  // the one that it is in
  int end;     // of a lambda
  StoredSite site;
};

/// The entries behind a value that has met no argument, and so has no recording to point to.
struct Fragment {
  static constexpr int max_entries = 256;
  static constexpr int max_words = 9000;

  int entry_count;  // 0 if they did not fit
  Entry entries[max_entries];
  Int words[max_words];
};

/// Trivially copyable: g++ 12 miscounts destructors in constant evaluation.
struct Handle {
  enum class Form : unsigned char { literal, recorded, closed, failed };

  Form form;
  Type type;
  int entry;
  Recording* recording;
  union {
    Int bits;
    Fragment fragment;
  };

  constexpr Handle(Type literal_type, Int literal_bits)
      : form(Form::literal), type(literal_type), entry(0), recording(nullptr), bits(literal_bits) {}
  constexpr Handle(Recording& owner, int index)
      : form(Form::recorded), type(Type::none), entry(index), recording(&owner), bits(0) {}
  constexpr explicit Handle(Diagnostic diagnostic)
      : form(Form::failed), type(Type::none), entry(static_cast<int>(diagnostic)), recording(nullptr), bits(0) {}
  constexpr explicit Handle(int index)
      : form(Form::closed), type(Type::none), entry(index), recording(nullptr), fragment{} {}
};

[[gnu::error(
    "loopgrad: a traced operation runs outside a traced function. A function given to compile, grad or their "
    "kin captures nothing: pass run-time values as arguments")]] void
traced_at_run_time() noexcept;  // clang reports no call that could throw

class Recording {
 public:
  Table<Entry> entries;
  Table<Int> words;
  Diagnostic diagnostic = Diagnostic::none;
  int gradients_count = 0;  // of the calls of `gradients`, once it is finished
  bool inlines_units = false;

  /// A scratch recording stands in where no traced operand shows which is the real one.
  constexpr explicit Recording(bool is_scratch) : scratch_(is_scratch) {
    if (!std::is_constant_evaluated()) traced_at_run_time();
    entries.push({nullptr, EntryKind::filled, Type::none, false, false, 0, 0, 0, 0, 0, {"call", nullptr, 0, nullptr}});
  }

  constexpr int add(EntryKind kind, Expand expand, Type type, Site site, const Int* operands, int operand_count,
                    const Int* numbers = nullptr, int number_count = 0) {
    // Closed values are copied in at every use, so without this `h = h * h` would double them each time.
    if (scratch_ && words.fits() && (kind == EntryKind::value || kind == EntryKind::literal))
      if (const int same = find(kind, expand, type, operands, operand_count, numbers, number_count)) return same;
    words.append(operands, operand_count);
    if (number_count > 0) words.append(numbers, number_count);
    return entries.push({expand,
                         kind,
                         type,
                         false,
                         false,
                         words.size - operand_count - number_count,
                         operand_count,
                         number_count,
                         lambda_,
                         0,
                         {site.operation, site.file, site.line, site.raise}});
  }

  /// Starts the entries of a lambda, and returns the first.
  constexpr int open_lambda() {
    return lambda_ = add(EntryKind::lambda, nullptr, Type::none, {"call", nullptr, 0}, nullptr, 0);
  }

  /// `operands` are the lambda's first entry and its results.
  constexpr int close_lambda(const Table<Int>& operands) {
    entries[lambda_].end = entries.size;
    lambda_ = entries[lambda_].lambda;
    return add(EntryKind::end, nullptr, Type::none, {"call", nullptr, 0}, operands.items, operands.size);
  }

  /// Notes a mistake, unless the compiler has already reported one. Returns the entry that stands for nothing.
  constexpr int fail(Diagnostic found) {
    if (diagnostic == Diagnostic::none || found == Diagnostic::reported) diagnostic = found;
    return 0;
  }

  /// Entries for a lambda's parameters or a construct's results; returns the first.
  constexpr int add_filled(Int owner, int count) {
    for (int k = 0; k < count; ++k) add(EntryKind::filled, nullptr, Type::none, {"call", nullptr, 0}, &owner, 1);
    return static_cast<int>(owner) + 1;
  }

  /// The entry for a value, copied in if it is not here yet.
  constexpr int intern(const Handle& value) {
    return value.form == Handle::Form::recorded ? (value.recording == this ? value.entry : meet(*value.recording))
           : value.form == Handle::Form::literal
               ? add(EntryKind::literal, nullptr, value.type, {"constant", nullptr, 0}, nullptr, 0, &value.bits, 1)
           : value.form == Handle::Form::closed ? import(value.fragment, value.entry)
                                                : fail(static_cast<Diagnostic>(value.entry));
  }

  /// A value that carries all of this scratch recording.
  [[nodiscard]] constexpr Handle closed(int entry) const {
    if (diagnostic != Diagnostic::none) return Handle(diagnostic);
    Handle value(entry);
    if (entries.size > Fragment::max_entries || words.size > Fragment::max_words) return value;
    value.fragment.entry_count = entries.size;
    for (int k = 0; k < entries.size; ++k) value.fragment.entries[k] = entries.items[k];
    for (int k = 0; k < words.size; ++k) value.fragment.words[k] = words.items[k];
    return value;
  }

  /// Whether a value of another recording was used beside one of this.
  [[nodiscard]] constexpr bool met_another() const { return met_.size > 0; }

  /// One of those others, which now all forget this one.
  constexpr Recording& leave() {
    for (Recording* const other : met_) other->forget(*this);
    return *met_[0];
  }

  /// Marks what `roots` need, and finds values used outside their lambda.
  constexpr void finish(const Table<Int>& roots) {
    for (const Int root : roots) use(static_cast<int>(root), entries.size, entries[0].site);
    for (int index = entries.size - 1; index > 0; --index)
      if (const Entry& entry = entries.items[index]; entry.live) {
        for (int k = 0; k < entry.operand_count; ++k)
          use(static_cast<int>(words.items[entry.words + k]), index, entry.site);
        if (entry.kind == EntryKind::gradients) {
          ++gradients_count;
          for (int k = 0; k < words[entry.words + entry.operand_count]; ++k)
            entries[static_cast<int>(words[entry.words + k])].watched = true;
        }
      }
  }

 private:
  /// An operator that cannot know its line borrows that of its user.
  constexpr void use(int operand, int user, const StoredSite& site) {
    Entry& used = entries.items[operand];
    used.live = true;
    if (used.lambda != 0 && entries.items[used.lambda].end < user) fail(Diagnostic::escaped_value);
    if (used.site.line == 0) used.site = {used.site.operation, site.file, site.line, used.site.raise};
  }

  constexpr int find(EntryKind kind, Expand expand, Type type, const Int* operands, int operand_count,
                     const Int* numbers, int number_count) const {
    // An entry comes after its operands.
    Int newest = 0;
    for (int k = 0; k < operand_count; ++k) newest = operands[k] > newest ? operands[k] : newest;
    for (int index = entries.size - 1; index > newest; --index) {
      if (entries.items[index].operand_count != operand_count) continue;
      const Entry& entry = entries.items[index];
      if (entry.number_count != number_count || entry.lambda != 0 || entry.kind != kind || entry.type != type) continue;
      int k = 0;
      while (k < operand_count + number_count &&
             words.items[entry.words + k] == (k < operand_count ? operands[k] : numbers[k - operand_count]))
        ++k;
      if (k == operand_count + number_count && (kind == EntryKind::literal || same_pointer(entry.expand, expand)))
        return index;
    }
    return 0;
  }

  constexpr int import(const Fragment& fragment, int wanted) {
    if (fragment.entry_count == 0) return fail(Diagnostic::constant_too_large);
    Table<int> moved(fragment.entry_count);
    Table<Int> operands;
    for (int index = 1; index < fragment.entry_count; ++index) {
      const Entry& entry = fragment.entries[index];
      operands.size = 0;
      for (int k = 0; k < entry.operand_count; ++k)
        operands.push(moved[static_cast<int>(fragment.words[entry.words + k])]);
      moved[index] = add(entry.kind, entry.expand, entry.type, entry.site, operands.items, entry.operand_count,
                         fragment.words + entry.words + entry.operand_count, entry.number_count);
    }
    return moved[wanted];
  }

  /// One of the two is a scratch recording, whose construct will be traced again; what is written now is never used.
  constexpr int meet(Recording& other) {
    forget(other);
    other.forget(*this);
    met_.push(&other);
    other.met_.push(this);
    return 0;
  }

  constexpr void forget(const Recording& other) {
    for (int k = 0; k < met_.size; ++k)
      if (met_[k] == &other) met_[k] = met_[--met_.size];
  }

  bool scratch_;
  int lambda_ = 0;
  Table<Recording*> met_;
};

/// What tracing hands to the first pass.
struct FrozenRecording {
  Table<Entry> entries;
  Table<Int> words;
  Table<Int> outputs;
  SlotCounts inputs;
  int gradients_count = 0;
  Diagnostic diagnostic = Diagnostic::none;
};

constexpr int record_on(Recording& recording, Expand expand, Type type, const Site& site, const Handle* const* operands,
                        int count, const Int* numbers, int number_count) {
  const Int entries[] = {count > 0 ? recording.intern(*operands[0]) : 0, count > 1 ? recording.intern(*operands[1]) : 0,
                         count > 2 ? recording.intern(*operands[2]) : 0,
                         count > 3 ? recording.intern(*operands[3]) : 0};
  return recording.add(EntryKind::value, expand, type, site, entries, count, numbers, number_count);
}

/// Records one call with up to four operands.
constexpr Handle record(Expand expand, Type type, const Site& site, const Handle* const* operands, int count,
                        const Int* numbers, int number_count) {
  for (int k = 0; k < count; ++k)
    if (operands[k]->form == Handle::Form::recorded)
      return {*operands[k]->recording,
              record_on(*operands[k]->recording, expand, type, site, operands, count, numbers, number_count)};
  Recording scratch(true);
  return scratch.closed(record_on(scratch, expand, type, site, operands, count, numbers, number_count));
}

}  // namespace loopgrad::detail
