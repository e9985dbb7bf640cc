#include "ba.hpp"

#include "evals.hpp"

namespace gradbench {

namespace {

using Observations = lg::Tensor<std::int64_t, lg::dyn, 2>;

constexpr std::int64_t block_columns = 11 + 3 + 1;
/// The protocol asks for this many of each list's first elements, and its last.
constexpr std::int64_t reported = 2 * block_columns;

template <std::size_t Width>
auto repeated(const Call& call, const std::string& field, std::int64_t count) {
  const auto row = call.tensor<lg::Tensor<double, Width>>(field);
  lg::Tensor<double, lg::dyn, Width> rows(count);
  for (double* next = rows.begin(); next != rows.end();) next = std::ranges::copy(row, next).out;
  return rows;
}

/// Where the nonzeros stand, in compressed sparse rows.
struct Pattern {
  std::vector<std::int32_t> row_starts;
  std::vector<std::int32_t> columns;

  void build(const Observations& observations, std::int64_t cameras, std::int64_t points) {
    const std::int64_t count = observations.extent(0);
    row_starts.resize((3 * count) + 1);
    columns.resize(((2 * block_columns) + 1) * count);
    auto row_start = row_starts.begin();
    auto column = columns.begin();
    const auto append = [&](std::int64_t first, std::int64_t length) {
      for (std::int64_t k = 0; k < length; ++k) *column++ = static_cast<std::int32_t>(first + k);
    };
    const auto end_row = [&] { *++row_start = static_cast<std::int32_t>(column - columns.begin()); };
    const std::int64_t first_weight = (11 * cameras) + (3 * points);
    for (std::int64_t row = 0; row < 2 * count; ++row) {
      append(11 * observations(row / 2, 0), 11);
      append((11 * cameras) + (3 * observations(row / 2, 1)), 3);
      append(first_weight + (row / 2), 1);
      end_row();
    }
    for (std::int64_t k = 0; k < count; ++k) {
      append(first_weight + k, 1);
      end_row();
    }
  }
};

std::vector<std::int64_t> excerpt(const std::vector<std::int32_t>& all) {
  std::vector<std::int64_t> part(all.begin(), all.begin() + std::min<std::int64_t>(reported, std::ssize(all)));
  part.push_back(all.back());
  return part;
}

}  // namespace

void evaluate_ba(Call& call) {
  const auto camera_count = call.count("/n");
  const auto point_count = call.count("/m");
  const auto count = call.count("/p");
  if (std::min({camera_count, point_count, count}) < 1 || std::max({camera_count, point_count, count}) > 50'000'000)
    throw std::invalid_argument("/n, /m and /p must be from 1 to 50,000,000");
  const auto cameras = repeated<11>(call, "/cam", camera_count);
  const auto points = repeated<3>(call, "/x", point_count);
  const auto features = repeated<2>(call, "/feat", count);
  Vector weights(count);
  weights.fill(call.number("/w"));
  Observations observations(count);
  for (std::int64_t k = 0; k < count; ++k) {
    observations(k, 0) = k % camera_count;
    observations(k, 1) = k % point_count;
  }

  if (call.function() == "objective") {
    const auto [errors, weight_errors] =
        timed(call, lg::compile(ba::objective), cameras, points, weights, features, observations);
    call.answer(Vector{errors(0, 0), errors(0, 1)}, "/reproj_error/elements");
    call.answer(count, "/reproj_error/repeated");
    call.answer(weight_errors[0], "/w_err/element");
    return call.answer(count, "/w_err/repeated");
  }
  if (call.function() != "jacobian") call.reject_function();

  auto nonzeros = executor(call, lg::compile(ba::nonzeros), cameras, points, weights, features, observations);
  Pattern pattern;
  const auto& [blocks, slopes] = *call.repeat([&] {
    pattern.build(observations, camera_count, point_count);
    return &nonzeros(cameras, points, weights, features, observations);
  });
  Vector values(reported + 1);
  *std::copy_n(blocks.begin(), reported, values.begin()) = slopes[count - 1];
  call.answer(values, "/vals");
  call.answer(excerpt(pattern.row_starts), "/rows");
  call.answer(excerpt(pattern.columns), "/cols");
}

}  // namespace gradbench
