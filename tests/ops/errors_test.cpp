// An error names the operation, the numbers and the line that the user wrote.
#include <cstdint>
#include <string>

#include "expect.hpp"

namespace {

template <class E, class Call>
std::string message_of(Call call) {
  try {
    call();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

std::string located(const std::string& text, int line) {
  return "loopgrad: " + text + " (" + __FILE__ + ":" + std::to_string(line) + ")";
}

}  // namespace

#define CHECK_ERROR(Error, call, text, line) \
  CHECK(message_of<lg::Error>([&] { static_cast<void>(call); }) == located(text, line))

// Each argument can be wrong by itself, so one program shows many errors.
TEST_CASE("indices are checked, in the gradient too") {
  constexpr int line = __LINE__;
  constexpr auto f = [](auto x, auto at) {
    auto total = sum(x[at[0]]);
    total += x[0][at[1]];
    total += sum(gather(x, {0, at[2]}));
    total += sum(update(x, at[3], 1));
    total += sum(update(x, 0, at[4], 1));
    total += sum(square(scatter_add(x, slice<5, 6>(at), 1)));
    total += sum(segment_sum(x[0], lg::full<std::int64_t, 2>(at[6]), 3));
    return total + sum(slice(x, at[7], 2));
  };
  const auto check = [](auto run) {
    const auto at = [&](std::size_t k, std::int64_t index) {
      std::array<std::int64_t, 8> indices{};
      indices[k] = index;
      return run(Matrix(3, 2), indices);
    };
    CHECK_NOTHROW(at(0, 2));
    CHECK_ERROR(IndexError, at(0, 3), "operator[]: index 3 is outside [0, 3)", line + 2);
    CHECK_ERROR(IndexError, at(0, -1), "operator[]: index -1 is outside [0, 3)", line + 2);
    CHECK_ERROR(IndexError, at(1, 2), "operator[]: index 2 is outside [0, 2)", line + 3);
    CHECK_ERROR(IndexError, at(2, 1'000'000'000'000), "gather: index 1000000000000 is outside [0, 3)", line + 4);
    CHECK_ERROR(IndexError, at(3, 3), "update: index 3 is outside [0, 3)", line + 5);
    CHECK_ERROR(IndexError, at(4, -2), "update: index -2 is outside [0, 2)", line + 6);
    CHECK_ERROR(IndexError, at(7, 3), "slice: [3, 2) is not a range within [0, 3)", line + 9);
    CHECK_ERROR(IndexError, at(7, -1), "slice: [-1, 2) is not a range within [0, 3)", line + 9);
    CHECK_ERROR(IndexError, at(6, 3), "segment_sum: index 3 is outside [0, 3)", line + 8);
    CHECK_ERROR(IndexError, at(5, 3), "scatter_add: index 3 is outside [0, 3)", line + 7);
  };
  check(lg::compile(f));
  check(lg::grad(f));
}

TEST_CASE("extents are checked, in the gradient too") {
  constexpr int line = __LINE__;
  constexpr auto f = [](auto x, auto n) {
    const auto some = [&](int k) { return lg::ones<double, lg::dyn>(n[k]); };
    auto total = sum(x * some(0));
    total += sum(max(x, some(1)));
    total += dot(x, some(2));
    total += sum(matmul(expand_dims<0>(x), some(3)));
    total += sum(square(stack(x, some(4))));
    total += sum(square(concat(expand_dims<0>(x), expand_dims<0>(x), expand_dims<0>(some(5)))));
    total += sum(reshape<2, lg::dyn>(x, n[6] / 2));
    total += sum(split<2>(slice(x, 0, n[7]))[0]);
    total += max(slice(x, 0, n[8]));
    return total + sum(solve(lg::eye<double, lg::dyn>(n[9]), x));
  };
  const auto check = [](auto run) {
    const auto with = [&](std::size_t k, std::int64_t extent) {
      std::array<std::int64_t, 10> extents{};
      extents.fill(4);
      extents[k] = extent;
      return run(Vector(4), extents);
    };
    CHECK_NOTHROW(with(0, 4));
    CHECK_ERROR(ShapeError, with(0, 1), "operator*: the extents 4 and 1 differ", line + 3);
    CHECK_ERROR(ShapeError, with(1, 5), "max: the extents 4 and 5 differ", line + 4);
    CHECK_ERROR(ShapeError, with(2, 0), "dot: the extents 4 and 0 differ", line + 5);
    CHECK_ERROR(ShapeError, with(3, 3), "matmul: the extents 4 and 3 differ", line + 6);
    CHECK_ERROR(ShapeError, with(4, 3), "stack: the extents 4 and 3 differ", line + 7);
    CHECK_ERROR(ShapeError, with(5, 3), "concat: the extents 4 and 3 differ", line + 8);
    CHECK_ERROR(ShapeError, with(6, 6), "reshape: the extents 4 and 6 differ", line + 9);
    CHECK_ERROR(ShapeError, with(7, 3), "split: the extents 3 and 2 differ", line + 10);
    CHECK_ERROR(ShapeError, with(8, 0), "max: there are 0 elements to choose from", line + 11);
    CHECK_ERROR(ShapeError, with(9, 3), "solve: the extents 4 and 3 differ", line + 12);
  };
  check(lg::compile(f));
  check(lg::grad(f));
}

TEST_CASE("a matrix that cannot be factored throws, in the gradient too") {
  constexpr int line = __LINE__;
  constexpr auto f = [](auto a) {
    auto total = sum(solve(a[0], a[0][0]));
    total += logdet(a[1]);
    total += sum(solve_lower(a[2], a[2][0]));
    return total + sum(cholesky(a[3]));
  };
  const auto check = [](auto run) {
    const auto with = [&](int k, double corner) {
      lg::Tensor<double, 4, lg::dyn, lg::dyn> a = filled(lg::Tensor<double, 4, lg::dyn, lg::dyn>(2, 2), 1);
      for (int other = 0; other < 4; ++other) a(other, 1, 1) = other == k ? corner : 2;
      return run(a);
    };
    CHECK_ERROR(DomainError, with(0, 1), "solve: the 2 x 2 matrix is singular: column 1 has no pivot", line + 2);
    CHECK_ERROR(DomainError, with(1, 1), "logdet: the 2 x 2 matrix is singular: column 1 has no pivot", line + 3);
    CHECK_ERROR(DomainError, with(2, 0),
                "solve_lower: the 2 x 2 triangular matrix is singular: element 1 of its diagonal is 0", line + 4);
    CHECK_ERROR(DomainError, with(3, 0.5),
                "cholesky: the 2 x 2 matrix is not positive definite: pivot 1 is not above 0", line + 5);
    CHECK_ERROR(ShapeError, run(lg::Tensor<double, 4, lg::dyn, lg::dyn>(2, 3)), "solve: the extents 2 and 3 differ",
                line + 2);
    for (int k = 0; k < 4; ++k) CHECK(std::isnan(digest(with(k, std::nan("")))));
  };
  check([&](const auto& a) { return Vector{lg::compile(f)(a)}; });
  check(lg::grad(f));
}

TEST_CASE("an integer divided by 0 throws") {
  constexpr int line = __LINE__;
  constexpr auto divide = lg::compile([](auto n, auto ids) {
    const auto quotient = 6 / n;
    return quotient + (7 % ids);
  });
  CHECK(divide(-4, Ids{-4, 2}) == lg::Tensor<std::int64_t, 2>{2, 0});
  CHECK_ERROR(DomainError, divide(0, Ids{1}), "operator/: an integer is divided by 0", line + 2);
  CHECK_ERROR(DomainError, divide(1, (Ids{1, 0, 1})), "operator%: an integer is divided by 0", line + 3);
}

TEST_CASE("a tensor of negative extent, or too large to count, throws") {
  constexpr int line = __LINE__;
  constexpr auto make = lg::compile([](auto n) { return lg::zeros<float, lg::dyn, lg::dyn>(n, n); });
  CHECK_ERROR(ShapeError, make(-1), "zeros: the extent -1 is negative", line + 1);
  CHECK_THROWS_AS(make(std::int64_t{1} << 40), lg::Error);
}

TEST_CASE("matrices that cannot be multiplied throw, even in an empty batch") {
  using Batch = lg::Tensor<double, lg::dyn, lg::dyn, lg::dyn>;
  constexpr int line = __LINE__;
  constexpr auto multiply = lg::compile([](auto a, auto b) { return matmul(a, b); });
  CHECK_ERROR(ShapeError, multiply(Batch(0, 2, 3), Batch(0, 4, 2)), "matmul: the extents 3 and 4 differ", line + 1);
  CHECK_ERROR(ShapeError, multiply(Batch(1, 2, 3), Batch(2, 3, 2)), "matmul: the extents 1 and 2 differ", line + 1);
}

TEST_CASE("a value that nothing uses throws nothing") {
  constexpr auto f = [](auto x, auto y, auto zero) {
    [[maybe_unused]] const std::tuple unused{x[zero - 1], x + y, 1 / zero, cholesky(-outer(x, x)), max(y)};
    return sum(x * x);
  };
  CHECK(lg::value_and_grad(f)(Vector{1, 2}, Vector{}, 0) == std::tuple{5.0, Vector{2, 4}});
}

TEST_CASE("an error holds the longest path and the widest numbers, and cuts a longer path short") {
  const auto message_from = [](const std::string& path) {
    return message_of<lg::IndexError>(
        [&] { lg::detail::raise<lg::IndexError>({"gather", path.c_str(), 7}, "{}% of {}", INT64_MIN, INT64_MAX); });
  };
  const std::string start = "loopgrad: gather: -9223372036854775808% of 9223372036854775807 (";
  const std::string longest(4096, 'a');
  CHECK(message_from(longest) == start + longest + ":7)");
  CHECK(message_from(longest + longest).starts_with(start + longest));
}
