// Runs under mpirun. Each rank can work out what every other holds, and so what the sum must be.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <mpi.h>

#ifdef __linux__
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <loopgrad/interop/mpi.hpp>
#include <loopgrad/loopgrad.hpp>
#include <map>
#include <new>
#include <tuple>
#include <vector>

namespace {
int allocations_left = -1;
}

// Every tensor comes from this form of new.
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  if (allocations_left-- == 0 || posix_memalign(&memory, static_cast<std::size_t>(alignment), size) != 0)
    throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace {

namespace lg = loopgrad;
using lg::dyn;
using lg::Tensor;
using Slices = lg::IndexedSlices<double, dyn, 2>;
using Ids = std::vector<std::int64_t>;

constexpr std::int64_t table_rows = 1LL << 40;

int own_rank = 0;
int rank_count = 0;

template <class Table, class Weights, class Bias>
struct Model {
  Table table;
  Weights weights;
  Bias bias;
};

/// Compares with one process that adds up the same rows.
void check_sparse_sum(Ids (*ids_of)(int rank)) {
  std::map<std::int64_t, double> totals;
  for (int rank = 0; rank < rank_count; ++rank)
    for (const std::int64_t id : ids_of(rank)) totals[id] += rank + 1;
  const Ids own_ids = ids_of(own_rank);
  Tensor<double, dyn, 2> rows(own_ids.size());
  for (std::size_t i = 0; i < own_ids.size(); ++i) {
    rows(i, 0) = own_rank + 1;
    rows(i, 1) = static_cast<double>((own_rank + 1) * own_ids[i]);
  }

  const Slices sum = lg::sum_over_ranks(Slices(own_ids, rows, table_rows), MPI_COMM_WORLD);
  CHECK(sum.dense_shape()[0] == table_rows);
  REQUIRE(sum.indices().size() == totals.size());
  std::size_t position = 0;
  for (const auto& [id, total] : totals) {
    CHECK(sum.indices()[position] == id);
    CHECK(sum.values()(position, 0) == total);
    CHECK(sum.values()(position++, 1) == total * static_cast<double>(id));
  }
}

TEST_CASE("rows that few ranks share are summed") {
  check_sparse_sum([](int rank) { return Ids{table_rows - 1 - rank, 5, 10 + rank, 10 + rank}; });
}

TEST_CASE("rows that most ranks share are summed") {
  check_sparse_sum([](int rank) { return Ids{1, 2, 3, 4, 5, 6 + rank}; });
}

TEST_CASE("a rank may have no rows, and so may all") {
  check_sparse_sum([](int rank) { return rank == 0 ? Ids{} : Ids{rank, 7}; });
  check_sparse_sum([](int rank) { return rank == 1 ? Ids{} : Ids{2, 7}; });
  check_sparse_sum([](int /*rank*/) { return Ids{}; });
}

TEST_CASE("one call sums a nested group") {
  const auto share = static_cast<float>(own_rank + 1);
  const Model<Slices, std::vector<float>, float> gradients{{{3}, {{share, 1}}, 4}, {share, -share}, share};
  const auto [count, model, nothing] =
      lg::sum_over_ranks(std::tuple{1, gradients, Tensor<float, dyn>()}, MPI_COMM_WORLD);
  const float total = static_cast<float>(rank_count * (rank_count + 1)) / 2;
  CHECK(count == rank_count);
  CHECK(model.table == Slices({3}, {{total, static_cast<double>(rank_count)}}, 4));
  CHECK(model.weights == Tensor<float, dyn>{total, -total});
  CHECK(model.bias == total);
  CHECK(nothing.empty());
}

TEST_CASE("the ranks' gradients add up to one process's, when the first has no examples") {
  const auto gradients = lg::value_and_grad<0, 1>([](auto table, auto w, auto ids) {
    auto add = [&](auto t, auto total) { return total + square(dot(w, gather(table, ids[t]))); };
    return lg::for_loop(0, ids.size(), add, 0.0);
  });
  // Small integers make every sum exact, in any order.
  const Tensor<double, dyn, 2> table{{1, 2}, {3, 4}, {5, 6}, {7, 8}, {9, 10}};
  const Tensor<double, 2> w{2, -3};
  const Ids ids{4, 0, 4, 1, 3, 0, 4};
  Ids own;
  for (std::size_t t = 0; t < ids.size(); ++t)
    if (own_rank == 1 + (static_cast<int>(t) % (rank_count - 1))) own.push_back(ids[t]);
  const auto sum = lg::sum_over_ranks(gradients(table, w, own), MPI_COMM_WORLD);
  static_assert(lg::is_sparse<std::tuple_element_t<1, decltype(sum)>>);
  CHECK((sum == gradients(table, w, ids)));
  CHECK(std::get<0>(sum) == (3 * 144) + (2 * 16) + 36 + 100);
}

TEST_CASE("only the ranks of the given communicator take part") {
  const Slices own({own_rank}, {{1, 2}}, rank_count);
  CHECK(lg::sum_over_ranks(own, MPI_COMM_SELF) == own);
  CHECK_THROWS_WITH_AS(void(lg::sum_over_ranks(own, MPI_COMM_NULL)), doctest::Contains("MPI_COMM_NULL"), lg::Error);
}

TEST_CASE("shapes that differ throw on every rank, and the communicator still works") {
  const std::tuple gradients{1.0, Slices({}, {}, own_rank == 1 ? 5 : 4)};
  CHECK_THROWS_WITH_AS(void(lg::sum_over_ranks(gradients, MPI_COMM_WORLD)),
                       doctest::Contains("gradient 1 has an extent of 4 on one rank and 5 on another"), lg::ShapeError);
  CHECK(lg::sum_over_ranks(1, MPI_COMM_WORLD) == rank_count);
}

TEST_CASE("slices that were never given a shape take the other ranks'") {
  using Open = lg::IndexedSlices<float, dyn, dyn>;
  const Open given({own_rank}, {{1, 2, 3}}, 9);
  const Open sum = lg::sum_over_ranks(own_rank == 1 ? given : Open(), MPI_COMM_WORLD);
  CHECK(sum == Open({1}, {{1, 2, 3}}, 9));
  CHECK(lg::sum_over_ranks(Open(), MPI_COMM_WORLD) == Open());
}

TEST_CASE_TEMPLATE("a sum of integers is exact, or throws on every rank", T, std::int32_t, std::int64_t) {
  const auto sum_of = [](T first, T second) {
    std::vector<T> own(3000, -1);
    own.back() = own_rank == 0 ? first : own_rank == 1 ? second : 0;
    const auto sum = lg::sum_over_ranks(own, MPI_COMM_WORLD);
    CHECK(sum[0] == -rank_count);
    return sum[2999];
  };
  constexpr T least = std::numeric_limits<T>::min();
  constexpr T most = std::numeric_limits<T>::max();
  CHECK(sum_of(most - 1, 1) == most);
  CHECK(sum_of(least + 1, -1) == least);
  CHECK(sum_of(least, most) == -1);
  CHECK_THROWS_WITH_AS(sum_of(most, 1), doctest::Contains("overflows"), lg::DomainError);
  CHECK_THROWS_AS(sum_of(least, -1), lg::DomainError);
  CHECK_THROWS_AS(sum_of(least, least), lg::DomainError);
  const lg::IndexedSlices<T, dyn> slices({0, own_rank + 1}, {most, 1}, rank_count + 1);
  CHECK_THROWS_AS(void(lg::sum_over_ranks(slices, MPI_COMM_WORLD)), lg::DomainError);
}

TEST_CASE("an argument that one rank cannot read throws on all") {
  const std::tuple gradients{1.0, own_rank == 1 ? UINT64_MAX : 1};
  CHECK_THROWS_WITH_AS(void(lg::sum_over_ranks(gradients, MPI_COMM_WORLD)), doctest::Contains("does not fit"),
                       lg::DomainError);
  CHECK(lg::sum_over_ranks(1, MPI_COMM_WORLD) == rank_count);
}

TEST_CASE("wherever one rank runs out of memory, all throw") {
  const std::tuple gradients{Tensor<float, dyn>{1, 2}, Slices({own_rank}, {{1, 2}}, rank_count)};
  int failures = 0;
  for (bool failed = true; failed;) {
    allocations_left = own_rank == 1 ? failures : -1;
    failed = false;
    try {
      void(lg::sum_over_ranks(gradients, MPI_COMM_WORLD));
    } catch (const std::exception&) {
      failed = true;
      ++failures;
    }
    allocations_left = -1;
    CHECK(lg::sum_over_ranks(failed ? 1 : 0, MPI_COMM_WORLD) == (failed ? rank_count : 0));
  }
  CHECK(failures >= 3);
}

#ifdef __linux__

/// What the kernel has counted on this process's TCP connections.
std::int64_t bytes_received() {
  std::int64_t total = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    tcp_info counters{};
    socklen_t size = sizeof(counters);
    if (::getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &counters, &size) == 0)
      total += static_cast<std::int64_t>(counters.tcpi_bytes_received);
  }
  return total;
}

