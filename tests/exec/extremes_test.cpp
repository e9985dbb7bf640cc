// Inputs at the edge of what can be represented give the right answer or a clear error.
#include <limits>
#include <tuple>

#include "expect.hpp"

namespace {

constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t two_to(int power) { return std::int64_t{1} << power; }

TEST_CASE("extents whose product overflows") {
  const std::int64_t n = two_to(32);
  const std::int64_t three = 3;
  constexpr auto stored = lg::compile([](auto a, auto b) { return lg::ones<double, lg::dyn, lg::dyn>(a, b); });
  CHECK_THROWS_AS(stored(n, n), lg::ShapeError);
  CHECK_THROWS_AS(stored(-n, -n), lg::ShapeError);
  CHECK_THROWS_AS(stored(n, two_to(30)), lg::LimitError);
  CHECK(stored(highest, 0 * n).shape() == std::array<std::int64_t, 2>{highest, 0});

  constexpr auto never_stored =
      lg::compile([](auto a, auto b) { return sum(lg::ones<double, lg::dyn, lg::dyn>(a, b)); });
  CHECK_THROWS_AS(never_stored(n, n), lg::ShapeError);
  CHECK(never_stored(three, three) == 9);

  constexpr auto stretched = lg::compile([](auto a) {
    auto ones = lg::ones<double, lg::dyn>(a);
    return sum(lg::expand_dims<1>(ones) * ones);
  });
  CHECK_THROWS_AS(stretched(n), lg::ShapeError);
  CHECK(stretched(three) == 9);

  constexpr auto reshaped = lg::compile([](auto x, auto a, auto b) { return lg::reshape<lg::dyn, lg::dyn>(x, a, b); });
  CHECK_THROWS_AS(reshaped(Vector{}, n, n), lg::ShapeError);
  CHECK_THROWS_AS(reshaped(Vector(4), two_to(62) + 1, three + 1), lg::ShapeError);
  CHECK_THROWS_AS(reshaped(Vector(9), -three, -three), lg::ShapeError);
}

TEST_CASE("empty operands whose result would be too large") {
  CHECK_THROWS_AS(lg::compile([](auto a) { return matmul(a, transpose(a)); })(Matrix(two_to(32), 0)), lg::ShapeError);
  CHECK_THROWS_AS(lg::compile([](auto a) { return concat(a, a, a, a); })(Matrix(two_to(62), 0)), lg::ShapeError);
}

TEST_CASE("ids at the integer limits") {
  constexpr auto f = [](auto table, auto ids) { return sum(gather(table, ids)); };
  const Matrix table(3, 4);
  for (const std::int64_t id : {lowest, lowest + 1, -two_to(32), two_to(32), two_to(62), highest}) {
    CAPTURE(id);
    CHECK_THROWS_AS(lg::grad(f)(table, Ids{0, id}), lg::IndexError);
    CHECK_THROWS_AS(lg::compile([](auto x, auto i) { return update(x, i, x[0]); })(table, id), lg::IndexError);
    CHECK_THROWS_AS(lg::compile([](auto x, auto ids) { return scatter_add(x, ids, x); })(table, Ids{0, id, 1}),
                    lg::IndexError);
  }
  const auto gradient = lg::grad(f)(Matrix(highest, 0), Ids{highest - 1, 0});
  CHECK(rows_of(gradient) == Ids{0, highest - 1});
}

TEST_CASE("bounds at the integer limits") {
  constexpr auto part = lg::compile([](auto x, auto begin, auto end) { return slice(x, begin, end); });
  CHECK_THROWS_AS(part(Vector(3), lowest, highest), lg::IndexError);
  CHECK_THROWS_AS(part(Vector(3), highest, lowest), lg::IndexError);

  constexpr auto count = lg::compile([](auto begin, auto end) {
    return lg::for_loop(begin, end, [](auto, auto trips) { return trips + 1; }, 0, {.stop_after = 5});
  });
  CHECK(count(highest - 2, highest) == 2);
  CHECK(count(lowest, lowest + 2) == 2);
  CHECK(count(highest, lowest) == 0);
  CHECK(count(lowest, highest) == 5);

  constexpr auto divide = lg::compile([](auto a, auto b) { return std::tuple{a / b, a % b}; });
  CHECK(divide(lowest, highest) == std::tuple{-1, -1});
  // Traced integers wrap round where those of C++ would trap.
  CHECK(divide(lowest, std::int64_t{-1}) == std::tuple{lowest, 0});
}

TEST_CASE("empty tensors") {
  constexpr auto f = lg::value_and_grad<0, 1>([](auto w, auto xs) {
    auto step = [&](auto h, auto x) { return std::tuple{matmul(w, h) + x, h}; };
    auto last_and_all = lg::scan(step, lg::ones<double, lg::dyn>(w.extent(0)), xs);
    return sum(std::get<0>(last_and_all)) + sum(matmul(std::get<1>(last_and_all), w));
  });
  CHECK(f(Matrix(0, 0), Matrix(0, 0)) == std::tuple{0, Matrix(0, 0), Matrix(0, 0)});
  CHECK(f(Matrix(0, 0), Matrix(3, 0)) == std::tuple{0, Matrix(0, 0), Matrix(3, 0)});
  CHECK(f(wave(Matrix(2, 2), 1), Matrix(0, 2)) == std::tuple{2, Matrix(2, 2), Matrix(0, 2)});
  const lg::TensorView<const double, lg::dyn, lg::dyn> nowhere(nullptr, 0, 0);
  CHECK(f(nowhere, nowhere) == std::tuple{0, Matrix(0, 0), Matrix(0, 0)});
}

TEST_CASE("overlapping arguments are separate variables") {
  constexpr auto f = lg::value_and_grad<0, 1>([](auto a, auto b) { return dot(update(a, 1, 10.0), b); });
  Vector memory{1, 2, 3, 4};
  using View = lg::TensorView<double, lg::dyn>;
  CHECK(f(View(memory.data(), 3), View(memory.data() + 1, 3)) == std::tuple{44, Vector{2, 0, 4}, Vector{1, 10, 3}});
  CHECK(f(memory, memory) == std::tuple{46, Vector{1, 0, 3, 4}, Vector{1, 10, 3, 4}});
  CHECK(memory == Vector{1, 2, 3, 4});
}

TEST_CASE_TEMPLATE("results may be fed back in any order", T, Vector, lg::Tensor<double, 3>, lg::Tensor<double, 200>,
                   lg::Tensor<double, 5000>) {
  constexpr auto f = [](auto a, auto b, auto s) { return std::tuple{reverse(b), a, a, a[0] + s}; };
  T start;
  if constexpr (std::same_as<T, Vector>) start = Vector(7);
  const T first = wave(start, 1);
  const T second = wave(start, 2);
  auto run = lg::prepare(f, first, second, 0.0);
  const auto& result = run(first, second, 1.0);
  run(std::get<1>(result), std::get<0>(result), std::get<3>(result));
  CHECK((result == std::tuple{second, first, first, *first.begin() + (*first.begin() + 1)}));
}

TEST_CASE("a sparse result may be fed back") {
  constexpr auto f = lg::grad([](auto table, auto ids) { return sum(square(gather(table, ids))); });
  auto run = lg::prepare(f, Vector{}, Ids{});
  const auto& slices = run(Vector{1, 2, 3}, Ids{2, 0, 2});
  run(slices, slices.indices());
  CHECK(lg::to_dense(slices) == Vector{4, 0, 24});
}

TEST_CASE("a loop that does not run does none of its invariant work") {
  constexpr auto f = [](auto x, auto k, auto n) {
    auto body = [&](auto, auto s) {
      return s * sum(lg::eye<double, lg::dyn>(k) * s) + sum(matmul(outer(x, x), x * s));
    };
    return lg::for_loop(0, 2, [&](auto, auto s) { return lg::for_loop(0, n, body, s); }, 1.0);
  };
  auto run = lg::prepare(lg::value_and_grad(f), Vector{}, std::int64_t{0}, 0);
  CHECK(std::get<0>(run(Vector(400'000), std::int64_t{1} << 31, 0)) == 1);
  // s becomes 2 s² + x³ s, twice.
  CHECK(run(Vector{1}, 2, 1) == std::tuple{21.0, Vector{48}});
}

}  // namespace
