#include <doctest/doctest.h>

#include <array>
#include <boost/hana/adapt_adt.hpp>
#include <boost/hana/adapt_struct.hpp>
#include <boost/hana/define_struct.hpp>
#include <boost/hana/fold_left.hpp>
#include <boost/hana/transform.hpp>
#include <concepts>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/optim.hpp>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace lg = loopgrad;
namespace hana = boost::hana;
using lg::dyn;
using lg::member;
using Vector = lg::Tensor<double, dyn>;

namespace {

template <class T>
struct Body {
  T mass;
  T drag;
};

template <class T>
struct Convoy {
  std::array<Body<T>, 2> bodies;
  T gap;
};

struct Plain {
  double mass = 1;
  int count = 0;
  Vector drag;
};

struct Reflected {
  BOOST_HANA_DEFINE_STRUCT(Reflected, (double, gain), (Body<double>, body));
};

struct Reordered {
  double first = 0;
  double second = 0;
};

class Hidden {
 public:
  explicit Hidden(double rate) : rate_(rate) {}
  [[nodiscard]] double rate() const { return rate_; }

 private:
  double rate_;
};

}  // namespace

BOOST_HANA_ADAPT_STRUCT(Reordered, second, first);
BOOST_HANA_ADAPT_ADT(Hidden, (rate, [](const Hidden& hidden) { return hidden.rate(); }));

