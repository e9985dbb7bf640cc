// Builds a sparse matrix from its products with vectors, and keeps its pattern for as long as that holds.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <loopgrad/data/sparse_matrix.hpp>
#include <loopgrad/runtime/random.hpp>
#include <loopgrad/runtime/stacks.hpp>
#include <loopgrad/sparsity/colouring.hpp>
#include <span>
#include <utility>
#include <vector>

namespace loopgrad::detail::sparsity {

/// A program that multiplies a matrix by its seed, on the arguments of one call.
template <class T, class Index = std::int32_t>
class Product {
 public:
  using Outlined = Outline<Index>;

  std::vector<T> seed;
  InputBanks arguments;

  virtual std::span<const T> run() = 0;
  [[nodiscard]] virtual const Outlined& outline() const = 0;

 protected:
  Product() = default;
  Product(Product&&) noexcept = default;
  Product& operator=(Product&&) noexcept = default;
  virtual ~Product() = default;
};

template <class T, class Index = std::int32_t>
class Assembler {
 public:
  Int memory_limit = default_memory_limit;
  /// Whether one pattern must serve for all floating data, as a solver needs.
  bool covers_all_data = false;
  Int patterns_found = 0;

  /// `name` is the transformation's, for errors.
  Assembler(const char* name, bool is_symmetric) : name_(name), is_symmetric_(is_symmetric) {}

  /// Finds the pattern, unless the last one holds. Returns the number of rows.
  Int prepare(Product<T>& right) {
    integers_.assign(1, std::ssize(right.seed));
    right.outline().copy_integers(right.arguments, integers_);
    if (validity_ == Validity::same_integers && integers_ == known_integers_) return pattern_.rows();
    validity_ = Validity::none;
    known_integers_ = integers_;
    // The program itself reports bad arguments, and shows that its loops end.
    const auto rows = static_cast<Int>(right.run().size());
    if (adopt(right, rows, Mode::structural))
      validity_ = Validity::same_integers;
    else if (!covers_all_data && adopt(right, rows, Mode::observing))
      validity_ = Validity::this_call;
    else if (adopt(right, rows, Mode::covering) && covers_all_data)
      validity_ = Validity::same_integers;
    return rows;
  }

  /// Both seeds are zeros. The result changes last, since it may be an argument.
  SparseMatrix<T>& assemble(Product<T>& right, Product<T>& left) {
    fill(right, left);
    if (validity_ == Validity::this_call && !agrees_with(right)) {
      adopt(right, pattern_.rows(), Mode::covering);
      fill(right, left);
    }
    if (is_pattern_new_) matrix_ = blank_matrix();
    is_pattern_new_ = false;
    std::copy(values_.begin(), values_.end(), matrix_.values().begin());
    return matrix_;
  }

  [[nodiscard]] Int colours() const { return colouring_.size(); }

 private:
  enum class Validity : unsigned char { none, this_call, same_integers };

  bool adopt(const Product<T>& right, Int rows, Mode mode) {
    const auto columns = static_cast<Int>(right.seed.size());
    Pattern<Index> found{columns};
    PatternFinder<Index> finder(right.outline(), right.arguments, rows, columns, memory_limit, name_);
    if (!finder.find(mode, found)) return false;
    is_pattern_new_ = true;
    pattern_ = is_symmetric_ ? found.symmetrised() : std::move(found);
    colouring_ = colouring_of(pattern_, is_symmetric_);
    values_.resize(static_cast<std::size_t>(pattern_.size()));
    ++patterns_found;
    return true;
  }

  void fill(Product<T>& right, Product<T>& left) {
    // A check on floating data must fail whether or not there are entries.
    if (colours() == 0) right.run();
    for (const Colour<Index>& colour : colouring_.of_columns) read(right, colour);
    for (const Colour<Index>& colour : colouring_.of_rows) read(left, colour);
  }

  void read(Product<T>& product, const Colour<Index>& colour) {
    for (const Index position : colour.seeds) product.seed[position] = 1;
    const T* const result = product.run().data();
    bool has_nan = false;
    for (const auto& [entry, position] : colour.readings) {
      values_[entry] = result[position];
      has_nan |= std::isnan(result[position]);
    }
    if (has_nan) read_without_zeros(product, colour);
    for (const Index position : colour.seeds) product.seed[position] = 0;
  }

  /// An infinite slope times a zero of the seed is NaN, in an entry that has nothing to do with that slope. The
  /// interpreter is slow, but leaves such terms out.
  void read_without_zeros(const Product<T>& product, const Colour<Index>& colour) {
    IndexSets<Index> sets(0, memory_limit);
    Interpreter<Index> interpreter(product.outline(), product.arguments, Mode::evaluating, sets);
    if (interpreter.run() != Status::running) return;
    for (const auto& [entry, position] : colour.readings)
      if (const Cell<Index>& cell = interpreter.output()[position]; std::isnan(values_[entry]) && cell.is_known())
        values_[entry] = from_bits<T>(cell.bits);
  }

  /// The program may round otherwise than the interpreter, and so choose another index or trip count. One more
  /// product, with random numbers, shows whether the pattern lacks an entry.
  bool agrees_with(Product<T>& right) {
    for (Int k = 0; T & element : right.seed) element = 1 + random_unit<T>(0, 0, k++);
    const std::span<const T> expected = right.run();
    constexpr T noise = 1024 * std::numeric_limits<T>::epsilon();
    T largest = 0;
    for (const T value : values_) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    bool agrees = true;
    for (Int row = 0, entry = 0; row < pattern_.rows(); ++row) {
      double total = 0;
      double size = 0;
      for (const Index column : pattern_.row(row)) {
        total += values_[entry] * right.seed[column];
        size += std::abs(values_[entry++]);
      }
      agrees = agrees && !(std::abs(total - expected[row]) > (std::sqrt(noise) * size) + (noise * largest));
    }
    std::fill(right.seed.begin(), right.seed.end(), T{0});
    return agrees;
  }

  [[nodiscard]] SparseMatrix<T> blank_matrix() const {
    Tensor<Int, dyn> indices(pattern_.size());
    std::copy(pattern_.indices.begin(), pattern_.indices.end(), indices.begin());
    return {pattern_.columns, Tensor<Int, dyn>(pattern_.starts), std::move(indices), Tensor<T, dyn>(pattern_.size())};
  }

  const char* name_;
  bool is_symmetric_;
  Validity validity_ = Validity::none;
  bool is_pattern_new_ = false;
  interpreter::LateVector<Index, Int> integers_;
  interpreter::LateVector<Index, Int> known_integers_;
  Pattern<Index> pattern_;
  Colouring<Index> colouring_;
  std::vector<T> values_;
  SparseMatrix<T> matrix_;
};

}  // namespace loopgrad::detail::sparsity
