// Restarted GMRES as plain C++, turned inside out: each call takes one product and names the next vector to multiply.
// It keeps the directions and their orthonormal images, and so needs no Hessenberg matrix. This is the "adaptive
// simpler GMRES" of Jiránek and Rozložník.
#pragma once

#include <algorithm>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

namespace loopgrad::detail::solvers {

/// The places in a search's integers, which start as zeros.
struct GmresCount {
  enum : Int {
    room,        // for the directions of a cycle, which the caller provides. -1 at the end
    used,        // directions in this cycle
    is_cycling,  // if not, the vector to multiply is the solution, for its true residual
    iterations,
    is_solved,
    count
  };
};

/// The places in its real numbers. The right side is divided by `scale`, so that no squared length leaves their range.
struct GmresReal {
  enum : Int { scale, right_side_size, start_size, size, relative_residual, count };
};

/// The rows of its vectors.
struct GmresRow {
  enum : Int { next, solution, residual, count };
};

/// Sizes are squared lengths.
template <class T>
class Gmres {
 public:
  using Vector = TensorView<const T, dyn>;

  /// The search as it goes on, and a pair for the basis.
  template <class Counts, class Reals, class Vectors, class Basis>
  static constexpr auto results(Expr<T, dyn> /*b*/, Expr<T, dyn> /*product*/, Expr<T> /*tolerance*/,
                                Expr<Int> /*limit*/, Counts counts, Reals reals, Vectors vectors, Basis basis) {
    return std::tuple{counts, reals, vectors, loopgrad::zeros<T, 2, dyn>(basis.extent(2))};
  }

  /// `product` is that of the row `next`.
  static constexpr void value(Vector b, Vector product, T tolerance, Int limit,
                              TensorView<const Int, GmresCount::count> old_counts,
                              TensorView<const T, GmresReal::count> old_reals,
                              TensorView<const T, GmresRow::count, dyn> old_vectors,
                              TensorView<const T, dyn, 2, dyn> basis, TensorView<Int, GmresCount::count> counts,
                              TensorView<T, GmresReal::count> reals, TensorView<T, GmresRow::count, dyn> vectors,
                              TensorView<T, 2, dyn> pair) {
    std::copy_n(old_counts.data(), counts.size(), counts.data());
    std::copy_n(old_reals.data(), reals.size(), reals.data());
    std::copy_n(old_vectors.data(), vectors.size(), vectors.data());
    Gmres search(b, tolerance, limit, counts.data(), reals.data(), vectors.data(), basis.data());
    if (search.counts_[GmresCount::room] == 0) search.choose_scale();
    if (search.counts_[GmresCount::is_cycling] != 0)
      search.extend(product.data(), pair.data());
    else
      search.restart(product.data());
  }

 private:
  static constexpr Int first_room = 30;
  static constexpr Int most_elements = Int{1} << 23;
  static constexpr T epsilon = std::numeric_limits<T>::epsilon();

  constexpr Gmres(Vector b, T tolerance, Int limit, Int* counts, T* reals, T* vectors, const T* basis)
      : n_(b.size()),
        b_(b.data()),
        tolerance_(tolerance),
        limit_(limit),
        counts_(counts),
        reals_(reals),
        next_(vectors + (GmresRow::next * n_)),
        x_(vectors + (GmresRow::solution * n_)),
        residual_(vectors + (GmresRow::residual * n_)),
        basis_(basis) {}

  /// Separate sums, which a compiler may put in SIMD lanes.
  [[nodiscard]] constexpr T dot(const T* a, const T* b) const {
    constexpr int lanes = 8;
    T sums[lanes]{};
    Int k = 0;
    for (; k + lanes <= n_; k += lanes)
      for (int lane = 0; lane < lanes; ++lane) sums[lane] += a[k + lane] * b[k + lane];
    T total = 0;
    for (; k < n_; ++k) total += a[k] * b[k];
    for (const T sum : sums) total += sum;
    return total;
  }

  constexpr void add(T factor, const T* from, T* to) const { matrix::add_multiple(n_, factor, from, to); }

  constexpr void assign(T factor, const T* from, T* to) const {
    for (Int k = 0; k < n_; ++k) to[k] = factor * from[k];
  }

  [[nodiscard]] constexpr T target() const { return tolerance_ * tolerance_ * reals_[GmresReal::right_side_size]; }

