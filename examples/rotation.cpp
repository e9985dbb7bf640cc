// Averages measured rotations with a functor that was written for Ceres, and is called unchanged inside a loop.
#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>

#include <Eigen/Geometry>
#include <algorithm>
#include <cstdio>
#include <loopgrad/interop/ceres.hpp>

#include "support/program.hpp"

namespace lg = loopgrad;

namespace {

/// The rotation from a measured quaternion to an estimate, as a small vector.
struct RotationError {
  double weight;

  template <class T>
  bool operator()(const T* estimate, const T* measured, T* residuals) const {
    using Quaternion = Eigen::Quaternion<T>;
    Quaternion error = Quaternion(measured).conjugate() * Quaternion(estimate).normalized();
    // q and -q are the same rotation.
    if (error.w() < T(0)) error.coeffs() = -error.coeffs();
    Eigen::Map<Eigen::Vector3<T>> vector(residuals);
    vector = T(2 * weight) * error.vec();
    return true;
  }
};

constexpr auto misfit = [](auto estimate, auto measurements, auto error) {
  const auto add = [&](auto k, auto total) {
    return total + sum(square(lg::ceres_functor<3>(error, estimate, measurements[k])));
  };
  return lg::for_loop(0, measurements.extent(0), add, 0.0);
};

void run(const support::Arguments& /*arguments*/) {
  // The measurements lie evenly around the truth, and every other one has the opposite sign.
  const Eigen::Quaterniond truth(Eigen::AngleAxisd(0.8, Eigen::Vector3d(1, 2, 2) / 3));
  lg::Tensor<double, lg::dyn, 4> measurements(6);
  for (int k = 0; k < 6; ++k) {
    const double sign = k % 2 == 0 ? 1 : -1;
    const Eigen::Quaterniond measured = truth * Eigen::AngleAxisd(0.1 * sign, Eigen::Vector3d::Unit(k / 2));
    Eigen::Vector4d::Map(&measurements(k, 0)) = sign * measured.coeffs();
  }

  const RotationError error{.weight = 10};
  lg::Tensor<double, 4> estimate{0, 0, 0, 1};
  const ceres::GradientProblem problem(
      lg::ceres_first_order_function(misfit, estimate, measurements, lg::opaque(error)).release());
  ceres::GradientProblemSolver::Options options;
  options.function_tolerance = 1e-14;
  options.logging_type = ceres::SILENT;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, problem, estimate.data(), &summary);

  const double angle = Eigen::Quaterniond(estimate.data()).normalized().angularDistance(truth);
  std::printf("the average is %.1e radians from the true rotation\n", angle);
  support::expect_near("that angle", angle, 0, 1e-6);
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
