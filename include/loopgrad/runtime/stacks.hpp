// Room for the values that loops keep, within one limit for a whole call.
#pragma once

#include <loopgrad/data/buffer.hpp>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/tree/node.hpp>

namespace loopgrad::detail {

inline constexpr Int default_memory_limit = Int{4} << 30;

/// What one call's stacks may still take. A stack is charged for the most that it has held in the call.
class StackBudget {
 public:
  constexpr StackBudget(Int limit, int stack_count) : limit_(limit), left_(limit), stack_count_(stack_count) {}

  /// Those of a unit.
  constexpr void add_stacks(int count) { stack_count_ += count; }

  /// Makes room for `rows` rows of `row_size`, which serve `lanes` independent trips at once and are charged as one.
  /// `granted` counts the elements that this stack has been charged for.
  template <class T>
  LOOPGRAD_INLINE constexpr void open(const Site* site, Buffer<T>& stack, Int& granted, Int rows, Int row_size,
                                      Int lanes) {
    Int count = 0;
    if (__builtin_mul_overflow(rows, row_size, &count)) [[unlikely]]
      refuse(site);
    if (count / lanes > granted) [[unlikely]]
      charge(site, granted, count / lanes, sizeof(T));
    stack.reserve(count);
  }

  /// Makes room for at least `count` elements, of which `used` are filled, and returns how many now fit.
  template <class T>
  [[gnu::noinline]] constexpr Int grow(const Site* site, Buffer<T>& stack, Int& granted, Int used, Int count) {
    if (count > granted) {
      charge(site, granted, count, sizeof(T));
      // Growing ahead makes pushes cheap, but must leave the other stacks their share.
      const Int share = left_ / (Int{2} * stack_count_ * static_cast<Int>(sizeof(T)));
      charge(site, granted, count + (count < share ? count : share), sizeof(T));
    }
    stack.grow(count, used);
    return granted < stack.capacity() ? granted : stack.capacity();
  }

 private:
  constexpr void charge(const Site* site, Int& granted, Int count, Int element_size) {
    if (count - granted > left_ / element_size) refuse(site);
    left_ -= (count - granted) * element_size;
    granted = count;
  }

  [[noreturn, gnu::cold]] void refuse(const Site* site) const {
    raise<LimitError>(
        *site,
        "the loop would keep more than the limit of {} bytes; give it .checkpoints or .max_iterations, or "
        "raise the limit with set_memory_limit",
        limit_);
  }

  Int limit_;
  Int left_;
  int stack_count_;
};

}  // namespace loopgrad::detail
