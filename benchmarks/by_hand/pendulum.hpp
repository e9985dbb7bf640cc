// The pendulum's discrete adjoint. Only the states are kept; each step's stages are computed again.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "models/pendulum.hpp"

namespace by_hand {

/// Once the states are known, the steps' Jacobians are independent, so they are computed a SIMD batch at a time.
/// Only a product with a 2 x 4 matrix stays serial.
class Pendulum {
 public:
  std::tuple<double, double, double> operator()(double g, double c) {
    double q = 1;
    double w = 0;
    std::size_t steps = 0;
    for (double t = 0; t < pendulum::end_time; t += pendulum::step, ++steps) {
      if (steps == angles_.size()) grow();
      angles_[steps] = q;
      spins_[steps] = w;
      std::tie(q, w) = pendulum::advance(q, w, g, c);
    }

    Adjoint<double> total{2 * q, 2 * w, 0, 0};
    for (std::size_t end = steps; end > 0;) {
      const std::size_t begin = (end - 1) / lanes * lanes;
      const Stages stages(Batch::load_unaligned(&angles_[begin]), Batch::load_unaligned(&spins_[begin]), g, c);
      const auto of_q = to_lanes(stages.pull_back(1, 0));
      const auto of_w = to_lanes(stages.pull_back(0, 1));
      for (std::size_t lane = end - begin; lane-- > 0;) {
        total = {total.q * of_q.q[lane] + total.w * of_w.q[lane], total.q * of_q.w[lane] + total.w * of_w.w[lane],
                 total.g + (total.q * of_q.g[lane] + total.w * of_w.g[lane]),
                 total.c + (total.q * of_q.c[lane] + total.w * of_w.c[lane])};
      }
      end = begin;
    }
    return {q * q + w * w, total.g, total.c};
  }

 private:
  using Batch = xsimd::batch<double>;
  static constexpr std::size_t lanes = Batch::size;
  static constexpr double step = pendulum::step;

  template <class T>
  struct Adjoint {
    T q, w, g, c;
  };

  class Stages {
   public:
    Stages(Batch q, Batch w, double g, double c) : g_(g), c_(c) {
      Batch angle = q;
      Batch spin = w;
#pragma GCC unroll 4
      for (std::size_t k = 0; k < 4; ++k) {
        std::tie(sines_[k], cosines_[k]) = xsimd::sincos(angle);
        spins_[k] = spin;
        angle = q + reach[k] * spin;
        spin = w - reach[k] * (g * sines_[k] + c * spin);
      }
    }

    /// The gradient of `d_q * next q + d_w * next w`.
    [[nodiscard, gnu::always_inline]] Adjoint<Batch> pull_back(double d_q, double d_w) const {
      Adjoint<Batch> sum{d_q, d_w, 0.0, 0.0};
      Batch d_angle = 0.0;
      Batch d_spin = 0.0;
#pragma GCC unroll 4
      for (int k = 3; k >= 0; --k) {
        const Batch d_acceleration = weight[k] * d_w + reach[k] * d_spin;
        d_spin = weight[k] * d_q + reach[k] * d_angle - c_ * d_acceleration;
        d_angle = -g_ * cosines_[k] * d_acceleration;
        sum = {sum.q + d_angle, sum.w + d_spin, sum.g - sines_[k] * d_acceleration, sum.c - spins_[k] * d_acceleration};
      }
      return sum;
    }

   private:
    // The Butcher tableau: how far a stage's slope carries the next stage, and its share of the step.
    static constexpr std::array<double, 4> reach{step / 2, step / 2, step, 0};
    static constexpr std::array<double, 4> weight{step / 6, step / 3, step / 3, step / 6};

    double g_;
    double c_;
    std::array<Batch, 4> sines_;
    std::array<Batch, 4> cosines_;
    std::array<Batch, 4> spins_;
  };

  static Adjoint<std::array<double, lanes>> to_lanes(const Adjoint<Batch>& batches) {
    Adjoint<std::array<double, lanes>> result;
    batches.q.store_unaligned(result.q.data());
    batches.w.store_unaligned(result.w.data());
    batches.g.store_unaligned(result.g.data());
    batches.c.store_unaligned(result.c.data());
    return result;
  }

  [[gnu::noinline]] void grow() {
    angles_.resize(angles_.size() + 1024 * lanes);
    spins_.resize(angles_.size());
  }

  std::vector<double> angles_;
  std::vector<double> spins_;
};

}  // namespace by_hand
