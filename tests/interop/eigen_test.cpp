#include <doctest/doctest.h>

#include <Eigen/Core>
#include <array>
#include <complex>
#include <concepts>
#include <cstdint>
#include <loopgrad/interop/eigen.hpp>
#include <loopgrad/loopgrad.hpp>
#include <utility>

namespace {

namespace lg = loopgrad;
namespace leaf_access = lg::detail::leaf_access;
using leaf_access::DenseType;
using lg::dyn;
using lg::Tensor;
using Matrix = Tensor<double, dyn, dyn>;
using Vector = Tensor<double, dyn>;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

static_assert(std::same_as<DenseType<Eigen::Vector3f>, Tensor<float, 3>>);
static_assert(std::same_as<DenseType<Eigen::RowVectorXd>, Vector>);
static_assert(std::same_as<DenseType<Eigen::Array3Xi>, Tensor<std::int32_t, 3, dyn>>);
static_assert(!lg::detail::LeafArgument<Eigen::VectorXcd> && !lg::detail::Group<Eigen::Transpose<Eigen::MatrixXd>>);

// What an optimiser may change in place.
static_assert(leaf_access::Writable<Eigen::VectorXd> && leaf_access::Writable<RowMajor>);
static_assert(!leaf_access::Writable<Eigen::MatrixXd> && !leaf_access::Writable<Eigen::MatrixXd::RowXpr>);
static_assert(!leaf_access::Writable<Eigen::Map<const Eigen::VectorXd>> && !leaf_access::Writable<RowMajor::ColXpr>);

template <class A>
concept Mappable = requires { lg::as_eigen(std::declval<A>()); };
static_assert(Mappable<Vector&> && Mappable<lg::TensorView<double, 2>> && !Mappable<Tensor<double, 2, 2, 2>&>);
static_assert(!Mappable<Vector>, "it would dangle");

enum class Read : bool { in_place, copied };

template <class E, class Expected>
void check_argument(const E& value, Read how, const Expected& expected) {
  using T = typename Expected::value_type;
  lg::detail::Buffer<T> scratch;
  const T* elements = lg::detail::Argument<E>::data(value, scratch);
  const auto shape = lg::detail::Argument<E>::extents(value);
  if constexpr (Expected::rank == 1)
    CHECK(lg::TensorView<const T, dyn>(elements, shape) == expected);
  else
    CHECK(lg::TensorView<const T, dyn, dyn>(elements, shape) == expected);
  CHECK((scratch.capacity() == 0 ? Read::in_place : Read::copied) == how);
}

TEST_CASE("column-major data is read as rows") {
  const Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  check_argument(matrix, Read::copied, Matrix{{1, 2, 3}, {4, 5, 6}});
  check_argument(matrix.transpose(), Read::in_place, Matrix{{1, 4}, {2, 5}, {3, 6}});
  check_argument(matrix.col(1), Read::in_place, Vector{2, 5});
  check_argument(matrix.row(1), Read::copied, Vector{4, 5, 6});
  check_argument(matrix.diagonal(), Read::copied, Vector{1, 5});
  check_argument(matrix.block(0, 2, 2, 1), Read::in_place, Matrix{{3}, {6}});
  check_argument(matrix.block(1, 0, 1, 3), Read::copied, Matrix{{4, 5, 6}});
  check_argument(Eigen::MatrixXd(0, 3), Read::in_place, Matrix(0, 3));
}

TEST_CASE("row-major data is copied only when its rows have gaps") {
  const RowMajor matrix{{1, 2, 3}, {4, 5, 6}};
  check_argument(matrix, Read::in_place, Matrix{{1, 2, 3}, {4, 5, 6}});
  check_argument(matrix.block(1, 0, 1, 3), Read::in_place, Matrix{{4, 5, 6}});
  check_argument(matrix.block(0, 1, 2, 2), Read::copied, Matrix{{2, 3}, {5, 6}});
  check_argument(matrix.col(2), Read::copied, Vector{3, 6});
}

TEST_CASE("maps, references and segments follow their strides") {
  const std::array<double, 6> memory{1, 2, 3, 4, 5, 6};
  const Eigen::Map<const Eigen::VectorXd> vector(memory.data(), 6);
  check_argument(vector.segment(1, 2), Read::in_place, Vector{2, 3});
  check_argument(Eigen::Ref<const Eigen::VectorXd>(vector), Read::in_place, Vector{1, 2, 3, 4, 5, 6});
  using Strided = Eigen::Map<const Eigen::MatrixXd, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
  check_argument(Strided(memory.data(), 2, 2, {2, 3}), Read::copied, Matrix{{1, 3}, {4, 6}});
  check_argument(Strided(memory.data(), 2, 2, {1, 2}), Read::in_place, Matrix{{1, 2}, {3, 4}});
}

TEST_CASE("expressions are evaluated, and other numbers widened") {
  const Eigen::Array2d array{1, 2};
  check_argument(array * array, Read::copied, Vector{1, 4});
  check_argument(Eigen::Vector2<short>{-1, 2}, Read::copied, Tensor<std::int64_t, 2>{-1, 2});
}

TEST_CASE("as_eigen shares a tensor's elements") {
  Tensor<double, dyn, 3> tensor{{1, 2, 3}, {4, 5, 6}};
  lg::as_eigen(tensor)(1, 0) = 40;
  CHECK(tensor(1, 0) == 40);
  CHECK(lg::as_eigen(std::as_const(tensor)).rows() == 2);

  const Tensor<double, dyn, 1> column{{7}, {8}};
  CHECK(lg::as_eigen(column)(1) == 8);
}

TEST_CASE("to_eigen copies into Eigen's usual types") {
  const std::same_as<Eigen::MatrixXd> auto matrix = lg::to_eigen(lg::IndexedSlices<double, dyn, dyn>({1}, {{1, 2}}, 3));
  CHECK((matrix == Eigen::MatrixXd{{0, 0}, {1, 2}, {0, 0}}));
  const std::same_as<Eigen::Vector2d> auto vector = lg::to_eigen(Tensor<double, 2>{1, 2});
  CHECK((vector == Eigen::Vector2d{1, 2}));
}

TEST_CASE("gradients are right for column-major matrices, blocks, maps and expressions") {
  const auto gradients = lg::grad<0, 1>([](auto a, auto x) { return sum(square(matmul(a, x))) / 2; });
  const auto check = [&](const auto& a, const auto& x) {
    const auto [by_a, by_x] = gradients(a, x);
    Eigen::MatrixXd plain = a;
    const Eigen::VectorXd column = x.reshaped();
    const Eigen::VectorXd y = plain * column;
    CHECK((lg::to_eigen(by_a) == y * column.transpose()));
    CHECK((lg::to_eigen(by_x) == plain.transpose() * y));
  };
  const Eigen::MatrixXd m{{1, 2, 3}, {4, 5, 6}, {7, 8, 10}, {-1, 0, 2}};
  using Strided = Eigen::Map<const Eigen::VectorXd, 0, Eigen::InnerStride<2>>;
  check(m, m.row(1));
  check(m.block(1, 1, 3, 2), Strided(m.data(), 2));
  check(Eigen::Map<const RowMajor>(m.data(), 3, 4), 2 * m.col(2));
}

TEST_CASE("selections by seq or by a list are read, however they are wrapped") {
  using Eigen::seq;
  Eigen::VectorXd v{{1, 2, 3, 4, 5, 6}};
  check_argument(v(seq(0, 5, 2)), Read::copied, Vector{1, 3, 5});
  check_argument(v(seq(0, 5, 2)).array(), Read::copied, Vector{1, 3, 5});
  check_argument(v(seq(5, 0, -2)).transpose(), Read::copied, Vector{6, 4, 2});
  check_argument(v(std::array{4, 0}), Read::copied, Vector{5, 1});
  check_argument(v(seq(1, 2)), Read::in_place, Vector{2, 3});
  const RowMajor m{{1, 2, 3}, {4, 5, 6}};
  check_argument(m(seq(0, 1), seq(0, 2, 2)), Read::copied, Matrix{{1, 3}, {4, 6}});
  check_argument(m(1, seq(0, 2, 2)), Read::copied, Vector{4, 6});
}

TEST_CASE("a static tensor too large for Eigen's stack gets dynamic extents") {
  Tensor<float, 256, 256> large;
  large(1, 2) = 3;
  const std::same_as<Eigen::MatrixXf> auto copy = lg::to_eigen(large);
  CHECK(copy(1, 2) == 3);
  CHECK((2 * lg::as_eigen(large)).eval()(1, 2) == 6);
  const std::same_as<Eigen::VectorXd> auto column = lg::to_eigen(Tensor<double, 20'000>());
  CHECK(column.size() == 20'000);
}

TEST_CASE("a SparseMatrix is mapped, and a temporary one copied") {
  const auto make = [] { return lg::SparseMatrix<double>(3, {0, 1, 3}, {1, 0, 2}, {1, 2, 3}); };
  const auto matrix = make();
  CHECK(lg::as_eigen(matrix).valuePtr() == matrix.values().data());
  const auto copy = lg::as_eigen(make());
  CHECK(Eigen::VectorXd(copy * Eigen::Vector3d(1, 10, 100)) == Eigen::Vector2d(10, 302));
  CHECK(Eigen::SparseMatrix<double>(lg::as_eigen(matrix)).coeff(1, 2) == 3);
}

}  // namespace
