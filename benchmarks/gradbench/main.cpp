// GradBench's protocol: one JSON message a line on standard input, one response a line on standard output.
#include <exception>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "evals.hpp"

namespace gradbench {
namespace {

using Json = nlohmann::json;

auto find_eval(const std::string& name) {
  const std::map<std::string, void (*)(Call&)> evals{
      {"ba", evaluate_ba},
      {"det", evaluate_det},
      {"gmm", evaluate_gmm},
      {"hello", evaluate_hello},
      {"ht", evaluate_ht},
      {"kmeans", evaluate_kmeans},
      {"llsq", evaluate_llsq},
      {"lse", evaluate_lse},
      {"lstm", evaluate_lstm},
      {"ode", evaluate_ode},
      {"particle", evaluate_particle},
      {"saddle", evaluate_saddle},
  };
  const auto found = evals.find(name);
  if (found == evals.end()) throw std::invalid_argument("there is no module " + name);
  return found->second;
}

Json respond(const Json& message) {
  Json response{{"id", message.at("id")}};
  const auto kind = message.at("kind").get<std::string>();
  if (kind == "start") response["tool"] = "loopgrad";
  if (kind != "define" && kind != "evaluate") return response;
  try {
    const auto evaluate = find_eval(message.at("module").get<std::string>());
    if (kind == "evaluate") {
      Call call(message, response);
      evaluate(call);
    }
    response["success"] = true;
  } catch (const std::exception& error) {
    response = {{"id", message.at("id")}, {"success", false}, {"error", error.what()}};
  }
  return response;
}

}  // namespace
}  // namespace gradbench

int main() {
  std::ios::sync_with_stdio(false);
  try {
    for (std::string line; std::getline(std::cin, line);)
      std::cout << gradbench::respond(nlohmann::json::parse(line)) << std::endl;
  } catch (const std::exception& error) {
    std::cerr << "not a GradBench message: " << error.what() << '\n';
    return 1;
  }
}
