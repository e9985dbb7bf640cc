#include "call.hpp"

#include <nlohmann/json.hpp>

namespace gradbench {
namespace {

using Json = nlohmann::json;
using Pointer = Json::json_pointer;

void flatten(const Json& list, std::span<const std::int64_t> shape, const std::string& field,
             std::vector<double>& elements) {
  if (shape.empty()) {
    elements.push_back(list.get<double>());
    return;
  }
  if (!list.is_array() || std::ssize(list) != shape[0])
    throw std::invalid_argument(field + " is not a rectangular array of the expected rank");
  for (const Json& row : list) flatten(row, shape.subspan(1), field, elements);
}

Json nest(std::span<const std::int64_t> shape, const double*& next) {
  if (shape.empty()) return *next++;
  Json list = Json::array();
  for (std::int64_t k = 0; k < shape[0]; ++k) list.push_back(nest(shape.subspan(1), next));
  return list;
}

}  // namespace

Call::Call(const Json& message, Json& response, int threads)
    : input_(message.at("input")),
      response_(response),
      function_(message.at("function").get<std::string>()),
      threads_(threads) {
  if (input_.is_object()) {
    runs_left_ = input_.value("min_runs", runs_left_);
    seconds_left_ = input_.value("min_seconds", seconds_left_);
  }
}

double Call::number(const std::string& field) const { return input_.at(Pointer(field)).get<double>(); }

std::int64_t Call::count(const std::string& field) const {
  const Json& value = input_.at(Pointer(field));
  if (!value.is_number_unsigned()) throw std::invalid_argument(field + " is not a count");
  return value.get<std::int64_t>();
}

bool Call::flag(const std::string& field) const { return input_.at(Pointer(field)).get<bool>(); }

void Call::answer(double value, const std::string& field) { response_["output"][Pointer(field)] = value; }

void Call::answer(std::int64_t value, const std::string& field) { response_["output"][Pointer(field)] = value; }

void Call::answer(const std::vector<std::int64_t>& values, const std::string& field) {
  response_["output"][Pointer(field)] = values;
}

std::vector<double> Call::read(const std::string& field, std::span<std::int64_t> shape) const {
  const Json& whole = input_.at(Pointer(field));
  const Json* first = &whole;
  for (std::int64_t& extent : shape) {
    if (!first->is_array()) break;
    extent = std::ssize(*first);
    if (extent == 0) break;
    first = &first->front();
  }
  std::vector<double> elements;
  flatten(whole, shape, field, elements);
  return elements;
}

void Call::write(const std::string& field, std::span<const std::int64_t> shape, const double* elements) {
  response_["output"][Pointer(field)] = nest(shape, elements);
}

bool Call::record(std::chrono::nanoseconds duration) {
  response_["timings"].push_back({{"name", "evaluate"}, {"nanoseconds", duration.count()}});
  seconds_left_ -= std::chrono::duration<double>(duration).count();
  return --runs_left_ <= 0 && seconds_left_ <= 0;
}

}  // namespace gradbench
