#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

// Compiled here, so that the JSON library is compiled once.
#include "gradbench/call.cpp"
#include "gradbench/protocol.cpp"

namespace {

using Json = nlohmann::json;

void echo(gradbench::Call& call) {
  if (call.function() != "rows") call.reject_function();
  const auto rows = call.tensor<loopgrad::Tensor<double, loopgrad::dyn, 2>>("/rows");
  call.answer(call.repeat([&] { return rows; }), "/copy/rows");
  call.answer(call.count("/n"), "/n");
}

Json ask(const std::string& line) {
  std::istringstream messages(line);
  std::ostringstream responses;
  gradbench::serve(messages, responses, {{"echo", echo}}, 1);
  return Json::parse(responses.str());
}

Json evaluate(const std::string& name, const std::string& function, const std::string& input) {
  return ask(R"({"id": 7, "kind": "evaluate", "module": ")" + name + R"(", "function": ")" + function +
             R"(", "input": )" + input + "}");
}

TEST_CASE("each kind of message gets its response") {
  CHECK(ask(R"({"id": 0, "kind": "start"})") == Json::parse(R"({"id": 0, "tool": "loopgrad"})"));
  CHECK(ask(R"({"id": 1, "kind": "define", "module": "echo"})") == Json::parse(R"({"id": 1, "success": true})"));
  CHECK(ask(R"({"id": 2, "kind": "analysis", "of": 1, "valid": true})") == Json::parse(R"({"id": 2})"));
}

TEST_CASE("arrays keep their shape, and every run is timed") {
  const Json response = evaluate("echo", "rows", R"({"rows": [[1, 2], [3, 4], [5, 6]], "n": 4, "min_runs": 3})");
  CHECK(response["output"] == Json::parse(R"({"copy": {"rows": [[1, 2], [3, 4], [5, 6]]}, "n": 4})"));
  CHECK(response["timings"].size() == 3);
  CHECK(evaluate("echo", "rows", R"({"rows": [], "n": 0})")["output"]["copy"]["rows"] == Json::array());
}

TEST_CASE("bad input gets an error") {
  CHECK(ask(R"({"id": 1, "kind": "define", "module": "other"})")["error"] == "there is no module other");
  CHECK(evaluate("echo", "cube", "3")["error"] == "there is no function cube");
  CHECK(evaluate("echo", "rows", R"({"rows": [[1, 2]], "n": -1})") ==
        Json::parse(R"({"id": 7, "success": false, "error": "/n is not a count"})"));
  for (const std::string rows : {"[[1, 2], [3]]", "[[1, 2, 3]]", "[1, 2]", "5", R"([["a", 2]])"})
    CHECK(evaluate("echo", "rows", R"({"n": 1, "rows": )" + rows + "}")["success"] == false);
  CHECK_THROWS_AS(ask("not a message"), Json::parse_error);
}

}  // namespace
