// GradBench's protocol: one JSON message a line, each answered by one line.
#pragma once

#include <iosfwd>
#include <map>
#include <string>

namespace gradbench {

class Call;

using Evals = std::map<std::string, void (*)(Call&)>;

/// Answers until `messages` ends. An eval's error goes into its response; a line that is not a message throws.
void serve(std::istream& messages, std::ostream& responses, const Evals& evals, int threads);

}  // namespace gradbench
