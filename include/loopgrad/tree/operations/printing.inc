// What `print` makes: a call that writes, and its operand under another name, which depends on that call.
LOOPGRAD_TAG(Print, call | throws, token, value, rank, key)
LOOPGRAD_TAG(Printed, transparent, value, starts)  // it has the operands of a `View`, which Simplify turns it into
