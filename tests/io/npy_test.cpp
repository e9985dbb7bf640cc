#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <loopgrad/io/npy.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "files.hpp"

namespace {

namespace fs = std::filesystem;
namespace lg = loopgrad;
using doctest::Contains;
using lg::dyn;
using lg::load_npy;
using lg::Tensor;
using Floats = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;

const Matrix matrix{{1.5, -2, 3}, {4, 5, -6.25}};

std::string with_header(const std::string& dictionary, const std::string& data = "") {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
}

std::string with_shape(const std::string& shape, const std::string& data = "") {
  return with_header("{'descr': '|u1', 'fortran_order': True, 'shape': " + shape + "}", data);
}

TEST_CASE("every header version and byte order that NumPy writes is read") {
  for (const char* name : {"version_1.npy", "version_2.npy", "version_3.npy", "big_endian.npy"})
    CHECK(load_npy<Matrix>(fixture(name)) == matrix);
  CHECK(load_npy<Tensor<float, 2, 3>>(fixture("version_1.npy")) == matrix);
  CHECK(load_npy<Matrix>(fixture("empty.npy")) == Matrix(0, 3));
  CHECK(load_npy<double>(fixture("scalar.npy")) == 2.5);
}

TEST_CASE("Fortran order becomes row-major") {
  Tensor<std::int32_t, 2, 3, 4> expected;
  std::iota(expected.begin(), expected.end(), -12);
  CHECK(load_npy<Tensor<std::int32_t, dyn, 3, dyn>>(fixture("fortran.npy")) == expected);
}

TEST_CASE_FIXTURE(Scratch, "a long array is converted from end to end") {
  std::string columns(30'000, '\1');
  columns.replace(10'000, 10'000, 10'000, '\2').back() = '\3';
  const auto loaded = load_npy<Matrix>(holding(with_shape("(10000L, 3L)", columns)));
  CHECK(std::accumulate(loaded.begin(), loaded.end(), 0.0) == 40'002);
  CHECK(std::vector(loaded.end() - 6, loaded.end()) == std::vector<float>{1, 2, 1, 1, 2, 3});
}

TEST_CASE("other element types convert") {
  const auto halves = load_npy<Floats>(fixture("float16.npy"));
  CHECK(std::vector(halves.begin(), halves.end() - 1) ==
        std::vector<float>{1, -0.333251953125, 65504, 0x1p-24, -INFINITY});
  CHECK(std::isnan(halves[5]));
  CHECK(load_npy<Floats>(fixture("uint64.npy")) == Floats{255, 0x1p63});
  CHECK(load_npy<Floats>(fixture("bool.npy")) == Floats{1, 0, 1});
  CHECK(load_npy<Tensor<bool, 3>>(fixture("bool.npy")) == Tensor<bool, 3>{true, false, true});
}

TEST_CASE("what does not convert is refused by name") {
  using Integers = Tensor<std::int32_t, dyn>;
  CHECK_THROWS_WITH_AS(void(load_npy<Floats>(fixture("complex.npy"))), Contains("complex numbers ('<c16')"),
                       lg::FileError);
  CHECK_THROWS_WITH(void(load_npy<Floats>(fixture("strings.npy"))), Contains("strings ('<U4')"));
  CHECK_THROWS_WITH(void(load_npy<Floats>(fixture("structured.npy"))), Contains("a structured array"));
  CHECK_THROWS_WITH(void(load_npy<Integers>(fixture("float16.npy"))),
                    Contains("float16, which does not convert to int32"));
  CHECK_THROWS_WITH(void(load_npy<Integers>(fixture("int64.npy"))),
                    Contains("element 1 of the array is outside the range of int32"));
  CHECK_THROWS_WITH(void(load_npy<Tensor<std::int64_t, dyn>>(fixture("uint64.npy"))), Contains("range of int64"));
  CHECK_THROWS_WITH(void(load_npy<Floats>(fixture("huge_float64.npy"))), Contains("element 1 of the array"));
  CHECK_THROWS_WITH_AS(void(load_npy<Floats>(fixture("version_1.npy"))),
                       Contains("has the shape (2, 3), but (dyn) is needed"), lg::ShapeError);
  CHECK_THROWS_AS(void(load_npy<Tensor<float, 3, 2>>(fixture("version_1.npy"))), lg::ShapeError);
}

TEST_CASE_FIXTURE(Scratch, "a saved file is the one that NumPy writes") {
  const auto saved = [this](const auto& array) {
    lg::save_npy(file, array);
    return contents(file);
  };
  CHECK(saved(matrix) == contents(fixture("version_1.npy")));
  CHECK(saved(Tensor<double, dyn, 3>()) == contents(fixture("empty.npy")));
  CHECK(saved(2.5) == contents(fixture("scalar.npy")));
  CHECK(saved(std::vector{true, false, true}) == contents(fixture("bool.npy")));
  CHECK(saved(std::vector{-1LL, 1LL << 31}) == contents(fixture("int64.npy")));
  CHECK(file_count() == 1);
}

TEST_CASE_FIXTURE(Scratch, "a malformed file gets an error that names the cause") {
  const std::string good = contents(fixture("version_1.npy"));
  const auto check = [this](const std::string& bytes, const char* cause) {
    CHECK_THROWS_WITH_AS(void(load_npy<Matrix>(holding(bytes))), Contains(cause), lg::FileError);
  };
  for (std::size_t length = 0; length < good.size(); ++length) check(good.substr(0, length), "truncated");
  check(good + "more", "4 bytes after the end");
  check("1.5, 2.5, 3.5\n", "not a .npy file");
  check("PK\3\4 and the rest", ".npz");
  check("\x93NUMPY\4\1", "version is 4.1");
  check(std::string("\x93NUMPY\2\0\xFF\xFF\xFF\xFF", 12), "header is too large");
  check(with_shape("(1000000, 1000000)"), "needs 1000000000000 bytes, and 0 remain");
  check(with_shape("(4294967296, 4294967296)"), "too large to count");
  check(with_shape("(99999999999999999999, 1)"), "expected an extent");
  check(with_shape("(-1, 1)"), "expected an extent");
  check(with_shape("(0, 0), 'shape': (0, 0)"), "'shape' is unknown or repeated");
  check(with_header("{'descr': '<f4'}"), "it needs 'descr', 'fortran_order' and 'shape'");
}

TEST_CASE_FIXTURE(Scratch, "randomly damaged files are read or refused") {
  fuzz(*this, contents(fixture("version_2.npy")), load_npy<Matrix>);
  fuzz(*this, contents(fixture("fortran.npy")), load_npy<Tensor<std::int32_t, dyn, dyn, dyn>>);
}

TEST_CASE_FIXTURE(Scratch, "what is not a regular file is refused") {
  CHECK_THROWS_WITH_AS(void(load_npy<double>(file)), Contains("cannot open it"), lg::FileError);
  CHECK_THROWS_WITH_AS(lg::save_npy(file / "below", 1.0), Contains("cannot create"), lg::FileError);
  REQUIRE(::mkfifo(file.c_str(), 0600) == 0);
  for (const fs::path& path : {file, folder}) {
    CHECK_THROWS_WITH(void(load_npy<double>(path)), Contains("not a regular file"));
    CHECK_THROWS_WITH(lg::save_npy(path, 1.0), Contains("not a regular file"));
  }
}

TEST_CASE_FIXTURE(Scratch, "a save keeps the old file's permissions, and a link to it") {
  lg::save_npy(file, 1.0);
  fs::permissions(file, static_cast<fs::perms>(0660));
  fs::create_symlink(file.filename(), folder / "latest");
  lg::save_npy(folder / "latest", 2.0);
  CHECK(load_npy<double>(file) == 2);
  CHECK(fs::status(file).permissions() == static_cast<fs::perms>(0660));
}

constexpr int reported_write_error = 7;

/// Saves too much in a child that may write only 1,000 bytes, and returns how the child ended.
int save_past_size_limit(const fs::path& path, void (*on_limit)(int)) {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const rlimit limit{1000, 1000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, on_limit);
    try {
      lg::save_npy(path, Floats(1000));
    } catch (const lg::FileError& error) {
      ::_exit(Contains("cannot write it").checkWith(error.what()) ? reported_write_error : 1);
    }
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return status;
}

TEST_CASE_FIXTURE(Scratch, "a save that cannot finish leaves the old file") {
  lg::save_npy(file, matrix);
  SUBCASE("when a write fails") {
    const int status = save_past_size_limit(file, SIG_IGN);
    CHECK(WEXITSTATUS(status) == reported_write_error);
    CHECK(file_count() == 1);
  }
  SUBCASE("when the process dies half way") {
    const int status = save_past_size_limit(file, [](int /*signal*/) { std::raise(SIGKILL); });
    CHECK(WTERMSIG(status) == SIGKILL);
  }
  CHECK(load_npy<Matrix>(file) == matrix);
}

TEST_CASE("files that loopgrad 0.1 wrote open") {
  CHECK(load_npy<Tensor<float, 2, 3>>(fixture("v0_1_float32.npy")) == Tensor<float, 2, 3>{{1.5, -2, 3}, {4, 5, -6.25}});
  CHECK(load_npy<std::int64_t>(fixture("v0_1_int64.npy")) == -7);
  CHECK(load_npy<Tensor<bool, 3>>(fixture("v0_1_bool.npy")) == Tensor<bool, 3>{true, false, true});
}

TEST_CASE_FIXTURE(Scratch, "a file of another format is named") {
  CHECK_THROWS_WITH(void(load_npy<Floats>(holding(lfs_pointer))), Contains("a Git LFS pointer"));
  CHECK_THROWS_WITH(void(load_npy<Floats>(holding(zip_archive))), Contains("PyTorch's .pt or NumPy's .npz"));
  CHECK_THROWS_WITH(void(load_npy<Floats>(fixture("tuple.safetensors"))), Contains("load_safetensors"));
}

}  // namespace
