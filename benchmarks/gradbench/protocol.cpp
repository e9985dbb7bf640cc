#include "protocol.hpp"

#include <exception>
#include <istream>
#include <nlohmann/json.hpp>
#include <ostream>

#include "call.hpp"

namespace gradbench {
namespace {

using Json = nlohmann::json;

Json respond(const Json& message, const Evals& evals, int threads) {
  Json response{{"id", message.at("id")}};
  const auto kind = message.at("kind").get<std::string>();
  if (kind == "start") response["tool"] = "loopgrad";
  if (kind != "define" && kind != "evaluate") return response;
  try {
    const auto name = message.at("module").get<std::string>();
    if (!evals.contains(name)) throw std::invalid_argument("there is no module " + name);
    if (kind == "evaluate") {
      Call call(message, response, threads);
      evals.at(name)(call);
    }
    response["success"] = true;
  } catch (const std::exception& error) {
    response = {{"id", message.at("id")}, {"success", false}, {"error", error.what()}};
  }
  return response;
}

}  // namespace

void serve(std::istream& messages, std::ostream& responses, const Evals& evals, int threads) {
  for (std::string line; std::getline(messages, line);)
    responses << respond(Json::parse(line), evals, threads) << std::endl;
}

}  // namespace gradbench
