// The operations of the graph, in any order: a name, traits, and the names of the operands. tags.hpp reads this list.
// An operand in parentheses below is a `List`. One marked * is read only by derivatives, and Simplify drops it.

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

// Operations on whole tensors. Their operands come in the order that ir/calls.hpp gives.
LOOPGRAD_TAG(Result, projection, call)  // attribute: which one
LOOPGRAD_TAG(Factor, call | costly | throws, factors, pivots)
LOOPGRAD_TAG(Solve, call | costly | by_columns, solution, factors, pivots, is_transposed, matrix)
LOOPGRAD_TAG(SolveTriangular, call | costly | by_columns | throws, solution, factor, is_lower, is_transposed, matrix)
LOOPGRAD_TAG(Cholesky, call | costly | throws, factor)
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
LOOPGRAD_TAG(After, elementwise | lane_wise, value, guard)

// Elementwise operations.
LOOPGRAD_TAG(Add, elementwise, left, right)
LOOPGRAD_TAG(Sub, elementwise, left, right)
LOOPGRAD_TAG(Mul, elementwise, left, right)
LOOPGRAD_TAG(Div, elementwise, left, right)
LOOPGRAD_TAG(Max, elementwise, left, right)
LOOPGRAD_TAG(Min, elementwise, left, right)
LOOPGRAD_TAG(Share, elementwise, left, right)
LOOPGRAD_TAG(Mod, elementwise | costly, left, right)
LOOPGRAD_TAG(Neg, elementwise, x)
LOOPGRAD_TAG(Square, elementwise, x)
LOOPGRAD_TAG(Abs, elementwise, x)
LOOPGRAD_TAG(Sign, elementwise, x)
LOOPGRAD_TAG(Floor, elementwise, x)
LOOPGRAD_TAG(Relu, elementwise, x)
LOOPGRAD_TAG(OneOrNan, elementwise, x)
LOOPGRAD_TAG(ZeroOrNan, elementwise, x)
LOOPGRAD_TAG(Clamp, elementwise, x, low, high)
LOOPGRAD_TAG(Less, elementwise | predicate, left, right)
LOOPGRAD_TAG(LessEqual, elementwise | predicate, left, right)
LOOPGRAD_TAG(Equal, elementwise | predicate, left, right)
LOOPGRAD_TAG(NotEqual, elementwise | predicate, left, right)
LOOPGRAD_TAG(And, elementwise | predicate, left, right)
LOOPGRAD_TAG(Or, elementwise | predicate, left, right)
LOOPGRAD_TAG(Not, elementwise | predicate, x)
LOOPGRAD_TAG(IsFinite, elementwise | predicate, x)
LOOPGRAD_TAG(IsNan, elementwise | predicate, x)
LOOPGRAD_TAG(Where, elementwise, test, if_true, if_false)  // attribute: `ungated_where`, or 0
LOOPGRAD_TAG(Cast, elementwise | typed, x)
LOOPGRAD_TAG(Sqrt, elementwise | costly, x)
LOOPGRAD_TAG(Exp, elementwise | costly, x)
LOOPGRAD_TAG(Expm1, elementwise | costly, x)
LOOPGRAD_TAG(Log, elementwise | costly, x)
LOOPGRAD_TAG(Log1p, elementwise | costly, x)
LOOPGRAD_TAG(Sin, elementwise | costly, x)
LOOPGRAD_TAG(Cos, elementwise | costly, x)
LOOPGRAD_TAG(Tan, elementwise | costly, x)
LOOPGRAD_TAG(Asin, elementwise | costly, x)
LOOPGRAD_TAG(Acos, elementwise | costly, x)
LOOPGRAD_TAG(Atan, elementwise | costly, x)
LOOPGRAD_TAG(Sinh, elementwise | costly, x)
LOOPGRAD_TAG(Cosh, elementwise | costly, x)
LOOPGRAD_TAG(Tanh, elementwise | costly, x)
LOOPGRAD_TAG(TanhSlope, elementwise | costly, x)
LOOPGRAD_TAG(Sigmoid, elementwise | costly, x)
LOOPGRAD_TAG(SigmoidSlope, elementwise | costly, x)
LOOPGRAD_TAG(Softplus, elementwise | costly, x)
LOOPGRAD_TAG(Erf, elementwise | costly, x)
LOOPGRAD_TAG(Erfc, elementwise | costly, x)
LOOPGRAD_TAG(Lgamma, elementwise | costly, x)
LOOPGRAD_TAG(NormalQuantile, elementwise | costly, x)
LOOPGRAD_TAG(Pow, elementwise | costly, base, exponent)
LOOPGRAD_TAG(PowSlope, elementwise | costly, factor, base, exponent)
LOOPGRAD_TAG(Hypot, elementwise | costly, left, right)
LOOPGRAD_TAG(LogAddExp, elementwise | costly, left, right)
LOOPGRAD_TAG(Atan2, elementwise | costly, y, x)
LOOPGRAD_TAG(Polygamma, elementwise | costly | lane_wise, order, x)
LOOPGRAD_TAG(Random, elementwise | costly | typed | lane_wise, seed, counter, position)
LOOPGRAD_TAG(Apply, elementwise | costly | lane_wise | pinned, x, y, z)  // attribute: its index in `Graph::functions`

// Parts of tanh and sigmoid, which passes/cores.hpp makes.
LOOPGRAD_TAG(TanhCore, elementwise | costly | planned, x)
LOOPGRAD_TAG(SigmoidCore, elementwise | costly | planned, x)
LOOPGRAD_TAG(TanhOfCore, elementwise | costly | planned, core)
LOOPGRAD_TAG(TanhSlopeOfCore, elementwise | costly | planned, core)
LOOPGRAD_TAG(SigmoidOfCore, elementwise | costly | planned, core)
LOOPGRAD_TAG(SigmoidSlopeOfCore, elementwise | costly | planned, core)
