// check_finite names the operation, the line and the trips at which a NaN or an infinity in a result was made.
#include <limits>
#include <sstream>
#include <string>
#include <tuple>

#include "expect.hpp"

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

std::string printed(const lg::FiniteReport& report) {
  std::ostringstream out;
  out << report;
  return out.str();
}

std::string at_line(int line) { return " at check_finite_test.cpp:" + std::to_string(line); }

Vector ones_but(std::int64_t count, std::int64_t element, double value) {
  Vector x = filled(Vector(count), 1);
  x[element] = value;
  return x;
}

constexpr int log_line = __LINE__ + 3;
constexpr auto decay = [](auto x) {
  const auto step = [&](auto i, auto s) {
    const auto level = log(x[i]);
    const auto root = sqrt(x[i] - 1);
    return (0.5 * s * cos(level)) + root;
  };
  return lg::for_loop(0, x.extent(0), step, 1.0);
};

constexpr int root_line = __LINE__ + 3;
constexpr auto nested = [](auto x, auto checkpoints) {
  const auto row = [&](auto i, auto outer) {
    const auto cell = [&](auto j, auto s) { return sin(s) + sum(sqrt(x[i][j])); };
    return lg::for_loop(0, x.extent(1), cell, outer);
  };
  return lg::for_loop(0, x.extent(0), row, 0.0, {.checkpoints = checkpoints});
};

struct Reciprocal {
  static constexpr double value(double x) { return 1 / x; }
};

struct Roots {
  static constexpr auto results(auto a) { return zeros_like(a); }
  static void value(lg::TensorView<const double, lg::dyn> a, lg::TensorView<double, lg::dyn> roots) {
    for (std::int64_t k = 0; k < a.size(); ++k) roots[k] = std::sqrt(a[k]);
  }
};

constexpr int ratio_line = __LINE__ + 3;
constexpr auto ratio = lg::function([](auto a, auto b) {
  for (int k = 0; k < 20; ++k) a = sin(a) + b;
  const auto quotient = a / b;
  return quotient * a;
});

}  // namespace

TEST_CASE("a logarithm of a negative number, in its trip") {
  CHECK(printed(lg::check_finite(lg::compile(decay), ones_but(1000, 0, 2))) == "all results are finite");
  const auto report = lg::check_finite(lg::compile(decay), ones_but(1000, 777, -3));
  CHECK_FALSE(report);
  CHECK(report.operation == "log");
  CHECK(report.line == log_line);
  CHECK(report.trips == Ids{777});
  CHECK(report.operands == std::vector{-3.0});
  CHECK_FALSE(report.in_derivative);
  CHECK(printed(report) == "nan comes from log" + at_line(log_line) + ", trip 777, element 0: log(-3)");

  const auto given = lg::check_finite(lg::compile(decay), ones_but(10, 4, not_a_number));
  CHECK(given.operation == "argument");
  CHECK(printed(given) == "nan is in argument 0, element 4");
}

TEST_CASE("in a derivative, the line and the trip are the forward ones") {
  Vector x = filled(Vector(1000), 2);
  CHECK(lg::check_finite(lg::grad(decay), x));
  x[123] = 1;
  CHECK(lg::check_finite(lg::compile(decay), x));
  const auto check = [](const lg::FiniteReport& report) {
    CHECK(report.operation == "sqrt");
    CHECK(report.line == log_line + 1);
    CHECK(report.trips == Ids{123});
    CHECK(report.in_derivative);
  };
  check(lg::check_finite(lg::grad(decay), x));
  check(lg::check_finite(lg::jvp(decay), x, x));
  check(lg::check_finite(lg::hvp(decay), x, x));
  CHECK(printed(lg::check_finite(lg::grad(decay), x)).starts_with("inf comes from the derivative of sqrt at "));

  x[123] = -3;
  const auto report = lg::check_finite(lg::grad(decay), x);
  CHECK(report.trips == Ids{123});
  CHECK_FALSE(report.in_derivative);
}

TEST_CASE("nested loops, with checkpoints") {
  for (const double bad : {0.0, -1.0}) {
    for (const std::int64_t row : {0, 7, 18}) {
      for (const int checkpoints : {1, 3, 100}) {
        auto x = filled(lg::Tensor<double, lg::dyn, lg::dyn, lg::dyn>(20, 4, 3), 1);
        x(row, 2, 1) = bad;
        const auto report = lg::check_finite(lg::value_and_grad(nested), x, checkpoints);
        CHECK(report.line == root_line);
        CHECK(report.trips == Ids{row, 2});
        CHECK(report.element == 1);
        CHECK(report.in_derivative == (bad == 0));
        CHECK(lg::check_finite(lg::grad(nested), x, checkpoints).trips == Ids{row, 2});
      }
    }
  }
}

TEST_CASE("what does not reach the result is passed over") {
  constexpr int softmax_line = __LINE__ + 2;
  constexpr auto masked = lg::compile([](auto x, auto mask, auto scale) {
    const auto weights = softmax(x + mask);
    const auto unused = where(x > 0, log(x), 0.0);
    return std::tuple{weights + unused, exp(scale * x) * 0.5, mask * scale < 0};
  });
  const Vector x{-1, 2, 3};
  const Vector mask{0, -infinity, 0};
  CHECK(lg::check_finite(masked, x, mask, 1.0));
  const auto report = lg::check_finite(masked, x, mask, 300.0);
  CHECK(report.operation == "exp");
  CHECK(report.element == 2);
  CHECK(report.value == infinity);
  const auto all_masked = lg::check_finite(masked, x, filled(mask, -infinity), 1.0);
  CHECK(all_masked.operation == "softmax");
  CHECK(all_masked.line == softmax_line);
}