  constexpr void choose_scale() {
    T scale = std::numeric_limits<T>::min();
    for (Int k = 0; k < n_; ++k) scale = std::max({scale, b_[k], -b_[k]});
    for (Int k = 0; k < n_; ++k) residual_[k] = b_[k] / scale;
    reals_[GmresReal::scale] = scale;
    reals_[GmresReal::right_side_size] = dot(residual_, residual_);
    reals_[GmresReal::start_size] = std::numeric_limits<T>::infinity();
  }

  /// Starts a cycle from the true residual. One that gained little is followed by one twice as long, as memory allows.
  constexpr void restart(const T* product) {
    for (Int k = 0; k < n_; ++k) residual_[k] = (b_[k] / reals_[GmresReal::scale]) - product[k];
    const T size = dot(residual_, residual_);
    const T kept = size / reals_[GmresReal::start_size];
    reals_[GmresReal::relative_residual] = math::sqrt(size / reals_[GmresReal::right_side_size]);
    if (size <= target()) return finish(true);
    if (counts_[GmresCount::iterations] >= limit_) return finish(false);

    Int& room = counts_[GmresCount::room];
    const Int most_room = std::min(n_, std::max(first_room, most_elements / n_));
    const bool was_cut_short = counts_[GmresCount::used] == room && room < n_;
    const bool may_gain = kept < T{0.25F} || (was_cut_short && (kept < T{0.999F} || (kept < 2 && room < most_room)));
    // Rounding in the product can hold the residual of an ill-conditioned system above the tolerance.
    if (!may_gain) return finish(reals_[GmresReal::relative_residual] <= (sizeof(T) > 4 ? T{1e-6F} : T{3e-3F}));

    room = std::min(std::max(first_room, kept > T{0.01F} ? 2 * room : room), most_room);
    counts_[GmresCount::used] = 0;
    counts_[GmresCount::is_cycling] = 1;
    reals_[GmresReal::start_size] = reals_[GmresReal::size] = size;
    assign(1 / math::sqrt(size), residual_, next_);
  }

  /// Makes a `direction` for the cycle, followed by its image, and minimises the residual along it.
  constexpr void extend(const T* product, T* direction) {
    ++counts_[GmresCount::iterations];
    T* const image = direction + n_;
    std::copy_n(next_, n_, direction);
    std::copy_n(product, n_, image);
    const T raw_size = dot(image, image);
    T image_size = orthogonalise(direction, image);
    if (image_size < T{1e-4F} * raw_size) image_size = orthogonalise(direction, image);
    if (!(image_size > 64 * epsilon * epsilon * raw_size)) return end_cycle();

    assign(1 / math::sqrt(image_size), direction, direction);
    assign(1 / math::sqrt(image_size), image, image);
    const T weight = dot(image, residual_);
    add(weight, direction, x_);
    add(-weight, image, residual_);
    const T size = dot(residual_, residual_);
    const bool is_full = ++counts_[GmresCount::used] == counts_[GmresCount::room];
    if (is_full || size <= target() || counts_[GmresCount::iterations] >= limit_) return end_cycle();

    // A residual that has hardly changed would repeat the last direction.
    if (size < T{0.8F} * reals_[GmresReal::size])
      assign(1 / math::sqrt(size), residual_, next_);
    else
      std::copy_n(image, n_, next_);
    reals_[GmresReal::size] = size;
  }

  /// Gives the size of what is left of `image`.
  constexpr T orthogonalise(T* direction, T* image) const {
    for (Int k = 0; k < counts_[GmresCount::used]; ++k) {
      const T* const old = basis_ + (2 * k * n_);
      const T overlap = dot(old + n_, image);
      add(-overlap, old, direction);
      add(-overlap, old + n_, image);
    }
    return dot(image, image);
  }

  constexpr void end_cycle() {
    counts_[GmresCount::is_cycling] = 0;
    std::copy_n(x_, n_, next_);
  }

  constexpr void finish(bool is_solved) {
    counts_[GmresCount::room] = -1;
    counts_[GmresCount::is_solved] = is_solved ? 1 : 0;
    assign(reals_[GmresReal::scale], x_, x_);
  }

  Int n_;
  const T* b_;
  T tolerance_;
  Int limit_;
  Int* counts_;
  T* reals_;
  T* next_;
  T* x_;
  T* residual_;
  const T* basis_;  // each direction is followed by its image
};

}  // namespace loopgrad::detail::solvers
