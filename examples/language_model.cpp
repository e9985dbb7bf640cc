// Trains a byte-level recurrent language model on any file. The model itself is in language_model/model.hpp.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <loopgrad/io/safetensors.hpp>
#include <loopgrad/optim/optim.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "language_model/model.hpp"
#include "language_model/options.hpp"
#include "language_model/team.hpp"
#include "language_model/text.hpp"

namespace language_model {
namespace {

/// The names that a saved file has.
template <class TableType, class WeightsType, class AdagradState, class AdamState>
struct Checkpoint {
  TableType table;
  WeightsType layers;
  AdagradState adagrad;
  AdamState adam;
};

struct Learner {
  Table table;
  Weights layers = initial_weights();
  lg::Adagrad<Table> adagrad{table, {.learning_rate = 0.1}};
  lg::Adam<Weights> adam{layers, {.learning_rate = 0.003}};

  explicit Learner(std::int64_t rows) : table(rows) {}

  [[nodiscard]] std::int64_t steps_done() const { return adam.state().steps; }

  auto checkpoint() {
    return Checkpoint<Table&, Weights&, decltype(adagrad.state()), decltype(adam.state())>{
        table, layers, adagrad.state(), adam.state()};
  }
};

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void train(Learner& learner, std::string_view text, std::optional<std::int64_t> wanted_steps, const Team& team) {
  Schedule schedule(text.size());
  const std::int64_t steps = wanted_steps.value_or(schedule.steps_per_pass());
  const std::int64_t report_interval = std::clamp<std::int64_t>(steps / 10, 1, 1000);
  auto gradients = lg::prepare(lg::value_and_grad<0, 1>(total_loss), learner.table, learner.layers,
                               decltype(Batch::rows)(), decltype(Batch::targets)());
  const double start_time = cpu_seconds();
  double recent_loss = 0;
  int recent_steps = 0;

  while (learner.steps_done() < steps) {
    const auto starts = team.share_of(schedule.starts_for(learner.steps_done()));
    const Batch batch(text, starts, window_length, learner.table.extent(0));
    team.with_sum(gradients(learner.table, learner.layers, batch.rows, batch.targets), [&](const auto& sums) {
      const auto& [loss, d_table, d_layers] = sums;
      constexpr double per_byte = 1.0 / bytes_per_step;
      learner.adagrad.step(learner.table, d_table, per_byte);  // visits only the rows that the batch read
      learner.adam.step(learner.layers, d_layers, per_byte);
      recent_loss += loss * per_byte;
      ++recent_steps;
    });
    if (team.leads() && (steps - learner.steps_done()) % report_interval == 0) {
      std::printf("step %6lld of %lld   training loss %.3f   %5.1f s of CPU time\n",
                  static_cast<long long>(learner.steps_done()), static_cast<long long>(steps),
                  recent_loss / recent_steps, cpu_seconds() - start_time);
      std::fflush(stdout);
      recent_loss = 0;
      recent_steps = 0;
    }
  }
}

/// The mean loss of every byte from `first` on.
double loss_from(const Learner& learner, std::string_view text, std::size_t first) {
  constexpr std::size_t piece = 4096;
  double total = 0;
  for (std::size_t start = first; start < text.size(); start += piece) {
    const Batch batch(text, std::array{start}, std::min(piece, text.size() - start), learner.table.extent(0));
    total += lg::compile(total_loss)(learner.table, learner.layers, batch.rows, batch.targets);
  }
  return total / static_cast<double>(text.size() - first);
}

std::string sample(const Learner& learner, std::int64_t length) {
  std::string text = "\n";
  lg::Tensor<float, 1, width> state;
  lg::Tensor<std::int32_t, orders, 1> rows;
  auto draw = lg::prepare(draw_byte, learner.table, learner.layers, state, rows, length);
  for (std::int64_t count = 0; count < length; ++count) {
    for (std::size_t k = 0; k < orders; ++k) rows(k, 0) = row_for(text, text.size(), k + 1, learner.table.extent(0));
    const auto& [next, byte] = draw(learner.table, learner.layers, state, rows, count);
    state = next;
    text += static_cast<char>(byte);
  }
  // A model of a binary file writes bytes that a terminal would obey.
  std::ranges::replace_if(text, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 127; }, '?');
  return text;
}

void run(const support::Arguments& arguments) {
  const Options options = parse_options(arguments);
  if (options.help) {
    std::fputs(usage, stdout);
    return;
  }
  const std::string name = options.file.value_or("this project's own text");
  const std::string text = options.file ? support::read_file(name) : own_text();
  const std::size_t training_bytes = text.size() * 9 / 10;
  if (training_bytes < bytes_per_step) {
    support::fail(name, " is too short: it has ", text.size(), " bytes, and training needs ",
                  (bytes_per_step * 10 + 8) / 9);
  }

  const Team team;
  Learner learner(options.resume ? 0 : options.rows);
  if (options.resume) lg::load_safetensors(*options.resume, learner.checkpoint());
  if (team.leads()) {
    std::printf("Training on %s: %zu bytes, a table of %lld x %zu floats, %d process%s\n", name.c_str(), text.size(),
                static_cast<long long>(learner.table.extent(0)), width, team.size(), team.size() == 1 ? "" : "es");
    if (options.resume) std::printf("Resuming after step %lld\n", static_cast<long long>(learner.steps_done()));
  }
  train(learner, std::string_view(text).substr(0, training_bytes), options.steps, team);
  if (!team.leads()) return;

  if (options.save) lg::save_safetensors(*options.save, learner.checkpoint());
  std::printf("Loss on the last tenth, which was held out: %.4f nats a byte\n",
              loss_from(learner, text, training_bytes));
  if (options.sample > 0) std::printf("\nA sample:\n%s\n", sample(learner, options.sample).c_str());
}

}  // namespace
}  // namespace language_model

int main(int argc, char** argv) { return support::run_main(argc, argv, language_model::run); }