TEST_CASE("an infinity that is given is blamed only if it arrives unchanged") {
  constexpr auto scaled = lg::compile([](auto mask, auto scale) { return sum(mask * scale); });
  CHECK(printed(lg::check_finite(scaled, Vector{0, -infinity}, 2.0)) == "-inf is in argument 0, element 1");
  CHECK(printed(lg::check_finite(scaled, Vector{0, -infinity}, 0.0)).ends_with(", element 1: -inf * 0"));
}

TEST_CASE("the interpreter computes what the compiled program does") {
  // The logarithm's operand, which the report shows, depends on every kind of node.
  constexpr auto mixture = [](auto a, auto b, auto ids) {
    const auto grown = lg::while_loop([](auto v) { return v.extent(0) < 5; },
                                      [&](auto v) { return concat(v, tanh(slice(v, 0, 1) * 2)); }, b);
    const auto [last, rows] = lg::scan(
        [&](auto s, auto row) {
          const auto next = lg::cond(row[0] > 0, [&] { return s + row; }, [&] { return matmul(transpose(a), s); });
          return std::tuple{next, next * s};
        },
        b, a);
    const auto solved = solve(matmul(a, transpose(a)), last);
    return sum(grown) + max(rows) + dot(solved, b) + sum(square(gather(a, ids))) + sum(cumsum(b)) +
           lg::cast<double>(sum(lg::cast<float>(b)));
  };
  constexpr auto exposed = [](auto a, auto b, auto ids) {
    const auto [value, by_a, by_b] = lg::value_and_grad<0, 1>(decltype(mixture){})(a, b, ids);
    const auto total = value + sum(sin(by_a)) + sum(sin(by_b));
    return std::tuple{total, log(-abs(total))};
  };
  const Matrix a{{2, 0.5, -1}, {-0.3, 1.5, 0.2}, {0.4, 0.1, 3}};
  const Vector b{0.5, -0.25, 1};
  const Ids ids{2, 0, 2};
  const auto report = lg::check_finite(lg::compile(exposed), a, b, ids);
  REQUIRE(report.operands.size() == 1);
  CHECK(-report.operands[0] == near(std::abs(std::get<0>(lg::compile(exposed)(a, b, ids)))));
}

TEST_CASE("a table is updated in place, and what is the same in every trip is computed once") {
  // Otherwise this would take ten billion steps.
  constexpr auto fill = lg::compile([](auto x) {
    const auto step = [&](auto i, auto table) {
      const auto average = mean(x);
      return lg::cond(
          i % 2 == 0, [&] { return update(table, i, lg::apply<Reciprocal>(table[i])); },
          [&] { return update(table, i, table[i - 1] + average); });
    };
    return lg::for_loop(0, x.extent(0), step, x);
  });
  const auto report = lg::check_finite(fill, ones_but(100'000, 99'998, 0));
  CHECK(report.operation == "apply");
  CHECK(report.trips == Ids{99'998});
}

TEST_CASE("vmap is a loop, and a Jacobian's own loops are not") {
  constexpr auto roots = [](auto x) { return sqrt(x); };
  const auto mapped = lg::check_finite(lg::vmap(roots), Matrix{{1, 2}, {3, 4}, {5, -6}});
  CHECK(mapped.trips == Ids{2});
  CHECK(mapped.element == 1);
  const auto report = lg::check_finite(lg::jacobian(roots), Vector{1, 0, 4});
  CHECK(report.operation == "sqrt");
  CHECK(report.in_derivative);
  CHECK(report.trips.empty());
  CHECK(report.element == 1);
}

TEST_CASE("a sparse Jacobian") {
  const auto report = lg::check_finite(lg::sparse_jacobian([](auto x) { return sqrt(x); }), Vector{1, 4, 0});
  CHECK(report.in_derivative);
  CHECK(report.element == 2);
}

TEST_CASE("it looks inside a function, and names an external") {
  constexpr auto f = lg::compile([](auto x) {
    const auto roots = lg::external<Roots>(x);
    return lg::for_loop(0, x.extent(0), [&](auto i, auto s) { return ratio(s, roots[i]); }, 1.0);
  });
  const auto report = lg::check_finite(f, Vector{1, 4, 0});
  CHECK(report.operation == "operator/");
  CHECK(report.line == ratio_line);
  CHECK(report.trips == Ids{2});
  const auto outside = lg::check_finite(f, Vector{1, -4, 9});
  CHECK(outside.operation == "external");
  CHECK(outside.element == 1);
}

TEST_CASE("a listing gives each statement of a body its own line") {
  constexpr int first = __LINE__ + 3;
  constexpr auto f = [](auto w, auto n) {
    const auto body = [&](auto /*i*/, auto s) {
      const auto a = (w * s) + 1;
      const auto b = 2 / (a - w);
      const auto c = log(a * b);
      return (b / c) + c;
    };
    return lg::for_loop(0, n, body, 1.0);
  };
  std::istringstream listing(lg::Program<decltype(lg::compile(f)), double, int>::to_string());
  int line = first;
  for (std::string text; std::getline(listing, text);)
    if (text.starts_with("  v")) CHECK(text.ends_with(".cpp:" + std::to_string(line++)));
  CHECK(line == first + 3);
}
