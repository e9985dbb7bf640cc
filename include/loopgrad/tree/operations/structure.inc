// Leaves and structure.
LOOPGRAD_TAG(List, none, head, tail)  // attribute: 1 unless all are constants
LOOPGRAD_TAG(Constant, none)          // attribute: the number's bits
LOOPGRAD_TAG(Table, none)             // attribute: where its elements start in `Graph::words`
LOOPGRAD_TAG(Input, none, is_extent)  // attribute: its index in `Inputs`
LOOPGRAD_TAG(Zeros, none)
LOOPGRAD_TAG(Iota, none)
LOOPGRAD_TAG(Identity, transparent, value)

// Values with a derivative of their own.
LOOPGRAD_TAG(StopGradient, wrapper, value)
LOOPGRAD_TAG(Sparse, wrapper | transparent, value)  // a gradient to return by rows
LOOPGRAD_TAG(Norm, wrapper, value, vector)          // attribute: the axis
LOOPGRAD_TAG(LogDet, wrapper, value, factors, matrix)

// Sparse values. To all but the planner, a table has every row.
LOOPGRAD_TAG(SparseValue, wrapper | transparent, value, ids, rows)  // the last two, if they are at hand
LOOPGRAD_TAG(RowCount, wrapper, extent, table)
LOOPGRAD_TAG(RowIds, wrapper, all, table)

// Index maps and their adjoints. (starts) begins with a guard, and the attribute is the rest of the `IndexMap`.
LOOPGRAD_TAG(View, none, base, starts)
LOOPGRAD_TAG(Reshape, none, base)
LOOPGRAD_TAG(Write, update, base, starts, value)
LOOPGRAD_TAG(AddInto, update, base, starts, value)
LOOPGRAD_TAG(MaxInto, update, base, starts, value)
LOOPGRAD_TAG(MinInto, update, base, starts, value)

// Products. The attribute holds a `ProductSide` for each matrix.
LOOPGRAD_TAG(MatMul, none, left, right, addend)
LOOPGRAD_TAG(Pack, planned, matrix)

// Between a line with one element for each trip of a strip, and a SIMD register.
LOOPGRAD_TAG(ToLanes, planned, line)
LOOPGRAD_TAG(FromLanes, planned, lanes)

// Calls that the passes or the loops make.
LOOPGRAD_TAG(Result, projection, call)  // attribute: which one
LOOPGRAD_TAG(Advance, call | costly, schedule, capacity, step, end)
LOOPGRAD_TAG(Rewind, call | costly, schedule, capacity, step)

// Control flow. A construct's attribute is its region; the second branch of a `Cond` is the region after that.
LOOPGRAD_TAG(While, construct, count, test, settings)  // settings*: checkpoints, or a fixed point's (tolerance, limit)
LOOPGRAD_TAG(Counter, none)
LOOPGRAD_TAG(State, none, initial, next)  // attribute: a `StateRole`
LOOPGRAD_TAG(Final, projection, loop, state)
LOOPGRAD_TAG(Trips, projection, loop)
LOOPGRAD_TAG(Stack, projection, loop, value, offset)  // attribute: a `StackLayout`; offset: of a strip of trips
LOOPGRAD_TAG(Cond, construct, test)
LOOPGRAD_TAG(Merge, projection, cond, if_true, if_false)
LOOPGRAD_TAG(Custom, construct, arguments, outputs, gradients)  // a custom gradient*, whose region is its rule
LOOPGRAD_TAG(Parameter, none)  // of that rule*; attribute: k for output k, and the outputs' gradients follow
LOOPGRAD_TAG(CustomResult, projection, custom, output)  // attribute: which one
