// An array whose copies share all that they have not changed. A loop that updates one element a trip, on either side
// of a branch too, then costs the logarithm of the array's size a trip.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/tree/node.hpp>
#include <memory>
#include <vector>

namespace loopgrad::detail::sparsity {

/// A radix tree. A missing subtree holds the `filler` everywhere, so a scalar or a uniform tensor needs no memory.
template <class T>
class SharedArray {
 public:
  SharedArray() = default;

  SharedArray(Int size, const T& filler) : size_(size), filler_(filler) {
    while ((size_ - 1) >> shift_ >= width) shift_ += digit_bits;
  }

  explicit SharedArray(const std::vector<T>& elements)
      : SharedArray(generate(static_cast<Int>(elements.size()), [&](Int k) { return elements[k]; })) {}

  /// Calls `element(k)` for each position in order.
  template <class Element>
  static SharedArray generate(Int size, Element element) {
    if (size == 1) return SharedArray(1, element(0));
    SharedArray array(size, T{});
    if (size > 0) array.root_ = array.build(0, array.shift_, element);
    return array;
  }

  [[nodiscard]] Int size() const { return size_; }
  [[nodiscard]] bool is_uniform() const { return root_ == nullptr; }
  [[nodiscard]] const T& filler() const { return filler_; }

  [[nodiscard]] bool is_copy_of(const SharedArray& other) const {
    return root_ == other.root_ && size_ == other.size_ && filler_ == other.filler_;
  }

  /// A uniform array answers for any position, which stretches a scalar.
  const T& operator[](Int position) const {
    const void* node = root_.get();
    for (int shift = shift_; shift > 0 && node != nullptr; shift -= digit_bits)
      node = (*static_cast<const Branch*>(node))[digit(position, shift)].get();
    return node == nullptr ? filler_ : (*static_cast<const Leaf*>(node))[digit(position, 0)];
  }

  void set(Int position, const T& value) {
    if (size_ == 1) {
      filler_ = value;
      return;
    }
    Link* link = &root_;
    for (int shift = shift_; shift > 0; shift -= digit_bits) link = &own<Branch>(*link, Link{})[digit(position, shift)];
    own<Leaf>(*link, filler_)[digit(position, 0)] = value;
  }

  /// `join(a[k], b[k])` for arrays of one size. What they share is not visited: `join(x, x)` must be `x`.
  template <class Join>
  static SharedArray joined(const SharedArray& a, const SharedArray& b, Join join) {
    SharedArray result(a.size_, join(a.filler_, b.filler_));
    result.root_ = join_nodes(a.root_, b.root_, a.shift_, a, b, join);
    return result;
  }

 private:
  static constexpr int digit_bits = 4;
  static constexpr int width = 1 << digit_bits;

  using Link = std::shared_ptr<Late<T, void>>;
  using Branch = std::array<Link, width>;
  using Leaf = std::array<T, width>;

  static std::size_t digit(Int position, int shift) { return static_cast<std::size_t>(position >> shift) % width; }

  /// The node behind `link`, which no other array holds any more.
  template <class Part>
  static Part& own(Link& link, const typename Part::value_type& blank) {
    if (link == nullptr) {
      link = std::make_shared<Part>();
      static_cast<Part*>(link.get())->fill(blank);
    } else if (link.use_count() > 1) {
      link = std::make_shared<Part>(*static_cast<const Part*>(link.get()));
    }
    return *static_cast<Part*>(link.get());
  }

  template <class Element>
  Link build(Int first, int shift, Element& element) const {
    const Int count = std::min<Int>(width, ((size_ - first - 1) >> shift) + 1);
    if (shift == 0) {
      auto leaf = std::make_shared<Leaf>();
      for (Int k = 0; k < count; ++k) (*leaf)[k] = element(first + k);
      return leaf;
    }
    auto branch = std::make_shared<Branch>();
    for (Int k = 0; k < count; ++k) (*branch)[k] = build(first + (k << shift), shift - digit_bits, element);
    return branch;
  }

  template <class Part>
  static const typename Part::value_type& part_of(const Link& link, int k, const typename Part::value_type& blank) {
    return link == nullptr ? blank : (*static_cast<const Part*>(link.get()))[k];
  }

  template <class Join>
  static Link join_nodes(const Link& left, const Link& right, int shift, const SharedArray& a, const SharedArray& b,
                         Join& join) {
    if (left == right) return left;
    if (shift == 0) {
      auto leaf = std::make_shared<Leaf>();
      for (int k = 0; k < width; ++k)
        (*leaf)[k] = join(part_of<Leaf>(left, k, a.filler_), part_of<Leaf>(right, k, b.filler_));
      return leaf;
    }
    const Link none;
    auto branch = std::make_shared<Branch>();
    for (int k = 0; k < width; ++k) {
      (*branch)[k] =
          join_nodes(part_of<Branch>(left, k, none), part_of<Branch>(right, k, none), shift - digit_bits, a, b, join);
    }
    return branch;
  }

  Int size_ = 0;
  int shift_ = 0;  // of the root's digit
  T filler_{};
  Link root_;
};

}  // namespace loopgrad::detail::sparsity
