// Hands the interpreter's cells to the kernel of a call, in the types that the compiled program gives it.
#pragma once

#include <cstddef>
#include <loopgrad/exec/callee_kernel.hpp>
#include <loopgrad/inspect/interpreter/cells.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace loopgrad::detail::interpreter {

/// A kernel writes only to the operands that its call overwrites.
struct CallOperand {
  Cell* cells;
  std::vector<std::byte>* converted;  // of a tensor; empty until a kernel first takes it
  Int extents[max_rank];
  Int columns;  // the product of all extents but the first
};

/// A tensor for a built-in kernel. Unless `T` is `const`, the cells get what the kernel left.
template <class T>
class ArrayArgument {
 public:
  explicit ArrayArgument(const CallOperand& operand) : operand_(operand) {
    if (!bytes().empty()) return;
    bytes().resize(static_cast<std::size_t>(size() + 1) * sizeof(T));
    Stored* const elements = data();
    for (Int k = 0; k < size(); ++k) elements[k] = from_bits<Stored>(operand.cells[k].bits);
  }

  ArrayRef<T, Int, Int> get() { return {data(), operand_.extents[0], operand_.columns}; }

  void finish() {
    for (Int k = 0; !std::is_const_v<T> && k < size(); ++k) operand_.cells[k] = {to_bits(data()[k])};
  }

 private:
  using Stored = std::remove_const_t<T>;

  [[nodiscard]] LateVector<T, std::byte>& bytes() const { return *operand_.converted; }
  [[nodiscard]] Stored* data() const { return static_cast<Stored*>(static_cast<void*>(bytes().data())); }
  [[nodiscard]] Int size() const { return operand_.extents[0] * operand_.columns; }

  const CallOperand& operand_;
};

/// The same for an `external`, which sees every extent.
template <class T, std::size_t Rank>
class TensorArgument {
 public:
  explicit TensorArgument(const CallOperand& operand) : array_(operand), passed_{array_.get().data, {}} {
    for (std::size_t axis = 0; axis < Rank; ++axis) passed_.extents[axis] = operand.extents[axis];
  }

  [[nodiscard]] Passed<T, Rank> get() const { return passed_; }
  void finish() { array_.finish(); }

 private:
  ArrayArgument<T> array_;
  Passed<T, Rank> passed_;
};

/// `T` is a number's type, or the `Fixed` that stands for an integer constant.
template <class T>
struct ScalarArgument {
  const CallOperand& operand;

  [[nodiscard]] T get() const {
    if constexpr (std::is_arithmetic_v<T>)
      return from_bits<T>(operand.cells->bits);
    else
      return {};
  }

  void finish() const {}
};

template <class Runner>
struct WithoutSite {
  template <class... Arguments>
  static void run(const Site& /*site*/, Arguments... arguments) {
    Runner::run(arguments...);
  }
};

/// `Positions` are those of the operands that `Runner` takes.
template <class Runner, class Positions, class... Arguments>
void compute_call(const Site& site, const CallOperand* operands) {
  const auto run = [&](Arguments&&... arguments) {
    Runner::run(site, arguments.get()...);
    (arguments.finish(), ...);
  };
  [&]<int... Is>(std::integer_sequence<int, Is...>) { run(Arguments{operands[Is]}...); }(Positions{});
}

inline void skip_call(const Site& /*site*/, const CallOperand* /*operands*/) {}

/// Any other unit has been traced inline.
inline void refuse_unit(const Site& site, const CallOperand* /*operands*/) {
  raise<Error>(site, "check_finite cannot follow a function whose arguments are all constants; call it as a lambda");
}

}  // namespace loopgrad::detail::interpreter
