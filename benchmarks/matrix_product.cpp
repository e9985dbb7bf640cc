// The built-in matrix kernels against OpenBLAS, on one thread. A ratio below 1 means that loopgrad is faster.

// With CBLAS behind the large products, this would time OpenBLAS against itself.
#undef LOOPGRAD_USE_CBLAS

#include <cblas.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <loopgrad/runtime/matrix/deferred_product.hpp>
#include <loopgrad/runtime/matrix/product.hpp>
#include <string_view>
#include <type_traits>

namespace {

using namespace loopgrad::detail;

struct Shape {
  int m;
  int n;
  int k;
  /// For a, then b: N if it is stored by rows and T if by columns.
  std::string_view storage;
};

enum class Route : std::uint8_t { direct, packed, packed_static, deferred };

template <simd::Real T>
Buffer<T> small_integers(int count, std::uint32_t seed) {
  Buffer<T> buffer;
  std::generate_n(buffer.reserve(count), count, [&] {
    seed = seed * 1664525U + 1013904223U;
    return static_cast<T>(static_cast<int>(seed >> 29) - 3);
  });
  return buffer;
}

template <simd::Real T>
Strided<T> view(const Buffer<T>& elements, int rows, int columns, char storage) {
  return storage == 'N' ? Strided<T>{elements.data(), columns, 1} : Strided<T>{elements.data(), 1, rows};
}

/// c += a · b by the routine that suits the shape.
template <simd::Real T>
void add_with_blas(Shape shape, const T* a, const T* b, T* c) {
  const auto run = [&](auto gemm, auto gemv, auto ger, auto dot) {
    const auto [m, n, k, storage] = shape;
    const bool a_by_rows = storage[0] == 'N';
    const bool b_by_rows = storage[1] == 'N';
    const auto apply = [&](int outputs, const T* matrix, bool along_k, const T* x) {
      gemv(CblasRowMajor, along_k ? CblasNoTrans : CblasTrans, along_k ? outputs : k, along_k ? k : outputs, 1, matrix,
           along_k ? k : outputs, x, 1, 1, c, 1);
    };
    if (m == 1 && n == 1) {
      *c += dot(k, a, 1, b, 1);
    } else if (n == 1) {
      apply(m, a, a_by_rows, b);
    } else if (m == 1) {
      apply(n, b, !b_by_rows, a);
    } else if (k == 1) {
      ger(CblasRowMajor, m, n, 1, a, 1, b, 1, c, n);
    } else {
      gemm(CblasRowMajor, a_by_rows ? CblasNoTrans : CblasTrans, b_by_rows ? CblasNoTrans : CblasTrans, m, n, k, 1, a,
           a_by_rows ? k : m, b, b_by_rows ? n : k, 1, c, n);
    }
  };
  if constexpr (std::same_as<T, float>)
    run(cblas_sgemm, cblas_sgemv, cblas_sger, cblas_sdot);
  else
    run(cblas_dgemm, cblas_dgemv, cblas_dger, cblas_ddot);
}

template <std::invocable Call>
double nanoseconds_a_call(std::int64_t calls, Call call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) {
    call();
    asm volatile("" ::: "memory");
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(calls);
}

/// False if the two results differ; small integers make both exact. `Width` is n and k for `packed_static`.
template <simd::Real T, Route Taken = Route::direct, std::int64_t Width = 0>
bool compare(Shape shape) {
  const int m = shape.m;
  const int n = shape.n;
  const int k = shape.k;
  const Buffer<T> left = small_integers<T>(m * k, 1);
  const Buffer<T> right = small_integers<T>(k * n, 2);
  Buffer<T> c = small_integers<T>(m * n, 3);
  Buffer<T> expected = small_integers<T>(m * n, 3);
  const Strided<T> a = view(left, m, k, shape.storage[0]);
  const Strided<T> b = view(right, k, n, shape.storage[1]);
  Buffer<T> scratch;
  DeferredProduct<T> deferred;
  if constexpr (Taken == Route::packed || Taken == Route::packed_static)
    pack_right(k, n, b, scratch.reserve(packed_size<T>(k, n)));
  const auto ours = [&] {
    if constexpr (Taken == Route::direct) {
      multiply<true>(m, n, k, a, b, c.data(), scratch);
    } else if constexpr (Taken == Route::packed) {
      multiply_packed<true>(m, n, k, a, scratch.data(), c.data());
    } else if constexpr (Taken == Route::packed_static) {
      constexpr std::integral_constant<std::int64_t, Width> width;
      multiply_packed<true, T>(std::integral_constant<std::int64_t, 1>{}, width, width, {left.data(), width, 1},
                               scratch.data(), c.data());
    } else {
      deferred.add(m, n, k, a, b, c.data());
    }
  };
  const auto theirs = [&] { add_with_blas(shape, left.data(), right.data(), expected.data()); };
  ours();
  deferred.flush(c.data());
  theirs();
  const bool same = std::equal(c.data(), c.data() + std::int64_t{m} * n, expected.data());

  // A deferred product is timed over enough calls to include its share of the flushes.
  const std::int64_t operations = std::int64_t{2} * m * n * k;
  const std::int64_t calls = Taken == Route::deferred ? 256 / k : 1 + 10'000'000 / (operations + 2000);
  nanoseconds_a_call(calls, ours);
  double our_time = nanoseconds_a_call(calls, ours);
  double their_time = nanoseconds_a_call(calls, theirs);
  for (int round = 0; round < (operations * calls > 1'000'000'000 ? 4 : 24); ++round) {
    our_time = std::min(our_time, nanoseconds_a_call(calls, ours));
    their_time = std::min(their_time, nanoseconds_a_call(calls, theirs));
  }
  constexpr const char* routes[] = {"direct", "packed", "static", "deferred"};
  std::printf("%-6s %-8s %5d %5d %5d %.2s %12.1f %12.1f %7.1f %6.2f%s\n", std::same_as<T, float> ? "float" : "double",
              routes[static_cast<int>(Taken)], m, n, k, shape.storage.data(), our_time, their_time,
              static_cast<double>(operations) / our_time, our_time / their_time, same ? "" : "  RESULTS DIFFER");
  return same;
}

constexpr Shape shapes[] = {
    {1, 1, 4096, "NN"},    {1, 64, 64, "NN"},        {64, 1, 64, "NN"},        {1, 1024, 1024, "NN"},
    {1024, 1, 1024, "NN"}, {1, 37, 500, "NN"},       {4000, 1, 3, "NN"},       {4000, 1, 3, "TN"},
    {3, 1, 4000, "NN"},    {3, 1, 4000, "TN"},       {64, 64, 1, "NN"},        {1000, 1000, 1, "NN"},
    {3, 3, 3, "NN"},       {8, 8, 8, "NT"},          {15, 15, 15, "NN"},       {32, 32, 32, "TN"},
    {64, 64, 64, "NN"},    {100, 100, 100, "NT"},    {4000, 3, 3, "NN"},       {1000, 3, 200, "NN"},
    {1000, 3, 200, "TN"},  {1000, 10, 200, "NN"},    {3, 3, 4000, "TN"},       {4, 1024, 256, "NN"},
    {4, 1024, 256, "NT"},  {12, 1024, 1024, "NN"},   {16, 256, 64, "NN"},      {32, 1024, 256, "NN"},
    {32, 256, 1024, "NT"}, {256, 1024, 32, "TN"},    {64, 64, 4096, "TN"},     {256, 1024, 2048, "TN"},
    {511, 511, 511, "TT"}, {1024, 1024, 1024, "NN"}, {1024, 1024, 1024, "NT"}, {1024, 1024, 1024, "TN"},
};

template <simd::Real T>
bool compare_all() {
  bool same = true;
  for (const Shape shape : shapes) same &= compare<T>(shape);
  same &= compare<T, Route::packed_static, 16>({1, 16, 16, "NT"});
  same &= compare<T, Route::packed_static, 64>({1, 64, 64, "NT"});
  for (const Shape shape : {Shape{1, 64, 64, "NT"}, {1, 1024, 256, "NT"}, {32, 1024, 256, "NN"}, {32, 256, 1024, "NT"}})
    same &= compare<T, Route::packed>(shape);
  for (const Shape shape : {Shape{64, 64, 1, "NN"}, {256, 1024, 1, "NN"}, {256, 1024, 32, "TN"}})
    same &= compare<T, Route::deferred>(shape);
  return same;
}

}  // namespace

int main() {
  openblas_set_num_threads(1);
  std::printf("OpenBLAS kernels: %s\n", openblas_get_corename());
  std::printf("%-15s %5s %5s %5s %15s %12s %7s %6s\n", "", "m", "n", "k", "loopgrad ns", "OpenBLAS ns", "GFLOP/s",
              "ratio");
  const bool floats_agree = compare_all<float>();
  return compare_all<double>() && floats_agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
