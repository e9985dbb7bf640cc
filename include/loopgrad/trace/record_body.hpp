// Records the body of a loop or a branch.
#pragma once

#include <loopgrad/trace/structure.hpp>

namespace loopgrad::detail {

/// An operation that cannot know its line borrows that of its user. For a body's results that is the entry `end`, which
/// is given the body's last line here, since it would otherwise borrow the loop's.
constexpr Int with_last_line(Recording& recording, Int end) {
  Entry* const entries = recording.entries.items;
  const Int first = recording.words.items[entries[end].words];
  Int last = end;
  while (last > first && entries[last].site.line == 0) --last;
  entries[end].site.file = entries[last].site.file;
  entries[end].site.line = entries[last].site.line;
  return end;
}

/// As `record_lambda`.
template <class... Parameters, class Body>
constexpr Int record_body(Recording& recording, Body body) {
  return with_last_line(recording, detail::record_lambda<Parameters...>(recording, body));
}

}  // namespace loopgrad::detail
