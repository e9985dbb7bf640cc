#include <doctest/doctest.h>

#include <array>
#include <boost/hana/tuple.hpp>
#include <cstdint>
#include <loopgrad/io/safetensors.hpp>
#include <loopgrad/optim/optim.hpp>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "files.hpp"

namespace {

namespace lg = loopgrad;
using doctest::Contains;
using lg::dyn;
using lg::load_safetensors;
using lg::save_safetensors;
using lg::Tensor;
using Floats = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;
using Metadata = std::map<std::string, std::string>;

template <class Weight, class Bias>
struct Linear {
  Weight weight;
  Bias bias;
};
using Layer = Linear<Matrix, Floats>;

static_assert(lg::Saveable<const Layer> && !lg::Loadable<const Layer> && !lg::Saveable<std::tuple<std::string>>);

const Matrix matrix{{1.5, -2, 3}, {4, 5, -6.25}};

std::string with_header(const std::string& json, std::size_t data_bytes = 0) {
  std::string length(8, '\0');
  for (std::size_t i = 0; i < 4; ++i) length[i] = static_cast<char>(json.size() >> (8 * i));
  return length + json + std::string(data_bytes, '\0');
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

TEST_CASE("a PyTorch state_dict loads by the names of the members") {
  std::tuple<Layer, Layer> network;
  CHECK(load_safetensors(fixture("sequential.safetensors"), network) == Metadata{{"note", "a \"caf\xC3\xA9\""}});
  CHECK(std::get<0>(network).weight == matrix);
  CHECK(std::get<0>(network).bias == Floats{0.5, -0.5});
  CHECK(std::get<1>(network).weight == Matrix{{7, 8}});
  CHECK(std::get<1>(network).bias == Floats{9});
}

TEST_CASE("a prefix or a list of names picks part of a file") {
  Layer layer;
  load_safetensors(fixture("sequential.safetensors"), layer, {.prefix = "1"});
  CHECK(layer.bias == Floats{9});
  CHECK_THROWS_WITH_AS(load_safetensors(fixture("sequential.safetensors"), layer, {.names = {"0.weight", "1.bias"}}),
                       Contains("no leaf for the tensor '0.bias'"), lg::FileError);
  CHECK_THROWS_WITH(load_safetensors(fixture("sequential.safetensors"), layer),
                    Contains("no tensor 'weight'; it has '0.bias', '0.weight'"));
}

TEST_CASE("other element types convert or are refused by name") {
  std::vector<float> brain;
  std::array<std::int32_t, 2> bytes{};
  Matrix empty = matrix;
  load_safetensors(fixture("types.safetensors"), std::tie(brain, bytes, empty),
                   {.names = {"bfloat16", "int8", "empty"}, .allow_unused = true});
  CHECK(brain == std::vector<float>{1.5, -0x1p100});
  CHECK(bytes == std::array{-128, 127});
  CHECK(empty == Matrix(0, 3));
  CHECK_THROWS_WITH(load_safetensors(fixture("types.safetensors"), brain, {.names = {"float8"}}), Contains("F8_E4M3"));
}

TEST_CASE_FIXTURE(Scratch, "a saved file is the one that the safetensors package writes") {
  save_safetensors(file, std::tuple{std::vector{true, false, true}, matrix, std::int64_t{7}},
                   {.names = {"2", "1", "0"}});
  const std::string saved = contents(file);
  const std::string expected = contents(fixture("tuple.safetensors"));
  constexpr std::size_t data_bytes = 8 + 24 + 3;
  REQUIRE(saved.size() == expected.size());
  CHECK(saved.substr(saved.size() - data_bytes) == expected.substr(saved.size() - data_bytes));
  save_safetensors(file, std::tuple{std::int64_t{7}, matrix, std::vector{true, false, true}});
  CHECK(contents(file) == expected);
}

TEST_CASE_FIXTURE(Scratch, "training resumes to the same result") {
  const auto train = [](Layer& layer, auto& optimiser) {
    optimiser.step(layer, Linear<lg::IndexedSlices<float, dyn, dyn>, Floats>{{{1}, {{1, 2, 3}}, 2}, layer.bias});
  };
  Layer layer{matrix, {1, 2}};
  lg::Adam adam(layer, {.learning_rate = 0.5});
  train(layer, adam);
  save_safetensors(file, lg::training_state(layer, adam), {.metadata = {{"line\n", "\\\""}}});
  train(layer, adam);
  CHECK(contents(file).find(R"("optimiser.second_moment.bias":)") != std::string::npos);

  Layer resumed;
  lg::Adam resumed_adam(resumed, adam.options);
  CHECK(load_safetensors(file, lg::training_state(resumed, resumed_adam)) == Metadata{{"line\n", "\\\""}});
  train(resumed, resumed_adam);
  CHECK(resumed.weight == layer.weight);
  CHECK(resumed.bias == layer.bias);
}

TEST_CASE_FIXTURE(Scratch, "a load fills memory in place, or changes nothing") {
  Floats first{0, 0};
  Floats memory{0, 0};
  const float* elements = first.data();
  const std::tuple<Floats&, lg::TensorView<float, dyn>> group{first, memory};

  save_safetensors(file, std::tuple{Floats{1, 2}, Floats{3, 4, 5}});
  CHECK_THROWS_WITH_AS(load_safetensors(file, group), Contains("'1' has the shape (3), but (2) is needed"),
                       lg::ShapeError);
  CHECK(first == Floats{0, 0});

  save_safetensors(file, std::tuple{Floats{1, 2}, Floats{3, 4}});
  load_safetensors(file, group);
  CHECK(first == Floats{1, 2});
  CHECK(first.data() == elements);
  CHECK(memory == Floats{3, 4});
}

TEST_CASE_FIXTURE(Scratch, "a save that could not be loaded again is refused") {
  const Layer layer;
  holding("old");
  CHECK_THROWS_WITH(save_safetensors(file, layer, {.names = {"a"}}), Contains("1 names were given for 2 leaves"));
  CHECK_THROWS_WITH(save_safetensors(file, layer, {.names = {"a", "a"}}), Contains("'a' is repeated"));
  CHECK_THROWS_WITH(save_safetensors(file, layer, {.names = {"a", "__metadata__"}}), Contains("reserved"));
  CHECK_THROWS_WITH(save_safetensors(file, layer, {.metadata = {{"key", "\xFF"}}}), Contains("UTF-8"));
  CHECK(contents(file) == "old");
  CHECK(file_count() == 1);
}

TEST_CASE_FIXTURE(Scratch, "a malformed file gets an error that names the cause") {
  Layer layer;
  const auto check = [&](const std::string& bytes, const char* cause) {
    CHECK_THROWS_WITH_AS(load_safetensors(holding(bytes), layer), Contains(cause), lg::FileError);
  };
  const auto check_entries = [&](const std::string& entries, std::size_t data_bytes, const char* cause) {
    check(with_header('{' + entries + '}', data_bytes), cause);
  };
  const std::string good = contents(fixture("sequential.safetensors"));
  for (std::size_t length = 0; length < good.size(); ++length) check(good.substr(0, length), "truncated");
  check(good + "more", "4 bytes after the end");
  check(contents(fixture("version_1.npy")), "not a safetensors file");
  check(with_header("{\"a\":"), "not valid JSON");
  check(with_header(std::string(100'000, '[')), "a list for the whole");
  check_entries(R"("a":{"shape":{}})", 0, "an object for 'shape' of 'a'");
  check_entries(R"("a":{"dtype":"F32"})", 0, "'a' needs a dtype, a shape and two");
  check_entries(R"("__metadata__":{"epoch":3})", 0, "a number for 'epoch'");
  check_entries(entry("a", "[-1]", "[0,4]"), 4, "a negative number for 'shape'");
  check_entries(entry("a", "[1]", "[4,0]"), 4, "ascending");
  check_entries(entry("a", "[1]", "[0,18446744073709551615]"), 4, "too large");
  check_entries(entry("a", "[1000000000000]", "[0,4]"), 4, "does not match its 4 bytes");
  check_entries(entry("a", "[4294967296,4294967296]", "[0,0]"), 0, "too large to count");
  check_entries(entry("a", "[1]", "[4,8]"), 8, "follows a gap");
  check_entries(entry("a", "[1]", "[0,4]") + ',' + entry("b", "[1]", "[0,4]"), 4, "overlaps");
  check_entries(entry("a", "[1]", "[0,4]") + ',' + entry("a", "[1]", "[4,8]"), 8, "a second entry for 'a'");
}

TEST_CASE_FIXTURE(Scratch, "randomly damaged files are read or refused") {
  std::tuple<Layer, Layer> network;
  fuzz(*this, contents(fixture("sequential.safetensors")), [&](const auto& path) { load_safetensors(path, network); });
}

TEST_CASE("a model and Adam's state that loopgrad 0.1 wrote open whole") {
  // One step of 0.25 from {matrix, {0.5, -0.5}, 2.5}, with betas of 0.5 and 0.75 and gradients of 2, -4 and 8.
  std::tuple<Layer, double> model;
  lg::Adam adam(model);
  CHECK(load_safetensors(fixture("v0_1_adam.safetensors"), lg::training_state(model, adam)) ==
        Metadata{{"epoch", "3"}, {"note", "a \"café\"\\\n"}});
  const auto check = [](const std::tuple<Layer, double>& found, const Layer& layer, double scalar) {
    CHECK(std::get<0>(found).weight == layer.weight);
    CHECK(std::get<0>(found).bias == layer.bias);
    CHECK(std::get<1>(found) == scalar);
  };
  check(model, {{{1.25, -2.25, 2.75}, {4.25, 5.25, -6}}, {0.25, -0.25}}, 2.25);
  check(adam.state().first_moment, {{{1, 1, 1}, {-2, -2, -2}}, {1, -2}}, 4);
  check(adam.state().second_moment, {{{1, 1, 1}, {4, 4, 4}}, {1, 4}}, 16);
  CHECK(adam.state().steps == 1);
}

TEST_CASE("the other optimisers' states that loopgrad 0.1 wrote open whole") {
  // One step with the gradient {2, -4}.
  lg::Sgd<Floats>::State sgd{};
  lg::Momentum<Floats>::State momentum{};
  lg::Adagrad<Floats>::State adagrad{};
  std::pair<std::int32_t, bool> others;
  load_safetensors(fixture("v0_1_states.safetensors"), std::tie(sgd, momentum, adagrad, others));
  CHECK(std::array{sgd.steps, momentum.steps, adagrad.steps} == std::array<std::int64_t, 3>{1, 1, 1});
  CHECK(momentum.velocity == Floats{2, -4});
  CHECK(adagrad.accumulator == Floats{4, 16});
  CHECK(others == std::pair{-3, true});
}

TEST_CASE_FIXTURE(Scratch, "names stay text in files and messages, but for bytes that are not printable") {
  float value = 0;
  save_safetensors(file, 2.0F, {.names = {"重み.é😀"}});
  load_safetensors(file, value, {.names = {"重み.é😀"}});
  CHECK(value == 2);
  const auto check = [&](const std::string& name, const std::string& message) {
    CHECK_THROWS_WITH(load_safetensors(file, value, {.names = {name}}), Contains(message.c_str()));
  };
  check("β", "no tensor 'β'; it has '重み.é😀'");
  check("\x1B[\xC2\x9B\xFF\xE9", R"('\x1B[\xC2\x9B\xFF\xE9')");
  check(std::string(119, 'a') + "重み", "a重...'");
  CHECK_THROWS_WITH_AS(save_safetensors(file, value, {.names = {"caf\xE9"}}), Contains(R"('caf\xE9' is not)"),
                       lg::FileError);
}

TEST_CASE_FIXTURE(Scratch, "plain structs, arrays and Hana tuples name their leaves") {
  struct Model {
    std::array<Layer, 2> layers;
    boost::hana::tuple<float, int> extra;
  };
  save_safetensors(file, Model{{Layer{}, Layer{matrix, {7}}}, {2.0F, 3}});
  Floats bias;
  int count = 0;
  load_safetensors(file, std::tie(bias, count), {.names = {"layers.1.bias", "extra.1"}, .allow_unused = true});
  CHECK(bias == Floats{7});
  CHECK(count == 3);
  Model loaded;
  load_safetensors(file, loaded);
  CHECK(loaded.layers[1].weight == matrix);
}

TEST_CASE_FIXTURE(Scratch, "a file of another format is named") {
  Layer layer;
  CHECK_THROWS_WITH_AS(load_safetensors(holding(lfs_pointer), layer), Contains("git lfs pull"), lg::FileError);
  CHECK_THROWS_WITH(load_safetensors(holding(zip_archive), layer), Contains("PyTorch's .pt"));
  CHECK_THROWS_WITH(load_safetensors(holding("\x80\x02\x8A\x0Al\xFC\x9C"
                                             "F\xF9 j"),
                                     layer),
                    Contains("pickle"));
  CHECK_THROWS_WITH(load_safetensors(fixture("version_1.npy"), layer), Contains("load_npy"));
  CHECK_THROWS_WITH(load_safetensors(holding("Entry not found"), layer), Contains("starts with 'Entry not found'"));
}

}  // namespace
