// A sum of squares and its gradient by CVODES's forward sensitivities, with their errors controlled too. It takes
// Adams's methods with fixed-point iteration, or BDF with a dense Jacobian if the problem is stiff. The exact
// derivatives of the rates are compiled by loopgrad.
#pragma once

#include <cvodes/cvodes.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>
#include <sunnonlinsol/sunnonlinsol_fixedpoint.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "models/odes.hpp"

namespace peers {

template <class Problem>
class FitByCvodes {
  static constexpr int size = Problem::size;
  static constexpr int count = odes::parameter_count<Problem>;
  using Parameters = odes::Parameters<Problem>;
  using State = loopgrad::TensorView<const double, Problem::size>;

 public:
  FitByCvodes() {
    SUNContext_Create(nullptr, &context_);
    y_ = N_VNew_Serial(size, context_);
    slopes_ = N_VCloneVectorArray(count, y_);
    start();
    memory_ = CVodeCreate(Problem::is_stiff ? CV_BDF : CV_ADAMS, context_);
    check(CVodeInit(memory_, rates, 0, y_));
    check(CVodeSetUserData(memory_, &p_));
    check(CVodeSetMaxNumSteps(memory_, 1'000'000));
    check(CVodeSensInit(memory_, count, CV_SIMULTANEOUS, sensitivity_rates, slopes_));
    check(CVodeSensEEtolerances(memory_));
    check(CVodeSetSensErrCon(memory_, SUNTRUE));
    Parameters scales;
    for (int k = 0; k < count; ++k) scales[k] = p_[k] == 0 ? 1 : std::abs(p_[k]);
    check(CVodeSetSensParams(memory_, nullptr, scales.data(), nullptr));
    if (Problem::is_stiff) {
      matrix_ = SUNDenseMatrix(size, size, context_);
      linear_ = SUNLinSol_Dense(y_, matrix_, context_);
      check(CVodeSetLinearSolver(memory_, linear_, matrix_));
    } else {
      for_state_ = SUNNonlinSol_FixedPoint(y_, 0, context_);
      for_all_ = SUNNonlinSol_FixedPointSens(count + 1, y_, 0, context_);
      check(CVodeSetNonlinearSolver(memory_, for_state_));
      check(CVodeSetNonlinearSolverSensSim(memory_, for_all_));
    }
  }

  FitByCvodes(const FitByCvodes&) = delete;
  FitByCvodes& operator=(const FitByCvodes&) = delete;

  ~FitByCvodes() {
    CVodeFree(&memory_);
    SUNNonlinSolFree(for_state_);
    SUNNonlinSolFree(for_all_);
    SUNLinSolFree(linear_);
    SUNMatDestroy(matrix_);
    N_VDestroyVectorArray(slopes_, count);
    N_VDestroy(y_);
    SUNContext_Free(&context_);
  }

  std::tuple<double, Parameters> operator()(const Parameters& p, const std::vector<double>& times, double tolerance) {
    p_ = p;
    start();
    check(CVodeReInit(memory_, times[0], y_));
    check(CVodeSensReInit(memory_, CV_SIMULTANEOUS, slopes_));
    check(CVodeSStolerances(memory_, tolerance, Problem::absolute_share * tolerance));
    double value = 0;
    Parameters gradient;
    for (const double time : times) {
      if (double reached = 0; time != times[0]) {
        check(CVode(memory_, time, y_, &reached, CV_NORMAL));
        check(CVodeGetSens(memory_, &reached, slopes_));
      }
      for (int i = 0; i < size; ++i) {
        const double misfit = elements(y_)[i] - 1;
        value += misfit * misfit;
        for (int k = 0; k < count; ++k) gradient[k] += 2 * misfit * elements(slopes_[k])[i];
      }
    }
    return {value, gradient};
  }

 private:
  static double* elements(N_Vector vector) { return NV_DATA_S(vector); }

  static void check(int status) {
    if (status < 0) throw std::runtime_error("CVODES has failed");
  }

  static int rates(double /*t*/, N_Vector y, N_Vector out, void* p) {
    const auto values = loopgrad::compile(Problem::rates)(State(elements(y)), *static_cast<Parameters*>(p));
    std::copy(values.begin(), values.end(), elements(out));
    return 0;
  }

  static int sensitivity_rates(int /*count*/, double /*t*/, N_Vector y, N_Vector /*rates*/, N_Vector* slopes,
                               N_Vector* out, void* p, N_Vector /*scratch*/, N_Vector /*more_scratch*/) {
    const auto [by_y, by_p] =
        loopgrad::jacobian<0, 1>(Problem::rates)(State(elements(y)), *static_cast<Parameters*>(p));
    for (int k = 0; k < count; ++k)
      for (int i = 0; i < size; ++i) {
        double total = by_p(i, k);
        for (int j = 0; j < size; ++j) total += by_y(i, j) * elements(slopes[k])[j];
        elements(out[k])[i] = total;
      }
    return 0;
  }

  void start() {
    for (int i = 0; i < size; ++i) {
      elements(y_)[i] = p_[count - size + i];
      for (int k = 0; k < count; ++k) elements(slopes_[k])[i] = k == count - size + i ? 1 : 0;
    }
  }

  Parameters p_ = Problem::parameters;
  SUNContext context_ = nullptr;
  N_Vector y_ = nullptr;
  N_Vector* slopes_ = nullptr;
  void* memory_ = nullptr;
  SUNMatrix matrix_ = nullptr;
  SUNLinearSolver linear_ = nullptr;
  SUNNonlinearSolver for_state_ = nullptr;
  SUNNonlinearSolver for_all_ = nullptr;
};

}  // namespace peers