namespace {

template <class T>
struct PartlyOpen {
  T free;
  double fixed;
};

struct WithArray {
  double before;
  double weights[3];  // NOLINT(*-avoid-c-arrays)
  float after;
};

struct Borrowing {
  const Vector& values;
  std::span<const double> more;
};

struct Derived : Reordered {
  double third;
};

struct WithText {
  double weight;
  std::string name;
};

template <class G>
using Traced = lg::detail::TracedArgument<G>;

static_assert(std::same_as<Traced<Body<float>>, Body<lg::Expr<float>>>);
static_assert(std::same_as<Traced<Convoy<double>>, Convoy<lg::Expr<double>>>);
static_assert(std::same_as<Traced<hana::basic_tuple<double, Vector>>,
                           hana::basic_tuple<lg::Expr<double>, lg::Expr<double, dyn>>>);
static_assert(std::same_as<Traced<std::array<Vector, 300>>, std::array<lg::Expr<double, dyn>, 300>>);
static_assert(std::same_as<decltype(member<"fixed">(Traced<PartlyOpen<double>>())), lg::Expr<double>>);
static_assert(lg::detail::leaf_count<WithArray> == 3 && lg::detail::leaf_count<Borrowing> == 2);
static_assert(lg::Data<WithArray> && lg::Data<Borrowing> && !lg::Data<Derived> && !lg::Data<WithText>);
static_assert(lg::ParameterGroup<Reflected&> && !lg::ParameterGroup<Hidden&>, "its accessor gives a copy");

constexpr auto momentum = [](auto body) { return body.mass * square(body.drag); };
static_assert(lg::grad(momentum)(Body<double>{2, 3}).drag == 12);

TEST_CASE("every kind of group is an argument, and its gradient has its type") {
  constexpr auto f = [](auto all) {
    const auto& [plain, reflected, reordered, convoy, layers] = all;
    const auto squares = hana::transform(layers, [](auto layer) { return sum(square(layer[1])); });
    return (member<"mass">(plain) * member<"count">(plain) * sum(member<"drag">(plain))) +
           (member<"gain">(reflected) * momentum(member<"body">(reflected))) +
           (member<"first">(reordered) - member<"second">(reordered)) + (convoy.gap * convoy.bodies[1].mass) +
           hana::fold_left(squares, [](auto a, auto b) { return a + b; });
  };
  const std::tuple all{Plain{2, 3, {4, 5}}, Reflected{2, {3, 4}}, Reordered{}, Convoy<double>{{{{1, 2}, {3, 4}}}, 5},
                       hana::make_tuple(std::array{Vector{1}, Vector{2, 3}}, std::array{Vector{}, Vector{7}})};
  const auto gradient = lg::grad(f)(all);
  static_assert(std::same_as<decltype(gradient), decltype(all)>);
  const auto& [plain, reflected, reordered, convoy, layers] = gradient;
  CHECK(plain.mass == 27);
  CHECK(plain.count == 0);
  CHECK(plain.drag == Vector{6, 6});
  CHECK(lg::flatten(reflected) == Vector{48, 32, 48});
  CHECK(reordered.first == 1);
  CHECK(reordered.second == -1);
  CHECK(lg::flatten(convoy) == Vector{0, 0, 5, 0, 3});
  CHECK(lg::flatten(layers) == Vector{0, 4, 6, 14});
}

TEST_CASE("a gradient that its struct cannot hold is read by name, and moves the struct") {
  constexpr auto f = [](auto tables, auto hidden, auto ids) {
    return member<"rate">(hidden) * (sum(gather(tables.mass, ids)) + sum(tables.drag));
  };
  Body<Vector> tables{{1, 2, 3}, {4}};
  const auto [by_tables, by_hidden] = lg::grad<0, 1>(f)(tables, Hidden(2), std::array{2});
  static_assert(lg::is_sparse<std::remove_cvref_t<decltype(member<"mass">(by_tables))>>);
  CHECK(lg::flatten(by_tables) == Vector{0, 0, 2, 2});
  CHECK(member<"rate">(by_hidden) == 7);
  lg::Sgd sgd(tables, {.learning_rate = 0.5});
  sgd.step(tables, by_tables);
  CHECK(lg::flatten(tables) == Vector{1, 2, 2, 3});
}

TEST_CASE("groups are the state of loops, the results of branches and the rows of scans") {
  constexpr auto f = [](auto plain, auto rows) {
    const auto step = [](auto state, auto row) {
      auto p = hana::at_c<0>(state);
      auto bodies = hana::at_c<1>(state);
      member<"mass">(p) *= row.mass;
      bodies[1] = cond(row.drag > 0, [&] { return row; }, [] { return Body<double>{-1, -2}; });
      return std::tuple{hana::make_basic_tuple(p, bodies), bodies};
    };
    return lg::scan(step, hana::make_basic_tuple(plain, std::array<Body<double>, 2>{}), rows);
  };
  const auto [state, history] = lg::compile(f)(Plain{2, 3, {4}}, Body<Vector>{{5, 6}, {1, 0}});
  CHECK(hana::at_c<0>(state).mass == 60);
  CHECK(hana::at_c<0>(state).count == 3);
  CHECK(history[0].mass == Vector{0, 0});
  CHECK(history[1].mass == Vector{5, -1});
  CHECK(history[1].drag == Vector{1, -2});
}

TEST_CASE("an array of structs is optimised in place") {
  std::array layers{Reflected{1, {2, 3}}, Reflected{4, {5, 6}}};
  lg::Adam adam(layers, {.learning_rate = 1, .epsilon = 1e-30});
  adam.step(layers, lg::unflatten(Vector{1, -1, 1, 1, 1, -1}, layers));
  const Vector expected{0, 3, 2, 3, 4, 7};
  for (int k = 0; k < 6; ++k) CHECK(lg::flatten(layers)[k] == doctest::Approx(expected[k]));
}

TEST_CASE("tables in an array have sparse gradients if they all may") {
  using Table = lg::Tensor<double, lg::dyn, 2>;
  std::array<Table, 3> tables{Table(5), Table(6), Table(7)};
  // The last is unused.
  const auto slopes = lg::grad([](auto t) { return sum(gather(t[0], {1})) + 2 * sum(gather(t[1], {4, 4})); })(tables);
  static_assert(std::same_as<decltype(slopes), const std::array<lg::IndexedSlices<double, lg::dyn, 2>, 3>>);
  CHECK(slopes[2].indices().empty());
  lg::Sgd sgd(tables, {.learning_rate = 1});
  sgd.step(tables, slopes);
  CHECK(tables[0](1, 0) == -1);
  CHECK(tables[1](4, 1) == -4);
  CHECK(tables[2] == Table(7));

  const auto mixed = lg::grad([](auto t) { return sum(gather(t[0], {1})) + sum(t[1]); })(tables);
  static_assert(std::same_as<decltype(mixed), const std::array<Table, 3>>);
  CHECK(mixed[0] == Table{{0, 0}, {1, 1}, {0, 0}, {0, 0}, {0, 0}});

  constexpr auto listed = [](auto t) { return std::array{lg::grad([](auto u) { return sum(gather(u, {0})); })(t)}; };
  static_assert(std::same_as<decltype(lg::compile(listed)(tables[0])), std::array<Table, 1>>);
}

TEST_CASE("member reads and writes data") {
  WithArray values{1, {2, 3, 4}, 5};
  member<"after">(values) = 6;
  CHECK(values.after == 6);
  CHECK(member<"weights">(values)[2] == 4);
  CHECK(member<"drag">(Plain{1, 2, {3}}) == Vector{3});
}

TEST_CASE("unflatten undoes flatten on data, and leaves what it is modelled on alone") {
  std::vector<double> borrowed{5, 6};
  const std::tuple like{Plain{1, 9, {2, 3}}, std::vector{4.0F}, std::span(borrowed), lg::Tensor<double, 1, 2>{{7, 8}}};
  CHECK(lg::flatten(like) == Vector{1, 2, 3, 4, 5, 6, 7, 8});
  const auto [plain, floats, owned, matrix] = lg::unflatten(Vector{8, 7, 6, 5, 4, 3, 2, 1}, like);
  CHECK(plain.mass == 8);
  CHECK(plain.count == 9);
  CHECK(plain.drag == Vector{7, 6});
  CHECK(floats == std::vector{5.0F});
  CHECK(owned == Vector{4, 3});
  CHECK(matrix(0, 1) == 1);
  CHECK(borrowed == std::vector{5.0, 6.0});
  CHECK(lg::flatten(Body<float>{1, 2}) == lg::Tensor<float, dyn>{1, 2});
  CHECK(lg::flatten(std::tuple{1, true}).empty());
  CHECK_THROWS_AS(static_cast<void>(lg::unflatten(Vector{1}, like)), lg::ShapeError);
}

TEST_CASE("flatten and unflatten are traced and differentiated") {
  constexpr auto f = [](auto flat, auto like) {
    const auto [plain, matrix] = unflatten(flat, like);
    return (member<"count">(plain) * member<"mass">(plain) * lg::cast<double>(matrix[1][0])) + dot(flatten(like), flat);
  };
  const std::tuple like{Plain{1, 2, {3, 4}}, lg::Tensor<float, 2, 1>{{5}, {6}}};
  auto run = lg::prepare(lg::value_and_grad<0, 1>(f), Vector{}, like);
  const auto [value, by_flat, by_like] = run(Vector{1, 2, 3, 4, 5}, like);
  CHECK(value == 10 + 1 + 6 + 12 + 20 + 30);
  CHECK(by_flat == Vector{11, 3, 4, 5, 8});
  CHECK(lg::flatten(by_like) == Vector{1, 2, 3, 4, 5});
  CHECK_THROWS_AS(run(Vector{1, 2, 3, 4}, like), lg::ShapeError);
  CHECK_THROWS_AS(run(Vector{1, 2, 3, 4, 5, 6}, like), lg::ShapeError);
}

TEST_CASE("flatten makes a sparse gradient dense inside a function") {
  constexpr auto f = [](auto tables, auto ids) {
    return flatten(lg::grad([&](auto own) { return sum(gather(own.mass, ids)) * sum(own.drag); })(tables));
  };
  CHECK(lg::compile(f)(Body<Vector>{{1, 2, 3}, {4}}, std::array{2, 2}) == Vector{0, 0, 8, 6});
}

namespace own {

constexpr int flatten(auto /*anything*/) { return 1; }
constexpr int unflatten(const auto& /*flat*/, const auto& /*like*/) { return 2; }

static_assert(std::same_as<decltype(flatten(lg::Expr<double, 2>())), int>);
static_assert(std::same_as<decltype(flatten(Body<Vector>())), int>);
static_assert(std::same_as<decltype(unflatten(lg::Expr<double, 1>(), lg::Expr<double>())), int>);

}  // namespace own
}  // namespace
