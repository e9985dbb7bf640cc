// Run-time checks. Each gives a value that the guarded work depends on.
LOOPGRAD_TAG(CheckIndex, check, index, extent)
LOOPGRAD_TAG(CheckSlice, check, begin, end, extent)
LOOPGRAD_TAG(CheckSame, check, left, right)
LOOPGRAD_TAG(CheckSize, check, extent)
LOOPGRAD_TAG(CheckProduct, check, left, right)
LOOPGRAD_TAG(CheckNotEmpty, check, count)
LOOPGRAD_TAG(CheckDivisor, check, is_zero)
LOOPGRAD_TAG(CheckLimit, check, value, wanted, limit)
LOOPGRAD_TAG(CheckCheckpoints, check, count)
LOOPGRAD_TAG(Require, call | throws)  // it overwrites a token, and reads a test and its message's values
LOOPGRAD_TAG(CheckRequired, check, token)          // makes that call a check, which derivatives keep
LOOPGRAD_TAG(After, elementwise | lane_wise, value, guard)
