// The operations of the graph, each with a name, traits, and the names of its operands. tags.hpp reads these lists.
// An operand that a comment puts in parentheses is a `List`. One marked * is read only by derivatives, and Simplify
// drops it.

// `List` is first, so that a vertex of zeros is the empty list.
#include <loopgrad/tree/operations/structure.inc>

// The order of the rest is free.
#include <loopgrad/tree/operations/callees.inc>
#include <loopgrad/tree/operations/calls.inc>
#include <loopgrad/tree/operations/checks.inc>
#include <loopgrad/tree/operations/elementwise.inc>
#include <loopgrad/tree/operations/printing.inc>

// Lets docs/extending.md try a new operation in a file of its own.
#ifdef LOOPGRAD_TRIAL_TAGS
LOOPGRAD_TRIAL_TAGS
#endif
