#pragma once

// Without this g++ leaves the tape's functions out of line, and takes half as long again.
#define CODI_ForcedInlines 1  // NOLINT(readability-identifier-naming)

#include <codi.hpp>
#include <cstddef>
#include <tuple>

#include "models/pendulum.hpp"

namespace peers {

/// Records and reverses the fastest of its tapes: one that is sized beforehand and never checked.
class PendulumByCodipackTape {
 public:
  PendulumByCodipackTape() {
    const auto steps = static_cast<std::size_t>(pendulum::end_time / pendulum::step);
    Real::getTape().setParameter(codi::TapeParameters::StatementSize, 16 * steps);
    Real::getTape().setParameter(codi::TapeParameters::JacobianSize, 64 * steps);
  }

  std::tuple<double, double, double> operator()(double g_value, double c_value) const {
    auto& tape = Real::getTape();
    tape.setActive();
    Real g = g_value;
    Real c = c_value;
    tape.registerInput(g);
    tape.registerInput(c);
    Real loss = pendulum::plain_loss(g, c);
    tape.registerOutput(loss);
    tape.setPassive();
    loss.setGradient(1.0);
    tape.evaluate();
    const std::tuple result{loss.getValue(), g.getGradient(), c.getGradient()};
    // The reverse sweep has cleared every other adjoint.
    g.setGradient(0.0);
    c.setGradient(0.0);
    tape.reset(/*resetAdjoints=*/false);
    return result;
  }

 private:
  using Real = codi::RealReverseUnchecked;
};

/// With only two parameters, forward mode is its best form.
struct PendulumByCodipackTangents {
  std::tuple<double, double, double> operator()(double g_value, double c_value) const {
    using Real = codi::RealForwardVec<2>;
    Real g = g_value;
    Real c = c_value;
    g.gradient()[0] = 1;
    c.gradient()[1] = 1;
    const Real loss = pendulum::plain_loss(g, c);
    return {loss.getValue(), loss.getGradient()[0], loss.getGradient()[1]};
  }
};

}  // namespace peers
