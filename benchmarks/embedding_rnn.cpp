// A recurrent network over an embedding table, whose gradient must cost only the rows that it reads.
#include "by_hand/embedding_rnn.hpp"

#include <cstddef>
#include <cstdint>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

#include "harness/inputs.hpp"
#include "harness/main.hpp"
#include "harness/prepared.hpp"
#include "harness/table.hpp"

namespace {

namespace lg = loopgrad;

constexpr std::size_t width = 64;
constexpr std::size_t id_count = 4096;
constexpr double tolerance = 1e-4;

using Embeddings = lg::Tensor<float, lg::dyn, width>;
using Weights = lg::Tensor<float, width, width>;

constexpr auto loss = [](auto table, auto w, auto ids) {
  auto step = [&](auto t, auto h, auto total) {
    auto next = tanh(matmul(w, h) + gather(table, ids[t]));
    return std::tuple{next, total + dot(next, next)};
  };
  auto [h, total] = lg::for_loop(0, ids.size(), step, std::tuple{lg::zeros<float, width>(), 0.0f});
  return total;
};

const auto by_loopgrad = bench::prepared(lg::value_and_grad<0, 1>(loss));
constexpr auto hand_written = bench::constructed<by_hand::EmbeddingRnn<width>>;

void against_others(const bench::Options& options, const Embeddings& embeddings, const Weights& w) {
  const auto ids = bench::uniform_ids(id_count, embeddings.extent(0), 3);

  bench::Table table("embedding_rnn: width 64, 1,000,000 rows, 4096 ids; gradients by the table and w", tolerance);
  const auto& ours = table.add("loopgrad", by_loopgrad, embeddings, w, ids);
  table.compare_with_value(ours,
                           table.add("loopgrad, value only", bench::prepared(lg::compile(loss)), embeddings, w, ids));
  table.compare(ours, table.add("by hand", hand_written, embeddings, w, ids));
  if (options.with_peers()) {
    table.compare(ours,
                  table.add_peer("JAX, gather hoisted", options.python, "embedding_rnn_jax.py", embeddings, w, ids));
    table.compare(ours,
                  table.add_peer("PyTorch, nn.RNN", options.python, "embedding_rnn_torch.py", embeddings, w, ids));
  }
  table.time_and_print();
}

void at_other_sizes(const Embeddings& embeddings, const Weights& w) {
  const auto small_embeddings = bench::uniform(Embeddings(1000), 1, 4);
  const auto small_ids = bench::uniform_ids(id_count, small_embeddings.extent(0), 3);
  const auto ids = bench::uniform_ids(id_count, embeddings.extent(0), 3);
  const auto many_ids = bench::uniform_ids(10 * id_count, embeddings.extent(0), 3);

  bench::Table table("embedding_rnn at other sizes", tolerance);
  const auto& small =
      table.add_beside("1,000 rows, 4096 ids", by_loopgrad, hand_written, small_embeddings, w, small_ids);
  const auto& usual = table.add_beside("1,000,000 rows, 4096 ids", by_loopgrad, hand_written, embeddings, w, ids);
  const auto& longer =
      table.add_beside("1,000,000 rows, 40,960 ids", by_loopgrad, hand_written, embeddings, w, many_ids);
  table.show_ratio("1,000,000 rows / 1,000 rows", usual, small);
  table.show_ratio("40,960 ids / 4096 ids", longer, usual);
  table.time_and_print();
}

void benchmark(const bench::Options& options) {
  const auto embeddings = bench::uniform(Embeddings(1'000'000), 1, 1);
  const auto w = bench::uniform(Weights(), 0.125, 2);
  against_others(options, embeddings, w);
  at_other_sizes(embeddings, w);
}

}  // namespace

int main(int argc, char** argv) { return bench::run_main(argc, argv, benchmark); }
