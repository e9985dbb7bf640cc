// Calls whose kernel is not the library's. They take any number of operands; ir/callee.hpp says what they run.
LOOPGRAD_TAG(External, call | costly | throws)
LOOPGRAD_TAG(Unit, call | costly | throws)
