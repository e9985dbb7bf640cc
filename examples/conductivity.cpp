// Fits the conductivity of each of a plate's 10,000 cells to how its temperature evens out. Each time step is implicit,
// and Eigen's sparse Cholesky factorisation solves it, for the value and for the gradient.
#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>
#include <random>
#include <sstream>
#include <vector>

#include "support/files.hpp"

namespace lg = loopgrad;

namespace {

constexpr int side = 100;
constexpr int cells = side * side;
constexpr int steps = 4;
using Field = lg::Tensor<double, side, side>;
using FieldView = lg::TensorView<const double, side, side>;

/// Solves (I + L) u = b, where a cell's conductivity joins it to the next cell of its row and of its column.
class HeatSolver {
 public:
  /// It keeps the last factors, so one solver serves one thread.
  void solve(FieldView conductivity, FieldView b, double* u) const {
    if (!std::ranges::equal(conductivity, factored_)) factor(conductivity);
    Eigen::VectorXd::Map(u, cells) = cholesky_.solve(Eigen::VectorXd::Map(b.data(), cells));
  }

 private:
  void factor(FieldView conductivity) const {
    std::vector<Eigen::Triplet<double>> lower;
    const auto join = [&](int cell, int next) {
      const double k = conductivity.data()[cell];
      lower.insert(lower.end(), {{cell, cell, k}, {next, next, k}, {next, cell, -k}});
    };
    for (int cell = 0; cell < cells; ++cell) {
      lower.emplace_back(cell, cell, 1);
      if ((cell + 1) % side != 0) join(cell, cell + 1);
      if (cell + side < cells) join(cell, cell + side);
    }
    Eigen::SparseMatrix<double> matrix(cells, cells);
    matrix.setFromTriplets(lower.begin(), lower.end());
    factored_.clear();
    if (cholesky_.compute(matrix).info() != Eigen::Success) throw lg::DomainError("the heat matrix has no factors");
    factored_.assign(conductivity.begin(), conductivity.end());
  }

  mutable Eigen::SimplicialLLT<Eigen::SparseMatrix<double>> cholesky_;
  mutable std::vector<double> factored_;
};

struct Solve {
  static constexpr auto results(auto /*solver*/, auto /*conductivity*/, auto b) { return b; }
  static void value(const HeatSolver& solver, FieldView conductivity, FieldView b,
                    lg::TensorView<double, side, side> u) {
    solver.solve(conductivity, b, u.data());
  }
};

/// The part of aᵀ L b that comes from the joints along one axis.
template <int Axis>
constexpr auto flow(auto conductivity, auto a, auto b) {
  const auto first = [](auto x) { return lg::slice<0, side - 1, Axis>(x); };
  const auto rise = [&](auto x) { return lg::slice<1, side, Axis>(x) - first(x); };
  return sum(first(conductivity) * rise(a) * rise(b));
}

/// The temperature after each step.
constexpr auto simulate = [](auto log_conductivity, auto start, auto solver) {
  const auto solve = [&](auto k, auto b) { return lg::external<Solve>(solver, k, b); };
  // The matrix is symmetric, so the same factors solve for the adjoint.
  const auto backward = [&](auto k, auto /*b*/, auto u, auto du) {
    const auto adjoint = solve(k, du);
    return std::tuple{-lg::grad([&](auto x) { return flow<0>(x, adjoint, u) + flow<1>(x, adjoint, u); })(k), adjoint};
  };
  const auto conductivity = exp(log_conductivity);
  const auto step = [&](auto u, auto /*time*/) {
    const auto next = lg::custom_gradient(solve, backward)(conductivity, u);
    return std::tuple{next, next};
  };
  return std::get<1>(lg::scan(step, start, lg::zeros<double, steps>()));
};

constexpr auto misfit = [](auto log_conductivity, auto start, auto observed, auto solver) {
  return sum(square(simulate(log_conductivity, start, solver) - observed));
};

/// A ring that conducts well, and a bar that does not.
Field true_log_conductivity() {
  Field field;
  for (int y = 0; y < side; ++y)
    for (int x = 0; x < side; ++x) {
      const bool is_ring = std::abs(std::hypot(x - 45, y - 40) - 24) < 6;
      const bool is_bar = y > 78 && y < 88 && x > 15 && x < 85;
      field(y, x) = is_ring ? -0.5 : is_bar ? -2.5 : -1.5;
    }
  return field;
}

void draw(std::ostream& svg, const char* title, const Field& field, int left) {
  svg << "<text x='" << left << "' y='5'>" << title << "</text>\n";
  for (int y = 0; y < side; ++y)
    for (int x = 0; x < side; ++x) {
      const long lightness = std::lround(std::clamp(30 * (field(y, x) + 3), 0.0, 100.0));
      svg << "<path d='M" << left + x << ' ' << 8 + y << "h1v1h-1' fill='hsl(25,90%," << lightness << "%)'/>\n";
    }
}

void run(const support::Arguments& arguments) {
  if (arguments.size() > 1) support::fail("usage: conductivity [PICTURE.svg]");
  const HeatSolver solver;
  const Field truth = true_log_conductivity();
  Field start;
  std::mt19937 random(1);
  for (double& temperature : start) temperature = static_cast<double>(random() % 1000) / 1000;
  const auto observed = lg::compile(simulate)(truth, start, lg::opaque(solver));

  Field fitted;
  fitted.fill(-1.5);
  const auto report = lg::minimise({.max_iterations = 100}, misfit, fitted, start, observed, lg::opaque(solver));
  double error = 0;
  for (int cell = 0; cell < cells; ++cell) error += std::abs(fitted.data()[cell] - truth.data()[cell]) / cells;
  std::printf("misfit %.3g; the logarithm of the conductivity is off by %.3g on average\n", report.value, error);
  support::expect_near("the mean error", error, 0, 0.02);

  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='840' viewBox='0 0 210 110' shape-rendering='crispEdges' "
         "font-family='sans-serif' font-size='4'>\n<rect width='210' height='110' fill='white'/>\n";
  draw(svg, "True conductivity", truth, 2);
  draw(svg, "Fitted", fitted, 108);
  const std::string path = arguments.empty() ? "conductivity.svg" : arguments[0];
  support::write_file(path, svg.str() + "</svg>\n");
  std::printf("wrote %s\n", path.c_str());
}

}  // namespace

int main(int argc, char** argv) { return support::run_main(argc, argv, run); }
