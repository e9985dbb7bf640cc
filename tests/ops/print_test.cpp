// print gives its operand back, and writes it once each time that the function computes it, in order.
#include <unistd.h>

#include <cstdio>
#include <string>

#include "expect.hpp"

namespace {

/// What `run` writes to standard output.
template <class Run>
std::string output_of(Run run) {
  std::FILE* const file = std::tmpfile();
  REQUIRE(file != nullptr);
  static_cast<void>(std::fflush(stdout));
  const int original = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  run();
  dup2(original, STDOUT_FILENO);
  close(original);
  std::string text(static_cast<std::size_t>(lseek(fileno(file), 0, SEEK_CUR)), ' ');
  CHECK(pread(fileno(file), text.data(), text.size(), 0) == std::ssize(text));
  static_cast<void>(std::fclose(file));
  return text;
}

constexpr auto positive_squares = [](auto x) {
  const auto step = [&](auto i, auto total) {
    const auto element = x[print("i", i)];
    return total + lg::cond(element > 0, [&] { return square(print("x", element)); }, [&] { return 0 * element; });
  };
  return lg::for_loop(0, x.extent(0), step, 0.0);
};

constexpr auto power = [](auto x, auto checkpoints) {
  const auto twice = [&](auto /*i*/, auto y) {
    return lg::for_loop(0, 2, [&](auto /*j*/, auto z) { return print("z", z * x); }, y);
  };
  return lg::for_loop(0, 2, twice, 1.0, {.checkpoints = checkpoints});
};

namespace own {
template <class T>
constexpr T print(const char* /*label*/, T x) {
  return 2 * x;
}
constexpr auto doubled = [](auto x) { return print("x", x); };
}  // namespace own

}  // namespace

TEST_CASE("a loop that could take many trips at once prints in order, and only in the branch that is taken") {
  Vector x(40);
  std::string expected;
  double total = 0;
  for (int i = 0; i < 40; ++i) {
    x[i] = i % 3 == 0 ? i : -i;
    expected += "i: " + std::to_string(i) + "\n";
    if (x[i] <= 0) continue;
    expected += "x: " + std::to_string(i) + "\n";
    total += i * i;
  }
  CHECK(output_of([&] { CHECK(lg::compile(positive_squares)(x) == total); }) == expected);
  CHECK(output_of([&] { CHECK(lg::grad(positive_squares)(x)[9] == 18); }) == expected);
}

TEST_CASE("a derivative prints the forward pass once, whatever it computes again") {
  const std::string expected = "z: 2\nz: 4\nz: 8\nz: 16\n";
  CHECK(output_of([] { CHECK(lg::grad(power)(2.0, 1) == 32); }) == expected);
  CHECK(output_of([] { CHECK(lg::hvp(power)(2.0, 1, 1.0) == 48); }) == expected);
  CHECK(output_of([] { CHECK(!lg::check_finite(lg::grad(power), 1e200, 1)); }) ==
        "z: 1e+200\nz: inf\nz: inf\nz: inf\n");
  static_assert(lg::grad(power)(2.0, 1) == 32);
}

TEST_CASE("tensors are printed, and masks and sparse gradients pass through") {
  constexpr auto f = [](auto table, auto ids) {
    const auto rows = gather(print("table", table), print("ids", ids));
    return sum(where(print("mask", rows > 0), print("again", print("root", sqrt(rows))), 0.0));
  };
  const std::string text = output_of([&] {
    const auto gradient = lg::grad(f)(Matrix{{1, 2}, {0, 0.25}}, Ids{1});
    CHECK(rows_of(gradient) == Ids{1});
    CHECK(lg::to_dense(gradient) == Matrix{{0, 0}, {0, 1}});
  });
  for (const char* line : {"table: [[1, 2], [0, 0.25]]\n", "ids: [1]\n", "mask: [[false, true]]\n",
                           "root: [[0, 0.5]]\nagain: [[0, 0.5]]\n"})
    CHECK(text.find(line) != std::string::npos);
}

TEST_CASE("a custom gradient's rule can print what arrives") {
  constexpr auto watched =
      lg::custom_gradient([](auto x) { return x; }, [](auto /*x*/, auto /*y*/, auto dy) { return print("dy", dy); });
  constexpr auto f = [](auto x) { return square(decltype(watched){}(x)); };
  CHECK(output_of([&] { CHECK(lg::grad(f)(3.0) == 6); }) == "dy: 6\n");
}

TEST_CASE("a program's own print is the one that it calls") { static_assert(lg::compile(own::doubled)(3.0) == 6); }