/// The mean over the ranks: whatever one receives, another has sent.
template <class Gradient>
std::int64_t bytes_sent_to_sum(const Gradient& gradient) {
  const std::int64_t before = bytes_received();
  MPI_Barrier(MPI_COMM_WORLD);
  void(lg::sum_over_ranks(gradient, MPI_COMM_WORLD));
  return lg::sum_over_ranks(bytes_received() - before, MPI_COMM_WORLD) / rank_count;
}

TEST_CASE("a sparse sum sends a small part of what a dense one does") {
  constexpr std::int64_t rows = 65'536;
  constexpr std::int64_t touched = 512;
  const auto touching_from = [](std::int64_t first) {
    Ids ids(touched);
    for (std::int64_t& id : ids) id = first++ % rows;
    return lg::IndexedSlices<float, rows, 64>(ids, Tensor<float, dyn, 64>(touched));
  };
  const std::int64_t dense = bytes_sent_to_sum(Tensor<float, rows, 64>());
  const std::int64_t disjoint = bytes_sent_to_sum(touching_from(own_rank * touched));
  const std::int64_t shared = bytes_sent_to_sum(touching_from(0));
  if (dense < rows) {
    MESSAGE("these ranks do not talk over TCP, so their bytes were not counted");
    return;
  }
  if (own_rank == 0) {
    std::printf("%d ranks, bytes sent by each: dense %lld, disjoint rows %lld, shared rows %lld\n", rank_count,
                static_cast<long long>(dense), static_cast<long long>(disjoint), static_cast<long long>(shared));
  }
  constexpr std::int64_t row_bytes = 64 * sizeof(float);
  constexpr std::int64_t index_bytes = sizeof(std::int64_t);
  CHECK(dense >= rows * row_bytes);
  CHECK(disjoint < (rank_count - 1) * touched * (row_bytes + index_bytes) * 11 / 10);
  CHECK(shared < touched * ((2 * row_bytes) + ((rank_count - 1) * index_bytes)) * 11 / 10);
}

#endif

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  doctest::Context context(argc, argv);
  context.setOption("minimal", own_rank != 0);
  const int status = context.run();
  MPI_Finalize();
  return status;
}
